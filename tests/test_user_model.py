"""The one-file model of `examples/`, outside the package."""

import logging
import os
import shutil
import sys

import pytest

from tests.support import ROOT, flags, launch, losses, read_lines
from videotext import api, cli
from videotext.configs import load_config
from videotext.engine.workdir import Workdir, user_model
from videotext.errors import InputError


@pytest.mark.slow
def test_it_trains_resumes_and_predicts_after_its_files_are_gone(small_csmv, tmp_path, monkeypatch):
    def run(*words):
        """In this process, which keeps no trace of the model from one command to the next."""
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", list(sys.path))
            patch.setattr(logging.getLogger("videotext"), "handlers", [])
            try:
                assert not cli.main(list(words))
            finally:
                sys.modules.pop("my_model", None)

    monkeypatch.chdir(tmp_path)
    mine = shutil.copytree(ROOT / "examples", tmp_path / "mine")
    train = [f"--config={mine}/my_config.py", "--workdir=run", *flags(small_csmv)]
    run(*train, "--config.train.steps=2")
    run(*train, "--config.train.steps=4")
    assert [change["step"] for change in Workdir("run").manifest()["config_changes"]] == [2]
    assert [step for step, _ in losses("run")] == [1, 2, 3, 4]
    shutil.rmtree(mine)
    (tmp_path / "run").rename(tmp_path / "moved")
    run("export", "--workdir=moved", "--output=export")

    features = next((ROOT / small_csmv["data.source"]).rglob("*.npy"))
    (tmp_path / "in.csv").write_text(f"video_id,comment\n{features.stem},so good\n")
    predict = ["predict", "--comments=in.csv", f"--features={features.parent}"]
    run(*predict, "--workdir=moved", "--output=a.jsonl")

    # Whoever has not trained with this code must agree to run it.
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "another cache"))
    with pytest.raises(InputError, match=r"export/code/my_model\.py"):
        api.load("export")
    trusting = {"PYTHONPATH": os.pathsep.join(["export/code", str(ROOT)])}
    launch(*predict, "--workdir=export", "--output=b.jsonl", env=trusting)
    assert read_lines("a.jsonl") == read_lines("b.jsonl")


@pytest.mark.parametrize(
    ("name", "message"),
    [("vc_cs", "Did you mean vc_csa"), ("json", "lacks a class Model"), ("base", "PYTHONPATH")],
)
def test_a_name_that_is_no_model_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        api.train(load_config("configs/vc_csa.py", {"model.name": name}), tmp_path / "run")


def test_a_run_keeps_its_own_code_when_the_file_is_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, "my_model", None)
    del sys.modules["my_model"]
    mine = shutil.copytree(ROOT / "examples", tmp_path / "mine")
    first = (mine / "my_model.py").read_text()

    def configured(source):
        (mine / "my_model.py").write_text(source)
        return load_config(f"{mine}/my_config.py").model.video_width

    assert configured(first) == 32
    user_model.keep(tmp_path / "run", "my_model")
    configured(f"# a note\n{first}")
    user_model.check_unchanged(tmp_path / "run", "my_model")
    assert configured(first.replace("= 32", "= 48")) == 48
    with pytest.raises(InputError, match=r"my_model\.py has changed"):
        user_model.check_unchanged(tmp_path / "run", "my_model")
    user_model.import_kept(tmp_path / "run", "my_model")
    assert sys.modules["my_model"].Settings().video_width == 32
    assert load_config(f"{mine}/my_config.py").model.video_width == 48


def test_the_tutorial_shows_the_example_model_as_it_is():
    tutorial = (ROOT / "docs/tutorials/new-model.md").read_text()
    assert (ROOT / "examples/my_model.py").read_text() in tutorial
