"""Fitting the component detector's template from faces alone: whole faces against scrambled ones."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facesieve.components.template import STEP, Template, pooled
from facesieve.components.windows import WindowSearch
from facesieve.images.pyramid import Pyramid

_COLLAGE_SIDE = 200
_PIECES = 14
_FLOOR = 0.3  # standard deviations above a component's mean response
_FACE_SPREAD = 0.3  # what the variation among faces counts for, beside that among collages


def mottled(faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(n, side, side) faces under blotches of every size, as shadows and skin make them. Renders are too clean."""
    frequencies = np.hypot(np.fft.fftfreq(faces.shape[1])[:, None], np.fft.rfftfreq(faces.shape[2]))
    frequencies[0, 0] = np.inf
    blotches = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(faces.shape)) / np.maximum(frequencies, 0.02))
    strength = 0.2 * rng.random((len(faces), 1, 1)) / blotches.std()
    return (0.85 * faces * np.exp(strength * blotches)).clip(0, 255).astype(np.uint8)


def collage(faces: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pieces of faces, none upright. Stretched, they have the long level edges that fool the SVMs."""
    whole, piece = np.zeros((2, _COLLAGE_SIDE, _COLLAGE_SIDE), np.uint8)
    for number in range(_PIECES):
        x, y = faces.shape[1] * rng.uniform(0.2, 0.8, 2)
        step = np.exp(rng.uniform(-0.9, 0.7))
        tilt = rng.uniform(0.9, 2 * np.pi - 0.9)
        stretch = rng.lognormal(-0.4, 0.8)
        Pyramid.of(faces[rng.integers(len(faces))]).cut(
            piece, x, y, step, tilt, stretch=stretch, border=cv2.BORDER_REFLECT
        )
        slab = (
            tuple(rng.uniform(0, _COLLAGE_SIDE, 2)),
            tuple(rng.uniform(20, 140, 2)),
            float(rng.choice([0, rng.uniform(0, 180)])),
        )
        covered = cv2.fillPoly(np.full_like(piece, number == 0), [cv2.boxPoints(slab).astype(np.int32)], (1,))
        cv2.copyTo(piece, covered, whole)
    return whole


def fit_template(search: WindowSearch, faces: np.ndarray, corner: np.ndarray, seed: int) -> Template:
    """A linear discriminant for the window at the cell `corner` of `faces`. On collages, scores are standardised."""
    rng = np.random.default_rng(seed)
    side = search.constellation.side
    faces = mottled(faces, rng)
    on_faces = np.array([search.responses(gray) for gray in faces])
    spreads = on_faces.std((0, 1, 2))
    floors = on_faces.mean((0, 1, 2)) + _FLOOR * spreads

    def taps(responses: np.ndarray) -> np.ndarray:
        windows = sliding_window_view(pooled(responses, floors) / spreads, (side, side), axis=(0, 1))
        return np.moveaxis(windows[..., STEP // 2 :: STEP, STEP // 2 :: STEP], 2, -1)

    positives = np.array([taps(responses)[corner[1], corner[0]] for responses in on_faces])
    shape = positives.shape[1:]
    positives = positives.reshape(len(faces), -1)
    collages = (collage(faces, rng) for _ in range(max(len(faces) // 10, 20)))
    negatives = np.concatenate(
        [taps(search.responses(each))[::7, ::7].reshape(-1, positives.shape[1]) for each in collages]
    )
    scatter = np.cov(negatives.T)
    scatter += scatter.diagonal().mean() * np.eye(len(scatter)) + _FACE_SPREAD * np.cov(positives.T)
    weights = np.linalg.solve(scatter, positives.mean(0) - negatives.mean(0))
    weights /= (negatives @ weights).std()
    return Template(floors, (weights.reshape(shape) / spreads).astype(np.float32), -float(negatives.mean(0) @ weights))
