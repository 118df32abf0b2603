"""The lag table: a series arranged as cases to learn from."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core import checks
from .alignment import arranged
from .cases import CaseTable
from .categories import flags_of
from .features import MAX_LAG, DriverLag, Feature, Lag
from .rows import Rows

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


class LagTable(CaseTable):
    """A series as cases to learn from: each row holds past values and a later one, its target.

    A Series is put in time order, and a time that is absent from its index is a gap, as NaN is. A
    row that touches a gap is left out. Arrays, lists, and Series whose labels are not times are
    taken as consecutive steps.

    :param y: The series: an array, a list, a Series, or a Polars frame of times and values.
    :param lags: The past values to use: a count, or a list in which 1 is the latest value.
    :param horizon: How many steps the target lies after the latest value.
    :param exog: Drivers, one column each. Those that have times are matched to `y` by time, and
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

    def __init__(
        self,
        y: Any,
        lags: Lags = 10,
        horizon: int = 1,
        exog: Any = None,
        exog_lags: Lags | Mapping[str, Lags] = 1,
        features: Iterable[Feature] = (),
    ) -> None:
        history, steps, self._labels = arranged(y, exog)
        self._keys = pd.RangeIndex(1)
        self._labelled = steps if len(steps) < len(history.values) else None
        inputs: list[Feature] = [Lag(lag) for lag in lag_list("lags", lags)]
        if not isinstance(exog_lags, Mapping):
            exog_lags = dict.fromkeys(history.drivers, exog_lags)
        for column, wanted in exog_lags.items():
            for name in flags_of(column, history.drivers) or [column]:
                inputs += [DriverLag(name, lag) for lag in lag_list("exog_lags", wanted, 0)]
        horizon = checks.whole("horizon", horizon)
        origins = steps[: np.searchsorted(steps, len(history.values) - horizon)]
        self._fill(Rows(history, origins, horizon), [*inputs, *features])
        if np.ptp(self.target) == 0:
            raise ValueError(f"y is constant ({self.target[0]:g}), so there is nothing to learn")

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
        return super().to_frame().set_axis(self.index)
