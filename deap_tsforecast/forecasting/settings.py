"""What a user chooses before fitting."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from deap import base

from .._core import checks
from ..series.table import Lags, LagTable, lag_list
from ..series.timeline import MAX_SEASON


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keyword arguments of `Forecaster` and `PanelForecaster`."""

    season_length: int | None = None
    lags: Lags | None = None
    family: str = "formula"
    toolbox: Callable[[LagTable], base.Toolbox] | None = None
    known_ahead: Sequence[str] = ()
    horizon: int | None = None
    population: int = 100
    generations: int | None = None
    runs: int = 5
    simple_members: bool = True
    max_time: float | None = None
    seed: int = 0
    workers: int = 1
    progress: bool = False

    def __post_init__(self) -> None:
        checks.one_of("family", self.family, ("formula", "network"))
        for name, least, most in (
            ("season_length", 1, MAX_SEASON),
            ("horizon", 1, 1000),
            ("generations", 0, 10**7),
        ):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, checks.whole(name, getattr(self, name), least, most))
        for name, least, limit in (
            ("population", 4, 10**6),
            ("runs", 1, 1000),
            ("seed", 0, math.inf),
            ("workers", 1, math.inf),
        ):
            object.__setattr__(self, name, checks.whole(name, getattr(self, name), least, limit))
        for name in ("simple_members", "progress"):
            checks.one_of(name, getattr(self, name), (True, False))
        if self.max_time is not None:
            checks.number("max_time", self.max_time)
        if self.lags is not None:
            lags = lag_list("lags", self.lags)
            checks.whole("the number of lags", len(lags), 1, 1000)
            object.__setattr__(self, "lags", tuple(lags))
        if self.toolbox is not None and not callable(self.toolbox):
            raise TypeError("toolbox must be a function that takes a LagTable and gives a Toolbox")
        names: Iterable[str] = (
            [self.known_ahead] if isinstance(self.known_ahead, str) else self.known_ahead
        )
        object.__setattr__(self, "known_ahead", tuple(map(str, () if names is None else names)))

    def to_dict(self) -> dict[str, Any]:
        """Plain data. A toolbox factory is code, so it is left out; so is how a fit was run."""
        local = ("toolbox", "workers", "progress")
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in local}
