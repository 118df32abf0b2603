"""Fitting one series, stage by stage."""

from dataclasses import replace

import numpy as np

from ..models.anomalies.events import Anomalies
from ..models.average import ModelAverage
from ..models.cleaning import Cleaned
from ..parallel.pool import Pool
from .alternatives import FORMULA, Alternative, latest_cases, standing_alone
from .fitted import Fitted
from .searcher import Searcher
from .settings import Settings
from .short_formulas import search_short
from .stages.calibrate import calibrate, calibrate_alone
from .stages.choose import choose
from .stages.prepare import prepare
from .stages.refit import refit
from .stages.search import search


def _in_stages(series: Cleaned, searcher: Searcher) -> Fitted:
    """Propose members on a series' first part, weigh them on the next, calibrate on the last."""
    settings = searcher.settings
    problem = prepare(series.adjusted, settings)
    candidates = search(problem, searcher)
    choice = choose(problem, candidates, settings)
    model, names, shares, alternatives = refit(problem, choice, searcher)
    intervals, skill = calibrate(problem, choice, shares, settings)
    return Fitted(series, model, names, intervals, skill, tuple(problem.notes), alternatives)


def _lawful_as_it_is(fitted: Fitted, searcher: Searcher) -> bool:
    """Whether a formula of the series with its anomalies left in decisively beats this fit."""
    series, recipe = fitted.series, searcher.settings.recipe
    if not series.notes() or all(own.name != FORMULA for own in fitted.alternatives):
        return False
    cases = latest_cases(fitted.model, series.adjusted, recipe)
    error = np.mean(np.square(fitted.model.predict(cases) - cases.target))
    designs = prepare(series.observed, searcher.settings).designs
    if fitted.exact or not designs:
        return False
    front = search_short(designs[0].on(series.observed), searcher, runs=1)
    return front is not None and bool(front.error * recipe.decisive_gain < error)


def fit_series(series: Cleaned, searcher: Searcher) -> Fitted:
    """Fit a series. What looked like its breaks may prove to be its law's own doing."""
    fitted = _in_stages(series, searcher)
    if _lawful_as_it_is(fitted, searcher):
        none = Anomalies(reference=series.observed.length // 2)
        return _in_stages(replace(series, anomalies=none), searcher)
    return fitted


def with_only(fitted: Fitted, chosen: Alternative, settings: Settings) -> Fitted:
    """A fit whose only member is one of its alternatives, calibrated on that one's own errors."""
    observed, recipe = fitted.series.adjusted, settings.recipe
    held = fitted.skill.origins if fitted.skill and np.isfinite(chosen.error) else 0
    training = observed.until(observed.length - held)
    trial = standing_alone(chosen.name, chosen.trial, training, recipe)
    intervals, skill = calibrate_alone(observed, trial, held, settings)
    model = standing_alone(chosen.name, chosen.model, observed, recipe)
    return replace(
        fitted, model=ModelAverage([model], feedback="own"), names=(chosen.name,),
        intervals=intervals, skill=skill,
    )  # fmt: skip


def fit_alone(settings: Settings, deadline: float, series: Cleaned) -> Fitted:
    """`fit_series` within one task of a pool."""
    return fit_series(series, Searcher(settings, Pool(), deadline))
