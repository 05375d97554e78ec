"""Trains and scores with the PyTorch VC-CSA, on the comments that our side gets."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
import torch
from jaxtyping import Float, Float32
from torch import Tensor, nn

from benchmarks import tasks, weights
from benchmarks.baselines import onnx_encoder, running, vc_csa
from benchmarks.baselines.careful import CarefulVcCsa
from benchmarks.baselines.running import Batch
from benchmarks.comments import CommentData
from benchmarks.measuring import STEPS_A_SAMPLE, Result, in_samples, time_each
from benchmarks.options import Options
from csmv_jax.models.base import LABELS
from csmv_jax.task import Task
from tfds_builders.csmv import VideoFeatures
from videotext.engine.precision import pays

_CPU_MICRO_BATCH = 4  # as published, each comment's activations take over a gigabyte
_CPU_PUBLISHED_SCORED = 16  # padded alike, all comments cost the same: about a second each
_SORTED_BATCHES = 128  # in training, so many batches' comments are sorted by length together
_CPU_TOKENS, _GPU_TOKENS = 1024, 16384  # in a batch of the text encoder, when scoring

Probabilities = Float32[np.ndarray, "comments classes"]


def build(task: Task, careful: bool, gain: float = 1.0) -> vc_csa.VcCsa:
    sizes: Any = task.settings
    kind = CarefulVcCsa if careful else vc_csa.VcCsa
    model = kind(sizes, task.text_model.settings, task.assets["feature_width"])
    for name, weight in model.named_parameters():
        weight.data = torch.from_numpy(weights.draw(name, tuple(weight.shape), gain))
    return model.to(running.device())


def _padded(rows: Sequence[np.ndarray], length: int | None, fill: int) -> tuple[Tensor, Tensor]:
    """The rows padded to `length` or to their longest, and where they are real."""
    lengths = np.array([len(row) for row in rows])
    real = np.arange(length or lengths.max()) < lengths[:, None]
    padded = np.full((*real.shape, *rows[0].shape[1:]), fill, rows[0].dtype)
    padded[real] = np.concatenate(rows)
    return running.place(padded), running.place(real)


def collate(
    task: Task,
    tokens: Sequence[np.ndarray],
    videos: Sequence[str],
    features: VideoFeatures,
    careful: bool,
) -> Batch:
    """Padded to the batch's longest if `careful`, and else to the limits."""
    limits = task.limits
    read = [features.read(video)[: limits.max_steps] for video in videos]
    ids, is_word = _padded(tokens, None if careful else limits.max_tokens, limits.padding_id)
    steps, is_step = _padded(read, None if careful else limits.max_steps, 0)
    return {"ids": ids.long(), "is_word": is_word, "features": steps, "is_step": is_step}


def logits_of(model: nn.Module, batch: Batch) -> dict[str, Tensor]:
    return model(batch["ids"], batch["is_word"], batch["features"], batch["is_step"])


def loss_of(model: nn.Module, batch: Batch) -> Float[Tensor, ""]:
    logits = logits_of(model, batch)
    return sum(vc_csa.focal_loss(x.float(), batch[head]) for head, x in logits.items())


def _prepare(options: Options, careful: bool, compiled: bool) -> tuple[CommentData, Task, Any]:
    data = CommentData.of(options)
    task = tasks.sentiment_task(data, options.tiny)
    model: Any = build(task, careful)
    if compiled:
        model.compile_text_layers()
    return data, task, model


def _compiled_once(work: Iterator[int], compiled: bool) -> Iterator[int]:
    """The warm-up meets every shape. A later compilation would pass for slowness."""
    yield next(work)
    with torch.compiler.set_stance("fail_on_recompile") if compiled else contextlib.nullcontext():
        yield from work


def training(
    options: Options, careful: bool, precision: str = "float32", compiled: bool = False
) -> Result:
    data, task, model = _prepare(options, careful, compiled)
    comments = data.comments("train")
    tokens = task.text_model.tokenizer.encode(comments.texts, task.limits.max_tokens)
    labels = task.examples("train").labels

    def load(rows: np.ndarray) -> Batch:
        videos = [comments.video_ids[row] for row in rows]
        batch = collate(task, [tokens[row] for row in rows], videos, data.features, careful)
        return batch | {head: running.place(labels[head][rows]).long() for head in LABELS}

    rate = task.config.optimizer.learning_rate
    optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=0, fused=careful or None)
    micro_batch = 0 if careful else options.micro_batch or _CPU_MICRO_BATCH * running.on_cpu()
    planned = tasks.training_batches(task, micro_batch or None)
    if careful:  # A sample has one batch from the middle of each part of the order by length.
        pool = np.stack(list(itertools.islice(planned, _SORTED_BATCHES)))
        by_length = np.reshape(sorted(pool.flat, key=lambda row: len(tokens[row])), pool.shape)
        parts = np.array_split(by_length, STEPS_A_SAMPLE)
        planned = itertools.cycle(part[len(part) // 2] for part in parts)
    batches = running.load_ahead(load, planned)
    loss = running.autocast(precision)(lambda batch: loss_of(model, batch))
    work = running.train(model, loss, batches, optimizer, micro_batch)
    if careful:
        return time_each(_compiled_once(in_samples(work), compiled), options.repeats)
    note = f"accumulates each batch's gradient over parts of {micro_batch} comments"
    return time_each(work, options.slow_repeats) | ({"note": note} if micro_batch else {})


def _probabilities(logits: dict[str, Tensor]) -> Tensor:
    return torch.cat([logits[head].float().softmax(1) for head in LABELS], 1)


def scorer(
    task: Task, model: CarefulVcCsa, features: VideoFeatures, precision: str
) -> Callable[[Sequence[str], Sequence[str]], Probabilities]:
    """Encodes the texts in batches of like length, and then takes one video's at a time."""
    limits, encode = task.limits, model.eval().encode_text
    if precision == "int8":
        encode = onnx_encoder.int8_encoder(model.text_encoder.text_encoder)
        precision = "bfloat16" if pays("bfloat16", jax.devices("cpu")[0]) else "float32"
    elif precision == "bfloat16":
        model.text_encoder.bfloat16()
    for module in model.modules():  # Rounded once; the LSTM's long memory stays in float32.
        if precision == "bfloat16" and isinstance(
            module, nn.Linear | nn.Conv1d | nn.MultiheadAttention
        ):
            module.bfloat16()

    def states_of(texts: Sequence[str]) -> dict[int, Tensor]:
        tokens = task.text_model.tokenizer.encode(texts, limits.max_tokens)
        waiting, states = sorted(range(len(texts)), key=lambda row: -len(tokens[row])), {}
        while waiting:
            room = _CPU_TOKENS if running.on_cpu() else _GPU_TOKENS
            longest = len(tokens[waiting[0]])
            rows = [
                row for row in waiting[: max(2, room // longest)] if 2 * len(tokens[row]) > longest
            ]
            ids, is_word = _padded([tokens[row] for row in rows], None, limits.padding_id)
            for row, x in zip(rows, encode(ids.long(), is_word), strict=True):
                states[row] = x[: len(tokens[row])]
            waiting = waiting[len(rows) :]
        return states

    @torch.inference_mode()
    def score(texts: Sequence[str], videos: Sequence[str]) -> Probabilities:
        states, sections = states_of(texts), collections.defaultdict(list)
        for row, video in enumerate(videos):
            sections[video].append(row)
        found = torch.zeros(len(texts), sum(map(len, LABELS.values())), device=running.device())
        for video, rows in sections.items():
            own = [states[row] for row in rows]
            text = nn.utils.rnn.pad_sequence(own, batch_first=True)
            is_word = _padded([np.zeros(len(x)) for x in own], None, 0)[1]
            steps = _padded([features.read(video)[: limits.max_steps]], None, 0)
            with running.autocast(precision):
                found[rows] = _probabilities(model.classify(text, is_word, *steps))
        return found.cpu().numpy()

    return score


def scoring(
    options: Options, careful: bool, precision: str = "float32", compiled: bool = False
) -> Result:
    data, task, model = _prepare(options, careful, compiled)
    texts, videos = data.sections(options.scored_comments)
    if not careful:
        return _scoring_as_published(options, task, model.eval(), data)
    score, found = scorer(task, model, data.features, precision), {}

    def passes() -> Iterator[int]:
        while True:
            found["outputs"] = score(texts, videos).tolist()
            yield len(texts)

    return time_each(_compiled_once(passes(), compiled), options.repeats) | found


def _scoring_as_published(
    options: Options, task: Task, model: nn.Module, data: CommentData
) -> Result:
    count = _CPU_PUBLISHED_SCORED if running.on_cpu() else task.config.train.eval_batch_size
    texts, videos = data.sections(count)

    @torch.inference_mode()
    def passes() -> Iterator[int]:
        while True:
            tokens = task.text_model.tokenizer.encode(texts, task.limits.max_tokens)
            batch = collate(task, tokens, videos, data.features, careful=False)
            yield len(_probabilities(logits_of(model, batch)).cpu())

    note = f"scores {count} of the comments; padded alike, all cost the same"
    return time_each(passes(), options.slow_repeats) | {"note": note}
