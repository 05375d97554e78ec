"""Scores words that were read against ICDAR 2015's labels (Karatzas et al., task 4)."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from vitevqa_jax.ocr import Box, regions

_ILLEGIBLE = "###"


@dataclasses.dataclass(frozen=True)
class Word:
    text: str
    box: Box

    @classmethod
    def at(cls, text: str, corners: Iterable) -> "Word":
        points = np.array(corners, float).reshape(4, 2)
        return cls(text, (*points.min(0), *points.max(0)))

    @property
    def key(self) -> str:
        """In lower case, without the punctuation at its ends."""
        return re.sub(r"^\W+|\W+$", "", self.text.casefold())


def pictures(folder: str, count: int) -> list[Path]:
    """So many of the test pictures, evenly spaced by their numbers."""
    found = Path(folder, "test_images").glob("img_*.jpg")
    every = sorted(found, key=lambda path: int(path.stem.removeprefix("img_")))
    return [every[at] for at in sorted({n * len(every) // count for n in range(count)})]


def labels(picture: Path) -> list[Word]:
    path = picture.parent.with_name("test_gts") / f"gt_{picture.stem}.txt"
    rows = (row.split(",", 8) for row in path.read_text("utf-8-sig").splitlines() if row)
    return [Word.at(text, corners) for *corners, text in rows]


def count(truth: Sequence[Word], read: Sequence[Word]) -> tuple[int, int, int]:
    """The words that are right, those that are labelled, and those read that count.

    A word is right if a label that no other took has its text, and the smaller box is half in the
    other. A wrong one does not count if it lies so on text that the labels call illegible.
    """
    left = [word for word in truth if word.text != _ILLEGIBLE]
    labelled, wrong = len(left), 0
    for word in (word for word in read if word.key):
        same = [label for label in left if label.key == word.key and _meet(label, word)]
        if same:
            left.remove(same[0])
        elif not any(label.text == _ILLEGIBLE and _meet(label, word) for label in truth):
            wrong += 1
    right = labelled - len(left)
    return right, labelled, right + wrong


def _meet(one: Word, other: Word) -> bool:
    smaller = min(regions.area(one.box), regions.area(other.box))
    return regions.overlap(one.box, other.box) > smaller / 2
