"""The shapes of new networks. A saved model holds its own, and keeps them when it is trained further."""

from facesieve.training.learned.networks import BlockNet, CropGeometry, CropNet, PartsNet, Shape, Trunk


def _first(channels: int) -> Shape:
    return Shape(channels, kernel=8, stride=4, padding=2)


def _halving(channels: int) -> Shape:
    return Shape(channels, stride=2)


def _dense(channels: int, kernel: int) -> Shape:
    return Shape(channels, kernel, stride=kernel, padding=0)


SHAPES = {
    "blocks": [_first(32), Shape(32), _halving(64), Shape(48), Shape(48)],
    # Over crops, in the order in which a candidate meets them.
    "screen": [_first(48), Shape(48), _halving(64), Shape(64), _dense(128, kernel=4)],
    "close": [_first(64), Shape(64), _halving(96), Shape(96), _halving(128), _dense(128, kernel=3)],
    "parts": [_first(64), Shape(64), _halving(96), Shape(96), Shape(96), _halving(96), _dense(96, kernel=3)],
}

CROPS = {
    "screen": CropGeometry(side=32, span=1.7, jitter=(0.10, 0.10, 0.14, 0.28)),
    # Hair and shoulders help with blurred and covered faces.
    "close": CropGeometry(side=48, span=1.7, jitter=(0.055, 0.055, 0.08, 0.13)),
    "parts": CropGeometry(side=48, span=1.25, jitter=(0.035, 0.04, 0.07, 0.08)),
}


def new_net(name: str, shapes: list[Shape] | None = None, geometry: CropGeometry | None = None) -> Trunk:
    """The network of this name with random weights, by default in the shape that is given here."""
    shapes = shapes or SHAPES[name]
    if name not in CROPS:
        return BlockNet(shapes)
    return (PartsNet if name == "parts" else CropNet)(shapes, geometry or CROPS[name])
