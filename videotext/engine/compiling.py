"""Compiles the real steps for devices that are not here, to see their memory and their cost."""

import collections
import contextlib
import importlib.util
import logging
import os
import re
from typing import Any

import jax
from jax.experimental import topologies

from videotext.engine import cpu, gpus, kernels, steps
from videotext.engine.devices import Devices, choose_precision
from videotext.engine.model_spec import ModelSpec
from videotext.engine.prediction import Inference
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import Examples, PlannedBatch, Task
from videotext.errors import InputError, RunError
from videotext.settings import MeshSettings, TrainSettings, settings_from

_log = logging.getLogger(__name__)
_SLICE = re.compile(r"(\w+):([1-9]\d*)x([1-9]\d*)(x[1-9]\d*)?")
_CPUS = re.compile(r"cpu:([1-9]\d{0,3})")
_GPUS = re.compile(rf"({'|'.join(gpus.CHIPS)}):([1-9]\d{{0,3}})")
_TWO_CORES_AS_ONE = ("v4", "v5p")  # as Cloud TPU runs them
_ADVICE = {
    "train": "Set mesh.fsdp=-1 or train.remat=True, raise train.accumulation, or take more chips.",
    "predict": "Lower train.eval_batch_size.",
}


def _not_a_slice(topology: str, reason: str) -> InputError:
    return InputError(
        f"--topology={topology} is not a TPU slice{reason}. Give the generation and the grid of "
        "chips, such as v5e:2x4, v6e:4x4 or v4:2x2x2; or a kind of chip and a count, such as "
        f"v100:8. The kinds are {', '.join(gpus.CHIPS)} and cpu."
    )


def _cpu_devices(count: int) -> list[jax.Device]:
    with contextlib.suppress(RuntimeError):  # JAX has started, perhaps with enough
        jax.config.update("jax_num_cpu_devices", count)
    if len(jax.devices("cpu")) < count:
        raise InputError(
            f"JAX has already started with {len(jax.devices('cpu'))} CPU device(s). Compile in a "
            f"new process, or set JAX_NUM_CPU_DEVICES={count} before it starts."
        )
    return jax.devices("cpu")[:count]


def devices_of(topology: str) -> list[jax.Device]:
    """The devices of `cpu:N`, of GPUs such as `v100:N`, or of a TPU slice."""
    if cpus := _CPUS.fullmatch(topology):
        return _cpu_devices(int(cpus[1]))
    if named := _GPUS.fullmatch(topology):
        return gpus.absent_devices(named[1], int(named[2]))
    return _slice_devices(topology)


def _slice_devices(topology: str) -> list[jax.Device]:
    named = _SLICE.fullmatch(topology)
    if not named:
        raise _not_a_slice(topology, "")
    if importlib.util.find_spec("libtpu") is None:
        raise InputError(
            "Compiling for a TPU needs its compiler, libtpu, which runs on Linux: "
            f'pip install "jax[tpu]=={jax.__version__}".'
        )
    # Told these, libtpu does not ask a cloud metadata server what machine it is on.
    os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
    os.environ.setdefault("TPU_ACCELERATOR_TYPE", "v5litepod-16")
    os.environ.setdefault("TPU_WORKER_HOSTNAMES", "localhost")
    os.environ.setdefault("ALLOW_MULTIPLE_LIBTPU_LOAD", "1")  # no chip is claimed
    options: dict[str, Any] = {}
    if named[1] in _TWO_CORES_AS_ONE:
        options["chip_config_name"] = "megacore"
    if named[2] == named[3] == "1":
        options["chips_per_host_bounds"] = (1, 1, 1)
    try:
        return list(topologies.get_topology_desc(topology, "tpu", **options).devices)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise _not_a_slice(topology, f" ({_summary(error)})") from None


def _summary(error: Exception) -> str:
    """XLA's first line, without its status code."""
    return re.sub(r"^[A-Z_]+: ", "", str(error).splitlines()[0]).rstrip(". ")


def _gib(size: int) -> float:
    return float(f"{size / 2**30:.4g}")


def _measure(name: str, traced: jax.stages.Traced, topology: str, precision: str) -> dict[str, Any]:
    _log.info(
        "Compiling a shape of the %s step for %s. A large model takes minutes.", name, topology
    )
    try:
        compiled = traced.lower().compile(cpu.UNOPTIMISED if _CPUS.fullmatch(topology) else None)
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise RunError(
            f"The {name} step does not fit on {topology} ({_summary(error)}). {_ADVICE[name]}"
        ) from None
    memory: Any = compiled.memory_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    total = held + memory.temp_size_in_bytes + memory.generated_code_size_in_bytes
    report = {"memory_per_chip_gib": _gib(total), "state_and_batch_per_chip_gib": _gib(held)}
    if not (named := _GPUS.fullmatch(topology)):
        cost: Any = compiled.cost_analysis()
        return report | {"flops_per_chip": cost["flops"]}
    chip, work = gpus.CHIPS[named[1]], kernels.Program(compiled.as_text() or "").totals()
    fits = _gib(total) <= gpus.USABLE_SHARE * chip.memory_gib
    return report | {"fits": fits, **work, "estimated_seconds": chip.seconds(work, precision)}


def check_fit(report: dict[str, Any]) -> None:
    """Fails as a TPU's compiler does by itself, and a GPU's does not."""
    for name, advice in _ADVICE.items():
        if not report[name].get("fits", True):
            raise RunError(
                f"The {name} step does not fit on {report['topology']}, where JAX takes "
                f"{gpus.USABLE_SHARE:.0%} of the memory. {advice}"
            )


def compile_steps(task: Task, topology: str) -> dict[str, Any]:
    """Memory and FLOPs of the largest training step, and of the step that predicts or decodes.

    The means of training are over its first epoch, whose every shape is compiled. For GPUs there
    are none, since each shape takes minutes.
    """
    settings = settings_from(TrainSettings, task.config.train)
    chips = devices_of(topology)
    devices = Devices(settings_from(MeshSettings, task.config.mesh), chips)
    precision = choose_precision(settings.precision, devices.first)
    on_gpus = devices.first.platform == "gpu"
    spec = ModelSpec(task, devices, precision, settings.remat)
    train, test = task.examples("train"), task.examples("test")
    plan = TrainingPlan(train, settings, task.config.seed, devices.count * settings.accumulation)
    inference = Inference(task, spec.rounded(), devices)
    report: dict[str, Any] = {
        "topology": topology,
        "chips": devices.count,
        "mesh": dict(devices.mesh.shape),
        "precision": precision,
        "parameters": spec.parameter_count,
    }
    epoch = [plan.batch(step) for step in range(min(plan.steps, plan.steps_per_epoch))]
    uses = collections.Counter(batch.shape for batch in epoch)
    step = steps.make_train_step(task, spec, devices, plan.steps)
    by_size = _described(step, train, [*plan.one_of_each_shape(), *epoch])
    *_, largest = by_size
    wanted = [largest] if on_gpus else dict.fromkeys([largest, *uses])
    measured = {
        shape: _measure("train", step.trace(by_size[shape]), topology, precision)
        for shape in wanted
    }
    report["train"] = measured[largest] | {"shapes": len(by_size), **_token_fill(train, epoch)}
    if on_gpus:
        report |= {"estimate": gpus.FORMULA, "fused_attention": bool(spec.fused_attention)}
    else:
        total = sum(measured[shape]["flops_per_chip"] * count for shape, count in uses.items())
        report["train"]["mean_flops_per_chip"] = total / len(epoch)
    scored = test if len(test) else train
    *_, packs = _described(inference.step, scored, inference.plan(scored)).values()
    report["predict"] = _measure("predict", inference.step.trace(packs), topology, precision)
    return report


def _described(step: steps.Step, examples: Examples, batches: list[PlannedBatch]) -> dict[Any, Any]:
    """The packs of each shape as the step takes them, from the smallest to the largest."""

    def size(item: tuple[Any, Any]) -> tuple[int, int]:
        slots = examples.token_slots(item[0]) or 0
        return slots, sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(item[1]))

    one_each = {batch.shape: batch for batch in batches}.items()
    return dict(sorted(((s, step.describe(examples, batch)) for s, batch in one_each), key=size))


def _token_fill(examples: Examples, batches: list[PlannedBatch]) -> dict[str, float]:
    """The share of real tokens among those that are computed."""
    slots = sum(len(b.examples) * (examples.token_slots(b.shape) or 0) for b in batches)
    real = sum(examples.tokens(batch.examples) for batch in batches)
    return {"token_fill": real / slots} if slots else {}
