"""The pretrained models that read a transcript: for its meaning, and for its spans."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from videotext.pretrained.text import TextModel
from videotext.pretrained.text_encoder import TextEncoder
from videotext.pretrained.weights import in_full_float32, with_weights
from vitevqa_jax.ask.span_reader import SpanReader

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_ROWS, _TOKENS = 16, 24


class Readers:
    def __init__(self, bfloat16: bool) -> None:
        self.spans = SpanReader(precision="bfloat16" if bfloat16 else "float32")
        text = TextModel.load(EMBEDDER)
        build, self._tokenizer = functools.partial(TextEncoder, text.settings), text.tokenizer
        self._encoder = with_weights(lambda r: build(rngs=r), text.pretrained_weights(), EMBEDDER)
        self._vectors = functools.lru_cache(4)(self._embed)  # a video's, beside each question's

    def nearness(self, question: str, texts: Sequence[str]) -> Float[np.ndarray, " texts"]:
        """The cosine of each text's embedding with the question's."""
        return self._vectors(tuple(texts)) @ self._embed([question])[0]

    def _embed(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        ids = np.full((len(texts) + -len(texts) % _ROWS, _TOKENS), -1, np.int32)
        for row, tokens in zip(ids, self._tokenizer.encode(texts, _TOKENS), strict=False):
            row[: len(tokens)] = tokens
        parts = [_summed(self._encoder, rows) for rows in ids.reshape(-1, _ROWS, _TOKENS)]
        vectors = np.concatenate(parts)[: len(texts)]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@jax.jit
@in_full_float32
def _summed(encoder: TextEncoder, ids: Int[Array, "rows length"]) -> Float[Array, "rows width"]:
    real = ids >= 0
    return (encoder(ids * real, np.arange(_TOKENS), real[:, None]) * real[..., None]).sum(1)  # type: ignore[arg-type]
