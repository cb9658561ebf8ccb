"""What the last stage of any model knows of the faces that it found."""

from typing import NamedTuple

import numpy as np

from facesieve.components.layout import COMPONENTS


class Findings(NamedTuple):
    """Parallel arrays, before scores are calibrated and duplicates merged."""

    poses: np.ndarray
    boxes: np.ndarray
    evidence: np.ndarray
    """(n, k) measures that the model's calibration turns into a score."""
    components: np.ndarray
    visibility: np.ndarray

    @classmethod
    def without_components(cls, poses: np.ndarray, boxes: np.ndarray, evidence: np.ndarray) -> "Findings":
        shape = len(poses), len(COMPONENTS)
        return cls(poses, boxes, evidence, np.full((*shape, 2), np.nan), np.full(shape, np.nan))

    @classmethod
    def none(cls, kinds_of_evidence: int) -> "Findings":
        return cls.without_components(np.zeros((0, 4)), np.zeros((0, 4)), np.zeros((0, kinds_of_evidence)))

    @classmethod
    def join(cls, parts: "list[Findings]") -> "Findings":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Logits as probabilities, without overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
