"""The default toolbox: its mutation, its selection, and the laws that they find."""

import math
import random

import numpy as np
import pytest
from deap import algorithms

import deap_tsforecast as tsf


def spruce(unit):
    y = [0.4]
    for _ in range(250):
        y.append(15 * y[-1] * math.exp(-2 * y[-1]) + 0.1)
    return tsf.LagTable(np.array(y) * unit, lags=3)


@pytest.mark.parametrize(
    ("unit", "loop"), [(1e-4, tsf.eaElitist), (1e5, tsf.eaElitist), (1, algorithms.eaSimple)]
)
def test_a_law_is_found_in_any_units_and_either_loop(unit, loop):
    table, hall = spruce(unit), tsf.SizeFront()
    toolbox = tsf.formula_toolbox(table)
    random.seed(0)
    loop(toolbox.population(n=80), toolbox, 0.5, 0.5, 12, halloffame=hall, verbose=False)
    best, a = tsf.FormulaFront.from_halloffame(hall, toolbox).best, table.last
    np.testing.assert_allclose(
        best.predict(table), 15 * a * np.exp(-2 * a / unit) + 0.1 * unit, 1e-7
    )
    assert best.inputs == {tsf.Lag(1)} and best.size <= 12


def test_refining_keeps_to_the_limits_and_to_the_sets_primitives():
    table = spruce(1)
    pset = tsf.safe_pset(table, ["add", "mul", "tanh"])
    toolbox = tsf.formula_toolbox(
        table, pset, scaling="terms", constant_steps=3, max_size=14, max_height=4
    )
    random.seed(0)
    population, _ = tsf.eaElitist(toolbox.population(n=60), toolbox, 0, 1, 6)
    assert max(map(len, population)) <= 14 and max(own.height for own in population) == 4
    assert {node.name for own in population for node in own if node.arity} == {"add", "mul", "tanh"}


def test_front_selection_passes_over_duplicates_and_keeps_the_small():
    toolbox = tsf.formula_toolbox(spruce(1))
    texts = ["y1", "square(sin(y1))", *["square(sin(abs(y1)))"] * 6, "cube(sin(abs(y1)))"]
    population = [tsf.Formula.from_string(own, toolbox.pset) for own in texts]
    for individual, error in zip(population, [0.9, *[0.1] * 7, 0.5], strict=True):
        individual.fitness.values = (error,)
    random.seed(0)
    chosen = [*map(str, tsf.selFront(population, 3000, tournsize=20))]
    shares = {own: chosen.count(own) / 3000 for own in texts}
    assert [shares[own] for own in texts[:2]] == pytest.approx([0.5, 0.5], abs=0.04)
