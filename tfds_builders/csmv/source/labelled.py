"""Reads a user's table of labelled comments."""

import collections
import difflib
import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from tfds_builders import fingerprints
from tfds_builders.csmv.source import classes, extras, label_columns, splitting
from tfds_builders.csmv.source.annotations import LABELS, NO_LABEL, Record, Splits
from videotext.errors import InputError, listing
from videotext.io import files, tables

logger = logging.getLogger(__name__)

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {word: split for split, words in _SPLIT_NAMES.items() for word in words}
_UNNAMED = "unnamed"  # not `predict`'s "video", or these rows would be context for any such table
_ENOUGH_VIDEOS = 10  # for one in validation and two in test


def read_with_extras(
    path: files.PathLike,
    names: Sequence[str] = (),
    accepts_predictions: bool = False,
    reads_places: bool = True,
) -> tuple[Splits, extras.Extras]:
    """Reads the labels `names`, with the classes that their columns hold, or else CSMV's two.

    The split is by the column `split` if there is one, and else by a fixed rule.
    """
    table = tables.read_table(path, ["comment"], label_columns.OTHER_COLUMNS)
    if not (has_videos := "video_id" in table.columns):
        logger.warning("%s has no column video_id, so its rows are taken to be on one video.", path)
    cells = _label_cells(table, str(path), names, accepts_predictions)
    own = {name: classes.classes_in(cells[name], f"{path}: the column {name}") for name in names}
    numbers = {name: {c.casefold(): n for n, c in enumerate(own[name])} for name in names}
    has_splits = any(word_of(row.get("split")) for row in table.rows)
    splits: Splits = {split: [] for split in _SPLIT_NAMES}
    labels, places, faults = {}, {}, []
    copies: collections.Counter[str] = collections.Counter()
    for index, row in enumerate(table.rows):
        where = table.line(index)
        try:
            found = [
                numbers[name].get(classes.key_of(column[index]), NO_LABEL)
                if own
                else label_of(column[index], name, f"{where}: {name}")
                for name, column in cells.items()
            ]
            video_id = tables.video_id_of(row.get("video_id"), where) if has_videos else _UNNAMED
            record = _record(row, video_id, found, copies)
            if max(found) == NO_LABEL:
                continue
            if own:
                labels[record.id] = found
            else:
                record = record._replace(opinion=found[0], emotion=found[1])
            splits[_split(row, where) if has_splits else "train"].append(record)
            if reads_places and (place := extras.place_of(row, index, where)).source_video:
                places[record.id] = place
        except InputError as fault:
            faults.append(fault)
    if faults:
        of_labels = any("leave it blank" in str(fault) for fault in faults)
        advice = " To learn other classes, name the column in --config.data.labels." * of_labels
        raise InputError(f"Correct {len(faults):,} row(s).{advice}\n{listing(faults)}")
    if not splits["train"]:
        raise InputError(f"{path} has no labelled row to train on. Fill in {' or '.join(cells)}.")
    if unlabelled := len(table.rows) - sum(map(len, splits.values())):
        logger.warning("%s: %s row(s) with no label are left out.", path, f"{unlabelled:,}")
    if has_splits:
        splits = {split: sorted(records) for split, records in splits.items()}
    else:
        splits = _fixed_split(splits["train"], places)
    return splits, extras.Extras({name: list(own[name]) for name in own}, labels, places)


def _label_cells(
    table: tables.Table, path: str, names: Sequence[str], accepts_predictions: bool
) -> dict[str, list[Any]]:
    """Each label's cell in every row: the person's, or a prediction where those are accepted."""
    found = [
        label_columns.LabelColumns.find(name, table.columns, table.rows) for name in names or LABELS
    ]
    absent = [columns.name for columns in found if not columns.own and not columns.predicted]
    others = [header for header in table.columns if header not in label_columns.OTHER_COLUMNS]
    spelt = {label_columns.name_of(header).removesuffix("_label"): header for header in others}
    near = {
        name: spelt[match]
        for name in absent
        for match in difflib.get_close_matches(name, spelt, 1, 0.75)
    }
    if absent and (names or len(absent) == len(found)):
        slips = "".join(f"If {header} is {name}, rename it. " for name, header in near.items())
        raise InputError(
            f"{path} has no column {' or '.join(absent)} (it has {', '.join(table.columns[:12])}). "
            f"{slips}Name the columns that hold your labels in --config.data.labels."
        )
    read = {header for columns in found for header in (*columns.own, *columns.predicted)}
    for name in names or LABELS:
        about = (h for word, h in spelt.items() if name in word.split("_") and h not in read)
        unread = [h for h in about if not re.search("^input_|confidence|probs", h, re.IGNORECASE)]
        for header in dict.fromkeys(filter(None, [near.get(name), *unread])):
            message = "%s: the column %s is not read. If it is %s, rename it."
            logger.warning(message, path, header, name)
    cells = {each.name: _cells(table, path, each, accepts_predictions) for each in found}
    predicted = [columns.name for columns in found if columns.predicted]
    empty = [name for name in cells if not any(map(classes.key_of, cells[name]))]
    if only := [name for name in predicted if name in empty and (names or empty == list(cells))]:
        raise InputError(
            f"{path}: {only[0]} holds what `predict` wrote, and none of your labels. Put yours in "
            f"a column {only[0]}_label. To train on the predictions, set "
            "--config.data.accept_predictions=true."
        )
    return cells


def _cells(
    table: tables.Table, path: str, columns: label_columns.LabelColumns, accepts_predictions: bool
) -> list[Any]:
    own, name = columns.only_own(table.rows, path), columns.name
    cells = [columns.persons_cell(row, own, table.line(i)) for i, row in enumerate(table.rows)]
    if columns.predicted:
        logger.info(
            "%s: %s row(s) have your own %s. The predictions for the others are %s.",
            path,
            f"{sum(cell is not None for cell in cells):,}",
            name,
            "used too" if accepts_predictions else "not used",
        )
    if typed := [row for row in table.rows if columns.correction(row) is not None]:
        logger.warning(
            "%s: %s cell(s) of %s are not what the model wrote, and count as your labels (%s in "
            "rows with no probabilities).",
            path,
            f"{len(typed):,}",
            name,
            f"{sum(not columns.has_figures(row) for row in typed):,}",
        )
    if columns.predicted and not columns.shows_corrections and not accepts_predictions:
        logger.warning(
            "%s lacks %s_probs, so corrections typed into %s are not seen.", path, name, name
        )
    if columns.predicted and accepts_predictions:
        cells = [r.get(name) if c is None else c for c, r in zip(cells, table.rows, strict=True)]
    for index, cell in enumerate(cells):
        if isinstance(cell, list | dict):
            raise InputError(f"{table.line(index)}: {name} is {cell!r}. Give a row one class.")
    return cells


def _fixed_split(records: list[Record], places: Mapping[str, extras.Place]) -> Splits:
    if len({splitting.whole_video(record, places) for record in records}) >= _ENOUGH_VIDEOS:
        return splitting.by_video(records, places)
    logger.warning(
        "With under %d videos and no column `split`, the split is by comment. The scores then say "
        "nothing of new videos.",
        _ENOUGH_VIDEOS,
    )
    return splitting.by_comment(records)


def _record(
    row: Mapping[str, Any], video_id: str, labels: list[int], copies: collections.Counter[str]
) -> Record:
    """The row without its labels."""
    # An id by content keeps the data, and so a run, the same when the rows are sorted anew.
    stem = f"{video_id}_{fingerprints.of_values([row['comment'], *labels])[:8]}"
    copies[stem] += 1
    hashtag = str(row.get("hashtag") or "").encode(errors="replace").decode()
    return Record(f"{stem}_{copies[stem]}", video_id, row["comment"], hashtag, NO_LABEL, NO_LABEL)


def word_of(cell: Any) -> str:
    """The cell in lower case, or "" for a blank. Unlike in a class, "None" is a blank here."""
    word = unicodedata.normalize("NFKC", str(cell)).strip().removesuffix(".").casefold()
    return "" if word in (*classes.BLANKS, "none") else word


def label_of(cell: Any, head: str, where: str, known: classes.Classes = LABELS) -> int:
    """The number of the cell's class among those that are `known`; -1 for a blank."""
    keys, key = [name.casefold() for name in known[head]], classes.key_of(cell)
    if key not in keys and word_of(cell):
        raise InputError(f"{where} is {cell!r}. Use {', '.join(known[head])}, or leave it blank.")
    return keys.index(key) if key in keys else NO_LABEL


def _split(row: Mapping[str, Any], where: str) -> str:
    if (word := word_of(row.get("split"))) not in _SPLIT_OF:
        raise InputError(f"{where}: split is {row.get('split')!r}. Use train, validation or test.")
    return _SPLIT_OF[word]
