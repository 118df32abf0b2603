"""Under a SCOOP launch: each toolbox and algorithm, serially and through each parallel map."""

import json
import random
from pathlib import Path

from deap import algorithms, tools
from scoop import futures

import deap_tsforecast as tsf


def outcome(make_toolbox, algorithm, mapper):
    toolbox = make_toolbox(tsf.LagTable(tsf.datasets.kim_zhang_laser()[:200], 3))
    if mapper:
        toolbox.register("map", mapper)
    random.seed(3)
    hof = tools.HallOfFame(8)
    population, _ = algorithm(toolbox.population(n=24), toolbox, 0.9, 0.2, 4, None, hof, False)
    return repr(
        [(toolbox.encode(i), i.fitness.values, i.fitness.error) for i in [*population, *hof]]
    )


def fitting(table):
    return tsf.formula_toolbox(table, constant_steps=3)


def running_freely(table):
    return tsf.with_free_runs(fitting(table), steps=5)


def unchanged(individual, **_):
    return (individual,)


def not_fitting(table):
    toolbox = fitting(table)
    toolbox.register("improve", unchanged)
    return toolbox


if __name__ == "__main__":
    maps = {"serial": None, "futures": futures.map, "chunked": tsf.ChunkedMap()}
    report = {
        f"{make.__name__} {algorithm.__name__}": {
            name: outcome(make, algorithm, mapper) for name, mapper in maps.items()
        }
        for make in (fitting, running_freely, tsf.network_toolbox)
        for algorithm in (algorithms.eaSimple, tsf.eaElitist)
    }
    unfitted = outcome(not_fitting, tsf.eaElitist, None)
    Path("report.json").write_text(json.dumps([report, unfitted, maps["chunked"].pool.size]))
