"""A dataset's questions without its gated videos, for models and bounds that read no video."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

import tfds_builders
from tfds_builders import fingerprints, m4_vitevqa, rows
from tfds_builders.m4_vitevqa import FrameText, Question, Tracks, Video
from tfds_builders.m4_vitevqa.source import release
from videotext.errors import InputError
from videotext.io import files
from videotext.settings import suggestion

_log = logging.getLogger(__name__)


class QuestionsOnly:
    """Has the parts of `m4_vitevqa.Dataset` that the task uses. Every video is blank."""

    appearance_extractor = ""
    appearance_width = object_width = clip_width = fasttext_width = frame_side = 0

    def __init__(self, name: str, splits: Mapping[str, Sequence[Question]]) -> None:
        self.name, self._questions, self.splits = name, splits, tuple(splits)

    @classmethod
    def load(cls, name: str, source: files.PathLike | None = None) -> "QuestionsOnly":
        """From the source's annotation files, else the prepared set, else the public release."""
        task = name.partition("/")[2]
        folder = files.absolute(source) if source else None
        known = task in release.SPLIT_FILES
        if known and folder and folder.is_dir() and (paths := release.find(folder, task)):
            return cls(name, {split: m4_vitevqa.read_questions(paths[split]) for split in paths})
        try:
            data = m4_vitevqa.load(name, folder)
        except InputError:
            if folder or not known:
                raise
            _log.info("%s cannot be opened, so the questions come from %s_annotations.", name, name)
            return cls(name, _prepared_annotations(f"{name}_annotations"))
        return cls(name, {split: data.questions(split) for split in data.splits})

    @property
    def fingerprint(self) -> str:
        """The same wherever the questions came from."""
        return fingerprints.of_values(
            [split, one.question_id, one.video_id, one.question, one.answers]
            for split in sorted(self.splits)
            for one in self._questions[split]
        )

    def questions(self, split: str) -> list[Question]:
        if split not in self.splits:
            advice = suggestion(split, self.splits)
            raise InputError(f"{self.name} has no split {split!r}. {advice}")
        return list(self._questions[split])

    def track_texts(self, video_id: str) -> tuple[str, ...]:
        return ()

    def middle_texts(self, video_id: str) -> tuple[str, ...]:
        return ()

    def video(self, video_id: str) -> Video:
        boxes, counts = np.zeros((0, 4), np.float32), np.zeros(0, np.int32)
        appearance, areas = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
        tracks = Tracks((), (), appearance, boxes, boxes, counts, counts, areas, counts)
        frames, middle = np.zeros((0, 0, 0, 3), np.uint8), FrameText(0, (), (), boxes, appearance)
        return Video(video_id, 0, 0, 0, frames, tracks, middle, previews=())


def _prepared_annotations(name: str) -> dict[str, list[Question]]:
    builder = tfds_builders.prepare(name)

    def question(row: dict[str, list[bytes]]) -> Question:
        texts = ("question_id", "video_id", "question", "difficulty", "kind")
        fields: dict = {key: row[key][0].decode() for key in texts}
        return Question(**fields, answers=tuple(answer.decode() for answer in row["answers"]))

    return {
        str(split): [question(row) for row in rows.read_rows(builder, split)]
        for split in builder.info.splits
    }
