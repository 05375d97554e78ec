"""Joins a video's lines into captions and slides, and tells them from logos and signs."""

import dataclasses
import itertools
from collections.abc import Sequence

from vitevqa_jax.ocr.captions import reading_order, subtitle_lanes
from vitevqa_jax.ocr.captions.blocks import Block, blocks_of, joined, letters_in, telling
from vitevqa_jax.ocr.captions.shared_words import BRIEFEST_S, SLACK_S
from vitevqa_jax.ocr.tracks import Box, Reading, Track, union

_LOGO_LETTERS = 30


@dataclasses.dataclass(frozen=True)
class Caption:
    """Text that shows at one time: a subtitle, a slide, a title or a sign."""

    text: str
    """Its rows in reading order, with a line break between them."""
    start_s: float
    end_s: float
    box: Box
    is_background: bool
    """Whether it is a logo, a sign or the like, in a video that has subtitles or slides."""
    lines: tuple[Track, ...] = dataclasses.field(repr=False)
    """In reading order."""


def captions_of(reading: Reading) -> list[Caption]:
    """All the text of a video, in order of appearance. Subtitles never overlap each other."""
    blocks = blocks_of(reading)
    briefest_s = min(BRIEFEST_S, reading.duration_s / 2)  # A picture is one frame long.
    lasting = [block for block in blocks if block.seconds >= briefest_s]
    front = subtitle_lanes.find(lasting, reading) or _slides(lasting, reading)
    used = {id(line) for block in front for line in block.lines}
    unused = ([line for line in block.lines if id(line) not in used] for block in blocks)
    behind = [Block.of(lines) for lines in unused if lines]
    captions = [_caption(block, False) for block in front]
    captions += [_caption(block, bool(front)) for block in behind]
    return sorted(captions, key=lambda caption: (caption.start_s, caption.box[1], caption.box[0]))


def _caption(block: Block, is_background: bool) -> Caption:
    rows = reading_order.rows_of(block.as_seen_together())
    text = "\n".join(" ".join(line.text for line in row) for row in rows)
    lines = tuple(itertools.chain(*rows))
    times = round(block.start_s, 3), round(block.end_s, 3)
    return Caption(text, *times, union(line.box for line in lines), is_background, lines)


def _slides(blocks: Sequence[Block], reading: Reading) -> list[Block]:
    """What comes and goes together is one slide, wherever it stands. Logos are left out."""
    steps = joined((block for block in blocks if block.is_still), Block.is_in_step)
    said = telling(steps)
    staying = dict.fromkeys(
        step
        for step in steps
        if step.letters <= max(_LOGO_LETTERS, letters_in(parts := step.beside(said)))
        and any(part.end_s < step.end_s - SLACK_S for part in parts)
    )
    slides = joined((step for step in steps if step not in staying), _is_next_step)
    said, headings = telling(slides), dict[Block, tuple[Track, ...]]()
    for block in staying:
        if block.seconds >= 0.75 * reading.duration_s:
            continue  # a logo
        if block.is_tiled_by(parts := block.beside(said)):
            headings |= {part: headings.get(part, ()) + block.lines for part in parts}
        else:
            slides.append(block)
    slides = [dataclasses.replace(s, lines=s.lines + headings.get(s, ())) for s in slides]
    return slides + [block for block in blocks if not block.is_still]


def _is_next_step(earlier: Block, later: Block) -> bool:
    """Whether a slide is built up: more comes just below, and all goes at once."""
    a, b = earlier.box, later.box
    is_below = a[1] < b[1] < a[3] + 2.5 * earlier.line_height and a[0] < b[2] and b[0] < a[2]
    return is_below and abs(earlier.end_s - later.end_s) <= min(SLACK_S, later.seconds / 2)
