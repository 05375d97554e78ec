"""Shows pictures to SmolVLM, and caches their encodings."""

import contextlib
import functools
import hashlib

import jax
import numpy as np
from PIL import Image

from videotext.io import files
from videotext.pretrained.smolvlm.chat import Chat
from videotext.pretrained.smolvlm.sequences import Embeddings, Prefix

FORMAT = 2
_KEPT_PREFIXES = 8


class Viewer:
    """Encodes each picture only once. It gets up to `tiles` tiles along its longer side."""

    def __init__(self, chat: Chat, tiles: int) -> None:
        self._chat, self._tiles = chat, tiles
        self._shown = functools.lru_cache(_KEPT_PREFIXES)(self._show)
        self._weights = hashlib.sha256(f"{FORMAT} {chat.model.settings}".encode())
        for weight in jax.tree.leaves(chat.model.vision):
            self._weights.update(np.asarray(weight).ravel()[::101].tobytes())

    def asked(self, picture: Image.Image, text: str, tiled: bool) -> Prefix:
        return self._chat.request(self._shown(picture.size, picture.tobytes(), tiled), text)

    def _show(self, size: tuple[int, int], pixels: bytes, tiled: bool) -> Prefix:
        whole = np.frombuffer(pixels, np.uint8).reshape(*size[::-1], 3)
        longest = min(self._tiles if tiled else 1, -(-max(size) // self._chat.model.vision.side))
        across, down = (max(1, round(longest * side / max(size))) for side in size)
        rows = np.array_split(whole, down) if longest > 1 else []
        tiles = [[*map(self._encoding, np.array_split(row, across, 1))] for row in rows]
        return self._chat.show([self._encoding(whole)], tiles)

    def _encoding(self, picture: np.ndarray) -> Embeddings:
        square, digest = self._chat.square(picture), self._weights.copy()
        digest.update(square.tobytes())
        stored = files.cache_dir("asking") / f"{digest.hexdigest()[:32]}.npy"
        with contextlib.suppress(OSError, ValueError, EOFError):  # absent or damaged
            return np.load(stored)
        encoding = self._chat.encode(square)
        with contextlib.suppress(OSError), files.atomic_writer(stored) as file:
            np.save(file, encoding)
        return encoding
