"""What every crop network learns: face or not, and a better pose."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from facesieve.cascade.classifier import Verdicts
from facesieve.geometry.poses import move, steps_between
from facesieve.training.augment.chain import Severity, damage
from facesieve.training.learned.loop import Batch
from facesieve.training.learned.networks import CropGeometry, CropNet, Trunk
from facesieve.training.learned.sampling import Regions, Warps, cut, draw
from facesieve.training.scenes import Scenes

_NEGATIVE_JITTER = (0.05, 0.05, 0.07, 0.14)
_BADLY_PLACED = 0.22  # of the faces
_OVERSIZE = 0.12  # of the faces: an octave also fires on faces too small for it, with a pose that is far too large
_TRUST_WITHOUT_POINTS = (0.5, 0.5, 0.5, 0.15)  # such sets draw their boxes in other ways, and say nothing of tilt
_LABEL_SMOOTHING = 0.002
_BATCHES_BETWEEN_SUMS = 40


def priority_of(scores: np.ndarray) -> np.ndarray:
    """How often to draw negatives with these scores. Capped: the hardest of all are faces that nobody labelled."""
    return np.minimum(scores, 0.4) + 0.004


class Shown(NamedTuple):
    """How the faces of one batch were drawn."""

    faces: np.ndarray
    poses: np.ndarray
    warps: Warps
    hidden: np.ndarray


class CropTask:
    """Batches of faces at slightly wrong poses, then mined negatives, the harder ones more often."""

    negatives_a_face = 1.0
    covered_share = 0.15

    def __init__(
        self, scenes: Scenes, negatives: Regions, geometry: CropGeometry, faces: int, restyled: float = 0
    ) -> None:
        self.scenes = scenes
        self.negatives = negatives
        self.geometry = geometry
        self.faces = faces
        self.severity = Severity(geometry.side / geometry.span / 15, self.covered_share, restyled=restyled)
        self.priorities = negatives.weights.astype(np.float64)
        self._faces = np.cumsum(self.face_weights())
        self._negatives = np.zeros(0)
        self._batches_seen = 0
        self._last_scores: tuple[np.ndarray, np.ndarray] | None = None

    def face_weights(self) -> np.ndarray:
        return self.scenes.face_weights()

    def _pose_errors(self, rng: np.random.Generator) -> np.ndarray:
        count = self.faces
        spread = np.where(rng.random((count, 1)) < _BADLY_PLACED, 1.9, 1) * self.geometry.jitter
        errors = rng.normal(0, spread).clip(-2.5 * spread, 2.5 * spread)
        errors[:, 2] += (rng.random(count) < _OVERSIZE) * rng.uniform(1, 3.5, count) * self.geometry.jitter[2]
        return errors

    def sample(self, rng: np.random.Generator) -> Batch:
        if self._batches_seen % _BATCHES_BETWEEN_SUMS == 0:
            self._negatives = np.cumsum(self.priorities)
        self._batches_seen += 1
        scenes = self.scenes
        count = self.faces
        side, span, _ = self.geometry
        faces = draw(self._faces, count, rng)
        mined = draw(self._negatives, round(count * self.negatives_a_face), rng)
        errors = np.concatenate([self._pose_errors(rng), rng.normal(0, _NEGATIVE_JITTER, (len(mined), 4))])
        poses = move(np.concatenate([scenes.poses[faces], self.negatives.poses[mined]]), errors)
        numbers = np.concatenate([scenes.scene[faces], self.negatives.scenes[mined]])
        warps = Warps.random(len(poses), rng)
        pixels = cut(scenes, numbers, poses * (1, 1, span, 1), side, warps, rng)

        face_warps = Warps(warps.mirrored[:count], warps.stretches[:count])
        steps = steps_between(poses[:count], scenes.poses[faces]) * face_warps.step_scales
        in_crops = np.tile([side / 2, side / 2, side / span], (len(poses), 1))
        in_crops[:count] += np.column_stack([steps[:, :2], np.expm1(steps[:, 2])]) * side / span
        harm = damage(pixels, in_crops, poses[:, 2], count, self.severity, rng)
        hidden = (harm.covered | harm.crowded | harm.outside)[:count]

        widths, heights = (scenes.boxes[faces, 2:] - scenes.boxes[faces, :2]).T
        labels = {
            "targets": np.append(scenes.confidence[faces], np.zeros(len(mined))),
            "steps": steps,
            "log_aspects": np.log(heights / widths * face_warps.stretches**2),
            "aspect_fade": np.where(scenes.complete[numbers[:count]], np.cos(2 * scenes.poses[faces, 3]), 1),
            "pose_trust": np.where(scenes.has_points[faces, None], 1, _TRUST_WITHOUT_POINTS)
            * scenes.confidence[faces, None],
        } | self.further_labels(Shown(faces, poses[:count], face_warps, hidden))
        return {"pixels": pixels, "mined": mined} | {name: value.astype(np.float32) for name, value in labels.items()}

    def further_labels(self, shown: Shown) -> Batch:
        return {}

    def losses(self, net: Trunk, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return self.losses_of(net.activations(batch["pixels"]), net, batch)

    def losses_of(
        self, maps: list[torch.Tensor], net: Trunk, batch: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        assert isinstance(net, CropNet)
        count = self.faces
        with torch.autocast(maps[-1].device.type, enabled=False):  # bfloat16 is too coarse for a pose
            logits, steps, log_aspects = map(torch.as_tensor, Verdicts.of(net.verdict(maps[-1].float())))
        self._last_scores = batch["mined"].cpu().numpy(), logits[count:].detach().sigmoid().cpu().numpy()
        targets = batch["targets"].clamp(_LABEL_SMOOTHING, 1 - _LABEL_SMOOTHING)
        trust = batch["pose_trust"]
        pose = smooth_l1_loss(steps[:count], batch["steps"], beta=0.02, reduction="none")
        aspect = smooth_l1_loss(
            log_aspects[:count] * batch["aspect_fade"], batch["log_aspects"], beta=0.02, reduction="none"
        )
        return {
            "score": 2 * binary_cross_entropy_with_logits(logits, targets),
            "pose": (pose * trust).sum(1).mean() + 0.5 * (aspect * trust[:, 0]).mean(),
        }

    def reweigh(self) -> None:
        if self._last_scores:
            mined, scores = self._last_scores
            self.priorities[mined] = (self.priorities[mined] + priority_of(scores)) / 2
