"""What the formats share."""

from collections.abc import Sequence
from typing import Any

type Line = dict[str, Any]
"""One image, page or frame, or one file's error, as `Result.to_dict` gives it."""

CLASS_NAME = "face"
LANDMARK_NAMES = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
MEASURES = ("score", "tilt", "yaw", "pitch", "sharpness")
"""A face's single numbers. One that a model cannot tell is not in the line."""
PIXEL_DECIMALS = 1


def picked(fields: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """Those of `keys` that are in `fields`, with their values."""
    return {key: fields[key] for key in keys if key in fields}
