"""From any label file or folder to checked labels on image files that exist."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np

from facesieve.components.layout import LANDMARKS, components_of
from facesieve.errors import ImageError, LabelError
from facesieve.formats import VIDEO_SUFFIXES
from facesieve.images.coordinates import stored_size, to_displayed
from facesieve.images.files import displayed_size, open_image, orientation_of, page_count
from facesieve.labels.classes import as_names, check_names, class_of, face_classes
from facesieve.labels.entries import Annotation, Entry, LabelSet
from facesieve.labels.finding import ImageFinder
from facesieve.labels.keypoints import IBUG_POINTS
from facesieve.labels.parsing import parse
from facesieve.labels.records import LabelledFace, LabelledImage
from facesieve.labels.values import box_around

type PathLike = str | os.PathLike[str]
type Classes = str | Iterable[str | int] | None

_MOST_INVERTED = 0.1
"""The share of boxes that may end before they start. With more, the columns do not mean what their names say."""
_MOST_MISSING_LISTED = 5


def read_labels(
    path: PathLike,
    images: PathLike | None = None,
    *,
    classes: Classes = None,
    results_for: PathLike | None = None,
) -> list[LabelledImage]:
    """Read labelled faces in any format of docs/labels.md.

    The classes taken, and anything left out, are logged to "facesieve.labels".

    Args:
        path: a label file, or a folder of them.
        images: where to look for the images first. They are also looked for beside the labels, and near them.
        classes: the classes that are faces, as a list or with commas, or "all". Needed only where that is unclear.
        results_for: the labels that `path` is a detector's output for. A COCO list of results takes the names of its
            images from them, and `classes` may name classes that only they have.

    Returns:
        Each labelled image once, in the labels' order, with coordinates in pixels of the image as displayed.

    Raises:
        LabelError: with a line for each mistake, which gives the file, the line and the cause.
        UsageError: `classes` names a class that the labels do not have.

    Example:
        >>> images = facesieve.read_labels("labels.jsonl")
        >>> images[0].boxes.shape
        (1, 4)
    """
    if results_for is None:
        return read_label_sets([path], images, classes=classes)
    labels = parse(Path(path), Path(results_for))
    found = _labelled_images(labels, images, as_names(classes))
    if found and all(each.score is None for each in labels.annotations) and any(image.faces for image in found):
        labels.notice(labels.path, "it has no scores, so all its detections count as equally sure")
    labels.log_notices()
    return found


def read_label_sets(
    paths: Iterable[PathLike], images: PathLike | None = None, *, classes: Classes = None
) -> list[LabelledImage]:
    """`read_labels` of each path, one after the other. Each of `classes` has to be in only one of the sets."""
    label_sets = [parse(Path(path)) for path in paths]
    wanted = as_names(classes)
    if not any(labels.has_problems for labels in label_sets):  # a bad row may be why a class is not there
        check_names(wanted, label_sets)
    found = []
    for labels in label_sets:
        found += _labelled_images(labels, images, wanted)
        labels.log_notices()
    return found


@dataclass(frozen=True, kw_only=True)
class _Header:
    """What is known of an image file without decoding it."""

    path: Path
    identity: str
    """The same for every path to the file."""
    size: tuple[int, int]
    """As displayed."""
    orientation: int
    pages: int


def _read_header(file: Path) -> _Header:
    try:
        with open_image(file) as image:
            return _Header(
                path=file,
                identity=os.path.realpath(file),
                size=displayed_size(image),
                orientation=orientation_of(image),
                pages=page_count(image),
            )
    except ImageError as error:
        raise ValueError(f"{file}: {error}") from None


def _labelled_images(labels: LabelSet, images: PathLike | None, wanted: list[str]) -> list[LabelledImage]:
    with labels.at(labels.path):
        _keep_faces(labels, wanted)
    _ignore_empty_boxes(labels)
    finder = ImageFinder(None if images is None else Path(images))
    header_of = cache(_read_header)
    found: dict[str, LabelledImage] = {}
    sources: dict[str, set[Path]] = defaultdict(set)
    missing: dict[str, str] = {}
    for entry in labels.entries:
        if PureWindowsPath(entry.names[0]).suffix.lower() in VIDEO_SUFFIXES:
            labels.notice(entry.where, "frames of a video are left out; save them as images, and label those")
            continue
        with labels.at(entry.where):
            try:
                header = header_of(finder.find(entry))
            except FileNotFoundError as error:
                missing.setdefault(str(error), entry.where)
                continue
            if entry.later_frame and header.pages > 1:
                labels.notice(entry.where, "pages after a file's first are left out")
                continue
            image = found.setdefault(header.identity, LabelledImage(header.path))
            sources[header.identity].add(entry.source)
            image.complete &= entry.complete
            image.faces += _faces_of(entry, header, labels)
    for identity, image in found.items():
        if len(sources[identity]) > 1:
            image.faces = _without_repeats(image, labels)
    _refuse_missing(missing, labels, none_found=not found)
    labels.raise_problems()
    if not found:
        labels.log_notices()
        raise LabelError(f"{labels.path}: no labels found")
    return list(found.values())


def _without_repeats(image: LabelledImage, labels: LabelSet) -> list[LabelledFace]:
    """A folder can give a face twice, as COCO's does with and without keypoints."""
    unique: dict[object, LabelledFace] = {}
    for face in image.faces:
        key = (face.box, face.score, face.ignore)
        if key not in unique or face.points5 is not None:
            unique[key] = face
    if len(unique) < len(image.faces):
        labels.notice(image.path, "a box that several label files give counts once")
    return list(unique.values())


def _refuse_missing(places: dict[str, str], labels: LabelSet, none_found: bool) -> None:
    """If no image at all was found, that is one mistake and not one a row."""
    listed = list(places)[:_MOST_MISSING_LISTED] if none_found else list(places)
    for cause in listed:
        labels.refuse(places[cause], cause)
    if len(places) > len(listed):
        labels.refuse(labels.path, f"none of its {len(places)} images was found")


def _keep_faces(labels: LabelSet, wanted: list[str]) -> None:
    taken = face_classes(labels, wanted)
    for entry in labels.entries:
        entry.annotations = [
            each for each in entry.annotations if class_of(each) in taken or (each.ignore and not each.class_name)
        ]


def _shorter_side(annotation: Annotation) -> float:
    left, top, right, bottom = annotation.box
    return min(right - left, bottom - top)


def _ignore_empty_boxes(labels: LabelSet) -> None:
    """Public sets have a few stray clicks, which must not stop a run."""
    faces = [each for each in labels.annotations if not each.ignore]
    too_many_inverted = sum(_shorter_side(each) < 0 for each in faces) > _MOST_INVERTED * len(faces)
    for face in faces:
        if _shorter_side(face) < 0 and too_many_inverted:
            corners = "from ({:g}, {:g}) to ({:g}, {:g})".format(*face.box)
            labels.refuse(face.where, f"the box {corners} has no area; are its numbers in another order, or sizes?")
        elif _shorter_side(face) <= 0:
            labels.notice(face.where, "a box with no area is ignored")
        face.ignore = _shorter_side(face) <= 0


def _faces_of(entry: Entry, header: _Header, labels: LabelSet) -> list[LabelledFace]:
    """The entry's faces in pixels of the displayed image, checked against its size."""
    width, height = header.size
    units = entry.units
    if entry.size and entry.size != header.size:
        if entry.size != stored_size(header.size, header.orientation):
            stated = "{:g}x{:g}".format(*entry.size)
            raise ValueError(f"the labels are for an image of {stated}, but {header.path} is {width}x{height}")
        units = "stored"

    def in_pixels(points: np.ndarray) -> np.ndarray:
        return points * header.size if units == "fractions" else to_displayed(points, header.orientation, header.size)

    faces = []
    for annotation in entry.annotations:
        with labels.at(annotation.where):
            if units != "displayed":
                box = box_around(in_pixels(np.reshape(annotation.box, (2, 2))))
                points = None if annotation.points is None else in_pixels(annotation.points)
                annotation = replace(annotation, box=box, points=points)
            faces.append(_checked_face(annotation, header))
    return faces


def _checked_face(annotation: Annotation, header: _Header) -> LabelledFace:
    left, top, right, bottom = annotation.box
    width, height = header.size
    if annotation.ignore:  # later steps divide by a box's sides
        right = max(right, left + 1)
        bottom = max(bottom, top + 1)
    elif left >= width or top >= height or right <= 0 or bottom <= 0:
        raise ValueError(f"the box at ({left:g}, {top:g}) lies outside {header.path}, which is {width}x{height}")
    elif max(annotation.box) <= 1 < min(width, height):
        raise ValueError(f"the box {annotation.box} seems to be in fractions of the image; give pixels")
    points = annotation.points
    points68 = points if points is not None and len(points) == IBUG_POINTS else None
    return LabelledFace(
        box=(left, top, right, bottom),
        ignore=annotation.ignore,
        points5=points if points68 is None else components_of(points68)[LANDMARKS],
        points68=points68,
        score=1.0 if annotation.score is None else annotation.score,
    )
