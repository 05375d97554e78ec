"""The few answers that the models are asked to score, and facts about each for the ranker."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from PIL import Image

from vitevqa_jax import metrics
from vitevqa_jax.ask import spans
from vitevqa_jax.ask.pictures import Viewer
from vitevqa_jax.ask.zero_shot import candidates, transcript
from vitevqa_jax.ask.zero_shot.candidates import Candidate
from vitevqa_jax.ask.zero_shot.cues import Asked
from vitevqa_jax.ask.zero_shot.ranking import Facts
from vitevqa_jax.ask.zero_shot.views import View

MOST_SPANS = 6
_ALIKE = 0.7
_LEAST = -12.0  # Below this log-probability, a model's scores tell little more.
# The facts that a finalist takes over from its span.
_KEPT = "is a line", "is a paragraph", "is part of a word", "nearness in meaning", "reader's logit"


@dataclasses.dataclass(frozen=True, eq=False)
class Finalist:
    text: str
    read: Candidate | None
    """Where the OCR read it, or something like it."""
    view: View
    """In which the model finds it likeliest."""
    facts: Facts


def finalists(
    asked: Asked,
    chances: dict[Candidate, float],
    shown: dict[View, tuple[Image.Image, str]],
    viewer: Viewer,
) -> list[Finalist]:
    """The likeliest spans, the model's reply to each view, and the span that is most like that.

    `shown` has each view's picture, and the prompt that goes with it.
    """
    views = list(shown)
    best: dict[str, Candidate] = {}
    total: dict[str, float] = {}
    for one in sorted(chances, key=lambda one: -chances[one]):
        key = spans.identity(one.span.text)
        best.setdefault(key, one)
        total[key] = total.get(key, 0.0) + chances[one]

    def nearest(text: str) -> Candidate | None:
        own = spans.identity(text)
        key = max(best, key=lambda key: (spans.likeness(text, key), key == own), default="")
        return best[key] if spans.likeness(text, key) >= _ALIKE else None

    if asked.is_yes_or_no:
        replies, read = [], dict[str, Candidate | None](yes=None, no=None)
    else:
        replies = [viewer.reply([picture], prompt) for picture, prompt in shown.values()]
        likeliest = [best[key] for key in sorted(total, key=lambda key: -total[key])[:MOST_SPANS]]
        near = {reply: nearest(reply) for reply in replies if spans.identity(reply)}
        read = {one.span.text: one for one in (*likeliest, *near.values()) if one}
        known = set(map(metrics.normalize, read))
        for reply, like in near.items():
            if metrics.normalize(reply) not in known:
                known.add(metrics.normalize(reply))
                read[reply] = like
    if not read:
        return []
    said = {spans.identity(reply): reply for reply in replies}
    spoken = [said.get(spans.identity(text), _in_sentence_case(text)) for text in read]
    seen = np.array([viewer.scores([one], prompt, spoken) for one, prompt in shown.values()]).T
    found = []
    for (text, source), scores in zip(read.items(), seen, strict=True):
        key = spans.identity(text)
        likeness = [spans.likeness(text, reply) for reply in replies] or [0.0]
        facts = candidates.of_text(asked, text) | {
            "SmolVLM's best score": _softened(scores.max()),
            "SmolVLM's mean score": _softened(scores).mean(),
            "SmolVLM's first score": _softened(scores[0]),
            "SmolVLM's chance": np.exp(scores).mean(),
            "share of the replies": np.mean([key == spans.identity(r) for r in replies] or [False]),
            "likeness to a reply": max(likeness),
            "is spelt as a reply": metrics.normalize(text) in map(metrics.normalize, replies),
            "is inside a reply": any(key in other and key != other for other in said),
            "holds a reply": any(other in key and key != other for other in said if other),
            "was read": key in total,
            "was read, if a colour is asked for": asked("colour") * (key in total),
            "is yes": text == "yes",
            "is yes or no, unasked": not asked.is_yes_or_no and key in ("yes", "no"),
        }
        if source:
            facts |= {
                "was nearly read": key not in total,
                "chance as a span": total[spans.identity(source.span.text)],
                "log-chance as a span": math.log(1 + 1e3 * total[spans.identity(source.span.text)]),
                "is in a view": any(view.holds(source.span) for view in views),
                "the OCR's doubt": (key in total) * (1 - source.span.confidence),
                **{name: source.facts.get(name, 0.0) for name in _KEPT},
            }
        found.append(Finalist(text, source, views[scores.argmax()], facts))
    return found


def of_winner(
    asked: Asked, winner: Finalist, log_chance: float, lines: Sequence[transcript.Line]
) -> Facts:
    """What tells whether the best finalist is right, or the video has no answer."""
    words = {word for line in lines for word in line.span.text.split()}
    found = [any(transcript.is_same(key, word) for word in words) for key in asked.keys]
    return winner.facts | {
        "always": 1.0,
        "chance among the finalists": math.exp(log_chance),
        "share of the question's words on show": np.mean(found or [False]),
        "asks for yes or no": asked.is_yes_or_no,
        "asks for a colour": asked("colour"),
        "asks for a number": asked("number"),
    }


def _softened(scores: Float[np.ndarray, "*scores"]) -> Float[np.ndarray, "*scores"]:
    return np.maximum(scores, _LEAST + 0.2 * (scores - _LEAST))


def _in_sentence_case(text: str) -> str:
    """The model seldom replies in capitals, whatever the picture has."""
    return text.capitalize() if text.isupper() and len(text) > 3 else text
