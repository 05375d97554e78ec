"""The builder and its reader, on small folders in the release's layout."""

import hashlib
import json
import pickle
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from etils import epath

import tfds_builders
from tfds_builders import csmv, fingerprints
from tfds_builders.csmv import builder
from tfds_builders.csmv.source import annotations, layout
from tfds_builders.csmv.storage import store
from videotext.errors import InputError
from videotext.io import locks

ROOT = Path(__file__).parents[2]
RECORDS = "Comments_Anno/lable_data_dict.json"
SPLITS = {"train": "train_set.json", "validation": "dev_set.json", "test": "test_set.json"}

pytestmark = pytest.mark.usefixtures("data_dir")


def edit_first_record(source, **changes):
    records = json.loads((source / RECORDS).read_text())
    first = next(iter(records))
    records[first].update(changes)
    (source / RECORDS).write_text(json.dumps(records))
    return first


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)


def output(process):
    text, _ = process.communicate(timeout=300)
    assert process.returncode == 0
    return text.strip()


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_every_record_and_array_comes_back(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_VIDEOS_PER_SHARD", 20)
    csmv.write_demo(source := tmp_path / "release", videos=250)  # many row groups and shards
    edit_first_record(source, opinion_label=None, comment=" é\n😂 ")
    records = json.loads((source / RECORDS).read_text())
    data = csmv.load("csmv_demo", source)
    for split, name in SPLITS.items():
        comments = data.comments(split)
        assert sorted(comments.ids) == sorted(
            json.loads((source / "Comments_Anno" / name).read_text())
        )
        assert comments.opinions.dtype == comments.emotions.dtype == np.int32
        for index, (text, array, labels) in enumerate(data.examples(split)):
            video_id = comments.video_ids[index]
            assert records[comments.ids[index]] == {
                "video_file_id": f"{video_id}.mp4",
                "comment": text,
                "hashtag": comments.hashtags[index],
                "opinion_label": (*csmv.OPINIONS, None)[labels["opinion"]],
                "emotion_label": csmv.EMOTIONS[labels["emotion"]],
            }
            assert np.array_equal(array, np.load(source / f"visual_feature/I3D/{video_id}.npy"))
            assert data.features.steps(video_id) == len(array)
    assert np.array_equal(pickle.loads(pickle.dumps(data.features)).read(video_id), array)


def test_each_config_finds_its_own_features(source):
    ids = [path.stem for path in (source / "visual_feature/I3D").iterdir()]
    for folder, ending, width in (("R(2+1)D", "_r21d", 512), ("VideoMAEv2/inner", "", 1408)):
        (source / "visual_feature" / folder).mkdir(parents=True)
        for each in ids:
            np.save(source / "visual_feature" / folder / f"{each}{ending}", np.ones((2, width)))
    loaded = [csmv.load(f"csmv/{name}", source) for name in ("i3d", "r21d", "videomae", "identity")]
    assert [data.features.read(ids[0]).shape[1] for data in loaded] == [1024, 512, 1408, 1024]
    assert len({data.fingerprint for data in loaded}) == 4
    assert csmv.load("csmv", source).features is None


def test_fingerprint_follows_content_not_packing(source, tmp_path):
    expected = csmv.load("csmv", source)
    copy = shutil.copytree(source / "Comments_Anno", tmp_path / "copy/Comments_Anno")
    shutil.make_archive(copy / "lable_data_dict.json", "zip", copy, "lable_data_dict.json")
    (copy / "lable_data_dict.json").unlink()
    ids = json.loads((copy / "test_set.json").read_text())
    (copy / "test_set.json").write_text(json.dumps(ids[::-1]), encoding="utf-16")
    archive = shutil.make_archive(tmp_path / "packed/Comments_Anno", "zip", copy.parent)
    for number, packed in enumerate((copy, archive, tmp_path / "packed")):
        data = csmv.load("csmv", packed, tmp_path / f"other{number}")
        assert data.fingerprint == expected.fingerprint
        assert data.comments("test").ids == expected.comments("test").ids


def test_another_source_is_kept_beside_the_first(source, data_dir, caplog, monkeypatch):
    published = annotations.parse(layout.find_annotations(epath.Path(source)))
    monkeypatch.setattr(builder, "PUBLISHED", annotations.fingerprint(published))
    first = csmv.load("csmv/i3d", source)
    edit_first_record(source, comment="edited")
    second = csmv.load("csmv/i3d", source)
    path = next((source / "visual_feature/I3D").iterdir())
    np.save(path, np.load(path) * 0)
    third = csmv.load("csmv/i3d", source)
    assert "edited" in second.comments("train").texts
    assert "edited" not in first.comments("train").texts
    assert not third.features.read(path.stem).any()
    assert len({first.fingerprint, second.fingerprint, third.fingerprint}) == 3
    caplog.clear()
    assert csmv.load("csmv/i3d").fingerprint == first.fingerprint
    assert f"prepared from {source}" in caplog.text
    with pytest.raises(InputError, match="holds other data"):
        tfds.builder("csmv/i3d", data_dir=data_dir).download_and_prepare(
            download_config=tfds.download.DownloadConfig(manual_dir=source)
        )


def test_unchanged_files_are_hashed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "_SETTLED_AFTER_S", -1)
    reads, of_file = [], fingerprints.of_file
    monkeypatch.setattr(fingerprints, "of_file", lambda path: reads.append(path) or of_file(path))
    path, memo = epath.Path(tmp_path / "a"), epath.Path(tmp_path / "memo")
    for content in (b"one", b"three"):
        path.write_bytes(content)
        for _ in range(2):
            assert fingerprints.of_files([path], memo) == [hashlib.sha256(content).hexdigest()]
    assert len(reads) == 2


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


def copy_dev_to_test(source):
    shutil.copy(source / "Comments_Anno/dev_set.json", source / "Comments_Anno/test_set.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: (s / "Comments_Anno/dev_set.json").unlink(), "lacks dev_set.json"),
        (lambda s: truncate(s / RECORDS), "lable_data_dict.json is not valid JSON"),
        (lambda s: (s / RECORDS).rename(s / f"{RECORDS}.zip"), "not a whole zip"),
        (lambda s: (s / RECORDS).write_text("{}"), "train_set.json names 16 comment"),
        (lambda s: edit_first_record(s, emotion_label="glee"), "mp4: unknown emotion_label 'glee'"),
        (lambda s: edit_first_record(s, comment=None), "comment is null"),
        (lambda s: edit_first_record(s, video_file_id="gone.mp4"), "1 missing.*\n  gone"),
        (copy_dev_to_test, "8 comment.s. are listed more than once"),
        (lambda s: shutil.rmtree(s / "visual_feature"), "holds no i3d features"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_a_bad_source_is_named_and_leaves_nothing(source, data_dir, damage, message):
    damage(source)
    with pytest.raises(InputError, match=message):
        tfds_builders.prepare("csmv/i3d", source)
    assert not list(data_dir.rglob("*1.0.0"))


def test_an_interrupted_prepare_leaves_nothing_and_can_be_repeated(source, data_dir, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(builder.Csmv, "_generate_examples", interrupt)
        with pytest.raises(KeyboardInterrupt):
            csmv.load("csmv/i3d", source)
    assert not list(data_dir.rglob("*1.0.0"))
    assert len(csmv.load("csmv/i3d", source).comments("test")) == 16


@pytest.mark.parametrize("option", ["workers", "fasttext", "beam_options"])
def test_another_datasets_option_is_refused(data_dir, option):
    with pytest.raises(InputError, match=f"csmv_demo has no option {option}"):
        tfds_builders.prepare("csmv_demo", data_dir=data_dir, **{option: 2})


def test_a_source_that_is_gone_means_its_newest_prepared_copy(tmp_path, data_dir, caplog):
    def prepared(name, videos):
        csmv.write_demo(tmp_path / name, videos=videos)
        fingerprint = csmv.load("csmv_demo", tmp_path / name, data_dir).fingerprint
        shutil.rmtree(tmp_path / name)
        return fingerprint

    first, older, newer = prepared("a", 10), prepared("b", 11), prepared("b", 12)
    assert csmv.load("csmv_demo", tmp_path / "a", data_dir).fingerprint == first
    assert csmv.load("csmv_demo", tmp_path / "b", data_dir).fingerprint == newer != older
    assert f"{tmp_path / 'b'} is gone" in caplog.text
    with pytest.raises(InputError, match="does not exist"):
        csmv.load("csmv_demo", tmp_path / "c", data_dir)


def test_bad_names_are_refused(source):
    with pytest.raises(InputError, match="Choose one of: csmv, csmv/comments, csmv/i3d"):
        tfds_builders.prepare("csmv/i4d")
    with pytest.raises(InputError, match="holds no CSMV annotations"):
        tfds_builders.prepare("csmv", ROOT / "docs")
    with pytest.raises(InputError, match="no examples in a split 'dev'"):
        csmv.load("csmv", source).comments("dev")


def test_annotations_are_downloaded_where_the_source_has_none(served, source, tmp_path):
    downloaded = csmv.load("csmv/i3d", source / "visual_feature")
    assert downloaded.fingerprint == csmv.load("csmv/i3d", source, tmp_path / "other").fingerprint
    # A table's rows that read no video get the same source as the others.
    assert (
        csmv.load("csmv", source / "visual_feature").comments("test").ids
        == downloaded.comments("test").ids
    )


@pytest.mark.parametrize(("damage", "message"), [(truncate, "checksum"), (Path.unlink, "404")])
def test_a_bad_download_is_refused(served, data_dir, damage, message):
    damage(served / "dev_set.json")
    with pytest.raises(InputError, match=f"(?s)Could not download.*{message}.*as the source"):
        csmv.load("csmv")
    assert not list(data_dir.glob("csmv/comments/*1.0.0"))


def test_a_subset_says_so_and_does_not_become_the_default(served, tmp_path, data_dir):
    csmv.write_demo(part := tmp_path / "part", videos=3)
    for name in ("csmv", "csmv/comments_by_video"):
        assert csmv.load(name, part).subset == "3 of CSMV's 8,210 videos"
    assert (
        len(tfds.data_source("csmv/identity", split="all", builder_kwargs={"source": part})) == 24
    )
    for name in ("csmv", "csmv/comments_by_video", "csmv/identity"):
        assert len(tfds.data_source(name, split="all")) == 40 and not csmv.load(name).subset
    assert not csmv.load("csmv_demo", part).subset
    with pytest.raises(InputError, match="holds other data"):
        tfds.data_source("csmv", builder_kwargs={"source": part})


def test_a_subset_that_lies_in_the_default_place_is_not_taken_for_the_whole(source, data_dir):
    prepared = tfds_builders.prepare("csmv", source).data_path
    default = Path(shutil.move(prepared.parents[1], data_dir / "csmv")) / "comments/1.0.0"
    assert tfds_builders.prepare("csmv", source).data_dir == str(default)
    with pytest.raises(InputError, match=f"holds 5 of CSMV's 8,210 videos.*move .* to {prepared}"):
        tfds.data_source("csmv", split="train")


@pytest.mark.slow  # it imports TensorFlow
def test_plain_tfds_load(served, data_dir):
    pytest.importorskip("tensorflow")
    splits, info = tfds.load("csmv", data_dir=data_dir, with_info=True)
    comments = csmv.load("csmv").comments("test")
    examples = list(tfds.as_numpy(splits["test"]))
    assert set(splits) == set(SPLITS)
    assert set(examples[0]) == {"id", "video_id", "text", "hashtag", "opinion", "emotion"}
    assert [example["text"].decode() for example in examples] == comments.texts
    assert [example["emotion"] for example in examples] == list(comments.emotions)
    assert "Jia" in info.citation
    assert "CC BY" in info.redistribution_info.license


@pytest.mark.slow
def test_two_processes_prepare_at_once_without_tensorflow_or_jax(source, data_dir):
    code = """
import sys
from importlib.machinery import PathFinder
class Without(PathFinder):  # as if they were not installed: not found, and no error in looking
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in ("tensorflow", "jax") else super().find_spec(name, *rest)
sys.meta_path[sys.meta_path.index(PathFinder)] = Without
from tfds_builders import csmv
data = csmv.load("csmv/i3d", sys.argv[1])
print(data.fingerprint, len(list(data.examples("train"))))
"""
    first, second = map(output, [python(code, source), python(code, source)])
    assert first == second == f"{csmv.load('csmv/i3d', source).fingerprint} 16"
    assert len(list(data_dir.rglob("dataset_info.json"))) == 1


def test_a_lease_admits_one_at_a_time_and_outlives_no_holder(tmp_path):
    path = epath.Path(tmp_path) / ".lease"
    path.write_text("a dead process")
    events = []

    def work(_):
        with locks.lease(path, 0.5, lambda: None):
            events.append("in")
            time.sleep(0.05)
            events.append("out")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert events == ["in", "out"] * 3
    assert not path.exists()


def test_a_claim_that_arrives_late_does_not_take_a_held_lease(tmp_path):
    path, writing, held = epath.Path(tmp_path) / ".lease", threading.Event(), threading.Event()

    class Slow(type(path)):
        def write_text(self, text):
            writing.set()
            held.wait()
            return super().write_text(text)

    def refuse():
        raise InputError("taken")

    def come_late():
        with pytest.raises(InputError, match="taken"), locks.lease(Slow(path), 0.5, refuse):
            pass

    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(come_late)
        writing.wait()
        with locks.lease(path, 0.5, refuse):
            time.sleep(0.1)
            held.set()
            late.result()


def test_features_are_stored_once_per_video(source, data_dir):
    for path in (source / "visual_feature/I3D").iterdir():
        np.save(path, np.random.default_rng(0).random((60, 1024)).astype(np.float16))
    csmv.load("csmv/i3d", source)
    assert size(data_dir) < 3.5 * size(source)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_the_features(tmp_path):
    code = """
import re, sys
from tfds_builders import csmv
data = csmv.load("csmv/i3d", sys.argv[1])
for video_id in set(data.comments("train").video_ids):
    data.features.read(video_id)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    peaks_kb = []
    for videos in (10, 200):  # 20 and 400 MB
        csmv.write_demo(source := tmp_path / str(videos), videos)
        for path in (source / "visual_feature/I3D").iterdir():
            np.save(path, np.ones((500, 1024), np.float32))
        peaks_kb.append(int(output(python(code, source))))
    print("peak memory, kB:", peaks_kb)
    assert peaks_kb[1] - peaks_kb[0] < 50_000


def test_checksums_are_those_of_the_release(shared):
    folder = shared / "data/csmv/Comments_Anno"
    pinned = {info.filename: info.checksum for info in builder.Csmv.url_infos.values()}
    read = (path for path in folder.iterdir() if "label_map" not in path.name)
    assert pinned == {path.name: fingerprints.of_file(path) for path in read}
