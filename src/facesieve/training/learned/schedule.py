"""A schedule of training: a list of steps, which can be scaled, resumed and timed."""

import copy
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

from facesieve.training.learned.loop import Run
from facesieve.training.learned.trainer import Trainer
from facesieve.training.learned.tree import TreePlan

log = logging.getLogger("facesieve.training")

# Rough seconds on one slow core. Only their ratios matter: the time that is left is scaled by the time that has passed.
_STEP_COSTS = {"blocks": 0.09, "screen": 0.11, "close": 0.15, "parts": 0.15}
_MEGAPIXEL_COST = 0.03
_SECONDS_BETWEEN_REPORTS = 60


@dataclass(frozen=True)
class Mine:
    """Search the scenes with a block network, once for each smallest face, and keep its false alarms."""

    network: str
    min_faces: tuple[float, ...]
    tree: TreePlan = TreePlan(upright_pass_rate=0.012, turned_pass_rate=0.012, batches=150)  # noqa: RUF009

    title: ClassVar[str] = "collecting what is mistaken for a face"


@dataclass(frozen=True)
class Sift:
    """Keep the negatives that fool the screen, for the networks after it."""

    title: ClassVar[str] = "choosing the worst mistakes"


@dataclass(frozen=True)
class FavourHardFaces:
    """Draw more often the faces that the screen doubts."""

    title: ClassVar[str] = "finding the hardest faces"


@dataclass(frozen=True)
class Train:
    """Optimise one network. With `restyled`, a copy learns from that share of restyled crops instead."""

    network: str
    steps: int
    rate: float
    restyled: float = 0
    keep: float = 0
    """The share of the weights from before that is mixed back in, which keeps what other photos taught."""

    @property
    def title(self) -> str:
        if self.network == "blocks":
            return "learning where to look"
        return "learning the parts of a face" if self.network == "parts" else "learning to tell faces from the rest"


type Step = Mine | Sift | FavourHardFaces | Train


def scaled(schedule: Sequence[Step], effort: float) -> list[Step]:
    """The same schedule with `effort` times the steps of optimisation."""
    steps = []
    for step in schedule:
        if isinstance(step, Train):
            step = replace(step, steps=max(round(step.steps * effort), 1))
        elif isinstance(step, Mine):
            step = replace(step, tree=step.tree.scaled(effort))
        steps.append(step)
    return steps


def described(schedule: Sequence[Step]) -> list[dict[str, Any]]:
    """For a model's recipe."""
    return [{"step": type(step).__name__} | asdict(step) for step in schedule]


def perform(step: Step, number: int, trainer: Trainer) -> None:
    """Take the step that has this number in its schedule, or take up its result if that is saved."""
    match step:
        case Mine():
            trainer.mine(f"{number}-negatives", step.network, step.min_faces, step.tree)
        case Sift():
            trainer.sift(f"{number}-hard-negatives")
        case FavourHardFaces():
            trainer.favour_hard_faces()
        case Train():
            run = Run(step.steps, step.rate, trainer.seed + number, trainer.folder / f"{number}-{step.network}.pt")
            if step.restyled:
                trainer.train_restyled(step.network, run, step.restyled)
            else:
                before = copy.deepcopy(trainer.nets[step.network])
                trainer.train(step.network, run)
                if step.keep:
                    trainer.mix(step.network, before, step.keep)


def follow(schedule: Sequence[Step], trainer: Trainer) -> None:
    """Take every step, and say how long is left."""
    megapixels = trainer.examples.scenes.extents.prod(1).sum() / 1e6
    costs = [
        step.steps * trainer.attempts(step.network) * _STEP_COSTS[step.network]
        if isinstance(step, Train)
        else megapixels * _MEGAPIXEL_COST
        for step in schedule
    ]
    countdown = _Countdown(sum(costs))
    for number, step in enumerate(schedule, 1):
        countdown.begin(f"Step {number} of {len(schedule)}, {step.title}", left=sum(costs[number - 1 :]))
        countdown.step_cost = _STEP_COSTS[step.network] if isinstance(step, Train) else 0
        trainer.stepped = countdown.stepped
        perform(step, number, trainer)


class _Countdown:
    """Tells the time that is left from the pace of optimisation so far, which resumed steps do not distort."""

    def __init__(self, total: float) -> None:
        self.step_cost = 0.0
        self._left = total
        self._title = ""
        self._seconds = self._cost = 0.0
        self._last_step: float | None = None
        self._last_report = 0.0

    def begin(self, title: str, left: float) -> None:
        self._title = title
        self._left = left
        self._last_step = None
        self._report()

    def stepped(self) -> None:
        now = time.monotonic()
        if self._last_step is not None:
            self._seconds += now - self._last_step
            self._cost += self.step_cost
        self._last_step = now
        self._left -= self.step_cost
        if now - self._last_report > _SECONDS_BETWEEN_REPORTS:
            self._report()

    def _report(self) -> None:
        self._last_report = time.monotonic()
        if not self._cost:
            log.info("%s.", self._title)
            return
        minutes = max(round(self._left * self._seconds / self._cost / 60), 1)
        left = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} hours"
        log.info("%s; about %s left.", self._title, left)
