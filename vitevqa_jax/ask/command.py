"""`ask`: a video and a question in, the answer and its place in the video out."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import tqdm

from tfds_builders.m4_vitevqa.source.annotations import Question, read_questions
from videotext import extras
from videotext.errors import InputError, listing
from videotext.io import files, tables
from videotext.io.video import VIDEO_SUFFIXES, find_videos, probe, video_of
from vitevqa_jax.ask.answers import Answer, clean_question
from vitevqa_jax.ask.report import Report
from vitevqa_jax.evaluation.scoring import written_id
from vitevqa_jax.ocr import read_video, reader

_log = logging.getLogger(__name__)


class Answerer(Protocol):
    """A trained run, or SmolVLM."""

    name: str

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> list[Answer]: ...


def ask(
    open_model: Callable[[], Answerer],
    video: files.PathLike | None = None,
    question: str | None = None,
    videos: files.PathLike | None = None,
    questions: files.PathLike | None = None,
    output: files.PathLike | None = None,
    report: files.PathLike | None = None,
) -> dict[str, Any] | str:
    """Returns the answer to one `question`, or writes those to a file of `questions`."""
    _check_targets({"output": output, "report": report}, [video, videos, questions])
    if video is not None and question is not None and videos is None and questions is None:
        return _ask_one(open_model, video, clean_question(question, "--question"), output, report)
    if videos is not None and questions is not None and video is None and question is None:
        if output is None:
            raise InputError("With --questions, give a .json file for the answers as --output.")
        return _ask_all(open_model, videos, questions, output, report)
    raise InputError(
        "Give either --video=FILE and --question=TEXT, "
        "or --videos=DIR, --questions=FILE and --output=FILE."
    )


def _check_targets(
    targets: dict[str, files.PathLike | None], inputs: list[files.PathLike | None]
) -> None:
    """Before any work, so that none is lost and no input is written over."""
    taken = [files.absolute(path).resolve() for path in inputs if path is not None]
    for flag, path in targets.items():
        if path is None or files.is_remote(path):
            continue
        target = files.absolute(path).resolve()
        if target.is_dir() or target.suffix.lower() in VIDEO_SUFFIXES or target in taken:
            raise InputError(
                f"--{flag}={path} is a folder, a video or another flag's file. Give a new file."
            )
        if not (parent := next(one for one in target.parents if one.exists())).is_dir():
            raise InputError(f"--{flag}={path} cannot be written: {parent} is not a folder.")
        tables.check_output(path, [target.suffix.lower()])  # any name will do
        taken.append(target)


def _opened(open_model: Callable[[], Answerer]) -> Answerer:
    for module in ("av", *reader.OCR_MODULES):  # Else it would be a fault of every video.
        extras.require(module, "video")
    return open_model()


def _ask_one(
    open_model: Callable[[], Answerer],
    video: files.PathLike,
    question: str,
    output: files.PathLike | None,
    report: files.PathLike | None,
) -> dict[str, Any]:
    probe(video)  # A bad file is refused before a model is loaded.
    answerer = _opened(open_model)
    [answer] = answerer.answer_all(video, [question])
    if output is not None:
        files.write_json(output, answer.to_json())
    if report is not None:
        page = Report(answerer.name)
        page.add(Path(video), read_video(video), [question], [answer])
        page.write(report)
    return answer.to_json()


def _ask_all(
    open_model: Callable[[], Answerer],
    videos: files.PathLike,
    questions: files.PathLike,
    output: files.PathLike,
    report: files.PathLike | None,
) -> str:
    asked = read_questions(files.absolute(questions))
    by_video: dict[str, list[Question]] = {}
    for one in asked:
        clean_question(one.question, f"Question {one.question_id} of {questions}")
        by_video.setdefault(one.video_id, []).append(one)
    find_videos(videos)  # A wrong folder is one fault, not one for each video.
    answerer = _opened(open_model)
    page, faults, answers = Report(answerer.name), [], dict[Question, Answer]()
    for video_id, group in tqdm.tqdm(by_video.items(), "Videos", leave=False, disable=None):
        texts = [one.question for one in group]
        try:
            path = video_of(videos, video_id)
            found = answerer.answer_all(path, texts)
            if report is not None:
                page.add(path, read_video(path), texts, found)
        except InputError as error:
            _log.warning("%s", error)
            faults.append(str(error))
        else:
            answers.update(zip(group, found, strict=True))
    rows = [
        {"question_id": written_id(one.question_id), "video_id": one.video_id}
        | answers[one].to_json()
        for one in asked
        if one in answers
    ]
    if rows:
        files.write_json(output, rows)
        if report is not None:
            page.write(report, faults)
    done = f"Wrote {len(rows):,} answers to {output}." if rows else "Nothing was written."
    if faults:
        raise InputError(
            f"{len(faults):,} of {len(by_video):,} videos could not be read, so "
            f"{len(asked) - len(rows):,} questions have no answer. {done}\n{listing(faults)}"
        )
    return done
