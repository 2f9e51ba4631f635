"""A study file: a training recipe, with the methods, seeds and test sets to compare on."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from surespan.config import Config, validated
from surespan.errors import InputError
from surespan.eval.study.results import Confidence
from surespan.pipelines.compare.measuring import TestSet
from surespan.records import Record
from surespan.training.config import TrainConfig, overridden
from surespan.training.tuning.search import Search, with_values

# Methods are paired by seed on the same data, and stored work is reused on any hardware.
_SHARED = ("train", "dev", "out", "seed", "device", "mixed_precision")


def _seed_list(value: Any) -> Any:
    """Read `seeds: 3` as the seeds 0, 1 and 2."""
    if type(value) is int:
        return list(range(value))
    return value


def _test_section(value: Any) -> Any:
    """Read a test set that is only a path."""
    if isinstance(value, str):
        return {"data": value}
    return value


class _Study(Record):
    """The keys of a study file that are not those of a training recipe."""

    seeds: Annotated[list[NonNegativeInt], BeforeValidator(_seed_list)] = Field(
        default=[0, 1, 2], min_length=2
    )
    tests: dict[str, Annotated[TestSet, BeforeValidator(_test_section)]] = Field(min_length=1)
    methods: dict[str, dict[str, Any] | None] = Field(min_length=2)
    baseline: str | None = None
    perplexity: bool | str = False
    keep_runs: bool = False
    tune: dict[str, Any] | None = None


class _MethodKeys(Record):
    """The keys of a method that are not those of a training recipe."""

    confidence: Confidence = "none"
    like: str | None = None
    tune: dict[str, Any] | None = None


@dataclass(frozen=True)
class StudyMethod:
    """A method of a study. `changes` apply to the recipe, or to the tuned method `like`."""

    changes: dict[str, Any]
    like: str | None
    search: Search | None
    confidence: Confidence

    def config(self, recipe: Mapping[str, Any], earlier: Mapping[str, TrainConfig]) -> TrainConfig:
        """Return this method's training settings.

        Args:
            recipe: The settings that the study's methods share.
            earlier: The settings of the methods above this one, by name.
        """
        if self.like:
            return with_values(earlier[self.like], self.changes)
        return overridden(recipe, self.changes)


@dataclass(frozen=True)
class Plan:
    """A study file, read and checked. `recipe` has the training settings that methods share."""

    recipe: dict[str, Any]
    seeds: list[int]
    tests: dict[str, TestSet]
    methods: dict[str, StudyMethod]
    baseline: str
    perplexity: bool | str
    keep_runs: bool

    @property
    def out(self) -> Path:
        """The study's folder."""
        return self.untuned()[self.baseline].out

    def untuned(self) -> dict[str, TrainConfig]:
        """Return each method's settings before any search, with every one of them checked."""
        configs: dict[str, TrainConfig] = {}
        for name, method in self.methods.items():
            try:
                configs[name] = method.config(self.recipe, configs)
                if configs[name].calibration != "auto":
                    raise InputError("`calibration` has no effect in a study. Set `confidence`.")
                if method.search:
                    method.search.spaces(configs[name])
            except InputError as error:
                raise InputError(f"in the method {name!r}: {error}") from None
        return configs


def read_plan(path: Path, overrides: Mapping[str, Any] | None = None) -> Plan:
    """Read a study file.

    Args:
        path: A YAML file.
        overrides: Settings that replace the file's, such as `seeds` or `tests.news`.
    """
    config = Config(path, overrides)
    study = validated(_Study, config.take(_Study.model_fields), what=f"study settings in {path}")
    values = config.values | config.overrides
    if "seed" in values or len(set(study.seeds)) < len(study.seeds):
        raise InputError(f"{path} sets `seed` or repeats one. Give `seeds`, as 5 or [7, 8, 9].")
    baseline = study.baseline or next(iter(study.methods))
    if baseline not in study.methods:
        raise InputError(f"the baseline {baseline!r} is not one of {', '.join(study.methods)}.")
    methods: dict[str, StudyMethod] = {}
    for name, given in study.methods.items():
        methods[name] = _method(name, given or {}, study.tune, methods)
    _check_recipe(path, values, methods)
    plan = Plan(
        recipe=values,
        seeds=study.seeds,
        tests=study.tests,
        methods=methods,
        baseline=baseline,
        perplexity=study.perplexity,
        keep_runs=study.keep_runs,
    )
    # This checks each method's settings.
    plan.untuned()
    return plan


def _check_recipe(
    path: Path, values: Mapping[str, Any], methods: Mapping[str, StudyMethod]
) -> None:
    for key in values:
        if key not in TrainConfig.model_fields:
            raise InputError(
                f"{path} has {key!r}, which is no setting. A study's are "
                f"{', '.join(_Study.model_fields)}, {', '.join(TrainConfig.model_fields)}."
            )
    needed = ["train", "dev", "out"]
    if not all(method.like or "model" in method.changes for method in methods.values()):
        needed.append("model")
    for key in needed:
        if key not in values:
            raise InputError(f"{path} lacks `{key}`. Add it, or give --set {key}=VALUE.")


def _method(
    name: str,
    section: Mapping[str, Any],
    shared_tune: dict[str, Any] | None,
    earlier: Mapping[str, StudyMethod],
) -> StudyMethod:
    changes = dict(section)
    given = {key: changes.pop(key) for key in _MethodKeys.model_fields if key in changes}
    what = f"settings of the method {name!r}"
    keys = validated(_MethodKeys, given, what=what)
    for key in _SHARED:
        if key in changes:
            raise InputError(f"the method {name!r} sets {key}, which all must share. Remove it.")
    if keys.like is not None and keys.like not in earlier:
        raise InputError(
            f"the method {name!r} is like {keys.like!r}, which is not above it. Name one of "
            f"those that are: {', '.join(earlier) or 'there are none'}."
        )
    search = None
    tune = _tune_section(keys, shared_tune)
    if tune is not None:
        search = validated(Search, tune, what=f"`tune` {what}")
    confidence = keys.confidence
    if keys.like and "confidence" not in given:
        confidence = earlier[keys.like].confidence
    return StudyMethod(changes, keys.like, search, confidence)


def _tune_section(keys: _MethodKeys, shared: dict[str, Any] | None) -> dict[str, Any] | None:
    """Return the settings of a method's search, or None if it has no search."""
    if keys.tune is not None:
        return (shared or {}) | keys.tune
    # `tune: null` turns the search off, and a method that is `like` another takes its values.
    if "tune" in keys.model_fields_set or keys.like:
        return None
    return shared
