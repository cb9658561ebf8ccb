"""CSV with a header, one row a face."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from facesieve.errors import LabelError
from facesieve.labels.entries import Entry, at, face, is_face_class, is_set, stated_size, text_of

_NAMES = ("image", "filename", "file", "path", "imagepath", "imagename", "filepath", "name")
_CORNERS = [
    ("x0", "y0", "x1", "y1"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
    ("left", "top", "right", "bottom"),
]
_SIZED = [("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height")]
_POINTS = [(f"{name}x", f"{name}y") for name in ("lefteye", "righteye", "nose", "leftmouth", "rightmouth")]


def read_csv(path: Path) -> Iterator[Entry]:
    text = text_of(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(f"{path}, line {reader.line_num}", [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise LabelError(f"{path}, line {reader.line_num}: {error}") from None
        for start, (_, cells) in enumerate(rows[:20]):  # there may be a title above the header
            header = [re.sub(r"[\s_-]", "", cell.lower()) for cell in cells]
            name = next((each for each in _NAMES if each in header), None)
            box = next((each for each in _CORNERS + _SIZED if set(each) <= set(header)), None)
            if name and box:
                body = [(where, row) for where, row in rows[start + 1 :] if any(row) and row != cells]
                return _entries(body, header, name, box, decimal_comma=delimiter != ",")
    raise LabelError(f"{path}: no header found; name the columns image, x0, y0, x1, y1 (or image, x, y, width, height)")


def _entries(
    rows: list[tuple[str, list[str]]], header: list[str], name: str, box: tuple[str, ...], decimal_comma: bool
) -> Iterator[Entry]:
    records = [dict(zip(header, row, strict=False)) for _, row in rows]
    classes = {record.get("class") or record.get("label", "") for record in records}
    for (where, row), record in zip(rows, records, strict=True):
        with at(where):
            if any(row[len(header) :]):
                raise ValueError(f"the row has {len(row)} cells and the header {len(header)}")
            if record.get("error") or record.get("frame", "") not in ("", "0"):
                continue
            entry = Entry(where, record[name])
            values = {key: value.replace(",", ".") if decimal_comma else value for key, value in record.items()}
            if box not in _SIZED:
                entry.size = stated_size(values.get("width"), values.get("height"))
            sides = [values.get(key, "") for key in box]
            if any(sides) and is_face_class(record.get("class") or record.get("label", ""), classes):
                points = [(values[x], values[y]) for x, y in _POINTS if values.get(x)]
                entry.faces.append(
                    face(sides, is_set(values.get("ignore")), points, values.get("score") or 1, box in _SIZED)
                )
            yield entry
