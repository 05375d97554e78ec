"""The names that workdirs hold stay as they are."""

import hashlib
import pkgutil

import pytest

import csmv_jax.models
import vitevqa_jax.models
from videotext import loading
from videotext.configs import load_config
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from vitevqa_jax.ocr import reader


@pytest.mark.parametrize(
    ("package", "names"),
    [
        (csmv_jax.models, "context cubemlp misa mmim self_mm tbje text_only vc_csa"),
        (vitevqa_jax.models, "all_in_one just_ask m4c question_only t5_vitevqa"),
    ],
)
def test_stored_model_names_are_still_models(package, names):
    present = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert set(names.split()) <= present - set(package.PARTS)


@pytest.mark.parametrize("task", loading.STORED_TASKS)
def test_stored_task_names_are_still_tasks(task):
    assert loading.make_task(load_config("configs/vc_csa.py", {"task": task})).config.task == task


def test_cached_readings_are_kept_apart_by_the_readers_version_and_models(monkeypatch):
    keys = {reader._key()}
    monkeypatch.setitem(reader.SETTINGS, "recogniser", "another.onnx")
    keys.add(reader._key())
    monkeypatch.setattr(reader, "VERSION", reader.VERSION + 1)
    assert len(keys | {reader._key()}) == 3


# Digests of the sorted weight names of each demo config, at 57a6108.
WEIGHT_NAMES = {
    "context": "ca366b2e9e",
    "cubemlp": "f4ecf266df",
    "misa": "6cb1049723",
    "mmim": "34231ecce1",
    "self_mm": "9c519e15a7",
    "tbje": "988dbb23a1",
    "text_only": "e5c83feba0",
    "vc_csa": "29f8cc7d87",
    "all_in_one": "5b87dc4381",
    "just_ask": "d0fbdafa42",
    "m4c": "c34a7648cc",
    "question_only": "89cafc8656",
    "t5_vitevqa": "3901c81ea5",
}


@pytest.mark.parametrize("name", WEIGHT_NAMES)
def test_weights_keep_the_names_that_checkpoints_hold(name):
    config = load_config(f"configs/{name}.py")
    task = loading.task_class(config).with_synthetic_data(config)
    names = " ".join(sorted(ModelSpec(task, Devices()).shapes))
    assert hashlib.sha256(names.encode()).hexdigest()[:10] == WEIGHT_NAMES[name]
