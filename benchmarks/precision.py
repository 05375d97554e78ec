"""What a reduced precision changes in a trained model's labels of its own test comments.

python -m benchmarks.precision --workdir=RUN [--source=Comments_Anno] [--comments=6000]
"""

import argparse
import functools
import json
from typing import Any

import numpy as np

from csmv_jax.data import sources
from csmv_jax.predict import BUILT_IN
from videotext import loading
from videotext.comment_data.features import ExtractedFeatures
from videotext.engine import runtime
from videotext.engine.prediction import TrainedModel
from videotext.features import backbone_kinds, ids
from videotext.layers import int8


def labels_in(model: TrainedModel, most: int | None, videos: str | None) -> dict[str, np.ndarray]:
    """Each test comment's class by label, or -1 for those past the first `most` or so."""
    task: Any = model.task
    examples = task.examples("test")
    if videos:
        comments, extractor = task.data.comments("test"), sources.extractor_in(task.assets)
        assert extractor, "The features of this run were not extracted from videos."
        backbone = backbone_kinds.open_backbone(extractor.name, precision=model.precision)
        paths = ids.videos_in(videos, comments.video_ids)
        features = ExtractedFeatures(backbone, {one: paths[one] for one in comments.video_ids})
        examples = task.examples_of(comments.texts, comments.video_ids, features, examples.labels)
    found = {label: np.full(len(examples), -1) for label in examples.labels}
    left = most or len(examples)
    for indices, outputs in model.predictor(examples):
        for label, classes in found.items():
            classes[indices] = outputs[label].argmax(-1)
        if (left := left - len(indices)) <= 0:
            break
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.precision", description=__doc__)
    parser.add_argument("--workdir", help="default: the built-in model")
    parser.add_argument("--source", help="the run's data, if it is not where it was")
    parser.add_argument("--videos", help="the run's videos, to extract them in each precision too")
    parser.add_argument("--comments", type=int, help="stop after about so many; default: all")
    parser.add_argument("--precisions", nargs="+", default=["bfloat16", "int8"])
    parser.add_argument("--seven_bits", action="store_true", help="as on a CPU without VNNI")
    words = parser.parse_args()
    if words.seven_bits:
        int8.sums_safely = functools.cache(lambda: False)
    runtime.configure()
    task, folder = loading.open_run(words.workdir or BUILT_IN)
    if not words.workdir:  # whose own table has no test rows
        task.config.data.name = "csmv/comments_by_video"
    task.config.data.source = words.source or task.config.data.source
    test = task.examples("test")  # in which a long comment counts once for each of its windows
    truth = {label: true.repeat(test.window_counts) for label, true in test.labels.items()}
    exact: dict[str, np.ndarray] = {}
    for precision in ("float32", *words.precisions):
        found = labels_in(TrainedModel(task, folder, precision), words.comments, words.videos)
        exact = exact or found
        for label, classes in found.items():
            scored = classes >= 0
            row: dict[str, object] = {"precision": precision, "label": label}
            row["comments"] = int(scored.sum())
            for name, other in (("micro_f1", truth), ("same_as_float32", exact)):
                row[name] = round(float((classes == other[label])[scored].mean()), 4)
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
