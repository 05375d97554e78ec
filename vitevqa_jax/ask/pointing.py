"""Which OCR tokens a model pointed at as it wrote an answer, and how strongly."""

import dataclasses

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Float32
from scipy import special

from videotext.engine.prediction import batches_of
from videotext.layers.attention import MASKED
from vitevqa_jax.data.examples import QuestionExamples
from vitevqa_jax.data.packs import Pack
from vitevqa_jax.data.vocabulary import BEGIN, END, Vocabulary
from vitevqa_jax.models.base import PointerModel
from vitevqa_jax.models.decoder import Answers

_BATCH = 32


@dataclasses.dataclass(frozen=True)
class Pointing:
    """An answer, with the probability that each of its words gave to copying each OCR token."""

    words: list[str]
    tokens: list[str]
    """Of a video that is read in windows, those of the window that gave the answer."""
    boxes: Float32[np.ndarray, "tokens 4"]
    """Where each first shows: left, top, right and bottom, as fractions of the frame."""
    weights: Float32[np.ndarray, "words tokens"]


@nnx.jit
def _decoded(model: PointerModel, pack: Pack) -> tuple[Answers, Float[Array, "rows steps classes"]]:
    encoded = model.encode(pack)
    answers = model.decoder.greedy(encoded)
    return answers, model.decoder.teacher_forced(encoded, answers.classes).at[..., BEGIN].set(
        MASKED
    )


def pointings(
    model: PointerModel, examples: QuestionExamples, words: Vocabulary, compete: bool
) -> list[Pointing]:
    """One for each question. Unless the choices `compete`, each has a probability of its own."""
    found, ranks = {}, {}
    for pack, held in batches_of(examples, _BATCH):
        (classes, confidences), scores = jax.device_get(_decoded(model, pack))
        chances = special.softmax(scores, -1) if compete else special.expit(scores)
        for row, example in enumerate(held):
            sources = examples.sources(example)
            tokens = [source["text"] for source in sources]
            chosen = classes[row, : [*classes[row], END].index(END)]
            found[example] = Pointing(
                words=[words.read([one], tokens)[0] for one in chosen],
                tokens=tokens,
                boxes=np.array([source["box"] for source in sources], np.float32).reshape(-1, 4),
                weights=chances[row, : len(chosen), len(words) : len(words) + len(tokens)],
            )
            ranks[example] = len(chosen) > 0, confidences[row]  # as `QuestionExamples.answers`
    return [found[max(windows, key=ranks.__getitem__)] for windows in examples.of_each_question()]
