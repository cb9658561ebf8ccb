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
from facesieve.training.learned.block_task import BlockTask
from facesieve.training.learned.components import fit_verifier
from facesieve.training.learned.examples import Examples
from facesieve.training.learned.export import export, flattened, restore
from facesieve.training.learned.loop import optimise
from facesieve.training.learned.mining import hardness
from facesieve.training.learned.networks import BlockNet, CloseNet, CropNet, PartsNet, ScreenNet, Trunk
from facesieve.training.learned.parts_task import PartsTask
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
    pass_rate: float = 0.003
    """Share of background blocks that a quadrant of the tree passes: the trade between recall and time."""
    least_promise: float = -0.2
    mirrors: bool = False
    """The model also looks at the mirror image of each crop."""
    favours_hard_faces: bool = False
    """From here on, draw more often the faces that the screen doubts."""
    versatile: bool = False
    """Train copies of the networks on restyled crops, as starts for adapting, and leave the model as it is."""


FROM_SCRATCH = (
    Round(10_000, 9_000, 9_000, 0, 4e-3),
    Round(100_000, 36_000, 72_000, 0, 2e-3, min_faces=(15, 21, 26, 33)),
    Round(56_000, 40_000, 54_000, 62_000, 1.6e-3, min_faces=(15, 22, 30)),
    Round(102_000, 55_000, 34_000, 2_600, 1.4e-3, min_faces=(17, 24), favours_hard_faces=True),
    Round(64_000, 32_000, 18_000, 42_000, 9e-4, min_faces=(17, 24), favours_hard_faces=True),
    Round(54_000, 28_000, 34_500, 13_500, 1.8e-3, versatile=True),
)

MINING_PASS_RATE = 0.012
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
        self.folder, self.seed = folder, seed
        torch.manual_seed(seed)
        self.nets: dict[str, Trunk] = dict(zip(STAGES, (BlockNet(), ScreenNet(), CloseNet(), PartsNet()), strict=True))
        self.examples = Examples(scenes, start.verifier if start else None)
        self.versatile: dict[str, np.ndarray] = {}
        for stage, network in networks_of(start).items() if start else ():
            restore(self.nets[stage], network.weights)

    def run(self, number: int, plan: Round) -> None:
        if plan.favours_hard_faces:
            self.examples.scenes.hardness = hardness(self._look("screen"), self.examples.scenes, self.seed)
        for offset, stage in enumerate(STAGES):
            if stage == "screen" and not plan.versatile:
                search = self.search(MINING_PASS_RATE, plan.tree_batches)
                for examples in self._all_examples():
                    examples.mine(search, plan.min_faces)
            if stage == "close" and not plan.versatile:
                screen = self._look("screen")
                for examples in self._all_examples():
                    examples.sift(screen)
            self._train(stage, plan, self.seed + 10 * (number - 1) + offset, f"{stage}-{number}")

    def _all_examples(self) -> set[Examples]:
        return {self.examples}

    def _train(self, stage: str, plan: Round, seed: int, name: str) -> None:
        net = copy.deepcopy(self.nets[stage]) if plan.versatile else self.nets[stage]
        task = self.examples.task(net, restyled=_RESTYLED * plan.versatile)
        optimise(net, task, getattr(plan, stage), plan.rate, seed, self.folder / f"{name}.pt")
        if plan.versatile:
            self.versatile[stage] = flattened(net)

    def _exported(self, stage: str) -> Network:
        pixels = self.examples.task(self.nets[stage], 384).sample(np.random.default_rng(self.seed))["pixels"]
        return replace(export(self.nets[stage], pixels), versatile_weights=self.versatile.get(stage))

    def _look(self, stage: str) -> Look:
        net = self.nets[stage]
        assert isinstance(net, CropNet)
        return Look(self._exported(stage), net.side, net.span)

    def search(self, pass_rate: float, batches: int) -> TreeSearch:
        task = BlockTask(self.examples.scenes, self.examples.negatives)
        return fit_search(self._exported("blocks"), task, pass_rate, batches, self.seed)

    def model(self, plan: Round) -> Model:
        """The networks as they stand, with their SVMs. Its scores rank well, but are not calibrated."""
        net, task = self.nets["parts"], self.examples.task(self.nets["parts"], 256)
        assert isinstance(net, PartsNet) and isinstance(task, PartsTask)
        screen, close, parts = (replace(self._look(stage), mirrors=plan.mirrors) for stage in STAGES[1:])
        verifier = fit_verifier(screen, plan.least_promise, close, parts, net, task, self.seed)
        calibration = np.array([0.7, 0.33, 0.33, 0.33, 0, 0, 0])
        search = self.search(plan.pass_rate, plan.tree_batches)
        return Model(search, verifier, calibration, min_face=24, max_tilt=45, detail=24)
