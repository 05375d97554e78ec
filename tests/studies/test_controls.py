"""The attribution in cases whose answer is known, and each control's features."""

import json
import re

import numpy as np
import pytest

from csmv_jax.evaluation import attribution
from csmv_jax.evaluation.shuffling import donors
from tests.support import flags, launch
from tfds_builders import csmv
from videotext import loading
from videotext.configs import load_config
from videotext.errors import InputError, RunError
from videotext.studies import runs
from videotext.studies.definitions import Column
from videotext.studies.statistics import Bootstrap, Tallies

ROWS = [
    f"{split}{row}" for split in ("given", "by_video") for row in ("", "_shuffled", "_no_video")
]


def attributed(given, by_video, identity, seed=0):
    """Each is the chance of a right label: with the features, shuffled, and with no video."""
    rng, videos = np.random.default_rng(seed), [str(n) for n in range(400)]
    chances = dict(zip(ROWS, (*given, *by_video), strict=True)) | {"identity": identity}
    tallies = {
        name: Tallies(videos, np.column_stack([rng.binomial(20, chance, 400), np.full(400, 20)]))
        for name, chance in chances.items()
    }
    bootstrap = Bootstrap(tallies.values(), lambda c: {"score": c[0] / c[1]}, 200)
    draws = {name: bootstrap.draws([one])["score"] for name, one in tallies.items()}
    return attribution.attribute(draws)


@pytest.mark.parametrize(
    ("given", "by_video", "identity", "content", "name"),
    [
        # Shuffling costs more than the features gain, since wrong ones mislead.
        pytest.param((0.9, 0.4, 0.6), (0.9, 0.4, 0.6), 0.6, 0.3, 0, id="content"),
        pytest.param((0.8, 0.5, 0.6), (0.55, 0.55, 0.6), 0.8, 0, 0.2, id="name"),
        pytest.param((0.8, 0.5, 0.6), (0.7, 0.7, 0.6), 0.8, 0, 0.2, id="name and a lucky run"),
        pytest.param((0.9, 0.4, 0.6), (0.7, 0.5, 0.6), 0.9, 0.1, 0.2, id="both"),
        pytest.param((0.7, 0.7, 0.6), (0.6, 0.6, 0.6), 0.6, 0, 0, id="ignores the video"),
    ],
)
def test_known_cases_get_their_credit(given, by_video, identity, content, name):
    parts = attributed(given, by_video, identity)
    verdict = attribution.verdict(parts, Column("F1", "score"))
    for words, expected in (("content", content), ("the name", name)):
        credit = re.search(rf"Credited to {words}: (none|\S+)", verdict)[1]
        if expected:
            assert float(credit) == pytest.approx(100 * expected, abs=3)
        else:
            assert credit == "none"


def test_the_parts_by_hand():
    scores = dict(zip(ROWS, (74, 55, 64, 66, 60, 63), strict=True)) | {"identity": 73}
    parts = attribution.attribute({name: np.full(3, score) for name, score in scores.items()})
    values = {name: interval.value for name, interval in parts.items()}
    assert values == {"gain": 10, "content": 3, "name": 7, "name_alone": 9, "beyond_name": 1}


@pytest.mark.parametrize("count", [2, 3, 50])
def test_every_video_gets_anothers_features(count):
    videos = [f"v{n}" for n in range(count)]
    found = donors(videos * 2, seed=count)
    assert sorted(found) == sorted(found.values()) == sorted(videos)
    assert all(video != donor for video, donor in found.items())
    assert found == donors(reversed(videos), seed=count)


def test_one_video_cannot_be_shuffled():
    with pytest.raises(InputError, match="two or more"):
        donors(["a", "a"], seed=0)


def seen(small_csmv, control, split):
    """The labels, and the features that the model gets, for each comment; and the real ones."""
    keys = {"task": f"csmv_jax{control}", "model.cuts": True}  # so that no steps are pooled
    config = load_config("configs/vc_csa.py", small_csmv | keys)
    task = loading.task_class(config)(config)
    examples, rows = task.examples(split), np.arange(32)
    pack = examples.pack(rows, examples.shapes_that_fit(rows[None, None])[-1][0])
    features = [pack.video.features[steps[steps >= 0]] for steps in pack.video.timeline]
    return pack.labels["emotion"].tolist(), features, task.data.comments(split).video_ids


def test_each_control_is_a_task_that_changes_only_the_features(small_csmv):
    labels, real, videos = seen(small_csmv, "", "test")
    found = {
        name: seen(small_csmv, f".controls.{name}", "test")
        for name in ("identity", "no_video", "shuffled")
    }
    assert all(one[0] == labels for one in found.values())
    donor_of, source = donors(videos, 0), csmv.load("csmv_demo", small_csmv["data.source"])
    for at, video in enumerate(videos[:32]):
        tag, blank, shuffled = (one[1][at] for one in found.values())
        assert np.array_equal(real[at], source.features.read(video))
        assert np.array_equal(tag, csmv.IdentityFeatures().read(video)[:32, :32])
        assert np.array_equal(blank, found["no_video"][1][0])
        assert np.array_equal(shuffled, source.features.read(donor_of[video]))
    usual, kept = (seen(small_csmv, name, "validation")[1] for name in ("", ".controls.shuffled"))
    assert all(map(np.array_equal, usual, kept))


@pytest.fixture
def shared_videos(tmp_path):
    """Annotations split by comment, as CSMV's are."""
    csmv.write_demo(tmp_path / "source", videos=10, width=1024)
    folder = tmp_path / "source/Comments_Anno"
    ids = list(json.loads((folder / "lable_data_dict.json").read_text()))
    for name, part in {"train": ids[::2], "dev": ids[1::4], "test": ids[3::4]}.items():
        (folder / f"{name}_set.json").write_text(json.dumps(part))
    return {"data.source": str(folder.parent)}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (
            "vc_csa.py:i3d",
            ["i3d", "i3d no_video", "i3d identity", "i3d_by_video", "i3d_by_video no_video"],
        ),
        ("misa.py:identity,by_video", ["identity_by_video", "identity_by_video no_video"]),
        ("text_only.py:comments", ["csmv", "comments_by_video"]),
    ],
)
def test_only_controls_that_change_something_are_trained(
    train, tmp_path, shared_videos, config, expected
):
    # The stand-in leaves no weights to shuffle, so this is also a study with a failed row.
    with pytest.raises(RunError, match="given_shuffled"):
        attribution.run_study(
            train,
            f"configs/{config}",
            tmp_path / "out",
            None,
            shared_videos,
        )
    names = [
        f"{c.data.name.split('/')[-1]} {c.task.partition('controls.')[2]}" for c in train.trained
    ]
    assert [name.strip() for name in names] == expected
    (page,) = (tmp_path / "out").glob("controls-*.md")
    assert "no verdict" in page.read_text() and "Credited" not in page.read_text()


def test_what_cannot_be_controlled_is_refused(train, tmp_path, shared_videos):
    with pytest.raises(InputError, match="for CSMV's models"):
        attribution.run_study(train, "configs/m4c.py", tmp_path / "out")
    with pytest.raises(InputError, match=r"10 of the 10 test videos.*no split by video"):
        attribution.run_study(
            train,
            "configs/vc_csa.py",
            tmp_path / "out",
            None,
            shared_videos,
        )
    with pytest.raises(InputError, match="is a file"):
        runs.RunStore(train, __file__, None)
    assert not train.trained


@pytest.mark.slow
def test_the_command_gives_a_verdict(tmp_path, small_csmv):
    words = flags(small_csmv | {"train.steps": 4})
    done = launch("controls", "--config=configs/text_only.py", f"--workdir={tmp_path}", *words)
    assert done.stdout.count("Credited to content: none. Credited to the name: none.") == 4
    assert "gain +0.00 (+0.00 to +0.00)" in done.stdout and done.stderr.count("Training") == 1
    assert all("Generated demo data" in path.read_text() for path in tmp_path.glob("controls-*"))
