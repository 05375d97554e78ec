"""Reads one line with the Tesseract program, which expects dark print on clean paper."""

import csv
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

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
_BLANK = r"[\s\u200e\u200f]"  # with the marks of direction
_SPLIT = ("kor", "tha", "lao", "khm", "mya")  # It would put spaces between their letters.


def languages() -> list[str]:
    """Those that are installed."""
    return _run("--list-langs").splitlines()[1:] if shutil.which("tesseract") else []


def read(name: str, picture: Pixels, quad: Quad) -> Words:
    """The words of a line, in reading order. `name` is Tesseract's for the language."""
    down = _MARGIN * (quad[[3, 2]] - quad[[0, 1]])
    line = recognition.straightened(picture, quad + np.concatenate([-down, down[::-1]]))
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
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder, "line")
        first.save(f"{base}.tif", save_all=True, append_images=others)
        options = f"--psm {13 if is_raw else 7} -c tessedit_create_tsv=1 -c tessedit_create_txt=1"
        spaces = f"preserve_interword_spaces={int(names[:3] in _SPLIT)}"
        _run(f"{base}.tif", str(base), "-l", names, *options.split(), "-c", spaces)
        texts = Path(f"{base}.txt").read_text("utf-8").split("\f")
        table = Path(f"{base}.tsv").read_text("utf-8").splitlines()
    rows = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
    readings = []
    for number, (text, rect) in enumerate(zip(texts, rects, strict=False), start=1):
        of_page = [row for row in rows if int(row["page_num"]) == number]
        readings.append(_words(text, of_page, rect[0] - border, width))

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


def _words(text: str, rows: list[dict[str, str]], shift: int, width: int) -> Words:
    """The table has the places, but splits Korean and Thai at letters. The text has the spaces."""
    found = [(re.sub(_BLANK, "", row["text"] or ""), row) for row in rows]
    letters = [row for part, row in found for _ in part]
    if not letters:
        return ()
    parts = [re.sub(_BLANK, "", part) for part in text.split()]
    if sum(map(len, parts)) != len(letters):
        parts = [part for part, _ in found]
    sureness = np.clip([float(row["conf"]) / _MOST_SURE for row in letters], 0, 1)
    words, at = [], 0
    for word in filter(None, parts):
        own = slice(at, at := at + len(word))
        left = min(int(row["left"]) for row in letters[own])
        right = max(int(row["left"]) + int(row["width"]) for row in letters[own])
        start, end = np.clip((np.array([left, right]) + shift) / width, 0, 1).tolist()
        # It doubts many a right word, so a line that reads well vouches for its words.
        sure = float(max(sureness[own].mean(), sureness.mean()))
        words.append(Word(word, sure, float(sureness[own].min()), (start, end)))
    return tuple(words)


def _run(*arguments: str) -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # Its threads only slow a line down.
    done = subprocess.run(
        ["tesseract", *arguments], capture_output=True, encoding="utf-8", env=environment
    )
    if done.returncode:
        raise InputError(f"Tesseract failed ({done.stderr.strip()[-300:]}). Install it again.")
    return done.stdout
