"""Learns the rankers of `ask` from the tuning questions, and prints cross-validated scores.

python -m benchmarks.ask.fit --clips=DIR --model=default
"""

import argparse
import dataclasses
import functools
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.optimize
import scipy.special
import tqdm

from benchmarks.ask import question_sets
from tfds_builders.m4_vitevqa import Question
from videotext.engine import runtime
from videotext.io import files
from vitevqa_jax import metrics
from vitevqa_jax.ask.zero_shot import finalists, ranking
from vitevqa_jax.ask.zero_shot.model import RECIPES, Answerer, Clip
from vitevqa_jax.ask.zero_shot.ranking import Facts, Ranker, Weights

FOLDS = 6
PENALTY = 3.0  # on the square of each weight, for facts that are scaled to a deviation of 1
# The finalists often hold a right answer that no fact favours. Such questions must not bend the
# weights, so their likelihood has this floor.
FINALISTS_FLOOR, FINALISTS_PENALTY = 0.1, 10.0
REFUSED_SHARE = 0.6  # of the unanswerable questions; a margin over the half that is wanted


@dataclasses.dataclass
class Choice:
    """Rows to choose from, and which of them are right."""

    fold: int
    rows: list[Facts]
    right: list[bool]


def fit(
    choices: Sequence[Choice],
    without: Sequence[str] = (),
    penalty: float = PENALTY,
    floor: float = 0.0,
) -> Weights:
    """Maximises the softmax's chance of any right row, `without` facts whose names start so."""
    choices = [one for one in choices if any(one.right)]
    rows = [row for one in choices for row in one.rows]
    names = sorted({name for row in rows for name in row if not name.startswith(tuple(without))})
    x = np.array([[row.get(name, 0.0) for name in names] for row in rows], float)
    scale = np.maximum(x.std(0), 0.25)  # A rare fact must not get a huge weight for nothing.
    right = np.concatenate([one.right for one in choices])
    owner = np.repeat(np.arange(len(choices)), [len(one.rows) for one in choices])
    x = (x - x.mean(0)) / scale

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(x @ weights)
        of_all, of_right = np.bincount(owner, odds), np.bincount(owner, odds * right)
        chance = of_right / of_all
        slope = (odds * (chance[owner] - right) / (of_right + floor * of_all)[owner]) @ x
        total = -np.log(chance + floor).sum()
        return total + penalty / 2 * weights @ weights, slope + penalty * weights

    found = scipy.optimize.minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x
    return dict(zip(names, np.round(found / scale, 3).tolist(), strict=True))


def held_out(choices: Sequence[Choice], learn: Callable[..., Weights]) -> list[Weights]:
    """For each choice, weights that have seen no question about its video."""
    by_fold = [learn([one for one in choices if one.fold != fold]) for fold in range(FOLDS)]
    return [by_fold[one.fold] for one in choices]


def _choice(fold: int, question: Question, texts: Sequence[str], rows: list[Facts]) -> Choice:
    right = [bool(metrics.accuracy(text, question.answers)) for text in texts]
    return Choice(fold, rows, right)


def gather(model: str, asked: question_sets.QuestionSet, kept: Path) -> list[dict[str, Any]]:
    """Runs the models on each question. What they found is `kept`, so a stopped run resumes."""
    answerer, cases = Answerer(model), list[dict[str, Any]]()
    for number, (path, questions) in enumerate(tqdm.tqdm(asked.items(), "Reading")):
        clip = Clip(path)
        for one in questions:
            proposals = answerer.propose(clip, one.question)
            texts = [candidate.span.text for candidate in proposals.candidates]
            rows = [candidate.facts for candidate in proposals.candidates]
            spans = _choice(number % FOLDS, one, texts, rows)
            cases.append({"question": one, "clip": clip, "proposals": proposals, "spans": spans})
    weights = held_out([case["spans"] for case in cases], fit)
    for case, own in zip(tqdm.tqdm(cases, "Looking"), weights, strict=True):
        file, clip = kept / f"{model}-{case['question'].question_id}.pickle", case.pop("clip")
        if not file.exists():
            with files.atomic_writer(file) as written:
                pickle.dump(answerer.examine(clip, case["proposals"], own), written)
        case |= {"finalists": pickle.loads(file.read_bytes()), "lines": clip.lines}
    return cases


def learn(cases: Sequence[dict[str, Any]], without: Sequence[str] = ()) -> tuple[Ranker, str]:
    """The ranker, and how it does on videos that were held out of each fit."""
    cases = [case for case in cases if case["finalists"]]
    choices = [
        _choice(
            case["spans"].fold,
            case["question"],
            [one.text for one in case["finalists"]],
            [one.facts for one in case["finalists"]],
        )
        for case in cases
    ]
    fit_plainly = functools.partial(fit, without=without)
    fit_finalists = functools.partial(fit_plainly, penalty=FINALISTS_PENALTY, floor=FINALISTS_FLOOR)

    verdicts = []
    for case, choice, weights in zip(cases, choices, held_out(choices, fit_finalists), strict=True):
        chances = ranking.log_chances(weights, choice.rows)
        best, asked = chances.argmax(), case["proposals"].asked
        facts = finalists.of_winner(asked, case["finalists"][best], chances[best], case["lines"])
        verdicts.append(
            Choice(choice.fold, [facts, {}], [choice.right[best], not choice.right[best]])
        )
    pairs = zip(held_out(verdicts, fit_plainly), verdicts, strict=True)
    sure = scipy.special.expit([ranking.scores(weights, one.rows)[0] for weights, one in pairs])
    right = np.array([one.right[0] for one in verdicts])
    answerable = np.array([bool(case["question"].answers) for case in cases])
    least = round(float(np.quantile(sure[~answerable], REFUSED_SHARE)), 3)
    summary = (
        f"among the finalists {np.mean([any(c.right) for c in choices], where=answerable):.1%}, "
        f"right with guesses {right[answerable].mean():.1%}, "
        f"right without {(right & (sure >= least))[answerable].mean():.1%}, "
        f"right at confidence 0.8 or more {right[sure >= 0.8].sum()} of {(sure >= 0.8).sum()}"
    )
    spans = fit_plainly([case["spans"] for case in cases])
    return Ranker(spans, fit_finalists(choices), fit_plainly(verdicts), least), summary


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ask.fit", description=__doc__)
    question_sets.add_flags(parser)
    parser.add_argument("--model", choices=RECIPES, default="default")
    parser.add_argument(
        "--workdir",
        type=Path,
        default=Path("workdirs/ask"),
        help="keeps what the models found; empty it after changing them",
    )
    parser.add_argument(
        "--without", nargs="+", default=[], help="also score the last stages without these facts"
    )
    words = parser.parse_args()
    runtime.configure()
    cases = gather(words.model, question_sets.of_split("tuning", words.clips), words.workdir)
    for name in words.without:
        print(f"Without {name}: {learn(cases, [name])[1]}")
    stored = files.read_json(ranking.FILE) if ranking.FILE.exists() else {}
    ranker, summary = learn(cases)
    stored[words.model] = dataclasses.asdict(ranker)
    print(f"{words.model}: {summary}")
    files.write_json(ranking.FILE, stored)


if __name__ == "__main__":
    main()
