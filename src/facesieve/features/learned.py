"""Block features from a small network."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facesieve.networks.network import Network

BLOCK = 8
"""The side of a block, in pixels of an octave."""
FACE_SIZES = (12.0, 24.0)
"""The faces that one octave answers for, in its own pixels."""


class LearnedField:
    """One feature vector a block; the lattice is the grid of blocks."""

    def __init__(self, features: np.ndarray) -> None:
        self.width = features.shape[1]
        self._rows = features.reshape(-1, features.shape[2])

    def vectors(self, sites: np.ndarray, band: int) -> np.ndarray:
        return self._rows.take(sites, axis=0)


@dataclass(frozen=True)
class LearnedFeatures:
    """The paper's geometry at half size."""

    network: Network

    block: ClassVar[int] = BLOCK
    step: ClassVar[int] = BLOCK
    smallest_face: ClassVar[float] = FACE_SIZES[0]
    reach: ClassVar[int] = 32
    gap: ClassVar[int] = 4
    border: ClassVar[int] = 0
    gray: ClassVar[bool] = False

    def field(self, pixels: np.ndarray) -> LearnedField:
        return LearnedField(self.network(pixels[None])["features"][0])
