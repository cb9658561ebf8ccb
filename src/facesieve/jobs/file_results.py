"""The faces in one file, page by page or frame by frame, and a copy with them drawn."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from facesieve.detector import Detector
from facesieve.drawing import draw_faces
from facesieve.errors import ImageError
from facesieve.faces import Faces
from facesieve.images.files import UnknownFormatError, decode, each_page, open_image, page_count
from facesieve.jobs.destinations import Destinations
from facesieve.jobs.inputs import is_video, refuse_raw
from facesieve.jobs.running import FILE_ERRORS, cause_of

if TYPE_CHECKING:
    from PIL.Image import Image

    from facesieve.video.canvas import Canvas

_DRAWN_IN_THEIR_OWN_FORMAT = (".jpg", ".jpeg", ".png")


@dataclass(frozen=True)
class Result:
    """The faces in one image, page or frame, or why a file could not be read.

    A file that fails part of the way gives its good pages or frames first, then one result with the `error`.
    """

    image: str
    """The file's path, as it was given or found in its folder."""
    width: int = 0
    """In pixels, as displayed. 0 with an `error`."""
    height: int = 0
    """Likewise."""
    faces: Faces | None = None
    """Best first, and empty if there is no face. None with an `error`."""
    frame: int | None = None
    """From 0, in files with several pages or frames."""
    time: float | None = None
    """Seconds into a video."""
    tracks: np.ndarray | None = None
    """(n,) in a video: a number for each face that stays the same from frame to frame."""
    error: str | None = None
    """Why the file, or the rest of it, could not be read or drawn."""
    notices: tuple[str, ...] = ()
    """On a video's last frame: what was left out, such as a second video stream."""

    def to_dict(self) -> dict[str, Any]:
        """The line that `facesieve detect` prints."""
        if self.faces is None:
            return {"image": self.image, "error": self.error}
        line = {"image": self.image, "frame": self.frame, "time": self.time, "width": self.width, "height": self.height}
        return {key: value for key, value in line.items() if value is not None} | {"faces": self.faces.to_dicts()}


def drawing_ending(path: Path) -> str:
    """What to add to a file's name for its drawn copy, so that any viewer opens it."""
    try:
        with open_image(path) as image:
            if page_count(image) > 1:
                return ".tiff"
        return "" if path.suffix.lower() in _DRAWN_IN_THEIR_OWN_FORMAT else ".jpg"
    except ImageError:
        if not is_video(path):
            return ""
    try:
        from facesieve.video.writing import CONTAINERS
    except FILE_ERRORS:  # the video extra is missing, which reading the file will report
        return ""
    return "" if path.suffix.lower() in CONTAINERS else ".mkv"


def results_of(
    path: Path, name: str, *, for_stills: Detector, for_video: Detector, drawings: Destinations | None = None
) -> Iterable[Result]:
    """An image file's results at once. A video's are made as they are read, so that all cores can take its frames."""
    results: list[Result] = []
    try:
        refuse_raw(path)
        if drawings and drawings.resume and drawings.is_done(path, [drawings.path_for(path, drawing_ending(path))]):
            drawings = None  # the run was stopped between the drawing and its results
        _add_image_results(results, for_stills, path, name, drawings)
    except FILE_ERRORS as error:
        if isinstance(error, UnknownFormatError) and is_video(path):
            return _video_results(for_video, path, name, drawings)
        results.append(Result(name, error=cause_of(error)))
    return results


def _add_image_results(
    results: list[Result], detector: Detector, path: Path, name: str, drawings: Destinations | None
) -> None:
    """Append a result for each page, so that the caller has the pages before a damaged one."""

    def pages(image: Image) -> Iterator[tuple[np.ndarray, Faces]]:
        has_pages = page_count(image) > 1
        for number, each in enumerate(each_page(image)):
            page = decode(each, 1 if drawings else detector.most_shrink)
            if not has_pages:
                image.close()  # frees Pillow's copy of the pixels before the search needs memory
            faces = detector.detect_page(page)
            frame = number if has_pages else None
            results.append(Result(name, width=page.width, height=page.height, faces=faces, frame=frame))
            yield page.pixels, faces

    with open_image(path) as image:
        if drawings:
            from facesieve.images.writing import EditablePage, write_pages  # the encoders would slow every start

            target = drawings.of(path, drawing_ending(path))
            drawn = (EditablePage(draw_faces(pixels, faces), "RGB") for pixels, faces in pages(image))
            write_pages(drawn, target, page_count(image))
            drawings.sign(path, [target])
        else:
            for _ in pages(image):
                pass


def _video_results(detector: Detector, path: Path, name: str, drawings: Destinations | None) -> Iterator[Result]:
    last = None  # held back, since the notices are known only at the end
    notices: list[str] = []
    problem = None
    try:
        from facesieve.video.following import tracked_frames
        from facesieve.video.reading import open_clip

        # The faces wait on disk for the drawing, so that memory stays flat.
        with open_clip(path) as clip, TemporaryFile() if drawings else nullcontext() as spool:
            target = drawings.of(path, drawing_ending(path)) if drawings else None
            for frame, faces in tracked_frames(clip, detector):
                if spool:
                    pickle.dump(faces, spool)
                if last:
                    yield last
                last = Result(
                    name,
                    width=frame.width,
                    height=frame.height,
                    faces=faces,
                    frame=frame.number,
                    time=round(frame.time, 6),
                    tracks=faces.tracks,
                )
            notices = clip.notices
            problem = clip.damage
            if drawings and target and spool:
                notices = _draw_video(path, target, spool, detector.threads)
                drawings.sign(path, [target], failed=bool(problem))
    except FILE_ERRORS as error:
        problem = cause_of(error)
    if last:
        yield replace(last, notices=tuple(notices))
    if problem:
        yield Result(name, error=problem)


def _draw_video(path: Path, target: Path, spool: IO[bytes], threads: int | None) -> list[str]:
    """Copy a video with each frame's faces, pickled one after another in `spool`, drawn on it. Returns notices."""
    from facesieve.video.writing import rewrite

    def paint(canvas: Canvas) -> None:
        if faces := pickle.load(spool):
            canvas.set_rgb(draw_faces(canvas.rgb(), faces, faces.tracks))

    spool.seek(0)
    return rewrite(path, target, paint, threads).notices
