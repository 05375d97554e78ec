"""Joins a video's lines into captions and slides, and tells them from logos and signs."""

import dataclasses
import itertools

from vitevqa_jax.ocr.captions import reading_order, slides, subtitles
from vitevqa_jax.ocr.captions.blocks import BRIEFEST_S, Block, blocks_of
from vitevqa_jax.ocr.tracks import Box, Reading, Track, union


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
    front = subtitles.find(lasting, reading) or slides.find(lasting, reading)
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
