"""Stage 3: weigh the candidates, by their training error and their forecasts of the next part."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats
from ...models.weightings import log_errors, tempered_log_odds
from ...series.features import DriverLag
from ...series.observed import Observed
from ...series.rows import Rows
from ..alternatives import EVOLVED, FORMULA
from ..settings import Settings
from .prepare import Problem
from .search import Candidate


class Choice(NamedTuple):
    """Each candidate's log odds, and its paths from the origins of the calibration part."""

    candidates: Sequence[Candidate]
    log_odds: Floats
    paths: Sequence[Floats]


def measured_steps(observed: Observed, settings: Settings) -> int:
    """How many steps ahead errors are measured for the intervals."""
    return max(2, settings.horizon or min(48, max(8, 2 * observed.period)))


def _training_rows(training: Observed, candidates: Sequence[Candidate]) -> Rows:
    """The latest rows that every candidate can forecast."""
    reach = max(own.members.reach for own in candidates if not own.members.direct)
    origins = training.latest_origins(1000)
    rows = Rows(training.history(), origins[origins >= min(reach, training.length - 2)])
    known = np.isfinite(training.values[rows.origins + 1])
    for feature in frozenset().union(*(own.members.inputs for own in candidates)):
        if isinstance(feature, DriverLag):
            known &= np.isfinite(rows.column(feature))
    return rows.take(known)


def choose(problem: Problem, candidates: Sequence[Candidate], settings: Settings) -> Choice:
    """Short series are tempered most: their pasts say least about their futures."""
    observed, training, held, _, _ = problem
    origins = np.arange(observed.length - 2 * held - 1, observed.length - 1)
    future = observed.history(), origins, measured_steps(observed, settings), observed.known_ahead
    paths = [own.members.paths(*future) for own in candidates] if held else []
    if len(candidates) == 1:
        return Choice(candidates, np.zeros(1), [own[held:] for own in paths])

    judged = settings.horizon or min(24, max(6, observed.period))
    actual = observed.until(observed.length - held).actual(origins[:held], judged)
    rows, floor = _training_rows(training, candidates), 1e-22 * np.nanvar(training.values) + 1e-300
    cases, errors = max(1, len(rows)), np.zeros((2, len(candidates)))
    for at, (candidate, own) in enumerate(zip(candidates, paths, strict=True)):
        fitted = log_errors(candidate.members.predict(rows)[:, None], rows.target[:, None], floor)
        errors[0, at] = fitted.sum() + candidate.parameters * math.log(training.length) / cases
        if (by_step := log_errors(own[:held, :judged], actual, floor)).size:
            errors[1, at] = (by_step[0] + by_step.mean()) / 2

    recipe, priors = settings.recipe, np.array([own.prior for own in candidates])
    temper = min(0.5, training.length / recipe.trusted_length / math.sqrt(training.period))
    log_odds = tempered_log_odds(
        priors, errors, np.array([cases, held]), temper, recipe.decisive_gain
    )
    if [own.name for own in candidates[-2:]] == [FORMULA, EVOLVED]:
        # An average nearly always beats one formula, which still deserves a member's share of it.
        # Without an average that is a tie, which the shorter wins.
        alike = errors[0, -2] - errors[0, -1] < math.log(recipe.formula_slack)
        share = log_odds[-1] + math.log(candidates[-1].members.weights.max())
        log_odds[-2] = max(log_odds[-2], share if alike else -math.inf)
    return Choice(candidates, log_odds, [own[held:] for own in paths])
