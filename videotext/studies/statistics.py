"""Scores over seeds, and the bootstrap by video.

Examples of one video are not independent, so whole videos are resampled. Every score here is a
function of counts that add up over videos, which makes a resample one weighted sum.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

RESAMPLES = 1000
CONFIDENCE = 0.95

Counts = Float[np.ndarray, " counts"]
Draws = Float[np.ndarray, " 1+resamples"]
"""A score on the videos as they are, then on each resample. Arithmetic keeps the pairing."""


@dataclasses.dataclass(frozen=True)
class Tallies:
    """A row of counts for each video. Scores are computed from sums of such rows."""

    videos: Sequence[str]
    counts: Float[np.ndarray, "videos counts"]

    @classmethod
    def by_video(
        cls, video_ids: Sequence[str], counts: Float[np.ndarray, "examples counts"]
    ) -> "Tallies":
        videos, video_of = np.unique(video_ids, return_inverse=True)
        sums = np.zeros((len(videos), counts.shape[1]))
        np.add.at(sums, video_of, counts)
        return cls(videos.tolist(), sums)


class Interval(NamedTuple):
    """A score with the ends of its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Draws) -> "Interval":
        """The percentile interval. Resamples that leave a small subset empty are passed over."""
        tail = (1 - CONFIDENCE) / 2
        low, high = np.nanquantile(draws[1:], [tail, 1 - tail])
        return cls(float(draws[0]), float(low), float(high))


def mean_and_deviation(values: Sequence[float]) -> tuple[float, float | None]:
    """The sample standard deviation, which one value does not have."""
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None


class Bootstrap:
    """Gives every row the same resamples of the videos that any of `tallies` has."""

    def __init__(
        self,
        tallies: Iterable[Tallies],
        scores: Callable[[Counts], Mapping[str, float]],
        resamples: int = RESAMPLES,
    ) -> None:
        self._videos = np.unique([video for one in tallies for video in one.videos])
        self._scores, count = scores, len(self._videos)
        rng = np.random.RandomState(0)  # its stream is the same in every version of NumPy
        drawn = [np.arange(count), *(rng.randint(count, size=count) for _ in range(resamples))]
        self._times = np.array([np.bincount(one, minlength=count) for one in drawn], np.float64)

    def draws(self, seeds: Sequence[Tallies]) -> dict[str, Draws]:
        """Each metric's mean over the runs of one row."""
        found = []
        for one in seeds:
            sums = self._times[:, np.searchsorted(self._videos, one.videos)] @ one.counts
            found.append([self._scores(counts) for counts in sums])
        return {
            metric: np.mean([[scores[metric] for scores in run] for run in found], axis=0)
            for metric in found[0][0]
        }
