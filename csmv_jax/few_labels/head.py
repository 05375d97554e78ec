"""Logistic regression that also knows what its classes are called, chosen by cross-validation.

A sentence encoder puts "This is positive." near positive comments. So the direction from the
classes' mean to each class's name is worth some dozens of labels, where the names mean anything.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Int
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

FOLDS = 5
PROMPTS = ("{}", "This is {}.", "That was so {}!", "I feel {} about it.", "a {} comment")
_INVERSE_PENALTIES = (0.5, 2.0, 8.0, 32.0)
# Each is a stretch and a weight of `Recipe`. Even the least weight keeps a class in every fold.
_USES_OF_NAMES = ((0.0, 0.01), (3.0, 0.01), (3.0, 5.0))
_VIDEO_SCALES = (0.0, 0.5, 1.0)
_TOLERANCE = 2.0  # of summed squared error, which cuts a recipe's share by a factor of e
_NAME_DISTANCE = 0.2  # from the mean row to a class's made-up one

Vectors = Float[np.ndarray, "rows width"]  # of the text, with length 1, and then of any video
Directions = Float[np.ndarray, "classes text_width"]


class Recipe(NamedTuple):
    inverse_penalty: float
    stretch: float  # of the names' directions, which eases the penalty along them
    weight: float  # in rows, of each class's made-up row
    video_scale: float  # the video's spread, where the text's is about 1


class Head(NamedTuple):
    kernel: Float[np.ndarray, "width classes"]
    bias: Float[np.ndarray, " classes"]

    def logits(self, x: Vectors) -> Float[np.ndarray, "rows classes"]:
        return x @ self.kernel + self.bias

    def chances(self, x: Vectors) -> Float[np.ndarray, "rows classes"]:
        return scipy.special.softmax(self.logits(x), axis=1)


def prompts_for(classes: Sequence[str]) -> list[str]:
    return [prompt.format(name.replace("_", " ")) for name in classes for prompt in PROMPTS]


def directions_of(prompts: Float[np.ndarray, "prompts text_width"]) -> Directions:
    """From the embeddings of `prompts_for`."""
    names = prompts.reshape(-1, len(PROMPTS), prompts.shape[1]).mean(1)
    names -= names.mean(0)
    return names / np.maximum(np.linalg.norm(names, axis=1, keepdims=True), 1e-6)


def fit(x: Vectors, y: Int[np.ndarray, " rows"], names: Directions, recipe: Recipe) -> Head:
    (classes, text_width), centre = names.shape, x.mean(0)
    spread = np.sqrt(x[:, text_width:].var(0).sum()) or 1.0
    scales = np.where(np.arange(len(centre)) < text_width, 1, recipe.video_scale / spread)
    names = np.pad(names, [(0, 0), (0, len(centre) - text_width)])
    rows = np.vstack([(x - centre) * scales, _NAME_DISTANCE * names])
    stretched = recipe.stretch * names.T
    model = LogisticRegression(C=recipe.inverse_penalty, max_iter=1000).fit(
        np.hstack([rows, rows @ stretched]),
        np.r_[y, np.arange(classes)],
        np.r_[np.ones(len(y)), np.full(classes, recipe.weight)],
    )
    plain, along = np.split(model.coef_.T, [len(centre)])
    kernel = scales[:, None] * (plain + stretched @ along)
    bias = model.intercept_ - centre @ kernel
    if classes == 2:  # for which scikit-learn gives only the second's logit
        return Head(kernel * [-0.5, 0.5], bias * [-0.5, 0.5])
    return Head(kernel, bias)


def choose(
    x: Vectors, y: Int[np.ndarray, " rows"], names: Directions, groups: Sequence[str], seed: int
) -> tuple[Head, Float[np.ndarray, "rows classes"]]:
    """A mean of the best recipes' heads on all rows, and each row's chances from other folds."""
    folds = list(GroupKFold(FOLDS, shuffle=True, random_state=seed).split(x, y, groups))
    scales = _VIDEO_SCALES if x.shape[1] > names.shape[1] else (0.0,)
    choices = itertools.product(_INVERSE_PENALTIES, _USES_OF_NAMES, scales)
    recipes = [Recipe(penalty, *use, scale) for penalty, use, scale in choices]
    held_out = np.zeros((len(recipes), len(y), len(names)))
    for (n, recipe), (seen, unseen) in itertools.product(enumerate(recipes), folds):
        held_out[n, unseen] = fit(x[seen], y[seen], names, recipe).logits(x[unseen])
    # Brier's score, since with so few rows accuracy ties, and one slip would rule the likelihood.
    errors = np.square(scipy.special.softmax(held_out, axis=2) - np.eye(len(names))[y]).sum((1, 2))
    shares = scipy.special.softmax(-errors / _TOLERANCE)  # few rows cannot tell the one best
    heads = [fit(x, y, names, recipe) for recipe in recipes]
    mean = Head(*(np.tensordot(shares, parts, 1) for parts in zip(*heads, strict=True)))
    return mean, scipy.special.softmax(np.tensordot(shares, held_out, 1), axis=1)
