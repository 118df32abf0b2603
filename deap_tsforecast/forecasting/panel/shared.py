"""Fitting what a group of series shares: search on earlier windows, then weigh on the last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ...formula.model import FormulaModel
from ...models.average import ModelAverage
from ...models.baselines import smoothing
from ...models.cleaning import Cleaned
from ...models.intervals import Intervals
from ...models.model import Model
from ...series.features import Lag
from ...series.observed import Observed
from ..fitted import Fitted
from ..fitting import fit_alone
from ..horizon import MOST_MEASURED
from ..searcher import Searcher
from ..settings import Settings
from .correction import evolve_terms, misses_of, spaced, weigh_terms
from .validation import Validation, own_intervals


class Group(NamedTuple):
    """The series that are pooled together: those of one season length that are `sparse`, or not.

    A sparse series' median is below its mean, so its group is fitted to squared errors.
    """

    period: int
    sparse: bool

    @classmethod
    def of(cls, series: Cleaned) -> "Group":
        """The group that a series belongs to."""
        observed, recipe = series.observed, series.recipe
        values = observed.values[np.isfinite(series.adjusted.values)]
        counts = not (values % 1).any() and values.mean() < recipe.sparse_mean
        sparse = series.never_negative and (counts or (values == 0).mean() >= recipe.sparse_zeros)
        return cls(observed.period, bool(sparse))

    def __str__(self) -> str:
        return f"{'sparse series of ' * self.sparse}season length {self.period}"


@dataclass(frozen=True, eq=False)
class Shared:
    """What the series of one group share. It serves new series too.

    `own_share` is the weight of each series' own search. `calibration` scales and shapes each
    series' intervals. `errors` are mean scaled errors on the last windows.
    """

    model: ModelAverage
    names: Sequence[str]
    own_share: float
    calibration: Intervals
    errors: dict[str, float]
    notes: Sequence[str]

    def fitted(self, series: Cleaned, own: Fitted | None = None) -> Fitted:
        """One series under this model, blended with its `own` fit if it has one."""
        if own is None:
            factors, shape = self.calibration.scales, self.calibration.shape
            usual = own_intervals(series.adjusted, len(factors), series.recipe)
            intervals = Intervals(usual.power, usual.scales * factors, shape)
            return Fitted(series, self.model, self.names, intervals, None, ())
        if self.own_share == 1:
            return own
        share, models = self.own_share, [*own.model.models, *self.model.models]
        weights = np.append(own.model.weights * share, self.model.weights * (1 - share))
        model = ModelAverage(models, weights, feedback="own")
        return replace(own, model=model, names=(*own.names, *self.names))


def _trial(settings: Settings, deadline: float, steps: int, job: tuple[Observed, Ints]) -> Floats:
    observed, origins = job
    try:
        earlier = Cleaned(observed.until(origins[0] + 1), recipe=settings.recipe)
        model: Model = fit_alone(settings, deadline, earlier).model
    except ValueError:  # too short for the given lags, which must not stop the other series
        model = FormulaModel.linear(smoothing(observed.period, settings.recipe))
    return model.paths(observed.history(), origins, steps, observed.known_ahead)


def _own_share(validation: Validation, shared: Floats, count: int, searcher: Searcher) -> float:
    """The weight of per-series searches, from trying them on a sample of the `count` series."""
    recipe, checked = searcher.settings.recipe, validation.checked
    if not checked.size:
        return 1.0
    # With one origin each, only every other series weighs.
    sample = spaced(checked, recipe.trial_series * (1 + (len(validation.owners) == len(checked))))
    task = partial(_trial, searcher.settings, searcher.deadline, validation.steps)
    jobs = [(validation.series[at], validation.origins[at]) for at in sample]
    alone = np.full(shared.shape, np.nan)
    alone[np.isin(validation.owners, sample)] = np.vstack(searcher.pool.map(task, jobs))
    return validation.share(shared, alone, recipe.trial_proof if len(sample) < count else 0.0)


def fit_shared(
    group: Group, series: Sequence[Observed], searcher: Searcher, try_own: bool
) -> Shared:
    """The pooled model of a group's adjusted series, and the weight of their own searches."""
    recipe, power = searcher.settings.recipe, 1 + group.sparse
    steps = max(2, searcher.settings.horizon or min(48, max(6, 2 * group.period)))
    steps = min(steps, MOST_MEASURED)
    studied = [series[at] for at in spaced(np.arange(len(series)), recipe.most_studied)]
    validation = Validation(studied, steps, power, recipe)
    baseline = FormulaModel.linear(smoothing(group.period, recipe))
    forecasts = {
        "naive": validation.forecasts(FormulaModel.linear({Lag(1): 1})),
        "smoothing": validation.forecasts(baseline),
    }
    members: dict[str, tuple[Model, float]] = {"smoothing": (baseline, 1.0)}
    notes = ["No pooled search was run: there are too few cases, or smoothing is exact."]
    chosen = forecasts["smoothing"]

    earlier = misses_of(baseline, validation.earlier, validation, searcher.settings)
    if earlier and validation.checked.size:
        terms = evolve_terms(earlier.table, power, searcher)
        forecasts["pooled"] = validation.forecasts(
            weigh_terms(baseline, terms, earlier, validation)
        )
        share = validation.share(chosen, forecasts["pooled"], 0)
        chosen = chosen + share * (forecasts["pooled"] - chosen)
        latest = misses_of(baseline, studied, validation, searcher.settings, earlier.table.features)
        pooled = weigh_terms(baseline, terms, latest or earlier, validation)
        members = {"smoothing": (baseline, 1 - share), "pooled": (pooled, share)}
        notes = ["The pooled formulas did not beat smoothing: they have no weight."] * (not share)

    kept = {name: member for name, member in members.items() if member[1]}
    models, weights = zip(*kept.values(), strict=True)
    errors = {name: validation.held_out_error(own) for name, own in forecasts.items() if own.size}
    return Shared(
        ModelAverage(models, weights, feedback="own"),
        tuple(kept),
        _own_share(validation, chosen, len(series), searcher) if try_own else 0.0,
        validation.calibration(chosen, forecasts["smoothing"]),
        errors,
        tuple(notes),
    )
