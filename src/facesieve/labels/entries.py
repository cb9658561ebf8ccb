"""What every format's parser produces, and how it reports mistakes."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Literal

import numpy as np

from facesieve.errors import LabelError
from facesieve.progress import printable

log = logging.getLogger("facesieve.labels")

type Box = tuple[float, float, float, float]
"""x0, y0, x1, y1."""

_MOST_PROBLEMS_LISTED = 500
_LONGEST_PROBLEM = 1000  # characters; a message quotes the bad value, which may be a whole file


@dataclass(kw_only=True)
class Annotation:
    """One labelled object, which may or may not be a face."""

    where: str
    """File and line, for messages."""
    box: Box
    class_name: str = ""
    ignore: bool = False
    points: np.ndarray | None = None
    """(5, 2) landmarks or (68, 2) iBUG points."""
    score: float | None = None


@dataclass(kw_only=True)
class Entry:
    """The annotations of an image that has not been looked up yet."""

    where: str
    source: Path
    """The label file, near which the image is looked for."""
    names: list[str]
    """What the image may be called, most trusted first."""
    image_folder: Path | None = None
    """Where the labels say that the image is. Often that is on another machine."""
    annotations: list[Annotation] = field(default_factory=list)
    complete: bool = True
    size: tuple[float, float] | None = None
    """Width and height, if the labels state them."""
    units: Literal["displayed", "stored", "fractions"] = "displayed"
    """Pixels after or before the EXIF orientation, or fractions of the displayed image."""
    later_frame: bool = False
    """The labels give a frame other than 0. That matters only if the file turns out to have several."""


class LabelSet:
    """Everything that one label file or folder says, and everything that is wrong with it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: list[Entry] = []
        self.declared_classes: set[str] = set()
        """Classes that the labels list, whether or not any box has them."""
        self.parent_classes: set[str] = set()
        """Classes under which the labels group others."""
        self._problems: list[str] = []
        self._notices: dict[str, list[str]] = defaultdict(list)

    @property
    def annotations(self) -> Iterator[Annotation]:
        return (annotation for entry in self.entries for annotation in entry.annotations)

    @property
    def has_problems(self) -> bool:
        return bool(self._problems)

    def names_for(self, file: Path, stated: str = "") -> list[str]:
        """What the image of a label file of its own may be called.

        The file's own name comes first: files get renamed in pairs, while the name `stated` inside goes stale.
        """
        own = (file.relative_to(self.path) if file != self.path else Path(file.name)).with_suffix("").as_posix()
        suffix = PureWindowsPath(stated).suffix  # tells a.jpg from a.png
        return list(dict.fromkeys(name for name in (own + suffix, own, stated) if name))

    @contextmanager
    def at(self, where: str | Path) -> Iterator[str]:
        """Record any mistake met in the block under this place, and go on after the block."""
        try:
            yield str(where)
        except LabelError as error:  # it names its own place
            self._problems.append(str(error))
        except KeyError as error:
            self.refuse(where, f"{error} is missing")
        except RecursionError:
            self.refuse(where, "it is nested too deeply to be labels")
        except OSError as error:
            self.refuse(where, error.strerror or str(error))
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            self.refuse(where, str(error))

    def refuse(self, where: str | Path, cause: str) -> None:
        """Record a mistake that makes the labels unusable."""
        self._problems.append(f"{where}: {cause}")

    def notice(self, where: str | Path, text: str) -> None:
        """Record something that the user should know. Equal texts are reported once."""
        self._notices[text].append(str(where))

    def raise_problems(self) -> None:
        """Raise one `LabelError` with a line for each mistake so far, if there is any."""
        problems = sorted(dict.fromkeys(self._problems), key=_in_reading_order)
        lines = [printable(problem[:_LONGEST_PROBLEM]) for problem in problems[:_MOST_PROBLEMS_LISTED]]
        if len(problems) > len(lines):
            lines.append(f"and {len(problems) - len(lines)} more mistakes")
        if lines:
            raise LabelError("\n".join(lines))

    def log_notices(self) -> None:
        for text, places in self._notices.items():
            others = f" and {len(places) - 1} more" if len(places) > 1 else ""
            log.warning("%s", printable(f"{places[0]}{others}: {text}"))


def _in_reading_order(problem: str) -> str:
    """Sorts line 9 before line 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), problem[:_LONGEST_PROBLEM])
