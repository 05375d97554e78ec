"""The short table of scores that ends a run."""

from collections.abc import Mapping


def _headline(names: list[str]) -> list[str]:
    """The scores that the papers lead with; or all of them, for a task that has none of those."""
    labels = [name.removesuffix("_weighted_f1") for name in names if name.endswith("_weighted_f1")]
    kinds = ("micro_f1", "micro_f1_low", "micro_f1_high", "macro_f1", "shuffled_micro_f1")
    wanted = [f"{label}_{kind}" for label in labels for kind in kinds]
    chosen = [name for name in (*wanted, "accuracy", "anls") if name in names]
    return chosen or [name for name in names if name not in ("examples", "step", "subset")]


def score_table(splits: Mapping[str, Mapping[str, float]]) -> str:
    """A column for each split of `results.json`, with its main scores in percent."""
    names = list(dict.fromkeys(name for scores in splits.values() for name in scores))
    rows = [["Scores in percent", *splits]]
    for name in _headline(names):
        rows.append(
            [name, *(f"{100 * x[name]:.2f}" if name in x else "-" for x in splits.values())]
        )
    for name, label in (("examples", "examples"), ("step", "weights of step")):
        rows.append([label, *(f"{x[name]:,}" if name in x else "-" for x in splits.values())])
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, others)]) for label, *cells in rows
    )
