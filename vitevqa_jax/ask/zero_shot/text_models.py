"""Two small models that search a transcript: by its meaning, and for its spans."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from videotext.pretrained.text import TextModel
from videotext.pretrained.text_encoder import TextEncoder
from videotext.pretrained.weights import in_full_float32, with_weights
from vitevqa_jax.ask.span_reader import SpanReader

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_ROWS, _TOKENS = 16, 32


class TextModels:
    def __init__(self) -> None:
        self.spans = SpanReader()
        text = TextModel.load(EMBEDDER)
        build, self._tokenizer = functools.partial(TextEncoder, text.settings), text.tokenizer
        self._encoder = with_weights(lambda r: build(rngs=r), text.pretrained_weights(), EMBEDDER)
        self._vectors = functools.lru_cache(4)(self._embed)  # a video's, beside each question's

    def nearness(self, question: str, texts: Sequence[str]) -> Float[np.ndarray, " texts"]:
        """The cosine of each text's embedding with the question's."""
        return self._vectors(tuple(texts)) @ self._embed([question])[0]

    def _embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        encoded, parts = self._tokenizer.encode(texts, self._encoder.settings.max_tokens), []
        for start in range(0, len(texts), _ROWS):
            rows = encoded[start : start + _ROWS]
            longest = max(_TOKENS, *map(len, rows))
            ids = np.full((_ROWS, 1 << (longest - 1).bit_length()), -1, np.int32)  # few shapes
            for row, tokens in zip(ids, rows, strict=False):
                row[: len(tokens)] = tokens
            parts.append(_summed(self._encoder, ids))
        vectors = np.concatenate(parts)[: len(texts)]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@jax.jit
@in_full_float32
def _summed(encoder: TextEncoder, ids: Int[Array, "rows length"]) -> Float[Array, "rows width"]:
    real = ids >= 0
    states = encoder(ids * real, jnp.arange(ids.shape[1]), real[:, None])
    return (states * real[..., None]).sum(1)
