import collections
import json
import os

import numpy as np
import pytest
from etils import epath
from hypothesis import given, settings
from hypothesis import strategies as st

from tfds_builders.m4_vitevqa.source import arrays, ocr
from videotext.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

ENTRY = {"points": [12, 5, 40, 7, 38, 20, 10, 18], "ID": 3, "ocr": "exit"}
READING = ocr.Reading(number=2, row=0, track_id="3", text="exit", box=(10, 5, 40, 20))

boxes = st.tuples(*[st.integers(0, 60)] * 4).map(lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[3]))
sightings = st.dictionaries(
    st.tuples(st.integers(1, 8), st.sampled_from("abcd")),
    st.tuples(st.sampled_from(["", "exit", "ex1t", "EXIT"]), boxes),
    max_size=20,
).map(lambda seen: [ocr.Reading(n, 0, track, *rest) for (n, track), rest in seen.items()])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=9,
)


def read(folder, content):
    path = epath.Path(folder) / "v.json"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return ocr.read_ocr(path)


@pytest.mark.parametrize("key", ["2", "0002", "frame_2", "2.jpg"])
@pytest.mark.parametrize(
    "entry",
    [
        ENTRY,
        {"Points": [str(value) for value in ENTRY["points"]], "id": "3", "OCR": " exit "},
        {**ENTRY, "points": np.reshape(ENTRY["points"], (4, 2)).tolist(), "ID": 3.0, "score": 1},
    ],
)
def test_spellings_of_one_entry(tmp_path, key, entry):
    frames = read(tmp_path, {"10": [], key: [entry], "1": None})
    assert list(frames.items()) == [(1, []), (2, [READING]), (10, [])]


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf\r\n", b"{}", b"[]"])
def test_an_empty_file_is_a_video_without_text(tmp_path, content):
    assert read(tmp_path, content) == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"1": [', "not valid JSON"),
        ([ENTRY], "not an OCR file"),
        ({"data": []}, "frame 'data'"),
        ({"-1": []}, "frame '-1'"),
        ({"1.5": []}, "frame '1.5'"),
        ({"4": [ENTRY, {**ENTRY, "points": [1, 2]}]}, "frame '4': the points of entry 2"),
        ({"4": [{"points": []}]}, "has no ID or ocr"),
    ],
)
def test_faults_name_the_file_and_frame(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"v\.json.*{message}"):
        read(tmp_path, content)


@seeded
@given(changes=st.dictionaries(st.sampled_from(list(ENTRY)), json_values, max_size=2))
def test_any_entry_is_read_or_refused(tmp_path_factory, changes):
    try:
        [[reading]] = read(tmp_path_factory.getbasetemp(), {"1": [{**ENTRY, **changes}]}).values()
    except InputError as error:
        assert "entry 1" in str(error)
        return
    assert np.isfinite(reading.box).all() and reading.box[0] <= reading.box[2]
    assert reading.track_id and reading.text == reading.text.strip()


def test_a_pickled_file_equals_the_json(tmp_path):
    entry = {"points": np.array(ENTRY["points"]), "ID": np.int64(3), "ocr": np.str_("exit")}
    np.save(tmp_path / "v.npy", collections.defaultdict(list, {2: [entry]}))
    assert ocr.read_ocr(epath.Path(tmp_path) / "v.npy") == {2: [READING]}


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    np.save(tmp_path / "v.npy", {"1": MakesFolder()})
    with pytest.raises(InputError, match=r"v\.npy.*mkdir, which is not plain data"):
        arrays.read_npy(epath.Path(tmp_path) / "v.npy")
    assert not (tmp_path / "made").exists()


@seeded
@given(readings=sightings, random=st.randoms())
def test_merging(readings, random):
    tracks = ocr.merge_tracks(readings)
    assert ocr.merge_tracks(random.sample(readings, len(readings))) == tracks
    ids = [track.best.track_id for track in tracks]
    assert sorted(ids) == sorted({one.track_id for one in readings if one.text})
    for track, track_id in zip(tracks, ids, strict=True):
        own = sorted((one for one in readings if one.track_id == track_id), key=lambda r: r.number)
        texts = [one.text for one in own if one.text]
        assert list(track.readings) == own
        assert texts.count(track.best.text) == max(map(texts.count, texts))
        assert track.best == next(one for one in own if one.text == track.best.text)


@seeded
@given(
    jitter=st.lists(st.integers(-4, 4), min_size=12, max_size=12), order=st.permutations(range(12))
)
def test_reading_order_recovers_uneven_lines(jitter, order):
    tops = [30 * (word // 4) + shift for word, shift in enumerate(jitter)]
    page = [(50 * (word % 4), tops[word], 50 * (word % 4) + 40, tops[word] + 20) for word in order]
    assert [order[index] for index in ocr.reading_order(page)] == list(range(12))


def test_a_tall_box_does_not_join_the_lines_beside_it():
    tall, second_line, first_line = (0, 0, 10, 40), (20, 34, 30, 40), (50, 24, 60, 30)
    assert ocr.reading_order([tall, second_line, first_line]) == [0, 2, 1]
