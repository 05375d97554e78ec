"""Carries PyTorch weights over to our modules' names and layouts, and builds a module from them."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from videotext.errors import InputError, listing
from videotext.pretrained.hub import Weights

Model = TypeVar("Model", bound=nnx.Module)

in_full_float32 = jax.default_matmul_precision("highest")
"""A decorator. Else an accelerator would round products, and its results would not be a CPU's."""


class Renamer:
    """Collects weights under our names, and reports all that the source lacks together."""

    def __init__(self, source: Weights, origin: str) -> None:
        self._source = source
        self._origin = origin
        self._renamed: Weights = {}
        self._missing: list[str] = []

    def copy(self, ours: str, theirs: str, axes: tuple[int, ...] | None = None) -> None:
        """Takes their tensor under our name, transposed by `axes` if that is given."""
        if theirs not in self._source:
            self._missing.append(theirs)
            return
        tensor = self._source[theirs]
        fits = axes is not None and len(axes) == tensor.ndim  # else the shape check names it
        self._renamed[ours] = np.transpose(tensor, axes) if fits else tensor

    def linear(self, ours: str, theirs: str) -> None:
        self.copy(f"{ours}.kernel", f"{theirs}.weight", (1, 0))
        self.copy(f"{ours}.bias", f"{theirs}.bias")

    def attention(self, ours: str, theirs: str) -> None:
        """Its four projections, as CLIP, BART and their kin name them."""
        for part, name in {"query": "q", "key": "k", "value": "v", "output": "out"}.items():
            self.linear(f"{ours}.{part}", f"{theirs}.{name}_proj")

    def norm(self, ours: str, theirs: str) -> None:
        old_names = f"{theirs}.gamma" in self._source
        self.copy(f"{ours}.scale", f"{theirs}.{'gamma' if old_names else 'weight'}")
        self.copy(f"{ours}.bias", f"{theirs}.{'beta' if old_names else 'bias'}")

    def embedding(self, ours: str, theirs: str) -> None:
        self.copy(f"{ours}.embedding", f"{theirs}.weight")

    def result(self) -> Weights:
        """The collected weights. It raises if the source lacked any."""
        if self._missing:
            raise InputError(
                f"{self._origin} lacks {len(self._missing)} weights, so it is not a checkpoint "
                f"of this model:\n{listing(self._missing)}"
            )
        return self._renamed


def under(prefix: str, weights: Weights) -> Weights:
    """The weights of a module, named as they are in the model that holds it at `prefix`."""
    return {f"{prefix}.{name}": tensor for name, tensor in weights.items()}


def dotted(path: tuple[object, ...]) -> str:
    return ".".join(map(str, path))


def weights_of(model: nnx.Module) -> dict[str, Any]:
    """Every variable of the model by its dotted path."""
    return {dotted(path): v.get_value() for path, v in nnx.to_flat_state(nnx.state(model))}


def check_weights(given: Weights, expected: dict[str, Any], model: str = "the model") -> None:
    """Refuses weights that the model lacks, or has in another shape."""
    faults = [
        f"{name}: {weight.shape}, where the model has "
        f"{expected[name].shape if name in expected else 'no such weight'}"
        for name, weight in given.items()
        if name not in expected or weight.shape != expected[name].shape
    ]
    if faults:
        raise InputError(
            f"{len(faults)} weights do not fit {model}. Check that the weights and the "
            f"architecture belong together:\n{listing(faults)}"
        )


def with_weights(
    build: Callable[[nnx.Rngs], Model],
    weights: Weights,
    origin: str,
    convert: Callable[[str, np.ndarray], np.ndarray] = lambda name, weight: weight,
) -> Model:
    """The module that `build` makes, with these weights. It empties `weights` to save memory."""
    model = nnx.eval_shape(lambda: build(nnx.Rngs(0)))
    shapes = weights_of(model)
    check_weights({name: weights[name] for name in shapes}, shapes, f"the config of {origin}")

    def filled(path: tuple[object, ...], variable: nnx.Variable) -> nnx.Variable:
        return variable.replace(jnp.asarray(convert(dotted(path), weights.pop(dotted(path)))))

    structure, state = nnx.split(model)
    return nnx.merge(structure, nnx.map_state(filled, state))
