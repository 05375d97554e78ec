"""Every run of words that might answer a question, and facts about each for the ranker."""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span
from vitevqa_jax.ask.zero_shot import transcript
from vitevqa_jax.ask.zero_shot.cues import Asked
from vitevqa_jax.ask.zero_shot.ranking import Facts
from vitevqa_jax.ask.zero_shot.scenes import Timeline
from vitevqa_jax.ask.zero_shot.transcript import Line

_LONGEST_PART = 5
# Parts of a word that lost its spaces, such as "Gate:20" and "080mph".
_PIECES = re.compile(r"[^\s:=|/()]+"), re.compile(r"[1-9]\d*(?=[^\W\d]{2})|(?<=\d)[^\W\d]{2,}")


@dataclasses.dataclass(frozen=True, eq=False)
class Candidate:
    span: Span
    line: Line
    facts: Facts


def candidates(
    asked: Asked,
    timeline: Timeline,
    lines: Sequence[Line],
    mentioned: Mapping[Line, float],
    more: Sequence[tuple[Span, Line]] = (),
) -> list[Candidate]:
    """The parts of each line, its paragraph and its block, and any `more` that a reader found."""
    of_line = {
        line: _of_line(asked, timeline, line) | _of_mentions(asked, line, lines, mentioned)
        for line in lines
    }
    found = dict.fromkeys([*((span, line) for line in lines for span in _spans(line)), *more])
    return [
        Candidate(span, line, of_line[line] | _of_span(asked, span, line))
        for span, line in found
        if spans.bare(span.text)
    ]


def _spans(line: Line) -> Iterator[Span]:
    yield line.span
    yield from line.span.parts(_LONGEST_PART)
    for piece in _PIECES:
        yield from line.span.find(piece)
    for whole in (*line.scene.paragraphs, *line.scene.blocks):
        if whole.words[0] == line.span.words[0] and len(whole.words) <= 4 * _LONGEST_PART:
            yield whole


def of_text(asked: Asked, text: str) -> Facts:
    """What can be told from a candidate's words alone."""
    words = [word for word in text.split() if spans.bare(word)] or [""]
    echo = np.mean([any(transcript.is_same(key, word) for key in asked.keys) for word in words])
    digits = np.mean([letter.isdigit() for letter in spans.bare(text) or " "])
    return {
        "words": math.log(len(words)),
        "words, if all is asked for": asked("whole") * math.log(len(words)),
        "under three letters": (1 - digits) * (len(spans.bare(text)) < 3),
        "digits": digits,
        "digits, if a number is asked for": asked("number") * digits,
        "echoes the question": (1 - asked("choice")) * echo,
        "only echoes the question": (1 - asked("choice")) * (echo == 1),
        "is a choice that it offers": asked("choice") * (echo == 1),
    }


def _of_span(asked: Asked, span: Span, line: Line) -> Facts:
    words, own = span.text.split(), line.span.text.split()
    is_paragraph = any(span == one for one in line.scene.paragraphs)
    return of_text(asked, span.text) | {
        "starts its line": words[0] == own[0],
        "ends its line": words[-1] == own[-1],
        "is a line": span == line.span,
        "is a paragraph": is_paragraph,
        "is whole, if all is asked for": asked("whole") * (is_paragraph or span == line.span),
        "has several lines": len(span.words) > len(line.span.words),
        "is part of a word": len(span.text) < len(Span.of(span.words).text),
        "the OCR's confidence": span.confidence,
    }


def _of_line(asked: Asked, timeline: Timeline, line: Line) -> Facts:
    reading, span = timeline.reading, line.span
    duration_s = max(reading.duration_s, 1e-3)
    start = max(word.track.start_s for word in span.words) / duration_s
    end = min(word.track.end_s for word in span.words) / duration_s
    x, y = np.divide(spans.centre(span.box), (reading.width, reading.height)) - 0.5
    size = math.log(span.height / max(one.height for one in line.scene.lines))
    is_timed = max(map(asked, ("early", "late", "before", "after")))
    return {
        "size in its scene": size,
        "size, if a title is asked for": asked("title") * size,
        "size in the frame": math.log(span.height / reading.height),
        "time on show": math.log(max(end - start, 0) + 0.02),
        "stays, if a time is named": is_timed * all(map(timeline.is_constant, span.words)),
        "toward the end that is named": (asked("late") - asked("early")) * (start - 0.5),
        "at the end that is named": asked("early") * math.exp(-15 * start)
        + asked("late") * math.exp(-15 * max(1 - end, 0)),
        "toward before or after": (asked("after") - asked("before")) * (start - 0.5),
        "toward the side that is named": (asked("right") - asked("left")) * x
        + (asked("down") - asked("up")) * y,
    }


def _of_mentions(
    asked: Asked, line: Line, lines: Sequence[Line], mentioned: Mapping[Line, float]
) -> Facts:
    """How the line stands to those that the question mentions, each by how much it does."""
    onward, span = int(asked("after") - asked("before")), line.span
    facts = {"is mentioned": mentioned.get(line, 0.0)}
    for other, weight in mentioned.items():
        if other is line:
            continue
        together = line.scene.shows(other.span) or other.scene.shows(span)
        gaps = [max(0.0, -spans.overlap(span.box, other.span.box, axis)) for axis in (0, 1)]
        near = math.exp(-math.hypot(*gaps) / (2 * other.span.height))
        steps = onward * (lines.index(line) - lines.index(other))
        follows = onward * (span.start_s - other.span.start_s) > 0.1
        x, y = np.sign(np.subtract(spans.centre(span.box), spans.centre(other.span.box)))
        side = (asked("right") - asked("left")) * x + (asked("down") - asked("up")) * y
        for name, fact in {
            "shows with a mention": together,
            "is near a mention": together * near,
            "is level with a mention": together * spans.are_level(span, other.span),
            "is on the named side of a mention": together * near * (side > 0),
            "is next after or before a mention": (steps > 0) * 0.7 ** abs(steps),
            "takes a mention's place": follows * near * 0.95 ** abs(steps),
        }.items():
            facts[name] = max(facts.get(name, 0.0), weight * fact)
    return facts
