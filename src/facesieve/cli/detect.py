"""`facesieve detect`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from facesieve.cli.options import Inputs, MaxTilt, MinFace, ModelName, Threads, Threshold, say
from facesieve.errors import UsageError


def detect(
    inputs: Inputs,
    output: Annotated[
        Path | None, Option("--output", "-o", help="File for the results, in place of the screen.")
    ] = None,
    format: Annotated[
        str | None, Option(help="jsonl, csv or coco. By default .csv is CSV, .json COCO, the rest jsonl.")
    ] = None,
    draw: Annotated[
        Path | None, Option(help="Folder (or file, for one image) for copies with the faces drawn.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run into the same --output.")] = False,
    scheduler: Annotated[str | None, Option(help="Address of a Dask cluster that sees the same files.")] = None,
    model: ModelName = "default",
    threshold: Threshold = 0.5,
    min_face: MinFace = None,
    max_tilt: MaxTilt = None,
    threads: Threads = None,
) -> None:
    """Find the faces in images, videos and folders: one JSON line an image, page or frame."""
    from facesieve.jobs.detect import detect_files
    from facesieve.jobs.tables import WRITERS, ResultFile

    format = format or {".csv": "csv", ".json": "coco"}.get(output.suffix.lower() if output else "", "jsonl")
    if format not in WRITERS:
        raise UsageError(f"format must be one of {', '.join(WRITERS)}, not {format}")
    if resume and not output:
        raise UsageError("--resume needs the --output file of the interrupted run")
    file = ResultFile(output, format, [*inputs, Path(model)]) if output else None
    done: set[str] = set()
    options = {"model": model, "threshold": threshold, "min_face": min_face, "max_tilt": max_tilt, "threads": threads}
    progress = bool(output) or not sys.stdout.isatty()
    results = detect_files(inputs, draw=draw, scheduler=scheduler, skip=done, progress=progress, **options)
    # Only now that the options are known to be right is the earlier output touched.
    failures = file.rewind(done) if file and resume else []
    count, failed = len(done), len(failures)
    for line in failures:
        say(f"{line['image']}: {line['error']}")

    def lines() -> Iterator[dict[str, Any]]:
        nonlocal count, failed
        for result in results:
            count += 1
            if result.error:
                failed += 1
                say(f"{result.image}: {result.error}")
            yield result.to_dict()

    if file:
        file.write(lines(), append=resume)
    else:
        sys.stdout.reconfigure(errors="backslashreplace", newline="")  # type: ignore[union-attr]
        WRITERS[format](lines(), sys.stdout)
    if not count:
        say("no images or videos were found")
    raise Exit(1 if failed else 0)
