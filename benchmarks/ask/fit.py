"""Learns the rankers of `ask` from the tuning questions, and prints cross-validated scores.

python -m benchmarks.ask.fit --clips=DIR --model=default
"""

import argparse
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import scipy.optimize
import scipy.special
import tqdm

from benchmarks.ask import question_sets
from benchmarks.ask.question_sets import Row, is_right
from videotext.engine import runtime
from videotext.io import files
from vitevqa_jax.ask.zero_shot import cues, ranking, support
from vitevqa_jax.ask.zero_shot.evidence import Evidence
from vitevqa_jax.ask.zero_shot.model import LEAD, RECIPES, Answerer, winner
from vitevqa_jax.ask.zero_shot.ranking import Facts, Ranker, Weights
from vitevqa_jax.reading.channels import Channels

FOLDS = 6
PENALTY = 3.0  # on the square of each weight, for facts that are scaled to a deviation of 1
LATER_PENALTY = 10.0  # for the finalists and the confidence, which have far fewer rows
# The finalists often hold a right answer that no fact favours. Such questions must not bend the
# weights, so their likelihood has this floor.
FINALISTS_FLOOR = 0.1
REFUSED_SHARE = 0.65  # of the unanswerable questions; a margin over the half that is wanted
# The facts that give the confidence. With more, it is surer and less often right on held-out clips.
CONFIDENCE = ["always", LEAD, "chance among the finalists", "chance as a span"]
CONFIDENCE += ["SmolVLM: chance", "SmolLM: chance", "relevance of a time"]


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


@dataclasses.dataclass
class Case:
    row: Row
    evidence: Evidence
    spans: Choice
    finalists: dict[str, Facts] = dataclasses.field(default_factory=dict)


def gather(answerer: Answerer, asked: question_sets.QuestionSet) -> list[Case]:
    """Each question's evidence, which is ranked by weights that have not seen its video."""
    cases = []
    for number, (path, rows) in enumerate(tqdm.tqdm(asked.items(), "Reading")):
        clip = answerer.clip(path)
        for row in (row for row in rows if not cues.halves(row["question"])):
            evidence = answerer.evidence(clip, row["question"])
            found = evidence.candidates
            right = [is_right(row, one.text) for one in found]
            cases.append(
                Case(row, evidence, Choice(number % FOLDS, [x.facts for x in found], right))
            )
    for case, weights in zip(cases, held_out([case.spans for case in cases], fit), strict=True):
        case.evidence.weights = weights
    return cases


def examine(answerer: Answerer, cases: Sequence[Case], kept: Path) -> None:
    """Runs the reader on each question. What it found is `kept`, so a stopped run resumes."""
    for case in tqdm.tqdm(cases, "Looking"):
        if not (file := kept / f"{case.row['question_id']}.json").exists():
            found = answerer.finalists(case.evidence).items()
            files.write_json(
                file, {text: {k: float(x) for k, x in own.items()} for text, own in found}
            )
        case.finalists = files.read_json(file)


def learn(cases: Sequence[Case], without: Sequence[str] = ()) -> tuple[Ranker, Weights, str]:
    """The ranker, a server's confidence, and the scores on videos held out of each fit."""
    choices = []
    for one in cases:
        marks = [is_right(one.row, x) if x else not one.row["answers"] for x in one.finalists]
        choices.append(Choice(one.spans.fold, [*one.finalists.values()], marks))
    fit_plainly = functools.partial(fit, without=without, penalty=LATER_PENALTY)
    fit_finalists = functools.partial(fit_plainly, floor=FINALISTS_FLOOR)

    # No answer gets the weight at which it wins for REFUSED_SHARE of the unanswerable questions.
    answerable = np.array([bool(case.row["answers"]) for case in cases])
    by_case = list(zip(cases, held_out(choices, fit_finalists), strict=True))
    leads = np.array([winner(x.finalists, weights)[1][LEAD] for x, weights in by_case])
    shift = float(np.quantile(leads[~answerable], REFUSED_SHARE))

    def shifted(weights: Weights) -> Weights:
        return {**weights, "is no answer": round(weights["is no answer"] + shift, 3)}

    verdicts = []
    for case, weights in by_case:
        reply, facts = winner(case.finalists, shifted(weights))
        holds = is_right(
            case.row, support.answer(reply, 0.0, case.evidence, trusts_pictures=True).text
        )
        facts = {name: facts.get(name, 0.0) for name in CONFIDENCE}
        verdicts.append(Choice(case.spans.fold, [facts, {}], [holds, not holds]))
    pairs = zip(held_out(verdicts, fit_plainly), verdicts, strict=True)
    sure = scipy.special.expit([ranking.scores(weights, one.rows)[0] for weights, one in pairs])
    right = np.array([one.right[0] for one in verdicts])
    stands = np.array([one.rows[0][LEAD] >= 0 for one in verdicts])
    summary = (
        f"among the finalists {np.mean([any(c.right) for c in choices], where=answerable):.1%}, "
        f"right with guesses {right[answerable].mean():.1%}, "
        f"right without {(right & stands)[answerable].mean():.1%}, "
        f"right at confidence 0.8 or more {right[sure >= 0.8].sum()} of {(sure >= 0.8).sum()}"
    )
    spans = fit([case.spans for case in cases])
    # A server's model gives one reply and no scores, and declines by itself.
    unscored = fit_plainly(verdicts, without=("Smol", "chance among", LEAD, "relevance"))
    ranker = Ranker(spans, shifted(fit_finalists(choices)), fit_plainly(verdicts))
    return ranker, unscored, summary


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
    answerer = Answerer(words.model, transcripts=Channels().transcripts)
    cases = gather(answerer, question_sets.of_split("tuning", words.clips, words.sets))
    examine(answerer, cases, words.workdir / words.model)
    for name in words.without:
        print(f"Without {name}: {learn(cases, [name])[-1]}")
    stored = files.read_json(ranking.FILE)
    ranker, served, summary = learn(cases)
    stored[words.model] = dataclasses.asdict(ranker)
    if words.model == "default":
        stored["server"] = {"finalists": {}, "confidence": served}
    print(f"{words.model}: {summary}")
    files.write_json(ranking.FILE, stored)


if __name__ == "__main__":
    main()
