"""BERT's post-norm encoder block, and a stack of them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from videotext.layers.attention import Attention, Mask, linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.norm import LayerNorm

Tokens = Float[Array, "*batch length width"]


@dataclasses.dataclass(frozen=True)
class TransformerSettings:
    width: int = 768
    layers: int = 12
    heads: int = 12
    mlp_width: int = 3072
    dropout: float = 0.1
    attention_dropout: float = 0.1
    norm_epsilon: float = 1e-12
    init_std: float | None = 0.02


def layer_norm(width: int, epsilon: float = 1e-12, *, rngs: nnx.Rngs) -> nnx.LayerNorm:
    # The fast variance cancels badly on pretrained encoders' few huge activations.
    return LayerNorm(width, epsilon=epsilon, use_fast_variance=False, rngs=rngs)


class Rematerialisable(nnx.Module):
    """A module whose blocks are computed again in the backward pass if `train.remat` is set."""

    remat: bool = False

    def run_block(
        self, block: Callable[..., Tokens], x: Tokens, *arguments: Any, dropout: Dropout
    ) -> Tokens:
        """`block(x, *arguments, dropout)`."""

        def run(x: Tokens, key: Array | None) -> Tokens:
            return block(x, *arguments, Dropout(key))

        return (jax.checkpoint(run) if self.remat else run)(x, dropout.next_key())


class EncoderBlock(nnx.Module):
    def __init__(self, settings: TransformerSettings, *, rngs: nnx.Rngs) -> None:
        width, std = settings.width, settings.init_std
        self.dropout_rate = settings.dropout
        self.attention = Attention(
            width, settings.heads, dropout_rate=settings.attention_dropout, init_std=std, rngs=rngs
        )
        self.attention_norm = layer_norm(width, settings.norm_epsilon, rngs=rngs)
        self.expand = linear(width, settings.mlp_width, init_std=std, rngs=rngs)
        self.contract = linear(settings.mlp_width, width, init_std=std, rngs=rngs)
        self.mlp_norm = layer_norm(width, settings.norm_epsilon, rngs=rngs)

    def after_attention(self, x: Tokens, attended: Tokens, dropout: Dropout = NO_DROPOUT) -> Tokens:
        """The residuals, norms and feed-forward, for callers that attend in a way of their own."""
        x = self.attention_norm(x + dropout(attended, self.dropout_rate))
        update = self.contract(gelu(self.expand(x)))
        return self.mlp_norm(x + dropout(update, self.dropout_rate))

    def __call__(
        self, x: Tokens, mask: Mask | None = None, dropout: Dropout = NO_DROPOUT
    ) -> Tokens:
        return self.after_attention(x, self.attention(x, mask, dropout), dropout)


def gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU, through erf: jax.nn.gelu goes through erfc, which is slower."""
    return 0.5 * x * (1 + jax.lax.erf(x * 2**-0.5))


def sinusoids(count: int, width: int) -> Float[np.ndarray, "count width"]:
    """The Transformer's fixed position encodings."""
    column = np.arange(width)
    angles = np.arange(count)[:, None] / 10_000 ** (column // 2 * 2 / width)
    return np.where(column % 2, np.cos(angles), np.sin(angles)).astype(np.float32)


class Transformer(Rematerialisable):
    def __init__(self, settings: TransformerSettings, *, rngs: nnx.Rngs) -> None:
        self.blocks = nnx.List([EncoderBlock(settings, rngs=rngs) for _ in range(settings.layers)])

    def __call__(
        self, x: Tokens, mask: Mask | None = None, dropout: Dropout = NO_DROPOUT
    ) -> Tokens:
        for block in self.blocks:
            x = self.run_block(block, x, mask, dropout=dropout)
        return x
