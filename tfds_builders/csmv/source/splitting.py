"""Splits of about 7:1:2, which depend on no seed and on no order of the records."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping

from tfds_builders.csmv.source.annotations import Record, Splits
from videotext.comment_data.extras import Place

logger = logging.getLogger(__name__)

UNNAMED = "unnamed"  # the video of a table with no column video_id
SPLITS = ("train", "validation", "test")
_FEW_VIDEOS = 10

Places = Mapping[str, Place]


def by_video(records: Iterable[Record], places: Places | None = None) -> Splits:
    """CSMV's split by video. Its shares are exact, so more videos would move some."""
    return _by_rank(records, lambda record: _whole_video(record, places or {}))


def by_rank(records: list[Record], places: Places) -> Splits:
    """The split of a table in runs that were stored without the key `data.columns`."""
    if len({_whole_video(record, places) for record in records}) >= _FEW_VIDEOS:
        return by_video(records, places)
    return _by_rank(records, lambda record: f"{record.video_id}\n{record.text}")


def by_hash(records: Iterable[Record], places: Places, may_share_videos: bool) -> Splits:
    """A row's split is that of its video's hash, whatever other rows there are.

    With `may_share_videos`, a few videos lend comments from train to the splits that they leave
    empty. More videos can only return those, so a row that was trained on is never held out,
    unless no video at all fell in train.
    """
    ordered = sorted(records)
    groups = [_group(record, places) for record in ordered]
    names = list(map(_split_of, groups))
    empty = [name for name in SPLITS if name not in names]
    if may_share_videos and empty and len(set(groups)) < _FEW_VIDEOS:
        for index, record in enumerate(ordered):
            own = _split_of(gist(record.text))
            if "train" in empty or (names[index] == "train" and own in empty):
                names[index] = own
        logger.info(
            "There are too few videos to keep each in one split, so the rows of %s are new "
            "comments on videos that training saw.",
            " and ".join(SPLITS[1:] if "train" in empty else empty),
        )
    if "train" not in names:
        names = ["train"] * len(names)
    splits = _dealt(ordered, names)
    if empty := [name for name in SPLITS if not splits[name]]:
        logger.info(
            "The table is too small: no row falls in %s, so a run gives no such scores. Label "
            "comments on more videos, or add a column `split`.",
            " or ".join(empty),
        )
    return splits


def gist(text: str) -> str:
    """What copies of a text share, whatever their case, accents, spacing, punctuation and emoji."""
    folded = unicodedata.normalize("NFKD", text).casefold()
    emoji = (x for x in folded if unicodedata.category(x) == "So")
    kept = "".join(filter(str.isalnum, folded)) or "".join(emoji)
    return re.sub(r"(\D)\1+", r"\1", kept)  # "sooo good" is "so good"


def _whole_video(record: Record, places: Places) -> str:
    """The video that the record's clip was cut from, or else the clip itself."""
    return places[record.id].source_video if record.id in places else record.video_id


def _group(record: Record, places: Places) -> str:
    is_on_no_video = record.video_id.startswith(f"{UNNAMED}_") and record.video_id == record.id
    return (
        gist(record.text)
        if is_on_no_video and record.id not in places
        else _whole_video(record, places)
    )


def _digest(group: str) -> bytes:
    return hashlib.sha256(group.encode()).digest()


def _split_of(group: str) -> str:
    share = int.from_bytes(_digest(group)) / 2**256
    return "train" if share < 0.7 else "validation" if share < 0.8 else "test"


def _by_rank(records: Iterable[Record], group_of: Callable[[Record], str]) -> Splits:
    """Orders the groups by their SHA-256, and cuts. Three groups are enough to fill each split."""
    ordered = sorted(records)
    groups = sorted(set(map(group_of, ordered)), key=_digest)
    test = max((2 * len(groups) + 5) // 10, len(groups) >= 2)
    validation = max((len(groups) + 5) // 10, len(groups) >= 3)
    names = ["train"] * (len(groups) - validation - test)
    names += ["validation"] * validation + ["test"] * test
    split_of = dict(zip(groups, names, strict=True))
    return _dealt(ordered, [split_of[group_of(record)] for record in ordered])


def _dealt(records: list[Record], names: list[str]) -> Splits:
    splits: Splits = {name: [] for name in SPLITS}
    for record, name in zip(records, names, strict=True):
        splits[name].append(record)
    return splits
