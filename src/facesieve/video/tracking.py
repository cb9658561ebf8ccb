"""Following faces through frames from any source."""

import copy
import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from facesieve.detector import Detector, ImageLike
from facesieve.errors import UsageError
from facesieve.faces import Faces
from facesieve.images.files import read_page
from facesieve.video.association import MAX_GAP, Associator
from facesieve.video.boxes import Box
from facesieve.video.cuts import CutDetector, thumbnail_of

WEAK_SHARE = 0.2
"""Of a detector's threshold: the lowest score that may continue a track."""


@dataclass(frozen=True, eq=False, repr=False)
class TrackedFaces(Faces):
    """`Faces` in one frame, with a track number for each. Their boxes are smoothed over time."""

    tracks: np.ndarray
    """(n,) numbers from 0 that stay with a face from frame to frame, and are never used again."""

    def __getitem__(self, index: int | slice | np.ndarray | list[int]) -> TrackedFaces:
        rows = [index] if isinstance(index, int | np.integer) else index
        return TrackedFaces(**{name: getattr(self, name)[rows] for name in [*_FACE_FIELDS, "tracks"]})

    def __repr__(self) -> str:
        return f"Tracked{super().__repr__()[:-1]}, tracks={self.tracks.tolist()})"

    def to_dicts(self) -> list[dict[str, Any]]:
        """As for `Faces`, with a "track" in each."""
        return [face | {"track": track} for face, track in zip(super().to_dicts(), self.tracks.tolist(), strict=True)]


_FACE_FIELDS = [field.name for field in fields(Faces)]


class Observation(NamedTuple):
    """All that tracking needs of a frame. Unlike tracking itself, these can be made on many threads."""

    faces: Faces
    """Weak ones included."""
    thumbnail: np.ndarray | None
    width: int
    height: int

    @property
    def boxes(self) -> list[Box]:
        return [Box.from_corners(*corners) for corners in self.faces.boxes.tolist()]


def observe(detector: Detector, frame: ImageLike, bgr: bool = False) -> Observation:
    """Detect in one frame, down to the weakest score that may continue a track."""
    lenient = copy.copy(detector)
    lenient.threshold = detector.threshold * WEAK_SHARE
    page = read_page(frame, detector.most_shrink, bgr)
    return Observation(lenient.detect_page(page), thumbnail_of(page.pixels), page.width, page.height)


class Tracker:
    """Finds faces in one frame after another, and gives each a number that stays with it.

    A face must reach the detector's threshold to start a track, and a fifth of it to continue one. A cut between
    shots ends all tracks. Use one tracker for each video, from one thread at a time.

    Args:
        detector: None is `Detector()`.
        frame_rate: frames a second, for frames that come without a time.
        max_gap: seconds for which a face may go unseen and keep its number.

    Example:
        >>> import facesieve
        >>> from skimage import data
        >>> tracker = facesieve.Tracker(facesieve.Detector())
        >>> [tracker.update(data.astronaut()[:256, shift:][:, :400]).tracks.tolist() for shift in (0, 5, 10)]
        [[0], [0], [0]]
    """

    def __init__(self, detector: Detector | None = None, frame_rate: float = 30, max_gap: float = MAX_GAP) -> None:
        if not 0 < frame_rate < math.inf:
            raise UsageError(f"frame_rate is in frames a second and must be above 0, not {frame_rate}")
        if not 0 <= max_gap < math.inf:
            raise UsageError(f"max_gap is in seconds and must be 0 or more, not {max_gap}")
        if not (detector is None or isinstance(detector, Detector)):
            raise UsageError(f"detector must be a facesieve.Detector, not a {type(detector).__name__}")
        self.detector = detector or Detector()
        self._interval = 1 / frame_rate
        self._associator = Associator(self.detector.threshold, self.detector.threshold, max_gap)
        self._cuts = CutDetector()
        self._time: float | None = None

    def update(self, frame: ImageLike, bgr: bool = False, time: float | None = None) -> TrackedFaces:
        """The faces in the next frame, best first. One that goes unseen is left out until it is seen again.

        Args:
            frame: anything that `Detector.detect` takes.
            bgr: the array's channels are in OpenCV's order.
            time: when the frame was taken, in seconds on any clock. None is 1 / `frame_rate` after the last one. A
                time before the last one ends all tracks, as when a player is wound back.

        Returns:
            `Faces`, with (n,) track numbers as `tracks`.

        Raises:
            ImageError: the frame cannot be read.
        """
        return self.follow(observe(self.detector, frame, bgr), time)

    def follow(self, observation: Observation, time: float | None = None) -> TrackedFaces:
        """As `update`, for a frame that has been through `observe`."""
        if time is None:
            time = 0.0 if self._time is None else self._time + self._interval
        elif not math.isfinite(time):
            raise UsageError(f"time must be a number of seconds, not {time}")
        if self._cuts.is_cut(observation.thumbnail) or (self._time is not None and time < self._time):
            self._associator.end_tracks()
        self._time = time

        faces = observation.faces
        tracks = self._associator.update(observation.boxes, faces.scores.tolist(), time)
        if len(tracks) < len(faces):
            faces = faces[np.array(list(tracks), int)]
        boxes = np.array([track.motion.box.corners for track in tracks.values()]).reshape(-1, 4)
        np.minimum(np.maximum(boxes, 0, out=boxes), (observation.width, observation.height) * 2, out=boxes)
        columns = {name: getattr(faces, name) for name in _FACE_FIELDS} | {"boxes": boxes}
        return TrackedFaces(**columns, tracks=np.array([track.number for track in tracks.values()], int))
