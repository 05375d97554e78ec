"""What `model.text_encoder` names: a tokenizer, an architecture, and weights to start from."""

import collections
import dataclasses
import itertools
import os
import string
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import emoji
import numpy as np
import tokenizers
from jaxtyping import Int

from videotext.errors import InputError
from videotext.pretrained import fastbpe, hub, text_encoder
from videotext.pretrained.hub import Weights
from videotext.pretrained.text_encoder import TextEncoderSettings

_CHUNK = 2048  # the library's result objects are large, so few are kept at a time

SCRATCH = "scratch"
"""A tiny encoder with random weights and the training text's words. It needs no network."""
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
"""A small encoder that gives a sentence nearly the same vector in some fifty languages."""


def spell_emoji(text: str) -> str:
    """Writes each emoji as its name, in words that any vocabulary has."""
    if text.isascii():
        return text
    return emoji.replace_emoji(
        text, lambda _, facts: f" {facts.get('en', '').strip(':').replace('_', ' ')} "
    )


class Tokenizer:
    """Turns texts into token ids. Its `definition` is all that a workdir must keep of it."""

    def __init__(self, definition: str, spells_emoji: bool | None = None) -> None:
        """`definition` is a tokenizer.json, or one of `fastbpe`'s.

        By default, emoji are spelt out for WordPiece and Unigram, whose vocabularies lack many.
        """
        self.definition = definition
        self._in_python = fastbpe.build(definition) if fastbpe.is_definition(definition) else None
        if self._in_python is not None:
            self.spells_emoji = bool(spells_emoji)
            return
        self._backend = tokenizers.Tokenizer.from_str(definition)
        self._backend.no_padding()
        if spells_emoji is None:
            spells_emoji = not isinstance(self._backend.model, tokenizers.models.BPE)
        self.spells_emoji = spells_emoji

    @property
    def size(self) -> int:
        return self._backend.get_vocab_size() if self._in_python is None else len(self._in_python)

    def encode(
        self, texts: Sequence[str], max_tokens: int = sys.maxsize
    ) -> list[Int[np.ndarray, " tokens"]]:
        """Each text's ids, with its start and end tokens, cut to `max_tokens`."""
        encoded = []
        for start in range(0, len(texts), _CHUNK):
            chunk = [self._clean(text) for text in texts[start : start + _CHUNK]]
            encoded += [np.array(ids, np.int32) for ids in self._ids(chunk, max_tokens)]
        return encoded

    def _ids(self, texts: list[str], max_tokens: int) -> Iterable[list[int]]:
        if self._in_python is not None:
            return self._in_python(texts, truncation=True, max_length=max_tokens)["input_ids"]
        self._backend.enable_truncation(max_tokens)
        return (encoding.ids for encoding in self._backend.encode_batch_fast(texts))

    def _clean(self, text: str) -> str:
        text = text.encode(errors="replace").decode()  # half an emoji, left by a cut in UTF-16
        return spell_emoji(text) if self.spells_emoji else text

    @classmethod
    def from_pretrained(cls, model: str) -> "Tokenizer":
        os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # that PyTorch is absent
        import transformers  # slow to import, and only a new run needs it

        try:
            place, revision = hub.locate(model), hub.revision_of(model)
            loaded = transformers.AutoTokenizer.from_pretrained(place, revision=revision)
        except Exception as error:  # the tokenizers library raises bare Exceptions
            raise InputError(f"The tokenizer of {model} could not be read: {error}") from None
        if len(loaded) <= len(loaded.all_special_ids):
            raise InputError(f"{model} has no tokenizer files. Save its tokenizer beside it.")
        if type(loaded).__name__ in fastbpe.CLASSES:
            return cls(fastbpe.definition_of(loaded))
        if not hasattr(loaded, "backend_tokenizer"):
            raise InputError(
                f"{model} has a {type(loaded).__name__}, which cannot be stored in a workdir. "
                "Choose an encoder that has a tokenizer.json, such as xlm-roberta-base."
            )
        return cls(loaded.backend_tokenizer.to_str())

    @classmethod
    def from_texts(cls, texts: Iterable[str]) -> "Tokenizer":
        """A WordPiece tokenizer of the commonest words and of letters; the same on every run."""
        normalizer = tokenizers.normalizers.BertNormalizer()
        splitter = tokenizers.pre_tokenizers.BertPreTokenizer()
        counts = collections.Counter(
            word
            for text in sorted(set(texts))
            for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(spell_emoji(text)))
        )
        letters = string.ascii_lowercase + string.digits
        pieces = itertools.chain(
            ["[PAD]", "[UNK]", "[CLS]", "[SEP]"],
            letters + string.punctuation,
            (f"##{letter}" for letter in letters),
            (word for word, _ in counts.most_common(20_000)),
        )
        ids = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
        backend = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token="[UNK]"))
        backend.normalizer = normalizer
        backend.pre_tokenizer = splitter
        backend.post_processor = tokenizers.processors.BertProcessing(
            ("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"])
        )
        return cls(backend.to_str())


@dataclasses.dataclass(frozen=True)
class TextModel:
    """A text encoder's name, architecture and tokenizer, without its weights."""

    name: str
    settings: TextEncoderSettings
    tokenizer: Tokenizer
    revision: str | None = None
    """The hub's commit that all of its files come from."""

    @classmethod
    def load(cls, name: str, training_texts: Callable[[], Iterable[str]] = tuple) -> "TextModel":
        """By hub name or folder; or "scratch", whose vocabulary comes from `training_texts`."""
        if name == SCRATCH:
            tokenizer = Tokenizer.from_texts(training_texts())
            settings = TextEncoderSettings(
                width=64, layers=2, heads=4, mlp_width=128, init_std=None, vocabulary=tokenizer.size
            )
            return cls(name, settings, tokenizer)
        settings, revision = text_encoder.read_settings(name), hub.commit_of(name)
        tokenizer = Tokenizer.from_pretrained(hub.pinned(name, revision))
        if tokenizer.size > settings.vocabulary:
            raise InputError(
                f"The tokenizer of {name} has {tokenizer.size} tokens and its model only "
                f"{settings.vocabulary}. Give a folder whose files belong together."
            )
        return cls(name, settings, tokenizer, revision)

    def first_layers(self, layers: int) -> "TextModel":
        """The same model with at most `layers` blocks."""
        settings = dataclasses.replace(self.settings, layers=min(layers, self.settings.layers))
        return dataclasses.replace(self, settings=settings)

    def pretrained_weights(self) -> Weights:
        if self.name == SCRATCH:
            return {}
        return text_encoder.read_weights(hub.pinned(self.name, self.revision), self.settings.layers)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "revision": self.revision,
            "settings": dataclasses.asdict(self.settings),
            "tokenizer": self.tokenizer.definition,
            "spells_emoji": self.tokenizer.spells_emoji,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TextModel":
        tokenizer = Tokenizer(stored["tokenizer"], stored["spells_emoji"])
        settings = TextEncoderSettings(**stored["settings"])
        return cls(stored["name"], settings, tokenizer, stored.get("revision"))
