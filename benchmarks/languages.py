"""Scores the built-in model by language. A row that gets no label counts as wrong."""

import argparse
import collections
from pathlib import Path

import numpy as np

import videotext
from benchmarks import labelled_sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--umsab", type=Path, required=True, help="a clone of cardiffnlp/xlm-t")
    parser.add_argument("--fanchuan", type=Path, help="a clone of Lisaaa1017/Fanchuan")
    parser.add_argument("--split", default="test", choices=("val", "test"))
    parser.add_argument("--workdir", help="another model to score")
    given = parser.parse_args()
    sets = {x: labelled_sets.umsab(given.umsab, x, given.split) for x in labelled_sets.LANGUAGES}
    if given.fanchuan:
        sets["chinese"] = labelled_sets.fanchuan(given.fanchuan, "DrinkWater", given.split)
    model, results = videotext.load(given.workdir), {}
    for name, rows in sets.items():
        found = model.predict([row["comment"] for row in rows])
        right = [x["opinion"] == row["opinion"] for x, row in zip(found, rows, strict=True)]
        results[name] = np.array([right, [x["opinion_confidence"] or 0 for x in found]])
        print(_line(name, *results[name]), collections.Counter(x["opinion"] for x in found))
    print(_line("UMSAB", *np.hstack([results[x] for x in labelled_sets.LANGUAGES])))


def _line(name: str, right: np.ndarray, confidence: np.ndarray) -> str:
    sure = confidence >= 0.8
    return (
        f"{name:11} accuracy {right.mean():.1%}, mean confidence {confidence.mean():.1%}; "
        f"{sure.sum()} at 0.8 or more, of which {right[sure].mean():.1%} are right."
    )


if __name__ == "__main__":
    main()
