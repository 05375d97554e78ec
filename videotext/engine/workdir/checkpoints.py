"""Asynchronous, atomic Orbax checkpoints that load on any devices, and are checked as they do.

In a bucket they pass through a local copy, since Orbax's own client gives up at the first 401 or
403, and takes some refusals for a missing file. So a fault in what Orbax reads is real damage.
"""

import contextlib
import dataclasses
import functools
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath, epy
from jaxtyping import Array

from videotext.engine import cpu, hosts
from videotext.engine.devices import place_weight
from videotext.engine.model_spec import Weights
from videotext.engine.optimizer import TrainState
from videotext.errors import InputError, RunError, listing
from videotext.io import buckets, files

with epy.lazy_imports():  # An export predicts without it.
    import orbax.checkpoint as ocp

_log = logging.getLogger(__name__)
_KEPT = 2  # the newest, and one to fall back on
_RECORD = "record/metadata"
_COMMITTED = "commit_success.txt"  # buckets cannot rename, so Orbax marks the end with this file
_ABSENT = FileNotFoundError | NotADirectoryError | IsADirectoryError
_MALFORMED = ValueError | LookupError | TypeError | AttributeError | AssertionError
# TensorStore tells its faults apart only in words. Error 2 of the system is a missing file.
_PASSING_FAULTS = re.compile(
    "RESOURCE_EXHAUSTED|UNAVAILABLE|DEADLINE_EXCEEDED|PERMISSION_DENIED|UNAUTHENTICATED|ABORTED"
    "|os_error_code='(?!2')"
)


@dataclasses.dataclass(frozen=True)
class Progress:
    """All that a run has to remember beside its state."""

    step: int = 0
    validated_step: int = 0
    best_step: int | None = None
    best_score: float | None = None
    validations_since_best: int = 0
    calibration: dict[str, Any] | None = dataclasses.field(default=None, hash=False)  # best_step's


def _inspect(arrays: Weights) -> tuple[int, bool]:
    """A checksum that does not depend on the sharding, and whether all values are finite."""
    if jax.default_backend() == "cpu" and jax.process_count() == 1:
        return cpu.inspect(arrays.values())
    checksum, finite = _inspect_on_devices(arrays)
    return int(checksum), bool(finite)


@jax.jit
def _inspect_on_devices(arrays: Weights) -> tuple[Array, Array]:
    def bits(x: Array) -> Array:
        return jax.lax.bitcast_convert_type(x.astype(jnp.float32), jnp.uint32).sum()

    checksum = jnp.array([bits(x) for x in arrays.values()]).sum()
    return checksum, jnp.array([jnp.isfinite(x).all() for x in arrays.values()]).all()


def _root(error: BaseException) -> BaseException:
    return error if error.__cause__ is None else _root(error.__cause__)


def _cause(error: BaseException) -> str:
    root = _root(error)
    if code := re.search(r"os_error_code='(\d+)'", str(root)):  # at the end of a long message
        return os.strerror(int(code[1]))
    return (str(root).strip().splitlines() or [type(root).__name__])[0][:300]


def _damage(error: Exception, path: epath.Path) -> str:
    """What is wrong with a checkpoint. It raises for a lack of memory, rights or network."""
    root = _root(error)
    if isinstance(root, _ABSENT | _MALFORMED) and not _PASSING_FAULTS.search(str(root)):
        return f"{path} ({_cause(error)})"
    raise RunError(
        f"{path} could not be read ({_cause(error)}). It was left as it is. Run the same command "
        "again once it can be read."
    ) from error


@functools.cache
def _quiet_late_writes() -> None:
    """Once a save has failed, TensorStore would print a traceback for each unfinished write."""
    usual = sys.unraisablehook

    def hook(raised: Any) -> None:
        if raised.object is not None or str(raised.exc_value) != "Event loop is closed":
            usual(raised)

    sys.unraisablehook = hook


@contextlib.contextmanager
def _on_disk(folder: epath.Path) -> Iterator[epath.Path]:
    if not files.is_remote(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as copy:
        bucket, start = buckets.filesystem(), os.fspath(folder)
        names = [name for name in bucket.files(start) if not name.endswith("/")]
        bucket.get(names, [copy + name.removeprefix(start) for name in names])
        yield epath.Path(copy)


class Checkpoints:
    """A folder with one checkpoint for each kept step."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder = folder
        self._writer: ocp.AsyncCheckpointer | None = None
        self._staging: tempfile.TemporaryDirectory[str] | None = None
        self._newest: int | None = None

    def _children(self) -> list[epath.Path]:
        return list(self._folder.iterdir()) if self._folder.exists() else []

    def steps(self) -> list[int]:
        """The finished checkpoints, newest first."""
        paths = [path for path in self._children() if path.name.isdigit()]
        if files.is_remote(self._folder):
            paths = [path for path in paths if (path / _COMMITTED).exists()]
        return sorted((int(path.name) for path in paths), reverse=True)

    def save(self, state: TrainState, progress: Progress) -> None:
        """Returns once the state is copied; the files are written in the background."""
        if progress.step == self._newest:  # only a validation has happened since
            self.finish()
            if hosts.is_writer():
                record = self._record(progress.step) | {"progress": dataclasses.asdict(progress)}
                files.write_json(self._folder / str(progress.step) / _RECORD, record)
            return
        parts = {name: part for name, part in state._asdict().items() if part}
        counters = parts.pop("counters", {})
        findings = {name: _inspect(part) for name, part in parts.items()}
        if not all(finite for _, finite in findings.values()):
            raise RunError(
                f"The weights are not finite after step {progress.step}, and were not saved. "
                "Lower optimizer.learning_rate, or set optimizer.clip_norm."
            )
        record = {
            "progress": dataclasses.asdict(progress),
            "counters": {name: np.asarray(x).item() for name, x in counters.items()},
            "checksums": {name: checksum for name, (checksum, _) in findings.items()},
        }
        items = {name: ocp.args.StandardSave(part) for name, part in parts.items()}
        self.finish()
        _quiet_late_writes()
        # Several hosts must write straight to the bucket, since Orbax joins their parts there.
        if files.is_remote(self._folder) and jax.process_count() == 1:
            self._staging = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._writer = self._writer or ocp.AsyncCheckpointer(
            ocp.CompositeCheckpointHandler(),
            async_options=ocp.AsyncOptions(post_finalization_callback=self._upload),
        )
        folder = epath.Path(self._staging.name) if self._staging else self._folder
        with self._writing():
            arguments = ocp.args.Composite(record=ocp.args.JsonSave(record), **items)
            self._writer.save(folder / str(progress.step), args=arguments)
        self._newest = progress.step

    def _upload(self) -> None:
        if not self._staging:
            return
        (written,) = Path(self._staging.name).iterdir()
        target = self._folder / written.name.partition(".")[0]  # less Orbax's temporary suffix
        paths = [path for path in written.rglob("*") if path.is_file() and path.name != _COMMITTED]
        names = [f"{target}/{path.relative_to(written)}" for path in paths]
        buckets.filesystem().put(list(map(str, paths)), names)
        (target / _COMMITTED).write_text("Whole.")

    def check(self) -> None:
        """Raises if a save in the background has failed."""
        if self._writer:
            with self._writing():
                self._writer.check_for_errors()

    def finish(self) -> None:
        """Waits for the save in progress. Only then are older checkpoints deleted."""
        if not self._writer:
            return
        with self._writing():
            self._writer.wait_until_finished()
        if self._staging:
            self._staging.cleanup()
        if hosts.is_writer():
            steps = self.steps()
            bests = [self._progress(step).best_step for step in steps[:_KEPT]]
            for step in set(steps[_KEPT:]) - set(bests):
                (self._folder / str(step)).rmtree(missing_ok=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Orbax and TensorStore raise many kinds
            self._writer, remote = None, files.is_remote(self._folder)
            if hosts.is_writer() and not remote:  # to give the room back; resuming does it too
                with contextlib.suppress(OSError):
                    self._remove_unfinished()
            advice = "Check the credentials and the free space," if remote else "Free some space"
            raise RunError(
                f"A checkpoint could not be written to {self._folder} ({_cause(error)}). The "
                f"earlier ones are whole. {advice} and run the same command again."
            ) from error

    def _remove_unfinished(self) -> None:
        finished = {str(step) for step in self.steps()}
        for path in self._children():
            unfinished = path.name.isdigit() or "orbax-checkpoint-tmp" in path.name
            if unfinished and path.name not in finished:
                path.rmtree(missing_ok=True)

    def _record(self, step: int) -> dict[str, Any]:
        return files.read_json(self._folder / str(step) / _RECORD)

    def _progress(self, step: int) -> Progress:
        return Progress(**self._record(step)["progress"])

    def _read(self, step: int, part: str, shapes: dict[str, Any]) -> Weights:
        arrays, failure = {}, None
        try:
            expected = self._record(step)["checksums"][part]
            with _on_disk(self._folder / str(step) / part) as path:
                arguments = ocp.args.StandardRestore(shapes)
                arrays = ocp.StandardCheckpointHandler().restore(path, args=arguments)
        except Exception as error:
            _damage(error, self._folder / str(step))
            failure = error
        if hosts.on_any_host(failure is not None):  # a host reads only its own shards
            raise failure or ValueError("another host could not read its part")
        if _inspect(arrays)[0] != expected:
            raise ValueError(f"the checksum of {part} of step {step} is wrong")
        return arrays

    def best_weights(self, shapes: dict[str, Any]) -> tuple[Weights, int]:
        """The weights that did best on validation, or the newest if none was validated."""
        if not (steps := self.steps()):
            raise InputError(f"{self._folder} has no checkpoint yet. Train first.")
        step = steps[0]
        try:
            best = self._progress(step).best_step
            given_up = best not in steps and (self._folder / f"{best}.corrupt").exists()
            step = step if best is None or given_up else best
            return self._read(step, "weights", shapes), step
        except Exception as error:
            raise InputError(
                f"The best weights cannot be had, since {_damage(error, self._folder / str(step))} "
                f"is corrupt. Restore it from a copy, or rename it to {step}.corrupt to use the "
                "checkpoints that are left."
            ) from error

    def calibration(self, step: int) -> dict[str, Any]:
        """What the task fitted on validation to the weights of `step`, if they were the best."""
        progress = self._progress(step)
        return progress.calibration or {} if progress.best_step == step else {}

    def resume(self, shapes: TrainState) -> tuple[TrainState, Progress] | None:
        """The newest whole state, if there is one. Corrupt newer ones are set aside."""
        resumed, faults = None, dict[int, str]()
        for step in self.steps():
            try:
                resumed, self._newest = (self._state(step, shapes), self._progress(step)), step
                break
            except Exception as error:
                faults[step] = _damage(error, self._folder / str(step))
        if faults and not resumed:
            raise InputError(
                "Every checkpoint is corrupt. Restore the workdir from a copy, or train in a new "
                f"one:\n{listing(faults.values())}"
            )
        hosts.wait_for_all()
        if hosts.is_writer():
            self._remove_unfinished()
            for step, fault in faults.items():
                message = "Falling back to step %d from the corrupt checkpoint %s."
                _log.warning(message, self._newest, fault)
                (self._folder / f"{step}.corrupt").rmtree(missing_ok=True)
                (self._folder / str(step)).rename(self._folder / f"{step}.corrupt")
        hosts.wait_for_all()
        return resumed

    def _state(self, step: int, shapes: TrainState) -> TrainState:
        counters = {name: np.array(x) for name, x in self._record(step)["counters"].items()}
        parts = [self._read(step, name, getattr(shapes, name)) for name in shapes._fields[:3]]
        return TrainState._make([*parts, jax.tree.map(place_weight, counters, shapes.counters)])
