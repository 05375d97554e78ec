"""Answers with no training run: evidence is chosen, a reader replies, and the reply is checked."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
from scipy.special import expit

from videotext.engine import precision as precisions
from videotext.errors import InputError
from videotext.io import files
from vitevqa_jax.ask.answers import LANGUAGE, Answer, identity, screen_of
from vitevqa_jax.ask.zero_shot import cues, ranking, support
from vitevqa_jax.ask.zero_shot.evidence import Clip, Evidence
from vitevqa_jax.ask.zero_shot.local import Local
from vitevqa_jax.ask.zero_shot.ranking import Facts, Ranker
from vitevqa_jax.ask.zero_shot.server import Server
from vitevqa_jax.ask.zero_shot.text_models import TextModels
from vitevqa_jax.speech.transcripts import Transcript

# SmolVLM, SmolLM2, and how many pictures are looked at.
RECIPES = {
    "default": ("HuggingFaceTB/SmolVLM-500M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 3),
    "quick": ("HuggingFaceTB/SmolVLM-256M-Instruct", None, 1),
}
LEAD = "lead over no answer"


class Reply(NamedTuple):
    evidence: Evidence
    text: str
    confidence: float
    stands: bool
    """Whether it is likelier than that the video has no answer."""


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
        return identity([self.name, vars(self.ranker), self._guess, self._sees], self.reader.source)

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> Iterator[Answer]:
        clip = self.clip(video)
        for question in questions:
            yield self.checked(self.replies(clip, question), self._guess)

    def clip(self, video: files.PathLike) -> Clip:
        reading = screen_of(video, self.language, self._sees)
        return Clip(video, reading, self._transcripts(video), self._sees)

    def evidence(self, clip: Clip, question: str) -> Evidence:
        return Evidence(clip, question, self._text_models, self.ranker.spans)

    def finalists(self, evidence: Evidence) -> dict[str, Facts]:
        """The reader's replies, each with all that speaks for it."""
        replies = self.reader.replies(evidence)
        return {text: own | support.of_reply(text, evidence) for text, own in replies.items()}

    def replies(self, clip: Clip, question: str) -> list[Reply]:
        """The best reply to the question, or to each half of it."""
        question = " ".join(question.split())  # as pasted, it may have no-break spaces
        return [self._reply(self.evidence(clip, x)) for x in cues.halves(question) or [question]]

    def _reply(self, evidence: Evidence) -> Reply:
        text, facts = winner(self.finalists(evidence), self.ranker.finalists)
        if evidence.asked.is_for_several and not support.is_borne_out(text, evidence):
            # Such as "What are the colours of the logo?", which only a picture answers.
            evidence.asked = dataclasses.replace(evidence.asked, kind="short")
            return self._reply(evidence)
        confidence = float(expit(ranking.scores(self.ranker.confidence, [facts])[0]))
        return Reply(evidence, text, confidence, facts[LEAD] >= 0)

    def checked(self, replies: Sequence[Reply], guess: bool) -> Answer:
        """One answer, of the replies' parts that the video supports."""
        answers = [
            support.answer(
                text if stands or guess else "", sure, evidence, self.reader.trusts_pictures, guess
            )
            for evidence, text, sure, stands in replies
        ]
        if len(answers) == 1:
            return answers[0]
        sure = math.prod(one.confidence for one in answers)
        parts = [dataclasses.replace(x, confidence=sure) for one in answers for x in one.parts]
        return support.joined(parts, ", ") or answers[0]


def winner(finalists: dict[str, Facts], weights: ranking.Weights) -> tuple[str, Facts]:
    """The best reply that is not empty, and the facts from which its confidence comes."""
    finalists = finalists or {"": {}}
    logs = dict(zip(finalists, ranking.log_chances(weights, [*finalists.values()]), strict=True))
    reply = max(logs, key=lambda text: (bool(text), logs[text]))
    standing = {
        "always": 1.0,
        "chance among the finalists": math.exp(logs[reply]),
        LEAD: logs[reply] - logs.get("", logs[reply]),
    }
    return reply, finalists[reply] | standing


def _local(model: str, precision: str | None) -> Local:
    precision = precision or ("int8" if jax.default_backend() == "cpu" else "float32")
    if precision == "float16":
        raise InputError("SmolVLM runs in float32, bfloat16 or int8, and not in float16.")
    resolved = precisions.resolve(precision)  # "auto" gives float16 on an older GPU.
    return Local(
        *RECIPES.get(model, (model, None, 2)), resolved if resolved != "float16" else "float32"
    )
