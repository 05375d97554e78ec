"""The two jitted steps, training and predicting, compiled ahead for each shape of batch."""

import contextlib
import math
from collections.abc import Callable, Hashable
from typing import Any

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from videotext.engine import hosts, optimizer
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec, Weights, weights_of
from videotext.engine.optimizer import TrainState
from videotext.engine.task import Examples, PlannedBatch, Task, over_packs
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.settings import OptimizerSettings, TrainSettings, settings_from


class Step:
    """`function(first, packs, *rest)`, with one program for each shape of packs."""

    def __init__(
        self, jitted: Any, first: PyTree, rest: tuple[Any, ...], devices: Devices, precision: str
    ) -> None:
        self._jitted, self._first, self._rest = jitted, first, rest
        self._devices, self._precision = devices, precision
        self.programs: dict[Hashable, jax.stages.Compiled] = {}

    def describe(self, examples: Examples, batch: PlannedBatch) -> PyTree:
        """The shapes and shardings of the batch's packs."""
        pack = examples.pack(batch.examples[0], batch.shape, (0, 0))
        return self._devices.describe(pack, len(batch.examples) // self._devices.count)

    def trace(self, packs: PyTree) -> jax.stages.Traced:
        # Accelerators round float32 products to fewer bits unless they are told not to.
        rounds = self._precision == "float32" and self._devices.first.platform != "cpu"
        with jax.default_matmul_precision("highest") if rounds else contextlib.nullcontext():
            return self._jitted.trace(self._first, packs, *self._rest)

    def _program(self, packs: PyTree) -> jax.stages.Compiled:
        key = tuple(x.shape for x in jax.tree.leaves(packs))
        if key not in self.programs:
            shapes = jax.tree.map(
                lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), packs
            )
            self.programs[key] = self.trace(shapes).lower().compile()
            if self._devices.first.platform == "cpu" and self._devices.mesh.is_multi_process:
                hosts.wait_for_all()  # Gloo gives up if a program's hosts start 30 s apart
        return self.programs[key]

    def compile(self, examples: Examples, batches: list[PlannedBatch]) -> None:
        """Compiles now what these batches will need, so that a run that cannot fit fails early."""
        for batch in {(b.shape, b.examples.shape): b for b in batches}.values():
            self._program(self.describe(examples, batch))

    def __call__(self, first: PyTree, packs: PyTree) -> Any:
        return self._program(packs)(first, packs, *self._rest)


def _gathered(weights: Weights, devices: Devices) -> Weights:
    """Makes fully sharded weights travel to the packs, and not the packs to the weights."""
    if devices.mesh.shape["fsdp"] == 1:
        return weights
    return jax.lax.with_sharding_constraint(weights, devices.replicated)


def _side_by_side(packs: PyTree, parts: int) -> PyTree:
    """From (parts * several, devices, ...) to (parts, devices * several, ...). No pack moves."""
    pattern = "(parts several) devices ... -> parts (devices several) ..."
    return jax.tree.map(lambda x: einops.rearrange(x, pattern, parts=parts), packs)


def _accumulate(one: Callable[..., Any], carried: Weights, packs: PyTree) -> tuple[Any, Weights]:
    """Sums `one(carried, packs, index) -> (values, carried)` over the first axis of `packs`."""
    count = len(jax.tree.leaves(packs)[0])
    first = jax.tree.map(lambda x: x[0], packs)
    if count == 1:
        return one(carried, first, 0)

    def add(carry: tuple[Any, Weights], inputs: tuple[PyTree, Array]) -> tuple[Any, None]:
        values, carried = one(carry[1], *inputs)
        return (jax.tree.map(jnp.add, carry[0], values), carried), None

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(one, carried, first, 0)[0])
    return jax.lax.scan(add, (zeros, carried), (packs, jnp.arange(count)))[0]


def make_train_step(task: Task, spec: ModelSpec, devices: Devices, total_steps: int) -> Step:
    """`(state, packs) -> (state, {"loss": ..., "learning_rate": ...})`. It donates the state."""
    settings = settings_from(OptimizerSettings, task.config.optimizer)
    train_settings = settings_from(TrainSettings, task.config.train)
    scales_loss = spec.precision == "float16"
    # With remat, XLA would keep a copy of each weight for the backward pass.
    rounds_together = devices.first.platform == "gpu" and not train_settings.remat
    shapes = optimizer.abstract_state(spec, devices)
    shardings = jax.tree.map(lambda like: like.sharding, shapes)

    def train(
        state: TrainState, packs: PyTree, seed: Array, steps: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        step = state.counters["step"]
        key = jax.random.fold_in(jax.random.key(seed), step)
        scale = state.counters["loss_scale"] if scales_loss else 1.0
        parts = math.gcd(train_settings.accumulation, len(jax.tree.leaves(packs)[0]))
        packs = _side_by_side(packs, parts)
        counts = task.loss_counts(packs)

        def loss(trained: Weights, carried: Weights, packs: PyTree, index: Array) -> Any:
            weights = state.weights | trained | carried
            weights = spec.rounding_together(weights) if rounds_together else weights
            model = spec.bind(_gathered(weights, devices))
            dropout = Dropout(jax.random.fold_in(key, index) if train_settings.dropout else None)
            sums = task.loss_sums(model, packs, dropout)
            terms = {name: sums[name] / jnp.maximum(counts[name], 1) for name in sums}
            after = weights_of(model) if carried else {}
            return sum(terms.values()) * scale, (terms, {name: after[name] for name in carried})

        def differentiate(carried: Weights, packs: PyTree, index: Array) -> Any:
            trained = {name: state.weights[name] for name in spec.trained}
            gradients, (terms, carried) = jax.grad(loss, has_aux=True)(
                trained, carried, packs, index
            )
            gradients = jax.lax.with_sharding_constraint(gradients, shardings.first_moment)
            return (gradients, terms), carried

        carried = {name: state.weights[name] for name in spec.updated_by_model}
        (gradients, terms), carried = _accumulate(differentiate, carried, packs)
        if scales_loss:
            gradients = jax.tree.map(lambda x: x / scale, gradients)
        rate = optimizer.learning_rate(settings, step, steps)
        after = optimizer.apply_gradients(state, gradients, rate, spec.trained, settings)
        after = after._replace(weights=after.weights | carried)
        if scales_loss:
            after = optimizer.skip_if_overflowed(state, after, gradients)
        after = after._replace(counters=after.counters | {"step": step + 1})
        measured = {f"{name}_loss": term for name, term in terms.items() if len(terms) > 1}
        return after, {"loss": sum(terms.values()), "learning_rate": rate, **measured}

    # The seed and the length are arguments, so that runs that differ in them share a program.
    rest = (np.uint32(task.config.seed), np.int32(total_steps))
    jitted = jax.jit(train, donate_argnums=0, out_shardings=(shardings, devices.replicated))
    return Step(jitted, shapes, rest, devices, spec.precision)


def make_predict_step(task: Task, spec: ModelSpec, devices: Devices) -> Step:
    """`(weights, packs) -> arrays shaped (packs, rows, ...)`, whole on every host."""

    def predict(weights: Weights, packs: PyTree) -> dict[str, Array]:
        model = spec.bind(_gathered(weights, devices))
        packs = jax.tree.map(lambda x: x[0], _side_by_side(packs, 1))
        outputs = over_packs(lambda pack, _: task.predict(model, pack), packs, NO_DROPOUT)
        pattern = "(devices several) ... -> (several devices) ..."
        return jax.tree.map(lambda x: einops.rearrange(x, pattern, devices=devices.count), outputs)

    jitted = jax.jit(predict, out_shardings=devices.replicated)
    return Step(jitted, spec.shapes, (), devices, spec.precision)
