"""MVSA-Single (Niu et al., 2016): tweets with their pictures, labelled by sentiment."""

import functools
import re
import tempfile
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from etils import epath

from tfds_builders import fingerprints, folders, joining
from tfds_builders.csmv import published
from tfds_builders.csmv.source import annotations
from videotext.errors import InputError
from videotext.io import files, tables

SENTIMENTS = ("negative", "neutral", "positive")
PICTURES_COMMIT = "bc5636504102c4cb8ee70cbab1eadbc2865ca393"
PICTURES = (
    f"https://github.com/liyunfan1223/multimodal-sentiment-analysis/archive/{PICTURES_COMMIT}.zip"
)
_SPLIT = (
    "https://raw.githubusercontent.com/Link-Li/CLMLF/2402ef6211f2f67fe73754bbfa2d1279b5400772/"
    "dataset/data/MVSA-single/10-flod-1"
)
_APART = "labelResultAll.txt"  # the text's and the picture's own labels
_APART_URL = (
    "https://raw.githubusercontent.com/QingyangZhang/QMF/fe6c4c6ef7cb23f0a89594ee413d485f1854268b/"
    f"text-image-classification/datasets/MVSA_Single/{_APART}"
)
CHECKSUMS = {
    f"{_SPLIT}/train.json": "c022f1ec7801de493d6dfcdaf045fbab0d671af451ce655d85c99e2d5f23c0d9",
    f"{_SPLIT}/dev.json": "7e833786abdf6991714dbce4d7e4f84dbff1b357b72fa05d2b0d59d6faf96b59",
    f"{_SPLIT}/test.json": "7dabdde2d28a94b92da3448cb6bdd50c57df0481b405c75c823b6aaa692a23b4",
    _APART_URL: "371d2c41ceb7cc12e66888e791acbaf5dcabd13fa0112eb60b226c482a12378f",
}
_SENTIMENT_OF = {0: "positive", 1: "neutral", 2: "negative"}  # by `emotion_label`
_CITATION = """@inproceedings{niu2016mvsa,
  title = {Sentiment Analysis on Multi-View Social Data},
  author = {Niu, Teng and Zhu, Shiai and Pang, Lei and El Saddik, Abdulmotaleb},
  booktitle = {MultiMedia Modeling},
  year = {2016}
}"""


class Mvsa(published.Published):
    """One example a tweet, in the split of Li et al. (2022)."""

    ROWS = 4_511
    _WHOLE = f"MVSA-Single's {ROWS:,} tweets"
    _DOWNLOAD = f"mvsa-{PICTURES_COMMIT[:7]}"
    _ADVICE = (
        f"name as the source a folder with train.json, dev.json and test.json from {_SPLIT}, and "
        f"the folder `data` from {PICTURES}"
    )

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("labels", ["sentiment"])
        super().__init__(**kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        labels = ("sentiment", "text_sentiment", "picture_sentiment")
        return joining.Info(
            builder=self,
            description="Tweets with their pictures. The authors' annotators labelled each text "
            "and each picture. `sentiment` is the label that both have, or that is not neutral.",
            features=self._features_with(
                **{label: tfds.features.ClassLabel(names=SENTIMENTS) for label in labels}
            ),
            supervised_keys=("text", "sentiment"),
            homepage="https://mcrlab.net/research/mvsa-sentiment-analysis-on-multi-view-social-data/",
            citation=_CITATION,
            license="None is stated. Do not redistribute it.",
            metadata=tfds.core.MetadataDict(),
        )

    def _fetch(self, scratch: Path) -> Path:
        kept = scratch / "kept"
        for url, checksum in CHECKSUMS.items():
            folders.download(url, checksum, epath.Path(kept), self._ADVICE)
        self._unzip(PICTURES, scratch, ".jpg")
        (scratch / f"multimodal-sentiment-analysis-{PICTURES_COMMIT}/data").rename(kept / "data")
        return kept

    @functools.cached_property
    def _table(self) -> epath.Path:
        assert self.source is not None
        return self.source

    def read_splits(self, table: epath.Path) -> annotations.Splits:
        """By way of a table, so that a user's folder with these rows gives the very same run."""
        rows = [row for split in ("train", "dev", "test") for row in self._rows(split)]
        with tempfile.TemporaryDirectory() as scratch:
            tables.write_table(path := epath.Path(scratch, "mvsa.jsonl"), rows)
            return super().read_splits(path)

    def _rows(self, split: str) -> list[dict[str, str]]:
        if not (path := self._table / f"{split}.json").exists():
            raise InputError(f"There is no {path}. To read MVSA-Single, {self._ADVICE}.")
        tweets = files.read_json(path)
        try:
            return [
                {"video_id": tweet["id"], "comment": tweet["text"], "split": split}
                | {"sentiment": _SENTIMENT_OF[tweet["emotion_label"]]}
                for tweet in tweets
            ]
        except (KeyError, TypeError):
            raise InputError(
                f"{path} is not a list of tweets with `id`, `text` and an `emotion_label` of 0, 1 "
                f"or 2. To read MVSA-Single, {self._ADVICE}."
            ) from None

    @functools.cached_property
    def _labels_apart(self) -> dict[str, list[str]]:
        """Each tweet's label for its text and for its picture, if the source has them."""
        path, word = self._table / _APART, "|".join(SENTIMENTS)
        lines = path.read_text() if path.exists() else ""
        return {tweet: two for tweet, *two in re.findall(rf"(\d+)\s+({word}),({word})", lines)}

    def _own_fingerprint(self) -> str | None:
        return fingerprints.of_values([super()._own_fingerprint(), self._labels_apart])

    def _picture(self, video_id: str) -> Path:
        return Path(self._table, "data", f"{video_id}.jpg")

    def _fields(self, record: annotations.Record) -> dict[str, Any]:
        [number] = self._extras.labels[record.id]
        text, picture = self._labels_apart.get(record.video_id, (-1, -1))
        sentiment = self._extras.classes["sentiment"][number]
        return {"sentiment": sentiment, "text_sentiment": text, "picture_sentiment": picture}
