import re

import jax
import numpy as np
import pytest
import torch
import transformers

from videotext.pretrained.vision import resnet


def saved(folder, kind=transformers.ResNetForImageClassification, **config):
    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16, 24], "depths": [1, 2, 1]}
    model = kind(transformers.ResNetConfig(**sizes | config)).eval()
    for name, tensor in model.state_dict().items():
        if "normalization" in name and tensor.ndim:
            tensor.uniform_(0.5, 1.5) if name.endswith(("var", "weight")) else tensor.normal_(
                0, 0.3
            )
    model.save_pretrained(folder)
    return model.base_model


@pytest.mark.parametrize(
    ("kind", "stem"),
    [(transformers.ResNetForImageClassification, 4), (transformers.ResNetModel, 8)],
)
def test_it_equals_transformers_on_odd_sizes(tmp_path, kind, stem):
    theirs = saved(tmp_path, kind, embedding_size=stem)
    images = np.random.default_rng(0).integers(0, 256, (2, 37, 50, 3), np.uint8)
    scaled = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        expected = theirs(torch.tensor(scaled).float().permute(0, 3, 1, 2)).pooler_output
    ours = jax.jit(lambda model, x: model(x))(resnet.load(str(tmp_path)), images)
    np.testing.assert_allclose(ours, expected[..., 0, 0], rtol=1e-4, atol=1e-4)


def test_an_accelerator_would_not_round_its_convolutions(tmp_path):
    saved(tmp_path)
    images = np.zeros((1, 32, 32, 3), np.uint8)
    traced = jax.jit(lambda model, x: model(x)).trace(resnet.load(str(tmp_path)), images)
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    convolutions = re.findall(r"stablehlo\.convolution.*", text)
    assert convolutions and all("HIGHEST" in one for one in convolutions)
