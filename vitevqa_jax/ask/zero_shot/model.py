"""Answers with no training run: the OCR and SmolVLM propose answers, and a ranker picks one."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy.special import expit

from videotext.engine import precision as precisions
from videotext.errors import InputError
from videotext.io import files
from videotext.io.video import frames_at
from videotext.pretrained.smolvlm.chat import Chat
from vitevqa_jax.ask import pictures, spans
from vitevqa_jax.ask.answers import LANGUAGE, Answer, identity
from vitevqa_jax.ask.spans import Word
from vitevqa_jax.ask.zero_shot import candidates, cues, finalists, ranking, transcript, views
from vitevqa_jax.ask.zero_shot.candidates import Candidate
from vitevqa_jax.ask.zero_shot.finalists import Finalist
from vitevqa_jax.ask.zero_shot.ranking import Ranker
from vitevqa_jax.ask.zero_shot.readers import Readers
from vitevqa_jax.ask.zero_shot.scenes import Timeline
from vitevqa_jax.ocr import read_video

_READERS_SPANS = 12
_KEPT_FRAMES = 8
_NARROWED = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms, to ASCII


@dataclasses.dataclass(frozen=True)
class Recipe:
    smolvlm: str
    views: int
    has_readers: bool


RECIPES = {
    "default": Recipe("HuggingFaceTB/SmolVLM-500M-Instruct", 2, True),
    "quick": Recipe("HuggingFaceTB/SmolVLM-256M-Instruct", 1, False),
}


class Clip:
    """A video's text, and its frames as they are asked for."""

    def __init__(self, path: files.PathLike, language: str = LANGUAGE) -> None:
        self.path, self.timeline = path, Timeline(read_video(path, language))
        self.lines = transcript.lines_of(self.timeline)
        self.frame = functools.lru_cache(_KEPT_FRAMES)(self._frame)

    def _frame(self, time_s: float) -> tuple[int, float, Image.Image]:
        """The number, the time and the picture of the frame that is on show."""
        [(_, frame)] = frames_at(self.path, [time_s])
        return frame.index, frame.time_s, Image.fromarray(frame.rgb())


@dataclasses.dataclass(frozen=True)
class Proposals:
    """What a clip's text alone offers as answers to a question."""

    asked: cues.Asked
    candidates: list[Candidate]
    mentioned: dict[transcript.Line, float]


class Answerer:
    """Answers questions about a video.

    `model` is "default", "quick", or another SmolVLM by hub name or folder. With `guess`, it gives
    its best answer even where the video seems not to show one.
    """

    language = LANGUAGE

    def __init__(
        self, model: str | None = None, precision: str = "float32", guess: bool = False
    ) -> None:
        if precision not in ("float32", "bfloat16", "auto"):
            raise InputError(f"SmolVLM runs in float32 or bfloat16, and not in {precision}.")
        half = precisions.resolve(precision) == "bfloat16"
        model = model or "default"
        self._recipe = RECIPES.get(model, Recipe(model, RECIPES["default"].views, False))
        self._ranker_name = model if model in RECIPES else "quick"
        self.name, self._guess = self._recipe.smolvlm, guess
        self._chat = Chat(self.name, bfloat16=half)
        self._viewer = pictures.Viewer(self._chat)
        self._readers = Readers(half) if self._recipe.has_readers else None

    @functools.cached_property
    def ranker(self) -> Ranker:
        return Ranker.named(self._ranker_name)

    @functools.cached_property
    def identity(self) -> str:
        """A digest of all that decides its answers."""
        return identity([vars(self._recipe), vars(self.ranker), self._guess], self._chat.model)

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> Iterator[Answer]:
        clip = Clip(video, self.language)
        return (self.answer_about(clip, question) for question in questions)

    def answer_about(self, clip: Clip, question: str) -> Answer:
        proposals = self.propose(clip, question)
        found = self.examine(clip, proposals, self.ranker.spans)
        reading = clip.timeline.reading
        if not found:
            return Answer("", 0.0, 0.0, (0, 0, reading.width, reading.height))
        chances = ranking.log_chances(self.ranker.finalists, [one.facts for one in found])
        best = found[chances.argmax()]
        facts = finalists.of_winner(proposals.asked, best, chances.max(), clip.lines)
        confidence = float(expit(ranking.scores(self.ranker.confidence, [facts])[0]))
        answers = self._guess or confidence >= self.ranker.least_confidence
        text = best.text.translate(_NARROWED).strip(" ,;:•·") if answers else ""
        at_s = best.read.line.scene.time_s if best.read else best.view.scene.time_s
        frame, time_s, _ = clip.frame(at_s)
        box = best.read.span.box if best.read else best.view.crop
        return Answer(text, confidence, time_s, box, frame)

    def propose(self, clip: Clip, question: str) -> Proposals:
        """The runs of words that might be the answer, from the text that bears on it."""
        asked, readers = cues.parse(question), self._readers if clip.lines else None
        mentioned = transcript.mentions(asked.keys, clip.lines)
        texts = [line.span.text for line in clip.lines]
        cosines = readers.nearness(question, texts) if readers else np.zeros(len(texts))
        nearness = dict(zip(clip.lines, cosines, strict=True))
        ends = np.linspace(asked("early"), asked("late"), len(texts)) ** 16
        worth = ends + cosines + [mentioned.get(line, 0.0) for line in clip.lines]
        lines = transcript.excerpt(clip.lines, worth.tolist())
        mentioned = {line: mentioned[line] for line in lines if line in mentioned}
        passage = transcript.Passage(lines)
        picked = readers.spans(question, passage.text, _READERS_SPANS) if readers else ()
        placed = [passage.at(one.start, one.end) for one in picked]
        found = candidates.candidates(asked, clip.timeline, lines, mentioned, placed)
        by_text = {spans.identity(one.text): one for one in reversed(picked)}
        for one in found:
            one.facts["nearness in meaning"] = nearness[one.line]
            if pick := by_text.get(spans.identity(one.span.text)):
                one.facts["reader's chance"] = pick.probability
                one.facts["reader's log-chance"] = math.log(1 + 1e3 * pick.probability)
                one.facts["reader's logit"] = max(pick.logit, 0.0)
        return Proposals(asked, found, mentioned)

    def examine(self, clip: Clip, proposals: Proposals, weights: ranking.Weights) -> list[Finalist]:
        """Looks where the likeliest candidates are, by `weights`, and scores them."""
        likely = np.exp(ranking.log_chances(weights, [one.facts for one in proposals.candidates]))
        chances = dict(zip(proposals.candidates, likely.tolist(), strict=True))
        weighted = [(one.span, chance) for one, chance in chances.items()]
        weighted += [(line.span, weight / 4) for line, weight in proposals.mentioned.items()]
        by_word: dict[Word, float] = {}
        for span, chance in weighted:
            for word in span.words:
                by_word[word] = by_word.get(word, 0.0) + chance / len(span.words)
        shown = {}
        for view in views.choose(proposals.asked, clip.timeline, by_word, self._recipe.views):
            picture = clip.frame(view.scene.time_s)[2].crop(view.crop)
            shown[view] = picture, views.prompt(proposals.asked.question, view, by_word)
        return finalists.finalists(proposals.asked, chances, shown, self._viewer)
