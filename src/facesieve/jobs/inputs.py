"""Which files a job reads, and where their outputs go."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from facesieve.errors import ImageError, UsageError
from facesieve.images.files import UnknownFormatError, open_image
from facesieve.images.formats import IMAGE_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES

Inputs: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def as_paths(inputs: Inputs) -> list[Path]:
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(each) for each in inputs]


def refuse_raw(path: Path) -> None:
    """Many raw files are TIFFs whose first page is a thumbnail, which would pass for the photo."""
    if path.suffix.lower() in RAW_SUFFIXES:
        raise ImageError("camera raw files are not read; export it as JPEG or TIFF")


def is_video(path: Path) -> bool:
    """By content: a suffix can be wrong."""
    try:
        with open(path, "rb") as file:
            start = file.read(16)
        with open_image(path):
            return False
    except UnknownFormatError:
        boxed = start[4:8] == b"ftyp" and path.suffix.lower() not in {".heic", ".heif", ".avif", ".m4a", *RAW_SUFFIXES}
        return boxed or start.startswith(b"\x1aE\xdf\xa3") or (bool(start) and path.suffix.lower() in VIDEO_SUFFIXES)
    except (ImageError, OSError):
        return False


def is_media(path: Path) -> bool:
    """Whether a file met in a folder is meant as an input."""
    if path.name.startswith("._"):  # macOS's companion files, which carry the photo's suffix but no image
        return False
    if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES | RAW_SUFFIXES:
        return path.is_file() or not path.exists()  # a broken link is worth a report; a pipe would hang
    if not path.is_file():
        return False
    try:
        with open_image(path):
            return True
    except ImageError:
        return is_video(path)


def media_files(paths: list[Path], leave_out: Path | None = None) -> Iterator[Path]:
    """Named files as they are, and the images and videos under folders, sorted by name. Each comes once."""
    seen = {os.path.realpath(leave_out)} if leave_out else set()  # also ends loops of links
    named = {os.path.abspath(path) for path in paths if not path.is_dir()}

    def walk(folder: Path) -> Iterator[Path]:
        if (real := os.path.realpath(folder)) in seen:
            return
        seen.add(real)
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            yield folder  # reading it fails again, and is reported like any file's failure
            return
        for path in (folder / name for name in names):
            if path.is_dir():
                yield from walk(path)
            elif is_media(path) and not (named and os.path.abspath(path) in named):
                yield path

    for path in dict.fromkeys(paths):
        yield from walk(path) if path.is_dir() else [path]


class Destinations:
    """Outputs mirror the inputs' folders, so names cannot collide, and none may land on an input."""

    def __init__(self, inputs: list[Path], output: Path, may_be_file: bool = True) -> None:
        if not inputs:
            raise UsageError("no input was given")
        self.output = output
        one_file = len(inputs) == 1 and not inputs[0].is_dir()
        self.is_file = may_be_file and one_file and bool(output.suffix) and not output.is_dir()
        self._folders = [path.resolve() for path in inputs if path.is_dir()]
        self._root = os.path.commonpath([os.path.abspath(path if path.is_dir() else path.parent) for path in inputs])
        if not self.is_file and output.is_file():
            raise UsageError(f"{output} is a file; the output must be a folder here")
        inside = any(output.resolve().is_relative_to(folder) for folder in self._folders)
        if inside and output.is_dir() and any(output.iterdir()):
            raise UsageError(f"{output} is among the inputs and not empty; choose a new folder, or one outside them")
        self.files = list(media_files(inputs, leave_out=output))
        self._identities = {_identity(path) for path in self.files} - {None}
        self._claimed: dict[Path, Path] = {}
        if self.is_file and _identity(output) in self._identities:
            raise UsageError(f"{output} is the input, and facesieve never overwrites one; choose another output")

    def of(self, source: Path, ending: str = "") -> Path:
        """Where the output of `source` goes, with `ending` added to its name."""
        path = self.output
        if not self.is_file:
            path /= os.path.relpath(os.path.abspath(source), self._root) + ending
        if _identity(path) in self._identities:
            raise ImageError(f"its output {path} is an input, and facesieve never overwrites one")
        if self._claimed.setdefault(path, source) != source:
            raise ImageError(f"its output {path} is also that of {self._claimed[path]}; rename one of them")
        return path


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
