"""Training a model on labelled photos."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from facesieve import __version__
from facesieve.cascade.cascade import Cascade
from facesieve.detector import Detector
from facesieve.errors import LabelError, UsageError
from facesieve.evaluation.evaluate import PathLike, evaluate_detector
from facesieve.evaluation.results import MAIN_RATE, Evaluation
from facesieve.extras import needs_extra
from facesieve.labels import LabelledImage, read_label_sets
from facesieve.models.file import BUNDLED, load_model, save_model
from facesieve.models.model import Mode, Model
from facesieve.outputs import refuse_to_overwrite

with needs_extra("train"):
    from facesieve.training import kinds
    from facesieve.training.calibration import FALSE_ALARMS, calibrate
    from facesieve.training.scenes import SMALLEST_FACE, Scenes, Split, split

log = logging.getLogger("facesieve.training")

_FEWEST_IMAGES = 10
_MANY_IMAGES = 1000
_MOST_EFFORT = 1000
_CLEAR_GAIN = 2  # points of recall


@dataclass(frozen=True)
class Training:
    """The result of `train`."""

    model: Model
    """The new model, as it was saved. `Detector` takes it."""
    before: Evaluation
    """How the model that it started from, or the bundled one, does on the held-back photos."""
    after: Evaluation
    """How the new model does on them."""

    @property
    def verdict(self) -> str:
        """Whether the new model is worth using, in a sentence."""
        before, after = (each.curve.recall_at(MAIN_RATE) for each in (self.before, self.after))
        figures = f"it finds {after:.0f}% of the held-back faces, against {before:.0f}% before"
        if after >= before + _CLEAR_GAIN:
            return f"The new model is better: {figures}."
        if after <= before - _CLEAR_GAIN:
            return f"The new model is worse: {figures}. Keep the old one, or give more photos."
        return f"The new model is about as good as the old one: {figures}."


def train(
    labels: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    kind: str = "default",
    start: PathLike | None = "default",
    effort: float = 1.0,
    seed: int = 0,
    images: PathLike | None = None,
    classes: str | Iterable[str] | None = None,
) -> Training:
    """Train a model and write it to `output`. The same call goes on where an interrupted one stopped.

    Args:
        labels: one or more files or folders, in any format that `read_labels` takes.
        output: the model file to write.
        kind: "default", "wavelet" or "components". The last learns from the faces alone.
        start: for the default kind, the model to adapt. None trains from scratch, which takes hours.
        effort: multiplies the steps of training, or the examples for the papers' kinds.
        seed: the random seed.
        images: the folder of the images, if the labels do not lead to it.
        classes: the labels' classes that are faces, where that is unclear.

    Returns:
        The model, and how it does on the photos that were held back.

    Raises:
        LabelError: the labels cannot be read, or are too few to learn from.
        UsageError: an argument is out of range, or `output` is one of the inputs.
    """
    if kind not in BUNDLED:
        raise UsageError(f"kind must be one of {', '.join(BUNDLED)}, not {kind}")
    if not 0 < effort <= _MOST_EFFORT:
        raise UsageError(f"effort must be above 0 and at most {_MOST_EFFORT}, not {effort}")
    sources = [Path(labels)] if isinstance(labels, str | os.PathLike) else list(map(Path, labels))
    labelled = read_label_sets(sources, images, classes=classes)
    output = Path(output)
    refuse_to_overwrite(output, [*sources, *(image.path for image in labelled), *([Path(start)] if start else [])])
    if output.is_dir():
        raise UsageError(f"{output} is a folder; name the model's file, such as mine.facesieve")
    adapting = kind == "default" and bool(start)
    base = load_model(start if adapting and start else kind)
    if adapting and not isinstance(base.thorough.finder, Cascade):
        raise UsageError(f"{start} has no learned features to adapt; train that kind anew with --kind")
    training, held_back = _split(labelled, needs_background=kind != "components")

    recipe: dict[str, Any] = {"facesieve": __version__, "kind": kind, "seed": seed, "effort": effort}
    recipe |= {"images": len(training), "faces": sum(int((~image.ignored).sum()) for image in training)}
    folder = _work_folder(output, (recipe, str(start)), labelled)
    scenes = Scenes(training, folder=folder)
    held_scenes = Scenes(held_back, folder=folder)
    if not scenes.face_weights().any():
        shutil.rmtree(folder, ignore_errors=True)
        raise LabelError(f"every labelled face is under {SMALLEST_FACE} px, too small to learn from")
    log.info("Training on %d images; %d are held back.", len(training), len(held_back))
    job = kinds.Job(scenes=scenes, held_back=held_scenes, folder=folder, effort=effort, seed=seed)
    model = kinds.adapted(job, base) if adapting else kinds.FROM_NOTHING[kind](job)

    def evaluate(name: str, candidate: Model) -> Evaluation:
        return evaluate_detector(name, Detector(candidate, threshold=0, threads=1), held_back)

    log.info("Trying it on the held-back photos.")
    before = evaluate("before", base)
    if adapting and evaluate("after", model).curve.average_precision() < before.curve.average_precision():
        log.info("Learning did not help on the held-back photos, so only the scores are adapted.")
        model = replace(base, recipe={"schedule": [], "adapted_from": base.recipe})
    model = replace(_calibrated(model, held_scenes, FALSE_ALARMS[kind]), recipe=recipe | model.recipe)
    save_model(model, output)
    del job, scenes, held_scenes  # Windows cannot remove a file while it is mapped
    shutil.rmtree(folder, ignore_errors=True)
    return Training(model, before, evaluate("after", model))


def _calibrated(model: Model, scenes: Scenes, false_per_megapixel: float) -> Model:
    def calibrated(mode: Mode) -> Mode:
        return calibrate(mode, scenes, model.max_tilt, false_per_megapixel, model.least_contrast)

    fast = calibrated(model.fast)
    alike = model.thorough.finder is model.fast.finder and model.thorough.min_face == model.fast.min_face
    return replace(model, fast=fast, thorough=fast if alike else calibrated(model.thorough))


def _work_folder(output: Path, settings: object, labelled: list[LabelledImage]) -> Path:
    """Named after all that it depends on, so that no other run's work is resumed."""
    photos = [(str(image.path), image.path.stat().st_mtime_ns, image.boxes.tolist()) for image in labelled]
    fingerprint = hashlib.sha256(repr((settings, photos)).encode()).hexdigest()
    return output.with_name(f"{output.name}.{fingerprint[:8]}.work")


def _split(labelled: list[LabelledImage], needs_background: bool) -> Split:
    with_faces = sum(bool((~image.ignored).any()) for image in labelled)
    if with_faces < _FEWEST_IMAGES:
        raise LabelError(
            f"only {with_faces} images have a face; training needs {_FEWEST_IMAGES}, and does well from 200"
        )
    parts = split(labelled, 0.1 if len(labelled) > _MANY_IMAGES else 0.15)
    if needs_background and not any(image.complete for image in parts.training):
        raise LabelError(
            "no image has all of its faces labelled, so there is no background to learn from; "
            "add such images, or images with no face, or use --kind components"
        )
    if not any(image.faces for image in parts.training):
        raise LabelError("the images all have the same file name, by which some are held back; rename them")
    return parts
