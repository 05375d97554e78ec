"""The pictures that the model is shown: whole frames, and crops that enlarge small text."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

from PIL import Image

from videotext.compat.rules import placing
from videotext.compat.rules.intent import Intent
from videotext.compat.rules.moments import Moment
from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span, Word
from vitevqa_jax.ask.zero_shot.scenes import Timeline

MOST_VIEWS = 3
_LEGIBLE = 1 / 25  # the height of a line that the model reads well, as a share of the picture
_LEGIBLE_IN_CROWD, _CROWD = 1 / 16, 40  # among more words than its tokens can hold
_LEAST_GAIN = 0.1
_UNTIMELY = -8.0

Crop = tuple[int, int, int, int]


@dataclasses.dataclass(frozen=True, eq=False)
class Shot:
    frame: int
    time_s: float
    picture: Image.Image


@dataclasses.dataclass(frozen=True, eq=False)
class Still:
    """A moment's frame, and how well each of its words fits the question."""

    moment: Moment
    shot: Shot
    fits: Mapping[Word, float]


@dataclasses.dataclass(frozen=True)
class View:
    """A frame, or a crop of it, that the model is shown."""

    still: Still
    crop: Crop

    @property
    def picture(self) -> Image.Image:
        return self.still.shot.picture.crop(self.crop)

    @property
    def is_whole(self) -> bool:
        return self.crop == (0, 0, *self.still.shot.picture.size)

    def holds(self, word: Word) -> bool:
        if word not in self.still.fits:
            return False
        x, y = spans.centre(word.sighting.box)
        return self.crop[0] <= x <= self.crop[2] and self.crop[1] <= y <= self.crop[3]

    def legibility(self, word: Word) -> float:
        """From 0 to 1."""
        legible = _LEGIBLE_IN_CROWD if len(self.still.fits) > _CROWD else _LEGIBLE
        side = math.sqrt((self.crop[2] - self.crop[0]) * (self.crop[3] - self.crop[1]))
        return min(1.0, word.height / side / legible) ** 2 if self.holds(word) else 0.0


def stills(asked: Intent, moments: Sequence[Moment], shots: Mapping[float, Shot]) -> list[Still]:
    """The likeliest first. The word that fits best, in any of them, has a fit of 0."""
    found = []
    for moment in moments:
        shot = shots[moment.scene.time_s]
        fits = placing.fits(asked, moment.scene, shot.picture)
        for word in fits.keys() - (moment.meant or fits):
            fits[word] += _UNTIMELY
        found.append((max(fits.values(), default=0.0), moment, shot, fits))
    best = max(top for top, *_ in found)
    found.sort(key=lambda one: -one[0] - one[1].prior)
    return [
        Still(moment, shot, {word: fit - best for word, fit in fits.items()})
        for _, moment, shot, fits in found
    ]


def choose(stills: Sequence[Still], timeline: Timeline) -> list[View]:
    """Takes, one by one, the view that makes the most of the likely words legible."""
    weights: dict[Word, float] = {}
    for still in stills:
        total = timeline.total(still.fits) or 1.0
        for word, fit in still.fits.items():
            weight = math.exp(fit + still.moment.prior / 2) * timeline.worth(word) / total
            weights[word] = max(weights.get(word, 0.0), weight)
    wholes = [View(still, (0, 0, *still.shot.picture.size)) for still in stills]
    crops = [
        View(one, _around(span, one))
        for one in stills
        for span in (*one.moment.scene.blocks, *_best_line(one))
    ]
    # The likeliest frame is always seen whole, and so is one in which the OCR has read nothing.
    chosen = [wholes[0], *(view for view in wholes[1:] if not view.still.fits)]

    def gain(view: View) -> float:
        more = (
            weights[word] * (view.legibility(word) - max(one.legibility(word) for one in chosen))
            for word in view.still.fits
        )
        # A whole frame wins a near tie, since it shows what the text is written on.
        return sum(max(0.0, part) for part in more) * (1.3 if view.is_whole else 1.0)

    for _ in range(MOST_VIEWS - 1):
        view = max(wholes + crops, key=gain)
        if gain(view) <= _LEAST_GAIN * sum(weights.values()):
            break
        chosen.append(view)
    return chosen


def _best_line(still: Still) -> list[Span]:
    """The line that the question favours, if it favours any."""
    fits = {line: max(map(still.fits.__getitem__, line.words)) for line in still.moment.scene.lines}
    return [max(fits, key=fits.__getitem__)] if len(set(fits.values())) > 1 else []


def _around(block: Span, still: Still) -> Crop:
    """A window in which the block is legible, with some of what surrounds it."""
    left, top, right, bottom = block.box
    side = block.height / _LEGIBLE_IN_CROWD
    width = max(side, 1.25 * (right - left))
    height = max(side, 1.25 * (bottom - top), 0.5 * width)
    edges = []
    for middle, length, limit in zip(
        spans.centre(block.box), (width, height), still.shot.picture.size, strict=True
    ):
        length = min(limit, round(length))
        start = min(max(0, round(middle - length / 2)), limit - length)
        edges.append((start, start + length))
    (x0, x1), (y0, y1) = edges
    return x0, y0, x1, y1
