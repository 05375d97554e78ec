"""Multi-head attention."""

from collections.abc import Sequence
from typing import Any

import einops
import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from videotext.layers.dropout import NO_DROPOUT, Dropout

Heads = Float[Array, "*batch heads length head_width"]
Mask = Bool[Array, "*#batch #queries keys"]

# Finite, so that a row of nothing but padding gives numbers and not NaN.
MASKED = -1e30
FUSED_HEAD_WIDTHS = range(8, 129, 8)


def masked_softmax(
    scores: Float[Array, "*shape"], mask: Bool[Array, "*#shape"] | None, axis: int = -1
) -> Float[Array, "*shape"]:
    """Softmax in float32 over the positions where `mask` is true."""
    scores = scores.astype(jnp.float32)
    return jax.nn.softmax(scores if mask is None else jnp.where(mask, scores, MASKED), axis)


def linear(
    inputs: int, outputs: int, *, rngs: nnx.Rngs, init_std: float | None = None
) -> nnx.Linear:
    """A linear map that starts normal with `init_std`, as BERT's do, or scaled by its fan-in."""
    init = nnx.initializers.normal(init_std or inputs**-0.5)
    return nnx.Linear(inputs, outputs, kernel_init=init, rngs=rngs)


def fold_keys(
    queries: Float[Array, "*batch width"], key: nnx.Linear, heads: int
) -> Float[Array, "*batch heads inputs"]:
    """Scaled queries that score `key`'s inputs directly, which saves projecting many of them.

    The key's bias adds the same to all of a query's scores, so softmax does not need it.
    """
    queries = einops.rearrange(queries, "... (h d) -> ... h d", h=heads)
    kernel = einops.rearrange(key.kernel[...], "e (h d) -> e h d", h=heads).astype(queries.dtype)
    return jnp.einsum("...hd,ehd->...he", queries * queries.shape[-1] ** -0.5, kernel)


def key_scores(
    x: Float[Array, "keys inputs"],
    key: nnx.Linear,
    queries: Float[Array, "queries width"],
    heads: int,
) -> Float[Array, "keys queries heads"]:
    """The scores of `key(x)` before softmax, with `key` applied on whichever side costs less."""
    if len(queries) * heads <= key.out_features:
        return jnp.einsum("ke,qhe->kqh", x, fold_keys(queries, key, heads))
    keys, queries = (einops.rearrange(a, "n (h d) -> n h d", h=heads) for a in (key(x), queries))
    return jnp.einsum("khd,qhd->kqh", keys, queries * queries.shape[-1] ** -0.5)


@jax.custom_vjp
def _scores(queries: Heads, keys: Heads) -> Float[Array, "*batch heads queries keys"]:
    return jnp.einsum("...qd,...kd->...qk", queries, keys, preferred_element_type=jnp.float32)


def _scores_backward(saved: tuple[Heads, Heads], gradient: Array) -> tuple[Heads, Heads]:
    """In the inputs' precision. JAX's own rule would multiply in float32, off the tensor cores."""
    scores, back = jax.vjp(lambda q, k: jnp.einsum("...qd,...kd->...qk", q, k), *saved)
    return back(gradient.astype(scores.dtype))


_scores.defvjp(lambda *given: (_scores(*given), given), _scores_backward)


def fused_attention(
    queries: Heads, keys: Heads, values: Heads, mask: Mask | None, implementation: Any
) -> Float[Array, "*batch queries width"]:
    """`jax.nn.dot_product_attention`, in the form that cuDNN takes under `vmap` and `grad`."""
    *batch, heads, length, _ = queries.shape
    full = None
    if mask is not None:
        full = jnp.broadcast_to(mask[..., None, :, :], (*batch, heads, length, keys.shape[-2]))
        full = full.reshape(-1, *full.shape[-3:])
        full = jnp.pad(full, [(0, 0), (0, 0), (0, length % 2), (0, keys.shape[-2] % 2)])

    def arranged(x: Heads) -> Float[Array, "rows length heads head_width"]:
        x = einops.rearrange(x, "... h n d -> (...) n h d")
        # With a mask, cuDNN trains on even lengths only.
        odd = 0 if mask is None else x.shape[1] % 2
        return jnp.pad(x, [(0, 0), (0, odd), (0, 0), (0, 0)])

    inputs = arranged(queries), arranged(keys), arranged(values)
    mixed = jax.nn.dot_product_attention(*inputs, mask=full, implementation=implementation)
    return mixed[:, :length].reshape(*batch, length, -1)


class Attention(nnx.Module):
    """Self-attention. `keys_values` and `attend` are its halves, for callers that cache."""

    fused: str | None = None
    """An `implementation` of `jax.nn.dot_product_attention`, for use where there is no dropout."""

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        dropout_rate: float = 0.0,
        init_std: float | None = None,
        rngs: nnx.Rngs,
    ) -> None:
        self.heads = heads
        self.dropout_rate = dropout_rate
        self.query = linear(width, width, init_std=init_std, rngs=rngs)
        self.key = linear(width, width, init_std=init_std, rngs=rngs)
        self.value = linear(width, width, init_std=init_std, rngs=rngs)
        self.output = linear(width, width, init_std=init_std, rngs=rngs)

    def split_heads(self, x: Float[Array, "*batch length width"]) -> Heads:
        return einops.rearrange(x, "... n (h d) -> ... h n d", h=self.heads)

    def keys_values(self, x: Float[Array, "*batch keys width"]) -> tuple[Heads, Heads]:
        return self.split_heads(self.key(x)), self.split_heads(self.value(x))

    def attend(
        self,
        x: Float[Array, "*batch queries width"],
        keys: Heads,
        values: Heads,
        mask: Mask | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "*batch queries width"]:
        return self.output(self.mix(self.query(x), keys, values, mask, dropout))

    def mix(
        self,
        projected: Float[Array, "*batch queries width"],
        keys: Heads,
        values: Heads,
        mask: Mask | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "*batch queries width"]:
        """`attend` between its two linear maps, for callers that apply those to unpadded tokens."""
        drops = self.dropout_rate and dropout.is_on
        if self.fused and not drops and keys.shape[-1] in FUSED_HEAD_WIDTHS:
            return fused_attention(self.split_heads(projected), keys, values, mask, self.fused)
        queries = self.split_heads(projected) * keys.shape[-1] ** -0.5
        weights = masked_softmax(
            _scores(queries, keys), None if mask is None else mask[..., None, :, :]
        )
        weights = dropout(weights, self.dropout_rate).astype(values.dtype)
        return einops.rearrange(weights @ values, "... h n d -> ... n (h d)")

    def attend_with_few_queries(
        self,
        x: Float[Array, "#batch queries width"],
        sources: Sequence[tuple[Float[Array, "keys width"], Bool[Array, "batch keys"]]],
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "batch queries width"]:
        """Attends to what the masks pick from sources that the batch shares, projecting neither
        keys nor values: both projections move to the side of the queries."""
        queries = fold_keys(self.query(x), self.key, self.heads)
        inputs = jnp.concatenate([source for source, _ in sources]).astype(queries.dtype)
        mask = jnp.concatenate([mask for _, mask in sources], axis=-1)[:, None, None, :]
        scores = jnp.einsum("bqhe,ke->bqhk", queries, inputs, preferred_element_type=jnp.float32)
        weights = dropout(masked_softmax(scores, mask), self.dropout_rate).astype(inputs.dtype)
        assert self.value.bias is not None
        kernel, bias = (
            einops.rearrange(part[...], "... (h d) -> ... h d", h=self.heads).astype(inputs.dtype)
            for part in (self.value.kernel, self.value.bias)
        )
        values = jnp.einsum("bqhe,ehd->bqhd", weights @ inputs, kernel)
        values += weights.sum(-1, keepdims=True) * bias
        return self.output(einops.rearrange(values, "b q h d -> b q (h d)"))

    def __call__(
        self,
        x: Float[Array, "*batch length width"],
        mask: Mask | None = None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "*batch length width"]:
        return self.attend(x, *self.keys_values(x), mask, dropout)
