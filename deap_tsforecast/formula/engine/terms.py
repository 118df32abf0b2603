"""Least-squares weights for a formula's additive terms. One term is Keijzer's linear scaling."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.compiling import compiled, inner
from ..primitives import ADD, SUB
from .algebra import dot, solve
from .forest import Forest, copy_nodes, count_nodes, subtree_stop
from .operations import total_loss


class TermFit(NamedTuple):
    """A weight for each term, and each tree's intercept, loss and (if asked for) predictions."""

    weights: Floats
    intercepts: Floats
    losses: Floats
    predictions: Floats


@compiled
def split_terms(opcodes: Ints, arities: Ints, forest: Forest, whole: bool) -> tuple[Forest, Ints]:
    """The subtrees that each tree adds or subtracts, and where each tree's begin among them."""
    total = count_nodes(forest.starts, forest.stops)
    starts, stops = np.empty(total, np.int64), np.empty(total, np.int64)
    edges, count = np.zeros(len(forest.starts) + 1, np.int64), 0
    for tree in range(len(forest.starts)):
        at = forest.starts[tree]
        while at < forest.stops[tree]:
            if not whole and ADD <= opcodes[forest.codes[at]] <= SUB:
                at += 1
            else:
                starts[count], at = at, subtree_stop(arities, forest.codes, at)
                stops[count], count = at, count + 1
        edges[tree + 1] = count
    return Forest(forest.codes, forest.values, starts[:count], stops[:count]), edges


@inner
def _standardise(line: Floats, ones: Floats) -> tuple[float, float]:
    """Centre a line and scale it to length 1 in place; a flat line becomes zeros."""
    mean = dot(line, ones) / len(line)
    for i in range(len(line)):
        line[i] -= mean
    length = math.sqrt(dot(line, line))
    flat = length <= 1e-10 * abs(mean) * math.sqrt(len(line)) or length < 1e-100
    scale = 0.0 if flat else 1 / length
    for i in range(len(line)):
        line[i] *= scale
    return (mean if math.isfinite(length) else np.nan), scale


@compiled
def fit_terms(
    outputs: Floats, lines: Ints, edges: Ints, target: Floats, ridge: float, power: int
) -> TermFit:
    """Fit the terms of every tree. `power` 0 keeps the predictions; `outputs` is overwritten."""
    rows, trees = len(target), len(edges) - 1
    ones = np.full(rows, 1.0)
    level = dot(target, ones) / rows
    centred = np.empty(rows)
    for i in range(rows):
        centred[i] = target[i] - level
    distinct = len(outputs)
    means, scales, aims = np.empty(distinct), np.empty(distinct), np.empty(distinct)
    for line in range(distinct):
        means[line], scales[line] = _standardise(outputs[line], ones)
        aims[line] = dot(outputs[line], centred)
    # Relatives share most of their terms, so each inner product is computed once.
    products = np.full((distinct, distinct), np.inf)
    weights, intercepts, losses = np.zeros(len(lines)), np.empty(trees), np.zeros(trees)
    predictions = np.empty((1 if power else trees, rows))
    for tree in range(trees):
        own = lines[edges[tree] : edges[tree + 1]]
        gram, right = np.empty((len(own), len(own))), np.empty(len(own))
        for i in range(len(own)):
            a = own[i]
            right[i] = aims[a]
            for j in range(i + 1):
                b = own[j]
                if products[a, b] == np.inf:
                    products[a, b] = products[b, a] = dot(outputs[a], outputs[b])
                gram[i, j] = products[a, b]
            for j in range(i):
                if own[j] == a:  # or the ridge would share one weight between the copies
                    gram[i, i] = -1.0
        solution = solve(gram, right, ridge)
        intercepts[tree] = level
        for i in range(len(own)):
            weights[edges[tree] + i] = weight = solution[i] * scales[own[i]]
            intercepts[tree] -= weight * means[own[i]]
        predicted = predictions[0 if power else tree]
        start = level if math.isfinite(intercepts[tree]) else np.nan
        for row in range(rows):
            predicted[row] = start
        for i in range(len(own)):
            weight, line_values = solution[i], outputs[own[i]]
            for row in range(rows):
                predicted[row] += weight * line_values[row]
        if power:
            losses[tree] = total_loss(predicted, target, power)
    return TermFit(weights, intercepts, losses, predictions)


@compiled
def spell_out(
    terms: Forest, edges: Ints, weights: Floats, intercepts: Floats, literal: int
) -> tuple[Forest, Ints]:
    """Trees with their weights and intercept written in, and where each term went (or -1).

    A language's `add` and `mul` are the two codes before its `literal`.
    """
    total = count_nodes(terms.starts, terms.stops) + 3 * len(weights) + len(intercepts)
    codes, values = np.full(total, literal), np.zeros(total)
    bounds, places, at = np.zeros(len(edges), np.int64), np.full(len(weights), -1), 0
    for tree in range(len(intercepts)):
        for term in range(edges[tree], edges[tree + 1]):
            if weights[term] != 0:
                codes[at], codes[at + 1], values[at + 2] = literal - 2, literal - 1, weights[term]
                places[term] = at + 3
                start, stop = terms.starts[term], terms.stops[term]
                at = copy_nodes(terms.codes, terms.values, start, stop, codes, values, at + 3)
        values[at], at = intercepts[tree], at + 1
        bounds[tree + 1] = at
    return Forest(codes, values, bounds[:-1], bounds[1:]), places


@compiled
def read_back(terms: Forest, places: Ints, spelled_values: Floats) -> Floats:
    """The values of the forest that `terms` lie in, with those of the spelled-out terms."""
    values = terms.values.copy()
    for term in range(len(places)):
        place = places[term]
        for offset in range(terms.stops[term] - terms.starts[term] if place >= 0 else 0):
            values[terms.starts[term] + offset] = spelled_values[place + offset]
    return values
