"""The networks in PyTorch. Each is a plain stack of convolutions, which 8-bit arithmetic runs fastest."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from facesieve.cascade.classifier import VERDICT_SIZE
from facesieve.components.layout import COMPONENTS
from facesieve.networks.network import PIXEL_SCALE, PIXEL_ZERO

QUADRANTS = 4
BLOCK_FEATURES = 16
CELL_FEATURES = 48
_PRIOR_LOGIT = -4.0  # of a block holding a face


class Shape(NamedTuple):
    """Of one convolution."""

    channels: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1


class CropGeometry(NamedTuple):
    """How a crop network's crops are cut."""

    side: int
    span: float
    """Width of the crop over the size of its face."""
    jitter: tuple[float, ...]
    """Spread of the error in the poses that reach it: x, y, log size and tilt."""


class Output(NamedTuple):
    """One of the outputs that detection needs."""

    name: str
    layer: int
    linear: nn.Linear
    relu: bool = False


class Conv(nn.Module):
    """Convolution, batch normalisation and ReLU. The weight is kept as a matrix, which is what Muon optimises."""

    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        fan_in = shape.kernel**2 * inputs
        self.matrix = nn.Parameter(torch.randn(shape.channels, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(shape.channels, momentum=0.03)

    def as_kernels(self, matrix: torch.Tensor) -> torch.Tensor:
        """(outputs, rows, columns, inputs)."""
        return matrix.view(self.shape.channels, self.shape.kernel, self.shape.kernel, -1)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        weight = self.as_kernels(self.matrix).permute(0, 3, 1, 2)
        return self.norm(nn.functional.conv2d(maps, weight, None, self.shape.stride, self.shape.padding)).relu_()


class Trunk(nn.Module):
    """A stack of convolutions over uint8 images, channels last."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        super().__init__()
        inputs = [3] + [shape.channels for shape in shapes[:-1]]
        self.convs = nn.ModuleList(map(Conv, inputs, shapes, strict=True))

    def activations(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        """Every layer's output, channels last."""
        kind = pixels.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
        maps = pixels.to(dtype).sub_(PIXEL_ZERO).mul_(PIXEL_SCALE).permute(0, 3, 1, 2)
        found = []
        for conv in self.convs:
            maps = conv(maps)
            found.append(maps.permute(0, 2, 3, 1))
        return found

    def outputs(self) -> list[Output]:
        raise NotImplementedError


class BlockNet(Trunk):
    """A few features for each block. The auxiliary head only shapes them: the pose tree takes its place afterwards."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        super().__init__(shapes)
        self.features = nn.Linear(
            shapes[-1].channels, BLOCK_FEATURES, bias=False
        )  # a Gaussian kernel sees only differences
        self.auxiliary = nn.Linear(BLOCK_FEATURES, 2 * QUADRANTS + 3)  # a score and a tilt a quadrant; x, y and size
        self.auxiliary.bias.data[:QUADRANTS] = _PRIOR_LOGIT

    def outputs(self) -> list[Output]:
        return [Output("features", len(self.convs) - 1, self.features)]


class CropNet(Trunk):
    """Gives a verdict on an upright crop: its score, a step to a better pose, and the log of its aspect."""

    def __init__(self, shapes: Sequence[Shape], geometry: CropGeometry) -> None:
        super().__init__(shapes)
        self.geometry = geometry
        self.verdict = nn.Linear(shapes[-1].channels, VERDICT_SIZE)

    def outputs(self) -> list[Output]:
        return [Output("verdict", len(self.convs) - 1, self.verdict)]


class PartsNet(CropNet):
    """Also gives a map of cells for the component SVMs, which the auxiliary head shapes, and the head's pose."""

    def __init__(self, shapes: Sequence[Shape], geometry: CropGeometry) -> None:
        super().__init__(shapes, geometry)
        self.cell_layer = len(shapes) - 3  # the last at an eighth of the crop's resolution
        self.map_side = geometry.side // 4
        self.cells = nn.Linear(shapes[self.cell_layer].channels, 4 * CELL_FEATURES)  # 2x2 cells from each position
        self.auxiliary = nn.Linear(CELL_FEATURES, 4 * len(COMPONENTS))  # response, x, y and visibility of each
        self.head_pose = nn.Linear(shapes[-1].channels, 2)
        nn.init.zeros_(self.head_pose.weight)
        self.tells_head_pose = False
        """Set once there are labels to learn it from."""

    def outputs(self) -> list[Output]:
        outputs = [*super().outputs(), Output("cells", self.cell_layer, self.cells, relu=True)]
        return [*outputs, Output("head_pose", len(self.convs) - 1, self.head_pose)] if self.tells_head_pose else outputs
