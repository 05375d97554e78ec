"""The encoder and its tokenizers against transformers."""

import json
import string
import subprocess
import sys

import huggingface_hub
import jax
import numpy as np
import pytest
import torch
import transformers
from flax import nnx

import videotext
from videotext import api, configs
from videotext.errors import InputError
from videotext.io import hub_errors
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
    "kind",
    [
        "BertModel",
        "BertForMaskedLM",
        "RobertaForMaskedLM",
        "XLMRobertaForMaskedLM",
        "DistilBertForMaskedLM",
    ],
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
        "paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_the_real_encoders_equal_transformers(name):
    comments = [
        "that landing was so clean",
        "Café prices are wild: $7.50",
        "ok",
        "Phở ngon 😂 好吃",
    ]
    texts = Tokenizer(TextModel.load(name).tokenizer.definition, False).encode(comments, 512)
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub.locate(name))
    assert [ids.tolist() for ids in texts] == tokenizer(comments)["input_ids"]
    theirs = transformers.AutoModel.from_pretrained(hub.locate(name))
    difference = largest_difference(load(name), theirs, texts)
    print(f"{name}: largest difference {difference:.1e}")
    assert difference < 1e-4


@pytest.mark.parametrize("form", ["shards", "bin", "old bin", "bin shards"])
def test_every_form_of_checkpoint_gives_the_same_weights(tmp_path, form):
    theirs = transformers.RobertaForMaskedLM(transformers.RobertaConfig(**TINY))
    theirs.save_pretrained(tmp_path / "whole")
    state, folder = theirs.state_dict(), tmp_path / "other"
    theirs.config.save_pretrained(folder)
    if form == "shards":
        theirs.save_pretrained(folder, max_shard_size="10KB")
    elif form == "bin shards":
        shards = {name: f"pytorch_model-{number % 3}.bin" for number, name in enumerate(state)}
        for shard in set(shards.values()):
            torch.save(
                {name: state[name] for name in state if shards[name] == shard}, folder / shard
            )
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    else:
        torch.save(
            state, folder / "pytorch_model.bin", _use_new_zipfile_serialization=form == "bin"
        )
    wanted = text_encoder.read_weights(str(tmp_path / "whole"), 2)
    np.testing.assert_equal(text_encoder.read_weights(str(folder), 2), wanted)
    last = max(path for path in folder.iterdir() if path.suffix != ".json")
    last.write_bytes(last.read_bytes()[:-100])
    with pytest.raises(InputError, match=rf"{last.name}.*Copy it again"):
        text_encoder.read_weights(str(folder), 2)


def write_bertweet(folder, kind="BertweetTokenizer", **tokenizer_config):
    """The files of vinai/bertweet-base: a fastBPE dictionary and codes, and only a .bin."""
    pieces = [*"lowe!", *(f"{c}@@" for c in "lowe"), "low", "lo@@", "@USER", "HTTPURL"]
    merges = ["l o", "lo w</w>", "w e</w>", "@ U", "@U S", "@US E", "@USE R</w>"]
    sizes = TINY | {"vocab_size": len(pieces) + 6, "type_vocab_size": 1}
    model = transformers.RobertaForMaskedLM(transformers.RobertaConfig(**sizes))
    model.config.tokenizer_class = kind
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    for name, lines in {"vocab.txt": pieces, "bpe.codes": merges}.items():
        (folder / name).write_text("".join(f"{line} 9\n" for line in lines))
    if tokenizer_config:
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    return str(folder)


@pytest.mark.parametrize(
    "settings", [{}, {"normalization": True}, {"kind": "PhobertTokenizer", "model_max_length": 28}]
)
def test_bertweets_stored_tokenizer_equals_transformers(tmp_path, settings):
    folder = write_bertweet(tmp_path / "model", **settings)
    theirs, rng = transformers.AutoTokenizer.from_pretrained(folder), np.random.default_rng(0)
    parts = [
        "low",
        "l",
        "o",
        "we",
        "!",
        " ",
        " ",
        "\n",
        "😂",
        "@bob",
        "http://a.b",
        "<mask>",
        "<3>",
    ]
    texts = ["".join(rng.choice(parts, count)) for count in range(40)]
    for is_saved_again in (False, True):
        if is_saved_again:
            theirs.add_tokens(["<3>"])
            theirs.save_pretrained(folder)
        stored = json.loads(json.dumps(TextModel.load(folder).to_json()))
        ours = TextModel.from_json(stored).tokenizer.encode(texts, 16)
        wanted = theirs(texts, truncation=True, max_length=16)["input_ids"]
        assert [ids.tolist() for ids in ours] == wanted


def test_a_tokenizer_that_cannot_be_stored_is_named(tmp_path):
    folder = write_bertweet(tmp_path, "BertJapaneseTokenizer")
    with pytest.raises(InputError, match="has a BertJapaneseTokenizer"):
        TextModel.load(folder)


@pytest.mark.slow
def test_a_run_on_bertweet_predicts_without_its_encoder(tmp_path):
    config = configs.load_config("configs/text_only.py", {"train.steps": 2})
    config.model.text_encoder = write_bertweet(tmp_path / "model")
    api.train(config, tmp_path / "run")
    (tmp_path / "model").rename(tmp_path / "gone")
    api.export(tmp_path / "run", tmp_path / "export")
    rows = [{"video_id": "a", "comment": text} for text in ("low", "we ! " * 99)]
    run, export = (videotext.load(tmp_path / name).predict(rows) for name in ("run", "export"))
    assert run == export and run[0]["opinion_probs"] != run[1]["opinion_probs"]


def test_the_commit_is_recorded_and_the_weights_come_from_it(tmp_path, monkeypatch):
    commits, asked = {"v1": "1" * 40, None: "2" * 40}, []
    for commit in commits.values():
        write_bertweet(tmp_path / commit)

    def download(name, file, revision):
        asked.append(commits.get(revision, revision))
        if not (tmp_path / asked[-1] / file).exists():
            raise hub_errors.AbsentFileError("no such file")
        return tmp_path / asked[-1] / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(Tokenizer, "from_pretrained", lambda _: Tokenizer(scratch.definition))
    monkeypatch.setattr(Tokenizer, "size", 1)
    scratch = Tokenizer.from_texts([])
    assert TextModel.load("someone/model@v1").revision == "1" * 40
    assert TextModel.load(str(tmp_path / commits["v1"])).revision is None
    stored = TextModel.load("someone/model").to_json()
    commits[None] = "1" * 40  # The main branch moves.
    asked.clear()
    assert TextModel.from_json(stored).pretrained_weights()
    assert set(asked) == {stored.pop("revision")} == {"2" * 40}
    assert TextModel.from_json(stored).revision is None


def test_a_stored_fast_tokenizer_does_not_import_transformers():
    script = (
        "import sys; from videotext.pretrained.text import TextModel\n"
        "TextModel.from_json(TextModel.load('scratch').to_json()).tokenizer.encode(['a'], 9)\n"
        "assert 'transformers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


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
