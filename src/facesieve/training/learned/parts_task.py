"""What the parts network learns besides a verdict: each component's place and visibility, and the head's pose."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, linear, smooth_l1_loss

from facesieve.cascade.component_stage import unpack_cells
from facesieve.components.layout import COMPONENTS, LANDMARKS, MIRRORED
from facesieve.geometry.poses import to_frame
from facesieve.training.learned.crop_task import CropTask, Shown
from facesieve.training.learned.loop import Batch
from facesieve.training.learned.networks import PartsNet, Trunk

CELL = 4
"""The side of a cell of the feature map, in pixels of the crop."""

_LANDMARK = np.isin(np.arange(len(COMPONENTS)), LANDMARKS)
_SLACK = 0.1  # cells by which a five-point label may be missed for free: each set places its points in its own way
_TRUST_IN_ESTIMATES = 0.3  # of the nine components that five points do not give
# The least shares of the faces drawn, where there are enough of the kind.
_WITH_ALL_COMPONENTS = 0.5
_REALLY_COVERED = 0.12
_ENOUGH = 200
_LOSS_WEIGHTS = {"peak": 0.5, "point": 2.5, "visible": 2.5, "head pose": 2.0}


class PartsTask(CropTask):
    negatives_a_face = 0.5
    covered_share = 0.3

    def face_weights(self) -> np.ndarray:
        weights = self.scenes.face_weights()
        covered = (self.scenes.visibility == 0).any(1)
        for kind, share in (self.scenes.has_all_components, _WITH_ALL_COMPONENTS), (covered, _REALLY_COVERED):
            if _ENOUGH <= kind.sum() < len(kind):
                weights[kind] *= max(share / (1 - share) * weights[~kind].sum() / weights[kind].sum(), 1)
        return weights

    def further_labels(self, shown: Shown) -> Batch:
        scenes = self.scenes
        faces = shown.faces
        mirrored = shown.warps.mirrored
        points = (
            to_frame(shown.poses, scenes.components[faces]) * shown.warps.step_scales[:, None, :2] / self.geometry.span
        )
        visibility = scenes.visibility[faces]
        for values in points, visibility:
            values[mirrored] = values[mirrored][:, MIRRORED]
        known = (np.abs(points) < 0.5).all(2)
        pixels = np.where(known[..., None], points + 0.5, 0.5) * self.geometry.side
        columns, rows = pixels.astype(int).transpose(2, 0, 1)
        visibility[shown.hidden[np.arange(len(faces))[:, None], rows, columns]] = 0
        exact = scenes.has_all_components[faces, None]
        head_poses = scenes.head_poses[faces] * np.where(mirrored[:, None], (-1, 1), 1)
        return {
            "points": pixels / CELL,
            "point_trust": known
            * np.where(_LANDMARK | exact, 1, _TRUST_IN_ESTIMATES)
            * scenes.point_trust(faces)[:, None],
            "slack": np.where(exact, 0, _SLACK),
            "visible": np.nan_to_num(visibility),
            "visibility_known": np.isfinite(visibility),
            "head_poses": np.nan_to_num(head_poses),
            "head_pose_known": np.isfinite(head_poses),
        }

    def losses_of(
        self, maps: list[torch.Tensor], net: Trunk, batch: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        assert isinstance(net, PartsNet)
        cells = torch.as_tensor(unpack_cells(net.cells(maps[net.cell_layer][: self.faces]).relu()))
        with torch.autocast(cells.device.type, enabled=False):
            head_poses = net.head_pose(maps[-1][: self.faces].float()).flatten(1)
        known = batch["head_pose_known"]
        errors = smooth_l1_loss(head_poses, batch["head_poses"], beta=0.03, reduction="none")
        losses = _component_losses(cells, net.auxiliary, batch) | {
            "head pose": (errors * known).sum() / known.sum().clamp(min=1)
        }
        return super().losses_of(maps, net, batch) | {name: _LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}


def _component_losses(
    cells: torch.Tensor, head: torch.nn.Linear, batch: dict[str, torch.Tensor]
) -> dict[str, torch.Tensor]:
    """Each component should peak at its cell, against the rest of the face, and be readable from the cells near it."""
    parts = len(COMPONENTS)
    side = cells.shape[1]
    cells = cells.flatten(1, 2)
    points = batch["points"]
    responses = linear(cells, head.weight[:parts], head.bias[:parts]).float()
    # The four cells around each point, weighted as in bilinear sampling.
    square = points.new_tensor([(0, 0), (1, 0), (0, 1), (1, 1)])
    corners = (points - 0.5).floor().clamp(0, side - 2)[:, :, None] + square
    gaps = points[:, :, None] - corners - 0.5
    shares = (1 - gaps.abs()).clamp(min=0).prod(-1) * batch["point_trust"][..., None]
    at = (corners[..., 1] * side + corners[..., 0]).long()
    peak = -(responses.transpose(1, 2).log_softmax(2).gather(2, at) * shares).sum()

    near = cells.gather(1, at.flatten(1)[..., None].expand(-1, -1, cells.shape[2])).view(*at.shape, -1).float()
    with torch.autocast(cells.device.type, enabled=False):
        read = torch.einsum("nkcf,kof->nkco", near, head.weight[parts:].view(parts, 3, -1))
        offsets, visible = (read + head.bias[parts:].view(parts, 1, 3)).split([2, 1], dim=-1)
    misses = ((offsets - gaps).square().sum(-1) + 1e-3).sqrt()
    # The logarithm favours exactness on clear faces over guessing on those that even their labels get wrong.
    point = (((misses - batch["slack"][..., None]).relu() / 0.2).log1p() * shares).sum()
    targets = batch["visible"][..., None].expand_as(shares)
    weights = shares * batch["visibility_known"][..., None]
    seen = binary_cross_entropy_with_logits(visible[..., 0], targets, weights, reduction="sum")
    total = batch["point_trust"].sum().clamp(min=1)
    return {"peak": peak / total, "point": point / total, "visible": seen / total}
