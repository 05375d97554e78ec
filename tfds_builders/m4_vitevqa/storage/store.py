"""The prepared videos: a TFDS folder of ArrayRecord shards, one record a video, and an index."""

import dataclasses
import io
import json
from collections.abc import Sequence

import numpy as np
import tensorflow_datasets as tfds
from etils import epath
from jaxtyping import Float32

from tfds_builders import array_records
from tfds_builders.m4_vitevqa.storage import encoding, records, staging
from videotext.errors import InputError
from videotext.io import files

FORMAT = 2  # 1 holds only the paper's 200 tracks of a video
SPLIT = "videos"
TRANSCRIPTS = "transcripts.json"  # apart from the index, since one model alone reads it
_VIDEOS_PER_SHARD = 256


@dataclasses.dataclass(frozen=True)
class Index:
    """What batching and vocabularies need to know of every video, in the order of the records."""

    fingerprint: str
    extractor: str
    widths: encoding.Widths
    shard_lengths: list[int]
    texts: dict[str, list[str]]
    middle_texts: dict[str, list[str]]
    format: int = FORMAT

    @classmethod
    def read(cls, folder: epath.Path) -> "Index":
        stored = files.read_json(folder / "index.json")
        if stored["format"] > FORMAT:
            raise InputError(
                f"{folder.parent} was prepared by a newer videotext-jax. Upgrade, or delete it."
            )
        return cls(**{**stored, "widths": encoding.Widths(**stored["widths"])})

    def shards(self, folder: epath.Path, file_format: str = "array_record") -> list[epath.Path]:
        count, stem = len(self.shard_lengths), f"m4_vitevqa_videos-{SPLIT}.{file_format}"
        return [folder / f"{stem}-{number:05}-of-{count:05}" for number in range(count)]


class Videos:
    """Random access to the videos that `write` put in a folder, from any thread."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder, self.index = folder, Index.read(folder)
        self.positions = {video_id: position for position, video_id in enumerate(self.index.texts)}
        self.shards = [array_records.Records(path) for path in self.index.shards(folder)]

    def __reduce__(self) -> tuple[type, tuple[epath.Path]]:
        return Videos, (self._folder,)  # open files do not pickle

    def read(self, video_id: str) -> records.Video:
        shard, offset = divmod(self.positions[video_id], self.index.shard_lengths[0])
        return encoding.decode(self.shards[shard][offset], self.index.widths)


def write(
    folder: epath.Path,
    staged: epath.Path,
    summaries: Sequence[staging.Summary],
    widths: encoding.Widths,
    fingerprint: str,
    extractor: str,
) -> None:
    """Gathers staged records into shards, holding one record at a time."""
    starts = range(0, len(summaries), _VIDEOS_PER_SHARD)
    groups = [summaries[start : start + _VIDEOS_PER_SHARD] for start in starts]
    index = Index(
        fingerprint=fingerprint,
        extractor=extractor,
        widths=widths,
        shard_lengths=[len(group) for group in groups],
        texts={one.video_id: one.texts for one in summaries},
        middle_texts={one.video_id: one.middle_texts for one in summaries},
    )
    for path, group in zip(index.shards(folder), groups, strict=True):
        array_records.write_records(path, ((staged / one.record).read_bytes() for one in group))
    write_metadata(folder, index, "array_record")
    lines = {one.video_id: one.transcript for one in summaries}
    files.write_text(folder / TRANSCRIPTS, json.dumps(lines))
    files.write_json(folder / "index.json", dataclasses.asdict(index))


def write_metadata(folder: epath.Path, index: Index, file_format: str) -> None:
    """Lets `tfds.builder_from_directory` read the folder."""
    size = sum(path.stat().length for path in index.shards(folder, file_format))
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=encoding.features(index.widths),
        split_infos=[tfds.core.SplitInfo(SPLIT, index.shard_lengths, size)],
        version="1.0.0",
        check_data=False,
    )


def pack_matrix(matrix: Float32[np.ndarray, "rows width"]) -> bytes:
    """The matrix as the bytes of a .npy file."""
    buffer = io.BytesIO()
    np.save(buffer, matrix)
    return buffer.getvalue()


def unpack_matrix(record: bytes) -> Float32[np.ndarray, "rows width"]:
    return np.load(io.BytesIO(record))
