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
from ...models.effects.intervals import measured_intervals
from ...models.effects.model import unfilled
from ...models.effects.weights import SharedEffects
from ...models.intervals import Intervals
from ...models.model import Model
from ...series.features import Lag
from ...series.observed import Observed
from ..alternatives import EFFECTS
from ..direct import Calendar, FoundEffects, search_effects, suited
from ..fitted import Fitted
from ..fitting import fit_alone
from ..horizon import MOST_MEASURED, spaced
from ..searcher import Searcher
from ..settings import Settings
from .correction import evolve_terms, misses_of, weigh_terms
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
        return cls(series.observed.period, series.sparse)

    def __str__(self) -> str:
        return f"{'sparse series of ' * self.sparse}season length {self.period}"


@dataclass(frozen=True, eq=False)
class Shared:
    """What the series of one group share. It serves new series too.

    `own_share` is the weight of each series' own search. `calibration` scales and shapes each
    series' intervals. `errors` are mean scaled errors on the last windows. If there are `effects`,
    each series gets its own model of them, and `model` serves only one that cannot.
    """

    model: ModelAverage
    names: Sequence[str]
    own_share: float
    calibration: Intervals
    errors: dict[str, float]
    notes: Sequence[str]
    effects: SharedEffects | None = None

    @property
    def name(self) -> str:
        """The kind of model that forecasts."""
        return EFFECTS if self.effects else self.names[-1]

    def own_fit(self, settings: Settings, deadline: float, series: Cleaned) -> Fitted:
        """What a series must be fitted for itself: its own search, or its weights of effects."""
        if self.own_share or not self.effects:
            return fit_alone(settings, deadline, series)
        recipe = suited(settings.recipe, series.adjusted)
        model = self.effects.model(unfilled(series.adjusted), recipe)
        intervals, widths = measured_intervals(model, series.adjusted, self.effects.horizon, recipe)
        average = ModelAverage([model], feedback="own")
        return Fitted(series, average, (EFFECTS,), intervals, None, (), widths=widths).completed()

    def fitted(self, series: Cleaned, own: Fitted | None = None) -> Fitted:
        """One series under this model, blended with its `own` fit if it has one."""
        if own is None:
            factors, shape = self.calibration.scales, self.calibration.shape
            usual = own_intervals(series.adjusted, len(factors), series.recipe)
            intervals = Intervals(usual.power, usual.scales * factors, shape)
            return Fitted(series, self.model, self.names, intervals, None, ()).completed()
        if self.own_share == 1 or self.effects:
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
    recipe = searcher.settings.recipe
    if not validation.checked.size:
        return 1.0
    sample = validation.sample(recipe.trial_series)
    task = partial(_trial, searcher.settings, searcher.deadline, validation.steps)
    jobs = [(validation.series[at], validation.origins[at]) for at in sample]
    alone = validation.gathered(sample, searcher.pool.map(task, jobs))
    return validation.share(shared, alone, recipe.trial_proof if len(sample) < count else 0.0)


def _effects_trial(validation: Validation, searcher: Searcher) -> tuple[FoundEffects, Floats]:
    """Effects from the series' earlier parts, and a sample's forecasts of their last windows."""
    recipe = searcher.settings.recipe
    found = search_effects(validation.earlier, searcher)
    # The sample holds that of the series' own searches, so that the two can be compared.
    sample = np.union1d(*map(validation.sample, (recipe.trial_series, recipe.trial_effects)))
    paths = []
    for at in sample:
        observed, origins = validation.series[at], validation.origins[at]
        try:
            model = found.model(validation.earlier[at])
            paths.append(
                model.paths(observed.history(), origins, validation.steps, observed.known_ahead)
            )
        except ValueError:  # its drivers start later, which must not stop the other series
            paths.append(np.full((len(origins), validation.steps), np.nan))
    return found, validation.gathered(sample, paths)


def _corrected(
    baseline: Model, validation: Validation, searcher: Searcher
) -> tuple[Model, Floats] | None:
    """Smoothing with a pooled correction, and its forecasts before it had seen the last windows."""
    earlier = misses_of(baseline, validation.earlier, validation, searcher.settings)
    if not (earlier and validation.checked.size):
        return None
    terms = evolve_terms(earlier.table, validation.power, searcher)
    forecasts = validation.forecasts(weigh_terms(baseline, terms, earlier, validation))
    inputs = earlier.table.features
    latest = misses_of(baseline, validation.series, validation, searcher.settings, inputs)
    return weigh_terms(baseline, terms, latest or earlier, validation), forecasts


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
    chosen, trial = forecasts["smoothing"], None

    calendar = Calendar.of(validation.earlier, searcher.settings)
    if calendar and (calendar.certain or validation.checked.size):
        trial, forecasts[EFFECTS] = _effects_trial(validation, searcher)

    def effects_win() -> bool:
        if not (calendar and trial) or calendar.certain:
            return bool(trial)
        share = validation.share(chosen, forecasts[EFFECTS], 0)
        return trial.adds_to_smoothing(calendar) and share > 0

    # A series' own search would follow such a calendar in the same way, with less to learn from.
    settled = bool(calendar and (calendar.certain or calendar.strong)) and effects_win()
    if not settled and (corrected := _corrected(baseline, validation, searcher)):
        pooled, forecasts["pooled"] = corrected
        share = validation.share(chosen, forecasts["pooled"], 0)
        share = max(share, recipe.trusted_share * (len(studied) >= recipe.trusted_series))
        chosen = chosen + share * (forecasts["pooled"] - chosen)
        members = {"smoothing": (baseline, 1 - share), "pooled": (pooled, share)}
        notes = ["The pooled formulas did not beat smoothing: they have no weight."] * (not share)

    errors = validation.held_out_errors(forecasts)
    if effects_win():
        alone = try_own and not settled
        own_share = alone and _own_share(validation, forecasts[EFFECTS], len(series), searcher) > 0
        effects = search_effects(studied, searcher, trial=trial).shared
        fallback = ModelAverage([baseline], feedback="own")
        unit = Intervals.unit(steps)
        return Shared(fallback, ("smoothing",), float(own_share), unit, errors, (), effects)
    kept = {name: member for name, member in members.items() if member[1]}
    models, weights = zip(*kept.values(), strict=True)
    return Shared(
        ModelAverage(models, weights, feedback="own"),
        tuple(kept),
        _own_share(validation, chosen, len(series), searcher) if try_own else 0.0,
        validation.calibration(chosen, forecasts["smoothing"]),
        errors,
        tuple(notes),
    )
