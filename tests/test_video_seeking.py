"""A frame that is jumped to equals the one that decoding from the start gives."""

import random

import pytest

from tests.test_video import write
from tests.test_video_playback import MOVING, encode, resizing, saved
from videotext.errors import InputError
from videotext.io import video


def described(frame):
    return frame.index, frame.time_s, frame.width, frame.height, frame.rgb().tobytes()


def assert_equals_playing(path):
    frames = list(video.read_frames(path))
    rng = random.Random(0)
    choices = [-1, 99, *(round(one.time_s + late, 3) for one in frames for late in (0, 0.02))]
    for times in ([-1, 99], *(rng.sample(choices, count) for count in (1, 1, 2, 5, 30))):
        found = list(video.frames_at(path, times))
        assert [time_s for time_s, _ in found] == sorted(set(times))
        for time_s, frame in found:
            shown = [frames[0], *(one for one in frames if one.time_s <= time_s + 0.0005)][-1]
            assert described(frame) == described(shown)


@pytest.mark.parametrize(
    ("form", "codec", "settings"),
    [
        ("mp4", "libx264", {}),
        ("mp4", "libx264", {"turn": 90, "sample_aspect_ratio": 2}),
        ("mp4", "libx264", {"start": -7}),  # trimmed: its first pictures are not shown
        ("mov", "libx265", {}),
        ("matroska", "libx264", {"start": 500}),
        ("webm", "libvpx-vp9", {}),
    ],
)
def test_usual_files_are_not_decoded_from_their_start(tmp_path, monkeypatch, form, codec, settings):
    path = saved(tmp_path / "a.mp4", encode(MOVING, form, codec, gop_size=12, **settings))
    assert_equals_playing(path)
    *_, last = video.read_frames(path)
    monkeypatch.delattr(video, "read_frames")
    [(_, found)] = video.frames_at(path, [last.time_s])
    assert described(found) == described(last)


@pytest.mark.parametrize(("form", "codec"), [("mpegts", "libx264"), ("avi", "mpeg4")])
def test_other_files_give_their_frames_too(tmp_path, form, codec):
    assert_equals_playing(saved(tmp_path / "a.mp4", encode(MOVING, form, codec, gop_size=12)))


def test_a_variable_rate_and_a_changing_size(tmp_path):
    write(path := tmp_path / "a.mp4", [500 + index**2 * 3 for index in range(20)])
    assert_equals_playing(path)
    assert_equals_playing(saved(tmp_path / "b.mp4", resizing([(64, 48), (48, 64)])))


def test_the_missing_end_of_a_cut_file_is_not_passed_over(tmp_path):
    content = encode(MOVING, "matroska", gop_size=12)
    path = saved(tmp_path / "a.mkv", content[: len(content) // 2])
    with pytest.raises(InputError, match="cut short"):
        list(video.frames_at(path, [2.3]))


def test_real_clips(shared):
    for path in sorted((shared / "data/clips").glob("*.mp4"))[:2]:
        frame = next(one for one in video.read_frames(path) if one.time_s > 1.5)
        [(_, found)] = video.frames_at(path, [frame.time_s])
        assert described(found) == described(frame)
