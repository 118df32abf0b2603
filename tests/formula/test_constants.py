import math

import numpy as np
import pytest
from formula_helpers import TABLE, by_gp_compile, random_trees, tree, typed_pset

import deap_tsforecast as tsf
from deap_tsforecast._core.compiling import compiled
from deap_tsforecast.formula.engine.constants import sweep
from deap_tsforecast.formula.primitives import BUILT_IN

RNG = np.random.default_rng(0)
SIGNED = tsf.LagTable(RNG.normal(size=300), 3)
EVERYTHING = tsf.safe_pset(SIGNED, BUILT_IN)
EVERYTHING.addPrimitive(math.atan2, 2)


@compiled
def run_sweep(symbols, codes, values, X, target, gram):
    return sweep(symbols, codes, values, X, target, gram)


def least_squares(table, columns):
    design = np.column_stack([*columns, np.ones(len(table))])
    return design @ np.linalg.lstsq(design, table.target)[0]


def test_linear_scaling_is_least_squares():
    toolbox = tsf.formula_toolbox(TABLE, preset="koza", scaling="linear")
    for individual in random_trees(toolbox.pset, 60, (0, 3)):
        expected = least_squares(TABLE, [by_gp_compile(individual, toolbox.pset, TABLE)])
        np.testing.assert_allclose(toolbox.model(individual).predict(TABLE), expected, atol=1e-7)
        error = tsf.metrics.nmse(TABLE.target, expected)
        assert toolbox.evaluate(individual).error == pytest.approx(error)


@pytest.mark.parametrize("metric", ["nmse", "rmse", tsf.metrics.mse])
@pytest.mark.parametrize(
    "terms",
    [
        ["y1", "mul(y2, y3)", "tanh(add(y1, y3))"],
        ["y1", "y1", "0.5", "y2"],
        ["y1", "mul(y1, 3.0)", "mul(add(y1, y2), 2.0)", "y2"],
    ],
)
def test_weighted_terms_are_least_squares_even_when_collinear(terms, metric):
    toolbox = tsf.formula_toolbox(TABLE, scaling="terms", metric=metric)
    text = terms[0]
    for at, term in enumerate(terms[1:]):
        text = f"add({text}, {term})" if at % 2 else f"sub({term}, {text})"
    columns = [by_gp_compile(tree(term, toolbox.pset), toolbox.pset, TABLE) for term in terms]
    individual, expected = tree(text, toolbox.pset), least_squares(TABLE, columns)
    np.testing.assert_allclose(
        toolbox.model(individual).predict(TABLE), expected, atol=1e-6 if callable(metric) else 1e-9
    )
    error = getattr(tsf.metrics, str(metric), metric)(TABLE.target, expected)
    assert toolbox.evaluate(individual).error == pytest.approx(error)


def test_ridge_shrinks_standardised_weights():
    toolbox = tsf.formula_toolbox(TABLE, scaling="terms", ridge=0.5)
    X = TABLE.X[:, :2] - TABLE.X[:, :2].mean(axis=0)
    weights = np.linalg.solve(X.T @ X * (1 + 0.5 * np.eye(2)), X.T @ TABLE.target)
    model = toolbox.model(tree("add(y1, y2)", toolbox.pset))
    np.testing.assert_allclose(model.predict(TABLE), X @ weights + TABLE.target.mean())


def test_a_model_keeps_the_rounding_error_that_its_fitness_relied_on():
    toolbox = tsf.formula_toolbox(TABLE, preset="kim-zhang", scaling="linear")
    individual = tree("sub(sub(add(y1, y2), y1), y2)", toolbox.pset)
    error = tsf.metrics.nmse(TABLE.target, toolbox.model(individual).predict(TABLE))
    assert toolbox.evaluate(individual).error == pytest.approx(error)


@pytest.mark.parametrize("name", [*BUILT_IN, "atan2"])
def test_derivatives_match_central_differences(name):
    operands = ["mul(0.7, y1)", "sub(y2, 0.3)", "add(0.2, y3)", "mul(y1, -1.1)"]
    if name in ("power", "ln"):
        operands[0] = "add(0.7, square(y1))"
    call = f"{name}({', '.join(operands[: EVERYTHING.mapping[name].arity])})"
    scorer = tsf.FormulaScorer(SIGNED, EVERYTHING)
    language = scorer.language
    forest = language.pack([tree(f"mul(1.3, {call})", EVERYTHING)])

    def predict(values):
        return tsf.FormulaModel(next(scorer.tokens(forest._replace(values=values)))).predict(SIGNED)

    steps = 1e-7 * np.eye(len(forest.codes))[language.tunable[forest.codes] == 1]
    slopes = [(predict(forest.values + h) - predict(forest.values - h)) / 2e-7 for h in steps]
    lines = np.array([*slopes, SIGNED.target - predict(forest.values)])
    gram, size = np.zeros((8, 8)), len(lines)
    loss = run_sweep(language.symbols, *forest[:2], scorer.X, scorer.target, gram)
    assert loss == pytest.approx(lines[-1] @ lines[-1])
    np.testing.assert_allclose(np.tril(gram[:size, :size]), np.tril(lines @ lines.T), 1e-5, 1e-5)


def planted(pset, **options):
    drivers = {"a": SIGNED.X[:, 0], "b": SIGNED.X[:, 1]}
    y = 2.5 * np.tanh(0.8 * drivers["a"]) - 0.6 * drivers["b"] + 4
    table = tsf.LagTable(y, [], exog=drivers, exog_lags=[0])
    return table, tsf.formula_toolbox(table, pset(table), **options)


def numpy_only_pset(table):
    pset = tsf.safe_pset(table)
    pset.addPrimitive(lambda a: float(f"{a:.1f}"), 1, name="rounded")
    return pset


@pytest.mark.parametrize("pset", [tsf.safe_pset, numpy_only_pset])
@pytest.mark.parametrize("metric", ["nmse", "mae", "smape", "worst_ape"])
def test_planted_constants_are_recovered(pset, metric):
    _, toolbox = planted(pset, metric=metric, constant_steps=50)
    start = tree("add(add(mul(1.0, tanh(mul(0.3, x_a_0))), mul(0.1, x_b_0)), 0.5)", toolbox.pset)
    (fitted,) = toolbox.improve(toolbox.clone(start))
    constants = [node.value for node in fitted if isinstance(getattr(node, "value", ""), float)]
    assert constants == pytest.approx([2.5, 0.8, -0.6, 4], abs=1e-5)
    assert "0.3" in str(start)


@pytest.mark.parametrize("pset", [tsf.safe_pset, numpy_only_pset])
def test_an_inner_constant_is_recovered_together_with_the_weights(pset):
    table, toolbox = planted(pset, scaling="terms", constant_steps=30)
    (fitted,) = toolbox.improve(tree("add(tanh(mul(0.3, x_a_0)), x_b_0)", toolbox.pset))
    assert fitted[3].value == pytest.approx(0.8, abs=1e-5)
    np.testing.assert_allclose(toolbox.model(fitted).predict(table), table.target, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "kim-zhang"},
        {"scaling": "terms"},
        {"metric": "smape"},
        {"pset": typed_pset()},
    ],
)
def test_fitting_never_raises_the_error(options):
    toolbox = tsf.formula_toolbox(TABLE, constant_steps=3, **options)
    gains = [
        toolbox.evaluate(individual).error - toolbox.evaluate(*toolbox.improve(individual)).error
        for individual in random_trees(toolbox.pset, 40, (1, 4))
    ]
    assert min(gains) >= 0 and np.count_nonzero(gains) > 5


@pytest.mark.parametrize("metric", ["nmse", "smape"])
def test_a_long_tables_weights_are_near_least_squares_and_scored_on_every_row(metric):
    y = 5 + np.sin(np.arange(50_000) / 3) + np.random.default_rng(0).normal(0, 0.1, 50_000)
    table = tsf.LagTable(y, 2)
    toolbox = tsf.formula_toolbox(table, scaling="terms", metric=metric)
    individual = toolbox.decode(["add", "y1", "y2"])
    predicted = toolbox.model(individual).predict(table)
    design = np.column_stack([table.X, np.ones(len(table))])
    best = design @ np.linalg.lstsq(design, table.target)[0]
    error = getattr(tsf.metrics, metric)
    assert toolbox.evaluate(individual).error == pytest.approx(error(table.target, predicted))
    assert error(table.target, predicted) == pytest.approx(error(table.target, best), rel=2e-3)
