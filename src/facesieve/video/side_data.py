"""What a clip says about how to show it, beyond its colour tags: 360-degree projection, stereo layout, HDR levels.

FFmpeg hands these over as C structures, laid out in libavutil's spherical.h, stereo3d.h and
mastering_display_metadata.h. Only what is named here reaches an output, so nothing else can leak.
"""

import struct
from dataclasses import dataclass

_EQUIRECTANGULAR, _CUBEMAP, _EQUIRECTANGULAR_TILE = range(3)
_FIXED_POINT_DEGREE = 1 << 16


@dataclass(frozen=True)
class Projection:
    """How frames map onto a sphere. The yaw is left out: cameras store their compass heading in it."""

    is_cubemap: bool
    pitch: float
    """Degrees. With the roll, it levels the horizon."""
    roll: float
    bounds: tuple[int, int, int, int]
    """How much of the sphere is left out at the top, bottom, left and right, in units of 2**-32."""
    padding: int
    """Pixels around each face of a cube map."""

    @classmethod
    def of(cls, side_data: dict[str, bytes]) -> Projection | None:
        """None for flat video, and for projections that cannot be written."""
        if "spherical" not in side_data:
            return None
        kind, _yaw, pitch, roll, left, top, right, bottom, padding = struct.unpack_from("=4i5I", side_data["spherical"])
        if kind not in (_EQUIRECTANGULAR, _CUBEMAP, _EQUIRECTANGULAR_TILE):
            return None
        return cls(
            is_cubemap=kind == _CUBEMAP,
            pitch=pitch / _FIXED_POINT_DEGREE,
            roll=roll / _FIXED_POINT_DEGREE,
            bounds=(top, bottom, left, right),
            padding=padding,
        )

    @property
    def wraps_around(self) -> bool:
        _, _, left, right = self.bounds
        return not (self.is_cubemap or left or right)


@dataclass(frozen=True)
class Stereo:
    """Two views in one frame."""

    is_side_by_side: bool
    """If not, one is above the other."""
    is_right_first: bool

    @classmethod
    def of(cls, side_data: dict[str, bytes]) -> Stereo | None:
        side_by_side, top_bottom = 1, 2
        kind, flags = struct.unpack_from("=2i", side_data.get("stereo_3d", bytes(8)))
        return cls(kind == side_by_side, bool(flags & 1)) if kind in (side_by_side, top_bottom) else None


@dataclass(frozen=True)
class MasteringDisplay:
    """The display on which HDR video was graded (SMPTE ST 2086)."""

    chromaticities: tuple[float, ...]
    """x and y of red, green, blue and white."""
    darkest: float
    """Candelas a square metre."""
    brightest: float

    @classmethod
    def of(cls, data: bytes | None) -> MasteringDisplay | None:
        if data is None:
            return None
        *fractions, has_primaries, has_luminance = struct.unpack_from("=22i", data)
        if not (has_primaries and has_luminance):
            return None
        *chromaticities, darkest, brightest = (
            numerator / (denominator or 1)
            for numerator, denominator in zip(fractions[::2], fractions[1::2], strict=True)
        )
        return cls(tuple(chromaticities), darkest, brightest)

    def for_encoder(self) -> str:
        """As x264 and x265 take it."""
        units = [round(value * 50_000) for value in self.chromaticities]
        red, green, blue, white = (f"({x},{y})" for x, y in zip(units[::2], units[1::2], strict=True))
        return f"G{green}B{blue}R{red}WP{white}L({round(self.brightest * 10_000)},{round(self.darkest * 10_000)})"


@dataclass(frozen=True)
class LightLevel:
    """The brightest pixel, and the brightest frame's mean, of HDR video in candelas a square metre."""

    peak: int
    mean: int

    @classmethod
    def of(cls, data: bytes | None) -> LightLevel | None:
        return None if data is None else cls(*struct.unpack_from("=2I", data))


@dataclass(frozen=True)
class Presentation:
    """All of the above that a clip has."""

    projection: Projection | None = None
    stereo: Stereo | None = None
    mastering_display: MasteringDisplay | None = None
    light_level: LightLevel | None = None
