"""The same time in past cycles."""

from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from .features import Feature, SeasonalLag
from .rows import Rows


def known_statistic(lines: Floats, statistic: str) -> Floats:
    """The "mean" or "median" down each column of what is not NaN; NaN if nothing is."""
    counts = np.isfinite(lines).sum(axis=0)
    if statistic == "mean":
        return np.nansum(lines, axis=0) / np.where(counts, counts, np.nan)
    ranked, columns = np.sort(lines, axis=0), np.arange(lines.shape[1])
    return (ranked[(counts - 1) // 2, columns] + ranked[counts // 2, columns]) / 2


@dataclass(frozen=True)
class PastCycles(Feature):
    """The mean or median of the latest known values in the target's season.

    Values that are missing, or before the series, are left out. `SeasonalLag` is the last alone.

    :param period: The number of steps in a cycle.
    :param cycles: How many past cycles.
    :param statistic: "mean" or "median".

    >>> import deap_tsforecast as tsf
    >>> tsf.LagTable([1, 10, 3, 20, 8, 30, 9], 1, features=[tsf.PastCycles(2, 3)]).X[:, 1]
    array([ 1., 10.,  2., 15.,  4.])
    """

    period: int
    cycles: int = 4
    statistic: str = "mean"

    def __post_init__(self) -> None:
        self._check_whole("period")
        object.__setattr__(self, "cycles", checks.whole("cycles", self.cycles, 1, 1000))
        checks.one_of("statistic", self.statistic, ("mean", "median"))

    @property
    def name(self) -> str:
        return f"{self.statistic}_season{self.period}_{self.cycles}"

    @property
    def reach(self) -> int:
        return self.period * self.cycles

    def compute(self, rows: Rows) -> Floats:
        lines = [SeasonalLag(self.period, back + 1).compute(rows) for back in range(self.cycles)]
        return known_statistic(np.array(lines), self.statistic)
