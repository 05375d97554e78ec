"""The candidate answers, from the model's replies and the OCR's spans, and the vote among them."""

import dataclasses
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from videotext.compat.rules import intent, placing
from videotext.compat.rules.intent import Intent
from videotext.compat.rules.views import View
from vitevqa_jax.ask import spans
from vitevqa_jax.ask.answers import Answer
from vitevqa_jax.ask.pictures import Viewer
from vitevqa_jax.ask.spans import Span

MOST_SPANS = 10
_ALIKE = 0.7
_SURE = 0.85
_NAME = re.compile(r"[A-Z][\w.'-]*(?: [A-Z][\w.'-]*)*")
_MEASURE = re.compile(r"(?<!\S)\d[\d.,]* [^\W\d]+")

WEIGHTS = {
    "fit": 1.0,
    "unread": -3.0,
    "respelt": -10.0,
    "title": 3.0,
    "unsure": -6.0,
    "pointed": 8.0,
    "inside_pointed": 3.0,
    "wrong_kind": -6.0,
    "echo": -6.0,
    "beside_name": 3.0,
    "name_cut_off": -2.0,
    "on_topic": 3.0,
    "lines": 0.5,
    "whole_lines": 2.0,
    "whole": 2.0,
    "length": 0.25,
    "size": 2.0,
}
"""What each fact about a candidate adds to the log-probability that the model gives it."""

_TRUST = 0.6  # in the model's log-probabilities, which are too sure of themselves
_TRUST_ALONE = 1.8  # With no reading behind it, a reply that the model doubts is made up.
_BAFFLED = -10.0  # Below this the model mostly cannot make a text out, which tells little.
_CROPPED = -1.0  # A crop may have cut off the true answer, and the model never says so.
_FINALISTS = 6
_CLOSE = 5.0
_TRUST_TOGETHER = 0.5


@dataclasses.dataclass(frozen=True)
class Candidate:
    text: str
    span: Span | None
    """Where the OCR read it."""
    respelt: float = 0.0
    """How far that is from what the model said, from 0 to 1."""


def spelt(reply: str, view: View, asked: Intent) -> Candidate:
    """The reply in the spelling of the fused readings, if they are sure of something like it."""
    scene = view.still.moment.scene
    rows = [Span.joining(row) for row in spans.rows_of(scene.lines)]
    alike, span = spans.closest(reply, [*scene.blocks, *rows])
    letters = spans.bare(reply)
    if span is None or not letters:
        return Candidate(reply, None)
    if alike == 1:  # Letters that stand apart, as on toy blocks, are a word all the same.
        is_spaced = len(span.words) == len(letters) > 1 or len(span.words) < len(reply.split())
        return Candidate(reply if is_spaced else span.text, span)
    if asked.value and (digits := re.findall(r"\d+", reply)):  # its unit may have been spelt out
        for value in (one for line in scene.lines for one in line.find(asked.value)):
            if re.findall(r"\d+", value.text) == digits:
                return Candidate(value.text, value)
    # A part of what the OCR took for one word, such as the 20 of "Gate:20" or "City" of "CityBank".
    escaped = re.escape(reply)
    ends = rf"(?<!\w){escaped}|{escaped}(?!\w)" if len(letters) > 3 else rf"(?<!\w){escaped}(?!\w)"
    if alike < 0.85:
        for line in scene.lines:
            for part in line.find(re.compile(ends, re.IGNORECASE)):
                return Candidate(reply, part)
    if alike >= _ALIKE:
        return Candidate(span.text if span.confidence >= _SURE else reply, span, 1 - alike)
    return Candidate(reply, None)


class Ballot:
    """The candidates of one view, and what speaks for each before the model has had its say."""

    def __init__(self, view: View, asked: Intent) -> None:
        self._view, self._asked = view, asked
        self._scene, self._meant = view.still.moment.scene, view.still.moment.meant
        self._named = placing.mentioned(asked.request, self._scene.words)
        self._names = [word for word, key in self._named.items() if not key.islower()]
        self._title = placing.title(self._scene)
        self._pointed = placing.pointed_at(asked, self._scene)
        if self._pointed and self._meant and self._meant.isdisjoint(self._pointed.words):
            self._pointed = None
        self._wholes = [*self._scene.paragraphs, *self._scene.blocks]
        if meant := self._meant:
            self._wholes += [Span.of(w for w in one.words if w in meant) for one in self._wholes]

    def likeliest(self) -> list[Candidate]:
        """The best distinct candidates among the spans that the OCR read in this view."""
        held = (one for one in self._spans() if all(map(self._view.holds, one.words)))
        found = dict.fromkeys(Candidate(one.text, one) for one in held if spans.bare(one.text))
        distinct: dict[str, Candidate] = {}
        for one in sorted(found, key=self.prior, reverse=True):
            distinct.setdefault(spans.bare(one.text), one)
        return list(distinct.values())[:MOST_SPANS]

    def variants(self, said: Candidate) -> list[Candidate]:
        """The reply, less what it repeats of the question, and with the rest of a name."""
        found, asked = [said], self._asked
        relation = asked.in_time or asked.in_space
        known = {spans.bare(key) for key in intent.keywords(relation.reference if relation else "")}
        words = said.text.split()
        if known and known < set(map(spans.bare, words)):
            rest = " ".join(word for word in words if spans.bare(word) not in known)
            found.append(spelt(rest, self._view, asked))
        if asked.wants_name and said.span:
            for name in (one for line in self._scene.lines for one in line.find(_NAME)):
                if set(said.span.words) < set(name.words) and self._named.keys().isdisjoint(
                    name.words
                ):
                    found.append(Candidate(name.text, name, said.respelt))
        return found

    def prior(self, candidate: Candidate) -> float:
        """A candidate's score by WEIGHTS, without the model's log-probability."""
        facts = self._facts_of_text(candidate)
        if candidate.span:
            facts |= self._facts_of_place(candidate.span)
        return sum(WEIGHTS[name] * fact for name, fact in facts.items())

    def _spans(self) -> Iterator[Span]:
        for span in (*self._scene.lines, *self._wholes):
            yield span
            yield Span.of(word for word in span.words if word not in self._named)
        for line in self._scene.lines:
            yield from line.find(_MEASURE)
            if self._asked.value:
                yield from line.find(self._asked.value)
            elif self._asked.unit:
                yield from line.parts(1)
        yield from filter(None, (self._pointed, self._title))

    def _facts_of_text(self, candidate: Candidate) -> dict[str, float]:
        asked, is_unread = self._asked, candidate.span is None
        keys = intent.keywords(asked.question)
        if len(candidate.text.split()) > 1:
            keys = [key for key in keys if key != asked.topic]
        words = [word for word in candidate.text.split() if spans.bare(word)]
        echoes = sum(any(placing.is_same(key, word) for key in keys) for word in words)
        says_nothing = is_unread and all(word.lower() in intent.COMMON_WORDS for word in words)
        return {
            "unread": is_unread * (0.4 if asked.form == "count" else 1.0),
            "respelt": candidate.respelt,
            "wrong_kind": not _is_of_kind(candidate.text, asked),
            "echo": 1.0 if says_nothing else (echoes / max(1, len(words))) ** 2,
            "length": min(len(spans.bare(candidate.text)), 40) ** 0.5 * (1 + asked.wants_all),
        }

    def _facts_of_place(self, span: Span) -> dict[str, float]:
        asked, still, pointed = self._asked, self._view.still, self._pointed
        letters, words = spans.bare(span.text), set(span.words)
        lines = Span.joining(line for line in self._scene.lines if not words.isdisjoint(line.words))
        wants_all, is_lines = asked.wants_all and not asked.value, spans.bare(lines.text) == letters
        is_exact = bool(asked.wants_all or asked.unit or asked.item)
        return {
            "fit": sum(still.fits[word] for word in words) / len(words),
            "unsure": 1 - span.confidence,
            "pointed": is_exact and pointed is not None and spans.bare(pointed.text) == letters,
            "inside_pointed": pointed is not None and words <= set(pointed.words),
            "beside_name": not wants_all
            and bool(set(lines.words).intersection(self._names) - words),
            "name_cut_off": bool(self._names) and not any(map(self._view.holds, self._names)),
            "on_topic": any(placing.is_same(asked.topic, word.track.text) for word in lines.words),
            "lines": is_lines,
            "whole_lines": wants_all and is_lines,
            "whole": wants_all and any(spans.bare(one.text) == letters for one in self._wholes),
            "title": asked.size > 0 and span == self._title,
            "size": asked.size * math.log(10 * span.height / still.shot.picture.height),
        }


def _is_of_kind(text: str, asked: Intent) -> bool:
    if asked.value:
        return bool(asked.value.fullmatch(text))
    if asked.unit == "letter":
        return len(spans.bare(text)) == 1
    if asked.unit == "word":
        return len(text.split()) == 1
    return not re.match(
        r"(?:yes|no|none|nothing|unanswerable|unknown)$|no (?:sign|text)", text.lower()
    )


@dataclasses.dataclass(frozen=True)
class Vote:
    candidate: Candidate
    view: View
    score: float


def elect(asked: Intent, views: Sequence[View], viewer: Viewer) -> Answer:
    """The candidate with the highest score over all the views."""
    if asked.form == "yes_no":
        return _yes_or_no(asked, views, viewer)
    tally: dict[str, list[Vote]] = {}
    cast = (vote for view in views for vote in _votes(asked, view, viewer))
    for vote in sorted(cast, key=lambda vote: -vote.score):
        tally.setdefault(spans.bare(vote.candidate.text), []).append(vote)
    leaders = [same[0] for same in tally.values()]
    totals = np.array([np.logaddexp.reduce([v.score for v in same]) for same in tally.values()])
    totals = _run_off(asked, leaders, totals, viewer)
    best = leaders[totals.argmax()]
    shot, span = best.view.still.shot, best.candidate.span
    return Answer(
        text=unicodedata.normalize("NFKC", best.candidate.text).strip(" ,;:•·"),
        confidence=float(np.exp(totals.max() - np.logaddexp.reduce(totals))),
        time_s=shot.time_s,
        box=span.box if span else best.view.crop,
        frame=shot.frame,
    )


def _yes_or_no(asked: Intent, views: Sequence[View], viewer: Viewer) -> Answer:
    """What holds in one view holds of the video."""
    scores = np.array([viewer.scores([one.picture], asked.request, ("yes", "no")) for one in views])
    chances = 1 / (1 + np.exp(scores[:, 1] - scores[:, 0]))
    view, chance = views[chances.argmax()], float(chances.max())
    text, shot = "yes" if chance > 0.5 else "no", view.still.shot
    return Answer(text, max(chance, 1 - chance), shot.time_s, view.crop, shot.frame)


def _run_off(asked: Intent, leaders: list[Vote], totals: np.ndarray, viewer: Viewer) -> np.ndarray:
    """Each frame seen alone gives some answer, so close rivals are judged with frames together."""
    close = [n for n in np.argsort(-totals)[:_FINALISTS] if totals[n] > totals.max() - _CLOSE]
    views = {leaders[n].view.still.shot.time_s: leaders[n].view for n in reversed(close)}
    if len(views) < 2:
        return totals
    shown = [views[time_s].picture for time_s in sorted(views)]
    scores = np.array(
        viewer.scores(shown, asked.request, [leaders[n].candidate.text for n in close])
    )
    judged = np.full_like(totals, -np.inf)
    judged[close] = totals[close] + _TRUST_TOGETHER * np.maximum(scores - scores.max(), -10)
    return judged


def _votes(asked: Intent, view: View, viewer: Viewer) -> list[Vote]:
    shown = [view.picture]
    prior = view.still.moment.prior + (0.0 if view.is_whole else _CROPPED)
    if asked.choices or asked.form in ("colour", "where"):  # It need not be written there.
        texts = asked.choices or [viewer.reply(shown, asked.request)]
        scored = zip(texts, viewer.scores(shown, asked.request, texts), strict=True)
        return [Vote(Candidate(text, None), view, prior + score) for text, score in scored]
    reply, ballot = viewer.reply(shown, asked.request), Ballot(view, asked)
    said, read = ballot.variants(spelt(reply, view, asked)), ballot.likeliest()
    of_reply, *of_read = viewer.scores(shown, asked.request, [reply, *(one.text for one in read)])
    votes: dict[str, Vote] = {}
    for one, score in zip(said + read, [of_reply] * len(said) + of_read, strict=True):
        trust = _TRUST if one.span else _TRUST_ALONE
        score = max(score, _BAFFLED + 0.3 * (score - _BAFFLED)) if one.span else score
        vote = Vote(one, view, prior + trust * score + ballot.prior(one))
        key = spans.bare(one.text)
        votes[key] = max(votes.get(key, vote), vote, key=lambda vote: vote.score)
    return list(votes.values())
