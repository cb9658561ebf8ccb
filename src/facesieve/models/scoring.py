"""From a finder's evidence to one score for each distinct face."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from facesieve.components.findings import Findings, sigmoid
from facesieve.geometry.merge import merge, neighbourhoods

CONTEXT = ("own", "company", "inside", "around", "turned", "dwarfs")
"""A face's own logit; how many likely faces of its size are near; how likely the face that it lies in is, and the face
that lies in it; how far it is from upright; and how likely a far smaller face in it is. A doubtful head in a row of
faces is a face, and the same pattern in a hedge is not."""

_COMPANY_REACH = 6.0  # face sizes
_COMPANY_SIZE_SPREAD = 0.35  # of the log of the size ratio
_INSIDE = 0.55  # of the larger face's size, between the centres
_DWARFED = np.log(4)  # of the size ratio
_MOST_AT_ONCE = 256  # faces that are compared with each other


class Ranking(NamedTuple):
    """The distinct findings, best first."""

    rows: np.ndarray
    logits: np.ndarray


@dataclass(frozen=True)
class Scoring:
    """Logistic regression on each finding's evidence, non-maximum suppression, then perhaps one on the context."""

    weights: dict[str, float]
    """By the name of the evidence. What is not named does not count."""
    offset: float
    merge_overlap: float = 0.3
    """Findings that overlap by more than this IoU are the same face."""
    context_weights: dict[str, float] = field(default_factory=dict)
    """By the names in `CONTEXT`. If there are none, a face's own logit is its score."""
    context_offset: float = 0.0

    def rank(self, findings: Findings, boxes: np.ndarray, names: tuple[str, ...]) -> Ranking:
        """`boxes` are the findings' boxes within the image, and `names` those of their evidence."""
        logits = self.own_logits(findings.evidence, names)
        rows = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(1))
        rows = rows[merge(boxes[rows], logits[rows], self.merge_overlap)]
        if not self.context_weights:
            return Ranking(rows, logits[rows])
        logits = self.in_context(context_of(findings.poses[rows], logits[rows]))
        order = (-logits).argsort(kind="stable")
        return Ranking(rows[order], logits[order])

    def own_logits(self, evidence: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
        """(n,) from (n, k) evidence with these names."""
        return evidence @ [self.weights.get(name, 0.0) for name in names] + self.offset

    def in_context(self, context: np.ndarray) -> np.ndarray:
        """(n,) final logits, from the result of `context_of`."""
        weights = self.context_weights or {"own": 1.0}
        return context @ [weights.get(name, 0.0) for name in CONTEXT] + self.context_offset

    def rescaled(self, gain: float, offset: float) -> Scoring:
        """The same ranking, with each final logit multiplied by `gain` and then moved by `offset`."""
        if self.context_weights:
            weights = {name: gain * weight for name, weight in self.context_weights.items()}
            return replace(self, context_weights=weights, context_offset=gain * self.context_offset + offset)
        weights = {name: gain * weight for name, weight in self.weights.items()}
        return replace(self, weights=weights, offset=gain * self.offset + offset)


def context_of(poses: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """(n, 6) the measures in `CONTEXT`, of distinct faces with these logits of their own."""
    company, inside, around, dwarfs = np.zeros((4, len(poses)))
    for rows in neighbourhoods(poses[:, :2], _MOST_AT_ONCE) if len(poses) > 1 else ():
        xs, ys, sizes, _ = poses[rows].T
        distances = np.hypot(xs[:, None] - xs, ys[:, None] - ys) / sizes
        log_ratios = np.log(sizes / sizes[:, None])
        apart = distances >= _INSIDE
        likelihoods = sigmoid(logits[rows])
        kinship = np.exp(-0.5 * ((distances / _COMPANY_REACH) ** 2 + (log_ratios / _COMPANY_SIZE_SPREAD) ** 2))
        company[rows] = np.log1p((kinship * apart) @ likelihoods)
        nested = ~apart & (log_ratios > 0)  # the row's face lies in the column's
        inside[rows] = (nested * likelihoods).max(1)
        around[rows] = (nested.T * likelihoods).max(1)
        dwarfs[rows] = ((nested.T & (log_ratios < -_DWARFED)) * likelihoods).max(1)
    turned = np.minimum(1 - np.cos(poses[:, 3]), 1)
    return np.array([logits, company, inside, around, turned, dwarfs]).T
