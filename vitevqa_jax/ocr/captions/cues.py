"""Joins blocks into subtitles and slides, and sets aside logos and scraps."""

import collections
import dataclasses
import itertools
import re

from rapidfuzz import fuzz

from vitevqa_jax.ocr import regions
from vitevqa_jax.ocr.captions.blocks import BRIEFEST_S, SLACK_S, Block, groups, paragraphs, together
from vitevqa_jax.ocr.tracks import Reading, start_of

Blocks = list[Block]

_LOGO_LETTERS, _LOGO_S = 30, 30
_NEIGHBOURS = 30
_SURE, _CLEAR = 0.9, 0.98
_PHRASE, _LEGIBLE_S = 10, 0.7


def cues_of(lines: Blocks, tickers: Blocks, reading: Reading) -> tuple[Blocks, Blocks]:
    """The cues, in order of appearance, and the background."""
    logos = _logos(lines + tickers, reading)
    blocks = paragraphs(line for line in lines if line not in logos)
    scraps = {one for one in blocks if one.seconds < min(BRIEFEST_S, reading.duration_s / 2)}
    still = [block for block in blocks if block.is_still and block not in scraps]
    subtitles = _subtitles(still)
    cues = _joined(still, subtitles) + [block for block in blocks if not block.is_still]
    if subtitles or tickers:
        said = {id(line) for block in subtitles for line in block.lines}
        scraps |= {cue for cue in cues if said.isdisjoint(map(id, cue.lines)) and _is_scrap(cue)}
    cues = _in_turn([cue for cue in cues if cue not in scraps])
    return sorted(cues + tickers, key=start_of), [*paragraphs(logos), *scraps]


def _is_telling(block: Block) -> bool:
    """Whether it is no passing misreading, clock or score."""
    return block.letters > 2 and block.seconds > SLACK_S and block.confidence > _SURE


def _logos(lines: Blocks, reading: Reading) -> set[Block]:
    """What stays all through a video while other text comes and goes. Its digits may change."""
    logos, duration_s = set[Block](), reading.duration_s
    for line, quarter in itertools.product(lines, (1, 2, 3)):
        is_there = line.start_s <= duration_s * quarter / 4 <= line.end_s
        if is_there and line.is_still and line not in logos:
            same = [other for other in lines if _is_same_logo(line, other)] or [line]
            missing_s = max(Block.of(same).start_s, duration_s - Block.of(same).end_s)
            is_throughout = missing_s < 0.1 + 0.02 * duration_s
            least_s = duration_s / 2 if is_throughout else max(_LOGO_S, 0.75 * duration_s)
            logos.update(same if sum(one.seconds for one in same) > least_s else ())
    others = [one for one in lines if one not in logos and _is_telling(one)]
    if not any(one.end_s < duration_s - BRIEFEST_S for one in others):
        # A clip may have a single subtitle.
        high = {one for one in logos if one.box[3] < 0.25 * reading.height}
        is_low = all(one.box[1] > 0.65 * reading.height for one in {*lines} - high)
        return {one for one in high if is_low and len(high) < len(lines) and one.letters < _PHRASE}
    most = max(_LOGO_LETTERS, sum(one.letters for one in others))  # A page of text is no logo.
    stacks = groups(logos, lambda one, other: -0.5 < one.rows_from(other) < 1)
    return logos.difference(
        *(one for one in stacks if len(one) > 1 and Block.of(one).letters > most)
    )


def _is_same_logo(one: Block, other: Block) -> bool:
    if other.is_rolled or regions.overlap(one.box, other.box) <= regions.area(other.box) / 2:
        return False
    return fuzz.ratio(*(re.sub(r"\d", "0", block.text) for block in (one, other))) >= 75


def _subtitles(blocks: Blocks) -> set[Block]:
    """Those that follow each other in one place, and mostly go by themselves."""
    pairs = together(filter(_is_telling, blocks))
    ending = ((a, b) for a, b in pairs if abs(a.end_s - b.end_s) < BRIEFEST_S < a.shared_s(b))
    in_company = {one for a, b in ending if not a.is_in_lane_of(b) for one in (a, b)}
    found = set()
    for at, block in enumerate(blocks):
        lane = [*filter(block.is_in_lane_of, blocks[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS])]
        said = {one.text for one in lane if one.confidence > _SURE}
        is_series = len(said) > (1 if any(one.letters >= _PHRASE for one in lane) else 4)
        beside = (one for one in lane if one.shared_s(block) > block.seconds / 2)
        is_mark = block.letters < 3 and any(one.letters > 2 for one in beside)
        if is_series and not is_mark and len(in_company.intersection(lane)) < len(lane) / 2:
            found.add(block)
    return found


def _joined(blocks: Blocks, subtitles: set[Block]) -> Blocks:
    """What comes and goes together is one slide, wherever it stands, and so is what is added."""

    def is_near(one: Block, other: Block, rows: float) -> bool:
        is_slide = subtitles.isdisjoint((one, other))
        return one.rows_from(other) < rows if is_slide else one.is_in_lane_of(other)

    def is_added(one: Block, other: Block) -> bool:
        go_together = abs(one.end_s - other.end_s) <= min(SLACK_S, other.seconds / 2)
        return go_together and one.box[1] < other.box[1] and is_near(one, other, 2.5)

    steps = groups((block for block in blocks if block not in subtitles), Block.is_in_step)
    cues = {one: one for one in (*map(Block.of, steps), *filter(subtitles.__contains__, blocks))}
    beneath = collections.defaultdict(list)
    for pair in together(cues):
        part, heading = sorted(pair, key=lambda block: block.seconds)
        is_during = heading.shared_s(part) > min(SLACK_S, part.seconds / 2)
        if is_during and _is_telling(part) and is_near(heading, part, 4):
            beneath[heading].append(part)
    for heading, parts in beneath.items():
        alone = _alone(heading, parts, heading in subtitles)
        if alone is not None and all(part in cues for part in parts):
            del cues[heading]
            cues |= {p: dataclasses.replace(p, lines=cues[p].lines + heading.lines) for p in parts}
            cues |= {one: one for one in alone}
    return [Block.of([cues[block] for block in group]) for group in groups(cues, is_added)]


def _alone(heading: Block, parts: Blocks, is_subtitle: bool) -> Blocks | None:
    """The heading when it has none of the parts beside it; or None unless it is shared by turns.

    A speaker's name is shared so, as is a subtitle to which a line is added for a while.
    """
    ends = [heading.start_s, *(part.end_s for part in parts)]
    starts = [*(part.start_s for part in parts), heading.end_s]
    gaps = [Block(heading.lines, *times) for times in zip(ends, starts, strict=True)]
    if not (gaps := [gap for gap in gaps if abs(gap.seconds) > SLACK_S]):
        return [] if len(parts) > 1 else None
    is_typed = (
        max(start_of(word) for x in heading.lines for word in x.words) > ends[0] + SLACK_S / 2
    )
    is_added = is_subtitle and not is_typed and not any(one.is_rolled for one in (heading, *parts))
    return gaps if is_added and len(gaps) == 1 and gaps[0].seconds > _LEGIBLE_S else None


def _is_scrap(block: Block) -> bool:
    """Whether it is too brief or unsure to read. A word or two have to be clearer than a phrase."""
    if block.letters >= _PHRASE:
        return block.confidence < _SURE or block.seconds < SLACK_S
    is_word = len(block.text) + block.letters > (2 if block.is_still else 6)
    return not (is_word and block.confidence > _CLEAR and block.seconds > _LEGIBLE_S)


def _in_turn(cues: Blocks) -> Blocks:
    """A cue ends when the next one takes its place."""
    ends = {cue: cue.end_s for cue in cues}
    for one, other in together(cues):
        is_next = one.shared_s(other) < min(SLACK_S, one.seconds / 2) and other.end_s > one.end_s
        if is_next and one.is_in_lane_of(other) and one.rows_from(other) < 0:
            ends[one] = min(ends[one], other.start_s)
    return [dataclasses.replace(cue, end_s=end_s) for cue, end_s in ends.items()]
