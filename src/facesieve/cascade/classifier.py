"""A network that judges upright crops."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facesieve.images.pyramid import Pyramid
from facesieve.networks.network import Network

VERDICT_SIZE = 6
_LOGIT, _STEP, _LOG_ASPECT = 0, slice(1, 5), 5
_MIRROR_SIGNS = np.array([1, -1, 1, 1, -1, 1])
_LARGEST_SIDE = 256


class Verdicts(NamedTuple):
    """What a classifier says of n crops."""

    logits: np.ndarray
    """(n,) the log odds of a face."""
    steps: np.ndarray
    """(n, 4) to a better pose, as `facesieve.geometry.poses.move` takes them."""
    log_aspects: np.ndarray
    """(n,) of the face's height over its width."""

    @classmethod
    def of(cls, outputs: np.ndarray) -> Verdicts:
        """Name the outputs of a network's "verdict" head. Takes tensors too."""
        rows = outputs.reshape(-1, VERDICT_SIZE)
        return cls(logits=rows[:, _LOGIT], steps=rows[:, _STEP], log_aspects=rows[:, _LOG_ASPECT])


@dataclass(frozen=True)
class CropClassifier:
    """A network, and how its crops are cut."""

    network: Network
    side: int
    """Of a crop, in pixels."""
    span: float
    """Width of a crop over the size of its face."""
    mirrors: bool = False
    """Average each verdict with that on the mirror image: twice the time, for a little less chance."""

    def __post_init__(self) -> None:
        if not 0 < self.side <= _LARGEST_SIDE:
            raise ValueError(f"crops of {self.side} px are out of range")

    def classify(self, pyramid: Pyramid, poses: np.ndarray) -> tuple[Verdicts, dict[str, np.ndarray]]:
        """The verdicts on the crops at (n, 4) poses, and the outputs of the network's other heads."""
        crops = pyramid.crops(poses, self.side, self.span)
        outputs = self.network(crops)
        verdicts = outputs.pop("verdict").astype(np.float64)
        if self.mirrors:
            verdicts = (verdicts + self.network(crops[:, :, ::-1].copy())["verdict"] * _MIRROR_SIGNS) / 2
        return Verdicts.of(verdicts), outputs
