"""The names that workdirs hold, which stay the same however the code moves.

`config.task` is mapped here. `model.name` is a file of the task's `models/`, and a weight's name
is its attribute path in the model: `tests/test_compat.py` fails if either of those changes.
"""

_CONTROLS = "csmv_jax.evaluation.controls"

TASKS = {
    "csmv_jax.controls.identity": f"{_CONTROLS}:Identity",
    "csmv_jax.controls.no_text": f"{_CONTROLS}:NoText",
    "csmv_jax.controls.no_video": f"{_CONTROLS}:NoVideo",
    "csmv_jax.controls.shuffled": f"{_CONTROLS}:Shuffled",
}
"""Any other `config.task` is a package whose module `task` has a class `Task`."""
