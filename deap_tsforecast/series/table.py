"""The lag table: a series arranged as cases to learn from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from .features import MAX_LAG, DriverLag, Feature, Lag
from .rows import History, Rows

MAX_CELLS = 1_000_000_000

Lags = int | Iterable[int]


def lag_list(name: str, lags: Lags, least: int = 1) -> list[int]:
    """Expand a count to 1..count, or check a list of lags."""
    if not isinstance(lags, Iterable):
        return list(range(1, checks.whole(name, lags, 1, MAX_LAG) + 1))
    return sorted({checks.whole(f"each of {name}", lag, least, MAX_LAG) for lag in lags})


def driver_names(frame: pd.DataFrame) -> list[str]:
    """The names of exogenous columns, as distinct texts."""
    names = [name if isinstance(name, str) else f"x{name}" for name in frame.columns]
    if len(set(names)) < len(names):
        raise ValueError(f"exog has two columns with the same name: {names}")
    return names


def _drivers(exog: Any, y: Any) -> dict[str, Floats]:
    if exog is None:
        return {}
    frame = pd.DataFrame(exog)
    parts = exog.values() if isinstance(exog, Mapping) else [exog]
    if isinstance(y, pd.Series) and any(isinstance(p, pd.Series | pd.DataFrame) for p in parts):
        if not (frame.index.is_unique or frame.index.equals(y.index)):
            raise ValueError("exog repeats an index value, so it cannot be aligned with y")
        if not y.index.isin(frame.index).any():
            raise ValueError("exog and y have no index value in common")
        frame = frame.reindex(y.index)
    if len(frame) != len(y):
        raise ValueError(f"exog has {len(frame)} rows, but y has {len(y)}")
    names = driver_names(frame)
    return {
        name: checks.numeric_series(f"exog column {name!r}", frame.iloc[:, at])
        for at, name in enumerate(names)
    }


class LagTable(Rows):
    """Rows of past values, each with the value `horizon` steps ahead as its target.

    `y` is an array, a list or a Series with one element a time step. `lags` and `exog_lags` are
    counts or lists; `exog_lags` may differ by column, and its lag 0 is the target's own time.
    `features` adds other inputs. A row that touches a missing value is left out.
    """

    _index: pd.Index

    def __init__(
        self,
        y: Any,
        lags: Lags = 10,
        horizon: int = 1,
        exog: Any = None,
        exog_lags: Lags | Mapping[str, Lags] = 1,
        features: Iterable[Feature] = (),
    ) -> None:
        values = checks.numeric_series("y", y)
        index = y.index if isinstance(y, pd.Series) else pd.RangeIndex(len(values))
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and not (
            index.is_monotonic_increasing and index.is_unique
        ):
            raise ValueError("y must be in time order, with no time repeated")
        drivers = _drivers(exog, y)
        inputs: list[Feature] = [Lag(lag) for lag in lag_list("lags", lags)]
        if not isinstance(exog_lags, Mapping):
            exog_lags = dict.fromkeys(drivers, exog_lags)
        for name, wanted in exog_lags.items():
            inputs += [DriverLag(name, lag) for lag in lag_list("exog_lags", wanted, 0)]
        horizon = checks.whole("horizon", horizon)
        origins = np.arange(max(0, len(values) - horizon))
        self._fill(Rows(History(values, drivers), origins, horizon), [*inputs, *features], index)
        if np.ptp(self.target) == 0:
            raise ValueError(f"y is constant ({self.target[0]:g}), so there is nothing to learn")

    @classmethod
    def from_rows(cls, rows: Rows, features: Sequence[Feature]) -> Self:
        """A table of those `rows` whose target and `features` are all known."""
        table = cls.__new__(cls)
        table._fill(rows, features, pd.RangeIndex(len(rows.history.values)))
        return table

    def _fill(self, rows: Rows, features: Sequence[Feature], index: pd.Index) -> None:
        self.features = tuple(dict.fromkeys(features))
        if not self.features:
            raise ValueError("a table needs at least one lag or feature")
        for feature in self.features:
            if not isinstance(feature, Feature):
                raise TypeError(f"a feature must be a Feature such as Lag(1), not {feature!r}")
        if len(rows) * len(self.features) > MAX_CELLS:
            raise ValueError(
                f"{len(rows):,} rows x {len(self.features):,} inputs is over the limit of "
                f"{MAX_CELLS:,} cells"
            )
        known = np.isfinite(rows.target) & np.isfinite(rows.last)
        for feature in self.features:
            known &= np.isfinite(
                rows.cache[feature] if feature in rows.cache else feature.compute(rows)
            )
        if known.sum() < 2:
            raise ValueError(
                f"y is too short, or has too many missing values: its {len(rows.history.values)} "
                f"values give {known.sum()} complete rows for inputs that reach back "
                f"{max(feature.reach for feature in self.features)} steps; 2 are needed"
            )
        self.__dict__.update(vars(Rows.take(rows, known)), features=self.features, _index=index)

    def __repr__(self) -> str:
        return f"LagTable({len(self)} rows: {', '.join(map(str, self.features))})"

    @property
    def index(self) -> pd.Index:
        """The series' own label of each row's target."""
        return self._index[self.origins + self.steps]

    @property
    def X(self) -> Floats:
        """The inputs, with one row a case and one column a feature."""
        return self.matrix(self.features).T

    def with_features(self, features: Iterable[Feature]) -> Self:
        """The same table with more inputs, less the rows where they are unknown."""
        extra = [feature for feature in features if feature not in self.features]
        if not extra:
            return self
        table = type(self).__new__(type(self))
        table._fill(self, [*self.features, *extra], self._index)
        return table

    def split(self, at: float) -> tuple[Self, Self]:
        """The earlier and the later rows, cut at a row count or a fraction.

        Earlier rows whose target comes after the later rows' first origin are left out, and the
        earlier table does not hold the later values.
        """
        if not isinstance(at, Integral):
            at = round(checks.number("the fraction to split at", at, 0, 1) * len(self))
        cut = checks.whole("the row to split at", at, 2, len(self) - 1)
        end = self.origins[cut] + 1
        earlier = self.take(self.origins + self.steps < end)
        if len(earlier) < 2:
            raise ValueError(f"splitting at row {cut} leaves fewer than 2 rows before the horizon")
        history = self.history
        kept = history.starts < end
        earlier.history = replace(
            history,
            values=history.values[:end],
            drivers={name: column[:end] for name, column in history.drivers.items()},
            starts=history.starts[kept],
            clocks=history.clocks[kept],
        )
        return earlier, self.take(slice(cut, None))

    def to_frame(self) -> pd.DataFrame:
        """The inputs and the target, by the target's time."""
        columns = {feature.label: self.column(feature) for feature in self.features}
        return pd.DataFrame({**columns, "target": self.target}, index=self.index)
