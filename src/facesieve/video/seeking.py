"""Getting frames by number, without decoding all that come before."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from facesieve.errors import UsageError
from facesieve.video.clock import FrameClock
from facesieve.video.demuxing import open_demuxer
from facesieve.video.ffmpeg import av
from facesieve.video.frames import Frame
from facesieve.video.reading import Clip, open_clip

_NEAR = 12  # frames ahead that are quicker to decode than to seek to
_CHECKED_FRAMES = 12  # decoded to confirm that packets and frames correspond
_SAME_TIME = 1e-4  # seconds
_SEEK_MARGINS = (0.0, 1.0, 10.0)  # seconds before the keyframe, tried in turn: some containers seek only roughly


class _Index(NamedTuple):
    times: np.ndarray
    """Seconds, of every frame."""
    keyframes: np.ndarray
    """Their numbers, from 0."""

    def keyframe_before(self, number: int) -> int:
        return int(self.keyframes[self.keyframes.searchsorted(number, "right") - 1])


def _index_of(path: str | os.PathLike[str]) -> _Index | None:
    """From the packets alone. None where they do not tell the frames' numbers, as in joined or damaged clips."""
    with open_clip(path) as clip:
        first_times = [frame.time for frame in islice(clip.frames(), _CHECKED_FRAMES)]
    with open_demuxer(path) as demuxer:
        clock = FrameClock(demuxer.stream, demuxer.frame_rate)
        packets = [
            (clock.stamp_of(packet), packet.is_keyframe)
            for packet in demuxer.packets()
            if packet.stream_index == demuxer.stream.index and not packet.is_discard
        ]
        if demuxer.splicer.offset or demuxer.damage_log.first_time is not None:
            return None
        if any(stamp is None for stamp, _ in packets):
            return None
        times = np.array([stamp for stamp, _ in packets]) * float(demuxer.stream.time_base) - clip.origin
    keyframe_times = times[[is_keyframe for _, is_keyframe in packets]]
    times = np.sort(times[times > first_times[0] - _SAME_TIME])
    if (np.diff(times) < _SAME_TIME).any():
        return None
    for candidate in (times, times[::2]):  # interlaced H.264 may have a packet for each field
        start = candidate[: len(first_times)]
        if len(start) == len(first_times) and np.allclose(start, first_times, rtol=0, atol=_SAME_TIME):
            return _Index(candidate, np.union1d([0], candidate.searchsorted(keyframe_times - _SAME_TIME)))
    return None


class FrameReader:
    """The frames of one clip, in any order. Threads may share it. Close it, or use it in a `with` block.

    Raises:
        ImageError: the clip cannot be read.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._files = ExitStack()
        self._index: _Index | None = None
        self._is_indexed = False
        self._clip: Clip
        self._current: Frame
        self._following: Iterator[Frame]
        self._rewind()

    def frame(self, number: int) -> Frame:
        """The frame with this number, as `Clip.frames` counts them.

        Raises:
            UsageError: there is no such frame.
        """
        if number < 0:
            raise UsageError(f"frames are numbered from 0, so there is no frame {number}")
        with self._lock:
            if not 0 <= number - self._current.number <= _NEAR:
                self._move_before(number)
            while self._current.number < number:
                following = next(self._following, None)
                if following is None:
                    raise UsageError(f"there is no frame {number}: the last is {self._current.number}")
                self._current = following
            return self._current

    def close(self) -> None:
        with self._lock:
            self._files.close()

    def __enter__(self) -> FrameReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rewind(self) -> None:
        self._files.close()
        self._clip = self._files.enter_context(open_clip(self._path))
        self._following = self._clip.frames()
        self._current = next(self._following)

    def _move_before(self, number: int) -> None:
        """Make the current frame this one, or one as shortly before it as can be reached."""
        if not self._is_indexed:
            self._index = _index_of(self._path)
            self._is_indexed = True
        keyframe = self._index.keyframe_before(min(number, len(self._index.times) - 1)) if self._index else 0
        if keyframe <= self._current.number <= number:
            return
        if not (self._index and keyframe and self._seek(self._index, keyframe)):
            self._rewind()

    def _seek(self, index: _Index, keyframe: int) -> bool:
        time = index.times[keyframe]
        for margin in _SEEK_MARGINS:
            try:
                frames = self._clip.frames_from(max(time - margin, 0))
            except av.FFmpegError:
                return False
            found = next((frame for frame in frames if frame.time > time - _SAME_TIME), None)
            if found and found.time < time + _SAME_TIME:
                self._current = replace(found, number=keyframe)
                self._following = (replace(frame, number=number) for number, frame in enumerate(frames, keyframe + 1))
                return True
        return False


def read_frame(path: str | os.PathLike[str], number: int) -> Frame:
    """One frame of a clip, by its number from 0. For several, keep a `FrameReader`."""
    with FrameReader(path) as reader:
        return reader.frame(number)
