"""Comparing modes on the choosing split. No test set is read here."""

import time
from collections.abc import Callable

import numpy as np

from facesieve.components.layout import COMPONENTS
from facesieve.detector import Detector
from facesieve.evaluation.results import Detections, Evaluation
from facesieve.geometry.poses import areas_of, overlaps
from facesieve.training.scenes import Scenes, scaled
from facesieve.training.store import Resolution
from recipes.default.photos import Folders, Photo, Splits

RATES = (0.1, 0.5, 2.5)
"""False alarms an image. A figure here is the mean of the recall at these."""

GROUPS = {
    "wider": ("wider",),
    "masked": ("occluded",),
    "scenes": ("face-counting", "helmets", "lsp", "caltech", "coco", "flowers", "backgrounds"),
}
"""Only `wider` and `masked` have boxes that people drew. The crowds, which come from every set, are model-labelled."""

_BARE_FACES = "wider", "helen-lfpw", "cuhk-aflw", "all-age"  # but for a few hands and microphones
_CROWD = 7  # faces
_CROWD_ZOOM = 4 / 3  # many of their faces are 9 to 12 px
_SAME_FACE = 0.4  # IoU
_RESOLUTION = Resolution(ample_face=64, least_area=250_000)


def whole_scenes(photos: list[Photo], folders: Folders) -> tuple[Scenes, np.ndarray]:
    """The photos in which every face is labelled, and the name of each one's set."""
    photos = [photo for photo in photos if photo.image.complete]
    scenes = Scenes([photo.image for photo in photos], _RESOLUTION, folders.work / "store")
    return scenes, np.array([photo.set_name for photo in photos])


def compare(detector: Detector, scenes: Scenes, set_names: np.ndarray) -> dict[str, str]:
    """For each group: the mean recall on faces from the detector's `min_face`, how many those are, and the time."""
    figures = {}
    crowded = np.bincount(scenes.scene, ~scenes.ignored, len(set_names)) >= _CROWD
    groups = {"crowds": crowded} | {group: np.isin(set_names, names) for group, names in GROUPS.items()}
    for group, chosen in groups.items():
        numbers = np.flatnonzero(chosen)
        zoom = _CROWD_ZOOM if group == "crowds" else 1
        photos = [scenes.pyramids[number].scaled(zoom) for number in numbers]
        start = time.thread_time()
        found = [detector.detect(photo) for photo in photos]
        milliseconds = 1000 * (time.thread_time() - start) / len(numbers)
        truths = [scaled(scenes.images[number], zoom).ignoring_faces_under(detector.min_face) for number in numbers]
        result = Evaluation.of(group, truths, [Detections(each.boxes, each.scores, each.landmarks) for each in found])
        recalls = [result.curve.recall_at(rate) for rate in RATES]
        each = " / ".join(f"{recall:.1f}" for recall in recalls)
        faces = sum(int((~truth.ignored).sum()) for truth in truths)
        figures[group] = f"{np.mean(recalls):.1f} ({each}) of {faces} faces, in {milliseconds:.1f} ms"
    return figures


def mouths(detector: Detector, splits: Splits) -> str:
    """How many real masked mouths are called covered, and how many bare ones clear."""

    def called_clear(photos: list[Photo], chosen: Callable[[Photo], np.ndarray]) -> np.ndarray:
        calls = []
        for photo in photos:
            faces = detector.detect(photo.image.path)
            for overlap in overlaps(photo.image.boxes[chosen(photo) & ~photo.image.ignored], faces.boxes):
                if overlap.max(initial=0) > _SAME_FACE:
                    calls.append(faces.visibility[overlap.argmax(), COMPONENTS.index("mouth")] >= 0.5)
        return np.array(calls)

    masked = called_clear(splits.masks, lambda photo: np.equal(photo.masked, 1))  # type: ignore[arg-type]
    portraits = [photo for photo in splits.choosing if photo.set_name in _BARE_FACES]
    bare = called_clear(portraits, lambda photo: areas_of(photo.image.boxes) >= detector.min_face**2)
    return (
        f"{100 * np.mean(~masked):.1f}% of {len(masked)} masked mouths are called covered, "
        f"and {100 * np.mean(bare):.1f}% of {len(bare)} bare ones clear"
    )
