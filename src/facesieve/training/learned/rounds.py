"""The default kind of model, trained in rounds: blocks, tree, mining, screen, close look, components."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from facesieve.components.findings import sigmoid
from facesieve.components.layout import LANDMARKS
from facesieve.components.verifier import Look
from facesieve.features.learned import LearnedFeatures
from facesieve.geometry.poses import tilts_of
from facesieve.models.model import Model
from facesieve.training.learned import mining
from facesieve.training.learned.block_task import BlockTask
from facesieve.training.learned.components import fit_verifier
from facesieve.training.learned.crop_task import CLOSE_JITTER, SCREEN_JITTER, CropTask
from facesieve.training.learned.export import export, restore
from facesieve.training.learned.loop import optimise
from facesieve.training.learned.networks import BlockNet, ScreenNet, VerifyNet
from facesieve.training.learned.places import Places
from facesieve.training.learned.tree import fit_search
from facesieve.training.scenes import Scenes
from facesieve.tree.scan import TreeSearch


@dataclass(frozen=True)
class Round:
    """Steps for each network, and how its negatives are mined."""

    blocks: int
    screen: int
    close: int
    rate: float
    min_faces: tuple[float, ...] = (22, 31)
    """One pass of mining for each."""
    tree_batches: int = 400


FROM_SCRATCH = (
    Round(10_000, 9_000, 9_000, 4e-3),
    Round(80_000, 36_000, 36_000, 2e-3, min_faces=(15, 21, 26, 33), tree_batches=600),
    Round(22_000, 0, 0, 7e-4, tree_batches=600),
)
ADAPTING = (Round(2_800, 2_200, 1_800, 2.5e-3, min_faces=(13, 17, 22, 26, 31), tree_batches=200),)

MINING_PASS_RATE = 0.012
PASS_RATE = 0.008
"""Share of background blocks that a quadrant of the tree passes: the trade between recall and time."""
LEAST_SCREEN_LOGIT = -1.3
_MOST_HARD_NEGATIVES = 250_000


class Trainer:
    """The three networks and their negatives. Each stage keeps a checkpoint in `folder`, and goes on from it."""

    def __init__(self, scenes: Scenes, folder: Path, seed: int, start: Model | None = None) -> None:
        self.scenes, self.folder, self.seed = scenes, folder, seed
        torch.manual_seed(seed)
        self.block_net, self.screen_net, self.close_net = BlockNet(), ScreenNet(), VerifyNet()
        self.negatives = self.hard_negatives = Places.none()
        if start:
            assert (
                isinstance(start.search, TreeSearch)
                and isinstance(start.search.features, LearnedFeatures)
                and start.verifier
            )
            restore(self.block_net, start.search.features.network)
            restore(self.screen_net, start.verifier.screen.network)
            restore(self.close_net, start.verifier.close.network)
        _label_missing_components(scenes, start)

    def run(self, number: int, plan: Round) -> None:
        def train(
            name: str, net: BlockNet | ScreenNet | VerifyNet, task: BlockTask | CropTask, steps: int, offset: int
        ) -> None:
            optimise(
                net, task, steps, plan.rate, self.seed + 10 * (number - 1) + offset, self.folder / f"{name}-{number}.pt"
            )

        train("blocks", self.block_net, BlockTask(self.scenes, self.negatives), plan.blocks, 0)
        self.negatives = mining.mine(self.search(MINING_PASS_RATE, plan.tree_batches), self.scenes, plan.min_faces)
        train("screen", self.screen_net, self._screen_task(128), plan.screen, 1)
        self.hard_negatives = mining.screen(self.screen_look(), self.scenes, self.negatives, _MOST_HARD_NEGATIVES)
        train("close", self.close_net, self._close_task(64), plan.close, 2)

    def _screen_task(self, faces: int) -> CropTask:
        return CropTask(self.scenes, self.negatives, ScreenNet.side, SCREEN_JITTER, faces)

    def _close_task(self, faces: int) -> CropTask:
        return CropTask(self.scenes, self.hard_negatives, VerifyNet.side, CLOSE_JITTER, faces)

    def search(self, pass_rate: float, batches: int) -> TreeSearch:
        return fit_search(self.block_net, BlockTask(self.scenes, self.negatives), pass_rate, batches, self.seed)

    def _look(self, net: ScreenNet | VerifyNet, task: CropTask) -> Look:
        return Look(export(net, task.sample(np.random.default_rng(self.seed))["pixels"]), net.side)

    def screen_look(self) -> Look:
        return self._look(self.screen_net, self._screen_task(512))

    def model(self, tree_batches: int) -> Model:
        """The networks as they stand, with their SVMs. Its scores rank well, but are not calibrated."""
        task = self._close_task(256)
        close = self._look(self.close_net, task)
        verifier = fit_verifier(self.screen_look(), LEAST_SCREEN_LOGIT, close, self.close_net, task, self.seed)
        calibration = np.array([0.3, 0.7, 0, 0, 0])
        return Model(self.search(PASS_RATE, tree_batches), verifier, calibration, min_face=24, max_tilt=45, detail=24)


def _label_missing_components(scenes: Scenes, start: Model | None) -> None:
    """Boxes are enough: if few points are given, take the starting model's where it is sure, else typical ones."""
    if (
        scenes.has_points.sum() >= 0.3 * len(scenes.has_points)
        and np.isfinite(scenes.components[scenes.has_points]).all()
    ):
        return
    if start and start.verifier:
        for number in np.unique(scenes.scene):
            rows = scenes.faces_in(np.array([number]))[1]
            looked = start.verifier.close(scenes.pyramids[number], scenes.poses[rows])
            seen = start.verifier.findings(scenes.poses[rows], np.zeros(len(rows)), *looked)
            sure = sigmoid(seen.evidence[:, 1]) > 0.9
            known = scenes.components[rows[sure]]
            scenes.components[rows[sure]] = np.where(np.isnan(known), seen.components[sure], known)
            scenes.poses[rows[sure], 3] = tilts_of(scenes.components[rows[sure]][:, LANDMARKS])
    scenes.components = scenes.components_or_typical()
