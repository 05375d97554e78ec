"""What the processor can do."""

import re
from pathlib import Path


def cpu_features() -> set[str] | None:
    """The processor's instruction sets, where the system lists them."""
    facts = Path("/proc/cpuinfo")
    listed = facts.exists() and re.search(r"(?:flags|Features)\s*: (.*)", facts.read_text())
    return set(listed[1].split()) if listed else None
