"""Fitting a panel: search on earlier windows, then weigh and calibrate on each series' last one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data.arrays import Floats, Ints
from ..data.metrics import naive_error
from ..data.summaries import Summary
from ..evolution.averaging import ModelAverage
from .candidates import smoothing_model
from .choosing import baseline_origins, baseline_spread, fit_alone
from .evolving import Searcher
from .fitted import Fitted
from .intervals import Spread
from .observed import Observed
from .pooled import Cases, Pooled, evolve_terms, fit_pooled, pooled_inputs
from .recursion import rollout, steps_ahead
from .settings import Settings

_MOST_STUDIED, _CASES, _FEWEST_CASES = 2000, 250_000, 100
_SPREAD_ORIGINS = 60
_TRIAL_SERIES = 12
_SHARES = (1.0, 0.5, 0.0)
TUNE = dict(depth=1.5, latest=0)


class Check(NamedTuple):
    """One series' last window, as seen from origins that the search did not learn from."""

    origins: Ints
    lines: Floats
    scales: Floats
    smoothing: Floats
    actual: Floats
    naive: Floats
    unit: float
    spread: Spread

    def pooled(self, model: Pooled) -> Floats:
        """The pooled model's forecasts."""
        return self.smoothing + self.scales * model.correction(self.lines).reshape(
            self.scales.shape
        )

    def errors(self, forecasts: Floats) -> Floats:
        """The scaled absolute error from each origin."""
        seen = np.isfinite(self.actual)
        misses = np.where(seen, np.nan_to_num(np.abs(forecasts - self.actual), nan=np.inf), 0)
        return np.minimum(misses.sum(axis=1) / seen.sum(axis=1) / self.unit, 1e6)


class Study(NamedTuple):
    """Cases from before a series' last window, cases up to its end, and the check between them."""

    earlier: Cases
    latest: Cases
    check: Check | None


def pooled_steps(period: int, horizon: int | None) -> int:
    """How many steps ahead the pooled search is scored."""
    return max(2, horizon or min(48, max(6, 2 * period)))


def own_spread(observed: Observed, steps: int) -> Spread:
    """The spread of smoothing's errors on one series."""
    origins = baseline_origins(observed, _SPREAD_ORIGINS)
    return baseline_spread(
        observed,
        rollout(smoothing_model(observed.period), observed.history(), origins, steps),
        origins,
    )


def _look(observed: Observed, origins: Ints, steps: int) -> tuple[Floats, Floats, Floats]:
    rows, shape = steps_ahead(observed.history(), origins, steps), (len(origins), steps)
    scales = rows.column(Summary("scale", observed.period)).reshape(shape)
    smoothing = smoothing_model(observed.period).predict(rows).reshape(shape)
    return np.nan_to_num(rows.matrix(pooled_inputs(observed))), scales, smoothing


def _spaced(origins: Ints, most: int) -> Ints:
    return origins[
        np.unique(np.linspace(0, len(origins) - 1, min(most, len(origins))).round().astype(int))
    ]


def _unit(observed: Observed) -> float:
    return float(np.nan_to_num(naive_error(observed.values, observed.period)))


def _cases(observed: Observed, steps: int, quota: int) -> Cases:
    origins = baseline_origins(observed, max(round(TUNE["depth"] * steps), quota))
    origins = _spaced(origins[origins >= max(4, observed.length // 3)], quota)
    lines, scales, smoothing = _look(observed, origins, steps)
    misses = ((observed.actual(origins, steps) - smoothing) / scales).ravel()
    weights = np.minimum(scales.ravel() / (_unit(observed) or np.inf), 1.5)
    usable = np.isfinite(misses) & (weights > 1e-3)
    return Cases(lines[:, usable], misses[usable].clip(-50, 50), weights[usable])


def _study(steps: int, count: int, observed: Observed) -> Study:
    """`count` is the number of series studied: the fewer they are, the more each one gives."""
    quota, checks = min(600, max(8, _CASES // (count * steps))), math.ceil(200 / count)
    held = min(max(steps, checks + steps - 1), observed.length // 4)
    earlier = observed.until(observed.length - held)
    origins = np.arange(observed.length - held - 1, observed.length - 1)[:checks]
    actual, check = observed.actual(origins, steps), None
    origins, actual = (own[np.isfinite(actual).any(axis=1)] for own in (origins, actual))
    if len(origins) and _unit(earlier) > 0:
        naive = observed.filled[origins, None]
        check = Check(
            origins,
            *_look(observed, origins, steps),
            actual,
            naive,
            _unit(earlier),
            own_spread(earlier, steps),
        )
    return Study(_cases(earlier, steps, quota), _cases(observed, steps, quota), check)


def _trial(settings: Settings, deadline: float, steps: int, item: tuple[Observed, Ints]) -> Floats:
    observed, origins = item
    model = fit_alone(settings, deadline, observed.until(origins[0] + 1)).model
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
        if gains.sum() > proof * gains.std() * math.sqrt(len(gains)) and len(gains) > 1
        else 0.0
    )


def fit_shared(series: Sequence[Observed], searcher: Searcher, try_own: bool) -> Shared:
    """The pooled model of series with one season length, and the weight of their own searches."""
    settings, period, notes = searcher.settings, series[0].period, []
    steps, inputs = pooled_steps(period, settings.horizon), pooled_inputs(series[0])
    studied = [series[at] for at in _spaced(np.arange(len(series)), _MOST_STUDIED)]
    studies = searcher.pool.map(partial(_study, steps, len(studied)), studied)
    checked = [
        (own, study.check) for own, study in zip(studied, studies, strict=True) if study.check
    ]
    checks = [check for _, check in checked]
    earlier, latest = (Cases.join([study[part] for study in studies]) for part in (0, 1))  # type: ignore[misc]
    del studies

    members: dict[str, tuple[Any, float]] = {"smoothing": (smoothing_model(period), 1.0)}
    forecasts = {
        "naive": [own.naive for own in checks],
        "smoothing": [own.smoothing for own in checks],
    }
    chosen = forecasts["smoothing"]
    if checks and len(earlier.misses) >= _FEWEST_CASES and np.median(np.abs(earlier.misses)) > 1e-5:
        terms = evolve_terms(inputs, latest if TUNE["latest"] else earlier, searcher)
        trial = fit_pooled(period, inputs, terms, earlier)
        forecasts["pooled"] = [own.pooled(trial) for own in checks]
        # A large panel's formulas have shown their worth in training, and are refitted on later
        # windows than these: they are dropped only if they do clear harm.
        if len(checks) >= 50:
            share = 1 - _best_share(checks, forecasts["pooled"], chosen, 3)
            share = max(share, 0.5)
        else:
            share = _best_share(checks, chosen, forecasts["pooled"], 0)
        chosen = [a + share * (b - a) for a, b in zip(chosen, forecasts["pooled"], strict=True)]
        members = {
            "smoothing": (members["smoothing"][0], 1 - share),
            "pooled": (fit_pooled(period, inputs, terms, latest), share),
        }
        if not share:
            notes.append("The pooled formulas did not beat smoothing, so they have no weight.")
    else:
        notes.append("No pooled search was run: there are too few cases, or smoothing is exact.")

    own_share = 1.0 if try_own and not checks else 0.0
    if try_own and checks:
        sample = _spaced(
            np.arange(len(checks)), _TRIAL_SERIES * (1 if len(checks[0].origins) > 1 else 2)
        )
        task = partial(_trial, settings, searcher.deadline, steps)
        alone = searcher.pool.map(task, [(checked[at][0], checks[at].origins) for at in sample])
        # Searching every series costs far more than pooling, so a sample must prove it first.
        proof = 2.5 if len(sample) < len(series) else 0.0
        own_share = _best_share(
            [checks[at] for at in sample], [chosen[at] for at in sample], alone, proof
        )

    calibration, errors = Spread.unit(steps), {}
    later = [~half for half in _halves(checks)]
    if any(half.any() for half in later):
        misses = np.vstack(
            [
                c.spread.misses(f, c.actual)[half]
                for c, f, half in zip(checks, chosen, later, strict=True)
            ]
        )
        calibration = calibration.rescaled(np.minimum(misses, 6), np.ones_like(misses))
        calibration = calibration.reshaped(np.minimum(misses / calibration.scales, 100))
        for name, own in forecasts.items():
            each = [c.errors(f)[half] for c, f, half in zip(checks, own, later, strict=True)]
            errors[name] = float(np.concatenate(each).mean())
    kept = {name: member for name, member in members.items() if member[1]}
    return Shared(
        ModelAverage(*zip(*kept.values(), strict=True)),
        tuple(kept),
        own_share,
        calibration,
        errors,
        tuple(notes),
    )
