"""A study's runs have names that say what they are, and are found under any name."""

import json
import shutil
import subprocess
import sys

import pytest

from csmv_jax.evaluation import paper_tables
from videotext.configs import load_config
from videotext.engine.workdir.checkpoints import Progress
from videotext.engine.workdir.logs import Logs
from videotext.io import files
from videotext.studies import reproducing, runs

PLAIN = "vc_csa-csmv_demo-loss=cross_entropy-text_encoder=scratch-seed0"
SINGLE = PLAIN.replace("-text", "-scales=single-text")


@pytest.fixture
def run(train, tmp_path, small_csmv):
    def run(rows, overrides=None):
        table = paper_tables.table_4("")
        overrides = small_csmv | (overrides or {})
        reproducing.run_table(train, table, tmp_path, rows=rows, overrides=overrides)
        return sorted(path.name for path in (tmp_path / "runs").iterdir())

    return run


def test_runs_of_one_name_are_numbered_and_keep_apart(run, train, tmp_path):
    faster = {"optimizer.learning_rate": 0.1}
    assert run(["single", "vc_csa"]) == [SINGLE, PLAIN]
    assert run(["vc_csa"], faster) == [SINGLE, PLAIN, f"{PLAIN}-2"]
    shutil.rmtree(tmp_path / "runs" / PLAIN)
    (tmp_path / "runs" / SINGLE).rename(tmp_path / "runs/mine")
    assert run(["vc_csa"], faster) == run(["single"]) == ["mine", f"{PLAIN}-2"]
    assert len(train.trained) == 3


def test_a_folder_that_the_release_named_is_reused(run, train, tmp_path):
    run(["vc_csa"])
    (tmp_path / "runs" / PLAIN / "run_id.txt").unlink()
    stored = train.trained[0].to_dict()
    del stored["model"]["cuts"]  # a key that came later, and whose default is not the old way
    files.write_json(tmp_path / "runs" / PLAIN / "config.json", stored)
    released = "vc_csa-csmv_demo-seed0-e9d08d3775"  # what the release calls this run
    (tmp_path / "runs" / PLAIN).rename(tmp_path / "runs" / released)
    assert run(["vc_csa"]) == [released] and len(train.trained) == 1
    assert run(["vc_csa"], {"optimizer.learning_rate": 0.1}) == [PLAIN, released]


def test_a_control_is_named(tmp_path, train, small_csmv):
    config = load_config("configs/vc_csa.py", small_csmv | {"task": "csmv_jax.controls.no_video"})
    store = runs.RunStore(train, tmp_path, None)
    assert store.folder(config).name == PLAIN.replace("-loss", "-no_video-loss")


_READ = """
import json, sys
sys.modules["tensorflow"] = None  # the extra does not bring it
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
found = EventMultiplexer().AddRunsFromDirectory(sys.argv[1]).Reload()
print(json.dumps({run: [x.step for x in found.Tensors(run, "loss")] for run in found.Runs()}))
"""


def test_tensorboard_shows_the_runs_by_these_names(run, tmp_path):
    for name in run(["single", "vc_csa"]):
        logs = Logs(files.absolute(tmp_path / "runs" / name), Progress())
        logs.write(1, {"loss": 0.5})
        logs.close()
    shown = json.loads(subprocess.check_output([sys.executable, "-c", _READ, tmp_path / "runs"]))
    assert shown == {f"{SINGLE}/tensorboard": [1], f"{PLAIN}/tensorboard": [1]}
