"""A record of every cell that a search evaluated."""

import numpy as np

from facesieve.tree.scan import Visit


class Trace:
    """Pass `add` as a scan's `watch`. `block` below is a block's side in image pixels, at the finest octave."""

    def __init__(self) -> None:
        self.visits: list[Visit] = []

    def add(self, visit: Visit) -> None:
        self.visits.append(visit)

    @property
    def levels(self) -> int:
        """How many levels the search reached."""
        return max((visit.node.level + 1 for visit in self.visits), default=0)

    def depths(self, block: float) -> dict[int, np.ndarray]:
        """For each octave, a map of how many levels each of its blocks passed."""
        if not self.visits:
            return {}
        octaves = np.concatenate([visit.octaves for visit in self.visits])
        centres = np.concatenate([visit.centres for visit in self.visits])
        passed = np.concatenate([visit.node.level + (visit.margins >= 0) for visit in self.visits])
        maps = {}
        for octave in np.unique(octaves).tolist():
            columns, rows = (centres[octaves == octave] / (block * 2**octave) + 1e-6).astype(int).T
            maps[octave] = np.zeros((rows.max() + 1, columns.max() + 1), int)
            np.maximum.at(maps[octave], (rows, columns), passed[octaves == octave])
        return maps

    def blocks_alive(self, block: float) -> np.ndarray:
        """How many blocks there were, then how many are left after each level."""
        maps = self.depths(block).values()
        return np.array([sum(int((each >= depth).sum()) for each in maps) for depth in range(self.levels + 1)])
