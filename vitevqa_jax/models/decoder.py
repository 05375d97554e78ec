"""Fusion and answer generation (sections 4.3 and 4.4), which T5-ViteVQA takes from M4C."""

import functools
import math
from typing import Any, NamedTuple

import einops
import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from videotext.layers import ragged
from videotext.layers.attention import MASKED, Heads, linear, masked_softmax
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.ragged import Flat, Ragged
from videotext.layers.transformer import EncoderBlock, Transformer, TransformerSettings, layer_norm
from vitevqa_jax.data.packs import NO_WORD, Targets
from vitevqa_jax.data.vocabulary import BEGIN, END

KeysValues = tuple[Heads, Heads]
Steps = Float[Array, "rows steps width"]

Scores = Float[Array, "rows steps classes"]

_LEAD = 6.0  # in logits: the next token starts as likely as 400 others


class Prefix(NamedTuple):
    """The question, video and OCR tokens after fusion: each layer's keys and values."""

    layers: list[KeysValues]
    mask: Bool[Array, "rows prefix"]
    ocr: Ragged
    """The OCR tokens as the last layer leaves them."""


class Fusion(Transformer):
    """The multimodal fusion transformer T_f (section 4.3), under M4C's mask.

    The question, video and OCR tokens, together the prefix, see each other and never the decoder.
    So the prefix goes through the layers once, and decoding steps attend to its keys and values.
    """

    def read(self, context: Ragged, ocr: Ragged, dropout: Dropout = NO_DROPOUT) -> Prefix:
        """Runs the prefix through every layer once."""
        tokens = Ragged.concatenate(context, ocr)

        def layer(block: EncoderBlock, x: Flat, dropout: Dropout) -> Any:
            stored = ragged.keys_values(block, tokens.holding(x))
            # Of the last layer's outputs, only the OCR tokens' are ever used.
            last = block is self.blocks[-1]
            queries = ocr.holding(x[len(context.values) :]) if last else tokens.holding(x)
            return ragged.apply_block(block, queries, *stored, tokens.mask, dropout), stored

        x, layers = tokens.values, []
        for block in self.blocks:
            x, stored = self.run_block(functools.partial(layer, block), x, dropout=dropout)
            layers.append(stored)
        return Prefix(layers, tokens.mask, ocr.holding(x))

    def all_steps(self, x: Steps, prefix: Prefix, dropout: Dropout = NO_DROPOUT) -> Steps:
        """The decoder's outputs for known inputs. Each step sees itself and earlier ones."""
        causal = jnp.tri(x.shape[1], dtype=bool)
        for block, stored in zip(self.blocks, prefix.layers, strict=True):
            own = block.attention.keys_values(x)
            x = _decoder_layer(block, x, stored, prefix.mask, own, causal, dropout)
        return x

    def empty_cache(self, prefix: Prefix, steps: int) -> list[KeysValues]:
        def empty(like: Heads) -> Heads:
            rows, heads, _, head_width = like.shape
            return jnp.zeros((rows, heads, steps, head_width), like.dtype)

        return jax.tree.map(empty, prefix.layers)

    def one_step(
        self,
        x: Float[Array, "rows 1 width"],
        step: Int[Array, ""],
        prefix: Prefix,
        cache: list[KeysValues],
    ) -> tuple[Float[Array, "rows 1 width"], list[KeysValues]]:
        """That step of `all_steps`, given the earlier steps' keys and values; and the new cache."""
        write = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=step, axis=2)
        updated = []
        for block, stored, earlier in zip(self.blocks, prefix.layers, cache, strict=True):
            own = jax.tree.map(write, earlier, block.attention.keys_values(x))
            so_far = jnp.arange(own[0].shape[2])[None] <= step
            x = _decoder_layer(block, x, stored, prefix.mask, own, so_far, NO_DROPOUT)
            updated.append(own)
        return x, updated


def _decoder_layer(
    block: EncoderBlock,
    x: Steps,
    prefix: KeysValues,
    prefix_mask: Bool[Array, "rows prefix"],
    own: KeysValues,
    own_mask: Bool[Array, "steps own"],
    dropout: Dropout,
) -> Steps:
    """One softmax over two sets of keys. Joining them would copy the prefix's at every step."""
    attention, (rows, steps, _), length = block.attention, x.shape, prefix_mask.shape[1]
    queries = attention.split_heads(attention.query(x))
    queries *= queries.shape[-1] ** -0.5
    scores = [
        jnp.einsum("rhqd,rhkd->rhqk", queries, keys, preferred_element_type=jnp.float32)
        for keys, _ in (prefix, own)
    ]
    masks = [
        einops.repeat(prefix_mask, "rows keys -> rows 1 steps keys", steps=steps),
        einops.repeat(own_mask, "steps keys -> rows 1 steps keys", rows=rows),
    ]
    weights = masked_softmax(jnp.concatenate(scores, -1), jnp.concatenate(masks, -1))
    weights = dropout(weights, attention.dropout_rate).astype(queries.dtype)
    mixed = weights[..., :length] @ prefix[1] + weights[..., length:] @ own[1]
    attended = attention.output(einops.rearrange(mixed, "rows h steps d -> rows steps (h d)"))
    return block.after_attention(x, attended, dropout)


class Encoded(NamedTuple):
    context: Ragged
    """The question's features X^q, and the video's X^v or the objects'."""
    ocr: Ragged
    """X^ocr: the tokens that an answer may copy."""


class Answers(NamedTuple):
    classes: Int[Array, "rows steps"]
    """END from the answer's end on."""
    confidence: Float[Array, " rows"]
    """The lowest probability that the model gave to any of its choices, the end included."""


class _Progress(NamedTuple):
    step: Int[Array, ""]
    previous: Int[Array, " rows"]
    cache: list[KeysValues]
    answers: Answers


class PointerDecoder(nnx.Module):
    """Writes an answer word by word, from a vocabulary or by copying OCR tokens.

    With `copies_runs`, its choices compete in a softmax, and it favours the token after the last.
    """

    def __init__(
        self,
        settings: TransformerSettings,
        vocabulary: int,
        steps: int,
        copies_runs: bool = False,
        *,
        rngs: nnx.Rngs,
    ) -> None:
        width, std, init = settings.width, settings.init_std, nnx.initializers.normal(0.02)
        self.dropout_rate = settings.dropout
        self.fusion = Fusion(settings, rngs=rngs)
        self.words = nnx.Embed(vocabulary, width, embedding_init=init, rngs=rngs)
        # Starting at the prior spares the first steps a loss that is all about absent words.
        self.word_bias = nnx.Param(jnp.full(vocabulary, -math.log(vocabulary), jnp.float32))
        self.pointer_query = linear(width, width, init_std=std, rngs=rngs)
        self.pointer_key = linear(width, width, init_std=std, rngs=rngs)
        self.word_norm = layer_norm(width, rngs=rngs)
        self.ocr_norm = layer_norm(width, rngs=rngs)
        self.positions = nnx.Embed(steps, width, embedding_init=init, rngs=rngs)
        self.types = nnx.Embed(2, width, embedding_init=init, rngs=rngs)
        self.position_norm = layer_norm(width, rngs=rngs)
        self.goes_on = linear(width, 1, init_std=std, rngs=rngs) if copies_runs else None

    def embed(
        self,
        previous: Int[Array, "rows steps"],
        steps: Int[Array, " steps"],
        ocr: Ragged,
        dropout: Dropout = NO_DROPOUT,
    ) -> Steps:
        """The last word: its row of the vocabulary head, or the OCR token's input features."""
        position = previous - self.words.num_embeddings
        copied = position >= 0
        slots = jnp.take_along_axis(ocr.slots, position.clip(0), axis=1)
        word = jnp.where(
            copied[..., None],
            self.ocr_norm(ocr.values[slots]),
            self.word_norm(self.words(jnp.where(copied, BEGIN, previous))),
        )
        place = self.position_norm(self.positions(steps) + self.types(copied.astype(int)))
        return word + dropout(place, self.dropout_rate)

    def pointer_keys(self, prefix: Prefix) -> Float[Array, "rows ocr width"]:
        return prefix.ocr.holding(self.pointer_key(prefix.ocr.values)).padded()

    def score(
        self,
        x: Steps,
        keys: Float[Array, "rows ocr width"],
        ocr_mask: Bool[Array, "rows ocr"],
        previous: Int[Array, "rows steps"],
    ) -> Scores:
        """Logits of the vocabulary's words, then of the OCR tokens. Padding gets MASKED."""
        queries = self.pointer_query(x)
        head = x.astype(keys.dtype), self.words.embedding[...].astype(keys.dtype)
        words = jnp.einsum("rsd,vd->rsv", *head, preferred_element_type=jnp.float32)
        copies = jnp.einsum("rsd,rod->rso", queries, keys, preferred_element_type=jnp.float32)
        copies /= math.sqrt(x.shape[-1])
        if self.goes_on is not None:
            last = previous[..., None] - self.words.num_embeddings
            is_next = (last >= 0) & (jnp.arange(keys.shape[1]) == last + 1)
            copies += jnp.where(last >= 0, is_next * (_LEAD + self.goes_on(x)) - _LEAD, 0)
        copies = jnp.where(ocr_mask[:, None], copies, MASKED)
        return jnp.concatenate([words + self.word_bias[...], copies], axis=-1)

    def teacher_forced(
        self, encoded: Encoded, words: Int[Array, "rows steps"], dropout: Dropout = NO_DROPOUT
    ) -> Scores:
        """Each step's scores, given the `words` of the steps before it."""
        previous = jnp.pad(words[:, :-1], ((0, 0), (1, 0)), constant_values=BEGIN)
        previous = jnp.where(previous == NO_WORD, END, previous)
        prefix = self.fusion.read(*encoded, dropout)
        x = self.embed(previous, jnp.arange(words.shape[1]), encoded.ocr, dropout)
        x = self.fusion.all_steps(x, prefix, dropout)
        return self.score(x, self.pointer_keys(prefix), encoded.ocr.mask, previous)

    def loss(
        self, encoded: Encoded, targets: Targets, dropout: Dropout = NO_DROPOUT
    ) -> Float[Array, ""]:
        """Equation 2, summed over classes and over the steps that have a target."""
        scores = self.teacher_forced(encoded, targets.words, dropout)
        first = jnp.arange(scores.shape[1])[:, None] == 0
        later = targets.words[..., None] == jnp.arange(scores.shape[2])
        truth = jnp.where(first, targets.first[:, None], later)
        if self.goes_on is None:
            losses = optax.sigmoid_binary_cross_entropy(scores, truth).sum(-1)
        else:  # any right choice will do
            losses = -jax.nn.logsumexp(jnp.where(truth, jax.nn.log_softmax(scores), MASKED), -1)
        return jnp.where(targets.words == NO_WORD, 0, losses).sum()

    def greedy(self, encoded: Encoded) -> Answers:
        """Takes the best class at each step, and leaves the loop once every row has ended."""
        prefix, steps = self.fusion.read(*encoded), self.positions.num_embeddings
        keys, rows = self.pointer_keys(prefix), len(prefix.mask)

        def unfinished(now: _Progress) -> Bool[Array, ""]:
            return (now.step < steps) & (now.previous != END).any()

        def advance(now: _Progress) -> _Progress:
            x = self.embed(now.previous[:, None], now.step[None], encoded.ocr)
            x, cache = self.fusion.one_step(x, now.step, prefix, now.cache)
            scores = self.score(x, keys, encoded.ocr.mask, now.previous[:, None])
            scores = scores[:, 0].at[:, BEGIN].set(MASKED)
            chances = jax.nn.sigmoid(scores) if self.goes_on is None else jax.nn.softmax(scores)
            ended = now.previous == END
            chosen = jnp.where(ended, END, scores.argmax(-1))
            probability = jnp.where(ended, 1, chances.max(-1))
            answers = Answers(
                now.answers.classes.at[:, now.step].set(chosen),
                jnp.minimum(now.answers.confidence, probability),
            )
            return _Progress(now.step + 1, chosen, cache, answers)

        start = _Progress(
            step=jnp.array(0),
            previous=jnp.where(prefix.mask[:, 0], BEGIN, END),  # a masked row has no question
            cache=self.fusion.empty_cache(prefix, steps),
            answers=Answers(jnp.full((rows, steps), END), jnp.ones(rows)),
        )
        return jax.lax.while_loop(unfinished, advance, start).answers
