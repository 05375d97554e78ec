"""What the baselines of Table 3 share: their basic settings, and LSTMs over a video's steps."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from csmv_jax.heads import VideoSettings
from videotext.layers.attention import linear
from videotext.layers.lstm import gated
from videotext.settings import require

NORM_EPSILON = 1e-5

Steps = Float[Array, "comments longest _"]
Present = Bool[Array, "comments longest"]
Vectors = Float[Array, "comments _"]


@dataclasses.dataclass(frozen=True)
class BaselineSettings(VideoSettings):
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        rule = "true: only VC-CSA can let padding in"
        require(self.mask_padding, "model.mask_padding", self.mask_padding, rule)


class VideoLSTM(nnx.Module):
    """An LSTM with PyTorch's gates, whose state passes unchanged over absent steps."""

    def __init__(self, inputs: int, width: int, max_steps: int, *, rngs: nnx.Rngs) -> None:
        self.width = width
        self.from_input = linear(inputs, 4 * width, rngs=rngs)
        self.from_hidden = linear(width, 4 * width, init_std=(3 * width) ** -0.5, rngs=rngs)
        # With zero biases it would halve its memory at each step, and see only a video's end.
        # These give its units memories from about two steps to the whole video.
        keep = jnp.linspace(0, math.log(max_steps), width)
        self.from_input.bias = nnx.Param(jnp.concatenate([-keep, keep, jnp.zeros(2 * width)]))

    def __call__(self, x: Steps, present: Present, reverse: bool = False) -> tuple[Steps, Vectors]:
        """The hidden state at each step, and the final one."""

        def step(state: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[tuple, Array]:
            (hidden, cell), (driven, present) = state, inputs
            updated, show = gated(driven + self.from_hidden(hidden), cell)
            hidden = jnp.where(present, jax.nn.sigmoid(show) * jnp.tanh(updated), hidden)
            return (hidden, jnp.where(present, updated, cell)), hidden

        zeros = jnp.zeros((len(x), self.width), jnp.float32)
        by_step = self.from_input(x.swapaxes(0, 1)), present.T[..., None]
        (final, _), states = jax.lax.scan(step, (zeros, zeros), by_step, reverse=reverse)
        return states.swapaxes(0, 1), final


class BiLSTM(nnx.Module):
    def __init__(self, inputs: int, width: int, max_steps: int, *, rngs: nnx.Rngs) -> None:
        self.forward = VideoLSTM(inputs, width, max_steps, rngs=rngs)
        self.backward = VideoLSTM(inputs, width, max_steps, rngs=rngs)

    def __call__(self, x: Steps, present: Present) -> tuple[Steps, Vectors]:
        """As `VideoLSTM`, with the two directions side by side."""
        states, finals = zip(self.forward(x, present), self.backward(x, present, True), strict=True)
        return jnp.concatenate(states, axis=-1), jnp.concatenate(finals, axis=-1)
