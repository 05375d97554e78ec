"""What users do with their stored files. The release ran this too, and its results are kept.

So it may use only what the release offered. Paths are relative to the unpacked archive.
"""

import contextlib
import csv
import dataclasses
import hashlib
import json
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tfds_builders import csmv, m4_vitevqa
from videotext import api
from videotext.configs import load_config

ARCHIVE = Path(__file__).with_name("stored.tar.xz")
NOWHERE = "/former/home"  # stands in the archive for the folder that it was made in

_ENCODER = {"model.text_encoder": "encoder"}
_BRIEF = {"train.steps": 8, "train.batch_size": 8, "train.eval_every": 4, "train.log_every": 1}
_VC_CSA = {"model.video_width": 8, "model.consensus_width": 16, "model.fusion_width": 8}
_T5 = {"model.width": 8, "model.heads": 2, "model.fusion_layers": 1, "model.context_layers": 1}
_T5 |= {"model.ngram_buckets": 32, "model.ngram_width": 4, "model.ocr_tokens": 8}
_T5 |= {"model.answer_steps": 3, "model.least_word_videos": 2}


@dataclasses.dataclass(frozen=True)
class Run:
    spec: str
    overrides: dict
    stopped_at: int | None
    predict: dict | None = None

    def config(self):
        return load_config(self.spec, self.overrides)


RUNS = {
    "vc_csa": Run(
        "configs/vc_csa.py",
        {"data.source": "csmv", "model.max_steps": 8, "model.conv_layers": 2}
        | (_ENCODER | _BRIEF | _VC_CSA),
        stopped_at=5,
        predict={"comments": "csmv.csv", "features": "csmv/visual_feature/I3D"},
    ),
    "context": Run(
        "configs/context.py",
        {"data.source": "csmv", "model.max_steps": 8, "model.lstm_width": 4}
        | {"model.width": 8, "model.gist_width": 8}
        | (_ENCODER | _BRIEF),
        stopped_at=5,
        predict={"comments": "csmv.csv", "features": "csmv/visual_feature/I3D"},
    ),
    # Its schedule, optimiser and rates are the release's defaults, whatever they are today.
    "custom": Run(
        "configs/vc_csa.py:custom,small",
        {"data.source": "mine", "data.backbone": "means.onnx"} | _ENCODER | _VC_CSA,
        stopped_at=10,
        predict={"comments": "mine.csv", "videos": "mine/videos"},
    ),
    "t5_vitevqa": Run(
        "configs/t5_vitevqa.py", {"data.source": "vitevqa"} | _ENCODER | _BRIEF | _T5, stopped_at=3
    ),
    # For `ask`, which would have to download a ResNet for a model that reads appearance.
    "signs": Run(
        "configs/t5_vitevqa.py:custom,small",
        {"data.source": "signs", "model.use_appearance": False, "model.use_video": False}
        | (_ENCODER | _BRIEF | _T5 | {"train.steps": 40, "train.eval_every": 40})
        | {"optimizer.learning_rate": 1e-2},
        stopped_at=None,
    ),
}
STOPPED = [name for name, run in RUNS.items() if run.stopped_at]
PREDICTING = [name for name, run in RUNS.items() if run.predict]
SOURCES = {
    "csmv_demo": "csmv",
    "csmv": "csmv",
    "csmv_custom/videos": "mine",
    "m4_vitevqa_demo": "vitevqa",
    "m4_vitevqa/custom": "signs",
}
BACKBONES = {"onnx": "means.onnx", "dinov2": "dinov2"}


def read_json(path):
    return json.loads(Path(path).read_text())


def replace_path(folder, old, new):
    for path in Path(folder).rglob("*"):
        if path.suffix in (".json", ".html", ".txt") and old in (text := path.read_text()):
            path.write_text(text.replace(old, new))


@contextlib.contextmanager
def inside(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("TFDS_DATA_DIR", os.path.abspath("prepared"))
        patch.setenv("VIDEOTEXT_CACHE", os.path.abspath("cache"))
        yield


def unpack(folder, moved=False):
    """As if it had been made there; or, if `moved`, on a machine whose paths are gone."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    if not moved:
        replace_path(folder, NOWHERE, str(Path(folder).resolve()))


def evaluate(name):
    scores = api.evaluate(f"runs/{name}")
    return {"scores": scores, "predictions": read_json(f"runs/{name}/predictions/test.json")}


def predict(name):
    api.predict(f"runs/{name}", output="labels.jsonl", **RUNS[name].predict)
    api.predict(f"runs/{name}", output="labels.csv", **RUNS[name].predict)
    with open("labels.csv", encoding="utf-8-sig", newline="") as file:
        columns = next(csv.reader(file))
    return {"rows": _lines("labels.jsonl"), "columns": dict.fromkeys(columns, True)}


def resume(name):
    returned = api.train(RUNS[name].config(), f"runs/{name}")
    return {"returned": returned, "written": written(name)}


def written(name):
    folder, logged = Path("runs", name), {}
    for line in _lines(folder / "metrics.jsonl"):
        kept = {key: x for key, x in line.items() if key == "loss" or key.startswith("validation/")}
        logged.setdefault(str(line["step"]), {}).update(kept)
    return {
        "results": read_json(folder / "results.json"),
        "logged": logged,
        "last_step": max(map(int, logged)),
        "predictions": read_json(folder / "predictions/test.json"),
    }


def ask():
    answer = api.ask("signs/Video/s0.mp4", "What is on the top sign?", workdir="runs/signs")
    return {key: answer[key] for key in ("answer", "confidence")}


def extract(kind, output):
    count = api.extract("mine/videos", output, BACKBONES[kind])
    return {
        "count": count,
        "extractor": read_json(f"{output}/extractor.json"),
        "features": {path.name: np.load(path).tolist() for path in Path(output).glob("*.npy")},
    }


def open_data(name, source):
    """All that a prepared set holds."""
    if name.startswith("m4_vitevqa"):
        data = m4_vitevqa.load(name, source)
        content = {split: data.questions(split) for split in data.splits}
        content["videos"] = {video: data.video(video) for video in data.video_ids}
        content["extractor"] = data.appearance_extractor
    else:
        options = {"open_backbone": _open_backbone} if csmv.is_custom(name) else {}
        data = csmv.load(name, source, **options)
        content = {split: data.comments(split) for split in ("train", "validation", "test")}
        if data.features is not None:
            videos = {video for split in content.values() for video in split.video_ids}
            content["features"] = {video: data.features.read(video) for video in videos}
            content["extractor"] = data.features.extractor
    return {"fingerprint": data.fingerprint, "content": _plain(content)}


def prepare_what_was_read():
    """Without the frames, which another decoder may round otherwise."""
    api.prepare("m4_vitevqa/custom", "signs", "afresh", workers=1)
    data = m4_vitevqa.load("m4_vitevqa/custom", "signs", "afresh")
    videos = map(data.video, data.video_ids)
    return _plain({one.video_id: [one.tracks, one.middle] for one in videos})


def _open_backbone():
    from videotext.features.backbone_kinds import open_backbone

    return open_backbone(BACKBONES["onnx"])


def _lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def _plain(value):
    """As JSON, with a digest in place of anything large."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(x) for x in value]
    if isinstance(value, np.ndarray):
        return value.tolist() if value.size <= 64 else f"{value.shape} {_plain(value.tobytes())}"
    return hashlib.sha256(value).hexdigest()[:16] if isinstance(value, bytes) else value
