"""Finds the columns that a caller knows by name among a file's headers."""

import dataclasses
import functools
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
    "likes": (
        f"like_count likes_count snippet.likeCount {_THREAD}.likeCount digg_count",
        "like upvotes ups votes",
    ),
    "question": ("question_text", "questions", "query text"),
}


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
    verbatim: bool = False  # as for `read_table`

    @property
    def known(self) -> list[str]:
        return list(dict.fromkeys((*self.required, *self.optional, *self.headers)))

    @property
    def text(self) -> str:
        """The column that makes a row a row; "" if any will do."""
        return "comment" if "comment" in self.required else next(reversed(self.required), "")

    @property
    def reads_replies(self) -> bool:
        return self.text == "comment" and self.headers.get("replies") != ""

    def is_own(self, known: str, name: str) -> bool:
        """Whether it is the column's own name or the one given for it, and not a usual one."""
        return key_of(name) == key_of(self.headers.get(known, known))

    def is_text(self, name: str) -> bool:
        return self.is_own(self.text, name)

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

    def find(self, names: Sequence[str], where: str) -> dict[str, str]:
        """Which of `names` is each known column that they have."""
        found = {known: self.candidates(known, names) for known in self.known}
        for known, headers in found.items():
            if len(headers) > 1:
                raise InputError(
                    f"{where}: {' and '.join(map(repr, headers))} could each be the {known}. "
                    f"Keep one, or name it with {flag(known)}."
                )
        return {known: headers[0] for known, headers in found.items() if headers}

    def renamed(self, names: Sequence[str], where: str) -> list[str]:
        """`names`, with the known ones spelled as the caller spells them."""
        new = {header: known for known, header in self.find(names, where).items()}
        return [new.get(name, name) for name in names]

    def error(self, known: str, names: Iterable[str], where: str) -> InputError:
        seen = ", ".join([repr(name[:30]) for name in names if name][:12]) or "none"
        wanted = self.headers.get(known) or known
        return InputError(
            f"{where} has no column {wanted} (it has {seen}). "
            f"Rename one to {wanted}, or name it with {flag(known)}."
        )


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
