"""What a question gets of its video, when TFDS reads it."""

import functools

import numpy as np
import tensorflow_datasets as tfds

from tfds_builders import joining
from tfds_builders.m4_vitevqa.storage import records, store


def by_video(videos: store.Videos, has_boxes: bool) -> joining.Join:
    """Fields that the set lacks are left out."""
    tensor, side = tfds.features.Tensor, videos.index.widths.side
    features = {"ocr_tokens": tfds.features.Sequence(tfds.features.Text())}
    if has_boxes:
        features |= {
            "ocr_boxes": tensor(shape=(None, 4), dtype=np.float32, doc="where each first shows"),
            "ocr_times": tensor(shape=(None, 2), dtype=np.int32, doc="its first and last frame"),
            "frame_count": tfds.features.Scalar(np.int32),
        }
    if side:
        features["frames"] = tensor(shape=(records.SAMPLED_FRAMES, side, side, 3), dtype=np.uint8)
    return joining.Join("video_id", features, functools.partial(_read, videos, tuple(features)))


def _read(videos: store.Videos, names: tuple[str, ...], video_id: str) -> joining.Example:
    video = videos.read(video_id)
    tracks = video.tracks
    fields = {
        "ocr_tokens": np.array([text.encode() for text in tracks.texts], object),
        "ocr_boxes": tracks.first_boxes.copy(),
        "ocr_times": np.stack([tracks.first_frames, tracks.last_frames], axis=1),
        "frame_count": np.int32(video.frame_count),
        "frames": video.frames.copy(),
    }
    return {name: fields[name] for name in names}
