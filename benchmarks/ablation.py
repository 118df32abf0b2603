"""What each rule of `Recipe` is worth: the benchmarks with that rule alone switched off.

Each figure is a ratio to the default recipe's, so above 1 means that the rule helps. M3 and Tourism
are cut down to their tuning series.
"""

import argparse
import time
import warnings

import competitions
import nonlinear
import numpy as np
import pandas as pd
from harness import isolated, serve

OFF = 1e9
SINGLE, PANEL = ("Forecaster", "nonlinear"), ("PanelForecaster",)
RULES = {
    "outliers and breaks": ({"anomaly_deviations": OFF}, ("Forecaster", *PANEL)),
    "powers": ({"power_range": OFF}, ("Forecaster",)),
    "fewer probes": ({"rows_to_probe_all": 0}, ("Forecaster",)),
    "polishing": ({"polishing_rounds": 0}, ("nonlinear",)),
    "cost of nodes": ({"node_cost": 0}, SINGLE),
    "probe's margin": ({"probe_gain": 0}, SINGLE),
    "bounds": ({"bound_margin": OFF}, SINGLE),
    "decisive gains": ({"decisive_gain": OFF}, SINGLE),
    "limit on growth": ({"growth_limit": OFF}, ("Forecaster",)),
    "clipped misses": ({"pooled_clip": OFF}, PANEL),
    "bounds on inputs": ({"pooled_tail": 0}, PANEL),
    "shrunken weights": ({"pooled_ridge": 0}, PANEL),
}
STEPS = 12


def suite_errors(name, seed, recipe):
    """The test NMSE one step ahead, and over `STEPS` steps."""
    import deap_tsforecast as tsf

    y, train, _, drivers = nonlinear.suite()[name]
    forecaster, one_step = nonlinear.forecaster(name, seed, recipe=recipe)
    origins = np.arange(train - 1, min(len(y) - STEPS, train + 500))
    history = tsf.LagTable(y, 1, exog=drivers).history
    paths = forecaster.model_.paths(history, origins, STEPS, history.drivers)
    misses = paths - y[origins[:, None] + np.arange(1, STEPS + 1)]
    return nonlinear.nmse(name, one_step)[0], np.mean(misses**2) / y[train:].var()


def measure(benchmark, changes, seeds):
    import deap_tsforecast as tsf

    warnings.simplefilter("ignore")
    recipe = tsf.Recipe(**changes)
    if benchmark == "nonlinear":
        suite_errors("lynx", 0, recipe)  # to warm up
        start = time.process_time()
        errors = [[suite_errors(n, s, recipe) for s in range(seeds)] for n in nonlinear.suite()]
        one, several = np.exp(np.log(errors).mean(axis=(0, 1))).tolist()
        return {"1 step": one, f"{STEPS} steps": several, "CPU": time.process_time() - start}
    rows = [
        row
        for seed in range(seeds if benchmark in PANEL else 1)
        for row in competitions.scores(
            benchmark, seed, competitions.forecast_all(benchmark, seed, 10, recipe=recipe), 10
        )
    ]
    return pd.DataFrame(rows)[["MASE", "MSIS", "CPU ms"]].mean().to_dict()


if __name__ == "__main__":
    serve(measure)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rules", nargs="*", default=list(RULES), help="; ".join(RULES))
    parser.add_argument("--seeds", type=int, default=3)
    options, usual = parser.parse_args(), {}
    for rule in options.rules:
        changes, benchmarks = RULES[rule]
        for benchmark in benchmarks:
            if benchmark not in usual:
                usual[benchmark] = isolated(__file__, benchmark, {}, options.seeds)
            without = isolated(__file__, benchmark, changes, options.seeds)
            ratios = (f"{key} {own / usual[benchmark][key]:.3f}" for key, own in without.items())
            print(f"{rule:24}{benchmark:17}{', '.join(ratios)}", flush=True)
