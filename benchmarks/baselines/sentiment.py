"""Trains and scores with the PyTorch VC-CSA, on the batches that our side gets."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from benchmarks import tasks, weights
from benchmarks.baselines import running, vc_csa
from benchmarks.baselines.running import Batch
from benchmarks.comments import CommentData
from benchmarks.measuring import Result, time_each
from benchmarks.options import Options
from csmv_jax.models.base import LABELS
from csmv_jax.task import Task
from tfds_builders.csmv import VideoFeatures

_CPU_MICRO_BATCH = 4  # as published, each comment's activations take over a gigabyte
_CPU_PUBLISHED_SCORED = 16  # padded alike, all comments cost the same: about a second each


def build(task: Task, careful: bool, gain: float = 1.0) -> vc_csa.VcCsa:
    sizes: Any = task.settings
    model = vc_csa.VcCsa(sizes, task.text_model.settings, task.assets["feature_width"], careful)
    for name, weight in model.named_parameters():
        weight.data = torch.from_numpy(weights.draw(name, tuple(weight.shape), gain))
    return model.to(running.device())


def collate(
    task: Task,
    tokens: Sequence[np.ndarray],
    videos: Sequence[str],
    features: VideoFeatures,
    careful: bool,
) -> Batch:
    """Padded to the batch's longest if `careful`, and else to the limits."""
    limits = task.limits
    read = {video: features.read(video)[: limits.max_steps] for video in set(videos)}
    words, steps = np.array([len(t) for t in tokens]), np.array([len(read[v]) for v in videos])
    is_word = np.arange(words.max() if careful else limits.max_tokens) < words[:, None]
    is_step = np.arange(steps.max() if careful else limits.max_steps) < steps[:, None]
    ids = np.full(is_word.shape, limits.padding_id, np.int64)
    ids[is_word] = np.concatenate(tokens)
    padded = np.zeros((*is_step.shape, features.width), np.float32)
    for row, video in zip(padded, videos, strict=True):
        row[: len(read[video])] = read[video]
    arrays: dict[str, np.ndarray] = {"ids": ids, "is_word": is_word, "is_step": is_step}
    return {name: running.place(x) for name, x in (arrays | {"features": padded}).items()}


def logits_of(model: nn.Module, batch: Batch) -> dict[str, Tensor]:
    return model(batch["ids"], batch["is_word"], batch["features"], batch["is_step"])


def loss_of(model: nn.Module, batch: Batch) -> Float[Tensor, ""]:
    return sum(vc_csa.focal_loss(x, batch[head]) for head, x in logits_of(model, batch).items())


def _prepare(options: Options, careful: bool, compiled: bool) -> tuple[CommentData, Task, Any]:
    data = CommentData.of(options)
    task = tasks.sentiment_task(data, options.tiny)
    model = build(task, careful)
    if compiled:
        model.compile_text_layers()
    return data, task, model


def _no_more_compiling(compiled: bool) -> contextlib.AbstractContextManager[Any]:
    """For timed work, where a compilation would pass for slowness."""
    return torch.compiler.set_stance("fail_on_recompile") if compiled else contextlib.nullcontext()


def training(options: Options, careful: bool, compiled: bool = False) -> Result:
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
    started = time.perf_counter()
    if compiled:  # it meets every timed shape first, so that no timed step compiles
        for rows in itertools.islice(tasks.training_batches(task), 1 + options.timed_steps):
            loss_of(model, load(rows)).backward()
        optimizer.zero_grad()
    prepared = time.perf_counter() - started
    batches = running.load_ahead(load, planned)
    work = running.train(
        model, lambda batch: loss_of(model, batch), batches, optimizer, micro_batch
    )
    with _no_more_compiling(compiled):
        timing = time_each(work, options.timed_steps if careful else options.slow_repeats)
    timing["warm_up_seconds"] += prepared
    if micro_batch:
        timing["note"] = f"accumulates each batch's gradient over parts of {micro_batch} comments"
    return timing


def scoring(options: Options, careful: bool, compiled: bool = False) -> Result:
    data, task, model = _prepare(options, careful, compiled)
    texts, videos = data.sections(options.scored_comments)
    plan = tasks.evaluation_plan(task, task.examples_of(texts, videos, data.features))
    batches = [tasks.members(batch) for batch in plan]
    sampled = running.on_cpu() and not careful
    if sampled:
        batches = [batches[0][:_CPU_PUBLISHED_SCORED]]
    found = np.zeros((len(texts), sum(map(len, LABELS.values()))), np.float32)

    def load(rows: np.ndarray) -> Batch:
        chosen = [texts[row] for row in rows]
        tokens = task.text_model.tokenizer.encode(chosen, task.limits.max_tokens)
        return collate(task, tokens, [videos[row] for row in rows], data.features, careful)

    @torch.inference_mode()
    def score(batches: list[np.ndarray]) -> int:
        for rows, batch in zip(batches, running.load_ahead(load, batches), strict=True):
            logits = logits_of(model, batch)
            found[rows] = torch.cat([logits[head].softmax(1) for head in LABELS], 1).cpu().numpy()
        return sum(map(len, batches))

    def passes() -> Iterator[int]:
        # A compiled model meets every shape first, so that no timed pass compiles.
        yield score(batches if compiled else batches[:1])
        while True:
            with _no_more_compiling(compiled):
                scored = score(batches)
            yield scored

    model.eval()
    timing = time_each(passes(), options.slow_repeats)
    if sampled:
        timing["note"] = (
            f"scores {len(batches[0])} of the comments; padded alike, all cost the same"
        )
    return timing | ({"outputs": found.tolist()} if careful else {})
