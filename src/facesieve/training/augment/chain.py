"""Every kind of damage, in order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facesieve.training.augment import camera, covers, light
from facesieve.training.augment.styles import restyle


@dataclass(frozen=True)
class Severity:
    """How much damage a network's crops get. The shares are of the crops."""

    blur: float
    """The strongest Gaussian's sigma, in pixels of the crop."""
    covered: float = 0.2
    crowded: float = 0.08
    restyled: float = 0.0


class Damage(NamedTuple):
    """(n, side, side) masks of what can no longer be seen."""

    covered: np.ndarray
    """By an object."""
    crowded: np.ndarray
    """By another person."""
    erased: np.ndarray
    """Left out of a drawing."""
    outside: np.ndarray
    """Past the edge of the photo."""


def damage(
    crops: np.ndarray,
    faces: np.ndarray,
    photographed: np.ndarray,
    people: int,
    severity: Severity,
    rng: np.random.Generator,
) -> Damage:
    """`photographed` is each face's size in its photo, and the first `people` crops may stand in front of others."""
    light.shade(crops, faces, rng)
    erased = light.sketch(crops, faces, photographed, rng)
    crowded = covers.stand_in_front(crops, faces, people, severity.crowded, rng)
    covered = covers.cover(crops, faces, severity.covered, rng)
    camera.degrade(crops, rng, severity.blur)
    restyle(crops, severity.restyled, rng)
    outside = covers.cut_by_border(crops, faces, rng) | covers.frame_closely(crops, faces, photographed, rng)
    return Damage(covered=covered, crowded=crowded, erased=erased, outside=outside)
