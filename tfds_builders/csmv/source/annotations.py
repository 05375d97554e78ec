"""Reads and checks CSMV's annotation files."""

import collections
import json
import re
from typing import Any, NamedTuple

from tfds_builders import fingerprints
from tfds_builders.csmv.source import layout
from videotext.comment_data.names import LABELS
from videotext.errors import InputError, listing
from videotext.io import files

NO_LABEL = -1

_MP4 = re.compile(r"\.mp4$", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Record(NamedTuple):
    """One comment. Its labels index OPINIONS and EMOTIONS, or are NO_LABEL."""

    id: str
    video_id: str
    text: str
    hashtag: str
    opinion: int
    emotion: int


Splits = dict[str, list[Record]]


def parse(found: layout.AnnotationFiles) -> Splits:
    """The records of each split, by id. Records that no split names are left out."""
    where, content = found[layout.RECORDS]
    entries = _parse_object(content, where)
    splits: Splits = {split: [] for split in layout.SPLIT_FILES}
    faults = []
    for split, ids in _split_ids(found, entries).items():
        for comment_id in sorted(ids):
            try:
                splits[split].append(_record(comment_id, entries[comment_id]))
            except InputError as fault:
                faults.append(f"{comment_id}: {fault}")
    if faults:
        raise InputError(f"Correct {len(faults):,} record(s) in {where}:\n{listing(faults)}")
    return splits


def fingerprint(splits: Splits) -> str:
    """Depends on what the files say, not on their place, packing, order or white space."""
    return fingerprints.of_values(splits.items())


def _parse_object(content: bytes, where: files.PathLike) -> dict[str, Any]:
    repeated: list[str] = []

    def note_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            repeated.extend(key for key, value in pairs if merged[key] != value)
        return merged

    try:
        entries = json.loads(content, object_pairs_hook=note_repeats)
    except (ValueError, RecursionError):
        entries = files.parse_json(content, where)  # raises, in the usual words
    if not isinstance(entries, dict):
        raise InputError(f"{where} must be a JSON object, as it is in the release.")
    if repeated:
        raise InputError(f"{where} gives two values for these keys. Keep one:\n{listing(repeated)}")
    return entries


def _split_ids(found: layout.AnnotationFiles, entries: dict[str, Any]) -> dict[str, list[str]]:
    splits = {}
    places = collections.defaultdict(list)
    for split, name in layout.SPLIT_FILES.items():
        where, content = found[name]
        ids = files.parse_json(content, where)
        if not isinstance(ids, list) or not all(isinstance(each, str) for each in ids):
            raise InputError(f"{where} must be a JSON list of comment ids, each in quotes.")
        if unknown := [each for each in ids if each not in entries]:
            raise InputError(
                f"{where} names {len(unknown):,} comment(s) that {layout.RECORDS} lacks. "
                f"Add them there, or remove them here:\n{listing(unknown)}"
            )
        for each in ids:
            places[each].append(name)
        splits[split] = ids
    if twice := [f"{each}: {', '.join(at)}" for each, at in places.items() if len(at) > 1]:
        raise InputError(
            f"{len(twice):,} comment(s) are listed more than once. Keep one:\n{listing(twice)}"
        )
    if not places:
        raise InputError(f"{where} and the other split files are empty. List comment ids in them.")
    return splits


def _record(comment_id: str, entry: Any) -> Record:
    if not isinstance(entry, dict):
        raise InputError("is not a JSON object")
    video_id = _MP4.sub("", _text(entry, "video_file_id").strip())
    if not video_id:
        raise InputError("video_file_id is blank")
    hashtag = "" if entry.get("hashtag") is None else _text(entry, "hashtag")
    opinion, emotion = _label(entry, "opinion"), _label(entry, "emotion")
    return Record(comment_id, video_id, _text(entry, "comment"), hashtag, opinion, emotion)


def _text(entry: dict[str, Any], key: str) -> str:
    value = entry.get(key)
    if type(value) not in (str, int):
        found = json.dumps(value) if key in entry else "missing"
        raise InputError(f"{key} is {found}, and must be text")
    if _SURROGATE.search(str(value)):
        raise InputError(f"{key} holds half of an emoji (a lone surrogate)")
    return str(value)


def _label(entry: dict[str, Any], task: str) -> int:
    key, labels = f"{task}_label", LABELS[task]
    if key not in entry:
        raise InputError(f"has no {key} (write null where there is no label)")
    if entry[key] is None:
        return NO_LABEL
    label = str(entry[key]).strip().lower()
    if label not in labels:
        raise InputError(f"unknown {key} {entry[key]!r}; use {', '.join(labels)} or null")
    return labels.index(label)
