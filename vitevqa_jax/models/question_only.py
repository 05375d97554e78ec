"""The control that never sees the video: T5-ViteVQA's question encoder, and a linear classifier.

A model has gained from the video only what it scores above this.
"""

import dataclasses

from flax import nnx

from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from vitevqa_jax.data.packs import Pack, Reads
from vitevqa_jax.models.base import Assets, Classifier, ClassifierSettings, Scores
from vitevqa_jax.models.embeddings import QuestionEncoder


@dataclasses.dataclass(frozen=True)
class Settings(ClassifierSettings):
    question_layers: int = 3  # the text encoder's first layers are kept

    needs_videos = False

    def reads(self) -> Reads:
        return Reads(ocr="none")


class Model(Classifier):
    def __init__(self, settings: Settings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        text, answers = assets.text.settings, len(assets.vocabulary.words)
        self.dropout_rate = settings.dropout
        self.question = QuestionEncoder(text, text.width, rngs=rngs)
        self.head = linear(text.width, answers, init_std=0.02, rngs=rngs)

    def scores(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Scores:
        class_token = self.question(pack.question, dropout).padded()[:, 0]
        return self.head(dropout(class_token, self.dropout_rate))
