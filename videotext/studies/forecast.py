"""Says how much a table has to train, and about how long the rest will take."""

import collections
import logging
import time
from collections.abc import Hashable, Mapping

_log = logging.getLogger(__name__)
_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60))

Turn = tuple[Hashable, int]
"""A row, and a seed."""


class Forecast:
    """`steps` are those that each turn has yet to train. The clock starts at once."""

    def __init__(self, steps: Mapping[Turn, int]) -> None:
        self._left, self._since = dict(steps), time.monotonic()
        self._seconds: dict[Hashable, float] = collections.defaultdict(float)  # by row
        self._steps: collections.Counter[Hashable] = collections.Counter()
        _log.info("To train: %s.", self._work() if steps else "nothing")

    def ended(self, turn: Turn, failed: bool) -> None:
        """A row that has not run yet is taken to be as quick as the others, step for step."""
        started, self._since = self._since, time.monotonic()
        if not (steps := self._left.pop(turn, 0)) or failed or not self._left:
            return
        self._seconds[turn[0]] += self._since - started
        self._steps[turn[0]] += steps
        paces = {row: self._seconds[row] / count for row, count in self._steps.items()}
        usual = sum(self._seconds.values()) / self._steps.total()
        seconds = sum(paces.get(row, usual) * count for (row, _), count in self._left.items())
        name, unit = next((x for x in _UNITS if seconds >= 2 * x[1]), ("seconds", 1))
        _log.info("Left: %s, in about %.0f %s.", self._work(), seconds / unit, name)

    def _work(self) -> str:
        return f"{len(self._left):,} run(s), of up to {sum(self._left.values()):,} steps in all"
