"""Small tables, trees and reference answers that the formula tests share."""

import math
import operator
import random
from functools import partial

import numpy as np
from deap import gp

import deap_tsforecast as tsf

LASER = tsf.datasets.kim_zhang_laser().to_numpy()
TABLE = tsf.LagTable(LASER[:300], 3)


def tree(text, pset):
    return tsf.Formula(gp.PrimitiveTree.from_string(text, pset))


def random_trees(pset, count, heights=(1, 5), seed=0):
    random.seed(seed)
    return [tsf.Formula(tsf.genRamped(pset, *heights, max_size=150)) for _ in range(count)]


def by_gp_compile(individual, pset, table):
    """DEAP's own evaluation, on whole columns."""
    with np.errstate(all="ignore"):
        return np.full(len(table), gp.compile(individual, pset)(*table.X.T), float)


def row_by_row(individual, pset, table):
    """DEAP's own evaluation, on Python floats; None if it raises."""
    function = gp.compile(individual, pset)
    try:
        return np.array([function(*row) for row in table.X.tolist()], float)
    except (ArithmeticError, ValueError):
        return None


def protectedDiv(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


def if_then_else(condition, yes, no):
    return yes if condition else no


def tutorial_pset():
    pset = gp.PrimitiveSet("main", 3)
    for function in (operator.add, operator.sub, operator.mul, protectedDiv):
        pset.addPrimitive(function, 2)
    pset.addPrimitive(operator.neg, 1)
    pset.addPrimitive(math.cos, 1)
    pset.addEphemeralConstant("rand101", partial(random.randint, -1, 1))
    pset.addTerminal(math.pi, "pi")
    pset.renameArguments(ARG0="x")
    return pset


def typed_pset():
    pset = gp.PrimitiveSetTyped("typed", [float] * 3, float)
    for function in (operator.add, operator.mul):
        pset.addPrimitive(function, [float, float], float)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(operator.and_, [bool, bool], bool)
    pset.addPrimitive(operator.not_, [bool], bool)
    pset.addPrimitive(if_then_else, [bool, float, float], float)
    pset.addPrimitive(round, [float, int], float)
    pset.addTerminal(True, bool)
    pset.addEphemeralConstant("digits", partial(random.randint, 0, 3), int)
    pset.addEphemeralConstant("real", partial(random.uniform, -1, 1), float)
    return pset


def boolean_pset():
    """A typed set that the machine can run, unlike `typed_pset` with its integers."""
    pset = gp.PrimitiveSetTyped("boolean", [float] * 3, float)
    for function in (operator.add, operator.mul):
        pset.addPrimitive(function, [float, float], float)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(operator.and_, [bool, bool], bool)
    pset.addPrimitive(if_then_else, [bool, float, float], float)
    pset.addTerminal(True, bool)
    pset.addEphemeralConstant("coin", partial(random.choice, (False, True)), bool)
    pset.addEphemeralConstant("real", partial(random.uniform, -1, 1), float)
    return pset


def evolve(toolbox, ngen=6, n=40, seed=1, **options):
    random.seed(seed)
    return tsf.eaElitist(toolbox.population(n=n), toolbox, 0.9, 0.4, ngen, **options)


def counted(calls):
    """A decorator for `toolbox.decorate` that notes each call."""

    def decorator(function):
        def wrapper(*arguments, **keywords):
            calls.append(function)
            return function(*arguments, **keywords)

        return wrapper

    return decorator
