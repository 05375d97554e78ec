"""Tells a person's labels from the predictions that `predict` wrote into the same table."""

import collections
import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from videotext.comment_data import classes
from videotext.errors import InputError

OTHER_COLUMNS = ("video_id", "comment", "split", "hashtag", "source_video", "position")
"""Those that mean something else, and so cannot be labels."""

_RESERVED = "aided"  # an output of the context model
_COMPUTED = re.compile(r"0[.,]\d{7,}")

Rows = Iterable[Mapping[str, Any]]


def name_of(header: str) -> str:
    """The name that a column has in scores and predictions: `is_spam` for `Is spam?`."""
    folded = unicodedata.normalize("NFKC", header).casefold()
    parts = (letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in folded)
    return "_".join("".join(parts).split())


def names_in(key: str) -> tuple[str, ...]:
    """The labels that the config key `data.labels` names."""
    names = tuple(dict.fromkeys(filter(None, map(name_of, key.split(",")))))
    if key.strip() and not names:
        raise InputError(f"Config key data.labels is {key!r}. Name columns, with commas between.")
    for name in names:
        if _letters(name) in map(_letters, (*OTHER_COLUMNS, _RESERVED)):
            raise InputError(f"Config key data.labels names {name}, which cannot be a label.")
    return names


def _letters(header: str) -> str:
    return name_of(header).replace("_", "")


def _figures(name: str, headers: Sequence[str], rows: Rows) -> list[str]:
    """The columns of probabilities and confidence that `predict` wrote for the column `name`."""
    probs = [header for header in headers if name_of(header).startswith(f"{name}_probs")]
    sure = [header for header in headers if name_of(header) == f"{name}_confidence"]
    # People record a confidence too, but not to seven places.
    if probs or any(_COMPUTED.fullmatch(str(row.get(h))) for h in sure for row in rows):
        return [*sure, *probs]
    return []


def _fraction(cell: Any) -> float:
    text = str(cell).replace(",", ".").strip()
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


@dataclasses.dataclass(frozen=True)
class LabelColumns:
    """The columns of a table that are about one label. `rows` may be gone through many times."""

    name: str
    own: tuple[str, ...]  # those that could hold a person's labels
    predicted: tuple[str, ...]  # those that `predict` wrote: its label, then the figures

    @classmethod
    def find(
        cls, name: str, headers: Sequence[str], rows: Rows, named: str | None = None
    ) -> "LabelColumns":
        """`predict` writes NAME with its figures beside it. Any other spelling is a person's.

        `named` is the header of the person's column, if they said which it is.
        """
        usual = f"(input)*{re.escape(_letters(name))}(label)?"
        spellings = re.compile(usual if named is None else re.escape(_letters(named)))
        alike = [
            header
            for position, header in enumerate(headers, 1)  # a repeated header ends in its position
            if spellings.fullmatch(_letters(header))
            or spellings.fullmatch(_letters(header.removesuffix(f"_{position}")))
        ]
        alike = [named] if named in alike else alike
        earlier = [h for h in alike if h.startswith("input_") and _figures(h, headers, rows)]
        predicted = (name, *figures) if (figures := _figures(name, headers, rows)) else ()
        return cls(name, tuple(h for h in alike if h not in (*predicted, *earlier)), predicted)

    @property
    def shows_corrections(self) -> bool:
        """Without the probabilities, a prediction that was typed over cannot be recognised."""
        return any(header.startswith(f"{self.name}_probs") for header in self.predicted)

    @property
    def unsure(self) -> list[str]:
        """Before `predict` wrote a confidence, it kept its own earlier labels as input_NAME."""
        is_old = self.shows_corrections and f"{self.name}_confidence" not in self.predicted
        return [header for header in self.own if is_old and header.startswith("input_")]

    def only_own(self, rows: Rows, path: str) -> str | None:
        """The person's column, if they have one. It refuses a table that leaves that unclear."""
        filled = [h for h in self.own if any(classes.key_of(row.get(h)) for row in rows)]
        if len(filled) > 1:
            raise InputError(
                f"{path} has the columns {' and '.join(filled)}, which could all be the label "
                f"{self.name}. Keep the one that holds your own labels, or name it in training "
                f"with --config.data.columns={self.name}=HEADER."
            )
        if doubt := self.predicted and self._doubt(rows, filled):
            raise InputError(
                f"{path}: {doubt}. If that column holds your own labels, call it "
                f"{self.name}_label. If it holds predictions, delete it with their figures."
            )
        return next(iter(filled or self.own), None)

    def _doubt(self, rows: Rows, filled: list[str]) -> str:
        name, prefix = self.name, (f"{self.name}_probs", f"{self.name}_confidence")
        if filled and filled[0] in self.unsure:
            return f"{filled[0]} may hold your labels or earlier predictions"
        if respelt := [header for header in self.predicted[1:] if not header.startswith(prefix)]:
            return f"{respelt[0]} seems renamed, so it is unclear which {name} is the model's"
        kinds: collections.Counter[tuple[bool, bool]] = collections.Counter()
        for row in rows:
            kinds[bool(classes.key_of(row.get(name))), self.has_figures(row)] += 1
            if self.shows_corrections and self.has_figures(row) and not self._chances(row):
                return f"{name}_probs are not all numbers, so corrections in {name} cannot be seen"
        if kinds[True, False] == kinds.total():
            return f"{name} is filled in throughout, and the model's figures beside it are blank"
        if not filled and kinds[False, True] > kinds.total() / 10 and kinds[True, True]:
            return f"{name} has blanks beside the model's figures, which `predict` never leaves"
        return ""

    def has_figures(self, row: Mapping[str, Any]) -> bool:
        """Whether the row holds a confidence or probabilities from `predict`."""
        return any(classes.key_of(row.get(header)) for header in self.predicted[1:])

    def correction(self, row: Mapping[str, Any]) -> Any:
        """What a person typed into the model's column, or None.

        That is a class other than the likeliest, or any class where the model gave no figures.
        """
        typed = row.get(self.name) if self.predicted else None
        if not classes.key_of(typed):
            return None
        if not self.has_figures(row):
            return typed
        chances = self._chances(row)
        if len(chances) < 2 or chances.get(classes.key_of(typed)) == max(chances.values()):
            return None
        # With some columns of probabilities deleted, the likeliest class may be among them.
        is_whole = classes.key_of(typed) in chances or sum(chances.values()) > 0.98
        return typed if is_whole else None

    def _chances(self, row: Mapping[str, Any]) -> dict[str, float]:
        prefix = f"{self.name}_probs"
        cells = row.get(prefix)
        if not isinstance(cells, Mapping):
            flat = (header for header in self.predicted if header.startswith(f"{prefix}_"))
            cells = {header.removeprefix(f"{prefix}_"): row.get(header) for header in flat}
        try:
            return {classes.key_of(name): _fraction(cell) for name, cell in cells.items()}
        except ValueError:
            return {}

    def persons_cell(self, row: Mapping[str, Any], own: str | None, where: str) -> Any:
        """The person's label of a row, in their column or typed over the prediction; or None."""
        given, typed = row.get(own) if own else None, self.correction(row)
        if not classes.key_of(given):
            return typed
        if typed is not None and classes.key_of(typed) != classes.key_of(given):
            raise InputError(
                f"{where}: {own} is {given!r}, and {self.name} was changed to {typed!r}. "
                "Make them agree."
            )
        return given
