"""What every format's parser produces, and the checks that they share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from facesieve.components.layout import LANDMARKS, components_of
from facesieve.errors import LabelError
from facesieve.labels.records import LabelledFace


@dataclass
class Entry:
    """Faces of an image that has not been looked up yet."""

    where: str
    """File and line, for messages."""
    name: str
    faces: list[LabelledFace] = field(default_factory=list)
    complete: bool = True
    size: tuple[float, float] | None = None
    """Width and height, if the labels state them."""
    frame: Literal["displayed", "stored", "fractions"] = "displayed"
    """What the coordinates are measured in."""
    other_name: str = ""
    """To try if no image has `name`."""


@contextmanager
def at(where: str) -> Iterator[str]:
    """Name the place of any mistake that parsing meets."""
    try:
        yield where
    except LabelError:
        raise
    except KeyError as error:
        raise LabelError(f"{where}: {error} is missing") from None
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise LabelError(f"{where}: {error}") from None


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise LabelError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise LabelError(f"{path}: {error.strerror}") from None


def lines_of(path: Path) -> Iterator[tuple[str, str]]:
    """The place and the text of each line that is not blank."""
    for number, line in enumerate(text_of(path).split("\n"), 1):
        if line.strip():
            yield f"{path}, line {number}", line.strip()


def numbers(values: Sequence[Any], count: int) -> list[float]:
    if isinstance(values, str) or len(values) != count:
        raise ValueError(f"expected {count} numbers, found {values!r}")
    found = []
    for value in values:
        try:
            found.append(float(value))
        except (TypeError, ValueError):
            found.append(math.nan)
        if not math.isfinite(found[-1]):
            raise ValueError(f"{value!r} is not a number")
    return found


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """An image's size as its labels give it. Tools that do not know it leave it out, or write 0."""
    across, down = numbers([width or 0, height or 0], 2)
    return (across, down) if across and down else None


def is_set(flag: Any) -> bool:
    word = str(flag or "").strip().lower()
    if word not in ("", "0", "0.0", "false", "no", "1", "1.0", "true", "yes"):
        raise ValueError(f"{flag!r} is neither true nor false")
    return word in ("1", "1.0", "true", "yes")


def face(
    box: Sequence[Any], ignore: bool = False, points: Any = None, score: Any = 1.0, sized: bool = False
) -> LabelledFace:
    """A checked face. With `sized`, the box is x, y, width, height. Points other than 5 or 68 are passed over."""
    left, top, right, bottom = numbers(box, 4)
    if sized:
        right, bottom = left + right, top + bottom
    if not (right > left and bottom > top):
        if not ignore:
            raise ValueError(f"the box from ({left:g}, {top:g}) to ({right:g}, {bottom:g}) has no area")
        right, bottom = max(right, left + 1), max(bottom, top + 1)
    points5 = points68 = None
    if points is not None and len(points) in (5, 68):
        points5 = np.array([numbers(point, 2) for point in points])
        if len(points) == 68:
            points68, points5 = points5, components_of(points5)[LANDMARKS]
    return LabelledFace((left, top, right, bottom), ignore, points5, points68, numbers([score], 1)[0])


def is_face_class(name: str, classes: set[str]) -> bool:
    """Among several classes, those that speak of faces or masks; if none does, they are all kinds of face."""

    def facial(name: str) -> bool:
        return "face" in name.lower() or "mask" in name.lower()

    return facial(name) or not any(map(facial, classes))
