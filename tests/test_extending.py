"""The model and the dataset of docs/extending.md, as the page gives them."""

import json
import re

import numpy as np
import pytest

from tests.support import ROOT, flags, launch, losses


@pytest.mark.slow
def test_the_pages_model_trains_on_the_pages_dataset(tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(code)
    threads = {"train": {}, "validation": {}, "test": {}}
    for number, split in enumerate(["train"] * 8 + ["validation", "test"] * 2):
        mood = number // 2 % 2
        threads[split][f"v{number}"] = [["well", ["positive", "negative"][mood]]] * 2
        np.save(tmp_path / f"v{number}.npy", np.full((3, 4), 2 * mood - 1, np.float32))
    (tmp_path / "threads.json").write_text(json.dumps(threads))

    keys = {"data.name": "threads/videos", "data.source": "threads.json", "train.log_every": 1}
    keys |= {"model.text_encoder": "scratch", "train.steps": 20, "train.eval_every": 20}
    words = ["--config=mean_video.py:custom,small", "--workdir=run", *flags(keys)]
    launch(*words, "--config.optimizer.learning_rate=1e-2", cwd=tmp_path, env={"PYTHONPATH": "."})
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert (results["data"], results["test"]["examples"]) == ("threads/videos", 4)
    assert results["test"]["opinion_micro_f1"] == 1
    assert losses(tmp_path / "run")[-1][1] < 0.2
