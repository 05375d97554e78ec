"""Other extractors' preprocessing, against PyTorch's and Pillow's."""

import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from tests.features.made_up import write_model, write_video
from tests.features.test_backbones import SIZES, saved
from videotext.errors import InputError
from videotext.features import backbone, backbone_kinds, flax_models, windows
from videotext.io import video


def noise(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


def interpolated(picture, size):
    channels_first = torch.tensor(picture).float().permute(2, 0, 1)[None]
    return torch.nn.functional.interpolate(channels_first, size, mode="bilinear")


@pytest.mark.parametrize("size", [(480, 270), (300, 701), (30, 50)])
def test_i3d_and_r2plus1d_see_what_their_extractors_show_them(tmp_path, size):
    picture = noise(*size)
    [frame] = video.read_frames(write_video(tmp_path / "a.mkv", [picture]))
    theirs = interpolated(picture, (128, 171))[0, :, 8:120, 30:142].permute(1, 2, 0)
    np.testing.assert_allclose(flax_models._R2PLUS1D_FRAMING.cut(frame), theirs, atol=0.52)
    height, width = (int(256 * side / min(size)) for side in size)
    scaled = np.array(Image.fromarray(picture).resize((width, height), Image.BILINEAR), int)
    theirs = scaled[(height - 224) // 2 :, (width - 224) // 2 :][:224, :224]
    np.testing.assert_allclose(flax_models._I3D_FRAMING.cut(frame), theirs, atol=1)


def test_videomae_takes_the_preprocessing_of_videomaev2s_extractor(tmp_path):
    config = transformers.VideoMAEConfig(image_size=12, intermediate_size=24, **SIZES)
    plain = {"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}
    model = saved(tmp_path, transformers.VideoMAEModel, config, stretch=[12, 12], **plain)
    picture, ours = noise(24, 60), backbone_kinds.open_backbone(tmp_path)
    clip = interpolated(picture, (12, 12)).round().expand(1, 16, -1, -1, -1) / 255
    features = ours.features(write_video(tmp_path / "a.mkv", [picture]))
    np.testing.assert_allclose(features, model(clip).last_hidden_state.mean(1), atol=1e-4)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(plain))
    assert backbone_kinds.open_backbone(tmp_path).extractor != ours.extractor


def test_an_onnx_model_may_see_the_whole_frame(tmp_path):
    picture = np.zeros((8, 32, 3))
    picture[:, :8] = 255
    path = write_video(tmp_path / "a.mkv", [picture])
    for settings, mean in (({}, 0), ({"stretch": [8, 8]}, 0.25)):
        model = backbone_kinds.open_backbone(write_model(tmp_path / "m.onnx", **settings))
        np.testing.assert_allclose(model.features(path), [[mean] * 3], atol=1e-4)
    for stretch in (True, [8], [4, 8], [8, 8.0], [8, 9999]):
        with pytest.raises(InputError, match=r"m.json: stretch is .* \[height, width\]"):
            backbone_kinds.open_backbone(write_model(tmp_path / "m.onnx", stretch=stretch))
    with pytest.raises(InputError, match="both resize and stretch"):
        backbone_kinds.open_backbone(write_model(tmp_path / "m.onnx", stretch=[8, 8], resize=8))


def test_the_digests_that_workdirs_hold_do_not_change():
    assert backbone.digest_of([], windows.Framing(1, 224, 224, 256))[:16] == "dc28c8312050f4b9"
