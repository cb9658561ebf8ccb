"""Opening a clip and decoding its frames."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from facesieve.errors import ImageError
from facesieve.images.arrays import check_size
from facesieve.video.clock import FrameClock
from facesieve.video.deinterlacing import Deinterlacer, TimedPicture
from facesieve.video.demuxing import Demuxer, is_cover_picture, open_demuxer
from facesieve.video.ffmpeg import av
from facesieve.video.frames import Frame, Orientation
from facesieve.video.side_data import Projection


@contextmanager
def open_clip(path: str | os.PathLike[str], threads: int = 1) -> Iterator[Clip]:
    """Open a video file for one pass over its frames.

    Args:
        path: the file.
        threads: how many cores may decode.

    Raises:
        ImageError: it is not a video, or none of its frames can be decoded.
    """
    with open_demuxer(path) as demuxer:
        yield Clip(demuxer, threads)


class Clip:
    """An open video file. Get one from `open_clip`.

    Attributes:
        width, height: pixels, as displayed.
        frame_rate: the usual frames a second. Each frame has its own time.
        frame_count: an estimate from the header, if it allows one.
        notices: sentences on what the file holds and is not read.
        first: the first frame.
        origin: the time on the file's own clock, in seconds, from which the frames' times count.
    """

    def __init__(self, demuxer: Demuxer, threads: int) -> None:
        self._demuxer = demuxer
        self.container = demuxer.container
        self.stream = demuxer.stream
        decoder = self.stream.codec_context
        check_size(decoder.width or 1, decoder.height or 1)
        decoder.thread_type = "AUTO"
        decoder.thread_count = threads
        self.side_data: dict[str, bytes] = decoder.coded_side_data
        self.frame_rate = demuxer.frame_rate
        self.frame_count = round((self.container.duration or 0) / av.time_base * self.frame_rate) or None
        self.notices = [
            f"its video stream {each.index} was left out; only the main one, stream {self.stream.index}, is read"
            for each in self.container.streams.video
            if each.index != self.stream.index and not is_cover_picture(each)
        ]
        self._clock = FrameClock(self.stream, self.frame_rate)
        self.damage_log = demuxer.damage_log
        self._deinterlacer = Deinterlacer()

        # The size and orientation are sure only once a frame is decoded, so read that far now.
        rest = self._decode()
        read_ahead = []
        for item in rest:
            read_ahead.append(item)
            if isinstance(item, TimedPicture):
                break
        else:
            raise ImageError("the video is damaged or cut off: none of its frames can be decoded")
        self._items = chain(read_ahead, rest)
        self.origin = self._start_time(item.time)
        self.first = Frame(0, item.time - self.origin, item.picture, Orientation.of(item.picture))
        self.width = self.first.width
        self.height = self.first.height

    @property
    def is_panorama(self) -> bool:
        """Whether the left and right edges of the frames meet, as in 360-degree video."""
        projection = Projection.of(self.side_data)
        return projection is not None and projection.wraps_around

    @property
    def was_deinterlaced(self) -> bool:
        return self._deinterlacer.was_used

    @property
    def damage(self) -> str | None:
        """A sentence, if any of what has been read so far was damaged."""
        if self.damage_log.first_time is None:
            return None
        time = max(self.damage_log.first_time - self.origin, 0)
        return f"the video is damaged, first near {time:.1f} seconds: some of it is missing or garbled"

    def frames(self) -> Iterator[Frame]:
        """Every frame that can be decoded, in order.

        Raises:
            ImageError: after the last frame, if the file is cut off.
        """
        return (item for item in self.frames_and_sound() if isinstance(item, Frame))

    def frames_and_sound(self) -> Iterator[Frame | av.Packet]:
        """As `frames`, with the packets of the sound tracks in between. Those are on the file's own clock."""
        number = 0
        for item in self._items:
            if isinstance(item, TimedPicture):
                yield self._frame(number, item)
                number += 1
            else:
                yield item
        self.damage_log.check_end()

    def frames_from(self, time: float) -> Iterator[Frame]:
        """Seek to a keyframe near `time` seconds, mostly the one before, and decode on. Numbers count from there."""
        self._demuxer.seek(time + self.origin)
        self._clock.restart()
        self._deinterlacer = Deinterlacer()
        pictures = (item for item in self._decode() if isinstance(item, TimedPicture))
        return (self._frame(number, item) for number, item in enumerate(pictures))

    def _decode(self) -> Iterator[TimedPicture | av.Packet]:
        """Pictures for the video's packets; other packets pass through."""
        started = False
        for packet in chain(self._demuxer.packets(), [None]):  # None drains the decoder
            if packet is not None and packet.stream_index != self.stream.index:
                yield packet
                continue
            # A recording may start between keyframes. What comes before the first is no damage, and no picture.
            try:
                pictures = self.stream.codec_context.decode(packet)
            except av.FFmpegError:
                pictures = []
                if started or packet is None or packet.is_keyframe:
                    self.damage_log.record()
            for picture in pictures:
                started = True
                if picture.is_corrupt or picture.decode_error_flags:
                    self.damage_log.record()
                for time, ready in self._deinterlacer.push(self._clock.time_of(picture), picture):
                    yield TimedPicture(time, self._cropped(ready))
        for time, ready in self._deinterlacer.flush():
            yield TimedPicture(time, self._cropped(ready))

    def _cropped(self, picture: av.VideoFrame) -> av.VideoFrame:
        """Without the borders that the container hides (QuickTime's clean aperture, Matroska's pixel crop)."""
        if borders := self.side_data.get("frame_cropping"):
            top, bottom, left, right = struct.unpack_from("<4I", borders)
            if left + right < picture.width and top + bottom < picture.height:
                picture.crop_top = top
                picture.crop_bottom = bottom
                picture.crop_left = left
                picture.crop_right = right
                picture.apply_cropping(unaligned=True)
        return picture

    def _frame(self, number: int, item: TimedPicture) -> Frame:
        size = self.first.picture.width, self.first.picture.height
        picture = item.picture
        if (picture.width, picture.height) != size:  # as in a recorded call, or joined clips
            picture = picture.reformat(*size, threads=1)
        return Frame(number, item.time - self.origin, picture, self.first.orientation)

    def _start_time(self, first_frame: float) -> float:
        """When the picture or the sound starts, whichever is first. Sound before zero only primes its decoder."""
        sounds = [each for each in self.container.streams.audio if each.start_time is not None]
        return min([first_frame, *(max(each.start_time * float(each.time_base), 0) for each in sounds)])
