import math
import pickle
import random
import re

import numpy as np
import pytest
import sympy
from formula_helpers import TABLE, random_trees, tree

import deap_tsforecast as tsf
from deap_tsforecast.formula.primitives import BUILT_IN

SHORT = TABLE.take(slice(20))
TOOLBOX = tsf.formula_toolbox(SHORT, tsf.safe_pset(SHORT, BUILT_IN))
MODELS = [TOOLBOX.model(individual) for individual in random_trees(TOOLBOX.pset, 150, (1, 3))]


def model(text):
    return TOOLBOX.model(tree(text, TOOLBOX.pset))


def by_sympy(expression):
    symbols = sympy.symbols([feature.name for feature in SHORT.features])
    with np.errstate(all="ignore"):
        return np.full(len(SHORT), sympy.lambdify(symbols, expression)(*SHORT.X.T), float)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("add(mul(y1, 2.0), sub(y1, add(1.0, 0.5)))", "3*y[t-1] - 1.5"),
        ("sub(mul(y1, y2), mul(y2, y1))", "0"),
        ("add(y2, div(y1, sub(y3, y3)))", "y[t-2] + 1"),
        ("mul(2.0, add(mul(y1, 3.0), y2))", "6*y[t-1] + 2*y[t-2]"),
        ("mul(2.0, aq(3.0, y1))", "6/sqrt(1 + y[t-1]^2)"),
        ("threshold(1.0, 0.0, max(y1, y1), y2)", "y[t-1]"),
    ],
)
def test_known_simplifications(text, expected):
    assert str(model(text).simplified()) == expected


def test_simplifying_keeps_the_values():
    for formula in MODELS:
        np.testing.assert_allclose(
            formula.simplified().predict(SHORT), formula.predict(SHORT), 1e-9, 1e-12
        )


@pytest.mark.parametrize("preset", ["koza", "kim-zhang"])
def test_the_simplify_operator_shortens_within_the_set(preset):
    toolbox, saved = tsf.formula_toolbox(SHORT, preset=preset), 0
    for individual in random_trees(toolbox.pset, 100, (1, 3)):
        size, error = len(individual), toolbox.evaluate(individual).error
        toolbox.simplify(individual)
        assert len(individual) <= size
        assert toolbox.evaluate(individual).error == pytest.approx(error)
        saved += size - len(individual)
    assert saved > 20


def test_text_read_as_python_gives_the_predictions():
    functions = vars(math) | {"min": min, "max": max, "abs": abs}
    for formula in [*MODELS, *(formula.simplified() for formula in MODELS)]:
        text = formula.to_text().replace("^", "**").replace(" % ", " @ divided_by @ ")
        expected = formula.predict(SHORT)
        for row, value in zip(SHORT.X[:4].tolist(), expected, strict=False):
            if not np.isfinite(value):
                continue  # Python raises, or gives a complex number
            names = {"y": row[::-1], "t": 3, "divided_by": ProtectedDivision()}
            assert eval(text, functions | names) == pytest.approx(value, rel=1e-9, abs=1e-12), text


class ProtectedDivision:
    """An infix operator with the precedence of `%`."""

    def __rmatmul__(self, left):
        twin = ProtectedDivision()
        twin.left = left
        return twin

    def __matmul__(self, right):
        return self.left / right if right else 1


def test_sympy_gives_the_predictions():
    edges = [
        "div(y1, sub(y2, y2))",
        "div(y1, 0.0)",
        "exp(mul(y1, 900.0))",
        "threshold(y1, y1, y2, y3)",
    ]
    for formula in [*MODELS[:80], *map(model, edges)]:
        expected = formula.predict(SHORT)
        np.testing.assert_allclose(by_sympy(formula.to_sympy()), expected, 1e-9, 1e-12)


@pytest.mark.parametrize(
    "names", [BUILT_IN, ["add", "sub", "mul", "div"], ["aq", "min", "exp", "mul"]]
)
def test_large_formulas_export_compactly_and_exactly(names):
    toolbox = tsf.formula_toolbox(SHORT, tsf.safe_pset(SHORT, names))
    random.seed(0)
    trees = (tsf.genRamped(toolbox.pset, 4, 9, max_size=130) for _ in range(1000))
    for individual in [nodes for nodes in trees if len(nodes) >= 100][:3]:
        formula = toolbox.model(individual)
        expression, latex = formula.to_sympy(), formula.to_latex()
        # Spelling branches out would make the expression grow exponentially.
        assert len([*sympy.preorder_traversal(expression)]) < 10 * formula.size
        assert latex.count("{") == latex.count("}")
        np.testing.assert_allclose(by_sympy(expression), formula.predict(SHORT), 1e-9, 1e-12)


def test_latex_rounds_constants_and_writes_lags():
    assert model("add(mul(0.123456, y1), y3)").to_latex(3) == "0.123 y_{t-1} + y_{t-3}"


@pytest.mark.parametrize(
    ("name", "text", "latex"),
    [
        ("heat", "heat[t]", r"\text{heat}_{t}"),
        ("y", "'y'[t]", r"\text{y}_{t}"),
        ("5% of $a_b & {c}", "'5% of $a_b & {c}'[t]", r"\text{5\% of \$a\_b \& \{c\}}_{t}"),
        ("\\input\n^", r"'\\input\n^'[t]", r"\text{\textbackslash{}input \textasciicircum{}}_{t}"),
    ],
)
def test_driver_names_stay_text(name, text, latex):
    table = tsf.LagTable(SHORT.target, [], exog={name: SHORT.last}, exog_lags=[0])
    toolbox, argument = tsf.formula_toolbox(table, preset="koza"), table.features[0].name
    formula = toolbox.model(tree(argument, toolbox.pset))
    assert (str(formula), formula.to_latex()) == (text, latex)
    assert formula.to_sympy() == sympy.Symbol(argument)
    assert toolbox.compile(tree(argument, toolbox.pset))(3.0) == 3


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        (["add", 1.0], "incomplete"),
        ([1.0, 1.0], "incomplete"),
        ([], "size"),
        (["eval", 1.0], "primitive's name"),
        ([{"primitive": "own", "arity": 1}, 1.0], "pass primitives="),
        ([{"kind": "Lead", "lag": 1}], "kind"),
    ],
)
def test_damaged_plain_data_is_refused(tokens, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        tsf.FormulaModel.from_dict({"kind": "formula", "tokens": tokens})


def test_sympy_expressions_substitute_rewrite_and_differentiate():
    formula = model("add(div(y1, y2), threshold(y1, y2, max(y3, 0.2), exp(y3)))")
    expression = pickle.loads(pickle.dumps(formula.to_sympy()))
    for row, expected in zip(SHORT.X[:5], formula.predict(SHORT), strict=False):
        point = dict(zip(sympy.symbols("y1:4"), row, strict=True))
        for form in (expression, expression.rewrite(sympy.Piecewise)):
            assert float(form.subs(point)) == pytest.approx(expected)
    assert float(model("div(y1, y2)").to_sympy().diff("y2").subs({"y1": 3, "y2": 2})) == -0.75


def test_latex_tells_a_function_of_a_driver_from_the_driver():
    plain, hinge = tsf.DriverLag("x", 0), tsf.Hinge("x", knot=15.0)
    assert tsf.FormulaModel((plain,)).to_latex() == r"\text{x}_{t}"
    assert "15" in tsf.FormulaModel((hinge,)).to_latex()
