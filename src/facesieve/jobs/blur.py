"""Hiding the faces in photos and video, as they are found or as a plan lists them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facesieve.detector import Detector, ImageLike
from facesieve.errors import PlanError, UsageError
from facesieve.faces import Faces
from facesieve.images.colour import read_shown_page
from facesieve.images.files import Page
from facesieve.images.hiding import Cover, Hider
from facesieve.images.writing import EditablePage, rewrite_image
from facesieve.jobs.destinations import Destinations
from facesieve.jobs.inputs import Inputs, as_paths, is_video
from facesieve.jobs.planner import Planner, Region, check_cover_scale, chosen_detector
from facesieve.jobs.rendering import check_video_target, output_ending, render_planned
from facesieve.jobs.running import Outcome, Outcomes, report_path, run_job, with_threads
from facesieve.outputs import refuse_to_overwrite, write_table
from facesieve.plans.reading import read_plan
from facesieve.plans.records import PlannedCover, Tally, Timeline

type _Render = Callable[[Path, Path, int | None], tuple[Outcome, Tally]]
"""Writes one output, given the source, the target and the number of threads."""

_REPORT_COLUMNS = ("input", "output", "status", "hidden", "kept", "candidates", "error", "notices")


def blur(
    image: ImageLike,
    *,
    method: str = "blur",
    keep: Sequence[Region] = (),
    cover_scale: float = 1.0,
    faces: Faces | ArrayLike | None = None,
    detector: Detector | None = None,
    bgr: bool = False,
    **options: Any,
) -> np.ndarray:
    """A copy of an image with its faces hidden.

    Args:
        image: anything that `Detector.detect` takes.
        method: "blur", "pixelate" or "fill".
        keep: regions (x0, y0, x1, y1) in pixels. A face that lies mostly in one gets no cover.
        cover_scale: makes each cover this many times as wide and as high.
        faces: hide these, whatever their scores, and detect nothing: a `Faces`, or (n, 4) boxes of upright faces.
        detector: find the faces with this, as it is set.
        bgr: an array's channels are in OpenCV's order.
        options: those of `Detector`. The defaults here take weak faces, small ones and any tilt.

    Returns:
        For an array, one of the same type and channels. For anything else, (height, width, 3) RGB bytes.

    Example:
        >>> faces = facesieve.detect("photo.jpg")
        >>> pixels = facesieve.blur("photo.jpg", faces=faces[1:], method="pixelate")  # all but the clearest
    """
    if faces is not None and (detector or options):
        raise UsageError("nothing is detected when faces are given; leave out the detector and its options")
    hider = Hider(method)
    planner = Planner(keep, cover_scale)
    page = read_shown_page(image, bgr=bgr)
    if faces is None:
        covers = Timeline(planner.plan_page(chosen_detector(detector, options), page)).at(0)
    else:
        covers = _covers_of_given(faces, planner, page)
    samples = np.array(image, order="C") if isinstance(image, np.ndarray) else page.pixels
    hider.hide(samples, covers, wraps=page.wraps)
    return samples


def _covers_of_given(faces: Faces | ArrayLike, planner: Planner, page: Page) -> list[Cover]:
    if isinstance(faces, Faces):
        boxes = faces.boxes
        covers = planner.covers_of(boxes, faces.tilts)
    else:
        boxes = _as_boxes(faces)
        covers = planner.covers_of(boxes, tilts=np.zeros(len(boxes)))
    kept = planner.are_kept(boxes, page.width if page.wraps else None)
    return [cover for cover, is_kept in zip(covers, kept, strict=True) if not is_kept]


def _as_boxes(values: ArrayLike) -> np.ndarray:
    wrong = UsageError("faces must be a Faces, or rows of x0, y0, x1, y1 in pixels, with x0 < x1 and y0 < y1")
    try:
        boxes = np.array(values, float, ndmin=2)
    except TypeError, ValueError:
        raise wrong from None
    if not boxes.size:
        return np.zeros((0, 4))
    if boxes.shape[1:] != (4,) or not (np.isfinite(boxes).all() and (boxes[:, 2:] - boxes[:, :2] >= 1).all()):
        raise wrong
    return boxes


def blur_files(
    inputs: Inputs,
    output: str | os.PathLike[str],
    *,
    method: str = "blur",
    keep: Sequence[Region] = (),
    cover_scale: float = 1.0,
    detector: Detector | None = None,
    overwrite: bool | None = None,
    resume: bool = False,
    report: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **options: Any,
) -> Outcomes:
    """Write copies of images and videos with their faces hidden, and no thumbnail, location or other metadata.

    Args:
        inputs: image and video files, and folders of them.
        output: a folder, or a file if there is one input.
        method, keep, cover_scale, detector, options: as for `blur`. `keep` needs a single input.
        overwrite: True replaces outputs that exist, and False none. None replaces only facesieve's own, unchanged.
        resume: skip the inputs whose outputs exist.
        report: a CSV file to write, with a row for each input.
        progress: show a bar on a terminal.

    Returns:
        An `Outcome` for each input. Its `faces` counts covers in photos, and tracks in video.

    Example:
        >>> outcomes = facesieve.blur_files("photos", "public")
        >>> unchanged = [outcome.source for outcome in outcomes if not outcome.faces]
    """
    hider = Hider(method)
    planner = Planner(keep, cover_scale)
    detector = chosen_detector(detector, options)
    destinations = Destinations(as_paths(inputs), Path(output), overwrite=overwrite, resume=resume)
    planner.check_inputs(destinations.files)

    def render(source: Path, target: Path, threads: int | None) -> tuple[Outcome, Tally]:
        limited = with_threads(detector, threads)
        if is_video(source):
            check_video_target(target)
            file = planner.plan_video(limited, source, progress).file
            outcome = render_planned(source, target, hider, file, threads=threads, progress=progress)
            return outcome, Tally.of(file.covers)

        found: list[PlannedCover] = []

        def plan_and_paint(number: int, page: EditablePage) -> None:  # together, so that the page is decoded once
            height, width = page.samples.shape[:2]
            covers = planner.plan_page(limited, Page(page.rgb(), width, height, wraps=page.wraps), number)
            hider.hide(page.samples, Timeline(covers).at(number), wraps=page.wraps)
            found.extend(covers)

        notices = rewrite_image(source, target, plan_and_paint)
        return Outcome(source, [target], 0, notices=tuple(notices)), Tally.of(found)

    return _run(render, destinations, report=report, threads=detector.threads, progress=progress)


def blur_planned(
    plan: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    method: str | None = None,
    cover_scale: float = 1.0,
    overwrite: bool | None = None,
    resume: bool = False,
    report: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Outcomes:
    """Write copies of a plan's files with exactly its covers painted. Nothing is detected.

    Args:
        plan: a file from `plan_files`.
        output, overwrite, resume, report, progress: as for `blur_files`.
        method: in place of the plan's own.
        cover_scale: makes each of the plan's covers this many times as wide and as high.
        threads: the most cores to use. None is all of them.

    Returns:
        An `Outcome` for each file. One that has changed since the plan was made fails, and gets no output.

    Raises:
        PlanError: the plan has a mistake. Nothing has been written.
    """
    check_cover_scale(cover_scale)
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be a whole number from 1, or None for all cores, not {threads}")
    plan_path = Path(plan)
    loaded = read_plan(plan_path)
    hider = Hider(method or loaded.method)
    files = {loaded.source_of(file): file for file in loaded.files}
    if folder := next(filter(os.path.isdir, files), None):
        raise PlanError(f"{plan_path}: {folder} is a folder, and a plan lists files")
    destinations = Destinations(list(files), Path(output), overwrite=overwrite, resume=resume, root=loaded.root)
    for written in filter(None, (output, report)):
        refuse_to_overwrite(Path(written), [plan_path])
    if resume:
        _refuse_older_outputs(destinations, plan_path)

    def render(source: Path, target: Path, threads: int | None) -> tuple[Outcome, Tally]:
        file = files[source]
        file.require_unchanged(source)
        resized = replace(file, covers=[cover.resized(cover_scale) for cover in file.covers])
        outcome = render_planned(source, target, hider, resized, threads=threads, progress=progress)
        return outcome, Tally.of(file.covers)

    return _run(render, destinations, report=report, threads=threads, progress=progress)


def _refuse_older_outputs(destinations: Destinations, plan: Path) -> None:
    """An output from before the last edit may lack a cover, so it does not count as done."""
    edited = plan.stat().st_mtime_ns
    for source in destinations.files:
        target = destinations.path_for(source, output_ending(source))
        if target.is_file() and target.stat().st_mtime_ns < edited:
            raise UsageError(f"{target} is older than the last edit of {plan}; pass --overwrite in place of --resume")


def _run(
    render: _Render,
    destinations: Destinations,
    *,
    report: str | os.PathLike[str] | None,
    threads: int | None,
    progress: bool,
) -> Outcomes:
    report = report_path(report, destinations)
    tallies: dict[Path, Tally] = {}

    def work(source: Path, threads: int | None) -> Outcome:
        outcome, tally = render(source, destinations.of(source, output_ending(source)), threads)
        tallies[source] = tally
        return outcome._replace(faces=tally.hidden, found=tally.found)

    def outputs_of(source: Path) -> list[Path]:
        return [destinations.path_for(source, output_ending(source))]

    outcomes = run_job(
        work, destinations, outputs_of, title="Blurring", threads=threads, progress=progress, alone=is_video
    )
    if report:
        write_table(report, _REPORT_COLUMNS, (_report_row(each, tallies.get(each.source)) for each in outcomes))
    return outcomes


def _report_row(outcome: Outcome, tally: Tally | None) -> list[object]:
    if outcome.error:
        status = "failed"
    elif outcome.resumed:
        status = "done earlier"
    else:
        status = "done" if outcome.faces else "no face"
    counts = [tally.hidden, tally.kept, tally.candidates] if tally else [None] * len(Tally._fields)
    return [outcome.source, outcome.outputs, status, *counts, outcome.error, outcome.notices]
