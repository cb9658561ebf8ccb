"""Block features from a small network."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from facesieve.features.network import Network


class LearnedField:
    """One feature vector a block; the lattice is the grid of blocks."""

    def __init__(self, features: np.ndarray) -> None:
        self.width = features.shape[1]
        self._rows = features.reshape(-1, features.shape[2])

    def vectors(self, places: np.ndarray, view: int) -> np.ndarray:
        return self._rows.take(places, axis=0)


@dataclass(frozen=True)
class LearnedFeatures:
    """The paper's geometry at half size: blocks of 8 px, and faces of 12 to 24 px an octave."""

    network: Network

    block: ClassVar[int] = 8
    step: ClassVar[int] = 8
    smallest_face: ClassVar[float] = 12.0
    reach: ClassVar[int] = 32
    gap: ClassVar[int] = 4
    border: ClassVar[int] = 0
    gray: ClassVar[bool] = False

    def field(self, pixels: np.ndarray) -> LearnedField:
        return LearnedField(self.network(pixels[None])[0][0])
