"""Talks to a SmolVLM or a SmolLM in the form that it was trained on."""

from collections.abc import Iterable, Sequence

import numpy as np
import tokenizers
from jaxtyping import UInt8
from PIL import Image

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.smolvlm import weights
from videotext.pretrained.smolvlm.sequences import SLOTS, Embeddings, Prefix
from videotext.pretrained.smolvlm.settings import DEFAULT_MODEL

_START, _AROUND = "<|im_start|>", "<fake_token_around_image>"
_ADDED_BY_THE_PROCESSOR = [_AROUND, "<image>", "<end_of_utterance>"]

Picture = UInt8[np.ndarray, "height width 3"]


class _Chat:
    def __init__(self, model: str, precision: str, end: str, sees: bool) -> None:
        self.model = weights.load(model, precision, sees)
        path = hub.model_file(model, "tokenizer.json")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # the tokenizers library raises bare Exceptions
            raise InputError(f"{path} is not a tokenizer ({error}). Copy it again.") from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a marker in a question stays text
        vocabulary = self.model.settings.decoder.vocab_size
        if self._tokenizer.get_vocab_size() + len(_ADDED_BY_THE_PROCESSOR) == vocabulary:
            self._tokenizer.add_special_tokens(_ADDED_BY_THE_PROCESSOR)
        self._ids = self._tokenizer.get_vocab()
        if {_START, end, *[_AROUND] * sees} - self._ids.keys() or len(self._ids) > vocabulary:
            raise InputError(f"{path} is not this model's tokenizer. Save the two together.")
        self._start, self._end = self._ids[_START], self._ids[end]
        self._empty = Prefix(self.model.decoder, self.model.decoder.empty_memory(SLOTS))

    def reply(self, asked: Prefix, most_tokens: int = 24) -> str:
        """The greedy reply to what `request` gave."""
        return self._tokenizer.decode(asked.generate(self._end, most_tokens)).strip()

    def score(self, asked: Prefix, replies: Sequence[str]) -> list[float]:
        """The log-probability of each reply, with its end."""
        endings = [[*self.ids(f" {reply}"), self._end] for reply in replies]
        return [float(scores.sum()) for scores in asked.score(endings)]

    def ids(self, text: str) -> list[int]:
        whole = text.encode(errors="replace").decode()
        return self._tokenizer.encode(whole, add_special_tokens=False).ids


class Chat(_Chat):
    """With a SmolVLM: pictures, a request, and a reply."""

    def __init__(self, model: str = DEFAULT_MODEL, precision: str = "float32") -> None:
        super().__init__(model, precision, "<end_of_utterance>", sees=True)

    def encode(self, picture: Picture) -> Embeddings:
        """The picture, stretched to the model's size, as the embeddings that `show` takes."""
        size = (self.model.vision.side,) * 2
        square = Image.fromarray(picture).resize(size, Image.Resampling.LANCZOS)
        return np.asarray(self.model.vision(np.asarray(square)))

    def show_in_tiles(self, picture: Picture, most: int) -> Prefix:
        """As it was trained: the picture whole, after `most` tiles along its longer side."""
        shape = np.array(picture.shape[:2])
        down, across = np.rint(most * shape / shape.max()).clip(1, shape).astype(int)
        rows = np.array_split(picture, down) if down * across > 1 else []
        tiles = [[*map(self.encode, np.array_split(row, across, 1))] for row in rows]
        return self.show([self.encode(picture)], tiles)

    def show(
        self, pictures: Sequence[Embeddings], tiles: Sequence[Sequence[Embeddings]] = ()
    ) -> Prefix:
        """The start of the user's turn, which any number of requests can follow.

        `tiles` are those of the first picture, row by row.
        """
        embed, around = self._empty.embed, self._ids[_AROUND]
        parts = [embed([self._start, *self.ids("User:")])]
        for row, across in enumerate(tiles, 1):
            for column, tile in enumerate(across, 1):
                parts += [embed([around, *self._tag(f"<row_{row}_col_{column}>")]), tile]
            parts.append(embed(self.ids("\n\n" if row == len(tiles) else "\n")))
        for picture in pictures:
            parts += [embed([around, *self._tag("<global-img>")]), picture, embed([around])]
        return self._empty.extend(np.concatenate(parts))

    def request(self, shown: Prefix, text: str) -> Prefix:
        """The rest of the user's turn, up to where the reply starts."""
        return shown.extend(shown.embed([*self.ids(text), self._end, *self.ids("\nAssistant:")]))

    def _tag(self, name: str) -> list[int]:
        """The 2.2B SmolVLM-Instruct has no tokens for tags, and spells them out."""
        return [self._ids[name]] if name in self._ids else self.ids(name)


class TextChat(_Chat):
    """With a SmolLM2: a text, a request about it, and a reply."""

    def __init__(self, model: str, precision: str = "float32") -> None:
        super().__init__(model, precision, "<|im_end|>", sees=False)

    def start(self, system: str, examples: Iterable[tuple[str, str]] = ()) -> Prefix:
        """A talk so far, of requests and their replies, up to the user's next turn."""
        ids = [self._start, *self.ids(f"system\n{system}")]
        for request, reply in examples:
            ids += [*self._turn(f"user\n{request}"), *self._turn(f"assistant\n{reply}")]
        return self._empty.extend(self._empty.embed([*ids, *self._turn("user\n")]))

    def show(self, started: Prefix, text: str) -> Prefix:
        """The start of the user's turn, which any number of requests can follow."""
        return started.extend(started.embed(self.ids(text)))

    def request(self, shown: Prefix, text: str, opening: str = "") -> Prefix:
        """The rest of the user's turn, and the `opening` of the reply."""
        return shown.extend(shown.embed([*self.ids(text), *self._turn(f"assistant\n{opening}")]))

    def _turn(self, text: str) -> list[int]:
        return [self._end, *self.ids("\n"), self._start, *self.ids(text)]
