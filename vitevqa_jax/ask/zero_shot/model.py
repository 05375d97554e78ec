"""Answers with no training run: evidence is chosen, a reader replies, and the reply is checked."""

import functools
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from scipy.special import expit

from videotext.engine import precision as precisions
from videotext.errors import InputError
from videotext.io import files
from vitevqa_jax.ask.answers import LANGUAGE, Answer, identity, screen_of
from vitevqa_jax.ask.zero_shot import ranking, support
from vitevqa_jax.ask.zero_shot.evidence import Clip, Evidence
from vitevqa_jax.ask.zero_shot.local import Local
from vitevqa_jax.ask.zero_shot.ranking import Facts, Ranker
from vitevqa_jax.ask.zero_shot.server import Server
from vitevqa_jax.ask.zero_shot.text_models import TextModels
from vitevqa_jax.speech.transcripts import Transcript

# SmolVLM, SmolLM2, and how many pictures are looked at.
RECIPES = {
    "default": ("HuggingFaceTB/SmolVLM-500M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 2),
    "quick": ("HuggingFaceTB/SmolVLM-256M-Instruct", None, 1),
}


class Answerer:
    """`model` is one of RECIPES, another SmolVLM by hub name or folder, or a `server`'s model.

    With `guess`, it gives its best answer even where nothing in the video supports one.
    """

    language = LANGUAGE

    def __init__(
        self,
        model: str | None = None,
        precision: str | None = None,
        guess: bool = False,
        server: str | None = None,
        transcripts: Callable[[files.PathLike], Sequence[Transcript]] = lambda video: (),
        sees: bool = True,
    ) -> None:
        model = model or "default"
        kind = "server" if server else model if model in RECIPES else "quick"
        self.reader = Server(server, model) if server else _local(model, precision)
        self.name, self.ranker = self.reader.name, Ranker.named(kind)
        self._guess, self._transcripts, self._sees = guess, transcripts, sees
        self._text_models = None if kind == "quick" else TextModels()

    @functools.cached_property
    def identity(self) -> str:
        """A digest of all that decides its answers."""
        own = self.reader.url if isinstance(self.reader, Server) else self.reader.looker.model
        return identity([self.name, vars(self.ranker), self._guess, self._sees], own)

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> Iterator[Answer]:
        clip = self.clip(video)
        for evidence in (self.evidence(clip, question) for question in questions):
            yield self.checked(*self.reply(evidence), evidence, self._guess)

    def clip(self, video: files.PathLike) -> Clip:
        reading = screen_of(video, self.language, self._sees)
        return Clip(video, reading, self._transcripts(video), self._sees)

    def evidence(self, clip: Clip, question: str) -> Evidence:
        return Evidence(clip, question, self._text_models, self.ranker.spans)

    def finalists(self, evidence: Evidence) -> dict[str, Facts]:
        """The reader's replies, each with all that speaks for it."""
        spans, replies = support.Spans(evidence), self.reader.replies(evidence)
        is_short = evidence.asked.kind in ("short", "yes or no")
        return {
            text: own | (spans.facts(text) if is_short else {}) for text, own in replies.items()
        }

    def reply(self, evidence: Evidence) -> tuple[str, float]:
        """The best one, and its confidence."""
        reply, facts = winner(self.finalists(evidence), evidence, self.ranker.finalists)
        return reply, float(expit(ranking.scores(self.ranker.confidence, [facts])[0]))

    def checked(self, reply: str, confidence: float, evidence: Evidence, guess: bool) -> Answer:
        # A list's confidence is that all of it is right. Each item is checked by itself.
        is_kept = (
            guess or evidence.asked.kind == "list" or confidence >= self.ranker.least_confidence
        )
        reply = reply if is_kept else ""
        # The local reader's confidence already tells whether to trust what only it has read.
        return support.answer(reply, confidence, evidence, isinstance(self.reader, Local), guess)


def winner(
    finalists: dict[str, Facts], evidence: Evidence, weights: ranking.Weights
) -> tuple[str, Facts]:
    """The best reply, and the facts from which its confidence comes."""
    finalists = finalists or {"": {}}
    chances = np.exp(ranking.log_chances(weights, list(finalists.values())))
    reply = list(finalists)[chances.argmax()]
    facts = finalists[reply] | support.of_winner(support.parts_of(reply, evidence), evidence)
    return reply, facts | {"chance among the finalists": chances.max()}


def _local(model: str, precision: str | None) -> Local:
    precision = precision or ("int8" if jax.default_backend() == "cpu" else "float32")
    if precision == "float16":
        raise InputError("SmolVLM runs in float32, bfloat16 or int8, and not in float16.")
    resolved = precisions.resolve(precision)  # "auto" gives float16 on an older GPU.
    return Local(
        *RECIPES.get(model, (model, None, 2)), resolved if resolved != "float16" else "float32"
    )
