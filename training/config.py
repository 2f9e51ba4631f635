"""Everything that decides a training run. Importing it does not import PyTorch."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from surespan.backends.base import Device
from surespan.confidence import Method
from surespan.config import Config, ShellPath, as_list, validated
from surespan.errors import InputError
from surespan.heads.base import HeadName
from surespan.records import Record
from surespan.training.stored import ADDED_SETTINGS

logger = logging.getLogger(__name__)

BaseLoss = Literal["ce", "bce", "focal", "weighted", "dice"]
Loss = Literal["ce", "bce", "focal", "weighted", "dice", "mom"]
Augmenter = Literal["lwtr", "mr", "sr", "melm", "case"]
Tracker = Literal["tensorboard", "mlflow", "wandb"]

# A run records neither of these groups: the first names a user's files, and the second changes
# no weight.
_PATHS = {"train", "dev", "unlabelled", "model", "out", "wordnet", "melm_model", "melm_filter"}
_OPERATION = {"calibration", "max_f1_loss", "resume", "checkpoint_minutes", "report_to"}
_HARDWARE = {"device", "accumulation", "mixed_precision"}


def _listed(value: Any) -> Any:
    if value in ("none", ["none"]):
        return []
    return as_list(value)


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"the list names {name} twice")
    return names


def _with_shares(value: Any) -> Any:
    """Read `{mr: 3, case: 1}` as the list that "mr=3,case=1" gives."""
    if isinstance(value, Mapping):
        return [f"{name}={share}" for name, share in value.items()]
    return _listed(value)


def _shares(augment: tuple[str, ...]) -> dict[Augmenter, float]:
    shares = {}
    for item in augment:
        name, has_share, written = (part.strip() for part in item.partition("="))
        if name not in get_args(Augmenter):
            raise ValueError(f"{name!r:.40} is not one of {', '.join(get_args(Augmenter))}")
        try:
            share = float(written) if has_share else 1
        except ValueError:
            share = 0
        if not 0 < share < math.inf:
            raise ValueError(f"{item!r:.40} needs a share above 0, as in mr=3,case=1")
        if name in shares:
            raise ValueError(f"the list names {name} twice")
        shares[name] = share
    return cast(dict[Augmenter, float], shares)


def _are_augmenters(augment: tuple[str, ...]) -> tuple[str, ...]:
    _shares(augment)
    return augment


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _without_repeats(names: tuple[Path, ...]) -> tuple[Path, ...]:
    if not names:
        raise ValueError("the list is empty. Name a corpus")
    _distinct(tuple(map(str, names)))
    return names


def _as_written(names: tuple[Path, ...]) -> str | list[str]:
    return str(names[0]) if len(names) == 1 else list(map(str, names))


# The name of a corpus, or a list of them.
Corpora = Annotated[
    tuple[ShellPath, ...],
    BeforeValidator(_one_or_more),
    AfterValidator(_without_repeats),
    PlainSerializer(_as_written),
]


def _in_order(layers: tuple[int, ...] | None) -> tuple[int, ...] | None:
    _distinct(tuple(map(str, layers or ())))
    return tuple(sorted(layers or ())) or None


def _layers(value: Any) -> Any:
    return [value] if isinstance(value, int) else _listed(value)


# The layers that have an exit, counted from 1.
ExitLayers = Annotated[
    tuple[PositiveInt, ...] | None, BeforeValidator(_layers), AfterValidator(_in_order)
]


class AugmentConfig(Record):
    """The keys that decide new examples; the manual describes each."""

    augment: Annotated[
        tuple[str, ...], BeforeValidator(_with_shares), AfterValidator(_are_augmenters)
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

    @property
    def augmenters(self) -> dict[Augmenter, float]:
        """Each augmenter's share of the new examples, relative to the others'."""
        return _shares(self.augment)

    def unused_settings(self) -> dict[str, str]:
        """Return the settings that the chosen methods do not use, and what each one needs."""
        needs = {}
        # Not `augmenters`, as the values may not have been validated.
        named = {item.partition("=")[0].strip() for item in self.augment}
        if not named:
            needs["augment_size"] = "an augmenter"
        if not named - {"melm", "case"}:
            needs["augment_rate"] = "the augmenter lwtr, mr or sr"
        if "sr" not in named:
            needs["wordnet"] = "the augmenter sr"
        if "melm" not in named:
            for name in AugmentConfig.model_fields:
                if name.startswith("melm_"):
                    needs[name] = "the augmenter melm"
        return needs

    @model_validator(mode="after")
    def _has_no_unused_setting(self) -> Self:
        for name, needs in self.unused_settings().items():
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} has no effect without {needs}. Add that, or leave it out")
        return self


class TrainConfig(AugmentConfig):
    """The keys of a training recipe; the manual describes each."""

    train: Corpora
    dev: Corpora | None = None
    unlabelled: ShellPath | None = None
    model: str
    out: ShellPath
    replace_labels: bool = False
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
    lora_rank: int | None = Field(default=None, ge=1, le=1024)
    exits: ExitLayers = None
    max_f1_loss: float | None = Field(default=None, ge=0, le=100)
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
        """The loss on each word: the one under MoM, or else `loss` itself."""
        if self.loss == "mom":
            return self.mom_base
        return self.loss

    def unused_settings(self) -> dict[str, str]:
        needs = super().unused_settings()
        if self.head != "mrc":
            needs |= dict.fromkeys(["descriptions", "mrc_weights"], "the mrc head")
        if not _layers(self.exits):
            needs["max_f1_loss"] = "exits"
        if self.loss != "mom":
            needs |= dict.fromkeys(["mom_base", "mom_lambda"], "the mom loss")
        if self.base_loss != "focal":
            needs |= dict.fromkeys(["focal_gamma", "focal_alpha"], "focal as loss or mom_base")
        if self.base_loss != "dice":
            needs |= dict.fromkeys(["dice_alpha", "dice_gamma"], "dice as loss or mom_base")
        return needs

    def recorded_settings(self) -> dict[str, Any]:
        """Return the settings that a run records, as JSON values. None of them is a path."""
        # What `replace_labels` decides is recorded as the labels that the starting model taught.
        left_out = _PATHS | _OPERATION | {"replace_labels", *self.unused_settings()}
        for name in ADDED_SETTINGS:
            if getattr(self, name) is None:
                left_out.add(name)
        return self.model_dump(mode="json", exclude=left_out)

    def identity(self) -> dict[str, Any]:
        """Return the settings that must stay the same to resume work. The hardware may change."""
        settings = self.recorded_settings()
        for name in _HARDWARE:
            del settings[name]
        return settings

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
    """Return the folder in which the run `out` keeps its checkpoints until it is finished."""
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
    """Make a training config from a recipe's values and the user's changes to them.

    Args:
        values: The recipe's settings.
        overrides: Replace those. One that replaces a method, such as the loss, also drops the
            settings that `values` has for the old method.
    """
    merged = {**values, **overrides}
    missing = [f"--{key}" for key in ("train", "model", "out") if key not in merged]
    if missing:
        raise InputError(f"training needs {', '.join(missing)}, as a flag or in a --config file.")
    newly_unused = _unused_settings(merged) - _unused_settings(values)
    from_recipe = values.keys() - overrides.keys()
    stale = sorted(newly_unused & from_recipe)
    if stale:
        logger.info("The recipe's %s no longer apply.", ", ".join(stale))
    for key in stale:
        del merged[key]
    return validated(TrainConfig, merged, what="training settings")


def _unused_settings(values: Mapping[str, Any]) -> set[str]:
    """Name the settings that these methods do not use. The values are not validated yet."""
    methods = {key: values[key] for key in ("head", "loss", "mom_base", "exits") if key in values}
    augment = _with_shares(values.get("augment"))
    if isinstance(augment, list | tuple):
        methods["augment"] = tuple(map(str, augment))
    return set(TrainConfig.model_construct(**methods).unused_settings())
