import collections
import functools
import hashlib
import http.server
import json
import os
import threading

import pytest
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st

import tfds_builders
from tfds_builders import m4_vitevqa, rows
from tfds_builders.m4_vitevqa import Question, read_questions
from tfds_builders.m4_vitevqa.demo import synthetic
from tfds_builders.m4_vitevqa.source import release
from videotext.errors import InputError

ROW = {
    "question_id": 7,
    "video_id": "00042",
    "question": "What is on the café's door?",
    "answers": ["open", "Open 24h"],
    "source1": "Multi frame",
    "source2": "Visual",
    "video_width": 1280,
    "video_height": 720,
}
QUESTION = Question(
    "7", "00042", ROW["question"], ("open", "Open 24h"), "hard", "vision", 1280, 720
)

# Questions and videos of each split.
RELEASED = {
    "task1split1": {"train": (17869, 5373), "validation": (1971, 596), "test": (3183, 971)},
    "task1split2": {"train": (18220, 5444), "validation": (1620, 525), "test": (2103, 680)},
    "task2": {
        "train": (14855, 4772),
        "validation": (762, 179),
        "test": (1221, 290),
        "extra": (4223, 1018),
    },
}

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@pytest.fixture
def real_annotations():
    if "VITEVQA_ANNOTATIONS" not in os.environ:
        pytest.skip("VITEVQA_ANNOTATIONS does not name the release's Annotations folder")
    return os.environ["VITEVQA_ANNOTATIONS"]


def read(folder, document, encoding="utf-8"):
    path = folder / "questions.json"
    path.write_text(json.dumps(document, ensure_ascii=False), encoding)
    return read_questions(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "row",
    [
        ROW,
        {**ROW, "source1": "Mutli frames", "source2": "VISUAL "},
        {**ROW, "source2": "Ｖｉｓｕａｌ"},
        {**ROW, "question_id": 7.0, "video_id": " 00042.MP4", "video_width": "1280"},
        {**ROW, "question": " What is on the cafe\u0301's door?\n", "note": None},
        {key.replace("_", " ").title(): value for key, value in ROW.items()},
    ],
)
def test_spellings_of_one_row(tmp_path, row, encoding):
    assert read(tmp_path, {"data": [row]}, encoding) == [QUESTION]
    assert read(tmp_path, [row], encoding) == [QUESTION]


def test_related_sets(tmp_path):
    road = {"questionId": 1, "question": "q", "answer": ["a"], "video": "12.mp4", "videoId": 99}
    news = {"questionId": 2, "question": "q", "answer": "b c", "uni_clipped_id": 34}
    assert read(tmp_path, {"data": [road, news]}) == [
        Question("1", "12", "q", ("a",)),
        Question("2", "34", "q", ("b c",)),
    ]


def test_answers_are_optional(tmp_path):
    row = {"question_id": "a", "video_id": "v1.2", "question": "q", "answers": float("nan")}
    assert read(tmp_path, [row]) == [Question("a", "v1.2", "q")]


def test_all_faulty_rows_are_named_together(tmp_path):
    changes = [{}, {}, {"video_id": "../x"}, {"question": " "}, {"source2": "Audio"}]
    with pytest.raises(InputError) as error:
        read(tmp_path, [{**ROW, **change} for change in changes])
    for part in ["questions.json", "row 2: question_id 7 repeats", "row 3: video_id"]:
        assert part in str(error.value)
    assert "row 4: question" in str(error.value)
    assert "row 5: source2 is 'Audio'" in str(error.value)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(changes=st.dictionaries(st.sampled_from(list(ROW)), json_values, max_size=2))
def test_any_row_is_read_or_refused_by_number(tmp_path_factory, changes):
    try:
        [question] = read(tmp_path_factory.getbasetemp(), [{**ROW, **changes}])
    except InputError as error:
        assert "row 1" in str(error)
        return
    assert question.question_id and question.question and "/" not in question.video_id
    assert all(isinstance(answer, str) for answer in question.answers)
    assert question.difficulty in ("easy", "hard", "")
    assert question.width is None or 0 < question.width < 2**31


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Made-up release files on loopback, with more rows than fit one Parquet batch."""
    folder = tmp_path / "served"
    folder.mkdir()
    for name in release.SPLIT_FILES["task2"].values():
        content = json.dumps({"data": [{**ROW, "question_id": n} for n in range(350)]}).encode()
        (folder / f"ViteVQA_0.0.2_{name}.json").write_bytes(content)
        monkeypatch.setitem(release.SHA256, name, hashlib.sha256(content).hexdigest())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(release, "URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_download_keeps_every_row_and_equals_the_folder(served, tmp_path):
    builder = tfds_builders.prepare("m4_vitevqa/task2_annotations", data_dir=tmp_path / "data")
    assert set(builder.info.splits) == {"train", "validation", "test", "extra"}
    ids = [example["question_id"] for example in builder.as_data_source("extra")]
    assert ids == [str(number).encode() for number in range(350)]
    again = tfds_builders.prepare("m4_vitevqa/task2_annotations", served, tmp_path / "data")
    assert again.data_dir == builder.data_dir


def test_bad_downloads_are_refused_but_edited_folders_are_not(served, tmp_path):
    prepare = functools.partial(
        tfds_builders.prepare, "m4_vitevqa/task2_annotations", data_dir=tmp_path / "data"
    )
    path = served / "ViteVQA_0.0.2_t2val.json"
    path.unlink()
    with pytest.raises(InputError, match=r"Could not download .*t2val\.json.*--source"):
        prepare()
    with pytest.raises(InputError, match=r"Add these annotation files(.|\n)*t2val"):
        prepare(served)
    path.write_text(json.dumps([ROW]))
    with pytest.raises(InputError, match=r"t2val\.json: it does not have the expected checksum"):
        prepare()
    assert prepare(served).info.splits["validation"].num_examples == 1


@pytest.mark.slow
def test_plain_tfds_load(served, tmp_path):
    pytest.importorskip("tensorflow")
    dataset = tfds.load("m4_vitevqa/task2_annotations", split="test", data_dir=tmp_path / "data")
    examples = list(dataset.as_numpy_iterator())
    assert len(examples) == 350
    assert examples[0]["answers"].tolist() == [b"open", b"Open 24h"]


@pytest.mark.slow
@pytest.mark.parametrize("task", RELEASED)
def test_the_release_has_its_published_counts(real_annotations, tmp_path, task):
    builder = tfds_builders.prepare(f"m4_vitevqa/{task}_annotations", real_annotations, tmp_path)
    for split, counts in RELEASED[task].items():
        stored = list(rows.read_rows(builder, split))
        videos = collections.Counter(row["video_id"][0] for row in stored)
        assert (videos.total(), len(videos)) == counts
        assert {row["difficulty"][0] for row in stored} == {b"easy", b"hard"}
        assert {row["kind"][0] for row in stored} == {b"text", b"vision", b"knowledge"}


def test_the_checksums_are_the_releases(real_annotations):
    for name, digest in release.SHA256.items():
        with open(f"{real_annotations}/ViteVQA_0.0.2_{name}.json", "rb") as file:
            assert hashlib.file_digest(file, "sha256").hexdigest() == digest


def test_synthetic_videos_show_the_answers(served, tmp_path):
    synthetic.write_synthetic_videos(tmp_path / "source", served, "task2", appearance_width=8)
    data = m4_vitevqa.load("m4_vitevqa/task2", tmp_path / "source", tmp_path / "data")
    assert data.splits == ("train", "validation", "test", "extra")
    assert (len(data.questions("extra")), data.questions("extra")[0].kind) == (350, "vision")
    assert "open" in data.track_texts("00042")
