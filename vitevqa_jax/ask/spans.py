"""The text on show at one time, as words, lines and blocks."""

import dataclasses
import functools
import re
import statistics
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from rapidfuzz.distance import Indel

from vitevqa_jax.ocr import Box, Sighting, Track
from vitevqa_jax.ocr.tracks import union


@functools.lru_cache(2**14)
def bare(text: str) -> str:
    """Only the letters and digits, in lower case: the form in which texts are compared."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def identity(text: str) -> str:
    """The `bare` text, but with a point wherever a mark parts digits, so that 1.5 is not 15."""
    return ".".join(map(bare, re.split(r"(?<=\d)[.,:](?=\d)", text)))


def likeness(one: str, other: str) -> float:
    """How alike two texts' letters and digits are, from 0 to 1."""
    return Indel.normalized_similarity(bare(one), bare(other)) if bare(one) else 0.0


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def overlap(one: Box, other: Box, axis: int) -> float:
    """Along x (0) or y (1), in pixels. It is negative for a gap."""
    return min(one[axis + 2], other[axis + 2]) - max(one[axis], other[axis])


@dataclasses.dataclass(frozen=True)
class Word:
    """A track, where it is at some time. Words are equal if their track is the same."""

    number: int
    track: Track = dataclasses.field(compare=False, repr=False)
    sighting: Sighting = dataclasses.field(compare=False)

    @property
    def height(self) -> float:
        """Of its letters, also where it runs up or down."""
        left, top, right, bottom = self.sighting.box
        is_upright = len(self.track.text) < 3
        return max(1.0, bottom - top if is_upright else min(bottom - top, right - left))


@dataclasses.dataclass(frozen=True)
class Span:
    """Words that are read together. `text` may be only a part of them."""

    text: str
    words: tuple[Word, ...]

    @classmethod
    def of(cls, words: Iterable[Word]) -> "Span":
        words = tuple(words)
        return cls(" ".join(word.track.text for word in words), words)

    @classmethod
    def joining(cls, spans: Iterable["Span"]) -> "Span":
        return cls.of(word for span in spans for word in span.words)

    @functools.cached_property
    def box(self) -> Box:
        return union(word.sighting.box for word in self.words)

    @functools.cached_property
    def height(self) -> float:
        return statistics.median(word.height for word in self.words)

    @property
    def confidence(self) -> float:
        return statistics.fmean(word.track.confidence for word in self.words)

    @property
    def start_s(self) -> float:
        return min(word.track.start_s for word in self.words)

    def parts(self, longest: int) -> Iterator["Span"]:
        """Every run of up to `longest` words."""
        for start in range(len(self.words)):
            for end in range(start + 1, min(start + longest, len(self.words)) + 1):
                yield Span.of(self.words[start:end])

    def find(self, pattern: re.Pattern[str]) -> Iterator["Span"]:
        """Each match of the pattern, with the words that it lies in."""
        owners = [word for word in self.words for _ in f"{word.track.text} "]
        for match in pattern.finditer(self.text):
            yield Span(match[0], tuple(dict.fromkeys(owners[match.start() : match.end()])))


def lines_of(words: Iterable[Word]) -> list[Span]:
    """The OCR's lines, joined where they continue each other, from the top and from the left."""
    read: dict[tuple[int, int], list[Word]] = {}
    for word in sorted(words, key=lambda word: word.sighting.position):
        read.setdefault((word.sighting.frame, word.sighting.line), []).append(word)
    lines: list[Span] = []
    for piece in sorted(map(Span.of, read.values()), key=lambda span: span.box):
        at = next((n for n, line in enumerate(lines) if _continues(line, piece)), None)
        if at is None:
            lines.append(piece)
        else:
            lines[at] = Span.joining([lines[at], piece])
    rows: list[list[Span]] = []
    for line in sorted(lines, key=lambda line: centre(line.box)[1]):
        if rows and are_level(rows[-1][0], line):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box)]


def blocks_of(lines: Sequence[Span], most_growth: float) -> list[Span]:
    """Lines stacked into paragraphs, in which none is over `most_growth` times its neighbour."""
    blocks: list[list[Span]] = []
    for line in lines:
        block = next((one for one in blocks if _lies_under(one[-1], line, most_growth)), None)
        if block is None:
            blocks.append([line])
        else:
            block.append(line)
    return [Span.joining(block) for block in blocks]


def are_level(one: Span, other: Span) -> bool:
    return abs(centre(one.box)[1] - centre(other.box)[1]) < min(one.height, other.height) / 2


def _continues(line: Span, piece: Span) -> bool:
    small, large = sorted((line.height, piece.height))
    gap = piece.box[0] - line.box[2]
    return are_level(line, piece) and large < 1.5 * small and -0.6 * small < gap < 0.7 * small


def _lies_under(upper: Span, lower: Span, most_growth: float) -> bool:
    small, large = sorted((upper.height, lower.height))
    narrower = min(span.box[2] - span.box[0] for span in (upper, lower))
    return (
        large < most_growth * small
        and -overlap(upper.box, lower.box, 1) < 0.8 * small
        and overlap(upper.box, lower.box, 0) > 0.5 * narrower
    )
