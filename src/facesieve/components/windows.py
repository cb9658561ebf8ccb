"""The component paper's own search: every window at every scale, on histogram-equalised pixels."""

from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facesieve.components.constellation import Constellation
from facesieve.components.findings import Findings, sigmoid
from facesieve.components.layout import LANDMARKS
from facesieve.components.template import Template
from facesieve.geometry.merge import merge
from facesieve.geometry.poses import boxes_of, tilts_of
from facesieve.images.pyramid import Pyramid
from facesieve.threads import Mapper

WINDOW = 58
CELL = 2
"""Responses are taken at every second pixel; the priors are blurred over five."""
SCALE_STEP = 2**0.25
_NEIGHBOURS = (-1, 1)
_MOST_TILT = 0.35  # radians; more can only come from a misplaced component
_UNCONFIRMED = 0.8  # what a score loses for want of a next scale
_MARGIN = 12  # px by which windows may hang over the edge of the image
_SHOWN_SPAN = 1.25  # face sizes across the maps that explain a face
_BAND = 256  # rows of windows at once, which bounds the memory


class Windows(NamedTuple):
    """The best windows at one scale, measured in cells."""

    corners: np.ndarray
    scores: np.ndarray
    cells: np.ndarray
    """(n, 14, 2) where the components lie."""
    strengths: np.ndarray
    """(n, 14) their responses."""
    first_scores: np.ndarray
    """A map of every window's score before the pairwise pass."""


@dataclass(frozen=True)
class WindowSearch:
    """Fourteen linear SVMs, and the constellation that judges where they peak in each 58 px window."""

    filters: tuple[np.ndarray, ...]
    """Each SVM's weights, shaped like its patch."""
    offsets: np.ndarray
    constellation: Constellation
    face_size: float
    """Of a face that fits the window."""
    template: Template | None = None
    """If set, it scores the windows, and the constellation only places the components."""

    evidence_names: ClassVar[tuple[str, ...]] = ("constellation",)
    shortlist: ClassVar[float] = 0.004
    """The share of windows, best first, that get the pairwise pass: it costs a thousand times the first score."""

    @property
    def smallest_face(self) -> float:
        return self.face_size

    def responses(self, gray: np.ndarray) -> np.ndarray:
        """(rows, columns, 14) SVM outputs. Cell (r, c) is the patch centred on pixel (2 r, 2 c)."""
        from facesieve.features.equalised import equalised_responses  # Numba is slow to import

        maps = np.empty((-(-gray.shape[0] // CELL), -(-gray.shape[1] // CELL), len(self.filters)), np.float32)
        for (height, width), group in groupby(range(len(self.filters)), lambda index: self.filters[index].shape):
            twins = list(group)
            padded = cv2.copyMakeBorder(gray, height // 2, height, width // 2, width, cv2.BORDER_REPLICATE)
            weights = np.stack([self.filters[index] for index in twins])
            equalised_responses(padded, weights, CELL, maps[..., twins[0] : twins[-1] + 1])
        return maps + self.offsets

    def best_windows(self, responses: np.ndarray) -> Windows:
        """Score every window, then give the most promising ones the pairwise pass."""
        side = self.constellation.side
        if self.template:
            first = self.template.scores(responses, side)
        else:
            first = self.constellation.score(window_peaks(responses, side)).astype(np.float32)
        # One window for each constellation: its neighbours hold the same peaks, less well centred.
        rows, columns = (first == cv2.dilate(first, np.ones((5, 5), np.uint8))).nonzero()
        best = np.argsort(-first[rows, columns], kind="stable")[: max(int(self.shortlist * first.size), 12)]
        rows, columns = rows[best], columns[best]
        windows = np.moveaxis(sliding_window_view(responses, (side, side), axis=(0, 1)), 2, -1)
        parts = [slice(start, start + 8) for start in range(0, len(rows), 8)]
        peaks = np.concatenate([self.constellation.locate(windows[rows[part], columns[part]]) for part in parts])
        y, x = rows[:, None] + peaks // side, columns[:, None] + peaks % side
        strengths = responses[y, x, np.arange(peaks.shape[1])]
        scores = first[rows, columns] if self.template else self.constellation.score(peaks)
        return Windows(np.column_stack([columns, rows]), scores, np.stack([x, y], axis=-1), strengths, first)

    def response_maps(self, pyramid: Pyramid, pose: np.ndarray) -> tuple[np.ndarray, float]:
        crop = pyramid.crops(pose[None], round(_SHOWN_SPAN * self.face_size), _SHOWN_SPAN)[0]
        return self.responses(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)), _SHOWN_SPAN

    def loosened(self, tree_slack: float, stage_slack: float) -> WindowSearch:
        """Itself: it has no thresholds."""
        return self

    def find(
        self, pyramid: Pyramid, min_face: float, max_tilt: float, mapper: Mapper = map, observer: object = None
    ) -> Findings:
        """The best windows at every scale. They are upright, whatever `max_tilt` is.

        The evidence is the constellation's score, averaged with that at the same place in the next scales:
        a face's constellation lasts over scales, and a chance one does not.
        """
        scale = self.face_size / min_face
        scales = []
        while min(pyramid.levels[0].shape[:2]) * scale >= WINDOW - 2 * _MARGIN + 2:
            scales.append(scale)
            scale /= SCALE_STEP
        levels: list[Windows] = list(mapper(lambda scale: self._scan_scale(pyramid, scale), scales))
        found = [Findings.none(1)]
        for index, (scale, windows) in enumerate(zip(scales, levels, strict=True)):
            centres = (windows.corners * CELL + WINDOW / 2 - _MARGIN) / scale
            scores = [windows.scores]
            for other in (index + step for step in _NEIGHBOURS):
                if 0 <= other < len(scales):
                    cells = np.rint((centres * scales[other] + _MARGIN - WINDOW / 2) / CELL).astype(int)
                    x, y = cells.clip(0, np.array(levels[other].first_scores.shape[::-1]) - 1).T
                    scores.append(levels[other].first_scores[y, x])
            scores += [np.min(scores, axis=0) - _UNCONFIRMED] * (1 + len(_NEIGHBOURS) - len(scores))
            evidence = np.mean(scores, axis=0)
            components = (windows.cells * CELL + 0.5 - _MARGIN) / scale
            tilts = tilts_of(components[:, LANDMARKS]).clip(-_MOST_TILT, _MOST_TILT)
            poses = np.column_stack([centres, np.full(len(centres), self.face_size / scale), tilts])
            kept = merge(boxes_of(poses), evidence, 0.5)
            boxed = Findings.of_boxes(poses[kept], boxes_of(poses[kept]), evidence[kept, None])
            found.append(boxed._replace(components=components[kept], visibility=sigmoid(2.0 * windows.strengths[kept])))
        return Findings.join(found)

    def _scan_scale(self, pyramid: Pyramid, scale: float) -> Windows:
        gray = cv2.cvtColor(pyramid.scaled(scale), cv2.COLOR_RGB2GRAY)
        gray = cv2.copyMakeBorder(gray, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_REPLICATE)
        bands = []
        for top in range(0, (len(gray) - WINDOW) // CELL + 1, _BAND):
            band = self.best_windows(self.responses(gray[CELL * top : CELL * (top + _BAND - 1) + WINDOW]))
            bands.append(
                band._replace(corners=band.corners + np.array([0, top]), cells=band.cells + np.array([0, top]))
            )
        joined = Windows(*map(np.concatenate, zip(*bands, strict=True)))
        return joined._replace(first_scores=cv2.dilate(joined.first_scores, np.ones((3, 3), np.uint8)))


def window_peaks(responses: np.ndarray, side: int) -> np.ndarray:
    """(rows, columns, 14): the flat cell at which each response peaks, in the window that starts at each cell."""
    height, width = responses.shape[:2]
    # A sliding maximum finds the place too, if the place rides in the low bits. 64 exceeds a window, so none repeats.
    y, x = np.ogrid[:height, :width]
    keys = np.rint(responses.clip(-8, 8) * 256) * 4096 + (y % 64 * 64 + x % 64).astype(np.float32)[..., None]
    best = cv2.dilate(keys, np.ones((side, side), np.uint8), anchor=(0, 0))
    codes = best[: height - side + 1, : width - side + 1].astype(np.int32)
    y, x = (each[..., None].astype(np.int32) for each in np.ogrid[: codes.shape[0], : codes.shape[1]])
    return (((codes >> 6) - y) & 63) * side + ((codes - x) & 63)
