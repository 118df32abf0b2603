import math
import operator
import pickle

import numpy as np
import pytest
from deap import gp
from formula_helpers import (
    LASER,
    TABLE,
    by_gp_compile,
    evolve,
    protectedDiv,
    random_trees,
    row_by_row,
    tree,
    tutorial_pset,
    typed_pset,
)

import deap_tsforecast as tsf
from deap_tsforecast.formula.engine import machine
from deap_tsforecast.formula.primitives import BUILT_IN

SHORT = TABLE.take(slice(40))
EXTREMES = [0.0, -0.0, 1.0, -1.0, 1e-300, 1e300, -1e300, 0.3, -2.5, 25.0, -800.0, 800.0]


def outputs(scorer, trees):
    language = scorer.language
    values, lines = machine.outputs(language.symbols, language.pack(trees), scorer.X)
    return values[lines]


def test_arithmetic_equals_gp_compile_through_overflow_and_division_by_zero():
    table = tsf.LagTable(np.random.default_rng(0).choice(EXTREMES, 700), 3)
    pset = tsf.safe_pset(table, ["add", "sub", "mul", "div", "min", "max", "threshold", "sqrt"])
    trees = random_trees(pset, 300)
    expected = np.array([by_gp_compile(individual, pset, table) for individual in trees])
    assert np.isnan(expected).any() and np.isinf(expected).any()
    np.testing.assert_array_equal(outputs(tsf.FormulaScorer(table, pset, "mae"), trees), expected)


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_primitive_on_extreme_operands(name):
    rng = np.random.default_rng(1)
    table = tsf.LagTable(np.append(rng.choice(EXTREMES, 900), rng.normal(0, 9, 300)), 4)
    pset = tsf.safe_pset(table, BUILT_IN)
    # The second choice of operands overflows to inf, and to NaN.
    wild = ["mul(y1, y2)", "sub(mul(y2, y3), mul(y3, y4))"] * 2
    for operands in (["y1", "y2", "y3", "y4"], wild, wild[::-1]):
        individual = tree(f"{name}({', '.join(operands[: BUILT_IN[name][1]])})", pset)
        got = outputs(tsf.FormulaScorer(table, pset, "mae"), [individual])[0]
        np.testing.assert_allclose(got, by_gp_compile(individual, pset, table), 1e-14, 1e-305)


@pytest.mark.parametrize("metric", ["nmse", "mse", "rmse", "mae", "mape", "smape", "worst_ape"])
def test_errors_of_random_trees_match_gp_compile(metric):
    toolbox = tsf.formula_toolbox(TABLE, preset="koza", metric=metric)
    trees = random_trees(toolbox.pset, 60, (1, 3))
    measure = getattr(tsf.metrics, metric)
    expected = [measure(TABLE.target, by_gp_compile(t, toolbox.pset, TABLE)) for t in trees]
    scores = toolbox.map(toolbox.evaluate, trees)
    np.testing.assert_allclose([score.error for score in scores], expected, 1e-9)
    assert scores == [toolbox.evaluate(individual) for individual in trees]


def test_mase_direction_and_a_callable_metric():
    naive = tree("y1", tsf.safe_pset(TABLE))

    def error(metric, table=TABLE):
        return tsf.formula_toolbox(table, preset="koza", metric=metric).evaluate(naive).error

    assert error("mase", tsf.LagTable(LASER, 1)) == pytest.approx(1)
    assert error("direction") == pytest.approx(np.mean(TABLE.target != TABLE.last))
    assert error(lambda a, p: np.median(abs(a - p))) == np.median(abs(TABLE.target - TABLE.last))


@pytest.mark.parametrize("scaling", [None, "linear", "terms"])
@pytest.mark.parametrize("metric", ["nmse", "mae", "smape"])
def test_a_non_finite_prediction_scores_worst(scaling, metric):
    toolbox = tsf.formula_toolbox(TABLE, scaling=scaling, metric=metric)
    huge = "mul(1e200, mul(y1, 1e200))"
    for text in (huge, f"add(y1, {huge})", f"sin({huge})", f"sub({huge}, {huge})"):
        individual = tree(text, toolbox.pset)
        assert toolbox.evaluate(individual) == (np.inf,)
        assert toolbox.evaluate(tsf.FormulaMax(individual)) == (0,)


def test_the_preset_has_the_papers_primitives_and_fitness():
    toolbox = tsf.formula_toolbox(TABLE, preset="kim-zhang")
    assert [p.name for p in toolbox.pset.primitives[object]] == ["add", "sub", "mul", "div"]
    individual = tsf.FormulaMax(tree("div(y1, sub(y2, y2))", toolbox.pset))
    error = np.mean((TABLE.target - 1) ** 2) / TABLE.target.var()
    assert toolbox.evaluate(individual)[0] == pytest.approx(1 / (1 + error + 5e-5), rel=1e-12)


@pytest.mark.parametrize("index", [slice(None, None, 2), slice(None, None, -1), [5, 3, 90]])
def test_any_choice_of_rows_is_scored_correctly(index):
    TABLE.target  # noqa: B018 (so that the choice is a view of it)
    table = TABLE.take(index)
    toolbox = tsf.formula_toolbox(table, preset="koza")
    score = toolbox.evaluate(tree("y1", toolbox.pset))
    assert score.error == pytest.approx(tsf.metrics.nmse(table.target, table.last))


def test_a_very_deep_tree_is_scored():
    pset = tsf.safe_pset(TABLE)
    deep = tsf.Formula([pset.mapping["sqrt"]] * 20_000 + [pset.mapping["y1"]])
    error = tsf.formula_toolbox(TABLE, pset, metric="mae").evaluate(deep).error
    assert error == pytest.approx(np.abs(TABLE.target - 1).mean())


def test_malformed_trees_are_refused_by_every_operator():
    toolbox = tsf.formula_toolbox(TABLE, constant_steps=2)
    add, y1 = toolbox.pset.mapping["add"], toolbox.pset.mapping["y1"]
    foreign = tsf.paper_pset(TABLE).mapping["div"]
    operators = [toolbox.evaluate, toolbox.mutate, toolbox.improve, toolbox.model, toolbox.simplify]
    for nodes in ([], [add], [add, y1], [y1, y1], [foreign, y1, y1]):
        for function in [*operators, lambda t: toolbox.mate(t, toolbox.individual())]:
            with pytest.raises(ValueError, match="incomplete"):
                function(tsf.Formula(nodes))
    with pytest.raises(ValueError, match="another primitive set"):
        toolbox.evaluate(tree("y9", tsf.safe_pset(tsf.LagTable(LASER, 9))))


def test_columns_that_the_machine_would_overrun_are_refused():
    toolbox = tsf.formula_toolbox(TABLE, constant_steps=2)
    individual, X = tree("mul(y3, 0.5)", toolbox.pset), toolbox.scorer.X
    for toolbox.scorer.X in (X[:2], X[:, :9].copy(), X.astype("float32"), X[::-1]):
        for function in (toolbox.evaluate, toolbox.improve):
            with pytest.raises(ValueError, match="contiguous"):
                function(individual)


def guarded_division(a, b):
    try:
        return a / b
    except ZeroDivisionError:
        return 7.0


def bare_guard(a, b):
    try:
        return a / b
    except Exception:
        return 7.0


def arrays_only(a, b):
    a[a > b] = 0.5
    return a.clip(-1, 1)


def in_place(a, b):
    a += b
    return a


def fussy(a, b):
    if 0.4 < a < 0.6:
        raise ValueError("not here")
    return a - b


# Function, arity, and whether it must be compiled.
CUSTOM = {
    "lambda": (lambda a, b: a if a > 2 * b else b * b, 2, True),
    "tutorial": (protectedDiv, 2, True),
    "cos": (math.cos, 1, True),
    "log": (math.log, 1, True),
    "exp": (lambda a: math.exp(2000 * a), 1, True),
    "ufunc": (np.arctan2, 2, True),
    "truediv": (operator.truediv, 2, True),
    "comparison": (operator.lt, 2, True),
    "five operands": (lambda a, b, c, d, e: a - b * c + d * e, 5, True),
    "raises": (fussy, 2, True),
    "guard": (guarded_division, 2, False),
    "bare guard": (bare_guard, 2, False),
    "max": (max, 2, False),
    "python only": (lambda a: float(f"{a:.1f}"), 1, False),
    "in place": (in_place, 2, False),
}


def check_against_python(toolbox, trees):
    compared = 0
    for individual, score in zip(trees, toolbox.map(toolbox.evaluate, trees), strict=True):
        predicted = toolbox.model(individual).predict(SHORT)
        assert score.error == pytest.approx(tsf.metrics.nmse(SHORT.target, predicted)), individual
        expected = row_by_row(individual, toolbox.pset, SHORT)
        if expected is not None:
            np.testing.assert_allclose(predicted, expected, 1e-9, 1e-12, err_msg=str(individual))
            compared += 1
    assert compared > len(trees) / 3


@pytest.mark.parametrize("name", CUSTOM)
def test_custom_primitives_agree_with_python_and_with_their_model(name):
    function, arity, compiles = CUSTOM[name]
    toolbox = tsf.formula_toolbox(SHORT, tsf.safe_pset(SHORT, ["add", "sub"]))
    toolbox.pset.addPrimitive(math.tanh, 1)
    toolbox.evaluate(toolbox.individual())
    toolbox.pset.addPrimitive(function, arity, name="own")
    assert toolbox.scorer.language.symbols is not None or not compiles
    operands = ", ".join(["y1", *["sub(y2, y2)"] * (arity - 1)])
    edge = tree(f"tanh(own({operands}))", toolbox.pset)
    check_against_python(toolbox, [edge, *random_trees(toolbox.pset, 50, (1, 3))])


def test_a_primitive_that_only_takes_arrays():
    pset = tsf.safe_pset(SHORT)
    pset.addPrimitive(arrays_only, 2)
    toolbox, before = tsf.formula_toolbox(SHORT, pset), SHORT.X
    model = toolbox.model(tree("add(arrays_only(y1, 0.3), arrays_only(-3.0, 1.0))", pset))
    np.testing.assert_allclose(
        model.predict(SHORT), np.where(SHORT.last > 0.3, 0.5, SHORT.last) - 1
    )
    np.testing.assert_array_equal(SHORT.X, before)


def test_a_primitive_cannot_read_outside_its_array():
    steps = np.arange(3.0)
    pset = tsf.safe_pset(SHORT)
    pset.addPrimitive(lambda a: steps[int(1e12 * a) if 0.4 < a < 0.6 else 0], 1, name="step")
    assert tsf.formula_toolbox(SHORT, pset).evaluate(tree("step(y1)", pset)) == (np.inf,)


@pytest.mark.parametrize("make", [tutorial_pset, typed_pset])
def test_users_sets_agree_with_python_before_and_after_evolving(make):
    toolbox = tsf.formula_toolbox(SHORT, make())
    assert (toolbox.scorer.language.symbols is None) == (make is typed_pset)
    check_against_python(toolbox, random_trees(toolbox.pset, 40, (1, 3)) + evolve(toolbox)[0])


def test_arguments_bind_by_name_then_by_position():
    pset = gp.PrimitiveSet("main", 2)
    pset.addPrimitive(operator.sub, 2)
    toolbox = tsf.formula_toolbox(TABLE, pset)
    assert str(toolbox.model(tree("sub(ARG0, ARG1)", pset))) == "y[t-1] - y[t-2]"
    pset.renameArguments(ARG0="y3", ARG1="latest")
    individual = tree("sub(y3, latest)", pset)
    assert str(toolbox.model(individual)) == "y[t-3] - y[t-1]"
    assert tsf.lag_set(individual) == {"y3", "latest"}


def test_terminals_added_later_reach_a_pickled_evaluate():
    toolbox = tsf.formula_toolbox(TABLE, preset="koza", metric="mae")
    pickle.dumps(toolbox.evaluate)
    tsf.add_terminals(toolbox.pset, [tsf.Rolling(10)])
    toolbox.pset.addPrimitive(lambda a: 2 * a, 1, name="twice")
    individual = tree("twice(mean10)", toolbox.pset)
    means = np.convolve(LASER[:299], np.ones(10) / 10, "valid")
    expected = np.abs(LASER[10:300] - 2 * means).mean()
    for evaluate in (pickle.loads(pickle.dumps(toolbox.evaluate)), toolbox.evaluate):
        assert evaluate(individual).error == pytest.approx(expected)
