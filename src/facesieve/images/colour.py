"""Converting a page's colours to sRGB."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from facesieve.images.appearance import Appearance, Cicp, is_hdr_or_wide
from facesieve.images.arrays import rescaled, to_8_bits
from facesieve.images.editable import EditablePage
from facesieve.images.files import Page, Source, decode, opened, read_page
from facesieve.images.rasters import Raster, array_of, pillow_of

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_D65 = (0.3127, 0.3290)
_BT709 = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
_BT2020 = ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))
_P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
_SMPTE_C = ((0.630, 0.340), (0.310, 0.595), (0.155, 0.070))
_PAL = ((0.64, 0.33), (0.29, 0.60), (0.15, 0.06))
_PRIMARIES = {5: _PAL, 6: _SMPTE_C, 7: _SMPTE_C, 9: _BT2020, 11: _P3, 12: _P3}  # x, y of red, green and blue
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
_PQ = 16
_HLG = 18
_WHITE_NITS = 203  # of white paper in an HDR picture, by ITU-R BT.2408
_KNEE = 0.75  # of white; HDR's brighter light is pressed into the rest
_BAND_ROWS = 128


def to_srgb(raster: Raster, appearance: Appearance) -> np.ndarray:
    """(height, width, 3) uint8 sRGB. Alpha is left out."""
    if appearance.cicp and raster.mode != "CMYK":
        colours = np.broadcast_to(raster.colours, (*raster.samples.shape[:2], 3))
        bands = (colours[top : top + _BAND_ROWS] for top in range(0, len(colours), _BAND_ROWS))
        return np.concatenate([_from_cicp(band / np.float32(raster.full_scale), appearance.cicp) for band in bands])
    colours = to_8_bits(raster.colours, faithful=True)
    mode = raster.mode.removesuffix("A")
    if appearance.icc_profile and (transform := _transform(appearance.icc_profile, mode)):
        return array_of(transform.apply(pillow_of(colours, mode)), "RGB")
    return Raster(colours, mode).rgb()


def read_shown_page(source: Source | Image.Image | np.ndarray, bgr: bool = False) -> Page:
    """`read_page`, for pixels that go back to the caller: an array holds no tags, so HDR is converted to sRGB."""
    if isinstance(source, np.ndarray):
        return read_page(source, bgr=bgr)
    with opened(source) as image:
        if not is_hdr_or_wide(image):
            return decode(image)
        page = EditablePage.of(image)
    pixels = to_srgb(page, page.appearance)
    return Page(pixels, pixels.shape[1], pixels.shape[0], wraps=page.wraps)


@lru_cache(8)  # a camera's photos share one profile, and building takes longer than converting a portrait
def _transform(profile: bytes, mode: str) -> ImageCmsTransform | None:
    from PIL import ImageCms

    with suppress(ImageCms.PyCMSError):  # a broken profile, or one for other channels, which viewers pass over too
        srgb = ImageCms.createProfile("sRGB")
        shareable = ImageCms.Flags.NOCACHE  # by threads
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=shareable)
    return None


def _from_cicp(signal: np.ndarray, cicp: Cicp) -> np.ndarray:
    to_srgb_primaries = np.linalg.solve(_to_xyz(_BT709), _to_xyz(_PRIMARIES.get(cicp.primaries, _BT709)))
    light = (_light_of(signal.clip(0, 1), cicp.transfer) @ to_srgb_primaries.T.astype(np.float32)).clip(min=0)
    if cicp.transfer in (_PQ, _HLG):
        # By the brightest channel, so that hues stay.
        peak = light.max(-1, keepdims=True).clip(min=_KNEE)
        light *= (1 - (1 - _KNEE) * np.exp((_KNEE - peak) / (1 - _KNEE))) / peak
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return rescaled(encoded, 255, np.uint8)


def _light_of(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Linear light, with white at 1. The constants are those of ITU-R BT.2100 and of sRGB."""
    if transfer == _PQ:
        root = signal ** (32 / 2523)
        nits = 10_000 * ((root - 3424 / 4096).clip(min=0) / (2413 / 128 - 2392 / 128 * root)) ** (16384 / 2610)
        return nits / _WHITE_NITS
    if transfer == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        luminance = scene @ np.array([0.2627, 0.6780, 0.0593], np.float32)
        return 1000 * scene * luminance[..., None] ** 0.2 / _WHITE_NITS  # on the reference display
    if transfer in _GAMMAS:
        return signal ** _GAMMAS[transfer]
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> np.ndarray:
    """The matrix from linear RGB to CIE XYZ."""
    *columns, white = [(x / y, 1, (1 - x - y) / y) for x, y in (*primaries, _D65)]
    matrix = np.transpose(columns)
    return matrix * np.linalg.solve(matrix, white)
