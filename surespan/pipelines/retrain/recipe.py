"""A training recipe, with the sections that say how its model is finished, judged and stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from surespan.artifacts.manifest import Precision
from surespan.backends.base import Device
from surespan.confidence import Method
from surespan.config import ShellPath, as_list, read_recipe, validated
from surespan.errors import InputError
from surespan.records import Record
from surespan.training.config import TrainConfig, overridden
from surespan.training.tuning.search import Search


def _is_a_fraction(value: float) -> float:
    if not -1 <= value <= 1:
        raise ValueError("a gate is a fraction, so write 0.85 for 85 points")
    return value


# A negative change asks for a gain.
Change = Annotated[float, AfterValidator(_is_a_fraction)]
Level = Annotated[float, Field(ge=0), AfterValidator(_is_a_fraction)]


class Calibrate(Record):
    data: ShellPath | None = None
    method: Method = "auto"
    target_precision: float | None = Field(default=None, gt=0, lt=1)
    per_label: bool = False

    @model_validator(mode="after")
    def _has_a_goal_for_its_labels(self) -> Self:
        if self.per_label and self.target_precision is None:
            raise ValueError("per_label applies to a goal. Add target_precision")
        return self


class Export(Record):
    # Not "each that passes", as the served graph would then come and go from one run to the next.
    precision: Annotated[tuple[Precision, ...], BeforeValidator(as_list)] = ("fp32",)

    @property
    def graphs(self) -> list[str]:
        return sorted({"fp32", *self.precision})


class Serving(Record):
    device: Device = "auto"
    precision: Precision | Literal["auto"] = "auto"


class Gates(Record):
    # These two have no default: they are all that judges a first model.
    min_f1: Level
    max_ece: Level
    min_precision: Level | None = None
    min_recall: Level | None = None
    max_f1_drop: Change = 0
    max_ece_rise: Change = 0.01
    max_label_f1_drop: Change | None = None
    confident: bool = False
    retired_labels: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()


class Sections(Record):
    """What a retraining recipe adds to a training one; docs/pipelines.md describes each key."""

    held_out: ShellPath
    drop_overlap: bool = False
    store: str
    gates: Gates
    tune: Search | None = None
    calibrate: Calibrate = Calibrate()
    export: Export = Export()
    serving: Serving = Serving()

    @model_validator(mode="after")
    def _exports_what_is_served(self) -> Self:
        precision = self.serving.precision
        if precision not in ("auto", *self.export.graphs):
            raise ValueError(f"serving.precision is {precision}. Add it to export.precision")
        if (self.serving.device, precision) == ("cuda", "int8"):
            raise ValueError("int8 is for CPUs. Choose another serving.device or serving.precision")
        return self


@dataclass(frozen=True)
class Recipe:
    """`training.out` is the pipeline's folder."""

    training: TrainConfig
    sections: Sections


def read_pipeline(path: Path, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """An override's key may reach into a section, as `gates.min_f1`."""
    values = read_recipe(path)
    own = {key: values.pop(key) for key in Sections.model_fields if key in values}
    for_training = {}
    for key, value in (overrides or {}).items():
        section, _, inner = key.partition(".")
        if section not in Sections.model_fields:
            for_training[key] = value
        elif not inner:
            own[key] = value
        elif isinstance(old := own.get(section) or {}, dict):
            own[section] = {**old, inner: value}
        else:
            raise InputError(f"--set has {key}, but {section} is not a section. Set {section}.")
    training = overridden(values, for_training)
    # A heading with nothing under it is a section that is absent.
    own = {key: value for key, value in own.items() if value is not None}
    if missing := [key for key in ("held_out", "store", "gates") if key not in own]:
        raise InputError(
            f"{path} lacks {', '.join(missing)}. Retraining needs a corpus to judge on, a model "
            "name and limits, as `held_out: test.jsonl`, `store: ner` and "
            "`gates: {min_f1: 0.8, max_ece: 0.1}`."
        )
    sections = validated(Sections, own, what="retraining settings")
    if sections.tune:
        sections.tune.spaces(training)
    return Recipe(training, sections)
