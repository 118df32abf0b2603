"""The little linear algebra that fitting needs.

BLAS is avoided: on matrices this small its call costs more than the work, and its results can
depend on its number of threads.
"""

import math

import numpy as np

from ..._core.arrays import Floats
from ..._core.compiling import inner, inner_sum


@inner_sum
def dot(a: Floats, b: Floats) -> float:
    """The inner product."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner_sum
def add_gram(lines: Floats, count: int, length: int, gram: Floats) -> None:
    """Add the inner products of the first `count` lines to the lower triangle of `gram`.

    Lines go in tiles of two by four, so both arrays must be padded to a multiple of four.
    """
    for i in range(0, count, 2):
        p, q = lines[i], lines[i + 1]
        for j in range(0, i + 2, 4):
            a, b, c, d = lines[j], lines[j + 1], lines[j + 2], lines[j + 3]
            pa = pb = pc = pd = qa = qb = qc = qd = 0.0
            for k in range(length):
                pa, pb, pc, pd = (
                    pa + p[k] * a[k],
                    pb + p[k] * b[k],
                    pc + p[k] * c[k],
                    pd + p[k] * d[k],
                )
                qa, qb, qc, qd = (
                    qa + q[k] * a[k],
                    qb + q[k] * b[k],
                    qc + q[k] * c[k],
                    qd + q[k] * d[k],
                )
            upper, lower = (pa, pb, pc, pd), (qa, qb, qc, qd)
            for offset in range(4):
                gram[i, j + offset] += upper[offset]
                gram[i + 1, j + offset] += lower[offset]


@inner
def solve(gram: Floats, right: Floats, ridge: float) -> Floats:
    """Solve `(gram + ridge diag(gram)) x = right` from the lower triangle, by Cholesky.

    An unknown that earlier ones already explain gets zero.
    """
    size = len(right)
    factor, x = np.zeros((size, size)), np.zeros(size)
    for i in range(size):
        pivot, rest = gram[i, i] * (1 + ridge), right[i]
        for j in range(i):
            if factor[j, j] > 0:
                entry = gram[i, j]
                for k in range(j):
                    entry -= factor[i, k] * factor[j, k]
                factor[i, j] = entry / factor[j, j]
                pivot -= factor[i, j] * factor[i, j]
                rest -= factor[i, j] * x[j]
        if pivot > 1e-10 * gram[i, i]:
            factor[i, i] = math.sqrt(pivot)
            x[i] = rest / factor[i, i]
    for i in range(size - 1, -1, -1):
        if factor[i, i] > 0:
            for j in range(i + 1, size):
                x[i] -= factor[j, i] * x[j]
            x[i] /= factor[i, i]
    return x
