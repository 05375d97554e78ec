"""Compares a result with a release's. A later release may add keys, but no rows."""

import math

# Above what another CPU's sums change, and below what another learning rate does in ten steps.
TOLERANCE = 2e-5
_ROUNDED = 2e-4  # an answer's confidence has four places, and may be rounded the other way


def differences(was, now, tolerance=TOLERANCE, place=""):
    if isinstance(was, dict) and isinstance(now, dict):
        for key in was:
            if key in now:
                yield from differences(was[key], now[key], tolerance, f"{place}/{key}")
            else:
                yield f"{place}/{key} is gone"
    elif isinstance(was, list) and isinstance(now, list | tuple) and len(was) == len(now):
        for index, pair in enumerate(zip(was, now, strict=True)):
            yield from differences(*pair, tolerance, f"{place}/{index}")
    elif isinstance(was, float) and isinstance(now, int | float):
        least = _ROUNDED if tolerance and place.endswith("/confidence") else 0
        if not math.isclose(was, now, rel_tol=tolerance / 10, abs_tol=max(tolerance, least)):
            yield f"{place} was {was}, and is {now}"
    elif was != now:
        yield f"{place} was {was!r}, and is {now!r}"


def assert_holds(was, now, tolerance=TOLERANCE):
    found = list(differences(was, now, tolerance))
    assert not found, "\n".join(found[:20])
