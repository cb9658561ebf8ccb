"""The Gaussian kernel machine at every node of the tree."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facesieve.networks.matmul import matmul

_MOST_KERNEL_VALUES = 2**18  # at once, to stay in cache and on one thread


class _Expansion(NamedTuple):
    """The terms of -gamma * |x - v|^2 = 2 gamma x.v - gamma |v|^2 - gamma |x|^2 that do not depend on x."""

    scaled_vectors: np.ndarray
    scaled_norms: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class KernelMachine:
    """sum_k weights[k] * exp(-gamma * |x - vectors[k]|^2) + offset. It accepts x where that is 0 or more."""

    vectors: np.ndarray
    weights: np.ndarray
    offset: float
    gamma: float
    unit: float | np.ndarray = 1.0
    """What `vectors` count in, for each dimension, if they are stored as integers."""

    @cached_property
    def _expansion(self) -> _Expansion:
        vectors = self.vectors.astype(np.float32) * self.unit
        norms = np.einsum("ij,ij->i", vectors, vectors)[:, None]
        return _Expansion(2 * self.gamma * vectors, self.gamma * norms, self.weights.astype(np.float32)[None])

    def in_8_bits(self) -> KernelMachine:
        """Nearly the same machine, in a quarter of the bytes."""
        step = np.abs(self.vectors).max(0).clip(min=1e-9) / 127
        return replace(self, vectors=np.rint(self.vectors / step).astype(np.int8), unit=self.unit * step)

    def kernel(self, rows: np.ndarray) -> np.ndarray:
        """(vectors, n) kernel values for (n, d) rows. The long axis is last, where NumPy's loops are fast."""
        values = matmul(self._expansion.scaled_vectors, rows)
        values -= self._expansion.scaled_norms
        values -= self.gamma * np.einsum("ij,ij->i", rows, rows)
        return np.exp(values, out=values)

    def decision(self, rows: np.ndarray) -> np.ndarray:
        """(n,) signed margins of (n, d) rows."""
        most = max(_MOST_KERNEL_VALUES // len(self.vectors), 1)
        if len(rows) > most:
            return np.concatenate([self.decision(rows[start : start + most]) for start in range(0, len(rows), most)])
        return (self._expansion.weights @ self.kernel(rows))[0] + self.offset
