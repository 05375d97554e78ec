"""CubeMLP (Sun et al., ACM Multimedia 2022): MLPs along length, modality and channel."""

import dataclasses
import itertools

import einops
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from csmv_jax.data.packs import Pack
from csmv_jax.models.base import NORM_EPSILON, BaselineSettings, Heads
from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.lstm import BiLSTM, Present, Steps
from videotext.layers.transformer import gelu, layer_norm
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require, require_at_least

Cube = Float[Array, "comments length modalities channels"]
LENGTH, MODALITY, CHANNEL = 1, 2, 3


@dataclasses.dataclass(frozen=True)
class Settings(BaselineSettings):
    length: int = 100  # the text and the video are resampled to this many steps
    width: int = 128  # the channels of the first cube
    block_lengths: tuple[int, ...] = (50, 10)  # the length axis after each block
    block_modalities: tuple[int, ...] = (3, 3)  # the modality axis after each block
    block_widths: tuple[int, ...] = (128, 32)  # the channel axis after each block

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "length", "width")
        for name in ("block_lengths", "block_modalities", "block_widths"):
            sizes = getattr(self, name)
            whole = all(isinstance(size, int) and size >= 1 for size in sizes)
            rule = "a size of 1 or more for each block, as many as model.block_lengths has"
            require(whole and len(sizes) == len(self.block_lengths), f"model.{name}", sizes, rule)


def resample(x: Steps, present: Present, length: int) -> Float[Array, "comments length width"]:
    """Cuts each comment's present steps into `length` equal spans, and averages over each."""
    count = jnp.maximum(present.sum(-1), 1)[:, None, None]
    # In units that make both whole: a step is `length` long, and a span `count`.
    step_end = jnp.cumsum(present, axis=-1)[:, None] * length
    span_end = jnp.arange(1, length + 1)[:, None] * count
    overlap = jnp.minimum(step_end, span_end) - jnp.maximum(step_end - length, span_end - count)
    return (jnp.maximum(overlap, 0) * present[:, None] / count) @ x


class AxisMLP(nnx.Module):
    """A residual MLP along one axis of the cube, shared by the other two. It may resize it."""

    def __init__(
        self, axis: int, inputs: int, outputs: int, dropout_rate: float, *, rngs: nnx.Rngs
    ) -> None:
        self.axis, self.dropout_rate = axis, dropout_rate
        # Normalising two modalities would leave nothing but which of them is larger.
        self.norm = None if axis == MODALITY else layer_norm(inputs, NORM_EPSILON, rngs=rngs)
        self.hidden = linear(inputs, outputs, rngs=rngs)
        self.output = linear(outputs, outputs, rngs=rngs)
        self.residual = nnx.Linear(inputs, outputs, use_bias=False, rngs=rngs)

    def __call__(self, x: Cube, dropout: Dropout = NO_DROPOUT) -> Cube:
        x = jnp.moveaxis(x, self.axis, -1)
        update = self.output(gelu(self.hidden(x if self.norm is None else self.norm(x))))
        return jnp.moveaxis(self.residual(x) + dropout(update, self.dropout_rate), -1, self.axis)


class Model(nnx.Module):
    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        self.settings = settings
        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.text_input = linear(text.width, settings.width, rngs=rngs)
        self.video_lstm = BiLSTM(feature_width, settings.width, settings.max_steps, rngs=rngs)
        self.video_norm = layer_norm(settings.width, NORM_EPSILON, rngs=rngs)
        blocks = settings.block_lengths, settings.block_modalities, settings.block_widths
        cubes = [(settings.length, 2, settings.width), *zip(*blocks, strict=True)]
        self.mixers = nnx.List(
            AxisMLP(axis, inputs, outputs, settings.dropout, rngs=rngs)
            for sizes in itertools.pairwise(cubes)
            for axis, inputs, outputs in zip((LENGTH, MODALITY, CHANNEL), *sizes, strict=True)
        )
        _, modalities, channels = cubes[-1]
        self.heads = Heads(modalities * channels, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text, video, length = pack.text, pack.video, self.settings.length
        assert video is not None
        t = self.text_encoder(text.ids, text.positions, text.attention_mask(), dropout)
        t = resample(self.text_input(t)[text.row], text.own_columns(), length)
        steps, present = video.by_comment(video.features)
        forward, backward = jnp.split(self.video_lstm(steps, present)[0], 2, axis=-1)
        v = resample(jax.nn.relu(self.video_norm(forward + backward)), present, length)
        cube = dropout(jnp.stack([t, v], axis=MODALITY), self.settings.dropout)
        for mixer in self.mixers:
            cube = mixer(cube, dropout)
        pooled = einops.reduce(cube, "comments l m c -> comments (m c)", "mean")
        return self.heads(pooled) | {"pooled": pooled}
