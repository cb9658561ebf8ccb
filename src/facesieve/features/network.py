"""A trained network, run by ONNX Runtime on the calling thread."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Network:
    """Maps (n, height, width, 3) uint8 images to float32 maps, channels last."""

    graph: np.ndarray
    """The bytes of an ONNX model with 8-bit weights."""
    weights: np.ndarray
    """The float weights that it was made from, in one row, so that it can be trained further."""
    versatile_weights: np.ndarray | None = None
    """The same after some training on restyled images: a better start for photos of an unfamiliar kind."""

    @cached_property
    def session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # in case the program loaded it first
        options = onnxruntime.SessionOptions()
        # With no pool of its own, a session is safe after a fork, and facesieve alone decides how many cores work.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every image size that it meets
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.graph.tobytes(), options, ["CPUExecutionProvider"])

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, {"pixels": pixels})

    def __reduce__(self) -> tuple[type, tuple]:
        return Network, (self.graph, self.weights, self.versatile_weights)  # without the session
