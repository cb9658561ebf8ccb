"""Refinement of a reduced set by gradient descent, on far more examples than an SVM solver can take."""

import numpy as np
import torch

from facesieve.tree.machine import KernelMachine


def refine(
    machine: KernelMachine, positives: np.ndarray, negatives: np.ndarray, steps: int = 600, penalty: float = 0
) -> KernelMachine:
    """Move the vectors and weights to lower the SVM's (squared hinge) loss, with both classes weighed alike.

    `penalty` weighs the function's squared norm, as an SVM does. It matters where there are many vectors to move.
    """
    rng = np.random.default_rng(0)
    vectors, weights, offset = (
        torch.tensor(value, dtype=torch.float32, requires_grad=True)
        for value in (machine.vectors, machine.weights, machine.offset)
    )
    rates = 0.03 * float(positives.std()), 0.01 * float(np.abs(machine.weights).mean()), 0.02
    optimiser = torch.optim.Adam(
        [{"params": [p], "lr": r} for p, r in zip((vectors, weights, offset), rates, strict=True)]
    )
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    signs = torch.tensor([1.0, -1.0]).repeat_interleave(512)

    def kernel(rows: torch.Tensor) -> torch.Tensor:
        distances = (rows**2).sum(1, keepdim=True) - 2 * rows @ vectors.T + (vectors**2).sum(1)
        return (-machine.gamma * distances).exp()

    for _ in range(steps):
        rows = torch.from_numpy(
            np.concatenate([side[rng.integers(len(side), size=512)] for side in (positives, negatives)])
        )
        margins = kernel(rows) @ weights + offset
        loss = (1 - signs * margins).relu().square().mean()
        if penalty:
            loss = loss + penalty * weights @ kernel(vectors) @ weights
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return KernelMachine(vectors.detach().numpy(), weights.detach().numpy(), offset.item(), machine.gamma)
