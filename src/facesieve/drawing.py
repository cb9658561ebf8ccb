"""Faces drawn over their image."""

import cv2
import numpy as np

from facesieve.faces import Faces

type Colour = tuple[int, int, int]
GREEN = (40, 220, 90)
RED = (255, 70, 60)
YELLOW = (255, 210, 40)
BLUE = (60, 200, 255)
BLACK = (0, 0, 0)

# Marks grow with their box. Each figure is the box's side, in pixels, at which the mark has its unit size.
_SIDE_FOR_LINE = 70
_SIDE_FOR_DOT = 55
_SIDE_FOR_TEXT = 220
_SMALLEST_TEXT_SCALE = 0.35
_SMALLEST_TAG_SCALE = 0.55
_SMALLEST_DOT_RADIUS = 0.6
# Of text at scale 1, in pixels.
_TEXT_HEIGHT = 26
_TEXT_GAP = 6
_TEXT_STROKE = 1.5
_SUBPIXEL_BITS = 4
_CLEAR_VISIBILITY = 0.5


def draw_box(rgb: np.ndarray, box: np.ndarray, colour: Colour, label: str = "") -> None:
    """Outline a box in place, with lines and text in proportion to it."""
    left, top, right, bottom = np.rint(box).astype(int).tolist()
    side = max(right - left, bottom - top)
    cv2.rectangle(rgb, (left, top), (right, bottom), colour, max(round(side / _SIDE_FOR_LINE), 1), cv2.LINE_AA)
    scale = max(side / _SIDE_FOR_TEXT, _SMALLEST_TEXT_SCALE)
    baseline = max(top - round(_TEXT_GAP * scale) - 1, round(_TEXT_HEIGHT * scale))
    stroke = max(round(_TEXT_STROKE * scale), 1)
    cv2.putText(rgb, label, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, stroke, cv2.LINE_AA)


def draw_tag(rgb: np.ndarray, box: np.ndarray, text: str) -> None:
    """Write under a box in place, dark on green, so that it can still be read after video compression."""
    left, top, right, bottom = np.rint(box).astype(int).tolist()
    scale = max(max(right - left, bottom - top) / _SIDE_FOR_TEXT, _SMALLEST_TAG_SCALE)
    stroke = max(round(_TEXT_STROKE * scale), 1)
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, stroke)
    gap = round(_TEXT_GAP * scale)
    baseline = min(bottom + gap + height, len(rgb) - gap)
    cv2.rectangle(rgb, (left, baseline - height - gap), (left + width + 2 * gap, baseline + gap), GREEN, cv2.FILLED)
    cv2.putText(rgb, text, (left + gap, baseline), cv2.FONT_HERSHEY_SIMPLEX, scale, BLACK, stroke, cv2.LINE_AA)


def _draw_dot(rgb: np.ndarray, point: np.ndarray, radius: float, colour: Colour) -> None:
    steps = 2**_SUBPIXEL_BITS
    centre = np.rint(steps * (point - 0.5)).astype(int).tolist()  # OpenCV counts pixel centres from 0
    cv2.circle(rgb, centre, round(steps * radius), colour, cv2.FILLED, cv2.LINE_AA, shift=_SUBPIXEL_BITS)


def draw_faces(rgb: np.ndarray, faces: Faces, tracks: np.ndarray | None = None) -> np.ndarray:
    """A copy of the image with boxes, scores, and a dot on each component: blue if clear, red if covered.

    Args:
        rgb: (height, width, 3) uint8.
        faces: found in it.
        tracks: (n,) numbers to write under the boxes.
    """
    drawn = np.array(rgb, order="C")
    for index, box in enumerate(faces.boxes):
        draw_box(drawn, box, GREEN, f"{faces.scores[index]:.2f}")
        if tracks is not None:
            draw_tag(drawn, box, f"#{tracks[index]}")
        left, _, right, _ = box
        radius = max((right - left) / _SIDE_FOR_DOT, _SMALLEST_DOT_RADIUS)
        for point, visibility in zip(faces.components[index], faces.visibility[index], strict=True):
            if np.isfinite(point).all():
                _draw_dot(drawn, point, radius, BLUE if visibility >= _CLEAR_VISIBILITY else RED)
    return drawn
