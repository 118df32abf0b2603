"""Evolving the formulas that correct smoothing across a panel, in units of each series' scale."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ...formula.expression import Tokens, evaluate
from ...formula.model import FormulaModel
from ...formula.simplify import terms_of, weighted_sum
from ...models.average import ModelAverage
from ...models.corrected import Bounds, Corrected, within
from ...models.model import Model
from ...models.screening import pooled_inputs
from ...series.cases import CaseTable
from ...series.features import DriverLag, Feature
from ...series.observed import Observed
from ...series.regression import least_absolute, least_squares
from ...series.rows import steps_ahead
from ...series.summaries import Summary
from ..horizon import spaced
from ..searcher import Searcher, Start
from ..settings import Settings
from .validation import Validation, error_unit

_WILDEST = 50  # in scales


class Misses(NamedTuple):
    """A table whose target is smoothing's scaled miss; each case's weight; the inputs' bounds."""

    table: CaseTable
    weights: Floats
    bounds: Bounds


def _origins(observed: Observed, span: int, quota: int) -> Ints:
    origins = observed.latest_origins(max(span, quota))
    return spaced(origins[origins >= max(4, observed.length // 4)], quota)


def misses_of(
    smoothing: Model,
    series: Sequence[Observed],
    validation: Validation,
    settings: Settings,
    inputs: Sequence[Feature] = (),
) -> Misses | None:
    """The cases of the validation's series, or of their earlier parts; None if they teach nothing.

    Without `inputs`, these are screened.
    """
    steps, history, recipe = validation.steps, validation.history, validation.recipe
    quota = min(600, max(8, recipe.pooled_cases // (len(series) * steps)))
    origins = [_origins(own, recipe.pooled_span * steps, quota) for own in series]
    rows = steps_ahead(history, np.concatenate([*map(np.add, origins, history.starts)]), steps)
    actual = np.concatenate(
        [own.actual(at, steps).ravel() for own, at in zip(series, origins, strict=True)]
    )
    scale = Summary("scale", series[0].period)
    misses = rows.with_columns({"target": actual}).residuals(smoothing, scale)
    # A scaled miss counts as it would in the series' MASE.
    units = np.array([error_unit(own) or math.inf for own in series])[rows.series]
    weights = np.minimum(misses.column(scale) / units, 1.5)
    usable = np.isfinite(misses.target) & (weights > 1e-3)
    if usable.sum() < max(2, recipe.fewest_pooled_cases):
        return None
    # A sale after a long lull is many scales, and a mean must count it in full.
    limit = _WILDEST / (np.clip(weights, 1e-3, 1) if validation.power == 2 else 1)
    misses = misses.with_columns({"target": misses.target.clip(-limit, limit)}).take(usable)
    if (np.median if validation.power == 1 else np.mean)(np.abs(misses.target)) < 1e-5:
        return None
    bounds = {}
    longest = max(series, key=lambda own: own.length)
    exog_lags = settings.lags_by_driver(longest.drivers)
    for own in inputs or pooled_inputs(longest, misses, recipe, exog_lags):
        tails = [recipe.pooled_tail, 1 - recipe.pooled_tail]
        low, high = np.quantile(np.nan_to_num(misses.column(own)), tails).tolist()
        bounds[own] = (-math.inf, math.inf) if isinstance(own, DriverLag) else (low, high)
    table = CaseTable.from_rows(misses.with_columns(within(misses, bounds)), list(bounds))
    return Misses(table, weights[usable], bounds)


def evolve_terms(table: CaseTable, power: int, searcher: Searcher) -> list[list[Tokens]]:
    """The terms of each run's champion. Each run sees its own sample of the cases."""
    settings, recipe = searcher.settings, searcher.settings.recipe
    # Clipped misses make least squares nearly as robust as the absolute error.
    limit = recipe.pooled_clip * np.median(np.abs(table.target)) if power == 1 else math.inf
    generator, starts = np.random.default_rng(settings.seed), []
    for _ in range(settings.runs):
        sample = table.take(generator.permutation(len(table))[: recipe.pooled_rows])
        columns: dict[Any, Floats] = {own: sample.column(own) for own in table.features}
        columns["target"] = sample.target.clip(-limit, limit)
        # Rounding makes the search the same in any units.
        starts.append(Start(sample.with_columns({k: own.round(6) for k, own in columns.items()})))
    generations = (
        recipe.pooled_generations if settings.generations is None else settings.generations
    )
    terms = []
    for run in searcher.evolve(starts, generations, 0.5, "formula"):
        champion = run.models[0]
        if not (isinstance(champion, FormulaModel) and champion.inputs <= set(table.features)):
            raise ValueError("a pooled search needs a formula toolbox on the table's own inputs")
        terms.append(terms_of(champion.simplified().tokens))
    return terms


def weigh_terms(
    smoothing: Model, terms: Sequence[Sequence[Tokens]], misses: Misses, validation: Validation
) -> Corrected:
    """Give each run's terms the weights with the least absolute, or squared, multi-step error."""
    (table, weights, bounds), ridge, formulas = misses, validation.recipe.pooled_ridge, []
    for own in terms:
        design = np.nan_to_num([evaluate(term, table) for term in [*own, (1.0,)]]).T
        if validation.power == 1:
            fitted = least_absolute(design, table.target, weights, ridge)
        else:
            fitted = least_squares(design, table.target, weights**2, ridge).weights
        formulas.append(FormulaModel(weighted_sum([*own, ()], fitted)))
    return Corrected(validation.series[0].period, smoothing, ModelAverage(formulas), bounds)
