"""Compares backbones, and SigLIP's text tower with MiniLM, by logistic regression on validation.

python -m benchmarks.backbones mvsa --source=DIR
"""

import argparse
import functools
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegression

from tfds_builders import csmv, preparing
from videotext.features import backbone_kinds

SIGLIP, MINILM = backbone_kinds.DEFAULT, "sentence-transformers/all-MiniLM-L6-v2"
BACKBONES = {"SigLIP": SIGLIP, "DINOv2": "facebook/dinov2-small"}
TRAINING_ROWS, TIMED_PICTURES, BATCH = 800, 32, 50


def picture_vectors(name: str, paths: Sequence[Path]) -> np.ndarray:
    backbone, by_row = backbone_kinds.open_backbone(name), {str(n): x for n, x in enumerate(paths)}
    for _ in range(2):  # the first compiles
        start = time.process_time()
        list(backbone.features_of(dict(list(by_row.items())[:TIMED_PICTURES])))
    print(f"{name}: {(time.process_time() - start) / TIMED_PICTURES:.3f} CPU seconds a picture")
    features = csmv.ExtractedFeatures(backbone, by_row)
    return np.concatenate([features.read(row) for row in by_row])


@functools.cache
def text_model(name: str) -> tuple:
    kind = transformers.SiglipTextModel if name == SIGLIP else transformers.AutoModel
    return transformers.PreTrainedTokenizerFast.from_pretrained(name), kind.from_pretrained(name)


@torch.no_grad()
def text_vectors(name: str, texts: list[str]) -> np.ndarray:
    if len(texts) > BATCH:
        return np.concatenate(
            [text_vectors(name, texts[:BATCH]), text_vectors(name, texts[BATCH:])]
        )
    tokenizer, model = text_model(name)
    padding = "max_length" if name == SIGLIP else True  # SigLIP reads its last position
    given = tokenizer(texts, padding=padding, truncation=True, max_length=64, return_tensors="pt")
    if name == SIGLIP:
        return model(given["input_ids"]).pooler_output.numpy()
    real = given["attention_mask"][..., None]
    return ((model(**given).last_hidden_state * real).sum(1) / real.sum(1)).numpy()


def accuracy(parts: Sequence[np.ndarray], labels: np.ndarray) -> float:
    """Each part is centred, and scaled to a mean square length of one."""
    train, validation = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
    x = np.hstack([(p - p[train].mean(0)) / np.sqrt(p[train].var(0).sum()) for p in parts])
    fitted = LogisticRegression(max_iter=1000).fit(x[train], labels[train])
    return 100 * fitted.score(x[validation], labels[validation])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=["mvsa", "multiclimate"])
    parser.add_argument("--source")
    parser.add_argument("--text_tower", action="store_true")
    flags = parser.parse_args()
    builder = preparing.prepare(f"{flags.dataset}/comments", flags.source)
    data, rows = csmv.Dataset(flags.dataset, builder), []
    for split, count in (("train", TRAINING_ROWS), ("validation", None)):
        one = data.comments(split)
        rows += list(zip(one.texts, one.video_ids, *one.labels.values(), strict=True))[:count]
    texts, pictures, labels = map(list, zip(*rows, strict=True))
    paths = list(map(builder._picture, pictures))
    seen = {label: picture_vectors(name, paths) for label, name in BACKBONES.items()}
    read = {"MiniLM": text_vectors(MINILM, texts)}
    if flags.text_tower:
        read["SigLIP's text tower"] = text_vectors(SIGLIP, texts)
    vectors = seen | read
    pairs = [(picture, text) for picture in seen for text in read]
    for names in [*((name,) for name in vectors), *pairs]:
        score = accuracy([vectors[name] for name in names], np.array(labels))
        print(f"{' and '.join(names)}: {score:.1f}")


if __name__ == "__main__":
    main()
