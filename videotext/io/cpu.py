"""What the processor can do."""

import re
from pathlib import Path


def cpu_features() -> set[str] | None:
    """The processor's instruction sets, where the system lists them."""
    facts = Path("/proc/cpuinfo")
    listed = facts.exists() and re.search(r"(?:flags|Features)\s*: (.*)", facts.read_text())
    return set(listed[1].split()) if listed else None


def sums_int8_safely() -> bool:
    """Without VNNI, x86 adds pairs of int8 products in 16 bits, which 8-bit weights overflow."""
    return not {"avx512_vnni", "avx_vnni", "asimddp"}.isdisjoint(cpu_features() or ())
