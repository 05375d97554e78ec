"""Reads one line with the Tesseract program, which expects dark print on clean paper."""

import io
import os
import re
import shutil
import subprocess

import cv2
import numpy as np
from PIL import Image
from rapidfuzz.fuzz import ratio

from videotext.errors import InputError
from videotext.io.video import Pixels
from vitevqa_jax.ocr import regions
from vitevqa_jax.ocr.engines import recognition
from vitevqa_jax.ocr.engines.recognition import Quad, Word, Words, text_of
from vitevqa_jax.ocr.regions import Grey

_HEIGHT, _WIDEST, _LONG = 64, 4000, 2.5
_BORDER, _RAW_BORDER = 12, 3
_MARGIN = 0.12  # of the line's height, for the accents that the detector leaves out
_MOST_SURE = 96  # Tesseract seldom gives more.
_DOUBTFUL, _CLEAR = 0.6, 0.9
_INDEPENDENT = 3
_ENGLISH = re.compile(r"\W*[A-Za-z'.-]{2,}\W*")
_SPLIT = ("kor", "tha", "lao", "khm", "mya")  # It would put spaces between their letters.


def languages() -> list[str]:
    """Those that are installed."""
    return _run("--list-langs").splitlines()[1:] if shutil.which("tesseract") else []


def read(name: str, picture: Pixels, quad: Quad) -> Words:
    """The words of a line, in reading order. `name` is Tesseract's for the language."""
    line = recognition.straightened(picture, recognition.band(quad, -_MARGIN, 1 + _MARGIN))
    width = int(np.clip(_HEIGHT * line.shape[1] / line.shape[0], 8, _WIDEST))
    grey = cv2.cvtColor(line, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(grey, (width, _HEIGHT), interpolation=cv2.INTER_CUBIC)
    pages = _pages(grey)
    words = _best(pages, name)
    if width > _LONG * _HEIGHT and recognition.worth(words) < _DOUBTFUL * width / _HEIGHT:
        # Its search for the line fails on some clear ones. Without it, it reads any blot.
        return max(words, _best(pages, name, is_raw=True), key=recognition.worth)
    if words and recognition.weakest(words) < _DOUBTFUL and "eng" in languages():
        # With English it also turns hard words into Latin nonsense, so that is the second try.
        mixed = _best(pages, f"{name}+eng")
        latin = [word for word in mixed if re.search("[A-Za-z]", word.text)]
        if latin and all(_ENGLISH.fullmatch(w.text) and w.weakest > _CLEAR for w in latin):
            return mixed
    return words


def _best(pages: list[Grey], names: str, is_raw: bool = False) -> Words:
    """The reading that is surest, and most like those of the other pages."""
    width = pages[0].shape[1]
    rects, border = [_inked(page) for page in pages], _RAW_BORDER if is_raw else _BORDER
    first, *others = (
        Image.fromarray(np.pad(regions.cut(page, rect), border, constant_values=255))
        for page, rect in zip(pages, rects, strict=True)
    )
    first.save(tiff := io.BytesIO(), "TIFF", save_all=True, append_images=others)
    spaces = f"preserve_interword_spaces={int(names[:3] in _SPLIT)}"
    options = "--psm", "13" if is_raw else "7", "-c", spaces
    output = _run("-", "-", "-l", names, *options, "tsv", "txt", given=tiff.getvalue())
    # Each page has a table's rows, of which the first is of level 1, and then its text.
    parts = re.split(r"(?m)^1\t.*\n", output)[1:]
    readings = [_words(x, rect[0] - border, width) for x, rect in zip(parts, rects, strict=False)]

    def support(words: Words) -> float:
        likeness = (ratio(text_of(words), text_of(other)) / 100 for other in readings)
        return recognition.worth(words) * (_INDEPENDENT + sum(one**4 for one in likeness))

    return max(readings, key=support)


def _inked(page: Grey) -> regions.Rect:
    left, top, width, height = cv2.boundingRect((page < 128).view(np.uint8))
    return regions.grown((left, top, left + width, top + height), 2, (page.shape[1], _HEIGHT))


def _pages(grey: Grey) -> list[Grey]:
    """The line as print: whole, then only the light or the dark marks that are off its edges."""
    grey = cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX)
    is_light = np.median(grey[[0, -1]]) < grey.mean()
    pages = [255 - grey if is_light else grey]
    for lit, level in ((grey, 140), (grey, 175), (grey, 205), (255 - grey, 150)):
        _, parts = cv2.connectedComponents((lit > level).view(np.uint8), connectivity=4)
        inside = ~np.isin(parts, [0, *parts[0], *parts[-1], *parts[:, 0], *parts[:, -1]])
        near = cv2.dilate(inside.view(np.uint8), np.ones((3, 3), np.uint8))
        ink = near * np.interp(lit, (level - 50, level + 40), (0, 255))
        pages.append((255 - ink).astype(np.uint8))
    return pages


def _words(page: str, shift: int, width: int) -> Words:
    """The table has the places, but splits Korean and Thai at letters. The text has the spaces."""
    lines = re.sub("[\f\u200e\u200f]", "", page).splitlines()  # less the marks of direction
    rows = [line.split("\t")[6:] for line in lines if "\t" in line]
    letters = np.array([row[:5] for row in rows for _ in row[5].strip()], float).reshape(-1, 5)
    parts = " ".join(line for line in lines if "\t" not in line).split()
    if sum(map(len, parts)) != len(letters):
        parts = [row[5].strip() for row in rows]
    lefts, _, widths, _, sureness = letters.T
    sureness = np.clip(sureness / _MOST_SURE, 0, 1)
    words, at = [], 0
    for word in filter(None, parts):
        own = slice(at, at := at + len(word))
        ends = np.array([lefts[own].min(), (lefts + widths)[own].max()])
        start, end = np.clip((ends + shift) / width, 0, 1).tolist()
        # It doubts many a right word, so a line that reads well vouches for its words.
        sure = float(max(sureness[own].mean(), sureness.mean()))
        words.append(Word(word, sure, float(sureness[own].min()), (start, end)))
    return tuple(words)


def _run(*arguments: str, given: bytes = b"") -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # Its threads only slow a line down.
    command = ["tesseract", *arguments]
    done = subprocess.run(command, input=given, capture_output=True, env=environment)
    if done.returncode:
        raise InputError(f"Tesseract failed ({done.stderr.decode()[-300:]}). Install it again.")
    return done.stdout.decode()
