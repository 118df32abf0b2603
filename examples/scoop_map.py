"""Score formulas and fit their constants on SCOOP workers. Every route finds the same formula.

python examples/scoop_map.py --workers 2                       # ChunkedMap starts its own workers
python -m deap_tsforecast.parallel -n 2 examples/scoop_map.py  # futures.map, on loopback only
python -m scoop -n 2 examples/scoop_map.py                     # futures.map, on a trusted network
"""

import argparse
import random

import scoop
from scoop import futures

import deap_tsforecast as tsf


def search(train, mapper=None):
    toolbox = tsf.formula_toolbox(train, preset="koza", constant_steps=3)
    if mapper:
        toolbox.register("map", mapper)
    random.seed(1)
    hof = tsf.LagHallOfFame(1)
    tsf.eaElitist(toolbox.population(n=100), toolbox, 0.9, 0.1, ngen=15, halloffame=hof)
    return toolbox.model(hof[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    train, test = tsf.LagTable(tsf.datasets.laser()[:3000], 10).split(0.7)

    with tsf.ChunkedMap(arguments.workers) as chunked:
        models = {"ChunkedMap": search(train, chunked)}
    if scoop.IS_RUNNING:
        models["futures.map"] = search(train, futures.map)

    serial = search(train)
    print(serial)
    error, naive = (tsf.metrics.nmse(test.target, f) for f in (serial.predict(test), test.last))
    print(f"test NMSE {error:.3f}; the naive forecast has {naive:.3f}")
    for name, model in models.items():
        print(f"{name} found {'the same' if model == serial else 'A DIFFERENT'} formula")


# SCOOP's workers import this file.
if __name__ == "__main__":
    main()
