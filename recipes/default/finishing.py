"""From trained networks to a calibrated model."""

import logging
from dataclasses import replace

import numpy as np

from facesieve.models.model import Mode, Model
from facesieve.training.calibration import Calibrator
from facesieve.training.learned.assembly import assemble
from facesieve.training.learned.trainer import Trainer
from facesieve.training.scenes import Scenes
from recipes.default import plan

log = logging.getLogger("facesieve.recipe")

_ANY_TILT = 180


def calibrated(mode: Mode, scenes: Scenes, set_weights: dict[str, float], most_false_alarms: float | None) -> Mode:
    """With its scores fitted on the calibrating split, and lowered to the false alarms a megapixel if that is given."""
    calibrator = Calibrator(mode, scenes, _ANY_TILT, plan.LEAST_CONTRAST)
    scoring = calibrator.fit(plan.EVIDENCE, (*plan.CONTEXT, "turned"))
    scoring = replace(scoring, context_weights=scoring.context_weights | set_weights)
    log.info("Fitted %s", scoring)
    if most_false_alarms is not None:
        scoring = calibrator.capped(scoring, most_false_alarms, among=scenes.counts == 0)
    return replace(mode, scoring=scoring)


def finish(trainer: Trainer, calibrating: Scenes, effort: float) -> Model:
    """Fit the SVMs between the networks, and then the scores."""
    components = trainer.component_stage(round(np.clip(effort, 0.2, 1) * plan.FACES_FOR_SVMS))
    fast, thorough = (
        assemble(trainer, replace(each, tree=each.tree.scaled(effort)), components)
        for each in (plan.FAST, plan.THOROUGH)
    )
    return Model(
        fast=calibrated(fast, calibrating, plan.FAST_SET_WEIGHTS, plan.FALSE_ALARMS),
        thorough=calibrated(thorough, calibrating, plan.THOROUGH_SET_WEIGHTS, most_false_alarms=None),
        max_tilt=_ANY_TILT,
        detail=24,
        least_contrast=plan.LEAST_CONTRAST,
    )
