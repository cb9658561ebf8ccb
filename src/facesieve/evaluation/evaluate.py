"""How well models, or another tool's detections, find the faces in labelled images."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from facesieve.detector import Detector
from facesieve.errors import LabelError
from facesieve.evaluation.matching import AS_DRAWN, Curve, fit_boxes, match
from facesieve.geometry.poses import areas_of
from facesieve.images.files import read_page
from facesieve.labels import LabelledImage, read_labels
from facesieve.models.model import Model
from facesieve.outputs import refuse_to_overwrite
from facesieve.progress import track

PathLike: TypeAlias = str | os.PathLike[str]
RATES = (0.03, 0.1, 0.5, 2.5)
"""False alarms an image at which recall is reported."""
MAIN_RATE = 0.1
SIZE_EDGES = (0, 24, 48, 96, np.inf)


@dataclass(frozen=True)
class Detections:
    """What a detector found in one image, best first."""

    boxes: np.ndarray
    scores: np.ndarray
    landmarks: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    """One detector on one labelled set."""

    name: str
    truths: list[LabelledImage]
    found: list[Detections]
    outcomes: list[np.ndarray]
    """For each detection, as `match` gives them."""
    curve: Curve
    milliseconds: float | None
    """Mean time from decoded pixels to faces."""

    @classmethod
    def of(
        cls,
        name: str,
        truths: list[LabelledImage],
        found: list[Detections],
        milliseconds: float | None = None,
        fit: bool = True,
    ) -> "Evaluation":
        convention = fit_boxes(truths, [each.boxes for each in found]) if fit else AS_DRAWN
        outcomes = [match(truth, each.boxes, convention) for truth, each in zip(truths, found, strict=True)]
        faces = sum(int((~truth.ignored).sum()) for truth in truths)
        curve = Curve.of(np.concatenate([each.scores for each in found]), np.concatenate(outcomes), faces, len(truths))
        return cls(name, truths, found, outcomes, curve, milliseconds)

    def face_scores(self) -> list[np.ndarray]:
        """For each image, the score of the detection that hit each face: -inf if none did, NaN if it is ignored."""
        scores = [np.where(truth.ignored, np.nan, -np.inf) for truth in self.truths]
        for row, found, outcomes in zip(scores, self.found, self.outcomes, strict=True):
            row[outcomes[outcomes >= 0]] = found.scores[outcomes >= 0]
        return scores

    def landmark_errors(self) -> np.ndarray:
        """For each face that was hit: the mean distance of its five landmarks, in percent of that between its eyes."""
        pairs = [
            (truth.landmarks[outcomes[outcomes >= 0]], found.landmarks[outcomes >= 0])
            for truth, found, outcomes in zip(self.truths, self.found, self.outcomes, strict=True)
        ]
        true, guessed = map(np.concatenate, zip(*pairs, strict=True))
        eyes = np.linalg.norm(true[:, 0] - true[:, 1], axis=1).clip(min=1e-9)
        errors = 100 * np.linalg.norm(true - guessed, axis=2).mean(1) / eyes
        return errors[np.isfinite(errors)]

    def summary(self) -> dict[str, Any]:
        """The figures, in percent. Recall by size is at 0.1 false alarms an image."""
        scores = np.concatenate(self.face_scores())
        sizes = np.sqrt(areas_of(np.concatenate([truth.boxes for truth in self.truths])))
        hit, by_size = scores >= self.curve.threshold_at(MAIN_RATE), {}
        for low, high in pairwise(SIZE_EDGES):
            if (chosen := (low <= sizes) & (sizes < high) & ~np.isnan(scores)).any():
                label = f"{low}-{high}" if np.isfinite(high) else f"{low}+"
                by_size[label] = {"faces": int(chosen.sum()), "recall": round(100 * float(hit[chosen].mean()), 1)}
        errors = self.landmark_errors()
        return {
            "name": self.name,
            "images": len(self.truths),
            "faces": int((~np.isnan(scores)).sum()),
            "recall_at": {rate: round(self.curve.recall_at(rate), 1) for rate in RATES},
            "average_precision": round(self.curve.average_precision(), 1),
            "landmark_error": round(float(np.median(errors)), 1) if len(errors) else None,
            "milliseconds": None if self.milliseconds is None else round(self.milliseconds, 2),
            "by_size": by_size,
        }


def evaluate_detector(name: str, detector: Detector, truths: list[LabelledImage], fit: bool = True) -> Evaluation:
    """Give it a detector with threshold 0: the curves need the weak detections too."""
    found, spent = list[Detections](), 0.0
    for truth in track(truths, f"Evaluating {name}"):
        page = read_page(truth.path)
        if not found:
            detector.detect_page(page)  # loading the networks is no part of the time
        start = time.perf_counter()
        faces = detector.detect_page(page)
        spent += time.perf_counter() - start
        found.append(Detections(faces.boxes, faces.scores, faces.landmarks))
    return Evaluation.of(name, truths, found, 1000 * spent / len(truths), fit)


def _read_detections(
    path: PathLike, labels: PathLike, truths: list[LabelledImage], images: PathLike | None
) -> list[Detections]:
    folder = images or (labels if Path(labels).is_dir() else Path(labels).parent)
    by_file = {image.path.resolve(): image for image in read_labels(path, folder, results_for=labels)}
    listed = [by_file.get(truth.path.resolve(), LabelledImage(truth.path)) for truth in truths]
    if not by_file.keys() & {truth.path.resolve() for truth in truths}:
        raise LabelError(f"{path}: none of its images is among the labelled ones")
    for image in listed:
        image.faces.sort(key=lambda face: -face.score)
    return [
        Detections(image.boxes, np.array([face.score for face in image.faces]), image.landmarks) for image in listed
    ]


def evaluate(
    labels: PathLike,
    models: PathLike | Model | Iterable[PathLike | Model] = (),
    detections: PathLike | Iterable[PathLike] = (),
    *,
    images: PathLike | None = None,
    report: PathLike | None = None,
    fit_boxes: bool = True,
    **options: Any,
) -> list[Evaluation]:
    """Score models and files of detections; with neither, the default model. See `Evaluation.summary`.

    Args:
        labels: any format that `read_labels` takes. `detections` too, with scores.
        images: the folder of the images, if the labels do not lead to it.
        report: an HTML file for the curves, and the worst misses and false alarms.
        fit_boxes: first fit one shift and stretch for each detector, since they draw their boxes differently.
        options: `min_face`, `max_tilt` and `threads` (1 unless given), as for `Detector`.
    """
    models = [models] if isinstance(models, str | os.PathLike | Model) else list(models)
    detections = [detections] if isinstance(detections, str | os.PathLike) else list(detections)
    truths = read_labels(labels, images)
    if report:
        given = [Path(each) for each in (labels, *models, *detections) if not isinstance(each, Model)]
        refuse_to_overwrite(Path(report), [*given, *(truth.path for truth in truths)])
    options = options | {"threshold": 0, "threads": options.get("threads") or 1}
    results = [
        evaluate_detector(
            "model" if isinstance(model, Model) else str(model), Detector(model, **options), truths, fit_boxes
        )
        for model in models or ([] if detections else ["default"])
    ]
    results += [
        Evaluation.of(str(path), truths, _read_detections(path, labels, truths, images), fit=fit_boxes)
        for path in detections
    ]
    if report:
        from facesieve.evaluation.report import write_report

        write_report(results, Path(report))
    return results


def table_of(results: list[Evaluation]) -> list[list[str]]:
    """The summaries as text: a row a measure, and a column a detector."""
    summaries = [result.summary() for result in results]
    rows = [[f"{summaries[0]['images']} images, {summaries[0]['faces']} faces", *(each["name"] for each in summaries)]]
    rows += [
        [f"recall % at {rate} false alarms an image", *(each["recall_at"][rate] for each in summaries)]
        for rate in RATES
    ]
    rows += [
        [
            f"recall % at {MAIN_RATE}, {label} px ({group['faces']} faces)",
            *(each["by_size"][label]["recall"] for each in summaries),
        ]
        for label, group in summaries[0]["by_size"].items()
    ]
    titles = {
        "average_precision": "average precision %",
        "landmark_error": "landmark error, % of eye distance",
        "milliseconds": "ms an image",
    }
    rows += [[title, *(each[key] for each in summaries)] for key, title in titles.items()]
    return [["-" if cell is None else str(cell) for cell in row] for row in rows]
