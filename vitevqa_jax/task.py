"""Answering questions as a task of the training loop."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from flax import nnx
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa import opening
from videotext.engine import task as engine
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, listing
from videotext.layers.dropout import Dropout
from videotext.layers.ragged import PADDING
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import TextModel
from videotext.report.sections import Section
from videotext.settings import model_module, settings_from, suggestion
from vitevqa_jax import configs, models
from vitevqa_jax.ask.model import QuestionModel
from vitevqa_jax.data import encoded
from vitevqa_jax.data.examples import QuestionExamples
from vitevqa_jax.data.packs import NO_WORD, Pack, SpanPack
from vitevqa_jax.data.passages import PassageExamples
from vitevqa_jax.data.sources import QuestionsOnly, with_videos
from vitevqa_jax.data.synthetic import SyntheticData
from vitevqa_jax.evaluation import report, scoring
from vitevqa_jax.models import text_reader
from vitevqa_jax.models.base import AnsweringModel, AnsweringSettings, Assets

_log = logging.getLogger(__name__)

AnyExamples = QuestionExamples | PassageExamples


class Task(engine.Task):
    """Answers questions about the text in videos: M4-ViteVQA, or data in its layout."""

    runs_in_int8 = False

    def __init__(self, config: ConfigDict, assets: dict[str, Any] | None = None) -> None:
        super().__init__(config, assets)
        self._module = model_module(models, config.model.name)
        self.settings: AnsweringSettings = settings_from(self._module.Settings, config.model)
        self._examples: dict[tuple[str, bool], AnyExamples] = {}

    @classmethod
    def config_to_resume(cls, config: ConfigDict, stored: ConfigDict) -> ConfigDict:
        key = "video_reads_question"  # which some stored runs lack
        if key not in stored.model and not config.model.get(key, True):
            raise InputError(f"This run began with model.{key}=True. Choose another --workdir.")
        return configs.with_first_defaults(config, stored)

    def open_model(self, workdir: Workdir, precision: str = "float32") -> QuestionModel:
        return QuestionModel(self, workdir, precision)

    @classmethod
    def with_synthetic_data(cls, config: ConfigDict) -> "Task":
        task = cls(config)
        task.data = SyntheticData()
        return task

    @functools.cached_property
    def data(self) -> m4_vitevqa.Dataset | QuestionsOnly | SyntheticData:
        settings, ocr = self.settings, self.settings.reads().ocr

        def is_own(data: m4_vitevqa.Dataset) -> bool:
            read = data if settings.needs_videos else QuestionsOnly.of(data)
            return read.fingerprint == self.trained_on

        is_stored = self._assets is not None
        run = opening.Run(
            is_own=is_own if is_stored else None,
            first_rules=is_stored and self.model_assets.first_rules,
            reads_all=ocr if settings.read_all and ocr != "none" else "",
        )
        return (with_videos if settings.needs_videos else QuestionsOnly.load)(self.config.data, run)

    @functools.cached_property
    def model_assets(self) -> Assets:
        return Assets.from_json(self.assets)

    def make_assets(self) -> dict[str, Any]:
        data, settings, reads = self.data, self.settings, self.settings.reads()
        self._require_what_the_model_reads()
        if absent := [split for split in ("validation", "test") if split not in data.splits]:
            _log.info(
                "No video falls in %s, so the run has no score there. Add more videos for one.",
                " or ".join(absent),
            )
        embeds_words = reads.ocr in ("tracks", "frame")
        if embeds_words and data.fasttext_width:
            _log.info("OCR words are embedded with the fastText vectors prepared with the data.")
        elif embeds_words and not settings.word_cues:
            _log.info("OCR words are embedded with learned n-grams: data.fasttext names no file.")
        encodes_each_step = reads.frames and not self.config.model.get("freeze_video_encoder")
        if reads.shares_frames and encodes_each_step and self.config.train.group_size == 1:
            _log.info(
                "A train.group_size of 2 or more would let questions share a video's encoding."
            )
        questions = data.questions("train")

        def training_texts() -> Iterator[str]:
            for one in questions:
                yield one.question
                yield from data.track_texts(one.video_id) if reads.ocr == "transcript" else ()

        text = TextModel.load(settings.text_encoder, training_texts)
        assets = Assets(
            text=text.first_layers(settings.question_layers),
            vocabulary=settings.vocabulary(questions),
            appearance_width=data.appearance_width,
            appearance_extractor=data.appearance_extractor,
            fasttext_width=data.fasttext_width if settings.ocr_tokens else 0,
            object_width=data.object_width,
            frame_side=data.frame_side,
            clip_width=data.clip_width if reads.clips else 0,
        )
        return dataclasses.replace(assets, encoders=settings.describe_encoders(assets)).to_json()

    def _require_what_the_model_reads(self) -> None:
        data, reads = self.data, self.settings.reads()
        if reads.clips and not data.clip_width:
            lack = "S3D features. Add Feature/S3D to its folder"
        elif reads.objects and not data.object_width:
            lack = "object features. Add Feature/OBJ to its folder, or set model.objects=0"
        elif self.settings.reads_appearance() and not data.appearance_width:
            lack = "appearance features. Add Feature/OCR_FRCN, or set model.use_appearance=False"
        elif reads.frames and not data.frame_side:
            lack = "pictures. Choose another model, or set T5-ViteVQA's model.use_video=False"
        elif "train" not in data.splits:
            lack = "video in its train split. Add more, or put the questions in a train.json"
        else:
            return
        raise InputError(f"For {self.config.model.name}, {self.config.data.name} has no {lack}.")

    def data_fingerprint(self) -> str:
        return self.data.fingerprint

    def subset(self) -> str:
        return self.data.subset

    def examples(self, split: str) -> AnyExamples:
        return self._examples_of(split, to_train_on=split == "train")

    def precomputed(
        self, predictor_of: Callable[[engine.Task], engine.Predictor]
    ) -> engine.Examples:
        examples, size = self.examples("train"), self.settings.frozen_video_size(self.model_assets)
        if size is None or not isinstance(examples, QuestionExamples):
            return examples
        encoding = self.predicting(lambda model, pack: {"features": model.encode_video(pack)})
        return encoded.with_encoded_frames(examples, predictor_of(encoding), size)

    def _examples_of(self, split: str, to_train_on: bool) -> AnyExamples:
        """Training may leave out questions that the model cannot learn from. Scores count all."""
        if (split, to_train_on) not in self._examples:
            present = split in self.data.splits
            if not present and split not in ("train", "validation", "test"):
                advice = suggestion(split, self.data.splits)
                raise InputError(f"{self.config.data.name} has no split {split!r}. {advice}")
            self.check_data_fits(self.data)
            questions: Sequence[m4_vitevqa.Question] = self.data.questions(split) if present else []
            examples = self.asking(questions, self.data, to_train_on)
            if cuts := self.cuts(examples):
                _log.info("The %s split: %s", split, cuts)
            self._examples[split, to_train_on] = examples
        return self._examples[split, to_train_on]

    def asking(
        self, questions: Sequence[m4_vitevqa.Question], videos: Any, to_train_on: bool = False
    ) -> AnyExamples:
        """The questions as this model's examples. `videos` is read as a `m4_vitevqa.Dataset` is."""
        is_reader = isinstance(self.settings, text_reader.Settings)
        kind: Any = PassageExamples if is_reader else QuestionExamples
        return kind(questions, videos, self.settings, self.model_assets, to_train_on)

    def cuts(self, examples: AnyExamples) -> str:
        """In words, how many of the questions the model's settings cut; "" if none."""
        said = " and ".join(f"{count:,} {what}" for what, count in examples.cuts.items() if count)
        asked = len(examples.asked)
        return said and f"Of {asked:,} question(s), {said}. The model cuts off the rest."

    def check_data_fits(self, data: Any) -> None:
        """A trained model may be given other data than its own."""
        trained, reads = self.model_assets, self.settings.reads()
        named = trained.appearance_extractor and data.appearance_extractor
        matters = {
            "appearance_width": self.settings.reads_appearance(),
            "appearance_extractor": self.settings.reads_appearance() and named,
            "fasttext_width": trained.fasttext_width,
            "object_width": reads.objects,
            "clip_width": reads.clips,
            "frame_side": reads.frames,
        }
        faults = [
            f"{name} is {getattr(data, name)}, and the model's is {getattr(trained, name)}"
            for name in matters
            if matters[name] and getattr(data, name) != getattr(trained, name)
        ]
        if faults:
            raise InputError(
                f"{data.name} does not fit this model. Prepare it with the features "
                f"that the model was trained on:\n{listing(faults)}"
            )

    def build_model(self, rngs: nnx.Rngs) -> AnsweringModel:
        return self._module.Model(self.settings, self.model_assets, rngs=rngs)

    def pretrained_weights(self) -> Weights:
        return self.settings.pretrained_weights(self.model_assets)

    def learning_rate_factor(self, path: str) -> float:
        return self.settings.learning_rate_factor(path)

    def loss_sums(
        self, model: AnsweringModel, packs: Pack, dropout: Dropout
    ) -> dict[str, Float[Array, ""]]:
        return {"answer": engine.over_packs(model.loss, packs, dropout).sum()}

    def loss_counts(self, packs: Pack | SpanPack) -> dict[str, Array]:
        if isinstance(packs, SpanPack):
            return {"answer": (packs.slots[..., 0] != PADDING).sum()}
        assert packs.targets is not None
        return {"answer": (packs.targets.words != NO_WORD).sum()}

    def predict(self, model: AnsweringModel, pack: Pack) -> dict[str, Array]:
        return model.answer(pack)._asdict()

    def answer(self, predictor: engine.Predictor, examples: AnyExamples) -> list[dict[str, Any]]:
        """For each question in order: its answer, a confidence, and each copied word's source."""
        pairs = zip(examples.asked, examples.answers(predictor), strict=True)
        return [scoring.prediction(question, *found) for question, found in pairs]

    def evaluate(self, predictor: engine.Predictor, split: str) -> engine.Evaluation:
        examples = self._examples_of(split, to_train_on=False)
        questions, predictions = examples.asked, self.answer(predictor, examples)
        answers = {str(row["question_id"]): row["answer"] for row in predictions}
        summary = scoring.summarize(questions, answers)
        metrics = {name: summary[name] for name in ("examples", "accuracy", "anls")}
        for subset, scores in summary["subsets"].items():
            metrics |= {f"{subset}_{name}": scores[name] for name in ("accuracy", "anls")}

        def sections() -> list[Section]:
            model, data = self.config.model.name, self.config.data.name
            subset = self.data.subset and f"This is {self.data.subset}."
            notes = [subset, self.cuts(examples)]
            return [
                report.scores_table(summary, model, data, split, notes),
                report.gallery(questions, predictions, self.data.video, split),
            ]

        return engine.Evaluation(metrics, summary["accuracy"], predictions, sections)
