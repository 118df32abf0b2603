"""What a fitted forecaster's forecasts owe to each of its inputs."""

from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Ints
from ..models.decomposition import response_curve
from ..models.effects.filtering import latest_part
from ..models.effects.model import EffectsModel
from ..models.model import Model
from ..models.simulation import drivers_read
from ..series.rows import History, Rows
from .fitted import Fitted

_ROWS = 500


def explain(fitted: Fitted, h: int, exog: Any) -> pd.DataFrame:
    """See `Forecaster.explain`."""
    return pd.DataFrame(fitted.parts(h, exog), fitted.future_times(h))


def _latest_rows(history: History, length: int) -> Rows:
    return Rows(history, np.arange(max(0, length - 1 - _ROWS), max(1, length - 1)))


def _moves(member: Model, rows: Rows, order: Ints) -> list[tuple[str, float]]:
    """How far a member's forecasts move when each of its inputs, or its parts, is shuffled."""
    if isinstance(member, EffectsModel):
        parts = member.parts(rows).items()
        return [(name, float(np.nansum(np.abs(own[order] - own)))) for name, own in parts]
    return [(feature.label, move) for feature, move in member.sensitivities(rows, order).items()]


def importance(fitted: Fitted) -> pd.Series:
    """Each input's share of how far the members' one-step forecasts move when it is shuffled."""
    observed, shares = fitted.series.adjusted, dict[str, float]()
    rows = _latest_rows(observed.history(), observed.length)
    if fitted.effects:  # holidays and years show only over a long stretch
        first = max(0, observed.length - fitted.series.recipe.effect_history)
        times = np.arange(first, max(1, observed.length - 1))
        rows = Rows(rows.history, np.sort(np.random.default_rng(0).permutation(times)[: 2 * _ROWS]))
    order = np.random.default_rng(0).permutation(len(rows))
    for member, weight in zip(fitted.model.models, fitted.model.weights, strict=True):
        moves = _moves(member, rows, order)
        total = sum(move for _, move in moves) or 1
        for label, move in moves:
            shares[label] = shares.get(label, 0) + weight * (move / total)
    series = pd.Series(shares, name="importance", dtype=float).sort_index()
    return series.sort_values(ascending=False, kind="stable")


def response(fitted: Fitted, driver: str, points: int = 50) -> pd.Series:
    """See `Forecaster.response`."""
    observed = fitted.series.adjusted
    history = latest_part(observed.history(), 0, fitted.series.recipe)
    checks.one_of("driver", driver, observed.columns)

    def mean_forecast(other: History) -> float:
        return float(np.nanmean(fitted.model.predict(_latest_rows(other, len(other.values)))))

    mean_under = fitted.effects.mean_under(history) if fitted.effects else mean_forecast
    return fitted.series.level[0] * response_curve(mean_under, history, driver, points)


def drivers_used(fitted: Fitted) -> list[str]:
    """The columns of drivers that the model reads."""
    read = drivers_read(fitted.model.inputs)
    return [name for name, flags in fitted.observed.columns.items() if read.intersection(flags)]
