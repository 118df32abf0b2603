"""Operators that improve a formula without chance. Each has a mutation's signature."""

import math
from typing import Any

import numpy as np
from deap import gp

from .._core import checks
from .._core.arrays import Floats
from .constant_fitting import fit_forest
from .engine import terms
from .expression import Call, Tokens, evaluate
from .individual import with_nodes
from .primitives import ADD, SUB
from .scoring import FormulaScorer
from .sets import constant_node
from .simplify import simplify, terms_of
from .tidying import tidy

# Evidence is measured against noise of at least this share of the variance, so that an exact fit
# does not keep terms for the rounding error that they explain.
_LEAST_NOISE = 1e-7


def mutConstants(individual: Any, scorer: FormulaScorer, steps: int = 5) -> tuple[Any]:
    """Fit a formula's constants to the scorer's metric, in place. Its error never rises.

    The method is Levenberg-Marquardt.
    Fixed terminals, and ephemerals from a discrete generator such as `randint`, are left alone.

    :param individual: The formula to improve.
    :param scorer: The `FormulaScorer` of its primitive set.
    :param steps: The greatest number of steps.
    :returns: A tuple of the one individual, without a fitness.

    >>> import deap_tsforecast as tsf
    >>> table = tsf.LagTable([0.9**t for t in range(30)], lags=1)
    >>> toolbox = tsf.formula_toolbox(table, scaling=None)
    >>> (fitted,) = toolbox.improve(toolbox.decode(["mul", ["constant", 0.1], "y1"]))
    >>> print(toolbox.model(fitted))
    0.9*y[t-1]
    """
    forest, nodes = scorer.forest_of([individual])
    fitted = fit_forest(forest, scorer, steps, nodes)
    return with_nodes(individual, scorer.language.unpack(fitted, nodes)[0])


def _spell(tokens: Tokens, scorer: FormulaScorer) -> list[Any] | None:
    """A formula as nodes of the scorer's primitive set, or None if the set cannot spell it."""
    language = scorer.language
    spelling = {
        token: node
        for token, node in zip(scorer.symbol_tokens, language.nodes, strict=False)
        if not isinstance(token, float | None)
    }
    if len(language.types) > 1 or any(t not in spelling for t in tokens if isinstance(t, Call)):
        return None
    nodes = [
        _constant(t, scorer) if isinstance(t, float) or t not in spelling else spelling[t]
        for t in tokens
    ]
    return None if any(node is None for node in nodes) else nodes


def _constant(value: Any, scorer: FormulaScorer) -> Any:
    """A node for a number, or None if the set's constants are discrete and it is not among them."""
    language = scorer.language
    domains = {
        language.nodes[code]: domain
        for code, domain in language.domains.items()
        if language.nodes[code].ret is language.types[0]
    }
    for ephemeral, domain in domains.items():
        if domain.admits(value):
            return constant_node(ephemeral, domain.restore(value))
    if domains and not any(domain.continuous for domain in domains.values()):
        return None
    return gp.Terminal(value, False, language.types[0])


def mutSimplify(individual: Any, scorer: FormulaScorer) -> tuple[Any]:
    """Fold constants and collect like terms, in place.

    Nothing changes unless the result is shorter and the primitive set can spell it.

    :param individual: The formula to simplify.
    :param scorer: The `FormulaScorer` of its primitive set.
    :returns: A tuple of the one individual.
    """
    nodes = _spell(simplify(next(scorer.tokens(*scorer.forest_of([individual])))), scorer)
    if nodes is None or len(nodes) >= len(individual):
        return (individual,)
    return with_nodes(individual, nodes)


def mutTidy(individual: Any, scorer: FormulaScorer) -> tuple[Any]:
    """Replace a formula by `tidy` of its model, weights included, in place.

    Nothing changes unless the metric is a squared error and the primitive set can spell the
    result. A scorer with `scaling` goes on fitting the weights, so they do not stay round.

    :param individual: The formula to tidy.
    :param scorer: The `FormulaScorer` of its primitive set.
    :returns: A tuple of the one individual, which loses its fitness if it changed.
    """
    if scorer.power != 2 or scorer.language.symbols is None:
        return (individual,)
    nodes = _spell(tidy(scorer.model(individual), scorer.table).tokens, scorer)
    return (individual,) if nodes is None else with_nodes(individual, nodes)


def _significant(columns: Floats, target: Floats, threshold: float) -> list[int]:
    """The columns that backward elimination keeps. `columns` is overwritten."""
    kept, floor = list(range(len(columns))), _LEAST_NOISE * target.var() * len(target) + 1e-300
    while kept:
        # What the loss gains without a column, over the noise, is its squared t statistic.
        subsets = [kept, *(kept[:at] + kept[at + 1 :] for at in range(len(kept)))]
        lines = np.array([line for subset in subsets for line in subset])
        edges = np.cumsum([0, *map(len, subsets)])
        losses = terms.fit_terms(columns, lines, edges, target, 0.0, 2).losses
        evidence = (losses[1:] - losses[0]) / (losses[0] + floor) * len(target)
        if evidence.min() > threshold:
            break
        del kept[int(evidence.argmin())]
    return kept


def _sum(parts: list[list[Any]], plus: Any) -> list[Any]:
    """A balanced sum, which is the lowest."""
    half = len(parts) // 2
    return [plus, *_sum(parts[:half], plus), *_sum(parts[half:], plus)] if half else parts[0]


def mutPrune(individual: Any, scorer: FormulaScorer, threshold: float | None = None) -> tuple[Any]:
    """Drop the terms that a search could have found by luck, in place.

    Like terms are merged first, where the primitive set can spell the result. Then the term with
    the least evidence is dropped, one at a time, while its squared t statistic in a least-squares
    fit is at most `threshold` (backward elimination). If none is left, the formula becomes a
    constant. Nothing changes unless the scorer has `scaling="terms"`.

    :param individual: The formula to prune.
    :param scorer: The `FormulaScorer` whose table gives the evidence.
    :param threshold: By default log(rows) + 8: the price of a parameter in the Bayesian
        information criterion, and more because the search chose among many terms.
    :returns: A tuple of the one individual, which loses its fitness if it changed.

    >>> import numpy as np
    >>> import deap_tsforecast as tsf
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> table = tsf.LagTable(2 * x + noise, 1, exog={"a": x}, exog_lags=[0])
    >>> toolbox = tsf.formula_toolbox(table, scaling="terms")
    >>> (pruned,) = toolbox.prune(toolbox.decode(["add", "y1", "x_a_0"]))
    >>> print(pruned)
    x_a_0
    """
    language, rows = scorer.language, len(scorer.target)
    threshold = math.log(rows) + 8 if threshold is None else checks.number("threshold", threshold)
    if scorer.scaling != "terms":
        return (individual,)
    # Weights have signs of their own, so a difference serves as well as a sum.
    pluses = [
        node
        for opcode in (ADD, SUB)
        for node, own in zip(language.nodes, language.opcodes, strict=False)
        if own == opcode and {node.ret, *node.args} == {language.types[0]}
    ]
    formulas = terms_of(scorer.model(individual).tokens)
    parts: list[Any] = [_spell(formula, scorer) for formula in formulas]
    if None in parts or not pluses:
        forest, nodes = language.index([individual])
        own = scorer.split(forest)[0]
        formulas = list(scorer.tokens(own, nodes))
        parts = [nodes[start:stop] for start, stop in zip(own.starts, own.stops, strict=True)]
    columns = np.array([evaluate(formula, scorer.table) for formula in formulas])
    if not np.isfinite(columns).all():
        return (individual,)
    kept = [parts[at] for at in _significant(columns, scorer.target, threshold)]
    if len(kept) == len(parts) or (len(kept) > 1 and not pluses):
        return (individual,)
    # The intercept carries the level, so any constant will do.
    kept = kept or [[_constant(0.0, scorer) or gp.Terminal(0.0, False, language.types[0])]]
    return with_nodes(individual, _sum(kept, pluses[0] if pluses else None))
