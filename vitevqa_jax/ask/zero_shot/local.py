"""The reader on this machine: SmolVLM for the pictures, and SmolLM2 for the transcript."""

import functools
import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from videotext.errors import InputError, ModelError
from videotext.pretrained.smolvlm.chat import Chat, TextChat
from videotext.pretrained.smolvlm.sequences import Prefix
from vitevqa_jax import metrics
from vitevqa_jax.ask.zero_shot import support, transcript, words
from vitevqa_jax.ask.zero_shot.evidence import Evidence, View
from vitevqa_jax.ask.zero_shot.ranking import Facts

_SPANS, _PROMPTS_WORDS, _PROMPTS_LETTERS = 8, 30, 240
_TILES = 2  # along the first frame's longer side
_AS_RELEVANT = 0.85  # of the most that any line is
_LEAST_COSINE = 0.5  # at which a line is on a subject, though in other words
_SYSTEM = "You answer questions about a video, from its speech and the text on its screen."
# For each kind: the words of transcript, the instruction, and the most tokens of a reply.
_PROMPTS = {
    "short": (200, "", 16),
    "yes or no": (200, "\nAnswer yes or no.", 1),
    "list": (450, "\nList only the items asked for, separated by commas.", 48),
    "summary": (600, "\nAnswer in two or three sentences.", 90),
}
# Told to be brief, SmolLM2 still writes sentences. A summary gets no example, lest it tell of that.
_EXAMPLES = (
    (
        "The video, in order:\nScreen: Baking bread; Ana Ruiz\nScreen: Step 1: Mix\nSpeech: I rest "
        "it because the dough must rise.\nScreen: Step 2: Bake; Oven 220; Exit\n\n"
        "Question: What comes after mixing?",
        "Answer: Bake",
    ),
    ("Question: Why does she rest it?", "Answer: the dough must rise"),
    ("Question: How much does the oven cost?", "Answer: unknown"),
    ("Question: Who is the baker?", "Answer: Ana Ruiz"),
    ("Question: How hot is the oven?", "Answer: 220"),
)


class _Witness(NamedTuple):
    """A model that has been shown one piece of evidence, and asked."""

    chat: Chat | TextChat
    asked: Prefix
    reply: str


class Local:
    """Small models are often wrong, so they give several replies for a ranker to choose from."""

    trusts_pictures = True  # The ranker weighs what only the pictures back against no answer.

    def __init__(self, smolvlm: str, smollm: str | None, views: int, precision: str) -> None:
        self.name, self._smollm = " and ".join(filter(None, (smolvlm, smollm))), smollm
        self._views, self._precision = views, precision
        self.looker = Chat(smolvlm, precision)
        self.source = self.looker.model
        self._seen = functools.lru_cache(4)(self._see)
        self._started = functools.cache(lambda examples: self._reader.start(_SYSTEM, examples))
        self._shown = functools.lru_cache(1)(
            lambda examples, text: self._reader.show(self._started(examples), text)
        )

    @functools.cached_property
    def _reader(self) -> TextChat:
        try:
            return TextChat(str(self._smollm), self._precision)
        except InputError as error:
            raise ModelError(str(error)) from None

    def replies(self, evidence: Evidence) -> dict[str, Facts]:
        """What speaks for each. The empty one says that the video has no answer."""
        kind, can_read = evidence.asked.kind, self._smollm and evidence.clip.lines
        if kind == "time":
            return _moment(evidence)
        if evidence.asked.is_for_several and can_read:
            return {self._read(evidence).reply: {}}
        views = evidence.views(self._views)
        tiles = [min(self._views, _TILES), *[1] * len(views)]
        with ThreadPoolExecutor(2) as pool:  # One model alone keeps a CPU's cores partly idle.
            read = [pool.submit(self._read, evidence)] if can_read else []
            looked = list(pool.map(functools.partial(self._look, evidence), views, tiles))
            witnesses = [*looked, *(one.result() for one in read)]
            said = [one.reply for one in witnesses]
            texts = ["yes", "no", ""] if kind == "yes or no" else _finalists(evidence, said)
            scores = np.array([*pool.map(lambda one: _scores(one, texts, looked), witnesses)])
        # The likelier that the answer is spoken, the less the pictures count.
        chances, found = evidence.line_chances, {text: Facts() for text in texts}
        heard = sum(x for line, x in chances.items() if not line.is_shown) / (chances.total() or 1)
        for name, own, trust in (
            ("SmolVLM", slice(len(looked)), 1 - heard),
            ("SmolLM", slice(len(looked), None), 1 + heard),
        ):
            for text, theirs in zip(texts, scores[own].T, strict=False) if said[own] else ():
                facts = _facts(text, said[own], theirs)
                found[text] |= {f"{name}: {fact}": trust * x for fact, x in facts.items()}
        return found

    def _look(self, evidence: Evidence, view: View, tiles: int) -> _Witness:
        """The question follows the view's likeliest lines, since small print is read badly."""
        chances, asked = evidence.line_chances, evidence.asked.question
        shown = {line: chances[line] for line in evidence.clip.lines if view.shows(line)}
        if shown:
            text = "; ".join(line.text for line in transcript.excerpt(shown, _PROMPTS_WORDS, 0))
            asked = f"Text in the image: {text[:_PROMPTS_LETTERS]}\nQuestion: {asked}"
        seen = self._seen(view.picture.size, view.picture.tobytes(), tiles)
        prefix = self.looker.request(seen, f"{asked}\nGive a very brief answer.")
        return _Witness(self.looker, prefix, _brief(self.looker.reply(prefix)))

    def _see(self, size: tuple[int, int], pixels: bytes, tiles: int) -> Prefix:
        picture = np.frombuffer(pixels, np.uint8).reshape(*size[::-1], 3)
        return self.looker.show_in_tiles(picture, tiles)

    def _read(self, evidence: Evidence) -> _Witness:
        most_words, instruction, most_tokens = _PROMPTS[kind := evidence.asked.kind]
        text = "".join(transcript.written(evidence.lines(most_words)))
        request = f"\n\nQuestion: {evidence.asked.question}{instruction}"
        opening = "" if kind == "summary" else "Answer:"
        shown = self._shown(_EXAMPLES if kind == "short" else (), f"The video, in order:{text}")
        prefix = self._reader.request(shown, request, opening)
        reply = self._reader.reply(prefix, most_tokens)
        reply = reply if evidence.asked.is_for_several else _brief(reply)
        # It has seen no picture, so what the transcript lacks is made up.
        holds = kind == "yes or no" or support.is_borne_out(reply, evidence)
        return _Witness(self._reader, prefix, reply if holds and not words.declines(reply) else "")


def _moment(evidence: Evidence) -> dict[str, Facts]:
    """A small model cannot tell times. This takes the first of the most relevant lines."""
    lines, relevance = evidence.clip.lines, evidence.relevance
    question = evidence.asked.question
    most = max(map(relevance, lines), default=0.0)
    found = [line for line in lines if relevance(line) >= _AS_RELEVANT * most]
    share = evidence.asked.share_in([line.text for line in found])
    if not found or (share < 0.5 and max(evidence.nearness.values()) < _LEAST_COSINE):
        return {}
    if re.search(r"\b(end|stop|finish|disappear|go away)\W*$", question, re.I):
        at_s = found[-1].end_s
    else:
        at_s = found[-1 if re.search(r"\b(last|final)\b", question) else 0].caption.start_s
    return {transcript.clock(at_s): {"relevance of a time": most}}


def _finalists(evidence: Evidence, replies: list[str]) -> list[str]:
    """The likeliest spans, the replies, the span that is most like each, and no answer."""
    read = [x.text for x in (*[*evidence.spans][:_SPANS], *map(evidence.span_like, replies)) if x]
    found = {metrics.normalize(x): x for x in reversed(read + replies) if words.bare(x)}
    return [*found.values(), ""]


def _scores(witness: _Witness, texts: list[str], looked: list[_Witness]) -> list[float]:
    """The log-probability of each text, in the form in which that model would say it."""
    if isinstance(witness.chat, TextChat):
        forms = {"": "unknown", "yes": "Yes", "no": "No"}
        return witness.chat.score(witness.asked, [forms.get(text, text) for text in texts])
    forms = {words.bare(one.reply): one.reply for one in reversed(looked)} | {"": "Unanswerable"}
    spoken = [forms.get(words.bare(text), _as_a_sentence(text)) + "." for text in texts]
    return witness.chat.score(witness.asked, spoken)


def _facts(text: str, replies: list[str], scores: np.ndarray) -> Facts:
    """From a model's replies and log-probabilities. Each is 0 if the model does not back it."""
    backing = 1 / (1 - scores / 4)
    return {
        "backing": backing.mean(),
        "best backing": backing.max(),
        "chance": np.exp(scores).mean(),
        "likeness to a reply": max(words.likeness(text, one) for one in replies),
        "is spelt as a reply": metrics.normalize(text) in map(metrics.normalize, replies),
    }


def _brief(reply: str) -> str:
    return "" if words.declines(reply) else words.trimmed(reply.partition("\n")[0]).strip(' "')


def _as_a_sentence(text: str) -> str:
    """SmolVLM starts with a capital, and seldom has more, whatever the picture has."""
    text = text.lower() if text.isupper() and len(text) > 3 else text
    return text[:1].upper() + text[1:].removesuffix(".")
