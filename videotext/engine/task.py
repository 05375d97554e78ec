"""What a task gives the training loop: a model, batches, a loss and metrics.

A batch is dealt into packs, one or more for each device and accumulation step. A pack is a tree of
arrays that holds whole examples, so a model sees one pack and never needs another device's data.
"""

import abc
import copy
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Protocol, Self

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PyTree
from ml_collections import ConfigDict

from videotext.errors import InputError
from videotext.layers.dropout import Dropout
from videotext.pretrained.hub import Weights
from videotext.report.sections import Section

NO_EXAMPLE = -1
"""The index of a masked row."""

ReadAhead = Callable[[Callable[[Any], Any], Iterable[Any]], Callable[[Any], Any]]
"""Given `read` and keys, starts to read them all at once, and returns a `read` of the results."""


@dataclasses.dataclass(frozen=True)
class PlannedBatch:
    """The examples of each pack, and the shape that all of the packs take."""

    examples: Int[np.ndarray, "packs rows"]
    shape: Hashable


class Examples(abc.ABC):
    """One split. Only `pack` may read more than an index of lengths, which every host holds."""

    rows_per_pack: int | None = None
    """If a model's cost grows faster than a pack's rows, larger shares go in several packs."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def sizes(self, sets: Int[np.ndarray, "*sets rows"]) -> Int[np.ndarray, "*sets kinds"]:
        """The room that each set of examples takes: its tokens, its video steps and the like.

        Batches are drawn to be even in these, so that few shapes serve with little padding.
        """

    @abc.abstractmethod
    def shapes_that_fit(
        self, batches: Int[np.ndarray, "batches packs rows"]
    ) -> Sequence[tuple[Hashable, np.ndarray]]:
        """Training shapes from small to large, each with a mask of the batches that fit it.

        Every batch fits the last. Each shape that a run uses costs a compilation.
        """

    @abc.abstractmethod
    def plan_evaluation(self, packs: int, rows: int) -> list[PlannedBatch]:
        """Batches of `packs` packs, of about `rows` examples each, that hold each example once."""

    @abc.abstractmethod
    def pack(self, examples: Int[np.ndarray, " rows"], shape: Any, seed: Sequence[int]) -> PyTree:
        """The examples as NumPy arrays whose shapes depend on `shape` and `rows` alone.

        Any random choice for an example comes from `np.random.default_rng([*seed, example])`.
        """

    def reading_ahead(self, examples: Int[np.ndarray, " rows"], start: ReadAhead) -> "Examples":
        """The same examples, for a `pack` of these rows soon. It must not wait for storage."""
        return self

    def groups(self) -> Int[np.ndarray, " examples"]:
        """Each example's video, for `train.group_size`."""
        return np.arange(len(self))

    def fitted_to(self, batches: Int[np.ndarray, "batches packs rows"]) -> "Examples":
        """The same examples, with training shapes that were chosen for batches like these."""
        return self

    def token_slots(self, shape: Any) -> int | None:
        """How many tokens a pack of this shape computes, padding included."""
        return None

    def tokens(self, examples: Int[np.ndarray, "..."]) -> int:
        """How many real tokens these examples have."""
        return int(self.sizes(examples.reshape(1, -1))[0, 0])


class Predictor(Protocol):
    def __call__(self, examples: Examples) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """Yields indices of examples, and `Task.predict`'s rows for them, until each came once."""


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A split's scores and predictions, as `Task.evaluate` returns them."""

    metrics: dict[str, float]  # `examples`, and fractions from 0 to 1
    score: float  # the best checkpoint has the highest on validation
    predictions: list[dict[str, Any]]
    report: Callable[[], list[Section]]  # called only for the final results
    # What the task fitted outside the model, as JSON. That of the best step is `Task.calibration`.
    calibration: dict[str, Any] = dataclasses.field(default_factory=dict)


class Task(abc.ABC):
    """A package is a task if its module `task` has a subclass of this, named `Task`."""

    runs_in_int8: ClassVar[bool] = True
    fits_at_once: ClassVar[bool] = False  # if so, `fit` takes the place of the training loop

    def __init__(self, config: ConfigDict, assets: dict[str, Any] | None = None) -> None:
        self.config = config
        self._assets = assets
        self.calibration: dict[str, Any] | None = None  # of the weights in use; None in training
        self.trained_on: str | None = None  # the data's fingerprint, if this is a stored run

    @classmethod
    def config_to_resume(cls, config: ConfigDict, stored: ConfigDict) -> ConfigDict:
        """`config`, with any defaults that were different when the `stored` run began."""
        return config

    def suited_to_data(self) -> "Task":
        """The task of a new run, with any choices that the config leaves to the data."""
        return self

    @functools.cached_property
    def assets(self) -> dict[str, Any]:
        """What the workdir keeps, as JSON, to build the model and predict without the data."""
        return self.make_assets() if self._assets is None else self._assets

    @abc.abstractmethod
    def make_assets(self) -> dict[str, Any]:
        """Tokenizer, vocabulary, feature widths and the like, from the config and the data."""

    def assets_to_share(self) -> dict[str, Any]:
        """The assets of an export, with nothing of the training examples."""
        return self.assets

    @abc.abstractmethod
    def data_fingerprint(self) -> str:
        """Prepares the data if need be, and tells it from any other."""

    def subset(self) -> str:
        """Which part of a published dataset the data is, such as "30 of 8,210 videos", or ""."""
        return ""

    @abc.abstractmethod
    def examples(self, split: str) -> Examples:
        """The split `train`, `validation` or `test`. The last two may be empty."""

    def scored_splits(self) -> list[str]:
        """Those that a run ends by evaluating."""
        return [split for split in ("validation", "test") if len(self.examples(split))]

    def split_for(self, split: str) -> str:
        """What `eval` scores when it is asked for `split`."""
        return split

    def fit(self, predictor: Predictor) -> tuple[Weights, dict[str, Any]]:
        """The weights that replace the first ones, which `predictor` has, and their calibration."""
        raise NotImplementedError

    def precomputed(self, predictor_of: Callable[["Task"], Predictor]) -> Examples:
        """The train split, with any outputs of frozen parts that every epoch would compute again.

        `predictor_of` runs a task's `predict` with the run's weights; see `predicting`.
        """
        return self.examples("train")

    def predicting(self, predict: Callable[[Any, PyTree], PyTree]) -> Self:
        """A copy of the task with another `predict`."""
        changed = copy.copy(self)
        changed.predict = predict  # type: ignore[method-assign, assignment]
        return changed

    @classmethod
    def with_synthetic_data(cls, config: ConfigDict) -> "Task":
        """The task over made-up examples of the real ones' sizes, to compile without the data."""
        raise NotImplementedError(f"The task {config.task} has no synthetic data.")

    @abc.abstractmethod
    def build_model(self, rngs: nnx.Rngs) -> nnx.Module:
        """The model with random weights. Variables other than `nnx.Param` get no gradient."""

    @abc.abstractmethod
    def pretrained_weights(self) -> Weights:
        """The weights that a new run starts from, by their dotted paths in the model."""

    def learning_rate_factor(self, path: str) -> float:
        """Scales the learning rate of the weight at a dotted path. Zero freezes it."""
        return 1.0

    @abc.abstractmethod
    def loss_sums(self, model: Any, packs: PyTree, dropout: Dropout) -> dict[str, Float[Array, ""]]:
        """Each term of the loss, summed over packs stacked on a first axis; see `over_packs`.

        It may assign to the model's variables that are not `nnx.Param`; they are checkpointed.
        """

    @abc.abstractmethod
    def loss_counts(self, packs: PyTree) -> dict[str, Array]:
        """What each term is divided by, summed over packs stacked on any leading axes."""

    @abc.abstractmethod
    def predict(self, model: Any, pack: PyTree) -> dict[str, Array]:
        """Arrays with a row for each row of one pack."""

    @abc.abstractmethod
    def evaluate(self, predictor: Predictor, split: str) -> Evaluation:
        """Runs `predictor` over a split, and scores what it gives."""

    def open_model(self, workdir: Any, precision: str) -> Any:
        """What `videotext.load` returns for a `Workdir` of this task."""
        raise InputError(
            f"The task {self.config.task} has no `open_model`, so {workdir.path} cannot be loaded. "
            "Define that method, or score the run with `eval`."
        )


def over_packs(
    function: Callable[[PyTree, Dropout], PyTree], packs: PyTree, dropout: Dropout
) -> PyTree:
    """Applies `function(pack, dropout)` to each pack, on its own device, and stacks the results."""
    count = len(jax.tree.leaves(packs)[0])
    if count == 1:  # without vmap, loops that end early stay plain loops
        result = function(jax.tree.map(lambda x: x[0], packs), dropout)
        return jax.tree.map(lambda x: x[None], result)
    key = dropout.next_key()
    keys = None if key is None else jax.random.split(key, count)
    return jax.vmap(lambda pack, key: function(pack, Dropout(key)))(packs, keys)
