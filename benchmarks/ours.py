"""Our side of each contest, through the plans, loader and steps that the commands use."""

import collections
import concurrent.futures
import multiprocessing
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from benchmarks import counts, tasks, weights
from benchmarks.comments import CommentData
from benchmarks.measuring import Result, again_and_again, time_each
from benchmarks.options import Options
from csmv_jax import importing
from csmv_jax.evaluation.scoring import probabilities
from csmv_jax.models.base import LABELS
from videotext.engine import loader, optimizer, steps
from videotext.engine.devices import Devices
from videotext.engine.loop import Throughput
from videotext.engine.model_spec import ModelSpec, Weights
from videotext.engine.prediction import Inference
from videotext.engine.task import Task
from vitevqa_jax.data.examples import QuestionExamples


def on_one_device(task: Task) -> tuple[ModelSpec, Devices]:
    devices = Devices(devices=jax.devices()[:1])
    return ModelSpec(task, devices, "float32", task.config.train.remat), devices


def _time_training(task: Task, timed_steps: int, every_shape: bool = False) -> Result:
    """With `every_shape`, it goes on to a step of each of a run's shapes, for the peak memory."""
    spec, devices = on_one_device(task)
    examples, plan = task.examples("train"), tasks.training_plan(task)
    step = steps.make_train_step(task, spec, devices, plan.steps)
    timed = [plan.batch(number) for number in range(1 + timed_steps)]
    of_each_shape = plan.one_of_each_shape() if every_shape else []
    step.compile(examples, of_each_shape + timed)  # the commonest first, as in training
    batches = timed + of_each_shape
    drawn = weights.draw_all({name: like.shape for name, like in spec.shapes.items()})
    shapes = optimizer.abstract_state(spec, devices)
    state = optimizer.first_state(spec.initial_weights(0, drawn), shapes)
    planned = ((batch, (task.config.seed, number)) for number, batch in enumerate(batches))
    loaded, size = loader.prefetch(examples, planned, devices), task.config.train.batch_size
    losses: list[float] = []
    waits: list[float] = []

    def train(state: optimizer.TrainState) -> Iterator[int]:
        for _ in batches:
            throughput = Throughput(0)
            with throughput.waiting():
                packs = next(loaded)
            state, measured = step(state, packs)
            losses.append(float(measured["loss"]))
            waits.append(throughput.since_last(1, size)["input_wait"])
            yield size

    training = train(state)
    timing = time_each(training, timed_steps)
    waited = np.average(waits[1:], weights=timing["seconds"])
    timing |= {"losses": list(losses), "input_wait": float(waited)}
    collections.deque(training, maxlen=0)
    return timing


def sentiment_training(options: Options) -> Result:
    task = tasks.sentiment_task(CommentData.of(options), options.tiny)
    return _time_training(task, options.timed_steps, every_shape=True)


def qa_training(options: Options) -> Result:
    return _time_training(tasks.answering_task(options), options.repeats)


def _authors_shapes(*sizes: Any) -> dict[str, tuple[int, ...]]:
    from benchmarks.baselines import vc_csa

    return vc_csa.weight_shapes(*sizes)


def sentiment_scoring(options: Options) -> Result:
    """From texts to probabilities: tokenizing, planning and packing are timed too."""
    data = CommentData.of(options)
    task = tasks.sentiment_task(data, options.tiny)
    texts, videos = data.sections(options.scored_comments)
    spec, devices = on_one_device(task)
    # The baseline's weights, so that the outputs can be compared. PyTorch stays out of this
    # process, whose memory is being measured.
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        sizes = task.settings, task.text_model.settings, data.features.width
        shapes = pool.submit(_authors_shapes, *sizes).result()
    drawn = importing.rename_weights(weights.draw_all(shapes), "the baseline")
    predictor = Inference(task, spec, devices).predictor(spec.initial_weights(0, drawn))
    found: dict[str, np.ndarray] = {}

    def score() -> int:
        found.update(probabilities(predictor, task.examples_of(texts, videos, data.features)))
        return len(texts)

    timing = time_each(again_and_again(score), options.repeats)
    examples = task.examples_of(texts, videos, data.features)
    return timing | {
        "outputs": np.hstack([found[head] for head in LABELS]).tolist(),
        "padding": counts.padding(examples, tasks.evaluation_plan(task, examples)),
    }


def qa_answering(options: Options) -> Result:
    task = tasks.answering_task(options)
    questions = tasks.typical_questions(task, options.questions)
    spec, devices = on_one_device(task)
    placed = spec.initial_weights(0, tasks.endless_answer_weights(spec))
    predictor = Inference(task, spec, devices).predictor(placed)
    outputs = np.zeros((len(questions), task.settings.answer_steps + 1))

    def read() -> QuestionExamples:
        return QuestionExamples(questions, task.data, task.settings, task.model_assets)

    def answer() -> int:
        for indices, found in predictor(read()):
            outputs[indices] = np.column_stack([found["classes"], found["confidence"]])
        return len(questions)

    timing = time_each(again_and_again(answer), options.repeats)
    examples = read()
    plan: list[Any] = tasks.evaluation_plan(task, examples)
    packs = [examples.pack(batch.examples[0], batch.shape, (0, 0)) for batch in plan]
    decode = _decoding_alone(spec, placed, packs, len(questions))
    return timing | {
        "fusion": time_each(again_and_again(decode), options.repeats),
        "outputs": outputs.tolist(),
        "ocr_tokens": [len(examples.reader.texts(one.video_id)) for one in questions],
    }


def _decoding_alone(
    spec: ModelSpec, placed: Weights, packs: list[PyTree], questions: int
) -> Callable[[], int]:
    """The fusion transformer and the greedy loop, on encodings laid out as the packs' are."""
    bind: Callable[[Weights], Any] = spec.bind

    @jax.jit
    def layout(placed: Weights, pack: PyTree) -> PyTree:
        # Values have no bearing on time. Making them up spares compiling the encoders again.
        def made_up(x: jax.Array) -> jax.Array:
            is_value = jnp.issubdtype(x.dtype, jnp.floating)
            return jnp.sin(jnp.arange(x.size, dtype=x.dtype)).reshape(x.shape) if is_value else x

        return jax.tree.map(made_up, bind(placed).encode(pack))

    @jax.jit
    def greedy(placed: Weights, encoded: PyTree) -> PyTree:
        with jax.default_matmul_precision(None if jax.default_backend() == "cpu" else "highest"):
            return bind(placed).decoder.greedy(encoded)

    encodings = [layout(placed, pack) for pack in packs]

    def decode() -> int:
        jax.block_until_ready([greedy(placed, encoded) for encoded in encodings])
        return questions

    return decode
