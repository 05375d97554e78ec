"""Questions and their videos' records, as the packs that a model takes."""

import copy
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float32, Int
from numpy.typing import DTypeLike

from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa import FrameText, Question, Tracks, Video
from tfds_builders.m4_vitevqa.storage.records import SAMPLED_FRAMES
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch, Predictor, ReadAhead
from videotext.errors import InputError
from vitevqa_jax.data import shapes, spelling
from vitevqa_jax.data.packs import (
    NO_WORD,
    TIME_IDS,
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
from vitevqa_jax.data.vocabulary import END, words_of
from vitevqa_jax.models.base import AnsweringSettings, Assets

_CACHE_BYTES = 2**27
_XLA_ALIGNMENT = 64


Rows = Int[np.ndarray, " rows"]
FeaturesOf = Callable[[Rows], Float32[np.ndarray, "rows features width"]]


class Videos(Protocol):
    """Where videos come from. The two kinds of text must be cheap to get; `video` need not be."""

    def track_texts(self, video_id: str) -> tuple[str, ...]: ...
    def middle_texts(self, video_id: str) -> tuple[str, ...]: ...
    def video(self, video_id: str) -> Video: ...


@dataclasses.dataclass(frozen=True)
class VideoInputs:
    ocr: OcrFeatures
    video: Video


class VideoReader:
    """Reads what one model needs. Its cache holds all of a small set, and little of a large one."""

    def __init__(self, videos: Videos, settings: AnsweringSettings, assets: Assets) -> None:
        self.reads = settings.reads()
        self._videos, self._assets = videos, assets
        self._most_tokens = 0 if self.reads.ocr == "none" else settings.ocr_tokens
        self._appearance_width = assets.appearance_width if settings.reads_appearance() else 0
        self._by_frame = self.reads.ocr == "frame"
        rough_size = 3 * SAMPLED_FRAMES * assets.frame_side**2 + 1024 * assets.appearance_width
        cached = functools.lru_cache(max(8, _CACHE_BYTES // max(1, rough_size)))
        self.inputs: Callable[[str], VideoInputs] = cached(self._inputs)
        self._places: dict[str, Tracks | FrameText] = {}

    def texts(self, video_id: str) -> tuple[str, ...]:
        """The OCR tokens that an answer may copy."""
        read = self._videos.middle_texts if self._by_frame else self._videos.track_texts
        return read(video_id)[: self._most_tokens]

    def source(self, video_id: str, position: int) -> dict[str, Any]:
        """Where in the video the OCR token at `position` was seen, as JSON."""
        tokens = self.places(video_id)
        if isinstance(tokens, Tracks):
            return track_source(tokens, position)
        return _source(tokens, position, [tokens.frame] * 2, tokens.boxes[position])

    def places(self, video_id: str) -> Tracks | FrameText:
        """The OCR tokens without their features: a few kilobytes, which are kept for `source`."""
        if video_id not in self._places:
            video, empty = self.inputs(video_id).video, np.zeros((0, 0), np.float32)
            tokens = video.middle if self._by_frame else video.tracks
            self._places[video_id] = dataclasses.replace(tokens, appearance=empty, fasttext=None)
        return self._places[video_id]

    def objects(self, video_id: str) -> m4_vitevqa.Objects:
        found = self.inputs(video_id).video.objects
        assert found is not None
        return m4_vitevqa.Objects(
            found.boxes[: self.reads.objects], found.features[: self.reads.objects]
        )

    def clips(self, video_id: str) -> Float32[np.ndarray, "clips features"]:
        """All of a video's S3D vectors, or evenly spaced ones where it has too many."""
        found = self.inputs(video_id).video.clips
        if found is None:
            raise InputError(
                f"The video {video_id} has no S3D features, which this model reads. "
                "Use a prepared set that has Feature/S3D, or another model."
            )
        kept = min(len(found), self.reads.clips)
        return found[np.arange(kept) * len(found) // max(1, kept)]

    def blank_ocr(self, slots: int) -> OcrFeatures:
        """Padding, of the widths and types of a video's OCR features."""
        vectors = self._assets.fasttext_width
        return OcrFeatures(
            fasttext=np.zeros((slots, vectors), np.float32)
            if vectors
            else np.full((slots, spelling.NGRAMS), spelling.NO_NGRAM, np.int32),
            phoc=np.zeros((slots, spelling.PHOC_WIDTH), bool),
            appearance=np.zeros((slots, self._appearance_width), np.float32),
            times=np.zeros((slots, 2), np.int32),
            boxes=np.zeros((slots, 4 if self._by_frame else 8), np.float32),
        )

    def _inputs(self, video_id: str) -> VideoInputs:
        video, texts = self._videos.video(video_id), self.texts(video_id)
        if not texts:
            return VideoInputs(self.blank_ocr(0), video)
        if self._by_frame:
            tokens: Tracks | FrameText = video.middle
            boxes, times = video.middle.boxes, np.zeros((len(texts), 2), np.int32)
        else:
            tokens = tracks = video.tracks
            boxes = np.concatenate([tracks.first_boxes, tracks.last_boxes], axis=1)
            frames = np.stack([tracks.first_frames, tracks.last_frames], axis=1).astype(np.int64)
            times = (frames * TIME_IDS // max(TIME_IDS, video.frame_count)).clip(0, TIME_IDS - 1)
        features = (
            tokens.fasttext if self._assets.fasttext_width else _each(spelling.ngram_hashes, texts),
            _each(spelling.phoc, texts),
            tokens.appearance if self._appearance_width else np.zeros((len(texts), 0), np.float32),
            times,
            boxes,
        )
        return VideoInputs(OcrFeatures(*(np.asarray(x)[: len(texts)] for x in features)), video)


def track_source(tracks: Tracks, position: int) -> dict[str, Any]:
    """Where in the video the track at `position` was seen, as JSON."""
    frames = [tracks.first_frames[position], tracks.last_frames[position]]
    return _source(tracks, position, frames, tracks.first_boxes[position])


def _source(
    tokens: Tracks | FrameText, position: int, frames: list[int], box: Float32[np.ndarray, "4"]
) -> dict[str, Any]:
    return {
        "text": tokens.texts[position],
        "track": tokens.ids[position],
        "frames": [int(frame) for frame in frames],
        "box": [round(float(edge), 4) for edge in box],
    }


def _each(feature: Any, texts: Sequence[str]) -> np.ndarray:
    return np.array([feature(text) for text in texts])


class QuestionExamples(Examples):
    """Tokenised questions with their answers, and the records of their videos."""

    def __init__(
        self,
        questions: Sequence[Question],
        videos: Videos,
        settings: AnsweringSettings,
        assets: Assets,
    ) -> None:
        self.questions = questions
        self.reader = VideoReader(videos, settings, assets)
        self._settings, self._assets = settings, assets
        most_tokens = min(settings.question_tokens, assets.text.settings.max_tokens)
        self._ids = assets.text.tokenizer.encode([one.question for one in questions], most_tokens)
        ocr = [len(self.reader.texts(one.video_id)) for one in questions]
        self._lengths = np.array([[len(ids) for ids in self._ids], ocr], int).T
        self._video_slots = 0  # which nearly all training packs need; 0: one for each row
        self._features_of: FeaturesOf | None = None

    def __len__(self) -> int:
        return len(self.questions)

    def only(self, examples: Rows) -> "QuestionExamples":
        """These of the examples, in this order."""
        some = copy.copy(self)
        some.questions = [self.questions[one] for one in examples]
        some._ids, some._lengths = [self._ids[one] for one in examples], self._lengths[examples]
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
        ids = _end_to_end([self._ids[one] for one in real.values()], padding)
        read = [self.reader.inputs(video_id) for video_id in videos.values()]
        if not shape.answer_steps:  # else each answer's sources would cost a second read
            for video_id in videos.values():
                self.reader.places(video_id)
        blanks = self.reader.blank_ocr(shape.ocr_slots - ocr_lengths.sum())
        features = OcrFeatures(
            *(_end_to_end([one.ocr[kind] for one in read], x) for kind, x in enumerate(blanks))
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
        return [found[index] for index in range(len(self))]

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
        frames = _aligned((slots, SAMPLED_FRAMES, side, side, 3), np.uint8)
        by_slot = dict(enumerate(distinct)) if shares else videos
        for slot in range(slots):
            frames[slot] = self.reader.inputs(by_slot[slot]).video.frames if slot in by_slot else 0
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
            if not spellings:
                continue
            first[row, [spelling[0] for spelling in spellings]] = True
            drawn = np.random.default_rng([*seed, example]).integers(len(spellings))
            # An answer longer than the decoder is cut, and then has no end token.
            classes = (*spellings[drawn], END)[: shape.answer_steps]
            words[row, : len(classes)] = classes
        return Targets(first, words)


def _end_to_end(parts: Sequence[np.ndarray], padding: np.ndarray) -> np.ndarray:
    shape = (sum(map(len, parts)) + len(padding), *padding.shape[1:])
    return np.concatenate([*parts, padding], out=_aligned(shape, padding.dtype))


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """`np.empty` at an address where XLA's CPU backend takes the array without copying it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + _XLA_ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % _XLA_ALIGNMENT :][:size].view(dtype).reshape(shape)
