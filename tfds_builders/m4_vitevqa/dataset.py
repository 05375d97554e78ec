"""Reads a prepared set, with neither TensorFlow nor JAX."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow_datasets as tfds

from tfds_builders import array_records, fingerprints, preparing, rows
from tfds_builders.m4_vitevqa.builder import M4Vitevqa
from tfds_builders.m4_vitevqa.source import annotations
from tfds_builders.m4_vitevqa.storage import encoding, records, store, transcripts
from videotext.errors import InputError
from videotext.io import files

_SPLIT_ORDER = ("train", "validation", "test", "extra")
_WHOLE_SETS = ("m4_vitevqa_demo", "newsvideoqa")


def load(
    name: str,
    source: files.PathLike | None = None,
    data_dir: files.PathLike | None = None,
    fasttext: files.PathLike | None = None,
) -> "Dataset":
    """Opens "m4_vitevqa/CONFIG", "m4_vitevqa_demo" or "newsvideoqa", preparing it if need be."""
    family, _, config = name.partition("/")
    with_videos = [one.name for one in M4Vitevqa.BUILDER_CONFIGS if one.has_videos]
    if name not in _WHOLE_SETS and (family != "m4_vitevqa" or config not in with_videos):
        known = ", ".join([*_WHOLE_SETS, *(f"m4_vitevqa/{one}" for one in with_videos)])
        raise InputError(f"{name!r} is no set with videos. Choose {known}.")
    builder = preparing.prepare(name, source, data_dir, fasttext=fasttext)
    assert isinstance(builder, M4Vitevqa)
    return Dataset(name, builder)


class Dataset:
    """A prepared set's questions, and random access to its videos from any thread.

    `fingerprint` is a digest of the content, the fastText file's included, wherever it lay.
    `appearance_extractor` is "" where the source did not record one.
    """

    def __init__(self, name: str, builder: M4Vitevqa) -> None:
        self._builder = builder
        self._index = index = store.Index.read(builder.videos_path)
        self._positions = {video_id: position for position, video_id in enumerate(index.texts)}
        self._shards = [array_records.Records(path) for path in index.shards(builder.videos_path)]
        self._questions: dict[str, list[annotations.Question]] = {}
        vectors = builder.fasttext_path
        self._vectors = array_records.Records(vectors) if vectors else None

        self.name = name
        self.fingerprint = fingerprints.of_values([index.fingerprint, vectors and vectors.stem])
        self.splits = tuple(split for split in _SPLIT_ORDER if split in builder.info.splits)
        self.video_ids = tuple(index.texts)
        self.frame_side = index.widths.side
        self.appearance_extractor = index.extractor
        self.appearance_width = index.widths.appearance
        self.object_width = index.widths.objects
        self.clip_width = index.widths.clips
        self.fasttext_width = store.unpack_matrix(self._vectors[0]).shape[1] if self._vectors else 0
        self.has_objects = self.object_width > 0
        self.has_clips = self.clip_width > 0
        self.has_fasttext = self.fasttext_width > 0

    def questions(self, split: str) -> list[annotations.Question]:
        """A split's questions, in the order of its annotation file."""
        if split not in self._questions:
            self._questions[split] = [
                annotations.Question(
                    question_id=row["question_id"][0].decode(),
                    video_id=row["video_id"][0].decode(),
                    question=row["question"][0].decode(),
                    answers=tuple(answer.decode() for answer in row["answers"]),
                    difficulty=row["difficulty"][0].decode(),
                    kind=row["kind"][0].decode(),
                    width=row["width"][0] or None,
                    height=row["height"][0] or None,
                )
                for row in rows.read_rows(self._builder, split)
            ]
        return list(self._questions[split])

    def track_texts(self, video_id: str) -> tuple[str, ...]:
        """`video(video_id).tracks.texts`, from the index."""
        return tuple(self._index.texts[self._known(video_id)])

    def track_count(self, video_id: str) -> int:
        return len(self._index.texts[self._known(video_id)])

    def middle_texts(self, video_id: str) -> tuple[str, ...]:
        """`video(video_id).middle.texts`, from the index."""
        return tuple(self._index.middle_texts[self._known(video_id)])

    def transcript(self, video_id: str) -> transcripts.Transcript:
        """All of the video's text, however many tracks it has, in time and reading order."""
        if self._known(video_id) in self._transcripts:
            return transcripts.from_json(self._transcripts[video_id])
        return transcripts.of_record(self.video(video_id).tracks)

    @functools.cached_property
    def _transcripts(self) -> dict[str, Any]:
        path = self._builder.videos_path / store.TRANSCRIPTS
        return files.read_json(path) if path.exists() else {}

    def video(self, video_id: str) -> records.Video:
        """Reads one record. Its arrays are read-only."""
        position = self._positions[self._known(video_id)]
        shard, offset = divmod(position, self._index.shard_lengths[0])
        video = encoding.decode(self._shards[shard][offset], self._index.widths)
        if self._vectors is None:
            return video
        vectors, tracks = store.unpack_matrix(self._vectors[position]), len(video.tracks)
        return dataclasses.replace(
            video,
            tracks=dataclasses.replace(video.tracks, fasttext=vectors[:tracks]),
            middle=dataclasses.replace(video.middle, fasttext=vectors[tracks:]),
        )

    def write_tfrecords(self, folder: files.PathLike) -> None:
        """Copies the videos to a folder that `tfds.builder_from_directory` serves to `tf.data`."""
        target = files.absolute(folder)
        target.mkdir(parents=True, exist_ok=True)
        adapter = tfds.core.file_adapters.TfRecordFileAdapter

        def examples(shard: int) -> Iterator[tuple[int, bytes]]:
            for offset in range(self._index.shard_lengths[shard]):
                yield offset, self._shards[shard][offset]

        for shard, path in enumerate(self._index.shards(target, "tfrecord")):
            adapter.write_examples(path, examples(shard))
        store.write_metadata(target, self._index, "tfrecord")

    def _known(self, video_id: str) -> str:
        if video_id not in self._positions:
            raise InputError(
                f"{self.name} has no video {video_id!r}. Use an id from its questions."
            )
        return video_id
