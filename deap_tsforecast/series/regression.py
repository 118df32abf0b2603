"""Linear regression: least squares, least absolute error, and stepwise choice of inputs."""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats

EXACT = 1e-24  # a share of the sum of squares that rounding explains
_WELL_POSED = 1e-4  # a ridge that bounds the normal equations' condition
_COLLINEAR = 1e-14  # a singular value below this share of the largest is rounding


class Regression(NamedTuple):
    """A weight and its t statistic for each column of a design, and a residual for each case."""

    weights: Floats
    residuals: Floats
    t_statistics: Floats


def least_squares(
    design: Floats, target: Floats, case_weights: Floats | None = None, ridge: float = 0.0
) -> Regression:
    """Fit `target` as a weighted sum of the columns of `design`.

    The fit does not depend on the columns' units. Collinear columns share their weight, and a
    column of zeros gets none.

    :param design: Finite inputs, one row a case. For an intercept, include a column of ones.
    :param target: The finite value of each case.
    :param case_weights: What each squared residual counts for; 0 leaves a case out of the fit.
    :param ridge: The penalty on each squared weight, as a share of its column's sum of squares.
    :returns: The weights, the unweighted residuals of every case, and the t statistics.
    """
    roots = np.ones(len(target)) if case_weights is None else np.sqrt(case_weights)
    columns, aims = design * roots[:, None], target * roots
    sizes = np.sqrt(np.einsum("ij,ij->j", columns, columns))
    sizes[sizes == 0] = 1
    # Sums over cases are `einsum`'s, because BLAS's can depend on its number of threads.
    if ridge >= _WELL_POSED:  # the normal equations are then accurate, and many times faster
        lines = np.ascontiguousarray((columns / sizes).T)
        powers, vectors = np.linalg.eigh(np.einsum("ik,jk->ij", lines, lines))
        right, projections = vectors.T, vectors.T @ np.einsum("ik,k->i", lines, aims)
    else:
        left, singular, right = np.linalg.svd(columns / sizes, full_matrices=False)
        kept = singular > _COLLINEAR * singular.max(initial=0)
        powers, right = singular[kept] ** 2, right[kept]
        projections = np.einsum("ij,i->j", left[:, kept], aims) * singular[kept]
    damped, right = powers + ridge, right / sizes
    weights = (projections / damped) @ right
    residuals = target - np.einsum("ij,j->i", design, weights)
    squares = max(np.square(residuals * roots).sum(), EXACT * np.square(aims).sum())
    noise = squares / max(1, np.count_nonzero(roots) - len(powers))
    errors = np.sqrt(noise) * np.sqrt((1 / damped) @ right**2)
    return Regression(weights, residuals, weights / np.where(errors > 0, errors, np.inf))


def least_absolute(
    design: Floats, target: Floats, case_weights: Floats | float = 1.0, ridge: float = 0.0
) -> Floats:
    """The weights with about the least absolute error, by reweighted least squares.

    :param design: Finite inputs, one row a case.
    :param target: The finite value of each case.
    :param case_weights: What each absolute residual counts for.
    :param ridge: As in `least_squares`.
    :returns: A weight for each column of `design`.
    """
    residuals = target
    floor = 0.05 * np.median(np.abs(target)) + 1e-12 * np.abs(target).max() + 1e-300
    for _ in range(8):
        shares = case_weights * floor / np.maximum(np.abs(residuals), floor)
        weights, residuals, _ = least_squares(design, target, shares, ridge)
    return weights


def forward_selection(lines: Floats, target: Floats, cost: float, most: int) -> list[int]:
    """Choose inputs one at a time, each the one that most lowers the squared error.

    :param lines: The inputs, one line each.
    :param target: The value of each case.
    :param cost: What an input must gain, in twice the log-likelihood.
    :param most: The most inputs to choose.
    :returns: The positions of the chosen lines, in order, up to the best penalised fit.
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
        best = int(
            np.argmax(usable & (gains >= gains.max() * (1 - 1e-9)))
        )  # ties go to the earlier lag
        unit = lines[best] / math.sqrt(left[best])
        rest -= unit * (unit * rest).sum()
        lines -= np.einsum("ij,j->i", lines, unit)[:, None] * unit
        chosen.append(best)
        scores.append(len(rest) * math.log((rest**2).sum() + floor) + cost * len(chosen))
    return chosen[: np.argmin(scores)]
