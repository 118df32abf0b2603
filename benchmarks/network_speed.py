"""The paper's run (50 x 70 on GE) on one core after warm-up, beside the same loop scored by pgmpy.

pgmpy is given columns that are already cut into states, and one query for each distinct row of
evidence. Both loops start from the same seed, and the benchmark checks that their errors agree.
"""

import argparse
import random
import statistics
import time
import warnings

import numpy as np
import pandas as pd
from harness import isolated, serve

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
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]


if __name__ == "__main__":
    serve(timed)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generations", type=int, default=70)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000, 10_000, 100_000])
    parser.add_argument("--no-pgmpy", action="store_true", help="skip its run of several minutes")
    options = parser.parse_args()
    generations = options.generations

    seconds, _ = isolated(__file__, "ours", 0, generations, 9)
    print(f"50 x {generations} on GE, median of 9 seeds: {seconds:.3f} s", flush=True)
    for rows in options.rows:
        seconds, _ = isolated(__file__, "ours", rows, generations, 3)
        print(f"{rows:>9,} rows: {seconds:7.3f} s, {1e6 * seconds / rows:6.1f} s a million rows")
    if not options.no_pgmpy:
        (ours, error), (theirs, same) = (
            isolated(__file__, engine, 0, generations, 1) for engine in ("ours", "pgmpy")
        )
        np.testing.assert_allclose(error, same, rtol=1e-9)
        print(f"seed 0: {ours:.3f} s, and {theirs:.1f} s scored by pgmpy: {theirs / ours:.0f}x")
