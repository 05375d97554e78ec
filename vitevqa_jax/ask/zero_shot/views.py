"""The pictures that the model is shown: the frames with the likely answers, and a close-up."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from vitevqa_jax.ask import spans
from vitevqa_jax.ask.spans import Span, Word
from vitevqa_jax.ask.zero_shot.cues import Asked
from vitevqa_jax.ask.zero_shot.scenes import Scene, Timeline

_SAMPLES = (0.5, 0.03, 0.97)  # of the video's length, for what the OCR has not read
_LINES_A_CLOSE_UP = 12
_LARGEST_CLOSE_UP = 0.6  # of the frame's area
_PROMPTS_WORDS, _PROMPTS_LETTERS = 30, 240

Crop = tuple[int, int, int, int]


@dataclasses.dataclass(frozen=True)
class View:
    scene: Scene
    crop: Crop

    def holds(self, span: Span) -> bool:
        here = {word: word for word in self.scene.words}
        if span.words[0] not in here:
            return False
        x, y = spans.centre(here[span.words[0]].sighting.box)
        return self.crop[0] <= x <= self.crop[2] and self.crop[1] <= y <= self.crop[3]


def choose(
    asked: Asked, timeline: Timeline, chances: Mapping[Word, float], count: int
) -> list[View]:
    """The frame that shows most of the likely words, a close-up of it, and then other frames."""
    reading = timeline.reading
    whole, duration_s = (0, 0, reading.width, reading.height), max(reading.duration_s, 1e-3)
    samples = (timeline.at(round(share * duration_s, 3)) for share in _SAMPLES)
    scenes, views = list(dict.fromkeys([*timeline.scenes, *samples])), list[View]()
    onward = asked("late") - asked("early") + (asked("after") - asked("before")) / 2

    def gain(scene: Scene) -> float:
        seen = {word for view in views for word in view.scene.words}
        fresh = sum(chances.get(word, 0.0) for word in scene.words if word not in seen)
        apart_s = min((abs(scene.time_s - view.scene.time_s) for view in views), default=0.0)
        return fresh + (0.3 * onward * scene.time_s + 0.2 * apart_s) / duration_s

    while scenes and len(views) < count:
        scenes.remove(best := max(scenes, key=gain))
        views.append(View(best, whole))
        if len(views) == 1 < count and best.lines:
            line = max(best.lines, key=lambda one: sum(chances.get(w, 0.0) for w in one.words))
            left, top, right, bottom = crop = _around(line, reading.width, reading.height)
            if (right - left) * (bottom - top) <= _LARGEST_CLOSE_UP * whole[2] * whole[3]:
                views.append(View(best, crop))
    return views


def prompt(question: str, view: View, chances: Mapping[Word, float]) -> str:
    """The question, after the view's likeliest lines: the model reads small print badly."""
    lines = [line for line in view.scene.lines if view.holds(line)]
    kept, words = set(), 0
    for line in sorted(lines, key=lambda one: -sum(chances.get(w, 0.0) for w in one.words)):
        if words < _PROMPTS_WORDS:
            kept.add(line)
            words += len(line.words)
    text = "; ".join(line.text for line in lines if line in kept)[:_PROMPTS_LETTERS]
    return f"Text in the image: {text}\nQuestion: {question}" if text else question


def _around(line: Span, *size: int) -> Crop:
    """A window in which the line is legible, with some of what surrounds it."""
    side = max(_LINES_A_CLOSE_UP * line.height, min(size) / 3)
    extent = np.minimum(size, np.maximum(side, 1.6 * np.subtract(line.box[2:], line.box[:2])))
    corner = np.clip(spans.centre(line.box) - extent / 2, 0, size - extent)
    left, top, right, bottom = (round(edge) for edge in (*corner, *corner + extent))
    return left, top, right, bottom
