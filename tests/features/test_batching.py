"""Batches across videos, against each video on its own."""

import itertools
import threading

import numpy as np
import pytest
import transformers
from PIL import Image

from tests.features.made_up import write_bad_videos, write_video
from tests.features.test_backbones import SIZES, saved
from videotext import api
from videotext.comment_data.features import ExtractedFeatures
from videotext.errors import InputError
from videotext.features import backbone_kinds, windows
from videotext.features.backbone import Backbone
from videotext.features.records import Extractor


class Means(Backbone):
    extractor, framing = Extractor("means", 3, "own", "means"), windows.Framing(1, 4, 4, 4)

    def encode(self, clip):
        assert threading.current_thread() is threading.main_thread()
        return clip.mean((0, 1, 2))


@pytest.fixture
def videos(tmp_path):
    write_bad_videos(tmp_path)
    for number in range(7):
        Image.new("RGB", (9, 7), (30 * number, 0, 9)).save(tmp_path / f"{number}.png")
        write_video(tmp_path / f"{number}.mkv", np.repeat([5, 5, 90, 9, 9, 255, 7][number:], 16))
    return {path.name: path for path in sorted(tmp_path.iterdir())}


def assert_as_alone(backbone, videos, together, max_steps=None):
    assert sorted(key for key, _ in together) == sorted(videos)
    for key, made in together:
        try:
            alone = list(
                map(backbone.encode, windows.clips(videos[key], backbone.framing, max_steps))
            )
        except InputError as fault:
            assert str(made) == str(fault)
        else:
            np.testing.assert_allclose(made, np.float32(alone), atol=1e-5, strict=True)


@pytest.mark.parametrize("max_steps", [None, 2])
def test_a_backbone_needs_only_encode(videos, max_steps):
    together = list(Means().features_of(videos, max_steps))
    assert_as_alone(Means(), videos, together, max_steps)


def test_a_backbone_may_read_videos_itself(videos):
    class Sizes(Means):
        def features(self, path, max_steps=None):
            return np.full((1, 3), path.stat().st_size, np.float32)

    sizes = {key: made[0, 0] for key, made in Sizes().features_of(videos)}
    assert sizes == {key: path.stat().st_size for key, path in videos.items()}


def test_a_feature_does_not_depend_on_its_batch(tmp_path, videos):
    config = transformers.Dinov2Config(image_size=8, **SIZES)
    saved(tmp_path / "model", transformers.Dinov2Model, config)
    backbone = backbone_kinds.open_backbone(tmp_path / "model")
    together = list(backbone.features_of(videos))
    assert_as_alone(backbone, videos, together)
    assert backbone._compiled.func._cache_size() == 2  # a whole batch, and one clip


@pytest.mark.parametrize(("suffix", "length"), [("jpg", 1), ("mp4", 200)])
def test_decoding_stays_a_little_ahead_and_stops_with_its_reader(monkeypatch, suffix, length):
    decoded, leads = [], []

    def clips(*_):
        for shade in range(length):
            decoded.append(shade)
            yield np.full((1, 4, 4, 3), shade, np.uint8)

    class Watched(Means):
        def encode(self, clip):
            leads.append(len(decoded) - len(leads))
            if len(leads) == 300:
                raise KeyboardInterrupt
            return super().encode(clip)

    monkeypatch.setattr(windows, "clips", clips)
    with pytest.raises(KeyboardInterrupt):
        list(Watched().features_of({str(n): f"{n}.{suffix}" for n in range(999)}))
    assert 1 < max(leads) <= 12
    assert not any(thread.name.startswith("decode") for thread in threading.enumerate())


@pytest.mark.parametrize(
    ("precision", "encoded"), [("float32", [0, 4, 8, 9, 1, 0]), ("int8", [0, 9, 0])]
)
def test_only_a_lower_precision_takes_flicker_for_a_still_picture(monkeypatch, precision, encoded):
    clips = np.zeros((7, 1, 4, 4, 3), np.uint8)
    clips[:, 0, 0, 0, 0] = [0, 0, 4, 8, 9, 1, 0]
    monkeypatch.setattr(windows, "clips", lambda *_: iter(clips))
    backbone = Means()
    backbone.precision = precision
    found = backbone.features("a.mp4")[:, 0] * 16
    assert len(found) == 7 and [shade for shade, _ in itertools.groupby(found)] == encoded


@pytest.mark.parametrize("precision", ["int8", "bfloat16", "float16"])
def test_a_lower_precision_is_close_and_is_kept_apart(tmp_path, precision):
    config = transformers.Dinov2Config(image_size=8, **SIZES | {"hidden_size": 32})
    saved(tmp_path / "model", transformers.Dinov2Model, config)
    videos = {"a": tmp_path / "a.mkv"}
    write_video(videos["a"], np.repeat([5, 90, 200], 16))
    cached, written = [], []
    for one in ("float32", precision, "float32"):
        backbone = backbone_kinds.open_backbone(tmp_path / "model", precision=one)
        cached.append(ExtractedFeatures(backbone, videos).read("a"))
        api.extract(videos["a"], tmp_path / "features", tmp_path / "model", one)
        written.append(np.load(tmp_path / "features/a.npy"))
    np.testing.assert_allclose(written, cached, atol=1e-6)
    assert 1e-5 < np.abs(cached[1] - cached[0]).max() < 0.1 and (cached[2] == cached[0]).all()
