"""The baseline of a series that is too short to learn weights from: exponential smoothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..._core import checks
from ..._core.arrays import Floats, Ints
from ...series.rows import History, Rows
from ...series.summaries import Summary
from ...series.timeline import MAX_HORIZON, MAX_SEASON
from ..baselines import smoothing
from ..recipe import RECIPE


def _filled(values: Floats, period: int) -> Floats:
    """The values with each gap filled by the last one plus the change of a cycle before."""
    values = values.copy()
    for at in np.flatnonzero(np.isnan(values[1:])).tolist():
        change = values[at + 1 - period] - values[at - period] if 1 < period <= at else 0.0
        values[at + 1] = values[at] + (0.0 if np.isnan(change) else change)
    return values


@dataclass(frozen=True)
class SmoothedBaseline:
    """The smoothing of `Forecaster`, with the methods of a `SeasonalBaseline`.

    :param period: The steps in its season, or 1 for none.
    :param horizon: The furthest step ahead that its errors are measured for.
    :param log: Whether it is given logarithms. It smooths the values themselves, since a trend in
        their logarithm would compound.
    """

    period: int
    horizon: int
    log: bool

    parameters = 0

    @property
    def periods(self) -> tuple[int, ...]:
        """The steps in each season."""
        return (self.period,) * (self.period > 1)

    @property
    def reach(self) -> int:
        """How many of the latest values it reads."""
        return Summary("level", self.period).reach + 1

    def _with_and_without_season(self, values: Floats, origins: Ints, steps: Ints) -> Floats:
        values = _filled(values, self.period)
        rows = Rows(History(np.exp(values) if self.log else values), origins, steps)
        weights: Any = smoothing(self.period, RECIPE)
        parts = {own.part: weight * rows.column(own) for own, weight in weights.items()}
        whole = sum(parts.values())
        both = np.array([whole, whole - parts.get("season", 0)])
        return np.log(np.maximum(both, parts["level"] / 100)) if self.log else both

    def forecast(self, values: Floats, origins: Ints, steps: Ints) -> Floats:
        """The forecast of each case of a series, from its values up to the case's origin."""
        return self._with_and_without_season(values, origins, steps)[0]

    def seasons(self, values: Floats, origins: Ints, steps: Ints) -> list[Floats]:
        """The season's part in `forecast`."""
        whole, rest = self._with_and_without_season(values, origins, steps)
        return [whole - rest] * len(self.periods)

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "SmoothedBaseline":
        """Rebuild from `to_dict`."""
        period = checks.whole("period", data["period"], 1, MAX_SEASON)
        horizon = checks.whole("horizon", data["horizon"], 1, MAX_HORIZON)
        return cls(period, horizon, bool(data["log"]))
