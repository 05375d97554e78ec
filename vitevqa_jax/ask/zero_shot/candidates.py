"""Every run of words that might answer a question, and facts about each for the ranker."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from vitevqa_jax.ask.zero_shot import transcript, words
from vitevqa_jax.ask.zero_shot.cues import Asked
from vitevqa_jax.ask.zero_shot.ranking import Facts
from vitevqa_jax.ask.zero_shot.transcript import Line
from vitevqa_jax.ocr import Reading

_LONGEST_PART, _LONGEST_PARAGRAPH = 5, 20
# Parts of a word that lost its spaces, such as "Gate:20" and "080mph".
_PIECES = r"[^\s:=|/()]+", r"[1-9]\d*(?=[^\W\d]{2})|(?<=\d)[^\W\d]{2,}"


@dataclasses.dataclass(frozen=True, eq=False)
class Candidate:
    text: str
    line: Line
    facts: Facts


def candidates(
    asked: Asked,
    reading: Reading,
    lines: Sequence[Line],
    mentioned: Mapping[Line, float],
    picked: Mapping[tuple[str, Line], Facts],
) -> list[Candidate]:
    """The parts and the paragraph of each line on the screen, and those that a model `picked`."""
    found = {(text, line): facts for line in lines for text, facts in _spans(asked, line, lines)}
    of_line = {
        line: _of_line(asked, reading, line, lines) | _of_mentions(asked, line, lines, mentioned)
        for line in lines
    }
    by_text = {words.bare(text): facts for (text, _), facts in reversed([*picked.items()])}
    return [
        Candidate(text, line, of_line[line] | facts | of_text(asked, text) | by_text.get(key, {}))
        for (text, line), facts in (dict.fromkeys(picked, Facts()) | found).items()
        if (key := words.bare(text))
    ]


def _spans(asked: Asked, line: Line, lines: Sequence[Line]) -> Iterator[tuple[str, Facts]]:
    own, whole = line.text.split(), {"is whole, if all is asked for": asked("whole")}
    if line.is_shown:
        for piece in (piece for form in _PIECES for piece in re.findall(form, line.text)):
            yield piece, {"is part of a word": True}
    for start, end in itertools.combinations(range(len(own) + 1), 2):
        if end - start <= _LONGEST_PART and words.bare(own[start]) and words.bare(own[end - 1]):
            edges = {"starts its line": start == 0, "ends its line": end == len(own)}
            yield " ".join(own[start:end]), edges if line.is_shown else {}
    if line.is_shown:
        yield line.text, whole | {"starts its line": True, "ends its line": True, "is a line": True}
        text = line.text
        for before, after in itertools.pairwise(lines[lines.index(line) :]):
            if after.caption is not line.caption or len(text.split()) > _LONGEST_PARAGRAPH:
                break
            text += f" {after.text}"
            yield text, whole | {"is a paragraph": after.continues(before), "has several lines": 1}


def of_text(asked: Asked, text: str) -> Facts:
    """What can be told from a candidate's words alone."""
    stems, bare = words.stems(text) or [""], words.bare(text)
    echo = sum(words.holds(" ".join(asked.keys), stem) for stem in stems) / len(stems)
    digits = sum(map(str.isdigit, bare)) / max(1, len(bare))
    length = math.log(max(1, len(text.split())))
    return {
        "words": length,
        "words, if all is asked for": asked("whole") * length,
        "under three letters": (1 - digits) * (len(bare) < 3),
        "digits": digits,
        "digits, if a number is asked for": asked("number") * digits,
        "echoes the question": (1 - asked("choice")) * echo,
        "only echoes the question": (1 - asked("choice")) * (echo == 1),
        "is a choice that it offers": asked("choice") * (echo == 1),
    }


def _of_line(asked: Asked, reading: Reading, line: Line, lines: Sequence[Line]) -> Facts:
    if not line.is_shown:
        return {"is said": True, "is said, if speech is asked for": asked("said")}
    start, end = np.divide((line.track.start_s, line.end_s), max(reading.duration_s, 1e-3))
    x, y = np.reshape(line.track.box, (2, 2)).mean(0) / (reading.width, reading.height) - 0.5
    beside = [one.height for one in lines if one.shows_at(line.time_s)]
    size = math.log(line.height / max([line.height, *beside]))
    is_timed = max(map(asked, ("early", "late", "before", "after")))
    return {
        "the OCR's doubt": 1 - line.track.confidence,
        "size in its scene": size,
        "size, if a title is asked for": asked("title") * size,
        "size in the frame": math.log(20 * line.height / reading.height),
        "time on show": math.log(max(end - start, 0) + 0.02),
        "stays, if a time is named": is_timed * (end - start > 0.9),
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
    onward, own, lines = (
        int(asked("after") - asked("before")),
        line.track,
        [x for x in lines if x.channel == line.channel],
    )
    facts = {"is mentioned": mentioned.get(line, 0.0)}
    for other in (one for one in lines if one in mentioned and one is not line):
        together = other.shows_at(line.time_s) or line.shows_at(other.time_s)
        across, down = transcript.gaps(line.box_at(line.time_s), other.box_at(line.time_s))
        near = line.is_shown * math.exp(
            -math.hypot(max(across, 0), max(down, 0)) / (2 * other.height)
        )
        steps = lines.index(line) - lines.index(other)
        follows = onward * (own.start_s - other.track.start_s) > 0.1
        for name, fact in {
            "shows with a mention": together,
            "is near a mention": together * near,
            "is level with a mention": together * (down < -min(line.height, other.height) / 2),
            "is said near a mention": (not line.is_shown) * 0.5 ** abs(steps),
            "is next after or before a mention": (onward * steps > 0) * 0.7 ** abs(steps),
            "takes a mention's place": follows * near * 0.95 ** abs(steps),
        }.items():
            facts[name] = max(facts.get(name, 0.0), mentioned[other] * fact)
    return facts
