"""The ViT backbones against transformers, and ONNX models against values worked out by hand."""

import json
import re
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper

from tests.features.made_up import write_model, write_video
from videotext import api
from videotext.errors import InputError
from videotext.features import backbone_kinds
from videotext.features.backbone import IMAGENET_MEAN, IMAGENET_STD, digest_of

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
CLIP = np.random.default_rng(0).integers(256, size=(16, 12, 12, 3), dtype=np.uint8)
COLOUR = (51, 102, 204)


def saved(folder, kind, config, **processor):
    torch.manual_seed(0)
    model = kind(config).eval().requires_grad_(False)
    for weight in model.parameters():  # biases, norms and layer scales too
        weight += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    if processor:
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model


def pixels(clip, mean=IMAGENET_MEAN, std=IMAGENET_STD):
    return torch.tensor((clip / 255 - mean) / std).float().movedim(-1, -3)


@pytest.mark.parametrize(
    ("kind", "trained_side"),
    [(transformers.Dinov2Model, 28), (transformers.Dinov2ForImageClassification, 8)],
)
def test_dinov2_agrees_with_transformers_at_another_size(tmp_path, kind, trained_side):
    scaling = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    config = transformers.Dinov2Config(image_size=trained_side, **SIZES)
    model = saved(tmp_path, kind, config, crop_size={"height": 12, "width": 12}, **scaling)
    theirs = model.base_model(pixels(CLIP[:1], *scaling.values())).pooler_output[0]
    np.testing.assert_allclose(
        backbone_kinds.open_backbone(tmp_path).encode(CLIP[:1]), theirs, atol=1e-4
    )


@pytest.mark.parametrize(
    ("kind", "pools"),
    [(transformers.VideoMAEModel, False), (transformers.VideoMAEForVideoClassification, True)],
)
def test_videomae_agrees_with_transformers(tmp_path, kind, pools):
    config = transformers.VideoMAEConfig(
        image_size=12, intermediate_size=24, use_mean_pooling=pools, **SIZES
    )
    model = saved(tmp_path, kind, config)
    theirs = model.base_model(pixels(CLIP)[None]).last_hidden_state.mean(1)[0]
    theirs = model.fc_norm(theirs) if pools else theirs
    ours = backbone_kinds.open_backbone(tmp_path)
    np.testing.assert_allclose(ours.encode(CLIP), theirs, atol=1e-4)
    assert ours.features(write_video(tmp_path / "a.mkv", range(33))).shape == (2, 16)


def siglip_on(picture, name):
    model = transformers.SiglipVisionModel.from_pretrained(name).requires_grad_(False)
    processor = transformers.SiglipImageProcessorPil.from_pretrained(name)
    return model(**processor(picture, return_tensors="pt")).pooler_output.numpy()


@pytest.mark.parametrize(("side", "resample", "has_text"), [(12, 3, True), (14, 2, False)])
def test_siglip_sees_a_whole_upright_frame_as_transformers_does(tmp_path, side, resample, has_text):
    sizes = SIZES | {"intermediate_size": 24}
    kind = transformers.SiglipVisionModel
    config = transformers.SiglipVisionConfig(image_size=side, **sizes)
    if has_text:
        kind = transformers.SiglipModel
        config = transformers.SiglipConfig(vision_config=config.to_dict(), text_config=sizes)
    saved(tmp_path, kind, config, size={"height": side, "width": side}, resample=resample)
    picture = np.random.default_rng(0).integers(256, size=(48, 20, 3), dtype=np.uint8)
    ours = backbone_kinds.open_backbone(tmp_path).features(
        write_video(tmp_path / "a.mkv", [picture])
    )
    np.testing.assert_allclose(ours, siglip_on(picture, tmp_path), atol=1e-4)


def test_a_folder_is_recorded_by_content_and_checked(tmp_path):
    saved(tmp_path / "a", transformers.Dinov2Model, transformers.Dinov2Config(**SIZES))
    first = backbone_kinds.open_backbone(tmp_path / "a").extractor
    assert str(tmp_path) not in json.dumps(first.to_json())
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert backbone_kinds.open_backbone(copy).extractor == first
    (copy / "preprocessor_config.json").write_text('{"image_mean": [0, 0, 0]}')
    assert backbone_kinds.open_backbone(copy).extractor != first
    (copy / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"^\S+ is not a whole safetensors"):  # not a video's fault
        api.extract(write_video(tmp_path / "a.mkv", [COLOUR]), tmp_path / "out", copy)
    (copy / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="is a bert model"):
        backbone_kinds.open_backbone(copy)


@pytest.mark.parametrize(
    "model",
    [
        {"shape": ("n", 3, 16, 8, 8), "axes": (2, 3, 4)},
        {"shape": (2, 8, 3, 8, 12), "axes": (1, 3, 4)},
        {"shape": (1, "t", "h", "w", 3), "axes": (1, 2, 3), "size": 6},
        {"shape": (1, 3, 8, 8), "axes": (2, 3)},
        {"shape": (1, 3, 16, 8, 8), "axes": (3,), "keeps": 1},  # a map
        {"shape": (1, 16, 8, 8, 3), "axes": (1,)},  # a map, channels last
        {"shape": (1, 16, 8, 8, 3), "axes": (2, 3)},  # tokens
        {"shape": (1, 3, 3, 8, 8), "axes": (1, 3, 4), "layout": "NTCHW"},
        {"shape": (1, 8, 8, 3), "axes": (1, 2), "kind": TensorProto.UINT8, "scale": 1 / 255},
    ],
    ids=str,
)
def test_an_onnx_models_layout_is_told_from_its_shape(tmp_path, model):
    backbone = backbone_kinds.open_backbone(write_model(tmp_path / "m.onnx", **model))
    features = backbone.features(write_video(tmp_path / "a.mkv", [COLOUR] * 32))
    np.testing.assert_allclose(features, [[0.2, 0.4, 0.8]] * 2, atol=0.01)


def test_onnx_pixels_are_normalised_as_the_json_says(tmp_path):
    path, clip = write_model(tmp_path / "m.onnx", mean=0.5, std=[0.5, 1, 2]), CLIP[:, :8, :8] * 0
    np.testing.assert_allclose(backbone_kinds.open_backbone(path).encode(clip), [-1, -0.5, -0.25])


def test_no_normalisation_is_assumed_but_for_features_that_were_stored_so(tmp_path):
    path, clip = write_model(tmp_path / "m.onnx"), write_video(tmp_path / "a.mkv", [0])
    path.with_suffix(".json").unlink()
    with pytest.raises(InputError, match=r"m.onnx does not say how .* in \S+m.json") as refusal:
        api.extract(clip, tmp_path / "out", path)
    path.with_suffix(".json").write_text(re.search("{.*?}", str(refusal.value))[0])
    api.extract(clip, tmp_path / "out", path)
    path.with_suffix(".json").unlink()
    api.extract(clip.rename(tmp_path / "b.mkv"), tmp_path / "out", path)
    for name in ("a.npy", "b.npy"):
        imagenet = -np.divide(IMAGENET_MEAN, IMAGENET_STD)
        np.testing.assert_allclose(np.load(tmp_path / "out" / name)[0], imagenet, rtol=1e-4)


@pytest.mark.parametrize(
    ("switch", "remedy"),
    [
        ("do_normalize", {"image_mean": [0, 0, 0], "image_std": [1, 1, 1]}),
        ("do_center_crop", {"stretch": [8, 8]}),
    ],
)
def test_a_processors_switch_is_not_ignored(tmp_path, switch, remedy):
    config = transformers.Dinov2Config(image_size=8, **SIZES)
    saved(tmp_path, transformers.Dinov2Model, config, **{switch: False})
    with pytest.raises(InputError, match=f"turns {switch} off. Set .{next(iter(remedy))}"):
        backbone_kinds.open_backbone(tmp_path)
    assert backbone_kinds.open_backbone(tmp_path, as_stored=True).extractor.width == 16
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({switch: False} | remedy))
    assert backbone_kinds.open_backbone(tmp_path).extractor.width == 16


def test_a_map_with_its_channels_elsewhere_than_the_inputs_is_refused(tmp_path):
    path = write_model(tmp_path / "m.onnx", (1, 3, 2, 2), axes=(1,), keeps=1)
    model = onnx.load(path)
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.ones(9, np.float32), "scale"))
    model.graph.node[1].attribute[0].ints[:] = [3]  # the axes, so that it gives 3 x 2 x 9
    onnx.save(model, path)
    with pytest.raises(InputError, match=r"gives \[3, 2, 9\]. Export it to give a vector"):
        backbone_kinds.open_backbone(path)


@pytest.mark.parametrize("external", [False, True])
def test_an_onnx_model_is_recorded_by_its_weights_and_settings(tmp_path, external):
    def record(folder, **changes):
        path = write_model(tmp_path / folder / "m.onnx", external=external, **changes)
        return backbone_kinds.open_backbone(path).extractor

    assert record("a") == record("b")
    assert len({record("c"), record("d", scale=2), record("e", std=2), record("f", resize=9)}) == 4


def digest_over(backbone, *paths):
    return digest_of(paths, backbone.framing, (0.0,) * 3, (1.0,) * 3, "NCTHW")


def test_the_record_covers_each_file_of_weights_in_order_of_name(tmp_path):
    path = write_model(tmp_path / "m.onnx")
    model = onnx.load(path)
    shift = numpy_helper.from_array(np.zeros(1, np.float32), "in_an_attribute")
    model.graph.node.append(helper.make_node("Constant", [], ["shift"], value=shift))
    apart = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **apart)
    opened = backbone_kinds.open_backbone(path)
    expected = digest_over(opened, path, tmp_path / "in_an_attribute", tmp_path / "scale")
    assert opened.extractor.digest == expected


def test_a_model_in_the_runtimes_own_format_is_recorded(tmp_path):
    options, path = onnxruntime.SessionOptions(), tmp_path / "m.ort"
    options.optimized_model_filepath = str(path)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = write_model(tmp_path / "m.onnx")
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
    opened = backbone_kinds.open_backbone(path)
    assert opened.extractor.digest == digest_over(opened, path)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"shape": (1, 3, 16, "h", "w")}, 'any size. Put {"size": 224}'),
        ({"shape": (1, 3, 3, 8, 8)}, "set layout in .*m.json to one of NCTHW, NTCHW"),
        ({"shape": (1, 9), "axes": (1,)}, "Export it to take a batch of RGB"),
        ({"size": 16}, "size is 16, and the model's is 8"),
        ({"sise": 8}, "unknown key sise. Did you mean size"),
        ({"std": [1, 0, 1]}, "std is .* must be one number or three"),
        ({"scale": np.inf}, "NaN or infinity"),
    ],
)
def test_a_bad_onnx_model_is_refused(tmp_path, model, message):
    path = write_model(tmp_path / "m.onnx", **model)
    with pytest.raises(InputError, match=message):
        backbone_kinds.open_backbone(path).features(write_video(tmp_path / "a.mkv", [COLOUR]))


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="no backbone at"):
        backbone_kinds.open_backbone(tmp_path / "m.onnx")
    for content in (b"", b"not a model"):
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(InputError, match="not an ONNX model"):
            backbone_kinds.open_backbone(tmp_path / "m.onnx")


@pytest.mark.slow
def test_the_real_dinov2_agrees_with_transformers(tmp_path):
    name = "facebook/dinov2-small"
    picture = np.random.default_rng(0).integers(256, size=(16, 16, 3)).repeat(16, 0).repeat(16, 1)
    ours = backbone_kinds.open_backbone(name).features(write_video(tmp_path / "a.mkv", [picture]))
    model = transformers.Dinov2Model.from_pretrained(name).requires_grad_(False)
    theirs = model(pixels(picture[None, 16:-16, 16:-16])).pooler_output.numpy()
    print(f"Largest difference: {np.abs(ours - theirs).max():.1e}")
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("name", [backbone_kinds.DEFAULT, "google/siglip2-base-patch16-224"])
def test_the_real_siglip_agrees_with_transformers(tmp_path, name):
    picture = np.random.default_rng(0).integers(256, size=(20, 12, 3), dtype=np.uint8)
    picture = picture.repeat(16, 0).repeat(16, 1)
    ours = backbone_kinds.open_backbone(name).features(write_video(tmp_path / "a.mkv", [picture]))
    print(f"Largest difference: {np.abs(ours - (theirs := siglip_on(picture, name))).max():.1e}")
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
