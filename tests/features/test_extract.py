"""`extract`, as a user calls it."""

import shutil
import subprocess
import sys
from concurrent import futures

import numpy as np
import pytest

from tests.features.made_up import write_bad_videos, write_model, write_video
from tests.support import ROOT, launch
from tests.test_video_playback import hdr
from tfds_builders import csmv
from videotext import api
from videotext.errors import InputError
from videotext.features import backbone_kinds, caching, extracting, windows
from videotext.io import files, video


@pytest.fixture
def model(tmp_path):
    for name, shade in (("a", 51), ("A title [b]", 102)):
        write_video(tmp_path / f"videos/{name}.mkv", [shade] * 32)
    return write_model(tmp_path / "means.onnx")


@pytest.fixture
def decoded(monkeypatch):
    """The names of the videos that have been decoded."""
    names, clips = [], windows.clips
    monkeypatch.setattr(windows, "clips", lambda p, *rest: names.append(p.stem) or clips(p, *rest))
    return names


def test_it_goes_on_where_it_stopped_and_notices_changes(tmp_path, model, decoded, monkeypatch):
    def extract():
        decoded.clear()
        assert api.extract(tmp_path / "videos", tmp_path / "out", model) == 2
        return decoded

    def save_only_once(file, array, save=np.save):
        save(file, array)
        if (tmp_path / "out/A title [b].npy").exists():
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "save", save_only_once)
        extract()
    assert [path.name for path in (tmp_path / "out").glob("*.npy*")] == ["A title [b].npy"]
    assert extract() == ["a"]
    assert extract() == []
    write_video(tmp_path / "videos/a.mkv", [255] * 48)
    assert extract() == ["a"]
    (tmp_path / "out/a.npy").unlink()
    assert extract() == ["a"]
    features = csmv.FeatureFolder(tmp_path / "out", ["a", "b"])
    np.testing.assert_allclose(features.read("a"), np.ones((3, 3)), atol=0.01)
    np.testing.assert_allclose(features.read("b"), np.full((2, 3), 0.4), atol=0.01)
    assert features.extractor == backbone_kinds.open_backbone(model).extractor
    assert str(tmp_path) not in (tmp_path / "out/extractor.json").read_text()


@pytest.mark.parametrize("change", ["added", "shortened", "rescaled", "no array"])
def test_a_file_that_it_did_not_write_stays(tmp_path, model, change):
    videos, out = tmp_path / "videos", tmp_path / "out"
    api.extract(videos / ("A title [b].mkv" if change == "added" else "a.mkv"), out, model)
    np.save(out / "a.npy", np.ones((1 if change == "shortened" else 2, 3), np.float32))
    if change == "no array":
        (out / "a.npy").write_text("notes")
    theirs = (out / "a.npy").read_bytes()
    write_video(videos / "a.mkv", [9] * 32)
    with pytest.raises(InputError, match=r"1 of 2 (.|\n)*a.npy is not as `extract` wrote it"):
        api.extract(videos, out, model)
    assert (out / "a.npy").read_bytes() == theirs and (out / "A title [b].npy").exists()


def test_its_own_files_are_known_without_their_notes(tmp_path, model, decoded):
    for _ in range(2):
        shutil.rmtree(tmp_path / "out/.sources", ignore_errors=True)
        assert api.extract(tmp_path / "videos", tmp_path / "out", model) == 2
    api.extract(tmp_path / "videos", tmp_path / "out", model)
    assert len(decoded) == 4


def test_two_runs_with_one_output_take_turns(tmp_path, model, decoded):
    with futures.ThreadPoolExecutor() as pool:
        arguments = (tmp_path / "videos", tmp_path / "out", model)
        runs = [pool.submit(extracting.extract, *arguments) for _ in range(2)]
    assert [run.result() for run in runs] == [2, 2] and len(decoded) == 2


def test_extractors_are_never_mixed(tmp_path, model):
    videos, out = tmp_path / "videos", tmp_path / "out"
    api.extract(videos / "a.mkv", out, model)
    with pytest.raises(InputError, match=r"holds features from means.onnx .* other.onnx"):
        api.extract(videos, out, write_model(tmp_path / "other.onnx", scale=2))
    (out / "extractor.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer videotext-jax"):
        api.extract(videos, out, model)
    (out / "extractor.json").unlink()
    with pytest.raises(InputError, match="their extractor is not known"):
        api.extract(videos, out, model)
    assert [path.name for path in out.glob("*.npy")] == ["a.npy"]


def test_bad_videos_are_reported_and_the_rest_finished(tmp_path, model):
    messages = write_bad_videos(tmp_path / "videos")
    write_video(tmp_path / "videos/long.mkv", [0, 0], [0, 3 * 3600 * 1000])
    write_video(tmp_path / f"videos/{'x' * 250}.mkv", [0])
    messages |= {"long": "longer than the limit"}
    words = (f"--videos={tmp_path}/videos", f"--output={tmp_path}/out", f"--backbone={model}")
    done = launch("extract", *words, check=False)
    assert done.returncode == 1 and "4 of 7 videos" in done.stderr
    assert "Traceback" not in done.stderr and "features of 1 of" in done.stderr
    for name, message in messages.items():
        assert any(f"/{name}." in line and message in line for line in done.stderr.splitlines())
    assert {path.stem for path in (tmp_path / "out").glob("*.npy")} == {
        "a",
        "A title [b]",
        "x" * 250,
    }


def test_a_url_is_no_video(tmp_path, model):
    with pytest.raises(InputError, match="is a URL"):
        api.extract("http://127.0.0.1:9/a.mp4", tmp_path / "out", model)
    assert not (tmp_path / "out").exists()


def test_the_cache_goes_by_content_and_mends_itself(tmp_path, model, decoded, monkeypatch):
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "videos/a.mkv"

    def file_of(path, limit=None):
        cache = caching.FeatureCache(backbone_kinds.open_backbone(model))
        [(_, (kept, steps))] = cache.files_of({"a": path}, limit)
        assert len(np.load(kept)) == steps
        return kept, np.load(kept)

    assert [len(file_of(path, limit)[1]) for limit in (1, 1, 9, None, 1)] == [1, 1, 2, 2, 2]
    kept, features = file_of(shutil.copy(path, tmp_path / "renamed.mkv"))
    assert decoded == ["a", "a"]
    kept.write_bytes(kept.read_bytes()[:-4])
    assert file_of(path)[0] == kept and len(decoded) == 3
    write_model(model, scale=2)
    np.testing.assert_allclose(file_of(path)[1], 2 * features)
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(model))  # a file, so nothing can be kept there
    np.testing.assert_allclose(file_of(path)[1], 2 * features)


def test_stored_features_are_kept_unless_a_player_would_adjust_their_video(
    tmp_path, model, decoded
):
    videos, out = tmp_path / "videos", tmp_path / "out"
    extractor = backbone_kinds.open_backbone(model).extractor
    (videos / "hdr.mkv").write_bytes(hdr([[0.58] * 3], 16))
    files.write_json(out / "extractor.json", extractor.to_json())
    for name, path in video.find_videos(videos).items():
        np.save(target := out / f"{name}.npy", np.zeros((1, 3), np.float32))
        note = f"{video.content_hash(path)} {extractor.digest} {target.stat().st_size}\n"
        files.write_text(out / ".sources" / name, note)
    for _ in range(2):
        api.extract(videos, out, model)
        assert decoded == ["hdr"]
    for name, level in {"a": 0, "hdr": 0.91}.items():
        np.testing.assert_allclose(np.load(out / f"{name}.npy"), level, atol=0.02)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_ten_times_the_length_takes_no_more_memory(tmp_path):
    code = """
import re, sys
from videotext import api
api.extract(*sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    model, peaks_kb = write_model(tmp_path / "m.onnx", shape=(1, 3, 16, 224, 224)), []
    for seconds in (6, 60):  # held at once, the longer's frames would take 1 GB
        frames = (np.full((360, 640, 3), n % 256, np.uint8) for n in range(24 * seconds))
        path = write_video(tmp_path / f"{seconds}.mp4", frames)
        words = [sys.executable, "-c", code, path, tmp_path / "out", model]
        peaks_kb.append(int(subprocess.check_output(words, cwd=ROOT)))
    print("peak memory, kB:", peaks_kb)
    assert len(np.load(tmp_path / "out/60.npy")) == 90
    assert peaks_kb[1] < 1.2 * peaks_kb[0]
