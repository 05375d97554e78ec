"""A Hugging Face hub on loopback, whose repositories are folders, and which fails on request."""

import contextlib
import hashlib
import http.server
import json
import re
import threading
import time
import types
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http

COMMIT = "c" * 40
_ROUTE = re.compile(
    r"/(?:api/)?(?:datasets/|models/)?(?P<name>[^/]+/[^/]+)(?:/(?P<verb>\w+)/[^/]+/?(?P<file>.*))?"
)


class Hub(http.server.ThreadingHTTPServer):
    """`fault` is "gated", "busy", "down", or the name of a file whose transfer always breaks."""

    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repositories, self.fault, self.requests = repositories, None, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def downloads(self):
        return sorted(file for method, file in self.requests if method == "GET" and file)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        route, fault = _ROUTE.fullmatch(unquote(urlsplit(self.path).path)), self.server.fault
        if not route or route["name"] == "api/agent-harnesses":
            return self._send(404)
        self.server.requests.append((self.command, route["file"]))
        folder = self.server.repositories.get(route["name"])
        if fault == "down":
            return None
        if fault == "busy":
            return self._send(429)
        if fault == "gated" or folder is None:
            return self._send(401, {"X-Error-Code": "GatedRepo" if folder else "RepoNotFound"})
        if route["verb"] == "tree":
            return self._send(200, {}, json.dumps(_listing(Path(folder))).encode())
        if route["verb"] != "resolve":
            return self._send(200, {}, json.dumps({"id": route["name"], "sha": COMMIT}).encode())
        path = Path(folder, route["file"])
        if not path.is_file():
            return self._send(404, {"X-Error-Code": "EntryNotFound"})
        tag = {"ETag": f'"{_id_of(path)}"'}
        return self._send(200, tag, path.read_bytes(), breaks=path.name == fault)

    do_HEAD = do_GET

    def _send(self, status, headers=None, body=b"", breaks=False):
        self.send_response(status)
        for item in {
            "X-Repo-Commit": COMMIT,
            "Content-Length": len(body),
            **(headers or {}),
        }.items():
            self.send_header(*item)
        self.end_headers()
        if self.command == "GET" and not breaks:
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _id_of(path):
    return hashlib.sha1(bytes(path)).hexdigest()


def _listing(folder):
    return [
        {
            "type": "file" if path.is_file() else "directory",
            "path": path.relative_to(folder).as_posix(),
            "size": path.stat().st_size,
            "oid": _id_of(path),
        }
        for path in sorted(folder.rglob("*"))
    ]


@contextlib.contextmanager
def serving(repositories, cache):
    """The hub, in the real one's place for this process. The library's retries do not wait."""
    with Hub(repositories) as hub, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        patch.setattr(constants, "ENDPOINT", hub.url)
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setenv("no_proxy", "127.0.0.1")
        hurried = types.SimpleNamespace(**vars(time) | {"sleep": lambda _: None})
        for module in (file_download, _http):
            patch.setattr(module, "time", hurried)
        _http.close_session()  # which may have been made for a proxy
        try:
            yield hub
        finally:
            _http.close_session()
            hub.shutdown()
