"""One detector's results on one labelled set, and the figures that follow from them."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from facesieve.evaluation.matching import AS_DRAWN, BoxFit, Curve, fit_boxes, match
from facesieve.geometry.poses import areas_of
from facesieve.labels.records import LabelledImage

RATES = (0.03, 0.1, 0.5, 2.5)
"""False alarms an image at which recall is reported."""
MAIN_RATE = 0.1
DEFAULT_THRESHOLD = 0.5
"""That of `detect`."""
SIZE_EDGES = (0, 24, 48, 96, np.inf)
_THRESHOLD_DIGITS = range(3, 18)


@dataclass(frozen=True)
class Detections:
    """What a detector found in one image, best first. The arrays are as in `Faces`."""

    boxes: np.ndarray
    scores: np.ndarray
    landmarks: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """One detector on one labelled set. `summary` gives the usual figures, and `curve` any other."""

    name: str
    """The model's name, or the file of detections."""
    truths: list[LabelledImage]
    """The labelled images. The lists below have an item for each."""
    found: list[Detections]
    """Every detection, however weak."""
    outcomes: list[np.ndarray]
    """For each detection, the index of the face that it hit, -1 for a false alarm, or -2 if it counts as neither."""
    curve: Curve
    """Hits and false alarms at every threshold."""
    milliseconds: float | None
    """Mean time from decoded pixels to faces. None for a file of detections."""
    box_fit: BoxFit
    """The shift and stretch that the boxes got before they were matched."""

    @classmethod
    def of(
        cls,
        name: str,
        truths: list[LabelledImage],
        found: list[Detections],
        milliseconds: float | None = None,
        fit: bool = True,
    ) -> Evaluation:
        """Match `found` with `truths`, image by image. With `fit`, first allow for the way that its boxes are drawn."""
        box_fit = fit_boxes(truths, [each.boxes for each in found]) if fit else AS_DRAWN
        outcomes = [match(truth, each.boxes, box_fit) for truth, each in zip(truths, found, strict=True)]
        curve = Curve.of(
            scores=np.concatenate([each.scores for each in found]),
            outcomes=np.concatenate(outcomes),
            faces=sum(int((~truth.ignored).sum()) for truth in truths),
            images=len(truths),
        )
        return cls(
            name=name,
            truths=truths,
            found=found,
            outcomes=outcomes,
            curve=curve,
            milliseconds=milliseconds,
            box_fit=box_fit,
        )

    def face_scores(self) -> list[np.ndarray]:
        """For each image, the score of the detection that hit each face: -inf if none did, NaN if it is ignored."""
        scores = [np.where(truth.ignored, np.nan, -np.inf) for truth in self.truths]
        for row, found, outcomes in zip(scores, self.found, self.outcomes, strict=True):
            row[outcomes[outcomes >= 0]] = found.scores[outcomes >= 0]
        return scores

    def landmark_errors(self) -> np.ndarray:
        """For each face that was hit: the mean distance of its five landmarks, in percent of that between its eyes."""
        pairs = [
            (truth.landmarks[outcomes[outcomes >= 0]], found.landmarks[outcomes >= 0])
            for truth, found, outcomes in zip(self.truths, self.found, self.outcomes, strict=True)
        ]
        true, detected = map(np.concatenate, zip(*pairs, strict=True))
        left_eyes, right_eyes, *_ = true.swapaxes(0, 1)
        eye_distances = np.linalg.norm(left_eyes - right_eyes, axis=1).clip(min=1e-9)
        errors = 100 * np.linalg.norm(true - detected, axis=2).mean(1) / eye_distances
        return errors[np.isfinite(errors)]

    def threshold_for(self, rate: float) -> float | None:
        """The `threshold` that gives the recall at `rate` false alarms an image, or None if none is strict enough.

        It is rounded down, to as few digits as let no further detection in.
        """
        exact = self.curve.threshold_at(rate)
        if not np.isfinite(exact):
            return None
        next_score = float(self.curve.thresholds[self.curve.thresholds < exact].max(initial=-np.inf))
        rounded = (float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(exact)))) for digits in _THRESHOLD_DIGITS)
        return next((each for each in rounded if each > next_score), exact)

    def summary(self) -> dict[str, Any]:
        """The figures that `facesieve evaluate --json` prints. One that cannot be told is None.

        Returns:
            name, images, faces: what was measured. Ignored faces are not counted.
            recall_at: percent of the faces found, by the rate of false alarms an image.
            threshold_at: the threshold that gives each of those recalls.
            at_default: `recall` and `precision` in percent, and `false_alarms` an image, at the `threshold` 0.5.
            average_precision: in percent.
            landmark_error: the median of `landmark_errors`.
            milliseconds: an image.
            by_size: `faces`, and `recall` at 0.1 false alarms an image, by the faces' size in pixels.
        """
        errors = self.landmark_errors()
        default = self.curve.at_threshold(DEFAULT_THRESHOLD)
        return {
            "name": self.name,
            "images": len(self.truths),
            "faces": sum(int((~truth.ignored).sum()) for truth in self.truths),
            "recall_at": {rate: round(self.curve.recall_at(rate), 1) for rate in RATES},
            "threshold_at": {rate: self.threshold_for(rate) for rate in RATES},
            "at_default": {
                "threshold": DEFAULT_THRESHOLD,
                "recall": round(default.recall, 1),
                "precision": None if default.precision is None else round(default.precision, 1),
                "false_alarms": round(default.false_alarms / len(self.truths), 3),
            },
            "average_precision": round(self.curve.average_precision(), 1),
            "landmark_error": round(float(np.median(errors)), 1) if len(errors) else None,
            "milliseconds": None if self.milliseconds is None else round(self.milliseconds, 2),
            "by_size": self._recall_by_size(),
        }

    def _recall_by_size(self) -> dict[str, dict[str, float]]:
        scores = np.concatenate(self.face_scores())
        sizes = np.sqrt(areas_of(np.concatenate([truth.boxes for truth in self.truths])))
        is_hit = scores >= self.curve.threshold_at(MAIN_RATE)
        groups = {}
        for low, high in pairwise(SIZE_EDGES):
            chosen = (low <= sizes) & (sizes < high) & ~np.isnan(scores)
            if chosen.any():
                label = f"{low}-{high}" if np.isfinite(high) else f"{low}+"
                groups[label] = {"faces": int(chosen.sum()), "recall": round(100 * float(is_hit[chosen].mean()), 1)}
        return groups


def table_of(results: list[Evaluation]) -> list[list[str]]:
    """The summaries of results on one set, as text: a header, then a row a measure, with a column a detector."""
    columns = [_measures(result.summary()) for result in results]
    titles = [title for title, _ in columns[0]]
    cells = [["-" if value is None else str(value) for _, value in column] for column in columns]
    return [list(row) for row in zip(titles, *cells, strict=True)]


def _measures(summary: dict[str, Any]) -> list[tuple[str, object]]:
    default = summary["at_default"]
    rows = [
        (f"{summary['images']} images, {summary['faces']} faces", summary["name"]),
        (f"recall % at the default threshold, {default['threshold']}", default["recall"]),
        ("  precision %", default["precision"]),
        ("  false alarms an image", default["false_alarms"]),
    ]
    for rate in RATES:
        rows.append((f"recall % at {rate} false alarms an image", summary["recall_at"][rate]))
        rows.append(("  threshold", summary["threshold_at"][rate]))
    for label, group in summary["by_size"].items():
        rows.append((f"recall % at {MAIN_RATE}, {label} px ({group['faces']} faces)", group["recall"]))
    rows.append(("average precision %", summary["average_precision"]))
    rows.append(("landmark error, % of eye distance", summary["landmark_error"]))
    rows.append(("ms an image", summary["milliseconds"]))
    return rows
