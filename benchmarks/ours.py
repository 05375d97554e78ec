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
from benchmarks.measuring import STEPS_A_SAMPLE, Result, again_and_again, in_samples, time_each
from benchmarks.options import EXTRACTED_STEPS, Options
from csmv_jax import importing
from csmv_jax.evaluation.scoring import probabilities
from csmv_jax.models.base import LABELS
from videotext.engine import loader, optimizer, prediction, steps
from videotext.engine.devices import Devices
from videotext.engine.loop import Throughput
from videotext.engine.model_spec import ModelSpec, Weights
from videotext.engine.prediction import Inference
from videotext.engine.task import Task
from videotext.features import backbone_kinds, ids


def on_one_device(task: Task, precision: str = "float32") -> tuple[ModelSpec, Devices]:
    devices = Devices(devices=jax.devices()[:1])
    return ModelSpec(task, devices, precision), devices


def _time_training(
    task: Task, precision: str, repeats: int, sampled: bool = False, frozen: bool = False
) -> Result:
    """A `sampled` run times several steps together, and ends with a step of each shape."""
    spec, devices = on_one_device(task, precision)
    examples: Any = task.examples("train")
    plan, steps_a_sample = tasks.training_plan(task), STEPS_A_SAMPLE if sampled else 1
    step = steps.make_train_step(task, spec, devices, plan.steps)
    timed = [plan.batch(number) for number in range((1 + repeats) * steps_a_sample)]
    of_each_shape = plan.one_of_each_shape() if sampled else []
    if frozen:  # as after the first epoch; the values have no bearing on time
        size = task.settings.frozen_video_size(task.model_assets)  # type: ignore[attr-defined]
        features = weights.draw("features", (64, *size))
        examples = examples.with_features(lambda rows: features[rows % len(features)])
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
    timing = time_each(in_samples(training) if sampled else training, repeats)
    waited = np.mean(waits[steps_a_sample:])
    timing |= {"losses": list(losses), "input_wait": float(waited)}
    collections.deque(training, maxlen=0)
    return timing


def sentiment_training(options: Options, precision: str = "float32") -> Result:
    task = tasks.sentiment_task(CommentData.of(options), options.tiny)
    return _time_training(task, precision, options.repeats, sampled=True)


def qa_training(
    options: Options, precision: str = "", shared: bool = False, frozen: bool = False
) -> Result:
    """With `shared`, a batch has two questions on each of its videos, which are encoded once."""
    keys = {"model.video_reads_question": False, "train.group_size": 2} if shared else {}
    task = tasks.answering_task(options, keys | {"model.freeze_video_encoder": frozen})
    return _time_training(task, precision or options.best_precision, options.repeats, frozen=frozen)


def _authors_shapes(*sizes: Any) -> dict[str, tuple[int, ...]]:
    from benchmarks.baselines import vc_csa

    return vc_csa.weight_shapes(*sizes)


def sentiment_scoring(options: Options, precision: str = "float32") -> Result:
    """From texts to probabilities: tokenizing, planning and packing are timed too."""
    data = CommentData.of(options)
    task = tasks.sentiment_task(data, options.tiny)
    texts, videos = data.sections(options.scored_comments)
    spec, devices = on_one_device(task, precision)
    # The baseline's weights, so that the outputs can be compared. PyTorch stays out of this
    # process, whose memory is being measured.
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        sizes = task.settings, task.text_model.settings, data.features.width
        shapes = pool.submit(_authors_shapes, *sizes).result()
    drawn = importing.rename_weights(weights.draw_all(shapes), "the baseline")
    placed = spec.initial_weights(0, drawn)
    predictor = prediction.fixed_predictor(task, spec, devices, placed)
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


def extraction(options: Options, precision: str = "float32") -> Result:
    """From the files to their features, with no cache."""
    backbone = backbone_kinds.open_backbone(precision=precision)
    videos, found = ids.without_table(options.videos), {}

    def extract() -> int:
        made = dict(backbone.features_of(videos, EXTRACTED_STEPS))
        found["features"] = np.concatenate([made[video] for video in videos]).tolist()
        return len(found["features"])

    return time_each(again_and_again(extract), options.repeats) | found


def qa_answering(options: Options) -> Result:
    task = tasks.answering_task(options)
    questions = tasks.typical_questions(task, options.questions)
    spec, devices = on_one_device(task)
    placed = spec.initial_weights(0, tasks.endless_answer_weights(spec))
    predictor = Inference(task, spec, devices).predictor(placed)
    outputs = np.zeros((len(questions), task.settings.answer_steps + 1))

    def read() -> Any:
        return task.asking(questions, task.data)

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
