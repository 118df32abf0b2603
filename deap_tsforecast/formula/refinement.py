"""A mutation that judges a new structure after its constants are fitted."""

from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from .._core.draws import seeds
from .constant_fitting import fit_forest, fit_squares
from .engine.forest import Forest, heights
from .proposals import DRAWS, Proposer
from .scoring import FormulaScorer
from .variation import MAX_SIZE, mutate_forest, mutFormula, size_limits

_MEASURED_ROWS, _HEAT_ROWS, _FINAL_ROWS = 32, 96, 1000
_HEAT_STEPS = 3
_NODE_COST = 0.03  # the share of the error that a node must save, among a formula's rivals
_BATCH = 40  # formulas whose rivals' terms still fit in the cache


class _Race:
    """What refining needs of a scorer: the changes, and scorers of fewer rows for early rounds."""

    def __init__(self, scorer: FormulaScorer, primitives: Collection[str] | None) -> None:
        self.language, self.primitives = scorer.language, primitives
        if primitives is None:
            primitives = self.language.drawn_primitives()
        measured = np.ascontiguousarray(scorer.X[:, _sample(scorer, _MEASURED_ROWS)])
        self.proposer = Proposer(self.language, primitives, measured)
        self.heat, self.final = (
            FormulaScorer(table, scorer.pset, "mse", scorer.scaling, ridge=scorer.ridge)
            for table in (scorer.table.take(_sample(scorer, n)) for n in (_HEAT_ROWS, _FINAL_ROWS))
        )


_RACES: WeakKeyDictionary[FormulaScorer, _Race] = WeakKeyDictionary()


def _sample(scorer: FormulaScorer, most: int) -> Ints:
    rows = scorer.rows
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def _race_of(scorer: FormulaScorer, primitives: Collection[str] | None) -> _Race:
    race = _RACES.get(scorer)
    if race is None or race.language is not scorer.language or race.primitives != primitives:
        race = _RACES[scorer] = _Race(scorer, primitives)
    return race


def _best(rivals: Forest, errors: Floats, groups: int, kept: int) -> Forest:
    """The `kept` best of each of so many groups of successive trees. Copies come last."""
    costs = (np.log(errors + 1e-300) + _NODE_COST * rivals.sizes).reshape(groups, -1)
    order = costs.argsort(axis=1, kind="stable")
    ranked = np.take_along_axis(costs, order, 1)
    copies = np.zeros(costs.shape, bool)
    copies[:, 1:] = ranked[:, 1:] <= ranked[:, :-1] + 1e-9
    order = np.take_along_axis(order, copies.argsort(axis=1, kind="stable"), 1)[:, :kept]
    return rivals.take((order + costs.shape[1] * np.arange(groups)[:, None]).ravel()).compact()


def _refined(parents: Forest, race: _Race, tries: int, steps: int, limits: Ints) -> Forest:
    count = len(parents.starts)
    draws = np.hstack([np.random.default_rng(own).random((DRAWS, tries)) for own in seeds(count)])
    # Rivals share their kind of move, or one that adds a term would always beat one that cuts.
    draws[0] = draws[0, ::tries].repeat(tries)
    copies = parents.take(np.arange(count).repeat(tries))
    rivals = race.proposer.changed(copies, draws)
    allowed = (rivals.sizes <= limits[1]) & (heights(race.language.arities, rivals) <= limits[0])
    rivals = copies.join(rivals).take(np.arange(len(allowed)) + allowed * len(allowed))
    rivals = _best(rivals, race.heat.errors(rivals), count, max(1, tries // 4))
    rivals = fit_squares(rivals, race.heat, _HEAT_STEPS, project=True)
    winners = _best(rivals, race.final.errors(rivals), count, 1)
    return fit_squares(winners, race.final, steps, project=True)


def refine_forest(
    forest: Forest,
    chosen: Ints,
    scorer: FormulaScorer,
    primitives: Collection[str] | None = None,
    tries: int = 12,
    steps: int = 5,
    max_height: int = 17,
    max_size: int = MAX_SIZE,
) -> Forest:
    """`mutRefine` on the `chosen` trees."""
    race, limits = _race_of(scorer, primitives), size_limits(max_height, max_size)
    tries, steps = checks.whole("tries", tries, 1, 1000), checks.whole("steps", steps)
    if not race.proposer.able:
        return mutate_forest(forest, chosen, scorer.pset, max_height=max_height, max_size=max_size)
    sources = np.arange(len(forest.starts))
    sources[chosen] = len(sources) + np.arange(len(chosen))
    for at in range(0, len(chosen), _BATCH):
        mutants = _refined(
            forest.take(chosen[at : at + _BATCH]).compact(), race, tries, steps, limits
        )
        forest = forest.join(mutants if scorer.least_squares else fit_forest(mutants, scorer, 1))
    return forest.take(sources)


def mutRefine(
    individual: Any,
    scorer: FormulaScorer,
    *,
    primitives: Collection[str] | None = None,
    tries: int = 12,
    steps: int = 5,
    max_height: int = 17,
    max_size: int = MAX_SIZE,
) -> tuple[Any]:
    """Try several random changes to a formula, fit their constants, and keep the best, in place.

    New constants are drawn to suit the values that they multiply or shift, so the series needs no
    scaling. The changes race on a sample of the rows, and only the leaders are fitted. A primitive
    set that is not compiled, has several types, or lacks `add`, `mul` or continuous constants, gets
    `mutFormula`.

    :param individual: The formula to mutate.
    :param scorer: The `FormulaScorer` of its primitive set.
    :param primitives: The built-in primitives that a change may bring in, by name. By default,
        those that the set draws. Your own are always used.
    :param tries: The number of changes.
    :param steps: The greatest number of Levenberg-Marquardt steps for the winner.
    :param max_height: The greatest height of the mutant, up to 150.
    :param max_size: The greatest number of nodes of the mutant.
    :returns: A tuple of the one individual.
    """
    language = scorer.language
    if language.symbols is None:
        return mutFormula(individual, scorer.pset, max_height=max_height, max_size=max_size)
    options = (primitives, tries, steps, max_height, max_size)
    mutant = refine_forest(language.pack([individual]), np.zeros(1, np.int64), scorer, *options)
    list.__init__(individual, language.unpack(mutant)[0])
    return (individual,)
