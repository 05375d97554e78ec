"""Training examples that hold a frozen video encoder's outputs in place of their frames."""

import logging
import math
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np

from videotext.engine import hosts
from videotext.engine.task import Predictor
from videotext.io import files
from vitevqa_jax.data.examples import QuestionExamples

_log = logging.getLogger(__name__)


def _on_disk(folder: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    size = 4 * math.prod(shape)
    try:
        if shutil.disk_usage(folder).free < 1.5 * size:  # checkpoints may need the same disk
            return None
        with tempfile.TemporaryFile(dir=folder) as file:
            if hasattr(os, "posix_fallocate"):  # else a disk that fills later would kill the run
                os.posix_fallocate(file.fileno(), 0, size)
            return np.memmap(file, np.float32, "w+", shape=shape)
    except OSError:
        return None


def with_encoded_frames(
    examples: QuestionExamples, encode: Predictor, size: tuple[int, int]
) -> QuestionExamples:
    """Encodes each video once; or each question, if the encoder reads that too.

    The outputs go to a file that vanishes with the process. Without room for it, nothing changes.
    """
    shared = examples.reader.reads.shares_frames
    keys = examples.groups() if shared else np.arange(len(examples))
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    folder, needed = files.cache_dir("encoded"), 4 * len(firsts) * size[0] * size[1]
    features = _on_disk(folder, (len(firsts), *size))
    if hosts.on_any_host(features is None) or features is None:
        _log.info(
            "%s has no room for %.1f GB of the frozen video encoder's outputs, so every step "
            "computes them. To save that time, set VIDEOTEXT_CACHE to a folder on a larger disk.",
            *(folder, needed / 1e9),
        )
        return examples
    _log.info("Running the frozen video encoder once, into %.1f GB on disk.", needed / 1e9)
    for rows, outputs in encode(examples.only(firsts)):
        features[rows] = outputs["features"]
    return examples.with_features(lambda rows: np.asarray(features[places[rows]]))
