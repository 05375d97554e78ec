"""What `model.word_cues` adds to the OCR words, so that T5-ViteVQA learns from few questions."""

import einops
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from videotext.layers import ragged
from videotext.layers.attention import linear
from videotext.layers.dropout import Dropout
from videotext.layers.ragged import Flat, Ragged
from videotext.layers.transformer import gelu, layer_norm
from vitevqa_jax.data import cues, spelling
from vitevqa_jax.models.embeddings import unit_length

_NEIGHBOURS = (-3, -2, -1, 0, 1, 2)
_FIRST_TOKENS = 3  # the start token, and such words as "how many"
_WORD_DROPOUT = 0.3  # of whole words, so that the model cannot only learn its answers by heart


def of_pieces(table: nnx.Embed, pieces: Int[Array, "slots pieces"]) -> Float[Array, "slots width"]:
    """A word's vector is the sum of the text encoder's vectors for its pieces."""
    return (table(pieces.clip(0)) * (pieces != spelling.NO_NGRAM)[..., None]).sum(-2)


class CuedWords(nnx.Module):
    """Reads each word with its cues and its neighbours, in the light of the question."""

    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        init = nnx.initializers.normal(cues.COUNT**-0.5)
        self.cues = nnx.Embed(cues.BUCKETS, width, embedding_init=init, rngs=rngs)
        self.question = linear((1 + _FIRST_TOKENS) * width, 2 * width, rngs=rngs)
        self.question_norm = layer_norm((1 + _FIRST_TOKENS) * width, 1e-5, rngs=rngs)
        self.neighbours = linear(len(_NEIGHBOURS) * width, width, rngs=rngs)
        self.norm = layer_norm(width, 1e-5, rngs=rngs)

    def __call__(
        self, words: Ragged, rows: Int[Array, "slots cues"], question: Ragged, dropout: Dropout
    ) -> Flat:
        x = words.values * dropout(jnp.ones_like(words.values[:, :1]), _WORD_DROPOUT)
        x += self.cues(rows).sum(-2)
        at = ragged.positions(words.slots, len(x))
        beside = [
            jnp.where((jnp.roll(at, -step) == at + step)[:, None], jnp.roll(x, -step, 0), 0)
            for step in _NEIGHBOURS
        ]
        asked = einops.repeat(self._gist(question), "rows d -> rows n d", n=words.slots.shape[1])
        gate, shift = jnp.split(words.unpadded(asked), 2, -1)
        return self.norm(
            x + gelu(self.neighbours(jnp.concatenate(beside, -1)) + shift) * (1 + gate)
        )

    def _gist(self, question: Ragged) -> Float[Array, "rows width"]:
        x = jnp.pad(question.padded(), ((0, 0), (0, _FIRST_TOKENS), (0, 0)))
        parts = unit_length(jnp.concatenate([x.sum(1, keepdims=True), x[:, :_FIRST_TOKENS]], 1))
        return 0.5 * self.question(self.question_norm(parts.reshape(len(x), -1)))
