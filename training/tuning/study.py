"""An Optuna study in storage that outlives its workers, and that several of them may share."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from surespan.artifacts.history import Epoch
from surespan.calibration.temperature import quiet_optuna
from surespan.config import differences
from surespan.errors import DivergedError, InputError, whole_message
from surespan.formatting import points
from surespan.training.tuning.search import Range, Search, Space, Value, grid_values

logger = logging.getLogger(__name__)

JOURNAL = "study.jsonl"
# Trials that are drawn at random and left to finish, before TPE and pruning have enough to go on.
_FIRST_TRIALS = 5

# Trains with a trial's number and values, reports each epoch, and returns the one that it keeps.
Train = Callable[[int, dict[str, Value], Callable[[Epoch], None]], Epoch]


@dataclass(frozen=True)
class Trial:
    """A trial that ended. `stopped` says why it did so early, and `epoch` is then its last."""

    number: int
    values: dict[str, Value]
    epoch: int | None
    dev_f1: float | None
    dev_ece: float | None
    stopped: str | None


class _Escape(BaseException):
    """Carries an error past Optuna, which would record a failure and never try the point again."""


class Study:
    """A search's trials, which this opens or creates.

    Args:
        folder: Holds the journal, or gives the study its name in `search.storage`.
        search: How to search.
        spaces: The values to search, from `Search.spaces`.
        identity: All else that makes trials comparable, as JSON values.
        seed: Decides the order of a grid, and what TPE draws.

    Raises:
        InputError: If the stored trials were run under other settings.
    """

    def __init__(
        self,
        folder: Path,
        search: Search,
        spaces: Mapping[str, Space],
        *,
        identity: Mapping[str, Any],
        seed: int,
    ) -> None:
        self._search = search
        self._spaces = spaces
        self._seed = seed
        self._is_grid = search.is_grid(spaces)
        storage = _storage(folder, search.storage)
        name = _name(folder, search)
        how = search.model_dump(include={"metric", "min_f1", "sampler"})
        identity = {**identity, **how, "search": _as_json(spaces)}
        with quiet_optuna():
            self._study = self._open(storage, name)
            changed = differences(self._study.user_attrs.get("identity", identity), identity)
            if changed and self.trials():
                raise InputError(
                    f"the search in {folder} was started with {changed}, so its trials cannot be "
                    "compared with new ones. Go on as it was started, or choose another `out`."
                )
            if changed:
                optuna.delete_study(study_name=name, storage=storage)
                self._study = self._open(storage, name)
        self._study.set_user_attr("identity", identity)

    def _open(self, storage: optuna.storages.BaseStorage, name: str) -> optuna.Study:
        sampler = None
        if self._is_grid:
            grid = {name: grid_values(space) for name, space in self._spaces.items()}
            sampler = optuna.samplers.GridSampler(grid, self._seed)
            # The order is set by now. Workers must not all pick the same one of the points left.
            sampler.reseed_rng()
        pruner: optuna.pruners.BasePruner = optuna.pruners.NopPruner()
        if self._search.prune:
            pruner = optuna.pruners.MedianPruner(_FIRST_TRIALS, n_warmup_steps=2)
        return optuna.create_study(
            storage=storage,
            study_name=name,
            direction="maximize" if self._search.metric == "f1" else "minimize",
            sampler=sampler,
            pruner=pruner,
            load_if_exists=True,
        )

    def _ended(self) -> list[FrozenTrial]:
        return self._study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED))

    def _count_ended(self) -> int:
        """Count the trials that ended. A grid point that two workers both ran counts once."""
        ended = self._ended()
        if not self._is_grid:
            return len(ended)
        tried = {frozenset(trial.params.items()) for trial in ended}
        return len(tried)

    def trials(self) -> list[Trial]:
        """List the trials that ended. One whose worker was killed is not among them."""
        return [_described(trial) for trial in self._ended()]

    def best(self, first: int | None = None) -> Trial | None:
        """Return the best complete trial, of all that ended or of the `first` so many."""
        complete = [trial for trial in self._ended()[:first] if trial.state == TrialState.COMPLETE]
        if not complete:
            return None
        if self._search.metric == "f1":
            return _described(max(complete, key=lambda trial: trial.values))
        return _described(min(complete, key=lambda trial: trial.values))

    def run(self, train: Train) -> Iterator[Trial]:
        """Run trials until the study, with whatever other workers add, has its number.

        Args:
            train: Runs one trial. If it raises anything but DivergedError, the search stops, and
                a later one tries that point again.

        Yields:
            Each trial that this worker ran, as it ends.
        """
        while self._count_ended() < self._search.budget(self._spaces):
            trial = self._run_trial(train)
            scores = f"dev F1 {points(trial.dev_f1)}, ECE {points(trial.dev_ece)}"
            logger.info("Trial %d: %s.", trial.number, trial.stopped or scores)
            yield trial

    def _run_trial(self, train: Train) -> Trial:
        ran: list[FrozenTrial] = []
        try:
            with quiet_optuna():
                self._study.optimize(
                    lambda trial: self._objective(trial, train),
                    n_trials=1,
                    callbacks=[lambda _, trial: ran.append(trial)],
                )
        except _Escape as escape:
            raise escape.args[0] from None
        return _described(ran[0])

    def _objective(self, trial: optuna.Trial, train: Train) -> float:
        if not self._is_grid:
            # With one seed for the study, each worker and each restart would draw the same values.
            seed = (self._seed * 1_000_003 + trial.number) % 2**32
            self._study.sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=_FIRST_TRIALS
            )
        values = {name: self._suggest(trial, name, space) for name, space in self._spaces.items()}
        logger.info("Trial %d tries %s.", trial.number, _format_values(values))

        def score(epoch: Epoch) -> float | None:
            trial.set_user_attr("epoch", epoch.model_dump())
            if self._search.metric == "f1":
                return epoch.dev_f1
            return epoch.dev_ece

        def report(epoch: Epoch) -> None:
            value = score(epoch)
            if value is not None:
                trial.report(value, epoch.epoch)
                if trial.should_prune():
                    raise optuna.TrialPruned(f"pruned after epoch {epoch.epoch}")

        with _recording_stops(trial):
            kept = train(trial.number, values, report)
            value = score(kept)
            if value is None or kept.dev_f1 < self._search.min_f1:
                raise optuna.TrialPruned(f"dev F1 is only {points(kept.dev_f1)}")
        return value

    def _suggest(self, trial: optuna.Trial, name: str, space: Space) -> Value:
        if isinstance(space, Range) and not self._is_grid:
            return trial.suggest_float(name, space.low, space.high, log=space.log)
        chosen = trial.suggest_categorical(name, grid_values(space))
        assert isinstance(chosen, Value)
        return chosen


def _as_json(spaces: Mapping[str, Space]) -> dict[str, Any]:
    values: dict[str, Any] = dict(spaces)
    for name, space in spaces.items():
        if isinstance(space, Range):
            values[name] = space.model_dump()
    return values


def _format_values(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in values.items())


@contextmanager
def _recording_stops(trial: optuna.Trial) -> Iterator[None]:
    try:
        yield
    except (optuna.TrialPruned, DivergedError) as stop:
        trial.set_user_attr("stopped", str(stop).rstrip("."))
        raise optuna.TrialPruned from None
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 (`_run_trial` raises it again)
        raise _Escape(error) from None


def _described(trial: FrozenTrial) -> Trial:
    epoch = trial.user_attrs.get("epoch") or dict.fromkeys(Epoch.model_fields)
    return Trial(trial.number, trial.params, **epoch, stopped=trial.user_attrs.get("stopped"))


def started_with(folder: Path, search: Search) -> dict[str, Any] | None:
    """Return the settings of the search that is stored for `folder`, if there is one."""
    storage = _storage(folder, search.storage)
    try:
        study = optuna.load_study(study_name=_name(folder, search), storage=storage)
    except KeyError:
        return None
    if not study.trials:
        return None
    return study.user_attrs.get("identity")


def _name(folder: Path, search: Search) -> str:
    """Name the study. A database may hold several, and a journal holds only this one."""
    if search.storage:
        return folder.resolve().name
    return "surespan"


def _storage(folder: Path, url: str | None) -> optuna.storages.BaseStorage:
    if url is None:
        journal = str(folder / JOURNAL)
        return JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
    try:
        return optuna.storages.RDBStorage(url)
    except Exception as error:  # noqa: BLE001 (each database driver raises other errors)
        # The URL is not shown, as it may hold a password.
        cause = whole_message(Exception(str(error).replace(url, "...")))
        raise InputError(
            f"cannot open the search's `storage` ({cause}). Give "
            "a database URL such as sqlite:///study.db, and install its driver."
        ) from None
