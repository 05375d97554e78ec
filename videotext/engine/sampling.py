"""Which examples each step trains on: a function of the seed and the step, whatever the devices.

Each epoch is shuffled, then examples trade places until the batches are about equally large.
Each batch is dealt into packs that are about equally large too. So a few compiled shapes serve with
little padding, while batches still mix short and long examples.
"""

import collections
import concurrent.futures
import functools
import math
from collections.abc import Hashable

import numpy as np
from jaxtyping import Float, Int

from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch
from videotext.settings import TrainSettings

_SWAP_ROUNDS = 160
_BALANCING_ROUNDS = 8
_SAMPLE_EPOCHS, _SAMPLE_EXAMPLES = 16, 150_000  # shapes are chosen for the first so many
_FINE_TUNING_STEPS = 600
_SHORT_RUN = 64  # steps; so few never repay the compilation of a second shape

_Epoch = tuple[Int[np.ndarray, "batches packs rows"], list[Hashable]]


def epochs_for(steps_per_epoch: int) -> int:
    """Enough to fine-tune on a small set, and no more than a larger one needs."""
    return min(max(round(_FINE_TUNING_STEPS / steps_per_epoch), 2), 10)


def _even_out(
    sizes: Int[np.ndarray, "units kinds"], batches: int, rng: np.random.Generator
) -> Int[np.ndarray, "batches units"]:
    """Cuts units into batches, and swaps random pairs wherever that evens out the batches."""
    order = np.arange(len(sizes)).reshape(batches, -1)
    shares = sizes / np.maximum(sizes.mean(0), 1)
    loads = shares[order].sum(1)
    pairs = batches // 2
    for _ in range(_SWAP_ROUNDS if pairs else 0):
        left, right = rng.permutation(batches)[: 2 * pairs].reshape(2, pairs)
        here, there = rng.integers(order.shape[1], size=(2, pairs))
        leaving, arriving = order[left, here], order[right, there]
        change = shares[arriving] - shares[leaving]
        helps = (change * (loads[left] - loads[right] + change)).sum(1) < 0
        order[left, here] = np.where(helps, arriving, leaving)
        order[right, there] = np.where(helps, leaving, arriving)
        loads[left] += change * helps[:, None]
        loads[right] -= change * helps[:, None]
    return order


def epoch_batches(
    examples: Examples, batch_size: int, group_size: int, seed: int, epoch: int
) -> Int[np.ndarray, "batches batch_size"]:
    """Every example once; a few come twice, to fill the last batch."""
    rng = np.random.default_rng([seed, epoch])
    order = rng.permutation(len(examples))
    if group_size > 1:
        groups = examples.groups()
        order = order[np.argsort(rng.permutation(groups.max() + 1)[groups[order]], kind="stable")]
    batches = math.ceil(len(examples) / batch_size)
    units = rng.permutation(np.resize(order, batches * batch_size).reshape(-1, group_size))
    return units[_even_out(examples.sizes(units), batches, rng)].reshape(batches, batch_size)


def deal(
    examples: Examples, batches: Int[np.ndarray, "batches batch_size"], packs: int, group_size: int
) -> Int[np.ndarray, "batches packs rows"]:
    """Shares each batch out evenly among packs, with masked rows where they do not divide it."""
    rows = math.ceil(batches.shape[1] / packs)
    by_size = packs > 1 and group_size == 1  # else neighbours stay together, and share their video
    if by_size:
        sizes = examples.sizes(np.append(np.arange(len(examples)), NO_EXAMPLE)[:, None])
        shares = (sizes / np.maximum(sizes.mean(0), 1)).astype(np.float32)
        order = np.argsort(-shares[batches].sum(-1), kind="stable")
        batches = np.take_along_axis(batches, order, axis=1)
    missing = packs * rows - batches.shape[1]
    batches = np.pad(batches, [(0, 0), (0, missing)], constant_values=NO_EXAMPLE)
    if not by_size:
        return batches.reshape(-1, packs, rows)
    rounds = batches.reshape(-1, rows, packs)
    rounds[:, 1::2] = rounds[:, 1::2, ::-1].copy()
    return _balanced(rounds.transpose(0, 2, 1).copy(), shares)


def _balanced(
    dealt: Int[np.ndarray, "batches packs rows"], shares: Float[np.ndarray, "examples kinds"]
) -> Int[np.ndarray, "batches packs rows"]:
    """Pairs full packs with empty ones, by each kind of size in turn, and makes their best swap."""
    (count, packs, rows), kinds = dealt.shape, shares.shape[1]
    batch, pairs = np.arange(count)[:, None], packs // 2
    for turn in range(_BALANCING_ROUNDS if rows > 1 else 0):
        held = shares.T[:, dealt]
        loads = held.sum(-1)
        order = np.argsort(loads[turn % kinds], kind="stable")
        left, right = order[:, :pairs], order[:, : -pairs - 1 : -1]
        gap = (loads[:, batch, left] - loads[:, batch, right])[..., None, None]
        change = held[:, batch, right, None, :] - held[:, batch, left, :, None]
        harm = (change * (gap + change)).sum(0).reshape(count, pairs, -1)
        here, there = np.divmod(harm.argmin(-1), rows)
        helps = harm.min(-1) < 0
        leaving, arriving = dealt[batch, left, here], dealt[batch, right, there]
        dealt[batch, left, here] = np.where(helps, arriving, leaving)
        dealt[batch, right, there] = np.where(helps, leaving, arriving)
    return dealt


class TrainingPlan:
    """The batch of every step of a run, and the shapes that the run must compile.

    `packs` is the devices times the accumulation steps. A batch may have a multiple of it.
    """

    def __init__(self, examples: Examples, settings: TrainSettings, seed: int, packs: int) -> None:
        self._examples, self._settings, self._seed = examples, settings, seed
        rows = math.ceil(settings.batch_size / packs)
        self._packs = packs * math.ceil(rows / (examples.rows_per_pack or rows))
        self.steps_per_epoch = math.ceil(len(examples) / settings.batch_size)
        epochs = settings.epochs or epochs_for(self.steps_per_epoch)
        self.steps = settings.steps or epochs * self.steps_per_epoch
        self._epochs = math.ceil(self.steps / self.steps_per_epoch)
        self._planner = concurrent.futures.ThreadPoolExecutor(1, thread_name_prefix="plan")
        self._planned: dict[int, concurrent.futures.Future[_Epoch]] = {}

    def batch(self, step: int) -> PlannedBatch:
        """The batch that follows `step` finished steps."""
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch < len(self._sample):
            batches, shapes = self._sample[epoch]
        else:
            batches, shapes = self._plan_soon(epoch).result()
        self._planned.pop(epoch - 1, None)
        if len(self._sample) <= epoch + 1 < self._epochs:
            self._plan_soon(epoch + 1)  # so that the devices do not wait between epochs
        return PlannedBatch(batches[index], shapes[index])

    def one_of_each_shape(self, start: int = 0) -> list[PlannedBatch]:
        """A batch of each shape that the first epochs take, the commonest first.

        A later batch rarely needs another. It gives none if no step is left after `start`.
        """
        if start >= self.steps:
            return []
        uses = collections.Counter(shape for _, shapes in self._sample for shape in shapes)
        found = {s: b for epoch in self._sample for b, s in zip(*epoch, strict=True)}
        return [PlannedBatch(found[shape], shape) for shape, _ in uses.most_common()]

    def _plan_soon(self, epoch: int) -> concurrent.futures.Future[_Epoch]:
        if epoch not in self._planned:
            self._planned[epoch] = self._planner.submit(lambda: self._shaped(self._dealt(epoch)))
        return self._planned[epoch]

    def _dealt(self, epoch: int) -> Int[np.ndarray, "batches packs rows"]:
        size, group = self._settings.batch_size, self._settings.group_size
        batches = epoch_batches(self._examples, size, group, self._seed, epoch)
        batches = batches[: self.steps - epoch * self.steps_per_epoch]
        return deal(self._examples, batches, self._packs, group)

    def _shaped(self, batches: Int[np.ndarray, "batches packs rows"]) -> _Epoch:
        shapes, fits = zip(*self._examples.shapes_that_fit(batches), strict=True)
        return batches, [shapes[index] for index in np.argmax(fits, axis=0)]

    @functools.cached_property
    def _sample(self) -> list[_Epoch]:
        """The first epochs. The examples' shapes are fitted to them."""
        short = self.steps <= _SHORT_RUN
        most = min(_SAMPLE_EPOCHS, math.ceil(_SAMPLE_EXAMPLES / len(self._examples)))
        epochs = [self._dealt(n) for n in range(self._epochs if short else min(self._epochs, most))]
        batches = np.concatenate(epochs)
        if not short or self._packs > 1:
            self._examples = self._examples.fitted_to(batches)
        if not short:
            return list(map(self._shaped, epochs))
        shape = next(shape for shape, fits in self._examples.shapes_that_fit(batches) if fits.all())
        return [(epoch, [shape] * len(epoch)) for epoch in epochs]
