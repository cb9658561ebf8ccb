"""A frame on its way to the encoder, which a caller may paint on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facesieve.video.ffmpeg import ColorRange, VideoReformatter, av
from facesieve.video.frames import Frame

_BT709 = 1  # FFmpeg's number for that matrix, for those primaries, and for that transfer curve
_RGB_MATRIX = 0
_UNSPECIFIED = 2


class Plane(NamedTuple):
    """One of a frame's Y, U and V."""

    samples: np.ndarray
    """(rows, columns) of uint8, or of uint16 up to 1023, as displayed. Writing to it changes the output."""
    scale: tuple[float, float]
    """Samples a displayed pixel, across and down."""


def bits_of(picture: av.VideoFrame) -> int:
    """Bits a sample."""
    return picture.format.components[0].bits


@dataclass(frozen=True)
class PictureFormat:
    """How the output's frames are stored: always 4:2:0, which is all that phones and browsers play."""

    width: int
    height: int
    is_deep: bool
    """10 bits a sample, and not 8."""
    color_range: int
    colorspace: int
    color_primaries: int
    color_trc: int

    @classmethod
    def like(cls, picture: av.VideoFrame, may_be_deep: bool) -> PictureFormat:
        """The nearest to a decoded picture's own. Halved colour planes need even sides, so odd ones gain a pixel."""
        source = picture.format
        is_yuv = len(source.components) >= 3 and not source.is_rgb
        has_matrix = is_yuv and picture.colorspace != _RGB_MATRIX
        return cls(
            width=picture.width + picture.width % 2,
            height=picture.height + picture.height % 2,
            is_deep=may_be_deep and bits_of(picture) > 8,
            color_range=picture.color_range if is_yuv else ColorRange.MPEG,
            colorspace=picture.colorspace if has_matrix else _UNSPECIFIED if is_yuv else _BT709,
            color_primaries=picture.color_primaries,
            color_trc=picture.color_trc,
        )

    @property
    def name(self) -> str:
        return "yuv420p10le" if self.is_deep else "yuv420p"

    def tag(self, target: av.VideoFrame | av.VideoCodecContext) -> None:
        """Set the colour tags of a frame or an encoder."""
        for name in ("color_range", "colorspace", "color_primaries", "color_trc"):
            setattr(target, name, getattr(self, name))


def _samples(plane: av.video.plane.VideoPlane, is_deep: bool) -> np.ndarray:
    rows = np.frombuffer(memoryview(plane), np.uint16 if is_deep else np.uint8).reshape(plane.height, -1)
    return rows[:, : plane.width]


class Canvas:
    """What `rewrite` hands to its `paint`.

    Attributes:
        number: the frame's, from 0.
        time: seconds from the start of the clip.
        width, height: pixels, as displayed.
    """

    def __init__(self, frame: Frame, picture_format: PictureFormat, reformatter: VideoReformatter) -> None:
        self.number = frame.number
        self.time = frame.time
        self.width = frame.width
        self.height = frame.height
        self._frame = frame
        self._format = picture_format
        self._reformatter = reformatter
        # A new picture, so that none of the source's side data follows it into the output.
        self._picture = av.VideoFrame(picture_format.width, picture_format.height, picture_format.name)
        picture_format.tag(self._picture)
        self._stored = [_samples(plane, picture_format.is_deep) for plane in self._picture.planes]
        self._fill(frame.picture)

    def planes(self) -> list[Plane]:
        """Y, U and V, to paint on in place. What is not painted never passes through RGB."""
        displayed = self._frame.orientation.displayed
        luma, *chroma = self._stored
        source = self._frame.picture
        planes = [Plane(displayed(luma[: source.height, : source.width]), (1.0, 1.0))]
        return planes + [Plane(displayed(samples), (0.5, 0.5)) for samples in chroma]

    def rgb(self) -> np.ndarray:
        """A copy of the frame as it was read: (height, width, 3) bytes, as displayed."""
        return np.ascontiguousarray(self._frame.rgb())

    def set_rgb(self, pixels: np.ndarray) -> None:
        """Replace the whole frame by (height, width, 3) bytes, as displayed."""
        stored = np.empty((self._frame.picture.height, self._frame.picture.width, 3), np.uint8)
        self._frame.orientation.displayed(stored)[:] = pixels
        self._fill(av.VideoFrame.from_ndarray(stored, "rgb24"))

    def finished(self) -> av.VideoFrame:
        """The picture to encode. The pixel that an odd side gains repeats the painted edge."""
        luma = self._stored[0]
        source = self._frame.picture
        luma[source.height :] = luma[source.height - 1]
        luma[:, source.width :] = luma[:, source.width - 1, None]
        return self._picture

    def _fill(self, source: av.VideoFrame) -> None:
        wanted = self._format
        if source.format.name != wanted.name or source.color_range != wanted.color_range:
            source = self._reformatter.reformat(
                source,
                format=wanted.name,
                dst_colorspace="itu709" if wanted.colorspace == _BT709 else None,
                dst_color_range=wanted.color_range or ColorRange.MPEG,
                threads=1,
            )
        for plane, stored in zip(source.planes, self._stored, strict=True):
            stored[: plane.height, : plane.width] = _samples(plane, wanted.is_deep)
