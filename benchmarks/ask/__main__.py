"""Scores `ask` and its baselines on questions about real clips, by kind and with intervals."""

import argparse
import dataclasses
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tqdm

from benchmarks.ask import question_sets
from benchmarks.ask.contestants import CONTESTANTS
from videotext.engine import runtime
from videotext.io import files
from videotext.studies.statistics import Bootstrap, Interval, Tallies
from vitevqa_jax import metrics
from vitevqa_jax.ask.zero_shot.model import RECIPES

Row = dict[str, Any]

# Each score: which questions it is over, and which of those count for it.
_SCORES: dict[str, tuple[Callable[[Row], Any], str]] = {
    "right": (lambda row: row["answers"], "right"),
    "right, if it must guess": (lambda row: row["answers"], "guessed_right"),
    "one frame": (lambda row: row["answers"] and row["difficulty"] == "easy", "right"),
    "several frames": (lambda row: row["answers"] and row["difficulty"] == "hard", "right"),
    "text": (lambda row: row["answers"] and row["kind"] == "text", "right"),
    "vision": (lambda row: row["answers"] and row["kind"] == "vision", "right"),
    "unanswerable, left empty": (lambda row: not row["answers"], "empty"),
    "right at confidence 0.8 or more": (lambda row: row["confidence"] >= 0.8, "right"),
}


def answers(name: str, asked: question_sets.QuestionSet, output: Path) -> list[Row]:
    """Each question with its reply and its time. Those that `output` holds are not asked again."""
    stored = files.read_json(output) if output.exists() else []
    rows = {(row["video_id"], row["question"]): row for row in stored}
    keys = {path: [(one.video_id, one.question) for one in asked[path]] for path in asked}
    waiting = [path for path in asked if not rows.keys() >= set(keys[path])]
    contestant = CONTESTANTS[name]() if waiting else None
    for path in tqdm.tqdm(waiting, name, disable=None):
        assert contestant
        reply_to = contestant(path)
        for key, one in zip(keys[path], asked[path], strict=True):
            started = time.perf_counter()
            reply = dataclasses.asdict(reply_to(one.question))
            rows[key] = dataclasses.asdict(one) | reply | {"seconds": time.perf_counter() - started}
        files.write_json(output, list(rows.values()))
    return [rows[key] for path in asked for key in keys[path]]


def _marked(row: Row) -> Row:
    empty, right = (
        row["is_withheld"] or not row["guess"],
        metrics.accuracy(row["guess"], row["answers"]),
    )
    return row | {"empty": empty, "guessed_right": right, "right": right and not empty}


def summary(rows: Sequence[Row]) -> dict[str, str]:
    """Percentages, with 95% intervals from resampling whole clips."""
    rows, found = [_marked(row) for row in rows], {}
    for name, (chosen, mark) in _SCORES.items():
        if own := [row for row in rows if chosen(row)]:
            counts = np.array([(row[mark], 1) for row in own], float)
            tallies = Tallies.by_video([row["video_id"] for row in own], counts)
            draws = Bootstrap([tallies], lambda sums: {"": 100 * sums[0] / sums[1]}).draws(
                [tallies]
            )
            found[name] = "{:.1f} ({:.0f} to {:.0f}) of {}".format(
                *Interval.of(draws[""]), len(own)
            )
    seconds = [row["seconds"] for row in rows]
    mean, median = statistics.fmean(seconds), statistics.median(seconds)
    return found | {"seconds an answer": f"mean {mean:.2f}, median {median:.2f}"}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ask", description=__doc__)
    question_sets.add_flags(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--split", choices=("tuning", "test"), default="tuning")
    which.add_argument("--questions", type=Path, help="a file of other questions about the clips")
    parser.add_argument("--rows", nargs="+", choices=CONTESTANTS, default=["default"])
    parser.add_argument(
        "--workdir",
        type=Path,
        default=Path("workdirs/ask"),
        help="gets ROW.json, with each answer and its time; delete one to run it again",
    )
    words = parser.parse_args(arguments)
    runtime.configure()
    if words.questions:
        asked = question_sets.of_file(words.questions, words.clips)
    else:
        asked = question_sets.of_split(words.split, words.clips)
    answerable = {path: [one for one in asked[path] if one.answers] for path in asked}
    for name in words.rows:
        own = asked if name in RECIPES else answerable  # A baseline always answers.
        scores = summary(answers(name, own, words.workdir / f"{name}.json"))
        print(
            name, *(f"  {score}: {value}" for score, value in scores.items()), sep="\n", flush=True
        )


if __name__ == "__main__":
    main()
