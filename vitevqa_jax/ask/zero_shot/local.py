"""The reader on this machine: SmolVLM for the pictures, and SmolLM2 for the transcript."""

import functools
import math

import numpy as np

from videotext.pretrained.smolvlm.chat import Chat, TextChat
from videotext.pretrained.smolvlm.sequences import Prefix
from vitevqa_jax import metrics
from vitevqa_jax.ask.zero_shot import support, transcript, words
from vitevqa_jax.ask.zero_shot.evidence import Evidence, View
from vitevqa_jax.ask.zero_shot.pictures import Viewer
from vitevqa_jax.ask.zero_shot.ranking import Facts

_SPANS, _PROMPTS_WORDS, _PROMPTS_LETTERS = 8, 30, 240
_AS_RELEVANT = 0.85  # of the most that any line is
_LEAST_RELEVANCE = 0.4  # Unrelated texts have cosines below this.
_SYSTEM = "You answer questions about a video, from its speech and the text on its screen."
# For each kind: the words of transcript, the instruction, the reply's opening, and its tokens.
_PROMPTS = {
    "short": (200, "Answer with a few words from the video, not with a sentence.", "Answer:", 16),
    "yes or no": (200, "Answer yes or no.", "Answer:", 0),
    "list": (450, "List only the items asked for, separated by commas.", "Answer:", 48),
    "summary": (600, "Answer in two or three sentences.", "", 90),
}


class Local:
    """Small models are often wrong, so they give several replies for a ranker to choose from."""

    def __init__(self, smolvlm: str, smollm: str | None, views: int, precision: str) -> None:
        self.name, self._smollm = " and ".join(filter(None, (smolvlm, smollm))), smollm
        self._views, self._precision = views, precision
        self.looker = Chat(smolvlm, precision)
        self._viewer = Viewer(self.looker, views)
        self._shown = functools.lru_cache(1)(lambda text: self._reader.show(_SYSTEM, text))

    @functools.cached_property
    def _reader(self) -> TextChat:
        return TextChat(str(self._smollm), self._precision)

    def replies(self, evidence: Evidence) -> dict[str, Facts]:
        kind, can_read = evidence.asked.kind, self._smollm and evidence.clip.lines
        if kind == "time":
            return _moment(evidence)
        if kind in ("list", "summary") and can_read:
            return {self._reader.reply(self._read(evidence), _PROMPTS[kind][3]): {}}
        looked = [self._look(evidence, view) for view in evidence.views(self._views)]
        read = self._read(evidence) if can_read else None
        said: dict[str, list[str]] = {"SmolVLM": [], "SmolLM": []}
        if kind == "yes or no":
            texts = ["yes", "no"] if looked or read else []
        else:
            said["SmolVLM"] = [_first_line(self.looker.reply(one)) for one in looked]
            said["SmolLM"] = (
                [_first_line(self._reader.reply(read, _PROMPTS[kind][3]))] if read else []
            )
            texts = _finalists(evidence, [*said["SmolVLM"], *said["SmolLM"]])
        as_said = {words.bare(reply): reply for reply in said["SmolVLM"]}
        spoken = [as_said.get(words.bare(text), _as_a_sentence(text)) + "." for text in texts]
        scores = {
            "SmolVLM": [self.looker.score(one, spoken) for one in looked if texts],
            "SmolLM": [],
        }
        if read and texts:
            forms = [text.capitalize() if kind == "yes or no" else text for text in texts]
            both = self._reader.score(read, [*forms, *(f"{text}." for text in forms)])
            scores["SmolLM"] = [np.logaddexp(*np.reshape(both, (2, -1)))]
        # The likelier that the answer is spoken, the less the pictures count.
        chances = evidence.line_chances
        heard = sum(x for line, x in chances.items() if not line.is_shown) / (chances.total() or 1)
        trust = {"SmolVLM": 1 - heard, "SmolLM": 1 + heard}
        return {
            text: {
                f"{name}: {fact}": trust[name] * value
                for name, own in scores.items()
                if own
                for fact, value in _facts(text, said[name], np.array(own)[:, at]).items()
            }
            for at, text in enumerate(texts)
        }

    def _look(self, evidence: Evidence, view: View) -> Prefix:
        """The question follows the view's likeliest lines, since small print is read badly."""
        chances = evidence.line_chances
        shown = [line for line in evidence.clip.lines if view.shows(line)]
        kept = transcript.excerpt({line: chances[line] for line in shown}, _PROMPTS_WORDS, 0)
        text, question = "; ".join(line.text for line in kept), evidence.asked.question
        asked = (
            f"Text in the image: {text[:_PROMPTS_LETTERS]}\nQuestion: {question}"
            if text
            else question
        )
        is_whole = view.crop == evidence.clip.whole
        return self._viewer.asked(view.picture, f"{asked}\nGive a very brief answer.", is_whole)

    def _read(self, evidence: Evidence) -> Prefix:
        most_words, instruction, opening, _ = _PROMPTS[evidence.asked.kind]
        text = "".join(transcript.written(evidence.lines(most_words)))
        request = f"\n\nQuestion: {evidence.asked.question}\n{instruction}"
        return self._reader.request(self._shown(f"The video, in order:{text}"), request, opening)


def _moment(evidence: Evidence) -> dict[str, Facts]:
    """A small model cannot tell times. This takes the first of the most relevant lines."""
    lines, relevance = evidence.clip.lines, evidence.relevance
    most = max(map(relevance, lines), default=0.0)
    if most < _LEAST_RELEVANCE:
        return {}
    found = [line for line in lines if relevance(line) >= _AS_RELEVANT * most]
    at_s = found[-1].end_s if evidence.asked("late") else found[0].caption.start_s
    return {transcript.clock(at_s): {"relevance of a time": most}}


def _finalists(evidence: Evidence, replies: list[str]) -> list[str]:
    """The likeliest spans, the replies, and the span that is most like each."""
    spans = support.Spans(evidence)
    likeliest = [spans.best[key] for key, _ in spans.chances.most_common(_SPANS)]
    read = [one.text for one in (*likeliest, *map(spans.nearest, replies)) if one]
    return [*{metrics.normalize(x): x for x in reversed(read + replies) if words.bare(x)}.values()]


def _facts(text: str, replies: list[str], scores: np.ndarray) -> Facts:
    """From a model's replies and log-probabilities. Each is 0 if the model does not back it."""
    own, others = words.bare(text), [*map(words.bare, replies)]
    backing = 1 / (1 - scores / 4)
    return {
        "backing": backing.mean(),
        "best backing": backing.max(),
        "chance": math.fsum(np.exp(scores)) / len(scores),
        "likeness to a reply": max((words.likeness(text, one) for one in replies), default=0.0),
        "is spelt as a reply": metrics.normalize(text) in map(metrics.normalize, replies),
        "is inside a reply": any(own in other and own != other for other in others),
        "holds a reply": any(other in own and own != other for other in others if other),
    }


def _first_line(reply: str) -> str:
    return reply.partition("\n")[0].removesuffix(".").strip(' "')


def _as_a_sentence(text: str) -> str:
    """SmolVLM starts with a capital, and seldom has more, whatever the picture has."""
    text = text.lower() if text.isupper() and len(text) > 3 else text
    return text[:1].upper() + text[1:].removesuffix(".")
