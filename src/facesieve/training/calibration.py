"""Turning a model's evidence into scores, on images that it was not trained on."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from facesieve.errors import LabelError
from facesieve.evaluation.matching import FALSE_ALARM, IGNORED, match
from facesieve.geometry.poses import overlaps
from facesieve.models.model import Model
from facesieve.progress import track
from facesieve.threads import core_count, mapper_for, serial_libraries
from facesieve.training.scenes import Scenes

FALSE_ALARMS = {"default": 0.08, "wavelet": 2.0, "components": 2.0}
"""For each kind of model: the most false alarms a megapixel of held-back photos, at the threshold 0.5."""
_ENOUGH_TO_REWEIGH = 500  # faces: fewer cannot tell how to weigh several kinds of evidence


def _evidence(model: Model, scenes: Scenes, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The evidence of every detection in these scenes that is clearly right or wrong, and whether it is right."""
    evidence, outcomes = [], []
    with serial_libraries:
        for number in track(numbers.tolist(), "Calibrating"):
            pyramid, image = scenes.pyramids[number], scenes.images[number]
            findings = model.examine(pyramid, model.min_face, model.max_tilt, mapper_for(core_count()))
            faces, rows = model.decide(findings, 0, *pyramid.levels[0].shape[1::-1])
            outcome = match(image, faces.boxes)
            loosely_boxed = (outcome == FALSE_ALARM) & (overlaps(faces.boxes, image.boxes) > 0.25).any(1)
            clear = (outcome != IGNORED) & ~loosely_boxed
            evidence.append(findings.evidence[rows[clear]])
            outcomes.append(outcome[clear])
    return np.concatenate(evidence), np.concatenate(outcomes) >= 0


def calibrate(model: Model, scenes: Scenes, false_per_megapixel: float) -> Model:
    """Fit scores as probabilities, then lower them if 0.5 would give more false alarms than stated.

    `model.calibration` must already rank detections sensibly. With few faces, that ranking is kept.
    """
    # Images that are labelled in part can show no false alarm, so they serve only for want of others.
    numbers = np.flatnonzero(scenes.complete | ~scenes.counts[scenes.complete].any())
    evidence, right = _evidence(model, scenes, numbers)
    if not right.any():
        raise LabelError("the new model finds none of the held-back faces; check the labels, or give more photos")
    weights = model.calibration.astype(np.float64)
    if min(right.sum(), (~right).sum()) >= 10:
        basis = np.eye(evidence.shape[1]) if scenes.counts[numbers].sum() >= _ENOUGH_TO_REWEIGH else weights[:-1, None]
        fitted = LogisticRegression(max_iter=1000).fit(evidence @ basis, right)
        weights = np.append(basis @ fitted.coef_[0], fitted.intercept_)
    else:  # too few of one kind to fit anything: just let the faces through
        weights[-1] += max(1 - np.quantile(evidence[right] @ weights[:-1] + weights[-1], 0.05), 0)
    wrong = -np.sort(-(evidence[~right] @ weights[:-1] + weights[-1]))
    allowed = int(false_per_megapixel * scenes.extents[scenes.complete].prod(1).sum() / 1e6)
    if allowed < len(wrong):
        weights[-1] -= max(wrong[allowed] + 1e-6, 0)
    return replace(model, calibration=weights)
