"""The plots of an experiment hold the numbers of its tables."""

import io
from dataclasses import replace
from functools import partial

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import deap_tsforecast as tsf
from deap_tsforecast.experiments.friedman import FriedmanTest

matplotlib.use("agg")
ODD = "_cost $\\x$ <b>"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def results():
    laser, koza = tsf.datasets.laser(), partial(tsf.formula_toolbox, preset="koza")
    series = {"early": laser[:120], ODD: laser[120:240]}
    tables = {name: tsf.LagTable(y, 3).split(80) for name, y in series.items()}
    variants = {ODD: koza, "short": {"toolbox": koza, "ngen": 2}}
    return tsf.run_experiment(variants, tables, seeds=3, population=15, ngen=4)


def rows(table, series, variant):
    return table[(table["series"] == series) & (table["variant"] == variant)]


def legend_of(figure):
    figure.savefig(io.BytesIO(), dpi=20)  # an odd name that was read as mathematics would raise
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_convergence_has_a_panel_for_each_series_and_a_band_for_each_variant(results):
    panels = tsf.plots.convergence(results)
    assert [ax.get_title() for ax in panels] == ["early", ODD]
    assert legend_of(panels[0].figure) == [ODD, "short"]
    for ax in panels:
        for variant, line, band in zip([ODD, "short"], ax.lines, ax.collections, strict=True):
            best = rows(results.logs, ax.get_title(), variant)["best"].to_numpy().reshape(3, -1)
            np.testing.assert_allclose(line.get_ydata(), np.median(best, axis=0))
            corners = band.get_paths()[0].vertices
            last = np.unique(corners[corners[:, 0] == best.shape[1] - 1, 1])
            np.testing.assert_allclose(last, np.unique(np.percentile(best[:, -1], [25, 75])))


def test_choosing_series_variants_and_axes(results):
    _, given = plt.subplots(2)
    assert (
        tsf.plots.convergence(results, "size", series=ODD, variant="short", ax=given[1]) is given[1]
    )
    sizes = rows(results.logs, ODD, "short").groupby("gen")["size"].median()
    np.testing.assert_allclose([line.get_ydata() for line in given[1].lines], [sizes])
    assert list(tsf.plots.box_plot(results, ax=given)) == list(given)
    with pytest.raises(ValueError, match="each of the 2 series, not 1"):
        tsf.plots.convergence(results, ax=given[0])
    with pytest.raises(ValueError, match="series must be one of 'early'"):
        tsf.plots.convergence(results, series="late")
    with pytest.raises(ValueError, match="with variant="):
        tsf.plots.selection_dynamics(results)
    with pytest.raises(TypeError, match="series= chooses among Results"):
        tsf.plots.convergence([], series="early")
    many = pd.concat([results.runs.assign(series=str(at)) for at in range(25)])
    with pytest.raises(ValueError, match="limit of 24 panels"):
        tsf.plots.box_plot(replace(results, runs=many))


def test_a_variant_that_failed_on_one_series_keeps_its_place(results):
    logs, runs = (own.drop(rows(own, "early", ODD).index) for own in (results.logs, results.runs))
    partly = replace(results, logs=logs, runs=runs)
    first, second = tsf.plots.convergence(partly)
    assert [own.get_color() for own in first.lines] == [own.get_color() for own in second.lines]
    assert sorted(
        len(own.get_offsets()) for own in tsf.plots.box_plot(partly, series="early").collections
    ) == [0, 3]


def test_selection_dynamics(results):
    ax = tsf.plots.selection_dynamics(results, series="early", variant="short")
    response = rows(results.logs, "early", "short").groupby("gen")["cumulative_response"].median()
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), response)


def test_each_run_is_a_point_beside_the_naive_error(results):
    boxes, sizes = tsf.plots.box_plot(results), tsf.plots.error_against_size(results)
    assert legend_of(sizes[0].figure) == [ODD, "short", "naive"]
    assert legend_of(boxes[0].figure) == ["naive"]
    runs = rows(results.runs, ODD, "short")
    np.testing.assert_allclose(boxes[1].collections[1].get_offsets()[:, 0], runs["test_error"])
    np.testing.assert_allclose(sizes[1].collections[1].get_offsets(), runs[["size", "test_error"]])
    naive = runs["naive_error"].iloc[0]
    assert boxes[1].lines[0].get_xdata()[0] == sizes[1].lines[0].get_ydata()[0] == naive


def test_infinite_errors_are_counted(results):
    runs = results.runs.copy()
    runs.loc[runs["seed"] == 0, "test_error"] = np.inf
    ax = tsf.plots.box_plot(replace(results, runs=runs), series="early")
    assert ax.get_yticklabels()[1].get_text() == "short\n(1 infinite)"


def test_the_critical_difference_diagram(results):
    test = FriedmanTest(pd.DataFrame([[3, 1, 4, 2]] * 8, columns=["c", ODD, "d", "b"]))
    ax = tsf.plots.critical_difference(test)
    ax.figure.savefig(io.BytesIO(), dpi=20)

    def spans(label):
        return [list(own.get_xdata()) for own in ax.lines if own.get_label() == label]

    assert spans("group") == [[1, 2], [2, 3], [3, 4]]
    assert spans("critical difference") == [[1, 1 + test.critical_difference]]
    assert [own.get_text() for own in ax.texts[:4]] == [
        f"{ODD} (1.00)", "b (2.00)", "c (3.00)", "d (4.00)",
    ]  # fmt: skip
    assert f"p = {results.friedman().p:.2g}" in tsf.plots.critical_difference(results).get_xlabel()
