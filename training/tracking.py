"""The record of a training or a retraining in MLflow, which is no dependency of ours."""

import importlib
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from surespan.artifacts.history import Check
from surespan.artifacts.manifest import Manifest
from surespan.errors import InputError, first_line
from surespan.eval.metrics import METRICS
from surespan.records import Fingerprint
from surespan.training.config import TrainConfig

# MLflow refuses other characters in a name, and cuts longer ones.
_UNFIT = re.compile(r"[^\w\- .]|\.(?=\.)")
_LONGEST_NAME = 200


class Tracked:
    """The run that is being recorded. Without MLflow, no method does anything."""

    def __init__(self, mlflow: ModuleType | None = None) -> None:
        self._mlflow = mlflow
        self._params: set[str] = set()
        self.status = "FINISHED"

    def params(self, values: Mapping[str, Any], prefix: str = "") -> None:
        """Log settings, and those of a section as `section.key`. The first value of each stays."""
        for key, value in values.items():
            name = _name(f"{prefix}{key}")
            if isinstance(value, Mapping):
                self.params(value, f"{name}.")
            elif self._mlflow and value is not None and name not in self._params:
                self._params.add(name)
                self._mlflow.log_param(name, value if isinstance(value, str) else json.dumps(value))

    def metrics(self, values: Mapping[str, float | None], step: int | None = None) -> None:
        """Log figures, without those that could not be measured."""
        measured = {}
        for name, value in values.items():
            if value is not None and math.isfinite(value):
                measured[_name(name)] = value
        if self._mlflow:
            self._mlflow.log_metrics(measured, step=step)

    def tags(self, values: Mapping[str, object]) -> None:
        if self._mlflow:
            self._mlflow.set_tags({_name(name): str(value) for name, value in values.items()})

    def file(self, path: Path) -> None:
        if self._mlflow:
            self._mlflow.log_artifact(str(path))

    def data(self, by_role: Mapping[str, Fingerprint]) -> None:
        """Log each corpus's fingerprint, as `data.train.sha256` and so on."""
        self.params({role: found.model_dump() for role, found in by_role.items()}, "data.")

    def model(self, manifest: Manifest) -> None:
        """Log the settings that a model was trained with, its data, and its figures on dev."""
        training = manifest.training
        assert training is not None
        self.params(training.config)
        self.data(manifest.data)
        self.tags({"labels": ", ".join(manifest.labels), "weights": manifest.weights_sha256})
        self.metrics(
            {
                "dev_f1": training.best.dev_f1,
                "dev_ece_uncalibrated": training.best.dev_ece,
                "agreement": training.agreement,
                **{f"dev_f1.{label}": f1 for label, f1 in training.new_label_f1.items()},
            }
        )

    def scores(self, prefix: str, scores: Mapping[str, Any]) -> None:
        """Log F1, ECE and the other metrics, and each label's F1 if `scores` has `labels`."""
        self.metrics({f"{prefix}_{name}": scores[name] for name in METRICS})
        by_label = scores.get("labels", {})
        self.metrics({f"{prefix}_f1.{label}": own["f1"] for label, own in by_label.items()})

    def checks(self, prefix: str, checks: Mapping[str, Check]) -> None:
        """Log the value of each check as a metric, and its verdict and limit as a tag."""
        self.metrics({f"{prefix}.{name}": check.value for name, check in checks.items()})
        verdicts = {}
        for name, check in checks.items():
            _, limit, verdict = check.cells()
            verdicts[f"{prefix}.{name}"] = f"{verdict} ({limit})"
        self.tags(verdicts)


@contextmanager
def tracking(config: TrainConfig, name: str) -> Iterator[Tracked]:
    """Record a block as one run, inside any that is open, if the recipe reports to MLflow.

    Args:
        config: The recipe. What it sets is logged at once, so that a failed run has it too.
        name: The run's name.
    """
    # The processes have not been joined yet, so only the launcher knows which is the main one.
    if "mlflow" not in config.report_to or os.environ.get("RANK", "0") != "0":
        yield Tracked()
        return
    mlflow = _mlflow()
    try:
        mlflow.start_run(run_name=name, nested=mlflow.active_run() is not None)
    except mlflow.MlflowException as error:
        raise InputError(
            f"MLflow cannot start a run ({first_line(error)}). Check MLFLOW_TRACKING_URI, or "
            "leave mlflow out of report_to."
        ) from error
    tracked = Tracked(mlflow)
    try:
        tracked.params(config.model_dump(mode="json", exclude_unset=True))
        yield tracked
    except BaseException as error:
        tracked.status = "FAILED" if isinstance(error, Exception) else "KILLED"
        raise
    finally:
        mlflow.end_run(tracked.status)


def open_run(config: TrainConfig) -> Tracked:
    """Return the run that `tracking` has open in this process, to log a curve to."""
    if "mlflow" in config.report_to and _mlflow().active_run():
        return Tracked(_mlflow())
    return Tracked()


def _mlflow() -> ModuleType:
    # It would report its use to its makers.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    return importlib.import_module("mlflow")


def _name(name: str) -> str:
    return _UNFIT.sub("_", name)[:_LONGEST_NAME]
