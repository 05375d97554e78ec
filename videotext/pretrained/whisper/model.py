"""The encoder of 30 seconds of sound, and the decoder, which takes one token at a time.

Each block is jitted alone, so that one small program serves every layer.
"""

import functools

import einops
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from videotext.errors import InputError
from videotext.layers.attention import Attention, Heads, fold_keys
from videotext.layers.transformer import TransformerSettings, gelu, layer_norm
from videotext.pretrained import hub
from videotext.pretrained.vision.vit import PreNormBlock
from videotext.pretrained.weights import Renamer, with_weights

Sound = Float[Array, "frames width"]
Sounds = tuple[Float[Array, "windows frames width"], Float[Array, "windows width frames"]]
"""In both orders, since a CPU's products are twice as fast along the last axis."""
Token = Float[Array, "windows width"]
Memory = tuple[Heads, Heads]
"""One layer's keys and values."""


class EncoderBlock(PreNormBlock):
    @jax.jit
    def __call__(self, x: Sound) -> Sound:  # type: ignore[override]
        return super().__call__(x)


class DecoderBlock(PreNormBlock):
    def __init__(self, settings: TransformerSettings, *, rngs: nnx.Rngs) -> None:
        super().__init__(settings, rngs=rngs)
        self.cross_norm = layer_norm(settings.width, settings.norm_epsilon, rngs=rngs)
        self.cross = Attention(settings.width, settings.heads, rngs=rngs)

    @functools.partial(jax.jit, donate_argnames="memory")
    def step(
        self, x: Token, at: int, memory: Memory, sound: Sounds
    ) -> tuple[Token, Memory, Float[Array, "windows heads frames"]]:
        """Reads the token at position `at`. It also returns where each head listens."""
        normed = self.attention_norm(x)[:, None]
        keys, values = (
            jax.lax.dynamic_update_slice_in_dim(past, new, at, axis=2)
            for past, new in zip(memory, self.attention.keys_values(normed), strict=True)
        )
        x += self.attention.attend(normed, keys, values, jnp.arange(keys.shape[2])[None] <= at)[
            :, 0
        ]
        heard, weights = self._listen(self.cross_norm(x), sound)
        x += heard
        return x + self.contract(gelu(self.expand(self.mlp_norm(x)))), (keys, values), weights

    def _listen(
        self, x: Token, sound: Sounds
    ) -> tuple[Token, Float[Array, "windows heads frames"]]:
        """Both projections of the sound move to the query's side, so that no layer copies it."""
        cross = self.cross
        queries = fold_keys(cross.query(x), cross.key, cross.heads)
        weights = jax.nn.softmax(_few_by_many(queries, sound[0]))
        kernel = einops.rearrange(cross.value.kernel[...], "e (h d) -> e h d", h=cross.heads)
        values = jnp.einsum("whe,ehd->whd", _few_by_many(weights, sound[1]), kernel).reshape(
            x.shape
        )
        assert cross.value.bias is not None
        return cross.output(values + cross.value.bias), weights


def _few_by_many(
    few: Float[Array, "windows few inner"], many: Float[Array, "windows many inner"]
) -> Float[Array, "windows few many"]:
    """The barriers keep `many` on the left, where XLA reads it in place and does not repack it."""
    return jax.lax.optimization_barrier(many @ jax.lax.optimization_barrier(few.mT)).mT


class Whisper(nnx.Module):
    def __init__(self, config: dict[str, int], *, rngs: nnx.Rngs) -> None:
        width = config["d_model"]
        encoder, decoder = (
            TransformerSettings(
                width,
                config[f"{part}_layers"],
                config[f"{part}_attention_heads"],
                config[f"{part}_ffn_dim"],
                norm_epsilon=1e-5,
            )
            for part in ("encoder", "decoder")
        )
        self.stem = Stem(config["num_mel_bins"], config["max_source_positions"], width, rngs=rngs)
        self.encoder = nnx.List([EncoderBlock(encoder, rngs=rngs) for _ in range(encoder.layers)])
        self.sound_norm = layer_norm(width, encoder.norm_epsilon, rngs=rngs)
        self.words = Words(config["vocab_size"], config["max_target_positions"], width, rngs=rngs)
        self.decoder = nnx.List([DecoderBlock(decoder, rngs=rngs) for _ in range(decoder.layers)])

    def encode(self, spectrogram: Float[Array, "bins 2*frames"]) -> Sound:
        x = self.stem(spectrogram)
        for block in self.encoder:
            x = block(x)
        return self.sound_norm(x)

    def empty_memories(self, windows: int, tokens: int) -> list[Memory]:
        heads = self.decoder[0].attention.heads
        shape = windows, heads, tokens, self.words.table.features // heads
        return [(jnp.zeros(shape), jnp.zeros(shape)) for _ in self.decoder]

    def step(
        self, ids: Int[np.ndarray, " windows"], at: int, memories: list[Memory], sound: Sounds
    ) -> tuple[Token, list[Float[Array, "windows heads frames"]]]:
        """The last state, and each layer's attention to the sound. `memories` gain the token."""
        x, attention = self.words.embed(ids, at), []
        for layer, block in enumerate(self.decoder):
            x, memories[layer], weights = block.step(x, at, memories[layer], sound)
            attention.append(weights)
        return x, attention


class Stem(nnx.Module):
    def __init__(self, bins: int, frames: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.conv1 = nnx.Conv(bins, width, 3, padding=1, rngs=rngs)
        self.conv2 = nnx.Conv(width, width, 3, strides=2, padding=1, rngs=rngs)
        self.positions = nnx.Embed(frames, width, rngs=rngs)

    @jax.jit
    def __call__(self, spectrogram: Float[Array, "bins 2*frames"]) -> Sound:
        return gelu(self.conv2(gelu(self.conv1(spectrogram.T)))) + self.positions.embedding[...]


class Words(nnx.Module):
    def __init__(self, vocabulary: int, longest: int, width: int, *, rngs: nnx.Rngs) -> None:
        self.table = nnx.Embed(vocabulary, width, rngs=rngs)
        self.positions = nnx.Embed(longest, width, rngs=rngs)
        self.norm = layer_norm(width, 1e-5, rngs=rngs)

    @jax.jit
    def embed(self, ids: Int[np.ndarray, " windows"], at: int) -> Token:
        return self.table(jnp.asarray(ids)) + self.positions.embedding[...][at]

    @jax.jit
    def logits(self, x: Token) -> Float[Array, "windows vocabulary"]:
        return jnp.inner(self.norm(x), self.table.embedding[...])


def load(model: str) -> Whisper:
    """The model of this hub name or folder, in float32."""
    config = hub.read_config(model)
    if (family := config.get("model_type")) != "whisper":
        raise InputError(f"{model} is a {family} model. Choose one such as openai/whisper-small.")
    source = {name.removeprefix("model."): x for name, x in hub.read_checkpoint(model).items()}
    # Whisper's keys have no bias, since softmax would cancel it.
    source |= {
        name.replace("q_proj", "k_proj"): 0 * x
        for name, x in source.items()
        if name.endswith("q_proj.bias")
    }
    renamer = Renamer(source, model)
    for name in ("conv1", "conv2"):
        renamer.copy(f"stem.{name}.kernel", f"encoder.{name}.weight", (2, 1, 0))
        renamer.copy(f"stem.{name}.bias", f"encoder.{name}.bias")
    renamer.embedding("stem.positions", "encoder.embed_positions")
    renamer.norm("sound_norm", "encoder.layer_norm")
    renamer.embedding("words.table", "decoder.embed_tokens")
    renamer.embedding("words.positions", "decoder.embed_positions")
    renamer.norm("words.norm", "decoder.layer_norm")
    for part, more in (("encoder", {}), ("decoder", {"cross": "encoder_attn"})):
        for layer in range(config[f"{part}_layers"]):
            ours, theirs = f"{part}.{layer}", f"{part}.layers.{layer}"
            for attention, name in ({"attention": "self_attn"} | more).items():
                renamer.norm(f"{ours}.{attention}_norm", f"{theirs}.{name}_layer_norm")
                renamer.attention(f"{ours}.{attention}", f"{theirs}.{name}")
            renamer.norm(f"{ours}.mlp_norm", f"{theirs}.final_layer_norm")
            renamer.linear(f"{ours}.expand", f"{theirs}.fc1")
            renamer.linear(f"{ours}.contract", f"{theirs}.fc2")
    return with_weights(lambda rngs: Whisper(config, rngs=rngs), renamer.result(), model)
