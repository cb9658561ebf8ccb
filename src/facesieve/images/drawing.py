"""Faces drawn over their image."""

import cv2
import numpy as np

from facesieve.faces import Faces

GREEN, RED, YELLOW = (40, 220, 90), (255, 70, 60), (255, 210, 40)
_CLEAR, _COVERED = (60, 200, 255), RED


def draw_box(rgb: np.ndarray, box: np.ndarray, colour: tuple[int, int, int], label: str = "") -> None:
    """Outline a box in place, with lines and text in proportion to it."""
    left, top, right, bottom = np.rint(box).astype(int).tolist()
    size = max(right - left, bottom - top)
    cv2.rectangle(rgb, (left, top), (right, bottom), colour, max(round(size / 70), 1), cv2.LINE_AA)
    scale = max(size / 220, 0.35)
    at = left, max(top - round(6 * scale) - 1, round(26 * scale))
    cv2.putText(rgb, label, at, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, max(round(1.5 * scale), 1), cv2.LINE_AA)


def draw_faces(rgb: np.ndarray, faces: Faces) -> np.ndarray:
    """A copy of the image with boxes, scores, and a dot on each component: blue if clear, red if covered."""
    drawn = rgb.copy()
    for box, score, points, visibility in zip(
        faces.boxes, faces.scores, faces.components, faces.visibility, strict=True
    ):
        draw_box(drawn, box, GREEN, f"{score:.2f}")
        radius = round(16 * max((box[2] - box[0]) / 55, 0.6))
        for point, seen in zip(points, visibility, strict=True):
            if np.isfinite(point).all():
                centre = np.rint(16 * (point - 0.5)).astype(int).tolist()
                cv2.circle(drawn, centre, radius, _CLEAR if seen >= 0.5 else _COVERED, -1, cv2.LINE_AA, shift=4)
    return drawn
