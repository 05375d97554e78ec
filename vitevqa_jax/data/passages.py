"""Questions and their videos' transcripts, as the windows that the text reader takes."""

import collections
import functools
import logging
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from tfds_builders.m4_vitevqa import Dataset, Question
from tfds_builders.m4_vitevqa.storage.transcripts import Transcript, Word
from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch, Predictor
from videotext.errors import InputError
from vitevqa_jax.data import shapes, windows
from vitevqa_jax.data.packs import NO_WORD, SpanPack
from vitevqa_jax.data.shapes import Shape
from vitevqa_jax.models.base import Assets
from vitevqa_jax.models.text_reader import Settings

_log = logging.getLogger(__name__)
_MOST_PLACES = 8  # of an answer in one window
# A word's edges. Chinese has no spaces, and the point in a number is no edge.
# They are compiled apart from each answer, since so wide a range takes 30 ms.
_starts_word = re.compile(r"(?<![^\W\u3040-\u9fff])(?!(?<=\d[.,])\d)").match
_ends_word = re.compile(r"(?![^\W\u3040-\u9fff])(?!(?<=\d)[.,]\d)").match
_NUMBER = re.compile(r"\d+")
_LEAST_LIKENESS = 0.75  # of a span that the OCR misread to the answer, for it to be a target

Place = tuple[int, int]


class Passage:
    """A transcript as one text: the choices and then the lines, with semicolons between them."""

    def __init__(self, transcript: Transcript, choices: Sequence[str]) -> None:
        self._choices = len(choices)
        self._words: list[tuple[int, int, Word]] = []
        self.text, self._line_ends = "", list[int]()
        for line in [*([Word(choice, "")] for choice in choices), *transcript]:
            for at, word in enumerate(line):
                if self.text:
                    self.text += " " if at else "; "
                self._words.append((len(self.text), len(self.text) + len(word.text), word))
                self.text += word.text
            self._line_ends.append(len(self.text))

    def breaks(self, join_lines: bool) -> list[int]:
        """Where an answer must end. A choice always stands alone."""
        return self._line_ends[: self._choices if join_lines else None]

    def read(self, start: int, end: int) -> tuple[str, list[Word]]:
        """What a span says, without the marks between lines, and the words that it lies in."""
        inside = [one for one in self._words if one[0] < end and start < one[1]]
        said = " ".join(self.text[max(start, left) : min(end, right)] for left, right, _ in inside)
        return said, [word for *_, word in inside if word.track]

    def places(self, answers: Sequence[str]) -> list[Place]:
        """Where the text gives an answer: as a choice, else as written, else most nearly."""
        wanted = {answer.casefold() for answer in answers}
        offered = self._words[: self._choices]
        if chosen := [(a, b) for a, b, word in offered if word.text.casefold() in wanted]:
            return chosen
        begin = offered[-1][1] if offered else 0
        patterns = ("[ ;]*".join(map(re.escape, one.split())) for one in answers if one.strip())
        written = [
            match.span(1)
            for pattern in patterns
            for match in re.compile(f"(?=({pattern}))", re.I).finditer(self.text, begin)
            if self._is_whole(*match.span(1))
        ]
        return sorted(set(written)) or self._nearest(answers, begin)

    def _is_whole(self, start: int, end: int) -> bool:
        return bool(_starts_word(self.text, start) and _ends_word(self.text, end))

    def _nearest(self, answers: Sequence[str], begin: int) -> list[Place]:
        words = [match.span() for match in re.compile(r"\w+").finditer(self.text, begin)]
        most = 2 + max((len(re.findall(r"\w+", answer)) for answer in answers), default=0)
        runs = [(a, b) for at, (a, _) in enumerate(words) for _, b in words[at : at + most]]
        numbers = [_NUMBER.findall(answer) for answer in answers]  # 2019 is no slip for 2018.
        if all(numbers):
            whole = [run for run in runs if self._is_whole(*run)]
            runs = [(a, b) for a, b in whole if _NUMBER.findall(self.text[a:b]) in numbers]
        likeness = process.cdist(
            [_letters(answer) for answer in answers],
            [_letters(self.text[start:end]) for start, end in runs],
            scorer=Levenshtein.normalized_similarity,
        ).max(0, initial=0)
        least = likeness.max(initial=_LEAST_LIKENESS)
        return [runs[at] for at in np.flatnonzero(likeness >= least)]


@functools.lru_cache(2**15)
def runs_of(answers: tuple[str, ...], texts: tuple[str, ...]) -> list[list[int]]:
    """The positions of each run of `texts` that best gives an answer, as often as it is given."""
    passage = Passage([[Word(text, str(at)) for at, text in enumerate(texts)]], ())
    runs = []
    for answer, count in collections.Counter(answers).items():
        found = [passage.read(*place)[1] for place in passage.places([answer])]
        # "9.00" alone is better than in "RM9.00".
        edits = [
            Levenshtein.distance(_letters(answer), _letters("".join(x.text for x in run)))
            for run in found
        ]
        best = [run for run, edit in zip(found, edits, strict=True) if edit == min(edits)]
        runs += count * [[int(word.track) for word in run] for run in best]
    return runs


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


class PassageExamples(Examples):
    """An example is one window of one question's passage."""

    def __init__(
        self,
        questions: Sequence[Question],
        videos: Dataset,
        settings: Settings,
        assets: Assets,
        to_train_on: bool = False,
    ) -> None:
        """Training leaves out a question whose answer, unless that is "", is not in the text."""
        cut = windows.Windows(assets.text, settings.window, settings.lowercase, settings.read_all)
        passage_of = functools.cache(lambda key: Passage(videos.transcript(key), settings.choices))
        self.asked: list[Question] = []
        self._settings = settings
        self._passages: list[tuple[Passage, range]] = []  # each question's, with its examples
        self._windows: list[windows.Window] = []
        self._targets: list[list[Place]] = []
        for question in questions:
            passage = passage_of(question.video_id)
            parts = cut(question.question, passage.text)
            if to_train_on:
                places = passage.places(question.answers)
                targets = [_tokens_of(places, part) for part in parts]
                if not any(targets) and "" not in question.answers:
                    continue
                self._targets += [found[:_MOST_PLACES] or [(0, 0)] for found in targets]
            self.asked.append(question)
            self._passages.append((passage, range(len(self), len(self) + len(parts))))
            self._windows += parts
        self.cuts = {f"have over {cut.overlap} tokens": cut.questions_cut}
        if questions and not self.asked:
            raise InputError(
                "No training question has its answer in its video's text, so the text reader has "
                "nothing to learn. Give `answers` as the videos spell them."
            )
        if to_train_on:
            message = "%d of %d training questions have their answer in the video's text."
            _log.info(message, len(self.asked), len(questions))
        # As `shapes` counts them, a window is a question that has no OCR tokens.
        self._lengths = np.array([[len(one), 0] for one in self._windows], int).reshape(-1, 2)

    def __len__(self) -> int:
        return len(self._windows)

    def sizes(self, sets: Int[np.ndarray, "*sets rows"]) -> Int[np.ndarray, "*sets 1"]:
        return shapes.totals(self._lengths, sets)[..., :1]

    def token_slots(self, shape: Shape) -> int:
        return shape.question_slots

    def shapes_that_fit(
        self, batches: Int[np.ndarray, "batches packs rows"]
    ) -> Sequence[tuple[Hashable, np.ndarray]]:
        return shapes.training_shapes(self._lengths, batches, 1)

    def plan_evaluation(self, packs: int, rows: int) -> list[PlannedBatch]:
        return shapes.evaluation_batches(self._lengths, packs, rows)

    def pack(
        self, examples: Int[np.ndarray, " rows"], shape: Shape, seed: Sequence[int]
    ) -> SpanPack:
        rows = [None if one == NO_EXAMPLE else self._windows[one] for one in examples]
        pack = windows.packed(rows, shape.question_slots, shape.question_length)
        if not shape.answer_steps:
            return pack
        spans = np.full((len(rows), _MOST_PLACES, 2), NO_WORD, np.int32)
        for row in np.flatnonzero(examples != NO_EXAMPLE):
            found = self._targets[examples[row]]
            spans[row, : len(found)] = found
        return pack._replace(spans=spans)

    def of_each_question(self) -> list[range]:
        """The examples of each question that was asked."""
        return [examples for _, examples in self._passages]

    def answers(self, predictor: Predictor) -> list[tuple[str, float, list[dict[str, Any]]]]:
        """For each question: its answer, a confidence, and each of its words' source."""
        logits = {
            int(index): ends
            for indices, outputs in predictor(self)
            for index, ends in zip(indices, outputs["ends"], strict=True)
        }
        found = []
        for passage, examples in self._passages:
            best = windows.best_spans(
                passage.text,
                [self._windows[one] for one in examples],
                [logits[one] for one in examples],
                self._settings.answer_tokens,
                may_be_empty=True,
                breaks=passage.breaks(self._settings.join_lines),
            )[0]
            said, words = passage.read(best.start, best.end)
            found.append((said, best.probability, [word._asdict() for word in words]))
        return found


def _tokens_of(places: Sequence[Place], window: windows.Window) -> list[Place]:
    """The first and last tokens of those places that the window holds."""
    firsts, lasts = (
        {int(window.offsets[at, end]): int(at) for at in np.flatnonzero(window.edges[:, end])}
        for end in (0, 1)
    )
    return [
        (firsts[start], lasts[end]) for start, end in places if start in firsts and end in lasts
    ]
