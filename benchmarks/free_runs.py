"""Simulates two driven systems, Silverbox and the cascaded tanks, from their inputs alone.

    python benchmarks/free_runs.py DATA_FOLDER [--methods ours naive] [--systems tanks] [--speed]

docs/free-runs.md says where to get silverbox.csv and cascaded_tanks.csv. A method takes a series,
its drivers and a horizon, and returns `simulate(y, h, exog)` and a description.
"""

import argparse
import random
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import deap_tsforecast as tsf

GIVEN = 50
LAGS, DRIVER_LAGS = [1, 2, 3, 4, 8, 16, 32], [0, 1, 2, 3, 4]
TERMS = 11  # and a constant


def ours(y, exog, horizon, **settings):
    """`Forecaster`, told its horizon and its drivers."""
    model = tsf.Forecaster(horizon=horizon, known_ahead=list(exog or ()), **settings).fit(y, exog)

    def simulate(y, h, exog):
        return model.predict(h, exog=exog, y=y)["forecast"].to_numpy()

    return simulate, model.formula()


def runs_away(path, y):
    """Whether a forecast leaves the series' range by more than the width of that range."""
    return not (np.abs(path - (y.min() + y.max()) / 2) <= 1.5 * np.ptp(y)).all()


def naive(y, exog, horizon):
    return lambda y, h, exog: np.full(h, y[-1]), "the last value"


def sysidentpy(y, exog, horizon):
    """FROLS on the same lags with as many terms, up to the third degree."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    def column(exog):
        # Its lags start at 1, so the driver is moved a step earlier.
        return np.roll(exog["u"], -1)[:, None]

    model = FROLS(
        ylag=LAGS, xlag=[lag + 1 for lag in DRIVER_LAGS], order_selection=False, n_terms=TERMS + 1,
        estimator=LeastSquares(), basis_function=Polynomial(degree=3),
    )  # fmt: skip
    model.fit(X=column(exog), y=y[:, None])

    def simulate(y, h, exog):
        skipped = len(y) - model.max_lag
        return model.predict(X=column(exog)[skipped:], y=y[skipped:, None])[-h:, 0]

    return simulate, f"{TERMS + 1} terms"


METHODS = {"ours": ours, "naive": naive, "sysidentpy": sysidentpy}


def silverbox(folder):
    """The training recording, and the test ones by name, each as (output, input)."""
    data = 1000 * pd.read_csv(folder / "silverbox.csv")[["V2", "V1"]].to_numpy().T
    tests = {"multisine": data[:, 105_712:127_400], "arrow": data[:, 100:40_575]}
    return data[:, 40_650:105_712], tests


def tanks(folder):
    data = pd.read_csv(folder / "cascaded_tanks.csv")
    return data[["yEst", "uEst"]].to_numpy().T, {"tanks": data[["yVal", "uVal"]].to_numpy().T}


SYSTEMS = {"silverbox": silverbox, "tanks": tanks}


def warm_up():
    """Compile, or load compiled code, before anything is timed."""
    ours(np.array(tsf.datasets.laser()[:600]), None, 100)


def speed():
    """On the laser: a long forecast, and searches with and without runs. Each is timed warm."""

    def seconds(job):
        job()
        start = time.process_time()
        job()
        return time.process_time() - start

    def search(steps):
        toolbox = tsf.formula_toolbox(tsf.LagTable(y / 255, 10))
        toolbox = tsf.with_free_runs(toolbox, steps) if steps > 1 else toolbox
        random.seed(1)
        tsf.eaElitist(toolbox.population(n=200), toolbox, 0.9, 0.2, 50)

    y = np.asarray(tsf.datasets.laser()[:1000])
    forecaster = tsf.Forecaster(seed=0).fit(y)
    print(f"predict(10_000): {seconds(lambda: forecaster.predict(10_000)):.3f} s")
    one, ten = seconds(lambda: search(1)), seconds(lambda: search(10))
    print(f"a search: {one:.2f} s; with steps=10: {ten:.2f} s, or {ten / one:.1f}x")


def bounded():
    """Forecast the nonlinear suite and the laws for ten horizons of 50 steps."""
    import laws
    import nonlinear

    series = {name: (y[:train], x) for name, (y, train, _, x) in nonlinear.suite().items()}
    series |= {f"{name} law": (laws.series(name)[0][: laws.TRAIN], None) for name in laws.LAWS}
    for name, (y, drivers) in series.items():
        exog = (
            {n: np.resize(drivers[n], len(y) + 500) for n in drivers} if drivers is not None else {}
        )
        simulate, _ = ours(y, {n: x[: len(y)] for n, x in exog.items()} or None, 50)
        print(f"{name} runs away: {runs_away(simulate(y, 500, exog or None), y)}", flush=True)


def arma(seed):
    """One-step error on a planted ARMA(1,1), over that of the process's own rule."""
    shocks = np.random.default_rng(seed).normal(size=6000)
    y = pd.Series(50 + lfilter([1, 0.8], [1, -0.6], shocks))
    misses = tsf.Forecaster(horizon=5, seed=seed).fit(y[:1000]).one_step(y) - y
    ratio = np.mean(misses[1000:] ** 2) / np.mean(shocks[1000:] ** 2)
    print(f"MSE over the true model's: {ratio:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--speed", action="store_true", help="time the simulator instead")
    parser.add_argument("--bounded", action="store_true", help="look for runaways instead")
    parser.add_argument("--arma", action="store_true", help="forecast a planted ARMA instead")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    METHODS["ours"] = partial(ours, average=False, seed=options.seed)
    for name, job in {
        "speed": speed,
        "bounded": bounded,
        "arma": partial(arma, options.seed),
    }.items():
        if getattr(options, name):
            job()
            return
    warm_up()
    for system in options.systems:
        (y, u), tests = SYSTEMS[system](options.folder)
        horizon = min(own.shape[1] for own in tests.values()) - GIVEN
        for name in options.methods:
            start = time.process_time()
            simulate, description = METHODS[name](y, {"u": u}, horizon)
            print(f"{system}, {name}: fitted in {time.process_time() - start:.1f} s: {description}")
            for test, (actual, driver) in tests.items():
                path = simulate(actual[:GIVEN], len(actual) - GIVEN, {"u": driver})
                print(f"  {test}: RMSE {np.sqrt(np.mean((path - actual[GIVEN:]) ** 2)):.3f}")
            if name == "ours":  # on the last test's input, over and over
                far = min(10 * horizon, 100_000)
                path = simulate(actual[:GIVEN], far, {"u": np.resize(driver, GIVEN + far)})
                print(f"  runs away within {far:,} steps: {runs_away(path, y)}")


if __name__ == "__main__":
    main()
