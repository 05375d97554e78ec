"""TBJE: Transformer-Based Joint Encoding (Delbrouck et al., 2020), with video in audio's place."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from csmv_jax.data.packs import Pack, Text
from csmv_jax.models.base import NORM_EPSILON, BaselineSettings, Heads, encoder_block
from videotext.layers.attention import Attention, Mask, linear, masked_softmax
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.lstm import Present, Steps, Vectors
from videotext.layers.transformer import Rematerialisable, Tokens, layer_norm
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.settings import require, require_at_least


@dataclasses.dataclass(frozen=True)
class Settings(BaselineSettings):
    max_tokens: int = 60
    blocks: int = 4  # transformer blocks for the text, and as many for the video
    width: int = 512  # of those blocks
    heads: int = 8  # of their attention
    mlp_width: int = 2048  # of their feed-forward layers, and of the glimpses

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "blocks", "width", "heads", "mlp_width")
        require(self.width % self.heads == 0, "model.heads", self.heads, "a divisor of model.width")


class Glimpses(nnx.Module):
    """Soft attentions over a sequence, each of which pools it into one vector."""

    def __init__(self, settings: Settings, count: int, *, rngs: nnx.Rngs) -> None:
        self.hidden = linear(settings.width, settings.mlp_width, rngs=rngs)
        self.scores = linear(settings.mlp_width, count, rngs=rngs)

    def __call__(
        self, x: Float[Array, "rows length width"], which: Int[Array, "#rows wanted"], mask: Mask
    ) -> Float[Array, "rows wanted width"]:
        """The glimpses numbered `which`, each over the part of its row that `mask` gives it."""
        scores = self.scores(jax.nn.relu(self.hidden(x))).swapaxes(1, 2)
        return masked_softmax(jnp.take_along_axis(scores, which[..., None], axis=1), mask) @ x


class GlimpseLayer(nnx.Module):
    """Between blocks: there are as many glimpses as positions, and position i gains the i-th."""

    def __init__(self, settings: Settings, positions: int, *, rngs: nnx.Rngs) -> None:
        self.dropout_rate = settings.dropout
        self.glimpses = Glimpses(settings, positions, rngs=rngs)
        self.norm = layer_norm(settings.width, NORM_EPSILON, rngs=rngs)

    def __call__(
        self, x: Tokens, positions: Int[Array, "#rows length"], mask: Mask, dropout: Dropout
    ) -> Tokens:
        return self.norm(x + dropout(self.glimpses(x, positions, mask), self.dropout_rate))


class GuidedBlock(nnx.Module):
    """The video attends to itself, then takes its keys and values from the comment."""

    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        self.dropout_rate = rate = settings.dropout
        self.attention = Attention(settings.width, settings.heads, dropout_rate=rate, rngs=rngs)
        self.norm = layer_norm(settings.width, NORM_EPSILON, rngs=rngs)
        self.guided = encoder_block(settings, rngs)

    def __call__(
        self, y: Steps, present: Present, x: Tokens, text: Text, dropout: Dropout
    ) -> Steps:
        y = self.norm(y + dropout(self.attention(y, present[:, None], dropout), self.dropout_rate))
        keys, values = (part[text.row] for part in self.guided.attention.keys_values(x))
        guide = self.guided.attention.attend(y, keys, values, text.own_columns()[:, None], dropout)
        return self.guided.after_attention(y, guide, dropout)


class Summary(nnx.Module):
    """After the last block: one glimpse of a stream, mapped to twice its width."""

    def __init__(self, settings: Settings, *, rngs: nnx.Rngs) -> None:
        self.glimpse = Glimpses(settings, 1, rngs=rngs)
        self.output = linear(settings.width, 2 * settings.width, rngs=rngs)

    def __call__(self, x: Steps, present: Present) -> Vectors:
        return self.output(self.glimpse(x, jnp.zeros((1, 1), int), present[:, None])[:, 0])


class Model(Rematerialisable):
    def __init__(
        self, settings: Settings, text: TextEncoderSettings, feature_width: int, *, rngs: nnx.Rngs
    ) -> None:
        def glimpse_layers(positions: int) -> nnx.List:
            between = range(settings.blocks - 1)
            return nnx.List(GlimpseLayer(settings, positions, rngs=rngs) for _ in between)

        self.text_encoder = TextEncoder(text, rngs=rngs)
        self.text_input = linear(text.width, settings.width, rngs=rngs)
        self.video_input = linear(feature_width, settings.width, rngs=rngs)
        self.text_blocks = nnx.List(encoder_block(settings, rngs) for _ in range(settings.blocks))
        self.video_blocks = nnx.List(GuidedBlock(settings, rngs=rngs) for _ in self.text_blocks)
        self.text_glimpses = glimpse_layers(settings.max_tokens)
        self.video_glimpses = glimpse_layers(settings.max_steps)
        self.text_summary = Summary(settings, rngs=rngs)
        self.video_summary = Summary(settings, rngs=rngs)
        self.norm = layer_norm(2 * settings.width, NORM_EPSILON, rngs=rngs)
        self.heads = Heads(2 * settings.width, rngs=rngs)

    def __call__(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> dict[str, Array]:
        text, video = pack.text, pack.video
        assert video is not None
        mask = text.attention_mask()
        x = self.text_input(self.text_encoder(text.ids, text.positions, mask, dropout))
        y, present = video.by_comment(self.video_input(video.features))
        steps = jnp.arange(y.shape[1])[None]
        for index, text_block in enumerate(self.text_blocks):
            y += self.run_block(self.video_blocks[index], y, present, x, text, dropout=dropout)
            x += self.run_block(text_block, x, mask, dropout=dropout)
            if index < len(self.text_glimpses):
                x = self.text_glimpses[index](x, text.positions, mask, dropout)
                y = self.video_glimpses[index](y, steps, present[:, None], dropout)
        s = self.text_summary(x[text.row], text.own_columns()) + self.video_summary(y, present)
        pooled = self.norm(s)
        return self.heads(pooled) | {"pooled": pooled}
