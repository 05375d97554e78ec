"""The reader on a server that speaks OpenAI's chat protocol, as vLLM, llama.cpp and Ollama do."""

import base64
import contextlib
import io
import logging
import os
import re
import urllib.parse
from collections.abc import Sequence
from typing import Any

from PIL import Image

from videotext import extras
from videotext.errors import InputError, ModelError
from vitevqa_jax.ask.zero_shot import transcript, words
from vitevqa_jax.ask.zero_shot.evidence import Evidence
from vitevqa_jax.ask.zero_shot.ranking import Facts

_log = logging.getLogger(__name__)

TIMEOUT_S, RETRIES = 120, 2
_WORDS, _FEWEST_WORDS, _VIEWS, _LARGEST_SIDE = 1600, 25, 4, 1280
_REPLY_TOKENS, _THINKING_TOKENS = 256, 2048  # A small model may repeat itself up to the limit.
_KEY = "OPENAI_API_KEY"
_INSTRUCTIONS = {
    "short": "Give a very brief answer.",
    "yes or no": "Answer yes or no.",
    "list": "Give only the items, one on each line.",
    "time": "Give only the time, as m:ss.",
    "summary": "Answer in two or three sentences.",
}
_TOO_LONG = re.compile(r"context|too (long|large|many tokens)|max\w*[ _](model[ _])?len", re.I)
_NO_PICTURES = re.compile(r"image|multi-?modal|vision|mmproj|content.* string", re.I)


class Server:
    """It sends less from then on, if the server finds a request too long or takes no pictures."""

    trusts_pictures = False

    def __init__(self, url: str, model: str) -> None:
        self._openai = extras.require("openai", "server")
        if not re.fullmatch(r"https?://[^\s/?#]+(/\S*)?", url):
            raise InputError("--server is not a URL. Give one such as http://localhost:8000/v1.")
        self.name, self._words, self._views, self._tokens = model, _WORDS, _VIEWS, _REPLY_TOKENS
        self.source = url if urllib.parse.urlsplit(url).path.strip("/") else f"{url.rstrip('/')}/v1"
        key = os.environ.get(_KEY) or "none"  # The client wants one, and local servers do not.
        self._client = self._openai.OpenAI(
            base_url=self.source, api_key=key, timeout=TIMEOUT_S, max_retries=RETRIES
        )
        try:  # now, since reading the videos may take long
            self._client.with_options(max_retries=0).models.with_raw_response.list()
        except (self._openai.APIConnectionError, self._openai.AuthenticationError) as error:
            raise self._fault(error) from None
        except self._openai.APIStatusError:
            pass  # Not every server lists its models.

    def replies(self, evidence: Evidence) -> dict[str, Facts]:
        while True:
            views, lines = evidence.views(self._views), evidence.lines(self._words)
            text = "".join(transcript.written(lines, timed=True))
            times = ", ".join(transcript.clock(view.time_s) for view in views)
            about = f"The pictures are from a video, at {times}. " * bool(views)
            about += f"If the video has no answer, say Unanswerable. Its transcript:{text}"
            request = f"Question: {evidence.asked.question}\n{_INSTRUCTIONS[evidence.asked.kind]}"
            try:
                reply = self.reply([view.picture for view in views], f"{about}\n\n{request}")
                return {reply: {}} if reply else {}
            except self._openai.APIError as error:
                self._shrink(error, len(views))

    def reply(self, pictures: Sequence[Image.Image], text: str) -> str:
        """Empty if the model declines."""
        shown = [{"type": "image_url", "image_url": {"url": _as_url(one)}} for one in pictures]
        content = [*shown, {"type": "text", "text": text}] if shown else text
        messages = [{"role": "user", "content": content}]
        choices = None
        with contextlib.suppress(ValueError, AttributeError):  # not JSON, or of another shape
            choices = self._client.chat.completions.create(
                model=self.name, messages=messages, temperature=0, max_tokens=self._tokens
            ).choices
        if not choices or not choices[0].message:
            raise self._fault("its reply is no chat completion")
        said, end = choices[0].message.content or "", choices[0].finish_reason
        said = re.sub(r"(?s)^.*</think>|^\s*<think>.*", "", said).replace("**", "").strip()
        if not said and end == "length":
            if self._tokens == _THINKING_TOKENS:
                raise self._fault(f"{self.name} gave no answer in {self._tokens} tokens of thought")
            self._tokens = _THINKING_TOKENS
            return self.reply(pictures, text)
        return "" if end == "content_filter" or words.declines(said) else said

    def _shrink(self, error: Any, views: int) -> None:
        status, said = getattr(error, "status_code", None), str(error)
        is_too_long = status == 413 or _TOO_LONG.search(said)
        if status in (400, 413, 422, 500) and is_too_long and self._words > _FEWEST_WORDS:
            self._words //= 2
            self._views = -(-self._views // 2) if self._words > 4 * _FEWEST_WORDS else 0
        elif status in (400, 422, 500) and views and _NO_PICTURES.search(said):
            self._views = views // 2
        else:
            raise self._fault(error) from None
        message = "The server refused that much. Going on with %d words and %d picture(s)."
        _log.info(message, self._words, self._views)

    def _fault(self, cause: object) -> ModelError:
        said = str(cause).replace(os.environ.get(_KEY) or _KEY, _KEY).rstrip(".")[:300]
        place = urllib.parse.urlsplit(self.source).netloc.rpartition("@")[2]
        return ModelError(
            f"The server at {place} failed: {said}. Check it, and --server, --model and {_KEY}."
        )


def _as_url(picture: Image.Image) -> str:
    small, jpeg = picture.copy(), io.BytesIO()
    small.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    small.save(jpeg, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
