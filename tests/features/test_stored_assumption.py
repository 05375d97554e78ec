"""A run that was stored with ImageNet's normalisation assumed for its ONNX model."""

import jax
import pytest

import videotext
from csmv_jax.task import Task
from tests.features import made_up
from tests.support import random_weights
from videotext import loading
from videotext.configs import load_config
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.checkpoints import Progress
from videotext.errors import InputError
from videotext.features.backbone import IMAGENET_MEAN, IMAGENET_STD

TINY = {"model.text_encoder": "scratch", "model.video_width": 16, "model.consensus_width": 16}


@pytest.mark.slow
def test_it_opens_and_predicts_as_it_did_and_a_new_run_is_refused(tmp_path):
    made_up.write_project(tmp_path, videos=30)
    model = made_up.write_model(tmp_path / "means.onnx", mean=IMAGENET_MEAN, std=IMAGENET_STD)
    data = {"data.source": tmp_path, "data.backbone": model}
    task = Task(load_config("configs/vc_csa.py:custom,small", TINY | data))
    weights = jax.device_put(random_weights(ModelSpec(task, Devices())))
    (run := Workdir(tmp_path / "run")).create(task, task.data_fingerprint())
    run.checkpoints.save(TrainState(weights, {}, {}, {}), Progress())
    run.checkpoints.finish()

    def predict():
        rows = [{"video_id": "v1", "comment": "look"}]
        return videotext.load(run.path).predict(rows, videos=tmp_path / "videos")

    before = predict()
    model.with_suffix(".json").unlink()
    assert predict() == before
    assert loading.open_task(run, task.config).data_fingerprint() == task.data_fingerprint()
    with pytest.raises(InputError, match="does not say how its pixels are normalised"):
        Task(task.config).data_fingerprint()
