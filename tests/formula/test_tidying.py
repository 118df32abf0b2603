"""Rewriting, tidying and choosing formulas, against the laws that made the data."""

import random

import numpy as np
import pytest

import deap_tsforecast as tsf
from deap_tsforecast.formula.primitives import BUILT_IN
from deap_tsforecast.formula.rewriting import rewritten

X = np.random.default_rng(0).uniform(0.2, 3, 300)


def table_of(target):
    return tsf.LagTable(target, 1, exog={"x": X}, exog_lags=[0])


def model_of(text, table):
    pset = tsf.safe_pset(table, BUILT_IN)
    tree = tsf.Formula.from_string(text.replace("X", "x_x_0"), pset)
    return tsf.FormulaScorer(table, pset).model(tree)


@pytest.mark.parametrize("expand", [False, True])
def test_rewriting_keeps_the_values_of_random_formulas_and_changes_most(expand):
    table = table_of(np.sin(5 * X))
    toolbox = tsf.formula_toolbox(table, tsf.safe_pset(table, BUILT_IN), initial_heights=(2, 3))
    random.seed(0)
    models = [*map(toolbox.model, toolbox.population(n=200))]
    models = [own for own in models if np.isfinite(own.predict(table)).all()]
    forms = [tsf.FormulaModel(rewritten(own.tokens, table, expand)) for own in models]
    for model, form in zip(models, forms, strict=True):
        expected = model.predict(table)
        np.testing.assert_allclose(form.predict(table), expected, 1e-9, 1e-8 * np.ptp(expected))
    assert sum(model != form for model, form in zip(models, forms, strict=True)) > len(models) / 2


@pytest.mark.parametrize(
    ("target", "guess", "law"),
    [
        (2 * X**3, "mul(mul(X, 1.9), mul(X, abs(X)))", "2*x[t]^3"),
        (3 * np.exp(-X / 2), "exp(add(1.1, mul(-0.4, X)))", "3*exp(-0.5*x[t])"),
        (X / (1 + 4 * X), "div(mul(2.1, X), add(2.1, mul(7.5, X)))", "x[t]/(1 + 4*x[t])"),
        (5 * np.cos(2 * X), "mul(-4.9, sin(add(mul(-2.01, X), -1.5)))", "5*cos(2*x[t])"),
        (1.5 * np.sqrt(X), "add(mul(1.4, sqrt(X)), mul(0.01, y1))", "1.5*sqrt(x[t])"),
        (
            2 * abs(X - 1.5),
            "max(sub(mul(2.1, X), 3.1), sub(2.9, mul(1.9, X)))",
            "2*abs(x[t] - 1.5)",
        ),
    ],
)
def test_a_rough_guess_is_tidied_into_its_law(target, guess, law):
    table = table_of(target)
    assert tsf.tidy(model_of(guess, table), table).to_text(12) == law


def test_noise_leaves_few_digits_and_costs_little_error():
    table = table_of(2.3456 * X + np.random.default_rng(1).normal(0, 0.3, len(X)))
    tidied = tsf.tidy(model_of("add(mul(2.1, X), add(mul(0.1, y1), 0.1))", table), table)
    assert tidied.to_text() in ("2.3*x[t]", "2.33*x[t]", "2.34*x[t]", "2.35*x[t]")


@pytest.mark.parametrize("held_out", [False, True])
def test_a_front_chooses_the_true_size(held_out):
    train, later = table_of(X**2 + np.random.default_rng(2).normal(0, 0.1, len(X))).split(0.6)
    guesses = [
        "0.5",
        "mul(0.5, X)",
        "mul(0.5, square(X))",
        "add(mul(0.5, square(X)), sin(mul(0.01, y1)))",
    ]
    front = tsf.FormulaFront(
        [model_of(own, train) for own in guesses], train, later if held_out else None
    )
    np.testing.assert_allclose(
        front.best.predict(later), later.column(tsf.DriverLag("x", 0)) ** 2, 0.01
    )
    frame = front.frame()
    assert frame["error"].is_monotonic_decreasing and frame["size"].is_monotonic_increasing
    assert ("held-out error" in frame) == held_out and front.formulas[front.choice] == front.best


def test_a_front_refuses_formulas_that_are_undefined():
    table = table_of(X)
    with pytest.raises(ValueError, match="finite"):
        tsf.FormulaFront([model_of("ln(sub(X, 9.0))", table)], table)


def test_the_tidy_operator_shortens_a_tree_and_keeps_its_error():
    toolbox = tsf.formula_toolbox(table_of(np.exp(X)))
    tree = tsf.Formula.from_string("add(add(y1, cube(y1)), exponential(abs(x_x_0)))", toolbox.pset)
    (tidied,) = toolbox.tidy(toolbox.clone(tree))
    assert tsf.lag_set(tidied) == {"x_x_0"} and toolbox.evaluate(tidied).error < 1e-20
