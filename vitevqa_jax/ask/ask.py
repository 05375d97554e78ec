"""`ask`: a video and a question in, the answer and its place in the video out."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from tfds_builders.m4_vitevqa.source.annotations import Question, clean_text, read_questions
from videotext.errors import InputError, listing
from videotext.features import ids
from videotext.io import files, tables
from videotext.io.video import VIDEO_SUFFIXES, find_videos, probe, video_of
from vitevqa_jax.ask.answers import Answer, clean_question
from vitevqa_jax.ask.report import Report
from vitevqa_jax.evaluation.scoring import written_id
from vitevqa_jax.ocr import folders, read_video

_log = logging.getLogger(__name__)


class Answerer(Protocol):
    """A trained run, or SmolVLM."""

    name: str

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> list[Answer]: ...


def ask(
    open_model: Callable[[], Answerer],
    video: files.PathLike | None = None,
    question: str | Sequence[str] | None = None,
    videos: files.PathLike | None = None,
    questions: files.PathLike | None = None,
    output: files.PathLike | None = None,
    report: files.PathLike | None = None,
    encoding: str | None = None,
    column: Sequence[str] | Mapping[str, str] | None = None,
) -> dict[str, Any] | list[dict[str, Any]] | str:
    """Returns the answers about one `video`, or writes those about a folder of `videos`."""
    _check_targets({"output": output, "report": report}, [video, videos, questions])
    if encoding is not None and questions is None:
        raise InputError("--encoding is that of a file of --questions. Give one, or leave it out.")
    if video is not None and videos is None and (question is None) != (questions is None):
        if questions is not None:
            asked = _about(video, questions, encoding)
            texts, keys = [one.question for one in asked], [_keys(one) for one in asked]
        else:
            given = [question] if isinstance(question, str) else question or [""]
            texts = [clean_question(text, "--question") for text in given]
            keys = [{"question": text} for text in texts]
        answers = _ask_about(open_model, video, texts, report)
        rows = [key | answer.to_json() for key, answer in zip(keys, answers, strict=True)]
        result = answers[0].to_json() if isinstance(question, str) else rows
        if output is not None:
            files.write_json(output, result)
        return result
    if videos is not None and questions is not None and video is None and question is None:
        if output is None:
            raise InputError("With --videos, give a .json file for the answers as --output.")
        return _ask_all(open_model, videos, _read(questions, None, encoding), output, report)
    raise InputError(
        "Give either --video=FILE with --question=TEXT or --questions=FILE, "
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


def _read(path: files.PathLike, video_id: str | None, encoding: str | None) -> list[Question]:
    asked = read_questions(files.absolute(path), video_id=video_id, encoding=encoding)
    for one in asked:
        clean_question(one.question, f"Question {one.question_id} of {path}")
    return asked


def _about(video: files.PathLike, path: files.PathLike, encoding: str | None) -> list[Question]:
    """The file's questions that name this video, or none."""
    place = files.absolute(video)
    video_id = place.name if place.is_dir() else place.stem
    names = {clean_text(name) for name in (video_id, place.name, *ids.bracketed([video_id]))}
    asked = _read(path, video_id, encoding)
    ours = [one for one in asked if clean_text(one.video_id) in names]
    if not ours:
        raise InputError(
            f"{path} has questions about other videos, such as {asked[0].video_id}, but none about "
            f"{video_id}. Remove or correct their video_id, or give the folder as --videos."
        )
    if others := len(asked) - len(ours):
        _log.warning("%s question(s) of %s are about other videos, and are left out.", others, path)
    return ours


def _keys(one: Question) -> dict[str, Any]:
    question_id = written_id(one.question_id)
    return {"question_id": question_id, "video_id": one.video_id, "question": one.question}


def _opened(open_model: Callable[[], Answerer]) -> Answerer:
    folders.require_reader()
    return open_model()


def _ask_about(
    open_model: Callable[[], Answerer],
    video: files.PathLike,
    questions: Sequence[str],
    report: files.PathLike | None,
) -> list[Answer]:
    probe(video)  # A bad file is refused before a model is loaded.
    answerer = _opened(open_model)
    answers = answerer.answer_all(video, questions)
    if report is not None:
        page = Report(answerer.name)
        page.add(Path(video), read_video(video), questions, answers)
        page.write(report)
    return answers


def _ask_all(
    open_model: Callable[[], Answerer],
    videos: files.PathLike,
    asked: Sequence[Question],
    output: files.PathLike,
    report: files.PathLike | None,
) -> str:
    by_video: dict[str, list[Question]] = {}
    for one in asked:
        by_video.setdefault(one.video_id, []).append(one)
    find_videos(videos)  # A wrong folder is one fault, not one for each video.
    answerer = _opened(open_model)
    page, answers = Report(answerer.name), dict[Question, Answer]()

    def answer(video_id: str, group: list[Question]) -> None:
        path, texts = video_of(videos, video_id), [one.question for one in group]
        found = answerer.answer_all(path, texts)
        if report is not None:
            page.add(path, read_video(path), texts, found)
        answers.update(zip(group, found, strict=True))

    _, faults = folders.each(by_video, answer)
    rows = [_keys(one) | answers[one].to_json() for one in asked if one in answers]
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
