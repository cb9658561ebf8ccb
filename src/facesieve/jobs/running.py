"""Running a job over many files: in order, on all cores, in flat memory, and going on after a failure."""

import copy
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from facesieve.detector import Detector
from facesieve.errors import ImageError, UsageError
from facesieve.extras import MissingExtraError
from facesieve.formats import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from facesieve.jobs.destinations import Destinations, OutputsOf
from facesieve.jobs.inputs import is_media, refuse_raw
from facesieve.outputs import refuse_to_overwrite
from facesieve.progress import track
from facesieve.threads import core_count, ordered_map

FILE_ERRORS = (ImageError, OSError, MemoryError, MissingExtraError)
"""What one bad file can raise; the job reports it and goes on."""


class Outcome(NamedTuple):
    """What became of one input file."""

    source: Path
    """The input, as it was given or found in its folder."""
    outputs: list[Path]
    """The files written for it."""
    faces: int
    """How many faces were hidden or cropped."""
    error: str | None = None
    """Why it failed. What could be saved from a damaged video is still in `outputs`."""
    notices: tuple[str, ...] = ()
    """What a person should know: something left out of the output, or a portrait's problem."""
    resumed: bool = False
    """Its outputs were there from an earlier run, and were left as they are."""
    found: int | None = None
    """How many faces were found, where the job may take fewer."""


class Outcomes(list[Outcome]):
    """A list with an `Outcome` for each input file, in order.

    Attributes:
        skipped: how many files in the folders were not inputs, by suffix.
    """

    def __init__(self, outcomes: Iterable[Outcome], skipped: Counter[str]) -> None:
        super().__init__(outcomes)
        self.skipped = skipped


def cause_of(error: Exception) -> str:
    """The message of one of `FILE_ERRORS`."""
    return str(error) or "there is not enough memory for it"


def with_threads(detector: Detector, threads: int | None) -> Detector:
    """The same detector, on at most `threads` cores."""
    limited = copy.copy(detector)
    limited.threads = threads
    return limited


def on_cores[T, R](work: Callable[[Detector, T], R], detector: Detector, items: Iterable[T]) -> Iterator[R]:
    """`work` on each item, one item a core. Decoding and the networks release the interpreter's lock."""
    single = with_threads(detector, 1)
    return ordered_map(lambda item: work(single, item), items, detector.threads or core_count())


def report_path(report: str | os.PathLike[str] | None, destinations: Destinations) -> Path | None:
    """The path for a job's CSV report, or `UsageError` if writing it would cost a photo. Call it before any work."""
    if report is None:
        return None
    path = Path(report)
    refuse_to_overwrite(path, destinations.files)
    is_output = os.path.abspath(path) == os.path.abspath(destinations.output)
    if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES or is_media(path) or path.is_dir() or is_output:
        raise UsageError(f"the report is a CSV file, and {path} names an image, a video or a folder")
    return path


def run_job(
    work: Callable[[Path, int | None], Outcome],
    destinations: Destinations,
    outputs_of: OutputsOf,
    *,
    title: str,
    threads: int | None = None,
    progress: bool = True,
    alone: Callable[[Path], bool] = lambda _: False,
) -> Outcomes:
    """Run a job that writes pictures over `destinations.files`.

    Args:
        work: does one file, on the given number of threads (None is all). It gets its paths from `destinations.of`.
        destinations: the inputs, and the rules for the outputs.
        outputs_of: what `work` will write for a file, from `destinations.path_for`. It must not raise for a bad file.
        title: of the progress bar.
        threads: the most cores to use. None is all.
        progress: show a bar on a terminal.
        alone: whether a file gets all cores to itself, as a video does. The rest are done one a core.

    Raises:
        UsageError: before any work, if an output would replace a file that it may not.
    """
    destinations.refuse_existing(outputs_of)

    def guarded(source: Path, threads: int | None) -> Outcome:
        try:
            refuse_raw(source)
            if destinations.resume and destinations.is_done(source, outputs := list(outputs_of(source))):
                return _resumed(source, outputs, destinations)
            outcome = work(source, threads)
        except FILE_ERRORS as error:
            return Outcome(source, [], 0, cause_of(error))
        if not outcome.resumed:
            destinations.sign(source, outcome.outputs, failed=bool(outcome.error))
        return outcome

    files = destinations.files
    shared = [source for source in files if not alone(source)]
    done: dict[Path, Outcome] = {}
    if len(shared) > 1:
        outcomes = ordered_map(lambda source: guarded(source, 1), shared, threads or core_count())
        done = {outcome.source: outcome for outcome in track(outcomes, title, len(shared), progress)}
    return Outcomes((done.get(source) or guarded(source, threads) for source in files), destinations.skipped)


def _resumed(source: Path, outputs: list[Path], destinations: Destinations) -> Outcome:
    notices = tuple(
        f"{path} was there already, and may not be made from it: check it, or pass --overwrite"
        for path in outputs
        if not destinations.is_made_from(source, path)
    )
    return Outcome(source, outputs, 0, notices=notices, resumed=True)
