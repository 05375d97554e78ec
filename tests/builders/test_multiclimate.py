"""MultiClimate's builder, on a made-up copy with the real one's quirks."""

import functools
import http.server
import shutil
import threading

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import tfds_builders
from tests.features.made_up import write_model
from tfds_builders import csmv, multiclimate
from videotext.errors import InputError
from videotext.features import backbone_kinds

TABLES = {
    "ACCC": 'label,text\n1," Act, now."\n2,\n',
    "CICC": "\ufeffzuo,label, text\r\n2,0, [Music]\r\n",
    "WICC": "text,label,text\n0,1,a title\n1,2,the end\n",
}


def write_copy(folder, tables=TABLES):
    root = folder / f"MultiClimate-{multiclimate.COMMIT}"
    for video, table in tables.items():
        (frames := root / "dataset" / video / f"{video}_frames").mkdir(parents=True)
        (frames.parent / f"{video}.csv").write_text(table, newline="")
        (frames.parent / f"{video}_predicted.csv").write_text("label,text,predicted_label\n0,a,0")
        for n in range(1, table.count("\n")):
            Image.new("RGB", (16, 12), (100 * n % 256,) * 3).save(frames / f"{video}-{n:03}.jpg")
    return root


@pytest.fixture
def source(tmp_path):
    return write_copy(tmp_path)


def rows_of(data, split):
    found = data.comments(split)
    return sorted(
        zip(found.video_ids, found.texts, found.labels["stance"], found.places, strict=True)
    )


def test_rows_splits_and_features(source, tmp_path):
    backbone = functools.partial(backbone_kinds.open_backbone, write_model(tmp_path / "means.onnx"))
    data = csmv.load("multiclimate/videos", source, tmp_path / "data", open_backbone=backbone)
    assert data.subset == "5 of MultiClimate's 4,209 frames"
    assert not (tmp_path / "data/multiclimate").exists()
    assert data.classes == {"stance": ["neutral", "support", "oppose"]}
    assert rows_of(data, "train") == [
        ("ACCC-001", "Act, now.", 1, ("ACCC", 1)),
        ("ACCC-002", "", 2, ("ACCC", 2)),
    ]
    assert rows_of(data, "validation") == [("CICC-001", "[Music]", 0, ("CICC", 1))]
    assert [row[1:3] for row in rows_of(data, "test")] == [("a title", 1), ("the end", 2)]
    np.testing.assert_allclose(data.features.read("WICC-002"), [[200 / 255] * 3], atol=0.01)


def test_tfds_gives_the_pictures(source, tmp_path, monkeypatch):
    monkeypatch.setattr(multiclimate.Multiclimate, "ROWS", 5)
    tfds_builders.prepare("multiclimate/pictures", source, tmp_path / "data")
    (row,) = tfds.data_source(
        "multiclimate/pictures", split="validation", data_dir=tmp_path / "data", download=False
    )
    assert (row["image"].shape, row["stance"], row["source_video"]) == ((12, 16, 3), 0, b"CICC")


def test_it_downloads_once(source, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "served/all", "zip", tmp_path, source.name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(multiclimate, "ARCHIVE", f"{address}/absent.zip")
        with pytest.raises(InputError, match=r"Could not download .*404.*clone"):
            csmv.load("multiclimate", data_dir=tmp_path / "data")
        monkeypatch.setattr(multiclimate, "ARCHIVE", f"{address}/all.zip")
        fetched = csmv.load("multiclimate", data_dir=tmp_path / "data")
        server.shutdown()
    assert fetched.fingerprint == csmv.load("multiclimate", source, tmp_path / "other").fingerprint
    assert len(csmv.load("multiclimate/pictures", data_dir=tmp_path / "data").comments("test")) == 2


def test_a_damaged_copy_is_refused(source, tmp_path):
    (source / "dataset/WICC/WICC_frames/WICC-002.jpg").unlink()
    with pytest.raises(InputError, match=r"(?s)1 picture.*WICC-002"):
        csmv.load("multiclimate/pictures", source, tmp_path / "data")
    (source / "dataset/WICC/WICC.csv").write_text("label,text\n3,hello")
    with pytest.raises(InputError, match=r"WICC\.csv, row 2"):
        csmv.load("multiclimate", source, tmp_path / "data")
    with pytest.raises(InputError, match=r"holds no NAME/NAME\.csv"):
        csmv.load("multiclimate", source / "dataset/ACCC", tmp_path / "data")
