"""When text came and went between the keyframes, by its strokes in the frames that were skipped."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from vitevqa_jax.ocr import regions
from vitevqa_jax.ocr.regions import Grey, Rect
from vitevqa_jax.ocr.tracking import ink
from vitevqa_jax.ocr.tracking.keyframes import Moment, View

_MEMORY_S = 1.5  # longer than the time between fine searches
_FAINT, _GONE, _THERE, _WHOLE = 0.15, 0.3, 0.5, 0.7  # levels of `ink.presence`
_SUDDEN = 0.45
_REST_S, _SLIDE_S = 0.1, 0.9


@dataclasses.dataclass(frozen=True)
class Stay:
    """How long text stays in its place, from a keyframe towards the next or the one before."""

    moment: Moment
    """The farthest frame that shows it."""
    rests: bool
    """Whether it is seen to stand still."""
    vanishes: bool
    """Whether some frame has no trace of it."""
    is_sudden: bool
    """Whether it goes from one frame to the next, rather than fade or drift."""
    lasts: bool
    """Whether it stays in all the skipped frames."""


class Film:
    """The latest frames, in grey."""

    def __init__(self) -> None:
        self._frames = collections.deque[tuple[Moment, Grey]]()
        self._step: list[tuple[Moment, Grey]] = []  # from the last keyframe but one to the last
        self._skipped: list[View | None] = []  # between each two of those

    def add(self, view: View, glimpses: Sequence[View]) -> None:
        new = [(one.moment, one.grey) for one in (*glimpses, view)]
        self._step = self._step[-1:] + new
        self._skipped = [one.skipped for one in (*glimpses, view)]
        self._frames += new
        while view.moment.time_s - self._frames[0][0].until_s > _MEMORY_S:
            self._frames.popleft()

    def after(self, rect: Rect) -> Stay:
        """The stay of what the keyframe before this one shows there."""
        return _stay(rect, self._step, self._skipped)

    def before(self, rect: Rect) -> Stay:
        """The stay, backwards, of what this keyframe shows there."""
        return _stay(rect, self._step[::-1], self._skipped[::-1])

    def has_pause(self, rect: Rect) -> bool:
        """Whether text that both keyframes show there is missing between them."""
        first, *others = (regions.cut(grey, rect) for _, grey in self._step)
        if all(ink.are_alike(first, patch) for patch in others[:-1]):
            return False
        presence = ink.presence([first, *others])
        return bool(presence.min() < _GONE and presence[-1] > _THERE)

    def since(self, rect: Rect, earliest_s: float) -> Moment | None:
        """When the text came, if the keyframe before had it too, though it was not found there."""
        frames = [one for one in reversed(self._frames) if one[0].time_s >= earliest_s]
        if len(frames) < len(self._step):
            return None
        presence = ink.presence([regions.cut(grey, rect) for _, grey in frames])
        count = _leading(presence > _THERE)
        is_earlier = count >= len(self._step) and presence[len(self._step) - 1] > _WHOLE
        return frames[count - 1][0] if is_earlier else None


def _stay(
    rect: Rect, frames: Sequence[tuple[Moment, Grey]], skipped: Sequence[View | None]
) -> Stay:
    patches = [regions.cut(grey, rect) for _, grey in frames]
    presence = ink.presence(patches)
    shows = presence > _THERE
    if shows.all():  # The other keyframe has much the same text, such as a clock's next second.
        marks = ink.strokes(patches)
        to_first, to_last = (np.square(marks - end).sum((1, 2)) for end in (marks[0], marks[-1]))
        shows = to_first < to_last
    count = max(1, _leading(shows[:-1]))
    still = [moment for moment, _ in frames[: _leading(presence > _WHOLE)]]
    still_s = max(m.until_s for m in still) - min(m.time_s for m in still) if still else 0
    moment = frames[count - 1][0]
    is_sudden = count < len(frames) and presence[count - 1] - presence[count] > _SUDDEN
    if count < len(frames) and (is_sudden or presence.min() < _GONE):
        trace = presence.min() + _FAINT  # Text that fades shows until it is gone.
        if count < len(frames) - 1 and presence[count] > trace:
            moment = frames[count][0]
        elif between := skipped[count - 1]:
            share = ink.presence([patches[0], regions.cut(between.grey, rect)])[1]
            moment = between.moment if share > presence[count] + _FAINT else moment
    return Stay(
        moment=moment,
        rests=still_s >= (_REST_S if len(still) > 1 else _SLIDE_S),
        vanishes=bool(presence[0] and presence.min() < _GONE),
        is_sudden=is_sudden,
        lasts=count >= len(frames) - 1,
    )


def _leading(flags: np.ndarray) -> int:
    return [*flags, False].index(False)
