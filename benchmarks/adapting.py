"""`facesieve train` on 200 photos of an unfamiliar kind, beside dlib's trainer if dlib is installed.

    python benchmarks/adapting.py DATA [KIND ...]

A KIND is one of `KINDS`, or a folder of cartoon frames: Classifier/antrenare in github.com/StefSimi/Facial-Detector.
For `KINDS`, the default model never saw the test scenes; it saw the training ones, but only unaltered.
"""

import json
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from harness import measure, ours, show, with_pixels
from PIL import Image

import facesieve
from facesieve.evaluation.results import Detections
from facesieve.geometry.poses import areas_of, boxes_of, poses_of
from facesieve.labels import LabelledFace, LabelledImage
from facesieve.training.scenes import split

RNG = np.random.default_rng(0)


def gray(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def edges(rgb):
    smooth = cv2.GaussianBlur(gray(rgb), (0, 0), 0.8).astype(np.float32)
    return 255 - np.hypot(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)) * 1.5


KINDS = {
    "inverted": lambda rgb: 255 - gray(rgb),
    "edges": edges,
    "noise": lambda rgb: rgb + RNG.normal(0, 50, (*rgb.shape[:2], 1)),
    "dithered": lambda rgb: 255.0 * np.array(Image.fromarray(rgb).convert("1")),
}


def altered(truths, change, smallest):
    """Boxes only, as a user would have them. Faces under `smallest` px are ignored."""
    return [
        (
            LabelledImage(
                truth.path,
                [
                    LabelledFace(face.box, bool(face.ignore or areas_of(np.array(face.box)) < smallest**2))
                    for face in truth.faces
                ],
            ),
            change(rgb).clip(0, 255).astype(np.uint8),
        )
        for truth, rgb in with_pixels(truths)
    ]


def cartoons(folder):
    """200 frames to train on from the start of each list, and 400 to test on from its end."""
    training, test = [], []
    for listing in sorted(Path(folder).glob("*_annotations.txt")):
        frames = {}
        for name, *box, _ in map(str.split, listing.read_text().splitlines()):
            path = listing.with_name(listing.name.split("_")[0]) / name
            frames.setdefault(name, LabelledImage(path)).faces.append(LabelledFace(tuple(map(float, box))))
        training += list(frames.values())[:500:10]
        test += list(frames.values())[-400::4]
    return with_pixels(training), with_pixels(test)


def dlib_detector(images):
    import dlib

    # It refuses boxes of unlike shapes or far under its window's size, and cannot ignore any: those are painted out.
    pictures, squares = [], []
    for truth, pixels in images:
        usable = ~truth.ignored & (areas_of(truth.boxes) >= 48**2)
        if usable.any():
            pictures.append(pixels.copy())
            for left, top, right, bottom in truth.boxes[~usable].clip(min=0).astype(int):
                pictures[-1][top:bottom, left:right] = 128
            boxes = boxes_of(poses_of(truth.boxes[usable], np.zeros(usable.sum())), 1)
            squares.append([dlib.rectangle(*box) for box in boxes.astype(int).tolist()])
    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.C, options.num_threads = True, 50, 2
    options.detection_window_size, options.upsample_limit = 64 * 64, 1
    trained = dlib.train_simple_object_detector(pictures, squares, options)

    def find(pixels):
        found, scores, _ = dlib.simple_object_detector.run_multiple([trained], pixels, 1, -0.9)
        boxes = np.reshape([(each.left(), each.top(), each.right(), each.bottom()) for each in found], (-1, 4))
        return Detections(boxes.astype(float), np.array(scores), np.full((len(boxes), 5, 2), np.nan))

    return find


def main(data, *kinds):
    seen, unseen = split(facesieve.read_labels(Path(data) / "train" / "wider" / "labels.jsonl"))
    rows = []
    for kind in kinds or KINDS:
        if kind in KINDS:
            training, test = altered(seen[::8][:200], KINDS[kind], 0), altered(unseen, KINDS[kind], 24)
        else:
            training, test = cartoons(kind)
        with tempfile.TemporaryDirectory() as name, open(labels := Path(name) / "labels.jsonl", "w") as file:
            for number, (truth, pixels) in enumerate(training):
                Image.fromarray(pixels).save(Path(name) / f"{number}.png", compress_level=1)
                faces = [{"box": face.box, "ignore": face.ignore} for face in truth.faces]
                print(json.dumps({"image": f"{number}.png", "faces": faces}), file=file, flush=True)
            start = time.perf_counter()
            model = facesieve.train(labels, Path(name) / "mine.facesieve").model
            row = [
                kind if kind in KINDS else "cartoon",
                measure(ours(), test).curve.recall_at(0.1),
                f"{time.perf_counter() - start:.0f}",
            ]
        row.insert(2, measure(ours(model), test).curve.recall_at(0.1))
        start = time.perf_counter()
        if find_spec("dlib"):
            find, spent = dlib_detector(training), time.perf_counter() - start
            row += [measure(find, test).curve.recall_at(0.1), f"{spent:.0f}"]
        rows.append(row)
    show(
        "Recall at 0.1 false alarms an image",
        ("Kind", "Default", "Adapted", "s", "dlib", "dlib's s")[: len(rows[0])],
        rows,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
