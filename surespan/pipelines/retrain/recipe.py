"""A training recipe, with the sections that say how its model is finished, judged and stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from surespan.artifacts.manifest import Precision
from surespan.backends.base import Device
from surespan.backends.onnx.choice import runs_precision
from surespan.confidence import Method
from surespan.config import Config, ShellPath, as_list, validated
from surespan.errors import InputError
from surespan.eval.gates import Gates
from surespan.records import Record
from surespan.training.config import TrainConfig, overridden
from surespan.training.distill.config import DEFAULT_STUDENT, DistillConfig
from surespan.training.tuning.search import Search


class Calibrate(Record):
    """The options of `calibrate`. Without `data`, confidence is fitted on dev."""

    data: ShellPath | None = None
    method: Method = "auto"
    target_precision: float | None = Field(default=None, gt=0, lt=1)
    per_label: bool = False
    target_recall: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="after")
    def _has_a_goal_for_its_labels(self) -> Self:
        if self.per_label and self.target_precision is None:
            raise ValueError("per_label applies to a goal. Add target_precision")
        return self


class Distill(DistillConfig):
    """`distill`'s settings and its options. Without `texts`, the training data is all the text."""

    texts: ShellPath | None = None
    text_field: str = "text"
    student: str = DEFAULT_STUDENT
    max_f1_loss: float | None = Field(default=None, ge=0, le=100)
    teacher_share: float | None = Field(default=None, ge=0, le=1)

    @model_validator(mode="after")
    def _has_one_goal(self) -> Self:
        if None not in (self.max_f1_loss, self.teacher_share):
            raise ValueError("max_f1_loss and teacher_share each choose the rule. Give one")
        return self


class Export(Record):
    """Which graphs a candidate must have."""

    precision: Annotated[tuple[Precision, ...], BeforeValidator(as_list)] | None = None

    @property
    def graphs(self) -> list[str] | None:
        """Return the graphs that must pass, or None for each that does, as `export` has it."""
        if self.precision is None:
            return None
        return sorted({"fp32", *self.precision})


class Serving(Record):
    """The server's settings, which select the graph that both models are judged on."""

    device: Device = "auto"
    precision: Precision | Literal["auto"] = "auto"


class Sections(Record):
    """What a retraining recipe adds to a training one; the manual describes each key."""

    held_out: ShellPath
    drop_overlap: bool = False
    store: str
    gates: Gates
    tune: Search | None = None
    distill: Distill | None = None
    calibrate: Calibrate = Calibrate()
    export: Export = Export()
    serving: Serving = Serving()

    @model_validator(mode="after")
    def _exports_what_is_served(self) -> Self:
        precision = self.serving.precision
        required = self.export.graphs or ["fp32"]
        if precision != "auto" and precision not in required:
            raise ValueError(f"serving.precision is {precision}. Add it to export.precision")
        if not runs_precision(self.serving.device, precision):
            raise ValueError(
                f"device {self.serving.device!r} does not run {precision}. Choose another "
                "serving.device or serving.precision"
            )
        return self


@dataclass(frozen=True)
class Recipe:
    """A retraining recipe. `training.out` is the pipeline's folder."""

    training: TrainConfig
    sections: Sections


def read_pipeline(path: Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Read a retraining recipe.

    Args:
        path: A YAML file.
        overrides: Settings that replace the file's, such as `epochs` or `gates.min_f1`.
    """
    config = Config(path, overrides)
    given = {}
    for key, value in config.take(Sections.model_fields).items():
        # A heading with nothing under it is a section that is absent.
        if value is not None:
            given[key] = value
    training = overridden(config.values, config.overrides)
    missing = [key for key in ("held_out", "store", "gates") if key not in given]
    if missing:
        raise InputError(
            f"{path} lacks {', '.join(missing)}. Retraining needs a corpus to judge on, a model "
            "name and limits, as `held_out: test.jsonl`, `store: ner` and "
            "`gates: {min_f1: 0.8, max_ece: 0.1}`."
        )
    sections = validated(Sections, given, what="retraining settings")
    if "method" not in sections.calibrate.model_fields_set:
        calibrate = sections.calibrate.model_copy(update={"method": training.calibration})
        sections = sections.model_copy(update={"calibrate": calibrate})
    if sections.distill and training.head == "mrc":
        raise InputError(f"{path} has `distill`, which is for a tagger. Remove it, or head: mrc.")
    if sections.tune:
        sections.tune.spaces(training)
    return Recipe(training, sections)
