"""Forecasts that need no search. Each is a weighted sum, given as its weights."""

import numpy as np

from ..series.features import Feature, Lag
from ..series.observed import Observed
from ..series.summaries import Summary
from .recipe import Recipe

Weights = dict[Feature | None, float]  # None stands for the constant 1


def smoothing(period: int, recipe: Recipe) -> Weights:
    """Level and season, with a fixed blend of damped trend, long-run drift and the last cycle."""
    parts = {"level": 1.0, "season": float(period > 1), "damped": recipe.damped_share}
    parts |= {"drift": recipe.drift_share, "repeat": recipe.repeat_share * (period > 1)}
    return {Summary(part, period): weight for part, weight in parts.items() if weight}


def baselines(observed: Observed, recipe: Recipe) -> dict[str, Weights]:
    """The baselines that suit a series, by name. Smoothing comes first."""
    values, period = observed.filled[: observed.length], observed.period
    rules: dict[str, Weights] = {
        "smoothing": smoothing(period, recipe),
        "naive": {Lag(1): 1.0},
        "drift": {Lag(1): 1.0, None: (values[-1] - values[0]) / max(1, len(values) - 1)},
        "mean": {None: float(np.nanmean(observed.values))},
    }
    return (
        rules | {"seasonal naive": {Lag(period): 1.0}} if 1 < period <= len(values) // 2 else rules
    )
