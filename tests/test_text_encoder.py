"""The encoder and its tokenizers against transformers."""

import json
import string

import jax
import numpy as np
import pytest
import torch
import transformers
from flax import nnx

from videotext.errors import InputError
from videotext.pretrained import hub, text_encoder
from videotext.pretrained.text import TextModel, Tokenizer

TINY = {
    "vocab_size": 60,
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 40,
    "max_position_embeddings": 30,
    "initializer_range": 0.3,
}


def load(model):
    settings = text_encoder.read_settings(model)
    encoder = nnx.eval_shape(lambda: text_encoder.TextEncoder(settings, rngs=nnx.Rngs(0)))
    weights = text_encoder.read_weights(model, settings.layers)
    for path, variable in nnx.to_flat_state(nnx.state(encoder)):
        variable.set_value(jax.numpy.asarray(weights.pop(".".join(map(str, path)))))
    assert not weights
    return encoder


def largest_difference(ours, theirs, texts):
    """Ours reads all the texts in one row; theirs reads each alone."""
    owner = np.concatenate([np.full(len(ids), n) for n, ids in enumerate(texts)])
    positions = np.concatenate([np.arange(len(ids)) for ids in texts])
    inputs = np.concatenate(texts)[None], positions[None], (owner[:, None] == owner)[None]
    packed = nnx.jit(lambda model, *inputs: model(*inputs))(ours, *inputs)[0]
    with torch.no_grad():
        alone = [theirs.eval()(torch.tensor(ids)[None]).last_hidden_state[0] for ids in texts]
    return np.abs(packed - torch.cat(alone).numpy()).max()


@pytest.mark.parametrize(
    "kind", ["BertModel", "BertForMaskedLM", "RobertaForMaskedLM", "DistilBertForMaskedLM"]
)
def test_a_packed_row_equals_transformers_on_each_text(kind, tmp_path):
    torch.manual_seed(0)
    architecture = getattr(transformers, kind)
    sizes = TINY | ({"hidden_dim": 40} if kind.startswith("Distil") else {})
    theirs = architecture(architecture.config_class(**sizes))
    for parameter in theirs.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    theirs.save_pretrained(tmp_path)
    texts = [np.random.default_rng(n).integers(3, 60, n) for n in (5, 1, 12)]
    assert largest_difference(load(str(tmp_path)), theirs.base_model, texts) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "roberta-base",
        "distilroberta-base",
        "bert-base-uncased",
        "distilbert-base-uncased",
        "all-MiniLM-L6-v2",
    ],
)
def test_the_real_encoders_equal_transformers(name):
    comments = ["that landing was so clean", "Café prices are wild: $7.50", "ok"]
    texts = TextModel.load(name).tokenizer.encode(comments, 512)
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.locate(name))
    assert [ids.tolist() for ids in texts] == tokenizer(comments)["input_ids"]
    theirs = transformers.AutoModel.from_pretrained(hub.locate(name))
    difference = largest_difference(load(name), theirs, texts)
    print(f"{name}: largest difference {difference:.1e}")
    assert difference < 1e-4


def test_wordpiece_spells_emoji_out(tmp_path):
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "lol",
        "face",
        "with",
        "tears",
        "of",
        "joy",
    ]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    (ids,) = Tokenizer.from_pretrained(str(tmp_path)).encode(["LOL😂"], 512)
    assert " ".join(words[i] for i in ids) == "[CLS] lol face with tears of joy [SEP]"


def test_byte_level_tokenizers_keep_emoji_as_they_are(pytorch_oracle):
    folder = str(pytorch_oracle / "text_encoder")
    (ids,) = Tokenizer.from_pretrained(folder).encode(["no way 😂"], 512)
    assert ids.tolist() == transformers.AutoTokenizer.from_pretrained(folder)("no way 😂").input_ids


def test_any_text_is_cut_to_the_limit_with_its_end_token():
    rng = np.random.default_rng(0)
    alphabet = [*string.printable, "😂", "\ud83d", "é", "\x00", "中"]
    texts = ["".join(alphabet[i] for i in rng.integers(len(alphabet), size=n)) for n in range(60)]
    for ids in Tokenizer.from_texts(["a few words"]).encode(texts, 9):
        assert len(ids) <= 9 and (ids[0], ids[-1]) == (2, 3)


def test_a_folder_that_is_not_a_whole_encoder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"has no config\.json"):
        TextModel.load(str(tmp_path))
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a gpt2 model"):
        TextModel.load(str(tmp_path))
    transformers.BertModel(transformers.BertConfig(**TINY)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        TextModel.load(str(tmp_path))
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="not a whole safetensors file"):
        text_encoder.read_weights(str(tmp_path), 2)
