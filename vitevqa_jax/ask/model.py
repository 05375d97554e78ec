"""A trained model of questions, as `videotext.load` returns it. It answers about any video file."""

import dataclasses
import functools
import logging
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfds_builders.m4_vitevqa import Dataset, Question, Video
from tfds_builders.m4_vitevqa.source import fasttext, layout
from tfds_builders.m4_vitevqa.source.annotations import clean_text
from tfds_builders.m4_vitevqa.storage import assembly
from tfds_builders.m4_vitevqa.storage.transcripts import Transcript
from videotext.engine.prediction import Batch, TrainedModel, batches_of
from videotext.engine.workdir import Workdir
from videotext.errors import InputError, listing
from videotext.features import ids
from videotext.io import files, tables
from videotext.io.tables.columns import Columns
from vitevqa_jax.ask.answers import LANGUAGE, Answer, clean_question, identity
from vitevqa_jax.ask.pointing import Pointing, pointings
from vitevqa_jax.models.base import PointerModel
from vitevqa_jax.ocr import appearance, reader, release_layout
from vitevqa_jax.ocr.tracks import Reading, key_of, union

_log = logging.getLogger(__name__)
_ID = "video"
_ADVICE = (
    "Make its data with `read --videos=DIR --output=DIR` and train again, or leave --workdir out."
)


Videos = files.PathLike | Mapping[str, files.PathLike] | Dataset


@dataclasses.dataclass(frozen=True)
class _ReadVideos:
    """Has the parts of `m4_vitevqa.Dataset` that examples read."""

    by_id: Mapping[str, tuple[Video, Transcript]]

    def transcript(self, video_id: str) -> Transcript:
        return self.by_id[video_id][1]

    def track_texts(self, video_id: str) -> tuple[str, ...]:
        return self.video(video_id).tracks.texts

    def middle_texts(self, video_id: str) -> tuple[str, ...]:
        return self.video(video_id).middle.texts

    def video(self, video_id: str) -> Video:
        return self.by_id[video_id][0]

    def cuts(self, part: str) -> set[str]:
        return set()


class QuestionModel(TrainedModel):
    """Answers questions about videos, as `videotext.load` returns it.

    A model whose inputs cannot be made from a video still has its `module`, but does not answer.
    """

    task: Any  # `vitevqa_jax.task.Task`, which imports this file
    language = LANGUAGE

    def __init__(self, task: Any, workdir: Workdir, precision: str = "float32") -> None:
        if not hasattr(task, "asking"):
            raise InputError(
                f"{workdir.path} is a run of {task.config.task}, which answers no questions."
            )
        super().__init__(task, workdir, precision)
        self.name = f"the run in {workdir.path}"
        self._assets, settings = task.model_assets, task.settings
        self._reads_appearance = settings.reads_appearance()
        self._fasttext = None
        if settings.reads().ocr != "none" and self._assets.fasttext_width:
            self._fasttext = files.absolute(task.config.data.fasttext)

    @functools.cached_property
    def identity(self) -> str:
        """A digest of all that decides its answers."""
        vectors = self._fasttext and self._fasttext.stat()
        config = self.task.config.to_dict()
        return identity(
            [config, self.task.assets, self.precision, vectors and vectors.mtime], self.module
        )

    def answer(self, video: files.PathLike, question: str) -> dict[str, Any]:
        """The `answer`, its `confidence`, and its `evidence`: a time, a frame and a box."""
        return self.answer_all(video, [clean_question(question, "The question")])[0].to_json()

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> list[Answer]:
        """Several questions share one reading of the video."""
        self.check_usable()
        reading = reader.read_video(video, self.language)
        videos = _ReadVideos({_ID: self._record(_ID, video, reading)})
        asked = [Question(str(n), _ID, clean_text(text)) for n, text in enumerate(questions)]
        examples = self.task.asking(asked, videos)
        if cuts := self.task.cuts(examples):
            _log.info("%s: %s", video, cuts)
        return [_placed(row, reading) for row in self.task.answer(self.predictor, examples)]

    def batches(self, rows: Any, videos: Videos, batch_size: int = 32) -> Iterator[Batch]:
        """The inputs that `module` takes, about `batch_size` at a time.

        `rows` are `Question`s, or dicts or a frame with `video_id` and `question`. `videos` is a
        folder, each video's path by its id, or a prepared `m4_vitevqa.Dataset`. A question whose
        video is read in windows comes once for each.
        """
        examples = self._examples(rows, videos)
        positions = np.repeat(range(len(examples.asked)), [*map(len, examples.of_each_question())])
        for inputs, held in batches_of(examples, batch_size):
            yield Batch(inputs, positions[held])

    def pointer_weights(self, rows: Any, videos: Videos) -> list[Pointing]:
        """For each row, how strongly T5-ViteVQA or M4C pointed at each OCR token. See `batches`."""
        if not isinstance(self.module, PointerModel):
            raise InputError(f"The model {self.task.config.model.name} points at no OCR tokens.")
        examples, compete = self._examples(rows, videos), self.task.config.model.get("copies_runs")
        return pointings(self.module, examples, self._assets.vocabulary, bool(compete))

    def _examples(self, rows: Any, videos: Videos) -> Any:
        asked = _questions_in(rows)
        if isinstance(videos, Dataset):
            self.task.check_data_fits(videos)
            return self.task.asking(asked, videos)
        self.check_usable()
        wanted = dict.fromkeys(one.video_id for one in asked)
        paths = videos if isinstance(videos, Mapping) else ids.videos_in(videos, wanted)
        paths = {str(key): path for key, path in paths.items()}
        if missing := [key for key in wanted if key not in paths]:
            raise InputError(
                f"`videos` lacks these. Add them, or mend the ids:\n{listing(missing)}"
            )
        read = {
            key: self._record(key, paths[key], reader.read_video(paths[key], self.language))
            for key in wanted
        }
        return self.task.asking(asked, _ReadVideos(read))

    def check_usable(self) -> None:
        """Refuses a model whose inputs cannot be made from a video."""
        folder, reads = self.workdir, self.task.settings.reads()
        if reads.objects or reads.clips:
            raise InputError(
                f"The model in {folder.path} reads object or S3D features, which cannot be made "
                "from a video here. Give a run of T5-ViteVQA, or of M4C with model.objects=0."
            )
        if (
            self._reads_appearance
            and self._assets.appearance_extractor not in appearance.EXTRACTORS
        ):
            theirs = self._assets.appearance_extractor or "an unrecorded extractor (Faster R-CNN?)"
            raise InputError(
                f"{folder.path} was trained on the appearance features of {theirs}, and a video "
                f"gives those of {appearance.EXTRACTOR}. They are not interchangeable, even if "
                f"equally wide. {_ADVICE}"
            )
        if self._fasttext and (not self._fasttext.exists() or self._fasttext.is_dir()):
            raise InputError(
                f"{folder.path} reads the fastText file {self._fasttext}, which is "
                "gone. Put it back, or correct data.fasttext in the workdir's config.json."
            )

    def _record(
        self, video_id: str, path: files.PathLike, reading: Reading
    ) -> tuple[Video, Transcript]:
        """Goes through the release's layout and the builder, so nothing differs from training."""
        if self._reads_appearance:
            features = appearance.features(path, reading, self._assets.appearance_extractor)
        else:
            width = max(1, self._assets.appearance_width)
            features = np.zeros((len(reading.tracks), width), np.float32)
        with tempfile.TemporaryDirectory() as folder:
            paths = release_layout.write(Path(folder), _ID, reading, features)
            found = layout.VideoFiles(_ID, paths | {"video": os.path.expanduser(path)})
            made = assembly.assemble(found, max(1, self._assets.frame_side), ())
        record = dataclasses.replace(made.video, video_id=video_id)
        return self._with_word_vectors(record), made.transcript

    def _with_word_vectors(self, record: Video) -> Video:
        if self._fasttext is None:
            return record
        tracks, middle = record.tracks, record.middle
        with self._fasttext.open("rb") as file:
            vectors = fasttext.WordVectors(file, self._fasttext, {*tracks.texts, *middle.texts})
            if vectors.width != self._assets.fasttext_width:
                raise InputError(
                    f"{self._fasttext} has vectors {vectors.width} wide, and the model's were "
                    f"{self._assets.fasttext_width}. Put back the file that it was trained with."
                )
            return dataclasses.replace(
                record,
                tracks=dataclasses.replace(tracks, fasttext=vectors(tracks.texts)),
                middle=dataclasses.replace(middle, fasttext=vectors(middle.texts)),
            )


def _questions_in(rows: Any) -> list[Question]:
    if isinstance(rows, Sequence) and all(isinstance(row, Question) for row in rows):
        return list(rows)
    with tables.spool_rows(rows, Columns(["video_id", "question"], [])) as table:
        return [
            Question(
                at, tables.video_id_of(row["video_id"], at), clean_question(row["question"], at)
            )
            for at, row in table
        ]


def _placed(prediction: dict[str, Any], reading: Reading) -> Answer:
    """An answer out of the vocabulary points to its word if that shows, else to the first frame."""
    text, confidence = prediction["answer"], prediction["confidence"]
    copied = [reading.tracks[int(source["track"])] for source in prediction["sources"]]
    said = set(map(key_of, text.split()))
    tracks = copied or [one for one in reading.tracks if key_of(one.text) in said][:1]
    if not tracks:
        return Answer(text, confidence, 0.0, (0, 0, reading.width, reading.height))
    best = tracks[0].best
    shown = [one for one in tracks[1:] if one.first_frame <= best.frame <= one.last_frame]
    box = union([best.box, *(one.box_at(best.frame) for one in shown)])
    return Answer(text, confidence, best.time_s, box, best.frame)
