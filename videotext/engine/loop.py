"""The training loop of every task."""

import contextlib
import dataclasses
import logging
import math
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import tqdm
from jaxtyping import Array

from videotext.engine import hosts, loader, optimizer, steps
from videotext.engine.devices import Devices, choose_precision
from videotext.engine.model_spec import ModelSpec
from videotext.engine.prediction import Inference, Rows
from videotext.engine.sampling import TrainingPlan
from videotext.engine.task import Examples, Predictor, Task
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.checkpoints import Progress
from videotext.engine.workdir.logs import Logs
from videotext.errors import InputError, Interrupted, RunError
from videotext.settings import MeshSettings, TrainSettings, settings_from

_log = logging.getLogger(__name__)


class Trainer:
    """Builds or resumes the state; `run` trains it to the end."""

    def __init__(self, task: Task, workdir: Workdir) -> None:
        self._task, self._workdir = task, workdir
        self._settings = settings = settings_from(TrainSettings, task.config.train)
        self._devices = devices = Devices(settings_from(MeshSettings, task.config.mesh))
        self._examples = task.examples("train")
        if not len(self._examples):
            raise InputError(f"The train split of {task.config.data.name} is empty.")
        packs = devices.count * settings.accumulation
        self._plan = TrainingPlan(self._examples, settings, task.config.seed, packs)
        precision = choose_precision(settings.precision, devices.first)
        self.spec = ModelSpec(task, devices, precision, settings.remat)
        self.inference = Inference(task, self.spec, devices)
        self._step = steps.make_train_step(task, self.spec, devices, self._plan.steps)
        self._stop = hosts.StopRequest()
        self._logs: Logs | None = None
        self._state, self._progress = self._initial_state()
        if self._progress.step:
            self._note_resuming()

    def _initial_state(self) -> tuple[optimizer.TrainState, Progress]:
        shapes = optimizer.abstract_state(self.spec, self._devices)
        resumed = self._workdir.checkpoints.resume(shapes)
        if resumed is None:
            given = self._task.pretrained_weights()
            weights = self.spec.initial_weights(self._task.config.seed, given)
            return optimizer.first_state(weights, shapes), Progress()
        step = resumed[1].step
        if step > self._plan.steps:
            raise InputError(
                f"{self._workdir.path} is already at step {step}, past the {self._plan.steps} "
                "that the config asks for. Raise train.steps, or choose another --workdir."
            )
        return resumed

    def _note_resuming(self) -> None:
        """Records the settings that the run goes on with, or says why it does not go on."""
        step, needs = self._progress.step, []
        if self._stalled():
            count = self._progress.validations_since_best
            needs.append(f"--config.train.patience above {count} (or 0, for no limit)")
        if step >= self._plan.steps:
            needs.append(f"--config.train.steps above {step}")
        state = f"Resuming from step {step}."
        if needs:
            state = (
                f"The run in {self._workdir.path} ended at step {step}. To train it further, give "
                f"{' and '.join(needs)}. To start afresh, choose another --workdir."
            )
            self._workdir.check_unchanged(self._task, state)
        hosts.wait_for_all()  # every host has read the stored config
        if hosts.is_writer():
            _log.info("%s", state)
            self._workdir.record_changes(self._task, step)

    def run(self) -> None:
        _log.info(
            "%s parameters, %s steps of %d examples, %s on %d x %s.",
            f"{self.spec.parameter_count:,}",
            f"{self._plan.steps:,}",
            self._settings.batch_size,
            self.spec.precision,
            self._devices.count,
            self._devices.first.device_kind,
        )
        if not self._finished():
            if self._plan.steps >= 2 * self._plan.steps_per_epoch:
                self._examples = self._task.precomputed(self._predictor_of)
            self._step.compile(self._examples, self._plan.one_of_each_shape(self._progress.step))
            for split in ("validation", "test"):
                self.inference.compile(self._task.examples(split))
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._stop.listening())
            stack.callback(self._workdir.checkpoints.finish)
            if hosts.is_writer():
                self._logs = Logs(self._workdir.path, self._progress)
                stack.callback(self._logs.close)
            self._validate_and_save()  # a stop may have cut a validation short
            self._train()
        del self._state  # makes room for the best weights
        hosts.wait_for_all()

    def _predictor_of(self, task: Task) -> Predictor:
        return Inference(task, self.spec, self._devices).predictor(self._state.weights)

    def _stalled(self) -> bool:
        return self._progress.validations_since_best >= (self._settings.patience or math.inf)

    def _finished(self) -> bool:
        return self._stalled() or self._progress.step >= self._plan.steps

    def _train(self) -> None:
        start, last = self._progress.step, self._plan.steps
        planned = ((self._plan.batch(s), (self._task.config.seed, s)) for s in range(start, last))
        batches = loader.prefetch(self._examples, planned, self._devices)
        bar = tqdm.tqdm(
            initial=start,
            total=last,
            unit="step",
            disable=not hosts.is_writer() or self._finished(),
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
            smoothing=0.02,
        )
        unchecked: dict[int, dict[str, Array]] = {}
        throughput = Throughput(start)
        with bar, contextlib.closing(batches):  # type: ignore[type-var]
            while not self._finished():
                with throughput.waiting():
                    packs = next(batches)
                step = self._progress.step + 1
                self._state, measured = self._step(self._state, packs)
                self._progress = dataclasses.replace(self._progress, step=step)
                _check_losses(unchecked)  # one step late, so that the devices never idle
                unchecked[step] = measured
                bar.update()
                logs = step % self._settings.log_every == 0 or step == last
                if logs or self._validation_due() or self._save_due():
                    _check_losses(unchecked)
                    if logs:
                        values = {name: float(x) for name, x in measured.items()}
                        self._write(values | throughput.since_last(step, self._settings.batch_size))
                        bar.set_postfix(loss=f"{values['loss']:.4f}", refresh=False)
                    with throughput.paused():
                        self._validate_and_save()
                if hosts.may_agree_at(step) and step < last and self._stop.agreed():
                    _check_losses(unchecked)
                    self._save_and_stop()
        if start < self._progress.step < last:
            _log.info("Stopped early: no new best in %d validations.", self._settings.patience)

    def _validation_due(self) -> bool:
        step, every = self._progress.step, self._settings.eval_every or self._plan.steps_per_epoch
        due = step % every == 0 or step == self._plan.steps
        return due and step > self._progress.validated_step

    def _save_due(self) -> bool:
        return self._progress.step % self._settings.checkpoint_every == 0

    def _validate_and_save(self) -> None:
        self._workdir.checkpoints.check()
        validates = self._validation_due()
        if validates:
            self._validate()
        best = validates and self._progress.best_step == self._progress.step
        if self._progress.step and (best or self._save_due() or self._finished()):
            self._save()

    def _validate(self) -> None:
        progress = self._progress
        changes: dict[str, Any] = {"validated_step": progress.step}
        if len(self._task.examples("validation")):
            evaluation = self._task.evaluate(self._predict_until_stopped, "validation")
            self._write({f"validation/{name}": x for name, x in evaluation.metrics.items()})
            changes["validations_since_best"] = progress.validations_since_best + 1
            if progress.best_score is None or evaluation.score > progress.best_score:
                changes |= {"best_step": progress.step, "best_score": float(evaluation.score)}
                changes |= {"validations_since_best": 0, "calibration": evaluation.calibration}
            _log.info("Step %d: validation score %.4f.", progress.step, evaluation.score)
        self._progress = dataclasses.replace(progress, **changes)

    def _predict_until_stopped(self, examples: Examples) -> Iterator[Rows]:
        for rows in self.inference.predict(self._state.weights, examples):
            if self._stop.agreed():
                self._save_and_stop()
            yield rows

    def _write(self, values: dict[str, float]) -> None:
        if self._logs:
            self._logs.write(self._progress.step, values)

    def _save(self) -> None:
        if self._logs:
            self._logs.upload()
        self._workdir.checkpoints.save(self._state, self._progress)

    def _save_and_stop(self) -> NoReturn:
        self._save()
        message = f"Stopped and saved at step {self._progress.step}. The same command resumes."
        raise Interrupted(message, self._stop.signal or signal.SIGTERM)


def _check_losses(unchecked: dict[int, dict[str, Array]]) -> None:
    for step in list(unchecked):
        loss = float(unchecked.pop(step)["loss"])
        if not math.isfinite(loss):
            raise RunError(
                f"The loss is {loss} at step {step}, so the run stops without saving it. Lower "
                "optimizer.learning_rate, or set train.precision=float32."
            )


class Throughput:
    """Measures examples a second, and the share of the time spent waiting for input."""

    def __init__(self, step: int) -> None:
        self._step, self._started, self._waited = step, time.perf_counter(), 0.0

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Counts the block as time spent waiting for input."""
        started = time.perf_counter()
        yield
        self._waited += time.perf_counter() - started

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the block out of the measured time."""
        started = time.perf_counter()
        yield
        self._started += time.perf_counter() - started

    def since_last(self, step: int, batch_size: int) -> dict[str, float]:
        now = time.perf_counter()
        elapsed = now - self._started
        throughput = {
            "examples_per_second": (step - self._step) * batch_size / elapsed,
            "input_wait": self._waited / elapsed,
        }
        self._step, self._started, self._waited = step, now, 0.0
        return throughput
