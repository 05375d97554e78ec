"""Copies a clone of SROIE with half of its training receipts, and all of the held-out ones.

python -m benchmarks.fewer_receipts CLONE COPY
"""

import hashlib
import shutil
import sys
from pathlib import Path

SHARE = 0.6  # of the ids' hashes. The first two tenths are the test and validation splits.

if __name__ == "__main__":
    clone, copy = map(Path, sys.argv[1:])
    for path in (*clone.glob("data/img/*.jpg"), *clone.glob("data/key/*.json")):
        if int.from_bytes(hashlib.sha256(path.stem.encode()).digest()) < SHARE * 2**256:
            target = copy / path.relative_to(clone)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
