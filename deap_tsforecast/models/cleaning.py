"""A series with its outliers and breaks taken out, kept up to date as values arrive."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from .._core.arrays import Floats, Ints
from ..series.dates import Holiday
from ..series.observed import Observed
from ..series.rows import Rows, every_time
from .anomalies.events import Anomalies, Break
from .anomalies.finding import find_anomalies
from .recipe import RECIPE, Recipe

Predict = Callable[[Rows], Floats]  # a fitted model's one-step forecasts

_RECENT = 2000  # anomalies older than this are settled: new values no longer revise them
_SPANS = (1, 4, 16, 64)
_SECOND_LOOKS = 2 ** np.arange(9) - 1  # after an alarm, at once and as evidence doubles
_MOST_NAMED = 8


def _agreeing(first: Floats, second: Floats) -> int:
    """How many leading values two series share."""
    count = min(len(first), len(second))
    same = np.isclose(first[:count], second[:count], 0, 0, equal_nan=True)
    return int(np.append(same, False).argmin())


def _without_holidays(observed: Observed, start: int) -> Floats:
    """The values, with none from `start` on that a holiday may have moved: those are no anomaly."""
    values = observed.values.copy()
    if observed.holidays:
        rows = every_time(observed.history()).take(slice(start, None))
        values[start:][rows.column(Holiday(observed.holidays, "", -1, 1)) > 0] = np.nan
    return values


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A series as it was `observed`, and its anomalies. Models see only the `adjusted` series.

    Its breaks are `deferred` if they are to be sought once a model can say what it foresaw.
    """

    observed: Observed
    anomalies: Anomalies = field(default_factory=Anomalies)
    recipe: Recipe = RECIPE
    deferred: bool = False

    @classmethod
    def of(cls, observed: Observed, recipe: Recipe, deferred: bool = False) -> "Cleaned":
        """Examine a new series. It is adjusted to its latest level."""
        found = cls(observed, recipe=recipe, deferred=deferred)._examined(0).anomalies
        # Mid-way through that level, where a later look at its edges will not move the reference.
        moved = max((own.start + own.steps - 1 for own in found.breaks), default=0)
        found = replace(found, reference=(moved + observed.length) // 2)
        adjusted = cls(observed, found).adjusted.until(len(observed.values))
        return cls(replace(observed, fill=adjusted.fill), found, recipe, deferred)

    def _examined(self, settled: int, predict: Predict | None = None) -> "Cleaned":
        """With the anomalies from position `settled` on found afresh.

        A fitted model, `predict`, rules out what it foresaw, and breaks that it does worse with.
        """
        observed, known = self.observed, self.anomalies.before(settled)
        drivers, start = [*observed.history().drivers.values()], max(0, settled - _RECENT)
        periods = [int(own) for own in (observed.period, observed.long_period) if not own % 1]
        values = _without_holidays(observed, start)
        search = partial(find_anomalies, values, drivers, periods, known, start, self.recipe)
        if predict is None:
            return replace(self, anomalies=search(breaks=not self.deferred))

        @cache
        def errors(anomalies: Anomalies) -> Floats:
            positions = np.arange(start, len(observed.values))
            forecasts = Cleaned(observed, anomalies)._forecasts(predict, positions)
            return observed.values[start:] - forecasts

        def loss(anomalies: Anomalies) -> float:
            kept = np.isfinite(anomalies.adjusted(observed.values)[start:])
            return float(np.nansum(np.square(errors(anomalies)[kept])))

        found = search(errors)
        if found.breaks != self.anomalies.breaks:
            found = min(found, replace(found, breaks=self.anomalies.breaks), key=loss)
        return replace(self, anomalies=found)

    def _forecasts(self, predict: Predict, positions: Ints) -> Floats:
        """One-step forecasts of the values at `positions`, each at its own level."""
        rows, (factors, shifts) = self.one_step_rows(positions), self.anomalies.levels(positions)
        return factors * np.where(np.isnan(rows.last), np.nan, predict(rows)) + shifts

    def completed(self, predict: Predict) -> "Cleaned":
        """With any deferred breaks among the latest values found."""
        if not self.deferred:
            return self
        settled = replace(self, deferred=False)
        examined = settled._examined(len(self.observed.values), predict)
        return examined if examined.anomalies.breaks else settled

    def following(self, observed: Observed, predict: Predict) -> "Cleaned":
        """The same series with more values or revised ones, adjusted to the same level."""
        same = _agreeing(self.observed.values, observed.values)
        changed = replace(self, observed=observed)
        if same == len(observed.values) == len(self.observed.values):
            return changed
        return changed._examined(same - _RECENT, predict)

    @cached_property
    def adjusted(self) -> Observed:
        """The series at its reference level, with each outlier as a missing value."""
        values = self.anomalies.adjusted(self.observed.values)
        values[0] = values[np.isfinite(values).argmax()]  # a series starts with a value
        return replace(self.observed, values=values)

    @cached_property
    def unbroken(self) -> "Cleaned":
        """The series with only its outliers taken out."""
        return replace(self, anomalies=replace(self.anomalies, breaks=()))

    @cached_property
    def level(self) -> tuple[float, float]:
        """The factor and the shift from the reference level to the latest one."""
        factors, shifts = self.anomalies.levels(np.array([len(self.observed.values)]))
        return float(factors[0]), float(shifts[0])

    @cached_property
    def never_negative(self) -> bool:
        """Whether no value is below zero, outliers apart."""
        return not (
            (self.observed.values < 0) & np.isfinite(self.anomalies.adjusted(self.observed.values))
        ).any()

    @property
    def sparse(self) -> bool:
        """Whether it holds many zeros or small counts, so that its median is below its mean."""
        values, recipe = self.observed.values[np.isfinite(self.adjusted.values)], self.recipe
        counts = not (values % 1).any() and values.mean() < recipe.sparse_mean
        return self.never_negative and bool(counts or (values == 0).mean() >= recipe.sparse_zeros)

    def deviance(self, errors: Floats) -> float:
        """The log mean square of a model's errors on the adjusted series, in the observed units."""
        factors = self.anomalies.levels(np.arange(len(self.observed.values)))[0]
        return float(np.log(np.nanmean(errors**2) + 1e-300) + 2 * np.log(np.abs(factors)).mean())

    def one_step_rows(self, positions: Ints) -> Rows:
        """A row of the adjusted series for the value at each position."""
        # One blank step in front is the origin of the times that have no history at all.
        history = self.adjusted.history()
        drivers = {name: np.append(np.nan, column) for name, column in history.drivers.items()}
        values, clocks = np.append(np.nan, history.values), history.clocks - 1
        return Rows(replace(history, values=values, drivers=drivers, clocks=clocks), positions)

    def one_step(
        self, predict: Predict, observed: Observed, usual: float
    ) -> tuple[Floats, "Cleaned"]:
        """Forecast each value of another series from those before it; and clean that series.

        Where it repeats this series, the known anomalies apply. From there on, an error far above
        the `usual` one has the values so far examined, as `following` would.
        """
        offset, count = observed.first - self.observed.first, len(observed.values)
        same = _agreeing(self.observed.values[max(0, offset) :], observed.values[max(0, -offset) :])
        state = Cleaned(
            observed, self.anomalies.moved(-offset) if same else Anomalies(), self.recipe
        )
        forecasts, limits = np.empty(count), 4 * usual / np.sqrt(_SPANS)
        done, watched, looks = 0, same and same + max(0, -offset), set[int]()
        while done < count:
            # Each anomaly voids the forecasts after it, so these are made a stretch at a time.
            stop = min(count, max(watched, done) + max(_RECENT, count // 16))
            forecasts[done:stop] = state._forecasts(predict, np.arange(done, stop))
            start, done, known = max(watched, done), stop, state.anomalies
            biases = _biases(observed.values[start:stop] - forecasts[start:stop])
            alarms = np.flatnonzero((biases > limits).any(axis=1)) + start
            due = sorted({*alarms.tolist(), *(at for at in looks if start <= at < stop)})
            while due and state.anomalies == known:
                at = due.pop(0)
                if alarmed := (biases[at - start] > limits).any():
                    looks.update((at + _SECOND_LOOKS).tolist())
                    due = sorted({*due, *(own for own in looks if at < own < stop)})
                if at in looks:
                    seen = replace(state, observed=observed.until(at + 1))._examined(
                        at - _RECENT, predict
                    )
                    state = replace(seen, observed=observed)
                if state.anomalies != known:
                    done = at + 1
                elif alarmed:  # errors of this size are the model's own
                    limits = np.maximum(limits, 1.5 * biases[at - start])
        return forecasts, state

    def notes(self) -> list[str]:
        """The anomalies in words, by time."""

        def time(at: int) -> str:
            return self.observed.times(at, at + 1).astype(str)[0]

        def moved(own: Break) -> str:
            size = f"{own.shift:+.4g}" if own.factor == 1 else f"{own.factor - 1:+.1%}"
            return f"{time(own.start)} ({size}{f' over {own.steps} steps' * (own.steps > 1)})"

        lines = []
        for title, spell, events in (
            ("Outliers, treated as missing", time, self.anomalies.outliers),
            ("Breaks, where the level moved", moved, sorted(self.anomalies.breaks)),
        ):
            earlier = [f"{len(events) - _MOST_NAMED:,} earlier"] * (len(events) > _MOST_NAMED)
            named = [*earlier, *map(spell, events[-_MOST_NAMED:])]  # type: ignore[arg-type]
            lines += [f"{title}: {', '.join(named)}."] if named else []
        return lines


def _biases(errors: Floats) -> Floats:
    """The size of the mean of the latest errors, with one column for each of `_SPANS`."""
    sums = np.append(0, np.nan_to_num(errors, posinf=0, neginf=0).cumsum())
    ends = np.arange(1, len(sums))[:, None]
    return np.abs(sums[ends] - sums[np.maximum(ends - _SPANS, 0)]) / _SPANS
