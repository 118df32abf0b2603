"""The searches behind saved/runs-v1. Release 0.1.0 wrote those files by running this script."""

import json
import random
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from deap import tools

import deap_tsforecast as tsf

TRAIN, TEST = tsf.LagTable(tsf.datasets.kim_zhang_laser()[:300], 3).split(200)


def own_constants(table):
    pset = tsf.safe_pset(table, ["add", "sub", "mul", "aq"])
    pset.addEphemeralConstant("wide", partial(random.uniform, -5, 5))
    return tsf.formula_toolbox(
        table, pset, mutation={"node": 1, "subtree": 1}, initial_heights=(1, 3), max_height=6,
        max_size=20, penalty=0.0, relative_penalty=1e-3, metric="nmse", scaling=None,
        constant_steps=0,
    )  # fmt: skip


# A toolbox, a hall of fame and data inheritance.
SEARCHES = {
    "paper": (partial(tsf.formula_toolbox, preset="kim-zhang"), tools.HallOfFame, None),
    "inheritance": (own_constants, tsf.LagHallOfFame, tsf.DataInheritance(0.3, 0.6, 3)),
    "network": (partial(tsf.network_toolbox, preset="novobilski"), tsf.LagHallOfFame, None),
}


def search(name, callbacks=(), seed=1):
    make_toolbox, make_hall, inheritance = SEARCHES[name]
    toolbox, hall = make_toolbox(TRAIN), make_hall(3)
    stats = tools.MultiStatistics(length=tools.Statistics(len))
    stats.register("max", np.max)
    random.seed(seed)
    population, logbook = tsf.eaElitist(
        toolbox.population(n=12), toolbox, 0.9, 0.3, 8, stats, hall,
        elite=1, improvepb=0.1, inheritance=inheritance, callbacks=callbacks,
    )  # fmt: skip
    members = [*population, *hall]
    return {
        "genes": json.loads(json.dumps([toolbox.encode(own) for own in members])),
        "fitness": [own.fitness.values[0] for own in members],
        "best": logbook.select("best"),
        "evaluations": logbook.select("nevals"),
        "longest": [int(size) for size in logbook.chapters["length"].select("max")],
        "next draw": random.random(),
    }


def crash(search):
    if search.generation == 4:
        raise InterruptedError


def experiment(store):
    return tsf.run_experiment(
        {name: SEARCHES[name][0] for name in ("network", "paper")},
        {"laser": (TRAIN, TEST)},
        2,
        population=10,
        ngen=2,
        measure=lambda run: {"odd": (np.inf, {1: np.float32(0.5)}, np.int8([run.seed]), {"$"})},
        store=store,
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in SEARCHES:
        with suppress(InterruptedError):
            search(name, [crash, tsf.Checkpoint(folder / f"{name}.json", every=3, problem=name)])
    (folder / "endings.json").write_text(json.dumps({name: search(name) for name in SEARCHES}))
    results = experiment(folder / "store")
    results.runs.to_csv(folder / "runs.csv", index=False)
    results.logs.to_csv(folder / "logs.csv", index=False)
