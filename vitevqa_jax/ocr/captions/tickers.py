"""Pieces together the text that crawls through a row of the frame, and parts it into sentences."""

import dataclasses
import difflib
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vitevqa_jax.ocr import tracks
from vitevqa_jax.ocr.captions.blocks import Block
from vitevqa_jax.ocr.captions.states import SLACK_S, State
from vitevqa_jax.ocr.tracks import Track

_LONGEST_GAP_S = 1.2
_LEAST_MATCH, _LEAST_STEPS, _LEAST_LETTERS = 5, 3, 12
_BREAK = "\n"
_SENTENCE = re.compile(r"\S.*?(?:(?<=[^\W\d]{2}[a-z]{2})[.!?](?= [A-Z])|[。！？]|$)", re.M)  # noqa: RUF001
_SEPARATOR = re.compile(rf"[|•●■◆★♦]|^([/*+#>·{tracks.UNREAD}]+|[-–—.]{{2,}})$")  # noqa: RUF001


class _Letter(NamedTuple):
    text: str
    x: float
    """It falls as the text crawls, whichever way its script runs."""
    state: State
    word: Track


@dataclasses.dataclass(eq=False)
class _Crawl:
    tape: list[_Letter]
    states: list[State]
    speeds: list[float] = dataclasses.field(default_factory=list)
    """In pixels a second."""


def split_off(states: Sequence[State], duration_s: float) -> tuple[list[Block], list[State]]:
    """The sentences of tickers, and the states that are no part of one."""
    sentences, rest = list[Block](), list(states)
    for crawl in filter(_is_ticker, _crawls(_rows(_crawls([one] for one in states)))):
        start_s, end_s = crawl.states[0].start_s - SLACK_S, crawl.states[-1].end_s + SLACK_S
        sentences += _sentences(crawl, max(0, start_s), min(duration_s, end_s))
        # The few letters at its ends are too short to be matched.
        during = (one for one in rest if start_s - 1 < one.start_s < end_s + 1)
        ends = (one for one in during if one.seconds < SLACK_S and _are_level(one, crawl.states[0]))
        taken = {*crawl.states, *ends}
        rest = [one for one in rest if one not in taken]
    return sentences, rest


def _rows(crawls: Sequence[_Crawl]) -> Iterator[list[State]]:
    """The detector parts a ticker at its wider gaps, in some frames and not in others."""
    moving = [one for crawl in crawls if crawl.speeds for one in crawl.states]
    moving.sort(key=lambda one: (one.seen.frame, _letters([one])[0].x))
    for _, together in itertools.groupby(moving, lambda one: one.seen.frame):
        left = list(together)
        while left:
            yield (row := [one for one in left if _are_level(one, left[0])])
            left = [one for one in left if one not in row]


def _crawls(rows: Iterator[list[State]]) -> list[_Crawl]:
    crawls, moving = list[_Crawl](), list[_Crawl]()
    for row in rows:
        now_s, letters = row[0].seen.time_s, _letters(row)
        moving = [one for one in moving if now_s - one.states[-1].seen.time_s < _LONGEST_GAP_S]
        for crawl in moving:
            if _are_level(crawl.states[-1], row[0]) and _splice(crawl, letters):
                crawl.states += row
                break
        else:
            crawls.append(_Crawl(letters, list(row)))
            moving.append(crawls[-1])
    return crawls


def _splice(crawl: _Crawl, new: list[_Letter]) -> bool:
    """Joins the readings amid what they share, far from the letters that an edge has cut."""
    skip = max(0, len(crawl.tape) - max(len(new), len(crawl.states[-1].seen.text)) - _LEAST_LETTERS)
    old, read = ([one.text for one in letters] for letters in (crawl.tape[skip:], new))
    at, to, size = difflib.SequenceMatcher(None, old, read, autojunk=False).find_longest_match()
    if size < (3 if tracks.is_wide(new[to].text) else _LEAST_MATCH):
        return False
    at, to = skip + at + size // 2, to + size // 2
    before, now = crawl.tape[at], new[to]
    seconds = now.state.seen.time_s - before.state.seen.time_s
    if seconds <= 0 or before.x - now.x < max(0.3, seconds) * now.state.height:
        return False
    crawl.speeds.append((before.x - now.x) / seconds)
    if len(new) - to >= len(crawl.tape) - at:
        crawl.tape[at:] = new[to:]
    return True


def _letters(row: Sequence[State]) -> list[_Letter]:
    letters: list[_Letter] = []
    for state in row:
        is_leftwards, position = tracks.is_right_to_left(state.seen.text), None
        for word, seen in zip(state.words, state.parts, strict=True):
            left, right = (-seen.box[2], -seen.box[0]) if is_leftwards else seen.box[::2]
            # A bullet has no track, but its position is missing.
            is_near = letters and left - letters[-1].x < 0.8 * state.height
            is_next = seen.position - 1 == position or (seen.position == 0 and is_near)
            text = (word if seen in state.parts[1:-1] else seen).text
            text = (" " if is_next else _BREAK) + _SEPARATOR.sub(_BREAK, text)
            step, position = (right - left) / len(text), seen.position
            letters += (_Letter(c, left + n * step, state, word) for n, c in enumerate(text))
    return letters[1:]


def _are_level(one: State, other: State) -> bool:
    return abs(one.middle - other.middle) < 0.4 * min(one.height, other.height)


def _is_ticker(crawl: _Crawl) -> bool:
    """A centred line that grows also moves its first words, but its end goes the other way."""
    first, last = (_letters([state]) for state in (crawl.states[0], crawl.states[-1]))
    return (
        len(crawl.speeds) >= _LEAST_STEPS
        and len(crawl.tape) >= max(_LEAST_LETTERS, min(len(first), len(last)) + 3)
        and (last[-1].x < first[-1].x + first[0].state.height or len(crawl.tape) > len(last) + 3)
    )


def _sentences(crawl: _Crawl, from_s: float, until_s: float) -> Iterator[Block]:
    speed, tape = statistics.median(crawl.speeds), "".join(one.text for one in crawl.tape)
    band = tracks.union(state.seen.box for state in crawl.states)
    way_out, way_in = (-band[2], -band[0]) if crawl.tape[-1].x < 0 else band[::2]
    found = {one.span(): one[0].strip() for one in _SENTENCE.finditer(tape)}
    for (at, to), text in found.items():
        # One that goes round is cut off, at the video's ends, in a sentence that it has whole.
        longer = (other for other in found.values() if len(other) > len(text))
        is_cut = (at == 0 or to == len(tape)) and any(text[1:-2] in other for other in longer)
        first, last = crawl.tape[at], crawl.tape[to - 1]
        start_s = max(from_s, first.state.seen.time_s - (way_in - first.x) / speed)
        end_s = min(until_s, last.state.seen.time_s + (last.x - way_out) / speed)
        best = min(crawl.states, key=lambda state: abs(2 * state.seen.time_s - start_s - end_s))
        words = list({id(one.word): one.word for one in crawl.tape[at:to]}.values())
        line = tracks.line_of(words, [dataclasses.replace(best.seen, text=text, box=band)])
        line = dataclasses.replace(line, text=text, start_s=start_s, end_s=end_s)
        if not is_cut and re.search(r"\w", text):
            yield Block((line,), start_s, end_s, is_still=False)
