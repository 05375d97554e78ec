"""What one model reads of a video: windows of its OCR tokens, its objects and its clips."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfds_builders.m4_vitevqa import Dataset, FrameText, Tracks, Video
from tfds_builders.m4_vitevqa.storage.records import PAPER_TRACKS, SAMPLED_FRAMES
from videotext.errors import InputError
from vitevqa_jax.data import cues, spelling
from vitevqa_jax.data.packs import TIME_IDS, Clips, Objects, OcrFeatures, SharedFrames
from vitevqa_jax.models.base import AnsweringSettings, Assets

_CACHE_BYTES = 2**27
_PIECES = 6  # of a word, that the text encoder embeds

Window = Sequence[int]
"""The positions of the OCR tokens that are read at one time, in reading order."""


class VideoReader:
    """Reads what one model needs. Its cache holds all of a small set, and little of a large one."""

    def __init__(
        self, videos: Dataset, ids: set[str], settings: AnsweringSettings, assets: Assets
    ) -> None:
        self.reads = settings.reads()
        self._videos, self._settings, self._assets = videos, settings, assets
        self._by_frame = self.reads.ocr == "frame"
        self.most_tokens = 0 if self.reads.ocr == "none" else settings.ocr_tokens
        if assets.first_rules:
            self.most_tokens = min(self.most_tokens, PAPER_TRACKS)
        counts = {video_id: len(self.texts(video_id)) for video_id in ids}
        self.cut = videos.cuts(self.reads.ocr) if self.most_tokens else set()
        """The videos of which the model gets only the first OCR tokens."""
        if not settings.read_all:
            self.cut = self.cut | {key for key in ids if counts[key] > self.most_tokens}
        tokens = max([PAPER_TRACKS, *counts.values()])
        size = 3 * SAMPLED_FRAMES * assets.frame_side**2 + 4 * tokens * assets.appearance_width
        cached = functools.lru_cache(max(8, _CACHE_BYTES // max(1, size)))
        self.video: Callable[[str], Video] = cached(videos.video)
        self._in_lines = settings.copies_runs and self.reads.ocr == "tracks"
        self._lines = functools.cache(self._lines_of)
        self._pieces = self._pieces_of(ids) if settings.word_cues else None
        self.windows = {video_id: self._windows(video_id, counts[video_id]) for video_id in ids}
        self._places: dict[str, Tracks | FrameText] = {}

    def texts(self, video_id: str, window: Window | None = None) -> Sequence[str]:
        """The OCR tokens of the window, or of the whole video. They come from the index."""
        read = self._videos.middle_texts if self._by_frame else self._videos.track_texts
        texts = read(video_id) if self.most_tokens else ()
        return texts if window is None else [texts[at] for at in window]

    def _pieces_of(self, ids: set[str]) -> dict[str, np.ndarray]:
        words = list({text for video_id in ids for text in self.texts(video_id)})
        encoded = self._assets.text.tokenizer.encode([f" {x}" for x in words], _PIECES + 2)
        return {
            word: np.append(x[1:-1], [spelling.NO_NGRAM] * _PIECES)[:_PIECES]
            for word, x in zip(words, encoded, strict=True)
        }

    def _lines_of(self, video_id: str) -> dict[int, int]:
        """Each track's position with the number of its first line, in the transcript's order."""
        positions = {track: at for at, track in enumerate(self.video(video_id).tracks.ids)}
        lines: dict[int, int] = {}
        for number, line in enumerate(self._videos.transcript(video_id)):
            for word in (word for word in line if word.track in positions):
                lines.setdefault(positions[word.track], number)
        return lines

    def _windows(self, video_id: str, count: int) -> Sequence[Window]:
        """Words that appear together share a window, and a quarter of it overlaps the next.

        Without `read_all`, the only window is the first tokens. The paper's order goes by place
        alone, which shuffles one subtitle into the next, so `copies_runs` takes the transcript's.
        """
        size = self.most_tokens
        order: Window = list(self._lines(video_id)) if self._in_lines else range(count)
        if count <= size or not self._settings.read_all:
            return [order[:size]]
        starts = range(0, count - size // 4, size - size // 4)
        if self._by_frame or self._in_lines:
            return [order[start : start + size] for start in starts]
        order = np.argsort(self.video(video_id).tracks.first_frames, kind="stable").tolist()
        return [sorted(order[start : start + size]) for start in starts]

    def source(self, video_id: str, position: int) -> dict[str, Any]:
        return source_of(self.places(video_id), position)

    def places(self, video_id: str) -> Tracks | FrameText:
        """The OCR tokens without their features: a few kilobytes, which are kept for `source`."""
        if video_id not in self._places:
            tokens, empty = self._tokens(self.video(video_id)), np.zeros((0, 0), np.float32)
            self._places[video_id] = dataclasses.replace(tokens, appearance=empty, fasttext=None)
        return self._places[video_id]

    def _tokens(self, video: Video) -> Tracks | FrameText:
        return video.middle if self._by_frame else video.tracks

    def ocr(self, rows: Sequence[tuple[Video, Window, str]], slots: int) -> OcrFeatures:
        """The windows' tokens' features end to end, and then padding. Cues need questions."""
        vectors, pieces = self._assets.fasttext_width, self._pieces
        spelt = spelling.ngram_hashes if pieces is None else pieces.__getitem__
        appearance = self._assets.appearance_width if self._settings.reads_appearance() else 0
        ocr = OcrFeatures(
            fasttext=np.zeros((slots, vectors), np.float32)
            if vectors
            else np.full(
                (slots, spelling.NGRAMS if pieces is None else _PIECES), spelling.NO_NGRAM, np.int32
            ),
            phoc=np.zeros((slots, spelling.PHOC_WIDTH), bool),
            appearance=np.zeros((slots, appearance), np.float32),
            times=np.zeros((slots, 2), np.int32),
            boxes=np.zeros((slots, 4 if self._by_frame else 8), np.float32),
            cues=None if pieces is None else np.zeros((slots, cues.COUNT), np.int32),
        )
        at = slice(0, 0)
        for video, window, question in (row for row in rows if row[1]):
            tokens, at = self._tokens(video), slice(at.stop, at.stop + len(window))
            tokens = tokens.at(window) if window != range(len(tokens)) else tokens
            texts = tokens.texts
            ocr.fasttext[at] = tokens.fasttext if vectors else [*map(spelt, texts)]
            if ocr.cues is not None:
                lines = self._lines(video.video_id)
                ocr.cues[at] = cues.of_words(texts, [lines[x] for x in window], question)
            ocr.phoc[at] = [*map(spelling.phoc, texts)]
            ocr.appearance[at] = tokens.appearance[:, :appearance]
            if isinstance(tokens, FrameText):
                ocr.boxes[at] = tokens.boxes
                continue
            ocr.boxes[at] = np.hstack([tokens.first_boxes, tokens.last_boxes])
            frames = np.array([tokens.first_frames, tokens.last_frames], np.int64).T
            ocr.times[at] = frames * TIME_IDS // max(TIME_IDS, video.frame_count)
        return ocr._replace(times=ocr.times.clip(0, TIME_IDS - 1))

    def frames(self, videos: Mapping[int, Video], rows: int, slots: int) -> Any:
        """Each row's frames; or each video's once, in so many `slots`, if questions share them."""
        side, shares = self._assets.frame_side, self.reads.shares_frames
        frames = np.zeros((slots, SAMPLED_FRAMES, side, side, 3), np.uint8)
        of_row, slot_of = np.zeros(rows, np.int32), dict[str, int]()
        for row, video in videos.items():
            of_row[row] = slot_of.setdefault(video.video_id, len(slot_of)) if shares else row
            frames[of_row[row]] = video.frames
        return SharedFrames(frames, of_row) if shares else frames

    def objects(self, videos: Mapping[int, Video], rows: int) -> Objects:
        most = self.reads.objects
        features = np.zeros((rows, most, self._assets.object_width), np.float32)
        boxes, mask = np.zeros((rows, most, 4), np.float32), np.zeros((rows, most), bool)
        for row, video in videos.items():
            assert video.objects is not None
            found, at = video.objects, (row, slice(len(video.objects)))
            features[at], boxes[at], mask[at] = found.features[:most], found.boxes[:most], True
        return Objects(features, boxes, mask)

    def clips(self, videos: Mapping[int, Video], rows: int) -> Clips:
        """All of a video's S3D vectors, or where it has too many, means or evenly spaced ones."""
        mask = np.zeros((rows, self.reads.clips), bool)
        features = np.zeros((*mask.shape, self._assets.clip_width), np.float32)
        for row, video in videos.items():
            if video.clips is None:
                raise InputError(
                    f"The video {video.video_id} has no S3D features, which this model reads. "
                    "Use a prepared set that has Feature/S3D, or another model."
                )
            kept = min(len(video.clips), self.reads.clips)
            mask[row, :kept] = True
            if kept and self._settings.read_all:
                features[row, :kept] = [part.mean(0) for part in np.array_split(video.clips, kept)]
            elif kept:
                features[row, :kept] = video.clips[np.arange(kept) * len(video.clips) // kept]
        return Clips(features, mask)


def source_of(tokens: Tracks | FrameText, position: int) -> dict[str, Any]:
    """Where in the video the OCR token at `position` was seen, as JSON."""
    if isinstance(tokens, Tracks):
        frames = [int(tokens.first_frames[position]), int(tokens.last_frames[position])]
        edges = tokens.first_boxes[position]
    else:
        frames, edges = [int(tokens.frame)] * 2, tokens.boxes[position]
    text, box = tokens.texts[position], [round(float(edge), 4) for edge in edges]
    return {"text": text, "track": tokens.ids[position], "frames": frames, "box": box}
