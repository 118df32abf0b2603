"""Giving a fitted series more data, or another history, with no refit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..models.cleaning import Cleaned
from ..models.simulation import drivers_read
from ..series.coercion import as_series, is_indexed, time_index
from ..series.features import DriverLag, Lag
from ..series.interchange import pandas_exog, pandas_y
from ..series.memory import Analogue
from ..series.summaries import Static
from .fitted import Fitted


def _refuse_unwanted(fitted: Fitted, exog: Any) -> None:
    if exog is not None and not fitted.observed.drivers:
        raise ValueError("drivers were given, but the model was fitted with none")


def started_from(fitted: Fitted, y: Any, exog: Any) -> Fitted:
    """The same members at the end of another history, which is taken as it is.

    Bare values start where the training series did, and bare drivers may go on after them.
    """
    (y, series), exog, known = fitted.placed(y), pandas_exog(exog), fitted.observed
    _refuse_unwanted(fitted, exog)
    observed = known.reading(series, None, y)
    end, times = len(observed.values), y.index
    if exog is not None and not is_indexed(exog):
        further = max(0, len(pd.DataFrame(exog)) - len(times))
        times = time_index(times).append(observed.times(end, end + further))
    observed = observed.merged(None, exog, times)
    for name in sorted(drivers_read(fitted.model.inputs)):
        if not observed.drivers[name].size:
            raise ValueError(f"the model reads the driver {name!r}; give its past in exog")
    if observed.first == known.first and np.array_equal(
        observed.values[: len(known.values)], known.values, equal_nan=True
    ):
        return fitted.following(observed)
    lags = [own.reach for own in fitted.model.inputs if isinstance(own, Lag | DriverLag)]
    lags += [own.window for own in fitted.model.inputs if isinstance(own, Analogue)]
    if observed.length < max(lags, default=1):
        raise ValueError(f"the model reads {max(lags)} values, but y has {observed.length}")
    earlier = (*known.earlier, replace(fitted.series.adjusted, earlier=()))
    fresh = Cleaned(replace(observed, earlier=earlier), recipe=fitted.series.recipe)
    return replace(fitted, series=fresh, model=fitted.current_model, mixture=fitted.current_mixture)


def updated(fitted: Fitted, y: Any, exog: Any) -> Fitted:
    """With new observations. Bare values follow the last one; a Series goes by its index."""
    observed, end = fitted.observed, len(fitted.observed.values)
    y = pandas_y(y)
    series = as_series([y] if np.isscalar(y) else y)
    if not is_indexed(y):
        series = series.set_axis(observed.times(end, end + len(series)))
    index = y.index if is_indexed(y) else series.index
    _refuse_unwanted(fitted, exog)
    merged = observed.merged(series, exog, index)
    unnumbered = isinstance(index, pd.RangeIndex) and index[0] == 0 and len(index) < end
    if unnumbered and not np.array_equal(merged.values, observed.values, equal_nan=True):
        raise ValueError(
            "y is indexed from 0, so it would overwrite the start of the series; "
            "give it its times, or pass y.to_numpy() to append it"
        )
    absent = [name for name, own in merged.drivers.items() if own is observed.drivers[name]]
    changing = drivers_read(own for own in fitted.model.inputs if not isinstance(own, Static))
    merged.require(changing.intersection(absent), end, len(merged.values))
    return fitted.following(merged)
