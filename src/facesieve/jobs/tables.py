"""Detection results as JSON lines, CSV or COCO, and going on with an interrupted run."""

import csv
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from facesieve.errors import UsageError
from facesieve.images.formats import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from facesieve.jobs.inputs import is_media
from facesieve.outputs import refuse_to_overwrite, whole_file

Line = dict[str, Any]
_LANDMARKS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")


def write_jsonl(lines: Iterable[Line], out: TextIO) -> None:
    for line in lines:
        out.write(json.dumps(line) + "\n")
        out.flush()


def _as_text(name: str) -> str:
    """The same path, in a form that a spreadsheet does not take for a formula."""
    return "./" + name if name.lstrip()[:1] in ("=", "+", "-", "@") or name[:1].isspace() else name


def write_csv(lines: Iterable[Line], out: TextIO) -> None:
    """One row a face; an image with none has one row with no box."""
    points = [f"{name}_{axis}" for name in _LANDMARKS for axis in "xy"]
    columns = [
        "image",
        "frame",
        "time",
        "width",
        "height",
        "x0",
        "y0",
        "x1",
        "y1",
        "score",
        "tilt",
        "track",
        *points,
        "error",
    ]
    writer = csv.DictWriter(out, columns, extrasaction="ignore")
    writer.writeheader()
    for line in lines:
        for face in line.get("faces") or [{}]:
            row = line | face | dict(zip(("x0", "y0", "x1", "y1"), face.get("box", ()), strict=False))
            row |= dict(zip(points, (value for point in face.get("landmarks", ()) for value in point), strict=False))
            writer.writerow(row | {"image": _as_text(line["image"])})


def write_coco(lines: Iterable[Line], out: TextIO) -> None:
    """A COCO data set with scores. Annotations wait in a temporary file, so that memory stays flat."""
    out.write(f'{{"categories": [{json.dumps({"id": 1, "name": "face", "keypoints": _LANDMARKS})}],\n"images": [')
    images = faces = 0
    with TemporaryFile("w+", encoding="ascii") as annotations:
        for line in lines:
            if "error" in line:
                continue
            images += 1
            extra = {key: line[key] for key in ("width", "height", "frame", "time") if key in line}
            out.write("," * (images > 1) + "\n" + json.dumps({"id": images, "file_name": line["image"]} | extra))
            for face in line["faces"]:
                faces += 1
                left, top, right, bottom = face["box"]
                width, height = round(right - left, 1), round(bottom - top, 1)
                entry: Line = {"id": faces, "image_id": images, "category_id": 1, "iscrowd": 0}
                entry |= {"bbox": [left, top, width, height], "area": round(width * height, 1)}
                entry |= {key: face[key] for key in ("score", "tilt", "track") if key in face}
                if "landmarks" in face:
                    entry |= {
                        "keypoints": [value for x, y in face["landmarks"] for value in (x, y, 2)],
                        "num_keypoints": 5,
                    }
                annotations.write("," * (faces > 1) + "\n" + json.dumps(entry))
        out.write('\n],\n"annotations": [')
        annotations.seek(0)
        out.writelines(annotations)
    out.write("\n]}\n")


WRITERS: dict[str, Callable[[Iterable[Line], TextIO], None]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "coco": write_coco,
}


class ResultFile:
    """Results on their way to a file. They are first JSON lines, which an interrupted run can go on from."""

    def __init__(self, path: Path, format: str, inputs: list[Path]) -> None:
        refuse_to_overwrite(path, inputs)
        if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES or is_media(path):
            raise UsageError(f"{path} names an image or video, and results are text; for a picture, use --draw")
        self.path, self.format = path, format
        self.journal = path if format == "jsonl" else path.with_name(path.name + ".progress")

    def rewind(self, done: set[str]) -> list[Line]:
        """Cut the journal back to its last whole file, add the files in it to `done`, and return those that failed."""
        if not self.journal.exists():
            return []
        failures, last, last_start, position = [], "", 0, 0
        with open(self.journal, "rb+") as file:
            for number, text in enumerate(file, 1):
                if not text.endswith(b"\n") and b'{"image"'.startswith(text[:8]):
                    break
                try:
                    line = json.loads(text)
                    name = line["image"]
                except (ValueError, KeyError, TypeError):
                    raise UsageError(f"cannot resume: line {number} of {self.journal} is not from `detect`") from None
                if name != last:
                    last, last_start = name, position
                    done.add(name)
                if "error" in line:
                    failures.append(line)
                position += len(text)
            file.truncate(last_start)  # the last file may have had more pages or frames to come
        done.discard(last)
        return [line for line in failures if line["image"] != last]

    def write(self, lines: Iterable[Line], append: bool) -> None:
        self.journal.parent.mkdir(parents=True, exist_ok=True)
        with open(self.journal, "a" if append else "w", encoding="utf-8", newline="") as journal:
            write_jsonl(lines, journal)
        if self.journal != self.path:
            with (
                open(self.journal, encoding="utf-8") as journal,
                whole_file(self.path) as partial,
                open(partial, "w", encoding="utf-8", errors="backslashreplace", newline="") as out,
            ):
                WRITERS[self.format](map(json.loads, journal), out)
            self.journal.unlink()
