"""Models that read a video together with a text.

`videotext.load` opens a trained model, and `videotext.api` has every command as a function.
"""

import os
from typing import Any


def load(workdir: str | os.PathLike[str] | None = None, precision: str = "float32") -> Any:
    """The trained model in a workdir or an export; with no argument, the built-in one.

    A model of comments is a `csmv_jax.predict.model.CommentModel`, and one that answers questions
    is a `vitevqa_jax.ask.model.QuestionModel`. A `precision` of "bfloat16", "float16" or "int8"
    trades a little accuracy for speed, and "auto" is float32 on a CPU and half precision elsewhere.
    """
    from videotext import api

    return api.load(workdir, precision)
