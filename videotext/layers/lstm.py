"""An LSTM with PyTorch's gates (input, forget, cell, output) and a cell state in float32."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from videotext.layers.attention import linear

_State = tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]


def gated(
    gates: Float[Array, "*batch 4*width"], cell: Float[Array, "*batch width"]
) -> tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]:
    """One step: the new cell state, and the output gate before its sigmoid."""
    admit, keep, candidate, show = jnp.split(gates.astype(jnp.float32), 4, axis=-1)
    return jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate), show


class LSTM(nnx.Module):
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
        """The cell state after each sequence's last present step. All run in one scan."""

        def step(state: _State, inputs: tuple[Array, Array]) -> tuple[_State, None]:
            (hidden, cell), (x, present) = state, inputs
            updated, show = gated(self.from_input(x) + self.from_hidden(hidden), cell)
            cell = jnp.where(present[..., None], updated, cell)
            return (jax.nn.sigmoid(show) * jnp.tanh(cell), cell), None

        zeros = jnp.zeros((*x.shape[:-2], self.width), jnp.float32)
        by_step = jnp.moveaxis(x, -2, 0), jnp.moveaxis(present, -1, 0)
        (_, cell), _ = jax.lax.scan(step, (zeros, zeros), by_step)
        return cell
