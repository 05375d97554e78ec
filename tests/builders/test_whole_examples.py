"""By both of TFDS's doors, an example has what its video has."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds

import tfds_builders
from tests.support import ROOT
from tests.vitevqa.made_up_news import write_news
from tfds_builders import csmv, m4_vitevqa
from videotext.errors import InputError

pytestmark = pytest.mark.usefixtures("data_dir")


def by_source(name, **options):
    return list(tfds.data_source(name, **options))


def by_load(name, **options):
    pytest.importorskip("tensorflow")
    return list(tfds.as_numpy(tfds.load(name, **options)))


doors = pytest.mark.parametrize("read", [by_source, pytest.param(by_load, marks=pytest.mark.slow)])


@pytest.fixture
def comments(source):
    tfds_builders.prepare("csmv_demo", source)
    return {"builder_kwargs": {"source": source}}


def features_of(source, video_id):
    return np.load(source / f"visual_feature/I3D/{video_id.decode()}.npy")


@doors
def test_a_comment_has_its_videos_features(read, source, comments, data_dir):
    examples = read("csmv_demo", split="train[3:]+test", **comments)
    assert len(examples) == 29 and len({one["video_id"] for one in examples}) == 4
    for one in examples:
        np.testing.assert_array_equal(
            one["features"], features_of(source, one["video_id"]), strict=True
        )
    # With a version, TFDS opens the files without our builder.
    assert set(read("csmv_demo:1.0.0", split="test", data_dir=data_dir)[0]) == set(examples[0]) - {
        "features"
    }


@doors
@pytest.mark.parametrize("wanted", [{"text"}, {"features", "opinion"}])
def test_partial_decoding_gives_only_what_was_asked_for(read, comments, wanted):
    decoders = tfds.decode.PartialDecoding(wanted)
    assert set(read("csmv_demo", split="test", decoders=decoders, **comments)[0]) == wanted


@doors
def test_a_tables_own_labels_are_joined(read, tmp_path):
    rows = (f"v{n},says {n % 3},{'abc'[n % 3]}\n" for n in range(30))
    (table := tmp_path / "own.csv").write_text("video_id,comment,stance\n" + "".join(rows))
    options = {"source": table, "labels": ["stance"]}
    examples = read("csmv_custom/comments", split="all", builder_kwargs=options)
    info = tfds.builder("csmv_custom/comments", **options).info
    pairs = {(one["text"], info.features["stance"].int2str(one["stance"])) for one in examples}
    assert pairs == {(b"says 0", "a"), (b"says 1", "b"), (b"says 2", "c")}
    assert info.supervised_keys == ("text", "stance")


@doors
def test_a_question_has_its_videos_text_and_frames(read, tmp_path):
    m4_vitevqa.write_demo(folder := tmp_path / "demo", videos=5, appearance_width=4, processes=1)
    options = {"source": folder, "workers": 1}
    examples = read("m4_vitevqa_demo", split="all", builder_kwargs=options)
    data = m4_vitevqa.load("m4_vitevqa_demo", folder)
    assert len(examples) == 30
    for one in examples:
        video = data.video(one["video_id"].decode())
        assert tuple(map(bytes.decode, one["ocr_tokens"])) == video.tracks.texts != ()
        assert np.array_equal(one["ocr_boxes"], video.tracks.first_boxes)
        assert np.array_equal(
            one["ocr_times"].T, [video.tracks.first_frames, video.tracks.last_frames]
        )
        assert (
            np.array_equal(one["frames"], video.frames) and one["frame_count"] == video.frame_count
        )


@doors
def test_a_set_of_text_alone_has_no_boxes(read, tmp_path):
    (folder := tmp_path / "news").mkdir()
    write_news(folder)
    one = read("newsvideoqa", split="test", builder_kwargs={"source": folder})[0]
    assert len(one["ocr_tokens"]) and not one.keys() & {"ocr_boxes", "ocr_times", "frames"}


def test_a_source_is_a_sequence_that_pickles(source, comments):
    whole = tfds.data_source("csmv_demo", **comments)["test"]
    copy = pickle.loads(pickle.dumps(whole))
    assert repr(copy) == repr(whole) and len(copy) == 16
    for one in (copy[-1], copy[np.int64(15)], copy.__getitems__([0, 15])[1]):
        assert one["id"] == whole[15]["id"]
        assert np.array_equal(one["features"], features_of(source, one["video_id"]))
    with pytest.raises(IndexError):
        copy[16]


def test_a_shortened_build_cannot_pass_for_the_whole(source):
    few = tfds.download.DownloadConfig(manual_dir=source, max_examples_per_split=2)
    with pytest.raises(InputError, match="read a slice"):
        tfds.builder("csmv").download_and_prepare(download_config=few)


@pytest.mark.slow
def test_batches_supervised_pairs_and_frames(source, comments, data_dir):
    pytest.importorskip("tensorflow")
    train, info = tfds.load("csmv_demo", split="train", with_info=True, **comments)
    batch = next(iter(tfds.as_numpy(train.shuffle(16, seed=0).padded_batch(8))))
    for video_id, padded in zip(batch["video_id"], batch["features"], strict=True):
        own = features_of(source, video_id)
        assert np.array_equal(padded[: len(own)], own) and not padded[len(own) :].any()
    frame = tfds.as_dataframe(train.take(2), info)
    assert frame["features"][0].shape[1] == 1024
    assert csmv.OPINIONS[frame["opinion"][0]] in frame._repr_html_()
    inputs, label = by_load(
        "csmv_demo", split="train", as_supervised=True, batch_size=4, **comments
    )[0]
    assert set(inputs) == {"text", "features"} and label.shape == (4,)
    pairs = by_load("csmv", split="test", as_supervised=True, **comments)
    test = csmv.load("csmv", source).comments("test")
    assert [(x.decode(), y) for x, y in pairs] == list(zip(test.texts, test.opinions, strict=True))


@pytest.mark.slow
def test_tfds_build_finds_a_builder_in_each_folder(source, data_dir):
    """As the command does, which itself imports packages that TFDS does not declare."""
    code = """
import sys, tensorflow_datasets as tfds
sys.path.insert(0, "tfds_builders")
for name in ("m4_vitevqa", "csmv"):
    found = tfds.core.community.builder_cls_from_module(f"{name}.{name}_dataset_builder")
    assert found.name == name
config = tfds.download.DownloadConfig(manual_dir=sys.argv[1])
found(config="i3d").download_and_prepare(download_config=config)
"""
    subprocess.run([sys.executable, "-c", code, source], check=True, cwd=ROOT)
    [built] = data_dir.rglob("dataset_info.json")
    assert tfds_builders.prepare("csmv/i3d", source).data_dir == str(built.parent)
