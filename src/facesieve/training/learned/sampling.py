"""Poses in the training scenes, and cutting randomly mirrored and stretched crops at them."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from facesieve.outputs import whole_file
from facesieve.training.scenes import Scenes

_STRETCH_SPREAD = 0.05
# Were tight portraits always framed in gray, the frame would give the face away.
_PORTRAIT_BORDERS = np.array([cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT])
_TYPICAL_SIZE = 18  # px


@dataclass(frozen=True)
class Regions:
    """Poses in scenes, each with how often it should be drawn."""

    scenes: np.ndarray
    poses: np.ndarray
    weights: np.ndarray

    @classmethod
    def none(cls) -> Regions:
        return cls(np.zeros(0, int), np.zeros((0, 4)), np.zeros(0))

    @classmethod
    def join(cls, parts: list[Regions]) -> Regions:
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])})

    @classmethod
    def load(cls, path: Path) -> Regions:
        with np.load(path) as saved:
            return cls(**saved)

    def save(self, path: Path) -> None:
        with whole_file(path) as partial, partial.open("wb") as file:
            np.savez(file, **vars(self))


class Warps(NamedTuple):
    """How each crop of a batch is altered. Stretching is a cheap source of new heads."""

    mirrored: np.ndarray
    stretches: np.ndarray
    """How much taller, and narrower, it is drawn."""

    @classmethod
    def random(cls, count: int, rng: np.random.Generator) -> Warps:
        return cls(rng.random(count) < 0.5, rng.lognormal(0, _STRETCH_SPREAD, count))

    @property
    def step_scales(self) -> np.ndarray:
        """(n, 4): what that multiplies a step in the crop's frame by: x, y, log size and tilt."""
        signs = np.where(self.mirrored, -1, 1)
        return np.column_stack([signs / self.stretches, self.stretches, np.ones(len(signs)), signs])


def draw(cumulative: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices drawn in proportion to the weights whose running sum is `cumulative`."""
    return np.searchsorted(cumulative, rng.random(count) * cumulative[-1], side="right")


def random_regions(scenes: Scenes, count: int, rng: np.random.Generator) -> Regions:
    """Upright poses anywhere in the completely labelled scenes, at sizes as a search meets them."""
    numbers = draw(np.cumsum(np.sqrt(scenes.extents.prod(1)) * scenes.complete), count, rng)
    extents = scenes.extents[numbers]
    sizes = np.minimum(_TYPICAL_SIZE * 2 ** rng.exponential(1.0, count), extents.min(1))
    return Regions(numbers, np.column_stack([rng.random((count, 2)) * extents, sizes, np.zeros(count)]), np.ones(count))


def cut(
    scenes: Scenes, numbers: np.ndarray, frames: np.ndarray, side: int, warps: Warps, rng: np.random.Generator
) -> np.ndarray:
    """(n, side, side, 3) crops of `frames`: poses whose size is the crop's width."""
    crops = np.empty((len(frames), side, side, 3), np.uint8)
    borders = np.where(scenes.complete[numbers], cv2.BORDER_CONSTANT, rng.choice(_PORTRAIT_BORDERS, len(frames)))
    rows = zip(crops, *(each.tolist() for each in (numbers, frames, *warps, borders)), strict=True)
    for crop, number, (x, y, width, tilt), mirrored, stretch, border in rows:
        scenes.pyramids[number].cut(crop, x, y, width / side, tilt, stretch=stretch, border=border)
        if mirrored:
            cv2.flip(crop, 1, crop)
    return crops
