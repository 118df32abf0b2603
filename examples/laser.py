"""Evolve a readable one-step forecaster for the Santa Fe laser series.

The 8-bit readings are divided by 255. Formulas evolve on the first 1,000 points, the next 1,000
choose among the best of them, and the remaining 8,093 are the test.
"""

import argparse
import random

import numpy as np

import deap_tsforecast as tsf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--quick", action="store_true", help="a short search")
options = parser.parse_args()

LAGS = 10
known, test = tsf.LagTable(tsf.datasets.laser() / 255, LAGS).split(2000 - LAGS)
train, validation = known.split(1000 - LAGS)

pset = tsf.safe_pset(train, ["add", "sub", "mul", "aq"])
toolbox = tsf.formula_toolbox(train, pset, scaling="terms", constant_steps=3, max_size=30)

random.seed(options.seed)
hall = tsf.SizeFront()
generations = 20 if options.quick else 200
tsf.eaElitist(toolbox.population(n=500), toolbox, 0.9, 0.3, generations, halloffame=hall)
model = min(
    map(toolbox.model, hall),
    key=lambda candidate: tsf.metrics.nmse(validation.target, candidate.predict(validation)),
)


def with_intercept(table):
    return np.column_stack([table.X, np.ones(len(table))])


weights = np.linalg.lstsq(with_intercept(known), known.target)[0]
forecasters = {
    "evolved formula": model.predict,
    f"linear AR({LAGS})": lambda table: with_intercept(table) @ weights,
    "naive": lambda table: table.last,
}

print(f"y[t] = {model.to_text(4)}\n")
print(f"{'NMSE':16}{'train':>8}{'test':>8}")
for name, predict in forecasters.items():
    errors = [tsf.metrics.nmse(table.target, predict(table)) for table in (train, test)]
    print(f"{name:16}{errors[0]:8.4f}{errors[1]:8.4f}")
