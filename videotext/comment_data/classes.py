"""The classes of a label: how a cell names one, and which ones a column holds."""

import collections
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from videotext.errors import InputError

logger = logging.getLogger(__name__)

Classes = Mapping[str, Sequence[str]]
"""The names of the classes, by label."""

MAX_CLASSES = 1000
_RARE = 5  # training rows
_MOST_SEEN_ONCE = 8  # classes of one row each that may still be most of a column
# "None" is not among them, since it is a usual class.
_BLANKS = ("", "null", "nan", "na", "n/a", "#n/a", "-")
_NUMBER = re.compile(r"[+-]?\d{1,15}([.,]\d{1,17})?")


def spelling_of(cell: Any) -> str:
    """A cell's class as it is written, with 1, 1.0 and "1,0" alike; "" for a blank."""
    text = " ".join(unicodedata.normalize("NFKC", "" if cell is None else str(cell)).split())
    text = re.sub(r"^'(?=[-=+@])", "", text).removesuffix(".")  # our CSV's guard against formulas
    if _NUMBER.fullmatch(text):
        return f"{Decimal(text.replace(',', '.')).normalize() + 0:f}"
    if text.casefold() in ("true", "false"):  # JSON, Python and Excel each have their own case
        return text.casefold()
    return "" if text.casefold() in _BLANKS else text.encode(errors="replace").decode()


def key_of(cell: Any) -> str:
    """What all the spellings of a class share."""
    return spelling_of(cell).casefold()


def classes_in(cells: Iterable[Any], where: str) -> tuple[str, ...]:
    """Each class in its commonest spelling: numbers in order, then words alphabetically."""
    spellings: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    cells = list(cells)
    if {"+", "-"} <= {str(cell).strip().lstrip("'") for cell in cells}:
        raise InputError(f"{where} holds + and -, and - also means no label. Write +1 and -1.")
    for spelling in filter(None, map(spelling_of, cells)):
        spellings[spelling.casefold()][spelling] += 1
    counts = [each.total() for each in spellings.values()]
    seen_once = counts.count(1)
    if len(counts) > MAX_CLASSES or seen_once > max(sum(counts) / 2, _MOST_SEEN_ONCE):
        raise InputError(
            f"{where} holds {len(counts):,} different values in {sum(counts):,} rows, such as "
            f"{next(iter(spellings))[:40]!r}, so it may be free text or a measurement. A label "
            f"has at most {MAX_CLASSES:,} classes, and they recur. Name the column of classes."
        )
    if len(counts) < 2:
        found = f"only the class {next(iter(spellings))!r}" if counts else "no labels"
        raise InputError(f"{where} holds {found}. Label rows of two classes or more.")

    def order(key: str) -> tuple[float, str]:
        return float(key) if _NUMBER.fullmatch(key) else float("inf"), key

    return tuple(
        max(spellings[key], key=lambda spelling: (spellings[key][spelling], spelling))
        for key in sorted(spellings, key=order)
    )


def word_of(cell: Any) -> str:
    """The cell in lower case, or "" for a blank. Unlike in a class, "None" is a blank here."""
    word = unicodedata.normalize("NFKC", str(cell)).strip().removesuffix(".").casefold()
    return "" if word in (*_BLANKS, "none") else word


def label_of(cell: Any, known: Sequence[str], where: str) -> int:
    """The number of the cell's class among those that are `known`; -1 for a blank."""
    keys, key = [name.casefold() for name in known], key_of(cell)
    if key not in keys and word_of(cell):
        raise InputError(f"{where} is {cell!r}. Use {', '.join(known)}, or leave it blank.")
    return keys.index(key) if key in keys else -1


def log_rare(label: str, classes: Sequence[str], in_train: Iterable[int]) -> None:
    """Names the classes that the train split shows too seldom to learn."""
    counts = collections.Counter(in_train)
    if rare := [f"{name!r} ({counts[n]})" for n, name in enumerate(classes) if counts[n] < _RARE]:
        message = "%d class(es) of %s have under %d training rows, and will seldom be chosen: %s."
        logger.info(message, len(rare), label, _RARE, ", ".join(rare[:12]))
