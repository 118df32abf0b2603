"""Weights and constants under metrics other than squares, against linear programs."""

import subprocess
import sys

import numpy as np
import pytest
from formula_helpers import random_trees, tree, typed_pset
from scipy import optimize, sparse

import deap_tsforecast as tsf
from deap_tsforecast.formula import scoring

DRAW = np.random.default_rng(0)
SERIES = {
    "laser": tsf.datasets.laser().to_numpy(float)[:300] + 1,
    "skewed": np.exp(1.5 * DRAW.normal(size=300)),
    "outlier": np.where(np.arange(300) == 100, 1e6, 10 + DRAW.normal(size=300)),
    "growing": np.exp(np.arange(300) / 40 + 0.1 * DRAW.normal(size=300)),
}


def pinball(actual, predicted):
    return np.mean(np.maximum(0.9 * (actual - predicted), 0.1 * (predicted - actual)))


def function_of(metric):
    return getattr(tsf.metrics, str(metric), metric)


def least_error(metric, columns, y):
    """The exact minimum; for sMAPE, its value at MAPE's minimum, which is an upper bound."""
    design = np.column_stack([*columns, np.ones(len(y))])
    rows, count = design.shape
    if metric == "worst_ape":
        shares, ones = design / y[:, None], np.ones((rows, 1))
        bounds = np.block([[shares, -ones], [-shares, -ones]]), np.repeat([1, -1], rows)
        found = optimize.linprog([*[0] * count, 1], *bounds, bounds=(None, None))
    else:
        under, over = {"mae": (1, 1), pinball: (0.9, 0.1)}.get(metric, (1 / y, 1 / y))
        found = optimize.linprog(
            np.r_[np.zeros(count), under * np.ones(rows), over * np.ones(rows)],
            A_eq=sparse.hstack([design, sparse.eye(rows), -sparse.eye(rows)]),
            b_eq=y,
            bounds=[(None, None)] * count + [(0, None)] * 2 * rows,
        )
    return function_of(metric)(y, design @ found.x[:count])


each_metric = pytest.mark.parametrize("metric", ["mae", "mape", "smape", "worst_ape", pinball])


@each_metric
@pytest.mark.parametrize("series", SERIES)
@pytest.mark.parametrize("scaling", ["linear", "terms"])
def test_weights_reach_the_metrics_minimum(metric, series, scaling):
    table = tsf.LagTable(SERIES[series], 3)
    toolbox = tsf.formula_toolbox(table, metric=metric, scaling=scaling)
    individual = tree("add(add(y1, y2), add(y3, add(y1, 0.5)))", toolbox.pset)
    columns = table.X.T if scaling == "terms" else [table.X @ [2, 1, 1]]
    error = toolbox.evaluate(individual).error
    assert error <= 1.005 * least_error(metric, columns, table.target)
    predicted = toolbox.model(individual).predict(table)
    assert error == pytest.approx(function_of(metric)(table.target, predicted))


@each_metric
def test_long_tables_and_typed_sets_too(metric, monkeypatch):
    monkeypatch.setattr(scoring, "WEIGHING_ROWS", 500)
    table = tsf.LagTable(1 + np.random.default_rng(1).exponential(size=1000), 3)
    best = least_error(metric, table.X.T[:2], table.target)
    for pset, text in [(None, "add(y1, y2)"), (typed_pset(), "add(ARG0, ARG1)")]:
        toolbox = tsf.formula_toolbox(table, pset, metric=metric, scaling="terms")
        assert toolbox.evaluate(tree(text, toolbox.pset)).error <= 1.01 * best


@each_metric
@pytest.mark.parametrize("scaling", [None, "terms"])
def test_constants_reach_the_metrics_minimum(metric, scaling):
    x, noise = np.random.default_rng(2).uniform(-2, 2, (2, 300))
    table = tsf.LagTable(5 + np.tanh(2 * x) + 0.1 * noise**3, [], exog={"a": x}, exog_lags=[0])
    toolbox = tsf.formula_toolbox(table, metric=metric, scaling=scaling, constant_steps=30)
    start = tree("add(mul(0.5, tanh(mul(1.0, x_a_0))), 4.0)", toolbox.pset)
    best = min(
        least_error(metric, [np.tanh(slope * table.X[:, 0])], table.target)
        for slope in (1.5, 2, 2.5)
    )
    assert toolbox.evaluate(*toolbox.improve(start)).error <= 1.005 * best


def test_a_ridge_shrinks_weights_under_any_metric():
    table = tsf.LagTable(SERIES["laser"], 1)
    spreads = [
        toolbox.model(toolbox.decode(["y1"])).predict(table).std()
        for ridge in (0, 1, 1e6)
        for toolbox in [tsf.formula_toolbox(table, metric="mae", scaling="linear", ridge=ridge)]
    ]
    assert spreads[0] > 1.3 * spreads[1] > 1000 * spreads[2]


@each_metric
def test_a_trees_fit_does_not_depend_on_its_batch_and_beats_least_squares(metric):
    table = tsf.LagTable(SERIES["laser"][:100] / 100, 3)
    toolbox = tsf.formula_toolbox(table, preset="koza", metric=metric, scaling="terms")
    squares, trees = tsf.formula_toolbox(table, scaling="terms"), random_trees(toolbox.pset, 30)
    for individual, score in zip(trees, toolbox.map(toolbox.evaluate, trees), strict=True):
        assert score == toolbox.evaluate(individual)
        by_squares = function_of(metric)(table.target, squares.model(individual).predict(table))
        assert score.error <= by_squares * (1 + 1e-6)


def test_a_term_that_overflows_gets_the_worst_fitness():
    toolbox = tsf.formula_toolbox(tsf.LagTable(SERIES["laser"], 1), metric="mae", scaling="terms")
    individual = tree("add(y1, mul(mul(y1, 1e300), 1e300))", toolbox.pset)
    assert toolbox.evaluate(individual).error == np.inf


def test_another_process_finds_the_kernel_compiled():
    script = """
import deap_tsforecast as tsf
from deap_tsforecast.formula.engine import descent

table = tsf.LagTable([1, 3, 2, 5, 4], 1)
toolbox = tsf.formula_toolbox(table, metric=tsf.metrics.mae, scaling="linear")
toolbox.evaluate(toolbox.decode(["y1"]))
"""
    exec(script)
    check = "assert not descent._fit.stats.cache_misses"
    subprocess.run([sys.executable, "-c", script + check], check=True)


def test_an_exception_in_a_metric_reaches_the_caller():
    errors, table = [1, 2, 3], tsf.LagTable(SERIES["laser"], 1)
    toolbox = tsf.formula_toolbox(table, metric=lambda *_: errors.pop(), scaling="terms")
    with pytest.raises(IndexError):
        toolbox.evaluate(toolbox.decode(["y1"]))
