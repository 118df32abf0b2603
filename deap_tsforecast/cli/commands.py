"""The commands. Each checks its outputs, and only then imports the library."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from . import console, options
from .paths import check_outputs


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="deap_tsforecast")
def cli() -> None:
    """Evolve forecasting models that a person can read.

    \b
    deap-tsforecast forecast sales.csv --horizon 12 --plot sales.png
    """


def _prepare(horizon: int, levels: list[float]) -> None:
    """Refuse now what forecasting would refuse after the fit, and listen for the compiler."""
    from .._core import checks
    from ..models.intervals import checked_levels
    from ..series.timeline import MAX_HORIZON
    from . import compiling

    checks.whole("--horizon", horizon, 1, MAX_HORIZON)
    checked_levels(levels)
    click.get_current_context().with_resource(compiling.announced())


@cli.command()
@click.argument("file", type=options.INPUT)
@options.forecasting
@options.pick
@options.explain
@options.plot
@options.save
@options.quiet
@options.reading
@options.fitting
def forecast(
    file: Path,
    horizon: int,
    levels: list[float],
    output: Path | None,
    pick: int | None,
    explain: bool,
    plot: Path | None,
    save: Path | None,
    quiet: bool,
    **given: Any,
) -> None:
    """Fit a model to FILE and write its forecast as CSV.

    FILE is CSV or other text, xlsx or Parquet, and may be compressed. The summary goes to standard
    error.
    """
    check_outputs([file], output=output, plot=plot, save=save)
    _prepare(horizon, levels)
    from . import models, results

    model, data = models.unfitted(file, *options.split(given), not quiet and sys.stderr.isatty())
    data.require_future(model.settings.known_ahead, horizon)
    with models.working():
        model.fit(**data.arguments())
    models.pick(model, pick)
    if save:
        model.save(save)
    forecasts = models.predict(model, horizon, levels)
    parts = models.explain(model, horizon) if explain or models.has_effects(model) else None
    if not quiet:
        console.show(results.described(model, parts))
    results.write_forecast(model, forecasts, parts, explain, data.names, output, plot)


@cli.command()
@click.argument("file", type=options.INPUT)
@options.forecasting
@click.option(
    "--windows", type=options.COUNT, metavar="N", help="Forecasts to make; 5, or 1 for a panel."
)
@click.option("--step", type=options.COUNT, metavar="N", help="Steps between them; H by default.")
@click.option("--refit", is_flag=True, help="Fit again before each window.")
@options.plot
@options.quiet
@options.reading
@options.fitting
def backtest(
    file: Path,
    horizon: int,
    levels: list[float],
    output: Path | None,
    plot: Path | None,
    quiet: bool,
    **given: Any,
) -> None:
    """Forecast the end of FILE, beside simple baselines.

    Each forecast is a row of CSV. The scores go to standard error.
    """
    check_outputs([file], output=output, plot=plot)
    _prepare(horizon, levels)
    from . import models, results

    reading, settings = options.split(given)
    plan = {name: settings.pop(name) for name in ("windows", "step", "refit") if name in settings}
    model, data = models.unfitted(file, reading, settings, not quiet and sys.stderr.isatty())
    with models.working():
        result = model.backtest(**data.arguments(), h=horizon, level=levels, **plan)
    results.write_backtest(result, data, output, plot)
    if not quiet:
        console.show(str(result))


@cli.command()
@click.argument("saved", metavar="MODEL", type=options.INPUT)
@click.argument("file", type=options.INPUT, required=False)
@options.forecasting
@click.option("--future", type=options.INPUT, help="A file of only times and known-ahead drivers.")
@click.option("--other", is_flag=True, help="FILE is another history, in place of the model's own.")
@options.pick
@options.explain
@options.plot
@options.save
@options.reading
def predict(
    saved: Path,
    file: Path | None,
    horizon: int,
    levels: list[float],
    output: Path | None,
    future: Path | None,
    other: bool,
    pick: int | None,
    explain: bool,
    plot: Path | None,
    save: Path | None,
    **given: Any,
) -> None:
    """Forecast from a saved MODEL, after any newer data in FILE.

    The model is not evolved again.
    """
    if other and (save or not file):
        raise click.UsageError("--other needs a FILE, and cannot go with --save")
    check_outputs([saved, file, future], output=output, plot=plot, save=save)
    _prepare(horizon, levels)
    from . import models, results

    reading, model = options.split(given)[0], models.load(saved)
    models.pick(model, pick)
    names = models.update(model, file, reading, other).names if file else {}
    drivers = models.future_drivers(model, future, reading) if future else None
    forecasts = models.predict(model, horizon, levels, drivers)
    wanted = explain or (plot and models.has_effects(model))
    parts = models.explain(model, horizon, drivers) if wanted else None
    if save:
        model.save(save)
    results.write_forecast(model, forecasts, parts, explain, names, output, plot)


@cli.command()
@click.argument("saved", metavar="MODEL", type=options.INPUT)
@click.option(
    "--format",
    "form",
    type=click.Choice(["summary", "formula", "importance", "front", "text", "latex", "sympy"]),
    default="summary",
    help="The summary (default), the main formula, its inputs' importance, its alternatives, "
    "or the whole model.",
)
@click.option("--id", "unique_id", metavar="ID", help="One series of a panel.")
@options.plot
def show(saved: Path, form: str, unique_id: str | None, plot: Path | None) -> None:
    """Print a saved MODEL, or draw its formula or network."""
    check_outputs([saved], plot=plot)
    from . import compiling, models, results

    with compiling.announced():
        model = models.load(saved)
        if form in ("summary", "formula", "importance") and unique_id is None:
            text = results.as_text(getattr(model, form)())
        else:
            text = results.spelled(models.one_series(model, unique_id), form)
        if plot:
            results.draw_model(models.one_series(model, unique_id), plot)
    console.show(text, err=False)


@cli.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "-n",
    "--workers",
    type=options.COUNT,
    default=lambda: os.cpu_count() or 1,
    metavar="N",
    help="Workers, counting the script itself; one a core by default.",
)
@click.argument("script", type=options.INPUT)
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def run(workers: int, script: Path, args: tuple[str, ...]) -> int:
    """Run SCRIPT under SCOOP on this machine.

    SCOOP listens on loopback only. The exit code is the script's.
    """
    from ..parallel import launch

    return launch(script, args, workers)
