"""Crops on the five-point template that ArcFace and most later recognisers were trained with."""

import cv2
import numpy as np

from facesieve.detector import ImageLike
from facesieve.errors import UsageError
from facesieve.faces import Faces
from facesieve.geometry.poses import as_complex
from facesieve.images.colour import read_shown_page
from facesieve.portraits.windows import Window

LONGEST_SIDE = 8192
"""Of any crop, in pixels."""

ARCFACE_SIZE = 112
ARCFACE_TEMPLATE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)
"""The five landmarks in a 112 px crop, as InsightFace publishes them: with a pixel's centre at whole numbers."""


def aligned_window(landmarks: np.ndarray, size: int) -> Window:
    """The window whose similarity transform takes (5, 2) landmarks nearest to the template, by least squares."""
    if not np.isfinite(landmarks).all():
        raise UsageError("aligning needs landmarks, which this model does not give; use the default model")
    points = as_complex(landmarks)
    targets = as_complex(ARCFACE_TEMPLATE + 0.5) * size / ARCFACE_SIZE
    spread = points - points.mean()
    agreement = np.vdot(spread, targets)
    if agreement == 0:
        raise UsageError("a face's landmarks all lie at one point, so it cannot be aligned")
    step = np.vdot(spread, spread) / agreement
    return Window(width=size, height=size, origin=points.mean() - step * targets.mean(), step=step)


def align(image: ImageLike, faces: Faces, size: int = ARCFACE_SIZE, bgr: bool = False) -> np.ndarray:
    """Each face turned, scaled and moved onto ArcFace's five-point template, as face recognisers expect it.

    Args:
        image: anything that `Detector.detect` takes.
        faces: found in that image.
        size: the crops' side in pixels. The template scales with it.
        bgr: an array's channels are in OpenCV's order, and so are the result's.

    Returns:
        (n, size, size, 3) uint8 RGB, in the order of `faces`. What lies outside the image is black.

    Raises:
        UsageError: the faces have no landmarks, as with the `wavelet` model.

    Example:
        >>> import facesieve
        >>> faces = facesieve.detect("examples/astronaut.jpg")
        >>> facesieve.align("examples/astronaut.jpg", faces).shape
        (1, 112, 112, 3)
    """
    if not (isinstance(size, int | np.integer) and 1 <= size <= LONGEST_SIDE):
        raise UsageError(f"size must be a whole number of pixels from 1 to {LONGEST_SIDE}, not {size}")
    if not isinstance(faces, Faces):
        raise UsageError(f"faces must be what `detect` returns, not a {type(faces).__name__}")
    pixels = read_shown_page(image).pixels  # an array's channels stay in their order
    crops = np.empty((len(faces), size, size, 3), np.uint8)
    for crop, landmarks in zip(crops, faces.landmarks, strict=True):
        crop[:] = aligned_window(landmarks, int(size)).cut(pixels, cv2.BORDER_CONSTANT)
    return crops[..., ::-1].copy() if bgr and not isinstance(image, np.ndarray) else crops
