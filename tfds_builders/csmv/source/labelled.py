"""Reads a user's table of labelled comments."""

import collections
import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from tfds_builders import fingerprints
from tfds_builders.csmv.source import splitting
from tfds_builders.csmv.source.annotations import NO_LABEL, Record, Splits
from videotext.comment_data import classes, columns, extras
from videotext.comment_data.names import LABELS
from videotext.errors import InputError, listing
from videotext.io import files, tables

logger = logging.getLogger(__name__)

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {word: split for split, words in _SPLIT_NAMES.items() for word in words}


@dataclasses.dataclass(frozen=True)
class Options:
    """How a table is read. `CsmvCustom` describes them."""

    labels: tuple[str, ...] = ()
    accepts_predictions: bool = False
    reads_places: bool = True
    encoding: str = ""
    columns: str | Mapping[str, str] = ""
    first_rules: bool = False
    few_rows: int = 0


def read(
    path: files.PathLike, options: Options, needs_videos: bool = False
) -> tuple[Splits, extras.Extras]:
    """The split is by the column `split` if there is one, and else by a fixed rule."""
    table, cells = _table_and_labels(path, options)
    has_videos = "video_id" in table.columns
    own = {n: classes.classes_in(cells[n], f"{path}: the column {n}") for n in options.labels}
    numbers = {name: {c.casefold(): n for n, c in enumerate(own[name])} for name in own}
    has_splits = any(classes.word_of(row.get("split")) for row in table.rows)
    splits: Splits = {split: [] for split in _SPLIT_NAMES}
    labels, places, faults = {}, {}, []
    copies: collections.Counter[str] = collections.Counter()
    for index, row in enumerate(table.rows):
        where = table.line(index)
        try:
            found = [
                numbers[name].get(classes.key_of(column[index]), NO_LABEL)
                if own
                else classes.label_of(column[index], LABELS[name], f"{where}: {name}")
                for name, column in cells.items()
            ]
            video = row.get("video_id") if has_videos else splitting.UNNAMED
            video_id = tables.video_id_of(video, where, verbatim=options.first_rules)
            record = _record(row, video_id, found, copies)
            if max(found) == NO_LABEL:
                continue
            if not (has_videos or needs_videos or options.first_rules):
                record = record._replace(video_id=record.id)  # so that it is no row's context
            labels[record.id] = found
            if not own:
                record = record._replace(opinion=found[0], emotion=found[1])
            splits[_split(row, where) if has_splits else "train"].append(record)
            if options.reads_places and (place := extras.place_of(row, index, where)).source_video:
                places[record.id] = place
        except InputError as fault:
            faults.append(fault)
    if faults:
        summary = f"Correct {len(faults):,} row(s)."
        if any("leave it blank" in str(fault) for fault in faults):
            summary += " To learn other classes, name the column in --config.data.labels."
        raise InputError(f"{summary}\n{listing(faults)}")
    if not splits["train"]:
        raise InputError(f"{path} has no labelled row to train on. Fill in {' or '.join(cells)}.")
    if unlabelled := len(table.rows) - sum(map(len, splits.values())):
        logger.info("%s: %s row(s) with no label are left out.", path, f"{unlabelled:,}")
    if has_splits or len(splits["train"]) < options.few_rows:
        splits = {split: sorted(records) for split, records in splits.items()}
    elif options.first_rules:
        splits = splitting.by_rank(splits["train"], places)
    else:
        splits = splitting.by_hash(splits["train"], places, may_share_videos=True)
    own_classes = {name: list(own[name]) for name in own}
    return splits, extras.Extras(own_classes, labels if own else {}, places)


def _table_and_labels(
    path: files.PathLike, options: Options
) -> tuple[tables.Table, dict[str, list[Any]]]:
    """With each label's cell in every row: the person's, or a prediction if those are accepted."""
    names = options.labels or tuple(LABELS)
    headers = tables.parse_headers(options.columns, [*columns.OTHER_COLUMNS, *names])
    of_labels = {name: headers.pop(name) for name in names if name in headers}
    encoding, verbatim = options.encoding or None, options.first_rules
    table = tables.read_table(
        path,
        ["comment"],
        columns.OTHER_COLUMNS,
        encoding=encoding,
        headers=headers,
        verbatim=verbatim,
    )
    found = [
        columns.LabelColumns.find(name, table.columns, table.rows, of_labels.get(name))
        for name in names
    ]
    absent = [one.name for one in found if not one.own and not one.predicted]
    if needed := [n for n in absent if options.labels or of_labels.get(n) or absent == [*names]]:
        raise InputError(
            f"{path} has no column {' or '.join(of_labels.get(name) or name for name in needed)} "
            f"(it has {', '.join(table.columns[:12])}). Name the columns that hold your labels in "
            "--config.data.labels."
        )
    cells = {one.name: _cells(table, str(path), one, options) for one in found}
    empty = [name for name in cells if not any(map(classes.key_of, cells[name]))]
    only = [one.name for one in found if one.predicted and one.name in empty]
    if only and (options.labels or empty == list(cells)):
        raise InputError(
            f"{path}: {only[0]} holds what `predict` wrote, and none of your labels. Put yours in "
            f"a column {only[0]}_label. To train on the predictions, set "
            "--config.data.accept_predictions=true."
        )
    return table, cells


def _cells(
    table: tables.Table, path: str, label: columns.LabelColumns, options: Options
) -> list[Any]:
    own, name = label.only_own(table.rows, path), label.name
    hides_corrections = label.predicted and not label.shows_corrections
    if hides_corrections and not (options.accepts_predictions or options.first_rules):
        raise InputError(
            f"{path} lacks {name}_probs, so corrections typed into {name} cannot be told from "
            f"predictions. Copy any to your own column, and delete {' and '.join(label.predicted)}."
        )
    cells = [label.persons_cell(row, own, table.line(i)) for i, row in enumerate(table.rows)]
    if own != name or label.predicted:
        logger.info("%s: your %s labels are in %s.", path, name, repr(own) if own else "no column")
    if label.predicted:
        logger.info(
            "%s cell(s) of %s were typed over, and are your labels too. Its predictions are %s.",
            f"{sum(label.correction(row) is not None for row in table.rows):,}",
            name,
            "used where you gave none" if options.accepts_predictions else "not used",
        )
    if label.predicted and options.accepts_predictions:
        cells = [r.get(name) if c is None else c for c, r in zip(cells, table.rows, strict=True)]
    for index, cell in enumerate(cells):
        if isinstance(cell, list | dict):
            raise InputError(f"{table.line(index)}: {name} is {cell!r}. Give a row one class.")
    return cells


def _record(
    row: Mapping[str, Any], video_id: str, labels: list[int], copies: collections.Counter[str]
) -> Record:
    """The row without its labels."""
    # An id by content keeps the data, and so a run, the same when the rows are sorted anew.
    stem = f"{video_id}_{fingerprints.of_values([row['comment'], *labels])[:8]}"
    copies[stem] += 1
    hashtag = str(row.get("hashtag") or "").encode(errors="replace").decode()
    return Record(f"{stem}_{copies[stem]}", video_id, row["comment"], hashtag, NO_LABEL, NO_LABEL)


def _split(row: Mapping[str, Any], where: str) -> str:
    if (word := classes.word_of(row.get("split"))) not in _SPLIT_OF:
        raise InputError(f"{where}: split is {row.get('split')!r}. Use train, validation or test.")
    return _SPLIT_OF[word]
