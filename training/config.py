"""Everything that decides a training run. Importing it does not import PyTorch."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from surespan.backends.base import Device
from surespan.confidence import Method
from surespan.config import Config, ShellPath, as_list, validated
from surespan.errors import InputError
from surespan.heads.base import HeadName
from surespan.records import Record

logger = logging.getLogger(__name__)

BaseLoss = Literal["ce", "bce", "focal", "weighted", "dice"]
Loss = Literal["ce", "bce", "focal", "weighted", "dice", "mom"]
Augmenter = Literal["lwtr", "mr", "sr", "melm", "case"]
Tracker = Literal["tensorboard", "mlflow", "wandb"]


def _listed(value: Any) -> Any:
    return [] if value in ("none", ["none"]) else as_list(value)


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"the list names {twice[0]} twice")
    return names


class AugmentConfig(Record):
    """The keys that decide new examples; docs/methods.md describes each."""

    augment: Annotated[
        tuple[Augmenter, ...], BeforeValidator(_listed), AfterValidator(_distinct)
    ] = ()
    augment_rate: float = Field(default=0.5, gt=0, le=1)
    augment_size: float = Field(default=1.5, ge=1, le=100)
    wordnet: ShellPath | None = None
    melm_model: str | None = None
    melm_eta: float = Field(default=0.7, gt=0, le=1)
    melm_mu: float = Field(default=0.5, gt=0, le=1)
    melm_epochs: int = Field(default=5, ge=1)
    melm_lr: float = Field(default=5e-5, gt=0)
    melm_filter: str | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    device: Device = "auto"

    def idle(self) -> dict[str, str]:
        """The settings that have no effect under the chosen methods, and what each one needs."""
        needs = {}
        if not self.augment:
            needs["augment_size"] = "an augmenter"
        if not set(self.augment) - {"melm", "case"}:
            needs["augment_rate"] = "the augmenter lwtr, mr or sr"
        if "sr" not in self.augment:
            needs["wordnet"] = "the augmenter sr"
        if "melm" not in self.augment:
            names = [name for name in AugmentConfig.model_fields if name.startswith("melm_")]
            needs |= dict.fromkeys(names, "the augmenter melm")
        return needs

    @model_validator(mode="after")
    def _has_no_idle_setting(self) -> Self:
        for name, needs in self.idle().items():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} has no effect without {needs}. Add that, or leave it out")
        return self


class TrainConfig(AugmentConfig):
    """The keys of a training recipe; docs/training.md describes each."""

    train: ShellPath
    dev: ShellPath | None = None
    unlabelled: ShellPath | None = None
    model: str
    out: ShellPath
    head: HeadName = "tagger"
    descriptions: dict[str, str] | None = None
    mrc_weights: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1, 1, 1)
    loss: Loss = "ce"
    mom_base: BaseLoss = "ce"
    mom_lambda: float = Field(default=0.75, gt=0, le=1)
    focal_gamma: float = Field(default=1.0, ge=0)
    focal_alpha: float | None = Field(default=None, gt=0, lt=1)
    dice_alpha: float = Field(default=0.01, ge=0)
    dice_gamma: float = Field(default=1.0, gt=0)
    smoothing: float = Field(default=0.0, ge=0, lt=1)
    epochs: int = Field(default=5, ge=1)
    steps_per_epoch: int | None = Field(default=None, ge=1)
    patience: int = Field(default=5, ge=1)
    lr: float | None = Field(default=None, gt=0)
    batch_size: int = Field(default=32, ge=1)
    accumulation: int = Field(default=1, ge=1)
    warmup: float = Field(default=0.1, ge=0, lt=1)
    weight_decay: float = Field(default=0.01, ge=0)
    train_embeddings: bool | None = None
    window: int | None = Field(default=None, ge=16)
    calibration: Method = "auto"
    mixed_precision: bool = True
    resume: bool = False
    checkpoint_minutes: float | None = Field(default=5, ge=0)
    report_to: Annotated[
        tuple[Tracker, ...], BeforeValidator(_listed), AfterValidator(_distinct)
    ] = ()

    @property
    def base_loss(self) -> BaseLoss:
        return self.mom_base if self.loss == "mom" else self.loss

    def idle(self) -> dict[str, str]:
        needs = super().idle()
        if self.head != "mrc":
            needs |= dict.fromkeys(["descriptions", "mrc_weights"], "the mrc head")
        if self.loss != "mom":
            needs |= dict.fromkeys(["mom_base", "mom_lambda"], "the mom loss")
        if self.base_loss != "focal":
            needs |= dict.fromkeys(["focal_gamma", "focal_alpha"], "focal as loss or mom_base")
        if self.base_loss != "dice":
            needs |= dict.fromkeys(["dice_alpha", "dice_gamma"], "dice as loss or mom_base")
        return needs

    def method(self) -> dict[str, Any]:
        """The settings that a run records: none of them is a path or names a user's folder."""
        places = {"train", "dev", "unlabelled", "model", "out"}
        places |= {"wordnet", "melm_model", "melm_filter"}
        running = {"calibration", "resume", "checkpoint_minutes", "report_to"}
        # Work is stored under a hash of these, and format version 1 had neither setting.
        unused = {k for k in ("steps_per_epoch", "train_embeddings") if getattr(self, k) is None}
        return self.model_dump(mode="json", exclude=places | running | unused | set(self.idle()))

    def identity(self) -> dict[str, Any]:
        """The settings that must stay the same for work to be resumed. The hardware may change."""
        hardware = ("device", "accumulation", "mixed_precision")
        return {key: value for key, value in self.method().items() if key not in hardware}

    @model_validator(mode="after")
    def _has_methods_that_combine(self) -> Self:
        if self.head == "tagger" and self.base_loss in ("bce", "dice"):
            raise ValueError(
                f"{self.base_loss} is a loss on yes-or-no answers, and the tagger chooses one of "
                "several tags. Use --head mrc, or ce or focal"
            )
        if self.head == "mrc" and self.base_loss == "weighted":
            raise ValueError(
                "weighted needs each tag's frequency, and the mrc head has no tags. Use mom, or "
                "focal with focal_alpha"
            )
        if self.base_loss == "dice" and self.smoothing:
            raise ValueError(
                "dice measures overlap with the gold answers, and has no target to smooth. "
                "Leave smoothing out, or use bce or focal"
            )
        return self


def working_folder(out: Path) -> Path:
    """Where a run that is not finished keeps its checkpoints."""
    out = out.resolve()
    return out.with_name(f"{out.name}.training")


def read_config(recipe: Path | None, overrides: Mapping[str, Any]) -> TrainConfig:
    """Read a training recipe. Its `tune` section is left to `surespan tune`.

    Args:
        recipe: A YAML file, or None.
        overrides: Settings that replace the file's.
    """
    config = Config(recipe, overrides)
    if config.take(["tune"]).get("tune"):
        logger.info("Training on the recipe's own values; `surespan tune` runs its search.")
    return overridden(config.values, config.overrides)


def overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> TrainConfig:
    """An override that replaces a method also drops the settings that `values` has for it."""
    merged = {**values, **overrides}
    if missing := [f"--{key}" for key in ("train", "model", "out") if key not in merged]:
        raise InputError(f"training needs {', '.join(missing)}, as a flag or in a --config file.")
    stale = (_idle(merged) - _idle(values) - overrides.keys()) & values.keys()
    if stale:
        logger.info("The recipe's %s no longer apply.", ", ".join(sorted(stale)))
    kept = {key: value for key, value in merged.items() if key not in stale}
    return validated(TrainConfig, kept, what="training settings")


def _idle(values: Mapping[str, Any]) -> set[str]:
    methods = {key: values[key] for key in ("head", "loss", "mom_base") if key in values}
    augment = _listed(values.get("augment"))
    names: Any = tuple(map(str, augment)) if isinstance(augment, list | tuple) else ()
    return set(TrainConfig.model_construct(augment=names, **methods).idle())
