"""What a fitted forecaster says about itself: in words, and as one expression."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

import numpy as np
import pandas as pd

from ..formula.expression import Term
from ..formula.model import FormulaModel
from ..models.average import ModelAverage
from ..series.features import Feature
from ..series.rows import Rows
from ..series.summaries import SeasonalIndex, Summary
from .fitted import Fitted

_IMPORTANCE_ROWS = 500
_MEANINGS = {
    "level": "the exponentially smoothed level, with the season taken out",
    "season": "the effect of the target's season",
    "damped": "what a damped local trend adds by the target's time",
    "drift": "what the long-run slope adds by then",
    "repeat": "how far repeating the last cycle would differ",
}


def members_text(model: ModelAverage, names: Sequence[str]) -> str:
    """Each member with its weight and kind, the heaviest first."""
    lines = []
    for at in np.argsort(-model.weights, kind="stable"):
        text = indent(str(model.models[at]), " " * 9)
        lines.append(f"  {model.weights[at]:.3f}  {names[at]}\n{text}")
    parts = {own.part for own in model.inputs if isinstance(own, Summary)}
    lines += [f"  {part}: {meaning}" for part, meaning in _MEANINGS.items() if part in parts]
    return "\n".join(lines)


def exported(fitted: Fitted) -> FormulaModel:
    """The one-step model as a single formula, with its transforms, bounds and weights."""
    patterns: dict[tuple[float, ...], int] = {}

    def read(feature: Feature) -> Term:
        if isinstance(feature, SeasonalIndex):  # members fitted to other stretches have others
            feature = replace(feature, tag=patterns.setdefault(feature.pattern, len(patterns)))
        return Term((feature,))

    factor, shift = fitted.series.level
    forecast = factor * fitted.model.expression(read) + shift
    return FormulaModel((np.maximum(forecast, 0.0) if fitted.floor == 0 else forecast).tokens)


def importance(fitted: Fitted) -> pd.Series:
    """Each input's share of how far the members' one-step forecasts move when it is shuffled."""
    observed = fitted.series.adjusted
    origins = np.arange(max(0, observed.length - 1 - _IMPORTANCE_ROWS), max(1, observed.length - 1))
    rows, order = (
        Rows(observed.history(), origins),
        np.random.default_rng(0).permutation(len(origins)),
    )
    shares: dict[str, float] = {}
    for member, weight in zip(fitted.model.models, fitted.model.weights, strict=True):
        moves = member.sensitivities(rows, order)
        for feature, move in moves.items():
            share = weight * move / (sum(moves.values()) or 1)
            shares[feature.label] = shares.get(feature.label, 0) + share
    series = pd.Series(shares, name="importance", dtype=float).sort_index()
    return series.sort_values(ascending=False, kind="stable")


def summary(fitted: Fitted) -> str:
    """The series, the members, their inputs, the skill, and any fallback."""
    observed = fitted.observed
    first, last = (
        observed.times(at, at + 1).astype(str)[0] for at in (0, len(observed.values) - 1)
    )
    gaps = int(np.isnan(observed.values).sum())
    missing = f" ({gaps:,} missing, filled from earlier values)" if gaps else ""
    shares = ", ".join(
        f"{label} {share:.2f}" for label, share in importance(fitted).head(8).items()
    )
    return "\n".join(
        [
            f"{len(observed.values):,} values from {first} to {last}{missing}; "
            f"season length {observed.period}.",
            "Members:",
            members_text(fitted.current_model, fitted.names),
            f"Importance: {shares or 'no input is read'}",
            *([str(fitted.skill)] if fitted.skill else []),
            *fitted.series.notes(),
            *fitted.notes,
        ]
    )
