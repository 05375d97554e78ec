"""A tiny random SmolVLM, made and saved by transformers."""

import tokenizers

MARKERS = ["<|im_start|>", "<fake_token_around_image>", "<global-img>", "<image>"]
END = "<end_of_utterance>"


def tokenizer(markers=(*MARKERS, END)):
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    made = tokenizers.Tokenizer(tokenizers.models.BPE({c: n for n, c in enumerate(letters)}, []))
    made.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = tokenizers.decoders.ByteLevel()
    made.add_special_tokens(list(markers))
    return made


def save(
    folder, family="Idefics3", side=16, factor=2, tied=False, half=False, shard="1GB", words=None
):
    """Returns the PyTorch model, in float32 with the values that were saved."""
    import torch
    import transformers

    words = words or tokenizer()
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2}
    config = getattr(transformers, f"{family}Config")(
        vision_config=sizes | {"num_attention_heads": 2, "image_size": side, "patch_size": 4},
        text_config=sizes
        | {
            "model_type": "llama",
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 8,
            "vocab_size": words.get_vocab_size(),
            "rms_norm_eps": 1e-5,
            "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
            "pad_token_id": 0,
        },
        scale_factor=factor,
        image_token_id=words.token_to_id("<image>"),
        tie_word_embeddings=tied,
    )
    torch.manual_seed(0)
    model = getattr(transformers, f"{family}ForConditionalGeneration")(config).eval()
    for name, weight in model.named_parameters():
        weight.data.normal_(float("norm" in name and "weight" in name), 0.3)
        weight.data = weight.data.to(torch.bfloat16 if half else torch.float32)
    model.save_pretrained(folder, max_shard_size=shard)
    words.save(str(folder / "tokenizer.json"))
    return model.float()
