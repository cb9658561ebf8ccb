"""Adapting a trained model to a few photos of another kind, without learning those photos by heart."""

import copy
import logging
from pathlib import Path

from facesieve.models.model import Model
from facesieve.training.learned.examples import Examples
from facesieve.training.learned.export import restore
from facesieve.training.learned.loop import mean_score_loss, optimise
from facesieve.training.learned.networks import Trunk
from facesieve.training.learned.rounds import Round, Trainer, networks_of
from facesieve.training.scenes import Scenes

log = logging.getLogger("facesieve.training")

# Faces of an unfamiliar kind are harder to tell early, so the first stages let more through, and all look twice.
ADAPTING = Round(1100, 550, 450, 300, 2e-3, (13, 17, 24, 31), 150, pass_rate=0.02, least_promise=-2, mirrors=True)
_DEEP_RATE = 0.25  # of the round's


class Adapter(Trainer):
    """Trains each network in a few ways, and keeps the one that does best on photos that are held back."""

    def __init__(self, scenes: Scenes, held_back: Scenes, folder: Path, seed: int, start: Model) -> None:
        super().__init__(scenes, folder, seed, start)
        self._starts = networks_of(start)
        can_judge = held_back.complete.any() and held_back.face_weights().any()
        self._judged = Examples(held_back, start.verifier) if can_judge else self.examples

    def _all_examples(self) -> set[Examples]:
        return {self.examples, self._judged}

    def _train(self, stage: str, plan: Round, seed: int, name: str) -> None:
        """A change of medium is mostly a matter for the first layer, and the others soon memorise a few faces."""
        tried: dict[str, tuple[float, Trunk]] = {}

        def attempt(way: str, net: Trunk, rate: float, shallow: bool) -> None:
            checkpoint = self.folder / f"{name}-{way}.pt"
            optimise(net, self.examples.task(net), getattr(plan, stage), rate, seed, checkpoint, shallow)
            tried[way] = mean_score_loss(net, self._judged.task(net), 16), net

        def best() -> str:
            return min(tried, key=lambda way: tried[way][0])

        network = self._starts[stage]
        for way, weights in {"own": network.weights, "versatile": network.versatile_weights}.items():
            if weights is not None:
                restore(net := copy.deepcopy(self.nets[stage]), weights)
                attempt(way, net, plan.rate, shallow=True)
        attempt("deep", copy.deepcopy(tried[best()][1]), _DEEP_RATE * plan.rate, shallow=False)
        losses = ", ".join(f"{way} {loss:.3f}" for way, (loss, _) in tried.items())
        log.info("%s: kept %s, by the held-back losses (%s)", stage, best(), losses)
        self.nets[stage] = tried[best()][1]
