"""The default kind of model, trained in rounds: blocks, tree, mining, screen, close look, parts, component SVMs."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from facesieve.components.verifier import Look
from facesieve.features.learned import LearnedFeatures
from facesieve.features.network import Network
from facesieve.models.model import Model
from facesieve.training.learned import mining
from facesieve.training.learned.block_task import BlockTask
from facesieve.training.learned.components import fit_verifier
from facesieve.training.learned.crop_task import CropTask
from facesieve.training.learned.export import export, flattened, restore
from facesieve.training.learned.loop import mean_loss, optimise
from facesieve.training.learned.missing_points import label_missing_points
from facesieve.training.learned.networks import BlockNet, CloseNet, CropNet, PartsNet, ScreenNet, Trunk
from facesieve.training.learned.parts_task import PartsTask
from facesieve.training.learned.places import Places
from facesieve.training.learned.tree import fit_search
from facesieve.training.scenes import Scenes
from facesieve.tree.scan import TreeSearch

STAGES = ("blocks", "screen", "close", "parts")


@dataclass(frozen=True)
class Round:
    """Steps for each network, and how its negatives are mined."""

    blocks: int
    screen: int
    close: int
    parts: int
    rate: float
    min_faces: tuple[float, ...] = (22, 31)
    """One pass of mining for each."""
    tree_batches: int = 600
    pass_rate: float = 0.0055
    """Share of background blocks that a quadrant of the tree passes: the trade between recall and time."""
    least_screen_logit: float = -1.3
    versatile: bool = False
    """Train copies of the networks on restyled crops, as starts for adapting, and leave the model as it is."""


FROM_SCRATCH = (
    Round(10_000, 9_000, 9_000, 0, 4e-3),
    Round(100_000, 36_000, 72_000, 0, 2e-3, min_faces=(15, 21, 26, 33)),
    Round(56_000, 40_000, 54_000, 62_000, 1.6e-3, min_faces=(15, 22, 30)),
    Round(20_000, 15_000, 14_500, 13_500, 2e-3, versatile=True),
)
# Networks that learnt from few faces are too sure of themselves, so the early stages let more through.
ADAPTING = (Round(3_200, 1_200, 1_000, 900, 8e-4, (13, 17, 24, 31), 150, pass_rate=0.012, least_screen_logit=-2.2),)

MINING_PASS_RATE = 0.012
_MOST_HARD_NEGATIVES = 300_000
_RESTYLED = 0.8


def networks_of(model: Model) -> dict[str, Network]:
    """A learned model's networks, by stage."""
    assert isinstance(model.search, TreeSearch) and isinstance(model.search.features, LearnedFeatures)
    assert model.verifier
    looks = {stage: getattr(model.verifier, stage).network for stage in STAGES[1:]}
    return {"blocks": model.search.features.network} | looks


class Trainer:
    """The four networks and their negatives. Each stage keeps a checkpoint in `folder`, and goes on from it."""

    def __init__(self, scenes: Scenes, folder: Path, seed: int, start: Model | None = None) -> None:
        self.scenes, self.folder, self.seed = scenes, folder, seed
        torch.manual_seed(seed)
        self.nets: dict[str, Trunk] = dict(zip(STAGES, (BlockNet(), ScreenNet(), CloseNet(), PartsNet()), strict=True))
        self.negatives = self.hard_negatives = Places.none()
        self.versatile: dict[str, np.ndarray] = {}
        self._other_starts: dict[str, np.ndarray] = {}
        for stage, network in networks_of(start).items() if start else ():
            restore(self.nets[stage], network.weights)
            if network.versatile_weights is not None:
                self._other_starts[stage] = network.versatile_weights
        label_missing_points(scenes, start.verifier if start else None)

    def run(self, number: int, plan: Round) -> None:
        for offset, stage in enumerate(STAGES):
            if stage == "screen" and not plan.versatile:
                search = self.search(MINING_PASS_RATE, plan.tree_batches)
                self.negatives = mining.mine(search, self.scenes, plan.min_faces)
            if stage == "close" and not plan.versatile:
                screen = self._look("screen")
                self.hard_negatives = mining.screen(screen, self.scenes, self.negatives, _MOST_HARD_NEGATIVES)
            self._take_better_start(stage)
            net = copy.deepcopy(self.nets[stage]) if plan.versatile else self.nets[stage]
            task = self._task(stage, 64 if stage in ("close", "parts") else 128, _RESTYLED * plan.versatile)
            seed, checkpoint = self.seed + 10 * (number - 1) + offset, self.folder / f"{stage}-{number}.pt"
            optimise(net, task, getattr(plan, stage), plan.rate, seed, checkpoint)
            if plan.versatile:
                self.versatile[stage] = flattened(net)

    def _take_better_start(self, stage: str) -> None:
        """The versatile weights, if they suit these photos better than the model's own do."""
        if stage in self._other_starts:
            other = copy.deepcopy(self.nets[stage])
            restore(other, self._other_starts.pop(stage))
            self.nets[stage] = min(self.nets[stage], other, key=lambda net: mean_loss(net, self._task(stage, 128), 8))

    def _task(self, stage: str, size: int, restyled: float = 0) -> BlockTask | CropTask:
        net = self.nets[stage]
        if not isinstance(net, CropNet):
            return BlockTask(self.scenes, self.negatives, size, restyled)
        negatives = self.negatives if stage == "screen" else self.hard_negatives
        return (PartsTask if stage == "parts" else CropTask)(self.scenes, negatives, net, size, restyled)

    def _exported(self, stage: str) -> Network:
        examples = self._task(stage, 384).sample(np.random.default_rng(self.seed))["pixels"]
        return replace(export(self.nets[stage], examples), versatile_weights=self.versatile.get(stage))

    def _look(self, stage: str) -> Look:
        net = self.nets[stage]
        assert isinstance(net, CropNet)
        return Look(self._exported(stage), net.side, net.span)

    def search(self, pass_rate: float, batches: int) -> TreeSearch:
        task = BlockTask(self.scenes, self.negatives)
        return fit_search(self._exported("blocks"), task, pass_rate, batches, self.seed)

    def model(self, plan: Round) -> Model:
        """The networks as they stand, with their SVMs. Its scores rank well, but are not calibrated."""
        net, task = self.nets["parts"], self._task("parts", 256)
        assert isinstance(net, PartsNet) and isinstance(task, PartsTask)
        screen, close, parts = map(self._look, STAGES[1:])
        verifier = fit_verifier(screen, plan.least_screen_logit, close, parts, net, task, self.seed)
        calibration = np.array([0.3, 0.35, 0.35, 0, 0, 0])
        search = self.search(plan.pass_rate, plan.tree_batches)
        return Model(search, verifier, calibration, min_face=24, max_tilt=45, detail=24)
