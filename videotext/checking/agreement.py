"""Whether the devices give the results of a CPU in float32, and read back what they save."""

import collections
import os
import re
import tempfile
from collections.abc import Iterable
from concurrent import futures
from typing import Any, NamedTuple

import jax
import numpy as np

from videotext.checking.workloads import CheckedModel, Run, Workload
from videotext.engine import loader
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir.checkpoints import Checkpoints, Progress
from videotext.io import files

# Over ten seeds on CPUs, half precision's errors reached 0.0007, 0.19 and 0.14, and float32's
# 1e-7, 3e-6 and 0.011. With other weights, outputs and gradients were off by 0.77 or more.
_HALF = {"loss": 0.01, "outputs": 0.4, "gradients": 0.4}
TOLERANCES = {
    "float32": {"loss": 1e-4, "outputs": 0.002, "gradients": 0.05},
    "bfloat16": _HALF,
    "float16": _HALF,  # since a TPU multiplies in bfloat16 all the same
}

# An attention is one layer: alone, its queries' and keys' gradients are small and mostly rounding.
_WITHIN_LAYER = re.compile(r"(\.(query|key|value|output))?\.\w+$")
_HALVINGS = 16  # bring float16's loss scale down to 1


class Results(NamedTuple):
    loss: float
    outputs: dict[str, np.ndarray]  # a row for each example
    gradients: dict[str, np.ndarray]  # flat, by layer, and all scaled alike
    state: TrainState  # after one update


def workload_of(model: CheckedModel) -> Workload:
    keys = {"train.steps": 1, "train.batch_size": 16, "train.eval_batch_size": 16}
    return model.workload("tiny", keys | {"train.dropout": False, "optimizer.clip_norm": 0})


def compile_together(runs: Iterable[Run]) -> None:
    """Compiling is most of the check's time. What fails here fails again in `results`."""
    with futures.ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for run in runs:
            pool.submit(run.step.compile, run.examples, [run.plan.batch(0)])
            pool.submit(run.inference.compile, run.examples)


def results(run: Run, seed: int = 0) -> Results:
    """Of the real steps that predict and train, from the same weights and examples in any run."""
    state = run.first_state(seed)
    predictor = run.inference.predictor(state.weights)
    indices, parts = zip(*predictor(run.examples), strict=True)
    order = np.argsort(np.concatenate(indices))
    outputs = jax.tree.map(lambda *rows: np.concatenate(rows)[order], *parts)
    packs = loader.load(run.examples, run.plan.batch(0), run.devices, (0, 0))
    for _ in range(_HALVINGS):
        state, measured = run.step(state, packs)
        if state.counters["updates"]:
            break
    # After one update, Adam's first moment is a fixed share of the gradient.
    layers = collections.defaultdict(list)
    for name, moment in jax.device_get(state.first_moment).items():
        layers[_WITHIN_LAYER.sub("", name)].append(moment.ravel())
    gradients = {layer: np.concatenate(moments) for layer, moments in layers.items()}
    return Results(float(measured["loss"]), outputs, gradients, state)


def _output_error(found: np.ndarray, expected: np.ndarray) -> float:
    """The examples' upper quartile: rounding may tip a few into decoding another word."""
    found, expected = (x.astype(np.float64).reshape(len(x), -1) for x in (found, expected))
    spread = np.sqrt(expected.var(0).sum())
    return float(np.quantile(np.linalg.norm(found - expected, axis=1), 0.75) / spread)


def compare(run: Run, expected: Results, seed: int = 0) -> dict[str, Any]:
    """Relative errors: of the loss, of outputs against their spread, and of the worst layer."""
    found, tolerances, norm = results(run, seed), TOLERANCES[run.spec.precision], np.linalg.norm
    by_layer = {
        layer: float(norm(found.gradients[layer] - x) / (norm(x) + 1e-20))
        for layer, x in expected.gradients.items()
    }
    worst = list(by_layer)[np.argmax(list(by_layer.values()))]
    floats = [name for name, x in expected.outputs.items() if x.dtype.kind not in "iub"]
    errors = {
        "loss": abs(found.loss / expected.loss - 1),
        "outputs": np.max([_output_error(found.outputs[x], expected.outputs[x]) for x in floats]),
        "gradients": by_layer[worst],
    }
    return {
        "passed": all(errors[name] <= most for name, most in tolerances.items()),
        "errors": {name: float(x) if np.isfinite(x) else None for name, x in errors.items()},
        "tolerances": tolerances,
        "worst_layer": worst,
    }


def round_trip(run: Run) -> dict[str, Any]:
    """Saves a trained state, and restores it to the same devices, bit for bit."""
    state = results(run).state
    with tempfile.TemporaryDirectory() as folder:
        saving = Checkpoints(files.absolute(folder))
        saving.save(state, Progress(step=1))
        saving.finish()
        resumed = Checkpoints(files.absolute(folder)).resume(run.shapes)

    def same(restored: jax.Array, saved: jax.Array) -> bool:
        return restored.devices() == saved.devices() and np.array_equal(restored, saved)

    return {"passed": bool(resumed and jax.tree.all(jax.tree.map(same, resumed[0], state)))}
