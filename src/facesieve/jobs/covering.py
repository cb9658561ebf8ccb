"""What `blur` covers: the settings of its search, the scores that count, and the size of a cover.

Photos, video and plans all take these from here.
"""

import copy
from typing import Any

import numpy as np

from facesieve.detector import Detector
from facesieve.geometry.poses import areas_of, move, poses_of
from facesieve.images.hiding import Cover

THRESHOLD = 0.1
"""Tracks are hidden from this score. In photos it depends on the face's size: see `thresholds_of`."""
CANDIDATE_SHARE = 0.3
"""From this share of its threshold, a photo's plan lists a find as a candidate, and does not hide it."""

_THRESHOLD_FOR_AREA = 8  # times the share of the photo that the face's box takes
_HIGHEST_THRESHOLD = 0.5
_LOWEST_THRESHOLD = 0.012
_SMALL_PHOTO = 300_000  # px: a larger one has more room for false finds, so its lowest threshold is higher

_HEAD_WIDTH = 1.7  # in face sizes: hair and ears, and the whole box at any tilt
_HEAD_HEIGHT = 2.1  # in face sizes: hair to chin
_HEAD_RISE = 0.1  # of the head's centre above the face's, in face sizes
_LONGEST_SIDE = 1.2  # of a whole face's box, in face sizes


def cautious_detector(**options: Any) -> Detector:
    """A missed face is a leak: unless `options` say otherwise, take weak faces, small ones, and every tilt."""
    defaults: dict[str, Any] = {
        "threshold": THRESHOLD,
        "max_tilt": 180,
        "thorough": True,
    }
    return Detector(**defaults | {name: value for name, value in options.items() if value is not None})


def with_candidates(detector: Detector) -> Detector:
    """The same detector, which also returns the candidates below its threshold."""
    lenient = copy.copy(detector)
    lenient.threshold = CANDIDATE_SHARE * min(detector.threshold, _LOWEST_THRESHOLD)
    return lenient


def thresholds_of(boxes: np.ndarray, photo_area: float, threshold: float) -> np.ndarray:
    """The score from which each of a photo's (n, 4) boxes is hidden.

    A tiny face scores low for want of pixels, and its cover costs little. A large find that scores low is seldom a
    face, and its cover spoils the photo. Any `threshold` but the default is the caller's own, and holds at every size.
    """
    if threshold != THRESHOLD:
        return np.full(len(boxes), threshold)
    lowest = min(_LOWEST_THRESHOLD * max(photo_area / _SMALL_PHOTO, 1) ** 0.5, THRESHOLD)
    return (_THRESHOLD_FOR_AREA * areas_of(boxes) / photo_area).clip(lowest, _HIGHEST_THRESHOLD)


def covers_of(boxes: np.ndarray, tilts: np.ndarray) -> list[Cover]:
    """An ellipse over the head of each face.

    Args:
        boxes: (n, 4) x0, y0, x1, y1 of the faces, in pixels.
        tilts: (n,) degrees clockwise.
    """
    poses = poses_of(boxes, np.radians(tilts))
    longest_sides = (boxes[:, 2:] - boxes[:, :2]).max(1)
    poses[:, 2] = np.maximum(poses[:, 2], longest_sides / _LONGEST_SIDE)  # a box cut by the border understates its face
    heads = move(poses, np.tile([0, -_HEAD_RISE, 0, 0], (len(poses), 1)))
    return [
        Cover.around((x, y), (_HEAD_WIDTH * size, _HEAD_HEIGHT * size), tilt)
        for (x, y, size, _), tilt in zip(heads.tolist(), tilts.tolist(), strict=True)
    ]
