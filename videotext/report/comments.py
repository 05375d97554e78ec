"""The page of `predict --report`. Its parts hold plain text; the page escapes it."""

import dataclasses
import io
from collections.abc import Mapping, Sequence

from etils import epath
from PIL import Image

from videotext.report import page

Mixes = dict[str, dict[str, int]]
"""The number of comments by label and class."""

_MARK = b"""img-src data:">\n<title>Comments by """  # in the head of every report, old or new

_USUAL_COLOURS = {
    **{"positive": "#2a9d6f", "neutral": "#a9b1bf", "negative": "#d1495b"},
    **{"support": "#2a9d6f", "oppose": "#d1495b"},
    **{"joy": "#f2c230", "disgust": "#9a62c4", "surprise": "#49b6d6", "sadness": "#3a5fb0"},
    **{"trust": "#8cc152", "fear": "#246b52", "anger": "#c8372d", "anticipation": "#f08a3c"},
}


@dataclasses.dataclass(frozen=True)
class Comment:
    text: str
    labels: dict[str, tuple[str, float]]  # by head: the label and its probability
    weights: list[float]  # from 0 to 1, over equal spans of time; empty if the model has none
    persons_labels: Mapping[str, str]


@dataclasses.dataclass(frozen=True)
class Finding:
    """One label of a comment that deserves a person's look."""

    video: str
    text: str
    label: str
    predicted: str
    confidence: float
    persons: str  # "" if they gave none


@dataclasses.dataclass(frozen=True)
class Video:
    name: str
    count: int  # of all its comments
    mixes: Mixes
    comments: list[Comment]
    strip: Image.Image | None
    span: str  # where the weights end

    @property
    def jpeg(self) -> bytes:
        assert self.strip is not None
        self.strip.save(file := io.BytesIO(), "JPEG", quality=75)
        return file.getvalue()


def is_report(path: epath.Path) -> bool:
    """Whether `render` wrote this file."""
    if path.is_dir():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(1024)


def render(
    model: str,
    total: Mixes,
    videos: list[Video],
    notes: list[str],
    faults: list[str],
    doubtful: Sequence[Finding],
    disputed: Sequence[Finding],
) -> str:
    """The page as HTML. `doubtful` are its least sure labels; `disputed` differ from a person's."""
    colours = {
        label: {
            name: _USUAL_COLOURS.get(name.casefold(), f"hsl({(210 + 137 * n) % 360} 55% 52%)")
            for n, name in enumerate(counts)
        }
        for label, counts in total.items()
    }
    return page.render(
        "comments.html.jinja",
        model=model,
        total=total,
        videos=videos,
        notes=notes,
        faults=faults,
        colours=colours,
        doubtful=doubtful,
        disputed=disputed,
    )
