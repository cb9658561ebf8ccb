"""Training the coarse-to-fine paper's f-network and g-network on wavelet features."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from facesieve.features.wavelet import Band, WaveletFeatures
from facesieve.models.model import Mode, Model
from facesieve.models.scoring import Scoring
from facesieve.training.papers.wavelet_examples import CELLS, DEPTH, Background, Cell, FaceSynthesiser
from facesieve.training.scenes import Scenes
from facesieve.training.svm.bias import biased, conserving
from facesieve.training.svm.fit import fit_kernel_svm
from facesieve.training.svm.reduce import budget, reduce
from facesieve.training.svm.refine import refine
from facesieve.tree.machine import KernelMachine
from facesieve.tree.scan import TreeSearch
from facesieve.tree.search import Node
from facesieve.tree.voting import TreeVoting

log = logging.getLogger("facesieve.training")
_MOST_NEGATIVES = 250_000


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    bands: tuple[Band, ...] = (Band(levels=3, side=8),) * (DEPTH + 1)
    """By level."""
    faces: int = 2000
    negatives: int = 2000
    gamma: float = 1.0
    cost: float = 5.0
    most_vectors: tuple[int, ...] | None = None
    """By level: a bound on the reduced set, tighter than the paper's budget."""
    refining_faces: int = 0
    """If not 0, the inner nodes' reduced sets are refined on this many faces."""
    refining_steps: int = 2000
    lost: tuple[float, ...] | None = None
    """By level: the share of unseen faces that a node may reject. None is the bias sigma3."""
    background_pixels: float = 3e6
    relight: bool = False
    """Vary the faces' light and focus too, and not only their pose."""


PUBLISHED = Recipe()
BUNDLED = Recipe(
    bands=(
        Band(levels=2, side=14, drop=4, coarser=4),
        Band(levels=1, side=18, drop=5, coarser=3),
        Band(levels=1, side=16, drop=5),
        Band(levels=1, side=16, drop=5, coarser=3),
        Band(levels=1, side=16, drop=5, coarser=3),
        Band(levels=1, side=18, drop=5, coarser=3),
    ),
    faces=2000,
    negatives=3000,
    gamma=1.5,
    most_vectors=(140, 128, 160, 256, 400, 10**6),
    refining_faces=100_000,
    refining_steps=7000,
    lost=(0.035, 0.015, 0.015, 0.025, 0.035, 0.03),
    background_pixels=100e6,
    relight=True,
)


class Examples(NamedTuple):
    """What one node was trained and is judged on."""

    faces: np.ndarray
    negatives: np.ndarray
    test_faces: np.ndarray


class Networks(NamedTuple):
    """The full SVMs, the reduced ones, and each node's examples."""

    f: TreeSearch
    g: TreeSearch
    examples: list[Examples]


def _fit_with_mining(
    faces: np.ndarray, background: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> tuple[KernelMachine, np.ndarray]:
    """Fit on a random half of the negatives' budget, then again with the hardest of the rest."""
    background = background[rng.permutation(len(background))[: 20 * recipe.negatives]]
    negatives, rest = np.split(background, [recipe.negatives // 2])
    machine = fit_kernel_svm(faces, negatives, recipe.gamma, recipe.cost)
    if len(rest):
        negatives = np.concatenate([negatives, rest[np.argsort(-machine.decision(rest))[: recipe.negatives // 2]]])
        machine = fit_kernel_svm(faces, negatives, recipe.gamma, recipe.cost)
    return machine, negatives


def fit_networks(faces: Scenes, backgrounds: Scenes, recipe: Recipe, seed: int) -> Networks:
    """Train top down: each node's negatives are the background that its ancestors in the g-network let through."""
    rng = np.random.default_rng(seed)
    background = Background(backgrounds, recipe.background_pixels, rng)
    synthesiser = FaceSynthesiser(faces, background.backdrops(), recipe.relight)
    passed = {-1: background.blocks()}
    f_nodes, g_nodes, examples = [], [], []
    for index, cell in enumerate(CELLS):
        band = recipe.bands[cell.level]
        sites = background.shifted(passed[cell.parent], cell)
        pool = background.sample(sites, band, _MOST_NEGATIVES, rng)
        positives = synthesiser.vectors(cell, band, recipe.faces, rng)
        test_faces = synthesiser.vectors(cell, band, recipe.faces // 2, rng, test=True)
        # Of a small background set nothing may be left; scrambled faces then stand in.
        pool = pool if len(pool) >= 20 else rng.permuted(positives, axis=1)
        full, negatives = _fit_with_mining(positives, pool, recipe, rng)

        count = budget(len(full.vectors), cell.level, DEPTH)
        count = min(count, recipe.most_vectors[cell.level]) if recipe.most_vectors else count
        reduced = reduce(full, count, np.concatenate([positives, negatives]))
        if recipe.refining_faces and cell.level < DEPTH:
            many_faces = synthesiser.vectors(cell, band, recipe.refining_faces, rng)
            reduced = refine(reduced, many_faces, pool, steps=recipe.refining_steps, penalty=1e-5)
        if recipe.lost:
            full, reduced = (conserving(each, test_faces, recipe.lost[cell.level]) for each in (full, reduced))
        elif cell.level < DEPTH:
            reduced = biased("sigma3", reduced, full, positives)

        passed[index] = background.passing(sites, band, reduced)
        counts = sum(map(len, passed[index])), sum(map(len, sites))
        log.info("Fitted classifier %d of %d.", index + 1, len(CELLS))
        log.debug(
            "level %d: %d vectors reduced to %d; %d of %d cells pass", cell.level, len(full.vectors), count, *counts
        )
        node = Node(
            full,
            cell.level,
            band=cell.level,
            children=tuple(child for child, each in enumerate(CELLS) if each.parent == index),
            shifts=cell.shifts,
            pose=_mean_pose(cell, synthesiser) if cell.level == DEPTH else None,
        )
        f_nodes.append(node)
        g_nodes.append(replace(node, machine=reduced))
        examples.append(Examples(positives, negatives, test_faces))
    features = WaveletFeatures(recipe.bands)
    return Networks(TreeSearch(features, tuple(f_nodes)), TreeSearch(features, tuple(g_nodes)), examples)


def _mean_pose(cell: Cell, faces: FaceSynthesiser) -> np.ndarray:
    distance = np.sqrt(np.prod(cell.distances))
    tilt = np.radians(np.mean(cell.tilts))
    drop = faces.box_drop * distance
    return np.array([1 - drop * np.sin(tilt), 1 + drop * np.cos(tilt), np.log(faces.box_size * distance), tilt])


def as_model(search: TreeSearch) -> Model:
    """Ranked by the best margin and the number of chains alike, until `calibrate` weighs them."""
    nodes = tuple(node if node.children else replace(node, machine=node.machine.in_8_bits()) for node in search.nodes)
    scoring = Scoring({"tree": 2.0, "log votes": 1.0}, offset=-3.0)
    mode = Mode(TreeVoting(replace(search, nodes=nodes)), scoring, min_face=search.smallest_face)
    return Model.of_one_mode(mode, max_tilt=20, detail=search.smallest_face)
