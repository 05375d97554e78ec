"""The TFDS builders `csmv` and `csmv_demo`."""

import contextlib
import dataclasses
import functools
import re
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import base, fingerprints, folders, joining, preparing, rows
from tfds_builders.csmv import demo
from tfds_builders.csmv.source import annotations, feature_files, layout, splitting
from tfds_builders.csmv.source.layout import HOMEPAGE
from tfds_builders.csmv.storage import store
from videotext.comment_data import features
from videotext.comment_data.extras import Extras
from videotext.comment_data.names import BY_VIDEO, EMOTIONS, OPINIONS
from videotext.errors import InputError
from videotext.features import records as extractors

# What `annotations.fingerprint` gives for the files in checksums.tsv.
PUBLISHED = "6d7b907a728af051ac2f6ef2e9e065a17e5fc3ab4632b7389d23c5c7f43739d8"
VIDEOS, COMMENTS = 8_210, 107_267

_CITATION = """@inproceedings{jia2024csmv,
  title = {Infer Induced Sentiment of Comment Response to Video: A New Task, Dataset and Baseline},
  author = {Jia, Qi and Fan, Baoyu and Xu, Cong and Liu, Lu and Jin, Liang and Du, Guoguang and
            Guo, Zhenhua and Zhao, Yaqian and Huang, Xuanjing and Li, Rengang},
  booktitle = {Advances in Neural Information Processing Systems, Datasets and Benchmarks Track},
  year = {2024}
}"""
_MAX_SHARDS = 8
_ABSENT: dict[str, list[Any]] = {"hashtag": [""], "opinion": [-1], "emotion": [-1]}  # in a subclass

Examples = Iterator[tuple[str, dict[str, Any]]]


def with_splits_by_video(**descriptions: str) -> list[tfds.core.BuilderConfig]:
    """A config for each name, and then a NAME_by_video in which no video is in two splits."""
    return [
        tfds.core.BuilderConfig(name=name + suffix, description=description + note)
        for suffix, note in (("", ""), (BY_VIDEO, " No video is in two splits."))
        for name, description in descriptions.items()
    ]


def videos_of(splits: annotations.Splits) -> list[str]:
    return sorted({record.video_id for split in splits.values() for record in split})


def _has_features(source: epath.Path) -> bool:
    with contextlib.suppress(feature_files.NoFeaturesError):
        return bool(feature_files.find(source, ""))
    return False


def _holds_csmv(manual: epath.Path, kind: str) -> bool:
    """Every dataset shares this folder. CSMV's files are named by TikTok's long numbers."""
    with contextlib.suppress(InputError):
        names = feature_files.find(manual, kind).arrays if manual.exists() else ()
        return any(re.match(r"\d{15}", name) for name in names)
    return False


def _features_of(videos: features.VideoFeatures, video_id: str) -> joining.Example:
    return {"features": videos.read(video_id)}


def _labels_of(extras: Extras, row_id: str) -> joining.Example:
    return dict(zip(extras.classes, map(np.int64, extras.labels[row_id]), strict=True))


class Csmv(base.SourcedBuilder):
    """One example per comment. A feature config also stores each video's array, once.

    A config NAME_by_video splits the comments of its twin NAME anew, and shares its features.
    `partial` keeps only the videos whose features the source has, and their comments.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "First release."}
    BUILDER_CONFIGS: ClassVar = with_splits_by_video(
        comments="The comments alone.",
        i3d="With I3D features.",
        r21d="With R(2+1)D features.",
        videomae="With VideoMAEv2 features.",
        identity="With a control that only names each video.",
    )
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"""
    The configs i3d, r21d and videomae download their features from the Hugging Face hub. If you
    have them from {HOMEPAGE}, name their folder as `source` or `manual_dir`.
    """
    _DESCRIPTION = "Comments on micro videos, with the opinion and emotion that each expresses."
    _LICENSE = "CC BY-SA 4.0 by the authors' README; CC BY-NC-SA 4.0 by their paper."
    _options: Mapping[str, Any] = types.MappingProxyType({})  # a subclass's, for its twin
    _extras = Extras()  # of the source, once it has been read

    def __init__(self, *, partial: bool = False, **kwargs: Any) -> None:
        if partial and self.name != "csmv":
            raise InputError(f"`partial` is for a download of CSMV, not {self.name}. Leave it out.")
        self._partial = partial
        super().__init__(**kwargs)
        self._original_state["partial"] = partial

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            **{name: tfds.features.Text() for name in ("id", "video_id", "text", "hashtag")},
            "opinion": tfds.features.ClassLabel(names=OPINIONS),
            "emotion": tfds.features.ClassLabel(names=EMOTIONS),
        }
        return joining.Info(
            builder=self,
            description=f"{self._DESCRIPTION} A missing label is -1.",
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("text", "opinion"),
            homepage=HOMEPAGE,
            citation=_CITATION,
            license=self._LICENSE,
            metadata=tfds.core.MetadataDict(),
        )

    @property
    def kind(self) -> str:
        """The config's name, whatever its split."""
        return (self.builder_config_name or "").removesuffix(BY_VIDEO)

    @property
    def is_by_video(self) -> bool:
        return (self.builder_config_name or "").endswith(BY_VIDEO)

    @property
    def stores_features(self) -> bool:
        return self.kind in feature_files.WIDTHS

    def open_features(self) -> features.VideoFeatures | None:
        """The prepared set's, if the config has any."""
        if self.stores_features:
            return store.StoredFeatures(self.data_path)
        return features.IdentityFeatures() if self.kind == "identity" else None

    def _open_joins(self) -> list[joining.Join]:
        joins, extras = [], Extras.read(self.data_path)
        if videos := self.open_features():
            array = tfds.features.Tensor(shape=(None, videos.width), dtype=np.float32)
            read = functools.partial(_features_of, videos)
            joins.append(joining.Join("video_id", {"features": array}, read))
        if extras.classes:
            labels = {x: tfds.features.ClassLabel(names=y) for x, y in extras.classes.items()}
            joins.append(joining.Join("id", labels, functools.partial(_labels_of, extras)))
        return joins

    @property
    def fingerprint(self) -> str:
        """Of the prepared content. Runs know their data by it."""
        stored = self.info.metadata["content_fingerprint"]
        if self.kind != "identity":
            return stored
        return fingerprints.of_values([stored, "identity", features.IdentityFeatures.VERSION])

    @property
    def subset(self) -> str:
        comments = self.info.splits.total_num_examples
        # Not every prepared set records whether it is whole.
        seems_whole = self.origin.fingerprint == PUBLISHED or (
            self.stores_features and comments == COMMENTS
        )
        if self.name != "csmv" or self.info.metadata.get("whole", seems_whole):
            return ""
        videos = len({one.video_id for split in self.info.splits for one in self.records(split)})
        if videos < VIDEOS:
            return f"{videos:,} of CSMV's {VIDEOS:,} videos"
        return f"an edited copy of CSMV, with {comments:,} comments"

    def _may_be_default(self) -> bool:
        if self.name != "csmv":
            return True
        if self.is_by_video:
            return not self._twin.subset
        splits = self._source_splits
        return splits is None or annotations.fingerprint(splits) == PUBLISHED

    def records(self, split: str) -> Iterator[annotations.Record]:
        """What a prepared split holds, in its fixed, shuffled order."""
        if split in layout.SPLIT_FILES and split not in self.info.splits:
            return
        for row in rows.read_rows(self, split):
            row = _ABSENT | row
            cells = (row[name][0] for name in annotations.Record._fields)
            yield annotations.Record._make(x.decode() if type(x) is bytes else x for x in cells)

    def download_and_prepare(self, **kwargs: Any) -> None:
        try:
            super().download_and_prepare(**kwargs)
        finally:  # TFDS keeps every builder alive for good, so let go of the records
            for name in ("_source_splits", "_splits", "_found"):
                self.__dict__.pop(name, None)

    @functools.cached_property
    def _found(self) -> feature_files.Found:
        assert self.source is not None
        return feature_files.find(self.source, self.kind if self.stores_features else "")

    @functools.cached_property
    def _source_splits(self) -> annotations.Splits | None:
        """The source's own annotations, or those that it has features for; None for the release."""
        if self.source is None:
            return None
        found = layout.find_annotations(self.source)
        splits = None if found is None else annotations.parse(found)
        if found is None and not self.stores_features and not _has_features(self.source):
            raise InputError(
                f"{self.source} holds no CSMV annotations ({layout.RECORDS}, train_set.json, ...). "
                "Name the release's Comments_Anno folder, or no source to download it."
            )
        return self._with_features(splits or self._download()) if self._partial else splits

    def _with_features(self, splits: annotations.Splits) -> annotations.Splits:
        names = features.file_names(self._found.arrays, videos_of(splits))
        if not any(names.values()):
            raise InputError(f"No features in {self.source} are named for a video of CSMV.")
        return {split: [x for x in rows if names[x.video_id]] for split, rows in splits.items()}

    @functools.cached_property
    def _twin(self) -> "Csmv":
        root = self.work_folder.parent.parent  # the data_dir that was asked for
        options = {**self._options, "partial": self._partial}
        twin = preparing.prepare(f"{self.name}/{self.kind}", self.source, root, **options)
        assert isinstance(twin, Csmv)
        return twin

    def _source_fingerprint(self) -> str | None:
        if not self.is_by_video:
            return self._own_fingerprint()
        return self._twin.origin.fingerprint if self.source or self._partial else None

    def _own_fingerprint(self) -> str | None:
        if self.source is None and self.stores_features and (self._rebuilds or not self.has_data):
            downloads = self.data_dir_root / "downloads"
            if _holds_csmv(downloads / "manual", self.kind):
                self.source = downloads / "manual"
            else:
                self.source = feature_files.download(self.kind, downloads / "csmv")
        if self.source is None:
            return None
        splits = self._source_splits
        of_comments = PUBLISHED if splits is None else annotations.fingerprint(splits)
        if not self.stores_features:
            return of_comments
        return self._fingerprint_with(of_comments, self._found.files)

    def _fingerprint_with(self, of_comments: str, features: Sequence[epath.Path]) -> str:
        parts = [of_comments, [path.name for path in features], self.file_digests(features)]
        extractor = extractors.of_folder(features[0].parent)
        return fingerprints.of_values([*parts, extractor.digest] if extractor else parts)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        splits, digests = self._take_from_twin() if self.is_by_video else self._take_from_source()
        metadata = self.info.metadata
        metadata["content_fingerprint"] = fingerprints.of_values(
            [annotations.fingerprint(splits), *digests]
        )
        metadata["whole"] = self._may_be_default()
        # TFDS cannot write a split with no examples, which a subset may have.
        self._splits = {name: records for name, records in splits.items() if records}
        # Left to itself, it would put each split in one file, which hosts cannot share out.
        shards = min(_MAX_SHARDS, 1 + min(map(len, self._splits.values())) // 1000)
        shards = download_config.num_shards or shards
        config = dataclasses.replace(download_config, num_shards=shards)
        super()._download_and_prepare(dl_manager, config)

    def _take_from_source(self) -> tuple[annotations.Splits, list[str]]:
        """Stores all but the comments. Returns those, and the digests of what it stored."""
        splits = self._source_splits or self._download()
        if self.source is None:
            self.generated_from = base.Origin("the release", annotations.fingerprint(splits))
        self._extras.write(self.data_path)
        digests = self._extras.digests()
        if self.stores_features:
            videos = videos_of(splits)
            digests.append(store.write(self._features(videos), videos, self.data_path))
        return splits, digests

    def _download(self) -> annotations.Splits:
        folder = self.data_dir_root / "downloads" / "csmv"
        advice = f"get the folder CSMV/Comments_Anno from {HOMEPAGE} and name it as the source"
        for url, pinned in self.url_infos.items():
            path = folders.download(url, pinned.checksum, folder, advice)
        found = layout.find_annotations(path.parent)
        assert found is not None
        return annotations.parse(found)

    def _features(self, videos: list[str]) -> features.VideoFeatures:
        arrays, width = self._found.arrays, feature_files.WIDTHS.get(self.kind)
        try:
            return features.FeatureFolder(self._found.files[0].parent, videos, width, arrays)
        except InputError as error:
            if self.name != "csmv" or all(features.file_names(arrays, videos).values()):
                raise
            raise InputError(
                f"{error}\nTo go on with the videos that are there, as a subset, give --partial "
                "(in training, --config.data.partial=true)."
            ) from None

    def _take_from_twin(self) -> tuple[annotations.Splits, list[str]]:
        twin, extras = self._twin, Extras.read(self._twin.data_path)
        self.generated_from = base.Origin(
            twin.origin.source, self.wanted_fingerprint or twin.origin.fingerprint
        )
        extras.write(self.data_path)
        if self.stores_features:
            store.share(twin.data_path, self.data_path)
        records = (record for split in splitting.SPLITS for record in twin.records(split))
        splits = self._split_by_video(records, extras.places)
        return splits, [twin.info.metadata["content_fingerprint"]]

    def _split_by_video(
        self, records: Iterator[annotations.Record], places: splitting.Places
    ) -> annotations.Splits:
        return splitting.by_video(records, places)

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        return {name: self._generate_examples(records) for name, records in self._splits.items()}

    def _generate_examples(self, records: list[annotations.Record]) -> Examples:
        for record in records:
            yield record.id, record._asdict()


class CsmvDemo(Csmv):
    """Generated files, or a `source` in the release's layout with features of any width."""

    BUILDER_CONFIGS: ClassVar = []
    MANUAL_DOWNLOAD_INSTRUCTIONS = ""
    _DESCRIPTION = "Generated data in CSMV's layout, in which most labels depend on the video."
    _LICENSE = "Apache-2.0"

    @property
    def stores_features(self) -> bool:
        return True

    def _source_fingerprint(self) -> str | None:
        if self.source is None:
            return fingerprints.of_values(
                (video.id, video.comments, video.features.tobytes().hex())
                for video in demo.generate()
            )
        if self._source_splits is None:
            raise InputError(f"{self.source} holds no annotations. Make it with csmv.write_demo.")
        return super()._source_fingerprint()

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        if self.source is not None:
            return super()._download_and_prepare(dl_manager, download_config)
        with self._temporary_source() as folder:
            demo.write_demo(folder)
            return super()._download_and_prepare(dl_manager, download_config)
