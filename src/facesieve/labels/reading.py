"""From any label file or folder to checked labels on image files that exist."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np

from facesieve.errors import ImageError, LabelError
from facesieve.images.files import ORIENTATION, displayed_size, open_image
from facesieve.images.formats import IMAGE_SUFFIXES
from facesieve.labels.csv_format import read_csv
from facesieve.labels.entries import Entry
from facesieve.labels.json_formats import read_json
from facesieve.labels.records import LabelledImage
from facesieve.labels.text_formats import read_list, read_points
from facesieve.labels.xml_formats import read_xml
from facesieve.labels.yolo_format import classes_for, is_yolo, read_yolo

_IMAGE_FOLDERS = ("", "images", "JPEGImages", "originalPics", "WIDER_train/images", "WIDER_val/images")
_NOT_LABELS = ("classes.txt", "train.txt", "val.txt", "test.txt")


def read_labels(
    path: str | os.PathLike[str],
    images: str | os.PathLike[str] | None = None,
    *,
    results_for: str | os.PathLike[str] | None = None,
) -> list[LabelledImage]:
    """Read JSON lines, COCO, CSV, dlib XML, a WIDER or FDDB list, or a folder of VOC, YOLO or .pts files.

    Images are looked for in `images` if given, then beside the labels and in the usual folders near them.
    A COCO list of results gives only the ids of its images: `results_for` is the COCO file that names them.

    Raises:
        LabelError: with the file, the line and the cause.
    """
    finder, found = _ImageFinder(None if images is None else Path(images)), dict[Path, LabelledImage]()
    for source, entry in _entries(Path(path), None if results_for is None else Path(results_for)):
        file = finder.find(entry, source.parent)
        image = found.setdefault(file.resolve(), LabelledImage(file, [], entry.complete))
        image.faces += _as_displayed(entry, file).faces
    if not found:
        raise LabelError(f"{path}: no labels found")
    return list(found.values())


def _entries(path: Path, results_for: Path | None) -> Iterator[tuple[Path, Entry]]:
    """Each entry, with the file that it came from."""
    if not path.exists():
        raise LabelError(f"{path}: no such file or folder")
    files = [path]
    if path.is_dir():
        everything = sorted(each for each in path.rglob("*") if not each.name.startswith((".", "README")))
        kinds = ((".xml",), (".pts",), (".jsonl",), (".json",), (".csv", ".tsv"), (".txt",))
        groups = (
            [each for each in everything if each.suffix.lower() in kind and each.name not in _NOT_LABELS]
            for kind in kinds
        )
        files = max(groups, key=len)
    if files and files[0].suffix.lower() == ".xml":
        yield from read_xml(files)
        return
    classes_of = cache(classes_for)
    for file in files:
        match file.suffix.lower():
            case ".json" | ".jsonl" | ".ndjson":
                entries = read_json(file, results_for)
            case ".csv" | ".tsv":
                entries = read_csv(file)
            case ".pts":
                entries = iter([read_points(file)])
            case ".txt":
                entries = iter([read_yolo(file, classes_of(file.parent))]) if is_yolo(file) else read_list(file)
            case _:
                raise LabelError(f"{file}: label files end in .jsonl, .json, .csv, .xml, .txt or .pts")
        yield from ((file, entry) for entry in entries)


def _plain(name: str) -> str:
    """Windows ignores case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).lower()


class _ImageFinder:
    """Labels made on another machine name folders that are gone: ever shorter tails of the path are tried."""

    def __init__(self, given: Path | None) -> None:
        self._given = [given] if given else []
        self._by_stem = cache(self._list_folder)
        self._named_as: dict[Path, tuple[str, ...]] = {}

    @staticmethod
    def _list_folder(folder: Path) -> dict[str, Path]:
        files = (
            [each for each in sorted(folder.iterdir()) if each.suffix.lower() in IMAGE_SUFFIXES]
            if folder.is_dir()
            else []
        )
        return {_plain(key): each for each in files for key in (each.stem, each.name)}

    def find(self, entry: Entry, folder: Path) -> Path:
        file = self._search(entry, folder)
        folders = PureWindowsPath(_plain(entry.name)).parts[-2::-1]
        earlier = self._named_as.setdefault(file, folders)
        if any(ours != theirs for ours, theirs in zip(folders, earlier, strict=False)):
            raise LabelError(f"{entry.where}: {entry.name!r} and an image of another folder both lead to {file}")
        return file

    def _search(self, entry: Entry, folder: Path) -> Path:
        if (plain := (self._given or [folder])[0] / entry.name).is_file():
            return plain
        beside = Path(*("images" if part == "labels" else part for part in folder.absolute().parts))  # YOLO's layout
        near = [base / name for base in (folder, folder.absolute().parent) for name in _IMAGE_FOLDERS]
        roots = [*self._given, folder, Path(), beside, *near]
        for name in filter(None, (entry.name, entry.other_name)):
            parts = PureWindowsPath(name).parts
            for start in range(bool(PureWindowsPath(name).anchor), len(parts)):
                for root in roots:
                    if file := self._by_stem(root.joinpath(*parts[start:-1])).get(_plain(parts[-1])):
                        return file
        raise LabelError(f"{entry.where}: the image {entry.name!r} was not found; give its folder with --images")


def _as_displayed(entry: Entry, file: Path) -> Entry:
    """The entry in pixels of the displayed image, checked against that image's size."""
    try:
        with open_image(file) as image:
            size = displayed_size(image)
            orientation = (
                image.getexif().get(ORIENTATION, 1) if entry.frame == "stored" or entry.size not in (None, size) else 1
            )
    except ImageError as error:
        raise LabelError(f"{entry.where}: {file}: {error}") from None
    if entry.size not in (None, size) and not (orientation >= 5 and entry.size == size[::-1]):
        assert entry.size
        raise LabelError(
            f"{entry.where}: the labels are for an image of {entry.size[0]:g}x{entry.size[1]:g}, "
            f"but {file} is {size[0]}x{size[1]}"
        )

    def moved(points: np.ndarray | None) -> np.ndarray | None:
        if points is None:
            return None
        if entry.frame == "fractions":
            return points * size
        points = points[:, ::-1] if orientation >= 5 else points
        return np.where((orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)), size - points, points)

    faces = []
    for face in entry.faces:
        if orientation != 1 or entry.frame == "fractions":
            corners = np.sort(moved(np.reshape(face.box, (2, 2))), axis=0)  # type: ignore[arg-type]
            face = replace(
                face, box=tuple(corners.ravel().tolist()), points5=moved(face.points5), points68=moved(face.points68)
            )
        left, top, right, bottom = face.box
        if not face.ignore and (left >= size[0] or top >= size[1] or right <= 0 or bottom <= 0):
            raise LabelError(
                f"{entry.where}: the box at ({left:g}, {top:g}) lies outside {file}, which is {size[0]}x{size[1]}"
            )
        if not face.ignore and max(face.box) <= 1 < min(size):
            raise LabelError(f"{entry.where}: the box {face.box} seems to be in fractions of the image; give pixels")
        faces.append(face)
    return replace(entry, faces=faces)
