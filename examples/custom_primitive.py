"""Add a primitive and a terminal of your own. numba compiles the primitive when it is first used.

The series is a noisy Ricker map, y[t] = y[t-1] exp(2.8 (1 - y[t-1])), so a primitive that
describes growth with crowding lets a very short formula fit it.
"""

import math
import random

import deap_tsforecast as tsf


def crowded(size, rate):
    return size * math.exp(-abs(rate * size))


random.seed(1)
y = [0.5]
for _ in range(600):
    y.append(y[-1] * math.exp(2.8 * (1 - y[-1]) + random.gauss(0, 0.02)))
train, test = tsf.LagTable(y, lags=3).split(0.7)

pset = tsf.safe_pset(train, ["add", "sub", "mul"])
pset.addPrimitive(crowded, 2)
tsf.add_terminals(pset, [tsf.Rolling(3, "mean")])

toolbox = tsf.formula_toolbox(
    train, pset, scaling="linear", constant_steps=5, relative_penalty=0.02
)
hall = tsf.LagHallOfFame(1)
tsf.eaElitist(toolbox.population(n=200), toolbox, 0.9, 0.3, 40, halloffame=hall)

model = toolbox.model(hall[0])
print(f"planted: y[t] = {math.exp(2.8):.3g}*crowded(y[t-1], 2.8)")
print(f"found:   y[t] = {model.to_text(3)}")
print(f"compiled: {toolbox.scorer.language.symbols is not None}")
print(f"test NMSE {tsf.metrics.nmse(test.target, model.predict(test)):.4f}")
print(f"naive     {tsf.metrics.nmse(test.target, test.last):.4f}")
