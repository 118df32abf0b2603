"""Stage 4: fit the candidates that have weight again, on the whole series."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats
from ...formula.model import FormulaModel
from ...models.average import ModelAverage
from ...models.baselines import baselines
from ...models.weightings import posterior
from ...series.observed import Observed
from ..searcher import Searcher
from .choose import Choice
from .prepare import Problem
from .search import Candidate


class Refitted(NamedTuple):
    """The final average, the kind of each of its members, and the weight of each candidate."""

    model: ModelAverage
    names: tuple[str, ...]
    shares: Floats


def _again(candidate: Candidate, observed: Observed, searcher: Searcher) -> ModelAverage | None:
    """A candidate's like on the whole series, if it has one. Its runs carry on evolving."""
    settings, design = searcher.settings, candidate.design
    if design is None:
        weights = baselines(observed, settings.recipe)[candidate.name]
        return ModelAverage([FormulaModel.linear(weights)])
    longer = design.on(observed)
    if not candidate.runs:
        return ModelAverage([model]) if (model := longer.linear_member()) else None
    generations = longer.generations(settings.generations, settings.recipe.refit_share)
    runs = searcher.evolve(
        [longer.start(own.survivors) for own in candidate.runs], generations, 0.8
    )
    return longer.evolved_members(runs) or candidate.members


def refit(problem: Problem, choice: Choice, searcher: Searcher) -> Refitted:
    """A candidate that has no like is dropped, and its weight goes to the others."""
    candidates, log_odds = choice.candidates, choice.log_odds.copy()
    refitted: dict[int, ModelAverage | None] = {}
    while True:
        shares = posterior(log_odds)
        shares[shares < min(searcher.settings.recipe.least_weight, shares.max())] = 0
        at = next((own for own in np.flatnonzero(shares).tolist() if own not in refitted), None)
        if at is None:
            break
        refitted[at] = _again(candidates[at], problem.observed, searcher)
        if refitted[at] is None:
            log_odds[at] = -np.inf
            problem.notes.append(f"The {candidates[at].name} member was dropped as unstable.")
    if candidates[-1].runs and len(candidates) - 1 not in refitted:
        problem.notes.append("The evolved models earned no weight against the simple members.")
    members = [
        (model, shares[at] * weight, candidates[at].name)
        for at, own in sorted(refitted.items())
        if own is not None and shares[at]
        for model, weight in zip(own.models, own.weights, strict=True)
    ]
    models, weights, names = zip(*members, strict=True)
    return Refitted(ModelAverage(models, weights, feedback="own"), names, shares / shares.sum())
