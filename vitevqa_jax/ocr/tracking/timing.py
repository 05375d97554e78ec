"""When text came and went between the keyframes, by its strokes in the frames that were skipped."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from vitevqa_jax.ocr import regions
from vitevqa_jax.ocr.regions import Grey, Rect
from vitevqa_jax.ocr.tracking import ink
from vitevqa_jax.ocr.tracking.keyframes import Moment, View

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


def has_pause(rect: Rect, views: Sequence[View]) -> bool:
    """Whether text that the first view and the last show there is missing between them."""
    first, *others = (regions.cut(view.grey, rect) for view in views)
    if all(ink.are_alike(first, patch) for patch in others[:-1]):
        return False
    presence = ink.presence([first, *others])
    return bool(presence.min() < _GONE and presence[-1] > _THERE)


def overlooked_since(rect: Rect, film: Sequence[tuple[Moment, Grey]], step: int) -> Moment | None:
    """When the last frame's text came, if the keyframe that starts the last `step` had it too."""
    if len(film) < step:
        return None
    presence = ink.presence([regions.cut(grey, rect) for _, grey in reversed(film)])
    count = _leading(presence > _THERE)
    return film[-count][0] if count >= step and presence[step - 1] > _WHOLE else None


def stay(rect: Rect, views: Sequence[View]) -> Stay:
    """Of what the first view shows there. They run from a keyframe to the next, or backwards."""
    patches = [regions.cut(view.grey, rect) for view in views]
    presence = ink.presence(patches)
    shows = presence > _THERE
    if shows.all():  # The other keyframe has much the same text, such as a clock's next second.
        marks = ink.strokes(patches)
        to_first, to_last = (np.square(marks - end).sum((1, 2)) for end in (marks[0], marks[-1]))
        shows = to_first < to_last
    count = max(1, _leading(shows[:-1]))
    still = [view.moment for view in views[: _leading(presence > _WHOLE)]]
    still_s = max(m.until_s for m in still) - min(m.time_s for m in still) if still else 0
    last = views[count - 1]
    is_sudden = count < len(views) and presence[count - 1] - presence[count] > _SUDDEN
    if count < len(views) and (is_sudden or presence.min() < _GONE):
        trace = presence.min() + _FAINT  # Text that fades shows until it is gone.
        if count < len(views) - 1 and presence[count] > trace:
            last = views[count]
        elif between := max(last, views[count], key=lambda view: view.moment.frame).skipped:
            share = ink.presence([patches[0], regions.cut(between.grey, rect)])[1]
            last = between if share > presence[count] + _FAINT else last
    return Stay(
        moment=last.moment,
        rests=still_s >= (_REST_S if len(still) > 1 else _SLIDE_S),
        vanishes=bool(presence[0] and presence.min() < _GONE),
        is_sudden=is_sudden,
        lasts=count >= len(views) - 1,
    )


def _leading(flags: np.ndarray) -> int:
    return [*flags, False].index(False)
