"""Forecasts beside the series."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes

from .._core import checks
from ..forecasting.backtest import BASELINES, Backtest
from ..series.coercion import as_series
from ..series.interchange import pandas_y, timed_frame
from . import style
from .text import PLAIN, printable


def one_series(frame: pd.DataFrame, unique_id: Hashable) -> pd.DataFrame:
    """The rows of one series, by time."""
    if "unique_id" in frame:
        if unique_id is not None:
            frame = frame[frame["unique_id"].isin([unique_id])]
        if frame["unique_id"].nunique() != 1:
            raise ValueError(f"unique_id must name one of the frame's series, not {unique_id!r}")
    return frame.set_index("ds") if "ds" in frame else frame


def _x(times: pd.Index) -> Any:
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    return (times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times).to_numpy()


def _history(y: Any, unique_id: Hashable, ax: Axes) -> pd.Series:
    if isinstance(frame := timed_frame("y", y), pd.DataFrame) and "y" in frame:
        y = one_series(frame, unique_id)["y"]
    elif isinstance(frame, pd.DataFrame) and frame.shape[1] == 1:
        y = frame.iloc[:, 0]
    if getattr(y, "name", None) is not None:
        ax.set_ylabel(printable(y.name, 50), **PLAIN)
    return as_series(pandas_y(y))


def _draw_observed(ax: Axes, y: pd.Series, times: pd.Index, last: int) -> None:
    """The values among `times`, and the `last` before them."""
    own, shown = _x(y.index), _x(times)
    if own.dtype.kind != shown.dtype.kind:
        raise ValueError("y must have the forecasts' kind of index: dates, or else integers")
    start = max(0, int(np.searchsorted(own, shown.min())) - checks.whole("last", last, 0))
    part = slice(start, int(np.searchsorted(own, shown.max(), "right")))
    values = y.to_numpy()[part]
    seen = np.pad(np.isfinite(values), 1)
    ax.plot(
        own[part], values, color=style.INK, linewidth=1.1, label="observed",
        marker=".", markersize=4, markevery=seen[1:-1] & ~seen[:-2] & ~seen[2:],
    )  # fmt: skip


def _draw_forecast(ax: Axes, rows: pd.DataFrame, labelled: bool = True) -> None:
    x, hidden = _x(rows.index), "" if labelled else "_"
    levels = sorted((name[3:] for name in rows if str(name).startswith("lo-")), key=float)
    marker = "o" if len(rows) == 1 else None
    ax.plot(
        x, rows["forecast"].to_numpy(), color=style.BLUE, linewidth=1.8, marker=marker,
        markersize=4, label=hidden + "forecast",
    )  # fmt: skip
    for at, level in enumerate(levels):
        ends = rows[f"lo-{level}"].to_numpy(), rows[f"hi-{level}"].to_numpy()
        look: dict[str, Any] = {
            "color": style.BLUE,
            "alpha": 0.28 - 0.14 * at / max(1, len(levels) - 1),
            "label": f"{hidden}{level}% interval",
        }
        if len(rows) == 1:  # a band would have no width
            ax.vlines(x, *ends, linewidth=7, **look)
        else:
            ax.fill_between(x, *ends, linewidth=0, **look)


def _finish(ax: Axes, times: pd.Index) -> Axes:
    if _x(times).dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=9)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        style.whole_ticks(ax)
    ax.margins(x=0.015)
    return style.finish(ax, columns=2)


def fan_chart(
    forecast: Any,
    y: Any = None,
    *,
    last: int | None = None,
    unique_id: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a forecast, with a band for each interval.

    :param forecast: What `predict` returned.
    :param y: The series. Any of its values that lie within the forecast are drawn too.
    :param last: How many of its earlier values to show.
    :param unique_id: The series to draw, if the frames are a panel's.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    forecast = timed_frame("forecast", forecast)
    if not isinstance(forecast, pd.DataFrame) or "forecast" not in forecast:
        raise TypeError("forecast must be the DataFrame that predict returns")
    rows, ax = one_series(forecast, unique_id), style.axes(ax)
    if y is not None:
        last = max(60, 5 * len(rows)) if last is None else last
        _draw_observed(ax, _history(y, unique_id, ax), rows.index, last)
    _draw_forecast(ax, rows)
    return _finish(ax, rows.index)


def backtest(
    result: Backtest,
    y: Any = None,
    *,
    baseline: str | None = "naive",
    last: int | None = None,
    unique_id: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each window's forecast and a baseline, over what happened.

    :param result: What `backtest` returned.
    :param y: The series, for the values before the first window.
    :param baseline: "naive", "seasonal_naive", "linear_ar" or None.
    :param last: How many of those earlier values to show.
    :param unique_id: The series to draw, if the frames are a panel's.
    :param ax: The axes to draw on; by default, those of a new figure.
    :returns: The axes.
    """
    if not isinstance(result, Backtest):
        raise TypeError("result must be the Backtest that backtest returns")
    checks.one_of("baseline", baseline, (*BASELINES, None))
    rows, ax = one_series(result.forecasts, unique_id), style.axes(ax)
    actual = rows["y"].groupby(level=0).first() if y is None else _history(y, unique_id, ax)
    last = max(24, rows.index.nunique() // 2) if last is None else last
    _draw_observed(ax, actual, rows.index, last)
    # One-step forecasts make one line together.
    windows = [own for _, own in rows.groupby("cutoff")] if rows["step"].max() > 1 else [rows]
    for at, window in enumerate(windows):
        _draw_forecast(ax, window, labelled=not at)
        if baseline:
            ax.plot(
                _x(window.index), window[baseline].to_numpy(), color=style.ORANGE, linewidth=1,
                linestyle="--", marker="_" if len(window) == 1 else None,
                label="_" * bool(at) + baseline.replace("_", " "),
            )  # fmt: skip
    return _finish(ax, rows.index)
