"""Finds the answer to a question in a text, with a pretrained reader and no training."""

from collections.abc import Sequence

import jax
import numpy as np
from flax import nnx

from videotext.errors import InputError
from videotext.layers.precision import set_precision
from videotext.pretrained.text import TextModel
from videotext.pretrained.weights import in_full_float32, with_weights
from vitevqa_jax.data import windows
from vitevqa_jax.data.windows import TextSpan
from vitevqa_jax.models import text_reader

_SHORTEST = 64  # windows are padded to a multiple of this, so that few shapes are compiled


class SpanReader:
    """`SpanReader()("Who won?", "Final; Argentina win on penalties")[0].text` is "Argentina"."""

    def __init__(
        self,
        model: str = text_reader.Settings.text_encoder,
        *,
        window: int = 384,
        lowercase: bool = text_reader.Settings.lowercase,
        precision: str = "float32",
    ) -> None:
        """`model` has a span head, and is a hub name or a folder."""
        text = TextModel.load(model)
        weights = text_reader.read_weights(text)
        if "head.kernel" not in weights:
            raise InputError(f"{model} has no span head. Choose a model for question answering.")
        reader = with_weights(lambda r: text_reader.Reader(text.settings, rngs=r), weights, model)
        set_precision(reader, precision, jax.default_backend() == "cpu")
        structure, self._weights = nnx.split(reader)
        logits = in_full_float32(lambda weights, pack: nnx.merge(structure, weights).logits(pack))
        self._logits = jax.jit(logits)
        self._cut = windows.Windows(text, window, lowercase, read_all=True)

    def __call__(
        self, question: str, text: str, most: int = 5, answer_tokens: int = 24
    ) -> Sequence[TextSpan]:
        """The likeliest distinct answers, best first; none only if the text has no words."""
        parts, logits = self._cut(question, text), []
        for part in parts:
            room = len(part) + -len(part) % _SHORTEST
            logits.append(self._logits(self._weights, windows.packed([part], room, room)))
        found = windows.best_spans(text, parts, [np.asarray(x)[0] for x in logits], answer_tokens)
        return found[:most]
