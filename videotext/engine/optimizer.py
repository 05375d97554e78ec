"""The training state, and AdamW's update of it, with loss scaling for float16."""

import collections
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from videotext.engine.devices import Devices, place_weight, shared
from videotext.engine.model_spec import ModelSpec, Weights
from videotext.settings import OptimizerSettings

FIRST_COUNTERS = {
    "step": np.int32(0),
    "updates": np.int32(0),  # fewer than the steps where float16 overflowed
    "loss_scale": np.float32(2**15),
    "steps_at_scale": np.int32(0),
}
_STEPS_BEFORE_DOUBLING = 2000


class TrainState(NamedTuple):
    """Plain dictionaries, so that what is stored does not depend on Optax's or Flax's classes."""

    weights: Weights
    first_moment: Weights
    second_moment: Weights
    counters: dict[str, Array]


def abstract_state(spec: ModelSpec, devices: Devices) -> TrainState:
    """The shapes, types and shardings of the training state, with no arrays."""
    moment = {name: spec.shapes[name] for name in spec.trained}
    counters = {
        name: jax.ShapeDtypeStruct((), value.dtype, sharding=devices.replicated)
        for name, value in FIRST_COUNTERS.items()
    }
    return TrainState(spec.shapes, moment, moment, counters)  # type: ignore[arg-type]


def first_state(weights: Weights, shapes: TrainState) -> TrainState:
    """The state at step 0: these weights, and zeros for Adam's moments."""

    def zeros(like: jax.ShapeDtypeStruct) -> Array:
        return place_weight(np.broadcast_to(np.zeros((), like.dtype), like.shape), like)

    return TrainState(
        weights,
        jax.tree.map(zeros, shapes.first_moment),
        jax.tree.map(zeros, shapes.second_moment),
        jax.tree.map(place_weight, FIRST_COUNTERS, shapes.counters),
    )


def learning_rate(
    settings: OptimizerSettings, step: Int[Array, ""], steps: Int[Array, ""]
) -> Float[Array, ""]:
    """The rate of the update that follows `step` finished steps, in a run of `steps`."""
    warmup = jnp.round(settings.warmup * steps)
    rising = settings.warmup_from + (1 - settings.warmup_from) * step / jnp.maximum(warmup, 1)
    if settings.decay == "linear":
        falling = (steps - step) / jnp.maximum(steps - warmup, 1)
    else:
        falling = 0.1 ** jnp.sum(step >= jnp.round(jnp.array(settings.drops) * steps))
    return settings.learning_rate * jnp.where(step < warmup, rising, falling)


def _norm(gradients: Weights) -> Float[Array, ""]:
    """The global norm. Arrays of one shape are added first, which makes them one pass."""
    squares = collections.defaultdict(list)
    for x in gradients.values():
        squares[x.shape].append(x * x)
    return jnp.sqrt(sum(jnp.sum(sum(alike)) for alike in squares.values()))


def apply_gradients(
    state: TrainState,
    gradients: Weights,
    rate: Float[Array, ""],
    factors: dict[str, float],
    settings: OptimizerSettings,
) -> TrainState:
    """One AdamW update. `factors` scales the learning rate of each weight."""
    trained = {name: state.weights[name] for name in gradients}
    if settings.clip_norm:
        share = settings.clip_norm / jnp.maximum(_norm(gradients), settings.clip_norm)
        gradients = {name: x * share for name, x in gradients.items()}
    adam = optax.ScaleByAdamState(
        state.counters["updates"], state.first_moment, state.second_moment
    )
    updates, adam = optax.scale_by_adam(eps=settings.epsilon).update(gradients, adam)
    if settings.weight_decay:
        decay = optax.add_decayed_weights(settings.weight_decay)
        updates, _ = decay.update(updates, optax.EmptyState(), trained)
    rate = shared(rate)
    moved = {name: trained[name] - rate * factors[name] * updates[name] for name in trained}
    counters = state.counters | {"updates": adam.count}
    return TrainState(state.weights | moved, adam.mu, adam.nu, counters)


def skip_if_overflowed(before: TrainState, after: TrainState, gradients: Weights) -> TrainState:
    """Dynamic loss scaling: an overflow undoes the update and halves the scale."""
    finite = jnp.isfinite(_norm(gradients))
    state = jax.tree.map(lambda new, old: jnp.where(finite, new, old), after, before)
    streak = jnp.where(finite, before.counters["steps_at_scale"] + 1, 0)
    doubles = streak == _STEPS_BEFORE_DOUBLING
    factor = jnp.where(finite, jnp.where(doubles, 2.0, 1.0), 0.5)
    scaling = {
        "loss_scale": jnp.clip(before.counters["loss_scale"] * factor, 1, 2**24),
        "steps_at_scale": jnp.where(doubles, 0, streak),
    }
    return state._replace(counters=state.counters | scaling)
