"""Models that read a video together with a text.

`videotext.load` opens a trained model, and `videotext.api` has every command as a function.
"""

import os
from typing import Any

from videotext import compat


def load(workdir: str | os.PathLike[str] | None = None) -> Any:
    """The trained model in a workdir or an export; with no argument, the built-in one.

    A model of comments is a `csmv_jax.predict.model.CommentModel`, and one that answers questions
    is a `vitevqa_jax.ask.model.QuestionModel`.
    """
    from videotext import loading  # only now, since it imports JAX

    return loading.open_model(workdir)


compat.serve(__name__)
