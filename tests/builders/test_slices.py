"""A slice of a split holds exactly the rows that a Python list's would, for every builder."""

import pickle

import pytest
import tensorflow_datasets as tfds
from PIL import Image

import tfds_builders
from tests.builders.test_multiclimate import write_copy
from tests.vitevqa.made_up_news import write_news
from tfds_builders import base, csmv, m4_vitevqa
from videotext.io import files


def comments(folder):
    csmv.write_demo(folder, videos=20)


def table(folder):
    rows = (f"v{n},text {n},neutral\n" for n in range(90))
    (folder / "labels.csv").write_text("video_id,comment,opinion\n" + "".join(rows))


def frames(folder):
    return write_copy(folder, {"ACCC": "label,text\n" + "1,a line\n" * 23})


def tweets(folder):
    for split in ("train", "dev", "test"):
        rows = [{"id": f"{split}{n}", "text": "hi", "emotion_label": n % 3} for n in range(23)]
        files.write_json(folder / f"{split}.json", rows)


def receipts(folder):
    word = {"points": [0, 0, 9, 0, 9, 9, 0, 9], "ID": 0, "ocr": "SHOP"}
    for n in range(30):
        labels = {"company": f"SHOP {n}", "date": "1/2/18", "total": "9.00"}
        files.write_json(folder / f"data/key/{n}.json", labels)
        files.write_json(folder / f"OCR/{n}.json", {"1": [word]})
        (folder / "Video").mkdir(exist_ok=True)
        Image.new("RGB", (16, 16), (8 * n,) * 3).save(folder / f"Video/{n}.jpg")


def questions(folder):
    m4_vitevqa.write_demo(folder, videos=5, appearance_width=4, processes=1)


def news(folder):
    write_news(folder)


SETS = {
    "csmv": comments,
    "csmv_demo": comments,
    "csmv_custom/comments": table,
    "multiclimate": frames,
    "mvsa": tweets,
    "m4_vitevqa/task1split1_annotations": questions,
    "m4_vitevqa_demo": questions,
    "newsvideoqa": news,
    "sroie": receipts,
}


def ids(rows):
    return [row["id"] if "id" in row else row["question_id"] for row in rows]


def check_slices(read):
    whole = ids(read("train"))
    assert len(set(whole)) == len(whole) > 5
    cut = round(0.9 * len(whole))
    assert ids(read("train[:90%]")) == whole[:cut] and ids(read("train[90%:]")) == whole[cut:]
    assert ids(read("train[1:4]+train[-2:]")) == whole[1:4] + whole[-2:]
    shares = [ids(read(share)) for share in tfds.even_splits("train", 4)]
    assert [one for share in shares for one in share] == whole
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.fixture(scope="module", params=SETS)
def builder(request, tmp_path_factory):
    name, source = request.param, tmp_path_factory.mktemp("source")
    options = {"workers": 1} if "vqa" in name or name == "sroie" else {}
    found = base.BUILDERS[name.partition("/")[0]](
        config=name.partition("/")[2] or None,
        source=SETS[name](source) or source,
        data_dir=tmp_path_factory.mktemp("data"),
        **options,
    )
    found.download_and_prepare(download_config=tfds.download.DownloadConfig(num_shards=3))
    return found


def test_every_builder_is_among_them():
    ours = {n for n, kind in base.BUILDERS.items() if kind.__module__.startswith("tfds_builders")}
    assert {name.partition("/")[0] for name in SETS} == ours


def test_by_data_source(builder):
    check_slices(builder.as_data_source)
    # With a version, TFDS opens the files without our builder.
    name = builder.info.full_name.replace("/1.0.0", ":1.0.0")
    check_slices(lambda split: tfds.data_source(name, split=split, data_dir=builder.data_dir_root))
    part = builder.as_data_source("train[2:5]")
    assert ids(pickle.loads(pickle.dumps(part))) == ids(part.__getitems__([0, 1, 2]))


@pytest.mark.slow
def test_by_tf_data(builder):
    pytest.importorskip("tensorflow")
    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    check_slices(lambda split: tfds.as_numpy(builder.as_dataset(split, read_config=in_order)))


@pytest.mark.slow
def test_the_real_set(shared, data_dir):
    tfds_builders.prepare("csmv", source := shared / "data/csmv/Comments_Anno")
    data = csmv.load("csmv")
    splits = [data.comments(split) for split in ("train", "validation", "test")]
    assert [len(split) for split in splits] == [75_086, 10_727, 21_454] and not data.subset
    assert [(split.opinions < 0).sum() for split in splits] == [4, 1, 0]
    assert [(split.emotions < 0).sum() for split in splits] == [1, 0, 0]
    assert len({video for split in splits for video in split.video_ids}) == 8_210
    first, last = tfds.data_source("csmv", split=["train[:90%]", "train[90%:]"])
    assert (len(first), len(last)) == (67_577, 7_509)
    assert [first[67_576]["id"].decode(), last[0]["id"].decode()] == splits[0].ids[67_576:67_578]
    sizes = [sum(x.stat().st_size for x in folder.rglob("*")) for folder in (data_dir, source)]
    assert sizes[0] < 3.5 * sizes[1]
