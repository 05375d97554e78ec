"""Reads the vectors of given words from a fastText .bin or .vec file, and no other rows.

The fastText library loads the whole model, which is 7 GB or more for the published ones.
"""

import codecs
import functools
import itertools
import struct
from collections.abc import Callable, Collection
from typing import IO

import numpy as np
from jaxtyping import Float32

from videotext.errors import InputError

Vector = Float32[np.ndarray, " fasttext"]

_MAGIC = struct.pack("<i", 793712314)
_BIN_HEADER = struct.Struct("<2i12id3i2q")
_ENTRY_TAIL = 10  # A word's closing zero, its count and its type.


class WordVectors:
    """Vectors for the given texts, from an open file that has to stay open."""

    def __init__(self, file: IO[bytes], name: object, texts: Collection[str]) -> None:
        self._file, self._name = file, name
        words = {form.encode() for text in texts for form in f"{text} {text.lower()}".split()}
        start = file.read(4)
        if start.startswith((b"\x1f\x8b", b"PK\x03\x04")):
            raise InputError(f"{name} is compressed. Unpack it, and name the .bin or .vec file.")
        file.seek(0)
        try:
            look_up = self._open_bin(words) if start == _MAGIC else self._open_vec(words)
        except InputError:
            raise
        except (ValueError, struct.error):
            raise InputError(f"{name} is not a whole fastText file. Copy it again.") from None
        self._look_up = functools.lru_cache(maxsize=1 << 14)(look_up)

    def __call__(self, texts: Collection[str]) -> Float32[np.ndarray, "texts fasttext"]:
        """As in M4C, each text's vector is the mean of its lower-cased words' vectors."""
        rows = [np.mean([self._look_up(word) for word in text.split()], 0) for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.width)

    def _open_vec(self, words: set[bytes]) -> Callable[[str], Vector]:
        first = self._file.readline(1 << 16).removeprefix(codecs.BOM_UTF8)
        if len(fields := first.split()) == 2:
            (promised, self.width), first = map(int, fields), b""
        else:  # GloVe's layout, with no header.
            promised, self.width = 1, len(fields) - 1
        vectors: dict[bytes, Vector] = {}
        rows, last = 0, b""
        for line in itertools.chain([first], iter(self._file.readline, b"")):
            word, space, numbers = line.partition(b" ")
            if word in words and word not in vectors:
                vectors[word] = np.array(numbers.split(), np.float32).reshape(self.width)
            if space:
                rows, last = rows + 1, numbers
        if rows < promised or not 0 < self.width <= len([float(x) for x in last.split()]):
            raise ValueError("cut short")
        unknown = np.zeros(self.width, np.float32)  # there are no subwords to build it from
        return lambda word: vectors.get(word.lower().encode(), vectors.get(word.encode(), unknown))

    def _open_bin(self, words: set[bytes]) -> Callable[[str], Vector]:
        file = self._file
        header = _BIN_HEADER.unpack(file.read(_BIN_HEADER.size))
        self.width = header[2]
        buckets, shortest, longest = header[10:13]
        entries, word_count, _, _, pruned = header[15:]
        word_rows = self._read_dictionary(entries, words)
        quantized, rows, width = struct.unpack("<?2q", file.read(17))
        if quantized or pruned > 0:
            raise InputError(f"{self._name} is a quantized model. Name the full .bin file.")
        start, row_bytes = file.tell(), 4 * width
        file.seek(0, 2)
        if width != self.width or file.tell() < start + rows * row_bytes:
            raise ValueError("cut short")

        def read_row(row: int) -> Vector:
            file.seek(start + row * row_bytes)
            return np.frombuffer(file.read(row_bytes), "<f4")

        def look_up(word: str) -> Vector:
            word = word.lower()
            known = word_rows.get(word.encode(), word_count)
            found = [known] if known < word_count else []
            if buckets:
                grams = _character_ngrams(word, shortest, longest)
                found += [word_count + _hash(gram) % buckets for gram in grams]
            if not found:
                return np.zeros(width, np.float32)
            return np.mean([read_row(row) for row in found], axis=0)

        return look_up

    def _read_dictionary(self, entries: int, words: set[bytes]) -> dict[bytes, int]:
        """The rows of the wanted words. Leaves the file at the end of the dictionary."""
        rows, buffer, at = {}, b"", 0
        for row in range(entries):
            while (end := buffer.find(b"\0", at)) < 0 or end + _ENTRY_TAIL > len(buffer):
                if not (more := self._file.read(1 << 16)):
                    raise ValueError("cut short")
                buffer, at = buffer[at:] + more, 0
            if buffer[at:end] in words:
                rows[buffer[at:end]] = row
            at = end + _ENTRY_TAIL
        self._file.seek(self._file.tell() - len(buffer) + at)
        return rows


def _character_ngrams(word: str, shortest: int, longest: int) -> list[str]:
    marked = f"<{word}>"
    return [
        marked[start : start + length]
        for start in range(len(marked))
        for length in range(max(1, shortest), min(longest, len(marked) - start) + 1)
        if length > 1 or 0 < start < len(marked) - 1
    ]


def _hash(ngram: str) -> int:
    """FNV-1a as fastText has it, with each byte taken as signed."""
    value = 2166136261
    for byte in ngram.encode():
        value = ((value ^ (byte if byte < 128 else byte - 256)) * 16777619) & 0xFFFFFFFF
    return value
