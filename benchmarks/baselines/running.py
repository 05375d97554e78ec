"""What the PyTorch contestants share: their device, an input thread and a training loop."""

import concurrent.futures
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

Batch = dict[str, Tensor]
_Item = TypeVar("_Item")


@functools.cache
def device() -> torch.device:
    """CUDA or else the CPU, set to the float32 arithmetic that XLA does there."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def on_cpu() -> bool:
    return bool(device().type == "cpu")


def autocast(precision: str) -> Any:
    """A context or a decorator, in which products run in `precision`."""
    return torch.autocast(device().type, torch.bfloat16, enabled=precision == "bfloat16")


def wait() -> None:
    if not on_cpu():
        torch.cuda.synchronize()


def place(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array).to(device())


def load_ahead(load: Callable[[_Item], Any], items: Iterable[_Item]) -> Iterator[Any]:
    """`load` of each item, made in a thread while the one before is in use, as ours are."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        ready = None
        for item in items:
            ready, before = pool.submit(load, item), ready
            if before:
                yield before.result()
        if ready:
            yield ready.result()


def train(
    model: nn.Module,
    loss: Callable[[Batch], Tensor],
    batches: Iterable[Batch],
    optimizer: torch.optim.Optimizer,
    micro_batch: int = 0,
    clip_norm: float = 0.0,
) -> Iterator[int]:
    """Yields each batch's size once its update is done. `loss` is a mean over a micro-batch."""
    model.train()
    for batch in batches:
        size = len(batch["ids"])
        for start in range(0, size, micro_batch or size):
            part = {name: x[start : start + (micro_batch or size)] for name, x in batch.items()}
            (loss(part) * len(part["ids"]) / size).backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        wait()
        yield size
