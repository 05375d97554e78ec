"""Accuracy with few labels: the linear head beside logistic regression, fine-tuning and SetFit.

`heads` scores test rows over five draws. `tuning` and `setfit` score CSMV's validation rows with
one draw, to choose `data.few_rows`.
"""

import argparse
import random
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

import videotext
from benchmarks import labelled_sets
from benchmarks.labelled_sets import Rows
from csmv_jax.few_labels import head
from videotext import api
from videotext.configs import load_config
from videotext.engine import runtime
from videotext.io import tables
from videotext.pretrained.text import MULTILINGUAL, Tokenizer

_SCORED, _DRAWS = 1500, 5


def trained(rows: Rows, changes: dict[str, Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        tables.write_table(table := Path(folder, "labels.jsonl"), rows)
        config = load_config("configs/text_only.py:custom,small", {"data.source": table} | changes)
        api.train(config, Path(folder, "run"))
        return videotext.load(Path(folder, "run"))


def column(rows: Rows, name: str = "comment") -> list[str]:
    return [row[name] for row in rows]


def compare_heads(embed: Callable, sets: Iterable[Rows], label: str, sizes: list[int]) -> None:
    pool, test = sets
    classes, y = np.unique(column(pool + test, label), return_inverse=True)
    x = embed(column(pool + test))
    names = head.directions_of(embed(head.prompts_for(classes.tolist())))
    held_out = x[len(pool) :], y[len(pool) :]
    for size in sizes:
        scores = []
        for draw in range(_DRAWS):
            rows = np.random.default_rng(draw).permutation(len(pool))[:size]
            ours, chances = head.choose(x[rows], y[rows], names, list(map(str, rows)), 0)
            accuracy = np.mean(ours.chances(held_out[0]).argmax(1) == held_out[1])
            plain = (LogisticRegression(C=c, max_iter=1000) for c in (1, 10, 100))
            others = [model.fit(x[rows], y[rows]).score(*held_out) for model in plain]
            scores.append([accuracy, np.mean(chances.argmax(1) == y[rows]), *others])
        print(label, size, "ours, its own estimate, C=1, 10, 100:", np.mean(scores, 0).round(3))


def setfit(rows: Rows, test: Rows, label: str, steps: int = 150) -> float:
    """Tunstall et al. (2022): pairs of one class are drawn together, then a head is fitted."""
    import torch
    import transformers

    model = transformers.AutoModel.from_pretrained(MULTILINGUAL).train()
    model.embeddings.requires_grad_(False)
    tokenizer, rng = Tokenizer.from_pretrained(MULTILINGUAL), random.Random(0)

    def embed(some: Rows) -> Any:
        ids = [torch.tensor(x).long() for x in tokenizer.encode(column(some), 128)]
        order, parts = np.argsort([len(x) for x in ids]), []
        for chunk in np.array_split(order, -(-len(ids) // 8)):  # of like lengths
            padded = torch.nn.utils.rnn.pad_sequence([ids[n] for n in chunk], True, -1)
            real = padded >= 0
            tokens = model(padded.clamp(0), attention_mask=real.long())[0]
            parts.append((tokens * real[..., None]).sum(1) / real.sum(1, keepdim=True))
        return torch.cat(parts)[np.argsort(order)]

    optimizer, alike = torch.optim.AdamW(model.encoder.parameters(), 2e-5), [True, False] * 8
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    for _ in range(steps):
        first = rng.choices(rows, k=len(alike))
        second = [
            rng.choice([row for row in rows if (row[label] == one[label]) == same])
            for one, same in zip(first, alike, strict=True)
        ]
        cosines = torch.cosine_similarity(*embed(first + second).chunk(2))
        (cosines - torch.tensor(alike).float()).square().mean().backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.eval()
    with torch.inference_mode():
        fitted = LogisticRegression(max_iter=1000).fit(embed(rows), column(rows, label))
        return fitted.score(embed(test), column(test, label))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("heads", "tuning", "setfit"))
    parser.add_argument("--rows", type=int, nargs="+", default=[30, 60, 250, 1000])
    parser.add_argument("--umsab", type=Path, help="a clone of cardiffnlp/xlm-t")
    parser.add_argument("--fanchuan", type=Path, help="a clone of Lisaaa1017/Fanchuan")
    parser.add_argument("--csmv", help="CSMV's annotations; default: download them")
    given = parser.parse_args()
    runtime.configure()
    pool = labelled_sets.csmv_comments(given.csmv, "train")
    split = "test" if given.part == "heads" else "validation"
    scored = labelled_sets.csmv_comments(given.csmv, split)[:_SCORED]
    if given.part == "heads":
        tweets = (labelled_sets.umsab(given.umsab, "english", x) for x in ("train", "test"))
        chinese = (
            labelled_sets.fanchuan(given.fanchuan, "DrinkWater", x) for x in ("train", "test")
        )
        embed = trained(pool[:30], {}).embed
        for name, sets, label in (
            ("UMSAB's English tweets", tweets, "opinion"),
            ("FanChuan's DrinkWater", chinese, "opinion"),
            ("CSMV", (pool[:2000], scored), "emotion"),
        ):
            print(name)
            compare_heads(embed, sets, label, given.rows)
        return
    for size in given.rows:
        if given.part == "setfit":
            print("SetFit", size, setfit(pool[:size], scored, "emotion"), flush=True)
            continue
        for name, few_rows in (("linear", size + 1), ("fine-tuned", 0)):
            found = trained(pool[:size], {"data.few_rows": few_rows}).predict(column(scored))
            for label in ("opinion", "emotion"):
                right = np.array(column(found, label)) == column(scored, label)
                print(name, size, label, f"{right.mean():.1%}", flush=True)


if __name__ == "__main__":
    main()
