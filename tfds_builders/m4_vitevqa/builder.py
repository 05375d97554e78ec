"""The TFDS builders. Questions are the splits' examples; each video is stored once beside them."""

import contextlib
import dataclasses
import functools
import logging
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import array_records, base, fingerprints
from tfds_builders.m4_vitevqa.demo import scenes
from tfds_builders.m4_vitevqa.source import alignment, annotations, fasttext, release, splitting
from tfds_builders.m4_vitevqa.source.folder import Source
from tfds_builders.m4_vitevqa.storage import staging, store
from videotext.errors import InputError
from videotext.io import files, locks, tables

logger = logging.getLogger(__name__)

_DESCRIPTION = """\
Questions about the text in videos. An example is one question. Configs that do not end in
`_annotations` also store each video's frames, text tracks and features once, in `videos/`.
"""
_LICENSE = "Non-commercial research only; not to be redistributed. See github.com/bytedance/VTVQA."
_CITATION = """\
@inproceedings{zhao2022vitevqa,
  title={Towards Video Text Visual Question Answering: Benchmark and Baseline},
  author={Zhao, Minyi and Li, Bingjia and Wang, Jie and Li, Wanqing and Zhou, Wenjing and
    Zhang, Lan and Xuyang, Shijie and Yu, Zhihang and Yu, Xinkun and Li, Guangze and
    Dai, Aobotao and Zhou, Shuigeng},
  booktitle={NeurIPS Datasets and Benchmarks},
  year={2022}
}
"""


@dataclasses.dataclass(eq=False)
class Config(tfds.core.BuilderConfig):
    task: str = "task1split1"
    has_videos: bool = True


class M4Vitevqa(base.SourcedBuilder):
    """M4-ViteVQA, or with the config `custom` any set that is laid out like it.

    `first_rules` makes again what some stored runs were trained on: it splits by rank, and does not
    doubt the OCR's fit. `beside` keeps the data apart from a copy that has only 200 tracks a video.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "Annotations 0.0.2."}
    BUILDER_CONFIGS: ClassVar[list[Config]] = [
        Config(name=task + suffix, description=f"{task}: {what}", task=task, has_videos=not suffix)
        for suffix, what in (("_annotations", "questions only"), ("", "questions and videos"))
        for task in release.SPLIT_FILES
    ]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "The videos need an agreement: see github.com/bytedance/VTVQA."
    frame_side = 224

    def __init__(
        self,
        *,
        fasttext: files.PathLike | None = None,
        workers: int | None = None,
        beam_options: Sequence[str] | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | str | None = None,
        first_rules: bool = False,
        beside: bool = False,
        **kwargs: Any,
    ) -> None:
        self._table: dict[str, Any] = {
            "encoding": encoding or None,
            "headers": tables.parse_headers(columns),
        }
        self._first_rules, self._beside = first_rules, beside
        self._fasttext = files.absolute(fasttext) if fasttext else None
        self._workers, self._beam_options = workers, beam_options
        super().__init__(**kwargs)
        self._original_state.update(fasttext=fasttext, workers=workers, beam_options=beam_options)
        self._original_state.update(encoding=encoding, columns=columns, first_rules=first_rules)
        self.config: Config = self.builder_config or Config(name="demo")
        if self._fasttext and not self.config.has_videos:
            raise InputError(f"{self.config.name} has no OCR text. Leave fasttext out.")

    def _info(self) -> tfds.core.DatasetInfo:
        text = tfds.features.Text
        features = {
            "question_id": text(),
            "video_id": text(),
            "question": text(),
            "answers": tfds.features.Sequence(text()),
            "difficulty": text(doc="easy, hard, or empty"),
            "kind": text(doc="text, vision, knowledge, or empty"),
            "width": tfds.features.Scalar(np.int32, doc="0 if not given"),
            "height": tfds.features.Scalar(np.int32, doc="0 if not given"),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            disable_shuffling=True,
            **{"homepage": "https://github.com/bytedance/VTVQA", **self._credits()},
        )

    def _credits(self) -> dict[str, str]:
        return {"description": _DESCRIPTION, "citation": _CITATION, "license": _LICENSE}

    @property
    def videos_path(self) -> epath.Path:
        return self.data_path / "videos"

    @functools.cached_property
    def _content(self) -> Source:
        return self._read(self.source)

    def _read(self, folder: epath.Path | None) -> Source:
        downloads = self.data_dir_root / "downloads" / "m4_vitevqa"
        config, read = self.config, functools.partial(annotations.read_questions, **self._table)
        return Source(folder, config.task, config.has_videos, downloads, read, self._first_rules)

    def _source_fingerprint(self) -> str | None:
        if not self.source:
            return None
        return fingerprints.of_values([self._stamp()]) if self._beside else self._stamp()

    def _stamp(self) -> str:
        return self._content.stamp

    @property
    def _task(self) -> str:
        """The demo and NewsVideoQA have no configs, and so no published task."""
        return getattr(self.builder_config, "task", "")

    @property
    def subset(self) -> str:
        splits = self.info.splits
        return release.subset(self._task, splits.total_num_examples) if splits else ""

    def _may_be_default(self) -> bool:
        splits = self._content.splits if self._task in release.QUESTIONS else {}
        return not release.subset(self._task, sum(map(len, splits.values())))

    def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
        if self._beam_options is None and download_config:
            self._beam_options = download_config.beam_options
        super().download_and_prepare(download_config=download_config, **kwargs)
        self.look_up_words()

    def _prepare_afresh(self, **kwargs: Any) -> None:
        _ = self.fasttext_path  # A wrong path is refused before hours of decoding.
        self._staged = self.work_folder / f".{self.version}.staged"
        # Other sources stage here too, and the lock on the prepared data does not keep them out.
        with locks.held(self.work_folder / f".{self.version}.staged.lock"):
            super()._prepare_afresh(**kwargs)
            self._staged.rmtree(missing_ok=True)

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        if self.source is None:
            self.generated_from = base.Origin(release.URL, self._content.stamp)
        return self._generate_from(self._content)

    def _generate_from(self, content: Source) -> dict[str, Any]:
        if self.config.has_videos:
            summaries, widths = staging.stage(
                content.videos,
                content.video_stamps,
                self.frame_side,
                self._staged,
                self._workers,
                self._beam_options,
            )
            if not self._first_rules:
                # `read` names an extractor, and numbers the video's own frames.
                signs = {one.video_id: one.signs for one in summaries if one.texts}
                alignment.check(signs, numbers_own_frames=bool(content.extractor))
            if content.unsplit and not self._first_rules:
                digests = {one.video_id: one.file_digest for one in summaries}
                splitting.refuse_copies(content.splits, digests)
            facts = [content.questions_digest, content.extractor, self.frame_side]
            fingerprint = fingerprints.of_values([*facts, *(one.digest for one in summaries)])
            store.write(
                self.videos_path, self._staged, summaries, widths, fingerprint, content.extractor
            )
        return {split: self._generate_examples(rows) for split, rows in content.splits.items()}

    def _generate_examples(
        self, questions: Sequence[annotations.Question]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        for position, one in enumerate(questions):
            sizes = {"width": one.width or 0, "height": one.height or 0}
            yield position, {**vars(one), "answers": list(one.answers), **sizes}

    @functools.cached_property
    def fasttext_path(self) -> epath.Path | None:
        """The looked-up vectors. They lie apart, so that adding them decodes no video again."""
        if self._fasttext is None:
            return None
        if self._fasttext.exists() and not self._fasttext.is_dir():
            [digest] = self.file_digests([self._fasttext])
            return self.data_path / "fasttext" / f"{digest[:32]}.array_record"
        vectors = self._noted_vectors(self._fasttext)
        if vectors is None or not vectors.exists():
            raise InputError(f"There is no fastText file {self._fasttext}. Check the path.")
        logger.info("Using the vectors that were looked up in %s.", self._fasttext)
        return vectors

    def _note_path(self, model: epath.Path) -> epath.Path:
        """The file that says which vectors last came from the path `model`."""
        name = fingerprints.of_values([os.fspath(model)])[:32]
        return self.data_path / "fasttext" / f"{name}.json"

    def _noted_vectors(self, model: epath.Path) -> epath.Path | None:
        note = self._note_path(model)
        return note.parent / files.read_json(note)["vectors"] if note.exists() else None

    def look_up_words(self) -> None:
        """Adds the vectors of the fastText file, if one was named, to the prepared data."""
        model, target = self._fasttext, self.fasttext_path
        if model is None or target is None:
            return
        lock = self.data_path.parent / f".{self.version}.lock"
        if not target.exists():
            with locks.held(lock):
                self._write_vectors(model, target)
        if self._noted_vectors(model) != target:
            note = {"source": os.fspath(model), "vectors": target.name}
            with contextlib.suppress(OSError), locks.held(lock):  # The folder may be read-only.
                files.write_json(self._note_path(model), note)

    def _write_vectors(self, model: epath.Path, target: epath.Path) -> None:
        index = store.Index.read(self.videos_path)
        videos = [[*texts, *index.middle_texts[video]] for video, texts in index.texts.items()]
        with model.open("rb") as file:
            vectors = fasttext.WordVectors(file, model, {text for one in videos for text in one})
            matrices = (store.pack_matrix(vectors(texts)) for texts in videos)
            array_records.write_records(target, matrices)


class M4VitevqaDemo(M4Vitevqa):
    """The generated demo set; or, given a source, a Task1Split1 folder at the demo's frame size."""

    BUILDER_CONFIGS: ClassVar[list[Config]] = []
    RELEASE_NOTES: ClassVar = {"1.0.0": "Prices, scores and signs."}
    frame_side = scenes.FRAME_SIDE

    def _credits(self) -> dict[str, str]:
        description = "Generated videos of moving text, with questions like M4-ViteVQA's."
        return {"description": description, "license": "Apache-2.0"}

    def _source_fingerprint(self) -> str | None:
        return super()._source_fingerprint() or scenes.fingerprint()

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        if self.source:
            return self._generate_from(self._content)
        with tempfile.TemporaryDirectory() as folder:
            scenes.write_demo(folder, processes=self._workers)
            self._staged = epath.Path(folder) / ".staged"
            return self._generate_from(self._read(epath.Path(folder)))
