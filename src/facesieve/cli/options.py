"""Options and output that the commands share."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from facesieve.progress import printable

Inputs = Annotated[list[Path], Argument(help="Files and folders.", show_default=False, readable=False)]
ModelName = Annotated[str, Option(help="default, wavelet, components, or a model file.")]
Threshold = Annotated[float, Option(help="Lowest score to accept, from 0 to 1.")]
MinFace = Annotated[float | None, Option(help="Smallest face to look for, in pixels, from 12. Larger is faster.")]
MaxTilt = Annotated[float | None, Option(help="Largest tilt to look for, in degrees; 180 is any.")]
Threads = Annotated[int | None, Option(help="Most cores to use.")]
ImageFolder = Annotated[Path | None, Option(help="Folder of the images, if the labels do not lead to it.")]


def say(message: str) -> None:
    """To standard error, with file names kept as text."""
    print(f"facesieve: {printable(message)}", file=sys.stderr)


def print_table(rows: list[list[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        print(first.ljust(widths[0]), *(cell.rjust(width + 1) for cell, width in zip(rest, widths[1:], strict=True)))
