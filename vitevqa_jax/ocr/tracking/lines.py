"""A line that has been read, and the choice between several readings of the same strokes."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np
from rapidfuzz import fuzz

from vitevqa_jax.ocr import regions, tracks
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.engines.recognition import Quad
from vitevqa_jax.ocr.regions import Grey, Rect
from vitevqa_jax.ocr.tracking import ink, voting

TRACE = 0.2
"""The least `ink.presence` of a line that may still be there. A cut alters an outline's look."""

_IN_PLACE = 0.55
_NUDGE = 0.25  # of a line's height
_SURE = 0.97
_MOST_TRIES = 2
_LONGER = 0.04
_LEAD, _MOST_VOTES = 1.5, 5  # for a line over a moving background; a vote weighs about 1
_ALIKE = 75  # of 100
_WHOLE = 1.15  # A line in one piece is likelier than the same in several.


@dataclasses.dataclass(eq=False)
class Line:
    """One reading of a line, which lives on while the same pixels can be found."""

    quad: Quad
    words: recognition.Words
    patch: Grey
    rect: Rect
    """Where the patch is now."""
    is_blank: bool = False
    """Whether it looks like text of an unknown script."""
    tries: int = 1
    moved_from: Rect | None = None
    """Where it was at the last keyframe, if that is elsewhere."""
    is_overlay: bool = False
    """Whether its background has changed, so that each frame gives a new chance to read it."""
    is_growing: bool = False
    """Whether it is longer than the line before it, so that a stop may be typed next."""
    votes: dict[str, float] = dataclasses.field(default_factory=dict)
    """The weight of each text that it has been read as, if it has been read again."""
    corrects: tuple["Line", ...] = ()
    """Worse readings of the same strokes."""

    @property
    def text(self) -> str:
        return recognition.text_of(self.words)

    def presence(self, picture: Grey) -> float:
        """How much of its strokes the picture has in its place."""
        there = regions.cut(picture, self.rect)
        return float(ink.presence([self.patch, there])[1]) if there.shape == self.patch.shape else 0

    def shows_in(self, picture: Grey) -> bool:
        return ink.are_alike(self.patch, regions.cut(picture, self.rect))

    def outlasts_background(self, picture: Grey) -> bool:
        return ink.change(self.patch, regions.cut(picture, self.rect)) < ink.SAME

    def follow(self, picture: Grey, guess: ink.Shift | None) -> bool:
        """Moves the line to where its pixels are in `picture`; false if they have gone."""
        if self.shows_in(picture):
            return True
        # One stroke of a small digit is no more than a moving background may add.
        if self.words and not tracks.digits_of(self.text) and self.outlasts_background(picture):
            self.is_overlay = True
            return True
        shift = ink.follow(self.patch, picture, self.rect, guess)
        if shift and any(shift):
            behind = self.quad[:, 1].min() if shift[1] > 0 else len(picture) - self.quad[:, 1].max()
            if behind < 3 < abs(shift[1]):
                return False  # It was read as it came in, with its letters cut.
            (x, y), (left, top, right, bottom) = shift, self.rect
            self.quad = self.quad + np.array(shift, np.float32)
            self.moved_from, self.rect = self.rect, (left + x, top + y, right + x, bottom + y)
        return shift is not None

    @property
    def is_settled(self) -> bool:
        """Whether reading it again is unlikely to help."""
        if self.is_growing:
            return False
        if self.is_overlay and self.words:
            first, second, *_ = (*sorted(self.votes.values(), reverse=True), 0, 0)
            return first - second > _LEAD or self.tries >= _MOST_VOTES
        return recognition.confidence(self.words) >= _SURE or self.tries >= _MOST_TRIES


def is_same_text(new: Sequence[Line], known: Sequence[Line], before: Grey, now: Grey) -> bool:
    """Whether the lines read `now` are those known `before`, in place and with nothing added."""
    if not known or any(line.moved_from for line in known):
        return False
    one, other = _key(new), _key(known)
    weakest = recognition.weakest(word for line in (*new, *known) for word in line.words)
    has_same_digits = tracks.digits_of(one) == tracks.digits_of(other)
    is_altered = weakest >= (voting.SURE if has_same_digits else voting.SURE_OF_DIGITS)
    if all(line.shows_in(now) for line in known) or not is_altered:
        pairs = [(line, before) for line in new] + [(line, now) for line in known]
        if all(line.outlasts_background(picture) for line, picture in pairs):
            return True
    here, there = (tracks.union(line.rect for line in lines) for lines in (new, known))
    shift = np.subtract(here, there).reshape(2, 2).mean(0)
    if one == other and np.abs(shift).max() < _NUDGE * (here[3] - here[1]):
        return True
    if any(line.presence(now) < _IN_PLACE for line in known):
        return False
    # A letter more would have pushed others aside, so that is a slip even if it is read surely.
    is_slip = has_same_digits and (len(one) != len(other) or not is_altered)
    if not (is_slip or one in other or other in one):
        return False
    ends = [(rect, now, before) for rect in _beyond(new, known)]
    ends += [(rect, before, now) for rect in _beyond(known, new)]
    return fuzz.partial_ratio(one, other) >= _ALIKE and all(
        ink.presence([regions.cut(grey, rect) for grey in greys])[1] > _IN_PLACE
        for rect, *greys in ends
    )


def better(new: list[Line], known: list[Line]) -> list[Line]:
    """Chooses between two readings of the same strokes."""
    longer, shorter = sorted((new, known), key=lambda lines: -len(_key(lines)))
    if _beyond(longer, shorter) and worth(longer) > worth(shorter) + 0.5:
        wins = longer is new  # The detector has cut the other short.
    elif len(new) == len(known) == 1:
        [line], [before] = new, known
        votes = collections.defaultdict(float, before.votes or {before.text: _weight(before, line)})
        votes[line.text] += _weight(line, before)
        line.votes = before.votes = dict(votes)
        line.is_overlay = before.is_overlay
        wins = votes[line.text] > votes[before.text]
    else:
        wins = worth(new) * _WHOLE ** len(known) > worth(known) * _WHOLE ** len(new)
    for line in new:
        line.corrects = tuple(one for one in known if regions.overlap(one.rect, line.rect))
    return new if wins else known


def worth(lines: Sequence[Line]) -> float:
    return sum(recognition.worth(line.words) for line in lines)


def _weight(line: Line, rival: Line) -> float:
    """About 1. A sure reading has more, and so has a longer one: marks are lost more than added."""
    weakest = recognition.weakest(line.words)
    lead = np.sign(len(line.text) - len(rival.text))
    return recognition.confidence(line.words) * weakest**0.25 + _LONGER * float(lead)


def _key(lines: Sequence[Line]) -> str:
    return tracks.key_of("".join(line.text for line in sorted(lines, key=lambda line: line.rect)))


def _beyond(lines: Sequence[Line], others: Sequence[Line]) -> list[Rect]:
    """The ends of these lines that reach a character or more past the others."""
    left, top, right, bottom = tracks.union(line.rect for line in lines)
    start, _, end, _ = tracks.union(line.rect for line in others)
    ends = (left, top, start, bottom), (end, top, right, bottom)
    return [rect for rect in ends if rect[2] - rect[0] > 0.4 * (bottom - top)]
