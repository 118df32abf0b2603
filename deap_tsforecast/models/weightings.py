"""Ways to weigh the members of an average."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .._core.arrays import Floats
from .mixture import Mixture

_GRID_POINTS = 64
_STACKED_ROWS = 5000
_EM_STEPS = 300


def inverse_error(errors: Floats) -> Floats:
    """Novobilski & Kamangar's equations 2 to 4. Members with no error share all the weight."""
    if (errors < 0).any():
        raise ValueError("inverse-error weights need a metric that is never negative")
    least = errors.min()
    if least == np.inf:
        raise ValueError("no member has a finite error")
    ratios = least / errors if least > 0 else (errors == 0).astype(float)
    return ratios / ratios.sum()


def posterior(log_odds: Floats) -> Floats:
    """Probabilities from their logarithms, up to a constant."""
    odds = np.exp(log_odds - log_odds.max())
    return odds / odds.sum()


def bic_posterior(misses: Floats, parameters: Floats) -> Floats:
    """Posterior probabilities from the BIC of Gaussian errors. `misses` has one line a member."""
    rows = misses.shape[1]
    variances = np.maximum(np.square(misses).mean(axis=1), np.finfo(float).tiny)
    bic = rows * np.log(variances) + parameters * np.log(rows)
    return posterior(-bic / 2)


def log_errors(forecasts: Floats, actual: Floats, floor: float) -> Floats:
    """The log mean squared error of each column that has any actual value."""
    seen = np.isfinite(actual)
    with np.errstate(all="ignore"):
        squares = np.nan_to_num(np.square(forecasts - actual), nan=1e300, posinf=1e300)
        means = np.where(seen, squares, 0).sum(axis=0) / seen.sum(axis=0)
    return np.log(means[seen.any(axis=0)] + floor)


def tempered_log_odds(
    priors: Floats, errors: Floats, cases: Floats, temper: float, decisive: float
) -> Floats:
    """The log odds of members whose pasts say only so much about their futures.

    :param priors: Each member's weight before any evidence. The first is the default member.
    :param errors: Log mean squared errors: a line for each stretch, and a column for each member.
    :param cases: The number of cases in each stretch.
    :param temper: The share of the evidence that counts. At 0.5 the priors no longer do.
    :param decisive: Dividing the first member's error by this on every stretch is no luck, so any
        further gain counts in full.
    """
    gains = (errors[:, :1] - errors).min(axis=0)
    proven = cases.sum() * np.maximum(gains - math.log(decisive), 0)
    return np.log(priors) * (1 - 2 * temper) + (proven - temper * cases @ errors) / 2


def proven_share(losses: Callable[[float], Floats], proof: float) -> float:
    """The share, of 1, 0.5 and 0, that a challenger should have in a blend.

    :param losses: The loss of each case, given the challenger's share.
    :param proof: How many standard errors the gain over a share of 0 must be.
    """
    share = min((1.0, 0.5, 0.0), key=lambda own: losses(own).sum())
    gains = losses(0.0) - losses(share)
    proven = len(gains) > 1 and gains.sum() > proof * gains.std() * math.sqrt(len(gains))
    return share if proven else 0.0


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


def _crps_stacking(parts: Sequence[Mixture], actual: Floats) -> Floats:
    """CRPS is the squared error of a distribution function, which `stacking` minimises."""
    kept = slice(None, None, math.ceil(len(actual) / _STACKED_ROWS))
    parts, actual = [own.take(kept) for own in parts], actual[kept]
    low = np.min([actual, *(own.mean() - 4 * np.sqrt(own.variance()) for own in parts)], axis=0)
    high = np.max([actual, *(own.mean() + 4 * np.sqrt(own.variance()) for own in parts)], axis=0)
    grid = np.linspace(low, high, _GRID_POINTS)
    misses = np.array([[own.cdf(line) - (actual <= line) for line in grid] for own in parts])
    return stacking((misses * np.sqrt(high - low)).reshape(len(parts), -1))


def _likelihood_stacking(parts: Sequence[Mixture], actual: Floats) -> Floats:
    """The weights of the pool with the best log score, by expectation-maximisation."""
    logs = np.maximum([own.log_density(actual) for own in parts], -1e300)
    densities, weights = np.exp(logs - logs.max(axis=0)), np.full(len(parts), 1 / len(parts))
    for _ in range(_EM_STEPS):
        weights = weights * (densities @ (1 / (weights @ densities))) / len(actual)
    return weights


POOL_STACKING = {"crps": _crps_stacking, "log_score": _likelihood_stacking}


def weighted_median(forecasts: Floats, weights: Floats) -> Floats:
    """The weighted median of each column; halfway between two members that split the weight."""
    order = forecasts.argsort(axis=0)
    ranked = np.take_along_axis(forecasts, order, 0)
    totals = np.take_along_axis(weights, order, 0).cumsum(axis=0)
    half, columns = totals[-1] / 2, np.arange(forecasts.shape[1])
    lower = (totals >= half * (1 - 1e-12)).argmax(axis=0)
    upper = (totals > half * (1 + 1e-12)).argmax(axis=0)
    return ranked[lower, columns] / 2 + ranked[upper, columns] / 2
