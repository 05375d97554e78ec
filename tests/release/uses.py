"""What users do with their stored files. The releases ran this too, and their results are kept.

Paths are relative to the unpacked archive. No two things that the archives hold have one name.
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
from videotext import api, loading
from videotext.configs import load_config

FIRST = Path(__file__).with_name("stored.tar.xz")  # by 57a6108
SECOND = Path(__file__).with_name("stored_8502d06.tar.xz")
NOWHERE = "/former/home"  # stands in an archive for the folder that it was made in

_ENCODER = {"model.text_encoder": "encoder"}
_BRIEF = {"train.steps": 8, "train.batch_size": 8, "train.eval_every": 4, "train.log_every": 1}
_VC_CSA = {"model.video_width": 8, "model.consensus_width": 16, "model.fusion_width": 8}
_CONTEXT = {"model.width": 8, "model.gist_width": 8}
_T5 = {"model.width": 8, "model.heads": 2, "model.fusion_layers": 1, "model.context_layers": 1}
_T5 |= {"model.ngram_buckets": 32, "model.ngram_width": 4}
_T5 |= {"model.answer_steps": 3, "model.least_word_videos": 2}
_FEW_TRACKS = {"model.ocr_tokens": 8}
_WORDS_ALONE = {"model.use_appearance": False, "model.use_video": False}


@dataclasses.dataclass(frozen=True)
class Run:
    """A run's command. The keys that it leaves out took its release's defaults."""

    archive: Path
    spec: str
    overrides: dict
    stopped_at: int | None
    predict: dict | None = None

    def config(self):
        return load_config(self.spec, self.overrides)


RUNS = {
    "vc_csa": Run(
        FIRST,
        "configs/vc_csa.py",
        {"data.source": "csmv", "model.max_steps": 8, "model.conv_layers": 2}
        | (_ENCODER | _BRIEF | _VC_CSA),
        stopped_at=5,
        predict={"comments": "csmv.csv", "features": "csmv/visual_feature/I3D"},
    ),
    "context": Run(
        FIRST,
        "configs/context.py",
        {"data.source": "csmv", "model.max_steps": 8, "model.lstm_width": 4}
        | (_ENCODER | _BRIEF | _CONTEXT),
        stopped_at=5,
        predict={"comments": "csmv.csv", "features": "csmv/visual_feature/I3D"},
    ),
    "custom": Run(
        FIRST,
        "configs/vc_csa.py:custom,small",
        {"data.source": "mine", "data.backbone": "means.onnx"} | _ENCODER | _VC_CSA,
        stopped_at=10,
        predict={"comments": "mine.csv", "videos": "mine/videos"},
    ),
    "t5_vitevqa": Run(
        FIRST,
        "configs/t5_vitevqa.py",
        {"data.source": "vitevqa"} | _ENCODER | _BRIEF | _T5 | _FEW_TRACKS,
        stopped_at=3,
    ),
    # For `ask`, which would have to download a ResNet for a model that reads appearance.
    "signs": Run(
        FIRST,
        "configs/t5_vitevqa.py:custom,small",
        {"data.source": "signs", "optimizer.learning_rate": 1e-2}
        | (_ENCODER | _BRIEF | _T5 | _FEW_TRACKS | _WORDS_ALONE)
        | {"train.steps": 40, "train.eval_every": 40},
        stopped_at=None,
    ),
    # These stop at their first validation, so that each has one checkpoint to keep.
    # Own classes, near copies, long comments and videos, and a backbone with no mean and std.
    "sheet": Run(
        SECOND,
        "configs/vc_csa.py:custom,small",
        {"data.source": "mine", "data.labels": "stance", "data.backbone": "bare.onnx"}
        | (_ENCODER | _VC_CSA),
        stopped_at=4,
        predict={"comments": "new.csv", "videos": "mine/videos"},
    ),
    # It has temperatures among its weights, and a fitted vote of neighbours beside them.
    "sections": Run(
        SECOND,
        "configs/context.py:custom,small",
        {"data.source": "sections.csv", "train.epochs": 2} | _ENCODER | _CONTEXT,
        stopped_at=22,
        predict={"comments": "clips.csv"},
    ),
    # A legacy code page, near copies and no video column, from another run's weights.
    "legacy": Run(
        SECOND,
        "configs/context.py:custom,small",
        {"data.source": "legacy.csv", "init_from": "exports/sections"} | _ENCODER | _CONTEXT,
        stopped_at=3,
    ),
    # Cells with number formats, a blank comment, and a row whose id is "sum".
    "workbook": Run(
        SECOND,
        "configs/text_only.py:custom,small",
        {"data.source": "workbook.xlsx", "data.labels": "share", "train.epochs": 1} | _ENCODER,
        stopped_at=None,
    ),
    # More tracks and longer questions than it keeps.
    "tracks": Run(
        SECOND,
        "configs/t5_vitevqa.py:custom,small",
        {"data.source": "boards"} | _ENCODER | _BRIEF | _T5 | _WORDS_ALONE | {"train.log_every": 3},
        stopped_at=4,
    ),
}
STOPPED = [name for name, run in RUNS.items() if run.stopped_at]
PREDICTING = [name for name, run in RUNS.items() if run.predict]
EXPORTED = ["sheet", "sections"]
SOURCES = {"csmv_demo": "csmv", "csmv": "csmv", "m4_vitevqa_demo": "vitevqa"}
BACKBONES = {"onnx": "means.onnx", "dinov2": "dinov2", "bare": "bare.onnx"}


def archive_of(name):
    """Of a run, a prepared set or a backbone."""
    return RUNS[name].archive if name in RUNS else SECOND if name == "bare" else FIRST


def read_json(path):
    return json.loads(Path(path).read_text())


def replace_path(folder, old, new):
    for path in Path(folder).rglob("*"):
        if path.suffix in (".json", ".html", ".md", ".txt") and old in (text := path.read_text()):
            path.write_text(text.replace(old, new))


@contextlib.contextmanager
def inside(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("TFDS_DATA_DIR", os.path.abspath("prepared"))
        patch.setenv("VIDEOTEXT_CACHE", os.path.abspath("cache"))
        yield


def unpack(path, folder, moved=False):
    """As if it had been made there; or, if `moved`, on a machine whose paths are gone."""
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    if not moved:
        replace_path(folder, NOWHERE, str(Path(folder).resolve()))


def evaluate(name):
    scores = api.evaluate(f"runs/{name}")
    return {"scores": scores, "predictions": read_json(f"runs/{name}/predictions/test.json")}


def evaluate_export(name):
    return api.evaluate(f"exports/{name}")


def predict(name, folder="runs"):
    api.predict(f"{folder}/{name}", output="labels.jsonl", **RUNS[name].predict)
    api.predict(f"{folder}/{name}", output="labels.csv", **RUNS[name].predict)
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


def open_data(name):
    builders = m4_vitevqa if name.startswith("m4_vitevqa") else csmv
    return _content(builders.load(name, SOURCES[name]))


def data_of(run):
    task, _ = loading.open_run(f"runs/{run}")
    return _content(task.data)


def _content(data):
    """All that a prepared set holds."""
    if isinstance(data, m4_vitevqa.Dataset):
        content = {split: data.questions(split) for split in data.splits}
        content["videos"] = {video: data.video(video) for video in data.video_ids}
        content["extractor"] = data.appearance_extractor
    else:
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
