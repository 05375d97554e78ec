"""What the viewers of one video said: its main themes, and the moments that they name."""

import collections
import heapq
import re
import unicodedata
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

MAX_SAMPLE = 2000  # comments of a video that themes are found in
_FEWEST, _MAX_THEMES, _MAX_MOMENTS = 20, 6, 6
_SAME_MOMENT_S = 2
# 0:42 and 1:02:03, but not 10:30 pm or a part of a longer number.
_TIME = re.compile(
    r"(?<![0-9:.])(?:([0-9]):)?([0-9]{1,2}):([0-5][0-9])(?![0-9]|:[0-9]| ?[ap]\.?m\b)"
)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese, whose pairs stand for words
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W\d_{_UNSPACED}]{{3,}})")
_NOT_WORDS = re.compile(r"@\S+|http\S+|\[\w+\]|n['\u2019]t\b")


class Said(NamedTuple):
    text: str
    classes: dict[str, str]  # by label
    likes: int
    vector: Float[np.ndarray, " width"] | None  # what the model's heads classify


class Viewers:
    """Call `add` for each comment. It keeps a fixed random sample, and a tally of each second."""

    def __init__(self) -> None:
        self._count = 0
        self._sample: list[tuple[int, int, Said]] = []
        self._mentions: collections.Counter[int] = collections.Counter()
        self._best: dict[int, Said] = {}  # the most liked comment on each second

    def add(self, said: Said) -> None:
        self._count += 1
        if said.vector is not None:
            rank = zlib.crc32(f"{self._count} {said.text}".encode(errors="replace"))
            keep = heapq.heappush if len(self._sample) < MAX_SAMPLE else heapq.heappushpop
            keep(self._sample, (rank, self._count, said))
        for second in seconds_in(said.text):
            self._mentions[second] += 1
            if second not in self._best or said.likes > self._best[second].likes:
                self._best[second] = said._replace(vector=None)

    def moments(self, length_s: float | None) -> list[dict[str, Any]]:
        """The most named times within the video, each with those just beside it, in order."""
        left = {at: n for at, n in self._mentions.most_common() if at <= (length_s or np.inf)}
        found: list[dict[str, Any]] = []
        while left:
            peak = next(iter(left))
            near = [x for x in range(peak - _SAME_MOMENT_S, peak + _SAME_MOMENT_S + 1) if x in left]
            quote = max((self._best[at] for at in near), key=lambda said: said.likes)
            found.append({"second": peak, "count": sum(map(left.pop, near)), "quote": quote})
        most = heapq.nlargest(_MAX_MOMENTS, found, key=lambda moment: moment["count"])
        return sorted(most, key=lambda moment: moment["second"])

    def themes(self) -> list[dict[str, Any]]:
        """Clusters of the comments' vectors, the largest first; none for a few comments."""
        sample = [said for *_, said in sorted(self._sample)]
        if (different := len({said.text for said in sample})) < _FEWEST:
            return []
        from sklearn import cluster, preprocessing  # slow to import

        vectors = np.array([said.vector for said in sample], np.float32)
        vectors = preprocessing.normalize(vectors - vectors.mean(0))
        count = min(round((different / 4) ** 0.5), _MAX_THEMES, len(np.unique(vectors, axis=0)))
        means = cluster.KMeans(count, n_init=5, random_state=0).fit(vectors)
        likeness = (vectors * means.cluster_centers_[means.labels_]).sum(1)
        groups: dict[int, list[Said]] = collections.defaultdict(list)
        for row in np.argsort(-likeness, kind="stable"):
            groups[means.labels_[row]].append(sample[row])
        return [_theme(own, sample) for own in sorted(groups.values(), key=len, reverse=True)]


def seconds_in(text: str) -> set[int]:
    found = _TIME.findall(unicodedata.normalize("NFKC", text).casefold())
    return {3600 * int(hours or 0) + 60 * int(minutes) + int(s) for hours, minutes, s in found}


def _theme(own: Sequence[Said], everyone: Sequence[Said]) -> dict[str, Any]:
    """`own` has the most typical first. The quotes are from its typical third."""
    words, typical = _telling_words(own, everyone), list(own[: max(len(own) // 3, 2)])
    # The most liked, and else those that show why the theme has its words.
    typical.sort(key=lambda said: (-said.likes, -len(_words(said.text).intersection(words))))
    quotes: dict[str, Said] = {}
    for said in (*typical, *own):
        quotes.setdefault("".join(filter(str.isalnum, said.text.casefold())), said)
    all_likes = sum(said.likes for said in everyone)
    return {
        "words": words,
        "share": len(own) / len(everyone),
        "likes": sum(said.likes for said in own) / all_likes if all_likes else None,
        "counts": collections.Counter(pair for said in own for pair in said.classes.items()),
        "quotes": list(quotes.values())[:2],
    }


def _telling_words(own: Sequence[Said], everyone: Sequence[Said]) -> list[str]:
    """The three that most set these comments apart from the rest."""
    here, anywhere = (
        collections.Counter(word for said in group for word in _words(said.text))
        for group in (own, everyone)
    )
    lift = {x: n / len(own) / (anywhere[x] / len(everyone)) for x, n in here.items() if n > 1}
    telling = sorted(word for word in lift if lift[word] > 1)
    chosen: list[str] = []
    for word in sorted(telling, key=lambda word: -here[word] * np.log(lift[word])):
        if len(chosen) < 3 and not any(_overlap(word, other) for other in chosen):
            chosen.append(word)
    return chosen


def _overlap(one: str, other: str) -> bool:
    """Whether they are likely forms of one word, or pairs cut from one."""
    return bool(set(one) & set(other)) if len(one) == 2 else one[:5] == other[:5]


def _words(text: str) -> set[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return set(map("".join, _WORD.findall(_NOT_WORDS.sub(" ", text.lower())))) - ENGLISH_STOP_WORDS
