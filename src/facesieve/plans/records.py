"""A plan in memory. A photo is a file of one frame, and its covers are tracks of one keyframe."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from facesieve.errors import ImageError
from facesieve.images.hiding import Cover

FORMAT = "facesieve plan"
VERSION = 1
KINDS = ("image", "video")


@dataclass(frozen=True, eq=False)
class PlannedCover:
    """A cover that lasts from its first keyframe to its last, and moves evenly from each to the next."""

    frames: np.ndarray
    """(k,) rising numbers of the keyframes, from 0. The pages of an image count as frames."""
    boxes: np.ndarray
    """(k, 4) x0, y0, x1, y1 of the cover in each keyframe, in pixels."""
    tilts: np.ndarray
    """(k,) degrees clockwise."""
    shape: str
    hide: bool
    """False leaves the picture clear there."""
    candidate: bool = False
    """The detector's score is too weak to hide it unasked."""
    score: float | None = None
    """The detector's best score. None for a cover that a person added."""
    best_frame: int | None = None
    """Where a track had that score."""

    @property
    def first(self) -> int:
        return self.frames.item(0)

    @property
    def last(self) -> int:
        return self.frames.item(-1)

    def at(self, frame: int) -> Cover:
        """The cover in a frame from `first` to `last`."""
        after = int(self.frames.searchsorted(frame))
        box = self.boxes[after].tolist()  # plain numbers are several times quicker here than arrays of four
        tilt = self.tilts.item(after)
        if frames_early := self.frames.item(after) - frame:
            share_back = frames_early / (self.frames.item(after) - self.frames.item(after - 1))
            earlier_box = self.boxes[after - 1].tolist()
            box = [edge + share_back * (earlier - edge) for edge, earlier in zip(box, earlier_box, strict=True)]
            tilt += share_back * shortest_turn(self.tilts.item(after - 1) - tilt)
        return Cover(tuple(box), tilt, self.shape)

    def resized(self, factor: float) -> Self:
        """`factor` times as wide and as high, in every frame."""
        growth = (factor - 1) / 2 * (self.boxes[:, 2:] - self.boxes[:, :2])
        return replace(self, boxes=self.boxes + np.hstack([-growth, growth]))


def shortest_turn[Degrees: (float, np.ndarray)](degrees: Degrees) -> Degrees:
    """The same turn, from -180 to 180 degrees."""
    return (degrees + 180) % 360 - 180


class Tally(NamedTuple):
    """How many covers or tracks of each kind a file has."""

    hidden: int
    kept: int
    """Faces that were to be hidden, and that a region or a person left clear."""
    candidates: int
    """Too weak to hide."""

    @classmethod
    def of(cls, covers: list[PlannedCover]) -> Self:
        hidden = sum(cover.hide for cover in covers)
        candidates = sum(cover.candidate and not cover.hide for cover in covers)
        return cls(hidden=hidden, kept=len(covers) - hidden - candidates, candidates=candidates)

    @property
    def found(self) -> int:
        return self.hidden + self.kept


@dataclass(frozen=True, kw_only=True)
class PlannedFile:
    """One input and its covers."""

    kind: str
    """One of `KINDS`."""
    width: int
    """In pixels as displayed, of the first frame."""
    height: int
    covers: list[PlannedCover]
    path: str = ""
    """Below the plan's root, with forward slashes. Its output has the same path below the output folder."""
    sha256: str = ""
    frames: int = 1
    frame_rate: float | None = None
    """Frames a second, for video."""
    wraps: bool = False
    """The left and right edges meet, as in a 360-degree picture."""
    checked: bool = False
    """A person has looked at it."""

    def require_unchanged(self, source: Path) -> None:
        """Raise unless `source` is the file for which the covers were planned."""
        if digest_of(source) != self.sha256:
            raise ImageError("it has changed since the plan was made, so the covers may not fit; plan it again")


@dataclass(frozen=True)
class Plan:
    """Files and their covers."""

    root: Path
    """The folder that the files' paths start from."""
    files: list[PlannedFile]
    method: str = "blur"

    def source_of(self, file: PlannedFile) -> Path:
        return self.root / file.path


def digest_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Timeline:
    """The covers to paint in each frame. Asked in rising order, it looks only at those that are under way."""

    def __init__(self, covers: Iterable[PlannedCover]) -> None:
        self._coming = sorted((cover for cover in covers if cover.hide), key=lambda cover: cover.first)
        self._coming.reverse()
        self._current: list[PlannedCover] = []

    def at(self, frame: int) -> list[Cover]:
        while self._coming and self._coming[-1].first <= frame:
            self._current.append(self._coming.pop())
        self._current = [cover for cover in self._current if cover.last >= frame]
        return [cover.at(frame) for cover in self._current]
