"""The formula toolbox in DEAP's own `eaSimple`, with DEAP's statistics and hall of fame."""

import random

import numpy as np
from deap import algorithms, tools

import deap_tsforecast as tsf

train, test = tsf.LagTable(tsf.datasets.kim_zhang_laser(), lags=3).split(497)
toolbox = tsf.formula_toolbox(train, preset="koza", scaling="linear", max_size=25)

stats = tools.MultiStatistics(
    error=tools.Statistics(lambda individual: individual.fitness.error),
    size=tools.Statistics(len),
)
stats.register("min", np.min)
stats.register("median", np.median)

random.seed(1)
hall = tools.HallOfFame(1)
algorithms.eaSimple(toolbox.population(n=300), toolbox, 0.9, 0.2, 20, stats, hall, verbose=True)

model = toolbox.model(hall[0])
print(f"\ny[t] = {model.to_text(3)}")
print(f"test NMSE {tsf.metrics.nmse(test.target, model.predict(test)):.3f}")
print(f"naive     {tsf.metrics.nmse(test.target, test.last):.3f}")
