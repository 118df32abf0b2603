"""How far a series usually moves, which is the yardstick of an anomaly."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from ..._core.arrays import Floats, Ints
from ...series.remainder import median
from ..recipe import Recipe

# For positions and a span, the size of change there beyond which a model foresaw most of it.
Ceiling = Callable[[Ints, int], Floats]


def usual_deviation(changes: Floats, span: int, recipe: Recipe) -> float:
    """The deviation of changes over `span` steps, less those that a few anomalies would cause.

    It is read from a high quantile, so that heavy tails count in full.
    """
    share = max(0.7, 1 - (2 / len(changes) + recipe.anomaly_share) * 2 * span)
    place = round(share * (len(changes) - 1))
    deviation = np.partition(np.abs(changes), place)[place] / NormalDist().inv_cdf((1 + share) / 2)
    luck = max(1, (math.sqrt(2 * math.log(len(changes))) + 1.2) / 5)  # a long series strays further
    return float(deviation) * luck * (1 + recipe.anomaly_caution * span / len(changes))


def least_noise(values: Floats) -> float:
    """The least noise to allow for: rounding or, if the series mostly stands still, its usual move.

    It keeps the rare sales of an item from being outliers.
    """
    changes = np.abs(np.diff(values))
    moves = np.sort(changes[changes > 0])[:-2]  # a lone spike makes the last two
    usual = moves[int(len(moves) * np.mean(changes == 0))] if moves.size else 0.0
    return max(usual / 2, 1e-9 * median(np.abs(values)), 1e-300)
