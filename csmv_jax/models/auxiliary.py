"""Loss terms and state that a model adds to those of its heads."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from csmv_jax.data.packs import Pack
from videotext.comment_data.classes import Classes

_POLES = {"positive": 1.0, "support": 1.0, "negative": -1.0, "oppose": -1.0}

Terms = dict[str, Float[Array, ""]]


class Batch(NamedTuple):
    """The rows of all the devices' packs, so that a statistic does not depend on their number."""

    outputs: dict[str, Float[Array, "comments ..."]]  # the model's, in float32; zero unless known
    known: Bool[Array, " comments"]  # false on masked rows, and on those with no label
    has_opinion: Bool[Array, " comments"]
    polarity: Float[Array, " comments"]  # the first label, from -1 to +1; zero if there is none
    examples: Int[Array, " comments"]  # each row's place in the train split
    labels: dict[str, Int[Array, " comments"]] | None = None  # by head; -1 where unknown

    def mean(self, x: Float[Array, "comments *rest"]) -> Float[Array, "*rest"]:
        """Over the known rows; zero if there is none."""
        return _where_known(self.known, x).sum(0) / jnp.maximum(self.known.sum(), 1)


class WithAuxiliaryLosses(nnx.Module):
    """A model with more loss terms. Each is logged as `NAME_loss`."""

    loss_terms: ClassVar[tuple[str, ...]]

    @classmethod
    def loss_terms_for(cls, labels: Iterable[str]) -> tuple[str, ...]:
        """For a model whose terms depend on which labels there are."""
        return cls.loss_terms

    def make_state(self, train_examples: int) -> None:
        """Adds any variables whose size depends on that of the train split."""

    def auxiliary_losses(self, batch: Batch) -> Terms:
        """Each of `loss_terms` for the whole batch, with its weight applied.

        It may assign to variables that are not `nnx.Param`; they are checkpointed.
        """
        raise NotImplementedError


def _known(packs: Pack) -> Bool[Array, "*packs comments"]:
    return (jnp.stack(list(packs.labels.values())) >= 0).any(0)


def polarities(classes: Sequence[str]) -> list[float]:
    """By their names where those tell both poles; else evenly from -1 to +1, as ratings go."""
    named = [_POLES.get(name.casefold(), 0.0) for name in classes]
    return named if {1, -1} <= set(named) else np.linspace(-1, 1, len(classes)).tolist()


def _where_known(
    known: Bool[Array, " comments"], x: Float[Array, "comments *rest"]
) -> Float[Array, "comments *rest"]:
    return jnp.where(known.reshape(-1, *[1] * (x.ndim - 1)), x, 0)


def sums(model: nnx.Module, outputs: dict[str, Array], packs: Pack, classes: Classes) -> Terms:
    """The terms times their known rows, so that accumulation weighs each part by its share."""
    if not isinstance(model, WithAuxiliaryLosses):
        return {}
    assert packs.text.example is not None
    first = "opinion" if "opinion" in classes else next(iter(classes))
    known, opinions = _known(packs).ravel(), packs.labels[first].ravel()
    rows = {
        name: _where_known(known, x.reshape(-1, *x.shape[2:]).astype(jnp.float32))
        for name, x in outputs.items()
    }
    polarity = jnp.where(opinions >= 0, jnp.array(polarities(classes[first]))[opinions], 0)
    labels = {head: x.ravel() for head, x in packs.labels.items()}
    batch = Batch(rows, known, opinions >= 0, polarity, packs.text.example.ravel(), labels)
    terms = model.auxiliary_losses(batch)
    return {name: terms[name] * known.sum() for name in model.loss_terms_for(classes)}


def counts(kind: type[nnx.Module], packs: Pack) -> dict[str, Array]:
    """What each auxiliary term is divided by: the number of labelled rows."""
    terms = kind.loss_terms_for(packs.labels) if issubclass(kind, WithAuxiliaryLosses) else ()
    return {name: _known(packs).sum() for name in terms}


def norm(x: Float[Array, "*rows width"]) -> Float[Array, "*rows"]:
    """Euclidean length, with a finite gradient at zero."""
    return jnp.sqrt((x**2).sum(-1) + 1e-12)
