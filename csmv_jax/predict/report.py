"""Gathers what `predict --report` shows, in a space that does not grow with the table."""

import collections
import heapq
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from csmv_jax.data import sources
from csmv_jax.inputs import Inputs
from csmv_jax.predict.features import FeatureSource
from videotext.features import strips, windows
from videotext.report import comments as page

GROUNDING = "grounding_weights"
MAX_VIDEOS, MAX_DETAILED_VIDEOS, MAX_COMMENTS, MAX_FAULTS = 5000, 24, 20, 20
MAX_TO_CHECK = 50
_MAX_CHARACTERS, _MAX_BARS = 300, 48
_OTHER = "(another class)"  # a person's, that the model lacks


class Summary:
    """Call `add` for each batch of labelled comments, and then `render`."""

    def __init__(self, task: Inputs, counts: collections.Counter[str], seen: FeatureSource) -> None:
        self._task, self._counts, self._seen = task, counts, seen
        self._readable = [video for video, _ in counts.most_common() if video not in seen.faults]
        self._total = {label: dict.fromkeys(names, 0) for label, names in task.classes.items()}
        self._tallies: dict[str, collections.Counter[tuple[str, str]]] = {
            video: collections.Counter() for video in self._readable[:MAX_VIDEOS]
        }
        self._labelled: collections.Counter[str] = collections.Counter()  # by a person, by label
        self._agreed: collections.Counter[str] = collections.Counter()
        self._doubtful: list[page.Finding] = []
        self._disputed: list[page.Finding] = []
        self._shown: dict[str, list[page.Comment]] = {
            video: [] for video in self._readable[:MAX_DETAILED_VIDEOS]
        }

    def add(
        self,
        about: Sequence[tuple[str, str]],
        found: dict[str, Float[np.ndarray, "comments classes"]],
        persons_labels: Sequence[Mapping[str, str]],
        weights: Float[np.ndarray, "comments scales longest"] | None,
    ) -> None:
        """For each (video, comment), counts a person's label if there is one, else the model's."""
        shown = {}
        for index, (video, text) in enumerate(about):
            if video in self._shown and len(self._shown[video]) < MAX_COMMENTS:
                steps = min(self._steps(video), self._task.limits.max_steps)
                # A picture has no time to show weights over.
                bars = [] if weights is None or steps < 2 else _bars(weights[index].mean(0), steps)
                shown[index] = page.Comment(_short(text), {}, bars, persons_labels[index])
                self._shown[video].append(shown[index])
        for label, chances in found.items():
            names, total = self._task.classes[label], self._total[label]
            for index, ((video, text), own) in enumerate(zip(about, chances, strict=True)):
                best, sure = names[own.argmax()], float(own.max())
                persons = persons_labels[index].get(label, "")
                counted = persons if persons in names else _OTHER if persons else best
                total[counted] = total.get(counted, 0) + 1
                if video in self._tallies:
                    self._tallies[video][label, counted] += 1
                if index in shown:
                    shown[index].labels[label] = (best, sure)
                self._labelled[label] += bool(persons)
                self._agreed[label] += persons == best
                if persons != best:
                    finding = page.Finding(
                        _short(video), _short(text), label, best, sure, _short(persons)
                    )
                    (self._disputed if persons else self._doubtful).append(finding)
        self._doubtful = heapq.nsmallest(MAX_TO_CHECK, self._doubtful, lambda f: f.confidence)
        self._disputed = heapq.nlargest(MAX_TO_CHECK, self._disputed, lambda f: f.confidence)

    def render(self, notes: list[str]) -> str:
        config, extractor = self._task.config, sources.extractor_in(self._task.assets)
        about = f"{config.model.name}, trained on {config.data.name or 'imported weights'}"
        about += f" with features from {extractor.name}" if extractor else ""
        faults = [_short(fault) for fault in list(self._seen.faults.values())[:MAX_FAULTS]]
        videos = [self._video(video) for video in self._tallies]
        notes, checks = self._notes() + notes, (self._doubtful, self._disputed)
        return page.render(about, _mixes(self._total), videos, notes, faults, *checks)

    def _notes(self) -> list[str]:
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
            notes.append(f"Comments are listed for the {MAX_DETAILED_VIDEOS} videos with the most.")
        if faults := self._seen.faults:
            failed = sum(self._counts[video] for video in faults)
            notes.append(f"Left out: {failed:,} comment(s) on {len(faults):,} unreadable video(s).")
        return notes

    def _steps(self, video: str) -> int:
        """Those that the model reads, before any pooling."""
        limits, features = self._task.limits, self._seen.features
        steps = features.steps(video) if features else 0
        return min(steps, limits.max_steps) if limits.cuts else steps

    def _video(self, video: str) -> page.Video:
        comments, steps = self._shown.get(video, []), self._steps(video)
        path, strip, span = self._seen.files.get(video), None, ""
        if steps == 1 and path and comments:
            strip = strips.thumbnail(path)
        elif any(comment.weights for comment in comments):
            strip = strips.strip(path, steps) if path else None
            span = f"{steps * windows.STEP_S:.1f} s" if path else f"step {steps}"
        mixes = {
            label: {name: self._tallies[video][label, name] for name in counts}
            for label, counts in _mixes(self._total).items()
        }
        return page.Video(_short(video), self._counts[video], mixes, comments, strip, span)


def _mixes(tallies: dict[str, dict[str, int]]) -> dict[str, dict[str, int]]:
    return {head: counts for head, counts in tallies.items() if any(counts.values())}


def _short(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}…"


def _bars(weights: Float[np.ndarray, " longest"], steps: int) -> list[float]:
    """Means over equal spans of time, as shares of the highest."""
    bars = min(steps, _MAX_BARS)
    means = np.repeat(weights[:steps], bars).reshape(bars, steps).mean(1)
    return (means / (means.max() or 1)).tolist()
