"""Whisper against transformers', tiny and random."""

import itertools
import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers

from videotext.errors import InputError
from videotext.pretrained.whisper import decoding

END, START, ENGLISH, GERMAN, TRANSCRIBE, NO_SPEECH, NO_TIMES = range(57, 64)
GENERATION = {
    "decoder_start_token_id": START,
    "eos_token_id": END,
    "pad_token_id": END,
    "is_multilingual": True,
    "lang_to_id": {"<|en|>": ENGLISH, "<|de|>": GERMAN},
    "task_to_id": {"transcribe": TRANSCRIBE},
    "no_timestamps_token_id": NO_TIMES,
    "suppress_tokens": [1, 2, *range(START, 64)],
    "begin_suppress_tokens": [3, END],
    "alignment_heads": [[1, 0], [1, 1]],
    "max_length": 20,
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whisper")
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}
    config = transformers.WhisperConfig(
        **{f"{part}_{key}": n for part in ("encoder", "decoder") for key, n in sizes.items()},
        **{f"{name}_token_id": END for name in ("pad", "bos", "eos")},
        decoder_start_token_id=START,
        vocab_size=64,
        d_model=16,
    )
    torch.manual_seed(0)
    theirs = transformers.WhisperForConditionalGeneration(config).eval()
    for name, weight in theirs.named_parameters():
        weight.data += (4 if "embed_positions" in name else 0.4) * torch.randn_like(weight)
    theirs.save_pretrained(folder)
    (folder / "generation_config.json").write_text(json.dumps(GENERATION))
    tokenizers.Tokenizer(tokenizers.models.BPE()).save(str(folder / "tokenizer.json"))
    return folder, theirs


def test_each_token_and_its_chance_are_those_of_transformers(tiny, monkeypatch):
    monkeypatch.setattr(decoding, "MOST_TOKENS", 16)
    rng = np.random.default_rng(0)
    windows = [rng.normal(0, 0.1, 9000).astype("f"), np.sin(np.arange(50_000, dtype="f") / 5)]
    features = transformers.WhisperFeatureExtractor()(windows, sampling_rate=16_000).input_features
    heard = decoding.Recogniser(str(tiny[0]))(windows, "de")
    for one, spectrogram, window in zip(heard, features, windows, strict=True):
        ids = torch.tensor([[START, GERMAN, TRANSCRIBE, NO_TIMES, *one.tokens]])
        with torch.inference_mode():
            [logits] = tiny[1](
                torch.tensor(spectrogram[None]), decoder_input_ids=ids
            ).logits.numpy()
        assert one.no_speech == pytest.approx(decoding.softmax(logits[0])[NO_SPEECH], rel=1e-3)
        logits = decoding.log_softmax(logits, axis=1)
        logits[:, GENERATION["suppress_tokens"]] = logits[3, [3, END]] = -np.inf
        best = logits[3:-1]
        assert one.tokens == best.argmax(1).tolist() and len(set(one.tokens)) > 1
        np.testing.assert_allclose(one.log_chances, best.max(1), atol=1e-3)
        assert one.is_whole == (len(one.tokens) < 12)
        assert one.times_s[0] >= 0 and one.times_s[-1] <= len(window) / 16_000


def test_an_unclear_window_takes_its_neighbours_language_and_a_clear_one_its_own(tiny):
    logits = np.zeros((4, 64))
    logits[:, [ENGLISH, GERMAN]] = np.log([[0.99, 0.01], [0.99, 0.01], [0.4, 0.6], [0.01, 0.99]])
    found = decoding.Recogniser(str(tiny[0]))._detect(logits, [30, 30, 2, 20])
    assert found == ["en", "en", "en", "de"]


@pytest.mark.parametrize("seed", range(10))
def test_the_alignment_is_the_best_of_all_that_never_go_back(seed):
    focus = np.random.default_rng(seed).random((seed % 5, 6))
    worth = focus / np.sqrt(focus.sum(0) + 1e-9)
    paths = itertools.combinations_with_replacement(range(6), len(focus))
    best = max(paths, key=lambda path: sum(worth[n, at] for n, at in enumerate(path)))
    assert decoding.aligned(focus).tolist() == list(best)


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="is a bert model"):
        decoding.Recogniser(str(tmp_path))
