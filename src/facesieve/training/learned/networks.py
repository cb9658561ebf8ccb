"""The four networks. Each is a plain stack of convolutions, which 8-bit arithmetic runs fastest."""

import torch
from torch import nn

from facesieve.components.layout import COMPONENTS

Layers = list[tuple[int, int, int, int]]  # channels, kernel, stride, padding

BLOCK = 8
FACE_SIZES = (12.0, 24.0)
"""Faces that one octave answers for, in its own pixels."""
QUADRANTS = 4

MAP_SIDE = 12
MAP_FEATURES = 48


class Conv(nn.Module):
    """Convolution, batch normalisation and ReLU. The weight is kept as a matrix, which is what Muon optimises."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> None:
        super().__init__()
        self.shape, self.stride, self.padding = (outputs, kernel, kernel, inputs), stride, padding
        fan_in = kernel * kernel * inputs
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)

    @property
    def weight(self) -> torch.Tensor:
        return self.matrix.view(self.shape).permute(0, 3, 1, 2)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return self.norm(nn.functional.conv2d(maps, self.weight, None, self.stride, self.padding)).relu_()


class Trunk(nn.Module):
    """A stack of convolutions over uint8 images, channels last."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        inputs = [3] + [layer[0] for layer in layers[:-1]]
        self.convs = nn.ModuleList(Conv(count, *layer) for count, layer in zip(inputs, layers, strict=True))

    def activations(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        """Every layer's output, channels last."""
        kind = pixels.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
        maps, found = pixels.to(dtype).sub_(128).div_(64).permute(0, 3, 1, 2), []
        for conv in self.convs:
            maps = conv(maps)
            found.append(maps.permute(0, 2, 3, 1))
        return found

    def outputs(self) -> list[tuple[int, nn.Linear, bool]]:
        """What detection needs: for each output the layer that it reads, its linear map, and whether ReLU follows."""
        raise NotImplementedError

    def forward(self, pixels: torch.Tensor) -> list[torch.Tensor]:
        maps = self.activations(pixels)
        return [head(maps[layer]).relu() if relu else head(maps[layer]) for layer, head, relu in self.outputs()]


class BlockNet(Trunk):
    """Sixteen features a block. `teacher` only shapes them: the pose tree takes its place afterwards."""

    def __init__(self) -> None:
        super().__init__([(32, 8, 4, 2), (32, 3, 1, 1), (64, 3, 2, 1), (48, 3, 1, 1), (48, 3, 1, 1)])
        self.features = nn.Linear(48, 16, bias=False)  # a Gaussian kernel sees only differences
        self.teacher = nn.Linear(16, 2 * QUADRANTS + 3)  # a score and a tilt a quadrant; x, y and size
        self.teacher.bias.data[:QUADRANTS] = -4

    def outputs(self) -> list[tuple[int, nn.Linear, bool]]:
        return [(-1, self.features, False)]


class CropNet(Trunk):
    """Gives a verdict on an upright crop: its score, a step to a better pose, and the log of its aspect."""

    side: int
    span: float
    """Width of the crop over the size of its face."""
    jitter: tuple[float, ...]
    """Spread of the error in the poses that reach it: x, y, log size and tilt."""

    def __init__(self, layers: Layers) -> None:
        super().__init__(layers)
        self.verdict = nn.Linear(layers[-1][0], 6)

    def outputs(self) -> list[tuple[int, nn.Linear, bool]]:
        return [(-1, self.verdict, False)]


class ScreenNet(CropNet):
    """A quick look at each candidate."""

    side, span, jitter = 32, 1.7, (0.10, 0.10, 0.14, 0.28)

    def __init__(self) -> None:
        super().__init__([(48, 8, 4, 2), (48, 3, 1, 1), (64, 3, 2, 1), (64, 3, 1, 1), (128, 4, 4, 0)])


class CloseNet(CropNet):
    """A close look at the whole head: hair and shoulders help with blurred and covered faces."""

    side, span, jitter = 48, 1.7, (0.055, 0.055, 0.08, 0.13)

    def __init__(self) -> None:
        super().__init__([(64, 8, 4, 2), (64, 3, 1, 1), (96, 3, 2, 1), (96, 3, 1, 1), (128, 3, 2, 1), (128, 3, 3, 0)])


class PartsNet(CropNet):
    """A look at the face alone, with a feature map for the component SVMs, which `teacher` shapes."""

    side, span, jitter = 48, 1.25, (0.035, 0.04, 0.07, 0.08)
    cell_layer = 4

    def __init__(self) -> None:
        super().__init__(
            [(64, 8, 4, 2), (64, 3, 1, 1), (96, 3, 2, 1), (96, 3, 1, 1), (96, 3, 1, 1), (96, 3, 2, 1), (96, 3, 3, 0)]
        )
        self.cells = nn.Linear(96, 4 * MAP_FEATURES)  # 2x2 cells of the map from each position
        self.teacher = nn.Linear(MAP_FEATURES, 4 * len(COMPONENTS))  # response, x, y and visibility of each

    def outputs(self) -> list[tuple[int, nn.Linear, bool]]:
        return [*super().outputs(), (self.cell_layer, self.cells, True)]
