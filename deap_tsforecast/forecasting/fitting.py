"""Fitting one series, stage by stage."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core.arrays import Floats
from ..models.anomalies.events import Anomalies
from ..models.average import ModelAverage
from ..models.cleaning import Cleaned
from ..models.effects.model import EffectsModel
from ..models.transform import Transform
from ..parallel.pool import Pool
from ..series.observed import Observed
from .alternatives import Alternative, standing_alone
from .design import Design
from .direct import Calendar
from .fitted import Fitted
from .run_formulas import run_errors
from .searcher import Searcher
from .settings import Settings
from .short_formulas import search_short
from .stages.calibrate import calibrate, calibrate_alone, calibrate_effects
from .stages.choose import choose
from .stages.distribute import distribute
from .stages.prepare import Problem, prepare
from .stages.refit import refit
from .stages.search import Candidate, search


def cleaned(observed: Observed, settings: Settings) -> Cleaned:
    """A series to fit. On a calendar, a heat wave or a school holiday would pass for two breaks."""
    calendar = Calendar.of([observed], settings)
    return Cleaned.of(observed, settings.recipe, bool(calendar and calendar.strong))


def _lawful_as_it_is(series: Cleaned, candidates: list[Candidate], searcher: Searcher) -> bool:
    """Whether a formula does far better with the anomalies left in, as its law's own doing."""
    front = next((own.front for own in candidates if own.front), None)
    if front is None or (front := front.on(series.adjusted)).exact:
        return False
    rival = search_short(replace(front.design, observed=series.observed), searcher, runs=1)
    return rival is not None and rival.error * searcher.settings.recipe.decisive_gain < front.error


def _breaks_are_its_own(series: Cleaned, problem: Problem, searcher: Searcher) -> bool:
    """Whether a simple model does better with the breaks left in, as on a flow's change of lobe."""
    if not (series.anomalies.breaks and problem.designs):
        return False
    both, inputs = (series.unbroken, series), problem.designs[0].inputs
    designs = [Design(own.adjusted, Transform(), inputs, series.recipe) for own in both]

    def better_left_in(errors: Callable[[Design], Floats]) -> bool:
        left, removed = map(Cleaned.deviance, both, map(errors, designs))
        return left < removed

    if better_left_in(lambda own: own.linear.residuals):
        return True
    # A driver's slow effect may look like a break, and shows only over many steps.
    driven = bool(problem.run_steps and series.observed.drivers)
    return driven and better_left_in(lambda own: run_errors(own, searcher))


def _proposed(series: Cleaned, searcher: Searcher) -> tuple[Cleaned, Problem, list[Candidate]]:
    """The series, less only those anomalies that are not its own doing, and members for it."""
    settings = searcher.settings
    problem = prepare(series.adjusted, settings)
    if _breaks_are_its_own(series, problem, searcher):
        series = series.unbroken
        problem = prepare(series.adjusted, settings)
    candidates = search(problem, searcher)
    if series.notes() and _lawful_as_it_is(series, candidates, searcher):
        series = replace(series, anomalies=Anomalies(reference=series.observed.length // 2))
        problem = prepare(series.adjusted, settings)
        candidates = search(problem, searcher)
    return series, problem, candidates


def fit_series(series: Cleaned, searcher: Searcher) -> Fitted:
    """Propose members on a series' first part, weigh them on the next, calibrate on the last."""
    settings = searcher.settings
    series, problem, candidates = _proposed(series, searcher)
    choice = choose(problem, candidates, settings)
    model, names, shares, alternatives = refit(problem, choice, searcher)
    if isinstance(main := model.models[0], EffectsModel):
        trial = choice.candidates[-1].members
        intervals, widths, skill = calibrate_effects(problem, trial, main, settings)
    else:
        intervals, widths, skill = calibrate(problem, choice, shares, settings)
    mixture = distribute(problem, choice, shares, intervals, searcher)
    notes = tuple(problem.notes)
    fitted = Fitted(series, model, names, intervals, skill, notes, alternatives, mixture, widths)
    return fitted.completed()


def with_only(fitted: Fitted, chosen: Alternative, settings: Settings) -> Fitted:
    """A fit whose only member is one of its alternatives, calibrated on that one's own errors."""
    if chosen.model is fitted.effects:
        return fitted
    observed, recipe = fitted.series.adjusted, settings.recipe
    held = fitted.skill.origins if fitted.skill and np.isfinite(chosen.error) else 0
    training = observed.until(observed.length - held)
    trial = standing_alone(chosen.name, chosen.trial, training, recipe)
    intervals, widths, skill = calibrate_alone(observed, ModelAverage([trial]), held, settings)
    model = standing_alone(chosen.name, chosen.model, observed, recipe)
    return replace(
        fitted, model=ModelAverage([model], feedback="own"), names=(chosen.name,),
        intervals=intervals, skill=skill, mixture=None, widths=widths,
    )  # fmt: skip


def fit_alone(settings: Settings, deadline: float, series: Cleaned) -> Fitted:
    """`fit_series` within one task of a pool."""
    return fit_series(series, Searcher(settings, Pool(), deadline))
