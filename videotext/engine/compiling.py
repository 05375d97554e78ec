"""Compiles the real steps for a TPU slice that is not here, to see whether they fit."""

import importlib.util
import logging
import os
import re
from typing import Any

import jax
from jax.experimental import topologies

from videotext.engine import steps
from videotext.engine.devices import Devices, choose_precision
from videotext.engine.model_spec import ModelSpec
from videotext.engine.prediction import Inference
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import Task
from videotext.errors import InputError, RunError
from videotext.settings import MeshSettings, TrainSettings, settings_from

CUDA = "cuda"

_log = logging.getLogger(__name__)
_SLICE = re.compile(r"(\w+):([1-9]\d*)x([1-9]\d*)(x[1-9]\d*)?")
_TWO_CORES_AS_ONE = ("v4", "v5p")  # as Cloud TPU runs them
_CURES = {
    "train": "Set mesh.fsdp=-1 or train.remat=True, raise train.accumulation, or take more chips.",
    "predict": "Lower train.eval_batch_size.",
}


def _not_a_slice(topology: str, reason: str) -> InputError:
    return InputError(
        f"--topology={topology} is not a TPU slice{reason}. Give the generation and the grid of "
        f"chips, such as v5e:2x4, v6e:4x4 or v4:2x2x2; or {CUDA}."
    )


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


def _measure(name: str, traced: jax.stages.Traced, topology: str) -> dict[str, Any]:
    if topology == CUDA:  # compiling for a GPU needs one, but lowering does not
        lowered = traced.lower(lowering_platforms=(CUDA,))
        return {"lowered_operations": lowered.as_text().count("stablehlo.")}
    _log.info("Compiling the %s step for %s. A large model takes minutes.", name, topology)
    try:
        compiled = traced.lower().compile()
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise RunError(
            f"The {name} step does not fit on {topology} ({_summary(error)}). {_CURES[name]}"
        ) from None
    memory: Any = compiled.memory_analysis()
    cost: Any = compiled.cost_analysis()
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
    total = held + memory.temp_size_in_bytes + memory.generated_code_size_in_bytes
    return {
        "memory_per_chip_gib": _gib(total),
        "state_and_batch_per_chip_gib": _gib(held),
        "flops_per_chip": cost["flops"],
    }


def compile_steps(task: Task, topology: str) -> dict[str, Any]:
    """Memory and FLOPs of the largest training step, and of the step that predicts or decodes."""
    settings = settings_from(TrainSettings, task.config.train)
    chips = jax.devices() if topology == CUDA else _slice_devices(topology)
    devices = Devices(settings_from(MeshSettings, task.config.mesh), chips)
    precision = choose_precision(settings.precision, devices.first)
    if topology == CUDA and settings.precision == "auto":
        precision = "bfloat16"
    spec = ModelSpec(task, devices, precision, settings.remat)
    train, test = task.examples("train"), task.examples("test")
    plan = TrainingPlan(train, settings, task.config.seed, devices.count * settings.accumulation)
    inference = Inference(task, spec, devices)
    report: dict[str, Any] = {
        "topology": topology,
        "chips": devices.count,
        "mesh": dict(devices.mesh.shape),
        "precision": precision,
        "parameters": spec.parameter_count,
    }
    for name, step, examples, batches in (
        (
            "train",
            steps.make_train_step(task, spec, devices, plan.steps),
            train,
            plan.one_of_each_shape(),
        ),
        ("predict", inference.step, test, inference.plan(test)),
    ):
        one_each = {batch.shape: batch for batch in batches}.values()
        largest = max(one_each, key=lambda batch: _bytes(step.describe(examples, batch)))
        report[name] = _measure(name, step.trace(step.describe(examples, largest)), topology)
    return report


def _bytes(packs: Any) -> int:
    return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(packs))
