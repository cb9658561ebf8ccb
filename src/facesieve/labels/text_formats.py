"""WIDER and FDDB lists, and iBUG's .pts."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from facesieve.components.layout import MEAN_SHAPE, components_of
from facesieve.errors import LabelError
from facesieve.geometry.poses import as_complex, boxes_of
from facesieve.labels.entries import Entry, at, face, lines_of, numbers
from facesieve.labels.records import LabelledFace


def read_list(path: Path) -> Iterator[Entry]:
    """A name, a count, then that many rows: WIDER's boxes, or FDDB's ellipses or rectangles."""
    lines, index = list(lines_of(path)), 0
    while index < len(lines):
        where, name = lines[index]
        if index + 1 == len(lines) or not lines[index + 1][1].isdecimal():
            raise LabelError(f"{where}: expected an image's name, and on the next line its number of faces")
        count = int(lines[index + 1][1])
        rows = lines[index + 2 : index + 2 + count]
        if len(rows) < count:
            raise LabelError(f"{where}: {count} faces are announced, but the file ends after {len(rows)}")
        index += 2 + count
        if not count and index < len(lines) and set(lines[index][1].split()) == {"0"}:
            index += 1  # WIDER writes a row of zeros for an image with no face
        yield Entry(where, name, [_listed_face(*row) for row in rows])


def _listed_face(where: str, line: str) -> LabelledFace:
    with at(where):
        values = numbers(line.split(), len(line.split()))
        if len(values) == 6:
            major, minor, angle, x, y, _ = values
            cos, sin = math.cos(angle), math.sin(angle)
            across, down = math.hypot(major * cos, minor * sin), math.hypot(major * sin, minor * cos)
            return face((x - across, y - down, x + across, y + down))
        if len(values) == 10:  # WIDER's own file has empty boxes that it does not mark as invalid
            return face(values[:4], ignore=values[7] == 1 or min(values[2:4]) <= 0, sized=True)
        if len(values) not in (4, 5):
            raise ValueError(f"expected 4 or 5 numbers (a box), 6 (an FDDB ellipse) or 10 (WIDER), found {len(values)}")
        return face(values[:4], score=values[4] if len(values) == 5 else 1, sized=True)


def read_points(path: Path) -> Entry:
    """One face of 68 points; its box is where a typical face with those points would have it."""
    rows = []
    for where, line in lines_of(path):
        if not line.startswith(("version", "n_points", "{", "}")):
            with at(where):
                rows.append(numbers(line.split(), 2))
    if len(rows) != 68:
        raise LabelError(f"{path}: expected 68 points in iBUG order, found {len(rows)}")
    points = np.array(rows) - 0.5  # these files count pixel centres from 1
    found, typical = as_complex(components_of(points)), as_complex(MEAN_SHAPE)
    axis = np.vdot(typical - typical.mean(), found) / np.var(typical) / len(typical)
    centre = found.mean() - axis * typical.mean()
    with at(str(path)):
        box = boxes_of(np.array([[centre.real, centre.imag, abs(axis), np.angle(axis)]]))[0]
        entry = Entry(str(path), path.stem, [face(box.tolist(), points=points.tolist())], complete=False)
    return replace(entry, other_name=re.sub(r"_\d+$", "", path.stem))  # a second face is often name_1.pts
