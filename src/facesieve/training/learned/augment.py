"""Random damage to training crops: light, colour, focus, noise, compression, and things in front of the face."""

import cv2
import numpy as np

_LUMA = np.array([0.299, 0.587, 0.114])
_LEVELS = np.linspace(0, 1, 256)
_MASK_OUTLINE = np.array([(-0.45, 0.05), (0, -0.02), (0.45, 0.05), (0.36, 0.45), (0, 0.62), (-0.36, 0.45)])


def degrade(crops: np.ndarray, rng: np.random.Generator, blur: float) -> None:
    """Alter (n, side, side, 3) crops in place. `blur` is the strongest Gaussian's sigma in pixels."""
    count = len(crops)
    colours, curves = _colour_matrices(count, rng), _tone_curves(count, rng)
    noise = rng.standard_normal((2 * crops.shape[1], *crops.shape[2:]), np.float32)
    noises = noise, np.repeat(noise[..., :1], 3, axis=2)
    for crop, colour, curve, dice in zip(crops, colours, curves, rng.random((count, 8)).tolist(), strict=True):
        side = len(crop)
        if dice[0] < 0.05:  # far out of focus, as people behind the subject are
            cv2.GaussianBlur(crop, (0, 0), blur * (1 + 0.7 * dice[1]), crop)
        elif dice[0] < 0.18:
            cv2.GaussianBlur(crop, (7, 7), 0.4 + blur * dice[1], crop)
        elif dice[0] < 0.28:
            small = round(side / (1.2 + blur * dice[1]))
            cv2.resize(cv2.resize(crop, (small, small)), (side, side), crop)
        elif dice[0] < 0.33:
            streak = 2 + round(2.5 * blur * dice[1]) | 1
            cv2.blur(crop, (streak, 1) if dice[2] < 0.6 else (1, streak), crop)
        elif dice[0] < 0.40:
            cv2.addWeighted(crop, 2, cv2.blur(crop, (3, 3)), -1, 0, crop)
        cv2.transform(crop, colour, crop)
        # Not where a dark photo would turn black, or a bright one white: no face would be left to learn.
        if dice[3] < 0.7 and 22 < curve[int(cv2.mean(crop[side // 4 : -side // 4, side // 4 : -side // 4])[1])] < 225:
            cv2.LUT(crop, curve, crop)
        if dice[4] < 0.2:
            start = int(dice[2] * side)
            grain = noises[dice[5] < 0.6][start : start + side]
            cv2.addWeighted(crop, 1, grain, 2 + 14 * dice[6] ** 2, 0, crop, cv2.CV_8U)
        if dice[7] < 0.04:
            packed = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 25 + int(50 * dice[6])])[1]
            crop[:] = cv2.imdecode(packed, cv2.IMREAD_COLOR)


def shade(crops: np.ndarray, faces: np.ndarray, rng: np.random.Generator) -> None:
    """Darken one side of some faces, as a low sun does, or the whole head, as backlight or dark skin does.

    `faces` is as for `cover`.
    """
    rows, columns = np.indices(crops.shape[1:3], np.float32) + 0.5
    for index in np.flatnonzero(rng.random(len(crops)) < 0.08):
        (x, y, size), dice = faces[index].tolist(), rng.random(4).tolist()
        if dice[0] < 0.6:
            angle, depth = rng.normal(np.pi * (dice[0] < 0.3), 0.5), 1 - 0.6 * dice[3] ** 2
            inside = ((columns - x) * np.cos(angle) + (rows - y) * np.sin(angle)) / size
        else:
            inside, depth = 0.65 - np.hypot(columns - x, 0.8 * (rows - y)) / size, 0.45 + 0.3 * dice[3]
        shadow = depth * (0.5 + (inside + 0.3 * (dice[1] - 0.5)) / (0.08 + 0.6 * dice[2])).clip(0, 1)
        crops[index] = crops[index] * (1 - shadow[..., None])


def sketch(crops: np.ndarray, faces: np.ndarray, photographed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As `cover`, but keeps only the dark lines, as a drawing does. Most leave out the head, or put a pattern there.

    `photographed` holds each face's size in its photo: a small one has no lines to keep.
    """
    hidden, (rows, columns) = np.zeros(crops.shape[:3], bool), np.indices(crops.shape[1:3]) + 0.5
    for index in np.flatnonzero(rng.random(len(crops)) < 0.08 * (photographed >= 48)):
        (x, y, size), dice = faces[index].tolist(), rng.random(5).tolist()
        pen = 0.5 + size * (0.04 + 0.07 * dice[0])
        ink = _ink(crops[index], pen)
        ink *= (0.8 + dice[1]) / (np.quantile(ink, 0.98) + 0.05)
        if dice[2] < 0.7:
            outside = np.hypot(columns - x, 0.9 * (rows - y) - 0.07 * size) / size - 0.33 - 0.15 * dice[3]
            pattern = (8 * _ink(crops[index - 1], pen)[::-1]).clip(0, 1) if dice[2] < 0.3 else 0
            ink, hidden[index] = ink + (pattern - ink) * (10 * outside).clip(0, 1), outside > 0.1
        crops[index] = (215 - (90 + 120 * dice[4]) * ink.clip(0, 1))[..., None]
    return hidden


def _ink(crop: np.ndarray, width: float) -> np.ndarray:
    """How much darker each pixel is than those within `width` of it."""
    gray = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY) + np.float32(10)
    return (0.97 - gray / cv2.GaussianBlur(gray, (0, 0), width)).clip(min=0)


def _colour_matrices(count: int, rng: np.random.Generator) -> np.ndarray:
    gray = rng.random((count, 1, 1)) < 0.25
    saturation = np.where(gray, 0, rng.lognormal(0, 0.3, (count, 1, 1)))
    tint = rng.lognormal(0, 0.06, (count, 3, 1)) ** np.where(gray, rng.random((count, 1, 1)) < 0.15, 1)
    matrices = tint * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
    swapped = rng.random(count) < 0.4  # BGR passed by mistake
    matrices[swapped] = matrices[swapped, ::-1]
    return matrices.astype(np.float32)


def _tone_curves(count: int, rng: np.random.Generator) -> np.ndarray:
    gain = rng.lognormal(-0.05, 0.22, (count, 1))
    gain[rng.random(count) < 0.1] *= 0.4  # underexposed
    lift = rng.normal(0, 0.06, (count, 1)) + (rng.random((count, 1)) < 0.3) * (1 - gain) * rng.random((count, 1))
    return (255 * (gain * _LEVELS ** rng.lognormal(0, 0.33, (count, 1)) + lift * gain**0.5)).clip(0, 255).astype("u1")


def cover(crops: np.ndarray, faces: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Hide part of `share` of the crops in place; `faces` holds x, y, size in crop pixels. Returns what is hidden."""
    hidden = np.zeros(crops.shape[:3], np.uint8)
    for index in np.flatnonzero(rng.random(len(crops)) < share):
        _draw_cover(hidden[index], faces[index, :2], faces[index, 2], rng)
        cv2.copyTo(_paint(crops, rng), hidden[index], crops[index])
    return hidden.view(bool)


def _draw_cover(hidden: np.ndarray, centre: np.ndarray, size: float, rng: np.random.Generator) -> None:
    """An oval, a slab, some strokes or a surgical mask. The visibility benchmark needs stars and triangles left out."""
    dice = rng.random(6).tolist()
    spot = centre + size * (np.array(dice[1:3]) - 0.5)
    shape = (tuple(spot), (size * (0.2 + 0.5 * dice[3]), size * (0.2 + 0.65 * dice[4])), 180 * dice[5])
    if dice[0] < 0.35:
        cv2.ellipse(hidden, shape, (1,), -1)
    elif dice[0] < 0.55:
        path = spot + size * rng.normal(0, 0.22, (3, 2))
        cv2.polylines(hidden, [path.round().astype(np.int32)], False, (1,), round(size * (0.1 + 0.16 * dice[3])) or 1)
    else:
        outline = cv2.boxPoints(shape) if dice[0] < 0.9 else centre + size * rng.normal(_MASK_OUTLINE, 0.03)
        cv2.fillPoly(hidden, [outline.round().astype(np.int32)], (1,))


def _paint(crops: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A crop's worth of something that is not a face."""
    side, dice = crops.shape[1], rng.random(5).tolist()
    if dice[0] < 0.55:  # the corner of another crop, enlarged or repeated
        corner = crops[int(dice[1] * len(crops)), : side // 3, : side // 3]
        return cv2.resize(corner, (side, side)) if dice[0] < 0.3 else np.tile(corner, (4, 4, 1))[:side, :side]
    # A plain colour, or mottled with any grain.
    grain = rng.standard_normal((2 + int(side * dice[1] ** 2), 2 + int(side * dice[2] ** 2), 1)) * 60 * dice[3] ** 2
    colour = (20 + 220 * dice[4] + grain) * rng.lognormal(0, 0.22, 3)
    return cv2.resize(colour.clip(0, 255).astype(np.uint8), (side, side))


def stand_in_front(
    crops: np.ndarray, faces: np.ndarray, people: int, share: float, rng: np.random.Generator
) -> np.ndarray:
    """As `cover`, but with the head and shoulders from one of the first `people` crops, as in a crowd."""
    hidden, originals = np.zeros(crops.shape[:3], np.uint8), crops[:people].copy()
    for index in np.flatnonzero(rng.random(len(crops)) < share):
        other, zoom, angle = rng.integers(people), rng.uniform(0.95, 1.6), rng.uniform(-0.3, np.pi + 0.3)
        size = zoom * faces[other, 2]
        reach = np.array([0.5, 0.72]) * size + rng.uniform(0, 0.4) * faces[index, 2]
        centre = faces[index, :2] + reach * (np.cos(angle), np.sin(angle))
        cv2.ellipse(hidden[index], (tuple(centre - (0, 0.05 * size)), (size, 1.4 * size), 0), (1,), -1)
        cv2.ellipse(hidden[index], ((centre[0], centre[1] + 1.2 * size), (2.2 * size, 1.5 * size), 0), (1,), -1)
        matrix = np.column_stack([zoom * np.eye(2), centre - zoom * faces[other, :2]])
        moved = cv2.warpAffine(originals[other], matrix, crops.shape[1:3], borderMode=cv2.BORDER_REPLICATE)
        cv2.copyTo(moved, hidden[index], crops[index])
    return hidden.view(bool)


def cut_by_border(
    crops: np.ndarray, faces: np.ndarray, share: float, fill: int, rng: np.random.Generator
) -> np.ndarray:
    """As `cover`, but blanks everything past a line near the face, as the edge of a photo does."""
    hidden = np.zeros(crops.shape[:3], bool)
    for index in np.flatnonzero(rng.random(len(crops)) < share):
        axis, sign = rng.integers(2), rng.choice((-1, 1))
        line = max(round(faces[index, axis] + sign * faces[index, 2] * rng.uniform(0.04, 0.7)), 0)
        past = slice(line, None) if sign > 0 else slice(line)
        crops[index].swapaxes(0, 1 - axis)[past] = fill
        hidden[index].swapaxes(0, 1 - axis)[past] = True
    return hidden
