"""Sparse linear autoregression."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats
from ..formula.expression import evaluate
from ..formula.model import FormulaModel
from ..formula.simplify import terms_of, weighted_sum
from ..series.features import Feature, Lag
from ..series.regression import EXACT, least_squares
from ..series.table import LagTable

_MOST_TERMS = 24


class LinearFit(NamedTuple):
    """A linear formula, its inputs in the order they were chosen, and what it leaves over."""

    model: FormulaModel
    features: list[Feature]
    residuals: Floats
    exact: bool
    growth: float  # the factor by which its fastest-growing motion grows in a step


def linear_formula(features: Sequence[Feature | None], weights: Sequence[float]) -> FormulaModel:
    """A weighted sum; None stands for the constant 1."""
    return FormulaModel(weighted_sum([(own,) if own else () for own in features], weights))


def _forward(lines: Floats, target: Floats, cost: float, most: int) -> list[int]:
    """Lines in the order that least squares wants them, up to the best penalised fit.

    Sums are `einsum`'s, because BLAS's can depend on its number of threads.
    """
    lines, rest = lines.copy(), target.copy()
    sizes, floor = np.einsum("ij,ij->i", lines, lines), EXACT * (rest**2).sum() + 1e-300
    chosen: list[int] = []
    scores = [len(rest) * math.log((rest**2).sum() + floor)]
    while len(chosen) < most and len(chosen) - np.argmin(scores) < 3:
        left = np.einsum("ij,ij->i", lines, lines)
        usable = left > 1e-24 * sizes
        if not usable.any():
            break
        gains = np.einsum("ij,j->i", lines, rest) ** 2 / np.where(usable, left, np.inf)
        best = int(np.argmax(gains >= gains.max() * (1 - 1e-9)))  # ties go to the earlier lag
        unit = lines[best] / math.sqrt(left[best])
        rest -= unit * (unit * rest).sum()
        lines -= np.einsum("ij,j->i", lines, unit)[:, None] * unit
        chosen.append(best)
        scores.append(len(rest) * math.log((rest**2).sum() + floor) + cost * len(chosen))
    return chosen[: np.argmin(scores)]


def fit_linear(table: LagTable, intercept: bool = True) -> LinearFit:
    """Choose inputs stepwise by the extended BIC. Without `intercept`, it too needs evidence."""
    features: list[Feature | None] = [*table.features, None]
    lines, target = np.vstack([table.matrix(table.features), np.ones(len(table))]), table.target
    rows, constant = len(table), len(features) - 1
    cost = math.log(rows) + math.log(len(features))
    most = min(_MOST_TERMS, max(rows // 4, min(2, rows - 3)))
    if intercept:
        centred = lines[:-1] - lines[:-1].mean(axis=1, keepdims=True)
        centred[np.ptp(lines[:-1], axis=1) == 0] = 0
        chosen = [*_forward(centred, target - target.mean(), cost, most), constant]
    else:
        chosen = _forward(lines, target, cost, most)
    weights, residuals, _ = least_squares(lines[chosen].T, target)
    exact = bool((residuals**2).sum() <= 100 * EXACT * (target**2).sum())
    # Twelve digits hide the last bits, so that a change of units gives the same formula.
    rounded: Any = np.round(weights, 9 if exact and rows > 5 else 12).tolist()
    picked = [features[at] for at in chosen]
    lags = {f.lag: w for f, w in zip(picked, rounded, strict=True) if isinstance(f, Lag)}
    model = linear_formula(picked, rounded)
    return LinearFit(model, [f for f in picked if f], residuals, exact, _growth(lags))


def _growth(weights: dict[int, float]) -> float:
    """The spectral radius of an autoregression, or for a long one an estimate from its response."""
    order = max(weights, default=0)
    if order <= 60:
        roots = np.roots([1, *(-weights.get(lag, 0.0) for lag in range(1, order + 1))])
        return float(np.abs(roots).max(initial=0))
    response = [0.0] * order + [1.0]
    for _ in range(12 * order):
        response.append(sum(weight * response[-lag] for lag, weight in weights.items()))
    early, late = (np.abs(response[at * order : (at + 2) * order]).max() for at in (5, 11))
    return float((late / max(early, 1e-300)) ** (1 / (6 * order)))


def pruned(model: FormulaModel, table: LagTable) -> FormulaModel:
    """A formula without the terms that a search could have found by luck, weighted afresh."""
    terms, rows = terms_of(model.tokens), len(table)
    lines = np.array([evaluate(term, table) for term in terms]).reshape(-1, rows)
    means, sizes = lines.mean(axis=1), lines.std(axis=1) * math.sqrt(rows)
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        return model
    lines = (lines - means[:, None]) / sizes[:, None]
    target = table.target - table.target.mean()
    gram = np.einsum("ik,jk->ij", lines, lines) + 1e-7 * np.eye(len(terms))
    aims, kept = np.einsum("ik,k->i", lines, target), list(range(len(terms)))
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        weights = inverse @ aims[kept]
        noise = max((target**2).sum() - weights @ aims[kept], 1e-300) / rows
        evidence = weights**2 / np.diag(inverse) / noise
        if not kept or evidence.min() > math.log(rows) + 8:
            break
        del kept[int(evidence.argmin())]
    if len(kept) == len(terms):
        return model
    weights = weights / sizes[kept]
    constant = table.target.mean() - weights @ means[kept]
    return FormulaModel(weighted_sum([*(terms[at] for at in kept), ()], [*weights, constant]))


def curved_inputs(table: LagTable, residuals: Floats, most: int = 4) -> list[Feature]:
    """Inputs whose square or cube explains some of what a linear fit left over."""
    lines = table.matrix(table.features)
    lines -= lines.mean(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        evidence = sum(
            len(table)
            * ((power * residuals).mean(axis=1) / power.std(axis=1) / residuals.std()) ** 2
            for power in (lines**2, lines**3)
        )
    evidence = np.nan_to_num(evidence)
    return [table.features[at] for at in np.argsort(-evidence)[:most] if evidence[at] > 12]
