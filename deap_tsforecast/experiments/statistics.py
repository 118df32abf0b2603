"""Intervals and rank tests for the errors of repeated runs. An infinite error ranks last."""

import math

import numpy as np

from .._core.arrays import Floats


def describe_sample(values: Floats, confidence: float) -> dict[str, float]:
    """The mean with Student's interval, and the median with a distribution-free one."""
    from scipy import stats

    ordered, count, tail = np.sort(values), len(values), (1 - confidence) / 2
    mean = sd = reach = median = low = high = math.nan
    with np.errstate(all="ignore"):
        if count:
            mean, median = float(ordered.mean()), float(np.median(ordered))
        if count > 1:
            sd = float(ordered.std(ddof=1))
            reach = stats.t.isf(tail, count - 1) * sd / math.sqrt(count)
    # The number of values below the true median is binomial. Few runs give no interval at all.
    if rank := int((stats.binom.cdf(np.arange(count), count, 0.5) <= tail).sum()):
        low, high = ordered[rank - 1], ordered[-rank]
    return {
        "mean": mean, "sd": sd, "mean_low": mean - reach, "mean_high": mean + reach,
        "median": median, "median_low": low, "median_high": high,
    }  # fmt: skip


def rank_test(first: Floats, second: Floats) -> tuple[float, float]:
    """The chance that a value of `first` is the lower one, and Mann-Whitney's two-sided p."""
    from scipy import stats

    if not (len(first) and len(second)):
        return math.nan, math.nan
    test = stats.mannwhitneyu(first, second)
    all_tied = len(np.unique(np.append(first, second))) == 1
    return 1 - test.statistic / (len(first) * len(second)), 1.0 if all_tied else test.pvalue


def holm(pvalues: Floats) -> Floats:
    """Holm's correction for making several tests."""
    order = np.argsort(pvalues)[: np.isfinite(pvalues).sum()]
    corrected = np.full(len(pvalues), math.nan)
    corrected[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
