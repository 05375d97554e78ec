"""Chooses the few shapes that packs take. Each costs a compilation; slack costs work on padding."""

import math
from typing import NamedTuple

import einops
import numpy as np
from jaxtyping import Bool, Int

from videotext.engine.task import NO_EXAMPLE, PlannedBatch
from videotext.layers.ragged import PADDING

Lengths = Int[np.ndarray, "examples 2"]
"""Each example's question tokens and OCR tokens."""

# Room above a pack's mean size, in standard deviations of a pack drawn at random. The engine evens
# batches out, so nearly all fit the first; small packs on many devices need the others.
_SLACK = np.array([[1.0, 0.35], [2.0, 1.2], [4.0, 3.0]])
_LEAST_SLACK = 0.03
_OCR_BANDS = (40, 100)  # evaluation keeps short rows apart, which shortens their attention


class Shape(NamedTuple):
    """A pack's room: its tokens in all, and in its longest row, of questions and of OCR."""

    question_slots: int
    ocr_slots: int
    question_length: int
    ocr_length: int
    answer_steps: int = 0  # 0: the pack has no targets
    videos: int = 0  # whose frames it holds, if questions share them; 0: one for each row


def totals(lengths: Lengths, sets: Int[np.ndarray, "*sets rows"]) -> Int[np.ndarray, "*sets 2"]:
    """The question tokens and the OCR tokens of each set of examples."""
    return (lengths[sets] * (sets != NO_EXAMPLE)[..., None]).sum(-2)


def slots_end_to_end(
    lengths: Int[np.ndarray, " rows"], longest: int
) -> Int[np.ndarray, "rows longest"]:
    """The `slots` of rows of these lengths that lie one after another."""
    positions, starts = np.arange(longest), np.cumsum(lengths) - lengths
    slots = np.where(positions < lengths[:, None], starts[:, None] + positions, PADDING)
    return slots.astype(np.int32)


def training_shapes(
    lengths: Lengths, batches: Int[np.ndarray, "batches packs rows"], answer_steps: int
) -> list[tuple[Shape, Bool[np.ndarray, " batches"]]]:
    """At most four shapes, the same in every epoch, and which of the batches fit each."""
    rows, longest = batches.shape[-1], lengths.max(0)
    mean, deviation = rows * lengths.mean(0), math.sqrt(rows) * lengths.std(0)
    rooms = np.ceil(mean + np.maximum(_SLACK * deviation, _LEAST_SLACK * mean))
    rooms = np.minimum([*rooms, rows * longest], rows * longest)
    needs = totals(lengths, batches).max(1)
    shapes = dict.fromkeys(_shape(room, longest, answer_steps) for room in rooms)
    return [(shape, (needs <= shape[:2]).all(-1)) for shape in shapes]


def evaluation_batches(lengths: Lengths, packs: int, rows: int) -> list[PlannedBatch]:
    """Every example once, in at most three shapes: one for each band of OCR lengths."""
    order = np.lexsort(lengths.T)
    bands = np.split(order, np.searchsorted(lengths[order, 1], _OCR_BANDS, side="right"))
    planned = []
    for band in filter(len, bands):
        all_packs = packs * math.ceil(len(band) / (packs * rows))
        padded = np.pad(band, (-len(band) % all_packs, 0), constant_values=NO_EXAMPLE)
        # Dealt there and back like cards, so that all of the band's packs are about equally full.
        rounds = einops.rearrange(padded, "(rows packs) -> rows packs", packs=all_packs)
        rounds[1::2] = rounds[1::2, ::-1].copy()
        batches = einops.rearrange(
            rounds, "rows (batches packs) -> batches packs rows", packs=packs
        )
        shape = _shape(totals(lengths, batches).max((0, 1)), lengths[band].max(0))
        planned += [PlannedBatch(batch, shape) for batch in batches]
    return planned


def _shape(slots: np.ndarray, longest: np.ndarray, answer_steps: int = 0) -> Shape:
    question, ocr = (max(1, int(length)) for length in longest)
    return Shape(_rounded(slots[0]), _rounded(slots[1]), question, ocr, answer_steps)


def _rounded(slots: float) -> int:
    """Up by a sixteenth at most, so that splits of like sizes share a program."""
    unit = 2 ** max(3, int(slots).bit_length() - 5)
    return unit * max(1, math.ceil(slots / unit))
