"""The page of `predict --report`, gathered in a space that does not grow with the table."""

import bisect
import collections
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from csmv_jax.data import sources
from csmv_jax.inputs import Inputs
from csmv_jax.predict import themes
from csmv_jax.predict.features import Seen
from videotext.errors import InputError
from videotext.features import strips, windows
from videotext.io.video import probe
from videotext.report import frames, page

MARK = b"""img-src data:">\n<title>Comments by """  # in the head of every report, old or new
MAX_VIDEOS, MAX_DETAILED_VIDEOS, MAX_COMMENTS, MAX_FAULTS = 5000, 24, 20, 20
MAX_TO_CHECK = 50
_MAX_CHARACTERS, _MAX_BARS = 300, 48
_STILL = (192, 108)
_OTHER = "(another class)"  # a person's, that the model lacks
_USUAL_COLOURS = {
    **{"positive": "#2a9d6f", "neutral": "#a9b1bf", "negative": "#d1495b"},
    **{"support": "#2a9d6f", "oppose": "#d1495b"},
    **{"joy": "#f2c230", "disgust": "#9a62c4", "surprise": "#49b6d6", "sadness": "#3a5fb0"},
    **{"trust": "#8cc152", "fear": "#246b52", "anger": "#c8372d", "anticipation": "#f08a3c"},
}


class Finding(NamedTuple):
    """One label of a comment."""

    video: str
    text: str
    label: str
    predicted: str
    confidence: float
    persons: str  # "" if they gave none


class Summary:
    """Call `add` for each labelled comment, and then `render`, which escapes every text."""

    def __init__(self, task: Inputs, counts: collections.Counter[str], seen: Seen) -> None:
        self._task, self._counts, self._seen = task, counts, seen
        self._readable = [video for video, _ in counts.most_common() if video not in seen.faults]
        self._total = {label: dict.fromkeys(names, 0) for label, names in task.classes.items()}
        self._tallies: dict[str, collections.Counter[tuple[str, str]]] = {
            video: collections.Counter() for video in self._readable[:MAX_VIDEOS]
        }
        self._labelled: collections.Counter[str] = collections.Counter()  # by a person, by label
        self._agreed: collections.Counter[str] = collections.Counter()
        self._doubtful: list[Finding] = []  # the least sure first
        self._disputed: list[Finding] = []  # the surest first
        self._shown: dict[str, list[Any]] = {x: [] for x in self._readable[:MAX_DETAILED_VIDEOS]}
        self._viewers = {video: themes.Viewers() for video in self._shown}

    def add(
        self,
        video: str,
        text: str,
        chances: Mapping[str, Float[np.ndarray, " classes"]],
        persons_labels: Mapping[str, str],
        weights: Float[np.ndarray, "scales longest"] | None,
        vector: Float[np.ndarray, " width"] | None,
        likes: int,
    ) -> None:
        """Counts a person's label if there is one, and else the model's."""
        findings, classes = [], {}
        for label, own in chances.items():
            names, persons = self._task.classes[label], persons_labels.get(label, "")
            best, sure = names[int(own.argmax())], float(own.max())
            counted = classes[label] = persons if persons in names else _OTHER if persons else best
            self._total[label][counted] = self._total[label].get(counted, 0) + 1
            if video in self._tallies:
                self._tallies[video][label, counted] += 1
            self._labelled[label] += bool(persons)
            self._agreed[label] += persons == best
            found = Finding(_short(video), _short(text), label, best, sure, _short(persons))
            findings.append(found)
            if not persons:
                bisect.insort(self._doubtful, found, key=lambda one: one.confidence)
            elif persons != best:
                bisect.insort(self._disputed, found, key=lambda one: -one.confidence)
        del self._doubtful[MAX_TO_CHECK:], self._disputed[MAX_TO_CHECK:]
        if video in self._viewers:
            kept = None if vector is None else vector.astype(np.float16)
            self._viewers[video].add(themes.Said(text, classes, likes, kept))
        if video in self._shown and len(self._shown[video]) < MAX_COMMENTS:
            steps = min(self._seen.steps(video), self._task.limits.max_steps)
            # A picture has no time to show weights over.
            bars = [] if weights is None or steps < 2 else _bars(weights.mean(0), steps)
            self._shown[video].append({"text": _short(text), "labels": findings, "weights": bars})

    def render(self, blanks: int, unread: int, cut: Mapping[str, int]) -> str:
        """The page as HTML. The arguments count the rows that were left out or cut short."""
        config, extractor = self._task.config, sources.extractor_in(self._task.assets)
        model = f"{config.model.name}, trained on {config.data.name or 'imported weights'}"
        model = "the built-in model" if "languages" in self._task.assets else model
        total = {label: counts for label, counts in self._total.items() if any(counts.values())}
        return page.render(
            "comments.html.jinja",
            model=f"{model} with features from {extractor.name}" if extractor else model,
            total=total,
            colours={x: {c: _colour(c, n) for n, c in enumerate(total[x])} for x in total},
            videos=[self._video(video, total) for video in self._tallies],
            notes=self._notes(blanks, unread, cut),
            faults=[_short(fault) for fault in list(self._seen.faults.values())[:MAX_FAULTS]],
            doubtful=self._doubtful,
            disputed=self._disputed,
        )

    def _notes(self, blanks: int, unread: int, cut: Mapping[str, int]) -> list[str]:
        notes = [
            f"You gave the {label} of {count:,} comment(s), and the counts use yours. The model "
            f"agrees on {self._agreed[label]:,} of them ({self._agreed[label] / count:.0%})."
            for label, count in self._labelled.items()
            if count
        ]
        dataset = sources.dataset_of(self._task.config)
        if dataset == "csmv_demo":
            notes.append("The model knows only the generated demo set.")
        if dataset == "csmv/identity":
            notes.append("The identity control holds nothing of the videos' content.")
        if len(self._readable) > MAX_VIDEOS:
            notes.append(
                f"Left out: {len(self._readable) - MAX_VIDEOS:,} of {len(self._readable):,} "
                "videos, those with the fewest comments. The totals count them."
            )
        if len(self._readable) > MAX_DETAILED_VIDEOS:
            notes.append(f"Only the {MAX_DETAILED_VIDEOS} videos with the most have a section.")
        if faults := self._seen.faults:
            failed = sum(self._counts[video] for video in faults)
            notes.append(f"Left out: {failed:,} comment(s) on {len(faults):,} unreadable video(s).")
        if blanks:
            notes.append(f"Left out: {blanks:,} blank comment(s).")
        if unread:
            notes.append(
                f"Left out: {unread:,} comment(s) in languages that the model cannot read."
            )
        if max(self._counts.values(), default=0) > themes.MAX_SAMPLE:
            notes.append(f"A video's themes are from a sample of {themes.MAX_SAMPLE:,} comments.")
        if cuts := self._task.limits.describe_cuts(cut):
            notes.append(cuts)
        return notes

    def _video(self, video: str, total: Mapping[str, Mapping[str, int]]) -> dict[str, Any]:
        comments, path = self._shown.get(video, []), self._seen.files.get(video)
        steps, limits = self._seen.steps(video), self._task.limits
        steps = min(steps, limits.max_steps) if limits.cuts else steps
        picture, span, jpeg = None, "", io.BytesIO()
        if steps == 1 and path and comments:
            picture = strips.thumbnail(path)
        elif any(comment["weights"] for comment in comments):
            picture = strips.strip(path, steps) if path else None
            span = f"{steps * windows.STEP_S:.1f} s" if path else f"step {steps}"
        if picture:
            picture.save(jpeg, "JPEG", quality=75)
        viewers = self._viewers.get(video, themes.Viewers())
        return {
            "name": _short(video),
            "count": self._counts[video],
            "mixes": {x: {name: self._tallies[video][x, name] for name in total[x]} for x in total},
            "comments": comments,
            "jpeg": jpeg.getvalue(),
            "span": span,  # where the weights end
            "themes": viewers.themes(),
            "timeline": _timeline(viewers, path),
        }


def _timeline(viewers: themes.Viewers, path: Path | None) -> dict[str, Any]:
    """The moments that comments name; with their frames, if the video is given and readable."""
    timeline = {"moments": viewers.moments(None), "length": 0.0, "stills": {}, "fault": ""}
    if path and timeline["moments"]:
        try:
            moments = viewers.moments(length := probe(path).duration_s)
            stills = frames.stills(path, [moment["second"] for moment in moments], _STILL)
            timeline.update(moments=moments, length=length, stills=stills)
        except InputError as fault:
            timeline["fault"] = _short(str(fault))
    return timeline


def _colour(name: str, number: int) -> str:
    return _USUAL_COLOURS.get(name.casefold(), f"hsl({(210 + 137 * number) % 360} 55% 52%)")


def _short(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"


def _bars(weights: Float[np.ndarray, " longest"], steps: int) -> list[float]:
    """Means over equal spans of time, as shares of the highest."""
    bars = min(steps, _MAX_BARS)
    means = np.repeat(weights[:steps], bars).reshape(bars, steps).mean(1)
    return (means / (means.max() or 1)).tolist()
