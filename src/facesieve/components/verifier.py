"""Verification of the tree's candidates on upright crops: a quick screen, then components on learned features."""

from dataclasses import dataclass

import cv2
import numpy as np

from facesieve.components.constellation import Constellation
from facesieve.components.findings import Findings, sigmoid
from facesieve.components.layout import COMPONENTS, LANDMARKS
from facesieve.features.network import Network
from facesieve.geometry.merge import merge_poses
from facesieve.geometry.poses import boxes_of, move, tilts_of, to_image
from facesieve.images.pyramid import Pyramid
from facesieve.threads import Mapper
from facesieve.tree.scan import Candidates

CROP_SPAN = 1.7
"""Width of a crop over the size of its face: hair and shoulders help with blurred and covered faces."""

SAME_CANDIDATE = 0.4
"""Candidates that overlap by more than this get one look between them."""

EVIDENCE = ("screen", "verdict", "constellation", "response")
_NOTHING = Findings.none(len(EVIDENCE))
_BATCH = 48
_HOPELESS, _SURE = -2.5, 2.5  # logits of the close look


@dataclass(frozen=True)
class Look:
    """A network that judges upright crops."""

    network: Network
    side: int

    def __call__(self, pyramid: Pyramid, poses: np.ndarray, mirrored: bool = False) -> list[np.ndarray]:
        """(n, 6) verdicts (a logit, a step to a better pose, the log of the face's aspect), then any further maps."""
        crops = pyramid.crops(poses, self.side, CROP_SPAN)
        if mirrored:
            crops = cv2.flip(crops.reshape(-1, self.side, 3), 1).reshape(crops.shape)
        verdicts, *maps = self.network(crops)
        return [verdicts.reshape(-1, 6).astype(np.float64), *maps]


@dataclass(frozen=True)
class LearnedVerifier:
    """The default model's last stage."""

    screen: Look
    least_screen_logit: float
    close: Look
    svms: np.ndarray
    """(features + 1, 14): a linear SVM for each component, its offset last."""
    readouts: np.ndarray
    """(14, features + 1, 3): from the features at a component's peak, its x and y in the cell and its visibility."""
    constellation: Constellation

    def verify(self, pyramid: Pyramid, candidates: Candidates, mapper: Mapper = map) -> Findings:
        poses, logits = self.screened(pyramid, candidates, mapper)
        if not len(poses):
            return _NOTHING
        batches = _batches(len(poses))
        return Findings.join(list(mapper(lambda part: self._confirm(pyramid, poses[part], logits[part]), batches)))

    def screened(self, pyramid: Pyramid, candidates: Candidates, mapper: Mapper = map) -> Candidates:
        """The candidates that pass the screen, at better poses."""
        poses = candidates.poses[merge_poses(*candidates, SAME_CANDIDATE)]
        if not len(poses):
            return candidates
        verdicts = np.concatenate(list(mapper(lambda part: self.screen(pyramid, poses[part])[0], _batches(len(poses)))))
        passed = verdicts[:, 0] >= self.least_screen_logit
        poses, logits = move(poses[passed], verdicts[passed, 1:5]), verdicts[passed, 0]
        kept = merge_poses(poses, logits, SAME_CANDIDATE)
        return Candidates(poses[kept], logits[kept])

    def _confirm(self, pyramid: Pyramid, poses: np.ndarray, screen_logits: np.ndarray) -> Findings:
        """The close look; and where it is unsure, the mean with another, in a mirror and from the better pose."""
        verdicts, packed = self.close(pyramid, poses)
        possible = verdicts[:, 0] > _HOPELESS
        if not possible.all():
            poses, screen_logits, verdicts, packed = (
                each[possible] for each in (poses, screen_logits, verdicts, packed)
            )
        unsure = (verdicts[:, 0] < _SURE).nonzero()[0]
        if len(unsure):
            first = verdicts[unsure]
            second = self.close(pyramid, move(poses[unsure], first[:, 1:5]), mirrored=True)[0]
            verdicts[unsure, 0] = (first[:, 0] + second[:, 0]) / 2
            verdicts[unsure, 1:4] += second[:, 1:4] * (-0.5, 0.5, 0.5)
        return self.findings(poses, screen_logits, verdicts, packed)

    def findings(
        self, poses: np.ndarray, screen_logits: np.ndarray, verdicts: np.ndarray, packed: np.ndarray
    ) -> Findings:
        """Components and evidence from what the close look saw at each pose."""
        if not len(poses):
            return _NOTHING
        cells, side = unpack_cells(packed), self.constellation.side
        peaks = self.constellation.locate(self.responses(cells))
        features = cells.reshape(len(poses), side * side, -1)[np.arange(len(poses))[:, None], peaks]
        read = (features[:, :, None] @ self.readouts[:, :-1])[:, :, 0] + self.readouts[:, -1]
        read[..., 0] += peaks % side
        read[..., 1] += peaks // side
        components = to_image(poses, (read[..., :2] + (0.5 - side / 2)) * (CROP_SPAN / side))

        evidence = np.empty((len(poses), len(EVIDENCE)))
        evidence[:, 0], evidence[:, 1], evidence[:, 2] = screen_logits, verdicts[:, 0], self.constellation.score(peaks)
        evidence[:, 3] = features.reshape(len(poses), -1) @ self.svms[:-1].T.ravel() / len(COMPONENTS)
        poses = move(poses, verdicts[:, 1:5])
        poses[:, 3] = tilts_of(components[:, LANDMARKS])
        return Findings(poses, boxes_of(poses, np.exp(verdicts[:, 5])), evidence, components, sigmoid(read[..., 2]))

    def responses(self, cells: np.ndarray) -> np.ndarray:
        """(n, side, side, 14) outputs of the component SVMs."""
        return (cells.reshape(-1, cells.shape[3]) @ self.svms[:-1] + self.svms[-1]).reshape(*cells.shape[:3], -1)


def unpack_cells(packed: np.ndarray) -> np.ndarray:
    """(n, s, s, 4 f) as (n, 2 s, 2 s, f): the network describes 2x2 cells at each position. Takes tensors too."""
    count, side = packed.shape[:2]
    return packed.reshape(count, side, side, 2, 2, -1).swapaxes(2, 3).reshape(count, 2 * side, 2 * side, -1)


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, count, _BATCH)]
