"""Talks to a SmolVLM in the form that it was trained on: pictures, a request, and a reply."""

from collections.abc import Sequence

import numpy as np
import tokenizers
from jaxtyping import UInt8
from PIL import Image

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.smolvlm import weights
from videotext.pretrained.smolvlm.sequences import SLOTS, Embeddings, Prefix
from videotext.pretrained.smolvlm.settings import DEFAULT_MODEL

_MARKERS = ("<|im_start|>", "<fake_token_around_image>", "<end_of_utterance>")
_ADDED_BY_THE_PROCESSOR = ["<fake_token_around_image>", "<image>", "<end_of_utterance>"]
_WHOLE = "<global-img>"  # The 2.2B SmolVLM-Instruct has no token for it, and spells it out.


class Chat:
    def __init__(self, model: str = DEFAULT_MODEL, bfloat16: bool = False) -> None:
        self.model = weights.load(model, bfloat16)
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
        ids = self._tokenizer.get_vocab()
        if set(_MARKERS) - ids.keys() or len(ids) > vocabulary:
            raise InputError(f"{path} is not this model's tokenizer. Save the two together.")
        self._start, self._around, self._end = (ids[name] for name in _MARKERS)
        self._whole = [ids[_WHOLE]] if _WHOLE in ids else self.ids(_WHOLE)
        self._empty = Prefix(self.model.decoder, self.model.decoder.empty_memory(SLOTS))

    def square(self, picture: UInt8[np.ndarray, "height width 3"]) -> UInt8[np.ndarray, "s s 3"]:
        """The picture stretched to the model's size. It is not split into tiles."""
        side = self.model.settings.vision.image_side
        return np.asarray(Image.fromarray(picture).resize((side, side), Image.Resampling.LANCZOS))

    def encode(self, picture: UInt8[np.ndarray, "height width 3"]) -> Embeddings:
        """The picture as the embeddings that `show` takes."""
        return np.asarray(self.model.vision(self.square(picture)))

    def show(self, pictures: Sequence[Embeddings]) -> Prefix:
        """The start of the user's turn, which any number of requests can follow."""
        embed = self._empty.embed
        parts = [embed([self._start, *self.ids("User:")])]
        for picture in pictures:
            parts += [embed([self._around, *self._whole]), picture, embed([self._around])]
        return self._empty.extend(np.concatenate(parts))

    def request(self, shown: Prefix, text: str) -> Prefix:
        """The rest of the user's turn, up to where the reply starts."""
        return shown.extend(shown.embed([*self.ids(text), self._end, *self.ids("\nAssistant:")]))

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
