"""A steadier form of the constellation's score, in which a component may peak in several places at once."""

from dataclasses import dataclass

import cv2
import numpy as np

FLOOR = 0.1
"""What a component in the wrong place still counts for."""
TO_PAPERS_RANGE = np.float32(np.log(0.5) / np.log(FLOOR))
"""Takes the log of a prior that starts at `FLOOR` to that of one that starts at 1/2."""


@dataclass(frozen=True)
class SoftPeaks:
    """The paper reads each prior at one maximum, and loses all when a wrong place wins by a hair.

    Here the prior is averaged over a softmax of the responses in the window. Infinite sharpness is the paper's rule.
    """

    sharpness: np.ndarray
    """(14,)"""
    priors: np.ndarray
    """(side, side, 14) from 0 to 1."""

    def scores(self, responses: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The score of the window that starts at each cell of (rows, columns, 14) responses."""
        side = len(self.priors)
        total = np.zeros((responses.shape[0] - side + 1, responses.shape[1] - side + 1), np.float32)
        inside = np.s_[: total.shape[0], : total.shape[1]]
        for index, weight in enumerate(weights):
            sharpened = responses[..., index] * self.sharpness[index]
            # Both filters carry rounding errors from afar, so the range is bounded, and held in 64 bits.
            mass = np.exp(np.maximum(sharpened - sharpened.max(), -24)).astype(np.float64)
            placed = cv2.filter2D(mass, -1, self.priors[..., index], anchor=(0, 0))[inside]
            overall = cv2.boxFilter(mass, -1, (side, side), anchor=(0, 0), normalize=False)[inside]
            total += weight * np.log(FLOOR + (1 - FLOOR) * (placed / overall).astype(np.float32).clip(0, 1))
        return total * TO_PAPERS_RANGE
