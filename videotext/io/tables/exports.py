"""Finds the rows in the JSON of known exports, and the replies inside rows."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from videotext.errors import InputError
from videotext.io.tables.columns import Columns, Row, as_typed, flag, id_in_url, key_of
from videotext.io.tables.json_stream import is_nested, levels

PARENT = ("parent_id", "parent_comment")
COUNT = re.compile(r"(?i)(view )?(\d[\d.,\s]*[km]?\+?|no) ?(repl\w+|comments?|[^ -~]{1,4})?")

# For each export, as patterns of `key_of`'s spellings: the keys that hold rows, those around one
# comment's fields, and those whose texts are no comments.
_EXPORTS = {
    "any": (".*comments?(list)?|questions|data|items|results|rows", "comment", "errors?|meta.*"),
    "yt-dlp": ("entries", "", ""),
    "YouTube": ("items", "snippet|toplevelcomment", ""),
    "TikTok": ("comments", "", "labellist|.*translat.*"),
    "Instagram": ("(xdt)?shortcodemedia|edges", "node", ".*caption|edgemediapreviewcomment"),
    "Facebook": ("data", "", ".*(histor|edit|revision|version).*"),
    "Reddit": ("children", "data", ""),
    "Bilibili": ("replies|topreplies", "content", ""),
}
_LISTS, _SHELLS, _NOT_ROWS = (
    re.compile("|".join(filter(None, keys))) for keys in zip(*_EXPORTS.values(), strict=True)
)
_REPLIES = re.compile(r".*(replies|reply(comment|list)|comments|children|answers|responses)|reply")
_OF_VIDEO = re.compile(r"(?!.*(sub|child|reply|thread)).*comments")  # unless they are replies
_STATUS = {"code", "status", "statuscode", "success", "errno", "error"}
_IDS = ("commentid", "cid", "rpid", "id", "pk")
_SHARED = ("video_id", "hashtag", "split", "source_video")  # true of all that an object holds

Records = Iterator[tuple[Any, Row]]  # a row, or what stands where one should, and what it inherits


class Finder:
    """Finds the rows of one file. Replies follow their parent."""

    def __init__(self, columns: Columns, path: str) -> None:
        self._columns, self._path = columns, path
        self._candidates = functools.lru_cache(maxsize=1024)(columns.candidates)

    def records(self, value: Any, context: Row, under: str = "", is_item: bool = True) -> Records:
        """`under` is the key that led here, and `is_item` whether a list held the value."""
        text = self._columns.text
        if isinstance(value, list):
            has_texts = not is_item and (under == "questions" or _REPLIES.fullmatch(under))
            for item in value:
                is_stray = isinstance(item, str) and not has_texts
                yield from [([item], context)] if is_stray else self.records(item, context, under)
        elif isinstance(value, str):
            yield {self._columns.headers.get(text, text): value}, context
        elif not isinstance(value, dict):
            yield value, context
        elif row := self._row(value, under, is_item):
            yield from self._thread(row, context)
        elif value.get("kind") not in ("t3", "more"):  # Reddit's post, and its link to more
            yield from self._inside(value, context | self._shared(value), under, is_item)

    def _key(self, known: str, value: Row) -> str:
        # yt-dlp gives null for the comments of a video that has none.
        cells = (k for k, x in value.items() if not is_nested(x) and (k, x) != ("comments", None))
        return next(iter(self._candidates(known, tuple(cells))), "")

    def _row(self, value: Row, under: str, is_item: bool) -> Row | None:
        """The object as one flat row, if it is one."""
        while not (text := self._key(self._columns.text, value)):
            inner = (key for key, x in value.items() if isinstance(x, dict))
            if not (shell := next((key for key in inner if _SHELLS.fullmatch(key_of(key))), "")):
                return None if self._columns.text else value
            value = {key: x for key, x in value.items() if key != shell} | value[shell]
        if self._columns.is_text(text) or _REPLIES.fullmatch(under):
            return value
        # The text may be an API's status or a video's caption, with the rows beside it.
        keys, held = set(map(key_of, value)), [key for key in value if _holds_objects(value[key])]
        is_page = (not is_item or "code" in keys) and not keys & {*_IDS, "videoid", "messageid"}
        is_status = is_page and key_of(text) == "message" and (held or keys & _STATUS)
        has_rows = any(key in held for key in ("data", "items", "results", "entries", "questions"))
        if has_rows or is_status or self._named_lists(value):
            return None
        lists = (key_of(key) for key in value if is_nested(value[key]))
        if any(map(_OF_VIDEO.fullmatch, lists)) and not keys & {"commentid", "cid"}:
            raise InputError(
                f"{self._path}: {text!r} stands beside a list of comments. If it is a video's "
                f"caption, rename it to caption. If it is a comment, give {flag('comment', text)}."
            )
        return value

    def _named_lists(self, value: Row) -> list[str]:
        """The keys of any lists whose objects have the text under its own name."""
        return [
            key
            for key, held in value.items()
            if _OF_VIDEO.fullmatch(key_of(key)) or not _REPLIES.fullmatch(key_of(key))
            if isinstance(held, list) and held and isinstance(held[0], dict)
            if any(map(self._columns.is_text, held[0]))
        ]

    def _inside(self, value: Row, context: Row, under: str, is_item: bool) -> Records:
        """The rows that an object holds, if it is not one itself."""
        held = {key: x for key, x in value.items() if not _NOT_ROWS.fullmatch(key_of(key))}
        lists = [
            k
            for k in held
            if _LISTS.fullmatch(key_of(k)) and (is_nested(held[k]) or held[k] is None)
        ]
        if is_item or not under:  # These would be replies to a text that was not found.
            lists = [key for key in lists if key not in ("replies", "children")]
        named = [key for key in lists if key_of(key).endswith(("comments", "questions"))]
        video = value["video"] if isinstance(value.get("video"), dict) else value
        name = video.get("id") or id_in_url(video.get("url"))
        if named and name and not self._key("video_id", value):  # a video, as yt-dlp writes it
            context = context | {"video_id": name}
        is_keyed = all(map(is_nested, held.values())) and _holds_objects(held)
        if lists or "extractor" in value:
            for key in named or lists:
                below = under if _REPLIES.fullmatch(under) else key_of(key)
                yield from self.records(held[key] or [], context, below, is_item=False)
        elif is_keyed and all(
            isinstance(x, dict) and self._row(x, "", True) for x in held.values()
        ):
            yield from self.records([{"id": key} | x for key, x in held.items()], context, under)
        elif is_keyed and len(held) > 1:
            yield from self._by_video(held, context)
        elif len(tables := list(held) if is_keyed else self._named_lists(held)) == 1:
            yield from self.records(held[tables[0]], context, "rows", is_item=False)
        elif self._key(text := self._columns.text, value) or (
            not is_item and (holds_prose(value) if under else _holds_objects(value))
        ):
            raise InputError(
                f"{self._path}: no {text}s were recognised in the object with the keys "
                f"{', '.join(list(value)[:12])}. Save them as a list of objects, or name the key "
                f"of their text with {flag(text, 'KEY')}."
            )
        elif is_item or not under:
            yield value, context

    def _by_video(self, tables: Row, context: Row) -> Records:
        for key, table in tables.items():
            for row, inherited in self.records(table, context, "rows", is_item=False):
                own = inherited | (self._shared(row) if isinstance(row, dict) else {})
                is_video = str(own.get("video_id", key)) == key and key != "train"
                if not is_video and sum(map(bool, tables.values())) > 1:
                    keys = ", ".join(list(tables)[:5])
                    raise InputError(f"{self._path} has a table under each of {keys}. Keep one.")
                yield row, {"video_id": key} | inherited

    def _shared(self, value: Row) -> Row:
        keys = {name: self._key(name, value) for name in _SHARED}
        known = ("video_id", *self._columns.known)  # The others keep the file's spelling.
        filled = ((name, key) for name, key in keys.items() if key and value[key] not in (None, ""))
        return {name if name in known else key: id_in_url(value[key]) for name, key in filled}

    def _thread(self, row: Row, context: Row) -> Records:
        replies: dict[str, list[tuple[Any, Row]]] = {}
        for key, held in row.items() if self._columns.reads_replies else ():
            if is_nested(held) and self._are_replies(key, held, text := self._key("comment", row)):
                ids = [x for name in _IDS for key, x in row.items() if key_of(key) == name]
                below = {k: x for k, x in context.items() if k not in PARENT} | self._shared(row)
                below |= {"parent_id": ids[0]} if ids else {}
                below |= {"parent_comment": as_typed(key_of(text), row[text])}
                held = [_as_comment(x, text) for x in held] if isinstance(held, list) else held
                replies[key] = list(self.records(held, below, "replies", is_item=False))
        yield row | {key: len(found) for key, found in replies.items()}, context
        for found in replies.values():
            yield from found

    def _are_replies(self, key: str, held: Any, text: str) -> bool:
        if key == self._columns.headers.get("replies", "replies") and isinstance(held, list):
            return not all(isinstance(item, int) for item in held) or not held
        if _NOT_ROWS.fullmatch(key_of(key)):
            return False
        if _REPLIES.fullmatch(key_of(key)):  # Single words may be ids here.
            keys = _as_comment(dict.fromkeys(_keys_in(held)), text)
            return holds_prose(held) or bool(self._key("comment", keys))
        has_texts = isinstance(held, list) and any(isinstance(x, dict) and text in x for x in held)
        if has_texts and text != "comment":
            raise InputError(
                f"{self._path}: the texts under {key!r} may be replies. If so, give "
                f"{flag('replies', key)}. To read no replies, give replies= with no key."
            )
        return has_texts


def _as_comment(reply: Any, text: str) -> Any:
    """A reply with its text under its parent's key."""
    if not isinstance(reply, dict) or text in reply:
        return reply
    return {text if key_of(k) in ("reply", "replytext") else k: x for k, x in reply.items()}


def _keys_in(value: Any) -> set[str]:
    return {key for level in levels([value]) for x in level if isinstance(x, dict) for key in x}


def _holds_objects(value: Any) -> bool:
    return is_nested(value) and any(isinstance(x, dict) for level in levels(value) for x in level)


def holds_prose(value: Any) -> bool:
    """Whether it has text that is no id, cursor or count, such as "3 replies"."""
    texts = (x.strip() for level in levels([value]) for x in level if isinstance(x, str))
    return any(re.search(r"[^!-~]", text) and not COUNT.fullmatch(text) for text in texts)
