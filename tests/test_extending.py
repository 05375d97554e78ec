"""The dataset of docs/how-to/add-dataset.md, as the page gives it, with the example model."""

import json
import re
import shutil

import numpy as np
import pytest

from tests.support import ROOT, flags, launch, losses


@pytest.mark.slow
def test_the_example_model_trains_on_the_pages_dataset(tmp_path):
    page = (ROOT / "docs/how-to/add-dataset.md").read_text()
    shutil.copy(ROOT / "examples/my_model.py", tmp_path)
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code)
    threads = {"train": {}, "validation": {}, "test": {}}
    for number, split in enumerate(["train"] * 8 + ["validation", "test"] * 2):
        mood = number // 2 % 2
        threads[split][f"v{number}"] = [["well", ["positive", "negative"][mood]]] * 2
        np.save(tmp_path / f"v{number}.npy", np.full((3, 4), 2 * mood - 1, np.float32))
    (tmp_path / "threads.json").write_text(json.dumps(threads))

    keys = {"data.source": "threads.json", "train.log_every": 1}
    keys |= {"model.text_encoder": "scratch", "train.steps": 20, "train.eval_every": 20}
    words = ["--config=threads_config.py:custom,small", "--workdir=run", *flags(keys)]
    launch(*words, "--config.optimizer.learning_rate=1e-2", cwd=tmp_path)
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert (results["data"], results["test"]["examples"]) == ("threads/videos", 4)
    assert results["test"]["opinion_micro_f1"] == 1
    assert losses(tmp_path / "run")[-1][1] < 0.2
