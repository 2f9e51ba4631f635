"""Temperature scaling, searched as in Hashimoto, Kamigaito and Watanabe.

Optuna is imported where it is used, as the base install does not have it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from surespan.backends.base import Logits
from surespan.confidence import log_softmax

TRIALS = 100
LOWEST = 0.001
HIGHEST = 5.0
STEP = 0.001


def word_loss(logits: Logits, tags: NDArray[np.intp], temperature: float) -> float:
    """Return the mean cross-entropy of logits `[words, tags]` against gold tags `[words]`."""
    return float(-log_softmax(logits, temperature)[np.arange(len(tags)), tags].mean())


def solve_temperature(logits: Logits, tags: NDArray[np.intp]) -> float:
    """Find the temperature with SciPy, in a tenth of Optuna's steps, for cross-validation."""
    found = optimize.minimize_scalar(
        lambda t: word_loss(logits, tags, t), bounds=(LOWEST, HIGHEST), options={"xatol": 5 * STEP}
    )
    return float(found.x)


def tune_temperature(logits: Logits, tags: NDArray[np.intp], *, seed: int = 0) -> float:
    """Find the temperature with the least loss. The first trial is 1, so none worse can win.

    Args:
        logits: The model's, `[words, tags]`.
        tags: The gold tag ids, `[words]`.
        seed: Of Optuna's sampler.
    """
    import optuna

    def objective(trial: optuna.Trial) -> float:
        return word_loss(logits, tags, trial.suggest_float("t", LOWEST, HIGHEST, step=STEP))

    with quiet_optuna():
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.enqueue_trial({"t": 1.0})
        study.optimize(objective, n_trials=TRIALS)
    return round(float(study.best_params["t"]), 3)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Hide the line that Optuna logs for each trial."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
