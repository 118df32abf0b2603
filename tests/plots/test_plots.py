"""Each plot holds the numbers that it was given."""

import io
import random
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from deap import tools

import deap_tsforecast as tsf
from deap_tsforecast.formula.expression import CALLS

matplotlib.use("agg")
ODD = "_cost $\\x$ <b>\x1b"
SMALL = {"population": 10, "generations": 2, "runs": 1}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def evolve(make, seed=0, generations=5):
    random.seed(seed)
    toolbox = make(tsf.LagTable(tsf.datasets.laser()[:300], lags=4))
    return toolbox, *tsf.eaElitist(toolbox.population(n=30), toolbox, 0.8, 0.3, generations)


def line(ax, label):
    (found,) = [own for own in ax.lines if own.get_label() == label]
    return found


def labels(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(13),
        pd.period_range("2020-01", periods=13, freq="M"),
        pd.date_range("2020-01-01", periods=13, freq="h", tz="Asia/Tokyo"),
    ],
)
@pytest.mark.parametrize("h", [1, 3])
def test_fan_chart(index, h):
    y = pd.Series(np.arange(10.0), index[:10])
    forecast = pd.DataFrame({"forecast": 10.0, "lo-80": 8.0, "hi-80": 13.0}, index[10 : 10 + h])
    given = plt.subplots()[1]
    assert tsf.plots.fan_chart(forecast, y, last=4, ax=given) is given
    given.figure.canvas.draw()
    assert line(given, "observed").get_ydata().tolist() == [6, 7, 8, 9]
    assert line(given, "forecast").get_ydata().tolist() == [10] * h
    (band,) = given.collections
    assert set(band.get_paths()[0].vertices[:, 1]) == {8, 13}


def test_fan_chart_of_a_panel_needs_an_id():
    frame = pd.DataFrame({"unique_id": ["a", "b"], "ds": [1, 1], "forecast": [1.0, 2.0]})
    with pytest.raises(ValueError, match="unique_id"):
        tsf.plots.fan_chart(frame)
    assert line(tsf.plots.fan_chart(frame, unique_id="b"), "forecast").get_ydata().tolist() == [2]


@pytest.mark.parametrize("h", [1, 4])
def test_backtest(h):
    y = tsf.datasets.airline()
    ax = tsf.plots.backtest(tsf.Forecaster(**SMALL).backtest(y, h, windows=2, level=80))
    assert line(ax, "observed").get_ydata().tolist() == y.iloc[-2 * h :].tolist()
    assert line(ax, "naive").get_ydata()[0] == y.iloc[-2 * h - 1]


def test_convergence_takes_the_median_and_keeps_ended_runs():
    runs = []
    for values in ([9, 5, 1], [8, 2], [7, 6, 3]):
        runs.append(tools.Logbook())
        for gen, value in enumerate(values):
            runs[-1].record(gen=gen, min=value)
    assert tsf.plots.convergence(runs, "min").lines[0].get_ydata().tolist() == [8, 5, 2]
    with pytest.raises(ValueError, match="no field 'best'"):
        tsf.plots.convergence(runs)


def test_selection_dynamics():
    logbook = evolve(tsf.network_toolbox)[2]
    means = np.array(logbook.select("adjusted"))
    ax = tsf.plots.selection_dynamics(logbook)
    np.testing.assert_allclose(line(ax, "response R").get_ydata(), means - means[0])
    ax = tsf.plots.selection_dynamics(logbook, cumulative=False)
    np.testing.assert_allclose(line(ax, "response R").get_ydata()[1:], np.diff(means))


def test_error_against_size_draws_the_front():
    population = evolve(tsf.formula_toolbox)[1]
    points = {(len(own), own.fitness.error) for own in population}
    front = {a for a in points if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in points)}
    ax = tsf.plots.error_against_size(population, baseline=1.0)
    assert set(map(tuple, line(ax, "front").get_xydata())) == front


def test_lag_importance():
    models = [tsf.FormulaModel((tsf.Lag(lag),)) for lag in (1, 2)]
    ax = tsf.plots.lag_importance(tsf.ModelAverage(models, [1, 3]))
    assert [own.get_text() for own in ax.get_yticklabels()] == ["y[t-2]", "y[t-1]"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.75, 0.25])


def test_formula_tree_joins_sums_and_keeps_signs():
    add, sub, mul = CALLS["add"], CALLS["sub"], CALLS["mul"]
    # 1 + (y[t-1] - y[t-2]) - 3*y[t-3] - 4
    tokens = (sub, sub, add, 1.0, sub, tsf.Lag(1), tsf.Lag(2), mul, 3.0, tsf.Lag(3), 4.0)
    expected = "+ 1 \N{MINUS SIGN} y[t-1] y[t-2] \N{MULTIPLICATION SIGN} -3 y[t-3] -4"
    assert labels(tsf.plots.formula_tree(tsf.FormulaModel(tokens))) == expected.split()


def test_formula_tree_boxes_do_not_overlap():
    toolbox, population, _ = evolve(tsf.formula_toolbox, generations=0)
    largest = max(population, key=len)
    for source in (largest, toolbox.model(largest)):
        ax = tsf.plots.formula_tree(source)
        ax.figure.canvas.draw()
        boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
        assert len(boxes) > 3 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_forecasters_tree_defines_its_transformed_series():
    model = tsf.Forecaster(simple_members=False, recipe=tsf.Recipe(formula_runs=0), **SMALL).fit(
        tsf.datasets.airline()
    )
    ax = tsf.plots.formula_tree(model)
    assert "where z[t] =" in ax.get_xlabel().replace("\n", " ")
    assert not any(label.startswith("y[") for label in labels(ax))
    with pytest.raises(ValueError, match="no NetworkModel"):
        tsf.plots.network_graph(model)


def test_network_graph_has_the_models_arcs():
    toolbox, population, _ = evolve(tsf.network_toolbox)
    model = toolbox.model(max(population, key=len))
    ax = tsf.plots.network_graph(model)
    names = {text.get_bbox_patch(): text.get_text().split("\n")[0] for text in ax.texts}
    assert [(names[arrow.patchA], names[arrow.patchB]) for arrow in ax.patches] == model.arcs


@pytest.mark.parametrize(
    "draw",
    [
        lambda: tsf.plots.lag_importance({ODD: 1.0}),
        lambda: tsf.plots.formula_tree(tsf.FormulaModel((tsf.DriverLag(ODD),))),
        lambda: tsf.plots.convergence({ODD: evolve(tsf.formula_toolbox, generations=1)[2]}),
        lambda: tsf.plots.fan_chart(pd.DataFrame({"forecast": 1}, [1]), pd.Series([1], name=ODD)),
    ],
)
def test_users_text_stays_text(draw):
    with plt.rc_context({"svg.fonttype": "none"}):
        draw().figure.savefig(svg := io.BytesIO(), format="svg")
    text = "".join(ElementTree.fromstring(svg.getvalue()).itertext())
    assert "_cost $\\" in text and "x$ <b>\\x1b" in text
