"""The table of cases that every search learns from."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from .alignment import arranged
from .categories import with_same_flags
from .features import MAX_LAG, Feature
from .rows import History, Rows, steps_ahead

MAX_CELLS = 1_000_000_000


class CaseTable(Rows):
    """Cases to learn from. A case is a series, an origin in it, and a step ahead.

    Its inputs are known at the origin, and its target is the value that many steps later. A case
    that touches a gap is left out, and no input reaches from one series into another. `LagTable`
    is the usual table of one series and one step.

    :param series: The series by name: each an array, a list or a Series, as `LagTable` takes it.
    :param features: The inputs.
    :param horizon: Each origin gives a case for every step from 1 to this.
    :param exog: Each series' drivers, by the same names.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.CaseTable({"a": [1, 2, 3], "b": [10, 20]}, [tsf.Lag(1)], horizon=2)
    >>> table.to_frame().reset_index()
      series  origin  step  y[t-1]  target
    0      a       0     1     1.0     2.0
    1      a       0     2     1.0     3.0
    2      a       1     1     2.0     3.0
    3      b       0     1    10.0    20.0
    """

    _keys: pd.Index
    _labels: pd.Index
    _labelled: Ints | None  # each label's position in the history, if some positions have none

    def __init__(
        self,
        series: Mapping[Hashable, Any],
        features: Sequence[Feature],
        horizon: int = 1,
        exog: Mapping[Hashable, Any] | None = None,
    ) -> None:
        if not isinstance(series, Mapping) or not series:
            raise ValueError("series must be a dict with at least one series, by name")
        parts = [arranged(y, (exog or {}).get(key)) for key, y in series.items()]
        histories, steps, (first, *labels) = zip(*parts, strict=True)
        drivers = with_same_flags([own.drivers for own in histories])
        history = History.join(
            [replace(own, drivers=flags) for own, flags in zip(histories, drivers, strict=True)]
        )
        origins = np.concatenate([*map(np.add, steps, history.starts)])
        most = max(1, MAX_CELLS // max(1, len(origins) * len(features)))
        self._keys, self._labels = pd.Index(list(series), tupleize_cols=False), first.append(labels)
        self._labelled = origins if len(origins) < len(history.values) else None
        horizon = checks.whole("horizon", horizon, 1, min(most, MAX_LAG))
        self._fill(steps_ahead(history, origins, horizon), features)

    @classmethod
    def from_rows(cls, rows: Rows, features: Sequence[Feature]) -> Self:
        """Make a table from cases of your own choosing.

        :param rows: The cases.
        :param features: The inputs.
        :returns: A table of those `rows` whose target and `features` are all known.
        """
        table = cls.__new__(cls)
        table._labels, table._labelled = pd.RangeIndex(len(rows.history.values)), None
        table._keys = pd.RangeIndex(len(rows.history.starts))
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
        return f"{type(self).__name__}({len(self)} rows: {', '.join(map(str, self.features))})"

    @property
    def index(self) -> pd.Index:
        """The series' own label of each row's target."""
        return self._label(self.origins + self.steps)

    def _label(self, at: Ints) -> pd.Index:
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
        table._keys, table._labels, table._labelled = self._keys, self._labels, self._labelled
        table._fill(self, [*self.features, *extra])
        return table

    def split(self, at: float) -> tuple[Self, Self]:
        """Cut each series in time order, for training and testing.

        :param at: The share of each series' origins before the cut, or of the rows as a count.
        :returns: The earlier table, which holds none of the later values, and the later one.
        """
        share = checks.number("the share", at / len(self) if isinstance(at, Integral) else at, 0, 1)
        history, owners = self.history, np.broadcast_to(self.series, len(self))
        cuts = pd.Series(self.origins).groupby(owners).quantile(share, interpolation="lower")
        cuts = cuts.reindex(range(len(history.starts)), fill_value=-1).to_numpy()
        earlier = self.take(self.origins + self.steps <= cuts[owners])
        checks.whole("the number of rows before the cut", len(earlier), 2)
        later = np.arange(len(history.values)) > cuts.repeat(history.stops - history.starts)
        drivers = {name: np.where(later, np.nan, own) for name, own in history.drivers.items()}
        values = np.where(later, np.nan, history.values)
        earlier.history = replace(history, values=values, drivers=drivers)
        return earlier, self.take(self.origins >= cuts[owners])

    def to_frame(self) -> pd.DataFrame:
        """The inputs and the target, by series, origin and step."""
        keys = self._keys[np.broadcast_to(self.series, len(self))]
        cases = {"series": keys, "origin": self._label(self.origins), "step": self.steps}
        columns = {feature.label: self.column(feature) for feature in self.features}
        index = pd.MultiIndex.from_arrays(list(cases.values()), names=list(cases))
        return pd.DataFrame({**columns, "target": self.target}, index)
