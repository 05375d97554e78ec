"""Answers with no training: the tracks say where to look, and SmolVLM what is there."""

import functools
from collections.abc import Sequence

import jax
from PIL import Image

from videotext.compat.rules import intent, lookups, moments, views, voting
from videotext.engine import precision as precisions
from videotext.errors import InputError
from videotext.io import files
from videotext.io.video import frames_at
from videotext.pretrained.smolvlm.chat import Chat
from videotext.pretrained.smolvlm.settings import DEFAULT_MODEL
from vitevqa_jax.ask import pictures, spans
from vitevqa_jax.ask.answers import Answer
from vitevqa_jax.ask.zero_shot.scenes import Scene, Timeline
from vitevqa_jax.ocr import read_video

_QUESTIONS_A_PASS = 4  # They share a pass over the video, and their frames are held together.


class Answerer:
    """Answers questions about a video with the OCR and a SmolVLM."""

    def __init__(self, model: str | None = None, precision: str = "float32") -> None:
        if precision not in ("float32", "bfloat16", "auto"):
            raise InputError(f"SmolVLM runs in float32 or bfloat16, and not in {precision}.")
        half = precisions.resolve(precision, jax.devices()[0]) == "bfloat16"
        self.name = model or DEFAULT_MODEL
        self._viewer = pictures.Viewer(Chat(self.name, bfloat16=half))

    def answer(self, path: files.PathLike, questions: Sequence[str]) -> list[Answer]:
        timeline, answers = Timeline(read_video(path)), []
        for start in range(0, len(questions), _QUESTIONS_A_PASS):
            answers += self._answer(path, timeline, questions[start : start + _QUESTIONS_A_PASS])
        return answers

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> list[Answer]:
        return self.answer(video, questions)

    def _answer(
        self, path: files.PathLike, timeline: Timeline, questions: Sequence[str]
    ) -> list[Answer]:
        find_event = functools.partial(self._find_event, path, timeline)
        intents = [intent.parse(question) for question in questions]
        chosen = [moments.choose(asked, timeline, find_event) for asked in intents]
        times = (moment.scene.time_s for group in chosen for moment in group)
        shots = {
            time_s: views.Shot(frame.index, frame.time_s, Image.fromarray(frame.rgb()))
            for time_s, frame in frames_at(path, times)
        }
        answers = []
        for asked, group in zip(intents, chosen, strict=True):
            stills = views.stills(asked, group, shots)
            if found := lookups.look_up(asked, timeline, stills):
                answers.append(_placed(path, *found))
            else:
                answers.append(voting.elect(asked, views.choose(stills, timeline), self._viewer))
        return answers

    def _find_event(self, path: files.PathLike, timeline: Timeline, phrase: str) -> float:
        """Of a few frames, the earliest that the model is about as sure as any to show it."""
        text, odds = lookups.named_text(f" {phrase}"), {}
        for time_s, frame in frames_at(path, timeline.samples(moments.MOST_SAMPLES)):
            shown = [Image.fromarray(frame.rgb())]
            if text:  # which the OCR has missed
                [odds[time_s]] = self._viewer.scores(shown, "What does the text say?", [text])
            else:
                yes, no = self._viewer.scores(shown, f"Does this show {phrase}?", ("yes", "no"))
                odds[time_s] = yes - no
        return next(time_s for time_s, one in odds.items() if one >= max(odds.values()) - 0.5)


def _placed(path: files.PathLike, text: str, scene: Scene, span: spans.Span | None) -> Answer:
    [(_, frame)] = frames_at(path, [scene.time_s])
    box = span.box if span else (0, 0, frame.width, frame.height)
    return Answer(text, span.confidence if span else 0.5, frame.time_s, box, frame.index)
