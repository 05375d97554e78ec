"""Questions and their videos' records, as the packs that a model takes."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from jaxtyping import Float32, Int

from tfds_builders.m4_vitevqa import Dataset, Question
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch, Predictor, ReadAhead
from vitevqa_jax.data import shapes
from vitevqa_jax.data.packs import NO_WORD, EncodedFrames, OcrTokens, Pack, QuestionTokens, Targets
from vitevqa_jax.data.passages import runs_of
from vitevqa_jax.data.shapes import Shape
from vitevqa_jax.data.video_inputs import VideoReader
from vitevqa_jax.data.vocabulary import END, words_of
from vitevqa_jax.data.windows import check_question
from vitevqa_jax.models.base import AnsweringSettings, Assets

Rows = Int[np.ndarray, " rows"]
FeaturesOf = Callable[[Rows], Float32[np.ndarray, "rows features width"]]


class QuestionExamples(Examples):
    """Tokenised questions with their answers, and the records of their videos.

    With `read_all`, a question is an example for each window of its video's OCR tokens.
    """

    def __init__(
        self,
        questions: Sequence[Question],
        videos: Dataset,
        settings: AnsweringSettings,
        assets: Assets,
        to_train_on: bool = False,
    ) -> None:
        asked = assets.vocabulary.training_questions(questions) if to_train_on else questions
        self.asked, self._settings, self._assets = asked, settings, assets
        self.reader = reader = VideoReader(videos, {x.video_id for x in asked}, settings, assets)
        windows = [reader.windows[one.video_id] for one in asked]
        self._starts = np.cumsum([0, *map(len, windows)])  # of each asked question's examples
        self._windows = list(itertools.chain(*windows))
        self.questions = [part for one in asked for part in self._about_each_window(one)]
        self.cuts: dict[str, int] = {}
        """How many of the questions lose something, by the reason."""
        self._ids = self._tokenised([one.question for one in self.questions])
        self._lengths = np.array([[*map(len, self._ids)], [*map(len, self._windows)]], int).T
        self._video_slots = 0  # which nearly all training packs need; 0: one for each row
        self._features_of: FeaturesOf | None = None
        words = (len(words_of(answer)) for one in asked for answer in one.answers)
        # Training needs no steps past the longest answer's end token.
        self._answer_steps = min(settings.answer_steps, 1 + max(words, default=0))
        if most := reader.most_tokens:
            crowded = sum(one.video_id in reader.cut for one in asked)
            self.cuts[f"are on a video with over {most} OCR tokens"] = crowded
        if most and to_train_on:
            self.cuts[f"have an answer of over {settings.answer_steps} words"] = sum(
                any(len(x.split()) > settings.answer_steps for x in one.answers) for one in asked
            )

    def _about_each_window(self, question: Question) -> list[Question]:
        """Only the windows that show most of an answer keep it."""
        windows, shown = self.reader.windows[question.video_id], []
        if len(windows) == 1:
            return [question]
        answers = list(filter(None, map(words_of, question.answers)))
        for window in windows:
            words = set(words_of(" ".join(self.reader.texts(question.video_id, window))))
            shown.append(max((fmean(x in words for x in one) for one in answers), default=0))
        unanswered = dataclasses.replace(question, answers=())
        return [question if share == max(shown) else unanswered for share in shown]

    def _tokenised(self, texts: Sequence[str]) -> list[Int[np.ndarray, " tokens"]]:
        most, tokenizer = self._assets.text.settings.max_tokens, self._assets.text.tokenizer
        if video := self._assets.encoders.get("video"):  # All-in-one has positions of its own
            most = min(most, video["text"]["positions"] - video["text"].get("first_position", 0))
        if not self._settings.read_all:
            most = min(most, self._settings.question_tokens)
        lengths = [len(ids) for ids in tokenizer.encode(texts, most + 1)]
        for text, length in zip(texts, lengths, strict=True):
            if self._settings.read_all:
                check_question(text, length, most)
        self.cuts[f"have over {most} tokens"] = sum(length > most for length in lengths)
        return tokenizer.encode(texts, most)

    def __len__(self) -> int:
        return len(self.questions)

    def only(self, examples: Rows) -> "QuestionExamples":
        """These of the examples, in this order."""
        some = copy.copy(self)
        some.questions = [self.questions[one] for one in examples]
        some._ids, some._lengths = [self._ids[one] for one in examples], self._lengths[examples]
        some._windows = [self._windows[one] for one in examples]
        some.asked, some._starts = some.questions, np.arange(len(examples) + 1)
        return some

    def with_features(self, features_of: FeaturesOf) -> "QuestionExamples":
        """The same examples, whose packs hold `EncodedFrames`."""
        encoded = copy.copy(self)
        encoded._features_of = features_of
        return encoded

    def sizes(self, sets: Int[np.ndarray, "*sets rows"]) -> Int[np.ndarray, "*sets 2"]:
        return shapes.totals(self._lengths, sets)

    def token_slots(self, shape: Shape) -> int:
        return shape.question_slots + shape.ocr_slots

    def tokens(self, examples: Int[np.ndarray, "..."]) -> int:
        return int(self.sizes(examples.ravel()).sum())

    def groups(self) -> Int[np.ndarray, " examples"]:
        return np.unique([one.video_id for one in self.questions], return_inverse=True)[1]

    def shapes_that_fit(
        self, batches: Int[np.ndarray, "batches packs rows"]
    ) -> Sequence[tuple[Hashable, np.ndarray]]:
        found = shapes.training_shapes(self._lengths, batches, self._answer_steps)
        if not 0 < self._video_slots < batches.shape[-1]:
            return found
        few = self._most_videos(batches) <= self._video_slots
        sharing = [(shape._replace(videos=self._video_slots), fits & few) for shape, fits in found]
        return [*sharing[:2], *found[1:-1], found[-1]]

    def fitted_to(self, batches: Int[np.ndarray, "batches packs rows"]) -> "QuestionExamples":
        fitted = copy.copy(self)
        if self.reader.reads.shares_frames:
            fitted._video_slots = math.ceil(np.quantile(self._most_videos(batches), 0.9))
        return fitted

    def _most_videos(
        self, batches: Int[np.ndarray, "batches packs rows"]
    ) -> Int[np.ndarray, " batches"]:
        videos = np.sort(np.append(self.groups(), NO_EXAMPLE)[batches])
        return (np.diff(videos, prepend=NO_EXAMPLE) != 0).sum(-1).max(-1)

    def plan_evaluation(self, packs: int, rows: int) -> list[PlannedBatch]:
        return shapes.evaluation_batches(self._lengths, packs, rows)

    def reading_ahead(self, examples: Rows, start: ReadAhead) -> Examples:
        ahead = copy.copy(self)
        ahead.reader = copy.copy(self.reader)
        ids = (self.questions[one].video_id for one in examples)
        ahead.reader.video = start(self.reader.video, ids)
        return ahead

    def pack(self, examples: Rows, shape: Shape, seed: Sequence[int]) -> Pack:
        reader, reads, rows = self.reader, self.reader.reads, len(examples)
        real = {row: int(one) for row, one in enumerate(examples) if one != NO_EXAMPLE}
        videos = {row: reader.video(self.questions[one].video_id) for row, one in real.items()}
        if not shape.answer_steps:  # else each answer's sources would cost a second read
            for one in real.values():
                reader.places(self.questions[one].video_id)
        question_lengths, ocr_lengths = self.sizes(examples[:, None]).T
        padding = np.zeros(shape.question_slots - question_lengths.sum(), np.int32)
        ids = np.concatenate([*(self._ids[one] for one in real.values()), padding])
        windows = [
            (videos[row], self._windows[one], self.questions[one].question)
            for row, one in real.items()
        ]
        frames = None
        if self._features_of:
            frames = EncodedFrames(self._features_of(examples))
        elif reads.frames:
            frames = reader.frames(videos, rows, shape.videos or rows)
        ocr = reader.ocr(windows, shape.ocr_slots)
        return Pack(
            QuestionTokens(ids, shapes.slots_end_to_end(question_lengths, shape.question_length)),
            OcrTokens(ocr, shapes.slots_end_to_end(ocr_lengths, shape.ocr_length)),
            frames,
            reader.objects(videos, rows) if reads.objects else None,
            self._targets(real, rows, shape, seed) if shape.answer_steps else None,
            reader.clips(videos, rows) if reads.clips else None,
        )

    def of_each_question(self) -> list[range]:
        """The examples of each question that was asked: one for each of its video's windows."""
        return [range(*ends) for ends in itertools.pairwise(self._starts)]

    def sources(self, example: int) -> list[dict[str, Any]]:
        """The OCR tokens that an example may copy."""
        video_id = self.questions[example].video_id
        return [self.reader.source(video_id, at) for at in self._windows[example]]

    def answers(self, predictor: Predictor) -> list[tuple[str, float, list[dict[str, Any]]]]:
        """For each question: its answer, a confidence, and each copied word's source."""
        found = {}
        for indices, outputs in predictor(self):
            for row, index in enumerate(indices):
                video_id, window = self.questions[index].video_id, self._windows[index]
                texts, classes = self.reader.texts(video_id, window), outputs["classes"][row]
                answer, copied = self._assets.vocabulary.read(classes.tolist(), texts)
                sources = [self.reader.source(video_id, window[at]) for at in copied]
                found[index] = answer, float(outputs["confidence"][row]), sources
        # A window without the answer has learned to give none. Of the others, the surest wins.
        return [
            max(map(found.__getitem__, windows), key=lambda one: (bool(one[0]), one[1]))
            for windows in self.of_each_question()
        ]

    def _targets(
        self, real: dict[int, int], rows: int, shape: Shape, seed: Sequence[int]
    ) -> Targets:
        vocabulary = self._assets.vocabulary
        first = np.zeros((rows, len(vocabulary) + shape.ocr_length), bool)
        words = np.full((rows, shape.answer_steps), NO_WORD, np.int32)
        for row, example in real.items():
            question = self.questions[example]
            texts = self.reader.texts(question.video_id, self._windows[example])
            spellings = vocabulary.spellings(question.answers, texts)
            if self._settings.copies_runs:
                runs = runs_of(question.answers, tuple(texts))
                spellings = [tuple(len(vocabulary) + x for x in run) for run in runs] or spellings
            if len(self.reader.windows[question.video_id]) > 1 and not question.answers:
                spellings = [()]
            if not spellings:
                continue
            first[row, [(*spelling, END)[0] for spelling in spellings]] = True
            drawn = np.random.default_rng([*seed, example]).integers(len(spellings))
            # An answer longer than the decoder is cut, and then has no end token.
            classes = (*spellings[drawn], END)[: shape.answer_steps]
            words[row, : len(classes)] = classes
        return Targets(first, words)
