"""The pose tree over learned features: any pose, then four quadrants of tilt, then two ranges of size."""

from typing import NamedTuple

import numpy as np

from facesieve.features.learned import BLOCK, LearnedFeatures
from facesieve.geometry.poses import wrap
from facesieve.networks.network import Network
from facesieve.training.learned.block_task import BACKGROUND, FACE, MIDDLE_SIZE, QUADRANT_TILTS, BlockTask
from facesieve.training.svm.bias import conserving, shifted
from facesieve.training.svm.fit import fit_kernel_svm, fit_linear_map
from facesieve.training.svm.reduce import reduce
from facesieve.training.svm.refine import refine
from facesieve.tree.machine import KernelMachine
from facesieve.tree.scan import TreeSearch
from facesieve.tree.search import Node

_VECTORS = (8, 16, 32)  # in the reduced set, by level
_SOLVED_EXAMPLES = 800  # of each class, for the full SVM
_REFINING_STEPS_A_BATCH = 8
_MOST_REFINING_STEPS = 600
_KERNEL_WIDTH = 0.15  # gamma, times the variance of the faces' features
_THRESHOLDS = (0.0, -0.15, -0.3, -0.45)  # by octave
_LOST = 0.003  # of what a node's children accept, the share that it may reject
_SIZE_OVERLAP = 0.05  # of the log size, between two leaves


class TreePlan(NamedTuple):
    """The shares of the finest octave's background that a quadrant passes: the trade between recall and time."""

    upright_pass_rate: float
    turned_pass_rate: float
    batches: int = 300
    """Of patches to fit on."""

    def scaled(self, effort: float) -> TreePlan:
        """With fewer batches, if `effort` is under 1."""
        return self._replace(batches=max(round(self.batches * min(effort, 1)), 20))


class _Blocks(NamedTuple):
    """A row for each block of many patches: its features, and its labels from `BlockTask`."""

    features: np.ndarray
    kinds: np.ndarray
    poses: np.ndarray
    trust: np.ndarray
    typical: np.ndarray


def _sample(network: Network, task: BlockTask, batches: int, rng: np.random.Generator) -> _Blocks:
    samples = [batch | network(batch.pop("pixels")) for batch in (task.sample(rng) for _ in range(batches))]
    return _Blocks(
        *(
            np.concatenate([each[name].reshape(-1, *each[name].shape[3:]) for each in samples])
            for name in _Blocks._fields
        )
    )


def fit_search(network: Network, task: BlockTask, plan: TreePlan, seed: int) -> TreeSearch:
    """Grow the tree on the network's features."""
    rng = np.random.default_rng(seed)
    blocks = _sample(network, task, plan.batches, rng)
    features = blocks.features
    any_face = blocks.trust > 0
    log_sizes = blocks.poses[:, 2]
    gamma = _KERNEL_WIDTH / float(features[any_face].var(0).sum())
    steps = min(_REFINING_STEPS_A_BATCH * plan.batches, _MOST_REFINING_STEPS)

    def fit(level: int, faces: np.ndarray, background: np.ndarray) -> KernelMachine:
        sides = features[faces], features[background]
        positives, negatives = (side[rng.choice(len(side), _SOLVED_EXAMPLES)] for side in sides)
        full = fit_kernel_svm(positives, negatives, gamma, cost=10)
        return refine(reduce(full, _VECTORS[level], np.concatenate([positives, negatives])), *sides, steps=steps)

    root = fit(0, any_face, (blocks.kinds == BACKGROUND).all(1))
    past_root = conserving(root, features[any_face], _LOST).decision(features) >= 0
    nodes: list[Node] = []
    accepted = np.zeros(len(features), bool)
    for quadrant, tilt in enumerate(QUADRANT_TILTS):
        faces = blocks.kinds[:, quadrant] == FACE
        background = blocks.kinds[:, quadrant] == BACKGROUND
        parent = fit(1, faces, background & past_root)
        reached = background & (conserving(parent, features[faces], _LOST).decision(features) >= 0)
        cells = faces & (log_sizes < _SIZE_OVERLAP), faces & (log_sizes > -_SIZE_OVERLAP)
        leaves = [fit(2, cell, reached) for cell in cells]
        best = np.full(len(features), -np.inf)  # leaves know nothing of what never reaches them
        best[faces | reached] = np.max([leaf.decision(features[faces | reached]) for leaf in leaves], axis=0)
        pass_rate = plan.turned_pass_rate if quadrant else plan.upright_pass_rate
        bias = np.quantile(best[background & blocks.typical], 1 - pass_rate, method="higher")
        bias = max(bias, np.quantile(best[faces], _LOST))
        kept = faces & (best >= bias)
        accepted |= kept
        least_tilt = max(np.degrees(abs(float(wrap(tilt)))) - 45, 0)
        children = len(nodes) + 2, len(nodes) + 3  # the root will come first
        nodes.append(Node(conserving(parent, features[kept], _LOST), level=1, least_tilt=least_tilt, children=children))
        for leaf, cell in zip(leaves, cells, strict=True):
            pose, refinement = _fit_pose(blocks, kept, cell, tilt)
            nodes.append(Node(shifted(leaf, bias), level=2, least_tilt=least_tilt, pose=pose, refinement=refinement))
    quadrants = tuple(index + 1 for index, node in enumerate(nodes) if node.level == 1)
    nodes.insert(0, Node(conserving(root, features[accepted], _LOST), level=0, children=quadrants))
    return TreeSearch(LearnedFeatures(network), tuple(nodes), _THRESHOLDS)


def _fit_pose(blocks: _Blocks, quadrant: np.ndarray, cell: np.ndarray, tilt: float) -> tuple[np.ndarray, np.ndarray]:
    """A leaf's pose and its refinement, on the whole quadrant: a leaf also fires on faces of its sibling's sizes."""
    xs, ys, log_sizes, tilts = blocks.poses[quadrant].T
    targets = np.column_stack([xs * BLOCK, ys * BLOCK, log_sizes, wrap(tilts - tilt)])
    fitted = fit_linear_map(blocks.features[quadrant], targets, (blocks.trust * np.where(cell, 1, 0.5))[quadrant])
    return fitted[-1] + (0, 0, np.log(MIDDLE_SIZE), tilt), fitted[:-1].astype(np.float32)
