"""The members that compete for weight: simple ones first, then evolved ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..models.model import Model
from ..series.features import Lag
from ..series.observed import Observed
from ..series.summaries import Summary
from .linear import linear_formula
from .views import View

SMOOTHING_WEIGHTS = {"level": 1.0, "season": 1.0, "damped": 0.5, "drift": 0.35, "repeat": 0.1}


@dataclass(frozen=True)
class Candidate:
    """Models that share one weight. `refit` gives their like, if any, for a longer series."""

    name: str
    prior: float
    parameters: float
    models: Sequence[Model]
    refit: Callable[[Observed], Sequence[Model]]


def smoothing_model(period: int) -> Model:
    """Level and season, with a fixed blend of damped trend and long-run drift."""
    weights = {
        p: w for p, w in SMOOTHING_WEIGHTS.items() if period > 1 or p not in ("season", "repeat")
    }
    return linear_formula([Summary(part, period) for part in weights], list(weights.values()))


def _rule(name: str, observed: Observed) -> list[Model]:
    values = observed.filled[: observed.length]
    if name == "smoothing":
        return [smoothing_model(observed.period)]
    if name == "mean":
        return [linear_formula([None], [float(np.nanmean(observed.values))])]
    drift = (values[-1] - values[0]) / max(1, len(values) - 1) if name == "drift" else 0.0
    lag = Lag(observed.period if name == "seasonal naive" else 1)
    return [linear_formula([lag, None], [1.0, drift])]


def simple_candidates(observed: Observed) -> list[Candidate]:
    """Smoothing, which comes first, and the rules that need no search."""
    rules = {"smoothing": (1.0, 0), "naive": (0.02, 0), "drift": (0.01, 1), "mean": (0.01, 1)}
    if 1 < observed.period <= observed.length // 2:
        rules["seasonal naive"] = (0.02, 0)
    return [
        Candidate(name, prior, parameters, _rule(name, observed), partial(_rule, name))
        for name, (prior, parameters) in rules.items()
    ]


def parameters_of(view: View, model: Any) -> float:
    own = view.preparation
    # A network's many table cells are smoothed by their prior, so they count for less.
    cells = min(getattr(model, "parameters", 0), 40)
    return cells + max(0, len(own.season) - 1) + bool(own.slope)


def _linear(view: View) -> list[Model]:
    # An exact rule may grow without limit, as Fibonacci's does; a fitted one may not.
    fit = view.linear
    stable = fit.exact or fit.growth <= 1
    return [view.prepared(fit.model, bounded=False)] if stable else []


def linear_score(view: View) -> float:
    table, fit = view.linear_table, view.linear
    cost = parameters_of(view, fit.model) + 2 * (view.preparation.power != "none")
    return view.deviance(fit.residuals, table) + cost * math.log(len(table)) / len(table)


def _linear_on(view: View, observed: Observed) -> list[Model]:
    return _linear(view.on(observed)) if view.holds_on(observed) else []


def linear_candidates(views: Sequence[View]) -> list[Candidate]:
    """The autoregression under the likeliest preparation, and the one with no power."""
    exact = [
        view for view in reversed(views) if view.linear.exact and view.preparation.power == "none"
    ]
    return [
        Candidate(
            "linear",
            0.05,
            parameters_of(view, view.linear.model),
            models,
            partial(_linear_on, view),
        )
        for view in exact[:1] or dict.fromkeys([min(views, key=linear_score), views[0]])
        if (models := _linear(view))
    ]
