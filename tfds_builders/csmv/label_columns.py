"""Tells a person's labels from the predictions that `predict` wrote into the same table."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfds_builders.csmv import classes
from videotext.errors import InputError

OTHER_COLUMNS = ("video_id", "comment", "split", "hashtag", "source_video", "position")
"""Those that mean something else, and so cannot be labels."""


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
        if _letters(name) in map(_letters, OTHER_COLUMNS):
            raise InputError(f"Config key data.labels names {name}, which cannot be a label.")
    return names


def _letters(header: str) -> str:
    return name_of(header).replace("_", "")


@dataclasses.dataclass(frozen=True)
class LabelColumns:
    """The columns of a table that are about one label."""

    name: str
    own: tuple[str, ...]  # those that could hold a person's labels
    predicted: tuple[str, ...]  # those that `predict` wrote: its label, then the figures

    @classmethod
    def find(cls, name: str, headers: Sequence[str]) -> "LabelColumns":
        """`predict` writes NAME with NAME_probs beside it. Any other spelling is a person's."""
        figures = [h for h in headers if h.startswith(f"{name}_probs") or h == f"{name}_confidence"]
        has_probs = any(header.startswith(f"{name}_probs") for header in figures)
        # People record a confidence too, so that marks only a column in `predict`'s own spelling.
        spellings = re.compile(f"(input)*{re.escape(_letters(name))}(label)?")
        alike = [
            header
            for position, header in enumerate(headers, 1)  # a repeated header ends in its position
            if spellings.fullmatch(_letters(header))
            or spellings.fullmatch(_letters(header.removesuffix(f"_{position}")))
        ]
        if not has_probs and not (figures and name in alike):
            return cls(name, tuple(alike), ())
        own = tuple(header for header in alike if header != name)
        return cls(name, own, (name, *figures))

    def only_own(self, rows: Iterable[Mapping[str, Any]], path: str) -> str | None:
        """The person's column. Several are refused, unless all but one are blank."""
        filled: set[str] = set()
        for row in rows if self.own else ():
            filled.update(header for header in self.own if classes.key_of(row.get(header)))
        if len(filled) > 1:
            raise InputError(
                f"{path} has the columns {' and '.join(h for h in self.own if h in filled)}, which "
                f"could all be the label {self.name}. Keep the one that holds your own labels."
            )
        own = min(filled, default=self.own[0] if self.own else None)
        # Before `predict` wrote a confidence, it kept its own earlier labels as input_NAME.
        unsure = self.predicted and f"{self.name}_confidence" not in self.predicted
        if unsure and filled and str(own).startswith("input_"):
            raise InputError(
                f"{path}: {own} may hold your labels or earlier predictions. If they are yours, "
                f"rename it {self.name}_label; if not, delete it."
            )
        return own

    def correction(self, row: Mapping[str, Any]) -> Any:
        """What a person typed over the prediction: a class that is not the likeliest. Else None."""
        typed = row.get(self.name) if self.predicted else None
        chances = self._chances(row) if classes.key_of(typed) else {}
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
            return {classes.key_of(c): float(str(p).replace(",", ".")) for c, p in cells.items()}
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
