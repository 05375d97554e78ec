"""Pieces together the text that crawls through a row of the frame, and parts it into sentences."""

import collections
import dataclasses
import difflib
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from vitevqa_jax.ocr import regions, tracks
from vitevqa_jax.ocr.captions.blocks import SLACK_S, Block
from vitevqa_jax.ocr.tracks import Seen, Sighting, Track

_LONGEST_GAP_S, _STILL_S = 1.2, 0.8
_LEAST_RUN, _LEAST_MATCH, _LEAST_STEPS, _LEAST_LETTERS = 3, 5, 3, 12
_BREAK = "\n"
_SENTENCE = re.compile(r"\S.*?(?:(?<=[^\W\d]{2}[a-z]{2})[.!?](?= [A-Z])|[。！？]|$)", re.M)  # noqa: RUF001
_SEPARATOR = re.compile(rf"[|•●■◆★♦]|^·|·$|^([/*+#>·{tracks.UNREAD}]+|[-–—.]{{2,}})$")  # noqa: RUF001


class _Letter(NamedTuple):
    text: str
    x: float
    """It falls as the text crawls, whichever way its script runs."""
    seen: Sighting
    word: Track


@dataclasses.dataclass(eq=False)
class _Crawl:
    tape: list[list[_Letter]]
    """For each place in the text, what each frame had there."""
    rows: list[list[_Letter]]
    speeds: list[float] = dataclasses.field(default_factory=list)
    """In pixels a second."""


def split_off(sighted: Sequence[Seen], duration_s: float) -> tuple[list[Block], list[Seen]]:
    """The sentences of tickers, and the lines without their words."""
    crawls, moving, taken = list[_Crawl](), list[_Crawl](), set[int]()
    for row in _rows(sighted):
        now = row[0].seen
        moving = [
            one for one in moving if now.time_s - one.rows[-1][0].seen.time_s < _LONGEST_GAP_S
        ]
        if not any(_are_level(one.rows[-1][0].seen, now) and _add(one, row) for one in moving):
            crawls.append(_Crawl([[letter] for letter in row], [row]))
            moving.append(crawls[-1])
    sentences = list[Block]()
    for crawl in filter(_is_ticker, crawls):
        first, last = crawl.rows[0][0].seen, crawl.rows[-1][0].seen
        from_s, until_s = max(0, first.time_s - SLACK_S), min(duration_s, last.time_s + 2 * SLACK_S)
        sentences += _sentences(crawl, from_s, until_s)
        # The few letters at its ends are too short to be matched.
        during = (one for one in crawls if from_s - 1 < one.rows[0][0].seen.time_s < until_s + 1)
        parts = (one for one in during if _are_level(one.rows[0][0].seen, first))
        taken |= {id(letter.word) for one in parts for row in one.rows for letter in row}
    rest = ([member for member in line if id(member[0]) not in taken] for line in sighted)
    return sentences, list(filter(None, rest))


def _rows(sighted: Sequence[Seen]) -> Iterator[list[_Letter]]:
    """Each row of each frame, less what stands still, such as a label that a ticker passes."""
    frames = collections.defaultdict(list)
    for word, seen in (member for line in sighted for member in line):
        first, last = word.sightings[0], word.sightings[-1]
        is_still = first.text == last.text and regions.apart(first.box, last.box) < seen.height
        if not is_still or word.end_s - word.start_s < _STILL_S:
            frames[seen.frame].append((word, seen))
    for frame in sorted(frames):
        yield from map(_letters, tracks.level_rows(frames[frame], lambda member: member[1].box))


def _letters(row: Seen) -> list[_Letter]:
    is_leftwards = tracks.is_right_to_left("".join(seen.text for _, seen in row))
    letters, end = list[_Letter](), 0.0
    for word, seen in sorted(row, key=lambda member: member[1].box, reverse=is_leftwards):
        left, right = (-seen.box[2], -seen.box[0]) if is_leftwards else seen.box[::2]
        # A bullet has no track, and leaves a hole as wide spaces do.
        text = (" " if left - end < 0.4 * seen.height else _BREAK) + _SEPARATOR.sub(
            _BREAK, seen.text
        )
        step, end = (right - left) / len(text), right
        letters += (_Letter(one, left + at * step, seen, word) for at, one in enumerate(text))
    return letters[1:]


def _add(crawl: _Crawl, row: list[_Letter]) -> bool:
    """Lines a row up with the end of the tape, if it is the same text farther on."""
    skip = max(0, len(crawl.tape) - max(len(row), len(crawl.rows[-1])) - _LEAST_LETTERS)
    old, new = "".join(map(_likeliest, crawl.tape[skip:])), "".join(one.text for one in row)
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    at, to, size = max(blocks, key=lambda block: block.size)
    if size < (_LEAST_RUN if tracks.is_wide(new[-1]) else _LEAST_MATCH):
        return False
    before, now = crawl.tape[skip + at + size // 2][-1], row[to + size // 2]
    seconds = now.seen.time_s - before.seen.time_s
    if seconds <= 0 or before.x - now.x < max(0.3, seconds) * now.seen.height:
        return False
    # What both have reaches from the first run of like letters to the last, and on to an end.
    runs = [block for block in blocks if block.size >= _LEAST_RUN]
    at, to = max(0, runs[0].a - runs[0].b), max(0, runs[0].b - runs[0].a)
    more = min(len(old) - runs[-1].a, len(new) - runs[-1].b)
    until, end = runs[-1].a + more, runs[-1].b + more
    edits = Levenshtein.editops(old[at:until], new[to:end])
    if len(edits) > (until - at) / 3:
        return False
    shared, letters = crawl.tape[skip + at : skip + until], list[_Letter | None](row[to:end])
    for edit in reversed(list(edits)):
        if edit.tag == "insert":
            shared.insert(edit.src_pos, [])
        elif edit.tag == "delete":
            letters.insert(edit.dest_pos, None)
    for place, letter in zip(shared, letters, strict=True):
        place.append(letter or place[-1]._replace(text=""))
    crawl.tape[skip + at : skip + until] = filter(_likeliest, shared)
    crawl.tape += ([letter] for letter in row[end:])
    crawl.rows.append(row)
    crawl.speeds.append((before.x - now.x) / seconds)
    return True


def _likeliest(place: Sequence[_Letter]) -> str:
    """A letter was first read as it came in, and may have been cut."""
    return statistics.mode(one.text for one in place[1:] or place)


def _are_level(one: Sighting, other: Sighting) -> bool:
    return abs(one.middle - other.middle) < 0.4 * min(one.height, other.height)


def _is_ticker(crawl: _Crawl) -> bool:
    """A centred line that grows also moves its first words, but its end goes the other way."""
    first, last = crawl.rows[0], crawl.rows[-1]
    reach = itertools.accumulate((row[-1].x for row in crawl.rows), max)
    advances = sum(b - a > first[0].seen.height / 3 for a, b in itertools.pairwise(reach))
    is_longer = len(crawl.tape) >= max(_LEAST_LETTERS, min(len(first), len(last)) + 3)
    return is_longer and len(crawl.speeds) >= max(_LEAST_STEPS, 3 * advances + 1)


def _sentences(crawl: _Crawl, from_s: float, until_s: float) -> Iterator[Block]:
    speed, first_frame = statistics.median(crawl.speeds), crawl.rows[0][0].seen.frame
    band = tracks.union(letter.seen.box for row in crawl.rows for letter in row)
    way_out, way_in = (-band[2], -band[0]) if crawl.rows[0][-1].x < 0 else band[::2]
    # What turns up midway, and not for long, is a sign that was read along.
    places = [
        place
        for place in crawl.tape
        if place[_LEAST_STEPS:] or way_in - place[0].x < speed or place[0].seen.frame == first_frame
    ]
    tape = "".join(map(_likeliest, places))
    found = {one.span(): one[0].strip() for one in _SENTENCE.finditer(tape)}
    for (at, to), text in found.items():
        # One that goes round is cut off, at the video's ends, in a sentence that it has whole.
        longer = (other for other in found.values() if len(other) > len(text))
        is_cut = (at == 0 or to == len(tape)) and any(text[1:-2] in other for other in longer)
        first, middle, last = (
            x[len(x) // 2] for x in (places[at], places[(at + to) // 2], places[to - 1])
        )
        start_s = max(from_s, first.seen.time_s - (way_in - first.x) / speed)
        end_s = min(until_s, last.seen.time_s + (last.x - way_out) / speed)
        best = dataclasses.replace(middle.seen, text=text, box=band)
        words = list({id(one[-1].word): one[-1].word for one in places[at:to]}.values())
        line = tracks.line_of(words, [best])
        line = dataclasses.replace(line, text=text, start_s=start_s, end_s=end_s)
        if not is_cut and re.search(r"\w", text):
            yield Block((line,), start_s, end_s, is_still=False)
