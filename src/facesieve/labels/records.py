"""Labelled images, whatever format they were read from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class LabelledFace:
    """One face, in pixels of the image as displayed."""

    box: tuple[float, float, float, float]
    ignore: bool = False
    """Neither face nor background."""
    points5: np.ndarray | None = None
    points68: np.ndarray | None = None
    score: float = 1.0
    """Set where the labels are a detector's output."""


@dataclass
class LabelledImage:
    """An image file and its faces."""

    path: Path
    faces: list[LabelledFace] = field(default_factory=list)
    complete: bool = True
    """Every face is labelled, so the rest of the image is background."""

    @property
    def boxes(self) -> np.ndarray:
        """(n, 4) x0, y0, x1, y1."""
        return np.array([face.box for face in self.faces], float).reshape(-1, 4)

    @property
    def ignored(self) -> np.ndarray:
        """(n,) bool."""
        return np.array([face.ignore for face in self.faces], bool)

    @property
    def landmarks(self) -> np.ndarray:
        """(n, 5, 2), NaN where there are none."""
        unknown = np.full((5, 2), np.nan)
        return np.array([unknown if face.points5 is None else face.points5 for face in self.faces]).reshape(-1, 5, 2)
