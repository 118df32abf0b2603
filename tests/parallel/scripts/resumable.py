"""A checkpointed search and a stored experiment, which send themselves SIGKILL when told to."""

import os
import random
import signal
import sys

import deap_tsforecast as tsf

TABLE = tsf.LagTable(tsf.datasets.kim_zhang_laser()[:200], 3)
NAMES = {"sets", "of text", "have another order", "in each process"}


def die_if(reached):
    if reached and os.environ.get("DIE"):
        os.kill(os.getpid(), signal.SIGKILL)


def search(path):
    toolbox, hof = tsf.formula_toolbox(TABLE), tsf.LagHallOfFame(5)
    checkpoint = tsf.Checkpoint(path, every=4)
    random.seed(2)
    callbacks = [lambda search: die_if(search.generation == 10), checkpoint]
    population, logbook = tsf.eaElitist(
        toolbox.population(n=30), toolbox, 0.9, 0.2, 15, halloffame=hof, callbacks=callbacks
    )
    return checkpoint.resumed, [*map(str, population), *map(str, hof), *logbook]


def experiment(store):
    def measure(run):
        die_if(run.seed == 2)
        return {"names": len(NAMES), "named": run.variant in {"formula", "other", "third"}}

    variants = {"formula": lambda table: tsf.formula_toolbox(table), "network": tsf.network_toolbox}
    results = tsf.run_experiment(
        variants, TABLE, 3, population=10, ngen=2, measure=measure, store=store
    )
    return results.reused, results.runs.drop(columns="seconds").to_dict("list")


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
