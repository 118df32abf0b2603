"""Results as CSV, text and pictures."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

from .. import plots
from ..forecasting import explaining, report
from ..forecasting.backtest import Backtest
from ..forecasting.fitted import Fitted
from ..network.model import NetworkModel
from ..plots.text import PLAIN, printable
from . import console, sparklines
from .dataset import Dataset
from .models import AnyForecaster
from .paths import write_output

MAX_CHARTS, MAX_CURVES = 12, 4
_DPI = 130


def _cell(value: Any) -> str:
    """Text that no spreadsheet will run as a formula."""
    text = printable(value)
    return "'" + text if re.match(r"\s*(?![+-]\d+(\.\d+)?$)[=+\-@]", text) else text


def _write_csv(frame: pd.DataFrame, names: dict[str, str], path: Path | None) -> None:
    if "unique_id" in frame:
        frame = frame.assign(unique_id=frame["unique_id"].map(_cell))
    header = [names.get(own, own) if own != "y" else own for own in frame]
    header = [*map(_cell, header if len(set(header)) == len(header) else frame)]
    # Some spreadsheets split at semicolons, so what follows one could start a cell.
    texts = [*header, *(frame["unique_id"].unique() if "unique_id" in frame else ())]
    quoting = csv.QUOTE_NONNUMERIC if any(";" in text for text in texts) else csv.QUOTE_MINIMAL
    data = frame.to_csv(index=False, header=header, lineterminator="\n", quoting=quoting).encode()
    if path:
        write_output(path, data)
    else:
        click.echo(data, nl=False)


def _write_picture(figure: Any, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=_DPI)
    write_output(path, picture.getvalue())


def _draw_each(
    frame: pd.DataFrame, draw: Callable[[Any, pd.DataFrame, Any], Any], label: str, path: Path
) -> None:
    """One chart for each series of `frame`: `draw(id, rows, axes)`."""
    from matplotlib.figure import Figure  # pyplot would look for a display

    parts: Sequence[tuple[Any, pd.DataFrame]] = [(None, frame)]
    if "unique_id" in frame:
        ids = frame["unique_id"].unique()
        if len(ids) > MAX_CHARTS:
            console.report("note", f"the plot shows the first {MAX_CHARTS} of {len(ids):,} series")
        parts = [(key, frame[frame["unique_id"] == key]) for key in ids[:MAX_CHARTS]]
    columns = min(2, len(parts))
    lines = math.ceil(len(parts) / columns)
    figure = Figure((4 + 4 * columns, 1.5 + 2.5 * lines), layout="constrained")
    for at, (key, rows) in enumerate(parts):
        ax = draw(key, rows, figure.add_subplot(lines, columns, at + 1))
        ax.set_ylabel(printable(label, 50), **PLAIN)
        if key is not None:
            ax.set_title(printable(key, 50), **PLAIN)
        if at:
            ax.get_legend().remove()
    _write_picture(figure, path)


def _draw_explained(
    fitted: Fitted, forecasts: pd.DataFrame, parts: pd.DataFrame, label: str, path: Path
) -> None:
    """One series' fan chart, the parts below it, and then its drivers' response curves."""
    from matplotlib.figure import Figure

    drivers = explaining.drivers_used(fitted)[:MAX_CURVES]
    figure = Figure((9, 7 + 2.5 * bool(drivers)), layout="constrained")
    grid = figure.add_gridspec(2 + bool(drivers), max(2, len(drivers)))
    for ax in (
        plots.fan_chart(forecasts, fitted.observed.series(), ax=figure.add_subplot(grid[0, :])),
        plots.forecast_parts(parts.set_index("ds"), ax=figure.add_subplot(grid[1, :])),
    ):
        ax.set_ylabel(printable(label, 50), **PLAIN)
    for at, name in enumerate(drivers):
        plots.response_curve(explaining.response(fitted, name), ax=figure.add_subplot(grid[2, at]))
    _write_picture(figure, path)


def described(model: AnyForecaster, parts: pd.DataFrame | None) -> str:
    """The summary, and one series' parts if there are any."""
    if parts is None or "unique_id" in parts:
        return model.summary()
    return f"{model.summary()}\n{sparklines.drawn(parts.drop(columns='ds'))}"


def write_forecast(
    model: AnyForecaster,
    forecasts: pd.DataFrame,
    parts: pd.DataFrame | None,
    explain: bool,
    names: dict[str, str],
    output: Path | None,
    plot: Path | None,
) -> None:
    """Write any picture, then the CSV, whose reader may leave early."""

    def draw(key: Any, rows: pd.DataFrame, ax: Any) -> Any:
        if parts is None:
            return plots.fan_chart(rows, model.series_[key].observed.series(), ax=ax)
        return plots.forecast_parts(parts, unique_id=key, ax=ax)

    if plot and parts is not None and "unique_id" not in parts:
        _draw_explained(model.series_[None], forecasts, parts, names.get("y", ""), plot)
    elif plot:
        _draw_each(forecasts, draw, names.get("y", ""), plot)
    if explain and parts is not None:
        keys = [own for own in ("unique_id", "ds") if own in parts]
        forecasts = forecasts.merge(parts, on=keys, suffixes=("", " (part)"))
    _write_csv(forecasts, names, output)


def write_backtest(result: Backtest, data: Dataset, output: Path | None, plot: Path | None) -> None:
    """Write any charts, then the CSV."""

    def draw(key: Any, rows: pd.DataFrame, ax: Any) -> Any:
        return plots.backtest(result, data.frame, unique_id=key, ax=ax)

    if plot:
        _draw_each(result.forecasts, draw, data.names["y"], plot)
    _write_csv(result.forecasts, data.names, output)


def as_text(result: str | pd.Series) -> str:
    """Text as it is, or a line for each share."""
    if isinstance(result, str):
        return result
    return "\n".join(f"{share:.3f}  {label}" for label, share in result.items())


def spelled(fitted: Fitted, form: str) -> str:
    """A series' summary, main formula or front, or its whole one-step model in one notation."""
    if form == "summary":
        return report.summary(fitted)
    if form == "formula":
        return report.main_formula(fitted)
    if form == "importance":
        return as_text(explaining.importance(fitted))
    if form == "front":
        lines = [
            f"{row:3}  {kind:25}  {size:4}  {error:14.4g}  {' '.join(text.splitlines())}"
            for row, kind, size, error, text in report.front(fitted).itertuples()
        ]
        return "\n".join([f"row  {'kind':25}  size  held-out error  formula", *lines])
    return str(getattr(report.exported(fitted), f"to_{form}")())


def draw_model(fitted: Fitted, path: Path) -> None:
    """Draw the heaviest network, or else the heaviest formula."""
    import matplotlib

    matplotlib.use("agg")  # the diagrams size their own figures through pyplot
    has_network = any(isinstance(own.model, NetworkModel) for own in fitted.model.members())
    ax: Any = (plots.network_graph if has_network else plots.formula_tree)(fitted.current_model)
    _write_picture(ax.figure, path)
