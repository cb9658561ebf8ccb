"""`facesieve train`, `evaluate` and `explain`."""

import json
import logging
from pathlib import Path
from typing import Any

import click

from facesieve.cli import options as shared
from facesieve.cli.options import PATH, print_table, say

_FORMATS = "LABELS: JSON lines, COCO, CSV, dlib XML, a WIDER or FDDB list, or a folder of VOC, YOLO or .pts files."


@click.command(epilog=_FORMATS)
@click.argument("labels", nargs=-1, required=True, type=PATH)
@click.option("--output", "-o", type=PATH, required=True, help="The model file to write.")
@click.option("--kind", default="default", help="default, wavelet, or components (which learns from faces alone).")
@click.option("--start", default="default", help="The model to adapt.")
@click.option("--from-scratch", is_flag=True, help="Start from no model. Takes hours.")
@click.option("--effort", default=1.0, help="Multiplies the length of training.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The random seed.")
@shared.images
def train(output: Path, start: str, from_scratch: bool, **options: Any) -> None:
    """Adapt the default model to your photos, or train a new one. Run it again to resume."""
    from facesieve.evaluation.evaluate import table_of
    from facesieve.training.train import log, train

    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    result = train(output=output, start=None if from_scratch else start, **options)
    print("On the photos held back:")
    print_table(table_of([result.before, result.after]))
    say(f"wrote {output}; use it with --model")


@click.command(epilog=_FORMATS)
@click.argument("labels", type=PATH)
@click.option("--model", multiple=True, show_default="default", help="A model to score. May be repeated.")
@click.option("--detections", type=PATH, multiple=True, help="Another tool's results, with scores. May be repeated.")
@click.option("--report", type=PATH, help="An HTML page for the curves and the worst mistakes.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON line a detector, in place of a table.")
@click.option("--fit-boxes/--no-fit-boxes", default=True, help="Allow for each detector's way of drawing boxes.")
@shared.images
@shared.min_face
@shared.max_tilt
@click.option("--threads", default=1, help="Most cores to use.")
def evaluate(labels: Path, model: tuple[str, ...], detections: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Score models, or another tool, on labelled photos."""
    from facesieve.evaluation.evaluate import evaluate, table_of

    results = evaluate(labels, model, detections, **options)
    if as_json:
        print(*(json.dumps(result.summary()) for result in results), sep="\n")
    else:
        print_table(table_of(results))


@click.command()
@click.argument("photo", type=PATH)
@click.option("--output", "-o", type=PATH, show_default="PHOTO.explained.png, here", help="The picture to write.")
@shared.model
@shared.threshold
@shared.min_face
@shared.max_tilt
def explain(photo: Path, output: Path | None, **options: Any) -> None:
    """Draw why each face in a photo was found or missed."""
    from facesieve.evaluation.explain import explain
    from facesieve.images.writing import EditablePage, write_pages
    from facesieve.outputs import refuse_to_overwrite

    output = output or Path(f"{photo.stem}.explained.png")
    refuse_to_overwrite(output, [photo])
    picture = explain(photo, **options)
    write_pages([EditablePage.of(picture)], output)
    say(f"wrote {output}")
