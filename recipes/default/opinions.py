"""What the labellers say of each photo: one row for each place where any of them saw a face, with every score."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from facesieve.errors import ImageError
from facesieve.geometry.merge import merge
from facesieve.geometry.poses import overlaps
from facesieve.images.files import read_page
from facesieve.progress import track
from recipes.default.labellers import Centerface, Detections, Scrfd, Yunet

_SAME_FACE = 0.35  # IoU between two passes
_LEAST_TOTAL = 0.2  # of a place's scores; below it, nothing is kept
_MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]
_BOX_UNIT = 0.25  # px, in the file
_LANDMARK_UNIT = 0.01  # box sides, in the file
_NO_LANDMARK = -128
_PHOTOS_BETWEEN_SAVES = 100


class Pass(NamedTuple):
    """One labeller's run over a photo."""

    labeller: Callable[[np.ndarray], Detections]
    scale: float
    mirrored: bool
    box_weight: float


class Opinions(NamedTuple):
    """Of one photo, in its pixels."""

    boxes: np.ndarray
    scores: np.ndarray
    """(n, passes), 0 where a pass saw nothing."""
    landmarks: np.ndarray


@dataclass(frozen=True)
class Panel:
    """SCRFD twice, at two scales and mirrored once, then YuNet and CenterFace."""

    passes: tuple[Pass, ...]

    @classmethod
    def load(cls, folder: Path) -> Panel:
        scrfd = Scrfd(folder)
        return cls(
            (
                Pass(scrfd, scale=1, mirrored=False, box_weight=1),
                Pass(scrfd, scale=0.65, mirrored=True, box_weight=1),
                Pass(Yunet(folder), scale=0.85, mirrored=True, box_weight=0.2),
                Pass(Centerface(), scale=0.55, mirrored=False, box_weight=0.3),
            )
        )

    def judge(self, rgb: np.ndarray, zoom: float, most_pixels: int) -> Opinions:
        """The opinions on a photo that is seen at `zoom` times its size, but within `most_pixels`."""
        zoom = min(zoom, (most_pixels / (rgb.shape[0] * rgb.shape[1])) ** 0.5)
        found = [_detect(each, rgb, zoom * each.scale) for each in self.passes]
        boxes = np.concatenate([each.boxes for each in found])
        ranks = np.concatenate([each.scores * run.box_weight for each, run in zip(found, self.passes, strict=True)])
        leaders = boxes[merge(boxes, ranks, _SAME_FACE)]

        shape = len(leaders), len(found)
        scores = np.zeros(shape)
        matched_boxes = np.zeros((*shape, 4))
        matched_landmarks = np.full((*shape, 5, 2), np.nan)
        for column, each in enumerate(found):
            if not len(each.boxes):
                continue
            nearness = overlaps(leaders, each.boxes)
            # A detection speaks only for its nearest leader, so a strong face lends nothing to a weak one beside it.
            nearness *= nearness == nearness.max(0)
            votes = (nearness > _SAME_FACE) * each.scores
            best = votes.argmax(1)
            scores[:, column] = votes.max(1)
            matched_boxes[:, column] = each.boxes[best]
            matched_landmarks[:, column] = each.landmarks[best]

        kept = scores.sum(1) >= _LEAST_TOTAL
        scores, matched_boxes, matched_landmarks = scores[kept], matched_boxes[kept], matched_landmarks[kept]
        weights = scores**2 * [each.box_weight for each in self.passes]
        boxes = (matched_boxes * weights[..., None]).sum(1) / weights.sum(1)[:, None]
        weights *= np.isfinite(matched_landmarks).all((2, 3))
        with np.errstate(invalid="ignore"):  # NaN where only a second opinion saw the face
            landmarks = (np.nan_to_num(matched_landmarks) * weights[..., None, None]).sum(1) / weights.sum(1)[
                :, None, None
            ]
        return Opinions(boxes, scores, landmarks)


def _detect(run: Pass, rgb: np.ndarray, scale: float) -> Detections:
    shown = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR)
    boxes, scores, landmarks = run.labeller(cv2.flip(shown, 1) if run.mirrored else shown)
    if run.mirrored:
        width = shown.shape[1]
        boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0, width, 0)
        landmarks = landmarks[:, _MIRRORED_LANDMARKS] * (-1, 1) + (width, 0)
    return Detections(boxes / scale, scores, landmarks / scale)


def collect(photos: dict[str, Path], path: Path, labellers: Path, zoom: float, most_pixels: int) -> dict[str, Opinions]:
    """The opinions on each photo, by name. Those in the file at `path` are reused, and new ones are added to it."""
    opinions = load(path) if path.exists() else {}
    missing = [name for name in photos if name not in opinions]
    if missing:
        panel = Panel.load(labellers)
        for count, name in enumerate(track(missing, f"Labelling {path.stem}"), 1):
            with suppress(ImageError):  # web scrapes hold a few broken files
                opinions[name] = panel.judge(read_page(photos[name]).pixels, zoom, most_pixels)
            if count % _PHOTOS_BETWEEN_SAVES == 0 or count == len(missing):
                save(opinions, path)
    return {name: opinions[name] for name in photos if name in opinions}


def save(opinions: dict[str, Opinions], path: Path) -> None:
    """Write them in about 15 bytes a row."""
    boxes, scores, landmarks = map(np.concatenate, zip(*opinions.values(), strict=True))
    corners, sides = boxes[:, :2], boxes[:, 2:] - boxes[:, :2]
    relative = ((landmarks - corners[:, None]) / sides[:, None] - 0.5) / _LANDMARK_UNIT
    partial = path.with_suffix(".part.npz")
    np.savez_compressed(
        partial,
        names=np.array(list(opinions), "S"),
        counts=np.array([len(each.boxes) for each in opinions.values()], np.uint16),
        rectangles=np.rint(np.hstack([corners, sides]) / _BOX_UNIT).clip(-32000, 32000).astype(np.int16).T.copy(),
        scores=np.rint(100 * scores).astype(np.uint8).T.copy(),
        landmarks=np.nan_to_num(np.rint(relative).clip(-127, 127), nan=_NO_LANDMARK).astype(np.int8).T.copy(),
    )
    partial.replace(path)


def load(path: Path) -> dict[str, Opinions]:
    """The inverse of `save`."""
    with np.load(path) as saved:
        corners, sides = np.hsplit(saved["rectangles"].T * _BOX_UNIT, 2)
        relative = np.where(saved["landmarks"] == _NO_LANDMARK, np.nan, saved["landmarks"]).T * _LANDMARK_UNIT
        landmarks = (relative + 0.5) * sides[:, None] + corners[:, None]
        columns = np.hstack([corners, corners + sides]), saved["scores"].T / 100, landmarks
        ends = saved["counts"].astype(int).cumsum()[:-1]
        rows = zip(*(np.split(column, ends) for column in columns), strict=True)
        return {name.decode(): Opinions(*each) for name, each in zip(saved["names"], rows, strict=True)}
