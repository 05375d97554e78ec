"""The Llama decoder. It takes a few tokens at a time, and keeps their keys and values."""

import functools

import einops
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from videotext.layers.attention import masked_softmax
from videotext.pretrained.smolvlm import programs
from videotext.pretrained.smolvlm.settings import DecoderSettings
from videotext.pretrained.weights import in_full_float32

Tokens = Float[Array, "tokens width"]
Slots = Float[Array, "groups slots head_width"]
Memory = tuple[Slots, Slots]
"""One layer's keys and values. The decoder writes in place, which uses the old arrays up."""


def rotate(
    x: Float[Array, "*heads tokens head_width"], positions: Int[Array, " tokens"], theta: float
) -> Float[Array, "*heads tokens head_width"]:
    """Rotary position embedding, which pairs each half of a head with the other."""
    first, second = jnp.split(x, 2, axis=-1)
    half = first.shape[-1]
    angles = positions[:, None] * theta ** -(np.arange(half) / half)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _linear(inputs: int, outputs: int, rngs: nnx.Rngs) -> nnx.Linear:
    return nnx.Linear(inputs, outputs, use_bias=False, rngs=rngs)


class DecoderBlock(nnx.Module):
    def __init__(self, settings: DecoderSettings, *, rngs: nnx.Rngs) -> None:
        width, head = settings.hidden_size, settings.head_dim
        self.settings = settings
        self.attention_norm = nnx.RMSNorm(width, epsilon=settings.rms_norm_eps, rngs=rngs)
        self.query = _linear(width, settings.num_attention_heads * head, rngs)
        self.key = _linear(width, settings.num_key_value_heads * head, rngs)
        self.value = _linear(width, settings.num_key_value_heads * head, rngs)
        self.output = _linear(settings.num_attention_heads * head, width, rngs)
        self.mlp_norm = nnx.RMSNorm(width, epsilon=settings.rms_norm_eps, rngs=rngs)
        self.gate = _linear(width, settings.intermediate_size, rngs)
        self.expand = _linear(width, settings.intermediate_size, rngs)
        self.contract = _linear(settings.intermediate_size, width, rngs)

    @functools.partial(jax.jit, donate_argnames="memory")  # One program serves every layer.
    def __call__(
        self,
        x: Tokens,
        positions: Int[Array, " tokens"],
        mask: Bool[Array, "tokens slots"],
        memory: Memory,
        first_slot: int | Int[Array, ""],
    ) -> tuple[Tokens, Memory]:
        """Grouped-query attention to the memory, which gains these tokens, then SwiGLU."""
        theta, normed = self.settings.rope_theta, self.attention_norm(x)
        sizes = {"g": self.settings.num_key_value_heads, "d": self.settings.head_dim}
        queries = einops.rearrange(self.query(normed), "n (g h d) -> g h n d", **sizes)
        keys = einops.rearrange(self.key(normed), "n (g d) -> g n d", **sizes)
        values = einops.rearrange(self.value(normed), "n (g d) -> g n d", **sizes)
        queries, keys = rotate(queries, positions, theta), rotate(keys, positions, theta)
        keys = jax.lax.dynamic_update_slice_in_dim(memory[0], keys, first_slot, axis=1)
        values = jax.lax.dynamic_update_slice_in_dim(memory[1], values, first_slot, axis=1)
        scores = jnp.einsum("ghnd,gsd->ghns", queries * sizes["d"] ** -0.5, keys)
        mixed = jnp.einsum("ghns,gsd->ghnd", masked_softmax(scores, mask), values)
        x = x + self.output(einops.rearrange(mixed, "g h n d -> n (g h d)"))
        normed = self.mlp_norm(x)
        x = x + self.contract(jax.nn.silu(self.gate(normed)) * self.expand(normed))
        return x, (keys, values)


class Head(nnx.Module):
    def __init__(self, settings: DecoderSettings, *, rngs: nnx.Rngs) -> None:
        self.norm = nnx.RMSNorm(settings.hidden_size, epsilon=settings.rms_norm_eps, rngs=rngs)
        self.vocabulary = _linear(settings.hidden_size, settings.vocab_size, rngs)

    @jax.jit
    @in_full_float32
    def __call__(self, x: Tokens) -> Float[Array, "tokens vocabulary"]:
        """Log-probabilities of the next token."""
        return jax.nn.log_softmax(self.vocabulary(self.norm(x)))


class Decoder(nnx.Module):
    def __init__(self, settings: DecoderSettings, *, rngs: nnx.Rngs) -> None:
        self.settings = settings
        self.words = nnx.Embed(settings.vocab_size, settings.hidden_size, rngs=rngs)
        self.blocks = nnx.List(
            [DecoderBlock(settings, rngs=rngs) for _ in range(settings.num_hidden_layers)]
        )
        self.head = Head(settings, rngs=rngs)

    def empty_memory(self, slots: int) -> list[Memory]:
        empty = jnp.zeros((self.settings.num_key_value_heads, slots, self.settings.head_dim))
        return [(empty, empty)] * len(self.blocks)

    @programs.whole
    def __call__(
        self,
        x: Tokens,
        positions: Int[Array, " tokens"],
        mask: Bool[Array, "tokens slots"],
        memories: list[Memory],
        first_slot: int | Int[Array, ""],
    ) -> tuple[Tokens, list[Memory]]:
        extended = []
        for block, memory in zip(self.blocks, memories, strict=True):
            x, memory = block(x, positions, mask, memory, first_slot)
            extended.append(memory)
        return x, extended

    @programs.whole
    def greedy(
        self, last: Float[Array, "1 width"], memories: list[Memory], start: int, stop: int, end: int
    ) -> tuple[Int[Array, " slots"], Int[Array, ""], list[Memory]]:
        """Chooses the tokens of the slots from `start` to `stop`, or to the token `end`.

        It returns each slot's token, the slot at which it stopped, and the memories.
        """

        def read(state: tuple[Array, Array, list[Memory]]) -> tuple[Array, Array, list[Memory]]:
            ids, at, memories = state
            x, memories = self(*_token_at(self.words, ids, at), memories, at)
            return *_choose_next(self.head, x, ids, at), memories

        blank = np.zeros(memories[0][0].shape[1], np.int32)
        ids, at = _choose_next(self.head, last, blank, jnp.int32(start - 1))
        first = (ids, at, memories)
        return programs.while_loop(lambda now: _goes_on(*now[:2], stop, end), read, first)


@jax.jit
def _token_at(words: nnx.Embed, ids: Array, at: Array) -> tuple[Tokens, Array, Array]:
    """A slot's embedding, its position, and the slots that it sees."""
    return words(ids[at, None]), at[None], jnp.arange(len(ids))[None] <= at


@jax.jit
def _choose_next(head: Head, x: Tokens, ids: Array, at: Array) -> tuple[Array, Array]:
    return ids.at[at + 1].set(head(x)[0].argmax()), at + 1


@jax.jit
def _goes_on(ids: Array, at: Array, stop: int, end: int) -> Array:
    return (at < stop) & (ids[at] != end)
