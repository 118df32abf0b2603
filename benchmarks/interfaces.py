"""Wall time of each feature through each interface, at 100, 10,000 and 1,000,000 rows.

The series is an hourly cycle plus a threshold autoregression, which no default was tuned on.
Library calls are timed after warm-up; commands are timed whole, with numba's cache warm.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ONE_THREAD, isolated, serve


def series(rows):
    values = [0.0, 0.0]
    for shock in np.random.default_rng(7).normal(0, 0.4, rows - 2).tolist():
        values.append((0.8 if values[-1] > 0 else -0.4) * values[-1] - 0.3 * values[-2] + shock)
    cycle = 20 + 3 * np.sin(np.arange(rows) * np.pi / 12)
    return pd.Series(
        cycle + values, pd.date_range("1905", periods=rows, freq="h", name="time"), name="y"
    )


def with_drivers(y):
    """The series with the effects of a number and of a text. Its last day is still to come."""
    generator = np.random.default_rng(7)
    heat, sky = generator.uniform(5, 35, len(y)), generator.choice(["rain", "sun"], len(y))
    y = y + 0.2 * np.maximum(heat - 20, 0) - (sky == "rain")
    return pd.DataFrame({"y": y[:-24], "heat": heat, "sky": sky}, y.index)


def seconds(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def command(*arguments, **environment):
    run = [sys.executable, *map(str, arguments)]
    environment = os.environ | ONE_THREAD | environment
    return seconds(subprocess.run, run, env=environment, capture_output=True, check=True)


def cli(*arguments, **environment):
    return command("-m", "deap_tsforecast", *arguments, **environment)


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def forecaster_times(y, folder):
    import deap_tsforecast as tsf

    f, saved = tsf.Forecaster(), folder / "model.json"
    yield "Forecaster: fit", seconds(f.fit, y)
    yield "Forecaster: peak MB after fit", peak_mb()
    yield "Forecaster: predict(24) with intervals", seconds(f.predict, 24, [80, 95])
    yield "Forecaster: 1,000 sample paths", seconds(f.sample_paths, 24)
    yield "Forecaster: explain(24)", seconds(f.explain, 24)
    yield "Forecaster: one_step", seconds(f.one_step, y)
    yield "Forecaster: update", seconds(f.update, [20.0])
    yield "Forecaster: summary", seconds(f.summary)
    yield "Forecaster: to_latex", seconds(f.to_latex)
    yield "Forecaster: save", seconds(f.save, saved)
    yield "Forecaster: load", seconds(tsf.Forecaster.load, saved)
    yield "Forecaster: backtest, 5 windows", seconds(f.backtest, y, 6)
    yield "Forecaster: fit, horizon 100", seconds(tsf.Forecaster(horizon=100).fit, y.to_numpy())
    yield "Forecaster: fit, one formula", seconds(tsf.Forecaster(average=False).fit, y)
    networks = tsf.Forecaster(family="network")
    yield "Forecaster: fit, networks", seconds(networks.fit, y)
    yield "Forecaster: predict(24), networks", seconds(networks.predict, 24, [80, 95])


def calendar_times(y):
    import deap_tsforecast as tsf

    f, frame = tsf.Forecaster(known_ahead=["heat", "sky"], holidays="US"), with_drivers(y)
    yield "Calendar: fit", seconds(f.fit, frame["y"][:-24], frame[["heat", "sky"]])
    yield "Calendar: predict(24) with intervals", seconds(f.predict, 24, [80, 95])
    yield "Calendar: 1,000 sample paths", seconds(f.sample_paths, 24)
    yield "Calendar: explain(24)", seconds(f.explain, 24)
    yield "Calendar: response", seconds(f.response, "heat")
    yield "Calendar: one_step", seconds(f.one_step, frame["y"], frame[["heat", "sky"]])
    yield "Calendar: summary", seconds(f.summary)
    yield "Calendar: update", seconds(f.update, [20.0])


def toolbox_times(y):
    import deap_tsforecast as tsf

    yield "Toolbox: LagTable, 10 lags", seconds(tsf.LagTable, y, 10)
    table = tsf.LagTable(y, 10)
    lexicase = tsf.formula_toolbox(table, preset="koza")
    lexicase.register("select", tsf.selEpsilonLexicase)
    fronts = tsf.formula_toolbox(table, preset="koza", objectives=["error", "size"])
    fronts.register("select", tsf.selNSGA2)
    for name, toolbox in {
        "Koza's formulas": tsf.formula_toolbox(table, preset="koza"),
        "the same by lexicase": lexicase,
        "the same by NSGA-II": fronts,
        "default formulas": tsf.formula_toolbox(table),
        "the same on 10 steps": tsf.formula_toolbox(table, steps=10),
        "weighted terms and constants": tsf.forecasting_toolbox(table),
        "networks by CRPS": tsf.network_toolbox(table, metric="crps"),
        "networks": tsf.network_toolbox(table),
    }.items():
        random.seed(0)
        hall, population = tsf.LagHallOfFame(10), toolbox.population(n=100)
        took = seconds(tsf.eaElitist, population, toolbox, 0.9, 0.1, 10, halloffame=hall)
        yield f"Toolbox: 100 x 10, {name}", took
    yield "Toolbox: ModelAverage of 10", seconds(tsf.ModelAverage.from_halloffame, hall, toolbox)


def library(rows):
    import deap_tsforecast as tsf

    with tempfile.TemporaryDirectory() as name:
        for count in (600, rows):
            y, file = series(count), Path(name, "series.csv")
            times = dict(forecaster_times(y, Path(name))) | dict(calendar_times(y))
            times |= toolbox_times(y)
            y.to_csv(file)
            times["read_series"] = seconds(tsf.read_series, file)
        return times


def commands(rows):
    with tempfile.TemporaryDirectory() as name:
        file, model = Path(name, "series.csv"), Path(name, "model.json")
        series(rows).to_csv(file)
        with_drivers(series(rows)).to_csv(driven := Path(name, "driven.csv"))
        calendar = ("--known-ahead", "heat", "--known-ahead", "sky", "--holidays", "US", "--plot")
        return {
            "Command: forecast --save": cli("forecast", file, "--horizon", 24, "--save", model),
            "Command: forecast a calendar, with its picture": cli(
                "forecast", driven, "--horizon", 24, *calendar, Path(name, "parts.png")
            ),
            "Command: predict": cli("predict", model, "--horizon", 24),
            "Command: show": cli("show", model),
            "Command: backtest": cli("backtest", file, "--horizon", 6),
        }


def start_up():
    import deap_tsforecast as tsf

    with tempfile.TemporaryDirectory() as name:
        file = Path(name, "airline.csv")
        tsf.datasets.airline().to_csv(file)
        forecast = ("forecast", file, "--horizon", 12)
        first = cli(*forecast, NUMBA_CACHE_DIR=name)
        for label, timed in {
            "import": lambda: command("-c", "import deap_tsforecast"),
            "import, with Forecaster": lambda: command(
                "-c", "from deap_tsforecast import Forecaster"
            ),
            "--help": lambda: cli("--help"),
            "144 months": lambda: cli(*forecast, NUMBA_CACHE_DIR=name),
        }.items():
            print(f"{label}: {np.median([timed() for _ in range(5)]):.2f} s")
        print(f"144 months, first run: {first:.1f} s")


def panel(count):
    import deap_tsforecast as tsf

    for size in (60, count):
        generator = np.random.default_rng(0)
        season = generator.uniform(0, 0.3, (size, 1)) * np.sin(np.arange(200) * np.pi / 6)
        values = np.exp(4 + generator.normal(0.002, 0.03, (size, 200)).cumsum(axis=1) + season)
        months = np.tile(pd.date_range("2000", periods=200, freq="MS"), size)
        frame = pd.DataFrame(
            {"unique_id": np.arange(size).repeat(200), "ds": months, "y": values.ravel()}
        )
        model = tsf.PanelForecaster()
        times = seconds(model.fit, frame), seconds(model.predict, 12, [80, 95])
    return *times, peak_mb()


if __name__ == "__main__":
    serve(lambda name, size: {"library": library, "panel": panel}[name](size))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start-up", "rows", "panel"])
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10_000, 1_000_000])
    parser.add_argument("--series", type=int, nargs="+", default=[1000, 10_000])
    options = parser.parse_args()
    if "start-up" in options.parts:
        start_up()
    if "rows" in options.parts:
        table = {
            rows: isolated(__file__, "library", rows) | commands(rows) for rows in options.rows
        }
        print(pd.DataFrame(table).to_string(float_format="{:.3f}".format))
    for count in options.series if "panel" in options.parts else ():
        fit, predict, memory = isolated(__file__, "panel", count)
        print(f"{count:,} series x 200: fit {fit:.1f} s, predict {predict:.1f} s, {memory:.0f} MB")
