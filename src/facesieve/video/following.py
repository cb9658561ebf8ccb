"""Detecting and tracking in a clip, with one frame on each core."""

import copy
from collections.abc import Generator, Iterator

from facesieve.detector import Detector
from facesieve.threads import core_count, ordered_map
from facesieve.video.bridging import FrameBoxes, bridge
from facesieve.video.frames import Frame
from facesieve.video.reading import Clip
from facesieve.video.tracking import Observation, TrackedFaces, Tracker, observe


def _observed_frames(clip: Clip, detector: Detector) -> Iterator[tuple[Frame, Observation]]:
    on_one_core = copy.copy(detector)
    on_one_core.threads = 1
    return ordered_map(
        lambda frame: (frame, observe(on_one_core, frame.rgb())), clip.frames(), detector.threads or core_count()
    )


def tracked_frames(clip: Clip, detector: Detector) -> Generator[tuple[Frame, TrackedFaces]]:
    """Every frame with the faces in it that reach the detector's threshold. Weaker ones keep their tracks going."""
    tracker = Tracker(detector)
    for frame, observation in _observed_frames(clip, detector):
        faces = tracker.follow(observation, frame.time)
        is_strong = faces.scores >= detector.threshold
        yield frame, faces if is_strong.all() else faces[is_strong]


def bridged_frames(clip: Clip, detector: Detector) -> Generator[FrameBoxes]:
    """What to hide in every frame. No pixels are held while looking ahead, so painting takes a second `open_clip`."""
    observations = ((frame.time, observation) for frame, observation in _observed_frames(clip, detector))
    yield from bridge(observations, detector.threshold)
