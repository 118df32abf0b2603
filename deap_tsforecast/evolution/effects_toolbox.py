"""The search for calendar and driver effects."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from deap import base, tools

from .._core import checks
from .._core.draws import seeded
from ..models.effects.filtering import profiled, seen_by
from ..models.effects.scoring import EffectsScorer
from ..models.effects.terms import Term, checked_term, term_from_data, term_to_data
from ..models.recipe import RECIPE, Recipe
from ..series.cases import CaseTable
from ..series.categories import drivers_named, static_drivers
from ..series.dates import Holiday, working_days
from ..series.features import DriverLag, Feature, Lag
from ..series.rows import Rows
from ..series.seasons import seasons_of
from ..series.terminals import calendar_terminals, driver_terminals, waves
from ..series.timeline import MAX_HORIZON
from .effect_variation import Terminals, Terms, cxTerms, evalTerms, genTerms, mutKnots, mutTerms
from .loop import eaElitist
from .selection import selTournament
from .toolbox import Toolbox


def _encoded(individual: Terms) -> list[Any]:
    return [*map(term_to_data, individual)]


def _decoded(data: Iterable[Any]) -> Terms:
    return Terms(map(term_from_data, data))


def effects_toolbox(
    table: Rows,
    horizon: int | None = None,
    *,
    known_ahead: Sequence[str] = (),
    holidays: str | None = None,
    seasons: float | Iterable[float] | None = None,
    terminals: Iterable[Feature] | None = None,
    driver_lags: Iterable[DriverLag] = (),
    recipe: Recipe = RECIPE,
) -> base.Toolbox:
    """Make a DEAP toolbox that evolves the terms of an `EffectsModel`.

    It has `individual`, `population`, `evaluate`, `select`, `mate`, `mutate`, `polish`, `encode`
    and `decode`. `toolbox.models(individual)` fits a model for each of the table's series.

    :param table: A `LagTable` or a `CaseTable`, whose series and drivers are learned from.
    :param horizon: The furthest step ahead to fit the baseline for; by default, the table's.
    :param known_ahead: The drivers to read at the target's time. Others are read `horizon` before.
    :param holidays: A region, as for `Holiday`.
    :param seasons: The steps in each season; by default, those that `find_seasons` finds.
    :param terminals: The factors of evolved terms; by default `calendar_terminals`,
        `driver_terminals`, and waves of each season.
    :param driver_lags: Further lags of drivers, to add to the default terminals.
    :param recipe: The tuned numbers.
    :returns: The toolbox.
    """
    horizon = checks.whole(
        "horizon", table.steps.max() if horizon is None else horizon, 1, MAX_HORIZON
    )
    history = seen_by(table)
    found = seasons_of(history, seasons)
    known = drivers_named(
        [known_ahead] if isinstance(known_ahead, str) else known_ahead, history.drivers
    )
    static = static_drivers(history)
    lags = {name: 0 if name in known else horizon for name in history.drivers if name not in static}
    periods, calendar = profiled(found), calendar_terminals(table, holidays)
    fixed: list[Term] = [(DriverLag(name, 0),) for name in known if name in lags]
    named = [own for own in calendar if isinstance(own, Holiday) and own.first == own.last == 0]
    fixed += [(own,) for own in named]
    if holidays and "week" in found:  # a holiday may change a working day far more than a weekend
        fixed += [checked_term([own, working_days(holidays)]) for own in named[1:]]
    for length in [own for own in found.values() if own not in periods]:
        fixed += [(own,) for own in waves(length, recipe.yearly_waves)]
    if terminals is None:
        terminals = calendar + driver_terminals(table, lags, min(periods, default=1))
        terminals += [own for length in found.values() for own in waves(length, 2)]
        terminals = [*dict.fromkeys([*terminals, *driver_lags])]
    scorer = EffectsScorer(table, found, horizon, fixed, recipe)
    factors = Terminals(terminals)
    toolbox = Toolbox()
    toolbox.register("individual", genTerms, terminals=factors, scorer=scorer)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", evalTerms, scorer=scorer)
    toolbox.register("select", selTournament, tournsize=2)
    toolbox.register("mate", cxTerms, scorer=scorer)
    toolbox.register("mutate", mutTerms, terminals=factors, scorer=scorer)
    toolbox.register("polish", mutKnots, terminals=factors, scorer=scorer)
    toolbox.register("encode", _encoded)
    toolbox.register("decode", _decoded)
    toolbox.register("shared", scorer.shared)
    toolbox.register("models", scorer.models)
    return toolbox


def evolve_effects(
    population: list[Terms],
    toolbox: base.Toolbox,
    generations: int,
    recipe: Recipe,
    seconds: float | None = None,
) -> tools.Logbook:
    """Run `eaElitist` on a population of terms, in place, and put its best first, polished."""
    _, logbook = eaElitist(
        population, toolbox, recipe.effect_cxpb, 1.0, generations,
        stagnation=recipe.effect_stagnation, max_time=seconds,
    )  # fmt: skip
    population[:] = tools.selBest(population, len(population))
    (best,) = toolbox.polish(population[0])
    best.fitness.values = toolbox.evaluate(best)
    return logbook


def fit_effects(
    y: Any,
    horizon: int,
    exog: Any = None,
    *,
    known_ahead: Sequence[str] = (),
    holidays: str | None = None,
    seasons: float | Iterable[float] | None = None,
    evolve: bool = True,
    seed: int = 0,
    recipe: Recipe = RECIPE,
) -> Any:
    """Fit a seasonal baseline plus evolved effects, with `effects_toolbox` and `eaElitist`.

    :param y: A series, or for a panel a dict of series by name.
    :param horizon: The furthest step ahead to fit for.
    :param exog: Its drivers, or for a panel a dict of them by the same names.
    :param known_ahead: The drivers whose future values will be given.
    :param holidays: A region, as for `Holiday`.
    :param seasons: The steps in each season; by default, those that `find_seasons` finds.
    :param evolve: Whether to search for terms. Without, the model has only its fixed ones.
    :param seed: The seed of the search.
    :param recipe: The tuned numbers.
    :returns: An `EffectsModel`, or for a panel a dict of them, which share their terms.

    >>> import numpy as np
    >>> import pandas as pd
    >>> import deap_tsforecast as tsf
    >>> days = pd.date_range("2023-01-01", "2024-12-30")
    >>> noise = np.random.default_rng(0).normal(0, 0.1, len(days))
    >>> y = pd.Series(5 * (days.day == 1) + noise, days)
    >>> tsf.fit_effects(y, horizon=7).simulate(y, 3).round().astype(int).tolist()
    [0, 5, 0]
    """
    panel = isinstance(y, Mapping)
    series: Any = y if panel else {"y": y}
    drivers: Any = exog if panel else {"y": exog}
    if not isinstance(drivers, Mapping | None):
        raise ValueError("a panel's exog must be a dict of each series' drivers, by its name")
    toolbox = effects_toolbox(
        CaseTable(series, [Lag(1)], exog=drivers),
        horizon,
        known_ahead=known_ahead,
        holidays=holidays,
        seasons=seasons,
        terminals=None if evolve else (),
        recipe=recipe,
    )
    with seeded(checks.whole("seed", seed, 0)):
        population = toolbox.population(n=recipe.effect_population)
        evolve_effects(population, toolbox, recipe.effect_generations * evolve, recipe)
    models = toolbox.models(population[0])
    return dict(zip(series, models, strict=True)) if panel else models[0]
