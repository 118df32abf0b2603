"""The error of each forecast by itself, for selection that looks at one case at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from .._core.arrays import Floats, Ints
from ..series.metrics import Metric, error_function
from ..series.rows import Rows

EVERY_CASE = slice(None)
CaseErrors = Callable[[Floats, Ints | slice], Floats]


def case_error_function(metric: Metric, rows: Rows) -> CaseErrors:
    """Make the function that scores forecasts case by case.

    A case's error is its term of the metric, so their mean is the metric. "rmse" gives squared
    errors, and "worst_ape" percent errors. A user's function is called with one case at a time.

    :param metric: The name of an error in `metrics`, or a function of (actual, predicted).
    :param rows: The cases.
    :returns: A function of forecasts, one line for each model, and the positions of their cases.
        It may overwrite the forecasts. One that is not finite has an error that is not finite.
    """
    target = rows.target
    power, unit = (2 if metric in ("nmse", "mse", "rmse") else 1), 1.0
    if miss := float(np.ptp(target)):
        error_of = error_function(metric, rows)
        unit = error_of(target + miss) / miss**power if metric in ("nmse", "mase") else 1.0

    def errors(forecasts: Floats, cases: Ints | slice) -> Floats:
        actual = target[cases]
        with np.errstate(all="ignore"):
            if callable(metric):
                return _one_by_one(metric, actual, forecasts)
            if metric == "direction":
                last = rows.last[cases]
                wrong = np.sign(forecasts - last) != np.sign(actual - last)
                return np.where(np.isfinite(forecasts), wrong, np.inf)
            if metric == "smape":
                sizes = np.abs(actual) + np.abs(forecasts)
                return 2 * np.abs(forecasts - actual) / np.where(sizes > 0, sizes, 1)
            misses = np.subtract(forecasts, actual, out=forecasts)
            (np.square if power == 2 else np.abs)(misses, out=misses)
            misses *= 1 / np.abs(actual) if metric in ("mape", "worst_ape") else unit
            return misses

    return errors


def as_fitness(errors: Floats, weights: Sequence[float]) -> Floats:
    """Lines of errors on every case, as the values of a fitness with a weight for each case."""
    if len(weights) != errors.shape[1]:
        raise ValueError(
            f"a fitness with {len(weights)} weights needs as many objectives=[...] from "
            f"formula_toolbox; for a value on each case it needs {errors.shape[1]} weights"
        )
    if max(weights) >= 0:
        raise ValueError("errors on cases are minimised, so need negative weights")
    # DEAP's automatic epsilon is NaN where most errors are infinite, and then keeps nobody.
    errors[~(errors < 1e300).all(axis=1)] = 1e301
    return errors


def _one_by_one(
    metric: Callable[[Floats, Floats], float], actual: Floats, forecasts: Floats
) -> Floats:
    errors, finite = np.full(forecasts.shape, np.inf), np.isfinite(forecasts)
    alone = np.broadcast_to(actual, forecasts.shape)[finite][:, None], forecasts[finite][:, None]
    errors[finite] = [*map(metric, *alone)]
    if finite.any() and not np.isfinite(errors).any():
        raise ValueError("the metric has no finite value on a single case, so it cannot rank cases")
    return errors
