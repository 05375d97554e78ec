"""Finds a question's words in a scene, and how well each word fits the place that it asks about."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from videotext.compat.rules import colours, intent, values
from videotext.compat.rules.intent import Intent
from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span, Word
from vitevqa_jax.ask.zero_shot.scenes import Scene

_ALIKE = 0.8

_STEPS = {"below": (1, 1), "above": (1, -1), "right": (0, 1), "left": (0, -1)}  # axis and sign
_MARKER = re.compile(r"[\W_]+|\(?\d{1,2}[.)]|\(?[a-zA-Z]\)")


def is_same(keyword: str, text: str) -> bool:
    """Allows for a misread letter or another ending, though not in a number or a short word."""
    keyword, text = spans.bare(keyword), spans.bare(text)
    if len(keyword) < 4 or any(letter.isdigit() for letter in keyword):
        return bool(keyword) and keyword == text
    is_run_together = text.startswith(keyword) or text.endswith(keyword)
    return is_run_together or (keyword[0] == text[:1] and spans.likeness(keyword, text) >= _ALIKE)


def mentioned(text: str, words: Iterable[Word]) -> dict[Word, str]:
    """The words that the text mentions, each with the keyword that does so."""
    keywords = intent.keywords(text)
    return {word: key for word in words for key in keywords if is_same(key, word.track.text)}


def find_mention(phrase: str, scenes: Sequence[Scene]) -> list[tuple[Scene, Span]]:
    """Every scene that shows what the phrase quotes or names, with the words that do."""
    quotes = intent.quoted(phrase)
    wanted = quotes[0] if quotes else " ".join(intent.keywords(phrase))
    found = []
    for scene in scenes:
        alike, span = max(
            (spans.closest(text, scene.blocks) for text in (wanted, phrase)), key=lambda one: one[0]
        )
        if span and alike >= (0.95 if re.search(r"\d", wanted) else _ALIKE):
            found.append((1 + alike, scene, span))
        elif not quotes and (named := mentioned(wanted, scene.words)):
            share = len(set(named.values())) / len(wanted.split())
            line = max(scene.lines, key=lambda line: sum(word in named for word in line.words))
            if share >= 0.5:
                found.append((share, scene, Span.of(w for w in line.words if w in named)))
    best = max((score for score, *_ in found), default=0)
    return [(scene, span) for score, scene, span in found if score > best - 0.05]


def pointed_at(intent: Intent, scene: Scene) -> Span | None:
    """The text that the layout alone singles out, such as the second line or what is under X."""
    if intent.item:
        return item(scene, *intent.item)
    relation = intent.in_space or intent.in_time
    if not relation or not scene.lines or relation.name == "while":
        return None
    if found := find_mention(relation.reference, [scene]):
        anchor = found[0][1]
    elif intent.in_space and re.search(r"\b(?:title|heading|headline)\b", relation.reference):
        anchor = title(scene) or scene.lines[0]
    elif intent.in_space and (value := values.asked_for(f"what is {relation.reference}")):
        if not (shown := [one for line in scene.lines for one in line.find(value)]):
            return None
        anchor = max(shown, key=lambda one: one.height)
    else:
        return None
    span = neighbour(scene, anchor, relation.name)
    if span and intent.unit:
        at = -1 if relation.name in ("before", "left") else 0
        span = Span.of([span.words[at]])
        return Span(span.text[at], span.words) if intent.unit == "letter" else span
    return span


def neighbour(scene: Scene, anchor: Span, side: str, in_line: bool = False) -> Span | None:
    """The nearest text on that side. "after" and "before" go by reading order."""
    sides = {"after": ("right", "below"), "before": ("left", "above"), "beside": ("right", "left")}
    if side in sides:
        found = (neighbour(scene, anchor, one, in_line) for one in sides[side])
        return next(filter(None, found), None)
    axis, sign = _STEPS[side]
    others = []
    for line in scene.lines:
        places = [at for at, word in enumerate(line.words) if word in anchor.words]
        if not places:
            others.append(line)
        elif axis == 0:
            rest = line.words[places[-1] + 1 :] if sign > 0 else line.words[: places[0]]
            if spans.bare(Span.of(rest).text):
                return Span.of(rest)
    if in_line:
        return None
    ahead = [
        line
        for line in others
        if sign * (spans.centre(line.box)[axis] - spans.centre(anchor.box)[axis]) > 0
        and spans.are_level(line, anchor) == (axis == 0)
        and spans.bare(line.text)
    ]
    return min(ahead, key=lambda line: _gap(line, anchor, 3.0 if axis else 1.0), default=None)


def items(scene: Scene) -> list[Span]:
    """A list's entries: the most lines that share a left edge and a size, less a title."""
    lines = [line for line in scene.lines if spans.bare(line.text)]
    marked = [line for line in lines if re.match(r"[•·●▪■*>–-]|\d{1,2}[.)] ", line.text)]  # noqa: RUF001

    def column(first: Span) -> list[Span]:
        return [
            line
            for line in lines
            if abs(line.box[0] - first.box[0]) < 1.2 * first.height
            and 0.72 < line.height / first.height < 1.38
        ]

    if len(marked) > 1:
        edge = min(line.box[0] - 0.25 * line.height for line in marked)
        outer = [
            line for line in lines[1:] if line.box[0] < edge and line.height > marked[0].height
        ]
        if len(outer) > 2:  # The marked lines are a list within another, whose marks were not read.
            lines, marked = outer, []
    entries = marked if len(marked) > 1 else max(map(column, lines), key=len, default=[])
    if len(marked) < 2 and len(entries) > 2 and entries[0] is lines[0]:
        tallest = max(line.height for line in entries[1:])
        if entries[0].height > 1.1 * tallest or entries[0].text.endswith(":"):
            entries = entries[1:]
    return [_unmarked(line) for line in entries] if len(entries) > 1 else []


def item(scene: Scene, kind: str, index: int) -> Span | None:
    """The scene's list item, line, word or letter (`kind`) at `index`, if it has one."""
    main = max(scene.blocks, key=lambda block: block.height * len(block.text) ** 0.5, default=None)
    if main is None:
        return None
    if kind == "item":
        parts = items(scene)
    elif kind == "line":
        parts = [Span.joining(row) for row in spans.rows_of(scene.lines)]
    elif kind == "word":
        parts = list(main.find(re.compile(r"\S*\w\S*")))
    else:
        parts = list(main.find(re.compile(r"\w")))
    return parts[index] if -len(parts) <= index < len(parts) else None


def title(scene: Scene) -> Span | None:
    """The largest text, of which a short logo has to be far the largest."""
    headings = spans.blocks_of(scene.lines, 1.25)
    return max(headings, key=lambda one: one.height * min(len(one.text), 12) ** 0.3, default=None)


def fits(intent: Intent, scene: Scene, picture: Image.Image) -> dict[Word, float]:
    """For each word a log-probability: 0 for the best placed, and more for the right colour."""
    named = {} if intent.size else mentioned(intent.request, scene.words)
    anchors = {line: len({named[w] for w in line.words if w in named}) for line in scene.lines}

    # A value belongs to the name that it is nearest to, which the model is poor at seeing.
    pull = 2.5 if intent.value and any(not key.islower() for key in named.values()) else 0.7

    def fit(line: Span) -> float:
        nearness = (
            keys - math.log1p(_gap(line, anchor, 0.3) / anchor.height + (line is not anchor))
            for anchor, keys in anchors.items()
            if keys
        )
        score = pull * max(nearness, default=0.0) + 3.0 * intent.size * math.log(line.height)
        if intent.direction is None:
            return score
        x, y = 2 * np.divide(spans.centre(line.box), picture.size) - 1
        across, down = intent.direction
        return score + 4.0 * (across * x + down * y if across or down else -math.hypot(x, y))

    def has_colour(word: Word) -> bool:
        ink, ground = colours.ink_and_ground(picture, word.sighting.box)
        return intent.colour == (ink if intent.colours_ink else ground)

    placed = {line: fit(line) for line in scene.lines}
    best = max(placed.values(), default=0.0)
    return {
        word: score - best + (5.0 if intent.colour and has_colour(word) else 0.0)
        for line, score in placed.items()
        for word in line.words
    }


def _gap(one: Span, other: Span, across: float) -> float:
    """The distance between two boxes, with a gap along x counted `across` times."""
    x, y = (max(0.0, -spans.overlap(one.box, other.box, axis)) for axis in (0, 1))
    off_level = abs(spans.centre(one.box)[1] - spans.centre(other.box)[1])
    return across * x + y + off_level


def _unmarked(line: Span) -> Span:
    has_marker = len(line.words) > 1 and _MARKER.fullmatch(line.words[0].track.text)
    return Span.of(line.words[1:]) if has_marker else line
