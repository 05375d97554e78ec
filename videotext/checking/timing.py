"""How fast the devices train each model, beside how fast they multiply matrices."""

import contextlib
import functools
import itertools
import math
import statistics
import time
import timeit
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from videotext.checking.workloads import CheckedModel, Run, Workload
from videotext.engine import hosts, loader
from videotext.engine.devices import Devices
from videotext.engine.loop import Throughput
from videotext.engine.task import PlannedBatch

_WARM_UP, _STEPS = 3, 40
_PLANNED_STEPS = 1000  # enough to be shaped as a real run's are
_SECONDS = {"small": 3, "paper": 20}  # the timing of a model stops early after so long
_CPU_BATCH = 16
_STATE_GIB = 4.0  # with its gradients, at the papers' sizes in half precision


def matrix_rate(device: jax.Device, precision: str) -> float:
    """One device's FLOPs a second in a large product, at its best of several."""
    side = 1024 if device.platform == "cpu" else 8192
    values = np.random.default_rng(0).standard_normal((side, side), np.float32)
    x = jax.device_put(values.astype(jnp.dtype(precision)), device)
    exactness = "highest" if precision == "float32" else None
    product = jax.jit(functools.partial(jnp.matmul, precision=exactness))
    seconds = timeit.repeat(lambda: product(x, x).block_until_ready(), number=1, repeat=10)
    return 2 * side**3 / min(seconds)


def examples_a_device(model: CheckedModel, device: jax.Device) -> int:
    """The paper's batch, halved until it fits the memory that JAX may take."""
    if device.platform == "cpu":
        return _CPU_BATCH
    room = (device.memory_stats() or {}).get("bytes_limit", 11 * 2**30) / 2**30 - _STATE_GIB
    examples = model.papers_batch
    while examples > 1 and examples * model.example_gib > room:
        examples //= 2
    return examples


def workload_of(model: CheckedModel, size: str, batch_size: int) -> Workload:
    return model.workload(size, {"train.steps": _PLANNED_STEPS, "train.batch_size": batch_size})


def usual_batches(run: Run) -> list[PlannedBatch]:
    """The first batches of the run's commonest shape, so that one compilation serves."""
    shape = statistics.mode(run.plan.batch(step).shape for step in range(_STEPS))
    usual = (x for x in map(run.plan.batch, range(_PLANNED_STEPS)) if x.shape == shape)
    return list(itertools.islice(usual, _WARM_UP + _STEPS))


def flops_of(workload: Workload, batch: PlannedBatch) -> float:
    """Of one device's share, counted for a CPU: XLA does not count in a GPU's fused kernels."""
    step = Run(workload, Devices(devices=jax.local_devices(backend="cpu")[:1]), "float32").step
    packs = step.describe(workload.examples, PlannedBatch(batch.examples[:1], batch.shape))
    cost: Any = step.trace(packs).lower().cost_analysis()
    return cost["flops"]


def _peak_bytes(run: Run) -> int:
    """The allocator's peak so far. A CPU has no such count, so there it is XLA's for the step."""
    peaks = [
        (x.memory_stats() or {}).get("peak_bytes_in_use", 0) for x in run.devices.mesh.local_devices
    ]
    (program,) = run.step.programs.values()
    memory: Any = program.memory_analysis()
    planned = memory.argument_size_in_bytes + memory.temp_size_in_bytes if memory else 0
    return max(*peaks, planned)


def time_steps(model: CheckedModel, size: str, devices: Devices, precision: str) -> dict[str, Any]:
    """Trains for some steps as the training loop does, with batches from its loader."""
    own = devices.mesh.local_devices[0]
    batch_size = devices.count * examples_a_device(model, own)
    rate, workload = matrix_rate(own, precision), workload_of(model, size, batch_size)
    run = Run(workload, devices, precision)
    usual, started = usual_batches(run), time.perf_counter()
    run.step.compile(run.examples, usual[:1])
    compile_seconds = time.perf_counter() - started
    state, losses = run.first_state(), list[jax.Array]()
    planned = ((batch, (0, step)) for step, batch in enumerate(usual))
    with contextlib.closing(loader.prefetch(run.examples, planned, devices)) as batches:  # type: ignore[type-var]
        for _ in range(_WARM_UP):
            state, _ = jax.block_until_ready(run.step(state, next(batches)))
        throughput, deadline = Throughput(0), time.perf_counter() + _SECONDS[size]
        for step in range(1, len(usual) - _WARM_UP + 1):
            with throughput.waiting():
                packs = next(batches)
            state, measured = run.step(state, packs)
            jax.block_until_ready(losses[-1:])  # one step late, so that the devices never idle
            losses.append(measured["loss"])
            if hosts.may_agree_at(step) and hosts.on_any_host(time.perf_counter() > deadline):
                break
        jax.block_until_ready(state)
        speed = throughput.since_last(len(losses), batch_size)
    achieved = flops_of(workload, usual[0]) * speed["examples_per_second"] / batch_size
    return speed | {
        "passed": all(map(math.isfinite, losses)),
        "size": size,
        "parameters": run.spec.parameter_count,
        "precision": precision,
        "batch_size": batch_size,
        "steps": len(losses),
        "compile_seconds": compile_seconds,
        "matrix_gflops": rate / 1e9,
        "share_of_matrix_rate": achieved / rate,
        "peak_memory_gib": _peak_bytes(run) / 2**30,
    }
