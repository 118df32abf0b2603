"""The paper's run (50 x 70 on GE) on one core after warm-up, beside the same loop scored by pgmpy.

pgmpy is given columns that are already cut into states, and one query for each distinct row of
evidence. Both loops start from the same seed, and the benchmark checks that their errors agree.
It also times a search of 100 x 10 on a million rows, and loading a model of a million values.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import isolated, serve
from interfaces import seconds, series

import deap_tsforecast as tsf


def pgmpy_error(individual, scorer):
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteBayesianEstimator

    variables = scorer.variables(individual)
    learning, scored = (
        pd.DataFrame({v.label: v.state(v.quantity.read(rows)) for v in variables})
        for rows in (scorer.learning_rows, scorer.scored_rows)
    )
    arcs, prior = [], {}
    for variable in variables:
        parents = [variables[at] for at in variable.parents]
        arcs += [(parent.label, variable.label) for parent in parents]
        lines = np.ones(np.prod([len(parent.cuts) + 1 for parent in parents], dtype=int))
        marginal = np.bincount(learning[variable.label]) / len(learning)
        prior[variable.label] = individual.structure.strength * np.outer(marginal, lines)
    estimator = DiscreteBayesianEstimator(prior_type="dirichlet", pseudo_counts=prior)
    inference = VariableElimination(DiscreteBayesianNetwork(arcs).fit(learning, estimator))
    target, *inputs = learning.columns
    changes = pd.Series(variables[0].quantity.read(scorer.learning_rows))
    means = changes.groupby(learning[target]).mean().to_numpy()
    distinct, which = np.unique(scored[inputs].to_numpy(), axis=0, return_inverse=True)
    chances = [
        inference.query([target], dict(zip(inputs, row, strict=True)), show_progress=False).values
        for row in distinct.tolist()
    ]
    return scorer.error_of(scorer.scored_rows.last + (chances @ means)[which.ravel()])


def timed(engine, rows, generations, seeds):
    """The median seconds of a run, and the first seed's mean error in its first generation."""
    warnings.simplefilter("ignore", FutureWarning)
    prices = tsf.datasets.ge()[2:]
    if rows:
        prices = 1e4 + np.random.default_rng(0).standard_normal(rows + 10).cumsum()

    def run(seed, size, ngen):
        random.seed(seed)
        start = time.perf_counter()
        toolbox = tsf.network_toolbox(tsf.LagTable(prices, 10), preset="novobilski")
        if engine == "pgmpy":
            scorer = toolbox.scorer
            toolbox.register("evaluate", lambda one: scorer.score(one, pgmpy_error(one, scorer)))
        hall = tsf.LagHallOfFame(admit="champion")
        _, log = tsf.eaElitist(toolbox.population(n=size), toolbox, 0.9, 0.1, ngen, halloffame=hall)
        return time.perf_counter() - start, log[0]["mean"]

    run(-1, 4, 1)
    runs = [run(seed, 50, generations) for seed in range(seeds)]
    return statistics.median(took for took, _ in runs), runs[0][1]


def million(rows, metric):
    """Seconds to make a toolbox, and to search with it, on the series of `interfaces.py`."""
    for count in (600, rows):
        table = tsf.LagTable(series(count), 10)
        random.seed(0)
        start = time.perf_counter()
        toolbox, hall = tsf.network_toolbox(table, metric=metric), tsf.LagHallOfFame(10)
        made = time.perf_counter() - start
        population = toolbox.population(n=100)
        searched = seconds(tsf.eaElitist, population, toolbox, 0.9, 0.1, 10, halloffame=hall)
    return made, searched


def loading(rows):
    """The median seconds to load a forecaster, and to read its file as bare JSON."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        tsf.Forecaster(family="network").fit(series(rows)).save(path)
        return [
            statistics.median(seconds(read, path) for _ in range(3))
            for read in (tsf.Forecaster.load, lambda own: json.loads(own.read_bytes()))
        ]


if __name__ == "__main__":
    serve(lambda name, *arguments: globals()[name](*arguments))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["million", "paper", "pgmpy"])
    parser.add_argument("--generations", type=int, default=70)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000, 10_000, 100_000])
    options = parser.parse_args()
    generations = options.generations

    if "million" in options.parts:
        took, bare = isolated(__file__, "loading", 1_000_000)
        print(f"Loading a million values: {took:.2f} s, and {bare:.2f} s as bare JSON", flush=True)
        for metric in ("nmse", "log_score", "crps"):
            made, took = isolated(__file__, "million", 1_000_000, metric)
            print(f"100 x 10 on a million rows, {metric}: {took:.1f} s after a {made:.1f} s set-up")
    if "paper" in options.parts:
        took, _ = isolated(__file__, "timed", "ours", 0, generations, 9)
        print(f"50 x {generations} on GE, median of 9 seeds: {took:.3f} s", flush=True)
        for rows in options.rows:
            took, _ = isolated(__file__, "timed", "ours", rows, generations, 3)
            print(f"{rows:>9,} rows: {took:7.3f} s, {1e6 * took / rows:6.1f} s a million rows")
    if "pgmpy" in options.parts:  # several minutes
        (ours, error), (theirs, same) = (
            isolated(__file__, "timed", engine, 0, generations, 1) for engine in ("ours", "pgmpy")
        )
        np.testing.assert_allclose(error, same, rtol=1e-9)
        print(f"seed 0: {ours:.3f} s, and {theirs:.1f} s scored by pgmpy: {theirs / ours:.0f}x")
