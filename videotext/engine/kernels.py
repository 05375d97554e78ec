"""Counts what a GPU does in one step, from the text of XLA's optimised program.

XLA's own analysis needs a real GPU, and counts a loop's body once however often it runs.
"""

import collections
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) \(.*\{\n((?:  .*\n)+)\}", re.MULTILINE)
_INSTRUCTION = re.compile(r"%(\S+) = (.*?) ([a-z][\w-]*)\(([^)]*)\)(.*)")
_ARRAY = re.compile(r"(pred|[a-z]+(\d+))\w*\[([\d,]*)\]")
_CALLED = re.compile(r"(?:body|condition|calls|to_apply|_computation)=%([\w.-]+)")
_BRANCHES = re.compile(r"branch_computations=\{(.*?)\}")
_TRIPS = re.compile(r'"known_trip_count":\{"n":"(\d+)"')
_CONTRACTED = re.compile(r'lhs_contracting_dim\w*(?:=\{|":\[)([\d,"]*)')
_COLLECTIVE = re.compile(r"all-(reduce|gather|to-all)|reduce-scatter|collective-")

_FREE = {"parameter", "constant", "bitcast", "tuple", "get-tuple-element", "after-all"}
_CONTROL = {"while", "conditional", "call", "async-start"}
_PARTIAL_READS = {"slice", "dynamic-slice", "gather"}
_PARTIAL_WRITES = {"dynamic-update-slice": 1, "scatter": 2}  # the operand that is written


class Instruction(NamedTuple):
    name: str
    shape: str
    kind: str
    operands: list[str]
    attributes: str

    @property
    def arrays(self) -> list[tuple[list[int], int]]:
        """Each result's sizes and bits. A library's call also lists its scratch memory."""
        found = _ARRAY.findall(self.shape)
        arrays = [(_numbers(sizes), int(bits or 8)) for _, bits, sizes in found]
        return arrays[:1] if "__cu" in self.attributes and self.kind == "custom-call" else arrays

    @property
    def size(self) -> int:
        return sum(math.prod(sizes) * bits // 8 for sizes, bits in self.arrays)


Computation = dict[str, Instruction]


def _numbers(text: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", text)))


def _names(text: str) -> list[str]:
    return re.findall(r"%([\w.-]+)", text)


def _flops(one: Instruction, within: Computation) -> int:
    """Of a matrix product. Other operations take the time of their bytes."""
    if not (contracted := _CONTRACTED.search(one.attributes)):
        return 0
    left, _ = within[one.operands[0]].arrays[0]
    depth = math.prod(left[axis] for axis in _numbers(contracted[1]))
    return 2 * depth * math.prod(one.arrays[0][0])


def _read(value: Instruction, fusion: Computation) -> int:
    """How many bytes of a value the fusion reads."""

    def by(user: Instruction) -> int:
        if user.kind == "bitcast":
            return _read(user, fusion)
        if user.operands[0] == value.name and user.kind in (*_PARTIAL_READS, *_PARTIAL_WRITES):
            return user.size if user.kind in _PARTIAL_READS else 0
        return value.size

    users = [one for one in fusion.values() if value.name in one.operands]
    return min(value.size, sum(map(by, users))) if users else value.size


def _written(result: Instruction, fusion: Computation) -> int:
    if result.kind in ("tuple", "bitcast"):
        return sum(_written(fusion[name], fusion) for name in result.operands)
    if result.kind in _PARTIAL_WRITES:
        return fusion[result.operands[_PARTIAL_WRITES[result.kind]]].size
    return result.size


class Program:
    """A compiled step's computations, by name."""

    def __init__(self, text: str) -> None:
        self._computations: dict[str, Computation] = {}
        for is_entry, name, lines in _COMPUTATION.findall(text):
            self._computations[name] = {
                own: Instruction(own, shape, kind, _names(operands), attributes)
                for own, shape, kind, operands, attributes in _INSTRUCTION.findall(lines)
            }
            if is_entry:
                self._entry = name

    def launches(self, name: str = "", times: int = 1) -> Iterator[tuple[Instruction, str, int]]:
        """Each kernel, copy or collective, with its computation and how often it runs.

        A loop of unknown length counts as one trip, and a choice as all of its branches.
        """
        name = name or self._entry
        for one in self._computations[name].values():
            if one.kind in _CONTROL:
                trips = _TRIPS.search(one.attributes)
                branches = _names(" ".join(_BRANCHES.findall(one.attributes)))
                for called in _CALLED.findall(one.attributes) + branches:
                    yield from self.launches(called, times * (int(trips[1]) if trips else 1))
            elif one.kind not in _FREE and not one.kind.endswith("-done"):
                yield one, name, times

    def work(self, one: Instruction, computation: str) -> dict[str, int]:
        """What one launch computes, moves and sends."""
        within = self._computations[computation]
        inputs = sum(within[name].size for name in one.operands)
        if _COLLECTIVE.match(one.kind):
            # In a ring, a sum goes round twice. A result's tuple may repeat its inputs.
            sent = 2 * inputs if "all-reduce" in one.kind else max(inputs, one.size - inputs)
            return {"collective_bytes": sent}
        if one.kind != "fusion":
            return {"flops_per_chip": _flops(one, within), "bytes_moved": inputs + one.size}
        fusion = self._computations[_CALLED.findall(one.attributes)[0]]
        *_, root = parts = fusion.values()
        read = sum(_read(part, fusion) for part in parts if part.kind == "parameter")
        flops = sum(_flops(part, fusion) for part in parts)
        return {"flops_per_chip": flops, "bytes_moved": read + _written(root, fusion)}

    def totals(self) -> dict[str, int]:
        """Of one step on one chip."""
        names = ("kernel_launches", "flops_per_chip", "bytes_moved", "collective_bytes")
        totals = collections.Counter(dict.fromkeys(names, 0))
        for one, computation, times in self.launches():
            work = self.work(one, computation) | {"kernel_launches": 1}
            totals.update({name: times * amount for name, amount in work.items()})
        return dict(totals)
