"""What a reduced precision changes in a trained model's labels of its own test comments.

python -m benchmarks.precision --workdir=RUN [--source=Comments_Anno] [--comments=6000]
"""

import argparse
import json

import numpy as np

from videotext import loading
from videotext.engine import runtime
from videotext.engine.prediction import TrainedModel


def labels_in(model: TrainedModel, most: int | None) -> dict[str, np.ndarray]:
    """Each test comment's class by label, or -1 for those past the first `most` or so."""
    examples = model.task.examples("test")
    found = {label: np.full(len(examples), -1) for label in examples.labels}  # type: ignore[attr-defined]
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
    parser.add_argument("--comments", type=int, help="stop after about so many; default: all")
    words = parser.parse_args()
    runtime.configure()
    task, folder = loading.open_run(words.workdir)
    task.config.data.source = words.source or task.config.data.source
    truth = task.examples("test").labels  # type: ignore[attr-defined]
    exact: dict[str, np.ndarray] = {}
    for precision in ("float32", "bfloat16", "int8"):
        found = labels_in(TrainedModel(task, folder, precision), words.comments)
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
