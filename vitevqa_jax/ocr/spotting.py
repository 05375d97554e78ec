"""Finds the lines of text in each keyframe, and recognises again only those that changed."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from videotext.io.video import Pixels
from vitevqa_jax.ocr import recognition, regions
from vitevqa_jax.ocr.keyframes import Grey, View
from vitevqa_jax.ocr.recognition import Quad
from vitevqa_jax.ocr.regions import Rect

# The sizes at which the detector sees things, in pixels.
FINE_PIXELS = (960 * 540, 1600 * 900)  # A fine search keeps a picture's size, within these bounds.
QUICK_PIXELS = 640 * 360
CLOSE_UP_PIXELS = 640 * 360
FINE_EVERY_S = 1.0

_MOST_ENLARGED = 3
_SMALL_LINE, _CLEAR_LINE = 15, 26  # heights as the detector sees them
_LEAST_GAIN = 1.3

_MARGIN = 0.15  # of a line's height
_SURE = 0.97
_MOST_TRIES = 2


class Planner:
    """Searches what has changed: finely if it is small or at rest, and else once a second."""

    def __init__(self) -> None:
        self._searched: Pixels | None = None  # each part as it was when last searched
        self._rough: list[Rect] = []  # the parts that have only been searched quickly
        self._fine_s = -np.inf

    def plan(self, view: View, lines: Sequence[Rect], is_last: bool) -> tuple[list[Rect], float]:
        """The rectangles of this frame to search for text, and the scale to search them at."""
        if self._searched is None:
            self._searched, rects = view.rgb.copy(), [(0, 0, *view.size)]
        else:
            rects = regions.changed(self._searched, view.rgb, lines)
        pixels = view.size[0] * view.size[1]
        scale = min(_MOST_ENLARGED, float(np.clip(pixels, *FINE_PIXELS) / pixels) ** 0.5)
        quick = _scale_to(QUICK_PIXELS, rects)
        if is_last or not rects or view.moment.time_s - self._fine_s >= FINE_EVERY_S:
            if self._rough or quick < scale:
                self._fine_s = view.moment.time_s
            rects, self._rough = regions.merged(rects + self._rough, lines), []
        elif quick * _LEAST_GAIN < scale:
            scale, self._rough = quick, regions.merged(rects + self._rough, ())
        for rect in rects:
            regions.cut(self._searched, rect)[:] = regions.cut(view.rgb, rect)
        return rects, scale


def close_ups(
    changing: Sequence[recognition.Quad],
    others: Sequence[recognition.Quad],
    scale: float,
    size: tuple[int, int],
) -> tuple[list[Rect], float]:
    """Where to look again, enlarged: round the `changing` lines that were too small at `scale`.

    Small text seldom stands alone, and its neighbours may have been missed or run together.
    """
    small = [quad for quad in changing if min(recognition.sides(quad)) * scale < _SMALL_LINE]
    if not small:
        return [], scale
    height = max(1.0, float(np.median([min(recognition.sides(quad)) for quad in small])))
    rects = [regions.grown(regions.around(quad, size), round(3 * height), size) for quad in small]
    rects = regions.merged(rects, [regions.around(quad, size) for quad in others])
    closer = min(_MOST_ENLARGED, _CLEAR_LINE / height, _scale_to(CLOSE_UP_PIXELS, rects))
    return (rects if closer >= _LEAST_GAIN * scale else []), closer


def _scale_to(pixels: int, rects: Sequence[Rect]) -> float:
    return (pixels / max(1, sum(map(regions.area, rects)))) ** 0.5


@dataclasses.dataclass(eq=False)
class Line:
    """One reading of a line, which lives on while the same pixels can be found."""

    quad: Quad
    words: tuple[recognition.Word, ...]
    patch: Grey
    rect: Rect
    """Where the patch is now."""
    tries: int = 1
    has_moved: bool = False

    def follow(self, picture: Grey) -> bool:
        """Moves the line to where its pixels are in `picture`; false if they have gone."""
        shift = regions.follow(self.patch, picture, self.rect)
        if shift is None:
            return False
        x, y = shift
        left, top, right, bottom = self.rect
        self.quad = self.quad + np.array(shift, np.float32)
        self.rect, self.has_moved = (left + x, top + y, right + x, bottom + y), any(shift)
        return True

    @property
    def is_settled(self) -> bool:
        """Whether reading it again is unlikely to help."""
        return recognition.confidence(self.words) >= _SURE or self.tries >= _MOST_TRIES


class Spotter:
    """Follows known lines from keyframe to keyframe, and detects and reads new ones."""

    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._planner = Planner()

    def look(self, view: View, is_last: bool = False) -> list[Line]:
        """The lines on show. One that was there at the last look is the same object."""
        places = [regions.around(line.quad, view.size) for line in self._lines]
        rects, scale = self._planner.plan(view, places, is_last)
        kept = self._follow(view, rects)
        quads = _detect(view, rects, scale)

        lost = [line.quad for line in self._lines if line.words and line not in kept]
        changing = lost + [quad for quad in quads if not _is_known(quad, kept)]
        rects, scale = close_ups(changing, quads, scale, view.size)
        closer = _detect(view, rects, scale)
        quads = closer + [quad for quad in quads if not any(_coincide(quad, q) for q in closer)]

        for found, known in _rivals(quads, kept):
            if all(_is_known(quad, known) for quad in found):
                continue
            tries = 1 + max((line.tries for line in known), default=0)
            new = [line for quad in found for line in _read(view, quad, tries)]
            if _worth(new) >= _worth(known):
                kept = [line for line in kept if line not in known] + new
            for line in known:
                line.tries = tries
        self._lines = kept
        return kept

    def _follow(self, view: View, rects: Sequence[Rect]) -> list[Line]:
        found = []
        for line in self._lines:
            line.has_moved = False
            if not any(regions.overlap(line.rect, r) for r in rects) or line.follow(view.grey):
                found.append(line)
        # A line that has gone may be "found" where its twin is.
        kept = [line for line in found if not line.has_moved]
        for line in found:
            if line.has_moved and not any(_coincide(line.quad, one.quad) for one in kept):
                kept.append(line)
        return kept


def _detect(view: View, rects: Sequence[Rect], scale: float) -> list[Quad]:
    return [
        quad + np.array(rect[:2], np.float32)
        for rect in rects
        for quad in recognition.detect(regions.cut(view.rgb, rect), scale)
    ]


def _read(view: View, quad: Quad, tries: int) -> list[Line]:
    """What is not text is a line too, so that it is not read again."""
    lines = []
    for row, words in recognition.recognise(view.rgb, quad):
        # Less its margin, where the background may move otherwise.
        margin = round(_MARGIN * min(recognition.sides(row)))
        rect = regions.grown(regions.around(row, view.size), -margin, view.size)
        lines.append(Line(row, words, regions.cut(view.grey, rect).copy(), rect, tries))
    return lines


def _worth(lines: Sequence[Line]) -> float:
    return sum(recognition.worth(line.words) for line in lines)


def _coincide(one: Quad, other: Quad) -> bool:
    """Whether half of the smaller lies in the larger."""
    smaller = min(cv2.contourArea(one), cv2.contourArea(other))
    return cv2.intersectConvexConvex(one, other)[0] > smaller / 2


def _rivals(quads: Sequence[Quad], lines: Sequence[Line]) -> list[tuple[list[Quad], list[Line]]]:
    """Groups the detections with the known lines in their place, however each cuts the text up."""
    groups: list[tuple[list[Quad], list[Line]]] = []
    for quad in quads:
        found, known = [quad], {line: None for line in lines if _coincide(line.quad, quad)}
        for at in reversed(range(len(groups))):
            if known.keys() & groups[at][1]:
                more_found, more_known = groups.pop(at)
                found, known = found + more_found, known | dict.fromkeys(more_known)
        groups.append((found, list(known)))
    return groups


def _is_known(quad: Quad, lines: Sequence[Line]) -> bool:
    """Whether settled lines lie all along a detection, leaving no room for another character."""
    settled = [line.quad for line in lines if line.is_settled and _coincide(line.quad, quad)]
    length, height = recognition.sides(quad)
    if length < height:
        quad, length, height = np.roll(quad, 1, 0), height, length
    inset = 0.35 * height / length
    along = np.linspace(inset, 1 - inset, 2 + int(length / max(1, height)))[:, None]
    middles = (1 - along) * quad[[0, 3]].mean(0) + along * quad[[1, 2]].mean(0)
    return all(
        any(cv2.pointPolygonTest(known, point, False) >= 0 for known in settled)
        for point in middles.tolist()
    )
