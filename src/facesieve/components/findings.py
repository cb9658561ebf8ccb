"""What the last stage of any model knows of the faces that it found."""

from typing import NamedTuple

import numpy as np

from facesieve.components.layout import COMPONENTS


class Findings(NamedTuple):
    """Parallel arrays, before scores are calibrated and duplicates merged. `Faces` describes most of the fields."""

    poses: np.ndarray
    boxes: np.ndarray
    evidence: np.ndarray
    """(n, k) measures that the model turns into a score. The finder's `evidence_names` tells which."""
    components: np.ndarray
    visibility: np.ndarray
    yaws: np.ndarray
    pitches: np.ndarray
    sharpness: np.ndarray

    @classmethod
    def of_boxes(cls, poses: np.ndarray, boxes: np.ndarray, evidence: np.ndarray) -> Findings:
        """Findings of which nothing else is known."""
        unknown = np.full(len(poses), np.nan)
        return cls(
            poses=poses,
            boxes=boxes,
            evidence=evidence,
            components=np.full((len(poses), len(COMPONENTS), 2), np.nan),
            visibility=np.full((len(poses), len(COMPONENTS)), np.nan),
            yaws=unknown,
            pitches=unknown,
            sharpness=unknown,
        )

    @classmethod
    def none(cls, kinds_of_evidence: int) -> Findings:
        return cls.of_boxes(np.zeros((0, 4)), np.zeros((0, 4)), np.zeros((0, kinds_of_evidence)))

    @classmethod
    def join(cls, parts: list[Findings]) -> Findings:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Logits as probabilities, without overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * logits)
