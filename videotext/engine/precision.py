"""Prediction in a precision that the user chooses."""

import logging

import jax

from videotext import extras
from videotext.engine.devices import choose_precision
from videotext.errors import InputError
from videotext.io.cpu import cpu_features

PRECISIONS = ("float32", "bfloat16", "float16", "int8", "auto")
_log = logging.getLogger(__name__)


def pays(precision: str, device: jax.Device) -> bool:
    """Whether the device is known to multiply faster in this half precision than in float32."""
    if device.platform != "cpu":
        return precision == "float16" or choose_precision("auto", device) == "bfloat16"
    return precision == "bfloat16" and any("bf16" in name for name in cpu_features() or ())


def resolve(requested: str) -> str:
    """Checks a precision and resolves "auto". It tells of one that will save no time."""
    if requested not in PRECISIONS:
        raise InputError(f"The precision is {requested!r}. Choose from: {', '.join(PRECISIONS)}.")
    device = jax.devices()[0]
    precision = choose_precision(requested, device)
    if precision == "int8":
        if device.platform != "cpu" or jax.process_count() > 1:
            raise InputError("int8 is for one process on a CPU. Choose the precision auto here.")
        extras.require("onnxruntime", "int8")
    elif precision != "float32" and not pays(precision, device):
        message = "This %s has no known fast path for %s, so float32 may well be quicker."
        _log.info(message, device.device_kind, precision)
    return precision
