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
from ..alternatives import ANALOGUE, EFFECTS, EVOLVED, FORMULA, SIMULATED
from ..horizon import recalls
from ..settings import Settings
from .prepare import Problem
from .search import Candidate

_TIE = 1.0  # log odds that are barely worth mentioning


class Choice(NamedTuple):
    """Each candidate's log odds."""

    candidates: Sequence[Candidate]
    log_odds: Floats


def _training_rows(training: Observed, candidates: Sequence[Candidate]) -> Rows:
    """The latest rows that every candidate can forecast."""
    members = [own.members for own in candidates if not own.members.direct]
    reach = max(training.length // 2 if recalls(own) else own.reach for own in members)
    origins = training.latest_origins(1000)
    origins = origins[origins >= min(reach, training.length - 2)]
    origins = origins[np.isfinite(training.values[origins + 1])]
    before = sum(len(own.values) for own in training.earlier)
    earlier = training.pooled_origins(reach + 1)
    rows = Rows(training.pooled(), np.append(earlier[earlier < before], origins + before)[-1000:])
    known = np.ones(len(rows), bool)
    for feature in frozenset().union(*(own.members.inputs for own in candidates)):
        if isinstance(feature, DriverLag):
            known &= np.isfinite(rows.column(feature))
    return rows.take(known)


def _untied(candidates: Sequence[Candidate], log_odds: Floats) -> Floats:
    """If a searched formula leads, the lead goes to the shortest of those about as likely."""
    tied = [
        at
        for at, own in enumerate(candidates)
        if own.name in (SIMULATED, FORMULA, EVOLVED) and log_odds[at] > log_odds.max() - _TIE
    ]
    if log_odds.argmax() in tied:
        log_odds[min(tied, key=lambda at: candidates[at].parameters)] += _TIE
    return log_odds


def choose(problem: Problem, candidates: Sequence[Candidate], settings: Settings) -> Choice:
    """Short series are tempered most: their pasts say least about their futures."""
    if candidates[-1].name == EFFECTS:  # they hold a baseline, so they take all the weight or none
        *candidates, effects = candidates
        if problem.favours_effects(effects.members, [own.members for own in candidates], settings):
            return Choice([*candidates, effects], np.append(np.full(len(candidates), -np.inf), 0))
    if len(candidates) == 1:
        return Choice(candidates, np.zeros(1))
    training, steps = problem.training, problem.run_steps
    length = training.length + sum(own.length for own in training.earlier)
    rows, floor = _training_rows(training, candidates), problem.least_error
    cases, errors = np.array([max(1, len(rows)), problem.held]), np.zeros((2, len(candidates)))
    for at, candidate in enumerate(candidates):
        fitted = log_errors(candidate.members.predict(rows)[:, None], rows.target[:, None], floor)
        errors[0, at] = fitted.sum() + candidate.parameters * math.log(length) / cases[0]
        errors[1, at] = problem.held_out_error(candidate.members, settings.horizon)

    recipe, priors = settings.recipe, np.array([own.prior for own in candidates])
    temper = min(0.5, length / recipe.trusted_length / math.sqrt(training.period))
    evidence = errors
    if any(own.name in (SIMULATED, ANALOGUE) for own in candidates):
        # Runs overlap, and errors of one step say ever less about them as they grow longer.
        cases = cases / [steps**2, math.sqrt(steps)]
        evidence, cases = np.average(errors, 0, cases, keepdims=True), cases.sum(keepdims=True)
    log_odds = tempered_log_odds(priors, evidence, cases, temper, recipe.decisive_gain)
    log_odds = log_odds if settings.average else _untied(candidates, log_odds)
    if [own.name for own in candidates[-2:]] == [FORMULA, EVOLVED]:
        # An average nearly always beats one formula, which still deserves a member's share of it.
        # Without an average that is a tie, which the shorter wins.
        alike = evidence[0, -2] - evidence[0, -1] < math.log(recipe.formula_slack)
        share = log_odds[-1] + math.log(candidates[-1].members.weights.max())
        log_odds[-2] = max(log_odds[-2], share if alike else -math.inf)
    return Choice(candidates, log_odds)
