"""Clocks and memory gauges that need neither JAX nor PyTorch."""

import itertools
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

Result = dict[str, Any]
"""What a job hands back, as JSON."""


TURNS = "BENCHMARK_TURNS"  # names the descriptor through which a job is given its turns
STEPS_A_SAMPLE = 4  # of VC-CSA's training, whose batches differ in size


def _wait_for_turn() -> None:
    if TURNS in os.environ:
        os.write(int(os.environ[TURNS]), b".")
        if not os.read(int(os.environ[TURNS]), 1):
            sys.exit("The benchmark has ended.")


def time_each(work: Iterator[int], repeats: int) -> Result:
    """Times `work`, which yields how many examples it has finished. Its first piece warms up."""
    seconds, examples = [], []
    for _ in range(1 + repeats):
        _wait_for_turn()
        started = time.perf_counter()
        examples.append(next(work))
        seconds.append(time.perf_counter() - started)
    return summary(seconds[1:], examples[1:]) | {"warm_up_seconds": seconds[0]}


def summary(seconds: Sequence[float], examples: Sequence[int]) -> Result:
    """Examples a second. The spread is the range over the median; one sample has none."""
    rates = [count / taken for count, taken in zip(examples, seconds, strict=True)]
    median = statistics.median(rates)
    return {
        "median": median,
        "overall": sum(examples) / sum(seconds),
        "spread": (max(rates) - min(rates)) / median if len(rates) > 1 else None,
        "seconds": list(seconds),
        "examples": list(examples),
    }


def in_samples(steps: Iterator[int]) -> Iterator[int]:
    return again_and_again(lambda: sum(itertools.islice(steps, STEPS_A_SAMPLE)))


def again_and_again(piece: Callable[[], int]) -> Iterator[int]:
    while True:
        yield piece()


def peak_host_bytes() -> int:
    """The most memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
