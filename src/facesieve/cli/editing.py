"""`facesieve crop` and `facesieve blur`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from facesieve.cli.options import Inputs, MaxTilt, MinFace, ModelName, Threads, Threshold, say
from facesieve.errors import UsageError

if TYPE_CHECKING:
    from facesieve.jobs.running import Outcome

Output = Annotated[Path, Option("--output", "-o", help="Folder for the results, or a file if there is just one.")]


def _finish(outcomes: "list[Outcome]", verb: str) -> None:
    failed = [outcome for outcome in outcomes if outcome.error]
    for outcome in failed:
        say(f"{outcome.source}: {outcome.error}")
    faceless = sum(not outcome.faces for outcome in outcomes) - len(failed)
    faces = sum(outcome.faces for outcome in outcomes)
    say(f"faces {verb}: {faces}; files: {len(outcomes)}, with no face: {faceless}, failed: {len(failed)}")
    raise Exit(1 if failed else 0)


def _numbers(text: str, separator: str, hint: str) -> list[float]:
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError:
        raise UsageError(f"{hint}, not {text}") from None


def crop(
    inputs: Inputs,
    output: Output,
    size: Annotated[int, Option(help="Height of each portrait in pixels.")] = 512,
    aspect: Annotated[str, Option(help="Width over height, such as 0.8 or 35:45.")] = "1",
    margin: Annotated[float, Option(help="Room on each side of the face, as a share of the face.")] = 0.4,
    largest: Annotated[bool, Option("--largest", help="Only the largest face of each image.")] = False,
    level: Annotated[bool, Option(help="Turn each face upright.")] = True,
    format: Annotated[str, Option(help="jpg, png or webp.")] = "jpg",
    model: ModelName = "default",
    threshold: Threshold = 0.5,
    min_face: MinFace = None,
    max_tilt: MaxTilt = None,
    threads: Threads = None,
) -> None:
    """Cut a levelled portrait of every face, with no metadata."""
    from facesieve.jobs.crop import crop_files

    width, height, *_ = *_numbers(aspect, ":", "aspect is a number or a ratio such as 35:45"), 1.0
    outcomes = crop_files(
        inputs, output, size=size, aspect=width / height if height else 0, margin=margin,
        largest=largest, level=level, format=format,
        model=model, threshold=threshold, min_face=min_face, max_tilt=max_tilt, threads=threads,
    )  # fmt: skip
    _finish(outcomes, "cropped")


def blur(
    inputs: Inputs,
    output: Output,
    method: Annotated[str, Option(help="blur, pixelate or fill.")] = "blur",
    keep: Annotated[list[str] | None, Option(help="A region x0,y0,x1,y1 to leave clear. May be repeated.")] = None,
    model: ModelName = "default",
    threshold: Annotated[float | None, Option(help="Lowest score to hide.", show_default="0.1")] = None,
    min_face: MinFace = None,
    max_tilt: MaxTilt = None,
    threads: Threads = None,
) -> None:
    """Hide every head in photos and video, down to 12 px and at any tilt, and drop the metadata."""
    from facesieve.jobs.blur import blur_files

    regions = [_numbers(text, ",", "a region to keep is x0,y0,x1,y1") for text in keep or ()]
    outcomes = blur_files(
        inputs, output, method=method, keep=regions,
        model=model, threshold=threshold, min_face=min_face, max_tilt=max_tilt, threads=threads,
    )  # fmt: skip
    _finish(outcomes, "hidden")
