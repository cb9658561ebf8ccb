"""A trained network as plain numbers. Its graph is built from them, so a model file holds nothing that is executed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from facesieve.networks.graph import ELEMENT_TYPES, Graph

PIXEL_ZERO, PIXEL_SCALE = 128, 1 / 64
"""A network sees (pixel - PIXEL_ZERO) * PIXEL_SCALE."""
PIXELS = -1
"""The `source` of the layer that reads the image."""

_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


@dataclass(frozen=True)
class Layer:
    """A convolution and ReLU, in 8 bits."""

    weights: np.ndarray
    """(outputs, rows, columns, inputs) int8."""
    weight_scales: np.ndarray
    """(outputs,) float32: what one step of a weight stands for."""
    biases: np.ndarray
    """(outputs,) int32, in steps of a weight times a step of the input."""
    output_scale: float
    """What one step of the output stands for."""
    source: int
    """The index of the layer that it reads, or `PIXELS`."""
    stride: int
    padding: int
    dense: bool = False
    """The kernel covers all of its input."""

    def __post_init__(self) -> None:
        if not 0 <= self.padding < self.weights.shape[1]:
            raise ValueError(f"a layer's padding of {self.padding} does not fit its kernel")


@dataclass(frozen=True)
class Head:
    """An output of a network: a linear map of one layer's bytes or, without `weights`, that layer's activations."""

    name: str
    source: int
    weights: np.ndarray | None = None
    """(inputs, outputs) float32."""
    biases: np.ndarray | None = None


@dataclass(frozen=True)
class Network:
    """Maps (n, height, width, 3) uint8 images to float32 maps, channels last."""

    layers: tuple[Layer, ...]
    heads: tuple[Head, ...]
    float_weights: np.ndarray
    """The weights that it was quantised from, in one float16 row, so that it can be trained further."""
    restyled_weights: np.ndarray | None = None
    """The same after some training on restyled images: a better start for photos of an unfamiliar kind."""

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """Each head's output, by its name."""
        return dict(zip(self.head_names, self._session.run(None, {"pixels": pixels}), strict=True))

    @cached_property
    def head_names(self) -> tuple[str, ...]:
        return tuple(head.name for head in self.heads)

    @cached_property
    def _session(self) -> Any:
        graph = Graph()
        pixels = graph.input("pixels", "uint8", ("count", "height", "width", 3))
        outputs: list[str] = []
        for layer in self.layers:
            if layer.source == PIXELS:
                outputs.append(_read_pixels(graph, layer, pixels))
            else:
                outputs.append(_read_maps(graph, layer, outputs[layer.source], self.layers[layer.source].output_scale))
        return graph.session(
            [_read_out(graph, head, outputs[head.source], self.layers[head.source].output_scale) for head in self.heads]
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}


def _read_pixels(graph: Graph, layer: Layer, pixels: str) -> str:
    """The fast kernel wants channels in fours. Read as 12 channels, 4 RGB pixels in a row suit it, for free."""
    channels = 3 * layer.stride
    rows = graph.add("Reshape", pixels, np.array([0, 0, -1]))
    if layer.padding:
        rows = graph.add("Pad", rows, np.array([0, 0, 3 * layer.padding] * 2), np.uint8(PIXEL_ZERO))
    maps = graph.add("Transpose", graph.add("Reshape", rows, np.array([0, 0, -1, channels])), perm=_CHANNELS_FIRST)
    weights = layer.weights.reshape(*layer.weights.shape[:2], -1, channels)
    source = maps, np.float32(PIXEL_SCALE), np.uint8(PIXEL_ZERO)
    return _convolve(graph, layer, source, weights, strides=[layer.stride, 1], pads=[layer.padding, 0] * 2)


def _read_maps(graph: Graph, layer: Layer, maps: str, scale: float) -> str:
    weights = layer.weights
    stride = layer.stride
    if layer.dense:
        # Crop by crop, this layer would read all its weights for one row of work. So the batch becomes one image.
        weights = weights.reshape(len(weights), 1, 1, -1)
        stride = 1
        rows = graph.add("Transpose", maps, perm=_CHANNELS_LAST)
        rows = graph.add("Reshape", rows, np.array([1, -1, 1, weights.shape[3]]))
        maps = graph.add("Transpose", rows, perm=_CHANNELS_FIRST)
    source = maps, np.float32(scale), np.uint8(0)
    return _convolve(graph, layer, source, weights, strides=[stride] * 2, pads=[layer.padding] * 4)


def _convolve(graph: Graph, layer: Layer, source: tuple, weights: np.ndarray, **geometry: list[int]) -> str:
    """`source` is the input's name, scale and zero point. With a zero point of 0, clamping the output is the ReLU."""
    kernel = weights.transpose(_CHANNELS_FIRST), layer.weight_scales, np.int8(0)
    output = np.float32(layer.output_scale), np.uint8(0)
    return graph.add("QLinearConv", *source, *kernel, *output, layer.biases, **geometry)


def _read_out(graph: Graph, head: Head, maps: str, scale: float) -> str:
    values = graph.add("Cast", graph.add("Transpose", maps, perm=_CHANNELS_LAST), to=ELEMENT_TYPES["float32"])
    if head.weights is None:
        return graph.add("Mul", values, np.float32(scale))
    values = graph.add("MatMul", values, head.weights)
    return values if head.biases is None else graph.add("Add", values, head.biases)
