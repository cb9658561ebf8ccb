"""One picture of why a model found, or missed, the faces in a photo."""

from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from facesieve.components.findings import Findings
from facesieve.components.layout import COMPONENTS
from facesieve.components.verifier import SAME_CANDIDATE, unpack_cells
from facesieve.components.windows import WindowSearch
from facesieve.detector import Detector, ImageLike
from facesieve.evaluation.trace import Trace
from facesieve.geometry.merge import merge_poses, neighbourhoods
from facesieve.geometry.poses import boxes_of, intersections, overlaps, to_frame
from facesieve.images.drawing import GREEN, RED, YELLOW, draw_box
from facesieve.images.files import read_page
from facesieve.images.pyramid import Pyramid
from facesieve.models.model import Model
from facesieve.threads import serial_libraries
from facesieve.tree.scan import TreeSearch

_WIDTH, _PHOTO, _TILE, _MAP = 1400, 680, 132, 84
_MOST_ROWS = 12
_WEAKEST = 0.01
_SPAN = 1.25  # face sizes across a crop, for models that do not cut their own
_LINKS = [(0, 2), (1, 3), (2, 4), (3, 4), (4, 5), (5, 6), (5, 7), (2, 8), (3, 9), (5, 11), (11, 10), (10, 12), (10, 13)]


class _Sheet:
    """A white page that is filled from the top."""

    def __init__(self) -> None:
        self.image = Image.new("RGB", (_WIDTH, 2 * _PHOTO + 900 + _MOST_ROWS * (_TILE + 40)), "white")
        self._draw, self.bottom = ImageDraw.Draw(self.image), 0

    def put(self, pixels: np.ndarray, x: int, y: int) -> None:
        self.image.paste(Image.fromarray(pixels), (x, y))
        self.bottom = max(self.bottom, y + len(pixels))

    def write(self, text: str, x: int, y: int, size: int = 15) -> None:
        self._draw.text((x, y), text, "black", ImageFont.load_default(size))
        self.bottom = max(self.bottom, y + size + 4)


def _heat(values: np.ndarray) -> np.ndarray:
    return cv2.applyColorMap((255 * values.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]


def _draw_depths(sheet: _Sheet, trace: Trace, photo: np.ndarray, zoom: float, min_face: float, block: float) -> None:
    """For each octave, the photo with every block tinted by the number of levels that it passed."""
    top, x = sheet.bottom + 14, 12
    sheet.write(
        "How deep the search went in each block, by face size. Dark: rejected at the root. Bright: passed a leaf.",
        x,
        top,
    )
    small = (
        cv2.resize(photo, None, fx=0.48, fy=0.48, interpolation=cv2.INTER_AREA) if min(photo.shape[:2]) > 4 else photo
    )
    for octave, depths in sorted(trace.depths(block).items())[:8]:
        if x + max(small.shape[1], 120) > _WIDTH:
            top, x = sheet.bottom - 20, 12
        cell = block * 2**octave * zoom * small.shape[1] / photo.shape[1]
        rows, columns = (
            np.minimum(np.arange(n) / cell, most - 1).astype(int)
            for n, most in zip(small.shape, depths.shape, strict=False)
        )
        sheet.write(f"{min_face * 2**octave:.0f} to {min_face * 2 ** (octave + 1):.0f} px", x, top + 26, 13)
        sheet.put(cv2.addWeighted(small, 0.4, _heat(depths[rows][:, columns] / trace.levels), 0.6, 0), x, top + 44)
        x += max(small.shape[1], 120) + 14


def _component_maps(model: Model, pyramid: Pyramid, pose: np.ndarray) -> np.ndarray | None:
    """(rows, columns, 14) SVM outputs over the upright crop of a pose."""
    if model.verifier:
        return model.verifier.responses(unpack_cells(model.verifier.parts(pyramid, pose)[1]))[0]
    if isinstance(model.search, WindowSearch):
        crop = pyramid.crops(pose, round(_SPAN * model.search.face_size), _SPAN)[0]
        return model.search.responses(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY))
    return None


def _draw_face(sheet: _Sheet, model: Model, pyramid: Pyramid, found: Findings, row: int, title: str) -> None:
    top, pose = sheet.bottom + 12, found.poses[row : row + 1]
    sheet.write(title, 12, top)
    span = model.verifier.parts.span if model.verifier else _SPAN
    crop, maps = pyramid.crops(pose, _TILE, span)[0], _component_maps(model, pyramid, pose)
    if maps is not None:
        points = ((to_frame(pose, found.components[row : row + 1])[0] / span + 0.5) * _TILE).astype(int).tolist()
        for start, end in _LINKS:
            cv2.line(crop, points[start], points[end], (255, 255, 255), 1, cv2.LINE_AA)
        for index, name in enumerate(COMPONENTS):
            seen, x = found.visibility[row, index], _TILE + 24 + index * (_MAP + 4)
            cv2.circle(crop, points[index], 2, GREEN if seen >= 0.5 else RED, -1, cv2.LINE_AA)
            sheet.put(
                cv2.resize(_heat((maps[..., index] + 2) / 3), (_MAP, _MAP), interpolation=cv2.INTER_NEAREST),
                x,
                top + 22,
            )
            sheet.write(f"{name.replace('mouth_', '').replace('_', ' ')}\nvisible {seen:.2f}", x, top + 26 + _MAP, 12)
    sheet.put(crop, 12, top + 22)


def _rejected(boxes: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """The candidates' boxes that led to none of the scored boxes."""
    lost = []
    for rows in neighbourhoods(boxes[:, :2], 256):
        group = boxes[rows]
        extent = np.append(group[:, :2].min(0, initial=np.inf), group[:, 2:].max(0, initial=-np.inf))
        near = scored[intersections(extent[None], scored)[0] > 0]
        lost.append(group[overlaps(group, near).max(1, initial=0) < 0.3])
    return np.concatenate(lost)


def explain(image: ImageLike, bgr: bool = False, **options: Any) -> Image.Image:
    """A picture of the search's depth in each block, each stage's rejections, and each face's component maps.

    `options` are those of `Detector`.
    """
    detector, pixels = Detector(**options), read_page(image, bgr=bgr).pixels
    model, pyramid, sheet = detector.model, Pyramid(pixels), _Sheet()
    zoom = _PHOTO / max(pixels.shape[:2])
    photo = cv2.resize(
        pixels, [max(round(side * zoom), 1) for side in pixels.shape[1::-1]], interpolation=cv2.INTER_AREA
    )
    marked, trace = photo.copy(), Trace()
    notes = [
        f"{pixels.shape[1]} x {pixels.shape[0]} px. "
        f"Looking for faces from {detector.min_face:g} px, tilted up to {detector.max_tilt:g} degrees.",
        "",
    ]
    with serial_libraries:
        found = model.examine(pyramid, detector.min_face, detector.max_tilt)
        faces, rows = model.decide(found, min(_WEAKEST, detector.threshold), *pixels.shape[1::-1])
        if isinstance(model.search, TreeSearch):
            block = model.search.features.block * detector.min_face / model.search.smallest_face
            candidates = model.search.scan(pyramid, detector.min_face, detector.max_tilt, watch=trace.add)
            alive = trace.blocks_alive(block)
            notes += [
                f"Level {level} of the tree rejected {alive[level] - alive[level + 1]} of {alive[level]} blocks."
                for level in range(trace.levels)
            ]
            if model.verifier:
                poses = candidates.poses[merge_poses(*candidates, SAME_CANDIDATE)]
                lost = _rejected(boxes_of(poses), found.boxes)
                notes.append(f"The screen and the close look rejected {len(lost)} of {len(poses)} candidates (red).")
                for box in lost:
                    draw_box(marked, box * zoom, RED)
        accepted = faces.scores >= detector.threshold
        notes += [
            f"{len(found.poses) - accepted.sum()} of {len(found.poses)} that were scored "
            f"are duplicates, or under the threshold {detector.threshold:g} (yellow).",
            f"Faces found: {accepted.sum()} (green).",
            "",
            "A missed face in yellow needs a lower threshold. One with no box was lost in the search:",
            "try a smaller min_face or a larger max_tilt. If neither helps, train on photos like it.",
        ]
        for box in found.boxes if model.verifier else faces.boxes[:_MOST_ROWS]:
            draw_box(marked, box * zoom, YELLOW)
        for box, score in zip(faces.boxes[accepted], faces.scores[accepted], strict=True):
            draw_box(marked, box * zoom, GREEN, f"{score:.2f}")
        sheet.put(marked, 12, 12)
        for number, note in enumerate(notes):
            sheet.write(note, _PHOTO + 30, 14 + 24 * number)
        if trace.levels:
            _draw_depths(sheet, trace, photo, zoom, detector.min_face, block)
        for row, score, box in list(zip(rows, faces.scores, faces.boxes, strict=True))[:_MOST_ROWS]:
            verdict = "Face" if score >= detector.threshold else "Under the threshold"
            _draw_face(
                sheet, model, pyramid, found, row, f"{verdict} at ({box[0]:.0f}, {box[1]:.0f}), score {score:.2f}"
            )
        if len(rows) > _MOST_ROWS:
            sheet.write(f"{len(rows) - _MOST_ROWS} weaker ones are not shown.", 12, sheet.bottom + 12)
    return sheet.image.crop((0, 0, _WIDTH, sheet.bottom + 12))
