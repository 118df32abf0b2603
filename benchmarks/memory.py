"""Peak memory of a search on one million rows x 10 lags, each in a process of its own.

The target is 1 GB. The figure includes the interpreter, the libraries and the series.
"""

import argparse
import random
import resource
import sys

import numpy as np
from harness import isolated, serve

SETUPS = {
    "default": {},
    "koza": {"preset": "koza"},
    "kim-zhang": {"preset": "kim-zhang"},
    "terms and constants": {"preset": "koza", "scaling": "terms", "constant_steps": 2},
    "data inheritance": {"preset": "koza"},
}


def measure(name, rows, generations):
    import deap_tsforecast as tsf

    noise = np.random.default_rng(0).uniform(0, 0.002, rows + 10)
    table = tsf.LagTable(np.resize(tsf.datasets.laser().to_numpy() / 255, rows + 10) + noise, 10)
    toolbox, hall = tsf.formula_toolbox(table, **SETUPS[name]), tsf.LagHallOfFame(5)
    inheritance = tsf.DataInheritance() if name == "data inheritance" else None
    random.seed(0)
    population = toolbox.population(n=200)
    tsf.eaElitist(
        population, toolbox, 0.9, 0.1, generations, halloffame=hall, inheritance=inheritance
    )
    toolbox.model(hall[0]).predict(table)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


if __name__ == "__main__":
    serve(measure)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--generations", type=int, default=3)
    options = parser.parse_args()
    print("setup | peak resident MB")
    for name in SETUPS:
        peak = isolated(__file__, name, options.rows, options.generations)
        print(f"{name} | {peak:.0f}", flush=True)
