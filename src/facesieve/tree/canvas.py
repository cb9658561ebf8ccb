"""All octaves of an image on one canvas, so that features are computed in one call, or a few large ones."""

import numpy as np

from facesieve.images.pyramid import FILL

_TILE = 768  # px: a tile's features stay in cache, and tiles can go to different threads


class Canvas:
    """The finest octave on the left, and the others in rows on its right, each starting on a block's corner."""

    def __init__(self, octaves: list[np.ndarray], block: int, gap: int, border: int) -> None:
        def padded(length: int) -> int:
            return -(-length // block) * block

        column = border + padded(octaves[0].shape[1] + gap)
        width = column + padded(octaves[1].shape[1]) if len(octaves) > 1 else column
        height = border + padded(octaves[0].shape[0])
        corners, left, top, next_row = [(border, border)], column, border, border
        for octave in octaves[1:]:
            if left + octave.shape[1] > width:
                left, top = column, next_row
            corners.append((left, top))
            left += padded(octave.shape[1] + gap)
            next_row, height = (
                max(next_row, top + padded(octave.shape[0] + gap)),
                max(height, top + padded(octave.shape[0])),
            )
        width, height = width + border, height + border

        self.block = block
        self.corners = np.array(corners)
        self.pixels = np.full((height, width, *octaves[0].shape[2:]), FILL, np.uint8)
        self.octave_of = np.full((height // block, width // block), -1, np.int8)
        """For each block, the octave that it belongs to, or -1."""
        for number, (octave, (left, top)) in enumerate(zip(octaves, corners, strict=True)):
            bottom, right = top + octave.shape[0], left + octave.shape[1]
            self.pixels[top:bottom, left:right] = octave
            self.octave_of[top // block : -(-bottom // block), left // block : -(-right // block)] = number

    def tiles(self) -> list[tuple[int, int, int, int]]:
        """Left, top, right and bottom, in blocks, of tiles of equal size that cover the canvas."""
        rows, columns = self.octave_of.shape
        down, across = -(-rows * self.block // _TILE), -(-columns * self.block // _TILE)
        return [
            (columns * x // across, rows * y // down, columns * (x + 1) // across, rows * (y + 1) // down)
            for y in range(down)
            for x in range(across)
        ]
