"""The lag table: a series arranged as cases to learn from."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from .alignment import placed, placed_drivers
from .coercion import NotTimesError, in_time_order, is_indexed, time_index
from .features import MAX_LAG, DriverLag, Feature, Lag
from .frequency import infer_timeline
from .rows import History, Rows
from .timeline import Timeline

MAX_CELLS = 1_000_000_000

Lags = int | Iterable[int]


def lag_list(name: str, lags: Lags, least: int = 1) -> list[int]:
    """Expand a count to 1..count, or check a list of lags.

    :param name: The argument's name, for errors.
    :param lags: A count, or the lags themselves.
    :param least: The smallest lag allowed in a list.
    :returns: The distinct lags, in order.
    """
    if not isinstance(lags, Iterable):
        return list(range(1, checks.whole(name, lags, 1, MAX_LAG) + 1))
    return sorted({checks.whole(f"each of {name}", lag, least, MAX_LAG) for lag in lags})


def _times_of(y: Any) -> pd.Index | None:
    """The times of a Series, or None if all that is known of its rows is their order."""
    if not isinstance(y, pd.Series) or len(y) < 2:
        return None
    try:
        times = time_index(y.index)
    except NotTimesError:
        return None
    # Numbers that start again from 0 are the row numbers of frames that were joined.
    return None if times.dtype.kind == "i" and (times == 0).sum() > 1 else times


def _by_row(exog: Any, y: Any) -> pd.DataFrame:
    """Drivers for a series with no times: matched by label if both have labels."""
    frame = pd.DataFrame(exog)
    if isinstance(y, pd.Series) and is_indexed(exog):
        if not (frame.index.is_unique or frame.index.equals(y.index)):
            raise ValueError("exog repeats an index value, so it cannot be aligned with y")
        frame = frame.reindex(y.index)
    if len(frame) != len(y):
        raise ValueError(f"exog has {len(frame)} rows, but y has {len(y)}")
    return frame.reset_index(drop=True)


def _arranged(y: Any, exog: Any) -> tuple[History, Ints, pd.Index]:
    """A series on its timeline, the steps at which it has a row, and those rows' labels."""
    values, times = checks.numeric_series("y", y), _times_of(y)
    labels = y.index if isinstance(y, pd.Series) else pd.RangeIndex(len(values))
    if times is None:
        times, exog = pd.RangeIndex(len(values)), None if exog is None else _by_row(exog, y)
        timeline, steps = Timeline("integer", 0, 1), np.arange(len(values))
    else:
        rows = in_time_order("y", pd.Series(np.arange(len(values)), times))
        if not times.is_monotonic_increasing:
            values, labels = values[rows.to_numpy()], labels[rows.to_numpy()]
        timeline = infer_timeline(rows.index)
        steps = timeline.steps(rows.index)
        values = values if steps[-1] < len(steps) else placed(np.empty(0), steps, values)
    drivers = placed_drivers({}, exog, times, timeline, range(len(values)))
    if drivers and all(np.isnan(own).all() for own in drivers.values()):
        raise ValueError("exog has no value at any of y's times")
    blank = np.full(len(values), np.nan)
    drivers = {name: np.append(own, blank[len(own) :]) for name, own in drivers.items()}
    return History(values, drivers, epochs=np.array([timeline.epoch])), steps, labels


class LagTable(Rows):
    """A series as cases to learn from: each row holds past values and a later one, its target.

    A Series is put in time order, and a time that is absent from its index is a gap, as NaN is. A
    row that touches a gap is left out. Arrays, lists, and Series whose labels are not times are
    taken as consecutive steps.

    :param y: The series: an array, a list or a Series.
    :param lags: The past values to use: a count, or a list in which 1 is the latest value.
    :param horizon: How many steps the target lies after the latest value.
    :param exog: Drivers, one column each. pandas objects are matched to a Series `y` by index, and
        anything else row by row.
    :param exog_lags: The drivers' lags, as for `lags`, or a dict of them by column. Lag 0 is the
        target's own time.
    :param features: More inputs, such as `Rolling(12)`.

    >>> import deap_tsforecast as tsf
    >>> tsf.LagTable([1, 2, 4, 8, 16], lags=2).to_frame()
       y[t-1]  y[t-2]  target
    2     2.0     1.0     4.0
    3     4.0     2.0     8.0
    4     8.0     4.0    16.0
    """

    _labels: pd.Index
    _labelled: Ints | None  # each label's position in the history, if some positions have none

    def __init__(
        self,
        y: Any,
        lags: Lags = 10,
        horizon: int = 1,
        exog: Any = None,
        exog_lags: Lags | Mapping[str, Lags] = 1,
        features: Iterable[Feature] = (),
    ) -> None:
        history, steps, self._labels = _arranged(y, exog)
        self._labelled = steps if len(steps) < len(history.values) else None
        inputs: list[Feature] = [Lag(lag) for lag in lag_list("lags", lags)]
        if not isinstance(exog_lags, Mapping):
            exog_lags = dict.fromkeys(history.drivers, exog_lags)
        for name, wanted in exog_lags.items():
            inputs += [DriverLag(name, lag) for lag in lag_list("exog_lags", wanted, 0)]
        horizon = checks.whole("horizon", horizon)
        origins = steps[: np.searchsorted(steps, len(history.values) - horizon)]
        self._fill(Rows(history, origins, horizon), [*inputs, *features])
        if np.ptp(self.target) == 0:
            raise ValueError(f"y is constant ({self.target[0]:g}), so there is nothing to learn")

    @classmethod
    def from_rows(cls, rows: Rows, features: Sequence[Feature]) -> Self:
        """Make a table from cases of your own choosing.

        :param rows: The cases.
        :param features: The inputs.
        :returns: A table of those `rows` whose target and `features` are all known.
        """
        table = cls.__new__(cls)
        table._labels, table._labelled = pd.RangeIndex(len(rows.history.values)), None
        table._fill(rows, features)
        return table

    def _fill(self, rows: Rows, features: Sequence[Feature]) -> None:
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
            advice = (
                "; times absent from its index are gaps, so to take its rows as consecutive "
                "steps, call reset_index(drop=True) on it and on its drivers"
            )
            raise ValueError(
                f"y is too short, or has too many missing values: its {len(self._labels)} "
                f"values give {known.sum()} complete rows for inputs that reach back "
                f"{max(feature.reach for feature in self.features)} steps; 2 are needed"
                f"{'' if self._labelled is None else advice}"
            )
        self.__dict__ = vars(Rows.take(rows, known)) | vars(self)

    def __repr__(self) -> str:
        return f"LagTable({len(self)} rows: {', '.join(map(str, self.features))})"

    @property
    def index(self) -> pd.Index:
        """The series' own label of each row's target."""
        at = self.origins + self.steps
        return self._labels[at if self._labelled is None else self._labelled.searchsorted(at)]

    @property
    def X(self) -> Floats:
        """The inputs, with one row a case and one column a feature."""
        return self.matrix(self.features).T

    def with_features(self, features: Iterable[Feature]) -> Self:
        """Add inputs.

        :param features: The inputs to add, unless the table has them.
        :returns: A table with them, less the rows where they are unknown.
        """
        extra = [feature for feature in features if feature not in self.features]
        if not extra:
            return self
        table = type(self).__new__(type(self))
        table._labels, table._labelled = self._labels, self._labelled
        table._fill(self, [*self.features, *extra])
        return table

    def split(self, at: float) -> tuple[Self, Self]:
        """Cut the table in time order, for training and testing.

        Earlier rows whose target comes after the later rows' first origin are left out, and the
        earlier table does not hold the later values.

        :param at: The number of rows before the cut, or their share as a float.
        :returns: The earlier and the later table.
        """
        if not isinstance(at, Integral):
            at = round(checks.number("the fraction to split at", at, 0, 1) * len(self))
        cut = checks.whole("the row to split at", at, 2, len(self) - 1)
        end = self.origins[cut] + 1
        earlier = self.take(self.origins + self.steps < end)
        if len(earlier) < 2:
            raise ValueError(f"splitting at row {cut} leaves fewer than 2 rows before the horizon")
        earlier.history = self.history.until(end)
        return earlier, self.take(slice(cut, None))

    def to_frame(self) -> pd.DataFrame:
        """The inputs and the target, by the target's time."""
        columns = {feature.label: self.column(feature) for feature in self.features}
        return pd.DataFrame({**columns, "target": self.target}, index=self.index)
