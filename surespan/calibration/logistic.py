"""Ridge logistic regression with an offset, which scikit-learn's does not take."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special


def fit_logistic(
    design: NDArray[np.float64],
    correct: NDArray[np.bool_],
    *,
    offset: NDArray[np.float64],
    importance: NDArray[np.float64],
    ridge: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return the weights `[features]` with the least penalised log loss.

    Args:
        design: The features, `[rows, features]`.
        correct: The outcomes, `[rows]`.
        offset: The log odds that the features add to, `[rows]`.
        importance: How much each row counts, `[rows]`.
        ridge: The penalty on the square of each weight, `[features]`.
    """

    def loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = offset + design @ weights
        loss = importance @ (np.logaddexp(0, odds) - correct * odds) + ridge @ weights**2 / 2
        errors = importance * (special.expit(odds) - correct)
        return float(loss), design.T @ errors + ridge * weights

    def hessian(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        chance = special.expit(offset + design @ weights)
        variance = importance * chance * (1 - chance)
        return np.asarray((design.T * variance) @ design + np.diag(ridge))

    start = np.zeros(len(ridge))
    found = optimize.minimize(
        loss_and_gradient, start, jac=True, hess=hessian, method="trust-exact"
    )
    return np.asarray(found.x)
