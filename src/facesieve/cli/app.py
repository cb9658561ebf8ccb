"""The commands, and how their errors reach the user. Each imports its libraries when it runs: start-up counts."""

import warnings
from typing import Annotated

import typer

from facesieve import __version__
from facesieve.cli import detect, editing, learning
from facesieve.cli.options import say
from facesieve.errors import FacesieveError, ModelError, UsageError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command in (detect.detect, editing.crop, editing.blur, learning.train, learning.evaluate, learning.explain):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"facesieve {__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find faces in photos and video on an ordinary CPU."""
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # facesieve has its own, higher limit
    warnings.filterwarnings("ignore", module="PIL")  # about metadata that nothing here reads


def run(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        app(arguments, prog_name="facesieve")
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:
        raise
    except (FacesieveError, OSError) as error:
        say(str(error))
        return 2 if isinstance(error, UsageError | ModelError) else 1
    return 0
