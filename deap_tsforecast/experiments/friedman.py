"""Ranking variants across series: Friedman's test, and Nemenyi's for each pair."""

import itertools
import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from ..models.html_tables import frame_html
from ..series.interchange import pandas_frame

MAX_VARIANTS = 100


class FriedmanTest:
    """Whether some variants rank better than others across series (Demšar 2006).

    The variants are ranked on each series, from 1 for the best, and ties share their mean rank.
    `statistic` is Friedman's chi-squared with the correction for ties, and `p` its p-value.
    `ranks` has the shape of `scores`, and `mean_ranks` lists the best first.

    :param scores: A frame with a row for each series and a column for each variant.
    :param alpha: The chance of finding a difference where there is none.
    :param maximise: Whether a higher score is the better one.

    >>> import pandas as pd
    >>> import deap_tsforecast as tsf
    >>> test = tsf.FriedmanTest(pd.DataFrame({"a": [1, 2] * 4, "b": [2, 1] * 4, "c": [3] * 8}))
    >>> round(test.p, 4), test.groups
    (0.0025, [['a', 'b'], ['c']])
    """

    def __init__(self, scores: Any, alpha: float = 0.05, maximise: bool = False) -> None:
        from scipy import stats

        self.scores = _checked(pd.DataFrame(pandas_frame(scores)))
        self.alpha = checks.number("alpha", alpha, 0.0001, 0.5)
        self.ranks = self.scores.rank(axis=1, ascending=not maximise)
        self.mean_ranks = self.ranks.mean().sort_values(kind="stable").rename("mean rank")
        series, variants = self.ranks.shape
        centred = self.ranks.to_numpy() - (variants + 1) / 2
        between, total = np.square(centred.sum(axis=0)).sum(), np.square(centred).sum()
        self.statistic = float((variants - 1) * between / total) if total else 0.0
        self.p = float(stats.chi2.sf(self.statistic, variants - 1))
        # Without differences, the range of the mean ranks over this is a studentized range.
        self._deviation = math.sqrt(variants * (variants + 1) / (12 * series))
        self._range = stats.studentized_range(variants, math.inf)

    @cached_property
    def critical_difference(self) -> float:
        """How far apart two mean ranks must be for Nemenyi's test to tell them apart."""
        return float(self._range.isf(self.alpha)) * self._deviation

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """For each pair, the better first: the `difference` in mean rank, and Nemenyi's `p`."""
        rows = [
            (variant, other, self.mean_ranks[other] - self.mean_ranks[variant])
            for variant, other in itertools.combinations(self.mean_ranks.index, 2)
        ]
        frame = pd.DataFrame(rows, columns=["variant", "other", "difference"])
        frame["p"] = self._range.sf(frame["difference"] / self._deviation)
        return frame.set_index(["variant", "other"])

    @cached_property
    def groups(self) -> list[list[Any]]:
        """The longest runs of variants that cannot be told apart; one, if `p` is above `alpha`."""
        names, ranks = self.mean_ranks.index.tolist(), self.mean_ranks.to_numpy()
        if self.p > self.alpha:
            return [names]
        stops, starts = np.unique(
            np.searchsorted(ranks, ranks + self.critical_difference), return_index=True
        )
        return [names[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def frame(self) -> pd.DataFrame:
        """Each variant's `mean rank`, and the variants that it is shown to be `better than`."""
        names = self.mean_ranks.index.tolist()
        beaten = []
        for name in names:
            last_group = next(own for own in reversed(self.groups) if name in own)
            beaten.append(", ".join(map(str, names[names.index(last_group[-1]) + 1 :])))
        return self.mean_ranks.to_frame().assign(**{"better than": beaten})

    def _verdict(self) -> list[str]:
        lines = [
            f"Friedman's test on {len(self.ranks):,} series: chi-squared {self.statistic:.3g}, "
            f"p = {self.p:.2g}."
        ]
        if self.p > self.alpha:
            return [*lines, f"No difference is shown at the {self.alpha:g} level."]
        distance = f"{self.critical_difference:.3g}"
        return [*lines, f"Nemenyi's critical difference at the {self.alpha:g} level is {distance}."]

    def __repr__(self) -> str:
        table = self.frame().to_string(float_format="{:.2f}".format, index_names=False)
        return "\n".join([*map(str.rstrip, table.splitlines()), *self._verdict()])

    def _repr_html_(self) -> str:
        return frame_html(self.frame(), notes=self._verdict())


def _checked(scores: pd.DataFrame) -> pd.DataFrame:
    series, variants = scores.shape
    if series < 2 or not 2 <= variants <= MAX_VARIANTS:
        raise ValueError(
            f"Friedman's test needs at least 2 series and from 2 to {MAX_VARIANTS} variants, not "
            f"{series} and {variants}; on one series, use Results.compare"
        )
    if scores.columns.has_duplicates:
        raise ValueError(f"two variants have the same name: {list(scores)}")
    for variant, column in scores.items():
        if not pd.api.types.is_numeric_dtype(column):
            raise ValueError(f"the scores of {variant!r} must be numbers, not {column.dtype}")
        if column.isna().any():
            raise ValueError(
                f"variant {variant!r} has no score on series {column.isna().idxmax()!r}; "
                "every variant must be ranked on every series"
            )
    return scores.astype(float)
