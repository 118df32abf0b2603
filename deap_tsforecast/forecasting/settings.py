"""What a user chooses before fitting."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np
from deap import base

from .._core import checks
from ..models.recipe import RECIPE, Recipe
from ..series.cases import CaseTable
from ..series.dates import Holiday
from ..series.observed import Observed, SeasonLength
from ..series.table import Lags, lag_list
from ..series.timeline import MAX_HORIZON, MAX_SEASON, Timeline

Factory = Callable[[CaseTable], base.Toolbox]

_LIMITS = {
    "horizon": (1, MAX_HORIZON),
    "generations": (0, 10**7),
    "population": (4, 10**6),
    "runs": (1, 1000),
    "seed": (0, math.inf),
    "workers": (1, math.inf),
}
_MOST_SEASONS, _LONGEST_SEASON = 5, 10**7
_OPTIONAL = ("horizon", "generations")
_LOCAL = ("toolbox", "workers", "progress")  # code, and how a fit is run


def _lags(name: str, lags: Lags, least: int) -> tuple[int, ...]:
    listed = lag_list(name, lags, least)
    checks.whole(f"the number of {name}", len(listed), least, 1000)
    return tuple(listed)


def _season_length(given: Any) -> SeasonLength:
    if isinstance(given, str) or not np.iterable(given):
        return None if given is None else checks.whole("season_length", given, 1, MAX_SEASON)
    lengths = [checks.number("each season_length", own, 1, _LONGEST_SEASON) for own in given]
    checks.whole("the number of seasons", len(lengths), 1, _MOST_SEASONS)
    return tuple(sorted({own if own % 1 else int(own) for own in lengths}))


@dataclass(eq=False, repr=False)
class Settings:
    """The arguments of `Forecaster` and `PanelForecaster`. `Forecaster` describes them."""

    season_length: SeasonLength = None
    _: KW_ONLY
    lags: Lags | None = None
    exog_lags: Lags | Mapping[str, Lags] | None = None
    family: str = "formula"
    toolbox: Factory | None = None
    known_ahead: Sequence[str] = ()
    holidays: str | None = None
    horizon: int | None = None
    population: int = 100
    generations: int | None = None
    runs: int = 5
    average: bool = True
    simple_members: bool = True
    early_exit: bool = True
    max_time: float | None = None
    seed: int = 0
    workers: int = 1
    progress: bool = False
    recipe: Recipe = RECIPE

    def __post_init__(self) -> None:
        checks.one_of("family", self.family, ("formula", "network"))
        self.season_length = _season_length(self.season_length)
        if self.holidays is not None:
            Holiday(self.holidays)
        for name, limits in _LIMITS.items():
            if name not in _OPTIONAL or getattr(self, name) is not None:
                setattr(self, name, checks.whole(name, getattr(self, name), *limits))
        for name in ("average", "simple_members", "early_exit", "progress"):
            checks.one_of(name, getattr(self, name), (True, False))
        if self.max_time is not None:
            checks.number("max_time", self.max_time)
        if self.lags is not None:
            self.lags = _lags("lags", self.lags, 1)
        if isinstance(wanted := self.exog_lags, Mapping):
            self.exog_lags = {str(name): _lags("exog_lags", wanted[name], 0) for name in wanted}
        elif wanted is not None:
            self.exog_lags = _lags("exog_lags", wanted, 0)
        if self.toolbox is not None and not callable(self.toolbox):
            raise TypeError("toolbox must be a function that takes a LagTable and gives a Toolbox")
        if not isinstance(self.recipe, Recipe):
            raise TypeError(f"recipe must be a Recipe, not {type(self.recipe).__name__}")
        names: Iterable[str] = (
            [self.known_ahead] if isinstance(self.known_ahead, str) else self.known_ahead
        )
        self.known_ahead = tuple(map(str, () if names is None else names))

    @property
    def asks_for_recursion(self) -> bool:
        """Whether a setting says what the models over lags must be."""
        given = self.toolbox, self.lags, self.exog_lags
        return given != (None, None, None) or self.family != "formula" or not self.simple_members

    def observed(self, y: Any, exog: Any, timeline: Timeline | None = None) -> Observed:
        """A user's series and drivers, read with these settings."""
        return Observed.of(y, exog, self.season_length, self.known_ahead, timeline, self.holidays)

    def lags_by_driver(self, drivers: Collection[str]) -> dict[str, Sequence[int]]:
        """The lags given for each driver. A list for all gives lag 0 only to those known ahead."""
        given: Any = self.exog_lags
        if not isinstance(given, Mapping):
            names = () if given is None else drivers
            return {n: [lag for lag in given if lag or n in self.known_ahead] for n in names}
        for name, lags in given.items():
            checks.one_of("each name in exog_lags", name, drivers)
            if 0 in lags and name not in self.known_ahead:
                raise ValueError(f"exog_lags reads {name!r} at lag 0, so name it in known_ahead")
        return dict(given)

    def keywords(self) -> dict[str, Any]:
        """The settings by name."""
        return {own.name: getattr(self, own.name) for own in fields(Settings)}

    def saved_keywords(self) -> dict[str, Any]:
        """Those that a saved file holds, as plain data."""
        kept = {name: value for name, value in self.keywords().items() if name not in _LOCAL}
        return kept | {"recipe": self.recipe.changes()}
