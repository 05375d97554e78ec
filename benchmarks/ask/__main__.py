"""Scores `ask` and its baseline on questions about real clips, by kind and with intervals."""

import argparse
import dataclasses
import functools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tqdm

from benchmarks.ask import contestants, question_sets
from benchmarks.ask.question_sets import Row, is_right
from videotext.engine import runtime
from videotext.io import files
from videotext.studies.statistics import Bootstrap, Interval, Tallies


def answers(
    contestant: Callable[[], contestants.Contestant], asked: question_sets.QuestionSet, output: Path
) -> list[Row]:
    """Each question with its reply and its time. Those that `output` holds are not asked again."""
    stored = files.read_json(output) if output.exists() else []
    rows, opened = (
        {(row["video_id"], row["question"]): row for row in stored},
        functools.cache(contestant),
    )
    keys = {path: [(one["video_id"], one["question"]) for one in asked[path]] for path in asked}
    for path in tqdm.tqdm([path for path in asked if not rows.keys() >= set(keys[path])]):
        reply_to = opened()(path)
        for key, one in zip(keys[path], asked[path], strict=True):
            started = time.perf_counter()
            reply = dataclasses.asdict(reply_to(one["question"]))
            rows[key] = one | reply | {"seconds": time.perf_counter() - started}
        files.write_json(output, list(rows.values()))
    return [rows[one["video_id"], one["question"]] | one for path in asked for one in asked[path]]


def _marks(row: Row) -> dict[str, bool]:
    """The scores that a question counts for."""
    right = is_right(row, row["answer"])
    sure = {"right at confidence 0.8 or more": right} if row["confidence"] >= 0.8 else {}
    if not row["answers"]:
        return sure | {"unanswerable, left empty": not row["answer"]}
    kind = {row[key]: right for key in ("kind", "source1") if key in row}
    return {"right": right, "right, if it must guess": is_right(row, row["guess"])} | kind | sure


def summary(rows: Sequence[Row]) -> dict[str, str]:
    """Percentages, with 95% intervals from resampling whole clips."""
    marked, found = [(row["video_id"], _marks(row)) for row in rows], {}
    for name in sorted({name for _, marks in marked for name in marks}):
        videos, counts = zip(
            *((x, (marks[name], 1)) for x, marks in marked if name in marks), strict=True
        )
        tallies = Tallies.by_video(videos, np.array(counts, float))
        draws = Bootstrap([tallies], lambda sums: {"": 100 * sums[0] / sums[1]}).draws([tallies])
        found[name] = "{:.1f} ({:.0f} to {:.0f}) of {}".format(*Interval.of(draws[""]), len(videos))
    seconds = [row["seconds"] for row in rows]
    mean, median = statistics.fmean(seconds), statistics.median(seconds)
    return found | {"seconds an answer": f"mean {mean:.2f}, median {median:.2f}"}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ask", description=__doc__)
    question_sets.add_flags(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--split", choices=("tuning", "test"), default="tuning")
    which.add_argument("--questions", type=Path, help="a file of other questions about the clips")
    parser.add_argument("--rows", nargs="+", default=["default"], help="values of `ask --model`")
    parser.add_argument("--server", help="as for `ask`")
    parser.add_argument(
        "--frames", action="store_true", help="send the server evenly spaced frames"
    )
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
        asked = question_sets.of_split(words.split, words.clips, words.sets)
    make = contestants.even_frames if words.frames else contestants.ours
    for name in words.rows:
        way = "-frames" if words.frames else "-server" * bool(words.server)
        output = words.workdir / f"{Path(name).name}{way}.json"
        scores = summary(answers(functools.partial(make, name, words.server), asked, output))
        print(name, *(f"  {score}: {value}" for score, value in scores.items()), sep="\n")


if __name__ == "__main__":
    main()
