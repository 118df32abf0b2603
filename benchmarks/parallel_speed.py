"""Times the laser study, islands and ChunkedMap on one worker and on several, start-up included.

Each timing is a whole process, from launch to exit. Run it on a quiet machine.
"""

import argparse
import hashlib
import random
import sys
import time
from functools import partial
from pathlib import Path

from harness import isolated, serve


def study(tsf, workers, quick):
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
    from laser_study import SCHEMES, make_toolbox

    results = tsf.run_experiment(
        {name: partial(make_toolbox, select=select) for name, select in SCHEMES.items()},
        tsf.LagTable(tsf.datasets.kim_zhang_laser(), 3).split(497),
        seeds=1 if quick else 20,
        ngen=5 if quick else 500,
        workers=workers,
    )
    return results.runs.test_error.tolist()


def islands(tsf, workers, quick, ngen=75):
    toolbox = tsf.formula_toolbox(
        tsf.LagTable(tsf.datasets.laser(), 10), preset="koza", constant_steps=3
    )
    populations = [toolbox.population(n=20 if quick else 300) for _ in range(8)]
    hof = tsf.LagHallOfFame(10)
    tsf.eaIslands(
        populations, toolbox, 0.9, 0.1, 5 if quick else ngen, halloffame=hof, workers=workers
    )
    return [str(member) for member in hof]


def long_islands(tsf, workers, quick):
    return islands(tsf, workers, quick, 175)


def chunked_map(tsf, workers, quick):
    import numpy as np

    series = np.tile(tsf.datasets.laser(), 1 if quick else 50)
    toolbox = tsf.formula_toolbox(tsf.LagTable(series, 10), preset="koza")
    with tsf.ChunkedMap(workers) as chunked:
        if workers > 1:
            toolbox.register("map", chunked)
        population = toolbox.population(n=20 if quick else 200)
        _, logbook = tsf.eaElitist(population, toolbox, 0.9, 0.1, 2 if quick else 40)
    return logbook.select("best")


CASES = {case.__name__: case for case in (study, islands, long_islands, chunked_map)}


def child(name, workers, quick):
    import deap_tsforecast as tsf

    random.seed(0)
    return hashlib.sha256(repr(CASES[name](tsf, workers, quick)).encode()).hexdigest()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    arguments = parser.parse_args()
    print(f"{'':12} {'1 worker':>10} {arguments.workers:>2} workers  speed-up  results")
    for name in arguments.cases:
        isolated(__file__, name, 1, True)  # fills numba's cache
        seconds, digests = [], set()
        for workers in (1, arguments.workers):
            began = time.perf_counter()
            digests.add(isolated(__file__, name, workers, arguments.quick))
            seconds.append(time.perf_counter() - began)
        same = "identical" if len(digests) == 1 else "DIFFERENT"
        one, many = seconds
        print(f"{name:12} {one:8.1f} s {many:8.1f} s {one / many:8.2f}x  {same}", flush=True)


if __name__ == "__main__":
    serve(child)
    main()
