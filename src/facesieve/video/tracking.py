"""Following faces from frame to frame, and filling the frames in which the detector lost them."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from facesieve.geometry.poses import wrap

T = TypeVar("T")

GAP = 15
"""Frames for which a track outlives its last sighting, and is taken to precede its first."""
_HOLD = 8  # frames for which the cover stays at a track's end
_GROWTH = 0.02  # of that cover, a frame, as the face may have moved on


class Tracker:
    """Gives each face the number of the nearest recent face of about its size."""

    def __init__(self) -> None:
        self._numbers, self._ages, self._poses = np.zeros(0, int), np.zeros(0, int), np.zeros((0, 4))
        self._next = 0

    def update(self, poses: np.ndarray) -> np.ndarray:
        """The track numbers of the next frame's (n, 4) poses."""
        old = self._poses
        moved = np.hypot(poses[:, 0, None] - old[:, 0], poses[:, 1, None] - old[:, 1]) / old[:, 2]
        costs = moved / (1 + 0.15 * self._ages) + np.abs(np.log(poses[:, 2, None] / old[:, 2]))
        numbers, free = np.full(len(poses), -1), np.ones(len(old), bool)
        pairs = np.argwhere(costs < 1)
        for new, known in pairs[np.argsort((costs + 0.05 * self._ages)[costs < 1])].tolist():
            if numbers[new] < 0 and free[known]:
                numbers[new], free[known] = self._numbers[known], False
        unseen = np.flatnonzero(numbers < 0)
        numbers[unseen] = self._next + np.arange(len(unseen))
        self._next += len(unseen)
        waiting = free & (self._ages < GAP)
        self._numbers = np.concatenate([numbers, self._numbers[waiting]])
        self._ages = np.concatenate([np.zeros(len(poses), int), self._ages[waiting] + 1])
        self._poses = np.concatenate([poses, old[waiting]])
        return numbers


def fill_gaps(frames: Iterable[tuple[T, dict[int, np.ndarray]]]) -> Iterator[tuple[T, np.ndarray]]:
    """For frames with poses by track: each frame with those poses, and those of tracks seen shortly before or after.

    Only `GAP` frames are held at a time.
    """
    past: deque[dict[int, np.ndarray]] = deque(maxlen=GAP)
    coming: deque[tuple[T, dict[int, np.ndarray]]] = deque()

    def release() -> tuple[T, np.ndarray]:
        frame, seen = coming.popleft()
        before, after = _nearest(reversed(past)), _nearest(poses for _, poses in coming)
        poses = list(seen.values())
        for track in sorted((before.keys() | after.keys()) - seen.keys()):
            ends = [side[track] for side in (before, after) if track in side]
            if len(ends) == 2:
                (since, start), (until, end) = ends
                change = np.append(end[:3] - start[:3], wrap(end[3] - start[3]))
                poses.append((start + change * since / (since + until)) * (1, 1, 1 + _GROWTH * min(since, until), 1))
            elif ends[0][0] <= _HOLD:
                poses.append(ends[0][1] * (1, 1, 1 + _GROWTH * ends[0][0], 1))
        past.append(seen)
        return frame, np.array(poses).reshape(-1, 4)

    for item in frames:
        coming.append(item)
        if len(coming) > GAP:
            yield release()
    while coming:
        yield release()


def _nearest(frames: Iterable[dict[int, np.ndarray]]) -> dict[int, tuple[int, np.ndarray]]:
    """For each track, how many frames away it first appears, and its pose there."""
    found: dict[int, tuple[int, np.ndarray]] = {}
    for distance, poses in enumerate(frames, 1):
        for track in poses.keys() - found.keys():
            found[track] = distance, poses[track]
    return found
