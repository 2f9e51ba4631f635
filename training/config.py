"""Everything that decides a training run. Importing it does not import PyTorch."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field, ValidationError, field_validator

from surespan.backends.base import Device
from surespan.corpus.lines import read_lines
from surespan.errors import InputError, explain
from surespan.records import Record

Loss = Literal["ce", "mom"]
Augmenter = Literal["none", "mr"]
Head = Literal["tagger"]


class TrainConfig(Record):
    """The keys of a training recipe; docs/training.md describes each."""

    train: Path
    dev: Path
    model: str
    out: Path
    head: Head = "tagger"
    loss: Loss = "ce"
    mom_lambda: float = Field(default=0.5, gt=0, le=1)
    augment: Augmenter = "none"
    augment_rate: float = Field(default=0.5, gt=0, le=1)
    augment_size: float = Field(default=1.5, ge=1, le=100)
    epochs: int = Field(default=5, ge=1)
    patience: int = Field(default=5, ge=1)
    lr: float | None = Field(default=None, gt=0)
    batch_size: int = Field(default=32, ge=1)
    warmup: float = Field(default=0.1, ge=0, lt=1)
    weight_decay: float = Field(default=0.01, ge=0)
    window: int | None = Field(default=None, ge=16)
    seed: int = Field(default=0, ge=0, lt=2**32)
    device: Device = "auto"
    mixed_precision: bool = True

    @field_validator("train", "dev", "out")
    @classmethod
    def _as_a_shell_would_read_it(cls, path: Path) -> Path:
        return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)


def read_config(recipe: Path | None, overrides: Mapping[str, Any]) -> TrainConfig:
    """A YAML recipe's values under `overrides`. An override of None leaves the recipe's value."""
    values = _read_recipe(recipe) if recipe else {}
    values |= {key: value for key, value in overrides.items() if value is not None}
    if missing := [f"--{key}" for key in ("train", "dev", "model", "out") if key not in values]:
        raise InputError(f"training needs {', '.join(missing)}, as a flag or in a --config file.")
    try:
        return TrainConfig.model_validate(values)
    except ValidationError as error:
        raise InputError(
            f"bad training settings: {explain(error)}. "
            f"The settings are {', '.join(TrainConfig.model_fields)}."
        ) from None


def _read_recipe(path: Path) -> dict[str, Any]:
    text = "\n".join(line for _, line in read_lines(path))
    try:
        values = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # ValueError: a bad date.
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{path} does not hold settings. Write one a line, such as `epochs: 3`.")
    return values or {}
