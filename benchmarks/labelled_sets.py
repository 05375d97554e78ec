"""Comments that people labelled, from clones of cardiffnlp/xlm-t and Lisaaa1017/Fanchuan."""

import csv
from pathlib import Path

LANGUAGES = ("arabic", "english", "french", "german", "hindi", "italian", "portuguese", "spanish")
Rows = list[dict[str, str]]


def umsab(clone: Path, language: str, split: str) -> Rows:
    """The tweets of `train`, `val` or `test`, each with its `opinion`."""
    folder = clone / "data/sentiment" / language
    texts, labels = (
        (folder / f"{split}_{part}.txt").read_bytes().decode().removesuffix("\n").split("\n")
        for part in ("text", "labels")
    )
    names = ("negative", "neutral", "positive")
    pairs = zip(texts, labels, strict=True)
    return [{"comment": text, "opinion": names[int(label)]} for text, label in pairs]


def fanchuan(clone: Path, topic: str, split: str) -> Rows:
    """The comments of `train`, `val` or `test`. Their `opinion` is of the topic's subject."""
    names = {"0": "neutral", "1": "positive", "2": "negative"}
    path = clone / "Parody_datasets" / topic / f"comments_{split}.csv"
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["content"].strip()]
    return [{"comment": row["content"], "opinion": names[row["support"]]} for row in rows]


def csmv_comments(source: str | None, split: str) -> Rows:
    """Those of the split by video that have both labels, in a fixed, shuffled order."""
    from tfds_builders import csmv

    found = csmv.load("csmv/comments_by_video", source).comments(split)
    return [
        {"comment": text, "opinion": csmv.OPINIONS[opinion], "emotion": csmv.EMOTIONS[emotion]}
        for text, opinion, emotion in zip(found.texts, found.opinions, found.emotions, strict=True)
        if min(opinion, emotion) >= 0
    ]
