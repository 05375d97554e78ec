"""A video's lines in time and reading order, and those of them that a question mentions."""

import bisect
import collections
import dataclasses
import re
from collections.abc import Sequence

from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span, Word
from vitevqa_jax.ask.zero_shot.scenes import Scene, Timeline

MOST_WORDS = 300
_SAME = 0.8


@dataclasses.dataclass(frozen=True, eq=False)
class Line:
    span: Span
    scene: Scene
    """In which it comes."""


def lines_of(timeline: Timeline) -> list[Line]:
    """A scene adds only what has changed since the one before."""
    found, seen, before = [], set[Span](), set[str]()
    for scene in timeline.scenes:
        texts = {span: spans.identity(span.text) for span in scene.lines}
        new = (span for span, text in texts.items() if text and text not in before)
        found += [Line(span, scene) for span in new if span not in seen]
        seen, before = seen | texts.keys(), set(texts.values())
    return found


def is_same(key: str, word: str) -> bool:
    """Allows for the OCR's slips and lost spaces, but never takes one number for another."""
    word = spans.identity(word)
    if len(key) < 4 or re.search(r"\d", key):
        return key == word
    return key in word or spans.likeness(key, word) >= _SAME


def mentions(keys: Sequence[str], lines: Sequence[Line]) -> dict[Line, float]:
    """How much of a question each line has, from 0 to 1. A word in many lines counts for less."""
    held = {
        line: [key for key in keys if any(is_same(key, word) for word in line.span.text.split())]
        for line in lines
    }
    counts = collections.Counter(key for found in held.values() for key in found)
    totals = {line: sum(counts[key] ** -0.5 for key in found) for line, found in held.items()}
    return {line: total / max(1.0, *totals.values()) for line, total in totals.items() if total}


def excerpt(lines: Sequence[Line], worth: Sequence[float]) -> list[Line]:
    """Up to MOST_WORDS words: the worthiest lines with their neighbours, in their own order."""
    around = []
    for at in range(len(lines)):
        near = range(max(0, at - 8), min(len(lines), at + 9))
        around.append(max(worth[other] * 0.9 ** abs(other - at) for other in near))
    kept, words = [], 0
    for at in sorted(range(len(lines)), key=lambda at: -around[at]):
        if words < MOST_WORDS:
            kept.append(at)
            words += len(lines[at].span.words)
    return [lines[at] for at in sorted(kept)]


class Passage:
    """Lines as one text for a reader: a scene is a sentence, and semicolons part its lines."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.text, self._starts = "", list[int]()
        self._words: list[tuple[Word, Line]] = []
        self._scene_ends: dict[Scene, int] = {}
        for before, line in zip([None, *lines], lines, strict=False):
            gap = _between(before, line) if before else ""
            for word in line.span.words:
                self._starts.append(len(self.text) + len(gap))
                self._words.append((word, line))
                self.text, gap = self.text + gap + word.track.text, " "
            self._scene_ends[line.scene] = len(self.text)

    def at(self, start: int, end: int) -> tuple[Span, Line]:
        """What these characters say, up to the end of their scene, and their first line."""
        first = bisect.bisect_right(self._starts, start) - 1
        end = min(end, self._scene_ends[self._words[first][1].scene])
        words = self._words[first : max(first + 1, bisect.bisect_left(self._starts, end))]
        text = self.text[start:end].replace(";", "")
        return Span(text, tuple(word for word, _ in words)), words[0][1]


def _between(before: Line, line: Line) -> str:
    if before.scene != line.scene:
        return " " if before.span.text[-1] in ".?!" else ". "
    ends = {before.span.words[-1], line.span.words[0]}
    return " " if any(ends <= set(one.words) for one in line.scene.paragraphs) else "; "
