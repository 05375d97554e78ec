"""Builds this host's share of each batch ahead of the step that needs it."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from jaxtyping import Int, PyTree

from videotext.engine.devices import Devices
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch

_BATCHES_AHEAD = 3
_READS_AT_ONCE = 64


def load(examples: Examples, batch: PlannedBatch, devices: Devices, seed: Sequence[int]) -> PyTree:
    """Reads only the examples of this host's devices."""
    own = _own_rows(batch, devices)
    return devices.assemble([[examples.pack(x, batch.shape, seed) for x in part] for part in own])


def prefetch(
    examples: Examples, batches: Iterable[tuple[PlannedBatch, Sequence[int]]], devices: Devices
) -> Iterator[PyTree]:
    """`load` of each batch and its seed, in order. Only the next few batches are in memory."""
    packer = ThreadPoolExecutor(1, thread_name_prefix="prefetch")
    readers = ThreadPoolExecutor(_READS_AT_ONCE, thread_name_prefix="read")
    start = functools.partial(_start_reading, readers)
    ahead: collections.deque[Future[PyTree]] = collections.deque()
    try:
        for batch, seed in batches:
            own = _own_rows(batch, devices)
            reading = examples.reading_ahead(own[own != NO_EXAMPLE], start)
            ahead.append(packer.submit(load, reading, batch, devices, seed))
            del reading  # so that what was read is freed once it is packed
            if len(ahead) > _BATCHES_AHEAD:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        readers.shutdown(wait=False, cancel_futures=True)
        packer.shutdown(cancel_futures=True)
        readers.shutdown()


def _own_rows(batch: PlannedBatch, devices: Devices) -> Int[np.ndarray, "packs devices rows"]:
    return batch.examples.reshape(-1, devices.count, batch.examples.shape[-1])[:, devices.local()]


def _start_reading(
    readers: ThreadPoolExecutor, read: Callable[[Any], Any], keys: Iterable[Any]
) -> Callable[[Any], Any]:
    started = {key: readers.submit(read, key) for key in dict.fromkeys(keys)}
    return lambda key: started[key].result() if key in started else read(key)
