"""The ways in which captions come, move and go: a script for each, and where its text is drawn."""

import dataclasses
import random
from collections.abc import Callable, Iterator

from benchmarks import subtitled_videos
from benchmarks.subtitled_videos import FPS, Page, Piece, Style, Subtitle

_JAPANESE = """
もう行かなくちゃー 明日は雨が降るらしい 駅まで走ろうよー お腹がすいたなー 窓を開けてください
それは知らなかった ちょっと遠いねー 冷たいコーヒー 山の上に月が出た もう一度言って 早く起きてー
鍵はどこにあるの 今夜は星がきれい みんな元気かなー 古い橋を渡った 猫が庭で寝ている
"""


@dataclasses.dataclass(frozen=True)
class Show:
    subtitles: list[Subtitle]
    pieces: Callable[[float], Iterator[Piece]]
    """What is drawn at a time."""
    tolerance_s: float = 0.2
    by_line: bool = False
    """Whether the lines count one by one, in whichever cue they are."""


def _shown(subtitles: list[Subtitle], time_s: float) -> Iterator[Subtitle]:
    return (one for one in subtitles if one.start_s <= time_s < one.end_s)


def _in_turn(rng: random.Random, texts: list[str], least: int, most: int) -> list[Subtitle]:
    """With no pauses. Each lasts from `least` to `most` frames."""
    subtitles, frame = [], rng.randint(0, 15)
    for text in texts:
        subtitles.append(
            Subtitle(text, frame / FPS, (frame := frame + rng.randint(least, most)) / FPS)
        )
    return subtitles


def roll_up(seed: int, count: int, style: Style, page: Page) -> Show:
    """Each line pushes the one or two before it up, at once or in 0.2 s, whole or word by word."""
    rng = random.Random(seed)
    lines = _in_turn(rng, subtitled_videos.phrases(rng, count, style), 28, 45)
    rows, rolling_s, word_s = rng.randint(2, 3), rng.choice((1e-6, 0.2)), rng.choice((1e-6, 0.15))

    def pieces(time_s: float) -> Iterator[Piece]:
        for last in _shown(lines, time_s):
            at, age_s = lines.index(last), time_s - last.start_s + 1e-5
            rolled = min(1, age_s / rolling_s) if at else 1
            if rolled == 1:
                words = last.text.split()[: 1 + int((age_s - rolling_s * bool(at)) / word_s)]
                yield Piece(" ".join(words), 0.15 * page.width, page.baseline(0), "ls")
            for row, line in enumerate(reversed(lines[max(0, at - rows + 1) : at])):
                yield Piece(line.text, 0.15 * page.width, page.baseline(row + rolled), "ls")

    return Show(lines, pieces, 0.2 + rolling_s)


def second_at_top(seed: int, count: int, style: Style, page: Page) -> Show:
    """Every third subtitle has another at the top."""
    lower = subtitled_videos.script(seed, count - count // 4, style)
    texts = subtitled_videos.phrases(random.Random(-seed), count // 4, style)
    upper = [dataclasses.replace(one, text=t) for one, t in zip(lower[1::3], texts, strict=False)]

    def pieces(time_s: float) -> Iterator[Piece]:
        yield from subtitled_videos.at_rest(lower, page, time_s)
        for one in _shown(upper, time_s):
            yield Piece(one.text, page.width / 2, 0.18 * page.height)

    return Show(lower + upper, pieces)


def typed(seed: int, count: int, style: Style, page: Page) -> Show:
    """Letter by letter, in half to three quarters of its time, from the left or from the centre."""
    rng, subtitles = random.Random(seed), subtitled_videos.script(seed, count, style)
    share, (x, anchor) = rng.uniform(0.5, 0.75), rng.choice(((0.12, "ls"), (0.5, "ms")))

    def pieces(time_s: float) -> Iterator[Piece]:
        for one in _shown(subtitles, time_s):
            done = (time_s - one.start_s) / (share * (one.end_s - one.start_s))
            for row, line in enumerate(one.text[: 1 + int(done * len(one.text))].splitlines()):
                yield Piece(line, x * page.width, page.baseline(1 - row), anchor)

    return Show(subtitles, pieces)


def word_pop(seed: int, count: int, style: Style, page: Page) -> Show:
    """The word that is being spoken is larger and green, and pushes the others aside."""
    rng = random.Random(seed)
    lines = _in_turn(rng, subtitled_videos.phrases(rng, count, style), 25, 45)
    larger, y = rng.uniform(1.15, 1.4), rng.uniform(0.5, 0.85) * page.height

    def pieces(time_s: float) -> Iterator[Piece]:
        for one in _shown(lines, time_s):
            words = one.text.split()
            spoken = int(len(words) * (time_s - one.start_s) / (one.end_s - one.start_s))
            scales = [larger if at == spoken else 1 for at in range(len(words))]
            lengths = [page.length(f"{w} ") * scale for w, scale in zip(words, scales, strict=True)]
            for at, (word, scale) in enumerate(zip(words, scales, strict=True)):
                x = (page.width - sum(lengths)) / 2 + sum(lengths[:at])
                yield Piece(word, x, y, "ls", scale, "lime" if at == spoken else None)

    return Show(lines, pieces)


def ticker(seed: int, count: int, style: Style, page: Page) -> Show:
    """Sentences, each about as long as the frame is wide, cross it in 2.5 to 4 s."""
    rng = random.Random(seed)
    phrases = subtitled_videos.phrases(rng, 3 * count, style)
    clauses = [phrase.rstrip(".,!?").replace("Mrs.", "Mrs") for phrase in phrases]
    texts = [", ".join(clauses[at : at + rng.randint(1, 3)]) for at in range(0, 3 * count, 3)]
    speed, mark = page.width / rng.uniform(2.5, 4), rng.choice(("  •  ", "  |  ", " +++ ", " " * 9))
    subtitles, left = [], 0.0
    for text in texts:
        end_s = (left + page.length(text) + page.width) / speed
        subtitles.append(Subtitle(text, round(left / speed, 2), round(end_s, 2)))
        left += page.length(text + mark)

    def pieces(time_s: float) -> Iterator[Piece]:
        for one in subtitles:
            if one.start_s <= time_s < one.end_s + 0.5:
                x = round(page.width - speed * (time_s - one.start_s))
                yield Piece(one.text + mark * (one != subtitles[-1]), x, page.baseline(0), "ls")

    return Show(subtitles, pieces, 0.5)


def scroll(seed: int, count: int, style: Style, page: Page) -> Show:
    """Lines cross the frame from below in 3 to 5 s, smoothly or three rows at a time."""
    rng = random.Random(seed)
    texts = subtitled_videos.phrases(rng, count, style)
    speed, pitch = page.height / rng.uniform(3, 5), rng.uniform(1.4, 2) * page.size
    jump = rng.choice((1, 3 * pitch))
    lines = [
        Subtitle(text, row * pitch / speed, (row * pitch + page.height + jump + pitch) / speed)
        for row, text in enumerate(texts)
    ]

    def pieces(time_s: float) -> Iterator[Piece]:
        for row, text in enumerate(texts):
            y = page.height + page.size + row * pitch - speed * time_s // jump * jump
            yield Piece(text, 0.1 * page.width, round(y), "ls")

    return Show(lines, pieces, by_line=True, tolerance_s=float("inf"))


def japanese(seed: int, count: int, style: Style, page: Page) -> Show:
    rng = random.Random(seed)
    lines = _in_turn(rng, rng.sample(_JAPANESE.split(), count), 25, 45)
    return Show(lines, lambda time_s: subtitled_videos.at_rest(lines, page, time_s))


def vertical(seed: int, count: int, style: Style, page: Page) -> Show:
    """One or two columns, from the right."""
    rng = random.Random(seed)
    texts = list[str]()
    while len(texts) < count:
        text = "\n".join(rng.sample(_JAPANESE.split(), rng.randint(1, 2)))
        if [text] != texts[-1:]:  # Nothing would show where the one ends and the other starts.
            texts.append(text)
    lines, right = _in_turn(rng, texts, 30, 50), rng.uniform(0.3, 0.9) * page.width

    def pieces(time_s: float) -> Iterator[Piece]:
        for one in _shown(lines, time_s):
            for column, text in enumerate(one.text.splitlines()):
                x = right - 1.5 * column * page.size
                yield Piece(text, x, 0.15 * page.height, "mt", direction="ttb")

    return Show(lines, pieces)


MOTIONS = {one.__name__: one for one in (roll_up, second_at_top, typed, word_pop, ticker, scroll)}
IN_JAPANESE = {one.__name__: one for one in (japanese, vertical)}
