"""Made-up questions and videos of M4-ViteVQA's sizes, to compile and measure without the data."""

import functools

import numpy as np

from tfds_builders.m4_vitevqa import FrameText, Objects, Question, Tracks, Video
from tfds_builders.m4_vitevqa.storage.records import PAPER_TRACKS, SAMPLED_FRAMES
from tfds_builders.m4_vitevqa.storage.transcripts import Transcript, Word

_QUESTIONS = {"train": 17_869, "validation": 1_971, "test": 3_183}
_VIDEOS = 1024
_WORDS = 10_000
_MEAN_TRACKS = 57
_FRAMES = 150
_FRAME_TOKENS = 50
_OBJECTS = 36
_SECONDS = 5


class SyntheticData:
    """Has the parts of `m4_vitevqa.Dataset` that the task uses."""

    fingerprint = "stand-in"
    subset = ""
    splits = tuple(_QUESTIONS)
    appearance_extractor = ""
    appearance_width = 2048
    object_width = 2048
    clip_width = 1024
    fasttext_width = 0
    frame_side = 224

    def __init__(self) -> None:
        # Only the mean and the cap of the real counts are published. Before the cap, an
        # exponential needs a slightly higher mean.
        counts = np.random.default_rng(0).exponential(1.04 * _MEAN_TRACKS, _VIDEOS)
        self._tracks = np.minimum(counts, PAPER_TRACKS).astype(int)

    def cuts(self, part: str) -> set[str]:
        return set()

    def questions(self, split: str) -> list[Question]:
        rng, count = np.random.default_rng(_QUESTIONS[split]), _QUESTIONS[split]
        sizes = zip(2 + rng.poisson(5.5, count), rng.geometric(0.5, count), strict=True)
        return [
            Question(
                question_id=str(number),
                video_id=str(number % _VIDEOS),
                question="what " * asked,
                answers=(" ".join(f"w{word}" for word in rng.integers(_WORDS, size=answered)),),
            )
            for number, (asked, answered) in enumerate(sizes)
        ]

    def track_texts(self, video_id: str) -> tuple[str, ...]:
        return tuple(f"w{int(video_id) + at}" for at in range(self._tracks[int(video_id)]))

    def middle_texts(self, video_id: str) -> tuple[str, ...]:
        return self.track_texts(video_id)[:_FRAME_TOKENS]

    @functools.cached_property
    def _trained_on(self) -> list[Question]:
        return self.questions("train")

    def transcript(self, video_id: str) -> Transcript:
        """The answers about the video come last, so that a reader can train on every question."""
        answers = [one.answers[0] for one in self._trained_on[int(video_id) :: _VIDEOS]]
        texts = [*self.track_texts(video_id), *answers]
        return [[Word(text, str(at))] for at, text in enumerate(texts)]

    def video(self, video_id: str) -> Video:
        rng, texts = np.random.default_rng(int(video_id)), self.track_texts(video_id)

        def floats(*shape: int) -> np.ndarray:
            return rng.random(shape, np.float32)

        count, side, seen = len(texts), self.frame_side, slice(_FRAME_TOKENS)
        ids = tuple(map(str, range(count)))
        appearance, boxes = floats(count, self.appearance_width), floats(count, 4)
        first, last = np.sort(rng.integers(_FRAMES, size=(2, count), dtype=np.int32), axis=0)
        lasting = last - first + 1
        return Video(
            video_id=video_id,
            width=1280,
            height=720,
            frame_count=_FRAMES,
            frames=rng.integers(256, size=(SAMPLED_FRAMES, side, side, 3), dtype=np.uint8),
            tracks=Tracks(
                texts, ids, appearance, boxes, boxes, first, last, floats(count), lasting
            ),
            middle=FrameText(_FRAMES // 2, texts[seen], ids[seen], boxes[seen], appearance[seen]),
            previews=(),
            objects=Objects(floats(_OBJECTS, 4), floats(_OBJECTS, self.object_width)),
            clips=floats(_SECONDS, self.clip_width),
        )
