"""Rolling-origin backtests, with simple methods beside the forecaster."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from ..models.html_tables import frame_html
from ..models.intervals import Levels, checked_levels
from ..models.model import Model
from ..models.recipe import RECIPE
from ..models.screening import candidate_inputs
from ..models.skill import diebold_mariano
from ..models.transform import Transform, Transformed
from ..series.metrics import naive_error
from ..series.observed import Observed
from ..series.timeline import MAX_HORIZON
from .design import Design
from .fitted import Fitted

BASELINES = ("naive", "seasonal_naive", "linear_ar")
Fit = Callable[[dict[Hashable, Observed]], Mapping[Hashable, Fitted]]


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts from several origins in the past, beside those of three baselines.

    :param forecasts: A row for each window and step: `cutoff`, `ds`, `step`, the actual `y`,
        `forecast`, any interval ends, the baselines, and MASE's `scale`. A panel's has `unique_id`.
    :param overlap: How many successive windows share a step.
    """

    forecasts: pd.DataFrame
    overlap: int

    def scores(self) -> pd.DataFrame:
        """MAE, RMSE and MASE by method, with the Diebold-Mariano p-value against `forecast`."""
        known, table = self.forecasts.dropna(subset="y"), {}
        for method in ("forecast", *BASELINES):
            misses = (known[method] - known["y"]).abs()
            table[method] = {
                "mae": misses.mean(),
                "rmse": math.sqrt((misses**2).mean()),
                "mase": (misses / known["scale"].where(known["scale"] > 0)).mean(),
                "p_value": math.nan if method == "forecast" else self.diebold_mariano(method)[1],
            }
        return pd.DataFrame(table).T

    def diebold_mariano(self, against: str = "naive", power: float = 1) -> tuple[float, float]:
        """Test the forecaster against a baseline, on each window's mean loss.

        In a panel the losses are scaled, and each series gives one.

        :param against: "naive", "seasonal_naive" or "linear_ar".
        :param power: 1 for absolute errors, 2 for squared ones.
        :returns: The statistic, which is negative if the forecaster is better, and the p-value.
        """
        checks.one_of("against", against, BASELINES)
        known = self.forecasts.dropna(subset="y")
        panel = "unique_id" in known
        misses = known[["forecast", against]].sub(known["y"], axis=0).abs()
        if panel:
            misses = misses.div(known["scale"].where(known["scale"] > 0), axis=0)
        groups = known["unique_id" if panel else "cutoff"]
        losses = (misses ** checks.number("power", power)).groupby(groups, sort=False).mean()
        own, other = losses.to_numpy().T
        return diebold_mariano(own, other, 1 if panel else self.overlap)

    def coverage(self) -> pd.Series:
        """The share of actual values inside each interval, by its level."""
        known = self.forecasts.dropna(subset="y")
        levels = [name.removeprefix("lo-") for name in known if name.startswith("lo-")]
        shares = {
            float(own): known["y"].between(known[f"lo-{own}"], known[f"hi-{own}"]).mean()
            for own in levels
        }
        return pd.Series(shares, name="coverage", dtype=float)

    def __str__(self) -> str:
        scores = self.scores()
        table = scores.to_string(float_format="{:.4g}".format, na_rep="")
        return "\n".join([table, *self._notes(scores)])

    def _repr_html_(self) -> str:
        return frame_html(scores := self.scores(), notes=self._notes(scores))

    def _notes(self, scores: pd.DataFrame) -> list[str]:
        lines = [
            f"The {own:g}% interval covers {share:.0%}." for own, share in self.coverage().items()
        ]
        measure = "mase" if "unique_id" in self.forecasts else "mae"
        better = [
            own for own in BASELINES if scores.at[own, measure] <= scores.at["forecast", measure]
        ]
        if better:
            lines.append(f"The forecaster does not beat: {', '.join(better)}.")
        return lines


def _linear(train: Observed) -> Model | None:
    train = train.without(train.late_drivers())
    try:
        transform = Transform.learn(train.history(), "none", "none", 1)
        design = Design(train, transform, candidate_inputs(train, RECIPE), RECIPE)
        return Transformed(design.linear_formula, transform)
    except ValueError:  # too few rows
        return None


def _baselines(known: Observed, linear: Model | None, h: int) -> dict[str, Floats]:
    values, period = known.filled, min(known.period, len(known.values))
    origin = np.array([len(values) - 1])
    return {
        "naive": np.full(h, values[-1]),
        "seasonal_naive": np.resize(values[-period:], h),
        "linear_ar": linear.paths(known.history(h), origin, h, known.known_ahead)[0]
        if linear
        else np.full(h, values[-1]),  # so that every method is scored on the same rows
        "scale": np.full(h, naive_error(known.values, period if len(values) > period else 1)),
    }


def first_cutoff(observed: Observed, h: int, windows: int, step: int | None) -> int:
    """How many values the first window trains on."""
    checks.whole("h", h, 1, MAX_HORIZON)
    stride = h if step is None else checks.whole("step", step)
    needed = h + (checks.whole("windows", windows) - 1) * stride
    if observed.length - needed < 2:
        raise ValueError(
            f"{windows} windows of {h} steps need {needed + 2} values, not {observed.length}"
        )
    return observed.length - needed


def run_backtest(
    fit: Fit,
    series: Mapping[Hashable, Observed],
    h: int,
    windows: int,
    step: int | None,
    refit: bool,
    level: Levels,
) -> Backtest:
    """Forecast `windows` stretches of `h` steps, `step` apart, that end with each series."""
    firsts = {key: first_cutoff(own, h, windows, step) for key, own in series.items()}
    levels, step, parts = checked_levels(level), step or h, []
    for window in range(windows):
        known = {key: own.until(firsts[key] + window * step) for key, own in series.items()}
        if refit or not window:
            fitted = fit(known)
            linear = {key: _linear(known[key]) for key in fitted}
            times = {key: series[key].times(0, series[key].length) for key in fitted}
        for key, own in fitted.items():
            stop = len(known[key].values)
            current = own.following(replace(known[key], fill=own.observed.fill))
            columns = {
                "unique_id": [key] * h,
                "cutoff": times[key][[stop - 1] * h],
                "ds": times[key][stop : stop + h],
                "step": np.arange(1, h + 1),
                "y": series[key].values[stop : stop + h],
            }
            parts.append(
                pd.DataFrame(
                    columns
                    | current.forecast(h, levels, strict=False)
                    | _baselines(current.observed, linear[key], h)
                )
            )
    return Backtest(pd.concat(parts, ignore_index=True), math.ceil(h / step))
