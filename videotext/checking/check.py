"""Runs every part of the check, and words its report."""

import collections
import contextlib
import functools
import importlib.metadata
import importlib.util
import json
import logging
import os
import platform
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax

from videotext.checking import agreement, timing
from videotext.checking.workloads import CheckedModel, Run
from videotext.engine import hosts, runtime
from videotext.engine.devices import Devices, choose_precision
from videotext.errors import InputError
from videotext.io import files

Report = dict[str, Any]

_log = logging.getLogger(__name__)
_PACKAGES = re.compile(
    r"videotext.jax|jax(lib|.cuda.*)?|libtpu.*|flax|optax|orbax.checkpoint|numpy"
    r"|nvidia.(cublas|cudnn|nccl)(.cu\d+)?"
)
_SPEED = (
    "{size} size, {parameters:,} parameters, {precision}, batch of {batch_size}",
    "{examples_per_second:.1f} examples a second, {input_wait:.0%} of the time waiting for input",
    "{share_of_matrix_rate:.0%} of a device's measured {matrix_gflops:,.0f} GFLOP/s",
    "peak memory {peak_memory_gib:.2f} GiB a device, compiled in {compile_seconds:.0f} s",
)


def check(checked: Sequence[CheckedModel], output: files.PathLike | None = None) -> Report:
    """The report, which is written to `output` whether or not it says `passed`."""
    if output is not None and files.absolute(output).is_dir():
        raise InputError(f"{output} is a folder. Give --output a file's name, such as check.json.")
    started = time.perf_counter()
    if jax.distributed.is_initialized():
        output = output if hosts.is_writer() else None
    elif importlib.util.find_spec("libtpu"):  # which waits in silence for a slice's other hosts
        _log.info("If this TPU has several hosts, run `check --distributed` on all of them.")
    # Opened first, so that a path that cannot be written costs no wait.
    with contextlib.nullcontext() if output is None else files.atomic_writer(output) as file:
        runtime.configure()
        cpu, devices = _cpu(), Devices()
        hosts.check_joined()
        report = _machine()
        report["models"] = models = {one.name: _compared(one, devices, cpu) for one in checked}
        size = "small" if devices.first.platform == "cpu" else "paper"
        precision = choose_precision("auto", devices.first)
        for model in checked:
            _log.info("Timing %s at the %s size.", model.name, size)
            models[model.name]["speed"] = _attempt(
                timing.time_steps, model, size, devices, precision
            )
        report["passed"] = all(x["passed"] for parts in models.values() for x in parts.values())
        report["seconds"] = time.perf_counter() - started
        if file:
            file.write(json.dumps(report, indent=2).encode())
    return report


def _cpu() -> Devices:
    """JAX_PLATFORMS may name only the accelerator, as it does on some TPU machines."""
    named = jax.config.values["jax_platforms"]
    leaves_out = named and "cpu" not in named.split(",")
    if leaves_out:
        jax.config.update("jax_platforms", f"{named},cpu")
    try:
        if leaves_out and jax.default_backend() == "cpu":
            raise RuntimeError(f"it found no {named} device")
        return Devices(devices=jax.local_devices(backend="cpu")[:1])
    except RuntimeError as error:
        raise InputError(
            f"JAX could not start both this machine's devices and its CPU ({error}). Check JAX's "
            "install and JAX_PLATFORMS, and run the check in a new process."
        ) from None


def _machine() -> Report:
    names = sorted(one.name or "" for one in importlib.metadata.distributions())
    versions = {
        name: importlib.metadata.version(name) for name in filter(_PACKAGES.fullmatch, names)
    }
    return {
        "system": f"{platform.platform()}, {os.cpu_count()} cores",
        "backend": " ".join(jax.devices()[0].client.platform_version.split()),
        "devices": [f"{device.platform}: {device.device_kind}" for device in jax.devices()],
        "versions": {"python": platform.python_version(), **versions},
        "xla_flags": os.environ.get("XLA_FLAGS", ""),
    }


def _attempt(part: Callable[..., Report], *arguments: Any) -> Report:
    """A part that raises has failed, and the others still run."""
    try:
        return part(*arguments)
    except Exception as error:
        _log.error("A part of the check failed.", exc_info=True)
        cause = " ".join(str(error).split())[:300]
        return {"passed": False, "error": f"{type(error).__name__}: {cause}"}


def _compared(model: CheckedModel, devices: Devices, cpu: Devices) -> dict[str, Report]:
    _log.info("Comparing %s with the CPU's float32.", model.name)
    workload = agreement.workload_of(model)
    runs = {precision: Run(workload, devices, precision) for precision in agreement.TOLERANCES}
    is_the_cpu = devices.mesh == cpu.mesh
    reference = runs["float32"] if is_the_cpu else Run(workload, cpu, "float32")
    is_alone = jax.process_count() == 1
    if is_alone:  # Several hosts must compile in the same order.
        agreement.compile_together(dict.fromkeys([reference, *runs.values()]))
    expected = functools.cache(lambda: agreement.results(reference))
    parts = {
        precision: _attempt(lambda run: agreement.compare(run, expected()), run)
        for precision, run in runs.items()
    }
    if is_alone:  # Several would need a folder that they share.
        parts["checkpoint"] = _attempt(agreement.round_trip, runs["float32"])
    return parts


def as_text(report: Report) -> str:
    """The report as lines to read, or to paste into a bug report."""
    counts = collections.Counter[str](report["devices"])
    devices = [f"{count} x {kind}" for kind, count in counts.items()]
    lines = [
        f"Devices    {', '.join(devices)} ({report['backend']})",
        f"System     {report['system']}",
        f"Versions   {', '.join(map(' '.join, report['versions'].items()))}",
        f"XLA_FLAGS  {report['xla_flags'] or 'none'}",
        "Errors are relative to the CPU's float32, with the most allowed in brackets.",
    ]
    for model, parts in report["models"].items():
        lines += ["", model]
        for name, part in parts.items():
            verdict = "ok" if part["passed"] else "FAILED"
            details = f"\n{' ' * 22}".join(_details(name, part))
            lines.append(f"  {name:<12}{verdict:<8}{details}")
    verdict = "passed" if report["passed"] else "FAILED"
    return "\n".join([*lines, "", f"The check {verdict}, in {report['seconds']:.0f} s."])


def _details(name: str, part: Report) -> list[str]:
    if "error" in part:
        return [part["error"]]
    if name == "checkpoint":
        return ["restored bit for bit" if part["passed"] else "restored with other values"]
    if name == "speed":
        return [line.format(**part) for line in _SPEED] + ["a loss was not finite"] * (
            not part["passed"]
        )
    errors = ", ".join(
        f"{kind} {'not finite' if error is None else f'{error:.1e}'} ({part['tolerances'][kind]:g})"
        for kind, error in part["errors"].items()
    )
    return [errors] if part["passed"] else [errors, f"the worst layer is {part['worst_layer']}"]
