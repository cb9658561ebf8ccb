"""`facesieve train`, `evaluate` and `explain`."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from facesieve.cli.options import ImageFolder, MaxTilt, MinFace, ModelName, Threads, Threshold, print_table, say

_FORMATS = "JSON lines, COCO, CSV, dlib XML, a WIDER or FDDB list, or a folder of VOC, YOLO or .pts files."


def train(
    labels: Annotated[list[Path], Argument(help=_FORMATS, show_default=False)],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    kind: Annotated[str, Option(help="default, wavelet, or components (which learns from faces alone).")] = "default",
    start: Annotated[str, Option(help="The model to adapt.")] = "default",
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from no model. Takes hours.")] = False,
    effort: Annotated[float, Option(help="Multiplies the length of training.")] = 1.0,
    seed: Annotated[int, Option(min=0)] = 0,
    images: ImageFolder = None,
) -> None:
    """Adapt the default model to your photos, or train a new one. Run it again to resume."""
    from facesieve.evaluation.evaluate import table_of
    from facesieve.training.train import log, train

    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    result = train(
        labels, output, kind=kind, start=None if from_scratch else start, effort=effort, seed=seed, images=images
    )
    print("On the photos held back:")
    print_table(table_of([result.before, result.after]))
    say(f"wrote {output}; use it with --model")


def evaluate(
    labels: Annotated[Path, Argument(help=_FORMATS, show_default=False)],
    model: Annotated[
        list[str] | None, Option(help="A model to score. May be repeated.", show_default="default")
    ] = None,
    detections: Annotated[
        list[Path] | None, Option(help="Another tool's results, with scores. May be repeated.")
    ] = None,
    report: Annotated[Path | None, Option(help="An HTML page for the curves and the worst mistakes.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON line a detector, in place of a table.")] = False,
    fit_boxes: Annotated[bool, Option(help="Allow for each detector's way of drawing boxes.")] = True,
    images: ImageFolder = None,
    min_face: MinFace = None,
    max_tilt: MaxTilt = None,
    threads: Threads = 1,
) -> None:
    """Measure recall, average precision, landmark error and time on labelled photos."""
    from facesieve.evaluation.evaluate import evaluate, table_of

    results = evaluate(
        labels, model or (), detections or (), images=images, report=report, fit_boxes=fit_boxes,
        min_face=min_face, max_tilt=max_tilt, threads=threads,
    )  # fmt: skip
    if as_json:
        print(*(json.dumps(result.summary()) for result in results), sep="\n")
    else:
        print_table(table_of(results))


def explain(
    photo: Annotated[Path, Argument(help="An image file.", show_default=False)],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The picture to write.", show_default="PHOTO.explained.png, here")
    ] = None,
    model: ModelName = "default",
    threshold: Threshold = 0.5,
    min_face: MinFace = None,
    max_tilt: MaxTilt = None,
) -> None:
    """Draw why each face in a photo was found or missed."""
    from facesieve.evaluation.explain import explain
    from facesieve.images.writing import EditablePage, write_pages
    from facesieve.outputs import refuse_to_overwrite

    output = output or Path(f"{photo.stem}.explained.png")
    refuse_to_overwrite(output, [photo])
    picture = explain(photo, model=model, threshold=threshold, min_face=min_face, max_tilt=max_tilt)
    write_pages([EditablePage.of(picture)], output)
    say(f"wrote {output}")
