"""RapidOCR's detector and recogniser, apart, so that each runs only where it is needed.

The models are opened from RapidOCR's own wheel. Its loader, which may download, is not used.
"""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import rapidocr
from jaxtyping import Float32
from rapidfuzz.fuzz import ratio
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from videotext import extras
from videotext.io.video import Pixels
from vitevqa_jax.ocr.engines.languages import SETTINGS

Quad = Float32[np.ndarray, "4 2"]
"""Corners as (x, y), clockwise from where the text starts."""

Columns = Float32[np.ndarray, "columns characters"]
Character = tuple[str, float, float]
"""With its probability and its place along the line."""

_MODELS = Path(rapidocr.__file__).parent / "models"
DETECTOR, RECOGNISER = _MODELS / SETTINGS["detector"], _MODELS / SETTINGS["recogniser"]

_SURE_ZERO = 0.95
_SLIPS = (
    # The detector's box often ends short of a dot.
    (re.compile(r"(?<=[^\W\d])\.\.$|^(\.\.|\.+…|…\.+)(?=[^\W\d])"), "..."),
    (re.compile(r"^l(?=('m|'ll|'ve|'d|t's|t|f|n|s)\W*$)"), "I"),  # alike in many fonts
)
_LIKE_LONG_VOWEL = re.compile(r"(?<=[ぁ-ヺー])[一—―丨』|l1I-](?![一-鿿\da-z])")
_LIKE_NOTE = re.compile(r"^[Jjs刀习](?= \S+ |[A-Z][a-z]* )|(?<=\S )[Jjs刀习』」](?= ?$)")
_FAINT_LONG_VOWEL, _FAINT_NOTE = 0.03, 0.003
_MAY_PART = re.compile(r"[a-z][^\W_]|[.,!?][A-Z]")
_STRIDE = 32  # the detector's sides are multiples of this
_LINE_HEIGHT = 48
_NARROWEST, _WIDEST = 96, 3200
_TALL, _SQUAT = 1.5, 5
_SENTENCE = 4  # times as long as high
_STRETCH = 1.2  # Else a sentence's spaces and double letters are apt to be lost.
_BEYOND = 0.4  # The detector's box may end short of a stop, by this of its height.
_STOPS = ".,!?。"
_FAINT_SPACE = 0.1
_LEAST_ROW = 20
_SURE, _CLEAR = 0.85, 0.93
_SPARSE = 0.7  # characters in a square of the line; Latin text has about two
_LEAST_MIRRORED = 14


@dataclasses.dataclass(frozen=True)
class Word:
    text: str
    confidence: float
    """The mean probability of its characters."""
    weakest: float
    """The lowest of them."""
    span: tuple[float, float]
    """Where along its line it starts and ends, from 0 to 1."""
    places: tuple[float, ...] = ()
    """Where along it each character was read."""


Words = tuple[Word, ...]
LineReader = Callable[[Pixels, Quad], Words]


def confidence(words: Words) -> float:
    """The mean probability of the words' characters."""
    characters = sum(len(word.text) for word in words)
    return sum(word.confidence * len(word.text) for word in words) / max(1, characters)


def worth(words: Words) -> float:
    """Roughly, how many characters have been read surely."""
    return sum(word.confidence**4 * len(word.text) for word in words)


def text_of(words: Words) -> str:
    return " ".join(word.text for word in words)


def weakest(words: Iterable[Word]) -> float:
    return min((word.weakest for word in words), default=0)


@functools.cache
def _session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # It would hold memory for every size of picture.
    return extras.onnx_session(model, options)


@functools.cache
def _alphabet(model: Path) -> list[str]:
    listed = _session(model).get_modelmeta().custom_metadata_map["character"]
    return ["", *listed.splitlines(), " "]


def _run(model: Path, picture: Pixels) -> np.ndarray:
    """Both models take BGR from -1 to 1."""
    batch = cv2.dnn.blobFromImage(picture, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
    session = _session(model)
    return session.run(None, {session.get_inputs()[0].name: batch})[0]


def resized(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    shrinks = size[0] < 0.8 * picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def detect(picture: Pixels, scale: float) -> list[Quad]:
    """The lines of text that show when the picture is scaled so."""
    height, width = picture.shape[:2]
    sides = [max(1, round(side * scale / _STRIDE)) * _STRIDE for side in (width, height)]
    heat = _run(DETECTOR, resized(picture, (sides[0], sides[1])))
    to_quads = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
    return list(to_quads(heat, (height, width))[0].astype(np.float32))


def sides(quad: Quad) -> tuple[float, float]:
    """A line's length and height."""
    return float(np.linalg.norm(quad[1] - quad[0])), float(np.linalg.norm(quad[3] - quad[0]))


def straightened(picture: Pixels, quad: Quad) -> Pixels:
    length, height = (max(1, round(side)) for side in sides(quad))
    corners = np.array([(0, 0), (length, 0), (length, height), (0, height)], np.float32)
    straighten = cv2.getPerspectiveTransform(quad, corners)
    return cv2.warpPerspective(
        picture, straighten, (length, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    )


def text_score(picture: Pixels, quad: Quad) -> float:
    """How sure the detector is, at a closer look, that there is text all along a line."""
    line = straightened(picture, quad + (quad - quad[::-1]) / 2)
    width = int(np.clip(round(2 * line.shape[1] / line.shape[0]), 1, 60)) * _STRIDE
    heat = _run(DETECTOR, resized(line, (width, 2 * _STRIDE)))[0, 0]
    return float(heat[_STRIDE - 4 : _STRIDE + 4, 12:-12].max(0).mean())


def read_line(picture: Pixels, quad: Quad, model: Path = RECOGNISER) -> Words:
    """The words between these corners, from the left."""
    length, height = sides(quad)
    is_sentence = length > _SENTENCE * height >= _SENTENCE * _LEAST_ROW
    reach = 1 + _BEYOND * height / length if is_sentence else 1
    longer = quad.copy()
    longer[[1, 2]] += (reach - 1) * (quad[[1, 2]] - quad[[0, 3]])
    line = straightened(picture, longer)
    aspect = line.shape[1] / line.shape[0] * (_STRETCH if is_sentence else 1)
    width = int(np.clip(_LINE_HEIGHT * aspect, 8, _WIDEST))
    padded = np.full((_LINE_HEIGHT, max(_NARROWEST, width + 16 - width % 8), 3), 128, np.uint8)
    padded[:, :width] = resized(line, (width, _LINE_HEIGHT))
    [columns] = _run(model, padded)
    return decode(columns, _alphabet(model), reach * padded.shape[1] / len(columns) / width)


def decode(columns: Columns, alphabet: list[str], step: float) -> Words:
    """Greedy CTC decoding. The `alphabet` ends in a space, and a column is `step` of the line."""
    chosen, probabilities = columns.argmax(1), columns.max(1)
    characters, last = list[Character](), 0
    has_words = (chosen == len(alphabet) - 1).any()
    for index, run in itertools.groupby(range(len(chosen)), chosen.__getitem__):
        at = list(run)
        place = (np.mean(at) + 0.5) * step
        if alphabet[index] and (at[0] * step < 1 or alphabet[index] in _STOPS):
            # A busy background hides spaces far oftener than it feigns them.
            spaces = columns[last : at[0] + 1, -1]
            pair = characters[-1][0] + alphabet[index] if characters else ""
            is_faint = has_words and spaces.max() > _FAINT_SPACE and _MAY_PART.fullmatch(pair)
            if is_faint or (pair.isalpha() and pair.isascii() and np.prod(1 - spaces) < 0.5):
                characters.append((" ", 1.0, float(place)))
            characters.append((alphabet[index], float(probabilities[at].max()), float(place)))
            last = at[-1]
    characters = _with_rare_signs(characters, columns, alphabet, step)
    groups = itertools.groupby(characters, lambda character: character[0].isspace())
    words = [list(zip(*group, strict=True)) for is_space, group in groups if not is_space]
    # A word reaches halfway to its neighbour, and the outer ones to the ends of the line.
    gaps = [min(1, (one[2][-1] + other[2][0]) / 2) for one, other in itertools.pairwise(words)]
    spans = itertools.pairwise([0.0, *gaps, 1.0])
    return tuple(
        Word(_mended(letters, sure), sum(sure) / len(sure), min(sure), span, places)
        for (letters, sure, places), span in zip(words, spans, strict=False)
    )


def _with_rare_signs(
    characters: list[Character], columns: Columns, alphabet: list[str], step: float
) -> list[Character]:
    """The recogniser prefers the kanji 一 to the long vowel ー, and a letter to a musical note."""

    def chance(sign: str, place: float) -> float:
        column = int(place / step)
        return float(columns[max(0, column - 1) : column + 2, alphabet.index(sign)].max())

    text, result = "".join(one[0] for one in characters), list(characters)
    for found in _LIKE_LONG_VOWEL.finditer(text):
        _, sure, place = characters[found.start()]
        if (long := chance("ー", place)) > _FAINT_LONG_VOWEL:
            result[found.start()] = "ー", min(1, sure + long), place
    if re.search("[ぁ-ゖ]$", text):  # In a column, it is apt to be skipped.
        after = columns[int(result[-1][2] / step) + 2 :, alphabet.index("ー")]
        result += [("ー", _SURE, 1.0)] * bool(after.max(initial=0) > 3 * _FAINT_LONG_VOWEL)
    for found in reversed(list(_LIKE_NOTE.finditer(text))):
        _, sure, place = characters[found.start()]
        if chance("♪", place) > _FAINT_NOTE:
            result[found.start() : found.end()] = ("♪", sure, place), (" ", 1, place)
        elif sure < _SURE:
            del result[found.start()]
    return result


def _mended(letters: Sequence[str], sureness: Sequence[float]) -> str:
    """Mends slips. Unsure zeros amid capitals, with no other digit, are the letter O."""
    word = "".join(letters)
    for pattern, right in _SLIPS:
        if pattern.search(word):
            return pattern.sub(right, word)
    if not re.fullmatch(r"[A-Z][A-Z0]+[A-Z]\W*", word) or sum(map(str.isalpha, word)) < 4:
        return word
    pairs = zip(letters, sureness, strict=True)
    return "".join("O" if one == "0" and sure < _SURE_ZERO else one for one, sure in pairs)


def is_doubtful(quad: Quad, words: Words) -> bool:
    """Whether a reading is unsure, or has too few characters for the line's length."""
    length, height = sides(quad)
    return confidence(words) < _CLEAR or worth(words) < _SPARSE * length / max(1, height)


def recognise(
    picture: Pixels, quad: Quad, expects_mirror: bool = False, read: LineReader = read_line
) -> list[tuple[Quad, Words]]:
    """The line in a detection, with its corners from where it starts, and its words.

    A tall one may run up or down, and one that reads badly may be mirrored. And the detector takes
    the close rows of a title or a logo for one line, so a squat one is tried as two and three.
    """
    length, height = sides(quad)
    turned = [np.roll(quad, -turn, 0) for turn in ([0, 1, -1] if height > _TALL * length else [0])]
    whole = max(((one, read(picture, one)) for one in turned), key=lambda line: worth(line[1]))
    is_line = length > _TALL * height >= _TALL * _LEAST_MIRRORED
    if expects_mirror or (is_line and is_doubtful(*whole)):
        flipped = whole[0][[1, 0, 3, 2]]
        words = read(picture, flipped)
        least = 0.9 * worth(whole[1]) if expects_mirror else max(2.5, 1.2 * worth(whole[1]))
        if confidence(words) >= _CLEAR and worth(words) > least:
            return [(flipped, words)]
    for count in (2, 3):
        is_squat = height >= count * _LEAST_ROW and _TALL < length / height < _SQUAT
        if not is_squat or weakest(whole[1]) >= _SURE:
            break
        rows = _rows(picture, quad, count, read)
        if sum(worth(words) for _, words in rows) > 1.5 * worth(whole[1]):
            return rows
    return [whole]


def _rows(picture: Pixels, quad: Quad, count: int, read: LineReader) -> list[tuple[Quad, Words]]:
    """The detection read as equal rows, or nothing unless each is clear and a text of its own."""
    rows, texts = [], list[str]()
    for row in range(count):
        down = np.array([[row - 0.05], [row + 1.05]], np.float32).clip(0, count) / count
        left, right = ((1 - down) * quad[top] + down * quad[low] for top, low in ((0, 3), (1, 2)))
        corners = np.stack([left[0], right[0], right[1], left[1]])
        words = read(picture, corners)
        text = "".join(word.text for word in words).casefold()
        # The upper and lower halves of one line can each be read as that line.
        if confidence(words) < _SURE or len(text) < 2 or any(ratio(text, t) > 50 for t in texts):
            return []
        rows.append((corners, words))
        texts.append(text)
    return rows
