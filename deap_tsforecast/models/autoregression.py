"""Sparse linear autoregression."""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats
from ..series.cases import CaseTable
from ..series.features import Feature, Lag
from ..series.regression import EXACT, forward_selection, least_squares
from .baselines import Weights

_MOST_TERMS = 24


class Autoregression(NamedTuple):
    """The weights of the chosen inputs, in the order they were chosen, and what they leave over."""

    weights: Weights
    residuals: Floats
    exact: bool

    @property
    def features(self) -> list[Feature]:
        """The chosen inputs."""
        return [own for own in self.weights if own]

    @property
    def slopes(self) -> dict[int, float]:
        """The weight of each of the series' own lags."""
        return {own.lag: weight for own, weight in self.weights.items() if isinstance(own, Lag)}


def fit_autoregression(table: CaseTable, intercept: bool = True) -> Autoregression:
    """Choose inputs stepwise by the extended BIC. Without `intercept`, it too needs evidence."""
    features: list[Feature | None] = [*table.features, None]
    lines, target = np.vstack([table.matrix(table.features), np.ones(len(table))]), table.target
    rows, constant = len(table), len(features) - 1
    cost = math.log(rows) + math.log(len(features))
    most = min(_MOST_TERMS, max(rows // 4, min(2, rows - 3)))
    if intercept:
        centred = lines[:-1] - lines[:-1].mean(axis=1, keepdims=True)
        centred[np.ptp(lines[:-1], axis=1) == 0] = 0
        chosen = [*forward_selection(centred, target - target.mean(), cost, most), constant]
    else:
        chosen = forward_selection(lines, target, cost, most)
    weights, residuals, _ = least_squares(lines[chosen].T, target)
    exact = bool((residuals**2).sum() <= 100 * EXACT * (target**2).sum())
    # Twelve digits hide the last bits, so that a change of units gives the same formula.
    rounded = np.round(weights, 9 if exact and rows > 5 else 12).tolist()
    picked = [features[at] for at in chosen]
    return Autoregression(dict(zip(picked, rounded, strict=True)), residuals, exact)


def growth(weights: dict[int, float]) -> float:
    """The factor by which an autoregression's fastest motion grows in a step.

    For a long one, whose roots are slow to find, it is estimated from its impulse response.
    """
    order = max(weights, default=0)
    if order <= 60:
        roots = np.roots([1, *(-weights.get(lag, 0.0) for lag in range(1, order + 1))])
        return float(np.abs(roots).max(initial=0))
    response = [0.0] * order + [1.0]
    for _ in range(12 * order):
        response.append(sum(weight * response[-lag] for lag, weight in weights.items()))
    early, late = (np.abs(response[at * order : (at + 2) * order]).max() for at in (5, 11))
    return float((late / max(early, 1e-300)) ** (1 / (6 * order)))
