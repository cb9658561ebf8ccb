"""Points for faces that have only boxes, so that adapting does not cost a model its components."""

from dataclasses import replace
from itertools import product

import numpy as np

from facesieve.components.layout import LANDMARKS
from facesieve.components.verifier import EVIDENCE, LearnedVerifier
from facesieve.geometry.poses import tilts_of
from facesieve.training.learned.components import taught_readers
from facesieve.training.learned.export import export, restore
from facesieve.training.learned.networks import PartsNet
from facesieve.training.scenes import Scenes

_LEAST_LOGITS = 2.0, -0.5  # the surest opinion first; even a doubtful one beats taking the face to be upright
_ENOUGH = 50  # faces with points


def label_missing_points(scenes: Scenes, start: LearnedVerifier | None) -> None:
    """If few points are given, take those of the starting model where it is sure; failing that, a typical face's."""
    known = np.isfinite(scenes.components).all((1, 2))
    if known.mean() >= 0.3:
        return
    if start:
        verifiers = start, *_versatile(start, scenes)
        for least_logit, verifier in product(_LEAST_LOGITS, verifiers):
            _label_where_sure(scenes, verifier, least_logit)
    if np.isfinite(scenes.components).all((1, 2)).sum() < _ENOUGH:
        scenes.components = scenes.components_or_typical()


def _versatile(verifier: LearnedVerifier, scenes: Scenes) -> list[LearnedVerifier]:
    """The verifier on its versatile weights, if it has any."""
    look, net = verifier.parts, PartsNet()
    if look.network.versatile_weights is None:
        return []
    restore(net, look.network.versatile_weights)
    rows = np.flatnonzero(scenes.face_weights())[:256]
    crops = scenes.crops(rows, scenes.poses[rows], look.side, look.span)
    svms, readouts = taught_readers(net)
    return [replace(verifier, parts=replace(look, network=export(net, crops)), svms=svms, readouts=readouts)]


def _label_where_sure(scenes: Scenes, verifier: LearnedVerifier, least_logit: float) -> None:
    missing = np.isnan(scenes.components).any((1, 2)) & ~scenes.ignored
    for number in np.unique(scenes.scene[missing]):
        rows = scenes.faces_in(np.array([number]))[1]
        rows = rows[missing[rows]]
        seen = verifier.findings(scenes.pyramids[number], scenes.poses[rows], np.zeros((len(rows), len(EVIDENCE))))
        sure = seen.evidence[:, EVIDENCE.index("parts")] > least_logit
        rows, given = rows[sure], scenes.components[rows[sure]]
        scenes.components[rows] = np.where(np.isnan(given), seen.components[sure], given)
        scenes.poses[rows, 3] = tilts_of(scenes.components[rows][:, LANDMARKS])
