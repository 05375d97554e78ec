"""Writes a channel's text in a file's format, and knows the files that it has written."""

import contextlib
import tempfile
from pathlib import Path

from etils import epath

from videotext.errors import InputError
from videotext.io import files, own_files
from vitevqa_jax.ocr import Reading, reader
from vitevqa_jax.ocr.captions import Caption, captions_of, formats
from vitevqa_jax.speech.reader import cached_speech
from vitevqa_jax.speech.transcripts import Transcript


def save(output: files.PathLike, text: Reading | Transcript) -> list[Caption] | None:
    """Returns the captions, unless the format is JSON."""
    if formats.of(output) == "json":
        files.write_json(output, text.to_json())
        return None
    formats.write(
        output, captions := captions_of(text) if isinstance(text, Reading) else text.captions
    )
    return captions


def is_ours(path: epath.Path, video: files.PathLike) -> bool:
    """A file that has lost its record is ours if it is just what the cache gives."""
    if not own_files.is_foreign(path):
        return True
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(InputError):
        again = Path(folder, path.name)
        texts: list[Reading | Transcript] = [*reader.cached_readings(video), *cached_speech(video)]
        for text in texts:
            save(again, text)
            if again.read_bytes() == path.read_bytes():
                return True
    return False
