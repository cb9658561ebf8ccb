"""The networks of a default-kind model while they are trained, and the negatives that have been mined for them."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from facesieve.cascade.cascade import Cascade
from facesieve.cascade.classifier import CropClassifier
from facesieve.cascade.component_stage import ComponentStage
from facesieve.networks.network import Network
from facesieve.training.learned import mining
from facesieve.training.learned.block_task import BlockTask
from facesieve.training.learned.components import fit_stage
from facesieve.training.learned.crop_task import CropTask
from facesieve.training.learned.designs import SHAPES, new_net
from facesieve.training.learned.export import export, flattened, networks_of, trainable
from facesieve.training.learned.loop import Run, optimise
from facesieve.training.learned.missing_points import label_missing_points
from facesieve.training.learned.networks import CropNet, PartsNet, Trunk
from facesieve.training.learned.parts_task import PartsTask
from facesieve.training.learned.sampling import Regions
from facesieve.training.learned.tree import TreePlan, fit_search
from facesieve.training.scenes import Scenes
from facesieve.tree.scan import TreeSearch

_BATCH_SIZES = {"blocks": 128, "screen": 128, "close": 64, "parts": 64}  # patches or faces
_AFTER_THE_SCREEN = ("close", "parts")  # these meet only the negatives that fool it
_RANGING_BATCH = 256
_MOST_HARD_NEGATIVES = 300_000


class Examples:
    """Some scenes, and the background that has been mined in them. `start` supplies the points that labels lack."""

    def __init__(self, scenes: Scenes, start: Cascade | None) -> None:
        self.scenes = scenes
        self.negatives = self.hard_negatives = Regions.none()
        label_missing_points(scenes, start)

    def task(self, name: str, net: Trunk, size: int | None = None, restyled: float = 0) -> BlockTask | CropTask:
        """What the network of this name should learn, in batches of `size`."""
        size = size or _BATCH_SIZES[name]
        if not isinstance(net, CropNet):
            return BlockTask(self.scenes, self.negatives, size, restyled)
        negatives = self.hard_negatives if name in _AFTER_THE_SCREEN else self.negatives
        return (PartsTask if isinstance(net, PartsNet) else CropTask)(
            self.scenes, negatives, net.geometry, size, restyled
        )


class Trainer:
    """Every method that takes a `key` keeps its result in `folder` under that name, and goes on from it."""

    def __init__(self, scenes: Scenes, folder: Path, seed: int, start: Cascade | None = None) -> None:
        self.folder = folder
        self.seed = seed
        self.stepped: Callable[[], None] = lambda: None
        """Called after every step of optimisation."""
        torch.manual_seed(seed)
        self.nets = {name: new_net(name) for name in SHAPES} | (trainable(start) if start else {})
        self.examples = Examples(scenes, start)
        self.restyled_weights: dict[str, np.ndarray | None] = {}
        # What is still true of the networks as they stand. Training one of them drops its entries.
        self._exported: dict[str, Network] = networks_of(start) if start else {}
        self._searches: dict[str, TreeSearch] = {"blocks": start.search} if start else {}
        folder.mkdir(parents=True, exist_ok=True)

    def all_examples(self) -> list[Examples]:
        return [self.examples]

    def attempts(self, name: str) -> int:
        """How many times `train` takes its steps."""
        return 1

    def mine(self, key: str, name: str, min_faces: tuple[float, ...], plan: TreePlan) -> None:
        """Find the negatives that the block network of this name lets through."""

        @cache
        def search() -> TreeSearch:
            return self._searches[name].loosened(0.3) if name in self._searches else self.search(name, plan)

        def work(examples: Examples) -> Regions:
            return mining.mine(search(), examples.scenes, min_faces)

        for number, examples in enumerate(self.all_examples()):
            examples.negatives = self._kept(f"{key}-{number}", work, examples)

    def sift(self, key: str) -> None:
        """Keep, for the later networks, the negatives that fool the screen."""

        def work(examples: Examples) -> Regions:
            return mining.hardest(self.classifier("screen"), examples.scenes, examples.negatives, _MOST_HARD_NEGATIVES)

        for number, examples in enumerate(self.all_examples()):
            examples.hard_negatives = self._kept(f"{key}-{number}", work, examples)

    def _kept(self, key: str, work: Callable[[Examples], Regions], examples: Examples) -> Regions:
        path = self.folder / f"{key}.npz"
        if not path.exists():
            work(examples).save(path)
        return Regions.load(path)

    def favour_hard_faces(self) -> None:
        """From here on, draw more often the faces that the screen doubts."""
        self.examples.scenes.hardness = mining.hardness(self.classifier("screen"), self.examples.scenes, self.seed)

    def train(self, name: str, run: Run) -> None:
        net = self.nets[name]
        if isinstance(net, PartsNet):
            net.tells_head_pose = bool(np.isfinite(self.examples.scenes.head_poses).any())
        optimise(net, self.examples.task(name, net), run, self.stepped)
        self.replace(name, net)

    def mix(self, name: str, other: Trunk, share: float) -> None:
        """Move the weights of the network of this name `share` of the way to another's."""
        net = self.nets[name]
        for own, others in zip(net.state_dict().values(), other.state_dict().values(), strict=True):
            if own.is_floating_point():
                own.lerp_(others, share)
        self.replace(name, net)

    def replace(self, name: str, net: Trunk) -> None:
        self.nets[name] = net
        self._exported.pop(name, None)
        self._searches.pop(name, None)

    def train_restyled(self, name: str, run: Run, share: float) -> None:
        """Train a copy on restyled crops, as a start for adapting, and leave the network as it is."""
        net = copy.deepcopy(self.nets[name])
        optimise(net, self.examples.task(name, net, restyled=share), run, self.stepped)
        self.restyled_weights[name] = flattened(net)

    def network(self, name: str) -> Network:
        """The network of this name, in 8 bits."""
        if name not in self._exported:
            task = self.examples.task(name, self.nets[name], _RANGING_BATCH)
            self._exported[name] = export(self.nets[name], task.sample(np.random.default_rng(self.seed))["pixels"])
        if self._exported[name].restyled_weights is not self.restyled_weights.get(name):
            self._exported[name] = replace(self._exported[name], restyled_weights=self.restyled_weights.get(name))
        return self._exported[name]

    def classifier(self, name: str) -> CropClassifier:
        net = self.nets[name]
        assert isinstance(net, CropNet)
        return CropClassifier(self.network(name), net.geometry.side, net.geometry.span)

    def search(self, name: str, plan: TreePlan) -> TreeSearch:
        """A pose tree over the block network of this name."""
        task = BlockTask(self.examples.scenes, self.examples.negatives)
        return fit_search(self.network(name), task, plan, self.seed)

    def component_stage(self, faces: int) -> ComponentStage:
        net = self.nets["parts"]
        task = self.examples.task("parts", net, _RANGING_BATCH)
        assert isinstance(net, PartsNet) and isinstance(task, PartsTask)
        return fit_stage(self.classifier("parts"), net, task, faces, self.seed)
