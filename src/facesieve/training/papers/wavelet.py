"""Training the coarse-to-fine paper's f-network and g-network on wavelet features."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from facesieve.components.layout import LANDMARKS
from facesieve.features.wavelet import View, WaveletFeatures, WaveletField
from facesieve.geometry.poses import as_complex, to_frame
from facesieve.images.pyramid import Pyramid
from facesieve.models.model import Model
from facesieve.training.scenes import Scenes
from facesieve.training.svm.bias import biased, conserving
from facesieve.training.svm.fit import fit_kernel_svm
from facesieve.training.svm.reduce import budget, reduce
from facesieve.training.svm.refine import refine
from facesieve.tree.canvas import Canvas
from facesieve.tree.machine import KernelMachine
from facesieve.tree.scan import TreeSearch
from facesieve.tree.search import Node

log = logging.getLogger("facesieve.training")
DEPTH = 5
_PATCH = 96


class Cell(NamedTuple):
    """Poses: the side of the square that holds the point between the eyes, tilts in degrees, and eye distances."""

    level: int
    parent: int
    side: int
    tilts: tuple[float, float] = (-20, 20)
    distances: tuple[float, float] = (10, 20)

    @property
    def shifts(self) -> tuple[tuple[int, int], ...]:
        half = self.side // 2
        return tuple((x, y) for y in (-half, half) for x in (-half, half)) if 1 <= self.level <= 3 else ((0, 0),)


_TILTS, _DISTANCES = ((-20, 0), (0, 20)), ((10, 14.14), (14.14, 20))
CELLS = (
    *(Cell(level, level - 1, 16 >> level) for level in range(4)),
    *(Cell(4, 3, 2, tilts) for tilts in _TILTS),
    *(Cell(5, 4 + half, 2, tilts, distances) for half, tilts in enumerate(_TILTS) for distances in _DISTANCES),
)
"""Three splits of position, one of tilt and one of scale: 256 leaf cells, but only ten classifiers."""


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    views: tuple[View, ...] = ((3, 8, 0, 0),) * (DEPTH + 1)
    """By level."""
    faces: int = 2000
    negatives: int = 3000
    gamma: float = 2.0
    cost: float = 5.0
    most_vectors: tuple[int, ...] | None = None
    """By level: a bound on the reduced set, tighter than the paper's budget."""
    refining_faces: int = 0
    """If not 0, the reduced sets are refined on this many faces."""
    lost: tuple[float, ...] | None = None
    """By level: the share of unseen faces that a node may reject. None is the bias sigma3."""
    background_pixels: float = 40e6


PUBLISHED = Recipe()
BUNDLED = Recipe(
    views=((2, 12, 4, 4), (2, 11, 5, 4), (1, 16, 5, 3), (1, 16, 5, 3), (1, 16, 5, 3), (1, 18, 5, 3)),
    faces=2000,
    negatives=3000,
    gamma=1.5,
    most_vectors=(96, 96, 128, 160, 200, 400),
    refining_faces=30000,
    lost=(0.055, 0.012, 0.01, 0.01, 0.01, 0.03),
    background_pixels=120e6,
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


class FaceSynthesiser:
    """Faces at random poses of a cell, pasted on background."""

    def __init__(self, scenes: Scenes, backdrops: list[np.ndarray]) -> None:
        left, right, nose = (as_complex(scenes.components_or_typical()[:, index]) for index in LANDMARKS[:3])
        self.middles, self.axes = (left + right) / 2, right - left
        turned = np.abs(((nose - self.middles) / (self.axes + 1e-9)).real)
        self.usable = np.flatnonzero((scenes.face_weights() > 0) & (turned < 0.25) & (np.abs(self.axes) >= 8))
        self.scenes, self.backdrops = scenes, backdrops
        frames = np.column_stack([self.middles.real, self.middles.imag, np.abs(self.axes), np.angle(self.axes)])[
            self.usable
        ]
        self.box_drop = float(np.median(to_frame(frames, scenes.poses[self.usable, None, :2])[..., 1]))
        self.box_size = float(np.median(scenes.poses[self.usable, 2] / frames[:, 2]))
        self._grays: dict[int, Pyramid] = {}

    def vectors(self, cell: Cell, view: View, count: int, rng: np.random.Generator, test: bool = False) -> np.ndarray:
        """Test faces come from the last tenth of the faces, which holds other people."""
        held = max(len(self.usable) // 10, 1)
        faces = rng.choice(self.usable[-held:] if test else self.usable[: -held or None], count)
        return np.concatenate(
            [self._vectors(cell, view, faces[start : start + 200], rng) for start in range(0, count, 200)]
        )

    def _vectors(self, cell: Cell, view: View, faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count = len(faces)
        mirrored = rng.random(count) < 0.5
        tilts = np.radians(rng.uniform(*cell.tilts, count)) * np.where(mirrored, -1, 1)
        axes = self.axes[faces] / (
            np.exp(rng.uniform(np.log(cell.distances[0]), np.log(cell.distances[1]), count)) * np.exp(1j * tilts)
        )
        centres = self.middles[faces] - axes * as_complex(rng.uniform(-0.5, 0.5, (count, 2)) * cell.side)
        patches = np.empty((count, _PATCH, _PATCH), np.uint8)
        for patch, face, centre, axis, mirror in zip(patches, faces, centres, axes, mirrored, strict=True):
            backdrop = self.backdrops[rng.integers(len(self.backdrops))]
            top, left = (rng.integers(length - _PATCH) for length in backdrop.shape)
            patch[:] = backdrop[top : top + _PATCH, left : left + _PATCH]
            self._gray(self.scenes.scene[face]).cut(
                patch, centre.real, centre.imag, abs(axis), np.angle(axis), cv2.BORDER_TRANSPARENT
            )
            if mirror:
                cv2.flip(patch, 1, patch)
        # A cell's centre is the lower right corner of the pixel that is its place.
        places = (np.arange(count) * _PATCH + _PATCH // 2 - 1) * _PATCH + _PATCH // 2 - 1
        return WaveletField(patches.reshape(-1, _PATCH), (view,)).vectors(places, 0)

    def _gray(self, scene: int) -> Pyramid:
        if scene not in self._grays:
            self._grays[scene] = Pyramid(cv2.cvtColor(self.scenes.pyramids[scene].levels[0], cv2.COLOR_RGB2GRAY))
        return self._grays[scene]


def _background_canvases(scenes: Scenes, most_pixels: float, rng: np.random.Generator) -> list[Canvas]:
    """Complete scenes with their faces painted out."""
    canvases, shape = [], WaveletFeatures(())
    order = rng.permutation(np.flatnonzero(scenes.complete & (scenes.extents.min(1) >= 16)))
    for number in order[: np.searchsorted(scenes.extents[order].prod(1).cumsum(), most_pixels) + 1]:
        gray = cv2.cvtColor(scenes.pyramids[number].levels[0], cv2.COLOR_RGB2GRAY)
        for left, top, right, bottom in scenes.images[number].boxes.clip(min=0).astype(int):
            gray[top:bottom, left:right] = cv2.mean(gray[top : bottom + 1, left : right + 1])[0]
        canvases.append(Canvas(Pyramid(gray).octaves(1, 16), shape.block, shape.gap, shape.border))
    return canvases


def _block_places(canvas: Canvas) -> np.ndarray:
    rows, columns = (canvas.octave_of >= 0).nonzero()
    middle = (canvas.block - 1) // 2
    return (rows * canvas.block + middle) * canvas.pixels.shape[1] + columns * canvas.block + middle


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
    canvases = _background_canvases(backgrounds, recipe.background_pixels, rng)
    synthesiser = FaceSynthesiser(
        faces,
        [canvas.pixels[32:-32, 32:-32] for canvas in canvases if min(canvas.pixels.shape) > 64 + _PATCH]
        or [np.zeros((99, 99), np.uint8)],
    )
    passed = {-1: [_block_places(canvas) for canvas in canvases]}
    f_nodes, g_nodes, examples = [], [], []
    for index, cell in enumerate(CELLS):
        view = recipe.views[cell.level]
        places = [
            (alive[:, None] + [down * canvas.pixels.shape[1] + across for across, down in cell.shifts]).ravel()
            for canvas, alive in zip(canvases, passed[cell.parent], strict=True)
        ]
        background = np.concatenate(
            [WaveletField(canvas.pixels, (view,)).vectors(at, 0) for canvas, at in zip(canvases, places, strict=True)]
        )
        positives, test_faces = (
            synthesiser.vectors(cell, view, recipe.faces // share, rng, share > 1) for share in (1, 2)
        )
        # Of a small background set nothing may be left; scrambled faces then stand in.
        pool = background if len(background) >= 20 else rng.permuted(positives, axis=1)
        full, negatives = _fit_with_mining(positives, pool, recipe, rng)

        count = budget(len(full.vectors), cell.level, DEPTH)
        count = min(count, recipe.most_vectors[cell.level]) if recipe.most_vectors else count
        reduced = reduce(full, count, np.concatenate([positives, negatives]))
        if recipe.refining_faces:
            reduced = refine(reduced, synthesiser.vectors(cell, view, recipe.refining_faces, rng), pool, steps=2000)
        if recipe.lost:
            full, reduced = (conserving(each, test_faces, recipe.lost[cell.level]) for each in (full, reduced))
        elif cell.level < DEPTH:
            reduced = biased("sigma3", reduced, full, positives)

        accepted = reduced.decision(background) >= 0
        passed[index] = [
            at[ok]
            for at, ok in zip(places, np.split(accepted, np.cumsum([len(at) for at in places])[:-1]), strict=True)
        ]
        log.info(
            "level %d: %d vectors reduced to %d; %d of %d cells pass",
            cell.level,
            len(full.vectors),
            count,
            accepted.sum(),
            len(accepted),
        )
        node = Node(
            full,
            cell.level,
            view=cell.level,
            children=tuple(child for child, each in enumerate(CELLS) if each.parent == index),
            shifts=cell.shifts,
            pose=_mean_pose(cell, synthesiser) if cell.level == DEPTH else None,
        )
        f_nodes.append(node)
        g_nodes.append(replace(node, machine=reduced))
        examples.append(Examples(positives, negatives, test_faces))
    features = WaveletFeatures(recipe.views)
    return Networks(TreeSearch(features, tuple(f_nodes)), TreeSearch(features, tuple(g_nodes)), examples)


def _mean_pose(cell: Cell, faces: FaceSynthesiser) -> np.ndarray:
    distance, tilt = np.sqrt(np.prod(cell.distances)), np.radians(np.mean(cell.tilts))
    drop = faces.box_drop * distance
    return np.array([1 - drop * np.sin(tilt), 1 + drop * np.cos(tilt), np.log(faces.box_size * distance), tilt])


def as_model(search: TreeSearch) -> Model:
    """Ranked by the best margin and the number of chains alike, until `calibrate` weighs them."""
    return Model(search, None, np.array([2.0, 1.0, -3.0]), min_face=25, max_tilt=20, detail=25)
