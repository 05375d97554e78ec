"""Ties a reply to the lines that bear it out, and tells what speaks for it."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vitevqa_jax.ask.answers import Answer
from vitevqa_jax.ask.zero_shot import candidates, words
from vitevqa_jax.ask.zero_shot.evidence import Evidence
from vitevqa_jax.ask.zero_shot.ranking import Facts
from vitevqa_jax.ask.zero_shot.transcript import Line
from vitevqa_jax.ocr import Box
from vitevqa_jax.ocr.tracks import union

_LEAST_SHARE = 0.5  # of a part's words that the video must have
_LEAST_CONTRAST = 16  # of 255, in a picture that is not blank
_NARROWED = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width forms, to ASCII
_WINDOW = 3  # lines
_CLOCK = re.compile(r"\b(?:(\d+):)?(\d+):(\d\d)\b")
_LEAD_IN = r"(?m)^.*:\n|\b(Screen|Speech): "
_ECHO = r"^The [^,\n]+? (are|were|include) (?=.*(,| and ))"
_NUMBERING = r"(?m)^\s*\d+[.)]\s+"
_BETWEEN = {"list": r"\n|;|,(?!\d)(?: and\b)?", "summary": r"\n|(?<=[.!?])\s+(?=[A-Z])"}
_KEPT = "is a line", "is a paragraph", "is part of a word", "nearness in meaning", "is said"


class Part(NamedTuple):
    text: str
    share: float
    """Of its words that the video has."""
    line: Line | None = None
    time_s: float = 0.0
    box: Box | None = None

    @property
    def is_borne_out(self) -> bool:
        return self.share >= _LEAST_SHARE


def answer(
    reply: str, confidence: float, evidence: Evidence, trusts_pictures: bool, guess: bool = False
) -> Answer:
    """The parts of the reply that the text bears out, or that what was looked at can."""
    asked, clip, view = evidence.asked, evidence.clip, next(iter(evidence.views(1)), None)
    is_blank = not view or np.ptp(view.picture.convert("L").getextrema()) < _LEAST_CONTRAST
    may_be_seen = asked.is_about_looks or (asked.kind == "short" and trusts_pictures)
    is_verdict = asked.kind == "yes or no" and clip.lines
    keeps_all = guess or is_verdict or (may_be_seen and not is_blank)
    looked_at = Part("", 0.0, time_s=view.time_s if view else 0.0)
    for line, _ in evidence.line_chances.most_common(1) if is_verdict or not view else ():
        looked_at = looked_at if line.is_shown else Part("", 0.0, line, line.time_s)

    def placed(part: Part) -> Answer:
        _, _, line, at_s, box = part if part.is_borne_out else looked_at
        (frame, time_s, _), text = clip.frame(at_s), part.text.translate(_NARROWED)
        return Answer(
            text, confidence, time_s, box or clip.whole, frame, line.channel if line else "screen"
        )

    parts = [placed(x) for x in parts_of(reply, evidence) if keeps_all or x.is_borne_out]
    if whole := joined(parts, " " if asked.kind == "summary" else ", "):
        return whole
    return dataclasses.replace(placed(looked_at), confidence=0.0 if reply else confidence)


def joined(parts: Sequence[Answer], between: str) -> Answer | None:
    text = between.join(part.text for part in parts)
    return dataclasses.replace(parts[0], text=text, parts=tuple(parts)) if parts else None


def parts_of(reply: str, evidence: Evidence) -> list[Part]:
    """A list's items, a summary's sentences, a time, or the whole of a short reply."""
    kind, lines = evidence.asked.kind, evidence.clip.lines
    if kind == "time" and (clock := _CLOCK.search(reply)) and lines:
        at_s = sum(
            int(x or 0) * unit for x, unit in zip(clock.groups(), (3600, 60, 1), strict=True)
        )
        near = (x for x in lines if min(abs(x.caption.start_s - at_s), abs(x.end_s - at_s)) <= 1)
        if line := max(near, key=evidence.relevance, default=None):
            box = line.track.box if line.is_shown else None
            return [Part(clock[0], 1.0, line, max(at_s, line.track.start_s), box)]
    reply = re.sub(_LEAD_IN, "", reply).strip()
    reply = re.sub(_NUMBERING, "", reply) if "\n" in reply else reply
    reply = re.sub(_ECHO, "", reply) if kind == "list" else reply
    pieces = re.split(_BETWEEN.get(kind, r"\n"), reply)
    if kind == "list" and len(pieces) == 1:
        pieces = reply.split(" and ")
    texts: dict[str, str] = {}
    for text in map(str.strip if kind == "summary" else words.trimmed, filter(words.bare, pieces)):
        texts.setdefault(text.casefold(), text)
    return [_placed(text, evidence) for text in texts.values()]


def is_borne_out(reply: str, evidence: Evidence) -> bool:
    """Whether any part of it is written or said."""
    return any(part.is_borne_out for part in parts_of(reply, evidence))


def _placed(text: str, evidence: Evidence) -> Part:
    """In the few lines that have most of its words. A summary may draw on all lines."""
    keys, lines = set(words.keys(text) or words.stems(text)), evidence.clip.lines
    keys = keys - set(evidence.asked.keys) or keys  # To repeat the question proves nothing.
    held = [{key for key in keys if words.holds(line.text, key)} for line in lines]
    windows = {at: set().union(*held[at : at + _WINDOW]) for at, own in enumerate(held) if own}
    if not windows:
        return Part(text, 0.0)
    chances = evidence.line_chances
    at = max(windows, key=lambda at: (len(windows[at]), len(held[at]), chances[lines[at]]))
    found = set().union(*held) if evidence.asked.kind == "summary" else windows[at]
    has_its_numbers = not any(key.isdigit() for key in keys - found)
    first, share = lines[at], has_its_numbers * len(found) / len(keys)
    together = [line for line in lines[at : at + _WINDOW] if line.caption is first.caption]
    used = [w for x in together for w in x.track.words if any(words.holds(w.text, k) for k in keys)]
    if not first.is_shown:
        return Part(text, share, first, used[0].start_s if used else first.time_s)
    boxes = [word.box_at(first.track.best.frame) for word in used] or [first.track.box]
    return Part(text, share, first, first.time_s, union(boxes))


def of_reply(text: str, evidence: Evidence) -> Facts:
    """What the video's text alone says for a reply, or for no answer."""
    if not text:
        share = evidence.asked.share_in([line.text for line in evidence.mentioned])
        return {"is no answer": 1.0, "share of the question's words in the video": share}
    source = evidence.span_like(text)
    is_read = bool(source and words.bare(source.text) == words.bare(text))
    facts = candidates.of_text(evidence.asked, text) | {
        "was read": is_read,
        "was read, if a colour is asked for": evidence.asked("colour") * is_read,
        "is yes": text == "yes",
    }
    if source:
        facts |= {name: source.facts.get(name, 0.0) for name in _KEPT} | {
            "was nearly read": not is_read,
            "chance as a span": evidence.spans[source],
            "log-chance as a span": math.log(1 + 1e3 * evidence.spans[source]),
            "the OCR's doubt": is_read * source.facts.get("the OCR's doubt", 0.0),
        }
    return facts
