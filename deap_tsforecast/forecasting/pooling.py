"""Fitting a panel: search on earlier windows, then weigh and calibrate on each series' last one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._core.arrays import Floats, Ints
from ..evolution.averaging import ModelAverage
from ..models.model import Model
from ..series.observed import Observed
from .candidates import smoothing_model
from .choosing import fit_alone
from .evolving import Searcher
from .fitted import Fitted
from .intervals import FEWEST_TO_SHAPE, Spread
from .pooled import Cases, evolve_terms, fit_pooled, pooled_inputs
from .recursion import rollout
from .settings import Settings
from .studies import Check, own_spread, pooled_steps, spaced, study

_MOST_STUDIED, _LARGE_PANEL, _FEWEST_CASES = 2000, 50, 100
_TRIAL_SERIES = 12
_SHARES = (1.0, 0.5, 0.0)


def _trial(settings: Settings, deadline: float, steps: int, item: tuple[Observed, Ints]) -> Floats:
    observed, origins = item
    try:
        model = fit_alone(settings, deadline, observed.until(origins[0] + 1)).model
    except ValueError:  # too short for the given lags, which must not stop the other series
        model = ModelAverage([smoothing_model(observed.period)])
    paths = [
        rollout(own, observed.history(), origins, steps, observed.known_ahead)
        for own in model.models
    ]
    return np.average(paths, axis=0, weights=model.weights)


@dataclass(frozen=True, eq=False)
class Shared:
    """What series of one season length share. It serves new series too.

    `own_share` is the weight of each series' own search. `calibration` scales and shapes each
    series' spread. `errors` are mean scaled errors on the last windows.
    """

    model: ModelAverage
    names: Sequence[str]
    own_share: float
    calibration: Spread
    errors: dict[str, float]
    notes: Sequence[str]

    def fitted(self, observed: Observed, own: Fitted | None = None) -> Fitted:
        """One series under this model, blended with its `own` fit if it has one."""
        if own is None:
            spread = own_spread(observed, len(self.calibration.scales))
            spread = Spread(
                spread.power, spread.scales * self.calibration.scales, self.calibration.shape
            )
            return Fitted(observed, self.model, self.names, spread, None, ())
        if self.own_share == 1:
            return own
        weights = np.append(
            own.model.weights * self.own_share, self.model.weights * (1 - self.own_share)
        )
        model = ModelAverage([*own.model.models, *self.model.models], weights)
        return replace(own, model=model, names=(*own.names, *self.names))


def _halves(checks: Sequence[Check]) -> list[Any]:
    """Which origins of each check weigh the models; the others calibrate them."""
    return [
        np.arange(len(own.origins)) < (len(own.origins) + at % 2) // 2
        for at, own in enumerate(checks)
    ]


def _best_share(
    checks: Sequence[Check], usual: Sequence[Floats], other: Sequence[Floats], proof: float
) -> float:
    """The share for `other` with the least error, if its gain is `proof` standard errors."""

    def errors(share: float) -> Floats:
        blends = zip(checks, usual, other, _halves(checks), strict=True)
        return np.concatenate([own.errors(a + share * (b - a))[half] for own, a, b, half in blends])

    share = min(_SHARES, key=lambda own: errors(own).sum())
    gains = errors(0.0) - errors(share)
    return (
        share
        if len(gains) > 1 and gains.sum() > proof * gains.std() * math.sqrt(len(gains))
        else 0.0
    )


def _pooled_share(checks: Sequence[Check], pooled: Sequence[Floats]) -> float:
    smoothing = [own.smoothing for own in checks]
    if len(checks) < _LARGE_PANEL:
        return _best_share(checks, smoothing, pooled, 0)
    # A large panel's formulas rest on far more cases than this one window, whose shocks its
    # series may share. So they lose weight only by doing clear harm, and then only half.
    return max(0.5, 1 - _best_share(checks, pooled, smoothing, 3))


def _own_share(
    checked: Sequence[tuple[Observed, Check]],
    shared: Sequence[Floats],
    count: int,
    searcher: Searcher,
) -> float:
    """The weight of per-series searches, from trying them on a sample of the `count` series."""
    if not checked:
        return 1.0
    origins, steps = checked[0][1].actual.shape
    sample = spaced(np.arange(len(checked)), _TRIAL_SERIES * (1 if origins > 1 else 2))
    task = partial(_trial, searcher.settings, searcher.deadline, steps)
    alone = searcher.pool.map(task, [(checked[at][0], checked[at][1].origins) for at in sample])
    # Searching every series costs far more than pooling, so a sample must prove its worth.
    proof = 2.5 if len(sample) < count else 0.0
    return _best_share(
        [checked[at][1] for at in sample], [shared[at] for at in sample], alone, proof
    )


def _calibration(checks: Sequence[Check], forecasts: Sequence[Floats], steps: int) -> Spread:
    """How the shared model's errors compare with smoothing's, where they chose nothing."""

    def misses(each: Sequence[Floats]) -> Floats:
        parts = zip(checks, each, _halves(checks), strict=True)
        return np.vstack([own.spread.misses(f, own.actual)[~half] for own, f, half in parts])

    if not checks:
        return Spread.unit(steps)
    own, baseline = misses(forecasts), misses([check.smoothing for check in checks])
    # Capped, or one series with a break would set every series' width.
    calibration = Spread.unit(steps).rescaled(np.minimum(own, 6), np.minimum(baseline, 6))
    if len(checks[0].origins) < FEWEST_TO_SHAPE:
        return calibration
    return calibration.reshaped(np.minimum(own / calibration.scales, 100))


def _held_out_error(checks: Sequence[Check], forecasts: Sequence[Floats]) -> float:
    parts = zip(checks, forecasts, _halves(checks), strict=True)
    return float(np.concatenate([own.errors(f)[~half] for own, f, half in parts]).mean())


def fit_shared(series: Sequence[Observed], searcher: Searcher, try_own: bool) -> Shared:
    """The pooled model of series with one season length, and the weight of their own searches."""
    period, inputs = series[0].period, pooled_inputs(series[0])
    steps = pooled_steps(period, searcher.settings.horizon)
    studied = [series[at] for at in spaced(np.arange(len(series)), _MOST_STUDIED)]
    studies = searcher.pool.map(partial(study, steps, len(studied)), studied)
    checked = [(own, s.check) for own, s in zip(studied, studies, strict=True) if s.check]
    checks = [check for _, check in checked]
    earlier = Cases.join([own.earlier for own in studies])

    members: dict[str, tuple[Model, float]] = {"smoothing": (smoothing_model(period), 1.0)}
    chosen = [own.smoothing for own in checks]
    forecasts = {"naive": [own.naive for own in checks], "smoothing": chosen}
    notes = ["No pooled search was run: there are too few cases, or smoothing is exact."]
    if checks and len(earlier.misses) >= _FEWEST_CASES and np.median(np.abs(earlier.misses)) > 1e-5:
        terms = evolve_terms(inputs, earlier, searcher)
        trial = fit_pooled(period, inputs, terms, earlier)
        forecasts["pooled"] = [own.pooled(trial) for own in checks]
        share = _pooled_share(checks, forecasts["pooled"])
        chosen = [a + share * (b - a) for a, b in zip(chosen, forecasts["pooled"], strict=True)]
        pooled = fit_pooled(period, inputs, terms, Cases.join([own.latest for own in studies]))
        members = {"smoothing": (pooled.smoothing, 1 - share), "pooled": (pooled, share)}
        notes = (
            [] if share else ["The pooled formulas did not beat smoothing: they have no weight."]
        )

    kept = {name: member for name, member in members.items() if member[1]}
    models, weights = zip(*kept.values(), strict=True)
    return Shared(
        ModelAverage(models, weights),
        tuple(kept),
        _own_share(checked, chosen, len(series), searcher) if try_own else 0.0,
        _calibration(checks, chosen, steps),
        {name: _held_out_error(checks, own) for name, own in forecasts.items() if checks},
        tuple(notes),
    )
