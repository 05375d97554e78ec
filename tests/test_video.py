import hashlib
import http.server
import subprocess
import sys
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from videotext.errors import InputError
from videotext.io import video
from videotext.io.video import frames as limits

CODECS = {"mp4": "libx264", "mov": "mpeg4", "webm": "libvpx", "mkv": "ffv1", "avi": "mpeg4"}


def picture(index, size=(64, 48)):
    """Its grey level tells its index, and a red corner tells which way is up."""
    pixels = np.full((size[1], size[0], 3), 20 + 10 * (index % 20), np.uint8)
    pixels[:12, :12] = (255, 0, 0)
    return pixels


def index_of(frame):
    return round((frame.rgb()[frame.height // 2, frame.width // 2].mean() - 20) / 10)


def red_corner(frame):
    pixels = frame.rgb().astype(int)
    corners = {"top left": (3, 3), "top right": (3, -4), "low left": (-4, 3), "low right": (-4, -4)}
    return max(corners, key=lambda name: pixels[corners[name]] @ [1, -1, 0])


def add_sound(container, stream, seconds):
    samples = np.zeros((1, round(8000 * seconds)), np.int16)
    sound = av.AudioFrame.from_ndarray(samples, "s16", "mono")
    sound.sample_rate, sound.pts = 8000, 0
    container.mux([*stream.encode(sound), *stream.encode()])


def write(path, times_ms=range(0, 2000, 100), size=(64, 48), sound_s=0, turn=None, options=None):
    if path.suffix == ".gif":
        first, *rest = (Image.fromarray(picture(index, size)) for index in range(len(times_ms)))
        first.save(path, save_all=True, append_images=rest, duration=100)
        return path
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(CODECS[path.suffix[1:]], rate=10)
        stream.codec_context.width, stream.codec_context.height = size
        if path.suffix != ".avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        audio = container.add_stream("aac", rate=8000, layout="mono") if sound_s else None
        for index, time in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(picture(index, size), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            add_sound(container, audio, sound_s)
    return path


@pytest.mark.parametrize("suffix", [*CODECS, "gif"])
def test_every_container_gives_the_same_frames_and_times(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}")
    frames = list(video.read_frames(path))
    assert [index_of(frame) for frame in frames] == [frame.index for frame in frames]
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(20) / 10)
    info = video.probe(path)
    assert (info.width, info.height) == (64, 48)
    assert info.duration_s == pytest.approx(2, abs=0.11)


@pytest.mark.parametrize("suffix", ["mp4", "webm", "mkv"])
def test_variable_rate_and_late_start(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}", [5000, 5040, 5500, 5520, 8000, 8100])
    times = [frame.time_s for frame in video.read_frames(path)]
    assert times == pytest.approx([0, 0.04, 0.5, 0.52, 3, 3.1])


def test_odd_size_and_scaling(tmp_path):
    frame = next(video.read_frames(write(tmp_path / "a.webm", size=(65, 47))))
    assert frame.rgb().shape == (47, 65, 3)
    assert frame.rgb((31, 9)).shape == (9, 31, 3)


@pytest.mark.parametrize(
    ("degrees_anticlockwise", "mirror", "size", "corner"),
    [
        (90, False, (48, 64), "low left"),
        (180, False, (64, 48), "low right"),
        (-90, False, (48, 64), "top right"),
        (0, True, (64, 48), "top right"),
    ],
)
def test_frames_are_upright(tmp_path, degrees_anticlockwise, mirror, size, corner):
    path = write(tmp_path / "a.mp4", turn=(degrees_anticlockwise, mirror))
    *_, frame = video.read_frames(path)
    assert (frame.width, frame.height) == size
    assert frame.rgb().shape == (size[1], size[0], 3)
    assert frame.rgb((10, 20)).shape == (20, 10, 3)
    assert red_corner(frame) == corner


def test_a_folder_is_sorted_by_number_and_turned_by_exif(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn clockwise to show.
    for index in range(12):
        Image.fromarray(picture(index)).save(tmp_path / f"{index + 1}.JPG", exif=exif)
    (tmp_path / "._1.jpg").write_bytes(b"a Mac's resource fork")
    (tmp_path / "Thumbs.db").write_bytes(b"")
    frames = list(video.read_frames(tmp_path))
    assert [index_of(frame) for frame in frames] == list(range(12))
    assert (frames[-1].time_s, frames[-1].width, red_corner(frames[-1])) == (
        11 / 30,
        48,
        "top right",
    )
    (tmp_path / "5.JPG").write_bytes((tmp_path / "5.JPG").read_bytes()[:700])
    with pytest.raises(InputError, match=r"5\.JPG is not a readable picture"):
        [frame.rgb() for frame in video.read_frames(tmp_path)]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_that_outlasts_the_pictures_is_no_fault(tmp_path, suffix):
    assert len(list(video.read_frames(write(tmp_path / f"a.{suffix}", sound_s=5)))) == 20


@pytest.mark.parametrize("share", [0.02, 0.5, 0.8])
@pytest.mark.parametrize("name", ["a.mp4", "faststart.mp4", "a.webm", "a.mkv", "a.gif", "a.avi"])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    options = {"movflags": "faststart"} if name.startswith("faststart") else None
    path = write(tmp_path / name, range(0, 20_000, 100), options=options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=f"{name}.*cut short"):
        list(video.read_frames(path))


def test_files_that_are_no_videos(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<html>Please sign in</html>")
    (tmp_path / "folder").mkdir()
    with av.open(str(tmp_path / "song.mp4"), "w") as container:
        add_sound(container, container.add_stream("aac", rate=8000, layout="mono"), 1)
    messages = {
        "empty.mp4": "is empty",
        "page.mp4": "not an mp4",
        "song.mp4": "only sound",
        "folder": "holds no frames",
        "absent.mp4": "There is no video",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message) as error:
            video.probe(tmp_path / name)
        assert name in str(error.value)


@pytest.mark.parametrize(
    ("name", "most", "message"),
    [("MAX_SECONDS", 1, "limit of 1 seconds"), ("MAX_PIXELS", 100, "64 x 48")],
)
def test_limits_refuse_before_the_first_frame(tmp_path, monkeypatch, name, most, message):
    monkeypatch.setattr(limits, name, most)
    with pytest.raises(InputError, match=message):
        next(video.read_frames(write(tmp_path / "a.mp4")))


def test_the_length_limit_holds_where_the_header_gives_no_length(tmp_path):
    path = write(tmp_path / "live.webm", [0, 100, 7_300_000], options={"live": "1"})
    with pytest.raises(InputError, match="limit of 7,200 seconds"):
        list(video.read_frames(path))


@pytest.mark.parametrize("names", ["1.png 2.png cover.png", "cat.png dog.png", "a1.png b1.png"])
def test_pictures_that_are_not_one_series_are_no_video(tmp_path, names):
    for name in names.split():
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    with pytest.raises(InputError, match=f"{name} are not frames of one numbered series"):
        video.probe(tmp_path)


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_an_animated_picture_is_not_cut_to_its_first_frame(tmp_path, name):
    first, second = (Image.fromarray(picture(index)) for index in (0, 9))
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(InputError, match="is an animation"):
        video.probe(tmp_path / name)


def test_nothing_but_the_named_file_is_opened(tmp_path, monkeypatch):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    monkeypatch.chdir(tmp_path)
    write(tmp_path / "real.mp4")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.mp4"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        (tmp_path / "list.m3u8").write_text(playlist)
        (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
        for path in (url, "list.m3u8", "list.mp4", "concat:real.mp4", "file:real.mp4"):
            with pytest.raises(InputError):
                list(video.read_frames(path))
        server.shutdown()
    assert requests == []
    (tmp_path / "real.mp4").rename("take 1: 100%d.mp4")
    assert len(list(video.read_frames("take 1: 100%d.mp4"))) == 20


def test_real_clips_decode_to_their_promised_length(shared):
    clips = [path for path in (shared / "data" / "clips").iterdir() if path.suffix != ".json"]
    smallest = min(clips, key=lambda path: path.stat().st_size)
    last = max(frame.time_s for frame in video.read_frames(smallest))
    assert last == pytest.approx(video.probe(smallest).duration_s, abs=1)


@pytest.mark.slow
def test_memory_does_not_grow_with_length_and_jax_stays_out(tmp_path):
    script = (
        "import sys, psutil; from videotext.io import video\n"
        "peak = 0\n"
        "for frame in video.read_frames(sys.argv[1]):\n"
        "    frame.rgb(); peak = max(peak, psutil.Process().memory_info().rss)\n"
        "assert 'jax' not in sys.modules; print(peak)"
    )
    peaks = []
    for seconds in (10, 100):
        path = write(tmp_path / f"{seconds}.mov", range(0, seconds * 1000, 100), (640, 480))
        peaks.append(int(subprocess.check_output([sys.executable, "-c", script, path])))
    assert peaks[1] < 1.2 * peaks[0]


def test_videos_are_found_by_id_and_no_id_leaves_the_folder(tmp_path):
    folder = tmp_path / "videos"
    (folder / "frames").mkdir(parents=True)
    names = ["a.b.MP4", "7.webm", "A title [x_Y-1].mkv", "._7.webm", "notes.txt", "frames/1.png"]
    for path in (tmp_path / "outside.mp4", *(folder / name for name in names)):
        path.touch()
    assert list(video.find_videos(folder)) == ["7", "A title [x_Y-1]", "a.b", "frames"]
    assert video.find_videos(folder / "7.webm") == {"7": folder / "7.webm"}
    assert video.find_videos(folder / "frames") == {"frames": folder / "frames"}
    found = [video.video_of(folder, one).name for one in ("a.b", "7", "7.webm", "x_Y-1", "frames")]
    assert found == ["a.b.MP4", "7.webm", "7.webm", "A title [x_Y-1].mkv", "frames"]
    for stray in (
        "../outside",
        str(tmp_path / "outside"),
        "..\\outside",
        "..",
        "",
        "7\0",
        "x" * 300,
    ):
        with pytest.raises(InputError, match=r"without a folder|has no video"):
            video.video_of(folder, stray)
    (folder / "7.mp4").touch()
    with pytest.raises(InputError, match="same id"):
        video.video_of(folder, "7")


def test_the_hash_goes_by_content_and_by_the_order_of_frames(tmp_path):
    for name, frames in {"one": "ab", "copy": "ab", "reversed": "ba"}.items():
        (tmp_path / name).mkdir()
        for number, content in enumerate(frames):
            (tmp_path / name / f"{name}{9 + number}.png").write_text(content)
    one, copy, other = (video.content_hash(tmp_path / name) for name in ("one", "copy", "reversed"))
    assert one == copy != other
    assert video.content_hash(tmp_path / "one" / "one9.png") == hashlib.sha256(b"a").hexdigest()


@pytest.mark.slow
def test_without_pyav_the_datasets_import_and_a_video_names_the_extra(tmp_path):
    script = (
        "import sys; sys.modules['av'] = None\n"
        "import tfds_builders; from videotext import cli\n"
        "cli.main(['read', '--video', sys.argv[1], '--output', 'out.json'])"
    )
    words = [sys.executable, "-c", script, write(tmp_path / "a.mp4")]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 1 and "pip install 'videotext-jax[video]'" in done.stderr
    assert "Traceback" not in done.stderr


def test_an_avi_that_is_cut_between_two_frames_is_refused(tmp_path):
    path = write(tmp_path / "a.avi", range(0, 5000, 100))
    whole = path.read_bytes()
    frames = [at for at in range(whole.index(b"idx1")) if whole.startswith(b"00dc", at)]
    path.write_bytes(whole[: frames[-5]])
    with pytest.raises(InputError, match="cut short"):
        list(video.read_frames(path))


def test_a_transparent_frame_lies_on_white(tmp_path):
    drawn = Image.new("RGBA", (8, 8))
    drawn.putpixel((0, 0), (0, 0, 0, 255))
    drawn.save(tmp_path / "1.png")
    [pixels] = [frame.rgb() for frame in video.read_frames(tmp_path)]
    assert pixels[0, 0].tolist() == [0, 0, 0] and pixels[4, 4].tolist() == [255, 255, 255]
