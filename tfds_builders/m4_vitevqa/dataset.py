"""Reads a prepared set, with neither TensorFlow nor JAX."""

import dataclasses
import functools
import logging
from typing import Any

import tensorflow_datasets as tfds

from tfds_builders import array_records, fingerprints, rows
from tfds_builders.m4_vitevqa.builder import M4Vitevqa
from tfds_builders.m4_vitevqa.source import annotations
from tfds_builders.m4_vitevqa.storage import records, store, transcripts
from videotext.errors import InputError
from videotext.io import files

logger = logging.getLogger(__name__)

_SPLIT_ORDER = ("train", "validation", "test", "extra")


def stored_questions(builder: tfds.core.DatasetBuilder, split: str) -> list[annotations.Question]:
    """A prepared split, in the order of its annotation file."""
    texts = ("question_id", "video_id", "question", "difficulty", "kind")
    return [
        annotations.Question(
            **{key: row[key][0].decode() for key in texts},
            answers=tuple(answer.decode() for answer in row["answers"]),
            width=row["width"][0] or None,
            height=row["height"][0] or None,
        )
        for row in rows.read_rows(builder, split)
    ]


class Dataset:
    """A prepared set's questions, and random access to its videos from any thread.

    `fingerprint` is a digest of the content, the fastText file's included, wherever it lay.
    `appearance_extractor` is "" where the source did not record one.
    `subset` says how much of a published set this is, and is "" for the whole.
    """

    def __init__(self, name: str, builder: M4Vitevqa) -> None:
        self._builder = builder
        self._videos = store.Videos(builder.videos_path)
        self._index = index = self._videos.index
        self._positions = self._videos.positions
        self._questions: dict[str, list[annotations.Question]] = {}
        vectors = builder.fasttext_path
        self._vectors = array_records.Records(vectors) if vectors else None

        self.name = name
        self.fingerprint = fingerprints.of_values([index.fingerprint, vectors and vectors.stem])
        self.splits = tuple(split for split in _SPLIT_ORDER if split in builder.info.splits)
        self.subset = builder.subset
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
            self._questions[split] = stored_questions(self._builder, split)
        return list(self._questions[split])

    def hold_back(self, trained: "Dataset") -> None:
        """Takes the videos that a run was trained on out of validation and test."""
        seen = {one.video_id for one in trained.questions("train")} & self._positions.keys()
        first = slice(records.PAPER_TRACKS)
        seen = {
            key for key in seen if self.track_texts(key)[first] == trained.track_texts(key)[first]
        }
        for split in set(self.splits) - {"train"}:
            asked = self.questions(split)
            self._questions[split] = [one for one in asked if one.video_id not in seen]
            if count := len(asked) - len(self._questions[split]):
                logger.info("Leaving %d questions on trained videos out of %s.", count, split)

    def cuts(self, part: str) -> set[str]:
        """The videos of which only the first "tracks", "frame" or "transcript" words are stored."""
        if not part or self._index.format > 1 or (part == "transcript" and self._transcripts):
            return set()
        texts = self._index.middle_texts if part == "frame" else self._index.texts
        return {key for key, found in texts.items() if len(found) == records.PAPER_TRACKS}

    def track_texts(self, video_id: str) -> tuple[str, ...]:
        """`video(video_id).tracks.texts`, from the index."""
        return tuple(self._index.texts[self._known(video_id)])

    def track_count(self, video_id: str) -> int:
        return len(self.track_texts(video_id))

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
        video = self._videos.read(self._known(video_id))
        if self._vectors is None:
            return video
        vectors = store.unpack_matrix(self._vectors[self._positions[video_id]])
        tracks = len(video.tracks)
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
        paths = self._index.shards(target, "tfrecord")
        shards = zip(paths, self._videos.shards, self._index.shard_lengths, strict=True)
        for path, shard, length in shards:
            adapter.write_examples(path, ((offset, shard[offset]) for offset in range(length)))
        store.write_metadata(target, self._index, "tfrecord")

    def _known(self, video_id: str) -> str:
        if video_id not in self._positions:
            raise InputError(
                f"{self.name} has no video {video_id!r}. Use an id from its questions."
            )
        return video_id
