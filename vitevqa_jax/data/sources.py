"""Opens a config's data: with its videos, or as questions alone for what reads no video."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from etils import epath
from ml_collections import ConfigDict

import tfds_builders
from tfds_builders import fingerprints, sroie
from tfds_builders.m4_vitevqa import Dataset, Question, Video, opening
from tfds_builders.m4_vitevqa.dataset import stored_questions
from tfds_builders.m4_vitevqa.source import annotations, release
from videotext.errors import InputError
from videotext.io import files
from videotext.settings import suggestion
from vitevqa_jax.ocr import folders, training_folder

_log = logging.getLogger(__name__)
_NEW_RUN = opening.Run()


def with_videos(keys: ConfigDict, run: opening.Run = _NEW_RUN) -> Dataset:
    """`keys` is a config's `data`."""
    options = {key: keys.get(key) or None for key in ("fasttext", "encoding", "columns")}
    if keys.name == "sroie" and keys.source and (clone := files.absolute(keys.source)).exists():
        _read_receipts(clone)
    return opening.load_for(run, keys.name, keys.source, **options)


def _read_receipts(clone: epath.Path) -> None:
    """Does what `read --videos=PICTURES --output=CLONE --language=en` has not yet done."""
    unread = {one.video_id for one in sroie.questions(clone)} - training_folder.videos_of(clone)
    if unread:
        _log.info(
            "Reading %d receipts, once, into OCR, Feature and Video in %s.", len(unread), clone
        )
        found = {key: Path(clone, sroie.PICTURES, f"{key}.jpg") for key in sorted(unread)}
        training_folder.write(found, clone, folders.reader_of("en", None))


@dataclasses.dataclass
class QuestionsOnly:
    """Has the parts of `m4_vitevqa.Dataset` that the task uses. Every video is blank."""

    name: str
    splits: Mapping[str, Sequence[Question]]

    appearance_extractor = ""
    appearance_width = object_width = clip_width = fasttext_width = frame_side = 0

    @classmethod
    def load(cls, keys: ConfigDict, run: opening.Run = _NEW_RUN) -> "QuestionsOnly":
        """From the source's annotation files, else the prepared set, else the public release."""
        name, task = keys.name, keys.name.partition("/")[2]
        folder = files.absolute(keys.source) if keys.source else None
        known = task in release.SPLIT_FILES
        paths = release.find(folder, task) if known and folder and folder.is_dir() else {}
        if paths and release.UNSPLIT not in paths:
            read = annotations.reader(keys.get("encoding"), keys.get("columns"), run.first_rules)
            return cls(name, {split: read(path) for split, path in paths.items()})
        try:
            return cls.of(with_videos(keys, run))
        except InputError:
            if folder or not known or (task == release.CUSTOM and not run.is_own):
                raise
        _log.info("%s cannot be opened, so the questions come from %s_annotations.", name, name)
        builder = tfds_builders.prepare(f"{name}_annotations")
        return cls(name, {str(x): stored_questions(builder, x) for x in builder.info.splits})

    @classmethod
    def of(cls, data: Dataset) -> "QuestionsOnly":
        return cls(data.name, {split: data.questions(split) for split in data.splits})

    @property
    def fingerprint(self) -> str:
        """The same wherever the questions came from."""
        return fingerprints.of_values(
            [split, one.question_id, one.video_id, one.question, one.answers]
            for split in sorted(self.splits)
            for one in self.splits[split]
        )

    @property
    def subset(self) -> str:
        return release.subset(self.name.partition("/")[2], sum(map(len, self.splits.values())))

    def questions(self, split: str) -> list[Question]:
        if split not in self.splits:
            advice = suggestion(split, self.splits)
            raise InputError(f"{self.name} has no split {split!r}. {advice}")
        return list(self.splits[split])

    def track_texts(self, video_id: str) -> tuple[str, ...]:
        return ()

    middle_texts = track_texts

    def video(self, video_id: str) -> Video:
        return Video.of_words(video_id)
