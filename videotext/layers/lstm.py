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


def update_cell(
    gates: Float[Array, "*batch 4*width"], cell: Float[Array, "*batch width"]
) -> tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]:
    """One step: the new cell state, and the output gate before its sigmoid."""
    input_gate, forget_gate, candidate, output_gate = jnp.split(gates.astype(jnp.float32), 4, -1)
    kept = jax.nn.sigmoid(forget_gate) * cell
    return kept + jax.nn.sigmoid(input_gate) * jnp.tanh(candidate), output_gate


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
        maps: tuple[Any, Any] = self.from_input, self.from_hidden
        kernel = jnp.concatenate([one.kernel[...] for one in maps], dtype=self.from_input.dtype)
        bias = sum(one.bias[...] for one in maps)

        def step(state: _State, inputs: tuple[Array, Array]) -> tuple[_State, None]:
            (hidden, cell), (x, present) = state, inputs
            both = jnp.concatenate([x, hidden], axis=-1, dtype=kernel.dtype)
            updated, output_gate = update_cell(both @ kernel + bias, cell)
            cell = jnp.where(present[..., None], updated, cell)
            return (jax.nn.sigmoid(output_gate) * jnp.tanh(cell), cell), None

        zeros = jnp.zeros((*x.shape[:-2], self.width), jnp.float32)
        by_step = jnp.moveaxis(x, -2, 0), jnp.moveaxis(present, -1, 0)
        (_, cell), _ = jax.lax.scan(step, (zeros, zeros), by_step, unroll=self.unroll)
        return cell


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
