"""The page of answers: their frames, boxes and players, and a timeline of each video's text."""

import contextlib
import dataclasses
import os
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from videotext.io import files
from videotext.io.video import is_picture
from videotext.report import frames, page
from vitevqa_jax.ask.answers import Answer
from vitevqa_jax.ocr import Reading
from vitevqa_jax.speech.transcripts import Transcript

MOST_QUESTIONS = 300


@dataclasses.dataclass
class Report:
    """Takes videos until it has MOST_QUESTIONS, so that the page still opens."""

    answerer: str
    videos: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    questions: int = 0

    def add(
        self,
        path: Path,
        reading: Reading,
        questions: Sequence[str],
        answers: Sequence[Answer],
        transcripts: Sequence[Transcript],
    ) -> None:
        room = max(0, MOST_QUESTIONS - self.questions)
        self.questions += len(questions)
        shown = list(zip(questions, answers, strict=True))[:room]
        if not shown:
            return
        places = [answer.each_part or [answer] for _, answer in shown]
        stills = frames.stills(path, (part.time_s for parts in places for part in parts))
        marks: dict[float, list[int]] = {}
        for number, (_, answer) in enumerate(shown, start=1):
            marks.setdefault(answer.time_s, []).append(number)
        lines = [*reading.lines, *(line for one in transcripts for line in one.lines)]
        self.videos.append(
            {
                "name": path.name,
                "width": reading.width,
                "height": reading.height,
                "duration_s": reading.duration_s or 1.0,
                "lines": [(line.text, line.start_s, line.end_s) for line in lines],
                "marks": marks,
                "cards": shown,
                "stills": stills,
                "path": path.expanduser(),
            }
        )

    def write(self, path: files.PathLike, faults: Sequence[str] = ()) -> None:
        for video in self.videos:
            video["link"] = _link(video["path"], path)
        html = page.render(
            "ask.html.jinja",
            answerer=self.answerer,
            videos=self.videos,
            faults=faults,
            left_out=max(0, self.questions - MOST_QUESTIONS),
        )
        files.write_text(path, html)


def _link(video: Path, report: files.PathLike) -> str | None:
    """Relative, so that a page that is passed on tells little of its maker's folders."""
    with contextlib.suppress(ValueError):  # on another drive
        if video.is_file() and not is_picture(video) and not files.is_remote(report):
            way = os.path.relpath(video, files.absolute(report).parent)
            return urllib.parse.quote(os.fsencode(Path(way).as_posix()))
    return None
