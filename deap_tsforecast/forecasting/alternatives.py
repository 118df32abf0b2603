"""The single formulas that could forecast a series, and what each needs to do so alone."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..formula import tidying
from ..formula.expression import Term
from ..formula.model import FormulaModel
from ..formula.poles import fenced
from ..formula.rewriting import rewritten
from ..models.bounded import Bounded, clipped
from ..models.model import Model
from ..models.recipe import Recipe
from ..models.simulation import drivers_read, free_runs
from ..models.transform import Transformed
from ..series.features import Lag
from ..series.observed import Observed
from ..series.rows import Rows
from ..series.table import LagTable
from .horizon import strays

FORMULA, EVOLVED, LINEAR, EFFECTS = "formula", "evolved", "linear", "effects"
SIMULATED, ARMA, ANALOGUE = "simulated", "ARMA", "analogue"
_PRINTED_DIGITS = 6


class Alternative(NamedTuple):
    """A model of the whole series, and its like from the training part, the `trial`.

    `error` is the trial's mean absolute error one step ahead, on the calibration part.
    """

    name: str
    model: Model
    trial: Model
    error: float


def is_baseline(name: str) -> bool:
    """Whether a kind of member needs neither a search nor a regression."""
    return name in ("smoothing", "naive", "seasonal naive", "drift", "mean")


def latest_cases(model: Model, observed: Observed, recipe: Recipe) -> LagTable:
    """The latest rows that a model can forecast."""
    origins = observed.pooled_origins(model.reach)[-recipe.most_rows :]
    inputs = sorted(model.inputs | {Lag(1)}, key=lambda own: own.name)
    return LagTable.from_rows(Rows(observed.pooled(), origins), inputs)


def _shaken(model: FormulaModel, cases: Rows) -> Rows:
    """The same cases, with each past value off by about twice the model's error, either way."""
    history, error = cases.history, np.sqrt(np.nanmean((model.predict(cases) - cases.target) ** 2))
    values = history.values + 2 * error * np.random.default_rng(0).normal(size=len(history.values))
    values = np.maximum(values, 0 if np.nanmin(history.values) >= 0 else -np.inf)
    return Rows(replace(history, values=values), cases.origins)


def without_poles(model: FormulaModel, cases: Rows, digits: int = 17) -> FormulaModel:
    """A formula that stays defined on values like those it has seen."""
    return replace(model, tokens=fenced(model.tokens, cases, _shaken(model, cases), digits))


def _guarded(model: FormulaModel, observed: Observed, cases: Rows, recipe: Recipe) -> FormulaModel:
    """A formula with a `min` or a `max` written in, wherever it could otherwise run away."""
    error = np.mean((model.predict(cases) - cases.target) ** 2)
    exact = error <= recipe.exact_error * cases.target.var()
    if exact and not strays(model, observed, recipe):
        return model
    model, history = without_poles(model, cases, 2), cases.history
    origins = cases.origins[:: len(cases) // 200 + 1]
    runs = free_runs(model, history, origins, recipe.guard_steps, history.drivers)
    forecasts = np.append(model.predict(_shaken(model, cases)), runs)
    low, high = float(np.nanmin(history.values)), float(np.nanmax(history.values))
    # Drivers may rightly take a series out of its range.
    margin = (high - low) * (1 if drivers_read(model.inputs) else recipe.bound_margin)
    least, most = max(low - margin, 0 if low >= 0 else -np.inf), high + margin
    digits = 1 - int(np.floor(np.log10(margin)))
    least = round(least, digits) if exact or (forecasts < least).any() else -np.inf
    most = round(most, digits) if exact or (forecasts > most).any() else np.inf
    return replace(model, tokens=clipped(Term(model.tokens), least, most).tokens)


def with_bounds(model: Model) -> Model:
    """A member with its bounds written into its formula."""
    if isinstance(model, Transformed):
        return replace(model, model=with_bounds(model.model))
    formula = isinstance(model, Bounded) and isinstance(model.model, FormulaModel)
    return FormulaModel.of(model) if formula else model


def _in_own_units(model: Model) -> FormulaModel | None:
    """A model as one formula of the series, without its bounds; None if that would be long."""
    first = next(model.members())
    return first.model if isinstance(first.model, FormulaModel) and not first.where else None


def _as_printed(model: Any) -> Model:
    """A formula with the digits that are printed. Errors of one step cannot say which it needs."""
    if isinstance(model, Bounded):
        return replace(model, model=_as_printed(model.model))
    tokens = (
        float(f"{own:.{_PRINTED_DIGITS}g}") if isinstance(own, float) else own
        for own in model.tokens
    )
    return replace(model, tokens=tuple(tokens))


def standing_alone(name: str, model: Model, observed: Observed, recipe: Recipe) -> Model:
    """A model whose text is all there is to it: numbers rounded, and any bounds written in."""
    if is_baseline(name) or name in (ANALOGUE, EFFECTS):
        return model
    if name in (SIMULATED, ARMA):
        return _as_printed(model)
    if (formula := _in_own_units(model)) is None:
        return with_bounds(model)
    cases = latest_cases(formula, observed, recipe)
    if name == FORMULA:
        rounded = tidying.rounded(tidying.refitted(formula, cases), cases)
        return _guarded(rounded, observed, cases, recipe)
    bounded = isinstance(model, Transformed) and isinstance(model.model, Bounded)
    if bounded and isinstance(model, Transformed) and model.transform.trend != "none":
        # Its bounds are on the changes, which no range of the series can stand for.
        formula, bounded = FormulaModel.of(model), False
    formula = replace(formula, tokens=rewritten(formula.tokens, cases))
    rounded = tidying.rounded(formula, cases, refit=False)
    return _guarded(rounded, observed, cases, recipe) if bounded else rounded
