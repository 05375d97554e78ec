import gzip
import io
import struct
import tracemalloc

import numpy as np
import pytest

from tfds_builders.m4_vitevqa.source import fasttext
from videotext.errors import InputError

WORDS = ["</s>", "to", "é"]


def bin_header(words, width, buckets):
    """All of a .bin file before its matrix, for 3-grams."""
    arguments = struct.pack("<12id", width, 5, 5, 1, 5, 1, 2, 2, buckets, 3, 3, 100, 1e-4)
    sizes = struct.pack("<3i2q", len(words), len(words), 0, 9, -1)
    entries = b"".join(word.encode() + struct.pack("<xqb", 3, 0) for word in words)
    matrix = struct.pack("<?2q", False, len(words) + buckets, width)
    return struct.pack("<2i", 793712314, 12) + arguments + sizes + entries + matrix


def look_up(content, texts):
    return fasttext.WordVectors(io.BytesIO(content), "model", texts)(texts)


def test_the_hash_is_fnv1a_over_signed_bytes():
    assert fasttext._hash("a") == 0xE40C292C
    assert fasttext._hash("foobar") == 0xBF9CF968
    value = 2166136261
    for extended in (0xFFFFFFC3, 0xFFFFFFA9):
        value = (value ^ extended) * 16777619 % 2**32
    assert fasttext._hash("é") == value


def test_a_bin_vector_is_the_mean_of_the_word_and_its_ngrams():
    matrix = np.random.default_rng(0).normal(size=(3 + 50, 4)).astype("<f4")

    def mean(rows, ngrams):
        return matrix[[*rows, *(3 + fasttext._hash(ngram) % 50 for ngram in ngrams)]].mean(0)

    known, accent, unknown = mean([1], ["<to", "to>"]), mean([2], ["<é>"]), mean([], ["<x>"])
    vectors = look_up(bin_header(WORDS, 4, 50) + matrix.tobytes(), ["To", "é", "x", "to x"])
    np.testing.assert_allclose(vectors, [known, accent, unknown, (known + unknown) / 2], 1e-5)


@pytest.mark.parametrize(
    "content",
    [
        b"3 2\nbig 1 2 \nBig 9 9 \nNASA 3 4 \n",
        b"\xef\xbb\xbf3 2\r\nbig 1 2\r\nBig 9 9\r\nNASA 3 4\r\n\r\n",
        b"big 1 2\nBig 9 9\nNASA 3 4",
    ],
)
def test_vec_files(content):
    vectors = look_up(content, ["Big", "NASA", "other", "big NASA"])
    assert vectors.tolist() == [[1, 2], [3, 4], [0, 0], [2, 3]]
    assert look_up(content, []).shape == (0, 2)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>Not found</html>",
        b"3 2\nto 1 2\n",
        b"2 2\nto 1 2\nbig 1",
        b"2 2\nto 1 x\nbig 1 2\n",
        gzip.compress(b"1 2\nto 1 2\n", mtime=0),
        bin_header(WORDS, 4, 50)[:100],
        bin_header(WORDS, 4, 50) + bytes(100),
    ],
    ids=range(8),
)
def test_bad_files_are_named(content):
    with pytest.raises(InputError, match=r"^model is"):
        look_up(content, ["to"])


def test_a_model_of_published_size_is_not_loaded(tmp_path):
    words = [f"word{number}" for number in range(20_000)]
    with (tmp_path / "model.bin").open("wb+") as file:
        file.write(bin_header(words, 300, 2_000_000))
        start = file.tell()
        file.truncate(start + 2_020_000 * 1200)  # Sparse: it takes no room.
        file.seek(start + 19_999 * 1200)
        file.write(np.full(300, 10, "<f4").tobytes())
        file.seek(0)
        tracemalloc.start()
        vectors = fasttext.WordVectors(file, "model", ["word19999"])(["word19999"])
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert vectors.tolist() == [[1] * 300]  # The word's own row and nine empty 3-grams.
    assert peak < 2**20
