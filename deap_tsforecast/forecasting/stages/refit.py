"""Stage 4: fit the candidates that have weight again, on the whole series."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats
from ...formula.model import FormulaModel
from ...models.average import ModelAverage
from ...models.baselines import baselines
from ...models.bounded import Bounded
from ...models.recipe import Recipe
from ...models.weightings import posterior
from ...series.observed import Observed
from ...series.rows import Rows
from ..alternatives import ANALOGUE, ARMA, EVOLVED, FORMULA, Alternative, standing_alone
from ..direct import search_effects
from ..horizon import within_range
from ..run_formulas import arma
from ..searcher import Searcher
from ..short_formulas import carried_on
from .choose import Choice
from .prepare import Problem
from .search import Candidate


class Refitted(NamedTuple):
    """The final average, the kind of each of its members, and the weight of each candidate.

    `alternatives` are the single models that could forecast in its place.
    """

    model: ModelAverage
    names: tuple[str, ...]
    shares: Floats
    alternatives: tuple[Alternative, ...]


def _again(candidate: Candidate, observed: Observed, searcher: Searcher) -> ModelAverage | None:
    """A candidate's like on the whole series, if it has one. Its runs carry on evolving."""
    settings, design = searcher.settings, candidate.design
    if candidate.front is not None:
        model = carried_on(candidate.front, observed, searcher).member()
        return ModelAverage([model]) if model else None
    if candidate.effects is not None:
        found = search_effects([*observed.earlier, observed], searcher, trial=candidate.effects)
        return ModelAverage([found.model(observed)])
    if candidate.grown is not None:
        return ModelAverage([candidate.grown.on(observed).member()])
    if candidate.name == ANALOGUE:
        bare = next(candidate.members.members()).model
        return ModelAverage([within_range(bare, observed, settings.recipe.run_margin)])
    if design is None:
        weights = baselines(observed, settings.recipe)[candidate.name]
        return ModelAverage([FormulaModel.linear(weights)])
    longer = design.on(observed)
    if candidate.name == ARMA:
        return ModelAverage([model]) if (model := arma(longer) or longer.linear_member()) else None
    if not candidate.runs:
        return ModelAverage([model]) if (model := longer.linear_member()) else None
    generations = longer.generations(settings.generations, settings.recipe.refit_share)
    runs = searcher.evolve(
        [longer.start(own.survivors) for own in candidate.runs], generations, 0.8
    )
    return longer.evolved_members(runs) or candidate.members


def _alternatives(
    problem: Problem, choice: Choice, refitted: Mapping[int, ModelAverage | None], recipe: Recipe
) -> Iterator[Alternative]:
    """The baselines, the short and grown formulas, and the first member of each other refit."""
    observed, rules = problem.observed, baselines(problem.observed, recipe)
    rows = Rows(observed.history(), np.arange(-problem.held, 0) + observed.length - 1)
    actual = observed.actual(rows.origins, 1)[:, 0]

    def error(forecasts: Floats) -> float:
        misses = np.abs(forecasts - actual)[np.isfinite(actual)]
        return (
            float(np.nan_to_num(misses.mean(), nan=np.inf, posinf=np.inf))
            if misses.size
            else np.nan
        )

    for at, candidate in enumerate(choice.candidates):
        name, trial, front = candidate.name, candidate.members.models[0], candidate.front
        again = refitted.get(at)
        if candidate.grown is not None and not again:
            again = ModelAverage([candidate.grown.on(observed).member()])
        if again or name in rules:
            whole = again.models[0] if again else FormulaModel.linear(rules[name])
            yield Alternative(name, whole, trial, error(trial.predict(rows)))
        if front is not None:
            longer = front.on(observed)
            for place in range(len(front.formulas)):
                model, early = longer.in_own_units(place), front.in_own_units(place)
                if model and early and not (again and place == front.choice):
                    yield Alternative(name, model, early, error(early.predict(rows)))


def refit(problem: Problem, choice: Choice, searcher: Searcher) -> Refitted:
    """A candidate that has no like is dropped, and its weight goes to the others."""
    candidates, log_odds = choice.candidates, choice.log_odds.copy()
    refitted: dict[int, ModelAverage | None] = {}
    settings = searcher.settings
    while True:
        shares = posterior(log_odds)
        shares[shares < min(settings.recipe.least_weight, shares.max())] = 0
        shares = shares if settings.average else np.eye(len(shares))[shares.argmax()]
        at = next((own for own in np.flatnonzero(shares).tolist() if own not in refitted), None)
        if at is None:
            break
        refitted[at] = _again(candidates[at], problem.observed, searcher)
        if refitted[at] is None:
            log_odds[at] = -np.inf
            problem.notes.append(f"The {candidates[at].name} member was dropped as unstable.")
    searched = {at for at, own in enumerate(candidates) if own.runs or own.front or own.grown}
    if searched and searched.isdisjoint(refitted) and not candidates[-1].effects:
        problem.notes.append("The evolved models earned no weight against the simple members.")
    members = [
        (model, shares[at] * weight, candidates[at].name)
        for at, own in sorted(refitted.items())
        if own is not None and shares[at]
        for model, weight in zip(own.models, own.weights, strict=True)
    ]
    models, weights, names = zip(*members, strict=True)
    if {FORMULA, EVOLVED} <= {*names}:
        # The refit may have merged evolved members, and the formula still counts as one of them.
        share = max(own for own, name in zip(weights, names, strict=True) if name == EVOLVED)
        at = names.index(FORMULA)
        weights = (*weights[:at], max(weights[at], share), *weights[at + 1 :])
    alternatives = tuple(_alternatives(problem, choice, refitted, settings.recipe))
    # Rounding depends on the units, so it waits to be asked for unless it changes nothing.
    exact = names == (FORMULA,) and not isinstance(models[0], Bounded)
    if exact or not settings.average:
        alone = standing_alone(names[0], models[0], problem.observed, settings.recipe)
        models, weights, names = (alone,), (1.0,), names[:1]
    average = ModelAverage(models, weights, feedback="own")
    return Refitted(average, names, shares / shares.sum(), alternatives)
