"""What IPython makes of models, summaries and results."""

import random
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from forecast_helpers import driven, long_frame, monthly
from IPython.core.formatters import DisplayFormatter

import deap_tsforecast as tsf
from deap_tsforecast.formula.expression import CALLS
from deap_tsforecast.models.effects.terms import Effect
from deap_tsforecast.models.html_tables import FormulaFrame
from deap_tsforecast.models.listing import individuals_frame

ODD = "a_b $x$ <b>&"
SMALL = {"population": 10, "generations": 2, "runs": 1}
TABLE = tsf.LagTable(tsf.datasets.laser()[:200], 3)


def shown(value):
    return DisplayFormatter().format(value)[0]


def lines(model):
    latex = shown(model)["text/latex"]
    return latex.partition(r"\begin{aligned} ")[2].rpartition(r" \end{aligned}$")[0].split(r" \\ ")


def cells(value):
    """The text of each cell by row, which also shows that the markup is sound."""
    root = ElementTree.fromstring(shown(value)["text/html"])
    assert "mathjax_ignore" in root.get("class") and root.find(".//b") is None
    return [["".join(cell.itertext()) for cell in row] for row in root.iter("tr")]


def lag(at, weight=1.0):
    return tsf.FormulaModel.linear({tsf.Lag(at): weight})


def test_a_formula_is_an_equation_for_its_own_target():
    assert lines(lag(2, 0.5)) == ["y_{t} &= 0.5 y_{t-2}"]
    assert shown(lag(2, 0.5))["text/plain"] == "0.5*y[t-2]"
    assert lines(tsf.FormulaModel((tsf.Lag(1),), horizon=3)) == ["y_{t+2} &= y_{t-1}"]


def test_a_long_sum_is_cut_only_between_its_outermost_terms():
    total = tsf.FormulaModel.linear({tsf.Lag(at): at / 7 for at in range(1, 20)})
    first, *rest = lines(total)
    assert len(rest) > 1
    joined = first + "".join(own.removeprefix(r"&\quad {}") for own in rest)
    assert joined == f"y_{{t}} &= {total.to_latex()}"
    assert len(lines(tsf.FormulaModel((CALLS["tanh"], *total.tokens)))) == 1


def test_an_average_lists_its_heaviest_members():
    average = tsf.ModelAverage([lag(at) for at in range(1, 13)], range(1, 13))
    rows = lines(average)
    assert rows[0] == rf"\text{{weight }} {12 / 78:.3f} \quad y_{{t}} &= y_{{t-12}}"
    assert len(rows) == 11 and "and 2 more" in rows[-1]


def test_a_formula_of_a_transformed_series_is_not_passed_off_as_one_of_y():
    model = tsf.Transformed(lag(1, 0.5), tsf.Transform(power="log", scale=2.0))
    assert lines(model) == ["z_{t} &= 0.5 z_{t-1}", r"&\quad \text{where z[t] = (log(1 + y[t]))/2}"]


def test_a_names_special_characters_stand_outside_text_where_mathjax_reads_them():
    model = tsf.FormulaModel.linear({tsf.DriverLag("a_b $x\\}", 1): 2.0})
    name = r"\text{a}\_\text{b }\$\text{x}\backslash\text{}\}\text{}"
    assert lines(model) == [rf"y_{{t}} &= 2.0\,{name}_{{t-1}}"]


def test_what_has_no_equation_is_text():
    deep = tsf.FormulaModel((*[CALLS["tanh"]] * 900, tsf.Lag(1)))
    assert shown(deep) == {"text/plain": str(deep)}
    assert r"\text{formula model of y[t-1]}" in lines(tsf.ModelAverage([lag(1), deep]))[1]


@pytest.mark.parametrize(("log", "form"), [(False, "{}"), (True, r"\exp({})")])
def test_effects_are_an_equation_beside_their_baseline(log, form):
    effects = (Effect((tsf.DriverLag("heat", 0), tsf.DriverLag("wind", 2)), -0.25),)
    bare = tsf.fit_effects(monthly(60), 3, evolve=False)
    ranges = dict.fromkeys(("heat", "wind"), (0, 1, 2))
    model = replace(bare, effects=effects, log=log, ranges=ranges)
    total = r"\text{baseline} - 0.25\,\text{heat}_{t}\,\text{wind}_{t-2}"
    assert lines(model) == ["y_{t} &= " + form.format(total)]


def test_a_forecaster_is_its_summary():
    y, exog = driven(60)
    forecaster = tsf.Forecaster(known_ahead=[ODD], **SMALL)
    assert list(shown(forecaster)) == ["text/plain"]
    forecaster.fit(y, exog.set_axis([ODD], axis=1))
    panel = tsf.PanelForecaster(mode="pooled", **SMALL).fit(long_frame({ODD: monthly(40)}))
    for own in (forecaster, panel):
        words = "".join(":".join(row) for row in cells(own))
        assert "".join(words.split()) == "".join(own.summary().split())
    assert ODD in dict(row for row in cells(forecaster) if len(row) == 2)["Main formula"]


def test_a_formula_keeps_its_lines_and_its_length():
    text = f"z[t] = {ODD * 20}\nwhere z[t] = log(y[t])"
    assert cells(FormulaFrame({"formula": [text]}))[1] == ["0", text]


def test_a_backtest_is_its_scores():
    columns = {"y": [1.0, 2.0], "forecast": [2.0, 4.0], "naive": [1.0, 2.5]}
    others = {"seasonal_naive": 9.0, "linear_ar": 9.0, "scale": 1.0, "cutoff": [0, 1]}
    backtest = tsf.Backtest(pd.DataFrame(columns | others), 1)
    assert [row[:2] for row in cells(backtest)[:3]] == [
        ["", "mae"], ["forecast", "1.5"], ["naive", "0.25"],
    ]  # fmt: skip
    assert "does not beat: naive." in shown(backtest)["text/html"]


def test_results_are_their_summary_beside_the_naive_error():
    variants = {ODD: tsf.formula_toolbox, "plain": tsf.formula_toolbox}
    series = {"a": TABLE.split(100), ODD: TABLE.split(150)}
    results = tsf.run_experiment(variants, series, 3, population=10, ngen=1)
    runs = results.runs[:3]
    first = cells(results)[2]
    assert first[:4] == ["a", ODD, "3", "0"]
    assert first[-2:] == [f"{runs[name].median():.4g}" for name in ("test_error", "naive_error")]
    assert cells(results.friedman())[2] == [ODD, "1.5", ""]


@pytest.mark.parametrize("individual", [tsf.Formula, tsf.FormulaErrorSize])
def test_individuals_are_listed_with_their_models_in_full(individual):
    random.seed(1)
    toolbox = tsf.formula_toolbox(TABLE, individual=individual)
    population, _ = tsf.eaElitist(toolbox.population(n=70), toolbox, 0.9, 0.2, 2)
    frame = individuals_frame(population, toolbox)
    np.testing.assert_array_equal(frame.iloc[:, :-3], [own.fitness.values for own in population])
    errors = [
        tsf.metrics.nmse(TABLE.target, toolbox.model(own).predict(TABLE)) for own in population
    ]
    np.testing.assert_allclose(frame["error"], errors, rtol=1e-6)
    assert [row[-1] for row in cells(frame)[1:]] == [str(toolbox.model(i)) for i in population[:60]]
    assert "first 60 of 70 rows" in shown(frame)["text/html"]
    assert individuals_frame(toolbox.population(n=2)).iloc[:, 0].isna().all()


def test_summaries_and_fronts_are_tables():
    forecaster = tsf.Forecaster(**SMALL).fit(monthly(60))
    panel = tsf.PanelForecaster(mode="pooled", **SMALL).fit(long_frame({"a": monthly(40)}))
    for own in (forecaster, panel):
        assert cells(own.summary()) == cells(own)
        assert shown(own.summary())["text/plain"] == own.summary()
    front = forecaster.front()
    assert [row[-1] for row in cells(front)[1:]] == front["formula"].tolist()


@pytest.mark.parametrize("hall", [tsf.SizeFront(), tsf.LagHallOfFame(3)])
def test_a_hall_and_its_front_are_tables(hall):
    random.seed(1)
    toolbox = tsf.formula_toolbox(TABLE)
    tsf.eaElitist(toolbox.population(n=20), toolbox, 0.9, 0.2, 2, halloffame=hall)
    assert [row[-1] for row in cells(hall)[1:]] == [*map(str, hall)]
    assert shown(hall[0])["text/plain"] == str(hall[0])
    front = tsf.FormulaFront.from_halloffame(hall, toolbox)
    assert [row[-1] for row in cells(front)[1:]] == front.frame()["formula"].tolist()
