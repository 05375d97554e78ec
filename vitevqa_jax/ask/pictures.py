"""Shows pictures to SmolVLM, and caches their encodings."""

import contextlib
import functools
import hashlib
from collections.abc import Sequence

import jax
import numpy as np
from PIL import Image

from videotext.io import files
from videotext.pretrained.smolvlm.chat import Chat
from videotext.pretrained.smolvlm.sequences import Embeddings, Prefix

FORMAT = 1
_KEPT_PREFIXES = 8
_BRIEFLY = "Give a very brief answer."


class Viewer:
    """Puts questions about pictures to the model, and encodes each picture only once."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._shown = functools.lru_cache(_KEPT_PREFIXES)(self._show)
        self._asked = functools.lru_cache(_KEPT_PREFIXES)(self._ask)
        self._weights = hashlib.sha256(f"{FORMAT} {chat.model.settings}".encode())
        for weight in jax.tree.leaves(chat.model.vision):
            self._weights.update(np.asarray(weight).ravel()[::101].tobytes())

    def reply(self, pictures: Sequence[Image.Image], question: str) -> str:
        """The first line of the model's short answer, without a full stop."""
        asked = self._asked(self._squares(pictures), question)
        return self._chat.reply(asked).partition("\n")[0].removesuffix(".").strip()

    def scores(
        self, pictures: Sequence[Image.Image], question: str, answers: Sequence[str]
    ) -> list[float]:
        """Each answer's log-probability, written as the model writes its short replies."""
        asked = self._asked(self._squares(pictures), question)
        return self._chat.score(asked, [_as_reply(answer) for answer in answers])

    def _squares(self, pictures: Sequence[Image.Image]) -> tuple[bytes, ...]:
        return tuple(self._chat.square(np.asarray(picture)).tobytes() for picture in pictures)

    def _ask(self, squares: tuple[bytes, ...], question: str) -> Prefix:
        return self._chat.request(self._shown(squares), f"{question}\n{_BRIEFLY}")

    def _show(self, squares: tuple[bytes, ...]) -> Prefix:
        return self._chat.show([self._encoding(square) for square in squares])

    def _encoding(self, square: bytes) -> Embeddings:
        digest = self._weights.copy()
        digest.update(square)
        stored = files.cache_dir("asking") / f"{digest.hexdigest()[:32]}.npy"
        with contextlib.suppress(OSError, ValueError, EOFError):  # absent or damaged
            return np.load(stored)
        side = self._chat.model.settings.vision.image_side
        encoding = self._chat.encode(np.frombuffer(square, np.uint8).reshape(side, side, 3))
        with contextlib.suppress(OSError), files.atomic_writer(stored) as file:
            np.save(file, encoding)
        return encoding


def _as_reply(answer: str) -> str:
    return f"{answer[:1].upper()}{answer[1:].removesuffix('.')}."
