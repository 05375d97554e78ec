"""Reads what a cell holds: a video's id, a comment in an export's markup, or nested values."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from videotext.errors import InputError

COUNT = re.compile(
    r"(?i)(view )?(\d[\d.,\s]*[km]?\+?|no) ?(repl\w+|comments?|[^ -~]{1,4})?|n/a|disabled"
)
_VIDEO_URL = re.compile(
    r"(?:https?://)?(?:\w+\.)?(?:youtu\.be/|youtube\.com/(?:watch\?(?:\S*&)?v=|shorts/|live/|embed/)"
    r"|tiktokv?\.com/(?:[^\s?]*/)?(?:video/|photo/|(?:embed|v\d?)/(?=\d))"
    r"|instagram\.com/(?:[\w.]+/)?(?:p|reels?|tv)/)([\w-]+)\S*"
)
# Addresses that stayed whole in the rows of runs that are read `verbatim`.
_KEPT_URL = re.compile(r"(https?://)?[\w.]*(tiktokv?\.com/(?!@[^/]*/(video|photo)/)|\.com/embed/)")
# A spreadsheet keeps 15 digits. Made-up ids, as 7000000000000010000, are round by design.
_ROUNDED = re.compile(r"\d([.,]\d+[eE]\+?|[eE]\+)\d+|(?!\d0{8})\d{15}0{3,}")


def id_in_url(cell: Any, verbatim: bool = False) -> Any:
    """The id in the address of a video on YouTube, TikTok or Instagram; any other cell as it is."""
    match = _VIDEO_URL.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return cell if not match or (verbatim and _KEPT_URL.match(match[0])) else match[1]


def video_id_of(value: Any, where: str, verbatim: bool = False) -> str:
    """The id in a cell, as text and without `.mp4`. `where` names the cell in a message."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float | None):
        raise InputError(f"{where}: video_id is {value!r}. It must be text.")
    text = "" if value is None or value != value else id_in_url(str(value).strip(), verbatim)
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


def as_typed(key: str, cell: Any, verbatim: bool) -> Any:
    """A comment without the markup that the export with this key puts in it."""
    if not isinstance(cell, str):
        return cell
    if key.endswith("textdisplay") and not verbatim:  # HTML or plain, so "<3" must stay
        cell = re.sub(r"</?(a|b|i|s|del|em|img|span|strike|strong)(\s[^<>]*)?>", "", cell)
        return re.sub(r"&#?\w+;", lambda x: html.unescape(x[0]), re.sub(r"<br ?/?>", "\n", cell))
    if key == "commenttext" and cell.startswith(('{"text":', '{"takeoutSegments":')):
        try:  # Google Takeout has an object for each line, mention or link.
            parts = json.loads(f"[{cell}]", strict=False)
            return "".join(part.get("text", "") for part in parts[0].get("takeoutSegments", parts))
        except (ValueError, TypeError, AttributeError, RecursionError):
            pass
    return cell


def is_nested(value: Any) -> bool:
    return isinstance(value, dict | list)


def levels(value: Any) -> Iterator[list[Any]]:
    """What a value holds, one depth at a time."""
    level = [value]
    while holders := list(filter(is_nested, level)):
        level = [x for held in holders for x in (held.values() if isinstance(held, dict) else held)]
        yield level


def has_objects(value: Any) -> bool:
    return any(isinstance(x, dict) for level in levels(value) for x in level)


def holds_prose(value: Any) -> bool:
    """Whether it has text that is no id, cursor or count, such as "3 replies"."""
    texts = (x.strip() for level in levels([value]) for x in level if isinstance(x, str))
    return any(re.search(r"[^!-~]", text) and not COUNT.fullmatch(text) for text in texts)
