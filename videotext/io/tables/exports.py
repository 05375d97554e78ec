"""Finds the rows and replies in JSON of a plain shape, or of a known export."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from videotext.errors import InputError
from videotext.io.tables.cells import as_typed, has_objects, holds_prose, id_in_url, is_nested
from videotext.io.tables.columns import Columns, Row, flag, key_of

# The ends of the paths, in `key_of`'s spelling, to an export's `rows`, to the object with a row's
# `text`, to its `replies`, and to `other` texts of it that are no comments.
_EXPORTS = {
    "wrapped": {"rows": "data|items|results?|rows|records|response|annotations|videos|posts"},
    "a video": {"rows": "(video|all|top|latest)?comments|comments?list|questions"},
    "a thread": {
        "replies": r"\w*replies|reply(list)?|(sub|reply)?comments|children|responses",
        "other": r"translat\w*|edits|\w*history",
    },
    "yt-dlp": {"rows": "entries|comments"},
    "YouTube": {"rows": "items", "text": "snippet|toplevelcomment"},
    "TikTok": {"rows": "comments", "replies": "replycomment", "other": "labellist"},
    "Instagram": {
        "rows": r"graphql|\w*shortcodemedia|edgemediato(parent)?comment|\w*connection|edges|node",
        "text": "node",
        "replies": r"answers|edgethreadedcomments|\w*childcomments",
    },
    "Facebook": {"rows": "data|commentsv2", "text": "comment"},
    "Reddit": {"rows": r"data\.children", "text": "data"},
    "Bilibili": {"rows": r"data\.(replies|topreplies|hots)", "text": "content"},
}
_IDS = ("commentid", "cid", "rpid", "id", "pk")
_STATUS = {"code", "status", "statuscode", "success", "errno", "error"}
_SHARED = ("video_id", "hashtag", "split", "source_video")  # true of all that an object holds
PARENT = ("parent_id", "parent_comment")

Found = Iterator[tuple[Any, Row]]  # a row, or what stands where one should, and what it inherits


@functools.lru_cache(maxsize=4096)
def _leads_to(role: str, key: str, path: str = "") -> bool:
    pattern = "|".join(export[role] for export in _EXPORTS.values() if role in export)
    return bool(re.search(rf"\.({pattern})$", f"{path}.{key_of(key)}"))


class Finder:
    """Finds the rows of one file. A `path`, such as `.data.items[]`, is where a value stands."""

    def __init__(self, columns: Columns, file: str) -> None:
        self._columns, self._file, self._text = columns, file, columns.text
        self._candidates = functools.lru_cache(maxsize=1024)(columns.candidates)
        self._rpids: set[str] = set()

    def rows(self, value: Any, path: str, inherited: Row) -> Found:
        """Of an object, or of a list of objects or texts. Replies follow their parent."""
        items, path = (value, f"{path}[]") if isinstance(value, list) else ([value], path)
        for item in items:
            if isinstance(item, str) and re.search(r"(^|comments|replies|questions)\[]$", path):
                yield {self._columns.headers.get(self._text, self._text): item}, inherited
            elif not isinstance(item, dict) or not self._text:
                yield item, inherited
            elif row := self._as_row(item, path):
                yield from self._thread(row, inherited)
            elif item.get("kind") not in ("t3", "more"):  # Reddit's post, and its link to more
                yield from self._inside(item, path, inherited | self._shared(item))

    def _key(self, known: str, value: Row) -> str:
        # yt-dlp gives null for the comments of a video that has none.
        cells = (k for k, x in value.items() if not is_nested(x) and (k, x) != ("comments", None))
        return next(iter(self._candidates(known, tuple(cells))), "")

    def _shared(self, value: Row) -> Row:
        shared = {}
        for name in _SHARED:
            if (key := self._key(name, value)) and value[key] not in (None, ""):
                is_renamed = name in ("video_id", *self._columns.known)
                shared[name if is_renamed else key] = id_in_url(value[key], self._columns.verbatim)
        return shared

    def _as_row(self, value: Row, path: str) -> Row | None:
        """The object with its text brought to the top, if it is a row."""
        while not (text := self._key(self._text, value)):
            inner = [k for k, x in value.items() if isinstance(x, dict) and _leads_to("text", k)]
            if not inner:
                return None
            value = {key: x for key, x in value.items() if key != inner[0]} | value[inner[0]]
        if self._columns.is_text(text) or re.search(r"(comments|replies)(\.data)?\[]$", path):
            return value
        # Under a mere usual name, the text may be an API's status or a video's caption.
        keys = set(map(key_of, value))
        held = [key for key, x in value.items() if is_nested(x) and _leads_to("rows", key)]
        is_status = key_of(text) == "message" and keys.isdisjoint((*_IDS, "messageid", "videoid"))
        is_status &= "code" in keys or "data" in held or not path.endswith("[]")
        if is_status and held and keys & {"code", "data"}:
            return None
        has_rows = any(has_objects(value[key]) or "comments" in key_of(key) for key in held)
        is_page = is_status and (keys & _STATUS or any(map(has_objects, value.values())))
        if is_page or (has_rows and keys.isdisjoint(("commentid", "cid"))):
            raise InputError(
                f"{self._file}: no {self._text}s were recognised, since {text!r} may be a caption "
                f"or a status. If so, rename it to caption. If not, give {flag(self._text, text)}."
            )
        return value

    def _inside(self, value: Row, path: str, inherited: Row) -> Found:
        """The rows that an object holds, or else the object, which is then refused as a row."""
        held = {key: x or [] for key, x in value.items() if is_nested(x) or x is None}
        known = [key for key in held if _leads_to("rows", key, path)]
        if isinstance(value.get("Comment"), dict):  # TikTok's download of one's own data
            known = ["Comment"]
        keyed = {k: x for k, x in value.items() if not re.fullmatch("errors?|meta(data)?", k)}
        if known or "extractor" in value:  # yt-dlp's video may have no comments
            video = value["video"] if isinstance(value.get("video"), dict) else value
            name = video.get("id") or id_in_url(video.get("url"), self._columns.verbatim)
            is_video = any(re.search("comments$|questions", key_of(key)) for key in known)
            if is_video and name and not self._key("video_id", value):
                inherited = inherited | {"video_id": name}
            for key in known:
                yield from self.rows(held[key], f"{path}.{key_of(key)}", inherited)
        elif keyed and all(isinstance(x, dict) and self._as_row(x, "") for x in keyed.values()):
            yield from self.rows([{"id": key} | x for key, x in keyed.items()], path, inherited)
        elif tables := self._tables(keyed):
            has_ids = self._are_videos(tables, keyed)
            for key, table in tables.items():
                below = {"video_id": key} | inherited if has_ids else inherited
                for row, above in self.rows(table, ".rows", below):
                    own = above | self._shared(row) if isinstance(row, dict) else above
                    if len(tables) > 1 and str(own.get("video_id")) != key:
                        keys = ", ".join(list(tables)[:5])
                        raise InputError(f"{self._file}: a table under each of {keys}. Keep one.")
                    yield row, above
        else:
            yield value, inherited

    def _tables(self, value: Row) -> Row:
        """One under each key; or beside anything else, one whose text has its own name."""
        tables = {}
        for key, held in value.items():
            is_wrapped = isinstance(held, dict) and any(_leads_to("rows", k) for k in held)
            if is_wrapped or _keys_in(held):
                tables[key] = held
        if all(key in tables or held == [] for key, held in value.items()):
            return tables
        if self._columns.reads_replies and any(_leads_to("replies", key) for key in tables):
            return {}  # They reply to a text that was not found.
        is_named = any(self._columns.is_text(key) for x in tables.values() for key in _keys_in(x))
        return tables if is_named else {}

    def _are_videos(self, tables: Row, value: Row) -> bool:
        """Whether the tables' keys are ids, and not the names of a wrapper or of splits."""
        if tables.keys() & {"train", "replies"} or any(value[k] for k in value.keys() - tables):
            return False
        wants_none = self._columns.verbatim or self._columns.headers.get("video_id") == ""
        # A lone key may be any wrapper's name, so it counts only where rows must have a video.
        is_id = len(value) > 1 or "video_id" in self._columns.required
        return len(tables) > 1 or (is_id and not wants_none)

    def _thread(self, row: Row, inherited: Row) -> Found:
        if "rpid" in row:  # Bilibili lists a pinned or popular comment twice.
            if str(row["rpid"]) in self._rpids:
                return
            self._rpids.add(str(row["rpid"]))
        replies = {}
        for key, held in row.items() if self._columns.reads_replies else ():
            if is_nested(held) and self._are_replies(key, held, text := self._key("comment", row)):
                below = {k: x for k, x in inherited.items() if k not in PARENT} | self._shared(row)
                if ids := [x for name in _IDS for k, x in row.items() if key_of(k) == name]:
                    below["parent_id"] = ids[0]
                below["parent_comment"] = as_typed(key_of(text), row[text], self._columns.verbatim)
                replies[key] = list(self.rows(held, ".replies", below))
        yield row | {key: len(found) for key, found in replies.items()}, inherited
        for found in replies.values():
            yield from found

    def _are_replies(self, key: str, held: Any, text: str) -> bool:
        if key == self._columns.headers.get("replies", "replies") and isinstance(held, list):
            return not held or not all(isinstance(item, int) for item in held)  # not their ids
        if _leads_to("replies", key):  # Single words may be ids here.
            return has_objects(held) or holds_prose(held) or text in held
        if _keys_in(held) & {text, "comment"} and not _leads_to("other", key):
            raise InputError(
                f"{self._file}: the texts under {key!r} may be replies. If so, give "
                f"{flag('replies', key)}. To read no replies, give replies= with no key."
            )
        return False


def _keys_in(value: Any) -> set[str]:
    """Of the objects in a list."""
    items = value if isinstance(value, list) else []
    return {key for item in items if isinstance(item, dict) for key in item}
