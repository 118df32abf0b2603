"""Formulas that are fitted to their own forecasts: on free runs, or with their past errors."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from deap import base

from .._core.arrays import Floats
from ..evolution.formula_toolbox import formula_toolbox
from ..evolution.free_runs import with_free_runs
from ..evolution.stepwise import eaStepwise
from ..formula.expression import Term
from ..formula.model import FormulaModel
from ..formula.sets import safe_pset
from ..models.autoregression import growth
from ..models.bounded import Bounded, clipped
from ..models.model import Model
from ..models.transform import Transform
from ..series.features import DriverLag, Feature, Lag
from ..series.memory import PastError
from ..series.observed import Observed
from ..series.table import LagTable
from .design import Design
from .horizon import within_range
from .searcher import Searcher

_MOST_NODES = 500
_FREE = (-math.inf, math.inf)


def _toolbox(
    table: LagTable, steps: int, fit_steps: int, known: Sequence[str], bounds: Any = _FREE
) -> base.Toolbox:
    plain = formula_toolbox(
        table, safe_pset(table, ["add", "mul"]), scaling=None, max_size=_MOST_NODES
    )
    return with_free_runs(plain, steps, fit_steps=fit_steps, known_ahead=known, bounds=bounds)


def _limits(design: Design, values: Any) -> tuple[float, float]:
    """An extreme at which a series rests is a limit. Past any other, only a driver may push it."""
    recipe, low, high = design.recipe, float(np.nanmin(values)), float(np.nanmax(values))
    margin = math.inf if design.observed.drivers else recipe.run_margin * (high - low)
    rests = [
        (values == own).sum() > max(2, recipe.resting_share * len(values)) for own in (low, high)
    ]
    return low - (0 if rests[0] else margin), high + (0 if rests[1] else margin)


class RunFormula(NamedTuple):
    """A sum of products of a design's inputs, as plain data, and the length of its runs."""

    design: Design
    encoded: list[Any]
    steps: int

    def on(self, observed: Observed) -> "RunFormula":
        """The same terms, with their weights fitted to a longer series."""
        design = replace(self.design, observed=observed)
        toolbox = _run_toolbox(design, self.steps, design.recipe.run_fit_steps)
        scorer = toolbox.scorer
        forest = scorer.fitted(scorer.language.pack([toolbox.decode(self.encoded)]))[0]
        return RunFormula(design, toolbox.encode(scorer.language.unpack(forest)[0]), self.steps)

    def member(self, toolbox: base.Toolbox | None = None) -> Model:
        """The formula in the series' units, within bounds. `toolbox` spells its design's inputs."""
        design = self.design
        toolbox = toolbox or _toolbox(design.whole_table, 1, 0, ())
        formula = toolbox.model(toolbox.decode(self.encoded)).untransformed(design.transform)
        values = design.observed.pooled().values
        low, high = _limits(design, values)
        assert formula is not None  # its inputs all have a spelling in those units
        if not design.observed.drivers:
            return Bounded(formula, low, high)
        formula = FormulaModel(clipped(Term(formula.tokens), low, high).tokens)
        return within_range(formula, design.observed, design.recipe.driven_margin)


def _run_toolbox(design: Design, steps: int, fit_steps: int = 0) -> base.Toolbox:
    table = design.whole_table
    known = [own for own in design.observed.known_ahead if own in table.history.drivers]
    return _toolbox(table, steps, fit_steps, known, _limits(design, table.history.values))


def _run_design(design: Design, searcher: Searcher) -> Design:
    """The series with no transform but a scale, and a few lags that reach far back."""
    settings, recipe, observed = searcher.settings, design.recipe, design.observed
    given = settings.lags_by_driver(observed.drivers)
    doubling = [2**power for power in range(recipe.run_reach.bit_length())]
    lags: Any = settings.lags or sorted({*range(1, recipe.run_lags + 1), *doubling})
    inputs: list[Feature] = [*map(Lag, lags)]
    for name in observed.drivers:
        usual = range(name not in observed.known_ahead, recipe.run_lags + 1)
        inputs += [DriverLag(name, lag) for lag in given.get(name, usual)]
    inputs += [
        own for own in design.linear.features if getattr(own, "lag", math.inf) > recipe.run_reach
    ]
    transform = Transform.learn(observed.history(), "none", "none", 1)
    return Design(observed, transform, [*dict.fromkeys(inputs)], recipe)


def grown(design: Design, searcher: Searcher, horizon: int) -> list[tuple[RunFormula, Model]]:
    """A formula of each number of terms for each length of run, and each one's member."""
    design, recipe, found = _run_design(design, searcher), design.recipe, []
    try:
        spelling = _toolbox(design.whole_table, 1, 0, ())
    except ValueError:  # too few rows have all the inputs
        return []
    start = eaStepwise(_run_toolbox(design, 1), recipe.first_terms)[-1]
    encoded = spelling.encode(start)
    for steps in sorted({min(horizon, own) for own in (recipe.short_run, recipe.long_run)}):
        if time.time() < searcher.deadline:
            toolbox = _run_toolbox(design, steps)
            front = eaStepwise(toolbox, recipe.most_terms, toolbox.decode(encoded))
            found += [RunFormula(design, toolbox.encode(own), steps) for own in front]
    return [(own, own.member(spelling)) for own in found]


def run_errors(design: Design, searcher: Searcher) -> Floats:
    """What the short runs of a formula of few terms miss, in the series' units."""
    design, recipe = _run_design(design, searcher), design.recipe
    start = eaStepwise(first := _run_toolbox(design, 1), recipe.first_terms)[-1]
    toolbox = _run_toolbox(design, recipe.short_run)
    best = eaStepwise(toolbox, recipe.first_terms, toolbox.decode(first.encode(start)))[-1]
    runs, language = toolbox.scorer.runs, toolbox.scorer.language
    forecasts = runs.outputs(language.symbols, language.pack([best]))[0]
    return (forecasts - runs.cases.target) * design.transform.scale


def arma(design: Design) -> FormulaModel | None:
    """The best small ARMA model in the series' units, if its BIC is below the linear model's.

    It keeps the linear model's other inputs, such as drivers.
    """
    orders, linear = range(design.recipe.arma_order + 1), design.linear.features
    lags = [own for own in design.inputs if isinstance(own, Lag) and own.lag in orders]
    errors = [PastError(lag) for lag in orders[1:]]
    season = design.observed.period
    others = [own for own in linear if not isinstance(own, Lag) or 1 < season <= own.lag]
    table = replace(design, inputs=[*dict.fromkeys([*lags, *errors, *linear])]).whole_table
    toolbox = _toolbox(table, 1, design.recipe.run_fit_steps, [*table.history.drivers])

    def fitted(features: Sequence[Feature]) -> tuple[float, list[Feature], Any]:
        terms = [part for own in features for part in ("add", "mul", [None, 0.0], own.name)]
        individual = toolbox.decode([*terms, [None, 0.0]])
        error, rows = toolbox.evaluate(individual).error, len(toolbox.scorer.runs.cases)
        return (
            rows * math.log(error + 1e-300) + len(features) * math.log(rows),
            [*features],
            individual,
        )

    rivals = [[*lags[:p], *errors[:q], *others] for p, q in product(orders, orders[1:])]
    _, features, best = min(map(fitted, [linear, *rivals]), key=lambda own: own[0])
    if features == [*linear]:
        return None
    model = toolbox.model(best)
    weights = {own: _weight(model, own, table) for own in features}
    slopes = {own.lag: weights[own] for own in features if isinstance(own, Lag)}
    echoes = {own.lag: -weights[own] for own in features if isinstance(own, PastError)}
    return (
        model.untransformed(design.transform) if max(growth(slopes), growth(echoes)) < 1 else None
    )


def _weight(model: FormulaModel, feature: Feature, table: LagTable) -> float:
    """A linear formula's weight on one input."""
    rows = table.take(slice(2)).with_columns({own: np.zeros(2) for own in model.inputs})
    return float(np.diff(model.predict(rows.with_columns({feature: np.arange(2.0)})))[0])
