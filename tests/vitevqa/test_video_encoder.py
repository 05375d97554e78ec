import dataclasses
import json

import jax
import numpy as np
import pytest
import torch
import transformers
from flax import nnx

from videotext.engine.model_spec import check_weights, weights_of
from videotext.errors import InputError
from videotext.pretrained.text import TextModel
from videotext.pretrained.vision import vit
from vitevqa_jax.data.packs import QuestionTokens
from vitevqa_jax.models import video_encoder
from vitevqa_jax.models.video_encoder import AllInOne, roll_tokens

WIDTH, SIDE, PATCH, WORDS = 128, 16, 4, 120
FRAMES = np.random.default_rng(0).integers(256, size=(2, 3, SIDE, SIDE, 3), dtype=np.uint8)


def randomised(model):
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        weight.data.normal_("norm" in name.lower() and name.endswith("weight"), 0.1)
    return model.eval().requires_grad_(False)


def run(kind, settings, weights, *arguments):
    """Calls the module with these weights, and zeros for any others."""
    model = nnx.eval_shape(lambda: kind(settings, rngs=nnx.Rngs(0)))
    shapes = weights_of(model)
    check_weights(weights, shapes)
    structure, state = nnx.split(model)
    filled = {name: weights.get(name, np.zeros(x.shape, x.dtype)) for name, x in shapes.items()}
    state = nnx.map_state(lambda path, v: v.replace(filled[".".join(map(str, path))]), state)
    return jax.jit(lambda state: nnx.merge(structure, state)(*arguments))(state)


def pixels(images, mean, std):
    return torch.tensor((images / 255 - mean) / std, dtype=torch.float32).movedim(-1, -3)


def saved_vit(folder, kind=transformers.ViTModel):
    size = {"num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 24}
    config = transformers.ViTConfig(hidden_size=WIDTH, image_size=SIDE, patch_size=PATCH, **size)
    model = randomised(kind(config))
    model.save_pretrained(folder)
    scaling = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    (folder / "preprocessor_config.json").write_text(json.dumps(scaling))
    return model.base_model


@pytest.mark.parametrize("kind", [transformers.ViTModel, transformers.ViTForImageClassification])
def test_vit_agrees_with_transformers(tmp_path, kind):
    theirs = saved_vit(tmp_path, kind)(pixels(FRAMES[0], [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]))
    settings = vit.read_settings(str(tmp_path))
    ours = run(vit.ViT, settings, vit.read_weights(str(tmp_path), settings.layers), FRAMES[0])
    np.testing.assert_allclose(ours, theirs.last_hidden_state, atol=1e-4, rtol=0)


def test_an_eighth_of_the_patches_rolls_each_way():
    frame_of = np.broadcast_to(np.arange(3.0)[None, :, None, None], (1, 3, 197, 1))
    assert roll_tokens(frame_of)[0, 0, :, 0].tolist() == [0] + [2] * 24 + [0] * 148 + [1] * 24


def bert_config():
    size = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    return transformers.BertConfig(vocab_size=WORDS, hidden_size=WIDTH, **size)


def text_model(name="scratch", **changes):
    text = TextModel.load("scratch")
    settings = dataclasses.replace(text.settings, **{"vocabulary": WORDS} | changes)
    return TextModel(name, settings, text.tokenizer)


def test_starts_from_a_vit_and_berts_embeddings(tmp_path):
    tower, bert = saved_vit(tmp_path / "vit"), randomised(transformers.BertModel(bert_config()))
    bert.save_pretrained(tmp_path / "bert")
    (tmp_path / "vit" / "preprocessor_config.json").unlink()
    name, text = str(tmp_path / "vit"), text_model(str(tmp_path / "bert"), width=WIDTH)
    settings = video_encoder.read_settings(name, text, frame_side=224)
    assert settings.vit.pixel_mean == settings.vit.pixel_std == (0.5, 0.5, 0.5)
    weights = video_encoder.read_weights(name, settings, text)
    shapes = weights_of(nnx.eval_shape(lambda: AllInOne(settings, rngs=nnx.Rngs(0))))
    check_weights(weights, shapes)
    assert set(shapes) - set(weights) == {"modalities", "times", "pooler.kernel", "pooler.bias"}
    words = bert.embeddings.word_embeddings.weight
    np.testing.assert_array_equal(weights["text.words.embedding"], words)
    np.testing.assert_array_equal(weights["vit.positions"], tower.embeddings.position_embeddings[0])


class TorchAllInOne(torch.nn.Module):
    """All-in-one from PyTorch's own layers, for one question without padding."""

    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.text_embeddings = transformers.BertModel(bert_config()).embeddings
        self.token_type_embeddings = nn.Embedding(2, WIDTH)
        self.pooler = nn.ModuleDict({"dense": nn.Linear(WIDTH, WIDTH)})
        tower = self.transformer = nn.Module()
        tower.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, WIDTH, PATCH, PATCH)})
        tower.cls_token = nn.Parameter(torch.empty(1, 1, WIDTH))
        tower.pos_embed = nn.Parameter(torch.empty(1, 17, WIDTH))
        tower.temporal_embed = nn.Parameter(torch.empty(1, 3, WIDTH))
        options = {"layer_norm_eps": 1e-6, "batch_first": True, "norm_first": True}
        tower.blocks = nn.Sequential(
            *(nn.TransformerEncoderLayer(WIDTH, 2, 24, 0, "gelu", **options) for _ in range(2))
        )
        tower.norm = nn.LayerNorm(WIDTH, 1e-6)

    def forward(self, frames, ids):
        tower, modality, n = self.transformer, self.token_type_embeddings.weight, len(ids)
        text = self.text_embeddings(torch.tensor([ids] * 3)) + modality[0]
        scaled = pixels(frames, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        patches = tower.patch_embed["proj"](scaled).flatten(2).mT
        video = torch.cat([tower.cls_token.expand(3, 1, -1), patches], 1) + tower.pos_embed
        x = torch.cat([text, video + tower.temporal_embed.transpose(0, 1) + modality[1]], 1)
        for block in tower.blocks:
            x[:, n + 1 : n + 3], x[:, -2:] = x[[2, 0, 1], n + 1 : n + 3], x[[1, 2, 0], -2:]
            x = block(x)
        x = tower.norm(x).mean(0)
        return torch.cat([self.pooler["dense"](x[:1]).tanh(), x[n:]])

    def checkpoint(self):
        timm = {
            "self_attn.in_proj_": "attn.qkv.",
            "self_attn.out_proj": "attn.proj",
            "linear": "mlp.fc",
        }
        weights = self.state_dict()
        for old, new in timm.items():
            weights = {name.replace(old, new): x for name, x in weights.items()}
        return {"epoch": 3, "state_dict": weights}


def test_all_in_one_from_a_checkpoint_agrees_with_pytorch(tmp_path):
    theirs, path = randomised(TorchAllInOne()), str(tmp_path / "all-in-one.ckpt")
    torch.save(theirs.checkpoint(), path)
    settings = video_encoder.read_settings(path, text_model(), frame_side=SIDE)
    weights = video_encoder.read_weights(path, settings, text_model())
    question = QuestionTokens(np.array([5, 6, 7, 8, 9, 99]), np.array([[0, 1, 2], [3, 4, -1]]))
    ours = run(AllInOne, settings, weights, FRAMES, jax.device_put(question))
    assert ours.shape == (2, 18, WIDTH)
    for row, ids in enumerate([[5, 6, 7], [8, 9]]):
        np.testing.assert_allclose(ours[row], theirs(FRAMES[row], ids), atol=1e-4, rtol=0)
    with pytest.raises(InputError, match="embeds 120 word pieces"):
        video_encoder.read_settings(path, text_model(vocabulary=99), SIDE)


def test_other_files_are_refused(tmp_path):
    torch.save({"weight": torch.ones(2)}, tmp_path / "other.pt")
    with pytest.raises(InputError, match=r"other\.pt lacks"):
        video_encoder.read_settings(str(tmp_path / "other.pt"), text_model(), SIDE)
    with pytest.raises(InputError, match=r"absent\.ckpt"):
        video_encoder.read_settings(str(tmp_path / "absent.ckpt"), text_model(), SIDE)
    bert_config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a bert model"):
        video_encoder.read_settings(str(tmp_path), text_model(), SIDE)


@pytest.mark.slow
def test_the_real_vit_agrees_with_transformers():
    name = "google/vit-base-patch16-224"
    settings = vit.read_settings(name)
    weights = vit.read_weights(name, settings.layers)
    image = np.random.default_rng(0).integers(256, size=(1, 224, 224, 3)).astype(np.float64)
    model = transformers.ViTModel.from_pretrained(name, add_pooling_layer=False)
    scaled = torch.tensor(image / 127.5 - 1).movedim(-1, -3)
    # In float64: in float32, rounding alone moves transformers' own output by more than 1e-4.
    theirs = model.double().requires_grad_(False)(scaled).last_hidden_state.numpy()
    with jax.enable_x64():
        wide = {name: weight.astype(np.float64) for name, weight in weights.items()}
        difference = np.abs(np.asarray(run(vit.ViT, settings, wide, image)) - theirs).max()
    print(f"Largest difference: {difference:.1e}")
    assert difference < 1e-4
