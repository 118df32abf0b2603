"""Fitting one series, stage by stage."""

from ..models.cleaning import Cleaned
from ..parallel.pool import Pool
from .fitted import Fitted
from .searcher import Searcher
from .settings import Settings
from .stages.calibrate import calibrate
from .stages.choose import choose
from .stages.prepare import prepare
from .stages.refit import refit
from .stages.search import search


def fit_series(series: Cleaned, searcher: Searcher) -> Fitted:
    """Propose members on a series' first part, weigh them on the next, calibrate on the last."""
    settings = searcher.settings
    problem = prepare(series.adjusted, settings)
    candidates = search(problem, searcher)
    choice = choose(problem, candidates, settings)
    model, names, shares = refit(problem, choice, searcher)
    intervals, skill = calibrate(problem, choice, shares, settings)
    return Fitted(series, model, names, intervals, skill, tuple(problem.notes))


def fit_alone(settings: Settings, deadline: float, series: Cleaned) -> Fitted:
    """`fit_series` within one task of a pool."""
    return fit_series(series, Searcher(settings, Pool(), deadline))
