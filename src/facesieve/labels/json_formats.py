"""facesieve's JSON lines, and COCO."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from facesieve.errors import LabelError
from facesieve.labels.entries import Entry, at, face, is_face_class, is_set, lines_of, stated_size, text_of


def _size(record: dict[str, Any]) -> tuple[float, float] | None:
    return stated_size(record.get("width"), record.get("height"))


def _from_record(where: str, record: dict[str, Any]) -> Iterator[Entry]:
    with at(where):
        if "error" in record or record.get("frame"):
            return  # `detect` could not read it, or it is a later page, which has no file of its own
        faces = [
            face(
                each["box"],
                is_set(each.get("ignore")),
                each.get("points68") or each.get("points5") or each.get("landmarks"),
                each.get("score", 1),
            )
            for each in record["faces"]
        ]
        yield Entry(where, str(record["image"]), faces, is_set(record.get("complete", True)), _size(record))


def _first_value(path: Path) -> tuple[Any, bool]:
    """The JSON value that the file starts with, and whether more follow."""
    try:
        value, end = json.JSONDecoder().raw_decode(text := text_of(path).rstrip(), len(text) - len(text.lstrip()))
    except json.JSONDecodeError as error:
        raise LabelError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    return value, end < len(text)


def _is_coco(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document


def read_json(path: Path, results_for: Path | None) -> Iterator[Entry]:
    document, more = _first_value(path)
    if isinstance(document, list) and any(isinstance(each, dict) and "image_id" in each for each in document[:1]):
        labels = _first_value(results_for)[0] if results_for and results_for.suffix.lower() == ".json" else None
        if not (labels and _is_coco(labels)):
            raise LabelError(f"{path}: COCO results name no image files, so they need the COCO labels as well")
        document = labels | {"annotations": document}
    if more:
        for where, line in lines_of(path):
            try:
                yield from _from_record(where, json.loads(line))
            except json.JSONDecodeError as error:
                raise LabelError(f"{where}: not valid JSON ({error.msg})") from None
    elif isinstance(document, list):
        for number, record in enumerate(document, 1):
            yield from _from_record(f"{path}, item {number}", record)
    elif _is_coco(document):
        with at(str(path)):
            yield from _from_coco(path, document)
    else:
        yield from _from_record(f"{path}, line 1", document)


def _from_coco(path: Path, document: dict[str, Any]) -> Iterator[Entry]:
    classes = {str(each["id"]): str(each["name"]) for each in document.get("categories", [])}
    entries, later_pages = {}, set()
    for number, image in enumerate(document["images"], 1):
        with at(f"{path}, image {number}") as where:
            entries[str(image["id"])] = Entry(where, str(image["file_name"]), size=_size(image))
            later_pages |= {str(image["id"])} if image.get("frame") else set()
    for number, note in enumerate(document["annotations"], 1):
        with at(f"{path}, annotation {number}"):
            if str(note["image_id"]) not in entries:
                raise ValueError(f"no image has the id {note['image_id']!r}")
            if is_face_class(classes.get(str(note.get("category_id")), "face"), set(classes.values())):
                flat = note.get("keypoints") or []
                points = list(zip(flat[0::3], flat[1::3], strict=True)) if all(flat[2::3]) else None
                ignore = is_set(note.get("iscrowd")) or is_set(note.get("ignore"))
                entries[str(note["image_id"])].faces.append(
                    face(note["bbox"], ignore, points, note.get("score", 1), sized=True)
                )
    yield from (entry for key, entry in entries.items() if key not in later_pages)
