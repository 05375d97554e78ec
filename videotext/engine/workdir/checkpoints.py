"""Asynchronous, atomic Orbax checkpoints that load on any devices, and are checked as they do."""

import contextlib
import dataclasses
import logging
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from jaxtyping import Array, PyTree

from videotext.engine import heap, hosts
from videotext.engine.devices import place_weight
from videotext.engine.model_spec import Weights
from videotext.engine.optimizer import TrainState
from videotext.engine.workdir import transfers
from videotext.errors import InputError, RunError, listing
from videotext.io import files

_log = logging.getLogger(__name__)
_REMOVAL_TRIES = 5
_LARGE_STATE = 2**30  # bytes
_KEPT = 2  # the newest, and one to fall back on
_RECORD = "record/metadata"
_COMMITTED = "commit_success.txt"  # buckets cannot rename, so Orbax marks the end with this file
# TensorStore tells its faults apart only in words. Error 2 of the system is a missing file.
_PASSING_FAULTS = re.compile(
    "RESOURCE_EXHAUSTED|UNAVAILABLE|DEADLINE_EXCEEDED|PERMISSION_DENIED|UNAUTHENTICATED|ABORTED"
    "|os_error_code='(?!2')"
)
Restored = TypeVar("Restored")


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
    if not _in_host_memory(arrays):
        checksum, finite = _inspect_on_devices(arrays)
        return int(checksum), bool(finite)
    values = [np.asarray(x, np.float32) for x in arrays.values()]  # XLA would copy them all
    sums = (int(x.view(np.uint32).sum(dtype=np.uint32)) for x in values)
    return sum(sums) % 2**32, all(np.isfinite(x).all() for x in values)


def _in_host_memory(arrays: PyTree) -> bool:
    alone = jax.default_backend() == "cpu" and jax.process_count() == 1
    return alone and all(x.is_fully_replicated for x in jax.tree.leaves(arrays))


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
    return (str(root).strip().splitlines() or [type(root).__name__])[0][:200]


def _raise_unless_corruption(error: Exception, path: epath.Path) -> None:
    """A whole checkpoint must not be given up for a lack of memory, rights or network."""
    if isinstance(error, RunError):
        raise error
    root = _root(error)
    absent = isinstance(root, FileNotFoundError | NotADirectoryError | IsADirectoryError)
    unread = isinstance(root, MemoryError | OSError) and not absent
    if unread or _PASSING_FAULTS.search(str(root)):
        raise RunError(
            f"{path} could not be read ({_cause(error)}). It was left as it is. Run the same "
            "command again once it can be read."
        ) from error


@contextlib.contextmanager
def _on_disk(folder: epath.Path) -> Iterator[epath.Path]:
    if not files.is_remote(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory() as copy:
        transfers.copy_folder(folder, epath.Path(copy))
        yield epath.Path(copy)


class Checkpoints:
    """A folder with one checkpoint for each kept step."""

    def __init__(self, folder: epath.Path) -> None:
        self._folder = folder
        self._writer: ocp.AsyncCheckpointer | None = None
        self._staging: tempfile.TemporaryDirectory[str] | None = None
        self._newest: int | None = None

    def steps(self) -> list[int]:
        """The finished checkpoints, newest first."""
        paths = [path for path in transfers.children(self._folder) if path.name.isdigit()]
        if files.is_remote(self._folder):  # Orbax's own test takes a refused request for a no
            paths = [path for path in paths if transfers.retried((path / _COMMITTED).exists, path)]
        return sorted((int(path.name) for path in paths), reverse=True)

    def save(self, state: TrainState, progress: Progress) -> None:
        """Returns once the state is copied; the files are written in the background.

        On a CPU, a large state is written at once and piece by piece, so it is never held twice.
        """
        if progress.step == self._newest:  # only a validation has happened since
            self.finish()
            if hosts.is_writer():
                record = self._record(progress.step) | {"progress": dataclasses.asdict(progress)}
                path = self._folder / str(progress.step) / _RECORD
                transfers.retried(lambda: files.write_json(path, record), path)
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
        arguments = ocp.args.Composite(record=ocp.args.JsonSave(record), **items)
        sizes = [x.nbytes for x in jax.tree.leaves(parts)]
        in_place = sum(sizes) > _LARGE_STATE and _in_host_memory(parts)
        if in_place:
            heap.give_back()
        limit = {"save_concurrent_gb": 1.1 * max(sizes) / 1e9} if in_place else {}
        self._writing(lambda: self._start_writing(str(progress.step), arguments, limit))
        self._newest = progress.step
        if in_place:
            self.finish()
            heap.give_back()

    def _start_writing(
        self, name: str, arguments: ocp.args.Composite, limit: dict[str, Any]
    ) -> None:
        # Several hosts must write straight to the bucket, since Orbax joins their parts there.
        if files.is_remote(self._folder) and jax.process_count() == 1:
            self._staging = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        if not self._writer:
            handlers = ocp.handlers.DefaultCheckpointHandlerRegistry()
            handlers.add(None, ocp.args.StandardSave, ocp.StandardCheckpointHandler(**limit))
            handlers.add(None, ocp.args.JsonSave, ocp.JsonCheckpointHandler())
            self._writer = ocp.AsyncCheckpointer(
                ocp.CompositeCheckpointHandler(handler_registry=handlers),
                async_options=ocp.AsyncOptions(post_finalization_callback=self._upload),
            )
        folder = epath.Path(self._staging.name) if self._staging else self._folder
        self._writer.save(folder / name, args=arguments)

    def _upload(self) -> None:
        if not self._staging:
            return
        (written,) = epath.Path(self._staging.name).iterdir()
        target = self._folder / written.name.partition(".")[0]  # less Orbax's temporary suffix
        transfers.copy_folder(written, target, leaving=_COMMITTED)
        transfers.retried(lambda: (target / _COMMITTED).write_text("Whole."), target)

    def check(self) -> None:
        """Raises if a save in the background has failed."""
        if self._writer:
            self._writing(self._writer.check_for_errors)

    def finish(self) -> None:
        """Waits for the save in progress. Only then are older checkpoints deleted."""
        if not self._writer:
            return
        self._writing(self._writer.wait_until_finished)
        if self._staging:
            self._staging.cleanup()
        if hosts.is_writer():
            steps = self.steps()
            bests = [self._progress(step).best_step for step in steps[:_KEPT]]
            for step in set(steps[_KEPT:]) - set(bests):
                transfers.remove(self._folder / str(step))

    def _writing(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:  # Orbax and TensorStore raise many kinds
            self._writer = None
            if isinstance(error, RunError):  # the bucket is out of reach; resuming tidies it
                raise
            remote = files.is_remote(self._folder)
            # Writes that have not failed yet may refill the folder. Resuming removes it too.
            for _ in range(_REMOVAL_TRIES if hosts.is_writer() and not remote else 0):
                time.sleep(0.2)
                with contextlib.suppress(OSError):
                    self._remove_unfinished()
            advice = "Check the credentials and the free space," if remote else "Free some space"
            raise RunError(
                f"A checkpoint could not be written to {self._folder} ({_cause(error)}). The "
                f"earlier ones are whole. {advice} and run the same command again."
            ) from error

    def _remove_unfinished(self) -> None:
        finished = {str(step) for step in self.steps()}
        for path in transfers.children(self._folder):
            unfinished = path.name.isdigit() or "orbax-checkpoint-tmp" in path.name
            if unfinished and path.name not in finished:
                transfers.remove(path)

    def _record(self, step: int) -> dict[str, Any]:
        path = self._folder / str(step) / _RECORD
        return transfers.retried(lambda: files.read_json(path), path)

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
            _raise_unless_corruption(error, self._folder / str(step))
            failure = error
        if hosts.on_any_host(failure is not None):  # a host reads only its own shards
            raise failure or ValueError("another host could not read its part")
        if _inspect(arrays)[0] != expected:
            raise ValueError(f"the checksum of {part} of step {step} is wrong")
        return arrays

    def _newest_whole(self, read: Callable[[int], Restored]) -> Restored:
        faults: list[str] = []
        for step in self.steps():
            try:
                restored = read(step)
            except Exception as error:
                _raise_unless_corruption(error, self._folder / str(step))
                faults.append(f"{self._folder / str(step)}: {_cause(error)}")
                continue
            for fault in faults:
                _log.warning("Falling back to step %d from the corrupt checkpoint %s", step, fault)
            return restored
        if not faults:
            raise InputError(f"{self._folder} has no checkpoint yet. Train first.")
        raise InputError(
            "Every checkpoint is corrupt. Restore the workdir from a copy, or train in a new one:\n"
            + listing(faults)
        )

    def best_weights(self, shapes: dict[str, Any]) -> tuple[Weights, int]:
        """The weights that did best on validation, or the newest if none was validated."""

        def read(step: int) -> tuple[Weights, int]:
            best = self._progress(step).best_step
            if best is not None and best != step:
                try:
                    return self._read(best, "weights", shapes), best
                except Exception as error:
                    _raise_unless_corruption(error, self._folder / str(best))
                    message = "The best checkpoint, of step %d, is corrupt (%s). Using step %d."
                    _log.warning(message, best, _cause(error), step)
            return self._read(step, "weights", shapes), step

        return self._newest_whole(read)

    def calibration(self, step: int) -> dict[str, Any]:
        """What the task fitted on validation to the weights of `step`, if they were the best."""
        progress = self._progress(step)
        return progress.calibration or {} if progress.best_step == step else {}

    def resume(self, shapes: TrainState) -> tuple[TrainState, Progress] | None:
        """The newest whole state, if there is one. Corrupt newer ones are set aside."""

        def read(step: int) -> tuple[TrainState, Progress]:
            counters = {name: np.array(x) for name, x in self._record(step)["counters"].items()}
            parts = [self._read(step, name, getattr(shapes, name)) for name in shapes._fields[:3]]
            placed = jax.tree.map(place_weight, counters, shapes.counters)
            return TrainState(*parts, placed), self._progress(step)  # type: ignore[call-arg]

        resumed = self._newest_whole(read) if self.steps() else None
        self._newest = resumed[1].step if resumed else None
        hosts.wait_for_all()
        if hosts.is_writer():
            self._remove_unfinished()
            for step in self.steps():
                if step > (self._newest or 0):
                    self._set_aside(step)
        hosts.wait_for_all()
        return resumed

    def _set_aside(self, step: int) -> None:
        path, aside = self._folder / str(step), self._folder / f"{step}.corrupt"
        transfers.remove(aside)
        if files.is_remote(path):
            transfers.copy_folder(path, aside)
            transfers.remove(path)
        else:
            path.rename(aside)
