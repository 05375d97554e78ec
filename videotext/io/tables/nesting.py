"""Finds the rows in a JSON value, however an export wraps them, and the replies inside rows."""

import functools
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from videotext.errors import InputError
from videotext.io.tables.columns import Columns, Row, id_in_url, key_of

PARENT = ("parent_id", "parent_comment")

# Keys, as `key_of` spells them.
_SHELLS = ("snippet", "toplevelcomment", "node", "data", "comment")  # around one comment's fields
_ENVELOPES = ("data", "items", "results", "entries", "questions")
_LISTS = re.compile(r".*comments?(list)?|data|items|entries|results|children|edges|questions")
_REPLIES = re.compile(r".*(replies|reply(comments?|list)?|comments|children|answers|responses)")
_SURELY_REPLIES = re.compile(r".*replies|reply(comments?|list)|(sub|child)?comments|children")
_PROSE = re.compile(r"\S\s+\S|[^\x00-\x7f]")  # which no id or cursor is
_NOT_ROWS = re.compile(r"errors?|meta(data)?|.*caption")
_VERSIONS = re.compile(r".*(translat|histor|edit|revision|version).*")  # of the comment itself
_IDS = ("commentid", "cid", "id", "pk")
_SHARED = ("video_id", "hashtag", "split", "source_video")  # true of all that an object holds


class Record(NamedTuple):
    """`fields` is no row if the file is faulty there. `context` is what it inherits."""

    fields: Any
    context: Mapping[str, Any]


class Finder:
    """Knows yt-dlp, and the APIs of YouTube, TikTok, Instagram, Facebook and Reddit, by shape."""

    def __init__(self, columns: Columns, path: str) -> None:
        self._text, self._path = columns.text, path
        self._known = {"video_id", *columns.known}  # the others keep the file's spelling
        self._header = columns.headers.get(columns.text, columns.text)
        self._candidates = functools.lru_cache(maxsize=1024)(columns.candidates)

    def records(self, item: Any) -> list[Record]:
        """Of a document, or of one item of a list of rows. Replies follow their parent."""
        try:
            return self._item(item, {})
        except RecursionError:
            raise InputError(f"{self._path} is nested too deeply. Flatten it.") from None

    def _item(self, item: Any, context: Row) -> list[Record]:
        if isinstance(item, str) and item and self._text:
            return [Record({self._header: item}, context)]
        if row := self._row(item):
            return self._thread(row, context)
        # Its own text is under a key that is not known, and must not be lost.
        is_textless = isinstance(item, dict) and "replies" in item and len(item) > 1
        found = [] if is_textless else self._inside(item, context)
        return found if found or _is_empty_holder(item) else [Record(item, context)]

    def _row(self, value: Any) -> Row | None:
        """The object as one flat row, if it is one."""
        while isinstance(value, dict):
            if not self._text or self._has_text(value):
                return value
            inner = (k for k, x in value.items() if isinstance(x, dict) and key_of(k) in _SHELLS)
            if (shell := next(inner, None)) is None:
                break
            value = {key: x for key, x in value.items() if key != shell} | value[shell]
        return None

    def _has_text(self, value: Row) -> bool:
        """The message of {"message": "success", "data": [...]} is about the rows, and not one."""
        key = self._key(self._text, value)
        if key is None or key_of(key) == key_of(self._header):
            return key is not None
        for name, held in value.items():
            is_list = isinstance(held, list) and held and isinstance(held[0], dict)
            if is_list and self._header in held[0] and name != "replies":
                return False
            is_wrapper = isinstance(held, dict) and any(map(_LISTS.fullmatch, map(key_of, held)))
            is_status = name == "comments" and key == "message" and "id" not in value
            if (is_list or is_wrapper) and (name in _ENVELOPES or is_status):
                return False
        return True

    def _key(self, known: str, value: Row) -> str | None:
        plain = tuple(key for key, x in value.items() if is_cell(key, x))
        return next(iter(self._candidates(known, plain)), None)

    def _inside(self, value: Any, context: Row, has_texts: bool = False) -> list[Record]:
        """The rows that a list or a wrapper holds. With `has_texts`, plain texts are rows too."""
        found: list[Record] = []
        if isinstance(value, list):
            for item in value:
                if has_texts or not isinstance(item, str):
                    found += self._item(item, context)
            return found if any(self._row(record.fields) for record in found) else []
        if not isinstance(value, dict) or value.get("kind") in ("t3", "more"):  # Reddit's
            return []
        context = context | self._shared(value)
        held = {key: x for key, x in value.items() if not _NOT_ROWS.fullmatch(key_of(key))}
        rows = {key: self._row(x) for key, x in held.items()}
        if rows and all(rows.values()):  # keyed by id, as CSMV's are
            for key, row in rows.items():
                found += self._thread({"id": key} | (row or {}), context)
            return found
        held = {key: x for key, x in held.items() if isinstance(x, dict | list) and not rows[key]}
        usual = [key for key in held if _LISTS.fullmatch(key_of(key))]
        for key in usual:
            found += self._inside(held[key], context, key_of(key) in ("comments", "questions"))
        if found or "extractor" in value:
            return found
        return self._under_other_keys({k: x for k, x in held.items() if k not in usual}, context)

    def _under_other_keys(self, held: Row, context: Row) -> list[Record]:
        """One table under any name, or one under each video's id."""
        tables = {}
        for key, value in held.items():
            if found := self._inside(value, context):
                tables[key] = found
        if len(tables) < 2:
            return next(iter(tables.values()), [])
        records = []
        for key, found in tables.items():
            for fields, inherited in found:
                own = {**inherited, **(self._shared(fields) if isinstance(fields, dict) else {})}
                if str(own.get("video_id", key)) != key:
                    keys = ", ".join(list(tables)[:5])
                    raise InputError(f"{self._path} has a table under each of {keys}. Keep one.")
                records.append(Record(fields, {"video_id": key, **inherited}))
        return records

    def _shared(self, value: Row) -> Row:
        keys = {known: self._key(known, value) for known in _SHARED}
        cells = {
            name if name in self._known else key: value[key] for name, key in keys.items() if key
        }
        shared = {k: x for k, x in cells.items() if isinstance(x, str | int | float) and x != ""}
        if "video_id" in shared:
            return shared | {"video_id": id_in_url(shared["video_id"])}
        video = value["video"] if isinstance(value.get("video"), dict) else value
        lists = [key for key, x in value.items() if isinstance(x, dict | list)]
        if any(key_of(key).endswith(("comments", "questions")) for key in lists):
            name = video.get("id") or id_in_url(video.get("url"))
            if name and not self._row(value):  # a video with its comments, as yt-dlp writes it
                shared["video_id"] = name
        return shared

    def _thread(self, row: Row, context: Row) -> list[Record]:
        nested = {key: x for key, x in row.items() if isinstance(x, dict | list)}
        if self._text != "comment" or not nested:
            return [Record(row, context)]
        text = self._key("comment", row) or ""
        ids = [x for name in _IDS for key, x in row.items() if key_of(key) == name]
        below = {k: x for k, x in context.items() if k not in PARENT} | self._shared(row)
        below |= ({"parent_id": ids[0]} if ids else {}) | {"parent_comment": row[text]}
        replies, counts = [], {}
        for key, value in nested.items():
            found = self._replies(key_of(key), value, row, text, below)
            if found or (value == [] and key_of(key) == "replies"):
                replies += found
                counts[key] = len(found)
        return [Record(row | counts, context), *replies]

    def _replies(self, key: str, value: Any, row: Row, text: str, context: Row) -> list[Record]:
        if isinstance(value, dict):
            if reply := self._row(value):
                return self._thread(reply, context) if key in ("reply", "replies") else []
            return self._inside(value, context) if _REPLIES.fullmatch(key) else []
        if key == "replies":  # whatever these are, they are not passed over
            value = [_as_comment(item, text) for item in value if not isinstance(item, int)]
            return [record for item in value for record in self._item(item, context)]
        if _REPLIES.fullmatch(key):  # Plain texts may be ids here.
            has_texts = _SURELY_REPLIES.fullmatch(key) and _holds_prose(value)
            value = [_as_comment(x, text) if has_texts or isinstance(x, dict) else x for x in value]
            return self._inside(value, context)
        # Under any other key, replies are told from tags or badges by being like their parent.
        like = (item.keys() & row.keys() for item in value if isinstance(item, dict))
        is_like = any(text in keys and (len(keys) > 2 or text == "comment") for keys in like)
        return self._inside(value, context) if is_like and not _VERSIONS.fullmatch(key) else []


def _as_comment(reply: Any, text: str) -> Any:
    if isinstance(reply, str):
        return {text: reply}
    if not isinstance(reply, dict) or text in reply:
        return reply
    own = (
        k for k, x in reply.items() if isinstance(x, str) and key_of(k) in ("reply", "replytext")
    )
    name = next(own, None)
    return {text if key == name else key: x for key, x in reply.items()}


def unread_replies(row: Row) -> list[str]:
    """The keys of a found row that still hold replies, in a form that gave no rows."""
    return [key for key in row if _SURELY_REPLIES.fullmatch(key_of(key)) and _holds_prose(row[key])]


def _holds_prose(value: Any) -> bool:
    waiting = [value]
    while waiting:
        if isinstance(held := waiting.pop(), dict | list):
            waiting += held.values() if isinstance(held, dict) else held
        elif isinstance(held, str) and _PROSE.search(held.lstrip("0123456789")):  # not "3 replies"
            return True
    return False


def is_cell(key: str, value: Any) -> bool:
    """Whether it could be a text or an id. A `video` may be an object, and `comments` a count."""
    is_count = isinstance(value, int | None) and key in ("comments", "questions")
    return not is_count and not isinstance(value, dict | list)


def _is_empty_holder(item: Any) -> bool:
    """A video or a page that has no comments, or what stands among Reddit's and is not one."""
    if not isinstance(item, dict):
        return item == []
    if "extractor" in item or item.get("kind") in ("Listing", "t3", "more"):
        return True
    if isinstance(item.get("entries"), list):
        return all(not entry or _is_empty_holder(entry) for entry in item["entries"])
    lists = [item[key] for key in ("comments", "items", "data", "questions") if key in item]
    return any(each in ([], None) or _is_empty_holder(each) for each in lists)
