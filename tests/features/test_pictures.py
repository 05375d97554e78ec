"""A picture as a video of one frame: how it is decoded, and when it is taken for one."""

import numpy as np
import pytest
from etils import epath
from PIL import Image

from csmv_jax.predict import features
from tests.features.made_up import write_model, write_video
from tfds_builders import csmv
from tfds_builders.csmv.source import own_layout
from videotext import api
from videotext.errors import InputError
from videotext.features import backbone_kinds, ids, strips
from videotext.io import video


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("name", "mode", "stored", "shown"),
    [
        ("a.JPG", "RGB", (51, 102, 204), (51, 102, 204)),
        ("a.webp", "RGB", (51, 102, 204), (51, 102, 204)),
        ("a.jpg", "CMYK", (255, 0, 0, 0), (0, 255, 255)),
        ("a.jpg", "L", 90, (90, 90, 90)),
        ("a.png", "I;16", 90 * 257, (90, 90, 90)),
        ("a.png", "LA", (0, 0), (255, 255, 255)),
        ("a.png", "RGBA", (255, 0, 0, 128), (255, 127, 127)),
    ],
)
def test_a_picture_is_one_frame_as_a_viewer_shows_it(tmp_path, name, mode, stored, shown):
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn clockwise to show.
    Image.new(mode, (16, 8), stored).save(tmp_path / name, exif=exif)
    [frame] = video.read_frames(tmp_path / name)
    np.testing.assert_allclose(frame.rgb(), np.full((16, 8, 3), shown), atol=3)
    assert video.probe(tmp_path / name).frame_count == 1
    assert strips.strip(tmp_path / name, 1).height == 80


@pytest.mark.parametrize(
    ("folder", "names", "found"),
    [
        ("clip", "Frame1.jpg Frame2.jpg Frame10.jpg", "clip"),
        ("images", "frame_0001.png frame_0002.png", "images"),
        ("pictures", "frame_1.png frame_2.png", "frame_1 frame_2"),
        ("videos", "img0.jpg img1.jpg", "img0 img1"),
        ("mine", "A-001.jpg A-002.jpg B-001.jpg", "A-001 A-002 B-001"),
        ("mine", "cat.jpg cat.png dog.webp", "cat.jpg cat.png dog"),
        ("mine", "a.mp4 a.jpg a.webp b.jpg c/1.jpg c.jpg", "a b c"),
    ],
)
def test_without_a_table_the_names_decide(tmp_path, folder, names, found):
    assert list(ids.without_table(touch(tmp_path / folder, names))) == found.split()


@pytest.mark.parametrize("names", ["1.jpg 2.jpg", "IMG_0001.jpg IMG_0002.jpg cover.jpg"])
def test_numbered_pictures_may_be_frames_or_not_and_each_way_out_works(tmp_path, names):
    folder = touch(tmp_path / "outer/trip", names)
    with pytest.raises(InputError, match=r"may be one video's frames.*`pictures`.*--videos"):
        ids.without_table(folder)
    assert ids.without_table(folder.parent) == {"trip": folder}
    (tmp_path / "pictures").symlink_to(folder)
    assert len(ids.without_table(tmp_path / "pictures")) == len(names.split())


def test_numbered_pictures_that_were_extracted_as_frames_stay_so(tmp_path):
    (folder := tmp_path / "outer/clip").mkdir(parents=True)
    for number in range(2):
        Image.new("RGB", (4, 4)).save(folder / f"{number}.png")
    for videos in (folder.parent, folder):
        assert api.extract(videos, tmp_path / "out", write_model(tmp_path / "m.onnx")) == 1


def test_a_tables_ids_decide(tmp_path):
    frames = touch(tmp_path / "7", "1.jpg 2.jpg 7.jpg")
    for named in ((), {"7"}, {"another name"}):
        assert features.only_video(frames, named)
    for named in ({"1", "7"}, {"2.jpg"}):
        assert not features.only_video(frames, named)
    assert ids.videos_in(frames, {"1", "7"})["7"] == frames / "7.jpg"
    assert features.only_video(frames / "1.jpg", {"1"})
    assert not features.only_video(touch(tmp_path / "videos", "a.jpg b.jpg"), {"mistyped"})
    mixed = touch(tmp_path / "mixed", "a.mp4 a.jpg a.webp b.png T[c].jpg d.jpg d.png")
    wanted = {"a": "a.mp4", "b": "b.png", "c": "T[c].jpg", "d.png": "d.png"}
    assert {i: ids.videos_in(mixed, wanted)[i].name for i in wanted} == wanted
    with pytest.raises(InputError, match=r"same id(.|\n)*d.jpg and .*d.png"):
        ids.videos_in(mixed, {"d"})


@pytest.mark.parametrize(
    ("names", "found"),
    [
        ("videos/1.jpg videos/2.png", "videos/1.jpg videos/2.png"),
        ("videos/1.mp4 videos/1.jpg videos/2.jpg", "videos/1.mp4 videos/2.jpg"),
        ("videos/1.mp4 videos/2.mp4 small/1.jpg small/2.jpg", "videos/1.mp4 videos/2.mp4"),
        ("videos/1/1.jpg videos/1/2.jpg", "videos/1"),  # video 2 is missing
        ("1/1.jpg 1/2.jpg 2/1.jpg 2/2.jpg", "1 2"),
    ],
)
def test_a_source_has_pictures_only_where_it_has_no_videos(tmp_path, names, found):
    videos = own_layout.find_videos(epath.Path(touch(tmp_path, names)), ["1", "2"])
    assert list(videos.values()) == [tmp_path / name for name in found.split()]


def test_pictures_are_extracted_among_videos_and_bad_ones_reported(tmp_path):
    folder, model = tmp_path / "videos", write_model(tmp_path / "m.onnx")
    write_video(folder / "a.mkv", [51] * 32)
    for name in ("a.jpg", "b.png"):
        Image.new("RGB", (9, 30), (255, 0, 102)).save(folder / name)
    (folder / "cut.jpg").write_bytes((folder / "a.jpg").read_bytes()[:-30])
    with pytest.raises(InputError, match=r"1 of 3 videos(.|\n)*cut.jpg is not a readable picture"):
        api.extract(folder, tmp_path / "out", model)
    np.testing.assert_allclose(np.load(tmp_path / "out/a.npy"), np.full((2, 3), 0.2), atol=0.01)
    np.testing.assert_allclose(np.load(tmp_path / "out/b.npy"), [[1, 0, 0.4]], atol=1e-4)
    paths = {path.name: path for path in touch(folder, "x.png y.png").iterdir()}
    features = csmv.ExtractedFeatures(backbone_kinds.open_backbone(model), paths)
    np.testing.assert_array_equal(features.read("b.png"), np.load(tmp_path / "out/b.npy"))
    assert features.faults.keys() == {"cut.jpg", "x.png", "y.png"}
    assert all(name in fault for name, fault in features.faults.items())
