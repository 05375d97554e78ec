"""Joins a video's lines into captions and slides, by how each grows, moves and is replaced."""

import dataclasses
from collections.abc import Sequence

from vitevqa_jax.ocr.captions import cues, reading_order, threads, tickers
from vitevqa_jax.ocr.captions.blocks import SLACK_S, Block
from vitevqa_jax.ocr.tracks import Box, Reading, Track, turned, union

_PAGE = 100  # lines


@dataclasses.dataclass(frozen=True)
class Caption:
    """Text that shows at one time: a subtitle, a slide, a title or a sign."""

    text: str
    """Its rows in reading order, with a line break between them."""
    start_s: float
    end_s: float
    box: Box
    is_background: bool
    """Whether it is a logo that stays all through the video, or a scrap too slight to read."""
    lines: tuple[Track, ...] = dataclasses.field(repr=False)
    """In reading order."""


def captions_of(reading: Reading) -> list[Caption]:
    """All the text of a video, in order of appearance."""
    sentences, others = tickers.split_off(reading.sighted_lines(), reading.duration_s)
    front, behind = cues.cues_of(threads.lines_of(others), sentences, reading)
    captions, above = [_caption(block, bool(front)) for block in behind], list[Track]()
    for before, block in zip([None, *front], front, strict=False):
        is_scrolled = before and any(line.end_s > before.end_s + SLACK_S for line in before.lines)
        above = [*above[-_PAGE:], *before.lines] if before and is_scrolled else []
        captions.append(_caption(block, False, above))
    return sorted(captions, key=lambda caption: (caption.start_s, caption.box[1], caption.box[0]))


def _caption(block: Block, is_background: bool, above: Sequence[Track] = ()) -> Caption:
    seen = block.as_seen_together()
    level = [dataclasses.replace(one, box=turned(one.box, block.is_vertical)) for one in seen]
    rows, upright = reading_order.rows_of(level), dict(zip(map(id, level), seen, strict=True))
    lines = tuple(upright[id(line)] for row in rows for line in row)
    text = reading_order.text_of(rows, above)
    times = round(block.start_s, 3), round(block.end_s, 3)
    return Caption(text, *times, union(line.box for line in lines), is_background, lines)
