"""A baseline with evolved effects, against planted truths."""

import json
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, tools
from matplotlib.figure import Figure

import deap_tsforecast as tsf

QUICK = tsf.Recipe(effect_generations=8)
DAYS, H = pd.date_range("2021-01-01", periods=1000), 28


def shop(seed=0, cooling=2.0, noise=1.0):
    """Sales that rise with heat above 20, in rain, at weekends and on the first of the month."""
    rng = np.random.default_rng(seed)
    exog = pd.DataFrame({"heat": rng.uniform(5, 35, len(DAYS))}, DAYS)
    exog["sky"] = rng.choice(["rain", "sun", "fog"], len(DAYS))
    truth = cooling * (exog["heat"] - 20).clip(lower=0) + 5 * (exog["sky"] == "rain")
    truth += 10 * (DAYS.day_of_week > 4) + 15 * (DAYS.day == 1) - 5
    return truth + noise * rng.normal(size=len(DAYS)), exog, truth


def fitted(y, exog, **options):
    return tsf.fit_effects(y, H, exog, known_ahead=["heat", "sky"], recipe=QUICK, **options)


Y, EXOG, TRUTH = shop()
PAST = Y[:-H]


@pytest.fixture(scope="module")
def model():
    return fitted(PAST, EXOG)


def test_evolution_finds_what_the_fixed_terms_miss(model):
    plain = fitted(PAST, EXOG, evolve=False)
    errors = [np.abs(own.simulate(PAST, H, EXOG) - TRUTH[-H:]).mean() for own in (model, plain)]
    assert errors[0] < 0.6 and errors[1] > 3
    assert 0 < model.to_frame()["evolved"].sum() <= 20


def test_the_parts_are_the_planted_ones(model):
    parts = model.explain(PAST, H, EXOG)
    np.testing.assert_allclose(parts.sum(axis=1), model.simulate(PAST, H, EXOG))
    weekend, rain = parts.index.day_of_week > 4, EXOG["sky"][-H:] == "rain"
    np.testing.assert_allclose(parts["week"], 10 * (weekend - 2 / 7), atol=0.8)
    np.testing.assert_allclose(parts["month"], 15 * (parts.index.day == 1), atol=1)
    assert parts["sky"][rain].mean() - parts["sky"][~rain].mean() == pytest.approx(5, abs=0.5)
    curve = model.response("heat", PAST, EXOG)
    truth = 2 * (np.maximum(curve.index - 20, 0) - max(0, EXOG["heat"][:-H].median() - 20))
    np.testing.assert_allclose(curve, truth, atol=1.2)


def test_two_seasons_that_multiply_are_told_apart():
    hours = pd.date_range("2024-01-01", periods=24 * 50, freq="h")
    noise = np.random.default_rng(0).normal(0, 0.01, len(hours))
    y = pd.Series(np.exp(5 + (hours.hour > 11) + 0.5 * (hours.day_of_week > 4) + noise), hours)
    model = tsf.fit_effects(y, 168, evolve=False)
    parts = model.explain(y, 168)
    assert model.log and list(parts) == ["level", "day", "week"]
    np.testing.assert_allclose(parts.sum(axis=1), y[-168:], rtol=0.05)
    assert np.array_equal(parts["day"] > 0, parts.index.hour > 11)
    assert np.array_equal(parts["week"] > 0, parts.index.day_of_week > 4)


def test_a_moving_holiday_is_foreseen():
    days = pd.date_range("2019-01-01", "2024-11-30")
    closed = (days.month == 11) & (days.day_of_week == 3) & (days.day >= 22) & (days.day <= 28)
    noise = np.random.default_rng(0).normal(size=len(days))
    y = pd.Series(50 - 30 * closed - 10 * (days.day_of_week > 4) + noise, days)
    parts = tsf.fit_effects(y[:-7], 7, holidays="US", evolve=False).explain(y[:-7], 7)
    np.testing.assert_allclose(parts["holidays"], -30 * closed[-7:], atol=2)


def test_the_baseline_follows_a_break_and_reads_around_gaps():
    y = PAST + 100 * (PAST.index >= PAST.index[-60])
    y = y.mask(np.random.default_rng(1).random(len(y)) < 0.1)
    assert np.abs(fitted(y, EXOG).simulate(y, H, EXOG) - 100 - TRUTH[-H:]).mean() < 4


def test_a_forecast_reads_nothing_after_its_origin(model):
    history, origins = tsf.LagTable(Y, 1, exog=EXOG).history, np.array([500, len(PAST) - 1])
    known, unknown = (model.paths(history, origins, H, own) for own in (history.drivers, ()))
    for at, origin in enumerate(origins + 1):
        np.testing.assert_allclose(known[at], model.simulate(Y[:origin], H, EXOG), atol=1e-8)
        still = EXOG[:origin].reindex(DAYS).ffill()
        np.testing.assert_allclose(unknown[at], model.simulate(Y[:origin], H, still), atol=1e-8)
    short = model.simulate(PAST[-model.reach :], H, EXOG)
    np.testing.assert_allclose(short, known[1], atol=1e-8)


def test_a_fit_reads_nothing_after_its_table():
    def forecast(y):
        table = tsf.LagTable(y, 1, exog=EXOG).take(slice(600))
        toolbox = tsf.effects_toolbox(table, 7, known_ahead=["heat"])
        return toolbox.models([])[0].simulate(Y[:601], 7, EXOG)

    np.testing.assert_array_equal(forecast(Y), forecast(Y.where(DAYS[600] >= DAYS, 1e6)))


def test_a_driver_is_needed_only_if_it_is_known_ahead(model):
    with pytest.raises(ValueError, match="'heat' is needed at"):
        model.simulate(PAST, H, EXOG[:-H])
    y = 3 * EXOG["heat"].shift(2).dropna() - 50
    lagged = tsf.fit_effects(y[:-2], 2, EXOG[["heat"]][:-2], recipe=QUICK)
    np.testing.assert_allclose(lagged.simulate(y[:-2], 2, EXOG[["heat"]][:-2]), y[-2:], atol=0.1)


def test_plain_data_gives_the_same_forecast_and_intervals(model):
    again = tsf.model_from_dict(json.loads(json.dumps(model.to_dict())))
    assert str(again) == str(model) and again.explain(PAST, H, EXOG).equals(
        model.explain(PAST, H, EXOG)
    )
    intervals = tsf.VaryingIntervals.fit(model, PAST, H, EXOG)
    loaded = tsf.VaryingIntervals.from_dict(json.loads(json.dumps(intervals.to_dict())))
    assert loaded.forecast(PAST, H, EXOG).equals(intervals.forecast(PAST, H, EXOG))
    with pytest.raises(ValueError, match="range of a driver"):
        tsf.model_from_dict(model.to_dict() | {"ranges": {}})


def test_deaps_own_algorithm_runs_a_pickled_toolbox():
    toolbox = tsf.effects_toolbox(tsf.LagTable(PAST, 1, exog=EXOG), H, known_ahead=["heat", "sky"])
    toolbox, hall = pickle.loads(pickle.dumps(toolbox)), tools.HallOfFame(1)
    random.seed(0)
    algorithms.eaSimple(toolbox.population(n=6), toolbox, 0.5, 0.9, 5, None, hall, False)
    best = toolbox.decode(json.loads(json.dumps(toolbox.encode(hall[0]))))
    assert np.abs(toolbox.models(best)[0].simulate(PAST, H, EXOG) - TRUTH[-H:]).mean() < 1


def test_a_panel_shares_terms_and_a_short_series_borrows_weights():
    shops = {at: shop(at, cooling) for at, cooling in enumerate([1, 2, 3, 2])}
    series = {at: own[0][-H - 20 if at == 3 else 0 : -H] for at, own in shops.items()}
    models = fitted(series, {at: own[1] for at, own in shops.items()})
    for at, (_, exog, _) in shops.items():
        curve = models[at].response("heat", series[at], exog)
        rise = curve.iloc[-1] - curve.iloc[0]
        assert rise / (curve.index[-1] - 20) == pytest.approx([1, 2, 3, 2][at], abs=0.5)
    # Its 20 days hold no first of a month.
    assert not (series[3].index.day == 1).any()
    assert models[3].explain(series[3], H, shops[3][1])["month"].max() > 5


def test_intervals_widen_where_the_noise_does():
    hours = pd.date_range("2024-01-01", periods=24 * 80, freq="h")
    wave = np.sin(2 * np.pi * hours.hour.to_numpy() / 24)
    y = pd.Series(9 * wave + np.exp(wave) * np.random.default_rng(0).normal(size=len(hours)), hours)
    past, later = y[:-480], y[-480:]
    found = tsf.VaryingIntervals.fit(tsf.fit_effects(past, 480, evolve=False), past, 480)
    bands = found.forecast(past, 480, level=80)
    inside, loud = later.between(bands["lo-80"], bands["hi-80"]), wave[-480:] > 0
    assert 0.72 < inside[loud].mean() < 0.92 and 0.72 < inside[~loud].mean() < 0.92
    width = (bands["hi-80"] - bands["lo-80"]).groupby(later.index.hour).mean()
    assert 4 < width[6] / width[18] < 11  # the truth is 7.4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[5.0] * 40, [0.0] * 40, [1.0, 2, 3], [*range(60)]])
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_plain_series_are_continued_in_any_unit(values, unit):
    y = unit * pd.Series(values, pd.date_range("2024-01-01", periods=len(values)))
    bands = tsf.VaryingIntervals.fit(tsf.fit_effects(y, 2, recipe=QUICK), y, 2).forecast(y, 2)
    assert np.isfinite(bands).all(axis=None)
    step = 2 * values[-1] - values[-2]
    assert bands["forecast"].iloc[0] / unit == pytest.approx(step, abs=0.2 + 2 * (len(values) < 4))


def test_the_plots_draw_the_models_numbers(model):
    parts, curve = model.explain(PAST, H, EXOG), model.response("heat", PAST, EXOG)
    ax = tsf.plots.forecast_parts(parts, ax=Figure().add_subplot())
    assert {text.get_text() for text in ax.get_legend().get_texts()} == {*parts, "forecast"}
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), model.simulate(PAST, H, EXOG))
    ax.figure.draw_without_rendering()
    ax = tsf.plots.response_curve(curve, ax=Figure().add_subplot())
    assert ax.get_xlabel() == "heat" and np.array_equal(ax.lines[0].get_ydata(), curve)
