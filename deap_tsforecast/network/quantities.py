"""What a network's variables measure: levels of a steady series, changes of a wandering one."""

from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Floats
from ..models.model import Model
from ..series.cases import CaseTable
from ..series.features import Difference, Feature, Lag, Rolling, SeasonalLag, Smoothed
from ..series.rows import Rows
from ..series.stationarity import dickey_fuller

PERCENTILES = 100
_TREND_CORRELATION = 0.5
_TESTED_VALUES = 100_000  # more take seconds to test


@dataclass(frozen=True)
class Quantity:
    """A feature, or the target if that is None.

    A `relative` one has the last value taken off, or the forecast of a `baseline` if there is one.
    """

    feature: Feature | None
    relative: bool = False
    baseline: Model | None = None

    @property
    def label(self) -> str:
        """Its name in printed networks."""
        if self.baseline is not None:
            return "residual[t]"
        if self.feature is None:
            return "diff[t]" if self.relative else "y[t]"
        return f"{self.feature.label}-y[t-1]" if self.relative else self.feature.label

    def read(self, rows: Rows) -> Floats:
        """Its value in each row."""
        values = rows.target if self.feature is None else rows.column(self.feature)
        if isinstance(self.feature, Difference) and np.isnan(values).any():
            # A series' first value counts as no change, so no row of a lag table is lost.
            first = np.isnan(values) & np.isfinite(rows.column(Lag(self.feature.lag)))
            values = np.where(first & (self.feature.span == 1), 0.0, values)
        return values - self.base(rows) if self.relative else values

    def base(self, rows: Rows) -> Floats:
        """What it is measured from in each row."""
        if not self.relative:
            return np.zeros(len(rows))
        return rows.last if self.baseline is None else self.baseline.predict(rows)


def wanders(rows: Rows) -> bool:
    """Whether the series trends, or a Dickey-Fuller test leaves a unit root standing."""
    if np.ptp(rows.last) == 0 or len(rows) < 4:
        return False
    if abs(np.corrcoef(rows.last, rows.times)[0, 1]) > _TREND_CORRELATION:
        return True
    span = slice(rows.origins.min(), (rows.origins + rows.steps).max() + 1)
    return not dickey_fuller(rows.history.values[span][-_TESTED_VALUES:]).rejects()


def _as_change(feature: Feature) -> Quantity:
    if isinstance(feature, Lag):
        return Quantity(Difference(feature.lag))
    is_level = isinstance(feature, SeasonalLag | Smoothed) or (
        isinstance(feature, Rolling) and feature.statistic != "std"
    )
    return Quantity(feature, is_level)


def choose_quantities(
    table: CaseTable, variables: str, baseline: Model | None = None
) -> tuple[list[Quantity], list[Quantity]]:
    """The inputs that a network may read, and the forms that its target may take."""
    checks.one_of("variables", variables, ("auto", "levels", "changes"))
    if baseline is not None:
        if not isinstance(baseline, Model):
            raise TypeError(f"baseline must be a model, not a {type(baseline).__name__}")
        if not np.isfinite(baseline.predict(table)).all():
            raise ValueError(
                "the baseline has no forecast for some rows; "
                "table.with_features(baseline.inputs) leaves out those that lack its inputs"
            )
    change = Quantity(None, True, baseline)
    if variables == "changes" or (variables == "auto" and wanders(table)):
        return list(dict.fromkeys(map(_as_change, table.features))), [change]
    return [Quantity(feature) for feature in table.features], [change, Quantity(None)]


def thresholds(values: Floats) -> Floats:
    """The cut point for each of percentiles 1 to 99; inf if the values are all the same.

    Each lies between two distinct values, so distinct cut points never leave a state empty.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        return np.full(PERCENTILES - 1, np.inf)
    wanted = np.arange(1, PERCENTILES) * len(values) / PERCENTILES
    totals = counts.cumsum()[:-1]
    nearest = np.searchsorted((totals[:-1] + totals[1:]) / 2, wanted)
    lower, upper = distinct[nearest], distinct[nearest + 1]
    return np.maximum(lower / 2 + upper / 2, np.nextafter(lower, np.inf))
