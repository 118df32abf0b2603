"""Weights that minimise any metric, found from its values alone.

Least squares gives the start, and an orthonormal basis of the terms in which most metrics are
nearly round. BFGS goes on from there with forward differences. With a weak Wolfe line search it
also converges on metrics with kinks. No step that raises the metric is taken.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.compiling import compiled, inner, inner_sum
from .algebra import dot
from .operations import total_loss
from .terms import TermFit

ABSOLUTE, PERCENT, SYMMETRIC, WORST, PYTHON = range(5)
LOSSES = {
    "mae": ABSOLUTE,
    "mase": ABSOLUTE,
    "mape": PERCENT,
    "smape": SYMMETRIC,
    "worst_ape": WORST,
}

_DIFFERENCE = 1e-8  # the step of a forward difference, as a share of a typical error
# A step is too small to go on for if it moves the predictions by less than this share of a typical
# error, and lowers the metric by less than this share of itself.
_SMALL_MOVE, _SMALL_GAIN = 3e-2, 1e-4


class _Running(threading.local):
    """The Python function that this thread is fitting weights to."""

    error_of: Any = None

    def __repr__(self) -> str:
        # The cache of compiled code is keyed on this, so it must not hold an address.
        return "_Running()"


_RUNNING = _Running()


def _python_loss(predicted: Floats) -> float:
    return _RUNNING.error_of(predicted)


@inner
def _call_python(predicted: Floats) -> float:
    with numba.objmode(value="float64"):
        value = _python_loss(predicted)
    return value  # noqa: RET504 (numba cannot return from inside the block)


@inner_sum
def _loss(kind: int, predicted: Floats, target: Floats) -> float:
    """A metric, up to a constant factor."""
    total = 0.0
    if kind == ABSOLUTE:
        total = total_loss(predicted, target, 1)
    elif kind == PERCENT:
        for i in range(len(target)):
            total += abs((predicted[i] - target[i]) / target[i])
    elif kind == SYMMETRIC:
        for i in range(len(target)):
            total += abs(predicted[i] - target[i]) / (abs(predicted[i]) + abs(target[i]) + 1e-300)
    elif kind == WORST:
        # Positive floats are ordered as their bits are, and only a maximum of integers vectorises.
        most = np.int64(0)
        for i in range(len(target)):
            most = max(most, np.float64(abs((predicted[i] - target[i]) / target[i])).view(np.int64))
        total = np.int64(most).view(np.float64)
    else:
        total = _call_python(predicted)
    return total


@inner
def _move(start: Floats, step: float, direction: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = start[i] + step * direction[i]


@inner
def _add(total: Floats, weight: float, line: Floats) -> None:
    for i in range(len(total)):
        total[i] += weight * line[i]


@inner
def _objective(kind: int, point: Floats, target: Floats, count: int, price: float) -> float:
    shrunk = point[len(target) : len(target) + count]
    value = _loss(kind, point[: len(target)], target) + price * dot(shrunk, shrunk)
    return value if value == value else np.inf


@inner
def _better(kind: int, a: Floats, b: Floats, target: Floats, count: int, price: float) -> Floats:
    first = _objective(kind, a, target, count, price)
    return b if _objective(kind, b, target, count, price) < first else a


@inner_sum
def _typical_error(point: Floats, target: Floats) -> float:
    """The length of a vector of typical errors, which a few wild ones hardly change."""
    total = 0.0
    for i in range(len(target)):
        total += math.sqrt(abs(point[i] - target[i]))
    return (total / len(target)) ** 2 * math.sqrt(len(target))


@inner
def _basis(outputs: Floats, own: Ints, ridge: float, intercept: bool) -> Floats:
    """Orthonormal directions for a point, by Gram-Schmidt. Redundant terms give none.

    A point holds the predictions, then the weights scaled as the ridge penalises them, and then
    the weights and the intercept themselves, which are only carried along.
    """
    rows, count = outputs.shape[1], len(own)
    span, rank = rows + count, int(intercept)
    basis = np.zeros((count + 1, span + count + 1))
    for i in range(rows if intercept else 0):
        basis[0, i] = basis[0, -1] = 1 / math.sqrt(rows)
    for term in range(count):
        line, source, repeated = basis[rank], outputs[own[term]], False
        for i in range(len(line)):
            line[i] = source[i] if i < rows else 0.0
        line[span + term], whole = 1.0, math.sqrt(dot(source, source))
        if intercept:
            _add(line, -dot(source, basis[0]), basis[0])
        length = math.sqrt(dot(line[:rows], line))
        line[rows + term] = math.sqrt(ridge) * length
        for earlier in range(rank):
            _add(line, -dot(line[:span], basis[earlier]), basis[earlier])
        for earlier in range(term):
            repeated |= own[earlier] == own[term]
        left = math.sqrt(dot(line[:span], line))
        if not (repeated or length <= max(1e-10 * whole, 1e-100) or left <= 1e-5 * length):
            for i in range(len(line)):
                line[i] /= left
            rank += 1
        elif not math.isfinite(whole):
            line[0], rank = np.nan, rank + 1
    return basis[:rank]


@inner
def _descend(
    kind: int, basis: Floats, point: Floats, target: Floats, count: int, price: float
) -> None:
    """Move `point` down by BFGS. `price` weighs the ridge, and is half the likely curvature."""
    rank = len(basis)
    inverse, slopes, before = np.zeros((rank, rank)), np.zeros(rank), np.zeros(rank)
    step, pushed = np.zeros(rank), np.zeros(rank)
    trial, direction = np.empty(len(point)), np.empty(len(point))
    for i in range(rank):
        inverse[i, i] = 1 / (2 * price)
    value, quiet = _objective(kind, point, target, count, price), 0
    size = math.sqrt(dot(target, target))
    for _ in range(20 + 20 * rank):
        typical = _typical_error(point, target)
        h = max(_DIFFERENCE * typical, 1e-13 * size)
        for i in range(rank):
            _move(point, h, basis[i], trial)
            slopes[i] = (_objective(kind, trial, target, count, price) - value) / h
            before[i] = slopes[i] - before[i]
        curvature = dot(before, step)
        if curvature > 0:
            for i in range(rank):
                pushed[i] = dot(inverse[i], before) / curvature
            stretch = (1 + dot(pushed, before)) / curvature
            for i in range(rank):
                _add(inverse[i], stretch * step[i] - pushed[i], step)
                _add(inverse[i], -step[i], pushed)
        for i in range(len(direction)):
            direction[i] = 0.0
        for i in range(rank):
            step[i], before[i] = -dot(inverse[i], slopes), slopes[i]
            _add(direction, step[i], basis[i])
        fall, length = -dot(step, slopes), math.sqrt(dot(step, step))
        low, high, at, reached = 0.0, np.inf, 1.0, value
        for _ in range(40 if 0 < fall < np.inf else 0):
            _move(point, at, direction, trial)
            there = _objective(kind, trial, target, count, price)
            if there < value - 1e-4 * at * fall:
                low, reached = at, there
                _move(point, at + h / length, direction, trial)
                beyond = _objective(kind, trial, target, count, price)
                if (there - beyond) * length / h < 0.9 * fall:
                    break
            else:
                high = at
            if (high - low) * length < h:
                break
            at = (low + high) / 2 if high < np.inf else 3 * at
        if not low:
            break
        _add(point, low, direction)
        for i in range(rank):
            step[i] *= low
        small = low * length < _SMALL_MOVE * typical and value - reached < _SMALL_GAIN * abs(value)
        value, quiet = reached, quiet + 1 if small else 0
        # A maximum has a kink for each weight, and learning each takes a short step.
        if quiet > rank:
            break


@compiled
def _fit(
    kind: int,
    outputs: Floats,
    lines: Ints,
    edges: Ints,
    bases: Floats,
    target: Floats,
    ridges: Floats,
    intercept: bool,
) -> TermFit:
    rows, trees = len(target), len(edges) - 1
    weights, intercepts, losses = np.zeros(len(lines)), np.empty(trees), np.empty(trees)
    predictions = np.empty((trees, rows))
    for tree in range(trees):
        own = lines[edges[tree] : edges[tree + 1]]
        basis, count = _basis(outputs, own, ridges[tree], intercept), len(own)
        start, misses = np.zeros(basis.shape[1]), np.zeros(rows + count)
        for i in range(rows):
            start[i] = bases[tree, i] if len(bases) else 0.0
            misses[i] = target[i] - start[i]
        point = start.copy()
        for line in range(len(basis)):
            weight = dot(misses, basis[line])
            _add(point, weight, basis[line])
            _add(misses, -weight, basis[line])
        squares, loss = dot(misses, misses), _objective(kind, point, target, 0, 0.0)
        if 1e-26 * dot(target, target) < squares < np.inf and loss < np.inf:
            # At this price the ridge shrinks weights about as much as it does in least squares.
            price = (abs(loss) or 1.0) / squares / 2
            if kind in (SYMMETRIC, PYTHON):
                # An outlier can drag least squares to where a bounded metric has a poor minimum.
                robust, total = point.copy(), total_loss(point[:rows], target, 1)
                _descend(ABSOLUTE, basis, robust, target, count, total / squares / 2)
                point = _better(kind, point, robust, target, count, price)
            if len(bases):
                point = _better(kind, point, start, target, count, price)
            _descend(kind, basis, point, target, count, price)
        for term in range(count):
            weights[edges[tree] + term] = point[rows + count + term]
        for i in range(rows):
            predictions[tree, i] = point[i]
        intercepts[tree], losses[tree] = point[-1], total_loss(point[:rows], target, 1)
    return TermFit(weights, intercepts, losses, predictions)


def fit_terms(
    loss: int | Callable[[Floats], float],
    outputs: Floats,
    lines: Ints,
    edges: Ints,
    target: Floats,
    ridges: Floats,
    bases: Floats | None = None,
    intercept: bool = True,
) -> TermFit:
    """As `terms.fit_terms`, for one of `LOSSES` or any function of the predictions.

    Each tree has its own ridge, and may have a line of `bases` that its terms are added to. The
    losses returned are sums of absolute errors.
    """
    bases = np.empty((0, 0)) if bases is None else bases
    problem = (outputs, lines, edges, bases, target, ridges, intercept)
    if isinstance(loss, int):
        return _fit(loss, *problem)
    outer, _RUNNING.error_of = _RUNNING.error_of, loss
    try:
        return _fit(PYTHON, *problem)
    finally:
        _RUNNING.error_of = outer
