"""Finds the columns that a caller knows by name among a file's headers."""

import dataclasses
import difflib
import functools
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from videotext.errors import InputError

Row = dict[str, Any]

# CSMV's own names for them.
_SYNONYMS = {"videofileid": "videoid", "opinionlabel": "opinion", "emotionlabel": "emotion"}
_SYNONYMS |= {"hashtags": "hashtag"}

# What exports call a column, best first. Two headers of one rank leave it unclear.
_THREAD = "snippet.topLevelComment.snippet"  # the YouTube API, flattened by pandas
_USUAL = {
    "comment": (
        "comment_text comment_body comment_content comment_message",
        f"textOriginal snippet.textOriginal {_THREAD}.textOriginal",
        f"textDisplay snippet.textDisplay {_THREAD}.textDisplay",
        "text body content message",
        "comments",
    ),
    "video_id": (
        *("snippet.videoId", f"{_THREAD}.videoId", "aweme_id", "video", "video_file", "video_name"),
        *("clip_id", "shortcode", "video_url", "videoWebUrl", "video_link", "post_url"),
        *("media_id", "post_id", "link_id", "submission_id"),
    ),
    "question": ("question_text", "questions", "query text"),
}
_VIDEO_URL = re.compile(
    r"(?:https?://)?(?:\w+\.)?(?:youtu\.be/|youtube\.com/(?:watch\?(?:\S*&)?v=|shorts/|live/)"
    r"|tiktok\.com/@[^/]*/(?:video|photo)/|instagram\.com/(?:[\w.]+/)?(?:p|reels?|tv)/)([\w-]+)\S*"
)


@functools.lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """What all the spellings of a header share."""
    key = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold())
    return _SYNONYMS.get(key, key)


def id_in_url(cell: Any) -> Any:
    """The id in the address of a video on YouTube, TikTok or Instagram; any other cell as it is."""
    match = _VIDEO_URL.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return match[1] if match else cell


def parse_headers(
    column: Sequence[str] | Mapping[str, str] | None, names: Collection[str] = ()
) -> dict[str, str]:
    """`headers` from a mapping, a list of `NAME=HEADER`, or one text of those with commas.

    `names` are the columns that the caller knows, if it allows no others.
    """
    if isinstance(column, Mapping):
        column = [f"{name}={header}" for name, header in column.items()]
    elif isinstance(column, str):
        column = re.split(r",(?=\s*\w+\s*=)", column) if column else []
    headers: dict[str, str] = {}
    for word in column or ():
        name, sign, header = (part.strip() for part in word.partition("="))
        is_known = name in names if names else name
        if not (sign and is_known) or (name in ("comment", "question") and not header):
            known = f", and NAME is one of {', '.join(names)}" if names else ""
            raise InputError(
                f"The column {word} should be NAME=HEADER, where HEADER is the table's{known}."
            )
        if headers.setdefault(name, header) != header:
            raise InputError(f"Two headers are given for {name}. Keep one.")
        if header and list(headers.values()).count(header) > 1:
            raise InputError(f"The header {header} is given for two columns. Keep one.")
    return headers


@dataclasses.dataclass(frozen=True)
class Columns:
    """The columns that the caller knows by name.

    `headers` has the header that a user gave for any of them, or "" to say that there is none.
    """

    required: Sequence[str]
    optional: Sequence[str]
    headers: Mapping[str, str] = dataclasses.field(default_factory=dict, hash=False)

    @property
    def known(self) -> list[str]:
        return list(dict.fromkeys((*self.required, *self.optional, *self.headers)))

    @property
    def text(self) -> str:
        """The column that makes a row a row; "" if any will do."""
        return "comment" if "comment" in self.required else ["", *self.required][-1]

    def candidates(self, known: str, names: Sequence[str]) -> list[str]:
        """The best of `names` for a column, ignoring case, spaces and punctuation."""
        wanted = self.headers.get(known, known)
        usual = () if known in self.headers else _USUAL.get(known, ())
        if exact := [name for name in names if name == wanted]:
            return exact if wanted else []
        keys = [key_of(name) for name in names]
        for rank in ([wanted], *map(str.split, usual)):
            fitting = set(map(key_of, rank)) - {""}
            if found := [name for name, key in zip(names, keys, strict=True) if key in fitting]:
                return found
        return []

    def missing(self, names: Iterable[str]) -> list[str]:
        """The required columns that `names` lacks."""
        names = list(names)
        return [known for known in self.required if not self.candidates(known, names)]

    def found(self, names: Sequence[str], where: str) -> dict[str, str]:
        """The header of each known column that `names` has."""
        result = {}
        for known in self.known:
            found = self.candidates(known, names)
            if len(set(map(key_of, found))) > 1:
                raise InputError(
                    f"{where}: {' and '.join(map(repr, found))} could each be the {known}. "
                    f"{_advice(known, 'the right one')}"
                )
            if len(found) > 1:
                raise InputError(f"{where}: {len(found)} columns are named {known}. Keep one.")
            if found:
                result[known] = found[0]
        return result

    def renamed(self, names: Sequence[str], where: str) -> list[str]:
        """`names`, with the known ones spelled as the caller spells them."""
        return Layout(self, names, where).names

    def error(self, names: Sequence[str], where: str, missing: Sequence[str] = ()) -> InputError:
        missing = missing or self.missing(names)
        wanted = [self.headers.get(known) or known for known in missing]
        alike = [n for n in names if key_of(n).endswith("id") == key_of(wanted[0]).endswith("id")]
        near = difflib.get_close_matches(wanted[0], alike, n=1)
        if missing[0] in self.headers:
            advice = "Correct --column."
        else:
            advice = _advice(missing[0], f"{near[0]!r}, if that is it," if near else "one")
        seen = ", ".join(repr(name[:30]) for name in names[:12]) or "none"
        return InputError(f"{where} has no column {' or '.join(wanted)} (it has {seen}). {advice}")


def _advice(known: str, which: str) -> str:
    flag = f", or give `predict` --column={known}=HEADER" * (known in ("comment", "video_id"))
    return f"Rename {which} to {known}{flag}."


class Layout:
    """Makes rows of the cells under one header."""

    def __init__(
        self, columns: Columns, header: Sequence[str], where: str, nested: Collection[str] = ()
    ) -> None:
        """`nested` are the names whose cells hold more than a text."""
        own = set(map(key_of, columns.known))
        self.found = columns.found(
            [n for n in header if n not in nested or key_of(n) in own], where
        )
        self.guessed = {
            known: name
            for known, name in self.found.items()
            if known not in columns.headers and key_of(name) != key_of(known)
        }
        # A column such as post_url says more than the id, so it stays beside it.
        video = self.found.get("video_id", "video_id")
        self.video = video if key_of(video) != "videoid" else None
        new = {name: known for known, name in self.found.items() if name != self.video}
        displaced = {known: f"input_{known}" for known in columns.headers}
        self.names = _distinct([new.get(name) or displaced.get(name, name) for name in header])
        self.columns = ["video_id"] * bool(self.video) + self.names
        self._video_at = header.index(video) if self.video else None
        self._may_be_takeout = key_of(self.found.get("comment", "")) == "commenttext"

    def row(self, cells: Sequence[Any]) -> Row:
        row = {} if self._video_at is None else {"video_id": id_in_url(cells[self._video_at])}
        row.update(zip(self.names, cells, strict=False))
        if self._may_be_takeout:
            row["comment"] = _joined_segments(row["comment"])
        return row


def _joined_segments(cell: Any) -> Any:
    """Google Takeout writes a comment as JSON objects: one for each line, mention or link."""
    if not isinstance(cell, str) or not cell.startswith(('{"text":', '{"takeoutSegments":')):
        return cell
    try:
        parts = json.loads(f"[{cell}]", strict=False)
        return "".join(part.get("text", "") for part in parts[0].get("takeoutSegments", parts))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return cell


def _distinct(names: list[str]) -> list[str]:
    """Names the unnamed and the repeated by their position, so that no column is lost."""
    result: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        if not name or name in result:
            name = f"{name or 'column'}_{position}"
            while name in names or name in result:
                name += "_"
        result[name] = None
    return list(result)
