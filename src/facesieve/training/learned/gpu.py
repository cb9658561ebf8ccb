"""Keeping a GPU busy with networks this small, which it trains many times faster than a processor draws examples."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from facesieve.threads import core_count

Tensors = dict[str, torch.Tensor]

_POOL_BYTES = 8 * 2**30
_SPARE_CORES = 2  # for the training loop, and for copying to the device
_STEPS_BEFORE_CAPTURE = 3


class _Samples(Dataset):
    def __init__(self, sample: Callable[[int], dict[str, np.ndarray]]) -> None:
        self._sample = sample

    def __getitem__(self, number: int) -> dict[str, np.ndarray]:
        return self._sample(number)


@contextmanager
def echoed(
    sample: Callable[[int], dict[str, np.ndarray]], first: Tensors, seed: int
) -> Iterator[Callable[[], Tensors]]:
    """Yields a function that draws from a pool of recent batches, which other processes renew as fast as they can.

    This is data echoing (Choi et al.): a batch that returns hundreds of steps later teaches as much as a new one.
    """
    free_bytes, _ = torch.cuda.mem_get_info()
    room = max(min(_POOL_BYTES, free_bytes // 4) // sum(value.nbytes for value in first.values()), 1)
    pool = [first]
    workers = max(core_count() - _SPARE_CORES, 1)
    gc.collect()  # a forked process must not be the one to free an old tensor on the device
    # Forked, so that the workers share the photos.
    batches = iter(
        DataLoader(_Samples(sample), None, sampler=count(), num_workers=workers, multiprocessing_context="fork")
    )
    done = threading.Event()

    def renew() -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            for number, batch in enumerate(batches, 1):
                if done.is_set():
                    return
                pool[number % room : number % room + 1] = [{name: value.cuda() for name, value in batch.items()}]

    rng = np.random.default_rng(seed)

    def draw() -> Tensors:
        if not renewing.is_alive():
            raise RuntimeError("the processes that draw the examples have stopped")
        return pool[rng.integers(len(pool))]

    renewing = threading.Thread(target=renew)
    renewing.start()
    try:
        yield draw
    finally:
        done.set()
        renewing.join()


def captured(step: Callable[[Tensors], Tensors], example: Tensors) -> Callable[[Tensors], Tensors]:
    """`step` as a CUDA graph, since launching its kernels one by one takes longer than running them."""
    inputs = {name: value.clone() for name, value in example.items()}
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        for _ in range(_STEPS_BEFORE_CAPTURE):
            step(inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        outputs = step(inputs)

    def replay(batch: Tensors) -> Tensors:
        for name, value in batch.items():
            inputs[name].copy_(value)
        graph.replay()
        return outputs

    return replay
