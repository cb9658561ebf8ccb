"""Which files a job reads."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from facesieve.errors import ImageError
from facesieve.formats import IMAGE_SUFFIXES, RAW_SUFFIXES, VIDEO_SUFFIXES
from facesieve.images.files import formats_by_signature, open_image
from facesieve.outputs import is_partial

type Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_ALSO_TEXT = {".ts", ".mts", ".mod"}  # TypeScript, and Go's modules
_BOXED_BUT_NO_VIDEO = {".heic", ".heif", ".hif", ".avif", ".m4a", ".m4b", *RAW_SUFFIXES}
_MATROSKA = b"\x1aE\xdf\xa3"


def as_paths(inputs: Inputs) -> list[Path]:
    """One path or several, as a list."""
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else [Path(each) for each in inputs]


def refuse_raw(path: Path) -> None:
    """Many raw files are TIFFs whose first page is a thumbnail, which would pass for the photo."""
    if path.suffix.lower() in RAW_SUFFIXES:
        raise ImageError("camera raw files are not read; export it as JPEG or TIFF")


def is_video(path: Path) -> bool:
    """Whether a file is a video. Its content decides first, since a suffix can be wrong."""
    suffix = path.suffix.lower()
    try:
        with open(path, "rb") as file:
            start = file.read(1024)
    except OSError:
        return False
    if not start or formats_by_signature(start):
        return False
    if start.startswith(_MATROSKA) or (start[4:8] == b"ftyp" and suffix not in _BOXED_BUT_NO_VIDEO):
        return True
    return b"\0" in start if suffix in _ALSO_TEXT else suffix in VIDEO_SUFFIXES


def is_media(path: Path) -> bool:
    """Whether a file met in a folder is meant as an input."""
    if path.name.startswith("._") or is_partial(path):  # macOS's companion files have a photo's suffix, but no image
        return False
    suffix = path.suffix.lower()
    is_named_so = suffix in IMAGE_SUFFIXES or suffix in VIDEO_SUFFIXES or suffix in RAW_SUFFIXES
    if not os.path.isfile(path):
        return is_named_so and not os.path.exists(path)  # a broken link is worth a report; a pipe would hang
    if is_named_so and (suffix not in _ALSO_TEXT or not os.access(path, os.R_OK)):
        return True
    try:
        with open_image(path):
            return True
    except ImageError:
        return is_video(path)


def media_files(
    paths: list[Path], leave_out: Path | None = None, skipped: Counter[str] | None = None
) -> Iterator[Path]:
    """Named files as they are, and the images and videos under folders, sorted by name. Each comes once.

    Args:
        paths: files and folders.
        leave_out: a folder not to enter.
        skipped: counts the folders' other files, by lower-case suffix.

    Yields:
        Paths. A folder that cannot be listed is one of them, so that reading it fails and is reported like a file.
    """
    seen = {os.path.realpath(leave_out)} if leave_out else set()  # also ends loops of links
    named = {os.path.abspath(path) for path in paths if not os.path.isdir(path)}

    def walk(folder: Path) -> Iterator[Path]:
        if (real := os.path.realpath(folder)) in seen:
            return
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                # Asked of the entry, which knows even where the folder may be listed but not entered.
                is_folder = {
                    entry.name: os.path.isdir(entry) if entry.is_symlink() else entry.is_dir() for entry in listing
                }
        except OSError:
            yield folder
            return
        for name in sorted(is_folder):
            path = folder / name
            if is_folder[name]:
                yield from walk(path)
            elif named and os.path.abspath(path) in named:
                continue
            elif is_media(path):
                yield path
            elif skipped is not None:
                skipped[path.suffix.lower()] += 1

    for path in dict.fromkeys(paths):
        yield from walk(path) if os.path.isdir(path) else [path]
