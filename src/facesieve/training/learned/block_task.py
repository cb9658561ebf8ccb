"""What the block network learns: which blocks hold the centre of a face, in which quadrant of tilt, and its pose."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from facesieve.geometry.poses import move, steps_between, wrap
from facesieve.images.pyramid import FILL
from facesieve.training.learned.augment import cover, cut_by_border, degrade, shade, sketch, stand_in_front
from facesieve.training.learned.loop import Batch
from facesieve.training.learned.networks import BLOCK, FACE_SIZES, QUADRANTS, Trunk
from facesieve.training.learned.places import Places, draw, random_stretches, step_scales, views
from facesieve.training.learned.styles import restyle
from facesieve.training.scenes import Scenes

PATCH = 56
MOSAIC = 4  # patches are joined 4x4, so that few blocks see the convolutions' padding
CELLS = PATCH // BLOCK
MIDDLE_SIZE = (FACE_SIZES[0] * FACE_SIZES[1]) ** 0.5
QUADRANT_TILTS = np.arange(QUADRANTS) * 2 * np.pi / QUADRANTS
_SIZE_RANGE = (0.85 * FACE_SIZES[0], 1.06 * FACE_SIZES[1])  # octaves overlap, so that no face falls between two
_CENTRES = (np.indices((CELLS, CELLS)).T + 0.5) * BLOCK - PATCH / 2


def mosaic(patches: np.ndarray) -> np.ndarray:
    """(n, side, side, ...) as (n / 16, 4 side, 4 side, ...)."""
    side, rest = patches.shape[1], patches.shape[3:]
    tiles = patches.reshape(-1, MOSAIC, MOSAIC, side, side, *rest).swapaxes(2, 3)
    return tiles.reshape(-1, MOSAIC * side, MOSAIC * side, *rest)


class BlockTask:
    """Patches around faces, mined false alarms and random places, with a label for every block."""

    def __init__(self, scenes: Scenes, negatives: Places, patches: int = 128, restyled: float = 0) -> None:
        self.scenes, self.negatives, self.patches, self.restyled = scenes, negatives, patches, restyled
        self.priorities = np.zeros(0)
        self._faces, self._negatives = np.cumsum(scenes.face_weights()), np.cumsum(negatives.weights)

    def sample(self, rng: np.random.Generator) -> Batch:
        count, scenes = self.patches, self.scenes
        faces = draw(self._faces, count * 5 // 8, rng)
        mined = draw(self._negatives, count // 4, rng) if len(self._negatives) else np.zeros(0, int)
        random_scenes, random_poses = scenes.random_places(count - len(faces) - len(mined), rng)
        order = rng.permutation(count)
        numbers = np.concatenate([scenes.scene[faces], self.negatives.scenes[mined], random_scenes])[order]
        anchors = np.concatenate([scenes.poses[faces], self.negatives.poses[mined], random_poses])[order]

        sizes = np.exp(rng.uniform(np.log(_SIZE_RANGE[0]), np.log(_SIZE_RANGE[1]), count))
        sizes[rng.random(count) < 0.04] *= 2.5  # parts of a face that belongs to a coarser octave
        offsets = rng.uniform(-1, 1, (count, 2)) * np.where(rng.random((count, 1)) < 0.8, 12, 24)
        # Most photos are upright, and the default search is; the rest teach every other tilt.
        turns = np.choose(
            rng.choice(3, count, p=(0.5, 0.2, 0.3)),
            [rng.normal(0, 0.15, count), rng.uniform(-0.85, 0.85, count), rng.uniform(-np.pi, np.pi, count)],
        )
        frames = anchors.copy()
        frames[:, 2] *= PATCH / sizes
        frames[:, 3] = turns + np.where(order < len(faces), 0, anchors[:, 3])
        frames = move(frames, np.column_stack([-offsets / PATCH, np.zeros((count, 2))]))
        mirrored, stretches = rng.random(count) < 0.5, random_stretches(count, rng)
        scales = step_scales(mirrored, stretches)

        pixels = views(scenes, numbers, frames, PATCH, mirrored, stretches, rng)
        shown = np.column_stack([offsets * scales[:, :2] + PATCH / 2, sizes])
        centres = np.s_[:, BLOCK // 2 :: BLOCK, BLOCK // 2 :: BLOCK]
        shade(pixels, shown, rng)
        erased = sketch(pixels, shown, anchors[:, 2], rng)
        crowded = stand_in_front(pixels, shown, count, 0.12, rng)[centres]
        cover(pixels, shown, 0.1, rng)
        degrade(pixels, rng, blur=0.8)
        restyle(pixels, self.restyled, rng)
        blanked = (erased | cut_by_border(pixels, shown, 0.08, FILL, rng))[centres]
        labels = self._labels(numbers, frames, scales)
        labels["kinds"][crowded[..., None] & (labels["kinds"] == 0)] = -1  # the face in front has no label
        labels["kinds"][blanked], labels["trust"][blanked] = -1, 0
        labels["typical"] = np.broadcast_to((order >= len(faces) + len(mined))[:, None, None], (count, CELLS, CELLS))
        return {name: mosaic(values) for name, values in ({"pixels": pixels} | labels).items()}

    def _labels(self, numbers: np.ndarray, frames: np.ndarray, scales: np.ndarray) -> Batch:
        """`kinds` is 1, 0 or -1 (unknown) for each block and quadrant; `poses` is x, y in blocks, log size, tilt."""
        scenes, shape = self.scenes, (len(frames), CELLS, CELLS)
        kinds = np.zeros((*shape, QUADRANTS), np.float32)
        kinds[~scenes.complete[numbers]] = -1
        poses, trust = np.zeros((*shape, 4), np.float32), np.zeros(shape, np.float32)

        patch, face = scenes.faces_in(numbers)
        seen = steps_between(frames[patch], scenes.poses[face]) * scales[patch]
        sizes, gaps = PATCH * np.exp(seen[:, 2]), PATCH * seen[:, None, None, :2] - _CENTRES
        distances = np.abs(gaps).max(-1)
        plausible = ((sizes > 0.6 * FACE_SIZES[0]) & (sizes < 1.45 * FACE_SIZES[1])) | scenes.ignored[face]
        reach = np.maximum(np.where(scenes.ignored[face], 0.6, 0.4) * sizes, BLOCK) * plausible
        near, row, column = np.nonzero(distances < reach[:, None, None])
        kinds[patch[near], row, column] = -1

        wanted = (sizes >= _SIZE_RANGE[0] * 0.99) & (sizes <= _SIZE_RANGE[1] * 1.01) & ~scenes.ignored[face]
        wanted &= scenes.poses[face, 2] >= 9
        hit, row, column = np.nonzero((distances <= BLOCK / 2 + 0.5) & wanted[:, None, None])
        off = np.degrees(np.abs(wrap(seen[hit, 3, None] - QUADRANT_TILTS)))
        at = patch[hit], row, column
        kinds[at] = np.where(off <= 50, 1, np.where(off < 75, -1, 0))
        poses[at] = np.column_stack([gaps[hit, row, column] / BLOCK, np.log(sizes[hit] / MIDDLE_SIZE), seen[hit, 3]])
        trust[at] = np.where(scenes.has_points[face[hit]], 1, 0.3)
        return {"kinds": kinds, "poses": poses, "trust": trust}

    def losses(self, net: Trunk, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        said = net.get_submodule("teacher")(net(batch["pixels"])[0]).float()
        kinds, at = batch["kinds"], batch["trust"] > 0
        faces = at.sum().clamp(min=1)
        # A face lost here is lost for good, while a false alarm costs microseconds.
        weights = (kinds == 0) + 4.0 * (kinds == 1)
        score = binary_cross_entropy_with_logits(said[..., :QUADRANTS], kinds.clamp(min=0), weights, reduction="sum")
        said, poses, trust = said[at], batch["poses"][at], batch["trust"][at, None]
        place = smooth_l1_loss(said[:, -3:], poses[:, :3], beta=0.05, reduction="none") * poses.new_tensor([1, 1, 2])
        turns = torch.remainder(poses[:, 3:] - poses.new_tensor(QUADRANT_TILTS) + np.pi, 2 * np.pi) - np.pi
        tilt = smooth_l1_loss(said[:, QUADRANTS:-3], turns, beta=0.05, reduction="none") * (turns.abs() < 1.1)
        return {
            "score": score / faces / 2,
            "place": (place * trust).sum() / faces,
            "tilt": (tilt * trust).sum() / faces,
        }

    def reweigh(self) -> None:
        """Every patch holds dozens of negative blocks, and the loss already favours the hard ones."""
