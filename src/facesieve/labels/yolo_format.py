"""YOLO: a text file for each image, and the names of the classes somewhere above them."""

import re
from pathlib import Path

import yaml

from facesieve.errors import LabelError
from facesieve.labels.entries import Entry, at, face, is_face_class, lines_of, numbers, text_of

_NUMBERS = re.compile(r"[-+.\de\s]+")
_CLASS_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_ROW_LENGTHS = (5, 6, 15, 20)  # a box alone, with a score, or with five points of two or three numbers


def is_yolo(path: Path) -> bool:
    first = next(lines_of(path), ("", "0 0"))[1]
    return bool(_NUMBERS.fullmatch(first)) and len(first.split()) > 1


def classes_for(folder: Path) -> dict[int, str]:
    """The class names for a folder of labels, from the nearest file that gives them. It may be `train/labels/`."""
    folders = [folder, *folder.absolute().parents[:2]]
    path = next((each / name for each in folders for name in _CLASS_FILES if (each / name).is_file()), None)
    if path is None or path.suffix != ".yaml":
        return dict(enumerate(line for _, line in lines_of(path))) if path else {}
    with at(str(path)):
        try:
            names = yaml.load(text_of(path), yaml.BaseLoader).get("names", [])  # this loader makes only text
        except yaml.YAMLError as error:
            raise LabelError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from None
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in pairs}


def read_yolo(path: Path, classes: dict[int, str]) -> Entry:
    """Rows of class, centre and size as fractions of the image, which has the file's name."""
    entry, names = Entry(str(path), path.stem, frame="fractions"), set(classes.values())
    for where, line in lines_of(path):
        with at(where):
            if len(row := line.split()) not in _ROW_LENGTHS:
                raise ValueError(f"expected a class and a box, found {len(row)} numbers; export polygons as boxes")
            kind, x, y, width, height = numbers(row[:5], 5)
            if not all(-0.5 <= value <= 1.5 for value in (x, y, width, height)):
                raise ValueError("YOLO coordinates are fractions of the image, from 0 to 1")
            if classes and kind not in classes:
                raise ValueError(f"class {kind:g} is not among the {len(classes)} that are named")
            if is_face_class(classes.get(int(kind), ""), names):
                score = row[5] if len(row) == 6 else 1
                entry.faces.append(face((x - width / 2, y - height / 2, width, height), score=score, sized=True))
    return entry
