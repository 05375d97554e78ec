"""The parts that a task adds to a report. They hold plain text; the page escapes it."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Table:
    """Floats are fractions and show as percentages. `shaded` tints counts by their row's share."""

    title: str
    header: list[str]
    rows: list[list[str | int | float]]
    note: str = ""
    shaded: bool = False


@dataclasses.dataclass(frozen=True)
class Picture:
    jpeg: bytes
    boxes: list[tuple[float, float, float, float]]  # left, top, right, bottom, from 0 to 1


@dataclasses.dataclass(frozen=True)
class Card:
    """One example in a gallery: its pictures, and facts by their headings."""

    title: str
    pictures: list[Picture]
    facts: dict[str, str]


@dataclasses.dataclass(frozen=True)
class Gallery:
    title: str
    cards: list[Card]


Section = Table | Gallery
