"""What a block network learns: which blocks hold the centre of a face, in which quadrant of tilt, and its pose."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from facesieve.features.learned import BLOCK, FACE_SIZES
from facesieve.geometry.poses import move, steps_between, wrap
from facesieve.training.augment.chain import Severity, damage
from facesieve.training.learned.loop import Batch
from facesieve.training.learned.networks import QUADRANTS, BlockNet, Trunk
from facesieve.training.learned.sampling import Regions, Warps, cut, draw, random_regions
from facesieve.training.scenes import SMALLEST_FACE, Scenes

PATCH = 56
MOSAIC = 4  # patches are joined 4x4, so that few blocks see the convolutions' padding
CELLS = PATCH // BLOCK
MIDDLE_SIZE = (FACE_SIZES[0] * FACE_SIZES[1]) ** 0.5
QUADRANT_TILTS = np.arange(QUADRANTS) * 2 * np.pi / QUADRANTS
FACE, BACKGROUND, UNKNOWN = 1, 0, -1

_SMALLEST, _LARGEST = 0.85 * FACE_SIZES[0], 1.06 * FACE_SIZES[1]  # octaves overlap, so that no face falls between two
_PLAUSIBLE_SIZES = 0.6 * FACE_SIZES[0], 1.45 * FACE_SIZES[1]  # a face this near the range is no false alarm
_MOST_ENLARGEMENT = 1.5
_IN_QUADRANT, _NEAR_QUADRANT = 50, 75  # degrees from its middle
_CENTRES = (np.indices((CELLS, CELLS)).T + 0.5) * BLOCK - PATCH / 2
_AT_CENTRES = np.s_[:, BLOCK // 2 :: BLOCK, BLOCK // 2 :: BLOCK]

# Shares of the patches.
_FACES, _MINED = 5 / 8, 1 / 4  # the rest are anywhere
_OVERSIZE = 0.04  # parts of a face that belongs to a coarser octave
_FAR_OFF_CENTRE = 0.2
_UPRIGHT, _LEANING, _ANY_TILT = 0.5, 0.2, 0.3

_MISS_COST = 4.0  # a face lost here is lost for good, while a false alarm costs microseconds
_TRUST_WITHOUT_POINTS = 0.3


def mosaic(patches: np.ndarray) -> np.ndarray:
    """(n, side, side, ...) as (n / 16, 4 side, 4 side, ...)."""
    _, side, _, *rest = patches.shape
    tiles = patches.reshape(-1, MOSAIC, MOSAIC, side, side, *rest).swapaxes(2, 3)
    return tiles.reshape(-1, MOSAIC * side, MOSAIC * side, *rest)


class BlockTask:
    """Patches around faces, mined false alarms and random places, with a label for every block."""

    def __init__(self, scenes: Scenes, negatives: Regions, patches: int = 128, restyled: float = 0) -> None:
        self.scenes = scenes
        self.negatives = negatives
        self.patches = patches
        self.severity = Severity(blur=0.8, covered=0.08, crowded=0.08, restyled=restyled)
        self.priorities = np.zeros(0)
        self._faces = np.cumsum(scenes.face_weights())
        self._negatives = np.cumsum(negatives.weights)

    def sample(self, rng: np.random.Generator) -> Batch:
        count = self.patches
        faces = draw(self._faces, int(count * _FACES), rng)
        mined = draw(self._negatives, int(count * _MINED), rng) if len(self._negatives) else np.zeros(0, int)
        anywhere = random_regions(self.scenes, count - len(faces) - len(mined), rng)
        order = rng.permutation(count)
        numbers = np.concatenate([self.scenes.scene[faces], self.negatives.scenes[mined], anywhere.scenes])[order]
        anchors = np.concatenate([self.scenes.poses[faces], self.negatives.poses[mined], anywhere.poses])[order]
        photographed = anchors[:, 2]

        largest = np.clip(_MOST_ENLARGEMENT * photographed, _SMALLEST, _LARGEST)
        sizes = np.exp(rng.uniform(np.log(_SMALLEST), np.log(largest)))
        sizes[rng.random(count) < _OVERSIZE] *= 2.5
        offsets = rng.uniform(-1, 1, (count, 2)) * np.where(rng.random((count, 1)) < _FAR_OFF_CENTRE, 24, 12)
        turns = np.choose(
            rng.choice(3, count, p=(_UPRIGHT, _LEANING, _ANY_TILT)),
            [rng.normal(0, 0.15, count), rng.uniform(-0.85, 0.85, count), rng.uniform(-np.pi, np.pi, count)],
        )
        tilts = turns + np.where(order < len(faces), 0, anchors[:, 3])
        frames = np.column_stack([anchors[:, :2], photographed * PATCH / sizes, tilts])
        frames = move(frames, np.column_stack([-offsets / PATCH, np.zeros((count, 2))]))
        warps = Warps.random(count, rng)

        pixels = cut(self.scenes, numbers, frames, PATCH, warps, rng)
        shown = np.column_stack([offsets * warps.step_scales[:, :2] + PATCH / 2, sizes])
        hidden = damage(pixels, shown, photographed, count, self.severity, rng)
        labels = self._labels(numbers, frames, warps.step_scales)
        kinds = labels["kinds"]
        kinds[hidden.crowded[_AT_CENTRES][..., None] & (kinds == BACKGROUND)] = UNKNOWN  # that face has no label
        blank = hidden.erased[_AT_CENTRES] | hidden.outside[_AT_CENTRES]
        kinds[blank] = UNKNOWN
        labels["trust"][blank] = 0
        labels["typical"] = np.broadcast_to((order >= len(faces) + len(mined))[:, None, None], blank.shape)
        return {name: mosaic(values) for name, values in ({"pixels": pixels} | labels).items()}

    def _labels(self, numbers: np.ndarray, frames: np.ndarray, scales: np.ndarray) -> Batch:
        """For each block: `kinds` by quadrant, `poses` as x, y in blocks, log size and tilt, and their `trust`."""
        scenes = self.scenes
        shape = len(frames), CELLS, CELLS
        kinds = np.full((*shape, QUADRANTS), BACKGROUND, np.float32)
        kinds[~scenes.complete[numbers]] = UNKNOWN
        poses = np.zeros((*shape, 4), np.float32)
        trust = np.zeros(shape, np.float32)

        patch, face = scenes.faces_in(numbers)
        apart = np.abs(scenes.poses[face, :2] - frames[patch, :2]).max(1)
        patch, face = (each[apart < 0.75 * frames[patch, 2] + scenes.sizes[face]] for each in (patch, face))
        seen = steps_between(frames[patch], scenes.poses[face]) * scales[patch]
        sizes = PATCH * np.exp(seen[:, 2])
        gaps = PATCH * seen[:, None, None, :2] - _CENTRES
        distances = np.maximum(np.abs(gaps[..., 0]), np.abs(gaps[..., 1]))
        ignored = scenes.ignored[face]
        plausible = ((sizes > _PLAUSIBLE_SIZES[0]) & (sizes < _PLAUSIBLE_SIZES[1])) | ignored
        reach = np.maximum(np.where(ignored, 0.6, 0.4) * sizes, BLOCK) * plausible
        near, row, column = np.nonzero(distances < reach[:, None, None])
        kinds[patch[near], row, column] = UNKNOWN

        wanted = (
            (sizes >= _SMALLEST * 0.99) & (sizes <= _LARGEST * 1.01) & ~ignored & (scenes.sizes[face] >= SMALLEST_FACE)
        )
        hit, row, column = np.nonzero((distances <= BLOCK / 2 + 0.5) & wanted[:, None, None])
        off = np.degrees(np.abs(wrap(seen[hit, 3, None] - QUADRANT_TILTS)))
        at = patch[hit], row, column
        kinds[at] = np.where(off <= _IN_QUADRANT, FACE, np.where(off < _NEAR_QUADRANT, UNKNOWN, BACKGROUND))
        poses[at] = np.column_stack([gaps[hit, row, column] / BLOCK, np.log(sizes[hit] / MIDDLE_SIZE), seen[hit, 3]])
        trust[at] = np.where(scenes.has_points[face[hit]], 1, _TRUST_WITHOUT_POINTS)
        return {"kinds": kinds, "poses": poses, "trust": trust}

    def losses(self, net: Trunk, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        assert isinstance(net, BlockNet)
        said = net.auxiliary(net.features(net.activations(batch["pixels"])[-1])).float()
        logits, tilts, places = said.split([QUADRANTS, QUADRANTS, 3], dim=-1)
        kinds = batch["kinds"]
        weights = (kinds == BACKGROUND) + _MISS_COST * (kinds == FACE)
        score = binary_cross_entropy_with_logits(logits, kinds.clamp(min=0), weights, reduction="sum")

        at = batch["trust"] > 0
        trust = batch["trust"][at, None]
        true_places, true_tilts = batch["poses"][at].split([3, 1], dim=-1)
        place = smooth_l1_loss(places[at], true_places, beta=0.05, reduction="none") * said.new_tensor([1, 1, 2])
        turns = torch.as_tensor(wrap(true_tilts - said.new_tensor(QUADRANT_TILTS)))  # type: ignore[arg-type]
        tilt = smooth_l1_loss(tilts[at], turns, beta=0.05, reduction="none") * (turns.abs() < 1.1)
        faces = at.sum().clamp(min=1)
        return {
            "score": score / faces / 2,
            "place": (place * trust).sum() / faces,
            "tilt": (tilt * trust).sum() / faces,
        }

    def reweigh(self) -> None:
        """Every patch holds dozens of negative blocks, and the loss already favours the hard ones."""
