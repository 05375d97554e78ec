"""Rows of different lengths stored without padding, and transformer blocks over them.

A video has 57 text tracks on average and up to 200, so padded rows would be mostly padding. Here
the linear maps, which are nearly all of the work, see real tokens; only the softmax sees rows.
"""

import dataclasses
import functools

import einops
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from videotext.layers.attention import Heads
from videotext.layers.dropout import Dropout
from videotext.layers.transformer import EncoderBlock, Transformer

PADDING = -1
"""An index or an owner that stands for nothing."""

Flat = Float[Array, "slots width"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Ragged:
    """Rows of different lengths, whose tokens lie along one axis."""

    values: Flat
    slots: Int[Array, "rows length"]
    """Where in `values` each token of each row is, or PADDING."""

    @classmethod
    def from_rows(
        cls, x: Float[Array, "rows length width"], mask: Bool[Array, "rows length"] | None = None
    ) -> "Ragged":
        rows, length, _ = x.shape
        slots = jnp.arange(rows * length).reshape(rows, length)
        values = einops.rearrange(x, "rows length width -> (rows length) width")
        return cls(values, slots if mask is None else jnp.where(mask, slots, PADDING))

    @classmethod
    def concatenate(cls, *parts: "Ragged") -> "Ragged":
        """Each row of the first part, followed by the same row of the others."""
        slots, start = [], 0
        for part in parts:
            slots.append(jnp.where(part.mask, part.slots + start, PADDING))
            start += len(part.values)
        return cls(jnp.concatenate([part.values for part in parts]), jnp.concatenate(slots, axis=1))

    @property
    def mask(self) -> Bool[Array, "rows length"]:
        return self.slots != PADDING

    def holding(self, values: Flat) -> "Ragged":
        """The same rows with other values."""
        return Ragged(values, self.slots)

    def padded(self) -> Float[Array, "rows length width"]:
        places = _places(self.slots, len(self.values))
        x = _move(self.values, self.slots.ravel(), places)
        return einops.rearrange(x, "(rows length) width -> rows length width", rows=len(self.slots))

    def unpadded(self, x: Float[Array, "rows length width"]) -> Flat:
        """The inverse of `padded`."""
        flat = einops.rearrange(x, "rows length width -> (rows length) width")
        return _move(flat, _places(self.slots, len(self.values)), self.slots.ravel())


def positions(slots: Int[Array, "rows length"], count: int) -> Int[Array, " count"]:
    """For each of `count` slots, its token's position in its row."""
    return _places(slots, count).clip(0) % slots.shape[1]


def keys_values(block: EncoderBlock, x: Ragged) -> tuple[Heads, Heads]:
    """The block's keys and values of `x`, as padded rows."""
    attention = block.attention
    keys, values = (x.holding(f(x.values)).padded() for f in (attention.key, attention.value))
    return attention.split_heads(keys), attention.split_heads(values)


def apply_block(
    block: EncoderBlock,
    x: Ragged,
    keys: Heads,
    values: Heads,
    key_mask: Bool[Array, "rows keys"],
    dropout: Dropout,
) -> Flat:
    """The block's output for the tokens of `x`, each of which attends to its row's keys."""
    attention = block.attention
    queries = x.holding(attention.query(x.values)).padded()
    mixed = attention.mix(queries, keys, values, key_mask[:, None], dropout)
    return block.after_attention(x.values, attention.output(x.unpadded(mixed)), dropout)


def transform(transformer: Transformer, x: Ragged, dropout: Dropout) -> Ragged:
    """`transformer(x.padded(), x.mask)`, without the work on padding."""

    def layer(block: EncoderBlock, values: Flat, dropout: Dropout) -> Flat:
        tokens = x.holding(values)
        return apply_block(block, tokens, *keys_values(block, tokens), x.mask, dropout)

    values = x.values
    for block in transformer.blocks:
        values = transformer.run_block(functools.partial(layer, block), values, dropout=dropout)
    return x.holding(values)


def _places(slots: Int[Array, "rows length"], count: int) -> Int[Array, " count"]:
    """The inverse of `slots`: for each slot, its index in the flattened rows, or PADDING."""
    places = jnp.full(count, PADDING).at[slots.ravel()]
    return places.set(jnp.arange(slots.size), mode="drop", wrap_negative_indices=False)


@jax.custom_vjp
def _move(
    x: Float[Array, "old width"], sources: Int[Array, " new"], targets: Int[Array, " old"]
) -> Float[Array, "new width"]:
    """`x[sources]`. As no row is taken twice, the gradient is a gather too, not a slow scatter."""
    return jnp.where(sources[:, None] == PADDING, 0, jnp.take(x, sources, axis=0, mode="clip"))


_move.defvjp(
    lambda x, sources, targets: (_move(x, sources, targets), (sources, targets)),
    lambda indices, gradient: (_move(gradient, *indices[::-1]), None, None),
)
