"""Text, numbers, flags and shapes as label files give them. A mistake raises `ValueError` with the cause."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facesieve.labels.entries import Box

SCORE_KEYS = ("score", "confidence", "conf", "probability", "prob", "confidencescore", "detectionscore", "detscore")
CLASS_KEYS = (
    *("classname", "categoryname", "labelname", "class", "label", "category", "classes", "labels", "objectclass"),
    *("object", "name", "cls", "classid", "categoryid", "labelid"),
)
"""What tools call these two fields, in the form of `plain_key`."""

_LARGEST_NUMBER = 1e9  # far above any coordinate or score, and far below where areas overflow
_TRUE = ("1", "1.0", "true", "yes", "y")
_FALSE = ("", "0", "0.0", "false", "no", "n", "unspecified")


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None


def lines_of(path: Path) -> Iterator[tuple[str, str]]:
    """The place and the text of each line that is not blank."""
    for line_number, line in enumerate(text_of(path).split("\n"), 1):
        if line.strip():
            yield f"{path}, line {line_number}", line.strip()


def plain_text(text: str) -> str:
    """One form for text that looks the same: macOS stores accents apart, and pasting brings no-break spaces."""
    return unicodedata.normalize("NFKC", text).strip()


def plain_key(key: str) -> str:
    """A field's name without case, spaces or punctuation: "File name" and "file_name" are one."""
    return re.sub(r"[\W_]", "", plain_text(key).lower())


def number(value: Any) -> float:
    try:
        parsed = float(value)
    except TypeError, ValueError:
        parsed = math.nan
    except OverflowError:
        parsed = math.inf
    if math.isnan(parsed):
        raise ValueError(f"{reprlib.repr(value)} is not a number")
    if abs(parsed) > _LARGEST_NUMBER:
        raise ValueError(f"the number {reprlib.repr(value)} is too large")
    return parsed


def numbers(values: Any, count: int) -> list[float]:
    if not isinstance(values, list | tuple) or len(values) != count:
        raise ValueError(f"expected {count} numbers, found {reprlib.repr(values)}")
    return [number(value) for value in values]


def points_of(pairs: Sequence[Any]) -> np.ndarray:
    """(n, 2) checked x, y."""
    return np.array([numbers(pair, 2) for pair in pairs]).reshape(-1, 2)


def is_set(flag: Any) -> bool:
    word = str(flag or "").strip().lower()
    if word not in _TRUE + _FALSE:
        raise ValueError(f"{reprlib.repr(flag)} is neither true nor false")
    return word in _TRUE


def is_later_frame(frame: Any) -> bool:
    return str(frame or "").strip("0. ") != ""


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """An image's size as its labels give it. Tools that do not know it leave it out, or write 0."""
    size = (number(width or 0), number(height or 0))
    return size if all(size) else None


def first_of(fields: Mapping[str, Any], keys: Sequence[str]) -> Any:
    """The value of the first of `keys` that is filled in, or None."""
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def score_in(fields: Mapping[str, Any]) -> float | None:
    """The score among fields that have plain keys."""
    score = first_of(fields, SCORE_KEYS)
    if isinstance(score, str) and score.endswith("%"):
        return number(score[:-1]) / 100
    return None if score is None else number(score)


def corner_box(values: Any) -> Box:
    """From x0, y0, x1, y1."""
    left, top, right, bottom = numbers(values, 4)
    return left, top, right, bottom


def sized_box(values: Any) -> Box:
    """From x, y, width, height."""
    left, top, width, height = numbers(values, 4)
    return left, top, left + width, top + height


def box_around(points: np.ndarray) -> Box:
    """The smallest box that holds (n, 2) points."""
    if not len(points):
        raise ValueError("the shape has no points")
    return corner_box([*points.min(0), *points.max(0)])


def box_around_turned(box: Box, degrees: float, pivot: Sequence[float]) -> Box:
    """The smallest upright box that holds `box` once it is turned clockwise about `pivot`."""
    if not degrees:
        return box
    left, top, right, bottom = box
    corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return box_around((corners - pivot) @ np.array([(cos, sin), (-sin, cos)]) + pivot)


def box_around_ellipse(centre: Sequence[float], radii: Sequence[float], radians: float) -> Box:
    """The smallest box that holds an ellipse whose first radius lies at this angle to the x axis."""
    x, y = centre
    first, second = radii
    half_width = math.hypot(first * math.cos(radians), second * math.sin(radians))
    half_height = math.hypot(first * math.sin(radians), second * math.cos(radians))
    return x - half_width, y - half_height, x + half_width, y + half_height
