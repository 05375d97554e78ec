"""The machine's float32 matrix-product rate. Libraries differ in it, so each is measured."""

import collections
import math
import statistics
import timeit
from collections.abc import Callable

import numpy as np

from benchmarks.measuring import Result, again_and_again, summary, time_each
from benchmarks.options import Options

# Rows, depth and columns: a feed-forward layer over 1,024 tokens, and a square.
_CPU_SHAPES = ((1024, 768, 3072), (2048, 2048, 2048))
_ACCELERATOR_SHAPES = ((16384, 768, 3072), (8192, 8192, 8192))
_TINY_SHAPES = ((256, 256, 256),)

Product = Callable[[np.ndarray, np.ndarray], Callable[[], object]]
"""Places two matrices, and returns a function that multiplies them and waits for the result."""


def _best_rate(prepare: Product, options: Options, on_cpu: bool) -> Result:
    """FLOPs a second, at the shape whose median is highest. Each turn times every shape."""
    shapes = _TINY_SHAPES if options.tiny else _CPU_SHAPES if on_cpu else _ACCELERATOR_SHAPES
    rng, seconds = np.random.default_rng(0), collections.defaultdict(list)
    products = {
        (rows, depth, columns): prepare(
            rng.random((rows, depth), np.float32), rng.random((depth, columns), np.float32)
        )
        for rows, depth, columns in shapes
    }

    def turn() -> int:
        for shape, multiply in products.items():
            seconds[shape].append(statistics.median(timeit.repeat(multiply, number=1, repeat=9)))
        return 1

    warm_up = time_each(again_and_again(turn), options.repeats)["warm_up_seconds"]
    rates = [
        summary(taken[1:], [2 * math.prod(shape)] * options.repeats) | {"shape": shape}
        for shape, taken in seconds.items()
    ]
    return max(rates, key=lambda found: found["median"]) | {"warm_up_seconds": warm_up}


def xla(options: Options) -> Result:
    import jax

    product = jax.jit(lambda left, right: jax.numpy.matmul(left, right, precision="highest"))

    def prepare(left: np.ndarray, right: np.ndarray) -> Callable[[], object]:
        placed = jax.device_put((left, right))
        return lambda: product(*placed).block_until_ready()

    return _best_rate(prepare, options, jax.default_backend() == "cpu")


def pytorch(options: Options) -> Result:
    import torch

    from benchmarks.baselines import running

    def prepare(left: np.ndarray, right: np.ndarray) -> Callable[[], object]:
        placed = running.place(left), running.place(right)
        return lambda: torch.mm(*placed)[0, 0].item()

    return _best_rate(prepare, options, running.on_cpu())
