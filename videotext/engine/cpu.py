"""What the engine does differently on a CPU. Each saves a tenth of some job's time, or more."""

import ctypes
import importlib.util
import os
import pkgutil
import platform
from collections.abc import Iterable

import jax
import numpy as np
from jaxtyping import Array

from videotext import extras

UNOPTIMISED: dict[str, str | bool | int] = {"xla_backend_optimization_level": 0}
"""Compiler options for a program that would take far longer to optimise than to run."""

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h


def _may_have_accelerator() -> bool:
    """By what is installed, since asking JAX for its devices would start its threads."""
    found = importlib.util.find_spec("jax_plugins")
    plugins = pkgutil.iter_modules(found.submodule_search_locations if found else [])
    usable = [one for one in plugins if extras.HAS_NVIDIA_GPU or "cuda" not in one.name]
    return bool(usable or importlib.util.find_spec("libtpu"))


def keep_freed_memory() -> None:
    """Has glibc reuse a step's scratch memory, which the kernel would else clear at every step.

    It must come before any thread starts, JAX's or Arrow's, since only the first arena keeps large
    blocks. Any MALLOC_ variable leaves the choice to the user.
    """
    on_cpu = jax.config.values["jax_platforms"] == "cpu" or not _may_have_accelerator()
    chosen = any(name.startswith("MALLOC_") for name in os.environ)
    if on_cpu and platform.libc_ver()[0] == "glibc" and not chosen:
        # A threshold of -1 is none. The highest other one, 2 GB, is less than a large scratch.
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
            ctypes.CDLL(None).mallopt(option, value)


def inspect(arrays: Iterable[Array]) -> tuple[int, bool]:
    """A checkpoint's checksum and finiteness by NumPy, which spares `predict` a compilation."""
    values = [np.asarray(x, np.float32) for x in arrays]
    sums = (int(x.view(np.uint32).sum(dtype=np.uint32)) for x in values)
    return sum(sums) % 2**32, all(np.isfinite(x).all() for x in values)
