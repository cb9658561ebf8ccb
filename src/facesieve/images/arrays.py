"""Any image array as 8-bit RGB, or an error that says how to mend the call."""

import cv2
import numpy as np

from facesieve.errors import ImageError

MAX_PIXELS = 300_000_000
"""Larger images are refused; files, before they are decoded."""


def check_size(width: int, height: int) -> None:
    """Refuse an image with no pixels or with too many."""
    if width * height > MAX_PIXELS:
        raise ImageError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels; shrink or split it")
    if width * height == 0:
        raise ImageError(f"the image has no pixels ({width}x{height})")


def to_rgb(array: np.ndarray, bgr: bool = False) -> np.ndarray:
    """(height, width, 3) uint8 from gray, gray and alpha, RGB or RGBA of any depth. Never writes to `array`."""
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        hint = "pass one image, shaped (height, width) or (height, width, channels) with 1 to 4 channels"
        if array.ndim == 3 and array.shape[0] <= 4:
            hint = "the channels seem to come first: pass array.transpose(1, 2, 0)"
        raise ImageError(f"an array of shape {array.shape} is not an image; {hint}")
    check_size(array.shape[1], array.shape[0])
    # Alpha is dropped, not composited: a face under transparent pixels is still in the file.
    colours = np.ascontiguousarray(_to_8_bits(array[..., : 3 if array.shape[2] >= 3 else 1]))
    if colours.shape[2] == 1:
        return cv2.cvtColor(colours, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(colours, cv2.COLOR_BGR2RGB) if bgr else colours


def _to_8_bits(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "buif":
        raise ImageError(f"an array of {array.dtype} is not an image; pass uint8, uint16, or floats from 0 to 1")
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind == "f":
        if not np.isfinite(low + high):
            raise ImageError("the array holds NaN or infinity; replace them first, for example with np.nan_to_num")
        # Resampling overshoots a little, which is no reason to refuse.
        if low < -0.25 or high > 1.25:
            raise ImageError(
                f"float images run from 0 to 1, and this one from {low:g} to {high:g}; "
                "rescale it, or pass array.astype(np.uint8) if it runs to 255"
            )
        high = 1.0
    elif low < 0:
        raise ImageError(f"the array holds negative values (down to {low:g}); shift it to start at 0")
    elif high > 1:
        # Scaled by the bits in use, so that 10, 12 or 14 bits stored in 16 come out as bright as their 8-bit copy.
        high = 2.0 ** max(int(high).bit_length(), 8) - 1
    scaled = np.empty(array.shape, np.uint8)
    for top in range(0, len(array), 256):  # in bands, to avoid a float copy of a huge image
        band = array[top : top + 256].astype(np.float32) * (255 / max(high, 1)) + 0.5
        scaled[top : top + 256] = band.clip(0, 255)
    return scaled
