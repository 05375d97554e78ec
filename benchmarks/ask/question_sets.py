"""The benchmark's model-labelled questions, the public clips they are about, and what is right."""

import argparse
import re
import urllib.parse
from pathlib import Path
from typing import Any

import pooch

from videotext.features import ids
from videotext.io import files
from vitevqa_jax import metrics
from vitevqa_jax.search.matching import stems_of

_FOLDER = Path(__file__).with_name("questions")
SETS = {"scenes": ("others", "panda"), "natural": ("natural",)}
_SPARE_WORDS, _SUMMARYS_WORDS = 6, 80

Row = dict[str, Any]
QuestionSet = dict[Path, list[Row]]


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clips", type=Path, required=True, help="the clips' folder; missing ones are downloaded"
    )
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))


def of_split(split: str, clips: Path, sets: list[str]) -> QuestionSet:
    """The "tuning" or the "test" part, by clip."""
    found = {}
    for name in (name for one in sets for name in SETS[one]):
        rows = files.read_json(_FOLDER / f"{name}.json")["data"]
        for source in files.read_json(_FOLDER / f"{name}_sources.json"):
            if source["split"] == split:
                place = urllib.parse.quote("{repo}/{commit}/{path}".format(**source))
                url = f"https://raw.githubusercontent.com/{place}"
                path = Path(pooch.retrieve(url, source["sha256"], source["file"], clips))
                found[path] = [row for row in rows if row["video_id"] == path.stem]
    return found


def of_file(questions: Path, clips: Path) -> QuestionSet:
    """Any JSON file of questions. One with no answers is taken to be unanswerable."""
    content, found = files.read_json(questions), QuestionSet()
    rows = content["data"] if isinstance(content, dict) else content
    paths = ids.videos_in(clips, [row["video_id"] for row in rows])
    for row in rows:
        found.setdefault(paths[row["video_id"]], []).append(row)
    return found


def is_right(row: Row, answer: str) -> bool:
    """By M4-ViteVQA's accuracy, unless the question is a natural one, which has a `kind`.

    Then a time lies `between_s`. Any other answer holds one wording of each of its `parts`, or
    else of its `answers`, and is not much longer than they need.
    """
    if "kind" not in row or not row["answers"]:
        return bool(answer and metrics.accuracy(answer, row["answers"]))
    if span := row.get("between_s"):
        clock = re.fullmatch(r"(\d+):(\d\d)", answer)
        return bool(clock and span[0] <= 60 * int(clock[1]) + int(clock[2]) <= span[1])
    parts, said = row.get("parts", [row["answers"]]), _stems(answer)
    most = max(len(one.split()) for one in row["answers"]) + _SPARE_WORDS * len(parts)
    is_brief = len(answer.split()) <= (_SUMMARYS_WORDS if row["kind"] == "summary" else most)
    return is_brief and all(any(_stems(one) in said for one in part) for part in parts)


def _stems(text: str) -> str:
    return f" {' '.join(x for x in stems_of(text) if x not in ('a', 'an', 'the'))} "
