"""The demo's files, laid out as TEA's and ViTXT-GQA's loaders read theirs; and transcripts."""

import dataclasses
import json
import random
import shutil
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import tfds_builders
from benchmarks import text_videos
from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa.source import alignment, ocr
from tfds_builders.m4_vitevqa.storage import transcripts
from videotext.errors import InputError
from videotext.io import video

NAME = "m4_vitevqa/task1split1"
IDS = [f"{number:05d}" for number in range(6)]


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine")
    m4_vitevqa.write_demo(folder, videos=len(IDS), appearance_width=8)
    with mock.patch.object(text_videos, "FPS", 30):  # the release's rate, which is not the demo's
        for key in IDS:
            text_videos.render(folder / "Video" / f"{key}.mp4", [], 0.4, (192, 144))
    return folder


@pytest.fixture
def source(pristine, tmp_path):
    shutil.copytree(pristine / "Annotations", tmp_path / "source" / "Annotations")
    return tmp_path / "source"


def load(source):
    return m4_vitevqa.load(NAME, source, source.parent / "data")


def write_frames(pristine, folder, every=1):
    for key in IDS:
        (folder / key).mkdir(parents=True)
        frames = list(video.read_frames(pristine / "Video" / f"{key}.mp4"))[::every]
        for number, frame in enumerate(frames, start=1):
            Image.fromarray(frame.rgb()).save(folder / key / f"{number}.jpg")


def write_for_each(folder, name, content):
    for key in IDS:
        (folder / key).mkdir(parents=True)
        np.save(folder / key / name, content)


def write_sampled_ocr(folder, last="c"):
    """Four frames at 10 a second, for a video of twelve at 30."""
    folder.mkdir(parents=True)
    points = [0, 0, 96, 0, 96, 36, 0, 36]
    shown = {"1": [], "2": ["a"], "3": ["b"], "4": [last]}
    document = {n: [{"points": points, "ID": t, "ocr": t} for t in shown[n]] for n in shown}
    for key in IDS:
        np.save(folder / f"{key}.npy", document)


def test_teas_layout(pristine, source):
    write_frames(pristine, source / "img_dir")
    shutil.copytree(pristine / "OCR", source / "video_ocr")
    write_for_each(source / "obj_dir", "7.npy", {"objects_id": [1], "boxes": np.ones((1, 4))})
    for key in IDS:
        (source / "hier_ocr" / key).mkdir(parents=True)
        (source / "hier_ocr" / key / "1.jsonl").write_text('{"line_bbox": []}')
    data, whole = load(source), m4_vitevqa.load(NAME, pristine, source.parent / "whole")
    assert (data.appearance_width, data.object_width, data.frame_side) == (0, 0, 224)
    for key in IDS:
        ours, theirs = data.video(key).tracks, whole.video(key).tracks
        expected = dataclasses.replace(theirs, appearance=theirs.appearance[:, :0])
        np.testing.assert_equal(vars(ours), vars(expected))
        assert data.transcript(key) == whole.transcript(key)


@pytest.mark.parametrize(
    ("pictures", "frames"),
    [
        ("", [1, 2, 3]),
        ("fps10_frames", [1, 2, 3]),
        ("frames", [1, 2, 3]),
        ("raw_frames", [3, 6, 9]),
        ("raw_video", [3, 6, 9]),
    ],
)
def test_vitxt_gqas_layout(pristine, source, pictures, frames):
    write_sampled_ocr(source / "fps10_ocr_detection" / "train")
    write_sampled_ocr(source / "fps10_ocr_detection_ClipOCR" / "train", last="other")
    write_for_each(source / "fps10_video_vit_feat", "1.npy", np.ones((1, 4)))
    (source / "ground_annotation").mkdir()
    (source / "ground_annotation" / "qa_sub_t1s1val.json").write_text("[]")
    if pictures == "raw_video":
        shutil.copytree(pristine / "Video", source / pictures)
    elif pictures:
        write_frames(pristine, source / pictures, every=3 // frames[0])
    data = load(source)
    one = data.video(IDS[0])
    assert (one.tracks.texts, one.tracks.first_frames.tolist()) == (("a", "b", "c"), frames)
    assert (one.middle.texts, one.tracks.first_boxes[0].tolist()) == (("b",), [0, 0, 0.5, 0.25])
    assert [line[0].frames[0] for line in data.transcript(IDS[0])] == frames
    assert [preview.frame for preview in one.previews] == (frames if pictures else [])
    assert data.frame_side == (224 if pictures else 0)


def test_sampled_ocr_that_does_not_say_so_is_refused(pristine, source):
    shutil.copytree(pristine / "Video", source / "Video")
    write_sampled_ocr(source / "OCR")
    with pytest.raises(InputError, match=r"6 of 6 videos ends well before.*put fps10 in"):
        load(source)
    (source / "OCR").rename(source / "OCR_10fps")
    assert load(source).video(IDS[0]).tracks.last_frames.tolist() == [3, 6, 9]
    (source / "OCR_10fps").rename(source / "OCR_fps30")
    assert load(source).video(IDS[0]).tracks.last_frames.tolist() == [1, 2, 3]
    (source / "OCR_fps30").rename(source / "OCR")
    for key in IDS[1:]:
        shutil.copy(pristine / "OCR" / f"{key}.json", source / "OCR")
    with pytest.raises(InputError, match=rf"1 of 6 videos(.|\n)*OCR_every_frame.\n  {IDS[0]}"):
        load(source)
    (source / "OCR").rename(source / "OCR_every_frame")
    assert load(source).video(IDS[0]).tracks.last_frames.tolist() == [1, 2, 3]
    (source / "OCR_every_frame").rename(source / "OCR_fps20")
    for key in IDS[1:]:
        (source / "OCR_fps20" / f"{key}.json").unlink()
    with pytest.raises(InputError, match="6 of 6 videos"):
        load(source)


def test_a_users_questions_may_be_a_table(pristine, tmp_path):
    source = tmp_path / "source"
    for folder in ("Video", "OCR"):
        shutil.copytree(pristine / folder, source / folder)
    (source / "questions.csv").write_text("video_id,question,answer\n00001,What price?,4.90\n")
    (source / "~$questions.xlsx").write_bytes(b"")
    data = m4_vitevqa.load("m4_vitevqa/custom", source, tmp_path / "data")
    assert data.questions(*data.splits) == [
        m4_vitevqa.Question("1", "00001", "What price?", ("4.90",))
    ]


def test_rates_in_names():
    names = ("fps10_ocr", "OCR-FPS-5", "ocr_2fps", "OCR", "ocr_29.97fps", "fps1080", "maxfps3")
    assert [alignment.rate_named_in([name, "train"]) for name in names] == [10, 5, 2, 0, 0, 0, 0]


def track(text, first, last, left, top):
    box = (left, top, left + 8, top + 8)
    return ocr.Track(tuple(ocr.Reading(frame, 0, text, text, box) for frame in (first, last)))


def test_a_line_that_changes_comes_again_and_a_logo_does_not():
    tracks = [track("$6", 5, 9, 10, 50), track("price", 0, 9, 0, 50), track("$5", 0, 4, 10, 50)]
    lines = transcripts.of_tracks([*tracks, track("logo", 0, 9, 90, 0)])
    said = [" ".join(word.text for word in line) for line in lines]
    assert said == ["logo", "price $5", "price $6"]


@pytest.mark.parametrize("seed", range(5))
def test_every_track_is_read_and_before_any_that_begins_after_its_end(seed):
    rng = random.Random(seed)
    tracks = [
        track(str(n), *sorted(rng.choices(range(40), k=2)), rng.randrange(99), rng.randrange(99))
        for n in range(250)
    ]
    lines = transcripts.of_tracks(tracks)
    assert {word.text for line in lines for word in line} == set(map(str, range(250)))
    begun = 0
    for line in lines:
        begun = max(begun, *(word.frames[0] for word in line))
        assert all(word.frames[1] >= begun for word in line)


def test_transcripts_hold_every_track_and_data_without_them_has_its_tracks(pristine, tmp_path):
    source = shutil.copytree(pristine, tmp_path / "source")
    shutil.rmtree(source / "Feature")
    crowd = [{"points": [n % 16 * 12, n // 16 * 9] * 4, "ID": n, "ocr": n} for n in range(250)]
    (source / "OCR" / f"{IDS[0]}.json").write_text(json.dumps({"12": crowd[::-1]}))

    def words(key):
        return [word.text for line in load(source).transcript(key) for word in line]

    usual = words(IDS[1])
    assert words(IDS[0]) == list(map(str, range(250)))
    (
        tfds_builders.prepare(NAME, source, tmp_path / "data").videos_path / "transcripts.json"
    ).unlink()
    assert (words(IDS[0]), words(IDS[1])) == (list(map(str, range(250))), usual)
