"""The TFDS builder `csmv_custom`: a user's labelled table, with videos or features beside it."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from etils import epath

from tfds_builders import base, fingerprints, preparing
from tfds_builders.csmv import builder
from tfds_builders.csmv.source import annotations, labelled, own_layout, splitting
from videotext.comment_data import features
from videotext.comment_data.columns import names_in
from videotext.comment_data.extras import Extras
from videotext.errors import InputError, listing
from videotext.features.backbone import Backbone
from videotext.io import video


class CsmvCustom(builder.Csmv):
    """`open_backbone` is called only for a source with videos, since it may load JAX.

    Where a source has both, its features are used unless `prefers_videos` is set. `labels` names
    the table's label columns, if they are not CSMV's two. What `predict` wrote into the table is
    trained on only with `accepts_predictions`. Without `reads_places`, no rows are neighbours.
    `encoding` and `columns` are the config keys of those names. A table with under `few_rows` rows
    and no column `split` is all in train.

    `first_rules` and `rows_of` are for stored runs whose config has no `data.columns`. The first
    gives their split, and cells as they read them. The second names prepared rows, which stand for
    their table until it changes.
    """

    BUILDER_CONFIGS: ClassVar = builder.with_splits_by_video(
        videos="With the features of the videos.", comments="The comments alone."
    )
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Name the table, or its folder, as `source` or `manual_dir`."
    _DESCRIPTION = "A user's own comments on videos, with their labels."
    _LICENSE = "That of its source."

    def __init__(
        self,
        *,
        open_backbone: Callable[[], Backbone] | None = None,
        prefers_videos: bool = False,
        labels: Sequence[str] = (),
        accepts_predictions: bool = False,
        reads_places: bool = True,
        encoding: str = "",
        columns: str | Mapping[str, str] = "",
        first_rules: bool = False,
        few_rows: int = 0,
        rows_of: base.Origin | None = None,
        **kwargs: Any,
    ) -> None:
        self._open_backbone, self._prefers_videos = open_backbone, prefers_videos
        self._rows_of = rows_of
        names = names_in(labels if isinstance(labels, str) else ",".join(labels))
        self._reading = labelled.Options(
            names, accepts_predictions, reads_places, encoding, columns, first_rules, few_rows
        )
        self._options = {"open_backbone": open_backbone, "prefers_videos": prefers_videos}
        self._options |= {"rows_of": rows_of, **vars(self._reading)}
        super().__init__(**kwargs)

    @property
    def stores_features(self) -> bool:
        return self.kind == "videos"

    def read_splits(self, table: epath.Path) -> annotations.Splits:
        """The records of each split. A dataset in a layout of its own overrides this."""
        copy = self._copy_newer_than(table)
        if copy is None:
            splits, self._extras = labelled.read(table, self._reading, self.stores_features)
            return splits
        # The table need not read as it did then, so only its place or its labels can identify it.
        splits = {split: sorted(copy.records(split)) for split in splitting.SPLITS}
        self._extras = Extras.read(copy.data_path)
        if copy.origin.source != str(self.source):
            read = labelled.read(table, self._reading, self.stores_features)
            if _labels_by_video(*read) != _labels_by_video(splits, self._extras):
                splits, self._extras = read
        return splits

    def _copy_newer_than(self, table: epath.Path) -> Any:
        """The builder of the prepared `rows_of`, unless the table has been saved since."""
        root = self.work_folder.parent.parent
        for copy in preparing.copies(f"{self.name}/{self.kind}", root) if self._rows_of else ():
            if copy.origin == self._rows_of and base.modified_at(table) <= copy.prepared_at:
                return copy
        return None

    def _split_by_video(
        self, records: Iterator[annotations.Record], places: splitting.Places
    ) -> annotations.Splits:
        if self._reading.first_rules:
            return splitting.by_video(records, places)
        return splitting.by_hash(records, places, may_share_videos=False)

    @functools.cached_property
    def _table(self) -> epath.Path:
        assert self.source is not None
        return own_layout.find_table(self.source)

    @functools.cached_property
    def _source_splits(self) -> annotations.Splits:
        return self.read_splits(self._table)

    @functools.cached_property
    def _seen(self) -> epath.Path | Mapping[str, Path]:
        """The folder of features, or else each video's file."""
        wanted = dict.fromkeys(builder.videos_of(self._source_splits))
        return own_layout.find_videos_or_features(self._table, wanted, self._prefers_videos)

    @functools.cached_property
    def _backbone(self) -> Backbone:
        if self._open_backbone is None:
            raise InputError(
                f"{self.source} holds videos and no features. Train with the option :custom, "
                "which extracts them, or run `extract` into a folder beside the table."
            )
        return self._open_backbone()

    def _source_fingerprint(self) -> str | None:
        if self.source is None:  # whatever was prepared first may be another project's table
            raise InputError(
                f"{self.name} needs your labelled table. Name it, or the folder that holds it and "
                "the videos, with --config.data.source (in `prepare` and `eval`, --source)."
            )
        fingerprint = super()._source_fingerprint()
        if self.is_by_video and not self._reading.first_rules:
            return fingerprints.of_values([fingerprint, "by hash"])
        return fingerprint

    def _own_fingerprint(self) -> str | None:
        of_comments = annotations.fingerprint(self._source_splits)
        if self._reading.labels not in ((), tuple(self._extras.classes)):
            raise InputError(f"{self.name} has labels of its own. Leave data.labels out.")
        of_comments = "".join([*self._extras.digests(), of_comments])
        if not self.stores_features:
            return of_comments
        if not isinstance(self._seen, Mapping):
            paths = sorted(path for path in self._seen.iterdir() if path.suffix == ".npy")
            return self._fingerprint_with(of_comments, paths)
        singles = [epath.Path(path) for path in self._seen.values() if path.is_file()]
        digests = dict(zip(map(Path, singles), self.file_digests(singles), strict=True))
        contents = [digests.get(path) or video.content_hash(path) for path in self._seen.values()]
        return fingerprints.of_values([of_comments, contents, self._backbone.digest])

    def _features(self, videos: list[str]) -> features.VideoFeatures:
        if not isinstance(self._seen, Mapping):
            return features.FeatureFolder(self._seen, videos)
        extracted = features.ExtractedFeatures(self._backbone, self._seen)
        if extracted.faults:
            raise InputError(
                f"{len(extracted.faults):,} of {len(videos):,} videos could not be read. The "
                "others' features are kept; mend these, or remove their rows:\n"
                + listing(extracted.faults.values())
            )
        return extracted


def _labels_by_video(splits: annotations.Splits, extras: Extras) -> list[tuple[Any, ...]]:
    records = (record for split in splits.values() for record in split)
    return sorted((x.video_id, x.opinion, x.emotion, extras.labels.get(x.id)) for x in records)
