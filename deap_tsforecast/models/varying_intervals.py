"""Prediction intervals whose width follows the seasons, the calendar and the drivers."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from ..series.dates import Holiday
from ..series.drivers import Hinge
from ..series.features import Feature, Fourier
from ..series.observed import Observed
from ..series.regression import forward_selection, least_squares
from ..series.rows import Rows, every_time
from ..series.terminals import waves
from ..series.timeline import MAX_HORIZON
from .effects import EffectsModel, observed_ahead, unfilled
from .effects_recipe import EFFECTS_RECIPE, EffectsRecipe
from .intervals import Intervals, Levels
from .recipe import RECIPE, Recipe

_MOST_FEATURES = 8
_ERROR_CELLS = 30_000
_WIDEST = math.log(10)  # times the usual width, or a tenth of it


def _candidates(model: EffectsModel) -> list[Feature]:
    """What the size of an error may depend on: the seasons, and the inputs of the effects."""
    found = [own for length in model.seasons.values() for own in waves(length, 3)]
    for own in sorted(model.inputs, key=lambda feature: feature.name):
        if isinstance(own, Holiday):
            found += [Holiday(own.region), Holiday(own.region, "", -2, 2)]
        elif own.exogenous and not isinstance(own, Fourier):
            found.append(own)
        if isinstance(own, Hinge):
            found.append(replace(own, side="above" if own.side == "below" else "below"))
    return list(dict.fromkeys(found))


def _log_widths(lines: Floats, sizes: Floats, cost: float) -> tuple[list[int], Floats]:
    """The lines that explain errors' sizes, and their weights in a gamma regression."""
    lines = lines - lines.mean(axis=1, keepdims=True)
    chosen = forward_selection(lines, np.sqrt(sizes) - np.sqrt(sizes).mean(), cost, _MOST_FEATURES)
    design, fitted = np.column_stack([np.ones(len(sizes)), *lines[chosen]]), np.zeros(len(sizes))
    for _ in range(4):
        aims = fitted + np.minimum(sizes / np.exp(fitted) - 1, 5)
        weights = least_squares(design, aims, ridge=0.05).weights
        fitted = np.clip(design @ weights, -_WIDEST, _WIDEST)
    return chosen, weights[1:]


@dataclass(frozen=True, eq=False)
class VaryingIntervals:
    """`Intervals` for an `EffectsModel`, widened where its errors were larger.

    :param model: The model.
    :param intervals: The intervals at a usual time.
    :param widths: Features, each with a weight and a centre. The logarithm of the factor on an
        interval's width is the sum of `weight * (feature - centre)`.
    """

    model: EffectsModel
    intervals: Intervals
    widths: tuple[tuple[Feature, float, float], ...] = ()

    @classmethod
    def fit(
        cls,
        model: EffectsModel,
        y: Any,
        h: int,
        exog: Any = None,
        recipe: EffectsRecipe = EFFECTS_RECIPE,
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
        observed, steps = (
            Observed.with_future(y, exog),
            max(2, checks.whole("h", h, 1, MAX_HORIZON)),
        )
        history, origins = (
            unfilled(observed, steps),
            observed.latest_origins(recipe.error_span * steps + 1000),
        )
        checks.whole("the length of y", observed.length, 2)
        # An irrational stride favours no time of any season.
        share = max(30, _ERROR_CELLS / steps) / len(origins)
        origins = origins[np.arange(len(origins)) * 0.6180339887 % 1 < share]
        sampled = Recipe(trust_origins=RECIPE.trust_origins * min(1, share))
        forecasts = model.paths(history, origins, steps, observed.drivers)
        actual = np.where(np.isfinite(forecasts), observed.actual(origins, steps), np.nan)
        intervals = Intervals.from_errors(forecasts, actual, observed.values, sampled)
        misses, found = intervals.misses(forecasts, actual), cls(model, intervals)
        targets, seen = origins[:, None] + np.arange(1, steps + 1), np.isfinite(misses)
        times, which = np.unique(targets[seen], return_inverse=True)
        if (features := _candidates(model)) and times.size and misses[seen].any():
            # Errors at one time are alike from every origin, so each time counts once.
            sizes = np.bincount(which, misses[seen]) / np.bincount(which)
            rows = every_time(history).take(times)
            lines = np.nan_to_num(rows.matrix(features))
            chosen, weights = _log_widths(lines, sizes / sizes.mean(), recipe.width_cost)
            centres = lines[chosen].mean(axis=1).tolist()
            widths = zip([features[at] for at in chosen], weights.tolist(), centres, strict=True)
            found = replace(found, widths=tuple(widths))
            misses[seen] /= found.factors(rows)[which]
        fitted = (
            len(model.baseline.weights)
            + len(model.effects)
            + sum(own.evolved for own in model.effects)
        )
        optimism = recipe.margin + recipe.optimism * fitted / np.isfinite(observed.values).sum()
        intervals = intervals.reshaped(misses)
        return replace(found, intervals=replace(intervals, scales=intervals.scales * optimism))

    def factors(self, rows: Rows) -> Floats:
        """How many times its usual width the interval of each row is."""
        logs = (
            weight * np.nan_to_num(rows.column(own) - centre) for own, weight, centre in self.widths
        )
        return np.exp(np.clip(sum(logs, np.zeros(len(rows))), -_WIDEST, _WIDEST))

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
        columns = self.intervals.columns(self.model.predict(rows), level, self.factors(rows))
        return pd.DataFrame(
            columns, observed.times(observed.length, observed.length + len(rows))
        ).tail(h)

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, with the model's."""
        intervals = {name: np.asarray(own).tolist() for name, own in asdict(self.intervals).items()}
        widths = [[own.to_dict(), *numbers] for own, *numbers in self.widths]
        return {"model": self.model.to_dict(), "intervals": intervals, "widths": widths}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "VaryingIntervals":
        """Rebuild from `to_dict`.

        :param data: The plain data.
        :returns: The intervals, with their model.
        """
        widths = tuple(
            (
                Feature.from_dict(own),
                checks.number("a weight", weight, -math.inf),
                checks.number("a centre", centre, -math.inf),
            )
            for own, weight, centre in data["widths"]
        )
        return cls(
            EffectsModel.from_dict(data["model"]), Intervals.from_dict(data["intervals"]), widths
        )
