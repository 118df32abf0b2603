"""Taking out of a series, and of every term alike, what a baseline would follow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..._core.arrays import Bools, Floats, Ints
from ..._core.compiling import compiled, inner
from ...series.drivers import Hinge
from ...series.features import MAX_LAG, DriverLag
from ...series.rows import History, Rows, every_time
from ..recipe import Recipe
from ..simulation import drivers_read
from .model import logarithm
from .terms import Term, product

_LONGEST_YEAR = 24  # steps; a longer year has too few cycles for a profile, and is fitted as waves


def profiled(seasons: Mapping[str, float]) -> tuple[int, ...]:
    """The seasons that the baseline follows cycle by cycle. The others are fitted as waves."""
    longest = {"year": _LONGEST_YEAR}
    return tuple(
        int(own)
        for name, own in seasons.items()
        if own % 1 == 0 and own <= longest.get(name, MAX_LAG)
    )


def seen_by(table: Rows) -> History:
    """A table's history, with only the values at its origins and targets."""
    history, values = table.history, np.full(len(table.history.values), np.nan)
    values[table.origins], values[table.origins + table.steps] = table.last, table.target
    return replace(history, values=values)


def latest_part(history: History, series: int, recipe: Recipe) -> History:
    """As much of one series as effects are learned from."""
    whole = history.alone(series)
    known = np.flatnonzero(np.isfinite(whole.values))
    stop = int(known[-1]) + 1 if known.size else 1
    return whole.alone(0, max(0, stop - recipe.effect_history), stop)


def solved(gram: Floats, sums: Floats) -> Floats:
    """The solution of normal equations. A term that is always zero gets no weight."""
    sizes = np.diag(gram)
    return np.linalg.solve(gram + np.diag(1e-9 * sizes + (sizes == 0)), sums)


@inner
def _moving_sums(values: Floats, window: int, stride: int, sums: Floats) -> None:
    """Each value's sum with its neighbours `stride` apart, `window` of them about it."""
    count, after = len(values), (window - 1) // 2 * stride
    before = window * stride - after
    for at in range(min(stride, count)):
        sums[at] = 0.0
        for other in range(at, min(at + after + 1, count), stride):
            sums[at] += values[other]
    for at in range(stride, count):
        entering = values[at + after] if at + after < count else 0.0
        sums[at] = sums[at - stride] + (entering - (values[at - before] if at >= before else 0.0))


@compiled
def _neighbours(known: Floats, window: int, stride: int) -> Floats:
    counts = np.empty(len(known))
    _moving_sums(known, window, stride, counts)
    return counts


@compiled
def _filtered(
    values: Floats, known: Floats, strides: Ints, windows: Ints, scales: Floats, recency: Floats
) -> Floats:
    """Take out the moving mean at each stride, of which the last is 1. See `_Filter`."""
    count, total, seen, size = len(values), 0.0, 0, 0.0
    rest, profile, slow = np.empty(count), np.empty(count), np.empty(count)
    for at in range(count):
        if known[at] and not np.isnan(values[at]):
            total, seen, size = total + values[at], seen + 1, size + values[at] ** 2
    for at in range(count):
        rest[at] = (
            values[at] - total / max(seen, 1) if known[at] and not np.isnan(values[at]) else 0.0
        )
    for line in range(len(strides)):
        period = strides[line]
        _moving_sums(rest, windows[line], period, profile)
        for at in range(count):
            profile[at] *= scales[line, at]
            rest[at] -= profile[at] * known[at]
        if period > 1:  # slow changes stay, since a forecast must foresee them
            _moving_sums(profile, period, 1, slow)
            first, last = period // 2, count - 1 - (period - 1) // 2
            for at in range(count):
                rest[at] += slow[min(max(at, first), last)] * (known[at] / period)
    left = 0.0
    for at in range(count):
        rest[at] *= recency[at]
        left += rest[at] ** 2
    if left <= 1e-18 * size:
        for at in range(count):
            rest[at] = 0.0
    return rest


class _Filter:
    """Takes a series' local level and seasonal profile out of it.

    Regressing the filtered series on filtered terms gives the weights of a joint fit (the theorem
    of Frisch, Waugh and Lovell), so a term earns nothing for what the baseline already forecasts.
    """

    def __init__(
        self, known: Bools, seasons: Mapping[str, float], horizon: int, recipe: Recipe
    ) -> None:
        periods, count = profiled(seasons), len(known)
        self.known, self._known = known, known.astype(float)
        shown = [own for own in periods if count >= 2 * own]
        longest = [
            own for own in shown if not any(other > own and other % own == 0 for other in shown)
        ]
        year = seasons.get("year", math.inf)
        self._recency = 0.5 ** (np.arange(count)[::-1] / (2 * recipe.half_life * year))
        # Waves are slow, and show only beside a level that is slower than the horizon.
        window = max(horizon, *periods[:1], 8) * (1 + (len(periods) < len(seasons)))
        self.window = min(window, max(6, count // 6)) | 1
        # The share of the values that the level and the profiles have not been fitted to.
        cycles = (min(count / own, recipe.profile_cycles) for own in longest)
        self.freedom = math.prod(1 - 1 / own for own in (self.window, *cycles))
        self._strides = np.array([*longest, 1])
        self._windows = np.array([*[recipe.profile_cycles] * len(longest), self.window])
        counts = [
            _neighbours(self._known, *own) for own in zip(self._windows, self._strides, strict=True)
        ]
        self._scales = 1 / np.maximum(counts, 1)

    def __call__(self, values: Floats) -> Floats:
        return _filtered(
            np.array(values), self._known, self._strides, self._windows, self._scales, self._recency
        )


class FilteredSeries:
    """One series, or its logarithm, with the filter that its terms go through.

    The `target` is the filtered series in units of its `scale`.
    """

    def __init__(
        self,
        history: History,
        fixed: Sequence[Term],
        seasons: Mapping[str, float],
        horizon: int,
        recipe: Recipe,
    ) -> None:
        self.rows, values = every_time(history), history.values
        known = np.isfinite(values)
        for term in (own for own in fixed if len(own) == 1 and type(own[0]) is DriverLag):
            known &= np.isfinite(product(term, self.rows))
        if not known.any():
            raise ValueError("a series has no value at a time when all of its drivers are known")
        self.filter = _Filter(known, seasons, horizon, recipe)
        self.log = bool(np.nanmin(values) > 0) and self._multiplies(fixed, recipe)
        self.values = logarithm(values) if self.log else values
        target = self.filter(self.values)
        self.scale = float(np.sqrt(np.square(target).sum() / known.sum())) or 1.0
        self.target = target / self.scale

    def _multiplies(self, fixed: Sequence[Term], recipe: Recipe) -> bool:
        """Whether a rough model of the logarithm fits the series about as well as one without."""
        history = self.rows.history
        knots = (0.25, 0.5, 0.75) if len(history.values) > recipe.fewest_for_runs else ()
        hinges = [
            (Hinge(name, knot=knot),)
            for name in sorted(drivers_read(factor for term in fixed for factor in term))
            for knot in np.unique(np.nanquantile(history.drivers[name], knots))
        ]
        lines, values = self.lines([*fixed, *hinges]), history.values
        plain, logged = (
            np.abs(own - solved(lines @ lines.T, lines @ own) @ lines)
            for own in map(self.filter, (values, np.log(values)))
        )
        return bool(np.nansum(logged * values) < plain.sum() * recipe.log_preference)

    def lines(self, terms: Sequence[Term]) -> Floats:
        """The filtered values of each term."""
        lines = [self.filter(product(term, self.rows)) for term in terms]
        return np.reshape(lines, (len(terms), len(self.rows)))

    def redundancy(self, residuals: Floats) -> float:
        """How many correlated residuals are worth an independent one, for a term as smooth."""
        spectrum = np.abs(np.fft.rfft(residuals, 2 * len(residuals))) ** 2
        sums = np.fft.irfft(spectrum)[: self.filter.window // 2 + 1]
        return float(1 + 2 * np.square(sums[1:] / (sums[0] + 1e-300)).sum()) / self.filter.freedom
