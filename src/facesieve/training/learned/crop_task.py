"""What the two crop networks learn: face or not, a better pose and, for the close look, where the components are."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from facesieve.components.layout import COMPONENTS, LANDMARKS, MIRRORED
from facesieve.components.verifier import CROP_SPAN, unpack_cells
from facesieve.geometry.poses import move, steps_between, to_frame
from facesieve.images.pyramid import FILL
from facesieve.training.learned.augment import cover, cut_by_border, degrade, stand_in_front
from facesieve.training.learned.loop import Batch
from facesieve.training.learned.networks import MAP_SIDE, Trunk
from facesieve.training.learned.places import Places, draw, views
from facesieve.training.scenes import Scenes

SCREEN_JITTER = (0.10, 0.10, 0.14, 0.28)
CLOSE_JITTER = (0.055, 0.055, 0.08, 0.13)
"""Spread of the error in the poses that reach each network: x, y, log size and tilt."""

_NEGATIVE_JITTER = (0.05, 0.05, 0.07, 0.14)
_LANDMARK = np.isin(np.arange(len(COMPONENTS)), LANDMARKS)


class CropTask:
    """Batches of faces at slightly wrong poses, then as many mined negatives, the harder ones more often."""

    def __init__(
        self,
        scenes: Scenes,
        negatives: Places,
        side: int,
        jitter: tuple[float, ...],
        faces: int,
        face_weights: np.ndarray | None = None,
    ) -> None:
        self.scenes, self.negatives, self.side, self.jitter, self.faces = scenes, negatives, side, jitter, faces
        self.priorities = negatives.weights.astype(np.float64)
        self._faces = np.cumsum(scenes.face_weights() if face_weights is None else face_weights)
        self._negatives, self._batches_seen = np.zeros(0), 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def sample(self, rng: np.random.Generator) -> Batch:
        if self._batches_seen % 20 == 0:
            self._negatives = np.cumsum(self.priorities)
        self._batches_seen += 1
        scenes, count, side = self.scenes, self.faces, self.side
        faces, mined = draw(self._faces, count, rng), draw(self._negatives, count, rng)
        spread = np.where(rng.random((count, 1)) < 0.22, 1.9, 1) * self.jitter
        errors = np.concatenate(
            [rng.normal(0, spread).clip(-2.5 * spread, 2.5 * spread), rng.normal(0, _NEGATIVE_JITTER, (count, 4))]
        )
        poses = move(np.concatenate([scenes.poses[faces], self.negatives.poses[mined]]), errors)
        numbers = np.concatenate([scenes.scene[faces], self.negatives.scenes[mined]])
        mirrored = rng.random(2 * count) < 0.5
        pixels = views(scenes, numbers, poses * (1, 1, CROP_SPAN, 1), side, mirrored, rng)

        flip = mirrored[:count]
        steps = steps_between(poses[:count], scenes.poses[faces])
        steps[flip] *= (-1, 1, 1, -1)
        points = to_frame(poses[:count], scenes.components[faces]) / CROP_SPAN
        points[flip] = points[flip][:, MIRRORED] * (-1, 1)
        known = np.isfinite(points).all(2) & (np.abs(points) < 0.5).all(2)
        points = np.where(known[..., None], points + 0.5, 0.5)

        shown = np.tile([side / 2, side / 2, side / CROP_SPAN], (2 * count, 1))
        shown[:count] += np.column_stack([steps[:, :2], np.expm1(steps[:, 2])]) * side / CROP_SPAN
        hidden = stand_in_front(pixels, shown, count, 0.1, rng) | cover(pixels, shown, 0.2, rng)
        degrade(pixels, rng, blur=side / 26)
        hidden |= cut_by_border(pixels, shown, 0.07, FILL, rng)
        at = (points * side).astype(int)

        # Small faces are labelled less exactly, and sets without points draw their boxes in other ways.
        exact = np.minimum(scenes.poses[faces, 2] / 40, 1)
        pointed = scenes.has_points[faces]
        sides = scenes.boxes[faces, 2:] - scenes.boxes[faces, :2]
        aspects = sides[:, 1] / sides[:, 0]
        labelled = np.where(_LANDMARK | scenes.has_all_components[faces, None], 1, 0.3)
        batch = {
            "steps": steps,
            "log_aspects": np.log(aspects),
            "aspect_fade": np.where(scenes.complete[numbers[:count]], np.cos(2 * scenes.poses[faces, 3]), 1),
            "pose_trust": np.where(pointed[:, None], 1, (0.5, 0.5, 0.5, 0.15)),
            "points": points * MAP_SIDE,
            "point_trust": known * labelled * exact[:, None],
            "visible": ~hidden[np.arange(count)[:, None], at[..., 1], at[..., 0]],
        }
        return {"pixels": pixels, "mined": mined} | {name: value.astype(np.float32) for name, value in batch.items()}

    def losses(self, net: Trunk, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        count, maps = self.faces, net.activations(batch["pixels"])
        with torch.autocast(maps[-1].device.type, enabled=False):  # bfloat16 is too coarse for a pose
            verdicts = net.get_submodule("verdict")(maps[-1].float()).flatten(1)
        self._last = batch["mined"].cpu().numpy(), verdicts[count:, 0].detach().sigmoid().cpu().numpy()
        is_face = (torch.arange(2 * count, device=verdicts.device) < count).float()
        pose = smooth_l1_loss(verdicts[:count, 1:5], batch["steps"], beta=0.02, reduction="none")
        aspect = smooth_l1_loss(
            verdicts[:count, 5] * batch["aspect_fade"], batch["log_aspects"], beta=0.02, reduction="none"
        )
        losses = {
            "score": 2 * binary_cross_entropy_with_logits(verdicts[:, 0], is_face * 0.996 + 0.002),
            "pose": (pose * batch["pose_trust"]).sum(1).mean() + 0.5 * (aspect * batch["pose_trust"][:, 0]).mean(),
        }
        for layer, head, _ in net.outputs()[1:]:
            losses |= _component_losses(unpack_cells(head(maps[layer][:count]).relu()), net, batch)  # type: ignore[arg-type]
        return losses

    def reweigh(self) -> None:
        if self._last:
            mined, scores = self._last
            # Capped: the hardest "negatives" of all are faces that nobody labelled.
            self.priorities[mined] = 0.5 * self.priorities[mined] + 0.5 * (np.minimum(scores, 0.4) + 0.004)


def _component_losses(cells: torch.Tensor, net: Trunk, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Each component should peak at its cell, against the rest of the face, and be readable from the cells near it."""
    teacher, parts = net.get_submodule("teacher"), len(COMPONENTS)
    assert isinstance(teacher, torch.nn.Linear)
    cells, points, trust = cells.flatten(1, 2), batch["points"], batch["point_trust"]
    responses = torch.nn.functional.linear(cells, teacher.weight[:parts], teacher.bias[:parts]).float()
    # The four cells around each point, weighted as in bilinear sampling.
    corners = (points - 0.5).floor().clamp(0, MAP_SIDE - 2)[:, :, None] + points.new_tensor(
        [(0, 0), (1, 0), (0, 1), (1, 1)]
    )
    gaps = points[:, :, None] - corners - 0.5
    shares = (1 - gaps.abs()).clamp(min=0).prod(-1) * trust[..., None]
    at = (corners[..., 1] * MAP_SIDE + corners[..., 0]).long()
    peak = -(responses.transpose(1, 2).log_softmax(2).gather(2, at) * shares).sum()

    near = cells.gather(1, at.flatten(1)[..., None].expand(-1, -1, cells.shape[2])).view(*at.shape, -1).float()
    with torch.autocast(cells.device.type, enabled=False):
        read = torch.einsum("nkcf,kof->nkco", near, teacher.weight[parts:].view(parts, 3, -1))
        read = read + teacher.bias[parts:].view(parts, 1, 3)
    place = (smooth_l1_loss(read[..., :2], gaps, beta=0.05, reduction="none").sum(-1) * shares).sum()
    visible = batch["visible"][..., None].expand_as(shares)
    seen = binary_cross_entropy_with_logits(read[..., 2], visible, shares, reduction="sum")
    total = trust.sum().clamp(min=1)
    return {"peak": 0.15 * peak / total, "point": 0.7 * place / total, "visible": 0.5 * seen / total}
