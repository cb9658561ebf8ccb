"""Pairing detections with labelled faces, and the curves that follow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facesieve.geometry.poses import overlaps
from facesieve.labels.records import LabelledImage

FALSE_ALARM = -1
IGNORED = -2
HIT_IOU = 0.5
"""The least intersection over union with which a detection hits a face."""
NEAR_IOU = 0.3
"""The least with which a detection is plainly meant for it."""
_COCO_RECALLS = np.linspace(0, 1, 101)


class BoxFit(NamedTuple):
    """How to redraw a detector's boxes as the labels would have them. Both fields are (2,): across, and down."""

    shift: np.ndarray
    """Of the centre, as a share of the box's sides."""
    stretch: np.ndarray

    def applied_to(self, boxes: np.ndarray) -> np.ndarray:
        centres = _centres(boxes) + self.shift * _sides(boxes)
        half_sides = self.stretch * _sides(boxes) / 2
        return np.concatenate([centres - half_sides, centres + half_sides], axis=1)


AS_DRAWN = BoxFit(shift=np.zeros(2), stretch=np.ones(2))


def _centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def fit_boxes(truths: list[LabelledImage], found: list[np.ndarray]) -> BoxFit:
    """How a detector's way of drawing boxes differs from the labels' (Mathias et al., 2014). Boxes come best first."""
    detected_boxes = []
    true_boxes = []
    for truth, boxes in zip(truths, found, strict=True):
        faces = truth.boxes[~truth.ignored]
        near = overlaps(faces, boxes) > NEAR_IOU
        if near.any():
            detected_boxes.append(boxes[near.argmax(1)[near.any(1)]])
            true_boxes.append(faces[near.any(1)])
    if not detected_boxes:
        return AS_DRAWN
    detected = np.concatenate(detected_boxes)
    true = np.concatenate(true_boxes)
    return BoxFit(
        shift=np.median((_centres(true) - _centres(detected)) / _sides(detected), axis=0),
        stretch=np.median(_sides(true) / _sides(detected), axis=0),
    )


def match(truth: LabelledImage, boxes: np.ndarray, fit: BoxFit = AS_DRAWN) -> np.ndarray:
    """For each box, best first: the index of the face that it is first to hit, FALSE_ALARM or IGNORED."""
    boxes = fit.applied_to(boxes)
    faces = truth.boxes
    ious = overlaps(boxes, faces)
    centres = _centres(boxes)[:, None]
    centre_inside = ((faces[:, :2] <= centres) & (centres <= faces[:, 2:])).all(2)
    excused = (truth.ignored & (centre_inside | (ious >= NEAR_IOU))).any(1) | (not truth.complete)
    outcomes = np.where(excused, IGNORED, FALSE_ALARM)
    ious[:, truth.ignored] = 0
    for row in np.flatnonzero((ious >= HIT_IOU).any(1)):
        if ious[row].max() >= HIT_IOU:  # unless a better box has taken the face
            outcomes[row] = ious[row].argmax()
            ious[:, outcomes[row]] = 0
    return outcomes


class OperatingPoint(NamedTuple):
    """How a detector does at one threshold."""

    recall: float
    """Percent of the faces that are hit."""
    precision: float | None
    """Percent of the detections that are hits. None if there is no detection."""
    false_alarms: int
    """In the whole set."""


@dataclass(frozen=True, kw_only=True)
class Curve:
    """Hits and false alarms as the threshold falls through each distinct score."""

    thresholds: np.ndarray
    """(n,) falling."""
    hits: np.ndarray
    """(n,) faces hit by detections that score at least each threshold."""
    false_alarms: np.ndarray
    """(n,) likewise, in the whole set."""
    faces: int
    images: int

    @classmethod
    def of(cls, scores: np.ndarray, outcomes: np.ndarray, faces: int, images: int) -> Curve:
        """From the scores of all images' detections, and their outcomes as `match` gives them."""
        order = np.argsort(-scores, kind="stable")
        order = order[outcomes[order] != IGNORED]
        ends = np.diff(scores[order], append=-np.inf) != 0  # a threshold cannot part equal scores
        is_hit = outcomes[order] >= 0
        return cls(
            thresholds=scores[order][ends],
            hits=is_hit.cumsum()[ends],
            false_alarms=(~is_hit).cumsum()[ends],
            faces=max(faces, 1),
            images=images,
        )

    def threshold_at(self, rate: float) -> float:
        """The lowest score that gives at most `rate` false alarms an image. Infinite if none does."""
        return float(self.thresholds[self.false_alarms <= rate * self.images].min(initial=np.inf))

    def recall_at(self, rate: float) -> float:
        """Percent of the faces found at `rate` false alarms an image."""
        return 100 * float(self.hits[self.false_alarms <= rate * self.images].max(initial=0)) / self.faces

    def at_threshold(self, threshold: float) -> OperatingPoint:
        """Recall, precision and false alarms of the detections that score `threshold` or more."""
        accepted = self.thresholds >= threshold
        hits = int(self.hits[accepted].max(initial=0))
        false_alarms = int(self.false_alarms[accepted].max(initial=0))
        precision = 100 * hits / (hits + false_alarms) if accepted.any() else None
        return OperatingPoint(recall=100 * hits / self.faces, precision=precision, false_alarms=false_alarms)

    def average_precision(self) -> float:
        """Percent, interpolated at 101 recalls as COCO does."""
        precision = np.maximum.accumulate((self.hits / (self.hits + self.false_alarms))[::-1])[::-1]
        reached = np.searchsorted(self.hits / self.faces, _COCO_RECALLS)
        return 100 * float(np.append(precision, 0)[reached].mean())
