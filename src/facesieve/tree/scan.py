"""The search of a whole image: every block of every octave, through the tree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from facesieve.images.pyramid import Pyramid
from facesieve.threads import Mapper
from facesieve.tree.canvas import Canvas
from facesieve.tree.search import Field, Node, search

# A face that fills a thumbnail meets the network's padding on every side. A gray border keeps that away, and is cheap.
_SMALL_OCTAVE = 100 * 100  # px
_SMALL_BORDER = 16  # px


class BlockFeatures(Protocol):
    """What the tree needs of its features. Lengths are pixels of an octave."""

    @property
    def block(self) -> int:
        """Side of the non-overlapping blocks."""

    @property
    def step(self) -> int:
        """Spacing of the lattice on which features can be read."""

    @property
    def smallest_face(self) -> float:
        """An octave answers for faces from this size to twice it."""

    @property
    def reach(self) -> int:
        """How far beyond a block its features look."""

    @property
    def gap(self) -> int:
        """Least room between octaves on the canvas."""

    @property
    def border(self) -> int:
        """Room around the canvas."""

    @property
    def gray(self) -> bool:
        """Whether `field` takes gray pixels, and not RGB."""

    def field(self, pixels: np.ndarray) -> Field: ...


class Candidates(NamedTuple):
    """Poses in the image, and the margins of the leaves that proposed them."""

    poses: np.ndarray
    margins: np.ndarray


class Visit(NamedTuple):
    """Cells that one node judged: their octaves, their centres in the image, and its margins."""

    node: Node
    block: float
    """A block's side in pixels of the image, at the finest octave."""
    octaves: np.ndarray
    centres: np.ndarray
    margins: np.ndarray


class Observer(Protocol):
    """Is told what a search does, so that it can be explained."""

    def visited(self, visit: Visit) -> None:
        """A node of the tree has judged some cells."""

    def sifted(self, stage: str, poses: np.ndarray, passed: np.ndarray) -> None:
        """A later stage has judged these poses."""


def block_sites(
    rows: np.ndarray, columns: np.ndarray, features: BlockFeatures, width: int, corner: int = 0
) -> np.ndarray:
    """The middle of each block, on a lattice `width` across in which block (0, 0) starts at the site `corner`."""
    steps = features.block // features.step
    middle = (features.block - 1) // 2 // features.step
    return rows * (steps * width) + columns * steps + (corner + middle * (width + 1))


@dataclass(frozen=True)
class TreeSearch:
    """Features, and the pose tree over them."""

    features: BlockFeatures
    nodes: tuple[Node, ...]
    thresholds: tuple[float, ...] = (0.0,)
    """The least margin that passes a node, by octave; the last holds for the rest. A block of a coarse octave is far
    likelier to hold a face, and there are few of them."""

    @cached_property
    def _thresholds(self) -> np.ndarray:
        return np.array(self.thresholds, np.float32)

    @property
    def smallest_face(self) -> float:
        """The smallest face that is found without enlarging the image."""
        return self.features.smallest_face

    def loosened(self, slack: float) -> TreeSearch:
        """The same search with every threshold lowered by `slack`."""
        return replace(self, thresholds=tuple(threshold - slack for threshold in self.thresholds))

    def scan(
        self,
        pyramid: Pyramid,
        min_face: float,
        max_tilt: float,
        mapper: Mapper = map,
        observer: Observer | None = None,
    ) -> Candidates:
        """Every complete chain in the image, unmerged."""
        features = self.features
        scale = features.smallest_face / min_face
        octaves = pyramid.octaves(scale, 0.75 * features.smallest_face, mapper)
        found = []
        if octaves:
            if features.gray:
                octaves = [cv2.cvtColor(octave, cv2.COLOR_RGB2GRAY) for octave in octaves]
            small = octaves[0].shape[0] * octaves[0].shape[1] < _SMALL_OCTAVE
            canvas = Canvas(octaves, features.block, features.gap, max(features.border, _SMALL_BORDER * small))
            thresholds = (
                self._thresholds[-1:] if small else self._thresholds
            )  # a thumbnail has as few blocks as a coarse octave
            tiles = mapper(
                lambda tile: self._scan_tile(canvas, tile, thresholds, scale, max_tilt, observer), canvas.tiles()
            )
            found = [each for each in tiles if each]
        if not found:
            return Candidates(np.zeros((0, 4)), np.zeros(0))
        return found[0] if len(found) == 1 else Candidates(*map(np.concatenate, zip(*found, strict=True)))

    def _scan_tile(
        self,
        canvas: Canvas,
        tile: tuple[int, int, int, int],
        thresholds: np.ndarray,
        scale: float,
        max_tilt: float,
        observer: Observer | None,
    ) -> Candidates | None:
        block = self.features.block
        step = self.features.step
        reach = self.features.reach
        left, top, right, bottom = tile
        octave_of = canvas.octave_of[top:bottom, left:right]
        rows, columns = (used := octave_of >= 0).nonzero()
        if not len(rows):
            return None
        x0, y0 = max(left * block - reach, 0), max(top * block - reach, 0)
        field = self.features.field(canvas.pixels(x0, y0, right * block + reach, bottom * block + reach))
        corner = (top * block - y0) // step * field.width + (left * block - x0) // step
        blocks = block_sites(rows, columns, self.features, field.width, corner)

        def locate(sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The octave of each site, and its centre in that octave."""
            centres = np.array(np.divmod(sites, field.width)[::-1]).T * step + (x0 + step // 2, y0 + step // 2)
            columns, rows = (centres // block).T
            octaves = canvas.octave_of[rows, columns]
            return octaves, centres - canvas.corners.take(octaves, axis=0)

        def report(node: Node, sites: np.ndarray, margins: np.ndarray) -> None:
            assert observer
            octaves, centres = locate(sites)
            observer.visited(Visit(node, block / scale, octaves, centres * (2.0**octaves / scale)[:, None], margins))

        thresholds = thresholds.take(octave_of[used], mode="clip")
        chains = search(self.nodes, field, blocks, thresholds, max_tilt, report if observer else None)
        if not chains:
            return None
        poses = np.concatenate([chain.poses for chain in chains])
        octaves, centres = locate(np.concatenate([chain.sites for chain in chains]))
        poses[:, :2] += centres
        poses[:, 2] = np.exp(poses[:, 2])
        poses[:, :3] *= (2.0**octaves / scale)[:, None]
        return Candidates(poses, np.concatenate([chain.margins for chain in chains]))
