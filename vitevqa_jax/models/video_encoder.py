"""All-in-one (Wang et al., 2023): one ViT over a question and one frame at a time.

`model.video_encoder` names its weights: a ViT, an All-in-one checkpoint's file, or "scratch".
"""

import dataclasses
import logging
import math
import os
from typing import Any

import einops
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, UInt8

from tfds_builders.m4_vitevqa.storage.records import SAMPLED_FRAMES
from videotext.errors import InputError
from videotext.layers.attention import linear
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.pretrained import text_encoder, torch_checkpoint
from videotext.pretrained.hub import Weights
from videotext.pretrained.text import SCRATCH, TextModel
from videotext.pretrained.text_encoder import TextEncoder, TextEncoderSettings
from videotext.pretrained.vision import vit
from videotext.pretrained.vision.vit import ViT, ViTSettings
from videotext.pretrained.weights import Renamer, under
from videotext.settings import settings_from
from vitevqa_jax.data.packs import QuestionTokens
from vitevqa_jax.models.embeddings import embed_question

FrameTokens = Float[Array, "rows frames tokens width"]


_CHECKPOINT_SUFFIXES = (".ckpt", ".pt", ".pth", ".bin", ".safetensors")
_HEAD_WIDTH = 64  # of every All-in-one size; a checkpoint's shapes do not tell it

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class AllInOneSettings:
    vit: ViTSettings
    text: TextEncoderSettings  # with no layers: only its embeddings are used


def roll_tokens(x: FrameTokens) -> FrameTokens:
    """Moves the first eighth of the patches one frame on, and the last eighth one frame back.

    Frames exchange information in no other way. It costs no weights and no arithmetic.
    """
    tokens = x.shape[2]
    fold = tokens // 8
    first, forward, still, back = jnp.split(x, [1, 1 + fold, tokens - fold], axis=2)
    return jnp.concatenate([first, jnp.roll(forward, 1, 1), still, jnp.roll(back, -1, 1)], axis=2)


class AllInOne(nnx.Module):
    def __init__(self, settings: AllInOneSettings, *, rngs: nnx.Rngs) -> None:
        width = settings.vit.width
        self.text = TextEncoder(settings.text, rngs=rngs)
        self.vit = ViT(settings.vit, rngs=rngs)
        # Zeros, so that a pretrained ViT starts out seeing what it was trained on.
        self.modalities = nnx.Param(jnp.zeros((2, width)))
        self.times = nnx.Param(jnp.zeros((SAMPLED_FRAMES, width)))
        self.pooler = linear(width, width, init_std=settings.vit.init_std, rngs=rngs)

    def __call__(
        self,
        frames: UInt8[Array, "rows frames side side 3"],
        question: QuestionTokens | None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "rows features width"]:
        """X^v = T_vl(V_vl, Q): the pooled vector, then the ViT's tokens averaged over frames.

        With no question, it pools the frames' class token in place of the question's.
        """
        text, is_word = self._words(question, len(frames), dropout)
        text = einops.repeat(text, "rows n d -> rows frames n d", frames=frames.shape[1])
        video = self.vit.embed(frames, dropout) + self.modalities[1] + self.times[...][:, None]
        mask = jnp.pad(is_word, ((0, 0), (0, video.shape[2])), constant_values=True)
        for block in self.vit.blocks:
            x = jnp.concatenate([text, roll_tokens(video)], axis=2)
            x = self.vit.run_block(block, x, mask[:, None, None], dropout=dropout)
            text, video = jnp.split(x, [text.shape[2]], axis=2)
        first = video if question is None else text
        x = self.vit.norm(jnp.concatenate([first[:, :, :1], video], axis=2)).mean(axis=1)
        return jnp.concatenate([jnp.tanh(self.pooler(x[:, :1])), x[:, 1:]], axis=1)

    def _words(
        self, question: QuestionTokens | None, rows: int, dropout: Dropout
    ) -> tuple[Float[Array, "rows words width"], Bool[Array, "rows words"]]:
        if question is None:
            return jnp.zeros((rows, 0, self.vit.settings.width)), jnp.zeros((rows, 0), bool)
        words = embed_question(self.text, question, dropout)
        return words.padded() + self.modalities[0], words.mask


def read_settings(name: str, text: TextModel, frame_side: int) -> AllInOneSettings:
    """The architecture that `model.video_encoder` names."""
    words = dataclasses.replace(text.settings, layers=0)
    if _is_checkpoint(name):
        return _checkpoint_settings(name, text)
    if name == SCRATCH:
        patch = max(1, frame_side // 3)
        tower = ViTSettings(
            width=32,
            layers=2,
            heads=1,
            mlp_width=64,
            init_std=None,
            image_side=3 * patch,
            patch_side=patch,
        )
    else:
        tower = vit.read_settings(name)
    return AllInOneSettings(tower, dataclasses.replace(words, width=tower.width))


def settings_from_json(stored: dict[str, Any]) -> AllInOneSettings:
    return AllInOneSettings(
        settings_from(ViTSettings, stored["vit"]),
        settings_from(TextEncoderSettings, stored["text"]),
    )


def read_weights(name: str, settings: AllInOneSettings, text: TextModel) -> Weights:
    """The weights that an `AllInOne` starts from."""
    if name == SCRATCH:
        return {}
    if _is_checkpoint(name):
        return _checkpoint_weights(name)
    weights = under("vit", vit.read_weights(name, settings.vit.layers))
    if text.settings.width != settings.vit.width:
        _log.info("%s is not as wide as %s, so its word embeddings start random.", name, text.name)
        return weights
    return weights | under("text", text.first_layers(0).pretrained_weights())


def _is_checkpoint(name: str) -> bool:
    return name.endswith(_CHECKPOINT_SUFFIXES) or os.path.isfile(os.path.expanduser(name))


def _checkpoint_settings(path: str, text: TextModel) -> AllInOneSettings:
    weights = _checkpoint_weights(path)
    tokens, width = weights["vit.positions"].shape
    patch = math.isqrt(len(weights["vit.patches.kernel"]) // 3)
    vocabulary = len(weights["text.words.embedding"])
    if vocabulary != text.settings.vocabulary:
        raise InputError(
            f"{path} embeds {vocabulary} word pieces, and {text.name} has "
            f"{text.settings.vocabulary}. Set model.text_encoder to the model whose tokenizer "
            "the checkpoint was trained with, which for All-in-one is bert-base-uncased."
        )
    tower = ViTSettings(
        width=width,
        layers=sum(name.endswith(".expand.bias") for name in weights),
        heads=max(1, width // _HEAD_WIDTH),
        mlp_width=len(weights["vit.blocks.0.expand.bias"]),
        dropout=0.1,
        norm_epsilon=1e-6,
        image_side=patch * math.isqrt(tokens - 1),
        patch_side=patch,
        pixel_mean=(0.485, 0.456, 0.406),
        pixel_std=(0.229, 0.224, 0.225),
    )
    positions = len(weights["text.positions.embedding"])
    words = TextEncoderSettings(width=width, layers=0, vocabulary=vocabulary, positions=positions)
    return AllInOneSettings(tower, words)


def _checkpoint_weights(path: str) -> Weights:
    """Reads the names of github.com/showlab/all-in-one, whose ViT has timm's."""
    stored = torch_checkpoint.read_state_dict(os.path.expanduser(path))
    source = {name.removeprefix("module."): tensor for name, tensor in stored.items()}
    layers = max(1, sum(name.endswith(".attn.qkv.weight") for name in source))
    tower = Renamer(source, path)
    vit.rename_embeddings(
        tower, "transformer.patch_embed.proj", "transformer.cls_token", "transformer.pos_embed"
    )
    for layer in range(layers):
        ours, theirs = f"blocks.{layer}", f"transformer.blocks.{layer}"
        tower.norm(f"{ours}.attention_norm", f"{theirs}.norm1")
        tower.linear(f"{ours}.attention.qkv", f"{theirs}.attn.qkv")
        tower.linear(f"{ours}.attention.output", f"{theirs}.attn.proj")
        tower.norm(f"{ours}.mlp_norm", f"{theirs}.norm2")
        tower.linear(f"{ours}.expand", f"{theirs}.mlp.fc1")
        tower.linear(f"{ours}.contract", f"{theirs}.mlp.fc2")
    tower.norm("norm", "transformer.norm")
    weights = under("vit", vit.flatten_embeddings(tower.result()))
    for fused in [name for name in weights if ".qkv." in name]:
        parts = np.array_split(weights.pop(fused), 3, axis=-1)
        for part, tensor in zip(("query", "key", "value"), parts, strict=True):
            weights[fused.replace("qkv", part)] = tensor

    rest = Renamer(source, path)
    rest.copy("modalities", "token_type_embeddings.weight")
    rest.linear("pooler", "pooler.dense")
    weights |= rest.result() | under("text", text_encoder.rename_weights(source, 0, path))
    if (times := source.get("transformer.temporal_embed")) is not None:
        times = times.reshape(-1, times.shape[-1])
        thirds = (2 * np.arange(SAMPLED_FRAMES) + 1) * len(times) // (2 * SAMPLED_FRAMES)
        weights["times"] = times[thirds]
    return weights
