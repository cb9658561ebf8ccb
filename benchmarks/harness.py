"""What the benchmarks share: the peers, the test sets, and timing several detectors side by side."""

import os
import time
from dataclasses import replace
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime

import facesieve
from facesieve.evaluation.evaluate import Detections, Evaluation
from facesieve.geometry.poses import areas_of
from facesieve.images.files import read_page
from facesieve.training.papers.tables import table
from facesieve.training.scenes import split

cv2.setNumThreads(1)
YUNET_CV = "face_detection_yunet_2023mar.onnx"


def show(title, header, rows):
    print(f"### {title}\n\n{table(header, rows)}\n", flush=True)


def ours(model="default", **options):
    detector = facesieve.Detector(model, **{"threshold": 0, "threads": 1} | options)

    def find(rgb):
        faces = detector.detect(rgb)
        return Detections(faces.boxes, faces.scores, faces.landmarks)

    return find


def _from_rectangles(rectangles, scores):
    order = np.argsort(-scores)
    boxes = np.c_[rectangles[:, :2], rectangles[:, :2] + rectangles[:, 2:]]
    return Detections(boxes[order], scores[order], np.full((len(order), 5, 2), np.nan))


def yunet(folder, size="n", shrink=1.0):
    """YuNet on ONNX Runtime, the fastest way that we know to run it, without its landmarks."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(Path(folder) / f"yunet_{size}_dynamic.onnx", options)
    strides = 8, 16, 32
    wanted = [f"{head}_{stride}" for head in ("cls", "obj", "bbox") for stride in strides]

    def find(rgb):
        if shrink != 1:
            how = cv2.INTER_LINEAR if shrink > 0.5 else cv2.INTER_AREA
            rgb = cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=how)
        height, width = (-(-side // 32) * 32 for side in rgb.shape[:2])
        planes = np.zeros((1, 3, height, width), np.float32)
        planes[0, :, : rgb.shape[0], : rgb.shape[1]] = rgb[..., ::-1].transpose(2, 0, 1)
        outputs, rectangles, scores = session.run(wanted, {"input": planes}), [], []
        for stride, kind, presence, shape in zip(strides, outputs[:3], outputs[3:6], outputs[6:], strict=True):
            product = (kind * presence).ravel()
            cells = np.flatnonzero(product > 0.3**2)
            centres = np.column_stack(np.divmod(cells, width // stride)[::-1]) + shape[0, cells, :2]
            sides = np.exp(shape[0, cells, 2:])
            rectangles.append(np.c_[centres - sides / 2, sides] * (stride / shrink))
            scores.append(np.sqrt(product[cells]))
        rectangles, scores = np.concatenate(rectangles), np.concatenate(scores)
        kept = np.array(cv2.dnn.NMSBoxes(rectangles, scores, 0, 0.3), int)
        return _from_rectangles(rectangles[kept], scores[kept])

    return find


def haar():
    """OpenCV 4's cascade."""
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")

    def find(rgb):
        rectangles, votes = cascade.detectMultiScale2(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 1.1, 1)
        return _from_rectangles(np.reshape(rectangles, (-1, 4)).astype(float), np.ravel(votes).astype(float))

    return find


def with_pixels(truths):
    return [(truth, read_page(truth.path).pixels) for truth in truths]


def test_set(data, name):
    return with_pixels(facesieve.read_labels(Path(data) / "test" / name / "truth.jsonl"))


def held_out(data, name, smallest=24):
    """The tenth of a training set that the bundled model was not trained on. Smaller faces are ignored."""
    truths = split(facesieve.read_labels(Path(data) / "train" / name / "labels.jsonl"))[1]
    for truth in truths:
        small = areas_of(truth.boxes) < smallest**2
        truth.faces = [replace(face, ignore=face.ignore or no) for face, no in zip(truth.faces, small, strict=True)]
    return with_pixels(truths)


def measure(find, images):
    """An `Evaluation`, timed in CPU time from decoded array to boxes."""
    find(images[0][1])
    start = time.process_time()
    found = [find(rgb) for _, rgb in images]
    return Evaluation.of("", [truth for truth, _ in images], found, 1000 * (time.process_time() - start) / len(images))


def mosaic(images, width, height, start=0):
    """Scenes in rows at their own size, as one labelled image; also which scenes went in."""
    canvas, faces, used = np.full((height, width, 3), 128, np.uint8), [], []
    x = y = row_height = 0
    for truth, rgb in images[start:] + images[:start]:
        if x + rgb.shape[1] > width:
            x, y, row_height = 0, y + row_height, 0
        if y + rgb.shape[0] <= height:
            canvas[y : y + rgb.shape[0], x : x + rgb.shape[1]] = rgb
            faces += [replace(face, box=tuple(np.add(face.box, (x, y, x, y)))) for face in truth.faces]
            used.append((truth, rgb))
            x, row_height = x + rgb.shape[1], max(row_height, rgb.shape[0])
    return (replace(images[0][0], faces=faces), canvas), used
