"""Low-frequency Daubechies coefficients around any pixel."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

_DB2 = np.array([1 + 3**0.5, 3 + 3**0.5, 3 - 3**0.5, 1 - 3**0.5]) / (4 * 2**0.5)
_LEAST_CONTRAST = 4.0  # gray levels; below it, normalising would only blow up noise

View = tuple[int, int, int, int]
"""Levels of the transform; coefficients a side; pixels from the point between the eyes down to their centre; and the
levels of a coarser band to subtract, or 0 for the paper's plain coefficients."""


def low_pass(levels: int) -> tuple[np.ndarray, int]:
    """The one filter that equals `levels` rounds of db2 filtering and halving, and the tap at its centre of mass."""
    taps = np.ones(1)
    for level in range(levels):
        spread = np.zeros(3 * 2**level + 1)
        spread[:: 2**level] = _DB2
        taps = np.convolve(taps, spread)
    return taps, round(float(taps @ np.arange(len(taps)) / taps.sum()))


def approximation(pixels: np.ndarray, levels: int) -> np.ndarray:
    """The approximation band without decimation, in gray levels: decimated wavelets are not shift-invariant."""
    taps, centre = low_pass(levels)
    taps = (taps / taps.sum()).astype(np.float32)
    return cv2.sepFilter2D(pixels, cv2.CV_32F, taps, taps, anchor=(centre, centre), borderType=cv2.BORDER_REPLICATE)


@cache
def _taper(side: int) -> np.ndarray:
    """A Gaussian window: the corners of a view are background."""
    along = np.exp(-0.5 * (np.linspace(-1, 1, side) / 0.8) ** 2)
    return np.outer(along, along).astype(np.float32).ravel()


class WaveletField:
    """Features at every pixel. Each band is filtered once, when a node first asks for it."""

    def __init__(self, pixels: np.ndarray, views: tuple[View, ...]) -> None:
        self.width = pixels.shape[1]
        self._views = views
        self._approximation = cache(lambda levels: approximation(pixels, levels).ravel())
        self._details: dict[tuple[int, int], np.ndarray] = {}

    def _band(self, levels: int, coarser: int) -> np.ndarray:
        if not coarser:
            return self._approximation(levels)
        if (levels, coarser) not in self._details:
            # The coarser band is mostly lighting. The root keeps one strong edge from drowning the rest.
            detail = self._approximation(levels) - self._approximation(coarser)
            self._details[levels, coarser] = np.copysign(np.sqrt(_LEAST_CONTRAST**2 * np.abs(detail)), detail)
        return self._details[levels, coarser]

    def coefficients(self, places: np.ndarray, view: int) -> np.ndarray:
        """(n, side * side) coefficients around places that are at least `WaveletFeatures.border` from the edge."""
        levels, side, drop, coarser = self._views[view]
        band, spacing = self._band(levels, coarser), 2**levels
        extent = (side - 1) * spacing * (self.width + 1)
        strides = band.itemsize * np.array([1, spacing * self.width, spacing])
        windows = as_strided(band, (len(band) - extent, side, side), strides, writeable=False)
        corner = (side - 1) * spacing // 2
        return windows[places + ((drop - corner) * self.width - corner)].reshape(len(places), side * side)

    def vectors(self, places: np.ndarray, view: int) -> np.ndarray:
        """The coefficients with no mean and a length of about 1, so that lighting matters less."""
        rows = self.coefficients(places, view)
        count, (_, side, _, coarser) = rows.shape[1], self._views[view]
        if coarser:
            rows *= _taper(side)
        rows -= (rows @ np.full(count, 1 / count, np.float32))[:, None]
        rows *= ((np.einsum("ij,ij->i", rows, rows) + count * _LEAST_CONTRAST**2) ** -0.5)[:, None]
        return rows


@dataclass(frozen=True)
class WaveletFeatures:
    """The paper's geometry: blocks of 16 px, and 10 to 20 px between the eyes in each octave."""

    views: tuple[View, ...]

    block: ClassVar[int] = 16
    step: ClassVar[int] = 1
    smallest_face: ClassVar[float] = 25.0  # with 10 px between the eyes
    reach: ClassVar[int] = 64
    gap: ClassVar[int] = 16
    border: ClassVar[int] = 48
    gray: ClassVar[bool] = True

    def field(self, pixels: np.ndarray) -> WaveletField:
        return WaveletField(pixels, self.views)
