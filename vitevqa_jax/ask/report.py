"""The page of answers: each with its frame and box, and a timeline of each video's text."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from videotext.io import files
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
        stills = frames.stills(path, (answer.time_s for _, answer in shown))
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
                "cards": [(question, one, stills[one.time_s].jpeg) for question, one in shown],
            }
        )

    def write(self, path: files.PathLike, faults: Sequence[str] = ()) -> None:
        html = page.render(
            "ask.html.jinja",
            answerer=self.answerer,
            videos=self.videos,
            faults=faults,
            left_out=max(0, self.questions - MOST_QUESTIONS),
        )
        files.write_text(path, html)
