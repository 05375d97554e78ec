"""An oracle for VC-CSA that any clone can make, laid out like the one from the authors' code.

The model is the benchmarks' PyTorch one, as published. Tokens, padding, head counts and the order
of the classes are settled here, so that a fault in the product cannot reach both sides.
"""

import csv
import json

import numpy as np
import safetensors.torch
import tokenizers
import torch
import transformers

from benchmarks.baselines.vc_csa import VcCsa, focal_loss
from benchmarks.weights import draw
from csmv_jax.models.vc_csa import Settings
from videotext.pretrained.text_encoder import TextEncoderSettings

CLASSES = {
    "opinion": ["positive", "neutral", "negative"],
    "emotion": ["joy", "disgust", "surprise", "sadness", "trust", "fear", "anger", "anticipation"],
}
HEADS = {"consensus_heads": 8, "grounding_heads": 16, "fusion_heads": 4}
TOKENS = 64  # the authors pad to 512, but all padding positions come out alike

STEP_LIMIT, FEATURE_WIDTH = 12, 10
STEPS = {"single": 1, "short": 5, "full": STEP_LIMIT, "overlong": 17}
COMMENTS = [
    ("short", "the otter stole the show 🦦", "positive", "joy"),
    ("overlong", "Hm", "neutral", "anticipation"),
    ("single", 'Three hours, and then "sold out"?!', "negative", "anger"),
    ("full", "my piñata never broke either", "neutral", "sadness"),
    ("short", "  that bridge is NOT safe", "negative", "fear"),
    ("overlong", "she knows the trail by heart", "positive", "trust"),
]


class Recording(VcCsa):
    """Of the given sizes and text encoder. It keeps the values that lead to its logits."""

    def __init__(self, encoder, feature_width, **sizes):
        to_replace = TextEncoderSettings(encoder.hidden_size, 0, 1, 1, vocabulary=3)
        super().__init__(Settings(**sizes, **HEADS), to_replace, feature_width)
        self.text_encoder["text_encoder"] = transformers.RobertaModel(encoder)
        self.consensus, self.grounding_weights = [], []

    def _consensus(self, *arguments):
        self.consensus.append(super()._consensus(*arguments))
        return self.consensus[-1]

    def _grounding_weights(self, *arguments):
        self.grounding_weights.append(super()._grounding_weights(*arguments))
        return self.grounding_weights[-1]

    def _fuse(self, *arguments):
        tokens = super()._fuse(*arguments)
        self.pooled = tokens.amax(1)
        return tokens

    def intermediates(self):
        return {
            "consensus": torch.cat(self.consensus, 1).detach(),
            "grounding_weights": torch.stack(self.grounding_weights, 1).detach(),
            "pooled": self.pooled.detach(),
        }


def read_rows(folder):
    return list(csv.DictReader((folder / "comments.csv").read_text("utf-8").splitlines()))


def gain_of(name):
    """Such that every weight, and any leak of padding, shows in the results."""
    if name.startswith("multiview"):
        return 0.75  # any more, and its unscaled softmax shuts whole scales out
    return 7.5 if name == "ground_lstm.weight_ih_l0" else 2.5


def write_inputs(folder):
    """Comments, features, a tiny RoBERTa, and a state dict under the authors' names."""
    rng = np.random.default_rng(0)
    (folder / "features").mkdir()
    for video, steps in STEPS.items():
        np.save(folder / "features" / video, rng.standard_normal((steps, FEATURE_WIDTH), "f"))
    with (folder / "comments.csv").open("w", encoding="utf-8", newline="") as file:
        header = ("video_id", "comment", "opinion_label", "emotion_label")
        csv.writer(file).writerows([header, *COMMENTS])

    merges = [("t", "h"), ("th", "e"), ("Ġ", "the"), ("e", "r")]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces += [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.RobertaTokenizer(vocabulary, merges).save_pretrained(folder / "text_encoder")
    encoder = transformers.RobertaConfig(
        vocab_size=len(pieces),
        hidden_size=24,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=40,
        max_position_embeddings=514,
        type_vocab_size=1,
        layer_norm_eps=1e-5,
    )
    sizes = {"video_width": 20, "consensus_width": 32, "conv_layers": 3, "max_steps": STEP_LIMIT}
    torch.manual_seed(0)
    model = Recording(encoder, FEATURE_WIDTH, **sizes)
    # The folder's weights are not the state dict's, which are the ones that `import` must take.
    model.text_encoder.text_encoder.save_pretrained(folder / "text_encoder")
    state = {
        name: torch.tensor(draw(name, x.shape, gain_of(name)))
        for name, x in model.named_parameters()
    }
    state |= {f"{head}_loss.weight": torch.ones(len(names)) for head, names in CLASSES.items()}
    safetensors.torch.save_file(state, folder / "state_dict.safetensors")


def write_results(inputs, folder):
    """What PyTorch computes from an oracle's inputs: probabilities, intermediates and gradients."""
    state, rows = safetensors.torch.load_file(inputs / "state_dict.safetensors"), read_rows(inputs)
    video_width, feature_width, _ = state["visual_encoder.linear.conv1d.weight"].shape
    limit = state["ground_lstm.weight_hh_l0"].shape[1]
    model = Recording(
        transformers.RobertaConfig.from_pretrained(inputs / "text_encoder"),
        feature_width,
        video_width=video_width,
        consensus_width=state["consensus_token"].shape[1],
        conv_layers=sum(name.endswith(".conv.bias") for name in state),
        max_steps=limit,
    ).eval()
    assert not model.load_state_dict(state, strict=False).missing_keys

    tokenizer = transformers.RobertaTokenizer.from_pretrained(inputs / "text_encoder")
    padding = {"padding": "max_length", "max_length": TOKENS, "return_tensors": "pt"}
    text = tokenizer([row["comment"] for row in rows], **padding)
    videos = [np.load(inputs / "features" / f"{row['video_id']}.npy")[:limit] for row in rows]
    features = torch.tensor(np.stack([np.pad(x, [(0, limit - len(x)), (0, 0)]) for x in videos]))
    is_step = torch.arange(limit) < torch.tensor([[len(x)] for x in videos])
    logits = model(text.input_ids, text.attention_mask.bool(), features, is_step)

    losses, expected = {}, [{} for _ in rows]
    for head, names in CLASSES.items():
        labels = torch.tensor([names.index(row[f"{head}_label"]) for row in rows])
        losses[f"{head}_loss"] = focal_loss(logits[head], labels)
        for row, probabilities in zip(expected, logits[head].softmax(1).tolist(), strict=True):
            row[head] = dict(zip(names, probabilities, strict=True))
    sum(losses.values()).backward()
    gradients = {name: x.grad for name, x in model.named_parameters() if x.grad is not None}
    results = {name: loss.item() for name, loss in losses.items()} | {"rows": expected}
    (folder / "expected.json").write_text(json.dumps(results))
    safetensors.torch.save_file(model.intermediates(), folder / "intermediates.safetensors")
    safetensors.torch.save_file(gradients, folder / "gradients.safetensors")
