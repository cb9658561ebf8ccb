"""`python -m recipes.wavelet DATA OUT` rebuilds the bundled wavelet model, on the default recipe's photos."""

import logging
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np

from facesieve.detector import Detector
from facesieve.evaluation.evaluate import evaluate_detector
from facesieve.geometry.poses import as_complex
from facesieve.labels import LabelledImage, read_labels
from facesieve.models.file import save_model
from facesieve.models.model import Model
from facesieve.training.calibration import FALSE_ALARMS, calibrate
from facesieve.training.papers import wavelet, wavelet_study
from facesieve.training.papers.tables import table
from facesieve.training.papers.wavelet_examples import CELLS, MOST_TURNED
from facesieve.training.scenes import Scenes
from facesieve.training.store import Resolution
from recipes.default.photos import Folders, Photo, Splits, gather

# The last faces, which are clear ones, set the biases.
_FACE_SETS = ("wider", "face-counting", "caltech", "portraits", "all-age", "cuhk-aflw", "helen-lfpw")
_CLUTTER_SETS = ("backgrounds", "wider", "caltech", "sports", "coco")
_HELD_OUT_SETS = ("wider", "caltech", "backgrounds")
_EVERY_CLUTTER_PHOTO = 3
_RESOLUTION = Resolution(ample_face=48, least_area=80_000)


def _images(photos: list[Photo], set_names: tuple[str, ...]) -> list[LabelledImage]:
    return [photo.image for name in set_names for photo in photos if photo.set_name == name]


def frontal(photos: list[Photo]) -> list[LabelledImage]:
    """Held-out photos, with the faces that no cell of the tree answers for ignored."""
    images = []
    for image in _images(photos, _HELD_OUT_SETS):
        left, right, nose, *_ = as_complex(image.landmarks).T
        axes = right - left
        with np.errstate(invalid="ignore", divide="ignore"):  # NaN where a face has no points
            wanted = np.abs(((nose - (left + right) / 2) / axes).real) < MOST_TURNED
        wanted &= (np.abs(axes) >= CELLS[0].distances[0]) & (np.abs(np.angle(axes, deg=True)) <= CELLS[0].tilts[1])
        faces = [replace(face, ignore=face.ignore or not yes) for face, yes in zip(image.faces, wanted, strict=True)]
        images.append(replace(image, faces=faces))
    return images


def trained(splits: Splits, folders: Folders, recipe: wavelet.Recipe) -> tuple[Model, wavelet.Networks]:
    olivetti = read_labels(folders.data / "train" / "olivetti" / "labels.jsonl")
    faces = Scenes(olivetti + _images(splits.training, _FACE_SETS), _RESOLUTION, folders.work / "store")
    clutter = Scenes(_images(splits.training, _CLUTTER_SETS)[::_EVERY_CLUTTER_PHOTO], folder=folders.work / "store")
    networks = wavelet.fit_networks(faces, clutter, recipe, seed=0)
    model = wavelet.as_model(networks.g)
    mode = calibrate(model.fast, Scenes(frontal(splits.calibrating)), model.max_tilt, FALSE_ALARMS["wavelet"])
    described = {"recipe": "recipes/wavelet.py", "face_images": len(faces.images), **vars(recipe)}
    return replace(model, fast=mode, thorough=mode, recipe=described), networks


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--clones", type=click.Path(path_type=Path), help="As for scripts/rebuild.")
def rebuild(data: Path, out: Path, clones: Path | None) -> None:
    """Write OUT/wavelet.facesieve, and print the paper's tables for it in Markdown."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("facesieve").setLevel(logging.INFO)
    cv2.setNumThreads(1)  # the tables hold times
    folders = Folders(data=data.resolve(), work=out.resolve(), labellers=data.resolve().parent / "peers", clones=clones)
    splits = gather(folders)
    model, networks = trained(splits, folders, wavelet.BUNDLED)
    save_model(model, out / "wavelet.facesieve")
    tests = {name: read_labels(data / "test" / name / "truth.jsonl") for name in ("cmu", "fddb")}
    print("## On CMU+MIT", *wavelet_study.study(model, networks, tests["cmu"]), sep="\n\n", end="\n\n", flush=True)
    detector = Detector(model, threshold=0, threads=1)
    sets = {"the choosing split": frontal(splits.choosing)} | tests
    recalls = [(name, evaluate_detector(name, detector, each).curve.recall_at(2.5)) for name, each in sets.items()]
    print(table(("The saved file, on", "Recall % at 2.5 false alarms an image"), recalls))


if __name__ == "__main__":
    rebuild()
