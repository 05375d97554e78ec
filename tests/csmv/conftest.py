import jax
import numpy as np
import pytest

import videotext
from csmv_jax.task import Task
from tests.csmv.made_up import tiny_config
from tests.features import made_up
from tests.support import random_weights
from videotext import api
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.checkpoints import Progress


@pytest.fixture(scope="session")
def mine(tmp_path_factory):
    """Videos, labels, an ONNX backbone, features, and in `run` a VC-CSA with random weights."""
    folder = tmp_path_factory.mktemp("mine")
    made_up.write_project(folder)
    backbone = made_up.write_model(folder / "means.onnx", mean=0.5, std=0.25)
    task = Task(tiny_config(**{"data.source": folder, "data.backbone": backbone}))
    weights = jax.device_put(random_weights(ModelSpec(task, Devices())))
    (run := Workdir(folder / "run")).create(task, task.data_fingerprint())
    run.checkpoints.save(TrainState(weights, {}, {}, {}), Progress())
    run.checkpoints.finish()
    api.extract(folder / "videos", folder / "extracted", backbone)
    return folder


@pytest.fixture(scope="session")
def model(mine):
    """It keeps its compiled programs, so tests that share it compile them once."""
    return videotext.load(mine / "run")


@pytest.fixture(scope="session")
def arrays(mine):
    return {path.stem: np.load(path) for path in (mine / "extracted").glob("*.npy")}
