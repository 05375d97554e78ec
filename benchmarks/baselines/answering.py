"""Trains and answers with the PyTorch T5-ViteVQA, on the batches that our side gets."""

import functools
import re
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from benchmarks import tasks
from benchmarks.baselines import running
from benchmarks.baselines.running import Batch
from benchmarks.baselines.t5_vitevqa import T5ViteVqa
from benchmarks.measuring import Result, summary, time_each
from benchmarks.options import Options
from videotext.engine.devices import Devices
from videotext.engine.model_spec import ModelSpec
from videotext.layers.ragged import PADDING
from vitevqa_jax.data.examples import QuestionExamples
from vitevqa_jax.data.shapes import Shape
from vitevqa_jax.task import Task


def as_pytorch(ours: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Our weights or gradients in PyTorch's names and layout. Empties `ours`, to save memory."""
    while ours:
        name, weight = ours.popitem()
        weight = np.ascontiguousarray(weight.T) if name.endswith(".kernel") else weight
        yield re.sub(r"\.(kernel|scale|embedding)$", ".weight", name), weight


def build(task: Task, gain: float = 1.0) -> T5ViteVqa:
    settings: Any = task.settings
    with torch.device("meta"):
        model = T5ViteVqa(settings, task.model_assets)
    ours = tasks.endless_answer_weights(ModelSpec(task, Devices()), gain)
    model.load_state_dict({name: running.place(x) for name, x in as_pytorch(ours)}, assign=True)
    return model


def collate(task: Task, examples: QuestionExamples, targets: bool, rows: np.ndarray) -> Batch:
    """Our pack of these questions, as rows padded to every question slot and every OCR slot."""
    words, ocr = task.settings.question_tokens, task.settings.ocr_tokens
    # The last slot of each kind stays blank, and is what PADDING indexes.
    slots = examples.sizes(rows) + 1
    shape = Shape(slots[0], slots[1], words, ocr, task.settings.answer_steps if targets else 0)
    pack: Any = examples.pack(rows, shape, (0, 0))
    features = {name: x for name, x in pack.ocr.features._asdict().items() if x is not None}
    arrays = {name: x[pack.ocr.slots] for name, x in features.items()} | {
        "ids": pack.question.ids[pack.question.slots],
        "is_word": pack.question.slots != PADDING,
        "is_ocr": pack.ocr.slots != PADDING,
        "frames": pack.frames,
    }
    if targets:
        arrays |= {"first": pack.targets.first, "words": pack.targets.words.astype(np.int64)}
    return {name: running.place(x) for name, x in arrays.items()}


def training(
    options: Options, precision: str = "", frozen: bool = False, cached: bool = False
) -> Result:
    """With `cached`, the frozen encoder's outputs are there already, as ours are."""
    task = tasks.answering_task(options, {"model.freeze_video_encoder": frozen})
    model, settings = build(task), task.config.optimizer
    model.video.requires_grad_(not frozen)
    if cached:
        size = options.question_batch, *task.settings.frozen_video_size(task.model_assets)  # type: ignore[misc]
        features = torch.randn(size, device=running.device())
        model.video.forward = lambda *_: features  # type: ignore[method-assign]
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(trained, settings.learning_rate, fused=True)
    examples = task.examples("train")
    assert isinstance(examples, QuestionExamples)
    load = functools.partial(collate, task, examples, True)
    batches = running.load_ahead(load, tasks.training_batches(task))
    loss = running.autocast(precision or options.best_precision)(model.loss)
    work = running.train(model, loss, batches, optimizer, clip_norm=settings.clip_norm)
    return time_each(work, options.repeats)


def answering(options: Options) -> Result:
    """Also times fusion and decoding alone, within the same passes."""
    task = tasks.answering_task(options)
    model, questions = build(task).eval(), tasks.typical_questions(task, options.questions)
    outputs = np.zeros((len(questions), task.settings.answer_steps + 1))
    decoding_seconds: list[float] = []

    def read() -> Any:
        return task.asking(questions, task.data)

    @torch.inference_mode()
    def answer(batches: list[np.ndarray]) -> int:
        loaded = running.load_ahead(functools.partial(collate, task, read(), False), batches)
        decoding_seconds.append(0.0)
        for rows, batch in zip(batches, loaded, strict=True):
            encoded = model.encode(batch)
            running.wait()
            started = time.perf_counter()
            classes, probabilities = (x.cpu().numpy() for x in model.decoder.greedy(encoded))
            decoding_seconds[-1] += time.perf_counter() - started
            outputs[rows] = np.column_stack([classes, probabilities.min(1)])
        return sum(map(len, batches))

    def passes(batches: list[np.ndarray]) -> Iterator[int]:
        yield answer(batches[:1])
        while True:
            yield answer(batches)

    planned = [tasks.members(batch) for batch in tasks.evaluation_plan(task, read())]
    timing = time_each(passes(planned), options.slow_repeats)
    fusion = summary(decoding_seconds[1:], timing["examples"])
    return timing | {"fusion": fusion, "outputs": outputs.tolist()}
