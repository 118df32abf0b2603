"""Fitting the constants inside formulas to the scorer's metric. A worse fit is never kept."""

from functools import reduce
from typing import Any

import numpy as np
from deap import gp

from .._core import checks
from .._core.arrays import Floats, Ints
from .engine import descent, terms
from .engine.constants import fit_constants
from .engine.forest import Forest
from .engine.machine import check_columns
from .scoring import FormulaScorer
from .sets import constant_node

# The nodes of a forest from `Language.index`; None for a packed one, which holds its own values.
Nodes = list[Any] | None


def _like(node: Any, value: float) -> Any:
    if type(node) is gp.Terminal:
        return gp.Terminal(value, False, node.ret)
    return constant_node(type(node), value)


def _free(forest: Forest, nodes: Nodes, scorer: FormulaScorer) -> tuple[Ints, Floats]:
    """The positions and values of the constants to fit, in a compact forest."""
    places = np.flatnonzero(scorer.language.fitted[forest.codes])
    if nodes is None:
        return places, forest.values[places]
    values = {at: nodes[int(forest.values[at])].value for at in places.tolist()}
    values = {at: value for at, value in values.items() if isinstance(value, float)}
    return np.array([*values], np.int64), np.array([*values.values()])


def _with(forest: Forest, nodes: Nodes, places: Ints, numbers: Floats) -> Forest:
    """The forest with other constants at `places`. Their nodes are added to `nodes`."""
    values = forest.values.copy()
    values[places] = numbers if nodes is None else len(nodes) + np.arange(len(places))
    if nodes is not None:
        nodes += map(_like, [nodes[int(at)] for at in forest.values[places]], numbers.tolist())
    return forest._replace(values=values)


def fit_squares(forest: Forest, scorer: FormulaScorer, steps: int, project: bool = False) -> Forest:
    """Least squares on a compact packed forest, by variable projection if `project`."""
    language = scorer.language
    check_columns(language.symbols, scorer.X, scorer.target)
    data = (scorer.X, scorer.target, steps, scorer.ridge)
    if scorer.scaling is None:
        none = np.zeros_like(forest.codes)
        return forest._replace(values=fit_constants(language.symbols, forest, *data, none))
    # The weights move with the constants, and are then fitted again by the scorer.
    parts, edges, fit = scorer.fit_terms(forest)
    spelled, places = terms.spell_out(parts, edges, fit.weights, fit.intercepts, language.literal)
    linear = np.zeros_like(spelled.codes)
    linear[places[places >= 0] - 1] = linear[spelled.stops - 1] = project
    fitted = fit_constants(language.symbols, spelled, *data, linear)
    return forest._replace(values=terms.read_back(parts, places, fitted))


def _squares_by_scipy(tree: Forest, nodes: list[Any], scorer: FormulaScorer, steps: int) -> Forest:
    from scipy.optimize import least_squares

    places, start = _free(tree, nodes, scorer)

    def residuals(values: Floats) -> Floats:
        (moved,) = scorer.language.unpack(_with(tree, nodes, places, values), nodes)
        misses = scorer.model(moved).predict(scorer.table) - scorer.table.target
        return np.nan_to_num(misses, nan=1e30).clip(-1e30, 1e30)

    if not len(places):
        return tree
    return _with(tree, nodes, places, least_squares(residuals, start, max_nfev=steps + 1).x)


def _linear_step(forest: Forest, nodes: Nodes, scorer: FormulaScorer, damping: Floats) -> Forest:
    """The constants that minimise the metric if each tree is taken as linear in them."""
    trees, scaled = len(forest.starts), scorer.scaling is not None
    parts, edges = forest, np.arange(trees + 1)
    weights, intercepts = np.ones(trees), np.zeros(trees)
    if scaled:
        parts, edges, (weights, intercepts, *_) = scorer.fit_terms(forest, nodes)
    places, values = _free(forest, nodes, scorer)
    homes, h = parts.stops.searchsorted(places, "right"), 1e-7 * (1e-3 + np.abs(values))
    moved = parts.take(homes).compact()
    moved = _with(moved, nodes, moved.starts + places - parts.starts[homes], values + h)
    outputs, lines, target = scorer.weighing_outputs(parts.join(moved), nodes)
    own, slopes = outputs[lines[: len(weights)]], outputs[lines[len(weights) :]]
    with np.errstate(all="ignore"):
        slopes = (slopes - own[homes]) * (weights[homes] / h)[:, None]
        bases = np.add.reduceat(own * weights[:, None], edges[:-1]) + intercepts[:, None]
    # With scaling the weights move too, so each tree's columns are its parts and then its slopes.
    owners = np.arange(trees).repeat(np.diff(edges))
    skipped = 0 if scaled else len(own)
    columns = np.vstack([own, slopes])[skipped:]
    owners = np.append(owners, owners[homes])[skipped:]
    order = owners.argsort(kind="stable")
    bounds = owners[order].searchsorted(np.arange(trees + 1))
    fit = descent.fit_terms(scorer.loss, columns, order, bounds, target, damping, bases, scaled)
    fitted = values + fit.weights[order.argsort()][len(columns) - len(places) :]
    return _with(forest, nodes, places, np.where(np.isfinite(fitted), fitted, values))


def _descend(forest: Forest, nodes: Nodes, scorer: FormulaScorer, steps: int) -> Forest:
    """Levenberg-Marquardt steps, each of which minimises the metric in place of the squares."""
    errors, values = scorer.errors(forest, nodes), forest.values.copy()
    damping, left = np.full(len(errors), 1e-3), np.zeros(len(errors), np.int64)
    left[forest.stops.searchsorted(_free(forest, nodes, scorer)[0], "right")] = steps
    while (active := (left > 0) & (damping < 1e4) & np.isfinite(errors)).any():
        forest = forest._replace(values=values)
        trial = _linear_step(forest.take(active).compact(), nodes, scorer, damping[active])
        reached, proposed = errors.copy(), values.copy()
        reached[active] = scorer.errors(trial, nodes)
        proposed[active.repeat(forest.sizes)] = trial.values
        better = reached < errors
        with np.errstate(invalid="ignore"):
            left = np.where(np.abs(reached - errors) <= 1e-6 * np.abs(errors), 0, left - better)
        values = np.where(better.repeat(forest.sizes), proposed, values)
        errors, damping = np.fmin(errors, reached), damping * np.where(better, 0.2, 30.0)
    return forest._replace(values=values)


def fit_forest(
    forest: Forest, scorer: FormulaScorer, steps: int = 5, nodes: Nodes = None
) -> Forest:
    """`mutConstants` on every tree of a packed forest, or on one indexed tree with its `nodes`."""
    checks.whole("steps", steps)
    forest = forest.compact()
    if not scorer.least_squares:
        batches = scorer.weighing_batches(2 * forest.sizes, nodes)
        fitted = (_descend(forest.take(own).compact(), nodes, scorer, steps) for own in batches)
        return reduce(Forest.join, fitted)
    if nodes is None:
        candidate = fit_squares(forest, scorer, steps)
    else:
        candidate = _squares_by_scipy(forest, nodes, scorer, steps)
    better = (scorer.errors(candidate, nodes) < scorer.errors(forest, nodes)).repeat(forest.sizes)
    return forest._replace(values=np.where(better, candidate.values, forest.values))
