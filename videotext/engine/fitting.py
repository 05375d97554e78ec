"""Takes the `Trainer`'s place for a task that fits its weights at once, with no steps."""

from videotext.engine import hosts
from videotext.engine.devices import Devices, choose_precision, place_weight
from videotext.engine.model_spec import ModelSpec
from videotext.engine.optimizer import TrainState
from videotext.engine.prediction import Inference
from videotext.engine.task import Task
from videotext.engine.workdir import Workdir
from videotext.engine.workdir.checkpoints import Progress


class Fitter:
    def __init__(self, task: Task, workdir: Workdir) -> None:
        self._task, self._workdir, devices = task, workdir, Devices()
        precision = choose_precision(task.config.train.precision, devices.first)
        self.spec = ModelSpec(task, devices, precision)
        self.inference = Inference(task, self.spec, devices)

    def run(self) -> None:
        task, checkpoints = self._task, self._workdir.checkpoints
        if hosts.on_any_host(bool(checkpoints.steps())):
            why = f"The run in {self._workdir.path} is finished. Choose another --workdir."
            self._workdir.check_unchanged(task, why)
            return
        weights = self.spec.initial_weights(task.config.seed, task.pretrained_weights())
        fitted, calibration = task.fit(self.inference.predictor(weights))
        weights |= {name: place_weight(x, self.spec.shapes[name]) for name, x in fitted.items()}
        progress = Progress(best_step=0, calibration=calibration)
        checkpoints.save(TrainState(weights, {}, {}, {}), progress)
        checkpoints.finish()
        hosts.wait_for_all()
