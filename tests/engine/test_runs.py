"""A run's life in one process: its files, resuming, and everything that must not lose it."""

import errno
import json
import logging
import os
import resource
import shutil
import signal
import subprocess
import time

import jax
import numpy as np
import pytest

from csmv_jax.task import Task
from scripts.kill_and_resume import stored_weights
from tests.support import command, flags, losses, read_lines, wait_for_step
from tfds_builders import csmv
from videotext import api, cli
from videotext.configs import load_config
from videotext.engine import steps
from videotext.engine.model_spec import ModelSpec
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.logs import Logs
from videotext.errors import InputError, Interrupted, RunError
from videotext.io import locks
from videotext.report import page

SCHEDULE = {"train.steps": 12, "train.checkpoint_every": 2, "train.eval_every": 5}


@pytest.fixture(autouse=True)
def logs_reach_pytest(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "videotext")
    monkeypatch.setattr(logging.getLogger("videotext"), "propagate", True)


@pytest.fixture(scope="module", autouse=True)
def shared_work():
    """The runs here are of one model and one seed, so they share steps and initial weights."""
    made = {}

    def share(owner, name, key, convert=lambda x: x):
        original = getattr(owner, name)

        def once(*arguments):
            if (slot := (name, key(*arguments))) not in made:
                made[slot] = original(*arguments)
            return convert(made[slot])

        patch.setattr(owner, name, once)

    def of_training(task, spec, devices, length):
        train = task.config.train
        ways = train.dropout, train.accumulation, train.remat, type(task).loss_sums
        return task.config.optimizer.to_json(), ways, length

    def copied(weights):  # since a step donates them
        return {name: jax.device_put(np.array(x), x.sharding) for name, x in weights.items()}

    with pytest.MonkeyPatch.context() as patch:
        share(steps, "make_train_step", of_training)
        share(steps, "make_predict_step", lambda *_: None)
        share(ModelSpec, "initial_weights", lambda *_: None, copied)
        share(page, "_chart", lambda title, _: title)
        yield


@pytest.fixture(scope="module")
def train(small_csmv):
    def train(workdir, changes=None):
        config = load_config("configs/text_only.py", small_csmv | SCHEDULE | (changes or {}))
        return api.train(config, workdir)

    return train


@pytest.fixture(scope="module")
def finished(train, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("finished")
    train(workdir)
    return workdir


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def kept_steps(workdir):
    return Workdir(workdir).checkpoints.steps()


def assert_same_run(workdir, other):
    assert losses(workdir) == losses(other)
    logged = [[line["step"] for line in read_lines(w / "metrics.jsonl")] for w in (workdir, other)]
    assert logged[0] == logged[1]
    assert (workdir / "results.json").read_text() == (other / "results.json").read_text()
    np.testing.assert_equal(stored_weights(workdir, 12), stored_weights(other, 12))


def after_step(monkeypatch, step, action):
    write = Logs.write

    def spy(self, logged_step, values):
        write(self, logged_step, values)
        if logged_step == step and "loss" in values:
            action()

    monkeypatch.setattr(Logs, "write", spy)


def test_a_finished_workdir_holds_its_logs_results_and_report(finished):
    assert [step for step, _ in losses(finished)] == list(range(1, 13))
    validations = [line for line in read_lines(finished / "metrics.jsonl") if "loss" not in line]
    assert [line["step"] for line in validations] == [5, 10, 12]
    results = json.loads((finished / "results.json").read_text())
    assert (results["data"], results["test"]["examples"]) == ("csmv_demo", 64)
    best = max(
        validations,
        key=lambda x: x["validation/opinion_micro_f1"] + x["validation/emotion_micro_f1"],
    )
    assert results["test"]["step"] == best["step"]
    assert results["validation"]["opinion_macro_f1"] == best["validation/opinion_macro_f1"]
    assert {12, 10, best["step"]} <= set(kept_steps(finished)) and 2 not in kept_steps(finished)
    report = (finished / "report.html").read_text()
    assert all(
        part in report for part in ("Training loss", "confusion matrix", "56.95", "demo set")
    )
    assert 'src="http' not in report and "<script" not in report
    (events,) = (finished / "tensorboard").iterdir()
    assert events.read_bytes().count(b"learning_rate") == 12


@pytest.mark.parametrize(
    ("step", "number"), [(3, signal.SIGTERM), (10, signal.SIGINT), (12, signal.SIGTERM)]
)
def test_a_signal_saves_and_the_run_resumes_exactly(
    train, finished, tmp_path, monkeypatch, step, number
):
    with monkeypatch.context() as patch, pytest.raises(Interrupted, match=f"saved at step {step}"):
        after_step(patch, step, lambda: signal.raise_signal(number))
        train(tmp_path)
    assert kept_steps(tmp_path)[0] == step
    train(tmp_path)
    assert_same_run(tmp_path, finished)


@pytest.fixture
def on_hangup():
    before = signal.getsignal(signal.SIGHUP)
    yield lambda handler: signal.signal(signal.SIGHUP, handler)
    signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("numbers", [[signal.SIGHUP], [signal.SIGTERM, signal.SIGHUP]])
def test_a_hangup_lets_the_run_save(train, tmp_path, monkeypatch, on_hangup, numbers):
    on_hangup(lambda *_: pytest.fail("SIGHUP would have killed the run"))
    after_step(monkeypatch, 3, lambda: [signal.raise_signal(number) for number in numbers])
    with pytest.raises(Interrupted) as stop:
        train(tmp_path)
    assert (stop.value.signal, kept_steps(tmp_path)[0]) == (numbers[0], 3)


def test_under_nohup_a_hangup_does_not_stop_the_run(train, tmp_path, monkeypatch, on_hangup):
    on_hangup(signal.SIG_IGN)
    after_step(monkeypatch, 3, lambda: signal.raise_signal(signal.SIGHUP))
    train(tmp_path)
    assert kept_steps(tmp_path)[0] == 12 and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN


@pytest.mark.slow
@pytest.mark.parametrize("channel", [os.openpty, pytest.param(os.pipe, marks=pytest.mark.long)])
def test_a_shutdown_that_takes_the_terminal_away_still_saves(small_csmv, tmp_path, channel):
    reader, writer = channel()
    overrides = small_csmv | SCHEDULE | {"train.steps": 64}  # the longest run that has one shape
    words = command("--config=configs/text_only.py", *flags(overrides), f"--workdir={tmp_path}")
    with subprocess.Popen(words, stdout=writer, stderr=writer) as process:
        try:
            os.close(writer)
            wait_for_step(process, tmp_path, 3)
            os.close(reader)
            process.send_signal(signal.SIGTERM)
            process.send_signal(signal.SIGHUP)
            assert process.wait(120) == 128 + signal.SIGTERM
        finally:
            process.kill()
    assert kept_steps(tmp_path)[0] == losses(tmp_path)[-1][0]


@pytest.mark.parametrize("damage", ["flipped", "truncated", "deleted", "no record"])
def test_a_corrupt_newest_checkpoint_falls_back(train, finished, copy, caplog, damage):
    files = [path for path in (copy / "checkpoints/12/weights").rglob("*") if path.is_file()]
    largest = max(files, key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    if damage == "no record":
        shutil.rmtree(copy / "checkpoints/12/record")
    elif damage == "deleted":
        for path in files:
            if path.parent.name == "d":
                path.unlink()
    else:
        largest.write_bytes(content if damage == "flipped" else content[:100])
    train(copy)
    assert "Falling back to step 10" in caplog.text
    assert (copy / "checkpoints/12.corrupt").exists()
    assert_same_run(copy, finished)


def test_other_weights_stand_in_for_a_corrupt_best_only_when_told_to(finished, copy):
    best = json.loads((finished / "results.json").read_text())["test"]["step"]
    shutil.rmtree(copy / f"checkpoints/{best}/weights")
    with pytest.raises(InputError, match=rf"rename it to {best}\.corrupt"):
        api.evaluate(copy)
    (copy / f"checkpoints/{best}").rename(copy / f"checkpoints/{best}.corrupt")
    assert api.evaluate(copy)["step"] in set(kept_steps(finished)) - {best}


def test_with_every_checkpoint_corrupt_nothing_is_overwritten(train, finished, copy):
    for record in copy.glob("checkpoints/*/record/metadata"):
        record.write_text("")
    with pytest.raises(InputError, match="Every checkpoint is corrupt"):
        train(copy)
    assert (kept_steps(copy), losses(copy)) == (kept_steps(finished), losses(finished))


def test_a_save_that_finds_no_room_leaves_the_last_good_one(train, finished, tmp_path, monkeypatch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def no_room():
        while 6 not in kept_steps(tmp_path):
            time.sleep(0.01)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))

    try:
        with monkeypatch.context() as patch, pytest.raises(RunError, match="could not be written"):
            after_step(patch, 7, no_room)
            train(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert kept_steps(tmp_path)[0] == 6
    train(tmp_path)
    assert_same_run(tmp_path, finished)


@pytest.mark.slow
def test_a_loss_that_is_not_finite_stops_the_run_unsaved(train, tmp_path, monkeypatch):
    loss_sums = Task.loss_sums

    def spoiled(self, model, packs, dropout):  # NaN once the first update has moved the bias
        poison = 0 / (model.heads.opinion.bias[...] == 0).all()
        return {name: x + poison for name, x in loss_sums(self, model, packs, dropout).items()}

    monkeypatch.setattr(Task, "loss_sums", spoiled)
    with pytest.raises(RunError, match="loss is nan at step 3"):
        train(tmp_path, {"train.checkpoint_every": 1})
    assert kept_steps(tmp_path)[0] == 2 == losses(tmp_path)[-1][0]


def test_a_workdir_in_use_is_refused(train, copy):
    with locks.exclusive(Workdir(copy).path), pytest.raises(InputError, match="Another run"):
        train(copy)


def test_resuming_another_model_or_other_data_is_refused(train, copy, tmp_path):
    with pytest.raises(InputError, match=r"(?s)model\.pooling: was 'first', now 'mean'.*seed"):
        train(copy, {"model.pooling": "mean", "seed": 1})
    csmv.write_demo(tmp_path / "other", videos=40, seed=1)
    with pytest.raises(InputError, match=r"data\.source: .* now holds other data"):
        train(copy, {"data.source": tmp_path / "other"})
    with pytest.raises(InputError, match="init_from: was '', now 'earlier'"):
        train(copy, {"init_from": "earlier"})
    with pytest.raises(InputError, match="already at step 12"):
        train(copy, {"train.steps": 5})


def test_more_steps_are_allowed_with_a_notice(train, finished, copy, caplog):
    train(copy, {"train.steps": 15})
    assert "From step 12 on, train.steps is 15, not 12" in caplog.text
    assert losses(copy)[:12] == losses(finished) and losses(copy)[-1][0] == 15
    change = {"step": 12, "key": "train.steps", "from": 12, "to": 15}
    assert Workdir(copy).manifest()["config_changes"] == [change]


@pytest.mark.parametrize(
    "change", [{"optimizer.learning_rate": 0.5}, {"train.dropout": False}, {"train.eval_every": 3}]
)
def test_a_finished_run_refuses_a_setting_that_it_cannot_use(train, finished, copy, change):
    ((key, value),) = change.items()
    with pytest.raises(InputError, match=rf"(?s)train\.steps above 12.*{key}: was .*, now {value}"):
        train(copy, change)
    assert Workdir(copy).config() == Workdir(finished).config()
    assert_same_run(copy, finished)


def test_a_finished_run_follows_its_data_and_bears_other_logging(
    train, finished, copy, small_csmv, tmp_path
):
    moved = str(shutil.copytree(small_csmv["data.source"], tmp_path / "moved"))
    train(copy, {"data.source": moved, "train.log_every": 7})
    assert Workdir(copy).config().data.source == moved
    assert_same_run(copy, finished)


def test_a_key_that_the_workdir_lacks_is_compared_with_its_default(train, finished, copy):
    config = json.loads((copy / "config.json").read_text())
    del config["model"]["pooling"], config["optimizer"]["weight_decay"]
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"model\.pooling: was 'first', now 'mean'"):
        train(copy, {"model.pooling": "mean"})
    with pytest.raises(InputError, match=r"optimizer\.weight_decay: was 0\.0, now 0\.5"):
        train(copy, {"optimizer.weight_decay": 0.5})
    train(copy)
    assert json.loads((copy / "config.json").read_text()) == config


@pytest.mark.slow
def test_a_run_that_stops_early_goes_on_only_with_more_patience(train, tmp_path):
    changes = {"optimizer.learning_rate": 0, "train.eval_every": 2, "train.patience": 2}
    for _ in range(2):  # the same command again trains no further
        assert train(tmp_path, changes)["test"]["step"] == 2
    with pytest.raises(InputError, match=r"(?s)patience above 2 .*train\.steps: was 12, now 20"):
        train(tmp_path, changes | {"train.steps": 20})
    assert Workdir(tmp_path).config().train.steps == 12 and losses(tmp_path)[-1][0] == 6
    train(tmp_path, changes | {"train.patience": 3})
    change = {"step": 6, "key": "train.patience", "from": 2, "to": 3}
    assert Workdir(tmp_path).manifest()["config_changes"] == [change]
    assert losses(tmp_path)[-1][0] == 8


@pytest.mark.parametrize("is_terminal", [True, False])
@pytest.mark.parametrize("name", ["train", "eval"])
def test_a_command_ends_with_a_table_and_gives_programs_json(
    copy, small_csmv, capsys, monkeypatch, name, is_terminal
):
    monkeypatch.setattr(logging.getLogger("videotext"), "handlers", [])
    monkeypatch.setattr("sys.stdout.isatty", lambda: is_terminal)
    config = ["--config=configs/text_only.py", *flags(small_csmv | SCHEDULE)]
    cli.main([name, f"--workdir={copy}", *(config if name == "train" else [])])
    out, err = capsys.readouterr()
    results = json.loads((copy / "results.json").read_text())
    if not is_terminal:
        assert json.loads(out) == (results if name == "train" else results["test"])
    shown = (out if is_terminal else err).splitlines()
    splits = ["validation", "test"] if name == "train" else ["test"]
    row = ["emotion_macro_f1", *(f"{results[x]['emotion_macro_f1'] * 100:.2f}" for x in splits)]
    assert row in [line.split() for line in shown]
    assert shown[-1] == f"Report: {copy / 'report.html'}"
    assert not is_terminal or len(shown) <= 12


def test_a_subset_is_named_in_the_results_the_report_and_the_card(copy, tmp_path):
    results = json.loads((copy / "results.json").read_text())
    (copy / "results.json").write_text(json.dumps(results | {"subset": "3 of 9 videos"}))
    api.evaluate(copy)
    api.export(copy, tmp_path / "export")
    for path in ("copy/report.html", "export/README.md", "export/results.json"):
        assert "3 of 9 videos" in (tmp_path / path).read_text()


def test_a_newer_format_and_a_strangers_folder_are_refused(train, copy):
    (copy / "manifest.json").write_text(json.dumps({"format_version": 99}))
    for action in (train, api.evaluate):
        with pytest.raises(InputError, match="format version 99"):
            action(copy)
    (copy / "manifest.json").unlink()
    with pytest.raises(InputError, match=r"would overwrite its config\.json"):
        train(copy)


@pytest.mark.slow
def test_accumulation_and_remat_give_the_same_losses(train, tmp_path):
    train(tmp_path / "whole", {"train.dropout": False})
    train(
        tmp_path / "split", {"train.dropout": False, "train.accumulation": 5, "train.remat": True}
    )
    np.testing.assert_allclose(losses(tmp_path / "split"), losses(tmp_path / "whole"), atol=1e-5)


def test_eval_writes_its_split_and_keeps_other_data_apart(finished, copy, tmp_path, monkeypatch):
    expected = json.loads((finished / "results.json").read_text())
    (copy / "results.json").unlink()
    monkeypatch.chdir(copy.parent)
    assert api.evaluate(copy.name) == expected["test"]
    csmv.write_demo(tmp_path / "other", videos=20, seed=1)
    assert api.evaluate(copy.name, source="other")["examples"] == 32
    results = json.loads((copy / "results.json").read_text())
    assert results["test"] == expected["test"] and len(results) == 3
    with pytest.raises(InputError, match="Did you mean validation"):
        api.evaluate(copy, "validaton")


@pytest.mark.parametrize(
    "error",
    [
        ValueError("UNAVAILABLE: the server did not answer"),
        ValueError("UNKNOWN: Error reading a file: Stale file handle [os_error_code='116']"),
        OSError(errno.EIO, "Input/output error"),
        Exception("Server disconnected"),
    ],
)
def test_a_checkpoint_that_is_out_of_reach_is_not_taken_for_corrupt(
    train, finished, copy, monkeypatch, error
):
    def unreachable(*_, **__):
        raise error

    monkeypatch.setattr("orbax.checkpoint.StandardCheckpointHandler.restore", unreachable)
    with pytest.raises(RunError, match="left as it is"):
        train(copy)
    assert kept_steps(copy) == kept_steps(finished)
