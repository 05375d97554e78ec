"""`metrics.jsonl` and the TensorBoard events of a run."""

import contextlib
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from etils import epath
from tensorboardX.proto import event_pb2, summary_pb2
from tensorboardX.record_writer import RecordWriter

from videotext.engine.workdir.checkpoints import Progress
from videotext.io import files

_METRICS = "metrics.jsonl"
_UPLOAD_SECONDS = 10  # a bucket cannot append, and takes about one write a second for each file


def read_lines(workdir: epath.Path) -> list[dict[str, Any]]:
    """The whole lines of `metrics.jsonl`; a killed run may have left half of one."""
    path, lines = workdir / _METRICS, []
    for text in path.read_bytes().splitlines() if path.exists() else ():
        try:
            lines.append(json.loads(text))
        except ValueError:
            continue
    return lines


class Logs:
    """Goes on from `progress`: what a run logged after its last checkpoint is dropped."""

    def __init__(self, workdir: epath.Path, progress: Progress) -> None:
        kept = [
            line
            for line in read_lines(workdir)
            if line["step"] <= (progress.step if "loss" in line else progress.validated_step)
        ]
        self._workdir = workdir
        self._staging = tempfile.TemporaryDirectory() if files.is_remote(workdir) else None
        self._folder = Path(self._staging.name if self._staging else workdir)
        self._uploaded_at = 0.0
        files.write_text(self._folder / _METRICS, "".join(json.dumps(x) + "\n" for x in kept))
        self._events_name = f"tensorboard/events.out.tfevents.{time.time_ns()}"
        (self._folder / "tensorboard").mkdir(exist_ok=True)
        self._events = RecordWriter(str(self._folder / self._events_name))
        self._event(0, file_version="brain.Event:2")
        # TensorBoard hides what an earlier file holds from the step of this event on.
        restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
        self._event(progress.step + 1, session_log=restart)

    def _event(self, step: int, **content: Any) -> None:
        event = event_pb2.Event(wall_time=time.time(), step=step, **content)
        with files.naming(self._folder / self._events_name):
            self._events.write(event.SerializeToString())
            self._events.flush()

    def write(self, step: int, values: dict[str, float]) -> None:
        with files.naming(self._folder / _METRICS), (self._folder / _METRICS).open("a") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")
        scalars = [summary_pb2.Summary.Value(tag=k, simple_value=v) for k, v in values.items()]
        self._event(step, summary=summary_pb2.Summary(value=scalars))
        if time.monotonic() - self._uploaded_at > _UPLOAD_SECONDS:
            self.upload()

    def upload(self) -> None:
        """Brings a workdir in a bucket up to date. A local one always is."""
        for name in (_METRICS, self._events_name) if self._staging else ():
            with files.atomic_writer(self._workdir / name) as file:
                file.write((self._folder / name).read_bytes())
        self._uploaded_at = time.monotonic()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a failed write was reported already
            self._events.close()
        self.upload()
        if self._staging:
            self._staging.cleanup()
