"""T5-ViteVQA in PyTorch, run as M4C's code runs its model.

Every question has all of its OCR slots, and each decoding step runs the whole fusion transformer.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.layers import Bert, Tokens, Transformer, ViT
from benchmarks.baselines.running import Batch
from vitevqa_jax.data import spelling
from vitevqa_jax.data.packs import NO_WORD, TIME_IDS
from vitevqa_jax.data.vocabulary import BEGIN, END
from vitevqa_jax.models import video_encoder
from vitevqa_jax.models.base import Assets
from vitevqa_jax.models.t5_vitevqa import Settings
from vitevqa_jax.models.video_encoder import AllInOneSettings

Classes = Int[Tensor, "rows steps"]
Scores = Float[Tensor, "rows steps classes"]
_MASKED = -1e4  # M4C's


class Encoded(NamedTuple):
    prefix: Tokens  # the question, the video, then the OCR slots
    present: Bool[Tensor, "rows length"]
    ocr: Tokens


class AllInOne(nn.Module):
    def __init__(self, settings: AllInOneSettings) -> None:
        super().__init__()
        width = settings.vit.width
        self.text, self.vit = Bert(settings.text), ViT(settings.vit)
        self.modalities = nn.Parameter(torch.zeros(2, width))
        self.times = nn.Parameter(torch.zeros(3, width))
        self.pooler = nn.Linear(width, width)

    def forward(self, frames: Tensor, ids: Tensor, is_word: Tensor) -> Tokens:
        by_frame, words = frames.shape[:2], ids.shape[1]
        video = self.vit.embed(frames.flatten(0, 1)).unflatten(0, by_frame)
        video = video + (self.modalities[1] + self.times[:, None])
        text = (self.text(ids, is_word) + self.modalities[0])[:, None].expand(*by_frame, -1, -1)
        x, tokens = torch.cat([text, video], 2), video.shape[2]
        mask = functional.pad(is_word, (0, tokens), value=True).repeat_interleave(by_frame[1], 0)
        fold = tokens // 8
        for block in self.vit.blocks:
            first, on, still, back = x.split([words + 1, fold, tokens - 1 - 2 * fold, fold], 2)
            x = torch.cat([first, on.roll(1, 1), still, back.roll(-1, 1)], 2)
            x = block(x.flatten(0, 1), mask[:, None]).unflatten(0, by_frame)
        x = self.vit.norm(x).mean(1)
        return torch.cat([self.pooler(x[:, :1]).tanh(), x[:, words:]], 1)


class OcrEmbedding(nn.Module):
    def __init__(self, settings: Settings, assets: Assets) -> None:
        super().__init__()
        width = settings.width
        words = {"fasttext": assets.fasttext_width, "phoc": spelling.PHOC_WIDTH}
        self.text = nn.ModuleDict(
            {
                "words": nn.ModuleDict({name: nn.Linear(n, width) for name, n in words.items()}),
                "norm": nn.LayerNorm(width),
                "order": nn.Embedding(settings.ocr_tokens, width),
                "transformer": Transformer(settings.transformer(settings.context_layers)),
            }
        )
        self.appearance = nn.Linear(assets.appearance_width, width)
        self.time = nn.Embedding(TIME_IDS, width // 2)
        self.norm = nn.LayerNorm(width)
        self.boxes = nn.ModuleDict({"linear": nn.Linear(8, width), "norm": nn.LayerNorm(width)})
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, batch: Batch) -> Tokens:
        def unit(name: str) -> Tensor:
            return functional.normalize(batch[name].float(), dim=-1)

        text = self.text
        x = text.norm(text.words.fasttext(unit("fasttext")) + text.words.phoc(unit("phoc")))
        x = text.transformer(x + text.order.weight, batch["is_ocr"][:, None])
        x = x + self.appearance(unit("appearance")) + self.time(batch["times"]).flatten(2)
        return self.dropout(self.norm(x) + self.boxes.norm(self.boxes.linear(batch["boxes"])))


class Decoder(nn.Module):
    def __init__(self, settings: Settings, vocabulary: int) -> None:
        super().__init__()
        width = settings.width
        self.fusion = Transformer(settings.transformer(settings.fusion_layers))
        self.words = nn.Embedding(vocabulary, width)
        self.word_bias = nn.Parameter(torch.zeros(vocabulary))
        self.pointer_query, self.pointer_key = nn.Linear(width, width), nn.Linear(width, width)
        self.word_norm, self.ocr_norm, self.position_norm = (
            nn.LayerNorm(width, 1e-12) for _ in range(3)
        )
        self.positions = nn.Embedding(settings.answer_steps, width)
        self.types = nn.Embedding(2, width)
        self.dropout = nn.Dropout(settings.dropout)

    def _embed(self, previous: Classes, ocr: Tokens) -> Tokens:
        slot = previous - len(self.word_bias)
        copied = slot >= 0
        word = torch.where(
            copied[..., None],
            self.ocr_norm(ocr.take_along_dim(slot.clamp(min=0)[..., None], 1)),
            self.word_norm(self.words(previous.masked_fill(copied, BEGIN))),
        )
        place = self.position_norm(self.positions.weight + self.types(copied.long()))
        return word + self.dropout(place)

    def forward(self, encoded: Encoded, previous: Classes) -> Scores:
        steps, slots = previous.shape[1], encoded.ocr.shape[1]
        x = torch.cat([encoded.prefix, self._embed(previous, encoded.ocr)], 1)
        mask = functional.pad(encoded.present, (0, steps))[:, None].repeat(1, x.shape[1], 1)
        mask[:, -steps:, -steps:] = mask.new_ones(steps, steps).tril()
        x = self.fusion(x, mask)
        ocr, decoded = x[:, -steps - slots : -steps], x[:, -steps:]
        copies = self.pointer_query(decoded) @ self.pointer_key(ocr).mT * x.shape[-1] ** -0.5
        copies = copies.masked_fill(~encoded.present[:, None, -slots:], _MASKED)
        return torch.cat([functional.linear(decoded, self.words.weight, self.word_bias), copies], 2)

    def teacher_forced(self, encoded: Encoded, words: Classes) -> Scores:
        previous = functional.pad(words[:, :-1], (1, 0), value=BEGIN)
        return self(encoded, previous.masked_fill(previous == NO_WORD, END))

    def greedy(self, encoded: Encoded) -> tuple[Classes, Float[Tensor, "rows steps"]]:
        """Each step's class and its probability. Like M4C, it decodes on past an end token."""
        size = len(encoded.prefix), self.positions.num_embeddings
        previous = torch.full(size, BEGIN, device=encoded.prefix.device)
        for _ in range(size[1]):
            scores = self(encoded, previous)
            scores[..., BEGIN] = _MASKED
            best, classes = scores.max(-1)
            previous[:, 1:] = classes[:, :-1]
        return classes, best.sigmoid()


def _adapter(inputs: int, outputs: int) -> nn.Module:
    return nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)


class T5ViteVqa(nn.Module):
    def __init__(self, settings: Settings, assets: Assets) -> None:
        super().__init__()
        text, width = assets.text.settings, settings.width
        video = video_encoder.settings_from_json(assets.encoders["video"])
        self.question = nn.ModuleDict({"bert": Bert(text), "adapter": _adapter(text.width, width)})
        self.video, self.video_adapter = AllInOne(video), _adapter(video.vit.width, width)
        self.ocr = OcrEmbedding(settings, assets)
        self.decoder = Decoder(settings, len(assets.vocabulary))

    def encode(self, batch: Batch) -> Encoded:
        ids, is_word = batch["ids"], batch["is_word"]
        question = self.question.adapter(self.question.bert(ids, is_word))
        video = self.video_adapter(self.video(batch["frames"], ids, is_word))
        ocr = self.ocr(batch)
        present = torch.cat([is_word, is_word.new_ones(video.shape[:2]), batch["is_ocr"]], 1)
        return Encoded(torch.cat([question, video, ocr], 1), present, ocr)

    def loss(self, batch: Batch) -> Float[Tensor, ""]:
        words = batch["words"]
        scores = self.decoder.teacher_forced(self.encode(batch), words).float()
        truth = torch.zeros_like(scores).scatter_(2, words.clamp(min=0)[..., None], 1.0)
        truth[:, 0] = batch["first"]
        losses = functional.binary_cross_entropy_with_logits(scores, truth, reduction="none")
        valid = words != NO_WORD
        return (losses.sum(-1) * valid).sum() / valid.sum().clamp(min=1)
