"""What people marked in the fetched sets. None of it is a face's box, but it tells where the heads are."""

import csv
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.io import loadmat
from scipy.spatial import KDTree

_HELMET_PHOTO_SIDE = 416
_LSP_HEAD = slice(12, 14)  # the neck and the top of the head
_MASK_CLASSES = ("HaveMask", "mask")


@dataclass(frozen=True)
class Marks:
    """The heads in one photo."""

    centres: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    sizes: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """Roughly, in pixels."""
    exhaustive: bool = False
    """Every head is marked."""
    masked: np.ndarray | None = None
    """Which of them wear a mask, where that was labelled."""

    @classmethod
    def of_boxes(cls, boxes: list, exhaustive: bool, masked: np.ndarray | None = None) -> Marks:
        starts, ends = np.hsplit(np.array(boxes, float).reshape(-1, 4), 2)
        return cls((starts + ends) / 2, np.sqrt(np.abs(ends - starts).prod(1)), exhaustive, masked)


def _shanghaitech(folder: Path, name: str) -> Marks:
    """Only points: a head is taken to be about as large as the distance to its neighbours."""
    photo = folder / name
    points = loadmat(photo.parent.parent / "ground-truth" / f"GT_{photo.stem}.mat")["image_info"][0, 0][0, 0][0]
    distances, _ = KDTree(points).query(points, k=[2, 3])
    return Marks(points.astype(float), distances.mean(1).clip(4, 40), exhaustive=True)


@cache
def _face_counting_boxes(folder: Path) -> dict[str, list]:
    boxes = defaultdict(list)
    with (folder / "bbox_train.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            boxes[row["Name"]].append([row[key] for key in ("xmin", "ymin", "xmax", "ymax")])
    return boxes


def _face_counting(folder: Path, name: str) -> Marks:
    """People in the background are often left out, and a third of the photos have no labels."""
    return Marks.of_boxes(_face_counting_boxes(folder).get(Path(name).name, []), exhaustive=False)


def _helmets(folder: Path, name: str) -> Marks:
    photo = folder / name
    lines = (photo.parent.parent / "labels" / f"{photo.stem}.txt").read_text().splitlines()
    centres, sides = np.hsplit(
        np.array([line.split()[1:] for line in lines], float).reshape(-1, 4) * _HELMET_PHOTO_SIDE, 2
    )
    return Marks(centres, np.sqrt(sides.prod(1)), exhaustive=True)


@cache
def _lsp_heads(folder: Path) -> np.ndarray:
    return loadmat(folder / "joints.mat")["joints"][_LSP_HEAD].transpose(2, 0, 1)


def _lsp(folder: Path, name: str) -> Marks:
    """One athlete a photo."""
    neck, top = _lsp_heads(folder)[int(Path(name).stem.removeprefix("im")) - 1]
    if not (neck[2] and top[2]):  # not visible
        return Marks()
    return Marks((neck[None, :2] + top[:2]) / 2, np.linalg.norm(neck[None, :2] - top[:2], axis=1))


@cache
def _caltech_points(folder: Path) -> dict[str, list]:
    points = defaultdict(list)
    for name, *numbers in map(str.split, (folder / "WebFaces_GroundThruth.txt").read_text().strip().splitlines()):
        points[name].append(numbers)
    return points


def _caltech(folder: Path, name: str) -> Marks:
    """The eyes, nose and mouth."""
    points = np.array(_caltech_points(folder)[Path(name).name], float).reshape(-1, 4, 2)
    return Marks(points.mean(1), 3 * np.ptp(points, axis=1).max(1))


def _masks(folder: Path, name: str) -> Marks:
    photo = folder / name
    objects = ElementTree.parse(photo.parent.parent / "Annotations" / f"{photo.stem}.xml").findall("object")
    boxes = [[each.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")] for each in objects]
    return Marks.of_boxes(
        boxes, exhaustive=False, masked=np.array([each.findtext("name") in _MASK_CLASSES for each in objects])
    )


READERS: dict[str | None, Callable[[Path, str], Marks]] = {
    "shanghaitech": _shanghaitech,
    "face-counting": _face_counting,
    "helmets": _helmets,
    "lsp": _lsp,
    "caltech": _caltech,
    "masks": _masks,
    None: lambda folder, name: Marks(),
}
"""By the `marks` of a source: a function of its folder and a photo's name."""
