"""What data inheritance saves, and what it does to the error, on a short and a long series.

The short series is Kim & Zhang's. The long one is every ninth step of Mackey-Glass, with noise,
sparse enough that the naive forecast is poor. Each run has 200 formulas of at most 50 nodes.
Figures are medians over seeds; "rows scored" counts a row once for each formula that is scored on
it, rescoring included.
"""

import argparse
import random
import time

import numpy as np
from harness import isolated, serve

SETUPS = {
    "paper": {"preset": "kim-zhang", "max_size": 50},
    "koza": {"preset": "koza"},
    "terms": {"preset": "koza", "scaling": "terms"},
}


def mackey_glass(length):
    values = [1.2] * 18
    for _ in range(9 * length + 500):
        values.append(0.9 * values[-1] + 0.2 * values[-18] / (1 + values[-18] ** 10))
    return np.array(values[::9][-length:]) + np.random.default_rng(0).normal(0, 0.005, length)


def count_rows(population_class, scorer, counts):
    """Note the rows of every scoring, without taking the run off the packed path."""
    evaluate, sizes = population_class.evaluate, scorer.stratum_sizes

    def counting(self, positions, cases=None):
        if cases is None:
            counts.append(len(positions) * sizes.sum())
        else:
            held = cases[:, None] >> np.arange(len(sizes), dtype=np.uint64) & np.uint64(1)
            counts.append((held @ sizes).sum())
        evaluate(self, positions, cases)

    population_class.evaluate = counting


def measure(rows, setup, inherit, generations, seeds):
    import deap_tsforecast as tsf
    from deap_tsforecast.evolution.population import Packed

    if rows:
        train, test = tsf.LagTable(mackey_glass(rows + 5010), 10).split(rows)
    else:
        train, test = tsf.LagTable(tsf.datasets.kim_zhang_laser(), 3).split(497)
    toolbox = tsf.formula_toolbox(train, **SETUPS[setup])
    options = {"inheritance": tsf.DataInheritance() if inherit else None}
    tsf.eaElitist(toolbox.population(n=10), toolbox, 0.9, 0.1, 1, **options)
    counts, runs = [], []
    count_rows(Packed, toolbox.scorer, counts)
    for seed in range(seeds):
        random.seed(seed)
        counts.clear()
        population, start = toolbox.population(n=200), time.process_time()
        _, log = tsf.eaElitist(population, toolbox, 0.9, 0.1, generations, **options)
        seconds = time.process_time() - start
        best = max(population, key=lambda individual: individual.fitness)
        error = tsf.metrics.nmse(test.target, toolbox.model(best).predict(test))
        runs.append((seconds, sum(counts), np.mean(log.select("size")), best.fitness.error, error))
    return [*np.median(runs, axis=0).tolist(), tsf.metrics.nmse(test.target, test.last)]


if __name__ == "__main__":
    serve(measure)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000, help="of the long series")
    parser.add_argument("--generations", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print(
        "series | setup | inheritance | CPU s | rows scored, millions | mean size | "
        "training NMSE | test NMSE | naive test NMSE"
    )
    for name, rows in (("laser", 0), ("Mackey-Glass", options.rows)):
        for setup in SETUPS:
            for inherit in (False, True):
                seconds, scored, size, *errors = isolated(
                    __file__, rows, setup, inherit, options.generations, options.seeds
                )
                print(
                    f"{name} | {setup} | {'yes' if inherit else 'no'} | {seconds:.2f} | "
                    f"{scored / 1e6:.1f} | {size:.0f} |",
                    " | ".join(f"{error:.4f}" for error in errors),
                    flush=True,
                )
