"""Joins the blocks of a video without subtitles into slides, and leaves its logos out."""

import dataclasses
from collections.abc import Sequence

from vitevqa_jax.ocr.captions.blocks import Block, beside, is_tiled, joined, letters_in, telling
from vitevqa_jax.ocr.captions.shared_words import SLACK_S
from vitevqa_jax.ocr.tracks import Reading, Track

_LOGO_LETTERS = 30


def find(blocks: Sequence[Block], reading: Reading) -> list[Block]:
    """What comes and goes together is one slide, wherever it stands in the frame."""
    steps = joined((block for block in blocks if block.is_still), Block.is_in_step)
    said = telling(steps)
    staying = {
        step: None
        for step in steps
        if step.letters <= max(_LOGO_LETTERS, letters_in(parts := beside(step, said)))
        and any(part.end_s < step.end_s - SLACK_S for part in parts)
    }
    slides = joined((step for step in steps if step not in staying), _is_next_step)
    said, headings = telling(slides), dict[Block, tuple[Track, ...]]()
    for block in staying:
        if block.seconds >= 0.75 * reading.duration_s:
            continue  # a logo
        if is_tiled(block, parts := beside(block, said)):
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
