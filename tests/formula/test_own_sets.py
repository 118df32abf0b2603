"""Typed sets and primitives written for arrays, which the machine compiles."""

import operator
import random
from functools import partial

import numpy as np
import pytest
from deap import gp
from formula_helpers import (
    TABLE,
    boolean_pset,
    by_gp_compile,
    evolve,
    random_trees,
    row_by_row,
    tree,
)

import deap_tsforecast as tsf
from deap_tsforecast.formula.engine.tracing import traced

SHORT = TABLE.take(slice(40))
VALUES = [0.0, 1.0, -1.0, 1e-4, 0.37, -2.5, 1e200, np.inf, np.nan]
A, B = (own.ravel() for own in np.meshgrid(VALUES, VALUES))


def masked_division(left, right):
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.divide(left, right)
        if isinstance(quotient, np.ndarray):
            quotient[np.isinf(quotient)] = 1
            quotient[np.isnan(quotient)] = 1
        elif not np.isfinite(quotient):
            quotient = 1
    return quotient


def picked(a, b):
    result = np.zeros_like(a)
    result[b > 0] = a[b > 0] * np.log(b[b > 0])
    result[~(b > 0) & (a < 0)] -= 2
    return result


def aliased(a, b):
    same, other = a, a.copy()
    same += b
    return a * other


def swallowing(a, b):
    try:
        return a if float(a) > 1e3 else b
    except TypeError:
        return b


@pytest.mark.parametrize(
    "function",
    [
        masked_division,
        picked,
        aliased,
        lambda a, b: np.where(np.abs(b) > 0.001, np.divide(a, b), 1.0),
        lambda a, b: np.divide(a, b, out=np.ones_like(a), where=b != 0),
        lambda a, b: np.nan_to_num(a / b, nan=2, posinf=3).clip(-5, None) + np.clip(a, 0, 1),
        lambda a, b: ((a > 0) + (b > 0)) * 2 + (a > b).astype(float) ** 2,
    ],
)
def test_a_trace_gives_each_row_what_numpy_gives(function):
    with np.errstate(all="ignore"):
        expected = function(A.copy(), B.copy())
        np.testing.assert_array_equal([*map(traced(function, [float, float]), A, B)], expected)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a - a.mean(),
        lambda a, b: np.cumsum(a),
        lambda a, b: np.add.accumulate(a),
        lambda a, b: a[::-1],
        lambda a, b: a[b > 0],
        lambda a, b: a[a > 0] + b[b > 0],
        lambda a, b: a if (b > 0).any() else b,
        lambda a, b: np.asarray(a) + b,
        lambda a, b: a * np.arange(3),
        swallowing,
    ],
)
def test_what_is_not_elementwise_is_not_traced(function):
    with pytest.raises(TypeError):
        traced(function, [float, float])


def test_the_set_of_deaps_numpy_example_is_compiled():
    pset = gp.PrimitiveSet("main", 3)
    for function in (np.add, np.subtract, np.multiply, masked_division):
        pset.addPrimitive(function, 2)
    pset.addPrimitive(np.negative, 1)
    pset.addEphemeralConstant("unit", partial(random.randint, -1, 1))
    toolbox = tsf.formula_toolbox(SHORT, pset)
    assert toolbox.scorer.language.symbols is not None
    for individual in random_trees(pset, 100, (1, 4)):
        expected = by_gp_compile(individual, pset, SHORT)
        np.testing.assert_allclose(toolbox.compile(individual)(*SHORT.X.T), expected)
        np.testing.assert_allclose(toolbox.model(individual).predict(SHORT), expected)


@pytest.mark.parametrize("options", [{}, {"scaling": "terms", "constant_steps": 2}, {"steps": 3}])
def test_a_set_with_booleans_is_compiled_and_stays_well_typed(options):
    toolbox = tsf.formula_toolbox(SHORT, boolean_pset(), **options)
    pset = toolbox.pset
    assert toolbox.scorer.language.symbols is not None
    for individual in random_trees(pset, 30, (2, 4)) + evolve(toolbox)[0]:
        wanted = [float]
        for node in individual:
            assert node.ret is wanted.pop()
            assert node.arity or node.ret is float or isinstance(node.value, bool)
            wanted += getattr(node, "args", [])[::-1]
        predicted = toolbox.model(individual).predict(SHORT)
        np.testing.assert_allclose(toolbox.compile(individual)(*SHORT.X.T), predicted, 1e-6, 1e-9)
        if not options:
            np.testing.assert_allclose(predicted, row_by_row(individual, pset, SHORT))


def test_a_boolean_that_the_set_lacks_keeps_its_type():
    toolbox = tsf.formula_toolbox(SHORT, boolean_pset())
    text = "if_then_else(and_(False, lt(ARG0, ARG1)), ARG1, ARG0)"
    individual = toolbox.decode(toolbox.encode(tree(text, toolbox.pset)))
    np.testing.assert_array_equal(toolbox.model(individual).predict(SHORT), SHORT.last)
    assert individual[2].ret is bool


@pytest.mark.parametrize(
    "spoil",
    [
        lambda pset: pset.addPrimitive(operator.add, [bool, bool], bool, name="either"),
        lambda pset: pset.addTerminal(2, bool),
    ],
)
def test_a_boolean_that_is_not_0_or_1_is_left_to_numpy(spoil):
    pset = boolean_pset()
    spoil(pset)
    toolbox = tsf.formula_toolbox(SHORT, pset)
    assert toolbox.scorer.language.symbols is None
