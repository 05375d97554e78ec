"""The TFDS builders. Questions are the splits' examples; each video is stored once beside them."""

import contextlib
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import array_records, base, fingerprints, joining
from tfds_builders.m4_vitevqa.demo import scenes
from tfds_builders.m4_vitevqa.source import alignment, annotations, fasttext, release, splitting
from tfds_builders.m4_vitevqa.source.folder import Source
from tfds_builders.m4_vitevqa.storage import joined, staging, store
from videotext.errors import InputError
from videotext.io import files, locks

logger = logging.getLogger(__name__)

_DESCRIPTION = """\
Questions about the text in videos. An example is one question. Configs that do not end in
`_annotations` also store each video's frames, text tracks and features once, in `videos/`.
"""
_NO_VIDEOS = "_annotations"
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


class M4Vitevqa(base.SourcedBuilder):
    """M4-ViteVQA, or with the config `custom` any set that is laid out like it.

    `first_rules` makes again what some stored runs were trained on: it reads cells verbatim, splits
    by rank, and does not doubt the OCR's fit. `beside` keeps the data apart from a copy that has
    only 200 tracks a video.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "Annotations 0.0.2."}
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name=task + suffix, description=f"{task}: {what}")
        for suffix, what in ((_NO_VIDEOS, "questions only"), ("", "questions and videos"))
        for task in release.SPLIT_FILES
    ]
    MANUAL_DOWNLOAD_INSTRUCTIONS = "The videos need an agreement: see github.com/bytedance/VTVQA."
    frame_side = 224
    has_boxes = True  # and times, of its text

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
        self._read = annotations.reader(encoding, columns, first_rules)
        self._first_rules, self._beside = first_rules, beside
        self._fasttext = files.absolute(fasttext) if fasttext else None
        self._workers, self._beam_options = workers, beam_options
        super().__init__(**kwargs)
        self._original_state.update(fasttext=fasttext, workers=workers, beam_options=beam_options)
        self._original_state.update(encoding=encoding, columns=columns, first_rules=first_rules)
        config = self.builder_config_name or ""  # the demo and NewsVideoQA have none
        self.task, self._has_videos = config.removesuffix(_NO_VIDEOS), _NO_VIDEOS not in config
        if self._fasttext and not self._has_videos:
            raise InputError(f"{config} has no OCR text. Leave fasttext out.")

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
        return joining.Info(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("question", "answers"),
            disable_shuffling=True,
            **{"homepage": "https://github.com/bytedance/VTVQA", **self._credits()},
        )

    def _credits(self) -> dict[str, str]:
        return {"description": _DESCRIPTION, "citation": _CITATION, "license": _LICENSE}

    @property
    def videos_path(self) -> epath.Path:
        return self.data_path / "videos"

    def _open_joins(self) -> list[joining.Join]:
        if not self._has_videos:
            return []
        return [joined.by_video(store.Videos(self.videos_path), self.has_boxes)]

    @functools.cached_property
    def _content(self) -> Source:
        task, downloads = self.task or "task1split1", self.data_dir_root / "downloads/m4_vitevqa"
        return Source(self.source, task, self._has_videos, downloads, self._read, self._first_rules)

    def _source_fingerprint(self) -> str | None:
        if not self.source:
            return None
        return fingerprints.of_values([self._stamp()]) if self._beside else self._stamp()

    def _stamp(self) -> str:
        return self._content.stamp

    @property
    def subset(self) -> str:
        splits = self.info.splits
        return release.subset(self.task, splits.total_num_examples) if splits else ""

    def _may_be_default(self) -> bool:
        splits = self._content.splits if self.task in release.QUESTIONS else {}
        return not release.subset(self.task, sum(map(len, splits.values())))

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
        content = self._content
        if self.source is None:
            self.generated_from = base.Origin(release.URL, content.stamp)
        if self._has_videos:
            self._write_videos(content)
        return {split: self._generate_examples(rows) for split, rows in content.splits.items()}

    def _write_videos(self, content: Source) -> None:
        summaries, widths = staging.stage(
            content, self.frame_side, self._staged, self._workers, self._beam_options
        )
        if not self._first_rules:
            # `read` names an extractor, and numbers the video's own frames.
            signs = {one.video_id: one.signs for one in summaries if one.texts}
            alignment.check(signs, numbers_own_frames=bool(content.extractor))
            if release.UNSPLIT in content.paths:
                digests = {one.video_id: one.file_digest for one in summaries}
                splitting.refuse_copies(content.splits, digests)
        facts = [content.questions_digest, content.extractor, self.frame_side]
        fingerprint = fingerprints.of_values([*facts, *(one.digest for one in summaries)])
        store.write(
            self.videos_path, self._staged, summaries, widths, fingerprint, content.extractor
        )

    def _generate_examples(
        self, questions: Sequence[annotations.Question]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        for position, one in enumerate(questions):
            sizes = {"width": one.width or 0, "height": one.height or 0}
            yield position, {**vars(one), "answers": list(one.answers), **sizes}

    @functools.cached_property
    def fasttext_path(self) -> epath.Path | None:
        """The looked-up vectors. They lie apart, so that adding them decodes no video again."""
        model, note = self._fasttext, self._note_path
        if model is None:
            return None
        if model.exists() and not model.is_dir():
            return note.parent / f"{self.file_digests([model])[0][:32]}.array_record"
        if note.exists() and (vectors := note.parent / files.read_json(note)["vectors"]).exists():
            logger.info("Using the vectors that were looked up in %s.", model)
            return vectors
        raise InputError(f"There is no fastText file {model}. Check the path.")

    @property
    def _note_path(self) -> epath.Path:
        """The file that says which vectors last came from the fastText file's path."""
        name = fingerprints.of_values([str(self._fasttext)])[:32]
        return self.data_path / "fasttext" / f"{name}.json"

    def look_up_words(self) -> None:
        """Adds the vectors of the fastText file, if one was named, to the prepared data."""
        model, target = self._fasttext, self.fasttext_path
        if model is None or target is None:
            return
        if not target.exists():  # Both writes are atomic, so they need no lock.
            index = store.Index.read(self.videos_path)
            videos = [[*texts, *index.middle_texts[video]] for video, texts in index.texts.items()]
            with model.open("rb") as file:
                vectors = fasttext.WordVectors(file, model, {x for texts in videos for x in texts})
                array_records.write_records(target, map(store.pack_matrix, map(vectors, videos)))
        note = {"source": str(model), "vectors": target.name}
        if not self._note_path.exists() or files.read_json(self._note_path) != note:
            with contextlib.suppress(OSError):  # The folder may be read-only.
                files.write_json(self._note_path, note)


class M4VitevqaDemo(M4Vitevqa):
    """The generated demo set; or, given a source, a Task1Split1 folder at the demo's frame size."""

    BUILDER_CONFIGS: ClassVar = []
    RELEASE_NOTES: ClassVar = {"1.0.0": "Prices, scores and signs."}
    frame_side = scenes.FRAME_SIDE

    def _credits(self) -> dict[str, str]:
        description = "Generated videos of moving text, with questions like M4-ViteVQA's."
        return {"description": description, "license": "Apache-2.0"}

    def _source_fingerprint(self) -> str | None:
        return super()._source_fingerprint() or scenes.fingerprint()

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        if self.source:
            return super()._split_generators(dl_manager)
        with self._temporary_source() as folder:
            scenes.write_demo(folder, processes=self._workers)
            self._staged = folder / ".staged"
            return super()._split_generators(dl_manager)
