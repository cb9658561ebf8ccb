"""Keeping control of how many cores work.

The library never resizes the process-wide pools of OpenCV or BLAS: they belong to the host program. It keeps its calls
small enough for them to stay on the calling thread, and spreads the work over its own threads.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

type Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""`map`, or something like it that uses several threads."""


def core_count() -> int:
    """Cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mapper_for(threads: int) -> Mapper:
    """A `map` on up to `threads` threads, which end when it is dropped. Keep it for one job, and not over a fork."""
    if threads == 1:
        return map
    pool = ThreadPoolExecutor(threads - 1)  # one for all stages: starting a thread takes half a millisecond

    def threaded(function: Callable[[Any], Any], items: list[Any]) -> Iterable[Any]:
        if len(items) < 2:
            return map(function, items)
        results = [None] * len(items)
        waiting: deque[Any] = deque([*enumerate(items), *[None] * threads])  # a None stops one thread

        def work() -> None:
            try:
                for index, item in iter(waiting.popleft, None):
                    results[index] = function(item)
            except BaseException:
                waiting.extendleft([None] * threads)  # the others stop too
                raise

        helpers = [pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
        try:
            work()  # on this thread too: a new one starts late, with cold caches
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()
        return results

    return threaded


def in_order[T](submit: Callable[[T], Any], items: Iterable[T], ahead: int) -> Iterator[Any]:
    """The results of the futures that `submit` makes, in order, with at most `ahead` of them pending."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def ordered_map[T, R](function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`function` of each item, in order, on `workers` threads. Only a few items are held at a time."""
    if workers == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        yield from in_order(lambda item: pool.submit(function, item), items, 2 * workers)


def even_parts(count: int, most: int) -> list[slice]:
    """Equal parts of up to `most` items: one, or an even number, so that two threads finish together."""
    if count <= most:
        return [slice(0, count)]
    parts = 2 * -(-count // (2 * most))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
