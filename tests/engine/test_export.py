"""An export holds no path of the machine that made it, and predicts as its run does."""

import json
import shutil

import pytest

import videotext
from tfds_builders import csmv
from videotext import api
from videotext.configs import load_config
from videotext.engine.workdir import Workdir, export
from videotext.errors import InputError

SECRET = "jane-doe"


def save_encoder(folder):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "so", "good", "/", "~/"]
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)
    transformers.BertModel(config).save_pretrained(folder)


@pytest.mark.slow
def test_an_export_names_no_local_path_and_works_elsewhere(tmp_path, monkeypatch):
    home, shared = tmp_path / SECRET, tmp_path / "shared"
    save_encoder(home / "bert")
    csmv.write_demo(home / "data", videos=10)
    monkeypatch.chdir(tmp_path)
    keys = {"data.source": home / "data", "model.text_encoder": f"{SECRET}/bert", "train.steps": 1}
    api.train(load_config("configs/text_only.py", keys), home / "first")
    keys |= {"init_from": home / "first", "model.text_encoder": home / "bert"}
    api.train(load_config("configs/text_only.py", keys), home / "run")
    keys |= {"data.source": (home / "data").rename(home / "moved"), "train.steps": 2}
    scores = api.train(load_config("configs/text_only.py", keys), home / "run")["test"]
    assert SECRET in json.dumps(Workdir(home / "run").manifest())
    shutil.rmtree(home / "bert")

    api.export(home / "run", shared)
    assert not [path for path in shared.iterdir() if SECRET.encode() in path.read_bytes()]
    rows = [{"comment": "so good"}]
    expected = videotext.load(home / "run").predict(rows)
    data = (home / "moved").rename(tmp_path / "data")
    shutil.rmtree(home)
    assert videotext.load(shared).predict(rows) == expected
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "another machine"))
    with pytest.raises(InputError, match="Name the data with --source"):
        api.evaluate(shared)
    assert api.evaluate(shared, source=data) == scores


@pytest.mark.parametrize(
    ("key", "given", "kept"),
    [
        ("data.source", "gs://private/qa", ""),
        ("data.fasttext", "/home/jane/wiki.bin", ""),
        ("data.backbone", "/home/jane/model.onnx", ""),
        ("data.backbone", "facebook/dinov2-base", "facebook/dinov2-base"),
        ("data.labels", "a/b/c", "a/b/c"),
        ("model.video_encoder", "~/weights/all-in-one.ckpt", "all-in-one.ckpt"),
        ("model.video_encoder", "../jane/vit/", "vit"),
        ("model.video_encoder", "projects/jane/vit", "vit"),
        ("model.video_encoder", "google/vit-base-patch16-224", "google/vit-base-patch16-224"),
        ("model.lexicons", ("/home/jane/a.txt", "plain"), ("a.txt", "plain")),
    ],
)
def test_paths_leave_a_config_and_names_stay(key, given, kept):
    config, (section, name) = load_config("configs/t5_vitevqa.py").unlock(), key.split(".")
    config[section][name] = given
    found = export._without_paths(config, {})[section][name]
    assert found == (kept if isinstance(kept, str) else list(kept))
