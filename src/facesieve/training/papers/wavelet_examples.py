"""The paper's pose cells, and the faces and background that each is trained on."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from facesieve.components.layout import LANDMARKS
from facesieve.features.wavelet import Band, WaveletFeatures, WaveletField
from facesieve.geometry.poses import as_complex, to_frame
from facesieve.images.pyramid import Pyramid
from facesieve.training.scenes import Scenes
from facesieve.tree.canvas import Canvas
from facesieve.tree.machine import KernelMachine
from facesieve.tree.scan import block_sites
from facesieve.tree.search import shift

DEPTH = 5
_PATCH = 96
MOST_TURNED = 0.25  # eye distances from the nose to the middle of the face
_LEAST_EYE_DISTANCE = 8  # px
_SIDE_LIT, _RETONED, _BLURRED = 0.3, 0.5, 0.3  # shares of the relit faces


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


_TILTS = (-20, 0), (0, 20)
_DISTANCES = (10, 14.14), (14.14, 20)
CELLS = (
    *(Cell(level, parent=level - 1, side=16 >> level) for level in range(4)),
    *(Cell(level=4, parent=3, side=2, tilts=tilts) for tilts in _TILTS),
    *(
        Cell(level=5, parent=4 + half, side=2, tilts=tilts, distances=distances)
        for half, tilts in enumerate(_TILTS)
        for distances in _DISTANCES
    ),
)
"""Three splits of position, one of tilt and one of scale: 256 leaf cells, but only ten classifiers."""


class FaceSynthesiser:
    """Faces at random poses of a cell, pasted on background."""

    def __init__(self, scenes: Scenes, backdrops: list[np.ndarray], relight: bool) -> None:
        left, right, nose = (as_complex(scenes.components_or_typical()[:, index]) for index in LANDMARKS[:3])
        self.middles = (left + right) / 2
        self.axes = right - left
        turned = np.abs(((nose - self.middles) / (self.axes + 1e-9)).real)
        self.usable = np.flatnonzero(
            (scenes.face_weights() > 0) & (turned < MOST_TURNED) & (np.abs(self.axes) >= _LEAST_EYE_DISTANCE)
        )
        self.scenes = scenes
        self.backdrops = backdrops
        self.relight = relight
        frames = np.column_stack([self.middles.real, self.middles.imag, np.abs(self.axes), np.angle(self.axes)])[
            self.usable
        ]
        self.box_drop = float(np.median(to_frame(frames, scenes.poses[self.usable, None, :2])[..., 1]))
        self.box_size = float(np.median(scenes.poses[self.usable, 2] / frames[:, 2]))
        self._grays: dict[int, Pyramid] = {}

    def vectors(self, cell: Cell, band: Band, count: int, rng: np.random.Generator, test: bool = False) -> np.ndarray:
        """Test faces come from the last tenth of the faces, which holds other people, and are not relit."""
        held = max(len(self.usable) // 10, 1)
        faces = rng.choice(self.usable[-held:] if test else self.usable[: -held or None], count)
        return np.concatenate(
            [self._vectors(cell, band, faces[start : start + 200], rng, test) for start in range(0, count, 200)]
        )

    def _vectors(self, cell: Cell, band: Band, faces: np.ndarray, rng: np.random.Generator, test: bool) -> np.ndarray:
        count = len(faces)
        mirrored = rng.random(count) < 0.5
        tilts = np.radians(rng.uniform(*cell.tilts, count)) * np.where(mirrored, -1, 1)
        distances = np.exp(rng.uniform(np.log(cell.distances[0]), np.log(cell.distances[1]), count))
        axes = self.axes[faces] / (distances * np.exp(1j * tilts))
        centres = self.middles[faces] - axes * as_complex(rng.uniform(-0.5, 0.5, (count, 2)) * cell.side)
        patches = np.empty((count, _PATCH, _PATCH), np.uint8)
        for patch, face, centre, axis, mirror in zip(patches, faces, centres, axes, mirrored, strict=True):
            backdrop = self.backdrops[rng.integers(len(self.backdrops))]
            top, left = (rng.integers(length - _PATCH) for length in backdrop.shape)
            patch[:] = backdrop[top : top + _PATCH, left : left + _PATCH]
            self._gray(self.scenes.scene[face]).cut(
                patch, centre.real, centre.imag, abs(axis), np.angle(axis), border=cv2.BORDER_TRANSPARENT
            )
            if mirror:
                cv2.flip(patch, 1, patch)
            if self.relight and not test:
                _relight(patch, rng)
        # A cell's centre is the lower right corner of the pixel that is its site.
        sites = (np.arange(count) * _PATCH + _PATCH // 2 - 1) * _PATCH + _PATCH // 2 - 1
        return WaveletField(patches.reshape(-1, _PATCH), (band,)).vectors(sites, 0)

    def _gray(self, scene: int) -> Pyramid:
        if scene not in self._grays:
            self._grays[scene] = Pyramid.of(cv2.cvtColor(self.scenes.pyramids[scene].levels[0], cv2.COLOR_RGB2GRAY))
        return self._grays[scene]


def _relight(patch: np.ndarray, rng: np.random.Generator) -> None:
    """In place: light from one side, another exposure, and a loss of focus, each some of the time."""
    values = patch.astype(np.float32) / 255
    if rng.random() < _SIDE_LIT:
        across = np.arange(_PATCH, dtype=np.float32) - _PATCH / 2 - rng.normal(0, 3)
        values *= 1 + np.float32(rng.uniform(-0.6, 0.6)) * np.tanh(across / np.float32(rng.uniform(3, 12)))
    if rng.random() < _RETONED:
        values = values ** np.float32(rng.lognormal(0.1, 0.4)) * np.float32(rng.uniform(0.5, 1.1))
    if rng.random() < _BLURRED:
        cv2.GaussianBlur(values, (0, 0), rng.uniform(0.6, 1.5), values)
    patch[:] = 255 * values.clip(0, 1)


class Background:
    """Complete scenes with their faces painted out. Sites come as one array for each scene's canvas."""

    def __init__(self, scenes: Scenes, most_pixels: float, rng: np.random.Generator) -> None:
        self.pixels = []
        self._blocks = []
        shape = WaveletFeatures(bands=())
        order = rng.permutation(np.flatnonzero(scenes.complete & (scenes.extents.min(1) >= 16)))
        for number in order[: np.searchsorted(scenes.extents[order].prod(1).cumsum(), most_pixels) + 1]:
            gray = cv2.cvtColor(scenes.pyramids[number].levels[0], cv2.COLOR_RGB2GRAY)
            for left, top, right, bottom in scenes.images[number].boxes.clip(min=0).astype(int):
                gray[top:bottom, left:right] = cv2.mean(gray[top : bottom + 1, left : right + 1])[0]
            canvas = Canvas(Pyramid.of(gray).octaves(1, 16), shape.block, shape.gap, shape.border)
            self.pixels.append(canvas.pixels(0, 0, canvas.width, canvas.height))
            rows, columns = (canvas.octave_of >= 0).nonzero()
            self._blocks.append(block_sites(rows, columns, shape, canvas.width))

    def backdrops(self) -> list[np.ndarray]:
        """Pictures to paste faces on."""
        large = [each[32:-32, 32:-32] for each in self.pixels if min(each.shape) > 64 + _PATCH]
        return large or self.pixels

    def blocks(self) -> list[np.ndarray]:
        return list(self._blocks)

    def shifted(self, sites: list[np.ndarray], cell: Cell) -> list[np.ndarray]:
        """The sites of `cell` under those of its parent."""
        return [shift(at, cell.shifts, pixels.shape[1]) for pixels, at in zip(self.pixels, sites, strict=True)]

    def _vectors(self, sites: list[np.ndarray], band: Band) -> Iterator[np.ndarray]:
        for pixels, at in zip(self.pixels, sites, strict=True):
            yield WaveletField(pixels, (band,)).vectors(at, 0)

    def sample(self, sites: list[np.ndarray], band: Band, most: int, rng: np.random.Generator) -> np.ndarray:
        """Features at about `most` of the sites."""
        share = most / max(sum(map(len, sites)), 1)
        return np.concatenate(list(self._vectors([at[rng.random(len(at)) < share] for at in sites], band)))

    def passing(self, sites: list[np.ndarray], band: Band, machine: KernelMachine) -> list[np.ndarray]:
        return [at[machine.decision(rows) >= 0] for at, rows in zip(sites, self._vectors(sites, band), strict=True)]
