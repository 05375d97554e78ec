"""Config files, options and overrides, and the one message that a mistake gets."""

import json
import subprocess
import sys
import tomllib
from unittest import mock

import pytest
import tensorflow_datasets as tfds

from tests.support import ROOT, launch
from videotext import api, cli
from videotext.cli import flags, reference, scores
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.report import page, sections

VC_CSA = "--config=configs/vc_csa.py"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([VC_CSA, "--config.train.stpes=3"], "no key train.stpes. Did you mean train.steps?"),
        ([VC_CSA, "--config.train.steps=many"], "train.steps takes a value like 0"),
        ([VC_CSA, "--config.train.steps=2.5"], "train.steps takes a value like 0"),
        ([VC_CSA, "--config.train.batch_size=0"], "train.batch_size is 0, but it must be 1 or"),
        ([VC_CSA, "--config.model.scales=first"], "must be one of all, single, last"),
        ([VC_CSA, "--config.model.consensus_width=20"], "must be a multiple of"),
        ([VC_CSA, "--config.model.name=vccsa"], "Did you mean vc_csa?"),
        ([VC_CSA, "--config.data.source=nowhere"], "nowhere"),
        ([VC_CSA, "--config.model.name=my.model"], "PYTHONPATH"),
        ([VC_CSA, "--wrokdir=x"], "unrecognized arguments: --wrokdir=x"),
        ([f"{VC_CSA}:i3D"], "no option 'i3D'. Did you mean i3d?"),
        ([f"{VC_CSA}:i3d,r21d"], "i3d and r21d exclude each other"),
        (["--config=configs/vccsa.py"], "Did you mean configs/vc_csa.py?"),
        (["trian", VC_CSA], "invalid choice: 'trian'"),
        (["prepare", "--dataset=csvm"], "csvm"),
        (["predict", "--comments=a", "--comments=b", "--output=o"], "--comments is given twice"),
        (["eval", "--workdir=a", "--split=test", "--split=train"], "--split is given twice"),
        (["search", "--videos=v", "--text=a", "--text=b"], "--text is given twice"),
        (["read", "--video=v", "--output=o", "--language=vi", "--language=ru"], "given twice"),
        (["read", "--video=v", "--output=o.srt", "--region=0,1,1"], "is not four numbers"),
        (["read", "--video=v", "--output=o.srt", "--region=0,nan,1,1"], "must be four numbers"),
        (["eval", "--workdir=nowhere"], "is not a workdir"),
        (["eval", "--workdir=x", "--config.seed=1"], "`eval` takes no config"),
        (["import", "--state_dict=no.pt", "--text_encoder=x", "--workdir=w"], "no file no.pt"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(
    words, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        cli.main(words)
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 1 and message in line
    assert not list(tmp_path.iterdir())


def test_the_launcher_prints_no_traceback():
    done = launch(VC_CSA, "--config.sede=1", check=False)
    assert (done.returncode, done.stderr) == (
        1,
        "Error: The config has no key sede. Did you mean seed?\n",
    )


def help_of(words, capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main(words)
    assert stop.value.code == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("installed", [True, False])
def test_the_version_is_the_projects(installed, capsys, monkeypatch):
    if not installed:
        monkeypatch.setattr("importlib.metadata.Distribution.discover", lambda **_: iter(()))
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert help_of(["--version"], capsys) == f"videotext-jax {version}\n"


def test_every_flag_has_help():
    parsers = flags.command_parsers()
    assert {"train", "predict", "controls"} <= parsers.keys()
    for name, parser in parsers.items():
        for action in parser._actions:
            assert len((action.help or "").split()) >= 4, f"{name} {action.option_strings}"


def test_help_lists_the_configs_and_their_options_without_loading_jax():
    words = [sys.executable, "-X", "importtime", ROOT / "launch.py", "train", "--help"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    for path in (ROOT / "ml_collections_configs").glob("[a-z]*.py"):
        assert f"configs/{path.name}" in done.stdout
    assert "i3d, r21d, videomae" in done.stdout and "task1split1" in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"jax", "tensorflow_datasets"}


@pytest.mark.parametrize(
    "words",
    [
        ["train", f"{VC_CSA}:i3d", "--help"],
        ["train", "-h", "--config", "configs/vc_csa.py:i3d"],
        ["--help", f"{VC_CSA}:i3d"],
    ],
)
def test_help_with_a_config_lists_its_keys(words, capsys):
    text = " ".join(help_of([*words, "--config.train.steps=7"], capsys).split())
    assert "train.steps=7 if set, it replaces `epochs`" in text
    assert "model.text_encoder='roberta-base'" in text and "train.epochs=120" in text


def test_the_keys_of_every_config_have_the_meanings_in_the_source():
    for name in reference.config_descriptions():
        keys = {key.name: key for key in reference.config_keys(name)}
        assert keys["seed"].value == load_config(name).seed
        assert keys["optimizer.warmup"].meaning == "the share of the run's steps"
    meanings = {key.name: key.meaning for key in reference.config_keys("configs/vc_csa.py")}
    assert meanings["model.max_steps"] == "the most steps that the model takes of a video"
    assert meanings["init_from"] == "a workdir whose best weights the run starts from"


def test_a_users_own_keys_are_explained_too(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "explained_model.py").write_text(
        "import dataclasses\nfrom csmv_jax.models import text_only\nModel = text_only.Model\n"
        "@dataclasses.dataclass(frozen=True)\nclass Settings(text_only.Settings):\n"
        "    # on two\n    # lines\n    depth: int = 2\n"
        "    mark: str = '# no comment'\n    width: int = 3  # at 100%\n"
    )
    (tmp_path / "mine.py").write_text(
        "import explained_model\nfrom csmv_jax import configs\ndef get_config():\n"
        "    c = configs.parse_options('').config('explained_model', explained_model.Settings())\n"
        "    c.model.depth = 4  # why this value\n"
        "    with c.unlocked():\n        c.note = 'a'  # a key of mine\n    return c"
    )
    expected = {
        ("model.depth", 4, "on two lines"),
        ("model.mark", "# no comment", ""),
        ("model.width", 3, "at 100%"),
        ("note", "a", "a key of mine"),
    }
    assert expected <= set(reference.config_keys(str(tmp_path / "mine.py")))


def test_the_table_of_scores_suits_any_task_and_a_split_that_lacks_a_label():
    def rows(splits):
        return [line.split() for line in scores.score_table(splits).splitlines()[1:-2]]

    answers = {"examples": 9, "accuracy": 0.5, "anls": 0.61234, "easy_accuracy": 1.0}
    assert rows({"test": answers}) == [["accuracy", "50.00"], ["anls", "61.23"]]
    stance = {f"stance_{name}_f1": 0.25 for name in ("micro", "weighted", "alone_micro")}
    assert rows({"validation": stance, "test": {}}) == [["stance_micro_f1", "25.00", "-"]]
    assert rows({"test": {"examples": 9, "bleu": 0.1, "step": 3}}) == [["bleu", "10.00"]]


def test_a_repeated_setting_takes_its_last_value(monkeypatch, capsys):
    for name in ("predict", "controls"):
        monkeypatch.setattr(api, name, mock.Mock())
    words = "predict --comments=a --column=comment=Text --comments=a --column video_id=Clip"
    cli.main([*words.split(), "--output=o", "--precision=int8", "--precision=auto"])
    columns = ["comment=Text", "video_id=Clip"]
    api.predict.assert_called_once_with(
        comments="a", output="o", overwrite=False, precision="auto", column=columns
    )
    cli.main(["controls", VC_CSA, "--config.seed=1", "--config.seed=2"])
    assert api.controls.call_args.kwargs["overrides"] == {"seed": "2"}
    assert not capsys.readouterr().err


def test_overrides_take_the_type_of_their_key():
    typed = {"train.steps": "1e3", "train.remat": "true", "optimizer.drops": "[0.5]"}
    config = load_config("configs/vc_csa.py", typed | {"optimizer.warmup": "0", "data.source": "7"})
    values = config.train.steps, config.train.remat, config.optimizer.drops, config.optimizer.warmup
    assert repr((*values, config.data.source)) == "(1000, True, (0.5,), 0.0, '7')"


def test_a_file_at_the_given_path_wins(tmp_path, monkeypatch):
    (tmp_path / "configs").mkdir()
    source = (
        "import ml_collections\ndef get_config(): return ml_collections.ConfigDict({'seed': 7})"
    )
    (tmp_path / "configs/vc_csa.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    assert load_config("configs/vc_csa.py").seed == 7


def test_real_data_gets_the_authors_settings():
    config = load_config("configs/vc_csa.py:i3d")
    assert (config.model.text_encoder, config.model.loss) == ("roberta-base", "focal")
    assert (config.train.batch_size, config.train.epochs, config.optimizer.learning_rate) == (
        16,
        120,
        5e-5,
    )
    assert load_config("configs/vc_csa.py:videomae").model.max_steps == 720


def test_text_in_a_report_stays_text():
    attack = "<img src=x onerror=alert(1)>"
    card = sections.Card(attack, [], {attack: attack})
    parts = [sections.Table(attack, [attack], [[attack]], attack), sections.Gallery(attack, [card])]
    config = {"model": {"name": attack}, "data": {"name": attack}}
    html = page.render_run(config, [], {"test": page.render_sections(parts)})
    assert attack not in html and html.count("&lt;img") >= 8


@pytest.mark.parametrize(
    ("line", "message"),
    [("c.train.step = 5", r"line 4: .*steps"), ("c.train.steps = 'x'", "line 4: TypeError")],
)
def test_a_mistake_in_a_config_file_names_its_line(line, message, tmp_path):
    start = "from ml_collections_configs import vc_csa\ndef get_config():\n c = vc_csa.get_config()"
    (tmp_path / "mine.py").write_text(f"{start}\n {line}\n return c")
    with pytest.raises(InputError, match=message):
        load_config(str(tmp_path / "mine.py"))


def test_prepare_takes_a_tables_encoding_and_columns(tmp_path, capsys):
    rows = "".join(f"v{n},чудо {n},positive\n" for n in range(30))
    (tmp_path / "t.csv").write_text(f"video_id,Текст,opinion\n{rows}", "koi8-r")
    words = ["prepare", "--dataset=csmv_custom/comments", f"--source={tmp_path}/t.csv"]
    cli.main([*words, f"--data_dir={tmp_path}/data", "--encoding=koi8-r", "--column=comment=Текст"])
    data = tfds.builder_from_directory(capsys.readouterr().out.strip()).as_data_source()
    texts = {row["text"].decode() for split in data.values() for row in split}
    assert texts == {f"чудо {n}" for n in range(30)}


def test_a_run_ends_by_naming_a_split_that_is_empty(monkeypatch, capsys):
    result = {"data": "mine", "validation": {"examples": 3, "accuracy": 1.0, "step": 2}}
    monkeypatch.setattr(api, "train", lambda **_: result)
    cli.main([VC_CSA])
    shown = capsys.readouterr().err
    assert "No row is in test" in shown and "No row is in validation" not in shown


def test_what_a_library_prints_stays_out_of_the_json(monkeypatch, capsys):
    """As onnxruntime-gpu does when it lacks its CUDA."""
    monkeypatch.setattr(api, "read", lambda **_: print("Failed to load libcublas") or {"a": 1})
    monkeypatch.setattr(cli, "_show_logs", lambda _: None)
    cli.main(["read", "--video=v.mp4", "--output=o"])
    shown = capsys.readouterr()
    assert json.loads(shown.out) == {"a": 1} and "libcublas" in shown.err
