"""Linear least squares."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats

EXACT = 1e-24  # a share of the sum of squares that rounding explains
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
    left, singular, right = np.linalg.svd(columns / sizes, full_matrices=False)
    kept = singular > _COLLINEAR * singular.max(initial=0)
    left, singular, right = left[:, kept], singular[kept], right[kept] / sizes
    damped = singular**2 + ridge
    # Sums over cases are `einsum`'s, because BLAS's can depend on its number of threads.
    weights = (np.einsum("ij,i->j", left, aims) * singular / damped) @ right
    residuals = target - np.einsum("ij,j->i", design, weights)
    squares = max(np.square(residuals * roots).sum(), EXACT * np.square(aims).sum())
    noise = squares / max(1, np.count_nonzero(roots) - len(singular))
    errors = np.sqrt(noise) * np.sqrt((1 / damped) @ right**2)
    return Regression(weights, residuals, weights / np.where(errors > 0, errors, np.inf))
