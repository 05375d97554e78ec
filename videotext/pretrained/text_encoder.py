"""The BERT, DistilBERT and RoBERTa encoder, over rows that may hold several texts each."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from videotext.errors import InputError
from videotext.io import files
from videotext.layers.attention import Mask
from videotext.layers.dropout import NO_DROPOUT, Dropout
from videotext.layers.transformer import Transformer, TransformerSettings, layer_norm
from videotext.pretrained import hub
from videotext.pretrained.weights import Renamer

# DistilBERT is BERT without token types, under other names.
_DISTILBERT_KEYS = {
    "dim": "hidden_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "dropout": "hidden_dropout_prob",
    "attention_dropout": "attention_probs_dropout_prob",
    "activation": "hidden_act",
}
# A block's parts: our name, BERT's and DistilBERT's.
_BLOCK_NAMES = (
    ("attention.query", "attention.self.query", "attention.q_lin"),
    ("attention.key", "attention.self.key", "attention.k_lin"),
    ("attention.value", "attention.self.value", "attention.v_lin"),
    ("attention.output", "attention.output.dense", "attention.out_lin"),
    ("attention_norm", "attention.output.LayerNorm", "sa_layer_norm"),
    ("expand", "intermediate.dense", "ffn.lin1"),
    ("contract", "output.dense", "ffn.lin2"),
    ("mlp_norm", "output.LayerNorm", "output_layer_norm"),
)


@dataclasses.dataclass(frozen=True)
class TextEncoderSettings(TransformerSettings):
    vocabulary: int = 30522
    positions: int = 512
    token_types: int = 2
    padding_id: int = 0
    first_position: int = 0  # RoBERTa counts from one past the position that all padding takes

    @property
    def max_tokens(self) -> int:
        return self.positions - self.first_position


def _untrained_where(
    is_padding: Bool[Array, "*tokens"], x: Float[Array, "*tokens width"]
) -> Float[Array, "*tokens width"]:
    """Padding's embeddings get no gradient, as in PyTorch."""
    return jnp.where(is_padding[..., None], jax.lax.stop_gradient(x), x)


class TextEncoder(nnx.Module):
    def __init__(self, settings: TextEncoderSettings, *, rngs: nnx.Rngs) -> None:
        def table(size: int) -> nnx.Embed:
            init = nnx.initializers.normal(0.02)
            return nnx.Embed(size, settings.width, embedding_init=init, rngs=rngs)

        self.settings = settings
        self.words = table(settings.vocabulary)
        self.positions = table(settings.positions)
        self.token_types = table(settings.token_types) if settings.token_types else None
        self.norm = layer_norm(settings.width, settings.norm_epsilon, rngs=rngs)
        self.transformer = Transformer(settings, rngs=rngs)

    def __call__(
        self,
        ids: Int[Array, "rows length"],
        positions: Int[Array, "#rows length"],
        mask: Mask,
        dropout: Dropout = NO_DROPOUT,
    ) -> Float[Array, "rows length width"]:
        """`positions` count from 0 in each text; `mask` says which tokens each token sees."""
        return self.transformer(self.embed(ids, positions, dropout), mask, dropout)

    def embed(
        self, ids: Int[Array, "*shape"], positions: Int[Array, "*#shape"], dropout: Dropout
    ) -> Float[Array, "*shape width"]:
        """The first block's input: word, position and type embeddings, summed and normalised."""
        words = _untrained_where(ids == self.settings.padding_id, self.words(ids))
        places = self.positions(positions + self.settings.first_position)
        places = _untrained_where(positions < 0, places)
        x = words + places
        if self.token_types is not None:
            x += self.token_types.embedding[0]
        return dropout(self.norm(x), self.settings.dropout)


def read_settings(model: str) -> TextEncoderSettings:
    """The architecture of a model on the hub or in a folder."""
    path = hub.model_file(model, "config.json")
    config = files.read_json(path)
    if config.get("model_type") == "distilbert":
        config = {_DISTILBERT_KEYS.get(key, key): value for key, value in config.items()}
        config["type_vocab_size"] = 0
    family, activation = config.get("model_type"), config.get("hidden_act", "gelu")
    is_bert = family in ("bert", "distilbert")
    if not (is_bert or family in ("roberta", "xlm-roberta")) or activation != "gelu":
        raise InputError(
            f"{model} is a {family} model with {activation}. The text encoder must be "
            "a BERT, a DistilBERT, a RoBERTa or an XLM-RoBERTa with gelu, such as roberta-base."
        )
    if config.get("position_embedding_type", "absolute") != "absolute":
        raise InputError(f"{model} has relative positions. Choose an encoder with absolute ones.")
    padding_id = config.get("pad_token_id", 0 if is_bert else 1)
    try:
        return TextEncoderSettings(
            width=config["hidden_size"],
            layers=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            mlp_width=config["intermediate_size"],
            dropout=config.get("hidden_dropout_prob", 0.1),
            attention_dropout=config.get("attention_probs_dropout_prob", 0.1),
            norm_epsilon=config.get("layer_norm_eps", 1e-12),
            vocabulary=config["vocab_size"],
            positions=config["max_position_embeddings"],
            token_types=config.get("type_vocab_size", 2),
            padding_id=padding_id,
            first_position=0 if is_bert else padding_id + 1,
        )
    except KeyError as key:
        raise InputError(f"{path} lacks {key}. Save the model with save_pretrained.") from None


def rename_weights(source: hub.Weights, layers: int, origin: str) -> hub.Weights:
    """transformers' weights, under any prefix, as those of a `TextEncoder` of `layers` blocks."""
    anchor = "embeddings.word_embeddings.weight"
    prefix = next((name.removesuffix(anchor) for name in source if name.endswith(anchor)), "")
    distilled = any(name.startswith(f"{prefix}transformer.layer.") for name in source)
    renamer = Renamer(source, origin)
    renamer.embedding("words", f"{prefix}embeddings.word_embeddings")
    renamer.embedding("positions", f"{prefix}embeddings.position_embeddings")
    if not distilled:
        renamer.embedding("token_types", f"{prefix}embeddings.token_type_embeddings")
    renamer.norm("norm", f"{prefix}embeddings.LayerNorm")
    for layer in range(layers):
        block = f"{prefix}{'transformer' if distilled else 'encoder'}.layer.{layer}"
        for ours, berts, distilberts in _BLOCK_NAMES:
            rename = renamer.norm if ours.endswith("_norm") else renamer.linear
            theirs = distilberts if distilled else berts
            rename(f"transformer.blocks.{layer}.{ours}", f"{block}.{theirs}")
    return renamer.result()


def read_weights(model: str, layers: int) -> hub.Weights:
    """The embeddings and the first `layers` blocks of a model on the hub or in a folder."""
    return rename_weights(hub.read_checkpoint(model), layers, model)
