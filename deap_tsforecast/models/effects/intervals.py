"""Prediction intervals whose width follows the seasons, the calendar and the drivers."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core import checks
from ..._core.thinning import thinned
from ...series.observed import Observed
from ...series.rows import Rows
from ...series.timeline import MAX_HORIZON
from ..intervals import Intervals, Levels
from ..recipe import RECIPE, Recipe
from ..widths import Widths, width_features
from .model import EffectsModel, observed_ahead, unfilled

_ERROR_CELLS = 30_000


def measured_intervals(
    model: EffectsModel, observed: Observed, steps: int, recipe: Recipe
) -> tuple[Intervals, Widths]:
    """See `VaryingIntervals.fit`."""
    steps = max(2, steps)
    origins = observed.latest_origins(recipe.error_span * steps + 1000)
    share = max(30, _ERROR_CELLS / steps) / max(1, len(origins))
    origins = thinned(origins, share)
    sampled = replace(recipe, trust_origins=recipe.trust_origins * min(1, share))
    history = unfilled(observed, steps)
    forecasts = model.paths(history, origins, steps, observed.known_ahead)
    actual = np.where(np.isfinite(forecasts), observed.actual(origins, steps), np.nan)
    intervals = Intervals.from_errors(forecasts, actual, observed.values, sampled)
    features = width_features(model.seasons.values(), model.inputs, observed.known_ahead)
    misses = intervals.misses(forecasts, actual)
    widths, misses = Widths.fit(features, history, origins, misses, recipe)
    weights = model.parameters + sum(own.evolved for own in model.effects)
    optimism = recipe.width_margin + recipe.optimism * weights / np.isfinite(observed.values).sum()
    intervals = intervals.reshaped(misses, recipe)
    return replace(intervals, scales=intervals.scales * optimism), widths


@dataclass(frozen=True, eq=False)
class VaryingIntervals:
    """`Intervals` for an `EffectsModel`, widened where its errors were larger.

    :param model: The model.
    :param intervals: The intervals at a usual time.
    :param widths: The factor on their width at any other.
    """

    model: EffectsModel
    intervals: Intervals
    widths: Widths

    @classmethod
    def fit(
        cls,
        model: EffectsModel,
        y: Any,
        h: int,
        exog: Any = None,
        recipe: Recipe = RECIPE,
    ) -> "VaryingIntervals":
        """Measure a model's errors from many origins in the series that it was fitted to.

        They are enlarged by the number of weights for each value, since the model has seen them.

        :param model: The model.
        :param y: The series.
        :param h: How many steps ahead to measure. Further steps are extrapolated.
        :param exog: The drivers that the model reads.
        :param recipe: The tuned numbers.
        :returns: The intervals.
        """
        observed, steps = Observed.with_future(y, exog), checks.whole("h", h, 1, MAX_HORIZON)
        checks.whole("the length of y", observed.length, 2)
        return cls(model, *measured_intervals(model, observed, steps, recipe))

    def forecast(self, y: Any, h: int, exog: Any = None, level: Levels = (80, 95)) -> pd.DataFrame:
        """Forecast with intervals.

        :param y: The series so far.
        :param h: The number of steps.
        :param exog: Drivers, as for `Model.simulate`.
        :param level: The share of values that an interval should hold, in percent; or several.
        :returns: `forecast`, then `lo-L` and `hi-L` for each level L, by time.
        """
        observed, rows = observed_ahead(self.model, y, h, exog)
        # Missing values at the end of y are steps that the intervals have grown over.
        rows = Rows(
            rows.history, rows.origins[0].repeat(rows.steps[-1]), np.arange(rows.steps[-1]) + 1
        )
        columns = self.intervals.columns(self.model.predict(rows), level, self.widths.of(rows))
        return pd.DataFrame(
            columns, observed.times(observed.length, observed.length + len(rows))
        ).tail(h)

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, with the model's."""
        intervals = {name: np.asarray(own).tolist() for name, own in asdict(self.intervals).items()}
        widths = self.widths.to_list()
        return {"model": self.model.to_dict(), "intervals": intervals, "widths": widths}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "VaryingIntervals":
        """Rebuild from `to_dict`.

        :param data: The plain data.
        :returns: The intervals, with their model.
        """
        model, widths = EffectsModel.from_dict(data["model"]), Widths.from_list(data["widths"])
        return cls(model, Intervals.from_dict(data["intervals"]), widths)
