"""Training the component detector, from faces alone."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facesieve.components.layout import MIRRORED, SIZES
from facesieve.components.windows import CELL, WINDOW, WindowSearch
from facesieve.features.equalised import equalise
from facesieve.geometry.poses import move, to_frame
from facesieve.models.model import Mode, Model
from facesieve.models.scoring import Scoring
from facesieve.progress import track
from facesieve.training.heads.render import Conditions, Renderer
from facesieve.training.papers.template import fit_template
from facesieve.training.scenes import Scenes
from facesieve.training.svm.constellation import (
    fit_constellation,
    with_best_pairwise_weight,
    with_observed_positions,
    with_weights,
)
from facesieve.training.svm.fit import fit_linear_svm

SIDE = 100
FACE_SIZE = 78.0  # 31 px between the eyes, as in the paper
WINDOW_CORNER = np.array([21, 22])
"""Of the 58 px window in a portrait: from the brows to below the mouth."""
_NEGATIVES_A_FACE = 4
_MOST_OVERLAP = 0.35
_BLUR = 4.4 / CELL
COST = 1.0
"""Over the number of faces. A soft margin: what is peculiar to these faces, renders above all, does not carry over."""
MILD = Conditions(yaw=14, pitch=9, roll=6, least_ambient=0.4, blur=0.5, noise=3)
VARIED = Conditions(yaw=35, pitch=15, roll=18, least_ambient=0.25, blur=1, noise=6)
"""The SVMs learn from the first; priors, weights and the template from the second."""


class Portraits(NamedTuple):
    """(n, 100, 100) gray faces of one size, and their (n, 14, 2) components."""

    pixels: np.ndarray
    components: np.ndarray

    def with_mirror_images(self) -> Portraits:
        mirrored = self.components[:, MIRRORED] * (-1, 1) + (SIDE, 0)
        return Portraits(
            np.concatenate([self.pixels, self.pixels[:, :, ::-1]]), np.concatenate([self.components, mirrored])
        )


def rendered(renderer: Renderer, heads: int, each: int, conditions: Conditions, seed: int) -> Portraits:
    """`each` portraits of `heads` random people."""
    rng = np.random.default_rng(seed)
    found = []
    for _ in track(range(heads), "Rendering heads"):
        person = renderer.person(rng)
        found += [
            renderer.portrait(person, SIDE, FACE_SIZE * rng.uniform(0.92, 1.08), conditions, rng) for _ in range(each)
        ]
    return Portraits(
        np.array([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb, _ in found]), np.array([points for _, points in found])
    )


def photographed(scenes: Scenes, count: int, seed: int) -> Portraits:
    """`count` slightly varied crops of the labelled faces, taken in turn."""
    rng = np.random.default_rng(seed)
    faces = np.resize(rng.permutation(np.flatnonzero(scenes.face_weights())), count)
    poses = move(scenes.poses[faces], rng.normal(0, (0.015, 0.015, 0.04, 0.07), (count, 4)))
    crops = scenes.crops(faces, poses, SIDE, SIDE / FACE_SIZE)
    components = to_frame(poses, scenes.components_or_typical()[faces]) * FACE_SIZE + SIDE / 2
    return Portraits(np.array([cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY) for crop in crops]), components)


def _patches(images: np.ndarray, which: np.ndarray, centres: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    corners = (centres.astype(int) - np.array(size) // 2).clip(0, SIDE - np.array(size))
    return equalise(sliding_window_view(images, size[::-1], axis=(1, 2))[which, corners[:, 1], corners[:, 0]])


def _facial_negatives(faces: Portraits, component: int, rng: np.random.Generator) -> np.ndarray:
    """Patches of the face that cover at most 35% of the component."""
    size = np.array(SIZES[component])
    centres = WINDOW_CORNER + rng.integers(WINDOW, size=(len(faces.pixels), 4 * _NEGATIVES_A_FACE, 2))
    covered = (1 - np.abs(centres - faces.components[:, [component]].astype(int)) / size).clip(min=0).prod(2)
    allowed = covered <= _MOST_OVERLAP
    which, slot = np.nonzero(allowed & (allowed.cumsum(1) <= _NEGATIVES_A_FACE))
    return _patches(faces.pixels, which, centres[which, slot], SIZES[component])


def window_responses(search: WindowSearch, faces: Portraits) -> tuple[np.ndarray, np.ndarray]:
    """Responses in the true window of each face, and its true components in cells of that window."""
    left, top = WINDOW_CORNER // CELL
    side = WINDOW // CELL
    responses = np.array([search.responses(gray)[top : top + side, left : left + side] for gray in faces.pixels])
    return responses, (faces.components - 0.5) / CELL + 0.5 - (left, top)


def fit_search(faces: Portraits, seed: int, backgrounds: np.ndarray | None = None) -> WindowSearch:
    """SVMs, priors and weights. With (n, 100, 100) `backgrounds`, negatives come from those: the paper's baseline."""
    rng = np.random.default_rng(seed)
    count = len(faces.pixels)
    svms = []
    for component, size in enumerate(track(SIZES, "Fitting component SVMs")):
        if backgrounds is None:
            negatives = _facial_negatives(faces, component, rng)
        else:
            many = _NEGATIVES_A_FACE * count
            negatives = _patches(
                backgrounds, rng.integers(len(backgrounds), size=many), rng.integers(15, SIDE - 15, (many, 2)), size
            )
        centres = faces.components[:, component] + rng.uniform(-1, 1, (count, 2))  # responses skip every other pixel
        positives = _patches(faces.pixels, np.arange(count), centres, size)
        svms.append(fit_linear_svm(positives, negatives, COST / count))
    cells = (faces.components - 0.5) / CELL + 0.5 - WINDOW_CORNER // CELL
    return WindowSearch(
        filters=tuple(svm[:-1].reshape(size[::-1]) for svm, size in zip(svms, SIZES, strict=True)),
        offsets=np.array([svm[-1] for svm in svms]),
        constellation=fit_constellation(cells.astype(int), WINDOW // CELL, _BLUR),
        face_size=FACE_SIZE,
    )


def tuned(search: WindowSearch, faces: Portraits) -> WindowSearch:
    """With position priors and component weights measured on other faces, best harder ones."""
    responses, _ = window_responses(search, faces.with_mirror_images())
    observed = with_observed_positions(search.constellation, responses, _BLUR)
    return replace(search, constellation=with_weights(observed, responses))


def with_template(search: WindowSearch, faces: Portraits, seed: int) -> WindowSearch:
    """Scored by a template. The pairwise pass then only places the components, so it can be as strong as suits that."""
    responses, points = window_responses(search, Portraits(faces.pixels[:200], faces.components[:200]))
    template = fit_template(search, faces.with_mirror_images().pixels, WINDOW_CORNER // CELL, seed)
    return replace(
        search, constellation=with_best_pairwise_weight(search.constellation, responses, points), template=template
    )


def as_model(search: WindowSearch) -> Model:
    """With a rough calibration, which `calibrate` corrects."""
    mode = Mode(search, Scoring({"constellation": 3.0}, offset=-10.0), min_face=WINDOW)
    return Model.of_one_mode(mode, max_tilt=10, detail=FACE_SIZE)
