"""Which inputs matter."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from .._core import checks
from ..forecasting.forecaster import Forecaster
from ..models.average import ModelAverage
from . import style
from .text import PLAIN, printable

_MEANINGS = {
    "importance": "share of the forecast's movement",
    "inclusion": "weight of the models that read it",
}


def lag_importance(source: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw a bar for each input.

    :param source: A `Forecaster`, for its importance; a `ModelAverage`, for its inclusion; or
        numbers by name.
    :param top: The most bars to draw.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    if isinstance(source, Forecaster):
        source = source.importance()
    elif isinstance(source, ModelAverage):
        source = source.inclusion()
    elif not isinstance(source, pd.Series | Mapping):
        raise TypeError("expected a Forecaster, a ModelAverage, or a Series of numbers by name")
    shares = pd.Series(source, dtype=float).sort_values(ascending=False, kind="stable")
    shares = shares.head(checks.whole("top", top))
    ax = style.axes(ax, (6, 1.2 + 0.28 * max(3, len(shares))))
    bars = ax.barh(range(len(shares)), shares.to_numpy(), 0.7, color=style.BLUE)
    ax.bar_label(bars, fmt="%.2f", padding=3, fontsize="small")
    ax.set_yticks(range(len(shares)), [printable(name, 32) for name in shares.index], **PLAIN)
    ax.set_ylim(max(1, len(shares)) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.margins(x=0.1)
    ax.set_xlabel(_MEANINGS.get(str(shares.name), ""))
    if shares.empty:
        ax.text(0.5, 0.5, "no input is read", ha="center", transform=ax.transAxes)
    return ax
