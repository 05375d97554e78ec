"""Chooses what a reader gets: the lines, frames and close-ups that bear on a question."""

import bisect
import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from videotext.io import files
from videotext.io.video import frames_at, is_picture
from vitevqa_jax.ask.zero_shot import candidates, cues, ranking, transcript, words
from vitevqa_jax.ask.zero_shot.candidates import Candidate
from vitevqa_jax.ask.zero_shot.text_models import TextModels
from vitevqa_jax.ask.zero_shot.transcript import Line
from vitevqa_jax.ocr import Reading
from vitevqa_jax.ocr.captions import captions_of
from vitevqa_jax.speech.transcripts import Transcript

_RANKED_WORDS, _PICKED_SPANS, _TRIED_LINES = 300, 12, 8
_SAMPLES = (0.5, 0.03, 0.97)  # of the video's length, for what the OCR has not read
_ALIKE = 0.7
_LINES_A_CLOSE_UP = 12
_LARGEST_CLOSE_UP = 0.6  # of the frame's area

Crop = tuple[int, int, int, int]


class Clip:
    """A video's lines, and its frames as they are asked for. Unless `is_seen`, it has no views."""

    def __init__(
        self,
        path: files.PathLike,
        reading: Reading,
        said: Sequence[Transcript],
        is_seen: bool,
    ) -> None:
        self.path, self.reading, self.is_seen = path, reading, is_seen
        self.whole = (0, 0, reading.width, reading.height)
        captions = collections.defaultdict(list, screen=captions_of(reading))
        for one in said:
            captions[one.channel] += one.captions
        self.lines = transcript.lines_of(captions)
        self.frame = functools.lru_cache(8)(self._frame)

    def _frame(self, time_s: float) -> tuple[int, float, Image.Image]:
        """The number, the time and the picture of the frame that is on show."""
        [(_, frame)] = frames_at(self.path, [time_s])
        return frame.index, frame.time_s, Image.fromarray(frame.rgb())


@dataclasses.dataclass(frozen=True)
class View:
    time_s: float
    crop: Crop
    picture: Image.Image

    def shows(self, line: Line) -> bool:
        return (
            line.shows_at(self.time_s)
            and max(transcript.gaps(line.box_at(self.time_s), self.crop)) < 0
        )


class Evidence:
    """`weights` rank the candidates, and the likeliest of them decide where to look."""

    def __init__(
        self, clip: Clip, question: str, models: TextModels | None, weights: ranking.Weights
    ) -> None:
        self.clip, self.weights, lines = clip, weights, clip.lines
        self.asked = asked = cues.parse(question)
        models, texts = models if lines else None, [line.text for line in lines]
        cosines = models.nearness(question, texts) if models else np.zeros(len(lines))
        self.nearness = dict(zip(lines, cosines.tolist(), strict=True))
        self.mentioned = transcript.mentions(asked.keys, lines)
        if asked.kind == "time":
            about = max(range(len(lines)), key=lambda at: self.relevance(lines[at]), default=0)
            is_date = cues.asks_for_its_date(question, " ".join(texts[about : about + 2]))
            if is_date or is_picture(clip.path):
                self.asked = asked = dataclasses.replace(asked, kind="short")
        worth = cosines + np.linspace(asked("early"), asked("late"), len(lines)) ** 16
        worth = 0.2 + worth + [self.mentioned.get(line, 0.0) for line in lines]
        self._worth = dict(zip(lines, worth.tolist(), strict=True))
        ranked = self.lines(_RANKED_WORDS)
        picked = _picked(question, ranked, models) if models else {}
        self.candidates = candidates.candidates(asked, clip.reading, ranked, self.mentioned, picked)
        for one in self.candidates:
            one.facts["nearness in meaning"] = self.nearness[one.line]

    def relevance(self, line: Line) -> float:
        return self.mentioned.get(line, 0.0) + self.nearness[line]

    def lines(self, most_words: int) -> list[Line]:
        if self.asked.kind == "summary":
            return transcript.overview(self.clip.lines, self.mentioned, most_words)
        return transcript.excerpt(self._worth, most_words)

    @functools.cached_property
    def _chances(self) -> list[tuple[Candidate, float]]:
        found = np.exp(ranking.log_chances(self.weights, [one.facts for one in self.candidates]))
        return sorted(zip(self.candidates, found.tolist(), strict=True), key=lambda x: -x[1])

    @functools.cached_property
    def spans(self) -> dict[Candidate, float]:
        """The likeliest candidate of each text, with the chance of all. From the likeliest."""
        best, found = dict[str, Candidate](), collections.Counter[Candidate]()
        for one, chance in self._chances:
            found.update({best.setdefault(words.bare(one.text), one): chance})
        return dict(found.most_common())

    def span_like(self, text: str) -> Candidate | None:
        best = max(self.spans, key=lambda one: words.likeness(text, one.text), default=None)
        return best if best and words.likeness(text, best.text) >= _ALIKE else None

    @functools.cached_property
    def line_chances(self) -> collections.Counter[Line]:
        found: collections.Counter = collections.Counter()
        found.update({line: weight / 4 for line, weight in self.mentioned.items()})
        for one, chance in self._chances:
            found.update({one.line: chance})
        return found

    def views(self, count: int) -> list[View]:
        """The frame that shows most of the likely lines, a close-up of it, then other frames."""
        asked, clip, left = self.asked, self.clip, self.line_chances.copy()
        duration_s, views = max(clip.reading.duration_s, 1e-3), list[View]()
        tried = [line.time_s for line, _ in left.most_common(_TRIED_LINES)]
        times = dict.fromkeys([*tried, *(share * duration_s for share in _SAMPLES)])
        onward = asked("late") - asked("early") + (asked("after") - asked("before")) / 2

        def gain(time_s: float) -> float:
            fresh = sum(
                x * (1.2 if line.time_s == time_s else line.shows_at(time_s))
                for line, x in left.items()
            )
            apart_s = min((abs(time_s - view.time_s) for view in views), default=0.0)
            return fresh + (0.3 * onward * time_s + 0.2 * apart_s) / duration_s

        while clip.is_seen and times and len(views) < count:
            del times[best := max(times, key=gain)]
            picture = clip.frame(best)[2]
            if all(picture != view.picture for view in views):
                views.append(View(best, clip.whole, picture))
            shown = [line for line, _ in left.most_common() if line.shows_at(best)]
            if (
                len(views) == 1 < count
                and shown
                and (crop := _around(shown[0], best, picture.size))
            ):
                views.append(View(best, crop, picture.crop(crop)))
            for line in shown:
                del left[line]
        return views


def _picked(
    question: str, lines: Sequence[Line], models: TextModels
) -> dict[tuple[str, Line], ranking.Facts]:
    """The spans that a model of reading comprehension finds, up to the end of their row."""
    parts = transcript.written(lines)
    text, ends, found = "".join(parts), [*itertools.accumulate(map(len, parts))], {}
    for span in reversed(models.spans(question, text, _PICKED_SPANS)):
        line = lines[at := bisect.bisect_right(ends, span.start)]
        own = text[max(span.start, ends[at] - len(line.text)) : span.end].split("\n")[0]
        kind = "on the screen" if line.is_shown else "in speech"
        found[own.replace(";", ""), line] = {
            f"DistilBERT's chance {kind}": span.probability,
            f"DistilBERT's log-chance {kind}": math.log(1 + 1e3 * span.probability),
            "DistilBERT's logit": max(span.logit, 0.0),
        }
    return dict(reversed(found.items()))


def _around(line: Line, time_s: float, size: tuple[int, int]) -> Crop | None:
    """A window in which the line is legible, unless that is most of the frame."""
    box = np.reshape(line.box_at(time_s), (2, 2))
    side = max(_LINES_A_CLOSE_UP * line.height, min(size) / 3)
    extent = np.minimum(size, np.maximum(side, 1.6 * (box[1] - box[0])))
    corner = np.clip(box.mean(0) - extent / 2, 0, size - extent)
    left, top, right, bottom = (round(edge) for edge in (*corner, *corner + extent))
    return (
        (left, top, right, bottom) if extent.prod() <= _LARGEST_CLOSE_UP * math.prod(size) else None
    )
