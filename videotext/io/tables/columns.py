"""Finds the columns that a caller knows by name among a file's headers, and reads their cells."""

import dataclasses
import functools
import html
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from videotext.errors import InputError

Row = dict[str, Any]

_CSMV = {"videofileid": "videoid", "opinionlabel": "opinion", "emotionlabel": "emotion"}
_SYNONYMS = _CSMV | {"hashtags": "hashtag"}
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
        *("media_id", "post_id", "link_id", "submission_id", "oid"),
    ),
    "question": ("question_text", "questions", "query text"),
}
_VIDEO_URL = re.compile(
    r"(?:https?://)?(?:\w+\.)?(?:youtu\.be/|youtube\.com/(?:watch\?(?:\S*&)?v=|shorts/|live/|embed/)"
    r"|tiktokv?\.com/(?:[^\s?]*/)?(?:video/|photo/|(?:embed|v\d?)/(?=\d))"
    r"|instagram\.com/(?:[\w.]+/)?(?:p|reels?|tv)/)([\w-]+)\S*"
)
# A spreadsheet keeps 15 digits. Made-up ids, as 7000000000000010000, are round by design.
_ROUNDED = re.compile(r"\d([.,]\d+[eE]\+?|[eE]\+)\d+|(?!\d0{8})\d{15}0{3,}")


@functools.lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """What all the spellings of a header share."""
    key = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold())
    return _SYNONYMS.get(key, key)


def flag(name: str, header: str = "HEADER") -> str:
    """How a user names a column, for a message."""
    return f"--column={name}={header} (in training, --config.data.columns={name}={header})"


def parse_headers(
    column: Sequence[str] | Mapping[str, str] | None, names: Collection[str] = ()
) -> dict[str, str]:
    """`headers` from a mapping, a list of `NAME=HEADER`, or one text of those with commas.

    `names` are the columns that the caller knows, if it allows no others but `replies`.
    """
    if isinstance(column, Mapping):
        column = [f"{name}={header}" for name, header in column.items()]
    elif isinstance(column, str):
        column = re.split(r",(?=\s*\w+\s*=)", column) if column else []
    headers: dict[str, str] = {}
    for word in column or ():
        name, sign, header = (part.strip() for part in word.partition("="))
        is_known = name in (*names, "replies") if names else name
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

    @property
    def reads_replies(self) -> bool:
        return self.text == "comment" and self.headers.get("replies") != ""

    def is_text(self, name: str) -> bool:
        """Whether it is the text's own name or the one given for it, and not just a usual one."""
        return key_of(name) == key_of(self.headers.get(self.text, self.text))

    def candidates(self, known: str, names: Sequence[str]) -> list[str]:
        """The best of `names` for a column, ignoring case, spaces and punctuation."""
        wanted = self.headers.get(known, known)
        usual = () if known in self.headers else _USUAL.get(known, ())
        if exact := [name for name in names if name == wanted]:
            return exact if wanted else []
        for rank in ([wanted], *map(str.split, usual)):
            fitting = set(map(key_of, rank)) - {""}
            if found := [name for name in names if key_of(name) in fitting]:
                return found
        return []

    def missing(self, names: Sequence[str]) -> list[str]:
        """The required columns that `names` lacks."""
        return [known for known in self.required if not self.candidates(known, names)]

    def renamed(self, names: Sequence[str], where: str) -> list[str]:
        """`names`, with the known ones spelled as the caller spells them."""
        return Layout(self, names, where).names

    def error(self, known: str, names: Iterable[str], where: str) -> InputError:
        seen = ", ".join([repr(name[:30]) for name in names if name][:12]) or "none"
        return InputError(
            f"{where} has no column {self.headers.get(known) or known} (it has {seen}). "
            f"Rename one to {known}, or name it with {flag(known)}."
        )


class Layout:
    """Makes rows of the cells under one header."""

    def __init__(
        self, columns: Columns, header: Sequence[str], where: str, nested: Collection[str] = ()
    ) -> None:
        """`nested` are the names whose cells hold more than a text."""
        own = {key_of(columns.headers.get(known, known)) for known in columns.known}
        usable = [name for name in header if name not in nested or key_of(name) in own]
        self.found: dict[str, str] = {}
        for known in columns.known:
            found = columns.candidates(known, usable)
            if len(found) > 1:
                raise InputError(
                    f"{where}: {' and '.join(map(repr, found))} could each be the {known}. "
                    f"Keep one, or name it with {flag(known)}."
                )
            if found:
                self.found[known] = found[0]
        self.guessed = {
            known: name for known, name in self.found.items() if key_of(name) not in own
        }
        # A column such as post_url says more than the id, so it stays beside it.
        video = self.found.get("video_id", "video_id")
        self._video_at = header.index(video) if key_of(video) != "videoid" else None
        stays = None if self._video_at is None else video
        new = {name: known for known, name in self.found.items() if name != stays}
        displaced = {known: f"input_{known}" for known in columns.headers}
        self.names = distinct([new.get(name) or displaced.get(name, name) for name in header])
        replies = (name for name in self.names if re.match("replies($|0)", key_of(name)))
        self.replies = list(replies) if columns.reads_replies else []
        self._comment_key = key_of(self.found.get("comment", ""))

    def row(self, cells: Sequence[Any]) -> Row:
        row = {} if self._video_at is None else {"video_id": id_in_url(cells[self._video_at])}
        row.update(zip(self.names, cells, strict=False))
        if self._comment_key:
            row["comment"] = as_typed(self._comment_key, row["comment"])
        return row


def as_typed(key: str, cell: Any) -> Any:
    """A comment without the markup that the export with this key puts in it."""
    if not isinstance(cell, str):
        return cell
    if key.endswith("textdisplay"):  # YouTube's HTML. It may be plain too, so "<3" must stay.
        cell = re.sub(r"</?(a|b|i|s|del|em|img|span|strike|strong)(\s[^<>]*)?>", "", cell)
        return re.sub(r"&#?\w+;", lambda x: html.unescape(x[0]), re.sub(r"<br ?/?>", "\n", cell))
    if key == "commenttext" and cell.startswith(('{"text":', '{"takeoutSegments":')):
        try:  # Google Takeout has an object for each line, mention or link.
            parts = json.loads(f"[{cell}]", strict=False)
            return "".join(part.get("text", "") for part in parts[0].get("takeoutSegments", parts))
        except (ValueError, TypeError, AttributeError, RecursionError):
            pass
    return cell


def distinct(names: list[str]) -> list[str]:
    """Names the unnamed and the repeated by their position, so that no column is lost."""
    result: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        if not name or name in result:
            name = f"{name or 'column'}_{position}"
            while name in names or name in result:
                name += "_"
        result[name] = None
    return list(result)


def id_in_url(cell: Any) -> Any:
    """The id in the address of a video on YouTube, TikTok or Instagram; any other cell as it is."""
    match = _VIDEO_URL.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return match[1] if match else cell


def video_id_of(value: Any, where: str) -> str:
    """The id in a cell, as text and without `.mp4`. `where` names the cell in a message."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float | None):
        raise InputError(f"{where}: video_id is {value!r}. It must be text.")
    text = "" if value is None or value != value else id_in_url(str(value).strip())
    # 123.0 has been through a float, unless it has digits that no float holds.
    if whole := re.fullmatch(r"(\d{16,40})[.,]0+", text):
        text = whole[1] if int(float(whole[1])) != int(whole[1]) else f"{float(whole[1]):E}"
    # The two ways in which people keep a spreadsheet from rounding: '123 and ="123".
    if guarded := re.fullmatch(r"'(\d+)|=\"(\d+)\"", text):
        text = guarded[1] or guarded[2]
    elif _ROUNDED.fullmatch(text):
        raise InputError(
            f"{where}: video_id {text} has been rounded by a spreadsheet, and its last digits are "
            "lost. Take the ids from the original again, into a column formatted as text. "
            "(If this is the true id, write it with .mp4.)"
        )
    # Our CSV files guard YouTube's id -abc with an apostrophe.
    if not (text := re.sub(r"^'(?=[-=+@])|\.mp4$", "", text, flags=re.IGNORECASE)):
        raise InputError(f"{where}: video_id is blank. Fill it in, or remove the row.")
    return text
