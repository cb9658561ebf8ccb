"""From the labellers' opinions, and the heads that people marked, to one soft label for each face."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from facesieve.components.findings import sigmoid
from facesieve.geometry.poses import areas_of, overlaps
from facesieve.labels.records import LabelledFace, LabelledImage
from facesieve.training.scenes import SMALLEST_FACE
from recipes.default.marks import Marks
from recipes.default.opinions import Opinions

FACE_FROM = 0.55
"""The probability that makes a face. From `IGNORED_FROM` up to it, a place is neither face nor background."""
IGNORED_FROM = 0.07

_AT_A_HEAD = 0.5  # added to the logit: a weak detection there is a hard face
_AWAY_FROM_HEADS = -1.5  # where every head is marked, a strong one elsewhere is suspect
_SPECK = 14  # px: the labellers miss a head this small, so their silence does not make it background
_MOST_SPECKS = 60  # a photo with more gives faces to learn from, and no background
_LEAST_SCORE_FOR_POINTS = 0.42  # the labellers doubt a face that lies on its side, and set it upright
_RIGHT, _WRONG = 0.4, 0.1  # IoU with a true box


@dataclass(frozen=True)
class Fusion:
    """A logistic regression from the passes' scores to the probability of a face."""

    weights: np.ndarray
    offset: float

    def logits(self, opinions: Opinions) -> np.ndarray:
        return opinions.scores @ self.weights + self.offset


class Measure(NamedTuple):
    """Of the labeller, on boxes that people drew."""

    faces: int
    recall: float
    precision: float
    average_precisions: list[float]
    """Of each pass alone, and then of the fusion."""


def fit_fusion(truths: list[LabelledImage], opinions: list[Opinions]) -> tuple[Fusion, Measure]:
    """Fit on photos with true boxes."""
    scores, right = [], []
    faces = found = 0
    nearness = []
    for truth, opinion in zip(truths, opinions, strict=True):
        counted = ~truth.ignored & (areas_of(truth.boxes) >= SMALLEST_FACE**2)
        overlap = overlaps(opinion.boxes, truth.boxes)
        nearness.append(overlap[:, counted] > _RIGHT)
        hit = nearness[-1].any(1)
        clear = (hit | ~(overlap > _WRONG).any(1)) & (areas_of(opinion.boxes) >= SMALLEST_FACE**2)
        scores.append(opinion.scores[clear])
        right.append(hit[clear])
    rows, outcomes = np.concatenate(scores), np.concatenate(right)
    fitted = LogisticRegression(alpha=0.1).fit(rows, outcomes)
    fusion = Fusion(fitted.coef_[0], float(fitted.intercept_[0]))
    for near, opinion in zip(nearness, opinions, strict=True):
        faces += near.shape[1]
        found += int(near[sigmoid(fusion.logits(opinion)) >= FACE_FROM].any(0).sum())
    fused = fitted.predict_proba(rows)[:, 1]
    precisions = [round(float(average_precision_score(outcomes, each)), 3) for each in (*rows.T, fused)]
    return fusion, Measure(
        faces, round(found / faces, 3), round(float(outcomes[fused >= FACE_FROM].mean()), 3), precisions
    )


def label(
    path: Path, opinions: Opinions, marks: Marks, fusion: Fusion, prior: float, to_measure: bool
) -> tuple[LabelledImage, np.ndarray]:
    """The photo's labels, with each face's probability as its score; and for each, the marked head or -1.

    A photo that serves `to_measure` counts as complete, however much of it is ignored.
    """
    boxes = opinions.boxes
    sizes = np.sqrt(areas_of(boxes))
    distances = np.linalg.norm((boxes[:, None, :2] + boxes[:, None, 2:]) / 2 - marks.centres, axis=2)
    like_size = (sizes[:, None] > 0.35 * marks.sizes) & (sizes[:, None] < 3 * marks.sizes + _SPECK)
    at_head = like_size & (distances < np.maximum(0.8 * sizes[:, None], 0.35 * marks.sizes))
    heads = (
        np.where(at_head.any(1), (at_head / (1 + distances)).argmax(1), -1)
        if len(marks.sizes)
        else np.full(len(boxes), -1)
    )
    alone = fusion.logits(opinions)
    adjusted = alone + prior + np.where(heads >= 0, _AT_A_HEAD, _AWAY_FROM_HEADS * marks.exhaustive)
    probabilities = sigmoid(adjusted)
    rows = np.flatnonzero(sigmoid(np.maximum(alone, adjusted)) >= IGNORED_FROM)
    has_points = opinions.scores[:, :2].max(1, initial=0) >= _LEAST_SCORE_FOR_POINTS

    specks = (marks.sizes < _SPECK) & ~at_head[rows].any(0)
    complete = to_measure or bool(specks.sum() <= _MOST_SPECKS)
    ignored = (probabilities < FACE_FROM) | (sizes < SMALLEST_FACE)
    faces = [
        LabelledFace(
            tuple(boxes[row]),
            ignore=bool(ignored[row]),
            points5=opinions.landmarks[row] if has_points[row] else None,
            score=float(probabilities[row]),
        )
        for row in rows
    ]
    if complete:
        corners = np.hstack([marks.centres[specks] - _SPECK / 2, marks.centres[specks] + _SPECK / 2])
        faces += [LabelledFace(tuple(box), ignore=True) for box in corners]
    return LabelledImage(path, faces, complete), np.append(heads[rows], np.full(len(faces) - len(rows), -1))
