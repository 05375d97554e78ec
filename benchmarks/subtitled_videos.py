"""Burns subtitles whose text and times are known into real footage."""

import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from videotext.io import video

FPS = 25
BAND = (0.0, 0.72, 1.0, 1.0)
"""The part of the frame that holds the subtitles of every style."""

_PIXELS = 854 * 480
_PHRASES = """
Where did you put the keys?|I told you it would rain.|We leave at 7:30 tomorrow.|That's not my car.
Turn left after the bridge.|She hasn't called since Monday.|It costs $12.50 a month.|No, thank you.
Are you sure about this?|The train is late again.|Nobody saw him leave.|Wait!|Of course.|Why not?
I'll be there in ten minutes.|Keep your eyes on the road.|This is the last one.|Look at that!
My brother lives in Lisbon.|You should have asked me first.|How long has it been?|Yes, I know.
Add two cups of flour,|and then we went home.|but the door was locked.|If you want my advice,
When the lights went out,|so we had to start over.|because it was too heavy.|Let's try it again.
About 40% of them agreed.|Room 214 is on the left.|Don't touch anything.|What did the doctor say?
It was built in 1968.|They're waiting outside.|Can you hear me now?|I think we're lost.|Hello there.
The river froze that winter.|Give me one good reason.|Who else knows about it?|Maybe next time.
Our flight was cancelled.|He said it was an accident.|Is that a well-known place?|Not yet.|Hold on.
You can't park here, sir.|Put the red one on top.|We've run out of coffee.|Thanks for watching!
Mrs. Okafor will see you now.|There is a shorter way.|I never liked that song.|Close the window.
Everything is going to be fine.|Which one do you want?|That was three years ago.|Come with me.
"""


@dataclasses.dataclass(frozen=True)
class Style:
    font: str
    """One of matplotlib's own, or a file."""
    size: float
    """As a share of the frame's height."""
    ink: str = "white"
    outline: bool = False
    shadow: bool = False
    plate: tuple[int, int, int, int] | None = None
    capitals: bool = False


STYLES = {
    "outlined": Style("DejaVu Sans", 0.055, outline=True),
    "boxed": Style("DejaVu Sans", 0.045, plate=(0, 0, 0, 170)),
    "yellow": Style("DejaVu Sans:bold", 0.055, "yellow", outline=True),
    "serif": Style("DejaVu Serif", 0.055, outline=True, shadow=True),
    "broadcast": Style("DejaVu Sans Mono", 0.05, plate=(0, 0, 0, 255), capitals=True),
    "italic": Style("DejaVu Sans:oblique", 0.05, outline=True),
}


@dataclasses.dataclass(frozen=True)
class Subtitle:
    text: str
    start_s: float
    end_s: float


@dataclasses.dataclass(frozen=True)
class Piece:
    """Text that is drawn in one frame. The anchor and the direction are Pillow's."""

    text: str
    x: float
    y: float
    anchor: str = "ms"
    scale: float = 1
    ink: str | None = None
    direction: str | None = None


class Page:
    """The frame that footage is scaled to, and the measures of a style's text in it."""

    def __init__(self, footage: Path, style: Style) -> None:
        info = video.probe(footage)
        scale = (_PIXELS / (info.width * info.height)) ** 0.5
        self.width, self.height = (2 * round(n * scale / 2) for n in (info.width, info.height))
        self.size = round(style.size * min(self.height, self.width * 3 / 4))
        self.length = _font(style.font, self.size).getlength

    def baseline(self, row: float) -> float:
        """Rows count from the bottom."""
        return 0.93 * self.height - 1.3 * row * self.size


def phrases(rng: random.Random, count: int, style: Style) -> list[str]:
    text = _PHRASES.upper() if style.capitals else _PHRASES
    return rng.sample(text.strip().replace("\n", "|").split("|"), count)


def script(seed: int, count: int, style: Style) -> list[Subtitle]:
    """Half have two lines, and half follow the last with no gap. Each shows for 0.8 to 2.4 s."""
    rng = random.Random(seed)
    unused = phrases(rng, 2 * count, style)
    subtitles, frame = [], rng.randint(0, 15)
    for _ in range(count):
        lines = [unused.pop() for _ in range(rng.randint(1, 2))]
        end = frame + rng.randint(20, 40) + 20 * (len(lines) - 1)
        subtitles.append(Subtitle("\n".join(lines), frame / FPS, end / FPS))
        frame = end + rng.choice((0, rng.randint(2, 15)))
    return subtitles


def at_rest(subtitles: Sequence[Subtitle], page: Page, time_s: float) -> Iterator[Piece]:
    for one in subtitles:
        if one.start_s <= time_s < one.end_s:
            for row, line in enumerate(reversed(one.text.splitlines())):
                yield Piece(line, page.width / 2, page.baseline(row))


def render(
    path: Path,
    footage: Path,
    subtitles: Sequence[Subtitle],
    style: Style,
    pieces: Callable[[float], Iterable[Piece]] | None = None,
) -> None:
    """Plays `footage` in a loop under a logo and the subtitles, at rest or as their `pieces`."""
    page = Page(footage, style)
    pieces = pieces or functools.partial(at_rest, subtitles, page)
    overlay_of = functools.lru_cache(1)(functools.partial(_overlay, page, style))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "superfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        size = stream.codec_context.width, stream.codec_context.height = page.width, page.height
        count = round((max(one.end_s for one in subtitles) + 0.4) * FPS)
        for number, frame in enumerate(itertools.islice(_looped(footage), count)):
            picture, overlay = Image.fromarray(frame.rgb(size)), overlay_of(*pieces(number / FPS))
            picture.paste(overlay, mask=overlay)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode())


def _looped(footage: Path) -> Iterator[video.Frame]:
    while True:
        given = 0
        for frame in video.read_frames(footage):
            while given / FPS <= frame.time_s:
                given += 1
                yield frame


@functools.cache
def _font(name: str, size: float) -> ImageFont.FreeTypeFont:
    file = name if Path(name).is_file() else font_manager.findfont(name)
    return ImageFont.truetype(str(file), round(size))


def _overlay(page: Page, style: Style, *pieces: Piece) -> Image.Image:
    overlay = Image.new("RGBA", (page.width, page.height))
    pen, logo = ImageDraw.Draw(overlay), _font("DejaVu Sans:bold", 0.045 * page.height)
    pen.text((0.97 * page.width, 0.05 * page.height), "NOVA TV", "white", logo, "ra",
             stroke_width=1, stroke_fill="navy")  # fmt: skip
    for piece in pieces:
        x, y, font = piece.x, piece.y, _font(style.font, page.size * piece.scale)
        write = functools.partial(
            pen.text, text=piece.text, font=font, anchor=piece.anchor, direction=piece.direction
        )
        if style.plate:
            length, margin = font.getlength(piece.text), 0.3 * font.size
            left = x - length / 2 * (piece.anchor == "ms")
            box = left - margin, y - font.size, left + length + margin, y + margin
            pen.rectangle(box, style.plate)
        if style.shadow:
            write((x + 3, y + 3), fill="black")
        ink = piece.ink or style.ink
        write((x, y), fill=ink, stroke_width=2 * style.outline, stroke_fill="black")
    return overlay
