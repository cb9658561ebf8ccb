"""Labelled images, whatever format they were read from."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from facesieve.geometry.poses import areas_of


@dataclass(frozen=True)
class LabelledFace:
    """One face, in pixels of the image as displayed."""

    box: tuple[float, float, float, float]
    """x0, y0, x1, y1."""
    ignore: bool = False
    """Neither face nor background."""
    points5: np.ndarray | None = None
    """(5, 2) x, y, in the order of `Faces.landmarks`."""
    points68: np.ndarray | None = None
    """(68, 2) x, y, in iBUG order."""
    score: float = 1.0
    """Set where the labels are a detector's output."""


@dataclass
class LabelledImage:
    """An image file and its faces, as `read_labels` gives them."""

    path: Path
    """Where the image was found on this machine."""
    faces: list[LabelledFace] = field(default_factory=list)
    """In the labels' order, ignored ones included. The arrays below have a row for each."""
    complete: bool = True
    """Every face is labelled, so the rest of the image is background."""

    @property
    def boxes(self) -> np.ndarray:
        """(n, 4) x0, y0, x1, y1 in pixels of the image as displayed."""
        return np.array([face.box for face in self.faces], float).reshape(-1, 4)

    @property
    def ignored(self) -> np.ndarray:
        """(n,) bool: the box is neither face nor background."""
        return np.array([face.ignore for face in self.faces], bool)

    @property
    def landmarks(self) -> np.ndarray:
        """(n, 5, 2) x, y of the eyes, the nose tip and the mouth's corners; NaN where there are none."""
        unknown = np.full((5, 2), np.nan)
        return np.array([unknown if face.points5 is None else face.points5 for face in self.faces]).reshape(-1, 5, 2)

    def ignoring_faces_under(self, size: float) -> LabelledImage:
        """The same labels, with the faces whose box is under `size` pixels squared ignored."""
        small = (areas_of(self.boxes) < size**2).tolist()
        faces = [replace(face, ignore=face.ignore or no) for face, no in zip(self.faces, small, strict=True)]
        return replace(self, faces=faces)
