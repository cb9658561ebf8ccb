"""Random changes of medium, far beyond what a photograph suffers. Networks that have met them adapt from few faces."""

import cv2
import numpy as np

_LEVELS = np.linspace(0, 1, 256)

# Shares of the restyled crops.
_MEDIA = {"outlines": 0.31, "pen": 0.09, "filtered": 0.1, "gray": 0.2, "photo": 0.3}
_INVERTED, _INVERTED_LINES = 0.3, 0.65
_FALSE_COLOURS = 0.15
_NOISY, _NOISY_FILTERED = 0.6, 0.1


def restyle(crops: np.ndarray, share: float, rng: np.random.Generator) -> None:
    """Put `share` of the crops through a random filter, tone curve and noise."""
    for index in np.flatnonzero(rng.random(len(crops)) < share):
        medium = str(rng.choice(list(_MEDIA), p=list(_MEDIA.values())))
        crop = _in_medium(crops[index], medium, rng)
        in_lines = medium in ("outlines", "pen")
        if rng.random() < (_INVERTED_LINES if in_lines else _INVERTED):
            crop = cv2.bitwise_not(crop)
        if rng.random() < _FALSE_COLOURS:
            crop = cv2.LUT(crop, _palette(rng))
        if rng.random() < (_NOISY if medium in ("gray", "photo") else _NOISY_FILTERED):
            grain = rng.standard_normal((*crop.shape[:2], rng.choice((1, 3), p=(0.7, 0.3))), np.float32)
            crop = (crop + rng.uniform(6, 38) * grain).clip(0, 255)
        crops[index] = crop


def _in_medium(crop: np.ndarray, medium: str, rng: np.random.Generator) -> np.ndarray:
    if medium == "outlines":
        return _outlines(crop, rng)
    if medium == "pen":
        return _pen_lines(crop, rng)
    if medium == "filtered":
        gain = rng.random()
        kernel = rng.normal(0, 0.4, (3, 3))
        kernel[1, 1] += gain - kernel.sum()
        return cv2.filter2D(crop, -1, kernel, delta=128 * (1 - gain))
    return cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) if medium == "gray" else crop


def _outlines(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Light lines on black: the rectified responses to two random filters that ignore flat areas."""
    gray = cv2.GaussianBlur(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32), (3, 3), rng.uniform(0.2, 0.9))
    kernel = rng.normal(0, 0.3, (3, 3)) + rng.random() * np.array([-1, 0, 1]) * 2
    kernel = (kernel - kernel.mean()).astype(np.float32)
    lines = cv2.magnitude(cv2.filter2D(gray, -1, kernel), cv2.filter2D(gray, -1, kernel.T.copy()))
    gain = rng.uniform(15, 110) / (float(lines.mean()) + 2)
    return cv2.cvtColor(cv2.convertScaleAbs(lines, alpha=gain), cv2.COLOR_GRAY2RGB)


def _pen_lines(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lines that are either there or not, drawn at a finer scale than the crop's: traced edges, or a photocopy's."""
    zoom = rng.uniform(1, 2.2)
    threshold = rng.uniform(0.25, 0.9)
    traced = rng.random() < 0.65
    gray = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    contrast = threshold * (cv2.meanStdDev(gray)[1].item() + 5)
    if traced:
        lines = cv2.Canny(gray, 2.5 * contrast / zoom, 6 * contrast / zoom)
    else:
        lines = cv2.adaptiveThreshold(gray, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 9, contrast / 4)
    return cv2.cvtColor(cv2.resize(lines, crop.shape[1::-1], interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB)


def _palette(rng: np.random.Generator) -> np.ndarray:
    """False colours, or a few flat tones, as a table for `cv2.LUT`."""
    if rng.random() < 0.5:
        tones = rng.integers(3, 7)
        return (255 * np.rint(_LEVELS * tones) / tones).astype(np.uint8)
    curves = [np.interp(_LEVELS, np.linspace(0, 1, 4), rng.uniform(0, 255, 4)) for _ in range(3)]
    return np.stack(curves, axis=-1).astype(np.uint8)[None]
