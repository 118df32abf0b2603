"""The search for a baseline plus effects, which forecasts each step ahead directly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from ..evolution.effect_variation import Terms
from ..evolution.effects_toolbox import effects_toolbox
from ..models.cleaning import Cleaned
from ..models.effects.filtering import latest_part, profiled
from ..models.effects.model import EffectsModel, unfilled
from ..models.effects.weights import SharedEffects
from ..models.recipe import Recipe
from ..series.categories import static_drivers
from ..series.features import DriverLag
from ..series.observed import Observed
from ..series.rows import History, Rows
from ..series.seasons import seasons_of
from ..series.stationarity import has_season
from .horizon import MOST_MEASURED, spread
from .searcher import Searcher
from .settings import Settings


def _joined(series: Sequence[Observed], recipe: Recipe) -> History:
    """A sample of the series, each as far back as effects are learned from."""
    sample = (series[at] for at in spread(0, len(series) - 1, recipe.pooled_effects))
    return History.join([latest_part(unfilled(own), 0, recipe) for own in sample])


def _follows_days(observed: Observed) -> bool:
    return observed.dated and observed.timeline.has_days


@dataclass(frozen=True, eq=False)
class Calendar:
    """What makes some series worth a search for effects.

    :param certain: The user named holidays or seasons, which only effects can follow.
    :param expected: They show a season that their dates suggest, or that the user gave.
    :param strong: They also have days, or many values, to learn it from.
    :param short: They have drivers that are known ahead, and few values.
    """

    certain: bool
    expected: bool
    strong: bool
    short: bool

    @classmethod
    def of(cls, series: Sequence[Observed], settings: Settings) -> "Calendar | None":
        """None if the series, or the settings, call for recursion alone."""
        recipe, first = settings.recipe, series[0]
        certain = bool(settings.holidays) or isinstance(settings.season_length, tuple)
        length = median(own.length for own in series)
        long = length >= recipe.fewest_for_profiles
        if settings.asks_for_recursion or not (certain or settings.average):
            return None
        if not (certain or long or first.known_ahead or _follows_days(first)):
            return None
        history = _joined(series, recipe)
        seasons = seasons_of(history, settings.season_length)
        driven = bool({*first.known_ahead} - {*static_drivers(history)})
        if not (certain or driven or _follows_days(first) or (long and seasons)):
            return None
        if isinstance(settings.season_length, int):
            longest = max(series, key=lambda own: own.length)
            expected = has_season(longest.filled, settings.season_length)
        else:
            expected = any(certain or not name.startswith("season ") for name in seasons)
        return cls(
            certain, expected, expected and (_follows_days(first) or long), driven and not long
        )


@dataclass(frozen=True, eq=False)
class FoundEffects:
    """What a search found, and the population that a longer one carries on from."""

    shared: SharedEffects
    population: Sequence[Terms]
    driver_lags: Sequence[DriverLag]
    recipe: Recipe

    def model(self, observed: Observed) -> EffectsModel:
        """One series' own model."""
        return self.shared.model(unfilled(observed), self.recipe)

    def adds_to_smoothing(self, calendar: Calendar) -> bool:
        """Whether it has an effect or strong seasons, or had too few values to show one."""
        return calendar.certain or calendar.strong or calendar.short or bool(self.shared.effects)


def suited(recipe: Recipe, observed: Observed) -> Recipe:
    """For a sparse series, with least squares in place of robust fits, which aim below its mean."""
    sparse = Cleaned(observed, recipe=recipe).sparse
    return replace(recipe, outlying=1e9, outlying_miss=1e9) if sparse else recipe


def search_effects(
    series: Sequence[Observed],
    searcher: Searcher,
    driver_lags: Sequence[DriverLag] = (),
    trial: FoundEffects | None = None,
) -> FoundEffects:
    """A trial on the earlier parts of some series or, given that, the search on all of them."""
    settings = searcher.settings
    recipe = trial.recipe if trial else suited(settings.recipe, series[-1])
    history = _joined(series, recipe)
    seasons = seasons_of(history, settings.season_length)
    period, longest = series[0].period, max(own.length for own in series)
    if not seasons and 2 * period < longest < recipe.fewest_for_profiles:
        seasons = seasons_of(history, period)  # few cycles prove none, but smoothing shrinks it
    usual = max(recipe.direct_steps, 2 * min(profiled(seasons), default=1))
    generations = (
        recipe.effect_generations if settings.generations is None else settings.generations
    )
    driver_lags = trial.driver_lags if trial else driver_lags
    toolbox = effects_toolbox(
        Rows(history, np.delete(np.arange(len(history.values)), history.stops - 1)),
        settings.horizon or min(usual, MOST_MEASURED),
        known_ahead=series[0].known_ahead,
        holidays=settings.holidays,
        seasons=seasons.values(),
        terminals=None if generations else (),
        driver_lags=driver_lags,
        recipe=recipe,
    )
    share = 1 - recipe.trial_share if trial else recipe.trial_share
    population = searcher.evolve_effects(
        toolbox, trial.population if trial else (), round(share * generations), share
    )
    return FoundEffects(toolbox.shared(population[0]), population, driver_lags, recipe)
