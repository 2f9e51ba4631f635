"""What `surespan tune` searches, and how. Importing it imports neither PyTorch nor Optuna."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from surespan.config import as_list
from surespan.errors import InputError
from surespan.records import Record
from surespan.training.config import TrainConfig, overridden

Value = int | float


class Range(Record):
    """Any number from `low` to `high`. A grid takes `points` of them, evenly spaced."""

    low: float
    high: float
    log: bool = False
    points: int = Field(default=5, ge=2)

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError("low must be less than high, and above 0 on a log scale")
        return self


Space = Range | list[Value]
_SPACE: TypeAdapter[Space | None] = TypeAdapter(Space | None)

_RATES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
DEFAULT_SPACES: dict[str, Space] = {
    "lr": Range(low=1e-5, high=6e-4, log=True),
    "mom_lambda": Range(low=0.05, high=1),
    "focal_gamma": Range(low=0, high=5, points=6),
    "focal_alpha": Range(low=0.25, high=0.75, points=3),
    "smoothing": [0.01, 0.05, 0.1, 0.2, 0.3],
    "augment_rate": _RATES,
    "melm_eta": [0.3, 0.5, 0.7],
    "melm_mu": [0.3, 0.5, 0.7],
}
_TRIALS = 20
_WHOLE_NUMBERS = {
    "epochs",
    "patience",
    "steps_per_epoch",
    "batch_size",
    "window",
    "melm_epochs",
    "lora_rank",
}
_NOT_METHODS = {
    "seed",
    "accumulation",
    "checkpoint_minutes",
    "resume",
    "mixed_precision",
    "replace_labels",
}


def _spaces_by_name(value: Any) -> Any:
    """Read a list of names as a mapping without values, and explain values that are no space."""
    value = as_list(value)
    if isinstance(value, list):
        return dict.fromkeys(map(str, value))
    if not isinstance(value, dict):
        return value
    for name, space in value.items():
        try:
            _SPACE.validate_python(space)
        except ValidationError:
            raise ValueError(
                f"the values of {name} must be a list of numbers, or a range such as "
                "{low: 1e-5, high: 1e-4, log: true} with low below high"
            ) from None
    return value


class Search(Record):
    """The `tune` section of a recipe; the manual describes each key."""

    search: Annotated[dict[str, Space | None], BeforeValidator(_spaces_by_name)] | None = None
    fixed: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    metric: Literal["f1", "ece"] = "f1"
    min_f1: float = Field(default=0, ge=0, le=1)
    sampler: Literal["tpe", "grid"] = "tpe"
    trials: int | None = Field(default=None, ge=1)
    prune: bool = True
    storage: str | None = None

    def spaces(self, config: TrainConfig) -> dict[str, Space]:
        """Return the values to search, by setting.

        Args:
            config: The recipe. By default its rate and its methods' parameters are searched.

        Raises:
            InputError: If the recipe could not take one of the values.
        """
        unknown = sorted(set(self.fixed) - set(DEFAULT_SPACES))
        if unknown:
            raise InputError(
                f"`fixed` has {unknown[0]!r}. Choose from {', '.join(DEFAULT_SPACES)}."
            )
        named = self.search or self._default_search(config)
        if not named:
            raise InputError("the recipe leaves nothing to search. Name settings under `search`.")
        return {name: _checked_space(config, name, given) for name, given in named.items()}

    def is_grid(self, spaces: Mapping[str, Space]) -> bool:
        """Tell whether to search a grid: when asked, or when the trials cover all listed values."""
        if self.sampler == "grid":
            return True
        if any(isinstance(space, Range) for space in spaces.values()):
            return False
        return _grid_size(spaces) <= (self.trials or _TRIALS)

    def budget(self, spaces: Mapping[str, Space]) -> int:
        """Return the number of trials to finish."""
        if not self.is_grid(spaces):
            return self.trials or _TRIALS
        points = _grid_size(spaces)
        return min(self.trials or points, points)

    def _default_search(self, config: TrainConfig) -> dict[str, Space | None]:
        left_out = set(self.fixed) | set(config.unused_settings())
        if not config.smoothing:
            left_out.add("smoothing")
        return {name: space for name, space in DEFAULT_SPACES.items() if name not in left_out}


def _checked_space(config: TrainConfig, name: str, space: Space | None) -> Space:
    """Return a setting's space, or its default one, once the recipe has taken each grid value."""
    if name not in TrainConfig.model_fields or name in _NOT_METHODS:
        raise InputError(
            f"cannot search {name!r}, which is no setting of a method. Name one such as "
            f"{', '.join(DEFAULT_SPACES)}."
        )
    if space is None:
        space = DEFAULT_SPACES.get(name)
    if not space:
        raise InputError(
            f"the search has no values for {name}. Give a list, or `{{low: 1, high: 2}}`."
        )
    if isinstance(space, Range) and name in _WHOLE_NUMBERS:
        raise InputError(f"{name} takes whole numbers. Give a list of them, not a range.")
    for value in grid_values(space):
        with_values(config, {name: value})
    return space


def _grid_size(spaces: Mapping[str, Space]) -> int:
    return math.prod(len(grid_values(space)) for space in spaces.values())


def grid_values(space: Space) -> list[Value]:
    """List the distinct values that a grid takes from a space."""
    if not isinstance(space, Range):
        return list(dict.fromkeys(space))
    if space.log:
        values = np.geomspace(space.low, space.high, space.points)
    else:
        values = np.linspace(space.low, space.high, space.points)
    return [float(f"{value:.6g}") for value in values]


def with_values(config: TrainConfig, values: Mapping[str, Any]) -> TrainConfig:
    """Return the recipe with these settings changed, checked as `overridden` does."""
    return overridden(config.model_dump(exclude_unset=True), values)
