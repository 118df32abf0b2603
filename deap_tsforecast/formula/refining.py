"""Operators that improve a formula without chance. Both have a mutation's signature."""

from typing import Any

import numpy as np
from deap import gp

from .._core import checks
from .._core.arrays import Floats
from .engine import terms
from .engine.constants import fit_constants
from .engine.forest import Forest
from .engine.machine import check_columns
from .expression import Call
from .scoring import FormulaScorer
from .sets import constant_node
from .simplify import simplify


def fit_forest(forest: Forest, scorer: FormulaScorer, steps: int = 5) -> Forest:
    """`mutConstants` on every tree of a compiled set."""
    checks.whole("steps", steps)
    language, forest = scorer.language, forest.compact()
    check_columns(language.symbols, scorer.X, scorer.target)
    data = (scorer.X, scorer.target, scorer.power or 2, steps, scorer.ridge)
    if scorer.scaling is None:
        values = fit_constants(language.symbols, forest, *data)
    else:
        # The weights move with the constants, and are then fitted again by the scorer.
        parts, edges, fit = scorer.fit_terms(forest)
        spelled, places = terms.spell_out(
            parts, edges, fit.weights, fit.intercepts, language.literal
        )
        fitted = fit_constants(language.symbols, spelled, *data)
        values = terms.read_back(parts, places, fitted)
    candidate = forest._replace(values=values)
    better = scorer.errors(candidate) < scorer.errors(forest)
    return forest._replace(values=np.where(better.repeat(forest.sizes), values, forest.values))


def _fit_through_numpy(individual: Any, scorer: FormulaScorer, steps: int) -> list[Any]:
    from scipy.optimize import least_squares

    language = scorer.language
    free = np.flatnonzero(language.tunable[language.index([individual])[0].codes])
    places = [at for at in free if isinstance(individual[at].value, float)]

    def with_values(values: Floats) -> list[Any]:
        tree = list(individual)
        for at, value in zip(places, values.tolist(), strict=True):
            is_ephemeral = isinstance(type(tree[at]), gp.MetaEphemeral)
            literal = gp.Terminal(value, False, tree[at].ret)
            tree[at] = constant_node(type(tree[at]), value) if is_ephemeral else literal
        return tree

    def residuals(values: Floats) -> Floats:
        misses = scorer.model(with_values(values)).predict(scorer.table) - scorer.table.target
        return np.nan_to_num(misses, nan=1e30).clip(-1e30, 1e30)

    if not places:
        return list(individual)
    start = [individual[at].value for at in places]
    candidate = with_values(least_squares(residuals, start, max_nfev=steps + 1).x)
    new, old = scorer.scores([candidate, individual])
    return candidate if new.error < old.error else list(individual)


def mutConstants(individual: Any, scorer: FormulaScorer, steps: int = 5) -> tuple[Any]:
    """Fit the constants by up to `steps` Levenberg-Marquardt steps; the error never rises."""
    language = scorer.language
    if language.symbols is None:
        nodes = _fit_through_numpy(individual, scorer, checks.whole("steps", steps))
    else:
        nodes = language.unpack(fit_forest(language.pack([individual]), scorer, steps))[0]
    list.__init__(individual, nodes)
    del individual.fitness.values
    return (individual,)


def mutSimplify(individual: Any, scorer: FormulaScorer) -> tuple[Any]:
    """Fold constants and collect like terms, if the set can spell the result and it is shorter."""
    language = scorer.language
    if len(language.types) > 1:
        return (individual,)
    spelling = {
        token: node
        for token, node in zip(scorer.symbol_tokens, language.nodes, strict=False)
        if not isinstance(token, float | None)
    }
    tokens = simplify(next(scorer.tokens(*scorer.forest_of([individual]))))
    ephemerals = [node for node in language.nodes if isinstance(node, type)]

    def constant(value: Any) -> Any:
        if ephemerals:
            return constant_node(ephemerals[0], value)
        return gp.Terminal(value, False, language.types[0])

    if len(tokens) < len(individual) and all(t in spelling for t in tokens if isinstance(t, Call)):
        nodes = [
            constant(t) if isinstance(t, float) or t not in spelling else spelling[t]
            for t in tokens
        ]
        list.__init__(individual, nodes)
        del individual.fitness.values
    return (individual,)
