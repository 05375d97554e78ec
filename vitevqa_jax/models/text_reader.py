"""An extractive reader (Devlin et al., 2019, section 4.2) of the question and the video's text.

It scores each token as the start and as the end of the answer. It sees no pictures and no boxes.
"""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from tfds_builders.m4_vitevqa import Question
from videotext.layers import ragged
from videotext.layers.attention import MASKED, linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.ragged import Ragged
from videotext.pretrained import hub, text_encoder
from videotext.pretrained.text import SCRATCH, TextModel
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.pretrained.weights import Renamer, under
from videotext.settings import require, require_at_least
from vitevqa_jax.data.packs import NO_WORD, Reads, SpanPack
from vitevqa_jax.data.vocabulary import Vocabulary
from vitevqa_jax.models.base import AnsweringSettings, Assets

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Settings(AnsweringSettings):
    # A BERT, DistilBERT or RoBERTa, best one with a span head, by hub name or folder; or "scratch".
    text_encoder: str = "distilbert/distilbert-base-cased-distilled-squad"
    question_layers: int = 24  # the text encoder's first layers are kept
    frozen_layers: int = 0  # so many of the first layers, and then the embeddings, do not train
    window: int = 256  # tokens that are read at a time, with the question's
    read_all: bool = False  # false cuts a question to a quarter of the window
    answer_tokens: int = 24  # the most that an answer has
    join_lines: bool = True  # whether an answer may run over several lines
    lowercase: bool = True  # so that a caption in capitals matches the question's words
    choices: tuple[str, ...] = ("yes", "no")  # answers that are put before every video's text

    ocr_tokens = 0  # not a key of the config: no OCR features are read

    def __post_init__(self) -> None:
        require_at_least("model", self, 0, "question_layers", "frozen_layers")
        require_at_least("model", self, 1, "answer_tokens")
        require_at_least("model", self, 16, "window")
        are_texts = all(isinstance(one, str) and one.strip() for one in self.choices)
        require(are_texts, "model.choices", self.choices, "texts, such as ('yes', 'no')")

    def reads(self) -> Reads:
        return Reads(ocr="transcript")

    def vocabulary(self, questions: Sequence[Question]) -> Vocabulary:
        return Vocabulary(())

    def pretrained_weights(self, assets: Assets) -> hub.Weights:
        if assets.text.name == SCRATCH:
            return {}
        weights = read_weights(assets.text)
        if "head.kernel" not in weights:
            _log.info("%s has no span head, so the reader's starts at random.", assets.text.name)
        return weights

    def learning_rate_factor(self, path: str) -> float:
        if path.startswith("encoder.transformer.blocks."):
            return float(int(path.split(".")[3]) >= self.frozen_layers)
        return float(path.startswith("head.") or not self.frozen_layers)


def read_weights(text: TextModel) -> hub.Weights:
    """A `Reader`'s weights, with the span head if the checkpoint has one."""
    source = hub.read_checkpoint(text.name)
    head = Renamer(source, text.name)
    if "qa_outputs.weight" in source:
        head.linear("head", "qa_outputs")
    encoder = text_encoder.rename_weights(source, text.settings.layers, text.name)
    return under("encoder", encoder) | head.result()


class Logits(NamedTuple):
    ends: Float[Array, "rows length 2"]
    """For each token, as the answer's first and as its last."""


class Reader(nnx.Module):
    def __init__(self, settings: TextEncoderSettings, *, rngs: nnx.Rngs) -> None:
        # On a CPU, drawing a mask for every attention weight would cost as much as a layer's maps.
        self.encoder = TextEncoder(dataclasses.replace(settings, attention_dropout=0.0), rngs=rngs)
        self.head = linear(settings.width, 2, init_std=0.02, rngs=rngs)

    def logits(
        self, pack: SpanPack, dropout: Dropout = NO_DROPOUT
    ) -> Float[Array, "rows length 2"]:
        encoder, settings = self.encoder, self.encoder.settings
        positions = ragged.positions(pack.slots, len(pack.ids)) + settings.first_position
        x = encoder.words(pack.ids) + encoder.positions(positions)
        if encoder.token_types is not None:  # BERT tells the question from the text by these
            x += encoder.token_types(jnp.minimum(pack.types, settings.token_types - 1))
        tokens = Ragged(dropout(encoder.norm(x), settings.dropout), pack.slots)
        tokens = ragged.transform(encoder.transformer, tokens, dropout)
        logits = tokens.holding(self.head(tokens.values)).padded().astype(jnp.float32)
        return jnp.where(tokens.mask[..., None], logits, MASKED)

    def loss(self, pack: SpanPack, dropout: Dropout = NO_DROPOUT) -> Float[Array, ""]:
        """-log Σ p(start) p(end), over the places where a window has the answer."""
        assert pack.spans is not None
        log_p = jax.nn.log_softmax(self.logits(pack, dropout), axis=1)
        each = jnp.take_along_axis(log_p, pack.spans.clip(0), axis=1).sum(-1)
        is_real = pack.spans[..., 0] != NO_WORD
        any_of_them = jax.nn.logsumexp(jnp.where(is_real, each, MASKED), axis=1)
        return -jnp.where(is_real[:, 0], any_of_them, 0).sum()

    def answer(self, pack: SpanPack) -> Logits:
        return Logits(self.logits(pack))


class Model(Reader):
    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        super().__init__(assets.text.settings, rngs=rngs)
