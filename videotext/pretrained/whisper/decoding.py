"""Greedy decoding of a batch of windows: their language, their tokens, and when each is said."""

import dataclasses
import itertools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import tokenizers
import transformers
from jaxtyping import Float, Int
from scipy.special import log_softmax, softmax

from videotext.errors import InputError
from videotext.pretrained import hub
from videotext.pretrained.weights import in_full_float32
from videotext.pretrained.whisper.model import load

_RATE, _FRAME = 16_000, 320  # samples in a second, and in one of the encoder's frames
MOST_TOKENS = 224
"""With the prompt. It is half of the decoder's positions, as in the authors' decoder."""

Samples = Float[np.ndarray, " samples"]


@dataclasses.dataclass(frozen=True)
class Heard:
    """What is said in one window."""

    language: str
    no_speech: float
    """The model's own chance that nothing is."""
    is_whole: bool
    """Whether it ended within MOST_TOKENS."""
    tokens: list[int]
    log_chances: Float[np.ndarray, " tokens"]
    times_s: Float[np.ndarray, " tokens"]
    """When each token is said, by the heads that the authors found to follow the speech."""


class Recogniser:
    def __init__(self, model: str) -> None:
        self.model, self._config = load(model), hub.read_config(model, "generation_config.json")
        if not self._config.get("is_multilingual"):
            raise InputError(f"{model} is for English only. Choose a Whisper without `.en`.")
        self.tokenizer = tokenizers.Tokenizer.from_file(
            str(hub.model_file(model, "tokenizer.json"))
        )
        self._features = transformers.WhisperFeatureExtractor(self.model.stem.conv1.in_features)
        self.languages = {key.strip("<|>"): n for key, n in self._config["lang_to_id"].items()}

    @in_full_float32
    def __call__(self, windows: Sequence[Samples], language: str | None = None) -> list[Heard]:
        """Each window has up to 30 seconds at 16 kHz."""
        config, model, count = self._config, self.model, len(windows)
        spectrograms = self._features(list(windows), sampling_rate=_RATE).input_features
        encoded = jnp.stack([model.encode(one) for one in spectrograms])
        sound = encoded, encoded.mT
        memories, positions = model.empty_memories(count, MOST_TOKENS), itertools.count()

        def read(ids: int | np.ndarray) -> tuple:
            return model.step(np.full(count, ids, np.int32), next(positions), memories, sound)

        first = np.asarray(model.words.logits(read(config["decoder_start_token_id"])[0]))
        no_speech = softmax(first, axis=1)[:, config["no_timestamps_token_id"] - 1]
        spoken = [language] * count if language else self._detect(first, list(map(len, windows)))
        read(np.array([self.languages[one] for one in spoken]))
        read(config["task_to_id"]["transcribe"])

        ids, end = config["no_timestamps_token_id"], config["eos_token_id"]
        banned = config["suppress_tokens"] + config["begin_suppress_tokens"]
        steps, has_ended = list[tuple](), np.zeros(count, bool)
        while not has_ended.all() and len(steps) < MOST_TOKENS - 4:
            state, attention = read(ids)
            logits = np.array(model.words.logits(state))
            # Before the ban, so that a word in place of "[Music]" stays as unlikely as it was.
            logits = log_softmax(logits, axis=1)
            logits[:, banned], banned = -np.inf, config["suppress_tokens"]
            ids = np.where(has_ended, end, logits.argmax(1))
            has_ended |= ids == end
            heads = [np.asarray(attention[n])[:, head] for n, head in config["alignment_heads"]]
            steps.append((ids, logits.max(1), np.mean(heads, axis=0)))

        heard = []
        for row, window in enumerate(windows):
            tokens, chances, focus = (
                np.array([x[row] for x in one]) for one in zip(*steps, strict=True)
            )
            said = tokens < end  # The others mark its end, or a time.
            times_s = aligned(focus[said, : 1 + len(window) // _FRAME]) * _FRAME / _RATE
            about = spoken[row], float(no_speech[row]), bool(has_ended[row])
            heard.append(Heard(*about, tokens[said].tolist(), chances[said], times_s))
        return heard

    def _detect(self, logits: Float[np.ndarray, "windows words"], lengths: list[int]) -> list[str]:
        """Each window's own language. One that is short or unclear follows its neighbours."""
        chances = softmax(logits[:, list(self.languages.values())], axis=1)
        chances *= np.average(chances, axis=0, weights=lengths)
        return [list(self.languages)[best] for best in chances.argmax(1)]


def aligned(focus: Float[np.ndarray, "tokens frames"]) -> Int[np.ndarray, " tokens"]:
    """A frame for each token, never going back, such that their attention sums to the most."""
    # Some frames, such as pauses, draw the attention of every token.
    totals = focus / np.sqrt(focus.sum(0) + 1e-9)
    for before, now in itertools.pairwise(totals):
        now += np.maximum.accumulate(before)
    frames = [focus.shape[1] - 1]
    for total in totals[::-1]:
        frames.append(total[: frames[-1] + 1].argmax())
    return np.array(frames[:0:-1], int)
