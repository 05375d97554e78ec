"""`extract`, as a user calls it."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.features.made_up import write_bad_videos, write_model, write_video
from tests.support import ROOT, launch
from tests.test_video_playback import hdr
from tfds_builders import csmv
from videotext import api
from videotext.errors import InputError
from videotext.features import backbone_kinds, caching, windows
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
    (tmp_path / "out/a.npy").write_bytes(b"cut")
    assert extract() == ["a"]
    features = csmv.FeatureFolder(tmp_path / "out", ["a", "b"])
    np.testing.assert_allclose(features.read("a"), np.ones((3, 3)), atol=0.01)
    np.testing.assert_allclose(features.read("b"), np.full((2, 3), 0.4), atol=0.01)
    assert features.extractor == backbone_kinds.open_backbone(model).extractor
    assert str(tmp_path) not in (tmp_path / "out/extractor.json").read_text()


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
    messages |= {"long": "longer than the limit", "x" * 250: "too long a name"}
    words = (f"--videos={tmp_path}/videos", f"--output={tmp_path}/out", f"--backbone={model}")
    done = launch("extract", *words, check=False)
    assert done.returncode == 1 and "5 of 7 videos" in done.stderr
    assert "Traceback" not in done.stderr and "Done with 1 of" in done.stderr
    for name, message in messages.items():
        assert any(f"/{name}." in line and message in line for line in done.stderr.splitlines())
    assert {path.stem for path in (tmp_path / "out").glob("*.npy")} == {"a", "A title [b]"}


def test_a_url_is_no_video(tmp_path, model):
    with pytest.raises(InputError, match="is a URL"):
        api.extract("http://127.0.0.1:9/a.mp4", tmp_path / "out", model)
    assert not (tmp_path / "out").exists()


def test_the_cache_goes_by_content_and_mends_itself(tmp_path, model, decoded, monkeypatch):
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    cache, path = (
        caching.FeatureCache(backbone_kinds.open_backbone(model)),
        tmp_path / "videos/a.mkv",
    )
    assert [cache.file_of(path, limit)[1] for limit in (1, 1, 9, None, 1)] == [1, 1, 2, 2, 2]
    kept, _ = cache.file_of(shutil.copy(path, tmp_path / "renamed.mkv"))
    assert decoded == ["a", "a"] and video.content_hash(path) in kept.name
    kept.write_bytes(kept.read_bytes()[:-4])
    assert cache.file_of(path) == (kept, 2) and len(decoded) == 3
    other = caching.FeatureCache(backbone_kinds.open_backbone(write_model(model, scale=2)))
    np.testing.assert_allclose(np.load(other.file_of(path)[0]), 2 * np.load(kept))
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(model))  # a file, so nothing can be kept there
    assert not files.cache_dir("features").exists()
    assert caching.FeatureCache(backbone_kinds.open_backbone(model)).file_of(path)[1] == 2


def test_earlier_features_are_kept_unless_the_video_now_looks_different(
    tmp_path, model, decoded, monkeypatch
):
    monkeypatch.setenv("VIDEOTEXT_CACHE", str(tmp_path / "cache"))
    videos, out, backbone = (
        tmp_path / "videos",
        tmp_path / "out",
        backbone_kinds.open_backbone(model),
    )
    (videos / "hdr.mkv").write_bytes(hdr([[0.58] * 3], 16))
    # Wrong features, in the files that the first release kept them in.
    cache = files.cache_dir(f"features/1/{backbone.extractor.digest}")
    files.write_json(out / "extractor.json", backbone.extractor.to_json())
    (out / ".sources").mkdir()
    for name, path in (found := video.find_videos(videos)).items():
        content = video.content_hash(path)
        for target in (cache / f"{content}.first-1.npy", out / f"{name}.npy"):
            np.save(target, np.zeros((1, 3), np.float32))
        note = f"{content} {backbone.extractor.digest} {target.stat().st_size}\n"
        (out / ".sources" / name).write_text(note)
    for _ in range(2):
        api.extract(videos, out, model)
        cached = dict(caching.FeatureCache(backbone).files_of(found, 1))
        assert decoded == ["hdr", "hdr"]
        monkeypatch.setattr(video, "is_adjusted", None)  # each video is asked only once
    for name, level in {"a": 0, "hdr": 0.91}.items():
        for path in (out / f"{name}.npy", cached[name][0]):
            np.testing.assert_allclose(np.load(path), level, atol=0.02)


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
