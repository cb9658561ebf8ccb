"""One decoded frame, and how its stored samples are turned for display."""

from dataclasses import dataclass

import cv2
import numpy as np

from facesieve.video.ffmpeg import VideoReformatter, av

_FLIP_CODES = {(-1, 1): 0, (1, -1): 1, (-1, -1): -1}  # OpenCV's, by the steps through rows and columns


@dataclass(frozen=True)
class Orientation:
    """How a player turns or mirrors the stored frames."""

    matrix: tuple[int, ...] | None = None
    """FFmpeg's display matrix of nine numbers, if the file has one."""

    @classmethod
    def of(cls, picture: av.VideoFrame) -> Orientation:
        data = picture.side_data.get("DISPLAYMATRIX")
        return cls(None if data is None else tuple(np.frombuffer(bytes(data), np.int32).tolist()))

    @property
    def swaps_axes(self) -> bool:
        return self.matrix is not None and abs(self.matrix[1]) > abs(self.matrix[0])

    @property
    def _steps(self) -> tuple[int, int]:
        """Through the rows and the columns, once the axes are swapped: 1, or -1 where they run backwards."""
        if self.matrix is None:
            return 1, 1
        x_from_x, y_from_x, _, x_from_y, y_from_y = self.matrix[:5]
        down, across = (y_from_x, x_from_y) if self.swaps_axes else (y_from_y, x_from_x)
        return -1 if down < 0 else 1, -1 if across < 0 else 1

    def displayed(self, stored: np.ndarray) -> np.ndarray:
        """A view of stored samples as a player shows them. Writing to it writes to them."""
        down, across = self._steps
        return (stored.swapaxes(0, 1) if self.swaps_axes else stored)[::down, ::across]

    def turned(self, stored: np.ndarray) -> np.ndarray:
        """As `displayed`, but laid out in that order. NumPy takes five times as long to copy such a view."""
        pixels = cv2.transpose(stored) if self.swaps_axes else stored
        return pixels if self._steps == (1, 1) else cv2.flip(pixels, _FLIP_CODES[self._steps])


@dataclass
class Frame:
    """A frame of a clip: cropped, deinterlaced, and of the same size as the first."""

    number: int
    """From 0."""
    time: float
    """Seconds from the start of the clip."""
    picture: av.VideoFrame
    """The samples as they are stored."""
    orientation: Orientation

    @property
    def width(self) -> int:
        """Pixels, as displayed."""
        return self.picture.height if self.orientation.swaps_axes else self.picture.width

    @property
    def height(self) -> int:
        """Pixels, as displayed."""
        return self.picture.width if self.orientation.swaps_axes else self.picture.height

    def rgb(self) -> np.ndarray:
        """(height, width, 3) bytes, as displayed."""
        converted = VideoReformatter().reformat(self.picture, format="rgb24", threads=1)
        pixels = converted.to_ndarray()
        return self.orientation.turned(pixels.copy() if converted is self.picture else pixels)
