"""Has `etils.epath` retry a bucket's transient errors, and not expand wildcards in names."""

import asyncio
import contextlib
import functools
import glob
import importlib.util
import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import fsspec
from etils.epath import backend

RETRY_WAITS_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2.0, 2.0, 2.0)

_PASSING_STATUSES = (401, 403, 408, 429, 500, 502, 503, 504)


@functools.cache
def configure() -> None:
    """Takes effect for every gs:// path of epath's, those in TFDS and Orbax too."""
    # gcsfs would keep a folder's listing for ever, and miss what other hosts write there.
    fsspec.config.conf.setdefault("gs", {}).setdefault("use_listings_cache", False)
    if importlib.util.find_spec("gcsfs"):
        os.environ.setdefault("EPATH_USE_TF", "false")  # else TensorFlow, if installed, is used
    usual, ours = backend.fsspec_backend.fs, functools.cache(_Buckets)
    backend.fsspec_backend.fs = lambda path: (  # type: ignore[method-assign]
        ours() if os.fspath(path).startswith("gs://") else usual(path)
    )


async def _retry(request: Any, send: Any) -> Any:
    """An aiohttp middleware. gcsfs's own retries have no setting, and leave out 401 and 403."""
    # The usual roles may use a bucket's objects and not see the bucket, and gcsfs expects that.
    about_bucket = re.fullmatch(r"/storage/v1/b/[^/]+/?", request.url.path)
    for wait in RETRY_WAITS_S:
        response = await send(request)
        if response.status not in _PASSING_STATUSES or (about_bucket and response.status == 403):
            return response
        response.release()
        await asyncio.sleep(wait)
    return await send(request)


@contextlib.contextmanager
def _refusals_named(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not str(error).startswith("Forbidden") and getattr(error, "code", None) != 401:
            raise
        raise PermissionError(
            f"Access to {path} is refused ({str(error).splitlines()[-1]}). Check that you are "
            "signed in to Google Cloud, and that the account may use this bucket."
        ) from None


class _Buckets:
    """gcsfs, with the meaning that a path has on a disk."""

    def __init__(self) -> None:
        session = fsspec.config.conf["gs"].get("session_kwargs", {})
        self._fs = fsspec.filesystem(
            "gs", finalize_on_close=True, session_kwargs={"middlewares": (_retry,), **session}
        )

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(path: str, *arguments: Any, **options: Any) -> Any:
            with _refusals_named(path):
                return getattr(self._fs, name)(path, *arguments, **options)

        return call

    def isdir(self, path: str) -> bool:
        """gcsfs's own takes a refusal for an absence."""
        try:
            return self.info(path)["type"] == "directory"
        except FileNotFoundError:
            return False

    def rm(self, path: str, recursive: bool) -> None:
        if glob.has_magic(path):
            _at_once(self.rm_file, self._files(path) if recursive else [path])
            return
        with _refusals_named(path):
            self._fs.rm(path, recursive=recursive)

    def rename(self, path: str, target: str, recursive: bool) -> None:
        if not glob.has_magic(path):
            self.mv(path, target, recursive=recursive)
            return
        names = self._files(path)
        _at_once(lambda name: self.cp_file(name, target + name.removeprefix(path)), names)
        _at_once(self.rm_file, names)

    def _files(self, path: str) -> list[str]:
        if not (names := self.find(path)):
            raise FileNotFoundError(path)
        return [f"gs://{name}" for name in names]


def _at_once(act: Callable[[str], Any], names: list[str]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(act, names))
