"""What a fitted forecaster says about itself: in words, and as one expression."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

import numpy as np
import pandas as pd

from .._core.arrays import Floats
from ..formula.expression import Term
from ..formula.model import FormulaModel
from ..formula.tidying import MOST_DIGITS
from ..models.average import ModelAverage
from ..models.bounded import Bounded
from ..models.effects.model import BaselineOf, EffectsModel
from ..models.html_tables import FormulaFrame
from ..models.model import Model
from ..models.transform import Transformed
from ..series.dates import DatePart, Holiday
from ..series.drivers import SmoothedDriver
from ..series.features import DriverLag, Feature, Fourier, Lag
from ..series.memory import Analogue, PastError
from ..series.rows import Rows
from ..series.summaries import SeasonalIndex, Summary
from .alternatives import Alternative, is_baseline, standing_alone, with_bounds
from .display import SummaryText
from .explaining import importance
from .fitted import Fitted

_STEPS_SHOWN = 100  # a guard that acts within so many steps of the end is printed
_DATE_PARTS = {
    "time": "the time of day",
    "weekday": "the day of the week",
    "day": "the day of the month, where -1 is its last,",
    "date": "the date",
}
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


def _text(model: Model) -> str:
    """A formula in full if its numbers were rounded, and anything else to six digits."""
    if isinstance(model, FormulaModel):
        text = model.to_text(MOST_DIGITS)
        if all(
            f"{own:.{MOST_DIGITS}g}" == f"{own:.15g}"
            for own in model.tokens
            if isinstance(own, float)
        ):
            return text
    return str(model)


def _without_bounds(model: Model) -> Model:
    if isinstance(model, Transformed):
        return replace(model, model=_without_bounds(model.model))
    return model.model if isinstance(model, Bounded) else model


def _acting_bounds(model: Model, forecasts: Floats) -> Model:
    """A member without a bound that none of its forecasts reaches, where that can be told."""
    if not isinstance(model, Bounded) or model.slopes is not None:
        return model
    low = model.low if (forecasts <= model.low).any() else -math.inf
    return replace(model, low=low, high=model.high if (forecasts >= model.high).any() else math.inf)


def _shown(model: Model, fitted: Fitted) -> str:
    """A member's text, with its bounds and the floor at zero if they act on the series or next."""
    observed = fitted.series.adjusted
    rows = Rows(observed.history(), observed.latest_origins(fitted.series.recipe.most_rows))
    future = observed.history(_STEPS_SHOWN), np.array([observed.length - 1]), _STEPS_SHOWN

    def forecasts(own: Model) -> Floats:
        return np.append(own.predict(rows), own.paths(*future))

    free, actual = _without_bounds(model), forecasts(model)
    same = np.allclose(forecasts(free), actual, 1e-12, 0, equal_nan=True)
    text = _text(free if same else with_bounds(_acting_bounds(model, actual)))
    if not (actual < fitted.floor).any():
        return text
    return f"{text}\nand y[t] is at least 0" if "\n" in text else f"max({text}, 0)"


def _heaviest(fitted: Fitted) -> int:
    """The heaviest member's place. The first wins a tie, and the short formula comes first."""
    weights = fitted.model.weights
    return int(np.argmax(weights >= weights.max() * (1 - 1e-9)))


def main_formula(fitted: Fitted) -> str:
    """The heaviest member as text."""
    return _shown(fitted.current_model.models[_heaviest(fitted)], fitted)


def as_drawn(model: Model) -> Model:
    """A bare member, with a model of effects written as the formula that stands for it."""
    return FormulaModel.of(model) if isinstance(model, EffectsModel) else model


def _size(model: Model) -> int:
    """The nodes of a model's formula, or a network's parameters."""
    inner = as_drawn(next(model.members()).model)
    return inner.size if isinstance(inner, FormulaModel) else inner.parameters


def by_size(fitted: Fitted) -> list[Alternative]:
    """The alternatives, the smallest first."""
    return sorted(fitted.alternatives, key=lambda own: _size(own.model))


def _kind(name: str) -> str:
    return f"{name} (baseline)" if is_baseline(name) else name


def front(fitted: Fitted) -> pd.DataFrame:
    """See `Forecaster.front`."""
    rows, series = [], fitted.series
    for own in by_size(fitted):
        model = standing_alone(own.name, own.model, series.adjusted, series.recipe)
        (moved,) = replace(fitted, model=ModelAverage([model])).current_model.models
        rows.append((_kind(own.name), _size(own.model), own.error, _shown(moved, fitted)))
    return FormulaFrame(rows, columns=["kind", "size", "held-out error", "formula"])


def _meaning(feature: Feature) -> tuple[str, str]:
    if isinstance(feature, Lag):
        return "y[t-k]", "the series, k steps before the time t that is forecast"
    if isinstance(feature, SmoothedDriver) and feature.window > 1:
        return "meanN(x[t])", "the mean of the driver x over the N steps up to t"
    if isinstance(feature, Holiday):
        return "holiday(name, days)", "1 on that holiday, or so many days from it; else 0"
    if isinstance(feature, DatePart):
        return f"{feature.word}(a..b)", f"1 if {_DATE_PARTS[feature.word]} is from a to b; else 0"
    if isinstance(feature, DriverLag) and "=" in feature.driver:
        return "'x=a'[t]", "1 if the column x holds a; else 0"
    if isinstance(feature, DriverLag):
        return f"{DriverLag(feature.driver, 0).label[:-1]}-k]", "that driver, k steps before t"
    if isinstance(feature, Summary) and feature.part in _MEANINGS:
        return feature.label, _MEANINGS[feature.part]
    if isinstance(feature, BaselineOf):
        return "baseline", "the level and the seasons, from the series less the effects below it"
    if isinstance(feature, PastError):
        return "error[t-k]", "the value k steps before t, less this formula's forecast of it"
    if isinstance(feature, Analogue):
        nearest = "stretch" if feature.neighbours == 1 else f"{feature.neighbours} stretches"
        return feature.label, (
            f"what followed the {nearest} of {feature.window} earlier values most like the latest"
        )
    if isinstance(feature, Fourier):
        return (
            feature.label,
            f"a wave that repeats every {feature.period / feature.harmonic:g} steps",
        )
    return feature.label, (type(feature).__doc__ or "a feature of yours").splitlines()[0]


def _symbols(model: Model) -> list[str]:
    """What each symbol in a member's text stands for."""
    inputs = as_drawn(next(model.members()).model).inputs
    meanings = dict(sorted(map(_meaning, inputs)))
    if isinstance(model, Transformed) and model.transform.season:
        meanings["pattern[t]"] = (
            f"the usual effect of t's place in the {model.transform.period}-step cycle"
        )
    if isinstance(model, Transformed) and model.transform.slope:
        meanings["t"] = "the number of the step that is forecast"
    return [f"  {symbol}: {meaning}" for symbol, meaning in meanings.items()]


def _errors(fitted: Fitted) -> list[str]:
    """The main formula's held-out error, beside the average's and the naive forecasts'."""
    errors = {own.name: own.error for own in reversed(fitted.alternatives)}
    name, skill = fitted.names[_heaviest(fitted)], fitted.skill
    if not (skill and math.isfinite(errors.get("naive", math.nan) * skill.one_step)):
        return []
    whole = skill.one_step * errors["naive"]
    shown = {"main formula": whole}
    if len(fitted.names) > 1:
        shown = {"main formula": errors.get(name, math.nan), "average": whole}
    shown |= {own: errors[own] for own in ("naive", "seasonal naive") if own in errors}
    listed = ", ".join(f"{label} {error:.3g}" for label, error in shown.items())
    return [f"Held-out mean absolute error, one step ahead: {listed}."]


def _members(fitted: Fitted) -> str:
    """The weight of each kind of member."""
    names, weights = np.array(fitted.names), fitted.model.weights
    totals = {name: weights[names == name].sum() for name in fitted.names}
    counts = Counter(fitted.names)
    return ", ".join(
        f"{f'{counts[name]} ' * (counts[name] > 1)}{_kind(name)} {totals[name]:.2f}"
        for name in sorted(totals, key=lambda own: -totals[own])
    )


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


def _seasons(fitted: Fitted) -> str:
    lengths = fitted.effects.seasons.values() if fitted.effects else [fitted.observed.period]
    return ", ".join(f"{own:g}" for own in lengths) or "1"


def summary(fitted: Fitted) -> str:
    """The series, the main formula, the members, their inputs, the skill, and any fallback."""
    observed, at = fitted.observed, _heaviest(fitted)
    first, last = (
        observed.times(at, at + 1).astype(str)[0] for at in (0, len(observed.values) - 1)
    )
    gaps = int(np.isnan(observed.values).sum())
    missing = f" ({gaps:,} missing, filled from earlier values)" if gaps else ""
    shares = ", ".join(
        f"{label} {share:.2f}" for label, share in importance(fitted).head(8).items()
    )
    return SummaryText(
        "\n".join(
            [
                f"{len(observed.values):,} values from {first} to {last}{missing}; "
                f"season length {_seasons(fitted)}.",
                *[f"Earlier recordings that were fitted too: {len(observed.earlier)}."]
                * bool(observed.earlier),
                f"Main formula: {_kind(fitted.names[at])}, weight {fitted.model.weights[at]:.2f}",
                indent(main_formula(fitted), "    "),
                *_symbols(fitted.model.models[at]),
                f"Members: {_members(fitted)}",
                f"Importance: {shares or 'no input is read'}",
                *_errors(fitted),
                *([str(fitted.skill)] if fitted.skill else []),
                *fitted.series.notes(),
                *fitted.notes,
            ]
        )
    )
