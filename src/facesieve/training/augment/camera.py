"""What the camera and the years do: focus, colour, exposure, fading, noise and compression."""

import cv2
import numpy as np

_LUMA = np.array([0.299, 0.587, 0.114])
_LEVELS = np.linspace(0, 1, 256)

# Shares of the crops.
_FOCUS = {"far out": 0.04, "soft": 0.12, "low resolution": 0.12, "shaken": 0.05, "sharpened": 0.06, "as it is": 0.61}
_GRAY = 0.22
_TINTED_GRAY = 0.25  # of those
_UNDER_WATER = 0.03
_SWAPPED = 0.35  # BGR passed by mistake
_RETONED = 0.7
_UNDEREXPOSED = 0.1  # of those
_LIFTED = 0.3  # of those
_FADED = 0.06  # of those
_NOISY = 0.2
_COMPRESSED = 0.04

_WATER = np.array([[0.55], [0.95], [1.15]])
_USABLE_BRIGHTNESS = range(23, 225)


def degrade(crops: np.ndarray, rng: np.random.Generator, blur: float) -> None:
    """`blur` is the strongest Gaussian's sigma in pixels."""
    count = len(crops)
    side = crops.shape[1]

    def some(share: float) -> np.ndarray:
        return np.flatnonzero(rng.random(count) < share)

    kinds = rng.choice(list(_FOCUS), count, p=list(_FOCUS.values()))
    for crop, kind, strength, colours in zip(
        crops, kinds, rng.random(count).tolist(), _colour_matrices(count, rng), strict=True
    ):
        _refocus(crop, kind, blur, strength, rng)
        cv2.transform(crop, colours, crop)

    retoned = some(_RETONED)
    middle = slice(side // 4, -side // 4)
    for index, curve in zip(retoned, _tone_curves(len(retoned), rng), strict=True):
        # Not where a dark photo would turn black, or a bright one white: no face would be left to learn.
        if int(curve[int(cv2.mean(crops[index, middle, middle])[1])]) in _USABLE_BRIGHTNESS:
            cv2.LUT(crops[index], curve, crops[index])

    coloured = rng.standard_normal((2 * side, side, 3), np.float32)
    gray = np.repeat(coloured[..., :1], 3, axis=2)
    for index in some(_NOISY):
        start = rng.integers(side)
        grain = (gray if rng.random() < 0.6 else coloured)[start : start + side]
        sigma = 2 + 14 * rng.random() ** 2
        cv2.addWeighted(crops[index], 1, grain, sigma, 0, crops[index], cv2.CV_8U)

    for index in some(_COMPRESSED):
        _, packed = cv2.imencode(".jpg", crops[index], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 75))])
        crops[index] = cv2.imdecode(packed, cv2.IMREAD_COLOR)


def _refocus(crop: np.ndarray, kind: str, blur: float, strength: float, rng: np.random.Generator) -> None:
    if kind == "far out":  # as people behind the subject are
        cv2.GaussianBlur(crop, (0, 0), blur * (1 + 0.7 * strength), crop)
    elif kind == "soft":
        cv2.GaussianBlur(crop, (7, 7), 0.4 + blur * strength, crop)
    elif kind == "low resolution":
        small = round(len(crop) / (1.2 + blur * strength))
        cv2.resize(cv2.resize(crop, (small, small)), crop.shape[:2], crop)
    elif kind == "shaken":
        streak = 2 + round(2.5 * blur * strength) | 1
        cv2.blur(crop, (streak, 1) if rng.random() < 0.6 else (1, streak), crop)
    elif kind == "sharpened":
        cv2.addWeighted(crop, 2, cv2.blur(crop, (3, 3)), -1, 0, crop)


def _colour_matrices(count: int, rng: np.random.Generator) -> np.ndarray:
    gray = rng.random((count, 1, 1)) < _GRAY
    saturation = np.where(gray, 0, rng.lognormal(sigma=0.3, size=(count, 1, 1)))
    tint_strength = np.where(gray, 2 * (rng.random((count, 1, 1)) < _TINTED_GRAY), 1)
    tint = rng.lognormal(sigma=0.06, size=(count, 3, 1)) ** tint_strength
    tint[rng.random(count) < _UNDER_WATER] *= _WATER
    matrices = tint * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    swapped = rng.random(count) < _SWAPPED
    matrices[swapped] = matrices[swapped, ::-1]
    return matrices.astype(np.float32)


def _tone_curves(count: int, rng: np.random.Generator) -> np.ndarray:
    shape = count, 1
    gain = rng.lognormal(mean=-0.05, sigma=0.22, size=shape)
    gain[rng.random(count) < _UNDEREXPOSED] *= 0.4
    lift = rng.normal(scale=0.06, size=shape) + (rng.random(shape) < _LIFTED) * (1 - gain) * rng.random(shape)
    curves = gain * _LEVELS ** rng.lognormal(sigma=0.33, size=shape) + lift * gain**0.5
    contrast = rng.uniform(0.2, 0.5, shape)
    faded = contrast * _LEVELS + (1 - contrast) * rng.uniform(0.3, 0.9, shape)
    return (255 * np.where(rng.random(shape) < _FADED, faded, curves)).clip(0, 255).astype(np.uint8)
