"""The split by video."""

import json
import random

import numpy as np
import pytest

from tfds_builders import csmv
from tfds_builders.csmv.source import annotations, layout, splitting
from tfds_builders.csmv.source.annotations import Record
from videotext.configs import load_config
from videotext.io import files

SPLITS = ("train", "validation", "test")


def records(videos, each=2):
    return [Record(f"{v}/{n}", str(v), "", "", 0, 0) for v in range(videos) for n in range(each)]


def videos_by_split(data):
    return [set(data.comments(split).video_ids) for split in SPLITS]


def test_the_split_is_the_order_of_the_ids_sha256():
    # By `printf 9 | sha256sum` and so on, the order is 9 8 4 3 0 1 7 2 6 5.
    splits = splitting.by_video(records(10, each=1))
    found = {name: "".join(record.video_id for record in split) for name, split in splits.items()}
    assert found == {"train": "0134789", "validation": "2", "test": "56"}


@pytest.mark.parametrize("videos", [1, 2, 3, 4, 9, 17, 100, 1001])
def test_no_video_is_in_two_splits_whatever_the_order(videos):
    given = records(videos)
    splits = splitting.by_video(given)
    random.Random(videos).shuffle(given)
    assert splitting.by_video(given) == splits
    assert sorted(record for split in splits.values() for record in split) == sorted(given)
    counts = [len({record.video_id for record in splits[name]}) for name in SPLITS]
    assert sum(counts) == videos and counts[0] and np.count_nonzero(counts) == min(videos, 3)
    assert (
        videos < 4 or np.abs(np.subtract(counts, np.multiply(videos, (0.7, 0.1, 0.2)))).max() <= 1
    )


def test_every_config_has_a_twin_that_shares_its_features(tmp_path):
    csmv.write_demo(source := tmp_path / "release", videos=20, width=1024)
    ids = list(json.loads((source / "Comments_Anno/lable_data_dict.json").read_text()))
    for start, name in enumerate(("train", "dev", "test")):  # by comment, as the release's is
        (source / f"Comments_Anno/{name}_set.json").write_text(json.dumps(ids[start::3]))
    names = ("csmv", "csmv/identity", "csmv/i3d")
    twins = [csmv.load(csmv.by_video_name(name), source, tmp_path / "data") for name in names]
    plain = csmv.load("csmv/i3d", source, tmp_path / "data")
    assert [len(videos) for videos in videos_by_split(plain)] == [20, 20, 20]
    assert [len(videos) for videos in videos_by_split(twins[0])] == [14, 2, 4]
    assert all(videos_by_split(twin) == videos_by_split(twins[0]) for twin in twins)
    assert len({data.fingerprint for data in (*twins, plain)}) == 4
    assert twins[0].features is None and isinstance(twins[1].features, csmv.IdentityFeatures)
    video = plain.comments("test").video_ids[0]
    assert np.array_equal(twins[2].features.read(video), plain.features.read(video))
    first, second = (tmp_path / "data").rglob("videos.array_record*")
    assert first.samefile(second)

    np.save(source / f"visual_feature/I3D/{video}.npy", np.ones((2, 1024)))
    assert csmv.load("csmv/i3d_by_video", source, tmp_path / "data").features.steps(video) == 2
    assert len({p.stat().st_ino for p in (tmp_path / "data").rglob("videos.array_record*")}) == 2


@pytest.mark.parametrize(
    ("config", "dataset"),
    [
        ("vc_csa.py:identity,by_video,small", "csmv/identity_by_video"),
        ("vc_csa.py:by_video,videomae,paper", "csmv/videomae_by_video"),
        ("vc_csa.py:custom,by_video", "csmv_custom/videos_by_video"),
        ("vc_csa.py:by_video", "csmv_demo"),
        ("text_only.py:comments,by_video", "csmv/comments_by_video"),
        ("text_only.py:i3d", "csmv"),
        ("text_only.py:custom", "csmv_custom/comments"),
    ],
)
def test_options_name_the_dataset(config, dataset):
    assert load_config(f"configs/{config}").data.name == dataset


@pytest.mark.slow
def test_the_real_split_by_video(shared):
    official = annotations.parse(layout.find_annotations(files.absolute(shared / "data/csmv")))
    splits = splitting.by_video(record for split in official.values() for record in split)
    videos = [{record.video_id for record in splits[name]} for name in SPLITS]
    assert [len(split) for split in videos] == [5747, 821, 1642]
    assert len(set.union(*videos)) == 8210
    assert [len(splits[name]) for name in SPLITS] == [75_312, 10_631, 21_324]
