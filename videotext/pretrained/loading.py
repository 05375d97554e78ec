"""Builds a module straight from pretrained weights, without drawing random ones first."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from flax import nnx

from videotext.errors import InputError, listing
from videotext.pretrained.hub import Weights

Model = TypeVar("Model", bound=nnx.Module)


def with_weights(
    build: Callable[[nnx.Rngs], Model],
    weights: Weights,
    origin: str,
    implied_by: str = "config.json",
    cure: str = "Give a folder whose files belong together",
) -> Model:
    """Takes the weights out of `weights` as it goes, so that they are in memory once."""
    structure, state = nnx.split(nnx.eval_shape(lambda: build(nnx.Rngs(0))))
    variables, faults = [], []
    for path, variable in nnx.to_flat_state(state):
        name = ".".join(map(str, path))
        weight, shape = weights.pop(name), variable.get_value().shape
        if weight.shape != shape:
            faults.append(f"{name} is {weight.shape}, and {implied_by} implies {shape}")
        variables.append((path, variable.replace(jnp.asarray(weight))))
    if faults:
        raise InputError(
            f"{len(faults)} weights of {origin} do not fit. {cure}:\n{listing(faults)}"
        )
    return nnx.merge(structure, nnx.from_flat_state(variables))
