"""Times whole `predict` commands from several checkouts in turn, after a first start of each.

python -m benchmarks.start_up --checkouts=OLD_CHECKOUT,. --workdir=RUN --comments=FILE ...

Every other flag goes to `predict`. Give absolute paths.
"""

import argparse
import json
import statistics
import subprocess
import sys
import timeit
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.start_up", description=__doc__)
    parser.add_argument("--checkouts", default=".", help="folders whose launch.py is run")
    parser.add_argument("--repeats", type=int, default=5)
    words, flags = parser.parse_known_args()
    seconds: dict[str, list[float]] = {checkout: [] for checkout in words.checkouts.split(",")}
    for _ in range(1 + words.repeats):
        for checkout, taken in seconds.items():
            started = timeit.default_timer()
            subprocess.run(
                [sys.executable, Path(checkout, "launch.py"), "predict", *flags], check=True
            )
            taken.append(round(timeit.default_timer() - started, 2))
    for checkout, (_, *taken) in seconds.items():
        print(json.dumps({"checkout": checkout, "median": statistics.median(taken), "all": taken}))


if __name__ == "__main__":
    main()
