"""Reads question files: M4-ViteVQA's, and RoadTextVQA's and NewsVideoQA's, whose keys differ."""

import dataclasses
import json
import math
import re
import unicodedata
from typing import Any

from etils import epath
from rapidfuzz import process
from rapidfuzz.distance import OSA

from videotext.errors import InputError, listing
from videotext.io import files
from videotext.io.video import VIDEO_SUFFIXES

# Best first: in RoadTextVQA `video` names the file, and `videoId` may differ from it.
_VIDEO_KEYS = ("video", "uniclippedid", "videoid")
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


def _read_json(path: files.PathLike) -> Any:
    try:
        return json.loads(epath.Path(path).read_bytes(), parse_float=_Decimal)
    except (OSError, ValueError, RecursionError):
        return files.read_json(path)  # which puts the fault into words


def read_questions(path: files.PathLike) -> list[Question]:
    """The questions of a file, in its order. All faulty rows are reported together."""
    document = _read_json(path)
    rows = _with_plain_keys(document).get("data") if isinstance(document, dict) else document
    if not isinstance(rows, list) or not rows:
        raise InputError(
            f'{path} holds no questions. It should be {{"data": [{{"question_id": ..., '
            '"video_id": ..., "question": ..., "answers": [...]}, ...]}.'
        )
    questions, faults = [], []
    first_rows: dict[str, int] = {}
    for number, row in enumerate(rows, start=1):
        try:
            question = _parse_row(row)
        except ValueError as error:
            faults.append(f"row {number}: {error}")
            continue
        first = first_rows.setdefault(question.question_id, number)
        if first != number:
            faults.append(f"row {number}: question_id {question.question_id} repeats row {first}")
        questions.append(question)
    if faults:
        raise InputError(f"Correct or remove these rows of {path}:\n{listing(faults)}")
    return questions


def _parse_row(row: Any) -> Question:
    if not isinstance(row, dict):
        raise ValueError(f"expected an object with a question, found {row!r:.40}")
    fields = _with_plain_keys(row)
    question = fields.get("question")
    if not isinstance(question, str) or not question.strip():
        raise ValueError("question is missing or is not text")
    video = next((fields[key] for key in _VIDEO_KEYS if key in fields), None)
    return Question(
        question_id=identifier(fields.get("questionid"), "question_id"),
        video_id=_video_id(video),
        question=clean_text(question),
        answers=_answers(fields.get("answers", fields.get("answer", []))),
        difficulty=_label(fields.get("source1"), _DIFFICULTIES, "source1"),
        kind=_label(fields.get("source2"), _KINDS, "source2"),
        width=_pixels(fields.get("videowidth"), "video_width"),
        height=_pixels(fields.get("videoheight"), "video_height"),
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


def _with_plain_keys(row: dict[str, Any]) -> dict[str, Any]:
    """Makes question_id, questionId and "Question ID" one key, and drops empty values."""
    return {_plain(key): value for key, value in row.items() if not _is_empty(value)}


def _is_empty(value: Any) -> bool:
    # pandas gives NaN for an empty cell.
    return value in (None, "") or (isinstance(value, float) and math.isnan(value))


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


def _video_id(value: Any) -> str:
    name = identifier(value, "video_id")
    stem, dot, suffix = name.rpartition(".")
    if stem and dot + suffix.lower() in VIDEO_SUFFIXES:
        name = stem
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
    typed = _plain(str(value))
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
