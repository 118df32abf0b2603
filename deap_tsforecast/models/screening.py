"""Which inputs are worth giving to a linear model, and to a search."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from .._core.arrays import Floats
from ..series.categories import static_drivers
from ..series.dates import Holiday
from ..series.features import DriverLag, Feature, Fourier, Lag
from ..series.observed import Observed
from ..series.regression import forward_selection, least_squares
from ..series.rows import Rows
from ..series.smoothing import PARTS
from ..series.summaries import DriverSurprise, Static, Summary
from .recipe import Recipe

_MOST_CELLS = 8_000_000
_MOST_CURVED = 4
_MOST_SCREENED = 24
_SEASONAL_PARTS = ("season", "fast_season", "slow_season", "lag1", "lag2")


def curved(lines: Floats, residuals: Floats, evidence: float) -> list[int]:
    """The lines whose square or cube explains the most of what a linear fit left over."""
    centred = lines - lines.mean(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        links = [
            (power * residuals).mean(axis=1) / power.std(axis=1) / residuals.std()
            for power in (centred**2, centred**2 * centred)
        ]
        scores = np.nan_to_num(len(residuals) * np.square(links).sum(axis=0))
    return [at for at in np.argsort(-scores)[:_MOST_CURVED].tolist() if scores[at] > evidence]


def _driver_reach(observed: Observed, recipe: Recipe) -> int:
    """The longest lag of a driver that is screened."""
    return min(max(recipe.driver_reach, 2 * observed.period), observed.length // 2)


def _screened(rows: Rows, features: Sequence[Feature], recipe: Recipe) -> list[Feature]:
    """The features that help to explain the latest rows' target, in a line or in a curve."""
    rows = rows.take(slice(-min(recipe.most_rows, max(200, _MOST_CELLS // len(features))), None))
    lines = rows.matrix(features)
    # A value from before the series counts as the mean, so that a long lag costs no rows.
    known = np.isfinite(lines)
    means = np.nansum(lines, axis=1, keepdims=True) / np.maximum(known.sum(axis=1)[:, None], 1)
    lines, target = np.where(known, lines - means, 0), rows.target - rows.target.mean()
    lines[np.ptp(lines, axis=1) == 0] = 0
    luck = math.log(len(features))
    most = min(_MOST_SCREENED, len(rows) // 4)
    chosen = forward_selection(lines, target, math.log(len(rows)) + luck, most)
    residuals = least_squares(lines[chosen].T, target).residuals if chosen else target
    chosen += curved(lines, residuals, recipe.curvature_evidence + 2 * luck)
    return [features[at] for at in sorted(set(chosen))]


def candidate_inputs(
    observed: Observed,
    recipe: Recipe,
    lags: Sequence[int] | None = None,
    exog_lags: Mapping[str, Sequence[int]] | None = None,
) -> list[Feature]:
    """The inputs worth trying on a series. `lags` and `exog_lags` replace the usual ones."""
    count, period, longer = observed.length, observed.period, observed.long_period
    if lags is None:
        latest = max(2, min(recipe.most_lags, count // recipe.values_per_lag))
        cycles = [period, 2 * period, *([round(longer)] if longer < 200 else [])]
        seasonal = [lag for own in cycles if 1 < own <= count // 3 for lag in (own, own + 1)]
        lags = [*range(1, latest + 1), *seasonal]
    inputs: list[Feature] = [Lag(lag) for lag in sorted(set(lags))]
    given = exog_lags or {}
    for name in observed.drivers:
        usual = range(name not in observed.known_ahead, max(1, min(6, count // 15)) + 1)
        inputs += [DriverLag(name, lag) for lag in given.get(name, usual)]
    if 2 < longer <= count / 2:
        inputs += [Fourier(longer, k, wave) for k in (1, 2) for wave in ("sin", "cos")]
    inputs += [Holiday(observed.holidays)] if observed.holidays else []
    reach = range(1, _driver_reach(observed, recipe) + 1)
    late = [DriverLag(name, lag) for name in observed.drivers if name not in given for lag in reach]
    origins = np.flatnonzero(np.isfinite(observed.values[1:]))
    if late and origins.size:
        inputs += _screened(
            Rows(observed.history(), origins), [*dict.fromkeys(inputs + late)], recipe
        )
    return list(dict.fromkeys(inputs))


def pooled_inputs(
    observed: Observed, misses: Rows, recipe: Recipe, exog_lags: Mapping[str, Sequence[int]]
) -> list[Feature]:
    """The summaries and drivers that formulas shared by series like this one may read.

    None has a unit. Drivers' further lags are screened on smoothing's `misses`.
    """
    period, window = observed.period, max(12, 2 * observed.period)
    parts = [part for part in PARTS[2:] if period > 1 or part not in _SEASONAL_PARTS]
    inputs: list[Feature] = [Summary(part, period, relative=True) for part in parts]
    late: list[Feature] = []
    static = static_drivers(misses.history)
    for name in static:
        column = misses.history.drivers[name]
        inputs.append(Static(name, 1, float(np.nanmean(column)), float(np.nanstd(column))))
    for name in [name for name in observed.drivers if name not in static]:
        lag = int(name not in observed.known_ahead)
        inputs += [DriverSurprise(name, lag, window, own) for own in exog_lags.get(name, {lag, 1})]
        reach = range(2, _driver_reach(observed, recipe) + 1) if name not in exog_lags else ()
        late += [DriverSurprise(name, lag, window, own) for own in reach]
    if late and (next_steps := misses.steps == 1).any():
        inputs += _screened(misses.take(next_steps), inputs + late, recipe)
    return list(dict.fromkeys(inputs))
