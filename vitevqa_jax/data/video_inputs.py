"""What one model reads of a video: its OCR tokens' features, its objects and its clips."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float32

from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa import FrameText, Tracks, Video
from tfds_builders.m4_vitevqa.storage.records import PAPER_TRACKS, SAMPLED_FRAMES
from videotext.errors import InputError
from vitevqa_jax.data import spelling
from vitevqa_jax.data.ocr_windows import Videos
from vitevqa_jax.data.packs import TIME_IDS, OcrFeatures
from vitevqa_jax.models.base import AnsweringSettings, Assets

_CACHE_BYTES = 2**27


@dataclasses.dataclass(frozen=True)
class VideoInputs:
    ocr: OcrFeatures
    video: Video


class VideoReader:
    """Reads what one model needs. Its cache holds all of a small set, and little of a large one."""

    def __init__(self, videos: Videos, settings: AnsweringSettings, assets: Assets) -> None:
        self.reads = settings.reads()
        self._videos, self._assets = videos, assets
        self.most_tokens = 0 if self.reads.ocr == "none" else settings.ocr_tokens
        if assets.first_rules:
            self.most_tokens = min(self.most_tokens, PAPER_TRACKS)
        self._pools_clips = settings.read_all
        self._appearance_width = assets.appearance_width if settings.reads_appearance() else 0
        self._by_frame = self.reads.ocr == "frame"
        rough_size = 3 * SAMPLED_FRAMES * assets.frame_side**2 + 1024 * assets.appearance_width
        cached = functools.lru_cache(max(8, _CACHE_BYTES // max(1, rough_size)))
        self.inputs: Callable[[str], VideoInputs] = cached(self._inputs)
        self._places: dict[str, Tracks | FrameText] = {}

    def texts(self, video_id: str) -> tuple[str, ...]:
        """The OCR tokens that an answer may copy."""
        return self.all_texts(video_id)[: self.most_tokens]

    def all_texts(self, video_id: str) -> tuple[str, ...]:
        read = self._videos.middle_texts if self._by_frame else self._videos.track_texts
        return read(video_id) if self.most_tokens else ()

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
        """All of a video's S3D vectors, or where it has too many, means or evenly spaced ones."""
        found = self.inputs(video_id).video.clips
        if found is None:
            raise InputError(
                f"The video {video_id} has no S3D features, which this model reads. "
                "Use a prepared set that has Feature/S3D, or another model."
            )
        kept = min(len(found), self.reads.clips)
        if self._pools_clips and kept:
            return np.stack([part.mean(0) for part in np.array_split(found, kept)])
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
