"""Making parts of a picture unrecognisable, in any array of samples."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np

from facesieve.errors import UsageError

# Mean colours across a cover, whatever its size. With six, other detectors often take the cover itself for a face.
_CELLS = {"blur": 3, "pixelate": 4, "fill": 1}
METHODS = tuple(_CELLS)

_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_UNIT_OUTLINES = {
    "ellipse": np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / 2,
    "rectangle": np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]),
}
SHAPES = tuple(_UNIT_OUTLINES)

_BLUR_SIGMA = 0.7  # in cells
_SLANT_STEPS = 64  # an ellipse's slant is rounded, so that the frames of a clip can share masks
_LARGEST_SHARED_MASK = 128 * 128  # samples

type _Box = tuple[int, int, int, int]


class Cover(NamedTuple):
    """A shape to hide. It fills its box, and is then turned about the box's centre."""

    box: tuple[float, float, float, float]
    """x0, y0, x1, y1 in pixels of the picture as displayed. It may reach past the borders."""
    tilt: float = 0.0
    """Degrees clockwise."""
    shape: str = "rectangle"
    """One of `SHAPES`."""

    @classmethod
    def around(cls, centre: tuple[float, float], size: tuple[float, float], tilt: float) -> Self:
        """An ellipse of this width and height."""
        x, y = centre
        width, height = size
        return cls((x - width / 2, y - height / 2, x + width / 2, y + height / 2), tilt, "ellipse")

    @property
    def centre(self) -> tuple[float, float]:
        x0, y0, x1, y1 = self.box
        return (x0 + x1) / 2, (y0 + y1) / 2

    @property
    def size(self) -> tuple[float, float]:
        """Width and height before the turn."""
        x0, y0, x1, y1 = self.box
        return x1 - x0, y1 - y0

    def resized(self, factor: float) -> Self:
        """`factor` times as wide and as high, about the same centre."""
        width, height = self.size
        return self._replace(box=self.around(self.centre, (factor * width, factor * height), self.tilt).box)

    def outline(self) -> np.ndarray:
        """(n, 2) x, y of the corners of a polygon."""
        cos = math.cos(math.radians(self.tilt))
        sin = math.sin(math.radians(self.tilt))
        return (_UNIT_OUTLINES[self.shape] * self.size) @ [[cos, sin], [-sin, cos]] + self.centre


@dataclass(frozen=True)
class Hider:
    """A way to paint covers: one of `METHODS`."""

    method: str = "blur"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UsageError(f"method must be one of {', '.join(METHODS)}, not {self.method}")

    def hide(
        self, samples: np.ndarray, covers: Iterable[Cover], scale: tuple[float, float] = (1, 1), wraps: bool = False
    ) -> None:
        """Paint the covers into `samples`.

        Args:
            samples: (height, width) or (height, width, channels), altered in place.
            covers: in pixels.
            scale: samples a pixel, across and down, as for a video's colour planes.
            wraps: the left and right edges meet, as in a 360-degree picture.
        """
        self.hide_in_planes([samples], covers, scale, wraps)

    def hide_in_planes(
        self, planes: list[np.ndarray], covers: Iterable[Cover], scale: tuple[float, float], wraps: bool
    ) -> None:
        """As `hide`, for several arrays of one size, such as a frame's U and V."""
        height, width = planes[0].shape[:2]
        channels = [channel for samples in planes for channel in _channels_of(samples)]
        for cover in covers:
            (left, top, right, bottom), slant = _footprint(cover, scale)
            first_row = max(top, 0)
            row_count = min(bottom, height) - first_row
            first_column = max(left, (left + right - width) // 2 if wraps else 0)  # once round at most
            column_count = min(right, first_column + width if wraps else width) - first_column
            if row_count <= 0 or column_count <= 0:
                continue
            part = (first_column - left, first_row - top, column_count, row_count)
            inside = _mask(cover, slant, (right - left, bottom - top), part)
            down = _resampling(self.method, row_count, bottom - top)
            across = _resampling(self.method, column_count, right - left)
            rows = slice(first_row, first_row + row_count)
            for channel in channels:
                if 0 <= first_column <= width - column_count:
                    _paint(channel[rows, first_column : first_column + column_count], inside, down, across)
                else:
                    columns = (first_column + np.arange(column_count)) % width
                    channel[rows, columns] = _paint(channel[rows, columns], inside, down, across)


class _Resampling(NamedTuple):
    """Along one side of a cover. As matrices, because a crowd's small covers cost more in calls than in arithmetic."""

    averaging: np.ndarray
    """(cells, samples)."""
    spreading: np.ndarray
    """(samples, cells)."""


@lru_cache(1024)
def _resampling(method: str, length: int, whole_length: int) -> _Resampling:
    """For the `length` samples of a side that lie in the picture. The cells are as large as for the whole side."""
    cells = max(round(_CELLS[method] * length / whole_length), 1)
    cells = min(cells, length)
    places = (np.arange(length) + 0.5) * cells / length
    membership = (places.astype(int)[:, None] == np.arange(cells)).astype(np.float32)
    spreading = membership
    if method == "blur":
        spreading = np.exp(-0.5 * ((places[:, None] - 0.5 - np.arange(cells)) / _BLUR_SIGMA) ** 2, dtype=np.float32)
    return _Resampling((membership / membership.sum(0)).T, spreading / spreading.sum(1, keepdims=True))


def _paint(region: np.ndarray, inside: np.ndarray, down: _Resampling, across: _Resampling) -> np.ndarray:
    """Rebuilds the region from a few means. A plain Gaussian blur would keep enough to be partly undone."""
    values = region.astype(np.float32)
    is_float = region.dtype.kind == "f"
    if is_float:
        np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    means = down.averaging.dot(values).dot(across.averaging.T)
    if not is_float:
        means += 0.5  # the cast rounds down
    np.copyto(region, down.spreading.dot(means).dot(across.spreading.T), "unsafe", inside)
    return region


def _channels_of(samples: np.ndarray) -> list[np.ndarray]:
    return [samples] if samples.ndim == 2 else [samples[..., channel] for channel in range(samples.shape[2])]


def _footprint(cover: Cover, scale: tuple[float, float]) -> tuple[_Box, float]:
    """Left, top, right and bottom of the samples that a cover touches, and its slant.

    The slant is the correlation of x and y in an ellipse, which is all that its bounds leave open.
    """
    x, y = cover.centre
    width, height = cover.size
    cos = math.cos(math.radians(cover.tilt))
    sin = math.sin(math.radians(cover.tilt))
    if cover.shape == "ellipse":
        across = math.hypot(width * cos, height * sin) / 2
        down = math.hypot(width * sin, height * cos) / 2
    else:
        across = (abs(width * cos) + abs(height * sin)) / 2
        down = (abs(width * sin) + abs(height * cos)) / 2
    bounds = (
        math.floor((x - across) * scale[0]),
        math.floor((y - down) * scale[1]),
        math.ceil((x + across) * scale[0]),
        math.ceil((y + down) * scale[1]),
    )
    return bounds, (width**2 - height**2) * sin * cos / (4 * across * down or 1)


def _mask(cover: Cover, slant: float, size: tuple[int, int], part: _Box) -> np.ndarray:
    """Which samples lie in a cover whose bounds have this `size`. `part` is an x, y, width and height within them."""
    if cover.shape == "rectangle":
        corners = cover.outline() - cover.centre
        return _filled(corners / np.abs(corners).max(0), size, part)
    ellipse = _shared_ellipse if size[0] * size[1] <= _LARGEST_SHARED_MASK else _ellipse
    return ellipse(int(slant * _SLANT_STEPS), size, part)


def _ellipse(slant_steps: int, size: tuple[int, int], part: _Box) -> np.ndarray:
    outline = np.column_stack([np.cos(_ANGLES), np.cos(_ANGLES - math.acos(slant_steps / _SLANT_STEPS))])
    return _filled(outline, size, part)


_shared_ellipse = lru_cache(2048)(_ellipse)


def _filled(outline: np.ndarray, size: tuple[int, int], part: _Box) -> np.ndarray:
    """`outline` is a convex polygon that spans its bounds from -1 to 1 each way."""
    x, y, width, height = part
    corners = np.rint((outline + 1) / 2 * size - (x + 0.5, y + 0.5)).astype(np.int32)
    return cv2.fillConvexPoly(np.zeros((height, width), np.uint8), corners, (1,)).view(bool)
