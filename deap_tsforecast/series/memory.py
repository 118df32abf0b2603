"""Features with memory: a formula's own past errors, and the analogue forecast."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.compiling import compiled
from .features import Feature
from .rows import Rows

# Errors are taken as zero this many steps before the earliest one that a formula reads. A moving
# average with a weight of 0.9 has by then forgotten all but 0.5% of that start.
WARM_UP = 50
MAX_ERROR_LAG = 1000
MAX_NEIGHBOURS = 200
_BATCH_CELLS = 2_000_000
# The Gaussian kernel's exponent at the neighbours' mean squared distance. A kernel this wide bends
# gently between them, and yet returns to their mean far from them all.
_SHARPNESS = 0.1


@dataclass(frozen=True)
class PastError(Feature):
    """What the formula that reads it missed `lag` steps ago: the value, less its one-step forecast.

    It gives the moving-average terms of ARMA and NARMAX models. The errors of values that are
    missing, or still to come, are zero. So is its column in a table, where there is no formula.

    :param lag: How many steps back, up to 1,000; 1 is the latest error.

    >>> import deap_tsforecast as tsf
    >>> model = tsf.FormulaModel.linear({tsf.PastError(1): 0.5, None: 10})
    >>> print(model, model.simulate([10, 10, 14], 2).tolist())
    0.5*error[t-1] + 10 [12.0, 10.0]
    """

    lag: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "lag", checks.whole("lag", self.lag, 1, MAX_ERROR_LAG))

    @property
    def name(self) -> str:
        return f"error{self.lag}"

    @property
    def label(self) -> str:
        return f"error[t-{self.lag}]"

    def compute(self, rows: Rows) -> Floats:
        return np.zeros(len(rows))


def warm_up(inputs: Collection[Feature]) -> int:
    """For how many steps a formula with these inputs follows a series before it forecasts."""
    return max((own.lag + WARM_UP for own in inputs if isinstance(own, PastError)), default=0)


def with_errors(
    rows: Rows, inputs: Collection[Feature], forecast: Callable[[Rows], Floats]
) -> Rows:
    """The rows with the errors of `forecast` as the columns of each `PastError` in `inputs`."""
    wanted = [own for own in inputs if isinstance(own, PastError) and not rows.is_given(own)]
    if not wanted:
        return rows
    firsts, latest = rows.firsts, [np.zeros(len(rows))] * max(own.lag for own in wanted)
    # Neighbouring rows share their earlier cases, so the other inputs are computed once for each.
    backs = range(warm_up(wanted), 0, -1)
    needed = np.zeros(len(rows.history.values), bool)
    for back in backs:
        needed[np.maximum(rows.origins - back, firsts)] = True
    earlier, places = Rows(rows.history, np.flatnonzero(needed)), needed.cumsum() - 1
    for feature in inputs:
        earlier.column(feature)
    for back in backs:
        then = earlier.take(places[np.maximum(rows.origins - back, firsts)])
        with np.errstate(all="ignore"):
            misses = then.target - forecast(then.with_columns(_by_lag(wanted, latest)))
        known = np.isfinite(misses) & np.isfinite(then.last) & (rows.origins - back >= firsts)
        latest = [np.where(known, misses, 0.0), *latest[:-1]]
    return rows.with_columns(_by_lag(wanted, latest))


def _by_lag(wanted: list[PastError], latest: list[Floats]) -> dict[PastError, Floats]:
    return {own: latest[own.lag - 1] for own in wanted}


@compiled
def _nearest(values: Floats, origins: Ints, firsts: Ints, window: int, count: int) -> Ints:
    """Where the stretches most like each origin's own begin, nearest first; -1 for none."""
    found, best = np.full((len(origins), count), -1), np.empty(count)
    for row in range(len(origins)):
        first, own = firsts[row], origins[row] + 1 - window
        distances = np.zeros(max(0, own - first))
        for k in range(window if own > first else 0):
            value, earlier = values[own + k], values[first + k : own + k]
            for i in range(len(distances)):
                distances[i] += (earlier[i] - value) * (earlier[i] - value)
        for k in range(count):
            best[k] = np.inf
        for i in range(len(distances) - 1, -1, -1):
            if distances[i] < best[-1] and np.isfinite(values[first + i + window]):
                at = count - 1
                while at and distances[i] < best[at - 1]:
                    best[at], found[row, at] = best[at - 1], found[row, at - 1]
                    at -= 1
                best[at], found[row, at] = distances[i], first + i
    return found


def _interpolated(offsets: Floats, followers: Floats, ridge: float) -> Floats:
    """Each row's kernel ridge regression of `followers` on `offsets`, at an offset of zero."""
    products = offsets @ offsets.transpose(0, 2, 1)
    distances = np.einsum("rii->ri", products)
    rate = _SHARPNESS / np.maximum(distances.mean(axis=1, keepdims=True), 1e-300)
    between = distances[:, :, None] + distances[:, None] - 2 * products
    kernel = np.exp(-rate[:, None] * between) + ridge * np.eye(followers.shape[1])
    level = followers.mean(axis=1, keepdims=True)
    weights = np.linalg.solve(kernel, (followers - level)[:, :, None])[:, :, 0]
    return level[:, 0] + (np.exp(-rate * distances) * weights).sum(axis=1)


@dataclass(frozen=True)
class Analogue(Feature):
    """What followed the earlier stretch of the series that is most like the latest one.

    This is Lorenz's (1969) method of analogues. It is unknown until the series has `neighbours`
    earlier stretches. It looks one step ahead, whatever the step of a row's target.

    :param window: The length of a stretch. Stretches are compared by Euclidean distance.
    :param neighbours: How many of the nearest to use, up to 200. What followed several is
        interpolated by kernel ridge regression.
    :param ridge: How much that regression smooths: 1e-6 suits exact values, 1e-3 noisy ones.
    :param memory: How many of the latest values are searched. A row's time is proportional to it.

    >>> import deap_tsforecast as tsf
    >>> parrot = tsf.FormulaModel.linear({tsf.Analogue(2): 1})
    >>> parrot.simulate([1, 2, 7, 4, 9, 1, 2], 3).tolist()
    [7.0, 4.0, 9.0]
    """

    window: int = 30
    neighbours: int = 1
    ridge: float = 1e-3
    memory: int = 5000

    def __post_init__(self) -> None:
        self._check_whole("window")
        count = checks.whole("neighbours", self.neighbours, 1, MAX_NEIGHBOURS)
        object.__setattr__(self, "neighbours", count)
        object.__setattr__(self, "ridge", checks.number("ridge", self.ridge, 1e-10, 1e10))
        self._check_whole("memory", self.window + self.neighbours)

    @property
    def name(self) -> str:
        name = f"analogue{self.window}"
        if (self.neighbours, self.ridge) != (Analogue.neighbours, Analogue.ridge):
            name += f"_{self.neighbours}_{self.ridge}".replace(".", "p").replace("-", "m")
        return name if self.memory == Analogue.memory else f"{name}_of{self.memory}"

    @property
    def reach(self) -> int:
        return self.memory

    def compute(self, rows: Rows) -> Floats:
        values, window, count = rows.history.values, self.window, self.neighbours
        firsts = np.maximum(rows.firsts, rows.origins + 1 - self.memory)
        result, span = np.full(len(rows), np.nan), np.arange(window)
        size = max(1, _BATCH_CELLS // (count * (count + window)))
        for at in range(0, len(rows), size):
            origins = rows.origins[at : at + size]
            found = _nearest(values, origins, firsts[at : at + size], window, count)
            known = np.flatnonzero(found[:, -1] >= 0)
            found, own = found[known], origins[known, None, None] + 1 - window
            if count == 1:
                result[at + known] = values[found[:, 0] + window]
            else:
                offsets = values[found[:, :, None] + span] - values[own + span]
                result[at + known] = _interpolated(offsets, values[found + window], self.ridge)
        return result
