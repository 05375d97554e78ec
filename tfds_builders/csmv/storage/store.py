"""Prepared features: one uncompressed ArrayRecord record per video, beside the comments."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from etils import epath
from jaxtyping import Float32

from tfds_builders import array_records
from videotext.comment_data.features import VideoFeatures
from videotext.features import records
from videotext.io import files

# The format is covered by the builder's version: little-endian float32, row by row.
_DTYPE = np.dtype("<f4")
_INDEX = "video_index.json"
_VIDEOS_PER_SHARD = 512


def write(features: VideoFeatures, video_ids: Sequence[str], folder: epath.Path) -> str:
    """Stores the videos, holding one in memory at a time, and returns a digest of them."""
    starts = range(0, len(video_ids), _VIDEOS_PER_SHARD)
    shards = [video_ids[start : start + _VIDEOS_PER_SHARD] for start in starts]
    digest = hashlib.sha256()

    def record_of(video_id: str) -> bytes:
        array = features.read(video_id)
        record = array.astype(_DTYPE, copy=False).tobytes()
        digest.update(f"{video_id}:{array.shape}".encode())
        digest.update(record)
        return record

    index = {}
    for number, shard in enumerate(shards):
        name = f"videos.array_record-{number:05}-of-{len(shards):05}"
        index[name] = [(video_id, features.steps(video_id)) for video_id in shard]
        array_records.write_records(folder / name, map(record_of, shard))
    files.write_json(folder / _INDEX, {"width": features.width, "shards": index})
    if features.extractor:
        files.write_json(folder / records.FILE_NAME, features.extractor.to_json())
        digest.update(features.extractor.digest.encode())
    return digest.hexdigest()


def share(source: epath.Path, folder: epath.Path) -> None:
    """Puts stored features in a second folder: as hard links, or as copies where there are none."""
    names = [_INDEX, *files.read_json(source / _INDEX)["shards"]]
    for name in [*names, records.FILE_NAME] if records.of_folder(source) else names:
        try:
            os.link(source / name, folder / name)
        except OSError:
            (source / name).copy(folder / name)


class StoredFeatures(VideoFeatures):
    """The features that `write` put in a folder."""

    def __init__(self, folder: epath.Path) -> None:
        index = files.read_json(folder / _INDEX)
        self.width = index["width"]
        self.extractor = records.of_folder(folder)
        self._folder = folder
        self._places = {
            video_id: (shard, position, steps)
            for shard, videos in index["shards"].items()
            for position, (video_id, steps) in enumerate(videos)
        }
        self._shards = {x: array_records.Records(folder / x, folder) for x in index["shards"]}

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredFeatures, (self._folder,)  # open files do not pickle

    def steps(self, video_id: str) -> int:
        return self._places[video_id][2]

    def read(self, video_id: str) -> Float32[np.ndarray, "steps width"]:
        shard, position, steps = self._places[video_id]
        record = self._shards[shard][position]
        return np.frombuffer(record, _DTYPE).reshape(steps, self.width).astype(np.float32)
