"""The last stage of the cascade: the component paper's detector, on a network's features."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facesieve.cascade.classifier import CropClassifier
from facesieve.cascade.crop_stage import Survivors
from facesieve.cascade.sharpness import sharpness_of
from facesieve.components.constellation import Constellation, peaks_of
from facesieve.components.findings import Findings, sigmoid
from facesieve.components.layout import EYES, LANDMARKS
from facesieve.geometry.poses import boxes_of, move, tilts_of, to_image
from facesieve.images.pyramid import Pyramid
from facesieve.networks.matmul import matmul

EVIDENCE = ("parts", "constellation", "response")
"""What this stage adds: the network's logit, the prior of where the components peak, and their SVMs' mean output."""


class Components(NamedTuple):
    """The components of n crops."""

    positions: np.ndarray
    """(n, 14, 2) in crop widths, from the crop's centre."""
    visibility: np.ndarray
    responses: np.ndarray
    """(n, 14) each SVM's output at its peak."""
    priors: np.ndarray
    """(n,) the constellation's score, or 0 without one."""


@dataclass(frozen=True)
class ComponentStage:
    """A classifier with a map of feature cells, and a linear SVM over those for each component."""

    classifier: CropClassifier
    svms: np.ndarray
    """(features + 1, 14), the offsets last."""
    readouts: np.ndarray
    """(14, features + 1, 3): from the features at a component's peak, its x and y in the cell and its visibility."""
    shape_correction: np.ndarray
    """(29, 28): a linear map, its offset last, by which each component's position is corrected from all the others."""
    constellation: Constellation | None = None
    pairwise_below: float = 0.0
    """A constellation that scores less gets the pairwise pass, which gains nothing on the others."""

    @property
    def tells_head_pose(self) -> bool:
        return "head_pose" in self.classifier.network.head_names

    def describe(self, pyramid: Pyramid, candidates: Survivors) -> Findings:
        """Everything that is known of each candidate. None is rejected here."""
        verdicts, outputs = self.classifier.classify(pyramid, candidates.poses)
        found = self.read(unpack_cells(outputs["cells"]))
        components = to_image(candidates.poses, found.positions * self.classifier.span)
        poses = move(candidates.poses, verdicts.steps)
        poses[:, 3] = tilts_of(components[:, LANDMARKS])
        yaws = pitches = sharpness = np.full(len(poses), np.nan)
        if self.tells_head_pose:
            yaws, pitches = np.degrees(outputs["head_pose"].reshape(-1, 2).T, dtype=np.float64)
            sharpness = sharpness_of(pyramid.levels[0], components[:, EYES])
        return Findings(
            poses=poses,
            boxes=boxes_of(poses, np.exp(verdicts.log_aspects)),
            evidence=np.column_stack([candidates.evidence, verdicts.logits, found.priors, found.responses.mean(1)]),
            components=components,
            visibility=found.visibility,
            yaws=yaws,
            pitches=pitches,
            sharpness=sharpness,
        )

    def read(self, cells: np.ndarray) -> Components:
        """Find the components in (n, side, side, features) cells."""
        count, side = cells.shape[:2]
        responses = self.responses(cells)
        peaks = peaks_of(responses)
        priors = np.zeros(count)
        if self.constellation:
            priors = self.constellation.score(peaks)
            odd = (priors < self.pairwise_below).nonzero()[0]
            if len(odd):
                peaks[odd] = self.constellation.locate(responses[odd])
        features = cells.reshape(-1, cells.shape[3]).take(peaks + np.arange(count)[:, None] * side**2, axis=0)
        weights, offsets = self._readers
        x, y, visible, response = ((features[:, :, None] @ weights)[:, :, 0] + offsets).transpose(2, 0, 1)
        rows, columns = np.divmod(peaks, side)
        positions = (np.stack([columns + x, rows + y], axis=2).reshape(count, -1) + 0.5) / side - 0.5
        positions = matmul(positions, self.shape_correction[:-1].T) + self.shape_correction[-1]
        return Components(positions.reshape(count, -1, 2), sigmoid(visible), response, priors)

    def responses(self, cells: np.ndarray) -> np.ndarray:
        """(n, side, side, 14) outputs of the component SVMs."""
        outputs = matmul(cells.reshape(-1, cells.shape[3]), self.svms[:-1].T) + self.svms[-1]
        return outputs.reshape(*cells.shape[:3], -1)

    def response_maps(self, pyramid: Pyramid, pose: np.ndarray) -> np.ndarray:
        """(side, side, 14) outputs of the component SVMs over the crop at one pose."""
        _, outputs = self.classifier.classify(pyramid, pose[None])
        return self.responses(unpack_cells(outputs["cells"]))[0]

    @cached_property
    def _readers(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and offsets of each component's readouts, with its SVM as a fourth."""
        joined = np.concatenate([self.readouts, self.svms.T[..., None]], axis=2)
        return joined[:, :-1].copy(), joined[:, -1].copy()


def unpack_cells(packed: np.ndarray) -> np.ndarray:
    """(n, s, s, 4 f) as (n, 2 s, 2 s, f): the network describes 2x2 cells at each position. Takes tensors too."""
    count, side = packed.shape[:2]
    return packed.reshape(count, side, side, 2, 2, -1).swapaxes(2, 3).reshape(count, 2 * side, 2 * side, -1)
