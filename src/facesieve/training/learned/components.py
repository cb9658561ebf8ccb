"""The component SVMs, their readouts and the constellation, on the parts network's features."""

from dataclasses import replace

import numpy as np

from facesieve.cascade.classifier import CropClassifier
from facesieve.cascade.component_stage import ComponentStage, unpack_cells
from facesieve.components.layout import COMPONENTS
from facesieve.geometry.poses import move, to_frame
from facesieve.threads import even_parts
from facesieve.training.learned.networks import PartsNet
from facesieve.training.learned.parts_task import PartsTask
from facesieve.training.learned.sampling import draw
from facesieve.training.svm.fit import fit_linear_map, fit_linear_svm

_NEGATIVES_A_FACE = 12
_NEARBY = 2  # cells
_SAME_CELL = 0.9  # cells
_FAVOUR_OF_ALL_COMPONENTS = 4


def taught_stage(classifier: CropClassifier, net: PartsNet) -> ComponentStage:
    """The stage with the network's auxiliary head in place of the SVMs, and no correction of the shape."""
    count = len(COMPONENTS)
    taught = np.column_stack([net.auxiliary.weight.detach().numpy(), net.auxiliary.bias.detach().numpy()])
    return ComponentStage(
        classifier,
        svms=taught[:count].T.copy(),
        readouts=taught[count:].reshape(count, 3, -1).transpose(0, 2, 1).copy(),
        shape_correction=np.eye(2 * count + 1, 2 * count),
    )


def fit_stage(classifier: CropClassifier, net: PartsNet, task: PartsTask, faces: int, seed: int) -> ComponentStage:
    """Fit on about `faces` faces whose components are all known."""
    rng = np.random.default_rng(seed)
    cells, points = [], []
    for _ in range(-(-faces // task.faces)):
        batch = task.sample(rng)
        known = (batch["point_trust"] > 0).all(1)
        if known.any():
            cells.append(unpack_cells(classifier.network(batch["pixels"][: task.faces][known])["cells"]))
            points.append(batch["points"][known])
    features = np.concatenate(cells)
    svms = [_fit_svm(features, each, rng) for each in np.concatenate(points).swapaxes(0, 1)]
    stage = replace(taught_stage(classifier, net), svms=np.stack(svms, axis=1))
    return replace(stage, shape_correction=stage.shape_correction + _shape_errors(stage, task, faces, rng))


def _fit_svm(features: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One component's SVM, from its (n, 2) points in cells. As in the paper, the negatives are the rest of the face."""
    count, side = features.shape[:2]
    faces = np.arange(count)
    at = points.astype(int)
    shape = count, _NEGATIVES_A_FACE, 2
    nearby = at[:, None] + rng.integers(-_NEARBY, _NEARBY + 1, shape)  # where a mistake is likeliest
    others = np.where(rng.random((*shape[:2], 1)) < 0.5, rng.integers(side, size=shape), nearby).clip(0, side - 1)
    away = np.abs(others + 0.5 - points[:, None]).max(2) > _SAME_CELL
    positives = features[faces, at[:, 1], at[:, 0]]
    return fit_linear_svm(positives, features[faces[:, None], others[..., 1], others[..., 0]][away], cost=0.1)


def _shape_errors(stage: ComponentStage, task: PartsTask, count: int, rng: np.random.Generator) -> np.ndarray:
    """A linear map from all the components' positions to their errors, on undamaged faces.

    Those with all of their components labelled lead; the others keep it sound in profile.
    """
    scenes = task.scenes
    classifier = stage.classifier
    usable = np.isfinite(scenes.components).all((1, 2)) * scenes.point_trust(slice(None))
    favour = np.where(scenes.has_all_components, _FAVOUR_OF_ALL_COMPONENTS, 1)
    faces = draw(np.cumsum(task.face_weights() * usable * favour), count, rng)
    poses = move(scenes.poses[faces], rng.normal(0, task.geometry.jitter, (count, 4)))

    def read(batch: slice) -> np.ndarray:
        crops = scenes.crops(faces[batch], poses[batch], classifier.side, classifier.span)
        return stage.read(unpack_cells(classifier.network(crops)["cells"])).positions

    found = np.concatenate([read(batch) for batch in even_parts(count, 64)]).reshape(count, -1)
    errors = to_frame(poses, scenes.components[faces]).reshape(count, -1) / classifier.span - found
    # Towards least distances, so that the few faces that are wholly misread do not pull the rest.
    return fit_linear_map(found, errors, 1 / np.maximum(np.abs(errors).mean(1), 0.01))
