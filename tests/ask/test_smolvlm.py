import json
import re
import shutil
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import torch
from PIL import Image

from tests.ask import tiny_smolvlm
from videotext.errors import InputError
from videotext.pretrained.smolvlm import programs, settings
from videotext.pretrained.smolvlm.chat import Chat, TextChat
from videotext.pretrained.vision import vit

WORDS = tiny_smolvlm.tokenizer()


@pytest.fixture(params=["cpu", "gpu"])
def backend(request, monkeypatch):
    """The programs that a GPU would take also run on the CPU."""
    told = SimpleNamespace(lax=jax.lax, default_backend=lambda: request.param)
    monkeypatch.setattr(programs, "jax", told)


def pictures(count, side=16):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def their_inputs(model, shown, question, reply="", words=WORDS):
    vision = model.config.vision_config
    tokens = (vision.image_size // vision.patch_size // model.config.scale_factor) ** 2
    picture = f"<fake_token_around_image><global-img>{'<image>' * tokens}<fake_token_around_image>"
    text = f"<|im_start|>User:{picture * len(shown)}{question}<end_of_utterance>\nAssistant:{reply}"
    pixels = torch.tensor(shown / 127.5 - 1).float().permute(0, 3, 1, 2)[None]
    return {"input_ids": torch.tensor([words.encode(text).ids]), "pixel_values": pixels}


def their_log_probabilities(model, *prompt):
    inputs = their_inputs(model, *prompt)
    with torch.no_grad():
        return inputs["input_ids"][0].numpy(), model(**inputs).logits[0].log_softmax(-1).numpy()


def asked(chat, shown, question):
    return chat.request(chat.show([chat.encode(picture) for picture in shown]), question)


@pytest.mark.parametrize("question", ["Why?", "What is on the sign? " * 14])
def test_next_token_equals_transformers(tiny, backend, question):
    folder, model = tiny
    ours = asked(Chat(str(folder)), pictures(2), question).next_token()
    _, theirs = their_log_probabilities(model, pictures(2), question)
    np.testing.assert_allclose(ours, theirs[-1], atol=1e-4)


def test_a_sharded_bfloat16_smolvlm2_with_the_large_models_grid(tmp_path):
    model = tiny_smolvlm.save(tmp_path, "SmolVLM", 110, 3, tied=True, half=True, shard="20KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    ours = asked(Chat(str(tmp_path)), pictures(1, 110), "Why?").next_token()
    _, theirs = their_log_probabilities(model, pictures(1, 110), "Why?")
    np.testing.assert_allclose(ours, theirs[-1], atol=1e-4)


@pytest.mark.parametrize("in_file", [1, 4])
def test_the_large_models_tokenizer_spells_the_whole_pictures_tag_out(tmp_path, in_file):
    """transformers' processor adds the last three markers where the file lacks them."""
    markers = ["<|im_start|>", "<fake_token_around_image>", "<image>", tiny_smolvlm.END]
    words = tiny_smolvlm.tokenizer(markers)
    model = tiny_smolvlm.save(tmp_path, words=words)
    tiny_smolvlm.tokenizer(markers[:in_file]).save(str(tmp_path / "tokenizer.json"))
    ours = asked(Chat(str(tmp_path)), pictures(2), "Why?").next_token()
    _, theirs = their_log_probabilities(model, pictures(2), "Why?", "", words)
    np.testing.assert_allclose(ours, theirs[-1], atol=1e-4)
    tiny_smolvlm.tokenizer(["<|im_start|>", "<other>"]).save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(InputError, match="not this model's tokenizer"):
        Chat(str(tmp_path))


def test_cached_decoding_equals_transformers(tiny, backend):
    folder, model = tiny
    inputs = their_inputs(model, pictures(1), "Why?")
    theirs = model.generate(**inputs, max_new_tokens=10, do_sample=False, eos_token_id=None)
    theirs = theirs[0, -10:].tolist()
    prefix = asked(Chat(str(folder)), pictures(1), "Why?")
    assert prefix.generate(end=-1, most=10) == theirs
    assert prefix.generate(end=theirs[4], most=10) == theirs[: theirs.index(theirs[4])]


def test_a_reply_may_outgrow_the_memory(tiny, backend):
    folder, model = tiny
    question = "Why? " * 28
    inputs = their_inputs(model, pictures(1), question)
    theirs = model.generate(**inputs, max_new_tokens=99, do_sample=False, eos_token_id=None)
    prefix = asked(Chat(str(folder)), pictures(1), question)
    assert prefix.length < prefix.memories[0][0].shape[1] < prefix.length + 99
    assert prefix.generate(end=-1, most=99) == theirs[0, -99:].tolist()
    assert prefix.generate(end=-1, most=0) == []


@pytest.mark.parametrize("backend", ["gpu"], indirect=True)
def test_a_picture_a_chunk_and_a_reply_are_one_program_each_in_full_float32(tiny, backend):
    chat = Chat(str(tiny[0]))
    prefix, decoder = asked(chat, pictures(1), "Why?"), chat.model.decoder
    chunk = (prefix.last, np.zeros(1, np.int32), np.ones((1, 256), bool), prefix.memories, 0)
    for call in (
        lambda: chat.model.vision(pictures(1)[0]),
        lambda: decoder(*chunk),
        lambda: decoder.head(prefix.last),
        lambda: decoder.greedy(prefix.last, prefix.memories, 3, 9, -1),
    ):
        traced = jax.jit(call).trace()
        assert [one.primitive.name for one in traced.jaxpr.eqns] == ["jit"]
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
        products = re.findall(r"stablehlo\.dot_general.*", text)
        assert products and all("HIGHEST" in product for product in products)


def test_replies_scored_together_score_as_they_do_alone(tiny):
    folder, model = tiny
    rng, chat = np.random.default_rng(0), Chat(str(folder))
    replies = ["".join(rng.choice(list("ab"), rng.integers(0, 40))) for _ in range(7)] + ["a"] * 2
    ours = chat.score(asked(chat, pictures(1), "Why?"), replies)
    for reply, score in zip(replies, ours, strict=True):
        ending = f" {reply}{tiny_smolvlm.END}"
        ids, theirs = their_log_probabilities(model, pictures(1), "Why?", ending)
        places = np.arange(len(ids))[-len(reply) - 2 :]
        assert score == pytest.approx(theirs[places - 1, ids[places]].sum(), abs=1e-3)


def test_a_marker_in_a_question_stays_text(tiny):
    assert len(Chat(str(tiny[0])).ids("<image>")) == len("<image>")


def test_what_a_config_leaves_out_has_transformers_defaults(tmp_path):
    import transformers

    text = {"model_type": "llama", "hidden_size": 2048, "rope_theta": 130000}
    config = {"model_type": "smolvlm", "text_config": text, "vision_config": {}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    ours = settings.read_settings(str(tmp_path))
    theirs = transformers.AutoConfig.from_pretrained(tmp_path)
    text = vars(theirs.text_config) | theirs.text_config.rope_parameters
    assert vars(ours.decoder).items() <= text.items()
    assert vit.sizes_in(vars(theirs.vision_config)).items() <= vars(ours.vision).items()
    assert ours.scale_factor == theirs.scale_factor


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(model_type="bert"), "is a bert model"),
        (lambda config: config["text_config"].update(mlp_bias=True), "mlp_bias"),
        (lambda config: config["text_config"].update(intermediate_size=8), "do not fit"),
        (lambda config: config["text_config"].update(num_hidden_layers=3), "lacks 9 weights"),
    ],
)
def test_another_architecture_is_refused(tiny, tmp_path, change, message):
    folder = shutil.copytree(tiny[0], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        Chat(str(folder))


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_file_that_is_cut_short_or_absent_is_named(tiny, tmp_path, name):
    path = shutil.copytree(tiny[0], tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=name):
        Chat(str(path.parent))
    path.unlink()
    with pytest.raises(InputError, match=f"has no {name}\\."):
        Chat(str(path.parent))


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_lower_precision_is_close_to_transformers(tiny, precision):
    folder, model = tiny
    ours = asked(Chat(str(folder), precision), pictures(2), "Why?").next_token()
    _, theirs = their_log_probabilities(model, pictures(2), "Why?")
    assert 1e-4 < np.abs(np.asarray(ours) - np.asarray(theirs[-1])).mean() < 0.1


def test_a_smollm_equals_transformers(tiny, tmp_path, backend):
    import transformers

    words = tiny_smolvlm.tokenizer(["<|im_start|>", "<|im_end|>"])
    torch.manual_seed(0)
    sizes = tiny[1].config.text_config.to_dict() | {
        "tie_word_embeddings": True,
        "initializer_range": 0.3,
    }
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes)).eval()
    model.save_pretrained(tmp_path)
    words.save(str(tmp_path / "tokenizer.json"))
    turns = ["system\nBe brief.", "user\nWho?", "assistant\nAna"]
    turns += ["user\nA text. Why?", "assistant\nAnswer:"]
    ids = words.encode("<|im_end|>\n".join(f"<|im_start|>{turn}" for turn in turns)).ids
    theirs = model(torch.tensor([ids])).logits[0, -1].log_softmax(-1).detach()
    chat = TextChat(str(tmp_path))
    shown = chat.show(chat.start("Be brief.", [("Who?", "Ana")]), "A text.")
    chat.reply(chat.request(shown, " Who?"))  # which must leave what is shown as it was
    np.testing.assert_allclose(
        chat.request(shown, " Why?", "Answer:").next_token(), theirs, atol=1e-4
    )


def test_tiles_are_laid_out_as_transformers_lays_them_out(tiny):
    folder, model = tiny
    chat, [whole], slots = Chat(str(folder)), pictures(1, 32), "<image>" * 4
    shown = [whole[y : y + 16, x : x + 16] for y in (0, 16) for x in (0, 16)]
    shown.append(np.asarray(Image.fromarray(whole).resize((16, 16), Image.Resampling.LANCZOS)))
    around = "<fake_token_around_image>"
    rows = ["".join(f"{around}<row_{y}_col_{x}>{slots}" for x in (1, 2)) + "\n" for y in (1, 2)]
    text = f"<|im_start|>User:{''.join(rows)}\n{around}<global-img>{slots}{around}Why?"
    ids = WORDS.encode(f"{text}{tiny_smolvlm.END}\nAssistant:").ids
    inputs = their_inputs(model, np.stack(shown), "") | {"input_ids": torch.tensor([ids])}
    theirs = model(**inputs).logits[0, -1].log_softmax(-1).detach()
    ours = chat.request(chat.show_in_tiles(whole, 2), "Why?").next_token()
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
