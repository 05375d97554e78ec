"""`ask`: a video and a question in, the answer and its place in the video out."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from tfds_builders import fingerprints
from tfds_builders.m4_vitevqa.source.annotations import Question, clean_text, read_questions
from videotext.errors import InputError
from videotext.features import ids
from videotext.io import files, own_files, tables
from videotext.io.video import identify, video_of
from vitevqa_jax.ask.answers import LANGUAGE, Answer, clean_question, screen_of
from vitevqa_jax.ask.report import Report
from vitevqa_jax.evaluation.scoring import written_id
from vitevqa_jax.ocr import folders, reader
from vitevqa_jax.speech.transcripts import Transcript

_log = logging.getLogger(__name__)

_PROGRESS_VERSION = 3


class Answerer(Protocol):
    """A trained run, or pretrained readers."""

    name: str
    language: str

    @property
    def identity(self) -> str: ...

    def answer_all(self, video: files.PathLike, questions: Sequence[str]) -> Iterable[Answer]: ...


@dataclasses.dataclass(frozen=True)
class Sources:
    """What answers, and what it reads."""

    open_model: Callable[[], Answerer]
    transcripts: Callable[[files.PathLike], Sequence[Transcript]]
    sees: bool
    language: str | None = None


class _Job:
    """Keeps each answer in the cache until all are delivered, so that a stopped command goes on."""

    def __init__(self, sources: Sources, report: files.PathLike | None, resumes: bool) -> None:
        self._sources, self._report, self._resumes = sources, report, resumes
        self._answerer, self._kept = _opened(sources.open_model), list[Path]()
        self._answerer.language = sources.language or LANGUAGE
        self._page = Report(self._answerer.name)

    def answers(self, video: files.PathLike, questions: Sequence[str]) -> list[Answer]:
        answer_all = self._resumed if self._resumes else self._answerer.answer_all
        answers = list(answer_all(video, questions))
        for question, answer in zip(questions, answers, strict=True):
            if not answer.text:
                _log.info("%s seems not to show the answer to: %s", Path(video).name, question)
        if self._report is not None:
            reading = screen_of(video, self._answerer.language, self._sources.sees)
            self._page.add(
                Path(video), reading, questions, answers, self._sources.transcripts(video)
            )
        return answers

    def _resumed(self, video: files.PathLike, questions: Sequence[str]) -> list[Answer]:
        made_with = [_PROGRESS_VERSION, self._answerer.identity, identify(video)[0]]
        said = [one.to_json() for one in self._sources.transcripts(video)]
        made_with += [self._answerer.language, fingerprints.of_values(said)]
        folder, found = files.cache_dir("answers"), {}
        paths = {text: folder / fingerprints.of_values([*made_with, text]) for text in questions}
        self._kept += paths.values()
        for text, path in paths.items():
            with contextlib.suppress(OSError, ValueError, TypeError, KeyError):  # absent or damaged
                found[text] = Answer.from_fields(json.loads(path.read_bytes()))
        if found:
            _log.info("Going on from %d answer(s) about %s.", len(found), video)
        if left := [text for text in paths if text not in found]:
            for text, answer in zip(left, self._answerer.answer_all(video, left), strict=True):
                found[text] = answer
                with contextlib.suppress(OSError, InputError):  # The cache may be read-only.
                    files.write_text(
                        paths[text], json.dumps(dataclasses.asdict(answer), default=float)
                    )
        return [found[text] for text in questions]

    def deliver(self, rows: Any, output: files.PathLike | None, faults: Sequence[str] = ()) -> None:
        if output is not None:
            files.write_json(output, rows)
        if self._report is not None:
            self._page.write(self._report, faults)
        for written in (output, self._report):
            if written is not None:
                own_files.record(files.absolute(written))
        for path in () if faults else self._kept:
            with contextlib.suppress(OSError):
                path.unlink()


def ask(
    sources: Sources,
    video: files.PathLike | None = None,
    question: str | Sequence[str] | None = None,
    videos: files.PathLike | None = None,
    questions: files.PathLike | None = None,
    output: files.PathLike | None = None,
    report: files.PathLike | None = None,
    encoding: str | None = None,
    column: Sequence[str] | Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> dict[str, Any] | list[dict[str, Any]] | str:
    """Returns the answers about one `video`, or writes those about a folder of `videos`."""
    rows_file = own_files.Target(output, mark=b'"evidence": {')
    page = own_files.Target(report, mark=b"<title>Answers</title>")
    own_files.check_targets([rows_file, page], [video, videos, questions], overwrite)
    table: dict[str, Any] = {"encoding": encoding, "headers": tables.parse_headers(column)}
    if questions is None and (encoding is not None or column):
        flag = "column" if column else "encoding"
        raise InputError(f"--{flag} is that of a file of --questions. Give one, or leave it out.")
    if video is not None and videos is None and (question is None) != (questions is None):
        if questions is not None:
            asked = _about(video, questions, table)
            texts, keys = [one.question for one in asked], [_keys(one) for one in asked]
        else:
            given = [question] if isinstance(question, str) else question or [""]
            texts = [clean_question(text, "--question") for text in given]
            keys = [{"question": text} for text in texts]
        identify(video)  # A bad file is refused before a model is loaded.
        job = _Job(sources, report, resumes=len(texts) > 1)
        answers = job.answers(video, texts)
        rows = [key | answer.to_json() for key, answer in zip(keys, answers, strict=True)]
        result = answers[0].to_json() if isinstance(question, str) else rows
        job.deliver(result, output)
        return result
    if videos is not None and questions is not None and video is None and question is None:
        if output is None:
            raise InputError("With --videos, give a .json file for the answers as --output.")
        return _ask_all(sources, videos, _read(questions, None, table), output, report)
    raise InputError(
        "Give either --video=FILE with --question=TEXT or --questions=FILE, "
        "or --videos=DIR, --questions=FILE and --output=FILE."
    )


def _read(path: files.PathLike, video_id: str | None, table: dict[str, Any]) -> list[Question]:
    asked = read_questions(files.absolute(path), video_id=video_id, **table)
    for one in asked:
        clean_question(one.question, f"Question {one.question_id} of {path}")
    return asked


def _about(video: files.PathLike, path: files.PathLike, table: dict[str, Any]) -> list[Question]:
    """The file's questions that name this video, or none."""
    place = files.absolute(video)
    video_id = place.name if place.is_dir() else place.stem
    names = {clean_text(name) for name in (video_id, place.name, *ids.bracketed([video_id]))}
    asked = _read(path, video_id, table)
    ours = [one for one in asked if clean_text(one.video_id) in names]
    if not ours:
        raise InputError(
            f"{path} has questions about other videos, such as {asked[0].video_id}, but none about "
            f"{video_id}. Remove or correct their video_id, or give the folder as --videos."
        )
    if others := len(asked) - len(ours):
        _log.info("%s question(s) of %s are about other videos, and are left out.", others, path)
    return ours


def _keys(one: Question) -> dict[str, Any]:
    question_id = written_id(one.question_id)
    return {"question_id": question_id, "video_id": one.video_id, "question": one.question}


def _opened(open_model: Callable[[], Answerer]) -> Answerer:
    reader.require_packages()
    return open_model()


def _ask_all(
    sources: Sources,
    videos: files.PathLike,
    asked: Sequence[Question],
    output: files.PathLike,
    report: files.PathLike | None,
) -> str:
    by_video: dict[str, list[Question]] = {}
    for one in asked:
        by_video.setdefault(one.video_id, []).append(one)
    paths = ids.videos_in(videos, by_video)  # A wrong folder is one fault, not one for each video.
    job, answers = _Job(sources, report, resumes=True), dict[Question, Answer]()

    def answer(video_id: str, group: list[Question]) -> None:
        path = paths.get(video_id) or video_of(videos, video_id)  # which says what is wrong
        answers.update(zip(group, job.answers(path, [one.question for one in group]), strict=True))

    _, faults = folders.each(by_video, answer)
    if rows := [_keys(one) | answers[one].to_json() for one in asked if one in answers]:
        job.deliver(rows, output, faults)
    done = f"Wrote {len(rows):,} answers to {output}."
    lost = f"Their {len(asked) - len(rows):,} question(s) have no answer."
    folders.raise_faults(faults, len(by_video), f"{lost} {done}")
    return done
