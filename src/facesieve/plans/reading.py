"""Reading a plan. It is strict, because a mistyped key or box that was passed over would leave a face clear."""

import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from facesieve.errors import PlanError
from facesieve.images.hiding import METHODS, SHAPES
from facesieve.plans.records import FORMAT, KINDS, VERSION, Plan, PlannedCover, PlannedFile

MAX_BYTES = 500 * 10**6
MAX_COORDINATE = 10**6
_MAX_COUNT = 10**9
_SMALLEST_SIDE = 1  # pixels; a box below it was most likely given in shares of the picture
_QUOTED_LETTERS = 60

_PLAN_KEYS = ("format", "version", "root", "method", "files")
_FILE_KEYS = ("path", "kind", "width", "height", "frames", "frame_rate", "wraps", "checked", "sha256", "covers")
_KEYFRAME_KEYS = ("frame", "box", "tilt")
_COVER_KEYS = ("hide", "candidate", "shape", "score", *_KEYFRAME_KEYS)
_TRACK_KEYS = ("hide", "candidate", "shape", "score", "best_frame", "keyframes")
_REQUIRED: Any = object()


def read_plan(path: Path) -> Plan:
    """Read and check a plan.

    Raises:
        PlanError: with the plan's name, the file and cover in it, and the cause.
    """
    with _within(str(path)):
        document = _load_json(path)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise PlanError(f'it is not a plan, which has "format": "{FORMAT}"; `facesieve plan` makes one')
        version = _Fields({"version": document.get("version")}, _PLAN_KEYS).number("version", 0, _MAX_COUNT)
        if version != VERSION:  # before the other keys, which a later version may have more of
            raise PlanError(f"its version is {version}, and this release of facesieve reads version {VERSION}")
        fields = _Fields(document, _PLAN_KEYS)
        files = [_file_of(entry, number) for number, entry in enumerate(fields.items("files"), 1)]
        if repeated := _repeated([file.path for file in files]):
            raise PlanError(f"{repeated} is listed twice; put its covers in one entry")
        return Plan(
            root=_root_of(path, fields.path("root", ".")),
            files=files,
            method=fields.choice("method", METHODS, "blur"),
        )


def with_edits(file: PlannedFile, edits: Any) -> PlannedFile:
    """`file` with the "covers" and "checked" of a JSON object, which are all that a review may change.

    Among the "covers", a number stands for the cover that `file` has at that index.
    """
    with _within(file.path):
        return _with_edits(file, _Fields(edits, ("covers", "checked")))


def _root_of(plan_path: Path, root: str) -> Path:
    """Relative if it lies below the current folder, which keeps messages short."""
    folder = Path(os.path.realpath(plan_path.resolve().parent / root))
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _load_json(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PlanError(f"a plan may have up to {MAX_BYTES // 10**6} MB; plan fewer files at a time")
        return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except PlanError:
        raise
    except OSError as error:
        raise PlanError(error.strerror) from error
    except UnicodeDecodeError as error:
        raise PlanError("it is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise PlanError(f"it is not valid JSON: {error}") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise PlanError(f"{_quoted(_repeated([key for key, _ in pairs]))} is given twice in {_quoted(fields)}")
    return fields


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _file_of(entry: Any, number: int) -> PlannedFile:
    name = entry.get("path") if isinstance(entry, dict) else None
    with _within(name if isinstance(name, str) and name else f"file {number}"):
        fields = _Fields(entry, _FILE_KEYS)
        path = PurePosixPath(fields.path("path"))
        native = Path(path)
        if native.anchor or ".." in native.parts or not native.parts:
            raise PlanError('"path" must lie below the plan\'s "root", with no ".."')
        sha256 = fields.text("sha256").lower()
        if not re.fullmatch("[0-9a-f]{64}", sha256):
            raise PlanError('"sha256" must be 64 hexadecimal digits')
        file = PlannedFile(
            path=str(path),
            sha256=sha256,
            kind=fields.choice("kind", KINDS),
            width=fields.whole("width", 1, MAX_COORDINATE),
            height=fields.whole("height", 1, MAX_COORDINATE),
            covers=[],
            frames=fields.whole("frames", 1, _MAX_COUNT, 1),
            frame_rate=fields.number("frame_rate", 0, _MAX_COUNT, None),
            wraps=fields.flag("wraps", False),
        )
        return _with_edits(file, fields)


def _with_edits(file: PlannedFile, fields: _Fields) -> PlannedFile:
    covers = []
    for number, entry in enumerate(fields.items("covers"), 1):
        with _within(f"cover {number}"):
            is_unchanged = type(entry) is int and 0 <= entry < len(file.covers)
            covers.append(file.covers[entry] if is_unchanged else _cover_of(entry, file))
    return replace(file, covers=covers, checked=fields.flag("checked", False))


def _cover_of(entry: Any, file: PlannedFile) -> PlannedCover:
    last_frame = file.frames - 1
    if isinstance(entry, dict) and "keyframes" in entry:
        fields = _Fields(entry, _TRACK_KEYS)
        places = _keyframes_of(fields.items("keyframes"), last_frame)
    else:
        fields = _Fields(entry, _COVER_KEYS)
        frame = fields.whole("frame", 0, last_frame, None)
        places = dict.fromkeys((0, last_frame) if frame is None else (frame,), fields.place())
    frames = sorted(places)
    boxes, tilts = zip(*(places[frame] for frame in frames), strict=True)
    cover = PlannedCover(
        frames=np.array(frames),
        boxes=np.array(boxes, float),
        tilts=np.array(tilts, float),
        shape=fields.choice("shape", SHAPES, "rectangle"),
        hide=fields.flag("hide", True),
        candidate=fields.flag("candidate", False),
        score=fields.number("score", 0, 1, None),
        best_frame=fields.whole("best_frame", 0, last_frame, None),
    )
    if file.frames == 1 and not file.wraps:
        outline = cover.at(0).outline()
        if (outline.max(0) <= 0).any() or (outline.min(0) >= (file.width, file.height)).any():
            raise PlanError(f'its "box" lies outside the picture, which is {file.width} by {file.height} pixels')
    return cover


def _keyframes_of(entries: list[Any], last_frame: int) -> dict[int, tuple[list[float], float]]:
    """Box and tilt by frame. The entries may be in any order."""
    if not entries:
        raise PlanError('"keyframes" is empty')
    places = {}
    for number, entry in enumerate(entries, 1):
        with _within(f"keyframe {number}"):
            fields = _Fields(entry, _KEYFRAME_KEYS)
            frame = fields.whole("frame", 0, last_frame)
            if frame in places:
                raise PlanError(f"frame {frame} has two keyframes")
            places[frame] = fields.place()
    return places


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except PlanError as error:
        raise PlanError(f"{place}: {error}") from error.__cause__


def _quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _QUOTED_LETTERS else text[:_QUOTED_LETTERS] + "..."


def _is_number(value: Any, least: float, most: float) -> bool:
    return type(value) in (int, float) and least <= value <= most  # which is false for NaN


class _Fields:
    """A JSON object whose values are checked as they are read. An optional value may also be null."""

    def __init__(self, value: Any, keys: Sequence[str]) -> None:
        if not isinstance(value, dict):
            raise PlanError(f"it must be an object in braces, not {_quoted(value)}")
        for key in value:
            if key not in keys:
                near = difflib.get_close_matches(key.lower(), keys, 1)
                hint = f'did you mean "{near[0]}"?' if near else f"the keys here are {', '.join(keys)}"
                raise PlanError(f"{_quoted(key)} is unknown; {hint}")
        self._values = value

    def _checked(self, key: str, is_right: bool, expected: str, default: Any) -> Any:
        value = self._values.get(key)
        if is_right:
            return value
        if value is not None:
            raise PlanError(f'"{key}" must be {expected}, not {_quoted(value)}')
        if default is _REQUIRED:
            raise PlanError(f'"{key}" is missing; it must be {expected}')
        return default

    def items(self, key: str) -> list[Any]:
        return self._checked(key, isinstance(self._values.get(key), list), "a list in brackets", _REQUIRED)

    def text(self, key: str, default: str = _REQUIRED) -> str:
        return self._checked(key, isinstance(self._values.get(key), str), "text in quotes", default)

    def path(self, key: str, default: str = _REQUIRED) -> str:
        text = self.text(key, default)
        try:
            if b"\0" not in os.fsencode(text):
                return text
        except UnicodeEncodeError:
            pass
        raise PlanError(f'"{key}" has a character that no file name can have')

    def flag(self, key: str, default: bool) -> bool:
        return self._checked(key, isinstance(self._values.get(key), bool), "true or false, without quotes", default)

    def choice(self, key: str, choices: Sequence[str], default: str = _REQUIRED) -> str:
        return self._checked(key, self._values.get(key) in choices, " or ".join(choices), default)

    def number(self, key: str, least: float, most: float, default: Any = _REQUIRED) -> Any:
        is_right = _is_number(self._values.get(key), least, most)
        return self._checked(key, is_right, f"a number from {least} to {most}", default)

    def whole(self, key: str, least: int, most: int, default: Any = _REQUIRED) -> Any:
        value: Any = self._values.get(key)
        if _is_number(value, least, most) and value == int(value):
            return int(value)
        return self._checked(key, False, f"a whole number from {least} to {most}", default)

    def place(self) -> tuple[list[float], float]:
        """The "box" and the "tilt"."""
        box = self._values.get("box")
        is_right = (
            isinstance(box, list)
            and len(box) == 4
            and all(_is_number(edge, -MAX_COORDINATE, MAX_COORDINATE) for edge in box)
            and min(box[2] - box[0], box[3] - box[1]) >= _SMALLEST_SIDE
        )
        expected = "[left, top, right, bottom] in pixels, at least one pixel wide and high"
        return self._checked("box", is_right, expected, _REQUIRED), self.number("tilt", -360, 360, 0)
