"""The parts of a forecast, and the response to a driver."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter

from ..series.interchange import timed_frame
from . import style
from .forecasts import one_series
from .text import PLAIN, printable


def forecast_parts(
    parts: pd.DataFrame, *, unique_id: Hashable = None, ax: Axes | None = None
) -> Axes:
    """Draw a forecast, its level, and each other part as a band that is stacked on the level.

    :param parts: What `explain` gives.
    :param unique_id: The series to draw, if the parts are a panel's.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    if not isinstance(parts := timed_frame("parts", parts), pd.DataFrame) or "level" not in parts:
        raise TypeError('expected the DataFrame that explain gives, with its "level" column')
    parts = one_series(parts, unique_id).drop(columns="unique_id", errors="ignore")
    ax = style.axes(ax)
    times = parts.index.to_timestamp() if isinstance(parts.index, pd.PeriodIndex) else parts.index
    top = bottom = parts["level"].to_numpy()
    for at, (name, part) in enumerate(parts.drop(columns="level").items()):
        look: dict[str, Any] = {"color": style.colour(at), "alpha": 0.6, "linewidth": 0}
        above, below = top + part.clip(lower=0).to_numpy(), bottom + part.clip(upper=0).to_numpy()
        ax.fill_between(times, top, above, label=printable(name, 32), **look)
        ax.fill_between(times, below, bottom, **look)
        top, bottom = above, below
    ax.plot(times, parts["level"].to_numpy(), "--", color=style.GREY, label="level")
    ax.plot(times, parts.sum(axis=1).to_numpy(), color=style.INK, label="forecast")
    if isinstance(times, pd.DatetimeIndex):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), times.tz))
    style.keep_plain(style.finish(ax, 3).get_legend())  # type: ignore[arg-type]
    return ax


def response_curve(response: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Draw the effect of a driver against its value.

    :param response: What `response` gives.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    if not isinstance(response, pd.Series):
        raise TypeError("expected the Series that response gives")
    ax = style.axes(ax, (5, 3.5))
    if response.index.dtype.kind == "f" and len(response) > 2:
        ax.plot(response.index, response.to_numpy(), color=style.BLUE)
    else:
        labels = [
            printable(f"{own:g}" if isinstance(own, float) else own, 16) for own in response.index
        ]
        ax.bar(range(len(response)), response.to_numpy(), 0.6, color=style.BLUE)
        ax.set_xticks(range(len(response)), labels, rotation=45 * (len(labels) > 4), **PLAIN)
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    ax.set_xlabel(printable(response.index.name, 60), **PLAIN)
    ax.set_ylabel("effect on y")
    return ax
