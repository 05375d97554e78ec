"""A table in memory, and how its columns are recognised."""

import dataclasses
import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from videotext.errors import InputError

# CSMV's own names for them.
_SYNONYMS = {"videofileid": "videoid", "opinionlabel": "opinion", "emotionlabel": "emotion"}
_SYNONYMS |= {"hashtags": "hashtag"}


@dataclasses.dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[dict[str, Any]]
    _path: str
    _places: list[str] = dataclasses.field(repr=False)

    def line(self, index: int) -> str:
        """Where `rows[index]` is in the file, for a message."""
        return f"{self._path}, {self._places[index]}"


@dataclasses.dataclass(frozen=True)
class Columns:
    """The columns that the caller knows by name."""

    required: Sequence[str]
    optional: Sequence[str]

    def missing(self, names: Iterable[str]) -> list[str]:
        present = {_key(name) for name in names}
        return [name for name in self.required if _key(name) not in present]

    def renamed(self, names: Sequence[str], where: str) -> list[str]:
        """`names`, with the known ones spelled as the caller spells them."""
        result = list(names)
        for known in (*self.required, *self.optional):
            found = [index for index, name in enumerate(names) if _key(name) == _key(known)]
            exact = [index for index in found if names[index] == known]
            if len(exact or found) > 1:
                raise InputError(f"{where}: {len(found)} columns are named {known}. Keep one.")
            for index in exact or found:
                result[index] = known
        return result

    def error(self, names: Sequence[str], where: str) -> InputError:
        missing = self.missing(names)
        near = difflib.get_close_matches(missing[0], names, n=1)
        cure = f"Rename {near[0]!r}, if that is it." if near else "Add it, or rename one."
        seen = ", ".join(repr(name[:30]) for name in names[:12]) or "none"
        return InputError(f"{where} has no column {' or '.join(missing)} (it has {seen}). {cure}")


def _key(name: str) -> str:
    key = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())
    return _SYNONYMS.get(key, key)
