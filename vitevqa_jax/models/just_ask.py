"""JustAsk's VQA-T (Yang et al., ICCV 2021): an answer's score is f(v, q) · g(a).

f embeds the question together with the video's S3D features, and g an answer's text. No OCR.
"""

import dataclasses

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from videotext.layers import ragged
from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.ragged import Ragged
from videotext.layers.transformer import (
    Transformer,
    TransformerSettings,
    gelu,
    layer_norm,
    sinusoids,
)
from videotext.pretrained.hub import Weights
from videotext.pretrained.weights import under
from videotext.settings import require, require_at_least
from vitevqa_jax.data.packs import Clips, Pack, QuestionTokens, Reads
from vitevqa_jax.data.shapes import slots_end_to_end
from vitevqa_jax.models.base import Assets, Classifier, ClassifierSettings, Scores
from vitevqa_jax.models.embeddings import QuestionEncoder


@dataclasses.dataclass(frozen=True)
class Settings(ClassifierSettings):
    text_encoder: str = "distilbert-base-uncased"
    question_layers: int = 6  # the text encoder's first layers are kept, for the answers too
    answer_tokens: int = 10  # an answer's first tokens are kept
    clips: int = 20  # the most S3D vectors that are read of a video, evenly spaced
    width: int = 512  # of the fusion transformer, and of the answers' embeddings
    heads: int = 8  # of the fusion's attention
    fusion_layers: int = 2  # of the transformer over the question and the video

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least("model", self, 1, "question_layers", "clips", "width", "heads")
        require_at_least("model", self, 1, "fusion_layers")
        require_at_least("model", self, 3, "answer_tokens")
        require(self.width % self.heads == 0, "model.heads", self.heads, "a divisor of model.width")

    def reads(self) -> Reads:
        return Reads(ocr="none", clips=self.clips)

    def pretrained_weights(self, assets: Assets) -> Weights:
        answers = under("answers.text.bert", assets.text.pretrained_weights())
        return super().pretrained_weights(assets) | answers

    def learning_rate_factor(self, path: str) -> float:
        return self.encoder_rate if ".bert." in path else 1.0


class Projection(nnx.Module):
    """LN(GELU(W x))."""

    def __init__(self, inputs: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.linear = linear(inputs, width, init_std=0.02, rngs=rngs)
        self.norm = layer_norm(width, 1e-5, rngs=rngs)

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch width"]:
        return self.norm(gelu(self.linear(x)))


class AnswerEncoder(nnx.Module):
    """g(a): a map of the class token of a text encoder that is not the question's."""

    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        text = assets.text.settings
        most_tokens = min(settings.answer_tokens, text.max_tokens)
        encoded = assets.text.tokenizer.encode(assets.vocabulary.words, most_tokens)
        self.ids = nnx.static(tuple(tuple(ids.tolist()) for ids in encoded))
        self.text = QuestionEncoder(text, text.width, rngs=rngs)
        self.output = linear(text.width, settings.width, init_std=0.02, rngs=rngs)

    def __call__(self, dropout: Dropout = NO_DROPOUT) -> Float[Array, "answers width"]:
        lengths = np.array([len(ids) for ids in self.ids])
        ids = np.concatenate(self.ids, dtype=np.int32)
        tokens = QuestionTokens(ids, slots_end_to_end(lengths, lengths.max()))
        return self.output(self.text(tokens, dropout).values[tokens.slots[:, 0]])


class Model(Classifier):
    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        text, width, rate = assets.text.settings, settings.width, settings.dropout
        fusion = TransformerSettings(
            width, settings.fusion_layers, settings.heads, 4 * width, rate, rate
        )
        self.settings = settings
        self.question = QuestionEncoder(text, text.width, rngs=rngs)
        self.words = Projection(text.width, width, rngs=rngs)
        self.clips = Projection(assets.clip_width, width, rngs=rngs)
        self.modalities = nnx.Param(nnx.initializers.normal(0.02)(rngs.params(), (2, width)))
        self.norm = layer_norm(width, rngs=rngs)
        self.fusion = Transformer(fusion, rngs=rngs)
        self.output = linear(width, width, init_std=0.02, rngs=rngs)
        self.answers = AnswerEncoder(settings, assets, rngs=rngs)

    def embed(
        self, question: QuestionTokens, clips: Clips, dropout: Dropout = NO_DROPOUT
    ) -> Float[Array, "rows width"]:
        """f(v, q): a map of the question's class token, once it has seen the video."""
        settings, room = self.settings, self.settings.question_tokens
        places = sinusoids(max(room + settings.clips, question.slots.shape[1]), settings.width)
        words = self.question(question, dropout)
        order = ragged.positions(words.slots, len(words.values))
        text = self.words(words.values) + jnp.asarray(places)[order] + self.modalities[0]
        # The clips' positions do not depend on the pack's longest question.
        video = self.clips(clips.features) + places[room:][: settings.clips] + self.modalities[1]
        x = Ragged.concatenate(words.holding(text), Ragged.from_rows(video, clips.mask))
        x = x.holding(dropout(self.norm(x.values), settings.dropout))
        class_token = ragged.transform(self.fusion, x, dropout).padded()[:, 0]
        return self.output(dropout(class_token, settings.dropout))

    def scores(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Scores:
        assert pack.clips is not None
        f, g = self.embed(pack.question, pack.clips, dropout), self.answers(dropout)
        return jnp.einsum("rd,ad->ra", f, g, preferred_element_type=jnp.float32)
