"""Whether the videos helped: the same weights are scored with each video swapped for another."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float, Int

from videotext.errors import InputError
from videotext.studies.statistics import Bootstrap, Interval, Tallies

_FEWEST_VIDEOS = 5  # fewer give too few different resamples for an interval


def donors(video_ids: Iterable[str], seed: int) -> dict[str, str]:
    """Whose features each video gets: one random cycle, so that none keeps its own."""
    order = np.random.RandomState(seed).permutation(sorted(set(video_ids))).tolist()
    if len(order) == 1:
        raise InputError("The test split has one video, and shuffling needs two or more.")
    return dict(zip(order, order[1:] + order[:1], strict=True))


def shuffled(video_ids: Sequence[str], seed: int) -> list[str]:
    """The video that each row is shown."""
    return list(map(donors(video_ids, seed).__getitem__, video_ids))


def verdict(
    label: str,
    true: Int[np.ndarray, " comments"],
    own: Float[np.ndarray, "comments classes"],
    swapped: Float[np.ndarray, "comments classes"],
    videos: Sequence[str],
) -> str:
    """A sentence on what a label's accuracy gains from the videos. They are resampled whole."""
    known = true >= 0
    gains = (own.argmax(1) == true).astype(int) - (swapped.argmax(1) == true)
    tallies = Tallies.by_video(np.array(videos)[known].tolist(), np.c_[gains, known][known])
    if len(tallies.videos) < _FEWEST_VIDEOS:
        return f"{len(tallies.videos)} video(s) are too few to tell whether they help with {label}."
    bootstrap = Bootstrap([tallies], lambda sums: {"gain": 100 * sums[0] / sums[1]})
    gain = Interval.of(bootstrap.draws([tallies])["gain"])
    effect = "help" if gain.low > 0 else "mislead" if gain.high < 0 else "give no clear help"
    return (
        f"The videos {effect} with {label}: {gain.value:+.1f} points of accuracy against shuffled "
        f"ones (95% interval: {gain.low:+.1f} to {gain.high:+.1f})."
    )
