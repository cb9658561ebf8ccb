"""Single boxes for tracking. They are plain Python: on a few numbers at a time, NumPy would be slower."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple


class Box(NamedTuple):
    """A face's box in pixels."""

    centre: complex
    """x + iy."""
    width: float
    height: float

    @classmethod
    def from_corners(cls, left: float, top: float, right: float, bottom: float) -> Box:
        """A box has at least a pixel each way, so that sizes can be divided by."""
        return cls(complex(left + right, top + bottom) / 2, max(right - left, 1.0), max(bottom - top, 1.0))

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)

    @property
    def corners(self) -> tuple[float, float, float, float]:
        """x0, y0, x1, y1."""
        x, y = self.centre.real, self.centre.imag
        return x - self.width / 2, y - self.height / 2, x + self.width / 2, y + self.height / 2

    def shared_area(self, other: Box) -> float:
        offset = other.centre - self.centre
        across = min((self.width + other.width) / 2 - abs(offset.real), self.width, other.width)
        down = min((self.height + other.height) / 2 - abs(offset.imag), self.height, other.height)
        return max(across, 0) * max(down, 0)


class BoxIndex:
    """Some of a list of boxes, sorted so that the near ones are found without visiting a whole crowd."""

    def __init__(self, boxes: list[Box], indices: Iterable[int]) -> None:
        self._indices = sorted(indices, key=lambda index: boxes[index].centre.real)
        self._xs = [boxes[index].centre.real for index in self._indices]

    def near(self, x: float, reach: float) -> list[int]:
        """The indices of those whose centre is within `reach` pixels of `x`, at any height."""
        return self._indices[bisect_left(self._xs, x - reach) : bisect_right(self._xs, x + reach)]
