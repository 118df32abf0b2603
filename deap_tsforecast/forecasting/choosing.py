"""Fitting one series: propose on its first part, weigh on the next, calibrate on the last."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arrays import Bools, Floats, Ints
from ..evolution.averaging import ModelAverage
from ..models.model import Model
from ..parallel.pool import Pool
from ..series.observed import Observed
from ..series.rows import Rows
from .candidates import Candidate, linear_candidates, simple_candidates, smoothing_model
from .evolving import Searcher
from .finalists import evolved_candidate
from .fitted import Fitted
from .intervals import FEWEST_TO_SHAPE, Spread
from .recursion import reach_of, rollout
from .settings import Settings
from .skill import Skill
from .views import views_of

_HELD_SHARE, _MOST_HELD = 0.17, 500
_FEWEST_TO_CHOOSE = 12
_LEAST_WEIGHT = 0.03


def calibrated_steps(observed: Observed, horizon: int | None) -> int:
    """How many steps ahead errors are measured."""
    return max(2, horizon or min(48, max(8, 2 * observed.period)))


def baseline_origins(observed: Observed, least: int) -> Ints:
    """The latest origins from which smoothing has seen enough to be judged."""
    count, period = observed.length, observed.period
    first = min(max(3, 2 * period), count // 2) if count > 2 else 0
    return np.arange(max(first, count - 1 - least), count - 1)


def baseline_spread(observed: Observed, forecasts: Floats, origins: Ints) -> Spread:
    """The spread of smoothing's errors. It is fitted to nothing, so every origin is a fair test."""
    actual = observed.actual(origins, forecasts.shape[1])
    positive = bool(np.nanmin(observed.values) > 0)
    return Spread.from_errors(forecasts, actual, positive, abs(observed.values[0]) / 2)


def _paths(models: Sequence[Model], observed: Observed, origins: Ints, steps: int) -> Floats:
    history, ahead = observed.history(), observed.known_ahead
    return np.mean([rollout(model, history, origins, steps, ahead) for model in models], axis=0)


def _log_error(forecasts: Floats, actual: Floats, floor: float) -> Floats:
    """The log mean squared error at each step that has any actual value."""
    seen = np.isfinite(actual)
    with np.errstate(all="ignore"):
        squares = np.nan_to_num(np.square(forecasts - actual), nan=1e300, posinf=1e300)
        means = np.where(seen, squares, 0).sum(axis=0) / seen.sum(axis=0)
    return np.log(means[seen.any(axis=0)] + floor)


def _log_weights(
    candidates: Sequence[Candidate], paths: Sequence[Floats], train: Observed, actual: Floats
) -> Floats:
    """A tempered posterior, from multi-step validation errors and penalised one-step training ones.

    Short series are tempered most: their pasts say least about their futures.
    """
    first = max(reach_of(m) for c in candidates if c.name != "smoothing" for m in c.models)
    origins = baseline_origins(train, 1000)
    origins = origins[origins >= min(first, train.length - 2)]
    rows, wanted = Rows(train.history(), origins), train.actual(origins, 1)
    floor = 1e-22 * np.nanvar(train.values) + 1e-300
    known = np.isfinite(wanted[:, 0]) & _drivers_known(rows)
    cases = max(1, int(known.sum()))
    training, validation = np.zeros((2, len(candidates)))
    for at, (candidate, own) in enumerate(zip(candidates, paths, strict=True)):
        fitted = np.mean([model.predict(rows) for model in candidate.models], axis=0)
        training[at] = _log_error(fitted[known, None], wanted[known], floor).sum()
        training[at] += candidate.parameters * math.log(train.length) / cases
        if (errors := _log_error(own, actual, floor)).size:
            validation[at] = (errors[0] + errors.mean()) / 2
    temper = min(0.5, train.length / 1000 / math.sqrt(train.period))
    priors = np.log([candidate.prior for candidate in candidates]) * (1 - 2 * temper)
    # Halving smoothing's squared error on both stretches is no luck, so the rest counts in full.
    gains = np.minimum(training[0] - training, validation[0] - validation)
    decisive = (cases + len(actual)) * np.maximum(gains - math.log(2), 0)
    return priors + (decisive - temper * (cases * training + len(actual) * validation)) / 2


def _refit(
    candidates: Sequence[Candidate], scores: Floats, observed: Observed, notes: list[str]
) -> tuple[Floats, dict[int, Sequence[Model]]]:
    """The weights, and the models of those that have any, refitted on the whole series."""
    scores, refitted = scores.copy(), dict[int, Sequence[Model]]()
    while True:
        weights = np.exp(scores - scores.max())
        weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
        waiting = [int(at) for at in np.flatnonzero(weights) if at not in refitted]
        if not waiting:
            break
        at = waiting[0]
        refitted[at] = candidates[at].refit(observed)
        if not refitted[at]:
            scores[at] = -np.inf
            notes.append(f"The {candidates[at].name} member was dropped as unstable.")
    if candidates[-1].name == "evolved" and len(candidates) - 1 not in refitted:
        notes.append("The evolved models earned no weight against the simple members.")
    return weights / weights.sum(), {at: refitted[at] for at in np.flatnonzero(weights).tolist()}


def _drivers_known(rows: Rows) -> Bools:
    known = np.ones(len(rows), bool)
    for column in rows.history.drivers.values():
        known &= np.isfinite(column[np.maximum(rows.origins - 7, 0)])
    return known


def _candidates(train: Observed, searcher: Searcher, notes: list[str]) -> list[Candidate]:
    settings = searcher.settings
    candidates = simple_candidates(train) if settings.simple_members else []
    try:
        views = views_of(train, settings.lags)  # type: ignore[arg-type]
        for view in views:
            _ = view.linear
    except ValueError as error:
        if settings.lags is not None or not settings.simple_members:
            raise ValueError(f"the training part of the series is too small: {error}") from None
        notes.append("No model was fitted: too few complete rows.")
        return candidates
    if settings.simple_members:
        candidates += linear_candidates(views)
    evolved = evolved_candidate(views, searcher)
    if isinstance(evolved, Candidate):
        return [*candidates, evolved]
    if not candidates:
        raise ValueError(evolved)
    notes.append(evolved)
    return candidates


def fit_series(observed: Observed, searcher: Searcher) -> Fitted:
    """Choose, weigh and calibrate the members for one series."""
    if late := observed.late_drivers():
        fitted = fit_series(observed.without(late), searcher)
        note = f"The drivers {late} are not used: they start too late in the series."
        return replace(fitted, observed=observed, notes=(*fitted.notes, note))
    settings, count, notes = searcher.settings, observed.length, list[str]()
    held = min(_MOST_HELD, round(_HELD_SHARE * count))
    steps, smoothing = (
        calibrated_steps(observed, settings.horizon),
        smoothing_model(observed.period),
    )
    origins = baseline_origins(observed, max(2 * held, 100))
    baseline = (
        _paths([smoothing], observed, origins, steps) if len(origins) else np.empty((0, steps))
    )
    spread = baseline_spread(observed, baseline, origins)
    train = observed.until(count - 2 * held)
    if count < _FEWEST_TO_CHOOSE or np.nanmin(train.values) == np.nanmax(train.values):
        why = (
            f"choosing needs {_FEWEST_TO_CHOOSE} values"
            if count < _FEWEST_TO_CHOOSE
            else "the training part is constant"
        )
        if not settings.simple_members:
            raise ValueError(f"nothing can be evolved: {why}")
        skill = Skill.of(observed, origins, baseline)
        notes = [f"Only smoothing is used: {why}."]
        return Fitted(
            observed, ModelAverage([smoothing]), ("smoothing",), spread, skill, tuple(notes)
        )

    candidates = _candidates(train, searcher, notes)
    later = np.arange(count - 2 * held - 1, count - 1)
    paths = [_paths(candidate.models, observed, later, steps) for candidate in candidates]
    scores = np.zeros(1)
    if len(candidates) > 1:
        judged = settings.horizon or min(24, max(6, observed.period))
        actual = observed.until(count - held).actual(later[:held], judged)
        scores = _log_weights(candidates, [own[:held, :judged] for own in paths], train, actual)
    weights, refitted = _refit(candidates, scores, observed, notes)

    last, actual = later[held:], observed.actual(later[held:], steps)
    forecasts: Any = sum(
        weight * own[held:] for weight, own in zip(weights, paths, strict=True) if weight
    )
    spread = spread.rescaled(
        spread.misses(forecasts, actual), spread.misses(baseline[-held:], actual)
    )
    if held >= FEWEST_TO_SHAPE:
        spread = spread.reshaped(spread.misses(forecasts, actual))

    members = [
        (model, weights[at] / len(models), candidates[at].name)
        for at, models in refitted.items()
        for model in models
    ]
    models, shares, names = zip(*members, strict=True)
    skill = Skill.of(observed, last, forecasts)
    return Fitted(observed, ModelAverage(models, shares), names, spread, skill, tuple(notes))


def fit_alone(settings: Settings, deadline: float, observed: Observed) -> Fitted:
    """`fit_series` within one task of a pool."""
    return fit_series(observed, Searcher(settings, Pool(), deadline))
