"""The coarse-to-fine paper's whole detector: the tree alone, with the chains that agree pooled into one face."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facesieve.components.findings import Findings
from facesieve.geometry.merge import merge_poses
from facesieve.geometry.poses import boxes_of
from facesieve.images.pyramid import Pyramid
from facesieve.threads import Mapper
from facesieve.tree.scan import Candidates, Observer, TreeSearch

_SAME_FACE = 0.3  # IoU
_REACH = 0.2  # face sizes within which chains vote together
_MOST_LOG_SIZE_RATIO = 0.5
_LEAST_VOTE = 0.05


@dataclass(frozen=True)
class TreeVoting:
    """A tree whose leaves have the last word."""

    search: TreeSearch

    evidence_names: ClassVar[tuple[str, ...]] = ("tree", "log votes")

    @property
    def smallest_face(self) -> float:
        return self.search.smallest_face

    def find(
        self, pyramid: Pyramid, min_face: float, max_tilt: float, mapper: Mapper = map, observer: Observer | None = None
    ) -> Findings:
        return pool_votes(self.search.scan(pyramid, min_face, max_tilt, mapper, observer))

    def response_maps(self, pyramid: Pyramid, pose: np.ndarray) -> None:
        """It has no components."""

    def loosened(self, tree_slack: float, stage_slack: float) -> TreeVoting:
        """Itself: its scores count the chains, so more of them would need another calibration."""
        return self


def pool_votes(chains: Candidates) -> Findings:
    """One mean pose for each group of chains, with its evidence: the best margin, and the log of their number."""
    poses, margins = chains
    xs, ys, sizes, _ = poses.T
    leaders = merge_poses(poses, margins, _SAME_FACE)
    by_x = np.argsort(xs)
    reach = _REACH * sizes[leaders]
    starts = np.searchsorted(xs[by_x], xs[leaders] - reach)
    ends = np.searchsorted(xs[by_x], xs[leaders] + reach)
    pooled = np.empty((len(leaders), 4))
    counts = np.empty(len(leaders))
    for row, leader in enumerate(leaders):
        near = by_x[starts[row] : ends[row]]
        alike = np.abs(np.log(sizes[near] / sizes[leader])) < _MOST_LOG_SIZE_RATIO
        near = near[alike & (np.abs(ys[near] - ys[leader]) < reach[row])]
        votes = margins[near] + _LEAST_VOTE
        pooled[row] = votes @ poses[near] / votes.sum()
        counts[row] = len(near)
    return Findings.of_boxes(pooled, boxes_of(pooled), np.column_stack([margins[leaders], np.log(counts)]))
