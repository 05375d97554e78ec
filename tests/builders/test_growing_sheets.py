"""A user's table: a split that neither moves nor leaks, and the rows that a stored run keeps."""

import hashlib
import itertools
import os
import random
import shutil

import numpy as np
import pytest

from csmv_jax import configs
from csmv_jax.data import datasets
from tfds_builders import csmv
from tfds_builders.csmv.source import labelled, splitting
from videotext.configs import load_config
from videotext.errors import InputError
from videotext.io import files, tables

pytestmark = pytest.mark.usefixtures("data_dir")

SPLITS = ("train", "validation", "test")


def split_of(videos, comments=6):
    rows = [
        csmv.Record(f"{video}/{n}", video, f"comment {n} on {video}", "", 0, 0)
        for video in videos
        for n in range(comments)
    ]
    splits = splitting.by_hash(rows, {}, may_share_videos=True)
    return {row.id: name for name in SPLITS for row in splits[name]}


def hashed(video):
    share = int(hashlib.sha256(video.encode()).hexdigest()[:8], 16) / 16**8
    return SPLITS[(share >= 0.7) + (share >= 0.8)]


def test_a_row_keeps_its_videos_split_from_ten_videos_on():
    rng = random.Random(0)
    for _ in range(200):
        videos = [str(rng.getrandbits(60)) for _ in range(60)]
        before, after = split_of(videos[: rng.randint(10, 20)], 2), split_of(videos, 2)
        assert before.items() <= after.items()
        assert all(name == hashed(row.partition("/")[0]) for row, name in after.items())


def test_with_few_videos_a_trained_row_is_never_held_out_later():
    rng = random.Random(0)
    for _ in range(50):
        videos = [str(rng.getrandbits(60)) for _ in range(12)]
        first = 1 + list(map(hashed, videos)).index("train")
        for size in range(first, 12):
            before, after = split_of(videos[:size]), split_of(videos[: size + 1])
            assert all(after[row] == "train" for row in before if before[row] == "train")


@pytest.mark.parametrize("videos", ["a", "b", "abc", "bcdef"])
def test_few_videos_fill_every_split_and_say_how(videos, caplog):
    assert set(split_of(videos, 80).values()) == set(SPLITS)
    assert "too few videos to keep each in one split" in caplog.text


def test_a_split_that_stays_empty_is_named(caplog):
    assert set(split_of(map(str, range(12))).values()) == {"train", "test"}
    assert "no row falls in validation" in caplog.text


def texts_of(data):
    return [sorted(data.comments(split).texts) for split in SPLITS]


@pytest.mark.parametrize("video", [{"video_id": "a"}, {}])
def test_near_copies_share_a_split(tmp_path, video):
    forms = ["so good {}", "So  GOOD {} ", "so good, {}!!", "ｓｏ good\u200b {} 😍", "sóoo good{}"]
    rows = (
        video | {"comment": form.format(n), "opinion": "neutral"}
        for n, form in itertools.product(range(60), forms)
    )
    tables.write_table(tmp_path / "a.jsonl", rows)
    splits = texts_of(csmv.load("csmv_custom/comments", tmp_path / "a.jsonl"))
    numbers = [{"".join(filter(str.isdigit, text)) for text in split} for split in splits]
    assert all(numbers) and sum(map(len, numbers)) == 60 and sum(map(len, splits)) == 300


def test_the_same_words_under_other_videos_move_and_lose_no_row(tmp_path):
    rows = [
        {"video_id": f"v{n}", "comment": "follow me for more", "opinion": "neutral"}
        for n in range(40)
    ]
    tables.write_table(tmp_path / "a.jsonl", rows)
    data = csmv.load("csmv_custom/comments", tmp_path / "a.jsonl")
    found = {video: split for split in SPLITS for video in data.comments(split).video_ids}
    assert found == {f"v{n}": hashed(f"v{n}") for n in range(40)}


def test_the_shared_near_copies(shared):
    data = csmv.load(
        "csmv_custom/comments", shared / "data/exports/near_copies.csv", labels="stance"
    )
    splits = [{"".join(text.lower().split()) for text in split} for split in texts_of(data)]
    assert all(splits) and sum(map(len, splits)) == len(set.union(*splits))


def test_rows_with_no_video_column_are_on_no_common_video(tmp_path):
    (table := tmp_path / "a.csv").write_text("text,opinion\n" + "same,neutral\nother,neutral\n" * 9)
    data = csmv.load("csmv_custom/comments", table)
    assert len({video for split in SPLITS for video in data.comments(split).video_ids}) == 18
    np.save(tmp_path / "unnamed.npy", np.ones((2, 3)))
    assert set(csmv.load("csmv_custom/videos", table).comments("train").video_ids) == {"unnamed"}


def config(source, options="", **changes):
    changes = {f"data.{key}": value for key, value in changes.items()}
    return load_config(f"configs/text_only.py:custom{options}", {"data.source": source} | changes)


def write_sheet(path, videos=20, encoding="utf-8", header="video_id,comment,opinion"):
    rows = [f"v{n},café {n},{csmv.OPINIONS[n % 3]}" for n in range(videos)]
    path.write_text("\n".join([header, *rows]), encoding)
    return path


def test_training_takes_an_encoding_and_headers(tmp_path):
    clean = datasets.load(config(write_sheet(tmp_path / "clean.csv")))
    sheet = write_sheet(tmp_path / "a.csv", encoding="cp1257", header="Klips,Teksts,Mans viedoklis")
    columns = "video_id=Klips,comment=Teksts,opinion=Mans viedoklis"
    assert datasets.load(config(sheet, encoding="cp1257", columns=columns)).fingerprint == (
        clean.fingerprint
    )
    with pytest.raises(InputError, match="no column Mood"):
        datasets.load(config(tmp_path / "clean.csv", columns="emotion=Mood"))
    with pytest.raises(InputError, match=r"data\.encoding is for the option custom"):
        datasets.load(load_config("configs/text_only.py", {"data.encoding": "cp1252"}))


def test_a_gone_source_serves_its_stored_runs_and_no_new_one(tmp_path):
    sheet = tmp_path / "a.csv"
    older, newer = (datasets.load(config(write_sheet(sheet, n))).fingerprint for n in (20, 30))
    assert datasets.load(config(sheet), older).fingerprint == newer  # which resuming refuses
    sheet.unlink()
    assert datasets.load(config(sheet), older).fingerprint == older
    with pytest.raises(InputError, match="does not exist"):
        datasets.load(config(sheet))


def test_a_run_is_not_scored_on_its_own_rows_in_a_grown_table(tmp_path):
    def sheet(name, videos):
        rows = (f"{video},text {n},neutral\n" for video in videos for n in range(30))
        (tmp_path / name).write_text("video_id,comment,opinion\n" + "".join(rows))
        return config(tmp_path / name)

    tested, trained = (next(x for x in map(str, range(99)) if hashed(x) == s) for s in SPLITS[::-2])
    first, grown = datasets.load(sheet("a.csv", [tested])), sheet("b.csv", [tested, trained])
    assert len(datasets.load(grown).comments("test")) == 30
    scored = datasets.load(grown, first.fingerprint).comments("test").texts
    assert scored and sorted(scored + first.comments("train").texts) == sorted(
        f"text {n}" for n in range(30)
    )


def stored(source, options=""):
    """As the same command resumes a run whose config has no `data.columns`."""
    then = config(source, options)
    with then.unlocked():
        del then.data["columns"], then.data["encoding"]
    return configs.with_first_defaults(config(source, options), then)


@pytest.mark.parametrize("options", ["", ",by_video"])
def test_a_stored_run_keeps_its_split_and_a_new_run_does_not_take_it(tmp_path, data_dir, options):
    sheet, name = write_sheet(tmp_path / "a.csv"), config("", options).data.name
    own = csmv.load(name, sheet, first_rules=True)
    assert list(map(len, texts_of(own))) == [14, 2, 4]
    new = datasets.load(config(sheet, options))
    assert all(hashed(x) == split for split in SPLITS for x in new.comments(split).video_ids)
    assert datasets.load(stored(sheet, options), own.fingerprint).fingerprint == own.fingerprint
    shutil.rmtree(data_dir)
    assert datasets.load(stored(sheet, options), own.fingerprint).fingerprint == own.fingerprint


@pytest.mark.parametrize("options", ["", ",by_video"])
def test_a_stored_run_keeps_rows_that_are_read_otherwise(tmp_path, monkeypatch, options):
    sheet, name = write_sheet(tmp_path / "a.csv"), config("", options).data.name
    with monkeypatch.context() as patch:  # another reader, which made other texts of the file
        record = labelled._record
        patch.setattr(labelled, "_record", lambda *x: record(*x)._replace(text="<b>"))
        own = csmv.load(name, sheet, first_rules=True).fingerprint
    assert datasets.load(stored(sheet, options), own).fingerprint == own
    moved, other = shutil.copy2(sheet, tmp_path / "b.csv"), write_sheet(tmp_path / "c.csv", 21)
    os.utime(other, (0, 0))
    assert datasets.load(stored(moved, options), own).fingerprint == own
    assert datasets.load(stored(other, options), own).fingerprint != own
    os.utime(write_sheet(sheet, 21), (4e9, 4e9))
    assert datasets.load(stored(sheet, options), own).fingerprint != own


def test_a_stored_run_is_not_scored_on_trained_videos_that_a_new_ranking_holds_out(tmp_path):
    own = csmv.load("csmv_custom/comments", write_sheet(tmp_path / "a.csv", 11), first_rules=True)
    grown, trained = write_sheet(tmp_path / "b.csv", 60), set(own.comments("train").texts)
    ranked = texts_of(csmv.load("csmv_custom/comments", grown, first_rules=True))
    assert trained & {*ranked[1], *ranked[2]}
    scored = texts_of(datasets.load(stored(grown), own.fingerprint))
    assert scored[1:] == [sorted(set(texts) - trained) for texts in ranked[1:]]


def test_a_stored_runs_code_page_is_found_by_its_fingerprint(tmp_path, data_dir):
    sheet = write_sheet(tmp_path / "a.csv", encoding="mac-roman")
    own = csmv.load("csmv_custom/comments", sheet, encoding="mac-roman", first_rules=True)
    wanted = texts_of(own)
    shutil.rmtree(data_dir)
    assert texts_of(datasets.load(stored(sheet), own.fingerprint)) == wanted


def test_a_run_does_not_start_from_one_that_trained_on_its_held_out_rows(tmp_path):
    sheet = write_sheet(tmp_path / "a.csv")
    later = config(write_sheet(tmp_path / "b.csv", 40))
    later.init_from = str(tmp_path)

    def after(earlier):
        manifest = {"format_version": 2, "data_fingerprint": earlier.fingerprint}
        files.write_json(tmp_path / "manifest.json", manifest)
        files.write_json(tmp_path / "config.json", config(sheet).to_dict())
        return datasets.load(later)

    assert sum(map(len, texts_of(after(datasets.load(config(sheet)))))) == 40
    sheet.write_text("video_id,comment,opinion,split\nv2,café 2,neutral,train", "utf-8")
    with pytest.raises(InputError, match=r"(?s)trained on 1 row.*v2: café 2"):
        after(datasets.load(config(sheet)))
