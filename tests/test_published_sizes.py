"""Each baseline takes real steps at its published size, from its pretrained encoders."""

import json
import shutil

import numpy as np
import pytest

from csmv_jax import task as sentiment
from videotext.configs import load_config
from videotext.engine import loader, optimizer, steps
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.engine.sampling import TrainingPlan
from videotext.settings import TrainSettings, settings_from
from videotext.studies.runs import free_memory
from vitevqa_jax import task as answering

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.usefixtures("optimised")]

SHORT = {"train.steps": 2, "train.batch_size": 4}
# Self-MM's generated labels equal the given ones until the third epoch, so their loss weighs 0.
WAITING = {"self_mm": {"text", "video", "text_head", "video_head"}}


@pytest.fixture(autouse=True)
def release_the_model():
    yield
    free_memory()


@pytest.fixture(scope="module")
def comments(shared, tmp_path_factory):
    """The first of each of CSMV's splits: reading all of them takes longer than the steps."""
    folder = tmp_path_factory.mktemp("csmv") / "Comments_Anno"
    shutil.copytree(shared / "data/csmv/Comments_Anno", folder, copy_function=shutil.copyfile)
    for path in folder.glob("*_set.json"):
        path.write_text(json.dumps(json.loads(path.read_text())[:256]))
    return str(folder)


def check_two_steps(task):
    devices, examples, seed = Devices(), task.examples("train"), task.config.seed
    spec = ModelSpec(task, devices, remat=task.config.train.remat)
    settings = settings_from(TrainSettings, task.config.train)
    plan = TrainingPlan(examples, settings, seed, devices.count)
    weights = spec.initial_weights(seed, task.pretrained_weights())
    before = {name: np.array(weights[name]) for name in spec.trained}
    state = optimizer.first_state(weights, optimizer.abstract_state(spec, devices))
    step, losses = steps.make_train_step(task, spec, devices, plan.steps), []
    for number in range(plan.steps):
        packs = loader.load(examples, plan.batch(number), devices, (seed, number))
        state, measured = step(state, packs)
        losses.append(float(measured["loss"]))

    after = {name: np.asarray(weight) for name, weight in state.weights.items()}
    still = [name for name in before if np.array_equal(before[name], after[name])]
    parameters = sum(weight.size for weight in before.values())
    print(f"\n{parameters:,} parameters, losses {losses}, {len(still)} of {len(before)} unmoved")
    assert len(losses) == 2 and np.isfinite(losses).all()
    assert all(np.isfinite(weight).all() for weight in after.values())
    # A softmax ignores what is added to all of its scores, so these have no gradient but rounding.
    parts = {name.split(".")[0] for name in still if not name.endswith(("key.bias", "scores.bias"))}
    assert parts == WAITING.get(task.config.model.name, set()), still


@pytest.mark.parametrize(
    ("name", "encoder"),
    [
        ("text_only", "bert-base-uncased"),
        ("text_only", "roberta-base"),
        *((name, "roberta-base") for name in ("tbje", "self_mm", "misa", "mmim", "cubemlp")),
    ],
)
def test_a_csmv_baseline_steps_on_real_comments(name, encoder, comments):
    keys = {"data.source": comments, "model.text_encoder": encoder}
    check_two_steps(sentiment.Task(load_config(f"configs/{name}.py:identity", SHORT | keys)))


@pytest.mark.parametrize("name", ["question_only", "all_in_one", "just_ask"])
def test_a_vitevqa_baseline_steps_on_synthetic_data(name):
    keys = {"train.remat": name == "just_ask"}  # else encoding its whole list takes 20 GB
    task = answering.Task.with_synthetic_data(
        load_config(f"configs/{name}.py:task1split1", SHORT | keys)
    )
    assert len(task.model_assets.vocabulary.words) == 4000
    check_two_steps(task)
