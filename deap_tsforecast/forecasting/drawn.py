"""Intervals from futures that are drawn from a mixture of networks."""

import math
from collections.abc import Sequence

import numpy as np

from .._core.arrays import Floats
from ..models.intervals import Intervals
from ..models.model import Model
from ..models.transform import Transformed

INTERVAL_PATHS = 2000
FEWEST_PATHS = 200  # are drawn, however few are wanted, so that their centre is known
DRAWN_STEPS = 1000
_INNER_TAIL, _OUTER_TAIL = 0.025, 0.005  # beyond the outer one lie too few futures to count


def has_trend(model: Model) -> bool:
    """Whether a model is of a series whose trend was taken out, so that its paths need centring."""
    return isinstance(model, Transformed) and (
        model.transform.trend != "none" or has_trend(model.model)
    )


def centred(paths: Floats, point: Floats, intervals: Intervals) -> Floats:
    """Futures, which lie along the last axis but one, moved so that their centre is the forecast.

    The members know the drift better than a transform does, and the gap would grow with the step.
    """
    if intervals.power == 1:
        return paths - paths.mean(axis=-2, keepdims=True) + point
    roots, root = (np.maximum(own, 0) ** intervals.power for own in (paths, point))
    moved = roots - roots.mean(axis=-2, keepdims=True) + root
    return np.maximum(moved, 0) ** (1 / intervals.power)


def _end(ordered: Floats, tail: float) -> Floats:
    """The value with a share `tail` of each column before it. Far out, the tail is exponential."""
    inner, outer, own = (
        ordered[int(share * len(ordered))] for share in (_INNER_TAIL, _OUTER_TAIL, tail)
    )
    if tail >= _OUTER_TAIL:
        return own
    return outer + (outer - inner) * math.log(_OUTER_TAIL / tail, _INNER_TAIL / _OUTER_TAIL)


def drawn_columns(
    point: Floats, paths: Floats, levels: Sequence[float], intervals: Intervals
) -> dict[str, Floats]:
    """`Intervals.columns`, from the quantiles of `paths`. An interval always holds the forecast.

    After the paths' last step, an end moves away from the forecast as those of `intervals` do.
    """
    ordered, drawn, columns = np.sort(paths, axis=0), paths.shape[1], {"forecast": point}
    widths = (intervals.bound(point, 0.8) - intervals.bound(point, -0.8))[drawn - 1 :]
    growth = widths[1:] / max(widths[0], 1e-300)
    for level in levels:
        for name, side, outer in (("lo", ordered, np.minimum), ("hi", ordered[::-1], np.maximum)):
            ends = outer(_end(side, (1 - level / 100) / 2), point[:drawn])
            later = point[drawn:] + (ends[-1] - point[drawn - 1]) * growth
            columns[f"{name}-{level:g}"] = np.append(ends, later)
    return columns
