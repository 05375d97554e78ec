"""Videos as people have them: other containers, and pictures that a player has to adjust."""

import io
import logging
import random
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests.test_video import index_of, picture, red_corner, write
from videotext.errors import InputError
from videotext.io import video
from videotext.io.video import frames as limits

SIZE = (128, 96)  # H.263 takes few others
# The suffix, and FFmpeg's names for the container and the codec.
FORMATS = [
    ("ts", "mpegts", "libx264"),
    ("mp4", "mpegts", "libx264"),
    ("m2ts", "mpegts", "mpeg2video"),
    ("mts", "mpegts", "libx265"),
    ("flv", "flv", "flv"),
    ("f4v", "flv", "libx264"),
    ("mpg", "mpeg", "mpeg1video"),
    ("vob", "vob", "mpeg2video"),
    ("m2v", "mpeg2video", "mpeg2video"),
    ("wmv", "asf", "wmv2"),
    ("3gp", "3gp", "h263"),
    ("ogv", "ogg", "libvpx"),
    ("mxf", "mxf", "mpeg2video"),
    ("rm", "rm", "rv20"),
    ("h264", "h264", "libx264"),
    ("ts", "matroska", "libvpx-vp9"),
]


def encode(pictures, form="mp4", codec="libx264", start=0, turn=0, options=None, **settings):
    """A file's bytes, at 25 frames a second from frame number `start`."""
    file = io.BytesIO()
    with av.open(file, "w", form, options=options) as container:
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = container.add_stream(codec, 25, quiet)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if turn:
            stream.set_display_rotation(turn)
        for index, pixels in enumerate(pictures):
            kind = "rgba" if pixels.shape[2] == 4 else "rgb24"
            frame = av.VideoFrame.from_ndarray(pixels, kind)
            frame.pts, frame.time_base = start + index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def counted(count=20, size=SIZE):
    return [picture(index, size) for index in range(count)]


def is_plain(path):
    return next(video.read_frames(path)).is_plain


def saved(path, content):
    path.write_bytes(content)
    return path


def joined(parts, form):
    """The packets of several files, as one stream."""
    file, count = io.BytesIO(), 0
    with av.open(file, "w", form) as container:
        for part in parts:
            with av.open(io.BytesIO(part)) as source:
                if not count:
                    stream = container.add_stream_from_template(source.streams.video[0])
                for packet in (one for one in source.demux() if one.size):
                    packet.stream, packet.time_base = stream, Fraction(1, 25)
                    packet.pts, packet.dts, packet.duration, count = count, count, 1, count + 1
                    container.mux(packet)
    return file.getvalue()


def resizing(sizes, form="mp4", codec="libx264", each=10):
    """A white video whose size changes."""
    holder = "webm" if "vpx" in codec else "mpegts"
    white = [[np.full((height, width, 3), 255, np.uint8)] * each for width, height in sizes]
    return joined([encode(part, holder, codec, max_b_frames=0) for part in white], form)


def lettering(*inks, size=(96, 64)):
    """A stroke for each ink on a clear ground, which hides the colour of the first."""
    pixels = np.full((size[1], size[0], 4), (*inks[0], 0), np.uint8)
    for number, ink in enumerate(inks):
        pixels[16:48, 16 + 32 * number : 24 + 32 * number] = (*ink, 255)
    return pixels


def hdr(signals, transfer, primaries=9):
    """A video with a band for each RGB signal from 0 to 1, in 10 bits with BT.2020's matrix."""
    red, green, blue = np.repeat(np.array(signals, float), 16, axis=0).T
    luma = 0.2627 * red + 0.678 * green + 0.0593 * blue
    rows = [64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746]
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as container:
        stream = container.add_stream("ffv1", 25, width=len(luma), height=16, pix_fmt="yuv444p10le")
        frame = av.VideoFrame(len(luma), 16, "yuv444p10le")
        for plane, row in zip(frame.planes, rows, strict=True):
            line = np.resize(np.rint(row).astype("<u2"), plane.line_size // 2)
            plane.update(np.tile(line, 16).tobytes())
        for tagged in (stream.codec_context, frame):
            tagged.colorspace, tagged.color_range = 9, 1
            tagged.color_trc, tagged.color_primaries = transfer, primaries
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


@pytest.mark.parametrize(("suffix", "form", "codec"), FORMATS)
def test_the_content_decides_how_a_file_is_read(tmp_path, suffix, form, codec):
    start = 25 * 3600 * 5 if form in ("mpegts", "mpeg", "vob", "flv") else 0
    options = {"mpegts_m2ts_mode": "1"} if suffix in ("m2ts", "mts") else None
    path = saved(tmp_path / f"a.{suffix}", encode(counted(), form, codec, start, options=options))
    frames = list(video.read_frames(path))
    assert [index_of(frame) for frame in frames] == list(range(20))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(20) / 25, abs=0.002)
    info = video.probe(path)
    width = 140 if codec == "h263" else 128  # whose pixels are 12:11
    assert (info.width, info.height, info.frame_count) == (width, 96, 20)
    assert info.duration_s == pytest.approx(0.8, abs=0.05)
    assert video.find_videos(tmp_path) == {"a": path} and video.video_of(tmp_path, "a") == path
    assert is_plain(path) == (width == 128)


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [("mpegts", "aac", {}), ("mpeg", "mp2", {}), ("flv", "aac", {}), ("asf", "mp2", {})]
    + [("flv", "aac", {"flvflags": flag}) for flag in ("no_duration_filesize", "no_metadata")],
)
def test_a_late_start_and_longer_sound_are_no_fault(tmp_path, form, codec, options):
    with av.open(str(path := tmp_path / "a.mp4"), "w", form, options=options) as container:
        stream = container.add_stream(
            "wmv2" if form == "asf" else "libx264", 25, width=128, height=96
        )
        sound = container.add_stream(codec, 32_000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 96_000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 32_000, 60 * 32_000
        for index, pixels in enumerate(counted()):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = 60 * 25 + index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux([*stream.encode(), *sound.encode(silence), *sound.encode()])
    times = [frame.time_s for frame in video.read_frames(path)]
    assert times == pytest.approx(np.arange(20) / 25, abs=0.002)
    assert video.probe(path).duration_s == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("starts", [(0, 0, 0), (100, 120, 140), (9000, 50, 500_000)])
def test_joined_recordings_play_on_without_a_gap(tmp_path, caplog, monkeypatch, starts):
    monkeypatch.setattr(logging.getLogger("videotext"), "propagate", True)
    caplog.set_level(logging.INFO, "videotext")
    parts = [encode(counted(), "mpegts", start=start) for start in starts]
    path = saved(tmp_path / "a.ts", b"".join(parts))
    frames = list(video.read_frames(path))
    assert [index_of(frame) for frame in frames] == 3 * list(range(20))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(60) / 25)
    assert video.probe(path).duration_s == pytest.approx(2.4, abs=0.1)
    records = set(caplog.records)  # After a command in this process, pytest catches each twice.
    told = [one.levelname for one in records if "3 recordings" in one.message]
    assert told == ([] if starts[0] == 100 else ["INFO"])  # Those are one stream's segments.
    monkeypatch.setattr(limits, "MAX_SECONDS", 2)
    with pytest.raises(InputError, match="limit of 2 seconds"):
        next(video.read_frames(path.rename(tmp_path / "b.ts")))


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_recording_may_start_and_stop_anywhere(tmp_path, codec):
    whole = encode(counted(100), "mpegts", codec, gop_size=10)
    path = saved(tmp_path / "a.ts", whole[len(whole) // 4 + 7 : -len(whole) // 4])
    frames = list(video.read_frames(path))
    assert 35 <= len(frames) <= 55
    assert set(np.diff([index_of(frame) for frame in frames[:-4]])) == {1, -19}
    assert video.probe(path).duration_s == pytest.approx(frames[-1].time_s, abs=0.15)


NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
MOVING = [np.roll(NOISE, index, 1) for index in range(60)]


@pytest.mark.parametrize(
    ("form", "codec"),
    [
        *(("mpegts", codec) for codec in ("libx264", "libx265", "mpeg2video", "mpeg4")),
        ("vob", "mpeg2video"),
        ("h264", "libx264"),
    ],
)
def test_no_cut_of_a_recordings_ends_is_taken_for_damage(tmp_path, form, codec):
    whole, rng = encode(MOVING, form, codec, gop_size=10, max_b_frames=2), random.Random(0)
    for trial in range(20):
        start, end = (rng.randrange(1, len(whole) // 4) for _ in range(2))
        path = saved(tmp_path / f"{trial}.ts", whole[start * (form == "mpegts") : -end])
        assert len(list(video.read_frames(path))) >= 15


@pytest.mark.parametrize(
    ("form", "codec"),
    [("mp4", "mpeg4"), *(("mpegts", one) for one in ("mpeg2video", "libx264", "libx265"))],
)
def test_frames_that_the_decoder_would_patch_up_are_refused(tmp_path, form, codec):
    whole = encode(MOVING, form, codec, gop_size=25)
    middle, lost = len(whole) // 376 * 188 + 188 * 4, 188 * 2
    filler = b"" if form == "mpegts" else bytes(lost)
    path = saved(tmp_path / "a.ts", whole[:middle] + filler + whole[middle + lost :])
    with pytest.raises(InputError, match=r"a.ts has damaged frames.*ffmpeg -i"):
        list(video.read_frames(path))


@pytest.mark.parametrize(("form", "codec"), [("flv", "flv"), ("asf", "wmv2"), ("3gp", "h263")])
def test_a_cut_file_that_states_its_length_is_refused(tmp_path, form, codec):
    whole = encode(counted(100), form, codec)
    for share in (0.3, 0.6, 0.8):
        with pytest.raises(InputError, match="cut short"):
            list(video.read_frames(saved(tmp_path / "a.mp4", whole[: int(share * len(whole))])))


@pytest.mark.parametrize(("suffix", "form", "codec"), FORMATS[::3])
def test_any_damage_gives_frames_or_an_input_error(tmp_path, suffix, form, codec):
    whole, rng = encode(counted(), form, codec, gop_size=5), random.Random(0)
    for trial in range(8):
        content = bytearray(whole[: rng.randrange(1, 2 * len(whole))])
        for _ in range(10):
            content[rng.randrange(len(content))] = rng.randrange(256)
        path = saved(tmp_path / f"{trial}.{suffix}", content)
        try:
            assert {frame.rgb((8, 6)).shape for frame in video.read_frames(path)} == {(6, 8, 3)}
        except InputError as error:
            assert path.name in str(error)


def test_a_recording_may_lie_beside_its_copy(tmp_path):
    recording = encode(counted(2), "mpegts")
    for name in ("a.ts", "b.MTS"):
        saved(tmp_path / name, recording)
    write(tmp_path / "a.mp4")
    found = {video_id: path.name for video_id, path in video.find_videos(tmp_path).items()}
    assert found == {"a": "a.mp4", "a.ts": "a.ts", "b": "b.MTS"}
    assert {video_id: video.video_of(tmp_path, video_id).name for video_id in found} == found


def lit(frame, size=None):
    """The width and the height of the part that is not black."""
    is_lit = frame.rgb(size).mean(axis=2) > 128
    return int(is_lit.any(axis=0).sum()), int(is_lit.any(axis=1).sum())


@pytest.mark.parametrize(
    ("form", "codec"),
    [
        ("mp4", "libx264"),
        ("matroska", "libx264"),
        ("mpegts", "libx264"),
        ("mpegts", "mpeg2video"),
        ("mpegts", "libx265"),
        ("webm", "libvpx"),
        ("webm", "libvpx-vp9"),
    ],
)
def test_a_change_of_size_shrinks_and_squeezes_nothing(tmp_path, monkeypatch, form, codec):
    path = saved(tmp_path / "a.mp4", resizing([(32, 64), (128, 64), (64, 128)], form, codec))
    frames = list(video.read_frames(path))
    assert {(frame.width, frame.height) for frame in frames} == {(128, 128)}
    each = 9 if codec == "mpeg2video" else 10  # whose decoder drops the frame before a change
    wanted = [(64, 128)] * each + [(128, 64)] * each + [(64, 128)] * 10
    assert [lit(frame) for frame in frames] == wanted
    assert lit(frames[10], (10, 20)) == (10, 10)
    assert not is_plain(path)
    monkeypatch.setattr(limits, "MAX_PIXELS", 10_000)
    with pytest.raises(InputError, match="128 x 128, over the limit"):
        next(video.read_frames(path))


def test_a_change_of_size_in_an_older_codec_and_in_a_folder(tmp_path):
    path = saved(tmp_path / "a.ts", resizing([(32, 64), (128, 64)], "mpegts", "mpeg4", each=25))
    (folder := tmp_path / "frames").mkdir()
    for number, size in enumerate([(32, 64), (128, 64)]):
        Image.new("RGB", size, "white").save(folder / f"{number}.png")
    for one in (path, folder):
        first, *_, last = video.read_frames(one)
        assert (first.width, lit(first), lit(last)) == (128, (32, 64), (128, 64))
        assert not is_plain(one)


@pytest.mark.parametrize(
    ("form", "codec", "ratio", "turn", "size"),
    [
        ("mp4", "libx264", Fraction(4, 3), 0, (128, 64)),
        ("mp4", "libx264", Fraction(4, 3), -90, (64, 128)),
        ("mp4", "libx264", Fraction(8, 9), 0, (96, 72)),
        ("mpegts", "libx264", Fraction(2), 0, (192, 64)),
        ("vob", "mpeg2video", Fraction(32, 27), 0, (114, 64)),
        ("mov", "prores_ks", Fraction(2), 0, (192, 64)),  # only the container has the tag
        ("mp4", "libx264", Fraction(1281, 1280), 0, (96, 64)),
    ],
)
def test_pixels_are_made_square(tmp_path, form, codec, ratio, turn, size):
    settings = {"pix_fmt": "yuv422p10le"} if codec == "prores_ks" else {}
    pictures = counted(12, (96, 64))
    content = encode(pictures, form, codec, turn=turn, sample_aspect_ratio=ratio, **settings)
    *_, frame = video.read_frames(path := saved(tmp_path / "a.mp4", content))
    assert (frame.width, frame.height) == size == frame.rgb().shape[1::-1]
    assert red_corner(frame) == ("top right" if turn else "top left")
    assert is_plain(path) == (size == (96, 64))


def test_a_broadcast_may_change_the_shape_of_its_pixels(tmp_path):
    white = [np.full((64, 64, 3), 255, np.uint8)] * 10
    parts = [encode(white, "mpegts", sample_aspect_ratio=Fraction(ratio)) for ratio in (1, 2)]
    frames = video.read_frames(saved(tmp_path / "a.ts", b"".join(parts)))
    assert [lit(frame) for frame in frames] == [(64, 64)] * 10 + [(128, 64)] * 10


BLACK, WHITE, YELLOW = (0, 0, 0), (255, 255, 255), (255, 255, 0)
WITH_ALPHA = {
    "vp9.webm": ("webm", "libvpx-vp9", "yuva420p"),
    "vp9.mkv": ("matroska", "libvpx-vp9", "yuva420p"),
    "prores.mov": ("mov", "prores_ks", "yuva444p10le"),
    "animation.mov": ("mov", "qtrle", "argb"),
    "png.mov": ("mov", "png", "rgba"),
}


def write_transparent(path, pixels):
    if path.name not in WITH_ALPHA:
        Image.fromarray(pixels).save(path, lossless=True)
        return path
    form, codec, pix_fmt = WITH_ALPHA[path.name]
    return saved(path, encode([pixels] * 2, form, codec, pix_fmt=pix_fmt))


@pytest.mark.parametrize("name", [*WITH_ALPHA, "a.gif", "a.png", "a.webp"])
@pytest.mark.parametrize(
    ("inks", "ground"), [([BLACK], 255), ([WHITE], 0), ([YELLOW], 0), ([BLACK, WHITE], 128)]
)
def test_text_stands_out_from_a_transparent_ground(tmp_path, name, inks, ground):
    *_, frame = video.read_frames(path := write_transparent(tmp_path / name, lettering(*inks)))
    pixels = frame.rgb()
    np.testing.assert_allclose(pixels[4, 4], ground, atol=3)
    np.testing.assert_allclose(pixels[32, 20::32][: len(inks)], inks, atol=12)
    assert frame.rgb((10, 6)).shape == (6, 10, 3)
    assert not is_plain(path)


def test_an_avi_whose_fourth_byte_is_padding_is_not_transparent(tmp_path):
    padded = np.full((48, 64, 4), (200, 30, 30, 0), np.uint8)
    path = saved(tmp_path / "a.avi", encode([padded] * 2, "avi", "rawvideo", pix_fmt="bgra"))
    assert next(video.read_frames(path)).rgb()[9, 9].tolist() == [200, 30, 30]


# ITU-R BT.2408's signal levels for black, an 18% grey card and the white of graphics.
@pytest.mark.parametrize(("transfer", "levels"), [(16, (0, 0.38, 0.58)), (18, (0, 0.38, 0.75))])
def test_hdr_greys_look_as_on_an_ordinary_screen(tmp_path, transfer, levels):
    path = saved(tmp_path / "a.mkv", hdr([[level] * 3 for level in (*levels, 0.9)], transfer))
    bands = next(video.read_frames(path)).rgb()[8, 8::16].astype(int)
    assert np.ptp(bands, axis=1).max() <= 6
    black, card, white, highlight = bands.mean(axis=1)
    assert black <= 2 and card == pytest.approx(255 * (26 / 203) ** (1 / 2.4), abs=6)
    assert 225 < white < highlight - 8
    assert not is_plain(path)


def test_hdr_colours_match_those_of_ffmpeg(tmp_path):
    """FFmpeg encodes ordinary colours as PQ. Below the highlights, they must come back."""
    colours = np.array([[190, 60, 60], [70, 170, 80], [70, 90, 200], [200, 150, 120]], np.uint8)
    plain = av.VideoFrame.from_ndarray(np.tile(np.repeat(colours, 4, 0), (4, 1, 1)), "rgb24")
    plain.color_trc = plain.color_primaries = 1
    wide = plain.reformat(format="rgb48le", dst_color_trc=16, dst_color_primaries=9)
    path = saved(tmp_path / "a.mkv", hdr(wide.to_ndarray()[0, ::4] / 65535, 16))
    np.testing.assert_allclose(next(video.read_frames(path)).rgb()[8, 8::16], colours, atol=12)


@pytest.mark.parametrize("suffix", ["mp4", "webm", "mkv", "avi", "gif"])
def test_an_ordinary_video_gives_ffmpegs_own_pixels(tmp_path, suffix):
    path = write(tmp_path / f"a.{suffix}")
    with av.open(str(path)) as container:
        for ours, theirs in zip(video.read_frames(path), container.decode(video=0), strict=True):
            for size in ((64, 48), (21, 30)):
                wanted = theirs.reformat(*size, "rgb24", interpolation="AREA").to_ndarray()
                np.testing.assert_array_equal(ours.rgb(size), wanted)
    assert is_plain(path) or suffix == "gif"
