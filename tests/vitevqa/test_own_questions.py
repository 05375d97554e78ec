"""A user's table of questions: its split, and which prepared copy each run reads."""

import json
import os
import random
import shutil
import time

import pytest

import tfds_builders
from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa import Question
from tfds_builders.m4_vitevqa.source import splitting
from videotext.configs import load_config
from videotext.errors import InputError
from vitevqa_jax.data.sources import QuestionsOnly
from vitevqa_jax.task import Task

NAME = "m4_vitevqa/custom"
IDS = [f"{number:05d}" for number in range(24)]


def split_of(splits):
    return {one.video_id: split for split, rows in splits.items() for one in rows}


def videos(data):
    return split_of({split: data.questions(split) for split in data.splits})


def asked(ids):
    return [Question(key, key, "What?", ("x",)) for key in ids]


@pytest.mark.parametrize("seed", range(10))
def test_no_video_moves_as_the_table_grows(seed):
    rng = random.Random(seed)
    ids = [f"clip{rng.random()}" for _ in range(1000)]
    whole = split_of(splitting.by_id(asked(ids)))
    for count in (1, 3, 20, 60):
        assert split_of(splitting.by_id(asked(ids[:count]))).items() <= whole.items()
    assert all(60 < [*whole.values()].count(part) < 140 for part in ("validation", "test"))


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine")
    m4_vitevqa.write_demo(folder, videos=len(IDS), appearance_width=4, processes=1)
    for part in ("Annotations", "Feature"):
        shutil.rmtree(folder / part)
    return folder


@pytest.fixture
def source(pristine, tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "prepared"))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    return shutil.copytree(pristine, tmp_path / "source")


def write_table(source, ids):
    rows = "".join(f"{key},What?,x\n" for key in ids)
    (source / "questions.csv").write_text(f"video_id,question,answer\n{rows}")


def new_run(source, model="t5_vitevqa", **keys):
    overrides = {"data.source": source, "model.text_encoder": "scratch"}
    if model == "t5_vitevqa":
        overrides |= {"model.use_video": False, "model.use_appearance": False}
    overrides |= {key.replace("__", "."): value for key, value in keys.items()}
    return Task(load_config(f"configs/{model}.py:custom,small", overrides))


def stored_run(source, model="t5_vitevqa", **options):
    """Prepares data split by rank, and returns a function that opens a run trained on it."""
    task = new_run(source, model, model__read_all=False)
    builder = tfds_builders.prepare(NAME, source, first_rules=True, **options)
    task.data = m4_vitevqa.Dataset(NAME, builder)
    if model == "question_only":
        task.data = QuestionsOnly.of(task.data)
    assets = {key: value for key, value in task.assets.items() if key != "first_rules"}

    def opened():
        again = Task(task.config, assets)
        again.trained_on = task.data_fingerprint()
        return again

    return opened


@pytest.mark.parametrize("model", ["t5_vitevqa", "question_only"])
def test_a_stored_run_keeps_its_split_and_a_new_run_does_not_take_it(source, tmp_path, model):
    write_table(source, IDS[:5])
    by_rank, by_id = (
        split_of(rule(asked(IDS[:5]))) for rule in (splitting.by_rank, splitting.by_id)
    )
    stored = stored_run(source, model)
    assert videos(m4_vitevqa.load(NAME, source)) == by_rank != by_id
    with pytest.raises(InputError):
        new_run("", model).data_fingerprint()
    assert videos(new_run(source, model).data) == videos(m4_vitevqa.load(NAME, source)) == by_id
    assert videos(stored().data) == by_rank

    source.rename(tmp_path / "away")
    assert stored().data_fingerprint() == stored().trained_on
    with pytest.raises(InputError, match="does not exist"):
        new_run(source, model).data_fingerprint()
    (tmp_path / "away").rename(source)
    shutil.rmtree(tmp_path / "prepared")
    assert stored().data_fingerprint() == stored().trained_on


def test_a_stored_run_keeps_its_rows_where_its_table_is_refused_today(source):
    (source / "questions.csv").write_bytes("video_id,question\n00001,Größe?\n".encode("cp1252"))
    stored = stored_run(source, encoding="cp1252")
    assert [one.question for one in stored().data.questions("train")] == ["Größe?"]
    with pytest.raises(InputError, match="encoding"):
        new_run(source).data_fingerprint()


def test_a_stored_run_is_never_scored_on_a_video_that_it_was_trained_on(source):
    write_table(source, IDS[:4])
    stored = stored_run(source)
    trained = {key for key, split in videos(stored().data).items() if split == "train"}
    later = time.time() + 5
    write_table(source, IDS[:4])  # the same rows are still its data
    os.utime(source / "questions.csv", (later, later))
    assert stored().data_fingerprint() == stored().trained_on

    order = sorted(IDS, key=splitting._place)
    grown = [key for key in order if key in trained or key not in IDS[:4]]
    grown = grown[min(map(grown.index, trained)) :]  # so that a trained video ranks first
    write_table(source, grown)
    os.utime(source / "questions.csv", (later, later))
    assert split_of(splitting.by_rank(asked(grown)))[grown[0]] == "test"
    held_out = {key for key, split in videos(stored().data).items() if split != "train"}
    assert held_out and not held_out & trained


def test_copies_of_a_video_may_not_fall_in_different_splits(source):
    splits = splitting.by_id(asked(IDS))
    one, other = splits["train"][0].video_id, splits["test"][0].video_id
    shutil.copy(source / "Video" / f"{one}.mp4", source / "Video" / f"{other}.mp4")
    write_table(source, [one, other])
    with pytest.raises(InputError, match=f"copies of one video(.|\n)*{one} and {other}"):
        new_run(source).data_fingerprint()
    write_table(source, [other])
    with pytest.raises(InputError, match="no video in its train split"):
        new_run(source).make_assets()


def test_training_takes_an_encoding_and_columns(source):
    (source / "questions.csv").write_bytes(
        "Clip;Frage;Antwort\n00001;Größe?;groß\n".encode("cp850")
    )
    columns = "video_id=Clip,question=Frage,answer=Antwort"
    data = new_run(source, data__encoding="cp850", data__columns=columns).data
    assert data.questions(*data.splits) == [Question("1", "00001", "Größe?", ("groß",))]


def test_data_that_holds_only_200_tracks_is_prepared_again_for_a_run_that_reads_all(source):
    crowd = [{"points": [n % 16 * 12, n // 16 * 9] * 4, "ID": n, "ocr": n} for n in range(250)]
    (source / "OCR" / "00000.json").write_text(json.dumps({"12": crowd}))
    (source / "train.json").write_text('[{"video_id": "00000", "question": "What?"}]')
    path = tfds_builders.prepare(NAME, source).videos_path / "index.json"
    index = json.loads(path.read_text())
    del index["texts"]["00000"][200:]
    path.write_text(json.dumps(index | {"format": 1}))

    cutting = new_run(source, model__read_all=False)
    assert "1 are on a video with over 200" in cutting.cuts(cutting.examples("train"))
    with pytest.raises(InputError, match=r"only the first 200 tracks.*data\.source"):
        new_run("").data_fingerprint()
    whole = new_run(source).data
    assert (whole.track_count("00000"), whole.fingerprint) == (250, cutting.data.fingerprint)
