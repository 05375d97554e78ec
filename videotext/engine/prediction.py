"""Runs a model over examples, each exactly once, and hands every host all of the results."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
import tqdm
from flax import nnx
from jaxtyping import Int, PyTree

from videotext.engine import hosts, loader, runtime, steps
from videotext.engine import precision as precisions
from videotext.engine.devices import Devices, choose_precision, place_weight
from videotext.engine.model_spec import ModelSpec, Weights
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch, Predictor, Task
from videotext.engine.workdir import Workdir
from videotext.errors import InputError
from videotext.settings import TrainSettings, settings_from

Rows = tuple[np.ndarray, dict[str, np.ndarray]]


class Inference:
    """The prediction step of one model, for any of its weights."""

    def __init__(self, task: Task, spec: ModelSpec, devices: Devices) -> None:
        self._devices = devices
        self._rows = settings_from(TrainSettings, task.config.train).eval_batch_size
        self.step = steps.make_predict_step(task, spec, devices)

    def plan(self, examples: Examples) -> list[PlannedBatch]:
        """The batches that hold each example once."""
        if not len(examples):
            return []
        # Twice a training pack's rows, since here comments on one video share its steps.
        several = math.ceil(self._rows / (2 * (examples.rows_per_pack or self._rows)))
        packs, rows = several * self._devices.count, math.ceil(self._rows / several)
        return examples.plan_evaluation(packs, rows)

    def compile(self, examples: Examples) -> None:
        self.step.compile(examples, self.plan(examples))

    def predictor(self, weights: Weights) -> Predictor:
        return functools.partial(self.predict, weights)

    def predict(self, weights: Weights, examples: Examples) -> Iterator[Rows]:
        plan = self.plan(examples)
        loaded = loader.prefetch(examples, ((batch, (0, 0)) for batch in plan), self._devices)
        started = itertools.chain[dict]((self.step(weights, packs) for packs in loaded), [{}])
        hidden = None if hosts.is_writer() else True
        with tqdm.tqdm(total=len(examples), leave=False, delay=2, disable=hidden) as bar:
            # In pairs, so that a batch's results are fetched while the next one computes.
            for batch, (outputs, _) in zip(plan, itertools.pairwise(started), strict=True):
                real = batch.examples != NO_EXAMPLE
                yield batch.examples[real], {k: np.asarray(x)[real] for k, x in outputs.items()}
                bar.update(int(real.sum()))


def fixed_predictor(task: Task, spec: ModelSpec, devices: Devices, weights: Weights) -> Predictor:
    """A predictor for weights that will not change, and so are converted only once."""
    spec = spec.in_int8(weights) if spec.precision == "int8" else spec.rounded()
    rounded = {name: weights[name].astype(like.dtype) for name, like in spec.shapes.items()}
    return Inference(task, spec, devices).predictor(rounded)


class Batch(NamedTuple):
    """What a model's `module` takes. Its outputs have a row for each of `rows`, then padding."""

    inputs: PyTree
    rows: Int[np.ndarray, " rows"]
    """Positions among the rows that were given."""


def batches_of(examples: Examples, size: int) -> Iterator[Batch]:
    """Each example once, about `size` at a time, in the order that packs them best."""
    if size < 1:
        raise InputError(f"batch_size is {size}, but it must be 1 or more.")
    for batch in examples.plan_evaluation(1, size) if len(examples) else ():
        [held] = batch.examples
        held = held[np.argsort(held == NO_EXAMPLE, kind="stable")]
        pack = examples.pack(held, batch.shape, (0, 0))
        yield Batch(jax.device_put(pack), held[held != NO_EXAMPLE])


class TrainedModel:
    """A workdir's best weights, on whatever devices are here. The precision defaults to its own."""

    def __init__(self, task: Task, workdir: Workdir, precision: str | None = None) -> None:
        runtime.keep_compilations()
        self.task, self.workdir = task, workdir
        own = task.config.train.precision
        if precision == "int8" and not task.runs_in_int8:
            raise InputError("int8 is for models of comments. Choose bfloat16 or float32.")
        self.precision = precisions.resolve(precision or own)
        # With int8, each product shares itself out among the cores.
        devices = Devices(devices=jax.devices()[:1] if self.precision == "int8" else None)
        self.has_own_precision = self.precision == choose_precision(own, devices.first)
        self._spec = ModelSpec(task, devices, self.precision)
        weights, self.step = workdir.checkpoints.best_weights(self._spec.shapes)
        task.calibration = workdir.checkpoints.calibration(self.step)
        self.predictor = fixed_predictor(task, self._spec, devices, weights)
        self._weights = jax.device_get(weights)  # A device keeps only the rounded ones.

    @functools.cached_property
    def module(self) -> nnx.Module:
        """The model with its weights. Changing it does not change this object's predictions."""
        return self._spec.bind(jax.tree.map(place_weight, self._weights, self._spec.shapes))
