"""Mends the lines that have words in common, as a subtitle does with a sign that crosses it."""

import collections
import dataclasses
import statistics
from collections.abc import Sequence

from vitevqa_jax.ocr.tracks import Track, clarity, union

SLACK_S = 0.45
"""Times this close may be one moment, since the reader does not look at every frame."""
BRIEFEST_S = 0.15
"""What shows for less is a passing misreading."""

Holders = dict[int, list[Track]]
"""The lines that each word is in, by its `id`."""


def untangled(lines: Sequence[Track]) -> list[Track]:
    """Each line with only its own words, spellings and times."""
    holders = _holders(lines)
    lines = [_less_strays(line, holders) for line in lines if not _is_glitch(line, holders)]
    holders = _holders(lines)
    return [_with_own_words(line, holders) for line in lines]


def _holders(lines: Sequence[Track]) -> Holders:
    holders = collections.defaultdict(list)
    for line in lines:
        for word in line.words:
            holders[id(word)].append(line)
    return holders


def _is_glitch(line: Track, holders: Holders) -> bool:
    """Whether it is a longer-lasting line, misread for a moment."""
    amid = [
        word
        for word in line.words
        if (word.start_s < line.start_s or len(line.words) > 2)
        and line.end_s < word.end_s
        and any(other.end_s - other.start_s > SLACK_S for other in holders[id(word)])
    ]
    return line.end_s - line.start_s <= SLACK_S and 2 * len(amid) >= len(line.words)


def _less_strays(line: Track, holders: Holders) -> Track:
    """Less a first or last word that has a line and a life of its own, and was once read along."""
    for at, rest in ((0, line.words[1:]), (-1, line.words[:-1])):
        word = line.words[at]
        if not rest or len(holders[id(word)]) < 2:
            continue
        start_s, end_s = max(one.start_s for one in rest), min(one.end_s for one in rest)
        places = {(seen.frame, seen.line) for seen in word.sightings}
        was_apart = any(
            line.start_s <= seen.time_s <= line.end_s and (seen.frame, seen.line) not in places
            for seen in rest[at].sightings
        )
        if was_apart and max(start_s - word.start_s, word.end_s - end_s) > SLACK_S:
            text, box = " ".join(one.text for one in rest), union(one.box for one in rest)
            seen = dataclasses.replace(line.best, text=text, box=box)
            line = dataclasses.replace(line, start_s=start_s, end_s=end_s, sightings=(seen,))
            return dataclasses.replace(line, text=text, box=box, words=rest)
    return line


def _with_own_words(line: Track, holders: Holders) -> Track:
    """A word that was tracked from one line into another has one spelling, and both their times."""
    is_own = [len(holders[id(word)]) == 1 for word in line.words]
    seen = max(line.sightings, key=clarity).text.split(" ")
    if len(seen) == len(line.words):
        spellings = zip(line.words, seen, is_own, strict=True)
        text = " ".join(word.text if own else here for word, here, own in spellings)
        line = dataclasses.replace(line, text=text)
    if words := [word for word, own in zip(line.words, is_own, strict=True) if own]:
        # Most words decide, since one may be hidden for a while. But a line may come word by word.
        start_s = min(words[0].start_s, statistics.median_high(word.start_s for word in words))
        end_s = statistics.median_high(word.end_s for word in words)
        line = dataclasses.replace(line, start_s=start_s, end_s=end_s)
    return line
