"""Several recordings of one system, as one series with earlier ones behind it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..models.cleaning import Cleaned
from ..models.recipe import Recipe
from ..series.interchange import pandas_y
from ..series.observed import Observed
from .settings import Settings


def _by_key(given: Any) -> dict[Hashable, Any]:
    return dict(given) if isinstance(given, Mapping) else dict(enumerate(given))


def recordings(y: Any, exog: Any, settings: Settings) -> dict[Hashable, Observed]:
    """Each recording by its key or its place; a lone series by None."""
    listed = _by_key(y) if isinstance(y, Mapping | list | tuple) else {}
    # A column may come as a list of one-value rows.
    parts = map(pandas_y, listed.values())
    if not listed or not all(np.ndim(own) and np.size(own) > 1 for own in parts):
        return {None: settings.observed(y, exog)}
    drivers = dict.fromkeys(listed) if exog is None else {}
    if isinstance(exog, Mapping | list | tuple):
        drivers = _by_key(exog)
    if drivers.keys() != listed.keys():
        raise ValueError(f"exog must hold a table for each of the recordings {list(listed)}")
    series: dict[Hashable, Observed] = {}
    for key, values in listed.items():
        try:
            own = settings.observed(values, drivers[key])
            first = next(iter(series.values()), own)
            if own.drivers.keys() != first.drivers.keys():
                raise ValueError(f"its drivers are {list(own.drivers)}, not {list(first.drivers)}")
            if (own.period, own.long_period) != (first.period, first.long_period):
                raise ValueError("its times have another step than the first recording's")
        except ValueError as error:
            raise ValueError(f"in recording {key!r}, {error}") from None
        series[key] = own
    return series


def together(series: Sequence[Observed], recipe: Recipe) -> Observed:
    """The last recording, with the others behind it. Those lose their outliers, but no break."""
    earlier = tuple(Cleaned.of(own, recipe).unbroken.adjusted for own in series[:-1])
    return replace(series[-1], earlier=earlier)
