"""How forecasts compare with the naive one, and whether the difference is more than luck."""

import math
from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.observed import Observed


def diebold_mariano(losses: Floats, other_losses: Floats, overlap: int = 1) -> tuple[float, float]:
    """Test whether two forecasts differ in accuracy by more than chance.

    This is Diebold & Mariano's test (1995), with Harvey, Leybourne & Newbold's correction (1997).

    :param losses: One method's loss on each case, in time order.
    :param other_losses: The other's. Pairs with a missing loss are left out.
    :param overlap: How many successive losses share a shock, as forecasts of h steps do.
    :returns: The statistic, which is negative if `losses` are lower, and the two-sided p-value.
        Both are NaN when there are too few losses, or their difference never varies.

    >>> import deap_tsforecast as tsf
    >>> statistic, p_value = tsf.diebold_mariano([1, 2, 1, 2, 1, 2], [3, 3, 4, 4, 3, 5])
    >>> statistic < 0, p_value < 0.01
    (True, True)
    """
    from scipy.special import stdtr

    own, other = (checks.numeric_series("losses", each) for each in (losses, other_losses))
    if len(own) != len(other):
        raise ValueError(f"the losses must be in pairs, but number {len(own)} and {len(other)}")
    checks.whole("overlap", overlap)
    gaps = (own - other)[~np.isnan(own - other)]
    count = len(gaps)
    if count <= overlap or not np.ptp(gaps):
        return math.nan, math.nan
    gaps = gaps / np.abs(gaps).max()
    centred = gaps - gaps.mean()
    covariances = np.array([centred[k:] @ centred[: count - k] / count for k in range(overlap)])
    variance = covariances[0] + 2 * covariances[1:].sum()
    if variance <= 0:  # Bartlett's weights keep it positive
        variance = covariances[0] + 2 * covariances[1:] @ (1 - np.arange(1, overlap) / overlap)
    correction = (count + 1 - 2 * overlap + overlap * (overlap - 1) / count) / count
    statistic = float(gaps.mean() * math.sqrt(correction * count / variance))
    return statistic, float(2 * stdtr(count - 1, -abs(statistic)))


@dataclass(frozen=True)
class Skill:
    """Mean absolute errors on held-out origins, as shares of the naive forecast's."""

    origins: int
    steps: int
    one_step: float
    all_steps: float
    p_value: float

    @classmethod
    def of(cls, observed: Observed, origins: Ints, forecasts: Floats) -> "Skill":
        """From forecasts with one row an origin."""
        actual = observed.actual(origins, forecasts.shape[1])
        own, naive = np.abs(forecasts - actual), np.abs(observed.filled[origins, None] - actual)
        seen = np.isfinite(own)
        first = seen[:, 0]
        with np.errstate(all="ignore"):
            ratios = [
                own[first, 0].sum() / naive[first, 0].sum(),
                own[seen].sum() / naive[seen].sum(),
            ]
        p_value = diebold_mariano(own[first, 0], naive[first, 0])[1]
        steps = int(seen.any(axis=0).sum())
        return cls(int(first.sum()), steps, float(ratios[0]), float(ratios[1]), p_value)

    def __str__(self) -> str:
        if not self.origins or math.isnan(self.one_step):
            return "Skill: the series is too short or too flat to show that this beats naive."
        measured = (
            f"Skill on {self.origins} held-out origins: mean absolute error is {self.one_step:.3g} "
            f"of naive's one step ahead, and {self.all_steps:.3g} over {self.steps} steps."
        )
        if self.one_step >= 1:
            scope = " one step ahead" if self.all_steps < 1 else ""
            return f"{measured}\nThis does not beat the naive forecast{scope}."
        if self.one_step < 1e-6:  # errors that never vary give no p-value
            return f"{measured}\nThis beats the naive forecast: it is exact one step ahead."
        if not self.p_value < 0.05:
            return f"{measured}\nThis does not beat the naive forecast by more than chance could."
        verdict = f"This beats the naive forecast one step ahead (p = {self.p_value:.2g})"
        further = f", but does not beat it over {self.steps} steps" if self.all_steps >= 1 else ""
        return f"{measured}\n{verdict}{further}."
