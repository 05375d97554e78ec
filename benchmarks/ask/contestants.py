"""`ask` and its plain baselines. Each takes a video, and then any number of questions about it."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from videotext.io.video import frames_at
from videotext.pretrained.smolvlm.chat import Chat
from vitevqa_jax.ask import pictures
from vitevqa_jax.ask.answers import LANGUAGE
from vitevqa_jax.ask.span_reader import SpanReader
from vitevqa_jax.ask.zero_shot import transcript
from vitevqa_jax.ask.zero_shot.model import Answerer, Clip
from vitevqa_jax.ocr import read_video

FRAMES = 4


@dataclasses.dataclass(frozen=True)
class Reply:
    guess: str
    confidence: float = 0.0
    is_withheld: bool = False
    """Whether a user would get "" instead."""


Contestant = Callable[[Path], Callable[[str], Reply]]


def _ours(model: str) -> Contestant:
    answerer = Answerer(model, guess=True)

    def reply(clip: Clip, question: str) -> Reply:
        one = answerer.answer_about(clip, question)
        return Reply(one.text, one.confidence, one.confidence < answerer.ranker.least_confidence)

    return lambda path: functools.partial(reply, Clip(path))


def _even_frames(model: str) -> Contestant:
    viewer = pictures.Viewer(Chat(f"HuggingFaceTB/{model}"))

    def about(path: Path) -> Callable[[str], Reply]:
        times = (np.arange(FRAMES) + 0.5) / FRAMES * read_video(path, LANGUAGE).duration_s
        shown = [Image.fromarray(frame.rgb()) for _, frame in frames_at(path, times)]
        return lambda question: Reply(viewer.reply(shown, question))

    return about


def _on_the_transcript(read: Callable[[str, str], Reply]) -> Contestant:
    return lambda path: functools.partial(read, transcript.Passage(Clip(path).lines).text)


def _distilbert() -> Contestant:
    reader = SpanReader()

    def read(text: str, question: str) -> Reply:
        found = reader(question, text)
        return Reply(found[0].text, found[0].probability) if found else Reply("")

    return _on_the_transcript(read)


def _flan_t5() -> Contestant:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("google/flan-t5-base")
    model: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-base")

    def read(text: str, question: str) -> Reply:
        prompt = f"{text[:2000]}\n\nQuestion: {question}\nAnswer:"
        ids = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=16)
        return Reply(tokenizer.decode(ids[0], skip_special_tokens=True))

    return _on_the_transcript(read)


_SMOLVLMS = ("SmolVLM-256M-Instruct", "SmolVLM-500M-Instruct", "SmolVLM2-500M-Video-Instruct")
CONTESTANTS: dict[str, Callable[[], Contestant]] = {
    "default": functools.partial(_ours, "default"),
    "quick": functools.partial(_ours, "quick"),
    **{name: functools.partial(_even_frames, name) for name in _SMOLVLMS},
    "distilbert-squad": _distilbert,
    "flan-t5-base": _flan_t5,
}
