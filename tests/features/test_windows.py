"""24 frames a second, in windows of 16."""

import av
import numpy as np
import pytest
from PIL import Image

from tests.features.made_up import write_video
from videotext.features import strips, windows
from videotext.io import video

ALL = windows.Framing(16, 4, 4, 4)


def shades(frames):
    return [int(frame.rgb()[0, 0, 0]) for frame in frames]


def by_ffmpeg(path):
    with av.open(str(path)) as container:
        graph, found = av.filter.Graph(), []
        source = graph.add_buffer(template=container.streams.video[0])
        graph.link_nodes(source, graph.add("fps", "24"), graph.add("buffersink")).configure()
        for frame in [*container.decode(video=0), None]:
            graph.push(frame)
            try:
                while True:
                    found.append(int(graph.pull().to_ndarray(format="rgb24")[0, 0, 0]))
            except (BlockingIOError, EOFError):
                pass
    return found


@pytest.mark.parametrize("fps", [5, 24, 25, 30, 60])
def test_frames_are_those_of_ffmpegs_fps_filter(tmp_path, fps):
    path = write_video(tmp_path / "a.mkv", range(2 * fps), fps=fps)
    ours = shades(windows.resampled(path))
    assert len(ours) == 48 and ours == by_ffmpeg(path)


@pytest.mark.parametrize("seed", range(5))
def test_a_variable_rate_likewise(tmp_path, seed):
    gaps = np.random.default_rng(seed).choice([7, 33, 40, 250, 900], 20)
    path = write_video(tmp_path / "a.mkv", range(21), [0, *np.cumsum(gaps).tolist()])
    ours, theirs = shades(windows.resampled(path)), by_ffmpeg(path)
    # The header, which gives us the end, rounds the last frame's length up, and its packet down.
    assert ours in (theirs, [*theirs, 20])


@pytest.mark.parametrize(("frames", "steps"), [(1, 1), (15, 1), (16, 1), (31, 1), (32, 2), (50, 3)])
def test_whole_windows_and_at_least_one(tmp_path, frames, steps):
    clips = np.stack(list(windows.clips(write_video(tmp_path / "a.mkv", range(frames)), ALL)))
    assert clips[:, :, 0, 0, 0].ravel().tolist() == [min(n, frames - 1) for n in range(16 * steps)]


@pytest.mark.parametrize(("frames", "seen"), [(1, [8]), (4, [2, 6, 10, 14]), (32, [0, 0, 1, 1])])
def test_a_backbone_sees_evenly_spaced_frames(tmp_path, frames, seen):
    path = write_video(tmp_path / "a.mkv", range(16))
    (clip,) = windows.clips(path, windows.Framing(frames, 4, 4, 4))
    assert len(clip) == frames and clip[:4, 0, 0, 0].tolist() == seen


def test_frames_are_scaled_by_their_short_side_and_cut_to_the_centre(tmp_path):
    columns = np.broadcast_to(np.repeat(np.arange(0, 240, 20), 8)[None, :, None], (48, 96, 3))
    (clip,) = windows.clips(write_video(tmp_path / "a.mkv", [columns]), windows.Framing(1, 4, 4, 6))
    np.testing.assert_allclose(clip[0, :, :, 0], [[80, 100, 120, 140]] * 4, atol=2)


def test_a_thin_frame_and_a_folder_of_frames(tmp_path):
    for number in range(40):  # 30 a second
        Image.new("RGB", (4000, 1), (number, 0, 0)).save(tmp_path / f"{number}.png")
    clips = list(windows.clips(tmp_path, windows.Framing(1, 224, 224, 256)))
    assert [(clip.shape, clip[0, 0, 0, 0]) for clip in clips] == [
        ((1, 224, 224, 3), 10),
        ((1, 224, 224, 3), 30),
    ]


def test_no_more_is_decoded_than_is_kept(tmp_path, monkeypatch):
    decoded, read_frames = [], video.read_frames

    def counted(*arguments):
        for frame in read_frames(*arguments):
            decoded.append(frame.index)
            yield frame

    monkeypatch.setattr(video, "read_frames", counted)
    assert len(list(windows.clips(write_video(tmp_path / "a.mkv", range(200)), ALL, 2))) == 2
    assert max(decoded) == 32


def test_a_strip_spans_the_kept_steps(tmp_path):
    strip = np.array(strips.strip(write_video(tmp_path / "a.mkv", range(200)), steps=4))
    assert sorted(set(strip[0, :, 0])) == [4, 12, 20, 28, 36, 44, 52, 60]
