"""Reads question files: M4-ViteVQA's, RoadTextVQA's and NewsVideoQA's, and a user's own table."""

import ast
import dataclasses
import json
import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import OSA

from videotext.errors import InputError, listing
from videotext.io import files, tables
from videotext.io.tables.columns import flag, key_of
from videotext.io.video import VIDEO_SUFFIXES

COLUMNS = ("question", "video_id", "question_id", "answers", "answer")  # that a user may name
# Best first: in RoadTextVQA `video` names the file, and `videoId` may differ from it.
_VIDEO_KEYS = ("video", "uniclippedid", "videoid", "videofile", "videoname", "clipid", "filename")
_ID_KEYS = ("questionid", "qid", "id")
_ANSWER = re.compile(r"answers?\d*")
_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-\d.]++""")
_LIST = re.compile(rf"\[\s*(?:(?:{_LIST_ITEM.pattern})[\s,]*)*\]")
_DIFFICULTIES = {"singleframe": "easy", "multiframe": "hard", "easy": "easy", "hard": "hard"}
_KINDS = {"text": "text", "visual": "vision", "vision": "vision", "knowledge": "knowledge"}


@dataclasses.dataclass(frozen=True)
class Question:
    """One row of a question file."""

    question_id: str
    video_id: str
    question: str
    answers: tuple[str, ...] = ()
    """Every accepted answer; empty where the file gives none."""
    difficulty: str = ""
    """"easy" (one frame is enough), "hard" (it takes several), or "" if not labelled."""
    kind: str = ""
    """"text", "vision", "knowledge", or "" if not labelled."""
    width: int | None = None
    height: int | None = None


class _Decimal(float):
    """A JSON number that remembers how it was written: the answer 4.90 is not the answer 4.9."""

    def __init__(self, written: str) -> None:
        self.written = written


def read_questions(
    path: files.PathLike,
    *,
    video_id: str | None = None,
    encoding: str | None = None,
    headers: Mapping[str, str] | None = None,
    verbatim: bool = False,
) -> list[Question]:
    """The questions of a JSON, JSON Lines, CSV or xlsx file, in its order.

    `video_id` is the video of questions that name none. With it, a .txt file may also just have a
    question on each line. If no question has an id, they are numbered from 1. The other
    options are as for `tables.read_table`. All faulty rows are reported together.
    """
    allows_lines = video_id is not None and os.fspath(path).lower().endswith(".txt")
    headers = tables.parse_headers(headers, COLUMNS)
    placed, is_json = tables.read_unchecked(
        path, "question", encoding, headers, allows_lines, verbatim, parse_float=_Decimal
    )
    # A column that the user has named, or has said is absent, leaves no room for its usual names.
    video_keys = ("videoid",) if "video_id" in headers else _VIDEO_KEYS
    id_keys = ("questionid",) if "question_id" in headers else _ID_KEYS
    rows = [_with_plain_keys(row) for _, row in placed]
    if named := headers.keys() & {"answer", "answers"}:
        rows = [
            {k: x for k, x in r.items() if k in named or not _ANSWER.fullmatch(k)} for r in rows
        ]
    keys = {key for row in rows for key in row}
    if not keys & {"question", *id_keys}:
        raise InputError(
            f"{path} holds no questions that were recognised. Give a table or a JSON list with "
            f"video_id and question, or name the questions' key with {flag('question', 'KEY')}."
        )
    if video_id is None and not is_json and keys.isdisjoint(video_keys):
        raise InputError(f"{path} has no video_id. Add it, or name it with {flag('video_id')}.")
    id_key = next((key for key in id_keys if key in keys), None)
    questions, faults, first_places = [], [], dict[str, str]()
    for number, ((place, _), row) in enumerate(zip(placed, rows, strict=True), start=1):
        place = f"row {number}" if is_json else place
        fields = row if is_json else _from_cells(row)
        video = next((fields[key] for key in video_keys if key in fields), None)
        try:
            video = (
                video_id if video is None and video_id is not None else _video_id(video, verbatim)
            )
            question = _parse_row(fields, fields.get(id_key) if id_key else number, video)
        except ValueError as error:
            faults.append(f"{place}: {str(error).removeprefix(': ')}")
            continue
        if (first := first_places.setdefault(question.question_id, place)) != place:
            faults.append(f"{place}: question_id {question.question_id} repeats {first}")
        questions.append(question)
    if faults:
        raise InputError(f"Correct or remove these rows of {path}:\n{listing(faults)}")
    return questions


def reader(
    encoding: str | None, columns: Mapping[str, str] | str | None, verbatim: bool
) -> Callable[[files.PathLike], list[Question]]:
    """`read_questions`, as the config keys `data.encoding` and `data.columns` ask."""
    headers = tables.parse_headers(columns)
    return lambda path: read_questions(
        path, encoding=encoding or None, headers=headers, verbatim=verbatim
    )


def _from_cells(cells: dict[str, str]) -> dict[str, Any]:
    """A row of a spreadsheet, which has only text, as JSON would hold it."""
    fields: dict[str, Any] = {key: cell for key, cell in cells.items() if cell.strip()}
    for key in fields.keys() & {*_ID_KEYS, *_VIDEO_KEYS}:
        fields[key] = re.sub(r"^(\d{1,15})\.0$", r"\1", cells[key].strip())  # pandas' 7.0
    columns = [key for key in fields if _ANSWER.fullmatch(key)]
    fields["answers"] = [one for key in columns for one in _listed(cells[key], key == "answers")]
    return fields


def _listed(cell: str, is_plural: bool) -> list[str]:
    """The answers in a cell: a list as JSON, Python or NumPy print one, or `a|b` or `a;b`."""
    if _LIST.fullmatch(cell.strip()):
        return [_unquoted(item) for item in _LIST_ITEM.findall(cell)]
    parts = cell.split("|" if "|" in cell else ";") if is_plural else [cell]
    return [part for part in parts if part.strip()]


def _unquoted(item: str) -> str:
    try:
        if item.startswith('"'):
            return json.loads(item, strict=False)
        with warnings.catch_warnings(action="ignore"):  # about a backslash that escapes nothing
            return ast.literal_eval(item) if item.startswith("'") else item
    except (ValueError, SyntaxError):
        return item[1:-1]


def _parse_row(fields: dict[str, Any], question_id: Any, video_id: str) -> Question:
    question = fields.get("question")
    if not isinstance(question, str) or not question.strip():
        raise ValueError("question is missing or is not text")
    return Question(
        question_id=identifier(question_id, "question_id"),
        video_id=video_id,
        question=clean_text(question),
        answers=_answers(fields.get("answers", fields.get("answer", []))),
        difficulty=_label(fields.get("source1"), _DIFFICULTIES, "source1"),
        kind=_label(fields.get("source2"), _KINDS, "source2"),
        width=_pixels(fields.get("videowidth"), "video_width"),
        height=_pixels(fields.get("videoheight"), "video_height"),
    )


def _with_plain_keys(row: dict[str, Any]) -> dict[str, Any]:
    """Makes question_id, questionId and "Question ID" one key, and drops blanks and pandas' NaN."""
    return {key_of(key): x for key, x in row.items() if x not in (None, "") and x == x}


def clean_text(value: object) -> str:
    """Stripped, in one Unicode form, and without the half emoji that JSON allows but UTF-8 not."""
    return unicodedata.normalize("NFC", str(value).encode(errors="replace").decode()).strip()


def identifier(value: Any, key: str) -> str:
    """An id as text, so that 7, 7.0 and "7" are the same."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or not str(value).strip():
        raise ValueError(f"{key} must be text or a whole number, found {value!r:.40}")
    return clean_text(value)


def _video_id(value: Any, verbatim: bool) -> str:
    name = identifier(value, "video_id")
    stem, dot, suffix = name.rpartition(".")
    is_file = stem and dot + suffix.lower() in VIDEO_SUFFIXES
    name = stem if is_file else tables.video_id_of(name, "", verbatim)
    if name in (".", "..") or re.search(r"[/\\\0]", name):
        raise ValueError(f"video_id {name!r} must be a file's name, without a folder")
    return name


def _answers(value: Any) -> tuple[str, ...]:
    answers = value if isinstance(value, list) else [value]
    if any(isinstance(one, bool) or not isinstance(one, str | int | float) for one in answers):
        raise ValueError(f"answers must be text or a list of texts, found {value!r:.40}")
    return tuple(clean_text(one.written if isinstance(one, _Decimal) else one) for one in answers)


def _label(value: Any, labels: dict[str, str], key: str) -> str:
    """The label meant, allowing a typo per four letters: the release has "Mutli frames"."""
    if value is None or not str(value).strip():
        return ""
    typed = key_of(str(value))
    typos = min(2, len(typed) // 4)
    nearest = process.extractOne(typed, list(labels), scorer=OSA.distance, score_cutoff=typos)
    if nearest is None:
        known = ", ".join(dict.fromkeys(labels.values()))
        raise ValueError(f"{key} is {value!r:.40}; use one of {known}, or leave it out")
    return labels[nearest[0]]


def _pixels(value: Any, key: str) -> int | None:
    if value is None:
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,5}(\.0*)?", str(value).strip()):
        raise ValueError(f"{key} must be a whole number of pixels, found {value!r:.40}")
    return int(float(value))
