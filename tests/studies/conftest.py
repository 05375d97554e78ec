import numpy as np
import pytest

from csmv_jax.models.base import LABELS
from tfds_builders import csmv
from videotext.io import files
from videotext.studies import runs, statistics


class Trainer:
    """Stands for `api.train`. Of the 64 test comments, the first `wrong(config)` are wrong."""

    def __init__(self):
        self.trained = []

    def wrong(self, config):
        return 16 * (config.model.get("scales", "all") != "all") + 8 * config.seed

    def __call__(self, config, workdir):
        self.trained.append(config)
        comments = csmv.load(config.data.name, config.data.source).comments("test")
        shift = np.arange(len(comments)) < self.wrong(config)
        chosen = {"opinion": comments.opinions - shift, "emotion": comments.emotions}
        rows = [
            {"id": comment} | {head: LABELS[head][chosen[head][at]] for head in LABELS}
            for at, comment in enumerate(comments.ids)
        ]
        files.write_json(workdir / "predictions/test.json", rows)
        return {"test": {}}


@pytest.fixture
def train(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 50)
    # No model is built, and other tests want their compiled programs.
    monkeypatch.setattr(runs, "free_memory", lambda: None)
    return Trainer()
