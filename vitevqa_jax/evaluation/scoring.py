"""Scores a file of answers against a file of questions."""

import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from etils import epath

from tfds_builders.m4_vitevqa.source.annotations import Question, clean_text, read_questions
from videotext.errors import InputError, listing
from videotext.io import files, tables
from videotext.io.tables.json_stream import JsonStream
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
    answer, and an id that is `unknown` is left out. `encoding` is that of `annotations`.
    """
    annotations, predictions = files.absolute(annotations), files.absolute(predictions)
    headers = tables.parse_headers(column)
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


def _means(marks: Sequence[tuple[float, float]]) -> dict[str, Any]:
    count = max(1, len(marks))
    return {
        "accuracy": math.fsum(accuracy for accuracy, _ in marks) / count,
        "anls": math.fsum(anls for _, anls in marks) / count,
        "examples": len(marks),
    }


def _read_predictions(path: files.PathLike) -> list[tuple[str, str | None]]:
    """Each row's id and answer, which is None where the row has null."""
    pairs, faults = [], []
    for number, row in enumerate(_read_rows(path), start=1):
        items = row.items() if isinstance(row, dict) else ()
        fields = {re.sub(r"[\W_]", "", key.lower()): value for key, value in items}
        question_id, answer = fields.get("questionid"), fields.get("answer")
        if not isinstance(question_id, str) or not question_id.strip() or "answer" not in fields:
            faults.append(f"row {number}: needs question_id and answer, found {row!r:.60}")
        elif not isinstance(answer, str | None):
            faults.append(f"row {number}: answer must be one text, found {answer!r:.40}")
        else:
            pairs.append((clean_text(question_id), answer))
    if faults:
        raise InputError(f"{path} should be {_LAYOUT}. Correct these rows:\n{listing(faults)}")
    return pairs


def _read_rows(path: files.PathLike) -> list[Any]:
    """The rows of a JSON list, bare or under `data`, or of JSON Lines."""
    try:
        content = epath.Path(path).read_bytes()
        text = io.StringIO(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not valid JSON ({error}). Save it as UTF-8.") from None
    # Numbers stay as they are written: the answer 4.90 is not the answer 4.9.
    stream = JsonStream(text, str(path), parse_int=str, parse_float=str, object_pairs_hook=None)
    documents = [[*stream.items()] if x == "[" else stream.value() for x in iter(stream.peek, "")]
    if not documents:
        raise InputError(f"{path} is empty. It should be {_LAYOUT}.")
    rows = documents[0].get("data") if isinstance(documents[0], dict) else documents[0]
    return rows if len(documents) == 1 and isinstance(rows, list) else documents
