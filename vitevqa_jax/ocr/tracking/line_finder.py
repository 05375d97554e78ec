"""Finds the lines of text in each keyframe, and recognises again only those that changed."""

from collections.abc import Sequence

import cv2
import numpy as np

from vitevqa_jax.ocr import regions
from vitevqa_jax.ocr.engines import line_readers, missing_letters, recognition
from vitevqa_jax.ocr.engines.recognition import Quad
from vitevqa_jax.ocr.regions import Grey, Rect
from vitevqa_jax.ocr.tracking.keyframes import Moment, View
from vitevqa_jax.ocr.tracking.lines import TRACE, Line, better, is_same_text, worth
from vitevqa_jax.ocr.tracking.planning import Planner, close_ups
from vitevqa_jax.ocr.tracks import key_of

_MARGIN, _LEVEL = 0.15, 0.25  # of a line's height
_TELLING = 7  # characters: a shorter line may read well both ways
_PATIENCE = 2
_LASTING_S = 0.6


class LineFinder:
    """Follows known lines from keyframe to keyframe, and detects and reads new ones."""

    def __init__(self, language: str | None = None) -> None:
        self.unread_s = set[float]()
        """The times at which a line has letters that the default recogniser lacks."""
        self._blank_since_s = np.inf
        self._language = language
        self._read_line = line_readers.line_reader(language) if language else recognition.read_line
        self._lines: list[Line] = []
        self._grey: Grey = np.zeros((0, 0), np.uint8)  # the last keyframe
        self._planner = Planner()
        self._mirrored = 0  # how many more long lines have been mirrored than not

    def look(self, view: View, is_last: bool = False) -> list[Line]:
        """The lines on show. One that was there at the last look is the same object."""
        places = [regions.around(line.quad, view.size) for line in self._lines]
        rects, scale = self._planner.plan(view, places, is_last)
        kept = self._follow(view, rects)
        quads = _detect(view, rects, scale)

        lost = [line for line in self._lines if line.words and line not in kept]
        changing = [line.quad for line in lost] + [q for q in quads if not _is_known(q, kept)]
        close = _detect(view, *close_ups(changing, quads, scale, view.size))
        quads = close + [quad for quad in quads if not any(_coincide(quad, one) for one in close)]

        # Their strokes are there, but too much has changed around them to be sure of their text.
        doubtful = [line for line in lost if line.presence(view.grey) > TRACE]
        quads.sort(key=lambda quad: -max(recognition.sides(quad)))  # These tell of a mirror.
        for found, known in _rivals(quads, kept + doubtful):
            sure = [line for line in known if line not in doubtful]
            if all(_is_known(quad, sure) for quad in found):
                continue
            tries = 1 + max((line.tries for line in known), default=0)
            new = [line for quad in found for line in self._read(view, quad)]
            if is_same_text(new, known, self._grey, view.grey):
                new = better(new, known)
                for line in set(new) & set(doubtful):
                    line.patch, line.is_overlay = regions.cut(view.grey, line.rect).copy(), True
            elif worth(new) < worth(sure):
                new = sure
            elif not sure:
                tries = 1
            begun = tuple(key_of(line.text[:-1]) for line in known if len(line.text) > 2)
            for line in new:
                is_fresh = not line.corrects and line not in known
                line.tries, line.is_growing = (
                    tries,
                    is_fresh and key_of(line.text).startswith(begun),
                )
            kept = [line for line in kept if line not in known] + new
        self._lines, self._grey = kept, view.grey
        self._note_blank_lines(view.moment, is_last)
        return kept

    def _read(self, view: View, quad: Quad) -> list[Line]:
        """What is not text is a line too, so that it is not read again."""
        lines = []
        rows = recognition.recognise(view.rgb, quad, self._mirrored > 0, self._read_line)
        is_known = self._blank_since_s in self.unread_s
        for row, words in rows:
            if recognition.worth(words) > _TELLING:
                step = 1 if cv2.contourArea(row, oriented=True) < 0 else -1  # anticlockwise
                self._mirrored = int(np.clip(self._mirrored + step, -_PATIENCE, _PATIENCE))
            is_blank = not self._language and missing_letters.is_blank(
                view.rgb, row, words, is_known
            )
            words = words if self._language else missing_letters.marked(row, words)
            if not self._language and missing_letters.is_misspelt(view.rgb, row, words):
                self.unread_s.add(view.moment.time_s)
                words = ()
            # Less its margin, where the background may move otherwise.
            margin = round(_MARGIN * min(recognition.sides(row)))
            rect = regions.grown(regions.around(row, view.size), -margin, view.size)
            lines.append(Line(row, words, regions.cut(view.grey, rect).copy(), rect, is_blank))
        return lines

    def _note_blank_lines(self, now: Moment, is_last: bool) -> None:
        """A pattern in the scene may pass for a blank line, but seldom for long."""
        is_blank = any(line.is_blank for line in self._lines)
        since_s = self._blank_since_s = min(self._blank_since_s, now.time_s) if is_blank else np.inf
        if now.until_s - since_s >= _LASTING_S or (is_last and since_s == 0):
            self.unread_s.add(since_s)

    def _follow(self, view: View, rects: Sequence[Rect]) -> list[Line]:
        found, guess = [], None
        for line in self._lines:
            line.moved_from, (left, top, *_) = None, line.rect
            is_touched = any(regions.overlap(line.rect, rect) for rect in rects)
            if not is_touched or line.follow(view.grey, guess):
                found.append(line)
                # Lines mostly move together, and a wide search is costly.
                guess = (line.rect[0] - left, line.rect[1] - top) if line.moved_from else guess
        # A line that has gone may be "found" where its twin is.
        kept = [line for line in found if not line.moved_from]
        for line in found:
            if line.moved_from and not any(_coincide(line.quad, one.quad) for one in kept):
                kept.append(line)
        return kept


def _detect(view: View, rects: Sequence[Rect], scale: float) -> list[Quad]:
    return [
        quad + np.array(rect[:2], np.float32)
        for rect in rects
        for quad in _in_one_piece(recognition.detect(regions.cut(view.rgb, rect), scale))
    ]


def _in_one_piece(quads: Sequence[Quad]) -> list[Quad]:
    """Joins the overlapping parts of a line, which would each have half of a letter."""
    whole: list[Quad] = []
    for quad in sorted(quads, key=lambda quad: quad[0, 0]):
        at = next((at for at, left in enumerate(whole) if _runs_into(left, quad)), None)
        if at is None:
            whole.append(quad)
        else:
            corners = np.concatenate([whole[at], quad])
            (left, top), (right, bottom) = corners.min(0), corners.max(0)
            whole[at] = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return whole


def _runs_into(left: Quad, right: Quad) -> bool:
    """Whether both are level, in one row and of one height, and overlap."""
    (length, height), (other_length, _) = recognition.sides(left), recognition.sides(right)
    rows = np.concatenate([left, right])[:, 1].reshape(2, 2, 2)  # quad, top or bottom, corner
    is_level = np.ptp(rows, axis=(0, 2)).max() < _LEVEL * height
    return bool(is_level and right[0, 0] < left[1, 0] and max(length, other_length) > 2 * height)


def _coincide(one: Quad, other: Quad) -> bool:
    """Whether half of the smaller lies in the larger."""
    shared = cv2.intersectConvexConvex(one, other)[0]
    return shared > 0 and shared > min(cv2.contourArea(one), cv2.contourArea(other)) / 2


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
