"""Finds a video's subtitles among its other text, by the *lane* in which they follow each other."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence

from vitevqa_jax.ocr.captions import reading_order
from vitevqa_jax.ocr.captions.blocks import Block, groups, joined, letters_in, telling
from vitevqa_jax.ocr.captions.shared_words import BRIEFEST_S, SLACK_S
from vitevqa_jax.ocr.tracks import Reading, start_of

_TALLEST_SUBTITLE = 4  # in line heights
_MOST_ANCHORS = 100


def find(blocks: Sequence[Block], reading: Reading) -> list[Block]:
    """The subtitles, one at a time, and the titles between them; or nothing."""
    still = [block for block in blocks if block.is_still]
    lane = _lane(still, reading)
    return _one_at_a_time(lane) + _titles(still, lane, reading) if lane else []


def _lane(still: Sequence[Block], reading: Reading) -> list[Block]:
    """The blocks that follow each other in one place, if the video has such a place."""
    cores = sorted((_less_stray_rows(block, reading) for block in still), key=start_of)
    short = [b for b in cores if b.box[3] - b.box[1] <= _TALLEST_SUBTITLE * b.line_height]
    usual = [b for b in short if _is_centred(b, reading) and b.box[3] > 0.65 * reading.height]
    said = letters_in(block for block in still if block.seconds < 0.9 * reading.duration_s)

    def around(anchor: Block) -> list[Block]:
        return [block for block in short if _are_aligned(anchor, block)]

    def less_signs(lane: Sequence[Block]) -> list[Block]:
        # A character or two on their own add nothing to a subtitle.
        briefer = (other for block in lane for other in block.beside(lane))
        marks = {one for one in briefer if sum(len(line.text) for line in one.lines) <= 2}
        lane = [block for block in lane if block not in marks]
        return [block for block in lane if not _is_sign(block, lane, reading)]

    # Anywhere but in the usual place, they have to be most of what the video says.
    for anchors, least_letters in ((usual, 1), (short, max(1, said / 2))):
        lanes = map(around, anchors[:: 1 + len(anchors) // _MOST_ANCHORS])
        lane = less_signs(max(lanes, key=lambda one: (len(one) > 1, letters_in(one)), default=[]))
        if lane:  # The anchor that gathers most also lets most signs in, so a typical one decides.
            lane = less_signs(around(max(lane, key=lambda block: block.letters)))
        is_series = len(lane) > 1 and lane[-1].start_s > lane[0].end_s - SLACK_S
        if is_series and letters_in(lane) >= least_letters and not _are_on_slides(lane, still):
            return lane
    # A single one has to be in the usual place, with nothing but logos beside it.
    inner = [block for block in still if not _is_in_corner(block, reading)]
    return usual if len(inner) == len(usual) == 1 else []


def _less_stray_rows(block: Block, reading: Reading) -> Block:
    """A sign next to a subtitle differs from its main row in two of place, size and time."""
    if len(block.lines) == 1:
        return block
    rows = [Block.of(row) for row in reading_order.rows_of(block.lines)]
    main = max(rows, key=lambda row: (_is_centred(row, reading), row.letters))

    def differences(row: Block) -> int:
        apart_s = max(abs(row.start_s - main.start_s), abs(row.end_s - main.end_s))
        is_aside = _offset(main, row) > main.line_height / 2
        return is_aside + (not _are_alike(main, row)) + (apart_s > BRIEFEST_S)

    return Block.of(line for row in rows if differences(row) < 2 for line in row.lines)


def _outside(blocks: Iterable[Block], lane: Iterable[Block]) -> list[Block]:
    """Those that have no line in the lane."""
    taken = {id(line) for block in lane for line in block.lines}
    return [block for block in blocks if taken.isdisjoint(map(id, block.lines))]


def _is_centred(block: Block, reading: Reading) -> bool:
    return abs(block.box[0] + block.box[2] - reading.width) / 2 < block.line_height


def _is_in_corner(block: Block, reading: Reading) -> bool:
    left, top, right, bottom = block.box
    is_at_side = min(right, reading.width - left) < 0.25 * reading.width
    return is_at_side and min(bottom, reading.height - top) < 0.25 * reading.height


def _are_alike(one: Block, other: Block) -> bool:
    return 0.65 < one.line_height / other.line_height < 1 / 0.65


def _are_aligned(one: Block, other: Block) -> bool:
    down, height = max(one.box[1], other.box[1]) - min(one.box[3], other.box[3]), one.line_height
    return _offset(one, other) < height and down < height / 2 and _are_alike(one, other)


def _offset(one: Block, other: Block) -> float:
    """How far they are from having one centre, or else one left edge."""
    a, b = one.box, other.box
    return min(abs(a[0] + a[2] - b[0] - b[2]) / 2, 2 * abs(a[0] - b[0]))


def _is_sign(block: Block, lane: Sequence[Block], reading: Reading) -> bool:
    """Whether it stays amid the subtitles, and is not a speaker's name that they share."""
    parts = block.beside(lane)
    if parts and block.seconds >= 0.9 * reading.duration_s:
        return True
    return len(parts) > 1 and not block.is_tiled_by(parts)


def _are_on_slides(lane: Sequence[Block], still: Sequence[Block]) -> bool:
    """Titles and footers follow each other too, but much other text goes whenever they go."""
    others = sorted(_outside(telling(still), lane), key=lambda block: block.end_s)
    ends = [block.end_s for block in others]
    with_others = 0
    for block in lane[:-1]:  # All text goes when the video ends.
        first, last = (bisect.bisect(ends, block.end_s + apart_s) for apart_s in (-0.1, 0.1))
        with_others += letters_in(others[first:last]) > block.letters / 2
    return with_others > (len(lane) - 1) / 2


def _one_at_a_time(lane: Sequence[Block]) -> list[Block]:
    """Where a line stays while another comes or goes, each state is a subtitle."""
    states = []
    for run in groups(lane, lambda one, other: one.shared_s(other) > SLACK_S):
        times = sorted(time_s for block in run for time_s in (block.start_s, block.end_s))
        cuts = [times[0]]
        for time_s in times:
            if time_s - cuts[-1] > SLACK_S and times[-1] - time_s > SLACK_S:
                cuts.append(time_s)
        for start_s, end_s in itertools.pairwise([*cuts, times[-1]]):
            shown = [b for b in run if b.start_s <= (start_s + end_s) / 2 <= b.end_s]
            if lines := tuple(line for block in shown for line in block.lines):
                states.append(Block(lines, start_s, end_s))
    states.sort(key=start_of)
    next_starts = [state.start_s for state in states[1:]] + [math.inf]
    return [
        dataclasses.replace(state, end_s=min(state.end_s, next_s))
        for state, next_s in zip(states, next_starts, strict=True)
        if state.start_s < next_s
    ]


def _titles(still: Sequence[Block], lane: Sequence[Block], reading: Reading) -> list[Block]:
    """Title cards, and subtitles of another place or size. They show between the others."""
    usual = max(lane, key=lambda block: block.letters)
    _, top, _, bottom = usual.box

    def is_title(block: Block) -> bool:
        is_level = top < (block.box[1] + block.box[3]) / 2 < bottom
        is_in_place = _is_centred(block, reading) or (is_level and _are_alike(block, usual))
        return (
            (is_in_place or not _is_centred(usual, reading))
            and (is_level or block.seconds > SLACK_S)
            and block.letters > 1
            and all(
                block.shared_s(one) < min(SLACK_S, one.seconds / 2, block.seconds / 2)
                for one in lane
            )
        )

    return joined(filter(is_title, _outside(still, lane)), Block.is_in_step)
