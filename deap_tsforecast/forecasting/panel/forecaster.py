"""Forecasting many series at once."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..._core import checks
from ..._core.arrays import Floats
from ...models.cleaning import Cleaned
from ...models.intervals import Levels, checked_levels
from ...parallel.tasks import Failure
from ...series.observed import Observed
from ...series.timeline import MAX_HORIZON
from .. import explaining, report
from ..backtest import Backtest, first_cutoff, run_backtest
from ..continuing import updated
from ..estimator import Estimator
from ..fitted import FallbackWarning, Fitted, warn_of_gaps
from ..fitting import cleaned, fit_alone
from ..saving import key_from
from ..searcher import Searcher
from ..settings import Settings
from . import report as panel_report
from .frame import drivers_of, observed_y, read_panel, split_frame
from .shared import Group, Shared, fit_shared

MODES = ("combined", "pooled", "per-series")


def _report(failures: Mapping[Hashable, str], remaining: int, depth: int = 3) -> None:
    if not failures:
        return
    shown = "; ".join(f"{key!r}: {why}" for key, why in list(failures.items())[:3])
    if not remaining:
        raise ValueError(f"no series can be used ({shown})")
    warnings.warn(f"{len(failures)} series left out ({shown})", FallbackWarning, depth)


def _updated(fitted: Fitted, rows: pd.DataFrame) -> Fitted:
    drivers = drivers_of(rows) if fitted.observed.drivers else None
    if drivers is not None and rows["y"].isna().all():  # these rows only carry future drivers
        return fitted.following(fitted.observed.merged(None, drivers, rows.index))
    return updated(fitted, observed_y(rows), drivers)


def _own_fit(settings: Settings, deadline: float, job: tuple[Cleaned, Shared | None]) -> Fitted:
    series, shared = job
    return (shared.own_fit if shared else fit_alone)(settings, deadline, series)


def _up_to_earliest_end(series: Collection[Observed]) -> list[Observed]:
    times = [own.times(0, len(own.values)) for own in series]
    earliest = min(own[-1] for own in times)
    counts = [int(own.searchsorted(earliest, "right")) for own in times]
    return [own.until(count) for own, count in zip(series, counts, strict=True) if count > 1]


@dataclass(eq=False, repr=False)
class PanelForecaster(Estimator):
    """Forecasts every series of a long frame: `unique_id`, `ds`, `y`, and any drivers.

    It takes all of `Forecaster`'s arguments. `failures_` says why any series was left out.

    :param season_length: The steps in a cycle; by default it comes from each series' times.
    :param mode: "pooled" for one search across the series, "per-series" for a search each, or
        "combined" to weigh the two on held-out values.

    >>> import pandas as pd
    >>> import deap_tsforecast as tsf
    >>> columns = {"unique_id": [*"aaabbb"], "ds": [1, 2, 3] * 2, "y": [5] * 3 + [70] * 3}
    >>> tsf.PanelForecaster().fit(pd.DataFrame(columns)).predict(1).round()
      unique_id  ds  forecast
    0         a   4       5.0
    1         b   4      70.0
    """

    mode: str = "combined"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("mode", self.mode, MODES)
        self.failures_: dict[Hashable, str] = {}

    def _extras(self) -> dict[str, Any]:
        return {"mode": self.mode, "failures": list(self.failures_.items())}

    def _restore(self, extras: dict[str, Any]) -> None:
        checks.one_of("mode", extras["mode"], MODES)
        self.mode = extras["mode"]
        self.failures_ = {key_from(key): str(why) for key, why in extras["failures"]}

    def _cleaned(self, series: Mapping[Hashable, Observed]) -> dict[Hashable, Cleaned]:
        settings = self.settings
        return {key: cleaned(own, settings) for key, own in series.items()}

    def _fit_each(
        self, series: Mapping[Hashable, Cleaned], shared: Mapping[Group, Shared], searcher: Searcher
    ) -> tuple[dict[Hashable, Fitted], dict[Hashable, str]]:
        """Give each series its members, with a search of its own where that has weight."""
        pools = {key: shared.get(Group.of(own)) for key, own in series.items()}
        alone = [key for key, own in pools.items() if own is None or own.own_share or own.effects]
        task = partial(_own_fit, searcher.settings, searcher.deadline)
        outcomes = searcher.pool.completed(task, [(series[key], pools[key]) for key in alone])
        outcomes = tqdm(outcomes, "series", len(alone), disable=not (self.progress and alone))
        own = {alone[at]: outcome for at, outcome in outcomes}
        fitted, failures = {}, {}
        for key, pool in pools.items():
            outcome = own.get(key)
            if not isinstance(outcome, Failure):
                fitted[key] = own[key] if pool is None else pool.fitted(series[key], outcome)
            elif pool is None:
                failures[key] = str(outcome.error)
            else:
                note = (
                    f"Its own search failed, so only the shared members are used: {outcome.error}"
                )
                fitted[key] = replace(pool.fitted(series[key]), notes=(note,))
        return fitted, failures

    def _fit(
        self, series: Mapping[Hashable, Observed], to_pool: Iterable[Observed] | None = None
    ) -> tuple[dict[Hashable, Fitted], dict[Hashable, str], dict[Group, Shared]]:
        clean, groups = self._cleaned(series), defaultdict(list)
        pooled = clean if to_pool is None else self._cleaned(dict(enumerate(to_pool)))
        for own in pooled.values() if self.mode != "per-series" else ():
            groups[Group.of(own)].append(own.adjusted)
        with self._searcher() as searcher:
            combined = self.mode == "combined"
            shared = {key: fit_shared(key, own, searcher, combined) for key, own in groups.items()}
            return *self._fit_each(clean, shared, searcher), shared

    def fit(self, frame: pd.DataFrame) -> Self:
        """Fit to a panel. A series that cannot be used is reported, and stops no others.

        :param frame: A row for each value: `unique_id`, `ds`, `y`, and a column for each driver.
        """
        series, unread = read_panel(dict(split_frame(frame)), self.settings)
        warn_of_gaps(series)
        fitted, failed, shared = self._fit(series)
        _report(unread | failed, len(fitted))
        self._series, self._shared, self.failures_ = fitted, shared, unread | failed
        return self

    def _split(self, frame: pd.DataFrame, *needed: str) -> dict[Hashable, pd.DataFrame]:
        """A further frame's series, with the flags that the fitted ones have for its text."""
        drivers = list(next(iter(self.series_.values())).observed.drivers)
        return dict(split_frame(frame, ("unique_id", "ds", *needed), drivers))

    def _new_series(
        self, parts: Mapping[Hashable, pd.DataFrame]
    ) -> tuple[dict[Hashable, Fitted], dict[Hashable, str]]:
        usual = next(iter(self.series_.values())).observed
        for rows in parts.values():
            if missing := usual.drivers.keys() - set(map(str, rows.columns)):
                raise ValueError(f"the frame lacks the drivers {sorted(missing)}")
        series, unread = read_panel(parts, self.settings, usual.timeline)
        with self._searcher() as searcher:
            fitted, failed = self._fit_each(self._cleaned(series), self._shared, searcher)
        return fitted, unread | failed

    def predict(
        self,
        h: int,
        level: Levels = None,
        exog: pd.DataFrame | None = None,
        frame: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Forecast the steps after each series' own end.

        :param h: The number of steps.
        :param level: As in `Forecaster.predict`.
        :param exog: A long frame of the future of the drivers that are `known_ahead`.
        :param frame: Other series to forecast instead, by the pooled model as it stands.
        :returns: `unique_id`, `ds`, `forecast` and any interval ends.
        """
        levels = checked_levels(level)
        return self._ahead(lambda own, future: own.forecast(h, levels, future), h, exog, frame)

    def explain(
        self, h: int, exog: pd.DataFrame | None = None, frame: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Split each forecast into named parts, as `Forecaster.explain` does.

        :param h: The number of steps.
        :param exog: As in `predict`.
        :param frame: As in `predict`.
        :returns: `unique_id`, `ds` and a column for each part, which is 0 in a series without it.
        """
        return self._ahead(lambda own, future: own.parts(h, future), h, exog, frame)

    def _ahead(
        self,
        columns_of: Callable[[Fitted, Any], dict[str, Floats]],
        h: int,
        exog: pd.DataFrame | None,
        frame: pd.DataFrame | None,
    ) -> pd.DataFrame:
        """A long frame of the columns that each series gives for its next `h` steps."""
        checks.whole("h", h, 1, MAX_HORIZON)
        fitted, failures = (
            (self.series_, {}) if frame is None else self._new_series(self._split(frame, "y"))
        )
        future, found = {} if exog is None else self._split(exog), {}
        for key, own in fitted.items():
            try:
                found[key] = columns_of(own, future.get(key))
            except ValueError as error:
                failures[key] = str(error)
        _report(failures, len(found), 4)
        first, *times = (fitted[key].future_times(h) for key in found)
        columns = {
            name: np.concatenate([own.get(name, np.zeros(h)) for own in found.values()])
            for name in dict.fromkeys(name for own in found.values() for name in own)
        }
        ids = pd.Index(list(found), tupleize_cols=False).repeat(h)
        return pd.DataFrame({"unique_id": ids, "ds": first.append(times), **columns})

    def update(self, frame: pd.DataFrame) -> Self:
        """Add observations, and new series, without evolving the pooled model again.

        :param frame: The new rows, in the form that `fit` takes.
        """
        parts = self._split(frame, "y")
        fitted, failures = self._new_series(
            {k: rows for k, rows in parts.items() if k not in self.series_}
        )
        for key in [key for key in parts if key in self._series]:
            try:
                fitted[key] = _updated(self._series[key], parts[key])
            except ValueError as error:
                failures[key] = str(error)
        _report(failures, len(fitted))
        self._series = self._series | fitted
        self.failures_ = {
            key: why for key, why in self.failures_.items() if key not in fitted
        } | failures
        return self

    def restart(self, frame: pd.DataFrame) -> Self:
        """Put other series in place of the panel's, as `predict(frame=...)` does for one forecast.

        :param frame: The series, in the form that `fit` takes.
        """
        fitted, failures = self._new_series(self._split(frame, "y"))
        _report(failures, len(fitted))
        self._series, self.failures_ = fitted, failures
        return self

    def backtest(
        self,
        frame: pd.DataFrame,
        h: int = 1,
        windows: int = 1,
        step: int | None = None,
        refit: bool = False,
        level: Levels = None,
        shared_clock: bool = True,
    ) -> Backtest:
        """As `Forecaster.backtest`, with the windows counted back from each series' own end.

        :param frame: The panel, in the form that `fit` takes.
        :param h: The steps in a window.
        :param windows: The number of windows.
        :param step: The steps between their starts; `h` by default.
        :param refit: Whether to fit before each window, rather than only before the first.
        :param level: As in `Forecaster.predict`.
        :param shared_clock: Whether the series' times are comparable. If so, the pooled model
            learns nothing later than the earliest cutoff; if not, it learns up to each one's own.
        """
        checks.whole("h", h, 1, MAX_HORIZON)
        series, failures = read_panel(dict(split_frame(frame)), self.settings)
        for key in list(series):
            try:
                first_cutoff(series[key], h, windows, step)
            except ValueError as error:
                failures[key] = str(error)
                del series[key]
        _report(failures, len(series))
        warn_of_gaps(series)

        def fit(known: dict[Hashable, Observed]) -> dict[Hashable, Fitted]:
            to_pool = _up_to_earliest_end(known.values()) if shared_clock else None
            fitted, failed, _ = self._fit(known, to_pool)
            _report(failed, len(fitted))
            return fitted

        return run_backtest(fit, series, h, windows, step, refit, level)

    def _one(self, unique_id: Hashable) -> Fitted:
        if unique_id not in self.series_:
            raise ValueError(f"there is no fitted series {unique_id!r}")
        return self._series[unique_id]

    def summary(self, unique_id: Hashable = None) -> str:
        """The shared formulas, their skill and any fallback; or the members of one series.

        :param unique_id: The series to describe; by default, the whole panel.
        """
        if unique_id is not None:
            return report.summary(self._one(unique_id))
        return panel_report.summary(self.series_, self._shared, self.mode, self.failures_)

    def formula(self, unique_id: Hashable = None) -> str:
        """What the series share, as text for people; or one series' heaviest member.

        :param unique_id: The series; by default, the whole panel.
        """
        if unique_id is not None:
            return report.main_formula(self._one(unique_id))
        return panel_report.formula(self.series_, self._shared)

    def importance(self, unique_id: Hashable = None) -> pd.Series:
        """As `Forecaster.importance`.

        :param unique_id: The series; by default, the mean over up to 30 of them.
        """
        if unique_id is not None:
            return explaining.importance(self._one(unique_id))
        return panel_report.importance(self.series_)

    def response(self, driver: str, unique_id: Hashable, points: int = 50) -> pd.Series:
        """As `Forecaster.response`.

        :param driver: The column's name.
        :param unique_id: The series.
        :param points: How many values, evenly spread over the driver's range.
        """
        return explaining.response(self._one(unique_id), driver, points)
