"""Shows a video that has more OCR tokens than a model takes as several videos: its windows."""

import dataclasses
import functools
from collections.abc import Sequence
from statistics import fmean
from typing import Protocol

import numpy as np

from tfds_builders.m4_vitevqa import Question, Video
from vitevqa_jax.data.vocabulary import words_of


class Videos(Protocol):
    """Where videos come from. The two kinds of text must be cheap to get; `video` need not be."""

    def track_texts(self, video_id: str) -> tuple[str, ...]: ...
    def middle_texts(self, video_id: str) -> tuple[str, ...]: ...
    def video(self, video_id: str) -> Video: ...


class OcrWindows:
    """`Videos` that also knows each window by an id. A quarter of a window overlaps the next."""

    def __init__(self, videos: Videos, size: int, by_frame: bool) -> None:
        self._videos, self._size = videos, size
        self._part = "middle" if by_frame else "tracks"
        self._texts = videos.middle_texts if by_frame else videos.track_texts
        self._windows: dict[str, tuple[str, list[int]]] = {}
        self._ids = functools.cache(self._cut)

    def questions(self, question: Question) -> list[Question]:
        """The question about each window. Only those that show most of an answer keep it."""
        ids = self._ids(question.video_id)
        if len(ids) == 1:
            return [question]
        shown: dict[str, float] = {}
        for key in ids:
            words = {word for text in self.track_texts(key) for word in words_of(text)}
            answers = filter(None, map(words_of, question.answers))
            shown[key] = max((fmean(x in words for x in one) for one in answers), default=0)
        best = max(shown.values())
        return [
            dataclasses.replace(
                question, video_id=key, answers=question.answers * (shown[key] == best)
            )
            for key in ids
        ]

    def __contains__(self, video_id: str) -> bool:
        return video_id in self._windows

    def track_texts(self, video_id: str) -> tuple[str, ...]:
        if video_id not in self:
            return self._texts(video_id)
        whole, positions = self._windows[video_id]
        texts = self._texts(whole)
        return tuple(texts[at] for at in positions)

    middle_texts = track_texts  # a model reads only one of the two

    def video(self, video_id: str) -> Video:
        if video_id not in self:
            return self._videos.video(video_id)
        whole, positions = self._windows[video_id]
        video = self._videos.video(whole)
        return dataclasses.replace(video, **{self._part: getattr(video, self._part).at(positions)})

    def _cut(self, video_id: str) -> Sequence[str]:
        """Words that appear together share a window, in which they keep their reading order."""
        count, overlap = len(self._texts(video_id)), self._size // 4
        if count <= self._size:
            return [video_id]
        order = np.arange(count)
        if self._part == "tracks":
            order = np.argsort(self._videos.video(video_id).tracks.first_frames, kind="stable")
        windows = {
            f"{video_id}/{start}": (video_id, sorted(order[start : start + self._size].tolist()))
            for start in range(0, count - overlap, self._size - overlap)
        }
        self._windows |= windows
        return list(windows)
