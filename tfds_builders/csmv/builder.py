"""The TFDS builders `csmv` and `csmv_demo`."""

import dataclasses
import functools
import tempfile
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import base, fingerprints, preparing, rows
from tfds_builders.csmv import demo
from tfds_builders.csmv.source import annotations, layout, release, splitting
from tfds_builders.csmv.source.extras import Extras
from tfds_builders.csmv.storage import features, store
from videotext.errors import InputError
from videotext.features import records as extractors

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


@dataclasses.dataclass(eq=False)
class CsmvConfig(tfds.core.BuilderConfig):
    width: int | None = None  # of the features that it stores, if it stores any


def with_splits_by_video(*configs: CsmvConfig) -> list[CsmvConfig]:
    """The configs, and for each a NAME_by_video in which no video is in two splits."""
    twins = [
        CsmvConfig(
            name=config.name + splitting.BY_VIDEO,
            description=f"{config.description} No video is in two splits.",
            width=config.width,
        )
        for config in configs
    ]
    return [*configs, *twins]


def videos_of(splits: annotations.Splits) -> list[str]:
    return sorted({record.video_id for split in splits.values() for record in split})


class Csmv(base.SourcedBuilder):
    """One example per comment. A feature config also stores each video's array, once.

    A config NAME_by_video splits the comments of its twin NAME anew, and shares its features.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "First release."}
    BUILDER_CONFIGS: ClassVar = with_splits_by_video(
        CsmvConfig(name="comments", description="The comments alone."),
        CsmvConfig(name="i3d", description="With I3D features.", width=1024),
        CsmvConfig(name="r21d", description="With R(2+1)D features.", width=512),
        CsmvConfig(name="videomae", description="With VideoMAEv2 features.", width=1408),
        CsmvConfig(name="identity", description="With a control that only names each video."),
    )
    MANUAL_DOWNLOAD_INSTRUCTIONS = f"""
    The configs i3d, r21d and videomae need the features that {release.HOMEPAGE}
    links to. Unzip them, and name their folder as `source` or `manual_dir`.
    """
    _DESCRIPTION = "Comments on micro videos, with the opinion and emotion that each expresses."
    _LICENSE = "CC BY-SA 4.0 by the authors' README; CC BY-NC-SA 4.0 by their paper."
    _options: Mapping[str, Any] = types.MappingProxyType({})  # a subclass's, for its twin
    _extras = Extras()  # of the source, once it has been read

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=f"{self._DESCRIPTION} A missing label is -1.",
            features=tfds.features.FeaturesDict(
                {
                    "id": tfds.features.Text(),
                    "video_id": tfds.features.Text(),
                    "text": tfds.features.Text(),
                    "hashtag": tfds.features.Text(),
                    "opinion": tfds.features.ClassLabel(names=annotations.OPINIONS),
                    "emotion": tfds.features.ClassLabel(names=annotations.EMOTIONS),
                }
            ),
            homepage=release.HOMEPAGE,
            citation=_CITATION,
            license=self._LICENSE,
            metadata=tfds.core.MetadataDict(),
        )

    @property
    def kind(self) -> str:
        """The config's name, whatever its split."""
        return (self.builder_config_name or "").removesuffix(splitting.BY_VIDEO)

    @property
    def is_by_video(self) -> bool:
        return (self.builder_config_name or "").endswith(splitting.BY_VIDEO)

    @property
    def stores_features(self) -> bool:
        return self.builder_config.width is not None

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
        seems_whole = self.origin.fingerprint == release.FINGERPRINT or (
            self.stores_features and comments == release.COMMENTS
        )
        if self.name != "csmv" or self.info.metadata.get("whole", seems_whole):
            return ""
        videos = len({one.video_id for split in self.info.splits for one in self.records(split)})
        if videos < release.VIDEOS:
            return f"{videos:,} of CSMV's {release.VIDEOS:,} videos"
        return f"an edited copy of CSMV, with {comments:,} comments"

    def _may_be_default(self) -> bool:
        if self.name != "csmv" or self.source is None:
            return True
        if self.is_by_video:
            return not self._twin.subset
        splits = self._source_splits
        return splits is None or annotations.fingerprint(splits) == release.FINGERPRINT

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
            self.__dict__.pop("_source_splits", None)
            self.__dict__.pop("_splits", None)

    @functools.cached_property
    def _source_splits(self) -> annotations.Splits | None:
        """The source's own annotations; None where they are left to the download."""
        assert self.source is not None
        found = layout.find_annotations(self.source)
        if found is None and not self.stores_features:
            raise InputError(
                f"{self.source} holds no CSMV annotations ({layout.RECORDS}, train_set.json, ...). "
                "Name the release's Comments_Anno folder, or no source to download it."
            )
        return None if found is None else annotations.parse(found)

    @functools.cached_property
    def _twin(self) -> "Csmv":
        root = self.work_folder.parent.parent  # the data_dir that was asked for
        twin = preparing.prepare(f"{self.name}/{self.kind}", self.source, root, **self._options)
        assert isinstance(twin, Csmv)
        return twin

    def _source_fingerprint(self) -> str | None:
        if not self.is_by_video:
            return self._own_fingerprint()
        return None if self.source is None else self._twin.origin.fingerprint

    def _own_fingerprint(self) -> str | None:
        if self.source is None and self.stores_features and not self.has_data:
            self.source = self._default_manual_dir()
        if self.source is None:
            return None
        splits = self._source_splits
        of_comments = release.FINGERPRINT if splits is None else annotations.fingerprint(splits)
        if not self.stores_features:
            return of_comments
        paths = layout.find_features(self.source, self.kind or None)
        return self._fingerprint_with(of_comments, paths)

    def _fingerprint_with(self, of_comments: str, features: Sequence[epath.Path]) -> str:
        parts = [of_comments, [path.name for path in features], self.file_digests(features)]
        extractor = extractors.of_folder(features[0].parent)
        return fingerprints.of_values([*parts, extractor.digest] if extractor else parts)

    def _default_manual_dir(self) -> epath.Path:
        folder = self.data_dir_root / "downloads" / "manual"
        if not folder.exists():
            raise InputError(
                f"csmv/{self.kind} needs features that must be downloaded by hand; "
                f"{release.HOMEPAGE} links to them. Name their folder with --source (in training, "
                "--config.data.source). csmv/identity and csmv_demo need none."
            )
        return folder

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        if self.is_by_video:
            self._write_by_video(dl_manager, download_config)
            return
        splits = self._source_splits if self.source else None
        if splits is None:
            splits = annotations.parse(release.download(dl_manager, list(self.url_infos)))
        if self.source is None:
            self.generated_from = base.Origin("the release", annotations.fingerprint(splits))
        self._write(splits, self.source, dl_manager, download_config)

    def _features(self, source: epath.Path, videos: list[str]) -> features.VideoFeatures:
        folder = layout.find_features(source, self.kind or None)[0].parent
        width = self.builder_config.width if self.builder_config else None
        return features.FeatureFolder(folder, videos, width)

    def _write(self, splits: annotations.Splits, source: Any, dl_manager: Any, config: Any) -> None:
        digests = [annotations.fingerprint(splits), *self._extras.digests()]
        self._extras.write(self.data_path)
        if self.stores_features:
            videos = videos_of(splits)
            digests.append(store.write(self._features(source, videos), videos, self.data_path))
        self._write_comments(splits, digests, dl_manager, config)

    def _write_by_video(self, dl_manager: Any, config: Any) -> None:
        twin, extras = self._twin, Extras.read(self._twin.data_path)
        records = (record for split in layout.SPLIT_FILES for record in twin.records(split))
        splits = self._split_by_video(records, extras.places)
        extras.write(self.data_path)
        self.generated_from = base.Origin(
            twin.origin.source, self.wanted_fingerprint or twin.origin.fingerprint
        )
        if self.stores_features:
            store.share(twin.data_path, self.data_path)
        digests = [annotations.fingerprint(splits), twin.info.metadata["content_fingerprint"]]
        self._write_comments(splits, digests, dl_manager, config)

    def _split_by_video(
        self, records: Iterator[annotations.Record], places: splitting.Places
    ) -> annotations.Splits:
        return splitting.by_video(records, places)

    def _write_comments(
        self, splits: annotations.Splits, digests: list[str], dl_manager: Any, config: Any
    ) -> None:
        self.info.metadata["content_fingerprint"] = fingerprints.of_values(digests)
        self.info.metadata["whole"] = self._may_be_default()
        # TFDS cannot write a split with no examples, which a subset may have.
        self._splits = {name: records for name, records in splits.items() if records}
        # Left to itself, it would put each split in one file, which hosts cannot share out.
        shards = min(_MAX_SHARDS, 1 + min(map(len, self._splits.values())) // 1000)
        config = dataclasses.replace(config, num_shards=config.num_shards or shards)
        super()._download_and_prepare(dl_manager, config)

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
            super()._download_and_prepare(dl_manager, download_config)
            return
        with tempfile.TemporaryDirectory() as scratch:
            demo.write_demo(scratch)
            found = layout.find_annotations(epath.Path(scratch))
            assert found is not None
            self._write(annotations.parse(found), epath.Path(scratch), dl_manager, download_config)
