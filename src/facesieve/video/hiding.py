"""Rewriting a video with its heads hidden."""

from pathlib import Path
from typing import Any

import numpy as np

from facesieve.detector import Detector
from facesieve.errors import ImageError
from facesieve.images.hiding import Hider, heads_of
from facesieve.outputs import whole_file
from facesieve.progress import track
from facesieve.video.reading import Video, av, displayed, open_video
from facesieve.video.tracking import fill_gaps

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_PLANAR = ("yuv420p", "yuvj420p", "yuv422p", "yuv444p", "yuv420p10le", "yuv422p10le", "yuv444p10le")


def _add_picture_stream(out: Any, video: Video, first: av.VideoFrame, threads: int | None) -> Any:
    webm = out.format.name == "webm"
    options = {"crf": "28", "b": "0", "cpu-used": "5"} if webm else {"crf": "18", "preset": "veryfast"}
    stream = out.add_stream("libvpx-vp9" if webm else "libx264", video.stream.guessed_rate or 25, options)
    codec = stream.codec_context
    codec.width, codec.height = first.width, first.height
    codec.pix_fmt = first.format.name if first.format.name in _PLANAR else "yuv420p"
    if first.width % 2 or first.height % 2:  # halved colour planes need even sides
        codec.pix_fmt = "yuv444p"
    stream.time_base = codec.time_base = video.stream.time_base  # so that every timestamp stays exact
    codec.thread_type, codec.thread_count = "AUTO", threads or 0
    if first.format.name.startswith("yuv"):
        for name in ("color_range", "color_primaries", "color_trc", "colorspace"):
            setattr(codec, name, getattr(video.stream.codec_context, name))
    if video.stream.sample_aspect_ratio:
        codec.sample_aspect_ratio = video.stream.sample_aspect_ratio
    if video.matrix:
        stream.set_display_matrix(video.matrix)
    return stream


def _hidden(
    frame: av.VideoFrame, codec: Any, matrix: list[int] | None, hider: Hider, heads: np.ndarray
) -> av.VideoFrame:
    """A new frame, so that no side data follows. Its own planes are painted: the rest never passes through RGB."""
    size = np.array(displayed(np.empty((frame.height, frame.width, 0)), matrix).shape[1::-1])
    source = frame.reformat(codec.width, codec.height, codec.pix_fmt)
    result = av.VideoFrame(codec.width, codec.height, codec.pix_fmt)
    dtype = np.uint16 if codec.pix_fmt.endswith("10le") else np.uint8
    for planes in zip(source.planes, result.planes, strict=True):
        old, new = (
            np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width] for plane in planes
        )
        new[:] = old
        shown = displayed(new, matrix)
        hider.hide(shown, heads, tuple(shown.shape[1::-1] / size))
    result.pts, result.time_base, result.duration = frame.pts, frame.time_base, frame.duration
    return result


def hide_in_video(source: Path, target: Path, detector: Detector, hider: Hider, progress: bool) -> int:
    """Write `target` with the picture and every audio track, and return how many tracks of faces were hidden.

    Subtitles, data tracks, cover pictures and tags are left out: drones and phones put their position there.
    """
    if target.suffix.lower() not in CONTAINERS:
        raise ImageError(f"cannot write a video as {target.name}; end it in one of {', '.join(CONTAINERS)}")
    with open_video(source) as probe:  # the orientation comes with the first frame, and the header needs it
        first = next(probe.frames())
    with (
        open_video(source) as video,
        whole_file(target) as partial,
        av.open(str(partial.absolute()), "w", CONTAINERS[target.suffix.lower()]) as out,
    ):
        video.matrix = probe.matrix
        picture, sounds = _add_picture_stream(out, video, first, detector.threads), {}
        for sound in video.container.streams.audio:
            try:
                sounds[sound.index] = copy = out.add_stream_from_template(sound)
            except ValueError as error:
                raise ImageError(f"{target.name} cannot hold its sound ({error}); end it in .mkv") from error
            copy.metadata.update({key: value for key, value in sound.metadata.items() if key == "language"})
            copy.disposition = sound.disposition

        def pass_sound(packet: Any) -> None:
            if packet.stream.index in sounds:
                packet.stream = sounds[packet.stream.index]
                out.mux(packet)

        tracks = 0
        seen = (
            (each, dict(zip(each.tracks.tolist(), heads_of(each.faces), strict=True)))
            for each in video.tracked_frames(detector, pass_sound)
        )
        for each, heads in track(fill_gaps(seen), source.name, video.stream.frames or None, progress):
            out.mux(picture.encode(_hidden(each.frame, picture.codec_context, video.matrix, hider, heads)))
            tracks = max(tracks, each.tracks.max(initial=-1) + 1)
        out.mux(picture.encode())
    return int(tracks)
