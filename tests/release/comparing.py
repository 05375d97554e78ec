"""Compares a result with the release's. A later release may add keys, but no rows."""

import math

# Predictions are rounded to four places, and another CPU may round one the other way.
TOLERANCE = 3e-4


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
        if not math.isclose(was, now, abs_tol=tolerance):
            yield f"{place} was {was}, and is {now}"
    elif was != now:
        yield f"{place} was {was!r}, and is {now!r}"


def assert_holds(was, now, tolerance=TOLERANCE):
    found = list(differences(was, now, tolerance))
    assert not found, "\n".join(found[:20])
