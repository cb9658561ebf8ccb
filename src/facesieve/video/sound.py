"""Carrying sound tracks into an output: unchanged where the container can hold them, else transcoded."""

import io
import math
from fractions import Fraction
from typing import Any

from facesieve.video.clock import shift_packet
from facesieve.video.ffmpeg import av
from facesieve.video.filters import Filter
from facesieve.video.reading import Clip

_PRIMING_SAMPLES = 2112  # the most that AAC encoders put before the sound; its decoder needs them to start cleanly
_BITS_PER_CHANNEL = 96_000  # a second, at 48 kHz
_USUAL_RATE = 48_000
# By number of channels: layouts that both AAC and Opus take. Sound with more channels is mixed down to the last.
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")


class CopiedTrack:
    """A sound track whose packets go into the output as they are."""

    def __init__(self, output: Any, source: Any) -> None:
        self._output = output
        self.stream = output.add_stream_from_template(source)
        decoder = source.codec_context
        self._priming = 0 if decoder.name.startswith("pcm") else _PRIMING_SAMPLES / decoder.sample_rate
        if decoder.initial_padding > _PRIMING_SAMPLES:  # an edit list's, over sound that will not be there
            self.stream.codec_context.initial_padding = 0
        self._least_step = math.ceil(1 / (decoder.sample_rate * float(source.time_base)) - 1e-9)  # ticks: one sample
        self._last_stamp: int | None = None

    def write(self, packet: av.Packet) -> None:
        stamp = packet.pts if packet.dts is None else packet.dts
        if stamp is None:
            stamp = 0 if self._last_stamp is None else self._last_stamp + (packet.duration or 1)
        # An edit list only hides what the owner cut away. It must not be in the file at all.
        is_priming = -self._priming <= stamp * float(packet.time_base) < 0 and (self._last_stamp or 0) <= 0
        if packet.is_discard and not is_priming:
            return
        if self._last_stamp is not None:
            stamp = max(stamp, self._last_stamp + self._least_step)
        self._last_stamp = packet.pts = packet.dts = stamp
        packet.stream = self.stream
        self._output.mux(packet)

    def finish(self) -> None:
        """Nothing is held back."""


class TranscodedTrack:
    """A sound track that is decoded, and encoded again as AAC, or as Opus in WebM."""

    def __init__(self, output: Any, source: Any, clip: Clip) -> None:
        self._output = output
        self._damage_log = clip.damage_log
        self._decoder = source.codec_context
        encoder = av.Codec("libopus" if output.format.name == "webm" else "aac", "w")
        rate = self._decoder.sample_rate if self._decoder.sample_rate in (encoder.audio_rates or ()) else _USUAL_RATE
        channels = min(self._decoder.channels, len(_LAYOUTS))
        self.stream = output.add_stream(encoder.name, rate, layout=_LAYOUTS[channels - 1])
        self.stream.codec_context.bit_rate = _BITS_PER_CHANNEL * channels * min(2 * rate, _USUAL_RATE) // _USUAL_RATE
        self._tick = source.time_base
        self._filter: Filter | None = None
        self._has_started = False

    def write(self, packet: av.Packet | None) -> None:
        try:
            frames = self._decoder.decode(packet)  # the decoder leaves out what an edit list hides
        except av.FFmpegError:
            if self._has_started:  # a recording may start in the middle of a packet
                self._damage_log.record()
            return
        for frame in frames:
            self._has_started = True
            source = (
                f"time_base={self._tick.numerator}/{self._tick.denominator}:sample_rate={frame.sample_rate}"
                f":sample_fmt={frame.format.name}:channel_layout={frame.layout.name}"
            )
            if self._filter is None or self._filter.source != source:  # a broadcast may change its channels
                self._drain_filter()
                self._filter = Filter("abuffer", source, self._steps())
            self._encode(self._filter.push(frame))

    def finish(self) -> None:
        self.write(None)
        self._drain_filter()
        self._output.mux(self.stream.encode())

    def _steps(self) -> list[str]:
        """Resampling with `async` fills gaps with silence and trims overlaps, which keeps the sound in step."""
        codec = self.stream.codec_context
        wanted = f"sample_fmts={codec.format.name}:sample_rates={codec.sample_rate}:channel_layouts={codec.layout.name}"
        return ["aresample=async=1", f"aformat={wanted}", "abuffersink"]

    def _drain_filter(self) -> None:
        if self._filter:
            self._encode(self._filter.push(None))

    def _encode(self, frames: list[av.AudioFrame]) -> None:
        for frame in frames:
            frame.time_base = Fraction(1, frame.sample_rate)
            self._output.mux(self.stream.encode(frame))


def _can_hold(container_format: str, source: Any) -> bool:
    """Found by trying, since a muxer's list of codecs has some that it then refuses."""
    try:
        with av.open(io.BytesIO(), "w", container_format) as trial:
            trial.add_stream_from_template(source)
            trial.start_encoding()
    except ValueError, av.FFmpegError:
        return False
    return True


class SoundWriter:
    """All sound tracks of an output.

    Attributes:
        notices: sentences on the tracks that were transcoded or left out.
    """

    def __init__(self, output: Any, clip: Clip) -> None:
        self._origin = clip.origin
        self._tracks: dict[int, CopiedTrack | TranscodedTrack] = {}
        self.notices: list[str] = []
        for number, source in enumerate(clip.container.streams.audio, 1):
            decoder = source.codec_context
            if decoder is None or not decoder.sample_rate or not decoder.channels:
                self.notices.append(f"its sound track {number} cannot be decoded, and was left out")
                continue
            track: CopiedTrack | TranscodedTrack
            if _can_hold(output.format.name, source):
                track = CopiedTrack(output, source)
            else:
                track = TranscodedTrack(output, source, clip)
                change = f"from {decoder.codec.canonical_name} to {track.stream.codec_context.codec.canonical_name}"
                self.notices.append(f"its sound track {number} was converted {change}, to fit the container")
            track.stream.metadata.clear()
            if source.language:
                track.stream.metadata["language"] = source.language
            track.stream.disposition = source.disposition
            self._tracks[source.index] = track

    def write(self, packet: av.Packet) -> None:
        """Take the next packet of any sound track, on the clock of the source."""
        if track := self._tracks.get(packet.stream_index):
            shift_packet(packet, -self._origin)
            track.write(packet)

    def finish(self) -> None:
        for track in self._tracks.values():
            track.finish()
