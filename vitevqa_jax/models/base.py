"""What the task asks of a model, and the two kinds: those that point, and those that classify."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from tfds_builders.m4_vitevqa import Question
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.transformer import TransformerSettings
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import TextModel
from videotext.pretrained.weights import under
from videotext.settings import require, require_at_least
from vitevqa_jax.data.packs import Pack, Reads
from vitevqa_jax.data.vocabulary import FIRST_WORD, AnswerList, Vocabulary
from vitevqa_jax.models.decoder import Answers, Encoded, PointerDecoder
from vitevqa_jax.models.embeddings import QuestionEncoder, WordEmbedding

Scores = Float[Array, "rows answers"]


@dataclasses.dataclass(frozen=True)
class Assets:
    """What a model's shapes depend on besides its settings. The workdir keeps it."""

    text: TextModel
    vocabulary: Vocabulary
    appearance_width: int
    appearance_extractor: str
    fasttext_width: int  # 0: the data has no fastText vectors
    object_width: int
    frame_side: int
    encoders: dict[str, Any] = dataclasses.field(default_factory=dict)
    clip_width: int = 0  # 0: the model reads no S3D features
    first_rules: bool = False  # its data was split by rank, and had only 200 tracks of a video

    def to_json(self) -> dict[str, Any]:
        stored = {**vars(self), "text": self.text.to_json(), "vocabulary": self.vocabulary.words}
        if isinstance(self.vocabulary, AnswerList):
            stored["whole_answers"] = True
        if not self.clip_width:
            del stored["clip_width"]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Assets":
        stored = {"first_rules": True, **stored}
        kind = AnswerList if stored.pop("whole_answers", False) else Vocabulary
        text, vocabulary = TextModel.from_json(stored["text"]), kind(stored["vocabulary"])
        return cls(**{**stored, "text": text, "vocabulary": vocabulary})


class AnsweringSettings:
    """What the task reads of a model's `Settings`: a frozen dataclass that derives from this."""

    text_encoder: str
    question_layers: int
    question_tokens: int
    ocr_tokens: int
    answer_steps: int
    encoder_rate: float
    read_all: bool = False
    copies_runs: bool = False
    word_cues: bool = False
    needs_videos = True  # else the annotation files are all the data that a run needs

    def reads(self) -> Reads:
        """The parts of a video that the model's packs must hold."""
        raise NotImplementedError

    def reads_appearance(self) -> bool:
        """Whether the model needs the OCR tokens' visual features."""
        return self.reads().ocr in ("tracks", "frame") and getattr(self, "use_appearance", True)

    def vocabulary(self, questions: Sequence[Question]) -> Vocabulary:
        """What the model may answer with, from the training questions."""
        raise NotImplementedError

    def describe_encoders(self, assets: Assets) -> dict[str, Any]:
        """`Assets.encoders`: as JSON, the architectures of pretrained parts other than BERT."""
        return {}

    def frozen_video_size(self, assets: Assets) -> tuple[int, int] | None:
        """The shape of a row of the model's `encode_video`, if training leaves that unchanged."""
        return None

    def pretrained_weights(self, assets: Assets) -> Weights:
        """The weights that a new run starts from, by their dotted paths in the model."""
        return under("question.bert", assets.text.pretrained_weights())

    def learning_rate_factor(self, path: str) -> float:
        # Even from scratch: at the full rate it forgets a word before the fusion learns to use it.
        return self.encoder_rate if path.startswith("question.bert.") else 1.0


class AnsweringModel(nnx.Module):
    """What the task calls on a model: its loss in training, and its answers."""

    def loss(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Float[Array, ""]:
        """Summed over the steps of `pack.targets.words` that have a word."""
        raise NotImplementedError

    def answer(self, pack: Pack) -> Answers:
        raise NotImplementedError

    def __call__(self, pack: Pack) -> Answers:
        return self.answer(pack)


@dataclasses.dataclass(frozen=True)
class ModelSettings(AnsweringSettings):
    """The defaults are the paper's (section 5.1), or M4C's where it gives none."""

    # A BERT or RoBERTa, by hub name or folder; or "scratch".
    text_encoder: str = "bert-base-uncased"
    question_layers: int = 3  # the text encoder's first layers are kept
    question_tokens: int = 20  # a question's first tokens are kept; the paper's L_q
    ocr_tokens: int = 200  # a video's first OCR tokens are kept; the paper's L_o
    # True cuts nothing: it reads whole questions, and OCR in several windows.
    read_all: bool = dataclasses.field(default=False, kw_only=True)
    # True departs from the paper: the decoder learns to copy runs of words, by a softmax.
    copies_runs: bool = dataclasses.field(default=False, kw_only=True)
    answer_steps: int = 12  # the most words of an answer, with its end token
    width: int = 768  # of the fusion transformer; the paper's d
    heads: int = 12  # of its attention
    fusion_layers: int = 4  # of the fusion transformer; the paper's K
    dropout: float = 0.1  # the rate in the layers after the encoders
    least_word_videos: int = 1  # a word enters the vocabulary if so many videos' answers have it
    ngram_buckets: int = 2**15  # learned n-gram vectors, for data with no fastText vectors
    ngram_width: int = 300  # of each of those vectors
    encoder_rate: float = 0.1  # scales the learning rate of BERT, and of a pretrained ViT

    def __post_init__(self) -> None:
        sizes = ("ocr_tokens", "answer_steps", "width", "heads", "fusion_layers", "ngram_buckets")
        require_at_least("model", self, 1, *sizes, "ngram_width", "least_word_videos")
        require_at_least("model", self, 0, "question_layers", "encoder_rate")
        require_at_least("model", self, 3, "question_tokens")
        require(self.width % self.heads == 0, "model.heads", self.heads, "a divisor of model.width")
        require(0 <= self.dropout < 1, "model.dropout", self.dropout, "from 0 to under 1")

    def transformer(self, layers: int) -> TransformerSettings:
        """A stack of `layers` blocks with this model's width, heads and dropout."""
        # BERT's 0.02 at BERT's width; narrower layers need larger weights to pass a signal on.
        std = 0.02 * (768 / self.width) ** 0.5
        rate = self.dropout
        return TransformerSettings(
            self.width, layers, self.heads, 4 * self.width, rate, rate, init_std=std
        )

    def vocabulary(self, questions: Sequence[Question]) -> Vocabulary:
        return Vocabulary.from_questions(questions, self.least_word_videos)


class PointerModel(AnsweringModel):
    """Encodes a question and a video in its own way, and answers with M4C's decoder."""

    def __init__(self, settings: ModelSettings, assets: Assets, *, rngs: nnx.Rngs) -> None:
        fusion = settings.transformer(settings.fusion_layers)
        self.question = QuestionEncoder(assets.text.settings, settings.width, rngs=rngs)
        self.decoder = PointerDecoder(
            fusion, len(assets.vocabulary), settings.answer_steps, settings.copies_runs, rngs=rngs
        )

    def encode(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Encoded:
        """The tokens that the decoder attends to, and those that it may copy."""
        raise NotImplementedError

    def loss(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Float[Array, ""]:
        assert pack.targets is not None
        return self.decoder.loss(self.encode(pack, dropout), pack.targets, dropout)

    def answer(self, pack: Pack) -> Answers:
        return self.decoder.greedy(self.encode(pack))


def word_embedding(settings: ModelSettings, assets: Assets, *, rngs: nnx.Rngs) -> WordEmbedding:
    """Over the data's fastText vectors, or else the text encoder's or learned n-grams."""
    if width := assets.fasttext_width or settings.word_cues * assets.text.settings.width:
        return WordEmbedding(width, 0, settings.width, rngs=rngs)
    return WordEmbedding(settings.ngram_width, settings.ngram_buckets, settings.width, rngs=rngs)


@dataclasses.dataclass(frozen=True)
class ClassifierSettings(AnsweringSettings):
    """The `model.*` keys of a model that chooses from a list of whole answers."""

    # A BERT or RoBERTa, by hub name or folder; or "scratch".
    text_encoder: str = "bert-base-uncased"
    question_tokens: int = 20  # a question's first tokens are kept
    # True cuts nothing: it reads whole questions, and all S3D vectors.
    read_all: bool = dataclasses.field(default=False, kw_only=True)
    most_answers: int = 4000  # the list holds the commonest answers of the training split
    dropout: float = 0.1  # the rate in the layers after the encoders
    encoder_rate: float = 0.1  # scales the learning rate of the pretrained parts

    # Not keys of the config: a whole answer is one choice, and none is copied.
    answer_steps = 1
    ocr_tokens = 0

    def __post_init__(self) -> None:
        require_at_least("model", self, 0, "question_layers", "encoder_rate")
        require_at_least("model", self, 1, "most_answers")
        require_at_least("model", self, 3, "question_tokens")
        require(0 <= self.dropout < 1, "model.dropout", self.dropout, "from 0 to under 1")

    def vocabulary(self, questions: Sequence[Question]) -> AnswerList:
        return AnswerList.commonest(questions, self.most_answers)


def cross_entropy(scores: Scores, accepted: Bool[Array, "rows answers"]) -> Float[Array, " rows"]:
    """The mean of -log softmax over a row's accepted answers; 0 for a row that has none."""
    losses = -jax.nn.log_softmax(scores.astype(jnp.float32))
    return jnp.where(accepted, losses, 0).sum(-1) / jnp.maximum(accepted.sum(-1), 1)


class Classifier(AnsweringModel):
    """Scores every answer of the list in its own way, and takes the best."""

    def scores(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Scores:
        """A logit for each answer of the list."""
        raise NotImplementedError

    def loss(self, pack: Pack, dropout: Dropout = NO_DROPOUT) -> Float[Array, ""]:
        assert pack.targets is not None
        scores = self.scores(pack, dropout)
        accepted = pack.targets.first[:, FIRST_WORD : FIRST_WORD + scores.shape[1]]
        return cross_entropy(scores, accepted).sum()

    def answer(self, pack: Pack) -> Answers:
        scores = self.scores(pack).astype(jnp.float32)
        return Answers(FIRST_WORD + scores.argmax(-1)[:, None], jax.nn.softmax(scores).max(-1))
