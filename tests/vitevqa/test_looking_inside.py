"""A loaded model's batches, and the OCR tokens that it points at."""

import jax
import numpy as np
import pandas as pd
import pytest

from tests.vitevqa.tiny import random_weights
from tfds_builders import m4_vitevqa
from videotext.configs import load_config
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.checkpoints import Progress
from videotext.errors import InputError
from vitevqa_jax.task import Task

pytestmark = pytest.mark.slow

KEYS = {"width": 16, "heads": 2, "fusion_layers": 1, "context_layers": 1, "answer_steps": 3}
KEYS |= {"use_video": False, "use_appearance": False, "least_word_videos": 99}
KEYS |= {"read_all": True, "ocr_tokens": 4}  # so that a video takes several windows


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """With random weights and no vocabulary, so that it copies."""
    folder = tmp_path_factory.mktemp("inside")
    m4_vitevqa.write_demo(folder / "demo", videos=5, appearance_width=4, processes=1)
    keys = {f"model.{key}": value for key, value in KEYS.items()}
    task = Task(load_config("configs/t5_vitevqa.py", keys | {"data.source": folder / "demo"}))
    (run := Workdir(folder / "run")).create(task, task.data_fingerprint())
    weights = jax.device_put(random_weights(task)[1])
    run.checkpoints.save(TrainState(weights, {}, {}, {}), Progress())
    run.checkpoints.finish()
    return task.open_model(run)


def test_the_strongest_pointers_spell_the_answer_that_is_scored(model):
    data, asked = model.task.data, model.task.data.questions("train")
    scored = model.task.answer(model.predictor, model.task.asking(asked, data))
    assert any(row["sources"] for row in scored)
    for row, one in zip(scored, model.pointer_weights(asked, data), strict=True):
        assert " ".join(one.words) == row["answer"]
        strongest = [at.argmax() for at in one.weights]
        assert [one.tokens[at] for at in strongest] == [x["text"] for x in row["sources"]]
        np.testing.assert_allclose(
            one.boxes[strongest].ravel(), [edge for x in row["sources"] for edge in x["box"]]
        )
        assert all(at.max() > row["confidence"] - 1e-4 for at in one.weights)


def test_batches_hold_each_row_once_for_each_window(model):
    data, asked = model.task.data, model.task.data.questions("train")[:7]
    frame = pd.DataFrame({"video_id": x.video_id, "question": x.question} for x in asked)
    seen, tokenizer = [], model.task.model_assets.text.tokenizer
    for inputs, positions in model.batches(frame, data, batch_size=4):
        for slots, position in zip(inputs.question.slots, positions, strict=False):
            [expected] = tokenizer.encode([asked[position].question])
            assert np.array_equal(np.asarray(inputs.question.ids)[slots[slots >= 0]], expected)
        seen += positions.tolist()
    assert set(seen) == set(range(7)) and len(seen) == len(model.task.asking(asked, data)) > 7
    assert jax.eval_shape(model.module, inputs).classes.shape == (len(inputs.question.slots), 3)
    with pytest.raises(InputError, match="`videos` lacks these"):
        next(model.batches(frame, {}))
