"""A question with a text of any length as an encoder's windows, and its logits as spans of it."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tokenizers
from jaxtyping import Bool, Float, Int

from videotext.errors import InputError
from videotext.pretrained.text import TextModel
from vitevqa_jax import metrics
from vitevqa_jax.data.packs import SpanPack
from vitevqa_jax.data.shapes import slots_end_to_end

_CANDIDATES = 32  # of each window; the rest hold next to no probability
# RoBERTa takes the "%;" of "72%;" for one word, at whose middle no answer could end. The two
# letters are tokenizers' marks for a space.
_JOINED_PUNCTUATION = r"(?<![Ġ▁])[!-&(-/:-@]"


@dataclasses.dataclass(frozen=True)
class Window:
    """The question and a part of the text, as tokens. The first token stands for no answer."""

    ids: Int[np.ndarray, " tokens"]
    types: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, "tokens 2"]
    """Each token's characters in the text."""
    edges: Bool[np.ndarray, "tokens 2"]
    """Whether a span may start at the token, and end at it: only whole words of the text do."""

    def __len__(self) -> int:
        return len(self.ids)


class TextSpan(NamedTuple):
    """An answer, which is `text[start:end]` of the text that was read."""

    text: str
    start: int
    end: int
    probability: float
    """Summed over the places that give the same answer; `start` and `end` are the likeliest."""
    logit: float
    """Not normalised, so it also compares the spans of different texts."""


class Windows:
    """Cuts texts into windows of `length` tokens, a quarter of which overlap the next."""

    def __init__(self, text: TextModel, length: int, lowercase: bool, read_all: bool) -> None:
        """A question is cut to a quarter of a window. With `read_all`, its windows grow instead."""
        self._most, self._read_all = text.settings.max_tokens, read_all
        self._length = min(length, self._most)
        self.overlap, self.questions_cut = self._length // 4, 0
        self._backend = tokenizers.Tokenizer.from_str(text.tokenizer.definition)
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = True  # a "[SEP]" on screen is only text
        splits = tokenizers.pre_tokenizers
        apart = splits.Split(tokenizers.Regex(_JOINED_PUNCTUATION), "isolated")
        first = self._backend.pre_tokenizer
        self._backend.pre_tokenizer = splits.Sequence(list(filter(None, [first, apart])))
        if lowercase:
            steps = [tokenizers.normalizers.Lowercase(), self._backend.normalizer]
            self._backend.normalizer = tokenizers.normalizers.Sequence(list(filter(None, steps)))

    def __call__(self, question: str, text: str) -> list[Window]:
        question, text = (one.encode(errors="replace").decode() for one in (question, text))
        pair = self._backend.encode(question, text)
        part = np.array([-1 if one is None else one for one in pair.sequence_ids])
        words = np.array([-1 if one is None else one for one in pair.word_ids])
        offsets = np.array(pair.offsets)
        words[(part != 1) | (offsets[:, 0] == offsets[:, 1])] = -1  # a spare space is no word
        edges = np.stack([(words >= 0) & (words != np.roll(words, step)) for step in (1, -1)], 1)
        columns = np.array(pair.ids, np.int32), np.array(pair.type_ids, np.int32), offsets, edges
        asked, read = np.flatnonzero(part == 0), np.flatnonzero(part == 1)
        length, overlap = self._length, self.overlap
        if self._read_all:
            check_question(question, len(asked), self._most // 2)
            length = min(self._most, length + max(0, len(asked) - overlap))
        else:
            self.questions_cut += len(asked) > overlap
            asked = asked[:overlap]
        always = np.append(np.flatnonzero(part < 0), asked)
        room = length - len(always)
        starts = range(0, max(1, len(read) - overlap), room - overlap)
        chosen = (np.union1d(always, read[start : start + room]) for start in starts)
        return [Window(*(column[tokens] for column in columns)) for tokens in chosen]


def check_question(question: str, tokens: int, most: int) -> None:
    if tokens > most:
        raise InputError(
            f"The question {question[:40]!r}... has over {most} tokens, which is the most that "
            "this model reads. Shorten it."
        )


def packed(windows: Sequence[Window | None], slots: int, length: int) -> SpanPack:
    """The windows end to end, in room for `slots` tokens. None is a masked row."""
    places = slots_end_to_end(np.array([len(one or ()) for one in windows]), length)
    ids, types = np.zeros((2, slots), np.int32)
    for window, row in zip(windows, places, strict=True):
        if window:
            ids[row[: len(window)]], types[row[: len(window)]] = window.ids, window.types
    return SpanPack(ids, types, places)


def best_spans(
    text: str,
    windows: Sequence[Window],
    logits: Sequence[Float[np.ndarray, "length 2"]],
    longest: int,
    may_be_empty: bool = False,
    breaks: Sequence[int] = (),
) -> list[TextSpan]:
    """The distinct answers of up to `longest` tokens, the likeliest first.

    None runs across one of the `breaks`, which are ascending places in the text.
    One softmax runs over the spans of all windows. No answer scores as in the surest window.
    """
    scores: dict[tuple[int, int], float] = {}
    for window, ends in zip(windows, logits, strict=True):
        allowed = np.tril(np.triu(np.outer(*window.edges.T)), longest - 1)
        parts = np.searchsorted(breaks, window.offsets[:, 0])
        first, last = np.nonzero(allowed & np.equal.outer(parts, parts))
        sums = ends[first, 0] + ends[last, 1]
        for at in np.argsort(-sums, kind="stable")[:_CANDIDATES]:
            place = int(window.offsets[first[at], 0]), int(window.offsets[last[at], 1])
            scores[place] = max(float(sums[at]), scores.get(place, -np.inf))
    if may_be_empty:
        scores[0, 0] = min(float(ends[0].sum()) for ends in logits)
    total = np.logaddexp.reduce(list(scores.values()))
    answers: dict[str, TextSpan] = {}
    for (start, end), logit in sorted(scores.items(), key=lambda item: -item[1]):
        said = text[start:end]
        key = metrics.normalize(said) or said
        best = answers.get(key, TextSpan(said, start, end, 0.0, logit))
        answers[key] = best._replace(probability=best.probability + float(np.exp(logit - total)))
    return sorted(answers.values(), key=lambda span: -span.probability)
