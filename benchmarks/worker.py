"""Runs one job, and adds what only its own process knows: device, memory and compile time."""

import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.jobs import JOBS
from benchmarks.measuring import Result, peak_host_bytes
from benchmarks.options import Options
from videotext import extras
from videotext.errors import InputError


def _with_jax(work: Callable[[], Result], scratch: str) -> Result:
    import jax

    from benchmarks import compiles
    from videotext.engine import runtime

    # The process is set up as a command's is, but with an empty cache unless the user names one.
    cache = os.environ.get("JAX_COMPILATION_CACHE_DIR") or str(Path(scratch, "cache"))
    jax.config.update("jax_compilation_cache_dir", cache)
    runtime.configure()
    with compiles.watching() as seen:
        result = work()
    device = jax.devices()[0]
    return result | {
        "device": device.device_kind,
        "peak_device_bytes": (device.memory_stats() or {}).get("peak_bytes_in_use"),
        "compile_seconds": seen.seconds,
        "compile_cache_hits": seen.cache_hits,
    }


def _with_pytorch(work: Callable[[], Result], compiled: bool) -> Result:
    from videotext.engine import cpu

    cpu.keep_freed_memory()  # our side has this allocator setting on a CPU, so theirs does too
    import torch

    from benchmarks.baselines import running

    torch.set_flush_denormal(True)  # as XLA does
    on_cpu = running.on_cpu()
    result = work()
    # It compiles during its warm-up, which is otherwise like a timed piece.
    extra = max(0.0, result["warm_up_seconds"] - min(result["seconds"]))
    return result | {
        "device": "cpu" if on_cpu else torch.cuda.get_device_name(),
        "threads": torch.get_num_threads(),
        "peak_device_bytes": None if on_cpu else torch.cuda.max_memory_allocated(),
        "compile_seconds": extra if compiled else None,
    }


def main(name: str, options_json: str, output: str) -> None:
    extras.spare_arrows_thread()  # as the command line does
    job, options = JOBS[name], Options(**json.loads(options_json))
    module, _, function = job.function.partition(":")

    def work() -> Result:
        measure = getattr(importlib.import_module(f"benchmarks.{module}"), function)
        return measure(options, **job.arguments)

    try:
        if job.is_pytorch:
            result = _with_pytorch(work, job.arguments.get("compiled", False))
        else:
            result = _with_jax(work, options.scratch)
    except InputError as error:
        sys.exit(str(error))
    Path(output).write_text(json.dumps(result | {"peak_host_bytes": peak_host_bytes()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
