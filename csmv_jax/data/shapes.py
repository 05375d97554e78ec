"""The few shapes that packs take, and which comments fit in them."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

ROW_LENGTH = 64  # attention's cost grows with it, and few comments are longer
_ROOM_OVER_MEAN = (1.04, 1.3, 1.8, 2.6)
_CANDIDATES = 256
_FILLS = (1, 0.98, 0.95, 0.9, 0.8)  # of a pack's tokens: tried in turn, as rows may leave gaps
_FEW_PACKS = 4  # up to so many, one more would cost more than some spare room in each
_SPARE_STEPS = 1.05  # they are cheap, and a pack that runs out of them wastes tokens

_MOST_SHAPES = 4
_LEAST_GAIN = 0.01  # the share of the cost that a shape must save to be worth compiling
_TILE = 16  # the rows of a TPU's tile and of a GPU's tensor core, in half precision
_QUANTILES = (0.25, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99, 1)
# Roughly, beside one token: a video step, and each key that a token attends to.
_STEP_COST, _KEY_COST = 0.15, 1 / 2048


class Shape(NamedTuple):
    """A pack's room: rows of tokens, and video steps."""

    rows: int
    row_length: int
    steps: int


def _round_up(size: float, multiple: int) -> int:
    return math.ceil(size / multiple) * multiple


def place_in_rows(
    lengths: Int[np.ndarray, "packs comments"], shape: Shape
) -> tuple[
    Int[np.ndarray, "packs comments"], Int[np.ndarray, "packs comments"], Bool[np.ndarray, " packs"]
]:
    """Best-fit decreasing: each comment's row and first column, and whether all of a pack's fit."""
    packs = np.arange(len(lengths))
    room = np.full((len(lengths), shape.rows), shape.row_length)
    rows, columns = np.zeros_like(lengths), np.zeros_like(lengths)
    for comment in np.argsort(-lengths, axis=1, kind="stable").T:
        left = room - lengths[packs, comment, None]
        row = np.where(left < 0, shape.row_length + 1, left).argmin(1)
        rows[packs, comment], columns[packs, comment] = row, shape.row_length - room[packs, row]
        room[packs, row] = left[packs, row]
    return rows, columns, room.min(1) >= 0


def usual_row_length(tokens: Int[np.ndarray, " comments"]) -> int:
    """A row length that holds all but the longest 0.5% of the comments."""
    return max(ROW_LENGTH, _round_up(float(np.quantile(tokens, 0.995)), 16))


def training_shapes(
    tokens: Int[np.ndarray, " comments"], mean_steps: float, most_steps: int, comments: int
) -> Iterator[Shape]:
    """Ever larger shapes for any packs of `comments` with these lengths and video steps."""
    longest, usual = int(tokens.max()), usual_row_length(tokens)
    doubling = (4.0 * 2**n for n in itertools.count())
    for rung, room in enumerate(itertools.chain(_ROOM_OVER_MEAN, doubling)):
        least_length = min(longest, usual * 2**rung) if rung < 2 else longest
        wanted = room * float(tokens.mean()) * comments
        rows = min(comments, max(1, round(wanted / max(least_length, ROW_LENGTH))))
        row_length = _round_up(max(wanted / rows, least_length if rung else 0), 4)
        yield Shape(rows, row_length, _round_up(min(room * mean_steps, most_steps), 8))


def _cost(shape: Shape) -> float:
    text = shape.rows * shape.row_length * (1 + _KEY_COST * shape.row_length)
    return text + _STEP_COST * shape.steps


def _least_shape(tokens: float, longest: float, steps: float) -> Shape:
    """The cheapest with room for these. Each row but one may end in a gap that nothing fits."""

    def with_rows(rows: int) -> Shape:
        length = max(longest, (tokens + 2 * (rows - 1)) / rows)
        tile = _TILE // 2 if rows % 2 == 0 else _TILE
        return Shape(rows, _round_up(length, tile), _round_up(steps, _TILE))

    return min(map(with_rows, range(1, 2 + int(tokens // max(longest, ROW_LENGTH)))), key=_cost)


def fitted_shapes(needs: Int[np.ndarray, "batches 3"], longest_comment: int) -> list[Shape]:
    """The few shapes, cheapest first, that make these batches cost least. The last fits them all.

    `needs` has the most that a pack of each batch holds of: tokens, one comment's tokens, steps.
    Text and video are sized apart, as a long comment is no more likely to have a long video.
    """
    levels = [np.unique(np.quantile(need, _QUANTILES, method="higher")) for need in needs.T]
    candidates = sorted({_least_shape(*room) for room in itertools.product(*levels)})
    # Later epochs need a little more now and then.
    tokens, _, steps = needs.max(0) * 1.1
    candidates.append(_least_shape(max(tokens, longest_comment * 1.1), longest_comment, steps))
    rooms = np.array([(r * n - 2 * (r - 1), n, steps) for r, n, steps in candidates])
    kinds, counts = np.unique(needs, axis=0, return_counts=True)
    costs = np.array(list(map(_cost, candidates)))
    paid = np.where((kinds <= rooms[:, None]).all(-1), costs[:, None], costs[-1])

    def totals_beside(others: list[int]) -> np.ndarray:
        return np.minimum(paid, paid[others].min(0)) @ counts

    chosen = [len(candidates) - 1]
    while len(chosen) < _MOST_SHAPES:
        totals = totals_beside(chosen)
        if totals.min() > (1 - _LEAST_GAIN) * totals[chosen[0]]:
            break
        chosen.append(int(totals.argmin()))
        for place in range(1, len(chosen)):  # The earlier choices may now do better elsewhere.
            chosen[place] = int(totals_beside(chosen[:place] + chosen[place + 1 :]).argmin())
    return sorted({candidates[index] for index in chosen}, key=_cost)


def _coarse(size: float) -> int:
    """Rounds up to three significant bits, so that similar inputs share a cached program."""
    return _round_up(size, 2 ** max(math.ceil(size).bit_length() - 3, 0))


def evaluation_shape(
    sizes: Int[np.ndarray, "sections 3"], row_length: int, comments: int
) -> tuple[Shape, int]:
    """A shape for about `comments` at a time, and the most that it takes.

    `sizes` has the comments, tokens and video steps of each video's comment section.
    """
    total = sizes.sum(0)
    packs = math.ceil(total[0] / comments)
    share = total / packs
    rows = _coarse(share[1] / row_length + (0.5 if packs <= _FEW_PACKS else 0))
    scale, spare = (1, 1) if packs == 1 else (rows * row_length / share[1], _SPARE_STEPS)
    steps = _coarse(max(share[2] * scale * spare, sizes[:, 2].max()))
    return Shape(rows, row_length, steps), _coarse(share[0] * scale * 1.1)


def fill_packs(
    sections: list[Int[np.ndarray, " comments"]],
    steps: list[int],
    tokens: Int[np.ndarray, " all_comments"],
    shape: Shape,
    most_comments: int,
) -> list[Int[np.ndarray, " comments"]]:
    """Fills packs with whole comment sections, choosing so that text and video fill up together.

    A section too large for a pack is cut, and only then is its video encoded more than once.
    """

    def fits(comments: np.ndarray) -> bool:
        return len(comments) <= most_comments and place_in_rows(tokens[comments][None], shape)[2][0]

    def cut(section: np.ndarray) -> Iterator[np.ndarray]:
        while len(section):
            within = np.cumsum(tokens[section[:most_comments]]) <= shape.rows * shape.row_length
            count = int(within.sum())
            while count > shape.rows and not fits(section[:count]):
                count -= 1
            yield section[:count]
            section = section[count:]

    pieces = [
        (piece, n) for section, n in zip(sections, steps, strict=True) for piece in cut(section)
    ]
    sizes = np.array([(len(piece), tokens[piece].sum(), n) for piece, n in pieces])
    capacity = np.array([most_comments, shape.rows * shape.row_length, max(shape.steps, 1)])
    # The largest piece starts each pack, which leaves small ones to fill the gaps.
    waiting, packs = np.argsort((sizes / capacity).max(1), kind="stable").tolist(), []
    while waiting:
        pack, load = pieces[waiting[-1]][0], sizes[waiting.pop()]
        limits = list(_FILLS)
        while waiting and limits:
            stride = math.ceil(len(waiting) / _CANDIDATES)
            loads = (load + sizes[waiting[::stride]]) / capacity
            possible = (loads <= (1, limits[0], 1)).all(1)
            if not possible.any():
                break
            unevenness = np.ptp(loads, axis=1) - loads[:, 1]
            place = stride * int(np.where(possible, unevenness, np.inf).argmin())
            if fits(fuller := np.concatenate([pack, pieces[waiting[place]][0]])):
                pack, load = fuller, load + sizes[waiting.pop(place)]
            else:
                del limits[0]
        packs.append(pack)
    return packs
