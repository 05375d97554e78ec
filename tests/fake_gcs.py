"""As much of Cloud Storage's JSON API as gcsfs, TensorStore and ArrayRecord use, in memory.

The emulators on offer lack generations and their preconditions, which checkpoints rest on.
"""

import base64
import dataclasses
import datetime
import functools
import hashlib
import http.server
import json
import re
import sys
import threading
import time
import urllib.parse
import uuid

import google_crc32c

BUCKET = "bucket"
_ROUTE = re.compile(r"/b/([^/]+)(/o/?)?([^/]*)(?:/(?:moveTo|rewriteTo/b/[^/]+)/o/(.+))?$")


@dataclasses.dataclass(frozen=True)
class Blob:
    name: str
    content: bytes
    generation: int = dataclasses.field(default_factory=lambda: time.time_ns() // 1000)

    @functools.cached_property
    def _checksums(self):
        return {
            "md5Hash": base64.b64encode(hashlib.md5(self.content).digest()).decode(),
            "crc32c": base64.b64encode(google_crc32c.Checksum(self.content).digest()).decode(),
        }

    def metadata(self):
        written = datetime.datetime.fromtimestamp(self.generation / 1e6, datetime.UTC)
        stamp = written.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return {
            "kind": "storage#object",
            "id": f"{BUCKET}/{self.name}/{self.generation}",
            "bucket": BUCKET,
            "name": self.name,
            "size": str(len(self.content)),
            "generation": str(self.generation),
            "metageneration": "1",
            "timeCreated": stamp,
            "updated": stamp,
            **self._checksums,
        }


def _error(status):
    return status, {"error": {"code": status, "message": http.HTTPStatus(status).phrase}}, {}


class Server(http.server.ThreadingHTTPServer):
    """One flat bucket, served on a socket that already listens. `blobs` is what it holds."""

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = "http://{}:{}".format(*listener.getsockname())
        self.blobs, self.lock, self._uploads = {}, threading.Lock(), {}

    def handle_error(self, *request):
        if not isinstance(sys.exception(), ConnectionError):  # as from a client that was killed
            super().handle_error(*request)

    def environment(self):
        """Points every client here, and leaves none a reason to look for credentials."""
        return {
            "STORAGE_EMULATOR_HOST": self.url,
            "FSSPEC_GS": '{"token": "anon"}',
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # it would ask over gRPC
            "TENSORSTORE_GCS_BACKEND": "gcs",  # and so would Orbax
            "TENSORSTORE_GCS_HTTP_URL": self.url,
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "CLOUD_STORAGE_EMULATOR_ENDPOINT": self.url,
            "EPATH_USE_TF": "false",
            "NO_GCE_CHECK": "true",
        }

    def put(self, name, content):
        self.blobs[name] = Blob(name, content)
        return self.blobs[name].metadata()

    def travel(self):
        """Called for each request before `answer`, which takes one request at a time."""

    def answer(self, method, url, headers, body):
        parts = urllib.parse.urlsplit(url)
        query = dict(urllib.parse.parse_qsl(parts.query))
        if parts.path.startswith("/batch/"):
            return self._batch(body)
        found = _ROUTE.search(parts.path)
        if not found or found[1] != BUCKET:
            return _error(404)
        if not found[2]:
            return 200, {"kind": "storage#bucket", "name": BUCKET}, {}
        name = urllib.parse.unquote(found[3]) or query.get("name", "")
        blob = self.blobs.get(name)
        generation = str(blob.generation if blob else 0)
        if method == "GET" and name and not blob:
            return _error(404)
        if query.get("ifGenerationMatch", generation) != generation:
            return _error(412)
        if query.get("ifGenerationNotMatch") == generation:
            return 304, b"", {}
        if parts.path.startswith("/upload/"):
            return self._upload(method, name, query, headers, body)
        if not name:
            return 200, self._list(query), {}
        if not blob or query.get("generation", generation) != generation:
            return _error(404)
        if found[4]:
            copy = self.put(urllib.parse.unquote(found[4]), blob.content)
            if "/moveTo/" in parts.path:
                del self.blobs[name]
                return 200, copy, {}
            return 200, {"done": True, "resource": copy}, {}
        if method == "DELETE":
            del self.blobs[name]
            return 204, b"", {}
        if query.get("alt") == "media":
            return _download(blob, headers.get("Range"))
        return 200, blob.metadata(), {}

    def _list(self, query):
        prefix, items, prefixes = query.get("prefix", ""), [], set()
        for name in sorted(self.blobs):
            within = query.get("startOffset", "") <= name < query.get("endOffset", "\U0010ffff")
            if not (within and name.startswith(prefix)):
                continue
            head, slash, _ = name.removeprefix(prefix).partition("/")
            if slash and query.get("delimiter"):
                prefixes.add(f"{prefix}{head}/")
            else:
                items.append(self.blobs[name].metadata())
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(prefixes)}

    def _upload(self, method, name, query, headers, body):
        if "upload_id" in query:
            if method == "DELETE":
                return 499, b"", {}
            name, content = self._uploads[query["upload_id"]]
            content += body
            if headers["Content-Range"].endswith("/*"):
                return 308, b"", {"Range": f"bytes=0-{len(content) - 1}"}
            return 200, self.put(name, bytes(content)), {}
        if query["uploadType"] == "resumable":
            upload = uuid.uuid4().hex
            self._uploads[upload] = (name or json.loads(body)["name"], bytearray())
            location = f"{self.url}/upload/storage/v1/b/{BUCKET}/o?upload_id={upload}"
            return 200, b"", {"Location": location}
        if query["uploadType"] == "multipart":
            boundary = re.search(r'boundary="?([^";]+)', headers["Content-Type"])[1].encode()
            metadata, body = (
                re.split(rb"\r?\n\r?\n", part, maxsplit=1)[1]
                for part in (b"\n" + body.lstrip()).split(b"\n--" + boundary)[1:3]
            )
            name = json.loads(metadata)["name"]
        return 200, self.put(name, body), {}

    def _batch(self, body):
        parts = []
        for number, url in enumerate(re.findall(r"DELETE (\S+) HTTP", body.decode()), 1):
            status, content, _ = self.answer("DELETE", url, {}, b"")
            parts.append(
                f"--end\r\nContent-Type: application/http\r\nContent-ID: <response-x+{number}>"
                f"\r\n\r\nHTTP/1.1 {status} {http.HTTPStatus(status).phrase}\r\n\r\n"
                f"{json.dumps(content) if content else ''}\r\n"
            )
        kind = {"Content-Type": "multipart/mixed; boundary=end"}
        return 200, "".join([*parts, "--end--\r\n"]).encode(), kind


class DistantServer(Server):
    """Answers after `latency_s`, and with the error that `statuses` yields next, if not None."""

    def __init__(self, listener, latency_s=0.0):
        super().__init__(listener)
        self.latency_s, self.statuses = latency_s, iter(())
        self.requests = self.failures = self.most_at_once = self._at_once = 0

    def travel(self):
        with self.lock:
            self.requests += 1
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        time.sleep(self.latency_s)
        with self.lock:
            self._at_once -= 1

    def answer(self, *request):
        if status := next(self.statuses, None):
            self.failures += 1
            return _error(status)
        return super().answer(*request)


def _download(blob, wanted):
    size = len(blob.content)
    headers = {"x-goog-generation": blob.generation, "x-goog-stored-content-length": size}
    if not wanted:
        return 200, blob.content, headers
    first, last = wanted.removeprefix("bytes=").split("-")
    start = int(first) if first else max(size - int(last), 0)
    end = min(int(last) + 1, size) if first and last else size
    if start >= size:
        return _error(416)
    headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    return 206, memoryview(blob.content)[start:end], headers


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.travel()
        with self.server.lock:
            status, content, headers = self.server.answer(
                self.command, self.path, self.headers, body
            )
        if isinstance(content, dict):
            content, headers = json.dumps(content).encode(), {"Content-Type": "application/json"}
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
