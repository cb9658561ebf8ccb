"""Pairing detections with labelled faces, and the curves that follow."""

from dataclasses import dataclass

import numpy as np

from facesieve.geometry.poses import overlaps
from facesieve.labels.records import LabelledImage

FALSE_ALARM, IGNORED = -1, -2
BoxFit = tuple[np.ndarray, np.ndarray]
"""A shift in box sizes, and a stretch, each across and down."""
AS_DRAWN: BoxFit = np.zeros(2), np.ones(2)


def _centres_and_sides(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]


def fit_boxes(truths: list[LabelledImage], found: list[np.ndarray]) -> BoxFit:
    """How a detector's way of drawing boxes differs from the labels' (Mathias et al., 2014). Boxes come best first."""
    ours, theirs = [np.zeros((0, 4))], [np.zeros((0, 4))]
    for truth, boxes in zip(truths, found, strict=True):
        faces = truth.boxes[~truth.ignored]
        close = overlaps(faces, boxes) > 0.3
        if close.any():
            ours.append(boxes[close.argmax(1)[close.any(1)]])
            theirs.append(faces[close.any(1)])
    if len(ours) == 1:
        return AS_DRAWN
    (centres, sides), (true_centres, true_sides) = (_centres_and_sides(np.concatenate(each)) for each in (ours, theirs))
    return np.median((true_centres - centres) / sides, axis=0), np.median(true_sides / sides, axis=0)


def match(truth: LabelledImage, boxes: np.ndarray, fit: BoxFit = AS_DRAWN) -> np.ndarray:
    """For each box, best first: the index of the face that it is first to hit (IoU 0.5), FALSE_ALARM or IGNORED."""
    centres, sides = _centres_and_sides(boxes)
    centres, sides = centres + fit[0] * sides, sides * fit[1]
    faces, ignored = truth.boxes, truth.ignored
    shared = overlaps(np.concatenate([centres - sides / 2, centres + sides / 2], axis=1), faces)
    inside = ((faces[:, :2] <= centres[:, None]) & (centres[:, None] <= faces[:, 2:])).all(2)
    excused = (ignored & (inside | (shared >= 0.3))).any(1) | (not truth.complete)
    outcomes = np.where(excused, IGNORED, FALSE_ALARM)
    shared[:, ignored] = 0
    for row in np.flatnonzero((shared >= 0.5).any(1)):
        if shared[row].max() >= 0.5:
            outcomes[row] = shared[row].argmax()
            shared[:, outcomes[row]] = 0
    return outcomes


@dataclass(frozen=True)
class Curve:
    """Hits and false alarms as the threshold falls through each distinct score."""

    thresholds: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray
    faces: int
    images: int

    @classmethod
    def of(cls, scores: np.ndarray, outcomes: np.ndarray, faces: int, images: int) -> "Curve":
        order = np.argsort(-scores, kind="stable")
        order = order[outcomes[order] != IGNORED]
        ends = np.diff(scores[order], append=-np.inf) != 0  # a threshold cannot part equal scores
        hit = outcomes[order] >= 0
        return cls(scores[order][ends], hit.cumsum()[ends], (~hit).cumsum()[ends], max(faces, 1), images)

    def threshold_at(self, rate: float) -> float:
        """The lowest score that gives at most `rate` false alarms an image."""
        return float(self.thresholds[self.false_alarms <= rate * self.images].min(initial=np.inf))

    def recall_at(self, rate: float) -> float:
        """Percent of the faces found at `rate` false alarms an image."""
        return 100 * float(self.hits[self.false_alarms <= rate * self.images].max(initial=0)) / self.faces

    def average_precision(self) -> float:
        """Percent, interpolated at 101 recalls as COCO does."""
        precision = np.maximum.accumulate((self.hits / (self.hits + self.false_alarms))[::-1])[::-1]
        reached = np.searchsorted(self.hits / self.faces, np.linspace(0, 1, 101))
        return 100 * float(np.append(precision, 0)[reached].mean())
