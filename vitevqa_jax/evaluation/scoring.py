"""Scores a file of answers against a file of questions."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfds_builders.m4_vitevqa.source.annotations import (
    COLUMNS,
    Question,
    clean_text,
    read_questions,
)
from videotext.errors import InputError, listing
from videotext.io import files, tables
from videotext.io.tables.columns import key_of
from vitevqa_jax import metrics

SUBSETS = ("easy", "hard", "text", "vision", "knowledge")

_LAYOUT = '[{"question_id": ..., "answer": "..."}, ...]'


def score(
    annotations: files.PathLike,
    predictions: files.PathLike,
    encoding: str | None = None,
    column: Sequence[str] | Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """`accuracy`, `anls` and `examples`, overall and under `subsets`, and the ids at fault.

    A question that is `missing` counts as wrong, one that is `repeated` counts by its first
    answer, and an id that is `unknown` is left out. `encoding` and `column`, which says which
    header is which column as in `["question=Frage"]`, are those of `annotations`.
    """
    annotations, predictions = files.absolute(annotations), files.absolute(predictions)
    headers = tables.parse_headers(column, COLUMNS)
    questions = read_questions(annotations, video_id="", encoding=encoding, headers=headers)
    if not any(question.answers for question in questions):
        raise InputError(f"{annotations} has no answers to score against. Give a labelled split.")
    known = {question.question_id for question in questions}
    given: dict[str, list[str | None]] = {}
    for question_id, answer in _read_predictions(predictions):
        key = question_id if question_id in known else re.sub(r"^(\d+)\.0+$", r"\1", question_id)
        given.setdefault(key, []).append(answer)
    answers = {key: found[0] for key, found in given.items() if found[0] is not None}
    faults = {
        "missing": [one.question_id for one in questions if one.question_id not in answers],
        "repeated": [key for key, found in given.items() if len(found) > 1],
        "unknown": [key for key in given if key not in known],
    }
    named = {fault: [written_id(key) for key in keys] for fault, keys in faults.items()}
    return summarize(questions, answers) | named


def summarize(questions: Sequence[Question], answers: Mapping[str, str]) -> dict[str, Any]:
    """The mean scores of `answers`, by question id, over the questions that are labelled."""
    marks: dict[str, list[tuple[float, float]]] = {name: [] for name in ("all", *SUBSETS)}
    for question in questions:
        if not question.answers:
            continue
        mark = (0.0, 0.0)
        if (answer := answers.get(question.question_id)) is not None:
            mark = marks_of(answer, question)
        for name in filter(None, ("all", question.difficulty, question.kind)):
            marks[name].append(mark)
    subsets = {name: _means(marks[name]) for name in SUBSETS if marks[name]}
    return _means(marks["all"]) | {"subsets": subsets}


def marks_of(answer: str, question: Question) -> tuple[float, float]:
    """Accuracy and ANLS, with the answer cleaned as the accepted ones were when they were read."""
    answer = clean_text(answer)
    return metrics.accuracy(answer, question.answers), metrics.anls(answer, question.answers)


def written_id(question_id: str) -> int | str:
    """An id as JSON holds it: a number, as in the release, wherever that loses nothing."""
    return int(question_id) if re.fullmatch(r"0|[1-9][0-9]{0,14}", question_id) else question_id


def prediction(
    question: Question, answer: str, confidence: float, sources: list[dict[str, Any]]
) -> dict[str, Any]:
    """A row of a file of predictions."""
    key, rounded = written_id(question.question_id), round(confidence, 4)
    return {"question_id": key, "answer": answer, "confidence": rounded, "sources": sources}


def _means(marks: Sequence[tuple[float, float]]) -> dict[str, Any]:
    count = max(1, len(marks))
    return {
        "accuracy": math.fsum(accuracy for accuracy, _ in marks) / count,
        "anls": math.fsum(anls for _, anls in marks) / count,
        "examples": len(marks),
    }


def _read_predictions(path: files.PathLike) -> list[tuple[str, str | None]]:
    """Each row's id and answer, which is None where the row has null."""
    try:  # Numbers stay as they are written: the answer 4.90 is not the answer 4.9.
        rows, _ = tables.read_unchecked(path, "answer", parse_int=str, parse_float=str)
    except InputError as error:
        hint = f"Predictions are {_LAYOUT} in UTF-8. --encoding and --column are for annotations."
        raise InputError(f"{error}\n{hint}") from None
    pairs, faults = [], []
    for number, (_, row) in enumerate(rows, start=1):
        fields = {key_of(key): value for key, value in row.items()}
        question_id, answer = fields.get("questionid"), row.get("answer")
        if not isinstance(question_id, str) or not question_id.strip() or "answer" not in row:
            faults.append(f"row {number}: needs question_id and answer, found {row!r:.60}")
        elif not isinstance(answer, str | None):
            faults.append(f"row {number}: answer must be one text, found {answer!r:.40}")
        else:
            pairs.append((clean_text(question_id), answer))
    if faults:
        raise InputError(f"{path} should be {_LAYOUT}. Correct these rows:\n{listing(faults)}")
    return pairs
