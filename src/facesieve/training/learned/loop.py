"""The optimisation loop that all the networks share: seeded, resumable, on CPU or CUDA."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from facesieve.outputs import whole_file
from facesieve.training.learned.muon import Muon
from facesieve.training.learned.networks import Trunk

log = logging.getLogger("facesieve.training")
Batch = dict[str, np.ndarray]

_SECONDS_BETWEEN_CHECKPOINTS = 60
_WARM_UP_STEPS = 100
_PLATEAU = 1.3  # the rate holds until this many times the share of the steps that is left falls under 1


class Task(Protocol):
    """What a network learns."""

    priorities: np.ndarray
    """How often to draw each mined negative. Saved with the checkpoint."""

    def sample(self, rng: np.random.Generator) -> Batch: ...

    def losses(self, net: Trunk, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]: ...

    def reweigh(self) -> None:
        """Update `priorities` from the last call of `losses`."""


@dataclass(frozen=True)
class Run:
    """One stretch of training."""

    steps: int
    rate: float
    seed: int
    checkpoint: Path
    """If it exists, training goes on from it."""
    shallow: bool = False
    """Only the first layer and the heads learn."""


def _tensors(batch: Batch, device: torch.device | None = None) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(value).to(device) for name, value in batch.items()}


@torch.no_grad()
def mean_score_loss(net: Trunk, task: Task, batches: int) -> float:
    """How badly `net` tells faces from background, always on the same batches."""
    samples = (task.sample(np.random.default_rng(number)) for number in range(batches))
    return sum(float(task.losses(net.eval(), _tensors(sample))["score"]) for sample in samples) / batches


def optimise(net: Trunk, task: Task, run: Run, stepped: Callable[[], None] = lambda: None) -> None:
    """Train `net` in place, calling `stepped` after each step. Leaves it on the CPU, ready to evaluate."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # bfloat16 doubles the speed where the hardware has it, and is many times slower where it has not.
    half = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    net.to(device).train()
    net.convs[1:].train(not run.shallow).requires_grad_(not run.shallow)
    matrices = [value for name, value in net.named_parameters() if name.endswith("matrix")]
    others = [value for name, value in net.named_parameters() if not name.endswith("matrix")]
    optimisers = [
        Muon(matrices, run.rate, weight_decay=0.06, dtype=torch.bfloat16 if half else torch.float32),
        torch.optim.AdamW(others, run.rate, weight_decay=0.01, fused=True),
    ]
    first = _resume(run.checkpoint, net, optimisers, task) if run.checkpoint.exists() else 0

    recent: list[dict[str, float]] = []
    last_saved = time.monotonic()
    with ThreadPoolExecutor(1) as sampler:
        coming = sampler.submit(task.sample, np.random.default_rng([run.seed, first]))
        for step in range(first, run.steps):
            batch = _tensors(coming.result(), device)
            task.reweigh()  # while the sampler rests, so that a seed always gives the same run
            coming = sampler.submit(task.sample, np.random.default_rng([run.seed, step + 1]))
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                losses = task.losses(net, batch)
            torch.stack(list(losses.values())).sum().backward()
            rising = (step + 1) / min(_WARM_UP_STEPS, run.steps / 10)
            falling = _PLATEAU * (1 - step / run.steps)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = run.rate * min(rising, falling, 1)
                optimiser.step()
                optimiser.zero_grad()
            stepped()
            recent.append({name: value.item() for name, value in losses.items()})
            if time.monotonic() - last_saved > _SECONDS_BETWEEN_CHECKPOINTS or step + 1 == run.steps:
                _save(run.checkpoint, net, optimisers, task, step + 1)
                means = ", ".join(f"{name} {np.mean([row[name] for row in recent]):.4f}" for name in losses)
                log.debug("%s: step %d of %d, %s", run.checkpoint.stem, step + 1, run.steps, means)
                recent.clear()
                last_saved = time.monotonic()
    net.cpu().eval()


def _save(checkpoint: Path, net: Trunk, optimisers: list[torch.optim.Optimizer], task: Task, step: int) -> None:
    state = {
        "net": net.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
        "priorities": torch.from_numpy(task.priorities),
        "step": step,
    }
    with whole_file(checkpoint) as partial:
        torch.save(state, partial)


def _resume(checkpoint: Path, net: Trunk, optimisers: list[torch.optim.Optimizer], task: Task) -> int:
    """Returns the number of steps that are done."""
    saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    net.load_state_dict(saved["net"])
    for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
        optimiser.load_state_dict(state)
    task.priorities = saved["priorities"].numpy()
    return saved["step"]
