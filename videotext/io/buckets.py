"""Has `etils.epath` retry a bucket's passing errors, and not expand wildcards in names."""

import asyncio
import functools
import glob
import importlib.util
import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import fsspec
from etils.epath import backend

from videotext.errors import RunError

RETRY_WAITS_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2.0, 2.0, 2.0)
OUTAGE_WAITS_S = (4.0, 8.0, 16.0, 32.0)  # further ones, where the fault is the service's

_REFUSALS, _OUTAGES = (401, 403), (408, 429, 500, 502, 503, 504)


@functools.cache
def configure() -> None:
    """Takes effect for every gs:// path of epath's, those in TFDS and Orbax too."""
    # gcsfs would keep a folder's listing for ever, and miss what other hosts write there.
    fsspec.config.conf.setdefault("gs", {}).setdefault("use_listings_cache", False)
    if importlib.util.find_spec("gcsfs"):
        os.environ.setdefault("EPATH_USE_TF", "false")  # else TensorFlow, if installed, is used
    usual = backend.fsspec_backend.fs
    backend.fsspec_backend.fs = lambda path: (  # type: ignore[method-assign]
        filesystem() if os.fspath(path).startswith("gs://") else usual(path)
    )


async def _retry(request: Any, send: Any) -> Any:
    """An aiohttp middleware, since gcsfs gives up at a 403. It leaves gcsfs lost connections."""
    # The usual roles may use a bucket's objects and not see the bucket, and gcsfs expects that.
    about_bucket = re.fullmatch(r"/storage/v1/b/[^/]+/?", request.url.path)
    for tries, wait in enumerate((*RETRY_WAITS_S, *OUTAGE_WAITS_S, 0)):
        response = await send(request)
        if response.status not in _REFUSALS + _OUTAGES or (about_bucket and response.status == 403):
            return response
        response.release()
        if response.status in _REFUSALS and tries >= len(RETRY_WAITS_S):
            break
        await asyncio.sleep(wait)
    # No OSError, which gcsfs would try again, or take for a missing file.
    raise RunError(
        f"Cloud Storage keeps answering {response.status} {response.reason} for "
        f"{request.url.human_repr()}. Check that you are signed in to Google Cloud, and that the "
        "account may use this bucket. Then run the same command again."
    )


class _Buckets:
    """gcsfs, with the meaning that a path has on a disk."""

    def __init__(self) -> None:
        session = fsspec.config.conf["gs"].get("session_kwargs", {})
        self._fs = fsspec.filesystem(
            "gs", finalize_on_close=True, session_kwargs={"middlewares": (_retry,), **session}
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fs, name)

    def files(self, path: str) -> list[str]:
        """All at or under `path`, with the empty objects by which some tools mark folders."""
        if not (names := self.find(path)):
            raise FileNotFoundError(path)
        return [f"gs://{name}" for name in names]

    def rm(self, path: str, recursive: bool) -> None:
        if not glob.has_magic(path):
            return self._fs.rm(path, recursive=recursive)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.rm_file, self.files(path) if recursive else [path]))

    def rename(self, path: str, target: str, recursive: bool) -> None:
        if not glob.has_magic(path):
            return self.mv(path, target, recursive=recursive)
        names = self.files(path)
        self.copy(names, [target + name.removeprefix(path) for name in names])
        self.rm(path, recursive=True)


filesystem = functools.cache(_Buckets)
