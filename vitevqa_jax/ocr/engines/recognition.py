"""RapidOCR's detector and recogniser, apart, so that each runs only where it is needed.

The models are opened from RapidOCR's own wheel. Its loader, which may download, is not used.
"""

import dataclasses
import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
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
Alphabet = tuple[str, ...]
Character = tuple[str, float, float]
"""With its probability and its column."""

_MODELS = Path(rapidocr.__file__).parent / "models"
DETECTOR, RECOGNISER = _MODELS / SETTINGS["detector"], _MODELS / SETTINGS["recogniser"]

# Where a sign is read for a rarer one that is much like it; those; and the chance that one needs.
_RIVALS = (
    (r"(?<=[ぁ-ヺー])[一—―丨』|l1I！１-](?![一-鿿\da-z])", "ー", 0.03),  # noqa: RUF001
    (r"(?<=[きしちにひみりぎじびぴキシチニヒミリギジビピ])[やゆよヤユヨ]", "ゃゅょャュョ", 0.03),
    (r"(?<=[一-鿿])目(?=[ぁ-ゖ])", "日", 0.01),  # in a column, which is read on its side
    (r"^[Jjs刀习](?= \S+ |[A-Z][a-z]* )|(?<=\S )[Jjs刀习』」](?= ?$)", "♪", 0.003),
    (r"(?<=[A-Z])0(?=0?[A-Z]+\b)", "O", 0.03),
    (r"^[cosvw](?=[a-z])", "COSVW", 0.15),
    (r"\bl(?=('m|'ll|'ve|'d|t's|t|f|n|s)\b)", "I", 0),
)
_DOTS = re.compile(r"(?<=[^\W\d])\.\.$|^(\.\.|\.+…|…\.+)(?=[^\W\d])")  # A box often cuts one off.
_LOOK_LATIN = "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧικνορυ"
_MAY_PART = re.compile(r"[a-z][^\W_]|[.,!?][A-Z]")
_STRIDE = 32  # the detector's sides are multiples of this
_LINE_HEIGHT = 48
_NARROWEST, _WIDEST = 96, 3200
_TALL, _SQUAT = 1.5, 5
_SENTENCE = 4  # times as long as high
_STRETCH = 1.2  # Else a sentence's spaces and double letters are apt to be lost.
_BEYOND = 0.4  # The detector's box may end short of a stop, by this of its height.
_STOPS = ".,!?。ー"
_FAINT_SPACE, _FAINT_LONG_VOWEL = 0.1, 0.09
_REACH = 4  # columns from a word's outer letter to its end, at most
_STANDS_OUT = 30  # times the line's usual doubt
_LEAST_ROW = 20
_SURE_OF_ACCENT, _SURE, _CLEAR = 0.7, 0.85, 0.93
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
    doubt: tuple[float, float] = (0, 0)
    """The greatest chance that went to foreign letters in place of those read, and where."""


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
def _alphabet(model: Path) -> Alphabet:
    listed = _session(model).get_modelmeta().custom_metadata_map["character"]
    return "", *listed.splitlines(), " "


@functools.cache
def _foreign(alphabet: Alphabet) -> Float32[np.ndarray, " characters"]:
    """1 for each letter that is not plain Latin, and does not look so."""
    plain = (unicodedata.normalize("NFKC", one) for one in alphabet)
    return np.array([x.isalpha() and not (x.isascii() or x in _LOOK_LATIN) for x in plain], "f4")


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
    return math.dist(quad[0], quad[1]), math.dist(quad[0], quad[3])


def band(quad: Quad, top: float, bottom: float) -> Quad:
    """The part of a line between these shares of its height, which may lie outside 0 to 1."""
    down = quad[[3, 2, 2, 3]] - quad[[0, 1, 1, 0]]
    return quad[[0, 1, 1, 0]] + down * np.array([[top], [top], [bottom], [bottom]], np.float32)


def straightened(picture: Pixels, quad: Quad) -> Pixels:
    length, height = (max(1, round(side)) for side in sides(quad))
    corners = np.array([(0, 0), (length, 0), (length, height), (0, height)], np.float32)
    straighten = cv2.getPerspectiveTransform(quad, corners)
    return cv2.warpPerspective(
        picture, straighten, (length, height), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    )


def text_score(picture: Pixels, quad: Quad) -> float:
    """How sure the detector is, at a closer look, that there is text all along a line."""
    line = straightened(picture, band(quad, -0.5, 1.5))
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


def decode(columns: Columns, alphabet: Alphabet, step: float) -> Words:
    """Greedy CTC decoding. The `alphabet` ends in a space, and a column is `step` of the line."""
    chosen, foreign = columns.argmax(1), _foreign(alphabet)
    sureness = columns[np.arange(len(chosen)), chosen]
    doubts = columns @ foreign - sureness * foreign[chosen]
    is_sure = (chosen > 0) & (sureness > np.where(foreign[chosen], _SURE_OF_ACCENT, 0.99))
    doubts[is_sure | (doubts < _STANDS_OUT * np.median(doubts))] = 0
    characters = _with_rare_signs(_read(columns, chosen, alphabet, 1 / step), columns, alphabet)
    groups = itertools.groupby(characters, lambda character: character[0].isspace())
    found = [list(zip(*group, strict=True)) for is_space, group in groups if not is_space]
    # A word reaches halfway to a near neighbour, and the outer ones to the ends of the line.
    edges = [0.0]
    for (*_, one), (*_, other) in itertools.pairwise(found):
        middle = (one[-1] + other[0]) / 2
        edges += min(middle, one[-1] + _REACH), max(middle, other[0] - _REACH)
    starts, ends, words = edges[::2], [*edges[1::2], 1 / step], list[Word]()
    for number, (letters, sure, at) in enumerate(found):
        start, end, until = starts[number], ends[number], [*starts, 1 / step][number + 1]
        worst = int(start) + doubts[int(start) : int(until) + 1].argmax()
        doubt = float(doubts[worst]), (worst + 0.5) * step
        text, places = _DOTS.sub("...", "".join(letters)), tuple(one * step for one in at)
        span = min(1, start * step), min(1, end * step)
        words.append(Word(text, sum(sure) / len(sure), min(sure), span, places, doubt))
    return tuple(words)


def _read(columns: Columns, chosen: np.ndarray, alphabet: Alphabet, end: float) -> list[Character]:
    """Only a stop counts past the column at which the line was detected to `end`."""
    characters, last = list[Character](), 0
    has_words = (chosen == len(alphabet) - 1).any()
    for index, run in itertools.groupby(range(len(chosen)), chosen.__getitem__):
        at = list(run)
        if alphabet[index] and (at[0] < end or alphabet[index] in _STOPS):
            # A busy background hides spaces far oftener than it feigns them.
            spaces, place = columns[last : at[0] + 1, -1], (at[0] + at[-1] + 1) / 2
            pair = characters[-1][0] + alphabet[index] if characters else ""
            is_faint = has_words and spaces.max() > _FAINT_SPACE and _MAY_PART.fullmatch(pair)
            if is_faint or (pair.isalpha() and pair.isascii() and np.prod(1 - spaces) < 0.5):
                characters.append((" ", 1.0, place))
            characters.append((alphabet[index], float(columns[at, index].max()), place))
            last = at[-1]
    return characters


def _with_rare_signs(
    characters: list[Character], columns: Columns, alphabet: Alphabet
) -> list[Character]:
    for pattern, rivals, least in _RIVALS:
        for found in reversed(list(re.finditer(pattern, "".join(one[0] for one in characters)))):
            _, sure, place = characters[at := found.start()]
            near = columns[max(0, int(place) - 1) : int(place) + 2]
            chance, sign = max((float(near[:, alphabet.index(x)].max()), x) for x in rivals)
            if chance >= least:
                characters[at] = sign, min(1, sure + chance), place
            if sign == "♪" and (chance >= least or sure < _SURE):  # never a wrong letter for it
                characters[at : at + 1] = [characters[at], (" ", 1, place)] * (chance >= least)
    if (
        characters and "ぁ" <= characters[-1][0] <= "ヺ"
    ):  # In a column, a last ー is apt to be skipped.
        after = columns[int(characters[-1][2]) + 2 :, alphabet.index("ー")]
        characters += [("ー", _SURE, len(columns) - 1)] * int(any(after > _FAINT_LONG_VOWEL))
    return characters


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
        corners = band(quad, max(0, row - 0.05) / count, min(count, row + 1.05) / count)
        words = read(picture, corners)
        text = "".join(word.text for word in words).casefold()
        # The upper and lower halves of one line can each be read as that line.
        if confidence(words) < _SURE or len(text) < 2 or any(ratio(text, t) > 50 for t in texts):
            return []
        rows.append((corners, words))
        texts.append(text)
    return rows
