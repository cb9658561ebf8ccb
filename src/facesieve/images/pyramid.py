"""The octave pyramid, and upright crops cut from it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from facesieve.images.resampling import halve, resample, stretch_contrast
from facesieve.threads import Mapper

FILL = 128
"""The gray that stands for everything outside the image."""

_FILLS = (FILL,) * 4
_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_SHORTEST_HALVED_SIDE = 16  # px
_LONGEST_WARP_SIDE = 32000  # OpenCV's warps address their source with 16-bit integers
_THUMBNAIL_SIDE = 64  # px: the level whose gray levels tell the contrast is no longer than twice this


class _Warp(NamedTuple):
    """The pixels to read, and the six numbers of the affine map into them."""

    source: np.ndarray
    matrix: tuple[float, ...]


class Pyramid:
    """An 8-bit image and its repeated halvings."""

    def __init__(self, levels: list[np.ndarray]) -> None:
        self.levels = levels
        self._too_long = max(levels[0].shape) > _LONGEST_WARP_SIDE

    @classmethod
    def of(cls, pixels: np.ndarray, mapper: Mapper = map, least_contrast: float = 0) -> Pyramid:
        """The pyramid of an image. If its gray levels span less than `least_contrast`, they are stretched to that."""
        levels = [pixels]
        while min(levels[-1].shape[:2]) >= _SHORTEST_HALVED_SIDE:
            levels.append(halve(levels[-1], mapper))
        if least_contrast:
            thumbnail = next((level for level in levels if max(level.shape) <= 2 * _THUMBNAIL_SIDE), levels[-1])
            levels = stretch_contrast(levels, thumbnail, least_contrast)
        return cls(levels)

    def scaled(self, scale: float, mapper: Mapper = map) -> np.ndarray:
        """The image with every coordinate multiplied by `scale`, resampled from the nearest finer level."""
        level = min(max(math.floor(1e-6 - math.log2(scale)), 0), len(self.levels) - 1)
        pixels = self.levels[level]
        rest = scale * 2**level
        if abs(rest - 1) < 1e-6:
            return pixels
        if min(pixels.shape[:2]) * rest < 1:
            return pixels[:0, :0]
        return resample(pixels, rest, mapper)

    def octaves(self, scale: float, shortest_side: float, mapper: Mapper = map) -> list[np.ndarray]:
        """The image at `scale`, half of it, a quarter, and so on while its shorter side is long enough."""
        found = []
        while min((pixels := self.scaled(scale, mapper)).shape[:2]) >= shortest_side:
            found.append(pixels)
            scale /= 2
        return found

    def crops(self, poses: np.ndarray, side: int, span: float) -> np.ndarray:
        """(n, side, side[, 3]) upright crops of the poses, each `span` times its pose's size across."""
        shape = side, side
        crops = np.empty((len(poses), *shape, *self.levels[0].shape[2:]), np.uint8)
        warps = [self._warp(shape, x, y, size * span / side, tilt, 1.0) for x, y, size, tilt in poses.tolist()]
        matrices = np.array([warp.matrix for warp in warps]).reshape(-1, 2, 3)
        for warp, matrix, crop in zip(warps, matrices, crops, strict=True):
            cv2.warpAffine(warp.source, matrix, shape, crop, _WARP, cv2.BORDER_CONSTANT, _FILLS)
        return crops

    def cut(
        self,
        out: np.ndarray,
        x: float,
        y: float,
        step: float,
        tilt: float,
        *,
        stretch: float = 1,
        border: int = cv2.BORDER_CONSTANT,
    ) -> None:
        """Fill `out` with the crop centred on (x, y) and turned by `tilt`, at `step` image pixels a pixel.

        `stretch` makes what is shown that many times taller, and as many times narrower.
        """
        source, matrix = self._warp(out.shape[1::-1], x, y, step, tilt, stretch)
        cv2.warpAffine(source, np.array(matrix).reshape(2, 3), out.shape[1::-1], out, _WARP, border, _FILLS)

    def _warp(self, shape: tuple[int, ...], x: float, y: float, step: float, tilt: float, stretch: float) -> _Warp:
        """For a crop whose width and height are `shape`."""
        # The level at which a step is 0.75 to 1.5 pixels: bilinear sampling then neither blurs nor aliases much.
        level = min(int(step * (2 / 3)).bit_length(), len(self.levels) - 1)
        source = self.levels[level]
        shrink = 0.5**level
        x, y = x * shrink - 0.5, y * shrink - 0.5
        step *= shrink
        if self._too_long:
            left, top = (max(int(at) - _LONGEST_WARP_SIDE // 2, 0) for at in (x, y))
            left, top = min(left, source.shape[1] - 1), min(top, source.shape[0] - 1)
            source = source[top : top + _LONGEST_WARP_SIDE, left : left + _LONGEST_WARP_SIDE]
            x, y = x - left, y - top
        cos, sin = step * math.cos(tilt), step * math.sin(tilt)
        xx, xy = cos * stretch, -sin / stretch
        yx, yy = sin * stretch, cos / stretch
        across, down = (shape[0] - 1) / 2, (shape[1] - 1) / 2
        return _Warp(source, (xx, xy, x - xx * across - xy * down, yx, yy, y - yx * across - yy * down))
