"""Questions and their videos' records, as the packs that a model takes."""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float32, Int

from tfds_builders.m4_vitevqa import Question
from tfds_builders.m4_vitevqa.storage.records import SAMPLED_FRAMES
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch, Predictor, ReadAhead
from vitevqa_jax.data import shapes
from vitevqa_jax.data.ocr_windows import OcrWindows, Videos
from vitevqa_jax.data.packs import (
    NO_WORD,
    Clips,
    EncodedFrames,
    Objects,
    OcrFeatures,
    OcrTokens,
    Pack,
    QuestionTokens,
    SharedFrames,
    Targets,
    slots_end_to_end,
)
from vitevqa_jax.data.shapes import Shape, SharingShape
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
        videos: Videos,
        settings: AnsweringSettings,
        assets: Assets,
    ) -> None:
        self.asked, self._settings, self._assets = questions, settings, assets
        self._windows: OcrWindows | tuple[()] = ()
        parts = [[one] for one in questions]
        if settings.read_all and (kind := settings.reads().ocr) != "none":
            videos = self._windows = OcrWindows(videos, settings.ocr_tokens, kind == "frame")
            parts = [videos.questions(one) for one in questions]
        self.questions = questions = [one for some in parts for one in some]
        self._starts = np.cumsum([0, *map(len, parts)])  # of each asked question's examples
        self.reader = VideoReader(videos, settings, assets)
        self.cuts: dict[str, int] = {}
        """How many of the questions lose something, by the reason."""
        self._ids = self._tokenised([one.question for one in questions])
        ocr = [len(self.reader.texts(one.video_id)) for one in questions]
        self._lengths = np.array([[len(ids) for ids in self._ids], ocr], int).T
        self._video_slots = 0  # which nearly all training packs need; 0: one for each row
        self._features_of: FeaturesOf | None = None

    def _tokenised(self, texts: Sequence[str]) -> list[Int[np.ndarray, " tokens"]]:
        most, tokenizer = self._assets.text.settings.max_tokens, self._assets.text.tokenizer
        if video := self._assets.encoders.get("video"):  # All-in-one has positions of its own
            most = min(most, video["text"]["positions"] - video["text"].get("first_position", 0))
        if not self._settings.read_all:
            most = min(most, self._settings.question_tokens)
        lengths = [len(ids) for ids in tokenizer.encode(texts, most + 1)]
        for text, length in zip(texts, lengths, strict=True):
            check_question(text, length * self._settings.read_all, most)
        self.cuts[f"have over {most} tokens"] = sum(length > most for length in lengths)
        return tokenizer.encode(texts, most)

    def __len__(self) -> int:
        return len(self.questions)

    def only(self, examples: Rows) -> "QuestionExamples":
        """These of the examples, in this order."""
        some = copy.copy(self)
        some.questions = [self.questions[one] for one in examples]
        some._ids, some._lengths = [self._ids[one] for one in examples], self._lengths[examples]
        some.asked, some._starts = some.questions, np.arange(len(examples) + 1)
        return some

    def with_features(self, features_of: FeaturesOf) -> "QuestionExamples":
        """The same examples, whose packs hold `EncodedFrames`."""
        encoded = copy.copy(self)
        encoded._features_of = features_of
        return encoded

    def sizes(self, sets: Int[np.ndarray, "*sets rows"]) -> Int[np.ndarray, "*sets 2"]:
        return shapes.totals(self._lengths, sets)

    def token_slots(self, shape: Shape | SharingShape) -> int:
        shape = shape.tokens if isinstance(shape, SharingShape) else shape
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
        sharing = [(SharingShape(shape, self._video_slots), fits & few) for shape, fits in found]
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
        ahead.reader.inputs = start(
            self.reader.inputs, (self.questions[one].video_id for one in examples)
        )
        return ahead

    def pack(self, examples: Rows, shape: Shape | SharingShape, seed: Sequence[int]) -> Pack:
        shape, video_slots = shape if isinstance(shape, SharingShape) else (shape, len(examples))
        real = {row: int(one) for row, one in enumerate(examples) if one != NO_EXAMPLE}
        videos = {row: self.questions[one].video_id for row, one in real.items()}
        question_lengths, ocr_lengths = self.sizes(examples[:, None]).T
        padding = np.zeros(shape.question_slots - question_lengths.sum(), np.int32)
        ids = np.concatenate([*(self._ids[one] for one in real.values()), padding])
        read = [self.reader.inputs(video_id) for video_id in videos.values()]
        if not shape.answer_steps:  # else each answer's sources would cost a second read
            for video_id in videos.values():
                self.reader.places(video_id)
        blanks = self.reader.blank_ocr(shape.ocr_slots - ocr_lengths.sum())
        features = OcrFeatures._make(
            np.concatenate([*(one.ocr[kind] for one in read), blank], dtype=blank.dtype)
            for kind, blank in enumerate(blanks)
        )
        return Pack(
            QuestionTokens(ids, slots_end_to_end(question_lengths, shape.question_length)),
            OcrTokens(features, slots_end_to_end(ocr_lengths, shape.ocr_length)),
            self._frames(examples, videos, video_slots) if self.reader.reads.frames else None,
            self._objects(videos, len(examples)) if self.reader.reads.objects else None,
            self._targets(real, len(examples), shape, seed) if shape.answer_steps else None,
            self._clips(videos, len(examples)) if self.reader.reads.clips else None,
        )

    def answers(self, predictor: Predictor) -> list[tuple[str, float, list[dict[str, Any]]]]:
        """For each question: its answer, a confidence, and each copied word's source."""
        found = {}
        for indices, outputs in predictor(self):
            for row, index in enumerate(indices):
                video_id, classes = self.questions[index].video_id, outputs["classes"][row].tolist()
                answer, copied = self._assets.vocabulary.read(classes, self.reader.texts(video_id))
                sources = [self.reader.source(video_id, at) for at in copied]
                found[index] = answer, float(outputs["confidence"][row]), sources
        # A window without the answer has learned to give none. Of the others, the surest wins.
        return [
            max(map(found.__getitem__, range(*ends)), key=lambda one: (bool(one[0]), one[1]))
            for ends in itertools.pairwise(self._starts)
        ]

    @functools.cached_property
    def _answer_steps(self) -> int:
        """Training needs no steps past the longest answer's end token."""
        words = (len(words_of(answer)) for one in self.questions for answer in one.answers)
        return min(self._settings.answer_steps, 1 + max(words, default=0))

    def _frames(self, examples: Rows, videos: dict[int, str], slots: int) -> Any:
        if self._features_of:
            return EncodedFrames(self._features_of(examples))
        shares, side = self.reader.reads.shares_frames, self._assets.frame_side
        distinct = list(dict.fromkeys(videos.values()))
        frames = np.zeros((slots, SAMPLED_FRAMES, side, side, 3), np.uint8)
        by_slot = dict(enumerate(distinct)) if shares else videos
        for slot, video_id in by_slot.items():
            frames[slot] = self.reader.inputs(video_id).video.frames
        if not shares:
            return frames
        of_row = np.zeros(len(examples), np.int32)
        of_row[list(videos)] = [distinct.index(video) for video in videos.values()]
        return SharedFrames(frames, of_row)

    def _objects(self, videos: dict[int, str], rows: int) -> Objects:
        size = (rows, self.reader.reads.objects)
        features = np.zeros((*size, self._assets.object_width), np.float32)
        boxes, mask = np.zeros((*size, 4), np.float32), np.zeros(size, bool)
        for row, video_id in videos.items():
            found = self.reader.objects(video_id)
            at = row, slice(len(found))
            features[at], boxes[at], mask[at] = found.features, found.boxes, True
        return Objects(features, boxes, mask)

    def _clips(self, videos: dict[int, str], rows: int) -> Clips:
        mask = np.zeros((rows, self.reader.reads.clips), bool)
        features = np.zeros((*mask.shape, self._assets.clip_width), np.float32)
        for row, video_id in videos.items():
            found = self.reader.clips(video_id)
            features[row, : len(found)], mask[row, : len(found)] = found, True
        return Clips(features, mask)

    def _targets(
        self, real: dict[int, int], rows: int, shape: Shape, seed: Sequence[int]
    ) -> Targets:
        vocabulary = self._assets.vocabulary
        first = np.zeros((rows, len(vocabulary) + shape.ocr_length), bool)
        words = np.full((rows, shape.answer_steps), NO_WORD, np.int32)
        for row, example in real.items():
            question = self.questions[example]
            spellings = vocabulary.spellings(question.answers, self.reader.texts(question.video_id))
            if question.video_id in self._windows and not question.answers:
                spellings = [()]
            if not spellings:
                continue
            first[row, [(*spelling, END)[0] for spelling in spellings]] = True
            drawn = np.random.default_rng([*seed, example]).integers(len(spellings))
            # An answer longer than the decoder is cut, and then has no end token.
            classes = (*spellings[drawn], END)[: shape.answer_steps]
            words[row, : len(classes)] = classes
        return Targets(first, words)
