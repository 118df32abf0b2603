"""What a fitted forecaster says about itself: in words, and as one expression."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent
from typing import Any

import numpy as np
import pandas as pd

from ..evolution.averaging import ModelAverage
from ..formula.expression import CALLS, Tokens
from ..formula.model import FormulaModel
from ..series.features import Feature
from ..series.rows import Rows
from ..series.summaries import SeasonalIndex, Summary
from .fitted import Fitted
from .preparation import Prepared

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
    tokens: Tokens = ()
    for model, weight in zip(fitted.model.models, fitted.model.weights.tolist(), strict=True):
        formula: Any = model.flattened() if isinstance(model, Prepared) else model
        term = formula.tokens if weight == 1 else (CALLS["mul"], weight, *formula.tokens)
        tokens = (CALLS["add"], *tokens, *term) if tokens else term
    # Members fitted to different stretches have different patterns, which need different names.
    patterns = list(dict.fromkeys(own.pattern for own in tokens if isinstance(own, SeasonalIndex)))
    tokens = tuple(
        replace(own, tag=patterns.index(own.pattern)) if isinstance(own, SeasonalIndex) else own
        for own in tokens
    )
    return FormulaModel((CALLS["max"], *tokens, 0.0) if fitted.floor == 0 else tokens)


def importance(fitted: Fitted) -> pd.Series:
    """Each input's share of how far the members' one-step forecasts move when it is shuffled."""
    history, count = fitted.observed.history(), fitted.observed.length
    origins = np.arange(max(0, count - 1 - _IMPORTANCE_ROWS), max(1, count - 1))
    order = np.random.default_rng(0).permutation(len(origins))
    shares: dict[str, float] = {}
    for member, weight in zip(fitted.model.models, fitted.model.weights, strict=True):
        model, rows = member, Rows(history, origins)
        if isinstance(member, Prepared):
            model, rows = member.model, Rows(member.preparation.apply(history), origins)
        usual, moves = model.predict(rows), dict[Feature, float]()
        for feature in model.inputs:
            column = rows.column(feature)
            rows.cache[feature] = column[order]
            moves[feature] = float(np.nansum(np.abs(model.predict(rows) - usual)))
            rows.cache[feature] = column
        for feature, move in moves.items():
            shares[feature.label] = shares.get(feature.label, 0) + weight * move / (
                sum(moves.values()) or 1
            )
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
            members_text(fitted.model, fitted.names),
            f"Importance: {shares or 'no input is read'}",
            *([str(fitted.skill)] if fitted.skill else []),
            *fitted.notes,
        ]
    )
