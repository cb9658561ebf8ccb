"""The result of a detection."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from facesieve.components.layout import LANDMARKS


@dataclass(frozen=True, eq=False)
class Faces:
    """Faces as parallel arrays, best first. What a model cannot tell is NaN.

    Indexing with a number, a slice, a mask or an array of numbers gives another `Faces`.

    Example:
        >>> import facesieve
        >>> from skimage import data
        >>> faces = facesieve.detect(data.astronaut())
        >>> faces[faces.scores > 0.9].landmarks.shape
        (1, 5, 2)
    """

    boxes: np.ndarray
    """(n, 4) x0, y0, x1, y1 in pixels of the image as displayed, clipped to it."""
    scores: np.ndarray
    """(n,) from 0 to 1."""
    tilts: np.ndarray
    """(n,) degrees clockwise on screen, from -180 to 180; 0 is upright."""
    components: np.ndarray
    """(n, 14, 2) x, y of each of `COMPONENTS`."""
    visibility: np.ndarray
    """(n, 14) from 0 (covered) to 1 (clear)."""
    yaws: np.ndarray
    """(n,) degrees that the face, once upright, is turned towards image-right."""
    pitches: np.ndarray
    """(n,) degrees that the face, once upright, looks up."""
    sharpness: np.ndarray
    """(n,) from 0 (blurred) to 1, of the face at its own size in pixels."""

    @property
    def landmarks(self) -> np.ndarray:
        """(n, 5, 2) x, y of the left eye, right eye, nose tip, and left and right corners of the mouth."""
        return self.components[:, LANDMARKS]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: int | slice | np.ndarray | list[int]) -> Faces:
        rows = [index] if isinstance(index, int | np.integer) else index
        return Faces(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __iter__(self) -> Iterator[Faces]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Faces(boxes={self.boxes.round(1).tolist()}, scores={self.scores.round(3).tolist()})"

    def scaled(self, factor: float) -> Faces:
        """The same faces in an image `factor` times the size."""
        return replace(self, boxes=self.boxes * factor, components=self.components * factor)

    def to_dicts(self) -> list[dict[str, Any]]:
        """One dictionary a face, as in the JSON that `facesieve detect` prints. Unknown values are left out."""
        decimals = {
            "box": (self.boxes, 1),
            "score": (self.scores, 6),
            "tilt": (self.tilts, 1),
            "yaw": (self.yaws, 1),
            "pitch": (self.pitches, 1),
            "sharpness": (self.sharpness, 3),
            "landmarks": (self.landmarks, 1),
            "components": (self.components, 1),
            "visibility": (self.visibility, 2),
        }
        faces: list[dict[str, Any]] = [{} for _ in range(len(self))]
        for name, (values, places) in decimals.items():
            is_known = np.isfinite(values).all(axis=tuple(range(1, values.ndim))).tolist()
            rounded = values.astype(np.float64).round(places).tolist()  # a rounded float32 would print 17 digits
            for face, value, known in zip(faces, rounded, is_known, strict=True):
                if known:
                    face[name] = value
        return faces
