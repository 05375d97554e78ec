import contextlib
import dataclasses
import io
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow_datasets as tfds
from etils import epath
from PIL import Image

import tfds_builders
from tfds_builders import m4_vitevqa
from tfds_builders.m4_vitevqa.source import release
from tfds_builders.m4_vitevqa.storage import assembly, encoding, staging
from videotext.errors import InputError
from videotext.io import files, video

NAME = "m4_vitevqa/task1split1"
WIDTH = 8


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine")
    m4_vitevqa.write_demo(folder, videos=6, appearance_width=WIDTH)
    return folder


@pytest.fixture(scope="module")
def reference(pristine, tmp_path_factory):
    return m4_vitevqa.load(NAME, pristine, tmp_path_factory.mktemp("reference"))


@pytest.fixture(autouse=True)
def six_videos_are_the_whole_set(monkeypatch):
    monkeypatch.setitem(release.QUESTIONS, "task1split1", 36)


@pytest.fixture
def source(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "source")


@pytest.fixture
def assembled(monkeypatch):
    """The ids of the videos that this process has decoded."""
    ids, assemble = [], assembly.assemble

    def spy(found, *args):
        ids.append(found.video_id)
        return assemble(found, *args)

    monkeypatch.setattr(assembly, "assemble", spy)
    return ids


def load(source, **options):
    return m4_vitevqa.load(NAME, source, source.parent / "data", **options)


def records(data):
    return [encoding.encode(data.video(video_id)) for video_id in data.video_ids]


def set_ocr(source, video_id, frames):
    """`frames` has (track, text, box) lists. A feature row is filled with 1000 * frame + row."""
    document = {}
    for number, entries in frames.items():
        document[number] = [
            {"ID": track, "ocr": text, "points": [x0, y0, x1, y0, x1, y1, x0, y1]}
            for track, text, (x0, y0, x1, y1) in entries
        ]
        rows = np.repeat(1000.0 * number + np.arange(len(entries))[:, None], WIDTH, axis=1)
        np.save(source / "Feature" / "OCR_FRCN" / video_id / f"{number}.npy", rows)
    (source / "OCR" / f"{video_id}.json").write_text(json.dumps(document))


@pytest.mark.parametrize("first", [0, 1])
def test_a_record_worked_out_by_hand(source, first):
    top, low, wide = (96, 0, 144, 36), (0, 72, 48, 108), (-9, 72, 96, 144)
    frames = {
        0: [(5, "5ale", low)],
        3: [(7, "", low), (9, "now", top), (5, "sale", low)],
        6: [(5, "sa1e", wide), (9, "now", top)],
        11: [(5, "sale", (48, 72, 96, 108))],
    }
    set_ocr(source, "00000", {frame + first: entries for frame, entries in frames.items()})
    data = load(source)
    one = data.video("00000")
    tracks, middle = one.tracks, one.middle
    assert (one.width, one.height, one.frame_count) == (192, 144, 12)
    assert (tracks.texts, tracks.ids) == (("now", "sale"), ("9", "5"))
    assert data.track_texts("00000") == tracks.texts
    assert (tracks.appearance[:, 0] - 1000 * first).tolist() == [3001, 3002]
    assert tracks.first_boxes.tolist() == [[0.5, 0, 0.75, 0.25], [0, 0.5, 0.25, 0.75]]
    assert tracks.last_boxes[1].tolist() == [0.25, 0.5, 0.5, 0.75]
    assert (tracks.first_frames.tolist(), tracks.last_frames.tolist()) == ([3, 0], [6, 11])
    assert tracks.largest_areas.tolist() == [0.0625, 0.25]
    assert tracks.frame_counts.tolist() == [2, 4]
    assert (middle.frame, middle.texts) == (6, ("now", "sa1e"))
    assert data.middle_texts("00000") == middle.texts
    assert (middle.appearance[:, 0] - 1000 * first).tolist() == [6001, 6000]
    [preview] = one.previews
    assert (preview.frame, preview.ids) == (3, ("9", "5"))
    assert Image.open(io.BytesIO(preview.jpeg)).size == (192, 144)
    decoded = list(video.read_frames(source / "Video" / "00000.mp4"))
    np.testing.assert_array_equal(one.frames, [decoded[i].rgb((224, 224)) for i in (2, 6, 10)])
    objects = np.load(source / "Feature/OBJ/00000/7.npy", allow_pickle=True).item()
    np.testing.assert_array_equal(one.objects.features, objects["features"])
    assert one.objects.boxes[0].tolist() == [0, 0, 1, 1]
    np.testing.assert_array_equal(one.clips, np.load(source / "Feature/S3D/00000.npy"))


def test_the_set_describes_itself(pristine, reference):
    assert (reference.name, reference.splits) == (NAME, ("train", "validation", "test"))
    assert (reference.appearance_width, reference.appearance_extractor) == (WIDTH, "demo-pixels-1")
    assert reference.has_objects and reference.has_clips and not reference.has_fasttext
    train = m4_vitevqa.read_questions(pristine / "Annotations" / "ViteVQA_0.0.2_t1s1train.json")
    assert reference.questions("train") == train
    with pytest.raises(InputError, match="no video 'absent'"):
        reference.video("absent")
    with pytest.raises(InputError, match="Choose one of"):
        reference.questions("extra")
    with ThreadPoolExecutor(4) as pool:
        ids = reference.video_ids * 20
        assert tuple(one.video_id for one in pool.map(reference.video, ids)) == ids


def test_a_subset_says_so_and_never_becomes_the_default(source, monkeypatch):
    monkeypatch.setitem(release.QUESTIONS, "task1split1", 40)
    assert load(source).subset == load(source).subset == "a subset, with 36 of 40 questions"
    with pytest.raises(InputError, match="is not prepared"):
        m4_vitevqa.load(NAME, data_dir=source.parent / "data")


def test_no_text_and_too_much_text_also_through_tfds(source, caplog):
    caplog.set_level("INFO", "tfds_builders")
    (source / "OCR" / "00001.json").write_text("{}")
    shutil.rmtree(source / "Feature" / "OCR_FRCN" / "00001")
    cells = [
        (n, f"w{n}", (n % 16 * 12, n // 16 * 9, n % 16 * 12 + 9, n // 16 * 9 + 7))
        for n in range(250)
    ]
    set_ocr(source, "00002", {7: cells[::-1]})
    data = load(source)
    assert "hold no text:\n  00001" in caplog.text
    silent, crowded = data.video("00001"), data.video("00002")
    assert silent.tracks.appearance.shape == silent.middle.appearance.shape == (0, WIDTH)
    assert (silent.tracks.first_boxes.shape, len(silent.previews)) == ((0, 4), 1)
    assert crowded.tracks.texts == crowded.middle.texts == tuple(f"w{n}" for n in range(250))

    folder = tfds_builders.prepare(NAME, source, source.parent / "data").videos_path
    examples = list(tfds.builder_from_directory(folder).as_data_source("videos"))
    assert len(examples) == 6
    for example in examples:
        ours = data.video(example["video_id"].decode())
        np.testing.assert_array_equal(example["tracks"]["appearance"], ours.tracks.appearance)
        np.testing.assert_array_equal(example["frames"], ours.frames)
        assert [text.decode() for text in example["tracks"]["texts"]] == list(ours.tracks.texts)


def test_all_faulty_files_are_listed_and_finished_videos_kept(pristine, source, assembled):
    missing = ["Video/00000.mp4", "OCR/00001.json", "Feature/S3D/00001.npy"]
    cut = ["Video/00002.mp4", "OCR/00000.json", "Feature/OBJ/00002/7.npy"]
    replaced = {
        "Feature/OCR_FRCN/00002/7.npy": np.zeros((40, WIDTH)),
        "Feature/S3D/00002.npy": np.full((2, WIDTH), np.nan),
        "Feature/S3D/00003.npy": np.zeros((2, WIDTH + 1)),
    }
    for name in missing:
        (source / name).unlink()
    for name in cut:
        (source / name).write_bytes((source / name).read_bytes()[:200])
    for name, array in replaced.items():
        np.save(source / name, array)
    with pytest.raises(InputError, match=r"faulty files \(9\)") as error:
        load(source)
    for name in [*missing, *cut, *replaced]:
        assert name in str(error.value)
    with pytest.raises(InputError, match=r"is not prepared.*--source"):
        m4_vitevqa.load(NAME, data_dir=source.parent / "data")
    assert not list((source.parent / "data").rglob("dataset_info.json"))

    for name in [*missing, *cut, *replaced]:
        shutil.copy2(pristine / name, source / name)
    assembled.clear()
    assert len(load(source).video_ids) == 6
    assert assembled == ["00000", "00001", "00002", "00003"]
    assert not list((source.parent / "data").rglob("*.record"))


def test_a_second_source_keeps_its_finished_videos(pristine, source, assembled):
    data_dir = source.parent / "data"
    tfds_builders.prepare(NAME, pristine, data_dir)
    (source / "OCR" / "00002.json").write_text("cut sho")
    with pytest.raises(InputError, match=r"00002\.json"):
        load(source)
    shutil.copy(pristine / "OCR" / "00002.json", source / "OCR")
    assembled.clear()
    load(source)
    assert assembled == ["00002"]
    assert not list(data_dir.rglob("*.record"))


def test_two_sources_at_once_take_turns_to_stage(pristine, source, monkeypatch):
    data_dir, stage, met = source.parent / "data", staging.stage, []
    tfds_builders.prepare(NAME, pristine, data_dir)
    other = shutil.copytree(source, source.with_name("other"))
    for folder in (source, other):
        np.save(folder / "Feature/S3D/00004.npy", np.full((2, WIDTH), len(folder.name), "f4"))
    both_inside = threading.Barrier(2, timeout=1)

    def spy(*args):
        with contextlib.suppress(threading.BrokenBarrierError):
            met.append(both_inside.wait())
        return stage(*args)

    monkeypatch.setattr(staging, "stage", spy)
    with ThreadPoolExecutor(2) as pool:
        assert [one.video("00004").clips.max() for one in pool.map(load, (source, other))] == [6, 5]
    assert not met


def test_missing_features_are_listed_even_where_unused(source):
    (source / "OCR" / "00000.json").unlink()
    shutil.rmtree(source / "Feature/OCR_FRCN/00000")
    set_ocr(source, "00001", {frame: [(1, "same", (0, 0, 9, 9))] for frame in (1, 2)})
    (source / "Feature/OCR_FRCN/00001/2.npy").unlink()
    with pytest.raises(InputError, match=r"faulty files \(3\)") as error:
        load(source)
    for name in ("OCR/00000.json", "OCR_FRCN/00000/", "OCR_FRCN/00001/2.npy"):
        assert f"{name} is missing" in str(error.value)


def annotate_sizes(source, video_id, *sizes):
    for path in (source / "Annotations").iterdir():
        document = json.loads(path.read_text())
        rows = (row for row in document["data"] if row["video_id"] == video_id)
        for row, size in zip(rows, itertools.cycle(sizes)):
            row["video_width"], row["video_height"] = size
        path.write_text(json.dumps(document))


def test_boxes_are_pixels_of_the_annotated_size(source):
    inside = [(n, "in", (192, 144, 384, 288)) for n in range(19)]
    set_ocr(source, "00000", {7: [*inside, (19, "out", (400, 200, 420, 288))]})
    with pytest.raises(InputError, match=r"outside the frame.*video_height:\n  00000"):
        load(source)
    annotate_sizes(source, "00000", (384, 288))
    annotate_sizes(source, "00001", (144, 192))
    annotate_sizes(source, "00002", (192, 144), (384, 288))
    with pytest.raises(InputError, match=r"(?s)\(2\).*00001\.mp4 is 192 x 144.*00002\.mp4 give"):
        load(source)
    annotate_sizes(source, "00001", (None, None))
    annotate_sizes(source, "00002", (192, 144))
    assert load(source).video("00000").tracks.first_boxes[0].tolist() == [0.5, 0.5, 1, 1]


def test_boxes_outside_the_video_are_refused_where_no_size_is_given(source):
    annotate_sizes(source, "00000", (None, None))
    set_ocr(source, "00000", {7: [(1, "in", (0, 0, 20, 9)), (2, "out", (200, 0, 220, 9))]})
    with pytest.raises(InputError, match="outside the frame"):
        load(source)


def test_ocr_of_a_longer_video_is_refused(source):
    set_ocr(source, "00000", {90: [(1, "late", (0, 0, 9, 9))]})
    with pytest.raises(InputError, match=r"00000\.json goes on to frame 90.*only 12 frames"):
        load(source)


def test_a_folder_with_no_videos_or_two_of_one(source):
    shutil.copytree(source / "Video", source / "Videos old")
    with pytest.raises(InputError, match=r"Video/00000\.mp4 and .*Videos old/00000\.mp4"):
        load(source)
    with pytest.raises(InputError, match=r"none of the 6 videos.*task1split1_annotations"):
        load(source / "Annotations")


def test_the_fingerprint_follows_content_not_place(source, reference, assembled):
    (source / "OCR").rename(source / "Feature" / "ocr_results")
    (source / "Feature" / "ocr_results" / "._00000.json").write_bytes(b"\0\5")
    assert load(source).fingerprint == reference.fingerprint
    assembled.clear()
    assert load(source.rename(source.with_name("moved"))).fingerprint == reference.fingerprint
    assert assembled == []
    np.save(source.with_name("moved") / "Feature/S3D/00004.npy", np.ones((2, WIDTH), np.float32))
    edited = load(source.with_name("moved"))
    assert edited.fingerprint != reference.fingerprint
    assert edited.video("00004").clips.min() == 1


def test_frame_folders_pickled_ocr_and_no_optional_features(source, reference):
    for path in list((source / "Video").iterdir()):
        folder = source / "Video" / "frames" / path.stem
        folder.mkdir(parents=True)
        for frame in video.read_frames(path):
            Image.fromarray(frame.rgb()).save(folder / f"{frame.index + 1}.jpg", quality=95)
        path.unlink()
    for path in list((source / "OCR").iterdir()):
        np.save(path.with_suffix(".npy"), json.loads(path.read_text()))
        path.unlink()
    shutil.rmtree(source / "Feature" / "OBJ")
    shutil.rmtree(source / "Feature" / "S3D")
    data = load(source)
    ours, theirs = data.video("00003"), reference.video("00003")
    assert data.object_width == data.clip_width == 0
    assert ours.objects is None and ours.clips is None
    np.testing.assert_equal(dataclasses.asdict(ours.tracks), dataclasses.asdict(theirs.tracks))
    assert np.abs(ours.frames.astype(int) - theirs.frames).mean() < 2


def test_a_custom_set_with_any_container(source):
    shutil.rmtree(source / "Annotations")
    (source / "train.json").write_text('[{"questionId": 1, "question": "q", "video": "00000.gif"}]')
    set_ocr(source, "00000", {12: [(1, "end", (0, 0, 9, 9))]})
    path = source / "Video" / "00000.mp4"
    first, *rest = (Image.fromarray(frame.rgb()) for frame in video.read_frames(path))
    first.save(path.with_suffix(".gif"), save_all=True, append_images=rest, duration=100)
    path.unlink()
    data = m4_vitevqa.load("m4_vitevqa/custom", source, source.parent / "data")
    assert (data.splits, data.video_ids) == (("train",), ("00000",))
    assert data.questions("train") == [m4_vitevqa.Question("1", "00000", "q")]


def test_a_remote_source_is_read_only_through_epath(source, reference, monkeypatch):
    monkeypatch.setattr(files, "is_remote", lambda path: os.fspath(path).startswith(str(source)))
    assert records(load(source)) == records(reference)


def test_damaged_or_newer_prepared_data(source):
    folder = tfds_builders.prepare(NAME, source, source.parent / "data").videos_path
    [shard] = folder.glob("*.array_record*")
    shard.write_bytes(shard.read_bytes()[:1000])
    with pytest.raises(InputError, match="prepare it again"):
        load(source).video("00000")
    files.write_json(folder / "index.json", {"format": 99})
    with pytest.raises(InputError, match="newer videotext-jax"):
        load(source)


@pytest.mark.slow
def test_workers_from_an_unguarded_script_with_jax_running(source, reference, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, tfds_builders\n"
        "assert not {'jax', 'tensorflow'} & set(sys.modules)\n"
        "import jax.numpy; jax.numpy.ones(2).sum(); print('ran')\n"
        f"tfds_builders.prepare({NAME!r}, sys.argv[1], sys.argv[2], workers=2)\n"
        "assert 'tensorflow' not in sys.modules\n"
    )
    command = [sys.executable, script, source, tmp_path / "data"]
    environment = {**os.environ, "PYTHONPATH": str(epath.Path(tfds_builders.__file__).parents[1])}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, "ran\n"), result.stderr
    assert "fork" not in result.stderr
    assert records(load(source)) == records(reference)


@pytest.mark.slow
def test_beam_gives_the_same_records_and_faults(pristine, source, reference):
    pytest.importorskip("apache_beam")
    (source / "OCR" / "00001.json").unlink()
    with pytest.raises(InputError, match=r"OCR/00001\.json is missing"):
        tfds_builders.prepare(NAME, source, source.parent / "data", beam_options=[])
    shutil.copy(pristine / "OCR" / "00001.json", source / "OCR")
    options = ["--runner=FnApiRunner", "--direct_num_workers=2"]
    tfds_builders.prepare(NAME, source, source.parent / "data", beam_options=options)
    assert records(load(source)) == records(reference)
    assert load(source).fingerprint == reference.fingerprint


@pytest.mark.slow
def test_a_killed_run_goes_on(tmp_path, assembled):
    source, data_dir = tmp_path / "source", tmp_path / "data"
    m4_vitevqa.write_demo(source, videos=60, appearance_width=WIDTH)
    code = f"import sys, tfds_builders; tfds_builders.prepare({NAME!r}, *sys.argv[1:], workers=1)"
    with subprocess.Popen([sys.executable, "-c", code, source, data_dir]) as process:
        while len(list(data_dir.rglob("*-clips.json"))) < 10 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    tfds_builders.prepare(NAME, source, data_dir, workers=1)
    assert 0 < len(assembled) <= 50
    assert records(load(source)) == records(m4_vitevqa.load(NAME, source, tmp_path / "whole"))


@pytest.mark.slow
def test_tensorflow_reads_questions_and_videos(source, tmp_path):
    pytest.importorskip("tensorflow")
    (source / "OCR" / "00001.json").write_text("{}")
    options = {"download_config": tfds.download.DownloadConfig(manual_dir=source)}
    questions = tfds.load(
        NAME, split="test", data_dir=tmp_path / "data", download_and_prepare_kwargs=options
    )
    data = m4_vitevqa.load(NAME, data_dir=tmp_path / "data")
    asked = [example["question"].decode() for example in questions.as_numpy_iterator()]
    assert asked == [one.question for one in data.questions("test")]
    data.write_tfrecords(tmp_path / "tfrecords")
    videos = tfds.builder_from_directory(tmp_path / "tfrecords").as_dataset("videos")
    for video_id, example in zip(data.video_ids, videos.as_numpy_iterator(), strict=True):
        ours = data.video(video_id)
        np.testing.assert_array_equal(example["tracks"]["appearance"], ours.tracks.appearance)
        assert example["previews"]["jpegs"][0] == ours.previews[0].jpeg


def test_fasttext_is_added_without_decoding_again(source, assembled, tmp_path):
    set_ocr(source, "00000", {7: [(1, "Big", (0, 0, 9, 9)), (2, "odd", (20, 0, 29, 9))]})
    plain = load(source)
    assembled.clear()
    (tmp_path / "words.vec").write_text("2 3\nbig 1 2 3 \nsmall 4 5 6 \n")
    data = m4_vitevqa.load(NAME, data_dir=tmp_path / "data", fasttext=tmp_path / "words.vec")
    assert assembled == []
    assert data.fasttext_width == 3
    assert data.fingerprint != plain.fingerprint
    assert data.video("00000").tracks.fasttext.tolist() == [[1, 2, 3], [0, 0, 0]]
    assert data.video("00000").middle.fasttext.tolist() == [[1, 2, 3], [0, 0, 0]]
    assert load(source).video("00000").tracks.fasttext is None
    with pytest.raises(InputError, match="no fastText file"):
        load(source, fasttext=tmp_path / "absent.bin")


def test_a_second_source_and_its_fasttext_file_may_both_be_gone(pristine, source, assembled):
    words = source.with_name("words.vec")
    with pytest.raises(InputError, match="no fastText file"):
        load(source, fasttext=words)
    assert assembled == []
    tfds_builders.prepare(NAME, pristine, source.parent / "data")
    set_ocr(source, "00000", {7: [(1, "big", (0, 0, 9, 9))]})
    for vector in ("1 2", "3 4 "):
        words.write_text(f"1 2\nbig {vector}\n")
        fingerprint = load(source, fasttext=words).fingerprint
    words.unlink()
    assert load(source, fasttext=words).fingerprint == fingerprint
    shutil.rmtree(source)
    data = load(source, fasttext=words)
    assert data.fingerprint == fingerprint
    assert data.video("00000").tracks.fasttext.tolist() == [[3, 4]]
