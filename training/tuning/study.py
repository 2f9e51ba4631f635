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

from surespan.artifacts.manifest import Epoch
from surespan.config import differences
from surespan.errors import DivergedError, InputError, whole_message
from surespan.eval.calibration.temperature import quiet_optuna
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
    def __init__(
        self,
        folder: Path,
        search: Search,
        spaces: Mapping[str, Space],
        *,
        identity: Mapping[str, Any],
        seed: int,
    ) -> None:
        """Open a study. `identity` is all else that makes trials comparable, as JSON values."""
        self._search, self._spaces, self._seed = search, spaces, seed
        self._is_grid = search.is_grid(spaces)
        storage = _storage(folder, search.storage)
        name = _name(folder, search)
        searched = {n: s.model_dump() if isinstance(s, Range) else s for n, s in spaces.items()}
        how = search.model_dump(include={"metric", "min_f1", "sampler"})
        identity = {**identity, **how, "search": searched}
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
        pruner = optuna.pruners.MedianPruner(_FIRST_TRIALS, n_warmup_steps=2)
        return optuna.create_study(
            storage=storage,
            study_name=name,
            direction="maximize" if self._search.metric == "f1" else "minimize",
            sampler=sampler,
            pruner=pruner if self._search.prune else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )

    def _done(self) -> int:
        """Count the finished trials. A grid point that two workers both ran counts once."""
        tried = [frozenset(trial.values.items()) for trial in self.trials()]
        return len(set(tried) if self._is_grid else tried)

    def trials(self) -> list[Trial]:
        """List the trials that ended. One whose worker was killed is not among them."""
        ended = self._study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED))
        return [_described(trial) for trial in ended]

    def best(self, first: int | None = None) -> Trial | None:
        """Return the best complete trial, of all that ended or of the `first` so many."""
        ended = self._study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED))[:first]
        complete = [trial for trial in ended if trial.state == TrialState.COMPLETE]
        pick = max if self._search.metric == "f1" else min
        return _described(pick(complete, key=lambda trial: trial.values)) if complete else None

    def run(self, train: Train) -> Iterator[Trial]:
        """Run trials until the study, with whatever other workers add, has its number."""
        while self._done() < self._search.budget(self._spaces):
            ran: list[FrozenTrial] = []
            try:
                with quiet_optuna():
                    self._study.optimize(
                        lambda trial: self._objective(trial, train),
                        n_trials=1,
                        callbacks=[lambda _, trial: ran.append(trial)],  # noqa: B023
                    )
            except _Escape as escape:
                raise escape.args[0] from None
            trial = _described(ran[0])
            scores = f"dev F1 {points(trial.dev_f1)}, ECE {points(trial.dev_ece)}"
            logger.info("Trial %d: %s.", trial.number, trial.stopped or scores)
            yield trial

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
            return epoch.dev_f1 if self._search.metric == "f1" else epoch.dev_ece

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


def _format_values(values: Mapping[str, Value]) -> str:
    return ", ".join(f"{name} {value:.3g}" for name, value in values.items())


@contextmanager
def _recording_stops(trial: optuna.Trial) -> Iterator[None]:
    try:
        yield
    except (optuna.TrialPruned, DivergedError) as stop:
        trial.set_user_attr("stopped", str(stop).rstrip("."))
        raise optuna.TrialPruned from None
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001 (`run` raises it again)
        raise _Escape(error) from None


def _described(trial: FrozenTrial) -> Trial:
    epoch = trial.user_attrs.get("epoch") or dict.fromkeys(Epoch.model_fields)
    return Trial(trial.number, trial.params, **epoch, stopped=trial.user_attrs.get("stopped"))


def started_with(folder: Path, search: Search) -> dict[str, Any] | None:
    """The settings of the search that is stored for `folder`, if there is one."""
    storage = _storage(folder, search.storage)
    try:
        study = optuna.load_study(study_name=_name(folder, search), storage=storage)
    except KeyError:
        return None
    return study.user_attrs.get("identity") if study.trials else None


def _name(folder: Path, search: Search) -> str:
    return folder.resolve().name if search.storage else "surespan"


def _storage(folder: Path, url: str | None) -> optuna.storages.BaseStorage:
    if url is None:
        journal = str(folder / JOURNAL)
        return JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal)))
    try:
        return optuna.storages.RDBStorage(url)
    except Exception as error:  # noqa: BLE001 (each database driver has errors of its own)
        # The URL is not shown, as it may hold a password.
        cause = whole_message(Exception(str(error).replace(url, "...")))
        raise InputError(
            f"cannot open the search's `storage` ({cause}). Give "
            "a database URL such as sqlite:///study.db, and install its driver."
        ) from None
