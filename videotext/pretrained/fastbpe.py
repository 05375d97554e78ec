"""BERTweet's and PhoBERT's tokenizers, which transformers has only in Python."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from videotext.errors import InputError

CLASSES = ("BertweetTokenizer", "PhobertTokenizer")
_START = '{"fastbpe": '


def is_definition(definition: str) -> bool:
    return definition.startswith(_START)


def definition_of(loaded: Any) -> str:
    """All that is needed to build one of `CLASSES` again, as JSON."""
    merges = Path(loaded.merges_file).read_text("utf-8")
    return json.dumps(
        {
            "fastbpe": type(loaded).__name__,
            "vocabulary": Path(loaded.vocab_file).read_text("utf-8"),
            # save_pretrained drops each merge's count, without which transformers misreads it.
            "merges": re.sub(r"(?m)^(\S+ \S+)$", r"\1 1", merges),
            "normalization": getattr(loaded, "normalization", False),
            "added": sorted(loaded.added_tokens_encoder, key=loaded.added_tokens_encoder.get),
        }
    )


def build(definition: str) -> Any:
    """transformers' tokenizer of this definition."""
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # that PyTorch is absent
    import transformers  # slow to import

    stored = json.loads(definition)
    if stored["fastbpe"] not in CLASSES:
        raise InputError(f"The tokenizer {stored['fastbpe']} needs a newer videotext-jax.")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, part) for part in ("vocabulary", "merges")]
        for path in paths:
            path.write_text(stored[path.name], "utf-8")
        kind = getattr(transformers, stored["fastbpe"])
        built = kind(*map(str, paths), normalization=stored["normalization"])
    built.add_tokens([token for token in stored["added"] if token not in built.all_special_tokens])
    return built
