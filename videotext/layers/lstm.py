"""LSTMs with PyTorch's gates (input, forget, cell, output) and a cell state in float32."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from videotext.layers.attention import linear

Steps = Float[Array, "sequences steps _"]
Present = Bool[Array, "sequences steps"]
Vectors = Float[Array, "sequences _"]
_State = tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]
_ByStep = Float[Array, "steps *batch inputs"]
_Kernel = Float[Array, "width+inputs 4*width"]
_Bias = Float[Array, " 4*width"]


def update_cell(
    gates: Float[Array, "*batch 4*width"], cell: Float[Array, "*batch width"]
) -> tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]:
    """One step: the new cell state, and the output gate before its sigmoid."""
    input_gate, forget_gate, candidate, output_gate = jnp.split(gates.astype(jnp.float32), 4, -1)
    kept = jax.nn.sigmoid(forget_gate) * cell
    return kept + jax.nn.sigmoid(input_gate) * jnp.tanh(candidate), output_gate


def _pad_last(x: Array, before: int, after: int) -> Array:
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)])


def _with_spare_units(x: Array, kernel: _Kernel, bias: _Bias) -> tuple[Array, _Kernel, _Bias]:
    """The same LSTM with a state as wide as the kernel is high. The added units stay at zero.

    The input rides in their place, and the sizes suit tensor cores. So a GPU takes each step in
    one product and one kernel, with no joining or padding between them.
    """
    rows, width = len(kernel), len(bias) // 4
    extra = -rows % 8
    spare = rows + extra - width
    kernel = jnp.pad(kernel.reshape(rows, 4, width), [(0, extra), (0, 0), (0, spare)])
    bias = _pad_last(bias.reshape(4, width), 0, spare)
    return _pad_last(x, 0, extra), kernel.reshape(rows + extra, -1), bias.ravel()


def _advance(product: Array, cell: Array, bias: _Bias, present: Array) -> _State:
    updated, output_gate = update_cell(product + bias, cell)
    cell = jnp.where(present, updated, cell)
    return (jax.nn.sigmoid(output_gate) * jnp.tanh(cell)).astype(product.dtype), cell


def _forward(
    x: _ByStep, kernel: _Kernel, bias: _Bias, present: Array, unroll: int
) -> tuple[Float[Array, "*batch width"], tuple[Array, ...]]:
    def step(state: _State, inputs: tuple[Array, Array]) -> tuple[_State, tuple[Array, ...]]:
        (hidden, cell), (x, present) = state, inputs
        if hidden.shape[-1] == len(kernel):  # it has spare units
            both = hidden + _pad_last(x, len(kernel) - x.shape[-1], 0)
        else:
            both = jnp.concatenate([hidden, x], axis=-1)
        product = both @ kernel
        return _advance(product, cell, bias, present), (both, product, cell)

    zeros = jnp.zeros((*x.shape[1:-1], len(bias) // 4), jnp.float32)
    first = zeros.astype(kernel.dtype), zeros
    (_, cell), by_step = jax.lax.scan(step, first, (x, present), unroll=unroll)
    return cell, (x, kernel, bias, present, *by_step)


def _backward(
    unroll: int, saved: tuple[Array, ...], gradient: Float[Array, "*batch width"]
) -> tuple[_ByStep, _Kernel, _Bias, None]:
    """JAX's own rule would add to the weights' gradients at every step. Here that is done once."""
    x, kernel, bias, present, both, products, cells = saved
    recurrent = kernel[: gradient.shape[-1]]

    def step(gradients: _State, inputs: tuple[Array, ...]) -> tuple[_State, Array]:
        product, cell, present = inputs
        _, back = jax.vjp(lambda p, c: _advance(p, c, bias, present), product, cell)
        of_product, of_cell = back(gradients)
        return (jnp.inner(of_product, recurrent), of_cell), of_product

    last, inputs = (jnp.zeros_like(gradient, kernel.dtype), gradient), (products, cells, present)
    _, of_products = jax.lax.scan(step, last, inputs, reverse=True, unroll=unroll)
    rows = of_products.reshape(-1, len(bias))
    of_x = jnp.inner(of_products, kernel[-x.shape[-1] :])
    return of_x, both.reshape(len(rows), -1).T @ rows, rows.sum(0, jnp.float32), None


_last_cell = jax.custom_vjp(lambda *given: _forward(*given)[0], nondiff_argnums=(4,))
_last_cell.defvjp(_forward, _backward)


class LSTM(nnx.Module):
    """Gives only its last cell state, which is what VC-CSA's grounding takes."""

    unroll: int = 1

    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.width = width
        std = (3 * width) ** -0.5  # PyTorch's
        self.from_input = linear(inputs, 4 * width, init_std=std, rngs=rngs)
        self.from_hidden = linear(width, 4 * width, init_std=std, rngs=rngs)

    def start_cell_at(self, value: float) -> None:
        """Sets the bias so that, before training, the cell state settles near a small `value`."""
        self.from_input.bias = nnx.Param(jnp.repeat(jnp.array([0, 0, value, 0.0]), self.width))

    def last_cell(
        self, x: Float[Array, "*batch steps inputs"], present: Bool[Array, "*#batch steps"]
    ) -> Float[Array, "*batch width"]:
        """The cell state after each sequence's last present step."""
        # One product for both maps, since so small a product costs mostly its overhead.
        maps: tuple[Any, Any] = self.from_hidden, self.from_input
        kernel = jnp.concatenate([one.kernel[...] for one in maps])
        bias = maps[0].bias[...] + maps[1].bias[...]
        if self.unroll > 1:
            x, kernel, bias = _with_spare_units(x, kernel, bias)
        kernel = kernel.astype(self.from_input.dtype or kernel.dtype)
        x, present = jnp.moveaxis(x, -2, 0).astype(kernel.dtype), jnp.moveaxis(present, -1, 0)
        return _last_cell(x, kernel, bias, present[..., None], self.unroll)[..., : self.width]


class SequenceLSTM(nnx.Module):
    """Gives every hidden state. Its state passes unchanged over absent steps."""

    unroll: int = 1

    def __init__(self, inputs: int, width: int, max_steps: int, *, rngs: nnx.Rngs) -> None:
        self.width = width
        self.from_input = linear(inputs, 4 * width, rngs=rngs)
        self.from_hidden = linear(width, 4 * width, init_std=(3 * width) ** -0.5, rngs=rngs)
        # With zero biases it would halve its memory at each step, and see only a video's end.
        # These give its units memories from about two steps to the whole video.
        forget_bias = jnp.linspace(0, math.log(max_steps), width)
        self.from_input.bias = nnx.Param(
            jnp.concatenate([-forget_bias, forget_bias, jnp.zeros(2 * width)])
        )

    def __call__(self, x: Steps, present: Present, reverse: bool = False) -> tuple[Steps, Vectors]:
        """The hidden state at each step, and the final one."""

        def step(state: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[tuple, Array]:
            (hidden, cell), (driven, present) = state, inputs
            updated, output_gate = update_cell(driven + self.from_hidden(hidden), cell)
            hidden = jnp.where(present, jax.nn.sigmoid(output_gate) * jnp.tanh(updated), hidden)
            return (hidden, jnp.where(present, updated, cell)), hidden

        zeros = jnp.zeros((len(x), self.width), jnp.float32)
        by_step = self.from_input(x.swapaxes(0, 1)), present.T[..., None]
        (final, _), states = jax.lax.scan(
            step, (zeros, zeros), by_step, reverse=reverse, unroll=self.unroll
        )
        return states.swapaxes(0, 1), final


class BiLSTM(nnx.Module):
    def __init__(self, inputs: int, width: int, max_steps: int, *, rngs: nnx.Rngs) -> None:
        self.forward = SequenceLSTM(inputs, width, max_steps, rngs=rngs)
        self.backward = SequenceLSTM(inputs, width, max_steps, rngs=rngs)

    def __call__(self, x: Steps, present: Present) -> tuple[Steps, Vectors]:
        """As `SequenceLSTM`, with the two directions side by side."""
        states, finals = zip(self.forward(x, present), self.backward(x, present, True), strict=True)
        return jnp.concatenate(states, axis=-1), jnp.concatenate(finals, axis=-1)
