"""Writing a copy of one photo or clip with its covers painted: the second of `blur`'s two steps."""

from pathlib import Path
from typing import TYPE_CHECKING

from facesieve.errors import ImageError
from facesieve.images.hiding import Cover, Hider
from facesieve.images.writing import EditablePage, ending_for, rewrite_image
from facesieve.jobs.inputs import is_video
from facesieve.jobs.running import Outcome
from facesieve.plans.records import PlannedFile, Timeline

if TYPE_CHECKING:
    from facesieve.video.canvas import Canvas


def output_ending(source: Path) -> str:
    """What the output's name gets added, where the input's suffix does not name a format that can be written."""
    if not is_video(source):
        return ending_for(source)
    try:
        from facesieve.video.writing import CONTAINERS
    except ImportError:  # reading the file fails too, and names the extra
        return ""
    return "" if source.suffix.lower() in CONTAINERS else ".mkv"


def check_video_target(target: Path) -> None:
    """Raise `ImageError` if no video can be written there, which is better known before the search than after."""
    from facesieve.video.writing import CONTAINERS

    if target.suffix.lower() not in CONTAINERS:
        raise ImageError(f"cannot write a video as {target.name}; end it in one of {', '.join(CONTAINERS)}")


def render_planned(
    source: Path, target: Path, hider: Hider, file: PlannedFile, *, threads: int | None, progress: bool
) -> Outcome:
    """Paint the covers of `file`. The caller counts the faces."""
    timeline = Timeline(file.covers)

    def covers_at(frame: int, width: int, height: int) -> list[Cover]:
        # The digest matched, so only an edit of the plan or another decoder leads to these errors.
        if frame == 0 and (width, height) != (file.width, file.height):
            raise ImageError(f"it is {width} by {height} pixels, and the plan says {file.width} by {file.height}")
        if frame >= file.frames:
            raise ImageError(f"it has more frames than the plan's {file.frames}; plan it again")
        return timeline.at(frame)

    def paint_page(number: int, page: EditablePage) -> None:
        height, width = page.samples.shape[:2]
        hider.hide(page.samples, covers_at(number, width, height), wraps=file.wraps)

    def paint_frame(canvas: Canvas) -> None:
        if covers := covers_at(canvas.number, canvas.width, canvas.height):
            y, u, v = canvas.planes()
            hider.hide(y.samples, covers, y.scale, file.wraps)
            hider.hide_in_planes([u.samples, v.samples], covers, u.scale, file.wraps)

    if file.kind == "image":
        return Outcome(source, [target], 0, notices=tuple(rewrite_image(source, target, paint_page)))

    from facesieve.video.writing import rewrite

    result = rewrite(source, target, paint_frame, threads=threads, progress=progress)
    damage = result.damage
    if result.frames < file.frames:
        damage = f"it has {result.frames} frames and the plan {file.frames}, so the covers may be late; plan it again"
    return Outcome(source, [target], 0, damage, tuple(result.notices))
