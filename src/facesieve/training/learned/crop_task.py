"""What every crop network learns: face or not, and a better pose."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from facesieve.geometry.poses import move, steps_between
from facesieve.images.pyramid import FILL
from facesieve.training.learned.augment import cover, cut_by_border, degrade, shade, sketch, stand_in_front
from facesieve.training.learned.loop import Batch
from facesieve.training.learned.networks import CropNet, Trunk
from facesieve.training.learned.places import Places, draw, random_stretches, step_scales, views
from facesieve.training.learned.styles import restyle
from facesieve.training.scenes import Scenes

_NEGATIVE_JITTER = (0.05, 0.05, 0.07, 0.14)


class Shown(NamedTuple):
    """How the faces of one batch were drawn."""

    faces: np.ndarray
    poses: np.ndarray
    mirrored: np.ndarray
    scales: np.ndarray
    """(n, 2) what the stretch and the mirror multiplied x and y by."""
    hidden: np.ndarray


class CropTask:
    """Batches of faces at slightly wrong poses, then mined negatives, the harder ones more often."""

    negatives_a_face = 1.0
    covered_share = 0.2

    def __init__(self, scenes: Scenes, negatives: Places, net: CropNet, faces: int, restyled: float = 0) -> None:
        self.scenes, self.negatives, self.faces, self.restyled = scenes, negatives, faces, restyled
        self.side, self.span, self.jitter = net.side, net.span, net.jitter
        self.priorities = negatives.weights.astype(np.float64)
        self._faces = np.cumsum(self.face_weights())
        self._negatives, self._batches_seen = np.zeros(0), 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def face_weights(self) -> np.ndarray:
        return self.scenes.face_weights()

    def sample(self, rng: np.random.Generator) -> Batch:
        if self._batches_seen % 20 == 0:
            self._negatives = np.cumsum(self.priorities)
        self._batches_seen += 1
        scenes, count, side, face_side = self.scenes, self.faces, self.side, self.side / self.span
        faces, mined = draw(self._faces, count, rng), draw(self._negatives, round(count * self.negatives_a_face), rng)
        spread = np.where(rng.random((count, 1)) < 0.22, 1.9, 1) * self.jitter
        errors = (
            rng.normal(0, spread).clip(-2.5 * spread, 2.5 * spread),
            rng.normal(0, _NEGATIVE_JITTER, (len(mined), 4)),
        )
        # An octave also fires on faces too small for it, with a pose that is far too large.
        errors[0][:, 2] += (rng.random(count) < 0.12) * rng.uniform(1, 3.5, count) * self.jitter[2]
        poses = move(np.concatenate([scenes.poses[faces], self.negatives.poses[mined]]), np.concatenate(errors))
        numbers = np.concatenate([scenes.scene[faces], self.negatives.scenes[mined]])
        mirrored, stretches = rng.random(len(poses)) < 0.5, random_stretches(len(poses), rng)
        pixels = views(scenes, numbers, poses * (1, 1, self.span, 1), side, mirrored, stretches, rng)

        factors = step_scales(mirrored[:count], stretches[:count])
        steps, scales = steps_between(poses[:count], scenes.poses[faces]) * factors, factors[:, :2]
        places = np.tile([side / 2, side / 2, face_side], (len(poses), 1))
        places[:count] += np.column_stack([steps[:, :2], np.expm1(steps[:, 2])]) * face_side
        shade(pixels, places, rng)
        sketch(pixels, places, poses[:, 2], rng)
        hidden = stand_in_front(pixels, places, count, 0.1, rng) | cover(pixels, places, self.covered_share, rng)
        degrade(pixels, rng, blur=face_side / 15)
        restyle(pixels, self.restyled, rng)
        hidden |= cut_by_border(pixels, places, 0.07, FILL, rng)

        sides = (scenes.boxes[faces, 2:] - scenes.boxes[faces, :2]) * np.abs(scales)
        labels = {
            "steps": steps,
            "log_aspects": np.log(sides[:, 1] / sides[:, 0]),
            "aspect_fade": np.where(scenes.complete[numbers[:count]], np.cos(2 * scenes.poses[faces, 3]), 1),
            # Sets without points draw their boxes in other ways, and say nothing of tilt.
            "pose_trust": np.where(scenes.has_points[faces, None], 1, (0.5, 0.5, 0.5, 0.15)),
        } | self.further_labels(Shown(faces, poses[:count], mirrored[:count], scales, hidden[:count]))
        return {"pixels": pixels, "mined": mined} | {name: value.astype(np.float32) for name, value in labels.items()}

    def further_labels(self, shown: Shown) -> Batch:
        return {}

    def losses(self, net: Trunk, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return self.losses_of(net.activations(batch["pixels"]), net, batch)

    def losses_of(
        self, maps: list[torch.Tensor], net: Trunk, batch: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        count = self.faces
        with torch.autocast(maps[-1].device.type, enabled=False):  # bfloat16 is too coarse for a pose
            verdicts = net.get_submodule("verdict")(maps[-1].float()).flatten(1)
        self._last = batch["mined"].cpu().numpy(), verdicts[count:, 0].detach().sigmoid().cpu().numpy()
        is_face = (torch.arange(len(verdicts), device=verdicts.device) < count).float()
        pose = smooth_l1_loss(verdicts[:count, 1:5], batch["steps"], beta=0.02, reduction="none")
        aspect = smooth_l1_loss(
            verdicts[:count, 5] * batch["aspect_fade"], batch["log_aspects"], beta=0.02, reduction="none"
        )
        return {
            "score": 2 * binary_cross_entropy_with_logits(verdicts[:, 0], is_face * 0.996 + 0.002),
            "pose": (pose * batch["pose_trust"]).sum(1).mean() + 0.5 * (aspect * batch["pose_trust"][:, 0]).mean(),
        }

    def reweigh(self) -> None:
        if self._last:
            mined, scores = self._last
            # Capped: the hardest "negatives" of all are faces that nobody labelled.
            self.priorities[mined] = 0.5 * self.priorities[mined] + 0.5 * (np.minimum(scores, 0.4) + 0.004)
