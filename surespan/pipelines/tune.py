"""A training recipe and a search to the settings that do best on the dev set."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from surespan.artifacts.folder import check_work_folder
from surespan.artifacts.history import Epoch
from surespan.config import Config, validated
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.io.files import write_text
from surespan.io.outputs import check_output, marked
from surespan.pipelines.save import save_artifact
from surespan.pipelines.train import require_one_process, training_inputs
from surespan.training.config import TrainConfig, overridden
from surespan.training.defaults import with_defaults
from surespan.training.identity import training_identity
from surespan.training.tracking import tracking
from surespan.training.tuning.search import Search, Value, with_values

if TYPE_CHECKING:
    from surespan.training.tuning.study import Study, Trial

BEST = "best.yaml"
TRIALS = "trials.json"
_OUTPUTS = {
    BEST: marked("a search's best recipe", rb"^# The best of \d+ trials?, for `surespan train"),
    TRIALS: marked("a search's list of trials", rb'^\[\s*(\]|\{\s*"number": \d+,\s*"values")'),
}


@dataclass(frozen=True)
class Tuned:
    """A search's result. `config` has the best values, and writes its run inside the search."""

    config: TrainConfig
    best: "Trial"
    trials: list["Trial"]
    # Where `keep_best` leaves the best trial's model.
    best_run: Path


def read_search(recipe: Path, overrides: Mapping[str, Any]) -> tuple[TrainConfig, Search]:
    """Read a training recipe and its `tune` section, which may be absent.

    Args:
        recipe: A YAML file.
        overrides: Settings that replace the file's, such as `lr` or `tune.metric`.
    """
    config = Config(recipe, overrides)
    section = config.take(["tune"]).get("tune") or {}
    training = overridden(config.values, config.overrides)
    return training, validated(Search, section, what="settings under `tune`")


def tune(
    config: TrainConfig,
    search: Search,
    *,
    within_budget: bool = False,
    keep_best: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Tuned:
    """Search in the folder `config.out`, or go on with the search that is there.

    Args:
        config, search: From `read_search`.
        within_budget: Ignore any stored trials beyond the number that `search` allows.
        keep_best: Save the best trial's model, as a run that is not calibrated.
        overwrite: Replace a best.yaml or trials.json that no search wrote.
        progress: Show progress bars.

    Raises:
        InputError: If the stored search has other settings, or no trial ran to its end.
    """
    folder = config.out
    # A search that cannot run is refused before anything is read.
    search.spaces(config)
    require_one_process("tune", "Start it once for each worker.")
    check_work_folder(folder, "a search")
    for name, kind in _OUTPUTS.items():
        check_output(folder / name, kind, overwrite=overwrite)
    start, corpus, dev = training_inputs(config)

    # These need the extra that `training_inputs` asked for.
    from surespan.training.engine.checkpoints import removing_empty_folder
    from surespan.training.trainer import fine_tune
    from surespan.training.tuning.study import Study, started_with

    folder.mkdir(parents=True, exist_ok=True)
    config = with_defaults(config, start, corpus, started=started_with(folder, search))
    spaces = search.spaces(config)

    identity = training_identity(config, start, corpus, dev)
    for name in spaces:
        identity.pop(name, None)
    study = Study(folder, search, spaces, identity=identity, seed=config.seed)
    limit = search.budget(spaces) if within_budget else None

    def train_trial(
        number: int, values: dict[str, Value], report: Callable[[Epoch], None]
    ) -> Epoch:
        out = _trial_folder(folder, number)
        recipe = with_values(config, {**values, "out": out, "checkpoint_minutes": None})
        with removing_empty_folder(out), tracking(recipe, out.name) as tracked:
            trained = fine_tune(start, corpus, dev, recipe, on_epoch=report, progress=progress)
            tracked.model(trained.manifest)
        if keep_best:
            save_artifact(trained, start.location, out, overwrite=True)
        assert trained.manifest.training is not None
        return trained.manifest.training.best

    # The files are written after each trial, so that a search that is stopped leaves them too.
    for _ in study.run(train_trial):
        _write_result(config, study, limit=limit, keep_best=keep_best)
    tuned = _write_result(config, study, limit=limit, keep_best=keep_best)
    if tuned is None:
        raise InputError(
            f"no trial ran to its end; {folder / TRIALS} says why. Search other values or train "
            "for more epochs, with another `out`."
        )
    return tuned


def _trial_folder(folder: Path, number: int) -> Path:
    return folder / f"trial-{number}"


def _write_result(
    config: TrainConfig, study: "Study", *, limit: int | None, keep_best: bool
) -> Tuned | None:
    """Write the list of the first `limit` trials and, once one is complete, the best recipe."""
    folder = config.out
    best = study.best(limit)
    trials = study.trials()[:limit]
    write_text(folder / TRIALS, json.dumps([asdict(trial) for trial in trials], indent=2))
    for trial in trials:
        if keep_best and trial != best:
            shutil.rmtree(_trial_folder(folder, trial.number), ignore_errors=True)
    if best is None:
        return None
    # With `epochs`, no default can change the schedule that was tuned.
    chosen = with_values(config, {"epochs": config.epochs, **best.values, "out": folder / "run"})
    settings = chosen.model_dump(mode="json", exclude_unset=True)
    heading = f"# The best of {counted(len(trials), 'trial')}, for `surespan train --config`.\n"
    recipe = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    write_text(folder / BEST, heading + recipe)
    return Tuned(chosen, best, trials, _trial_folder(folder, best.number))
