"""Ways to weigh the members of an average. Each gives weights that sum to one."""

import numpy as np

from .._core.arrays import Floats


def inverse_error(errors: Floats) -> Floats:
    """Novobilski & Kamangar's equations 2 to 4. Members with no error share all the weight."""
    if (errors < 0).any():
        raise ValueError("inverse-error weights need a metric that is never negative")
    least = errors.min()
    if least == np.inf:
        raise ValueError("no member has a finite error")
    ratios = least / errors if least > 0 else (errors == 0).astype(float)
    return ratios / ratios.sum()


def bic_posterior(misses: Floats, parameters: Floats) -> Floats:
    """Posterior probabilities from the BIC of Gaussian errors. `misses` has one line a member."""
    rows = misses.shape[1]
    variances = np.maximum(np.square(misses).mean(axis=1), np.finfo(float).tiny)
    bic = rows * np.log(variances) + parameters * np.log(rows)
    odds = np.exp((bic.min() - bic) / 2)
    return odds / odds.sum()


def stacking(misses: Floats) -> Floats:
    """The weights, none negative, whose average has the least squared error (Breiman)."""
    from scipy.optimize import nnls  # slow to import

    norms = np.linalg.norm(misses, axis=1)
    if norms.min() == 0:
        return inverse_error(norms)
    # The loss is homogeneous, so a soft sum-to-one row changes only the scale of the solution.
    # Columns of unit length keep one wild member from swamping the rest.
    shrink = norms.min() / norms
    system = np.vstack([misses.T / norms, shrink])
    wanted = np.append(np.zeros(misses.shape[1]), 1.0)
    weights = nnls(system, wanted, maxiter=100 * len(misses))[0] * shrink
    return weights / weights.sum()


def weighted_median(forecasts: Floats, weights: Floats) -> Floats:
    """The weighted median of each column; halfway between two members that split the weight."""
    order = forecasts.argsort(axis=0)
    ranked = np.take_along_axis(forecasts, order, 0)
    totals = np.take_along_axis(weights, order, 0).cumsum(axis=0)
    half, columns = totals[-1] / 2, np.arange(forecasts.shape[1])
    lower = (totals >= half * (1 - 1e-12)).argmax(axis=0)
    upper = (totals > half * (1 + 1e-12)).argmax(axis=0)
    return ranked[lower, columns] / 2 + ranked[upper, columns] / 2
