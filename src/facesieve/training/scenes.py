"""Labelled images that are ready to be drawn from, with one table of all their faces."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facesieve.components.layout import COMPONENTS, EYES, LANDMARKS, MEAN_SHAPE, components_of
from facesieve.geometry.poses import poses_of, tilts_of, to_image
from facesieve.labels.records import LabelledImage
from facesieve.training.store import Resolution, store

SMALLEST_FACE = 9
"""In pixels: a smaller one teaches nothing."""

_FULL_WEIGHT_FACE = 18  # px: smaller ones are drawn less often
_EXACT_POINTS_FACE = 40  # px: smaller ones are labelled less exactly
_CROWD = 12  # faces: in a scene with more, each is drawn less often, or a few crowds would drown the rest
_MOST_HARDNESS = 0.4  # the hardest "faces" of all are wrong labels
_ENOUGH_FULLY_LABELLED = 50


class Split(NamedTuple):
    training: list[LabelledImage]
    held_back: list[LabelledImage]


def rank_of(path: Path) -> float:
    """From 0 to 1, by a hash of the file's name alone. Images of a low rank are held back."""
    return zlib.crc32(path.stem.encode(errors="replace")) % 1000 / 1000


def split(images: list[LabelledImage], share: float = 0.1) -> Split:
    """Hold back about `share` of the images, always the same ones, and at least one with a face."""
    first_with_faces = min((rank_of(image.path) for image in images if image.faces), default=0)
    parts = Split([], [])
    for image in images:
        rank = rank_of(image.path)
        (parts.held_back if rank < share or rank <= first_with_faces else parts.training).append(image)
    return parts


def scaled(image: LabelledImage, scale: float) -> LabelledImage:
    """The labels of the same image at `scale` times its size."""
    faces = [
        replace(
            face,
            box=tuple(scale * np.array(face.box)),
            points5=None if face.points5 is None else scale * face.points5,
            points68=None if face.points68 is None else scale * face.points68,
        )
        for face in image.faces
    ]
    return replace(image, faces=faces)


class Scenes:
    """Pyramids and labels of some images. Most arrays have one row a face, ignored ones included.

    `resolution` and `folder` are as for `store`.
    """

    def __init__(
        self, images: list[LabelledImage], resolution: Resolution | None = None, folder: Path | None = None
    ) -> None:
        self.pyramids, scales = store(images, resolution or Resolution(), folder)
        self.images = [
            image if scale == 1 else scaled(image, scale) for image, scale in zip(images, scales, strict=True)
        ]
        self.complete = np.array([image.complete for image in images])
        self.extents = np.array([pyramid.levels[0].shape[1::-1] for pyramid in self.pyramids])
        self.counts = np.array([len(image.faces) for image in images])
        self.starts = np.cumsum(self.counts) - self.counts

        self.scene = np.repeat(np.arange(len(images)), self.counts)
        self.boxes = np.concatenate([image.boxes for image in self.images])
        self.ignored = np.concatenate([image.ignored for image in self.images])
        landmarks = np.concatenate([image.landmarks for image in self.images])
        self.has_points = np.isfinite(landmarks).all((1, 2))
        self.poses = poses_of(self.boxes, np.nan_to_num(tilts_of(landmarks)))
        self.components = np.full((len(self.boxes), len(COMPONENTS), 2), np.nan)
        self.components[:, LANDMARKS] = landmarks
        for row, face in enumerate(face for image in self.images for face in image.faces):
            if face.points68 is not None:
                self.components[row] = components_of(face.points68)
        self.has_all_components = np.isfinite(self.components).all((1, 2))
        self._estimate_other_components()

        # What label files do not tell. A recipe or a trainer may fill it in.
        self.confidence = np.ones(len(self.boxes))
        """The probability that it is a face."""
        self.emphasis = np.ones(len(self.boxes))
        """Multiplies how often it is drawn."""
        self.hardness = np.zeros(len(self.boxes))
        """From 0 to 1: how much a network doubts it."""
        self.head_poses = np.full((len(self.boxes), 2), np.nan)
        """Yaw and pitch, in radians."""
        self.visibility = np.ones((len(self.boxes), len(COMPONENTS)))
        """1 where a component is clear, 0 where it is covered, and NaN where that is unknown."""

    @property
    def sizes(self) -> np.ndarray:
        return self.poses[:, 2]

    def _estimate_other_components(self) -> None:
        """Place the nine other components of five-point faces by a linear fit on the fully labelled faces."""
        if self.has_all_components.sum() < _ENOUGH_FULLY_LABELLED:
            return
        centres = self.components[:, LANDMARKS].mean(1, keepdims=True)
        centred = (self.components - centres).transpose(0, 2, 1)
        known = centred[self.has_all_components].reshape(-1, len(COMPONENTS))
        mixture, *_ = np.linalg.lstsq(known[:, LANDMARKS], known, rcond=1e-6)
        estimates = (centred[..., LANDMARKS] @ mixture).transpose(0, 2, 1) + centres
        self.components = np.where(np.isnan(self.components), estimates, self.components)

    def components_or_typical(self) -> np.ndarray:
        """`components`, with those that are unknown placed as in a typical face."""
        typical = to_image(self.poses, np.broadcast_to(MEAN_SHAPE, self.components.shape))
        return np.where(np.isnan(self.components), typical, self.components)

    def face_weights(self) -> np.ndarray:
        """How often to draw each face: profiles and doubted ones teach most, and specks little."""
        usable = (self.sizes >= SMALLEST_FACE) & ~self.ignored
        as_scene = np.where(self.has_points, 4.5, 3.0)
        as_portrait = 3.0  # any less, and small tight portraits are forgotten
        by_kind = np.where(self.complete[self.scene], as_scene, as_portrait)
        widths, heights = (self.boxes[:, 2:] - self.boxes[:, :2]).T
        eye_distances = np.linalg.norm(np.diff(self.components[:, EYES], axis=1)[:, 0], axis=1)
        in_profile = np.where(self.has_points, eye_distances < 0.29 * self.sizes, heights > 1.45 * widths)
        by_difficulty = (1 + 0.8 * in_profile) * (1 + 8 * np.minimum(self.hardness, _MOST_HARDNESS))
        by_size = np.minimum(self.sizes / _FULL_WEIGHT_FACE, 1) ** 2
        by_crowding = np.maximum(np.bincount(self.scene, usable)[self.scene] / _CROWD, 1) ** -0.5
        return usable * by_kind * by_difficulty * by_size * by_crowding * self.confidence * self.emphasis

    def point_trust(self, faces: np.ndarray | slice) -> np.ndarray:
        """From 0 to 1: how exactly the points of each of the faces are labelled."""
        return np.minimum(self.sizes[faces] / _EXACT_POINTS_FACE, 1) ** 2

    def crops(self, faces: np.ndarray, poses: np.ndarray, side: int, span: float) -> np.ndarray:
        """An upright crop at each pose, in the scene of its face."""
        pairs = zip(self.scene[faces], poses, strict=True)
        return np.concatenate([self.pyramids[number].crops(pose[None], side, span) for number, pose in pairs])

    def rows_of(self, scene: int) -> np.ndarray:
        """The rows of one scene's faces."""
        return self.starts[scene] + np.arange(self.counts[scene])

    def faces_in(self, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every face of the given scenes: its position in `scenes`, and its row."""
        counts = self.counts[scenes]
        owner = np.repeat(np.arange(len(scenes)), counts)
        return owner, self.starts[scenes][owner] + np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
