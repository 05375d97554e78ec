"""`ask` and its plain baseline. Each takes a video, and then any number of questions about it."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from videotext.io.video import frames_at, identify
from vitevqa_jax.ask.zero_shot.model import Answerer
from vitevqa_jax.ask.zero_shot.server import Server
from vitevqa_jax.reading.channels import Channels

FRAMES = 4


@dataclasses.dataclass(frozen=True)
class Reply:
    answer: str
    guess: str
    """What `--guess` would give."""
    confidence: float = 0.0


Contestant = Callable[[Path], Callable[[str], Reply]]


def ours(model: str, server: str | None = None) -> Contestant:
    answerer = Answerer(model, server=server, transcripts=Channels().transcripts)

    def about(path: Path) -> Callable[[str], Reply]:
        clip = answerer.clip(path)

        def reply(question: str) -> Reply:
            said = answerer.replies(clip, question)
            one, guess = (answerer.checked(said, guess) for guess in (False, True))
            return Reply(one.text, guess.text, one.confidence)

        return reply

    return about


def even_frames(model: str, url: str) -> Contestant:
    server = Server(url, model)

    def about(path: Path) -> Callable[[str], Reply]:
        times = (np.arange(FRAMES) + 0.5) / FRAMES * identify(path)[1].duration_s
        shown = [Image.fromarray(frame.rgb()) for _, frame in frames_at(path, times)]

        def reply(question: str) -> Reply:
            said = server.reply(shown, f"{question}\nGive a very brief answer.").removesuffix(".")
            return Reply(said, said)

        return reply

    return about
