"""Which examples each step trains on: a function of the seed and the step, whatever the devices.

Each epoch is shuffled, then examples trade places until the batches are about equally large.
Nearly every batch then fills one compiled shape, while still mixing short and long examples.
"""

import functools
import math
from collections.abc import Hashable

import numpy as np
from jaxtyping import Int

from videotext.engine.task import NO_EXAMPLE, Examples, PlannedBatch
from videotext.settings import TrainSettings

_SWAP_ROUNDS = 160
_EPOCHS_LOOKED_AHEAD = 128
_FINE_TUNING_STEPS = 600
_SHORT_RUN = 64  # steps; so few never repay the compilation of a second shape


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
        sizes = examples.sizes(batches[..., None])
        bulk = (sizes / np.maximum(sizes.mean((0, 1)), 1)).sum(-1)
        batches = np.take_along_axis(batches, np.argsort(-bulk, kind="stable"), axis=1)
    missing = packs * rows - batches.shape[1]
    batches = np.pad(batches, [(0, 0), (0, missing)], constant_values=NO_EXAMPLE)
    if not by_size:
        return batches.reshape(-1, packs, rows)
    rounds = batches.reshape(-1, rows, packs)
    rounds[:, 1::2] = rounds[:, 1::2, ::-1].copy()
    return rounds.transpose(0, 2, 1)


class TrainingPlan:
    """The batch of every step of a run, and the shapes that the run must compile."""

    def __init__(self, examples: Examples, settings: TrainSettings, seed: int, packs: int) -> None:
        self._examples, self._settings, self._seed, self._packs = examples, settings, seed, packs
        self.steps_per_epoch = math.ceil(len(examples) / settings.batch_size)
        epochs = settings.epochs or epochs_for(self.steps_per_epoch)
        self.steps = settings.steps or epochs * self.steps_per_epoch
        self._epoch = functools.lru_cache(maxsize=2)(self._plan_epoch)

    def batch(self, step: int) -> PlannedBatch:
        """The batch that follows `step` finished steps."""
        epoch, index = divmod(step, self.steps_per_epoch)
        batches, shapes = self._epoch(epoch)
        return PlannedBatch(batches[index], shapes[index])

    def one_of_each_shape(self, start: int = 0) -> list[PlannedBatch]:
        """A batch of each shape that the steps from `start` on take, the commonest first."""
        first = start // self.steps_per_epoch
        last = min(math.ceil(self.steps / self.steps_per_epoch), first + _EPOCHS_LOOKED_AHEAD)
        found: dict[Hashable, list[int]] = {}
        samples = {}
        for epoch in range(first, last if start < self.steps else first):
            batches, shapes = self._epoch(epoch)
            for shape in dict.fromkeys(shapes):
                found.setdefault(shape, []).append(shapes.count(shape))
                samples[shape] = PlannedBatch(batches[shapes.index(shape)], shape)
        return [samples[shape] for shape in sorted(found, key=lambda shape: -sum(found[shape]))]

    def _dealt(self, epoch: int) -> Int[np.ndarray, "batches packs rows"]:
        size, group = self._settings.batch_size, self._settings.group_size
        batches = epoch_batches(self._examples, size, group, self._seed, epoch)
        dealt = deal(self._examples, batches, self._packs, group)
        return dealt[: self.steps - epoch * self.steps_per_epoch]

    def _plan_epoch(self, epoch: int) -> tuple[np.ndarray, list[Hashable]]:
        batches = self._dealt(epoch)
        if self.steps <= _SHORT_RUN:
            return batches, [self._shape_for_all_steps] * len(batches)
        shapes, fits = zip(*self._examples.shapes_that_fit(batches), strict=True)
        return batches, [shapes[index] for index in np.argmax(fits, axis=0)]

    @functools.cached_property
    def _shape_for_all_steps(self) -> Hashable:
        epochs = range(math.ceil(self.steps / self.steps_per_epoch))
        batches = np.concatenate([self._dealt(epoch) for epoch in epochs])
        return next(shape for shape, fits in self._examples.shapes_that_fit(batches) if fits.all())
