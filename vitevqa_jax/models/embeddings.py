"""The pieces that turn questions, words and boxes into d-dimensional features."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Shaped

from videotext.layers import ragged
from videotext.layers.attention import linear
from videotext.layers.dropout import Dropout
from videotext.layers.ragged import Flat, Ragged
from videotext.layers.transformer import layer_norm
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from vitevqa_jax.data import spelling
from vitevqa_jax.data.packs import OcrFeatures, QuestionTokens


def unit_length(x: Shaped[Array, "*batch width"]) -> Float[Array, "*batch width"]:
    """L2 normalisation that leaves a zero vector zero, with a finite gradient."""
    x = x.astype(jnp.float32)
    return x * jax.lax.rsqrt(jnp.maximum(jnp.square(x).sum(-1, keepdims=True), 1e-24))


def adapter(inputs: int, outputs: int, *, rngs: nnx.Rngs) -> nnx.Linear | None:
    """A map between an encoder's width and the fusion's, where they differ."""
    return None if inputs == outputs else linear(inputs, outputs, rngs=rngs)


def embed_question(encoder: TextEncoder, question: QuestionTokens, dropout: Dropout) -> Ragged:
    positions = ragged.positions(question.slots, len(question.ids))
    return Ragged(encoder.embed(question.ids, positions, dropout), question.slots)


class QuestionEncoder(nnx.Module):
    """The language transformer: X^q = T_l(Q)."""

    def __init__(self, settings: TextEncoderSettings, width: int, *, rngs: nnx.Rngs) -> None:
        self.bert = TextEncoder(settings, rngs=rngs)
        self.adapter = adapter(settings.width, width, rngs=rngs)

    def __call__(self, question: QuestionTokens, dropout: Dropout) -> Ragged:
        x = embed_question(self.bert, question, dropout)
        x = ragged.transform(self.bert.transformer, x, dropout)
        return x if self.adapter is None else x.holding(self.adapter(x.values))


class WordEmbedding(nnx.Module):
    """W_1 x^ft + W_3 x^phoc. With `ngram_buckets`, x^ft is a sum of learned n-gram vectors."""

    def __init__(
        self, fasttext_width: int, ngram_buckets: int, width: int, *, rngs: nnx.Rngs
    ) -> None:
        init = nnx.initializers.normal(0.02)
        self.ngrams = (
            nnx.Embed(ngram_buckets, fasttext_width, embedding_init=init, rngs=rngs)
            if ngram_buckets
            else None
        )
        self.fasttext = linear(fasttext_width, width, init_std=0.02, rngs=rngs)
        self.phoc = linear(spelling.PHOC_WIDTH, width, init_std=0.02, rngs=rngs)

    def __call__(self, ocr: OcrFeatures) -> Flat:
        vectors = ocr.fasttext
        if self.ngrams is not None:
            present = (ocr.fasttext != spelling.NO_NGRAM)[..., None]
            vectors = (self.ngrams(ocr.fasttext % self.ngrams.num_embeddings) * present).sum(-2)
        return self.fasttext(unit_length(vectors)) + self.phoc(unit_length(ocr.phoc))


class NormedProjection(nnx.Module):
    """LN(W x)."""

    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.linear = linear(inputs, width, rngs=rngs)
        # The bias starts at zero, so padding has no variance: a tinier epsilon invites overflow.
        self.norm = layer_norm(width, 1e-5, rngs=rngs)

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch width"]:
        return self.norm(self.linear(x))
