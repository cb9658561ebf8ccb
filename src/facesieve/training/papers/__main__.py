"""`python -m facesieve.training.papers wavelet|components DATA OUTPUT` retrains a paper's model and reports on it."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from facesieve.threads import serial_libraries
from facesieve.training.papers import components_study, wavelet_study


def reproduce(
    paper: Literal["wavelet", "components"],
    data: Annotated[Path, typer.Argument(exists=True, help="The folder with train/, test/ and heads/.")],
    output: Annotated[Path, typer.Argument(help="A folder for the models and plots.")],
) -> None:
    """Retrain one paper's detector, and print its tables in Markdown."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("facesieve").setLevel(logging.INFO)
    output.mkdir(parents=True, exist_ok=True)
    with serial_libraries:  # the tables hold times
        for part in (wavelet_study if paper == "wavelet" else components_study).run(data, output):
            print(part, end="\n\n", flush=True)


typer.run(reproduce)
