"""Video frames as they are displayed, with their faces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facesieve.detector import Detector
from facesieve.errors import ImageError
from facesieve.extras import needs_extra
from facesieve.faces import Faces
from facesieve.geometry.poses import poses_of
from facesieve.images.arrays import check_size
from facesieve.jobs.running import on_cores
from facesieve.video.tracking import Tracker

with needs_extra("video"):
    import av
    from av.video.reformatter import VideoReformatter

# Only real containers: FFmpeg also opens playlists, which would make it read other files, or the network.
_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg"


class SeenFrame(NamedTuple):
    frame: av.VideoFrame
    size: tuple[int, int]
    time: float
    faces: Faces
    tracks: np.ndarray


def display_matrix(frame: av.VideoFrame) -> list[int] | None:
    """FFmpeg's nine numbers that turn or mirror the frame for display."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return None if data is None else np.frombuffer(bytes(data), np.int32).tolist()


def displayed(samples: np.ndarray, matrix: list[int] | None) -> np.ndarray:
    """A view of stored samples as a player shows them. Writing to it writes to them."""
    if matrix is None:
        return samples
    a, b, _, c, d = matrix[:5]
    if abs(b) > abs(a):
        samples, a, d = samples.swapaxes(0, 1), c, b
    return samples[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


class Video:
    """An open file, and its main video stream."""

    def __init__(self, container: Any) -> None:
        pictures = [each for each in container.streams.video if not each.disposition & each.disposition.attached_pic]
        if not pictures or pictures[0].codec_context is None:
            raise ImageError("it holds no video that can be decoded")
        self.container, self.stream = container, pictures[0]
        self.matrix: list[int] | None = None
        check_size(self.stream.codec_context.width or 1, self.stream.codec_context.height or 1)

    def frames(self, on_other_packet: Callable[[Any], None] | None = None) -> Iterator[av.VideoFrame]:
        """Every frame, with a timestamp. Raises if the file ends before it says that it does."""
        end, count = 0.0, 0
        for packet in self.container.demux():
            if packet.pts is not None:
                end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index != self.stream.index:
                if on_other_packet and packet.size:
                    on_other_packet(packet)
                continue
            for frame in packet.decode():
                if not count:
                    self.matrix = display_matrix(frame)
                if frame.pts is None:
                    frame.pts = round(count / (self.stream.guessed_rate or 25) / self.stream.time_base)
                frame.time_base = self.stream.time_base
                count += 1
                yield frame
        promised = (self.container.duration or 0) / av.time_base
        if not count or end < promised - max(0.5, 2 * promised / count):
            raise ImageError(f"the video is cut off after {end:.1f} of {promised:.1f} seconds")

    def tracked_frames(
        self, detector: Detector, on_other_packet: Callable[[Any], None] | None = None
    ) -> Iterator[SeenFrame]:
        """Every frame with its faces, one frame a core."""
        tracker = Tracker()

        def look(detector: Detector, frame: av.VideoFrame) -> tuple[av.VideoFrame, tuple[int, int], Faces]:
            rgb = displayed(VideoReformatter().reformat(frame, format="rgb24").to_ndarray(), self.matrix)
            return frame, (rgb.shape[1], rgb.shape[0]), detector.detect(rgb)

        for frame, size, faces in on_cores(look, detector, self.frames(on_other_packet)):
            yield SeenFrame(
                frame, size, frame.time or 0.0, faces, tracker.update(poses_of(faces.boxes, np.radians(faces.tilts)))
            )


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """FFmpeg's errors, here and in the block, come out as `ImageError`."""
    try:
        # An open file, not a name: FFmpeg would take a name such as "http:a.mp4" for an address.
        with (
            open(path, "rb") as file,
            av.open(file, "r", container_options={"format_whitelist": _DEMUXERS}) as container,
        ):
            yield Video(container)
    except av.FFmpegError as error:
        raise ImageError(f"the video is damaged, cut off or of an unknown kind: {error.strerror}") from error
