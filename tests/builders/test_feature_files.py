"""CSMV's features from a hub on loopback, from Drive's zips, and from a partial download."""

import json
import shutil
import zipfile

import numpy as np
import pytest
import tensorflow_datasets as tfds
from etils import epath

from tests import fake_hub
from tfds_builders import csmv
from tfds_builders.csmv import builder
from tfds_builders.csmv.source import annotations, feature_files, layout
from videotext import api, cli
from videotext.configs import load_config
from videotext.errors import InputError

pytestmark = pytest.mark.usefixtures("data_dir", "served")


@pytest.fixture
def arrays(source, monkeypatch):
    """The five feature files of what stands for the release."""
    published = annotations.parse(layout.find_annotations(epath.Path(source)))
    monkeypatch.setattr(builder, "PUBLISHED", annotations.fingerprint(published))
    return sorted((source / "visual_feature/I3D").iterdir())


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "hub").mkdir()
    with fake_hub.serving({feature_files.REPOSITORY: tmp_path / "hub"}, tmp_path / "hf") as server:
        yield server


def place(folder, arrays, layout):
    """`layout` says which of the arrays go in which folder, or in which ZIP:PREFIX."""
    for name, part in layout.items():
        path, _, prefix = name.partition(":")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if path.endswith(".zip"):
            with zipfile.ZipFile(folder / path, "a", zipfile.ZIP_DEFLATED) as archive:
                for array in arrays[part]:
                    archive.write(array, prefix + array.name)
        else:
            (folder / path).mkdir(exist_ok=True)
            for array in arrays[part]:
                shutil.copy(array, folder / path)
    return folder


def assert_has(data, arrays):
    assert all(np.array_equal(data.features.read(x.stem), np.load(x)) for x in arrays)


ALL, FIRST, REST = slice(None), slice(2), slice(2, None)
DRIVE = {
    "I3D-feature-001.zip:visual-feature-allCAMV/": FIRST,
    "I3D-feature-002.zip:visual-feature-allCAMV/": REST,
    "R(2+1)D-feature-001.zip:visual-feature-allCAMV/": FIRST,
}


@pytest.mark.parametrize(
    "layout",
    [
        DRIVE,
        {name.replace(".zip:", "/"): part for name, part in DRIVE.items()},
        {"I3D-20240101T000000Z-1-001.zip:I3D/": FIRST, "I3D-20240101T000000Z-1-002.zip:I3D/": REST},
        {"all.zip:visual_feature\\I3D\\": ALL, "all.zip:visual_feature\\R21D\\": FIRST},
        {"I3D-001/a": FIRST, "I3D-001.zip:a/": FIRST, "I3D-002.zip:a/": REST},
        {"i3d.zip:": ALL, "i3d.zip:__MACOSX/._": ALL, "visual-feature-allCAMV": FIRST},
    ],
)
def test_zips_and_their_unpacked_parts_are_one_set(arrays, source, tmp_path, layout):
    data = csmv.load("csmv/i3d", place(tmp_path / "drive", arrays, layout))
    assert_has(data, arrays)
    assert not data.subset and data.fingerprint == csmv.load("csmv/i3d", source).fingerprint


def test_one_zip_is_a_source_and_a_damaged_one_is_named(arrays, tmp_path):
    path = place(tmp_path / "drive", arrays, {"I3D-001.zip:a/": ALL}) / "I3D-001.zip"
    assert_has(csmv.load("csmv/i3d", path), arrays)
    whole = path.read_bytes()
    path.write_bytes(whole[:500] + bytes(50) + whole[550:])
    with pytest.raises(InputError, match=f"1 truncated.*\n.*I3D-001.zip/a/{arrays[0].name}"):
        csmv.load("csmv/i3d", path)
    path.write_bytes(whole[:500])
    with pytest.raises(InputError, match=r"I3D-001.zip is not a whole zip"):
        csmv.load("csmv/i3d", path.parent)


def test_two_copies_of_a_video_are_not_chosen_between(arrays, tmp_path):
    with pytest.raises(InputError, match="several sets of features"):
        csmv.load("csmv/i3d", place(tmp_path / "x", arrays, {"i3d-001": ALL, "i3d-002": FIRST}))


@pytest.mark.parametrize(
    ("layout", "count"), [(DRIVE, 2), ({"features/I3D": ALL, "features/R(2+1)D": ALL}, 5)]
)
def test_with_no_source_only_that_kind_is_downloaded(arrays, hub, tmp_path, caplog, layout, count):
    place(tmp_path / "hub", arrays, layout)
    assert len(tfds.data_source("csmv/i3d", split="all")) == 40
    assert len(hub.downloads()) == count and all("I3D" in name for name in hub.downloads())
    assert f"0.00 GB in {count} file(s)" in caplog.text
    hub.fault = "down"
    assert_has(csmv.load("csmv/i3d_by_video"), arrays)


def test_a_broken_download_goes_on_from_its_finished_files(arrays, hub, tmp_path):
    place(tmp_path / "hub", arrays, {"I3D": ALL})
    hub.fault = arrays[-1].name
    with pytest.raises(InputError, match=r"peer closed.*Try again.*or download them by hand"):
        csmv.load("csmv/i3d")
    hub.fault, hub.requests = None, []
    assert_has(csmv.load("csmv/i3d"), arrays)
    assert hub.downloads() == [f"I3D/{arrays[-1].name}"]


def test_a_rebuild_finds_its_features_before_it_deletes_anything(arrays, source, hub):
    csmv.load("csmv/i3d", source)
    again = tfds.download.DownloadConfig(download_mode=tfds.GenerateMode.REUSE_CACHE_IF_EXISTS)
    with pytest.raises(InputError, match="by hand"):
        tfds.builder("csmv/i3d").download_and_prepare(download_config=again)
    assert_has(csmv.load("csmv/i3d"), arrays)


def test_features_in_the_manual_folder_spare_the_download(arrays, hub, tmp_path):
    (manual := tmp_path / "tfds/downloads/manual").mkdir(parents=True)
    for path in arrays:
        shutil.copy(path, manual)
    assert_has(csmv.load("csmv/i3d", data_dir=tmp_path / "tfds"), arrays)
    assert not hub.downloads()


def test_other_files_in_the_manual_folder_do_not_stop_the_download(arrays, hub, tmp_path):
    place(tmp_path / "hub", arrays, DRIVE)
    (other := tmp_path / "tfds/downloads/manual/other").mkdir(parents=True)
    shutil.copy(arrays[0], other / "x.npy")
    assert_has(csmv.load("csmv/i3d", data_dir=tmp_path / "tfds"), arrays)
    with pytest.raises(InputError, match="Give it no decoder"):
        decoders = {"features": tfds.decode.SkipDecoding()}
        tfds.data_source("csmv/i3d", data_dir=tmp_path / "tfds", decoders=decoders)


@pytest.mark.parametrize("layout", [{"features.zip:I3D/": ALL}, {"I3D/a": ALL, "I3D/b": ALL}])
def test_a_hub_of_another_layout_gives_the_manual_way(arrays, hub, tmp_path, layout):
    place(tmp_path / "hub", arrays, layout)
    with pytest.raises(InputError, match=r"by hand.*--source.*It holds:\n  (features.zip|I3D/a)"):
        csmv.load("csmv/i3d")
    assert not hub.downloads()


def test_a_partial_download_is_refused_or_else_kept_apart_as_a_subset(arrays, hub, tmp_path):
    part = place(tmp_path / "hub", arrays, {"I3D": REST})
    with pytest.raises(InputError, match=r"(?s)2 of 5 videos have no usable.*give --partial"):
        csmv.load("csmv/i3d", part)
    cli.main(["prepare", "--dataset=csmv/i3d", f"--source={part}", "--partial"])
    names = ("csmv/i3d", "csmv/i3d_by_video", "csmv")
    for name, source in [*((name, part) for name in names), *((name, None) for name in names[:2])]:
        data = csmv.load(name, source, partial=True)
        kept = {x for split in layout.SPLIT_FILES for x in data.comments(split).video_ids}
        assert kept == {x.stem for x in arrays[REST]} and data.subset == "3 of CSMV's 8,210 videos"
        assert not tfds.builder(name).has_data


@pytest.mark.slow
def test_the_scores_of_a_partial_download_are_marked(tmp_path):
    csmv.write_demo(release := tmp_path / "larger", videos=10, width=1024)
    first, second, *_ = sorted((release / "visual_feature/I3D").iterdir())
    first.unlink()
    keys = {"data.name": "csmv", "data.source": str(release), "data.partial": "true"}
    config = load_config("configs/text_only.py", keys | {"train.steps": 1})
    assert api.train(config, tmp_path / "run")["subset"] == "9 of CSMV's 8,210 videos"
    second.unlink()
    assert api.evaluate(tmp_path / "run", source=release)["subset"] == "8 of CSMV's 8,210 videos"
    assert json.loads((tmp_path / "run/results.json").read_text())["subset"].startswith("9 of")
