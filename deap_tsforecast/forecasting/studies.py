"""What one series gives a pooled search: cases to learn from, and a last window to check on."""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from ..series.metrics import naive_error
from ..series.observed import Observed
from ..series.summaries import Summary
from .candidates import smoothing_model
from .choosing import baseline_origins, baseline_spread
from .intervals import Spread
from .pooled import Cases, Pooled, pooled_inputs
from .recursion import rollout, steps_ahead

_CASES = 250_000  # from the whole panel
_SPREAD_ORIGINS = 60


class Check(NamedTuple):
    """One series' last window, as seen from origins that the search did not learn from."""

    origins: Ints
    lines: Floats
    scales: Floats
    smoothing: Floats
    actual: Floats
    naive: Floats
    unit: float
    spread: Spread

    def pooled(self, model: Pooled) -> Floats:
        """The pooled model's forecasts."""
        return self.smoothing + self.scales * model.correction(self.lines).reshape(
            self.scales.shape
        )

    def errors(self, forecasts: Floats) -> Floats:
        """The scaled absolute error from each origin."""
        seen = np.isfinite(self.actual)
        misses = np.where(seen, np.nan_to_num(np.abs(forecasts - self.actual), nan=np.inf), 0)
        return np.minimum(misses.sum(axis=1) / seen.sum(axis=1) / self.unit, 1e6)


class Study(NamedTuple):
    """Cases from before a series' last window, cases up to its end, and the check between them."""

    earlier: Cases
    latest: Cases
    check: Check | None


def pooled_steps(period: int, horizon: int | None) -> int:
    """How many steps ahead the pooled search is scored."""
    return max(2, horizon or min(48, max(6, 2 * period)))


def own_spread(observed: Observed, steps: int) -> Spread:
    """The spread of smoothing's errors on one series."""
    origins = baseline_origins(observed, _SPREAD_ORIGINS)
    return baseline_spread(
        observed,
        rollout(smoothing_model(observed.period), observed.history(), origins, steps),
        origins,
    )


def _look(observed: Observed, origins: Ints, steps: int) -> tuple[Floats, Floats, Floats]:
    rows, shape = steps_ahead(observed.history(), origins, steps), (len(origins), steps)
    scales = rows.column(Summary("scale", observed.period)).reshape(shape)
    smoothing = smoothing_model(observed.period).predict(rows).reshape(shape)
    return np.nan_to_num(rows.matrix(pooled_inputs(observed))), scales, smoothing


def spaced(origins: Ints, most: int) -> Ints:
    """Up to `most` of the `origins`, evenly spread."""
    return origins[
        np.unique(np.linspace(0, len(origins) - 1, min(most, len(origins))).round().astype(int))
    ]


def _unit(observed: Observed) -> float:
    return float(np.nan_to_num(naive_error(observed.values, observed.period)))


def _cases(observed: Observed, steps: int, quota: int) -> Cases:
    origins = baseline_origins(observed, max(round(1.5 * steps), quota))
    origins = spaced(origins[origins >= max(4, observed.length // 3)], quota)
    lines, scales, smoothing = _look(observed, origins, steps)
    misses = ((observed.actual(origins, steps) - smoothing) / scales).ravel()
    weights = np.minimum(scales.ravel() / (_unit(observed) or np.inf), 1.5)
    usable = np.isfinite(misses) & (weights > 1e-3)
    return Cases(lines[:, usable], misses[usable].clip(-50, 50), weights[usable])


def study(steps: int, count: int, observed: Observed) -> Study:
    """`count` is the number of series studied: the fewer they are, the more each one gives."""
    quota, checks = min(600, max(8, _CASES // (count * steps))), math.ceil(200 / count)
    held = min(max(steps, checks + steps - 1), observed.length // 4)
    earlier = observed.until(observed.length - held)
    origins = np.arange(observed.length - held - 1, observed.length - 1)[:checks]
    actual, check = observed.actual(origins, steps), None
    seen = np.isfinite(actual).any(axis=1)
    origins, actual = origins[seen], actual[seen]
    if len(origins) and _unit(earlier) > 0:
        naive = observed.filled[origins, None]
        check = Check(
            origins,
            *_look(observed, origins, steps),
            actual,
            naive,
            _unit(earlier),
            own_spread(earlier, steps),
        )
    return Study(_cases(earlier, steps, quota), _cases(observed, steps, quota), check)
