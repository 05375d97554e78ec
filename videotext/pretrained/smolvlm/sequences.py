"""Cached decoding in a few fixed shapes: extending a prefix, and scoring many endings of it."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, Int

from videotext.pretrained.smolvlm.decoder import Decoder, Memory

CHUNKS = (32, 80)
"""How many tokens the decoder takes at a time. 80 holds a picture with its markers."""
SLOTS = 256
"""The memory grows by this many tokens at a time."""

Embeddings = Float[np.ndarray, "tokens width"]
Ids = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Prefix:
    """Tokens that the decoder has read. They never change, so many endings can share them.

    The slots of its memories after `length` are scratch.
    """

    decoder: Decoder
    memories: list[Memory]
    length: int = 0
    last: Float[np.ndarray, "1 width"] | None = None

    def embed(self, ids: Sequence[int]) -> Embeddings:
        # In NumPy, which shares the table on a CPU, and compiles nothing for a new length.
        return np.asarray(self.decoder.words.embedding.get_value())[list(ids)]

    def extend(self, x: Embeddings) -> "Prefix":
        """A new prefix that has also read `x`."""
        slots = _rounded_up(self.length + len(x) + CHUNKS[-1])
        prefix = dataclasses.replace(self, memories=[_resized(one, slots) for one in self.memories])
        for start in range(0, len(x), CHUNKS[-1]):
            chunk = x[start : start + CHUNKS[-1]]
            count = len(chunk)
            last = prefix._run(chunk, np.arange(count), np.tri(count, dtype=bool))[count - 1, None]
            prefix = dataclasses.replace(prefix, length=prefix.length + count, last=last)
        return prefix

    def next_token(self) -> Float[np.ndarray, " vocabulary"]:
        """Log-probabilities."""
        return np.asarray(self.decoder.head(self.last))[0]

    def generate(self, end: int, most: int) -> list[int]:
        """The greedy continuation, without its `end`."""
        start = self.length
        if (slots := _rounded_up(start + most)) > self.memories[0][0].shape[1]:
            self.memories[:] = [_resized(one, slots) for one in self.memories]
        ids, stop, self.memories[:] = self.decoder.greedy(
            self.last, self.memories, start, start + most, end
        )
        return np.asarray(ids)[start : int(stop)].tolist()

    def score(self, endings: Sequence[Sequence[int]]) -> list[Float[np.ndarray, " tokens"]]:
        """The log-probability of each token of each ending, of which the first 80 count.

        The endings are read together as a tree, so what they start with in common is read once.
        """
        cut = [tuple(ending[: CHUNKS[-1]]) for ending in endings]
        first = self.next_token()
        scores: dict[Ids, float] = {ending[:1]: first[ending[0]] for ending in cut}
        waiting = sorted({ending for ending in cut if len(ending) > 1})
        while waiting:
            nodes: dict[Ids, None] = {}
            taken = []
            while waiting and len(grown := nodes | _stems(waiting[-1])) <= CHUNKS[-1]:
                nodes = grown
                taken.append(waiting.pop())
            following = dict(zip(nodes, self._read_tree(list(nodes)), strict=False))
            for ending in taken:
                for stem in _stems(ending):
                    scores[ending[: len(stem) + 1]] = following[stem][ending[len(stem)]]
        return [np.array([scores[one[: n + 1]] for n in range(len(one))]) for one in cut]

    def _read_tree(self, nodes: list[Ids]) -> Float[np.ndarray, "padded vocabulary"]:
        sees = np.array([[node[: len(other)] == other for other in nodes] for node in nodes])
        depths = np.array([len(node) - 1 for node in nodes])
        hidden = self._run(self.embed([node[-1] for node in nodes]), depths, sees)
        return np.asarray(self.decoder.head(hidden))

    def _run(
        self,
        x: Embeddings,
        offsets: Int[np.ndarray, " tokens"],
        sees: Bool[np.ndarray, "tokens tokens"],
    ) -> Float[np.ndarray, "padded width"]:
        """Pads the tokens to a chunk. Each sees the whole prefix, and the others as `sees` says."""
        count = len(x)
        padding = next(size for size in CHUNKS if size >= count) - count
        mask = np.zeros((count + padding, self.memories[0][0].shape[1]), bool)
        mask[:, : self.length] = True
        mask[:count, self.length : self.length + count] = sees
        positions = np.pad(self.length + offsets, (0, padding)).astype(np.int32)
        x = np.pad(x, ((0, padding), (0, 0)))
        hidden, self.memories[:] = self.decoder(x, positions, mask, self.memories, self.length)
        return np.asarray(hidden)


def _rounded_up(tokens: int) -> int:
    return tokens + -tokens % SLOTS


@functools.partial(jax.jit, static_argnums=1)
def _resized(memory: Memory, slots: int) -> Memory:
    more = max(0, slots - memory[0].shape[1])
    return jax.tree.map(lambda x: jnp.pad(x[:, :slots], ((0, 0), (0, more), (0, 0))), memory)


def _stems(ending: Ids) -> dict[Ids, None]:
    """What must be read to score an ending: all that it starts with, short of itself."""
    return dict.fromkeys(ending[:length] for length in range(1, len(ending)))
