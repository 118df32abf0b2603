import numpy as np
import pandas as pd
import pytest
from forecast_helpers import QUICK, autoregression, driven, logistic, monthly, noise
from scipy import stats

import deap_tsforecast as tsf


def backtest(y, known_ahead=(), **options):
    return tsf.Forecaster(known_ahead=known_ahead, **QUICK).backtest(y, **options)


def test_windows_baselines_and_scores_match_a_direct_computation():
    y = monthly(100)
    result = backtest(y, h=4, windows=3, step=2, level=80)
    table = result.forecasts
    cutoffs = np.repeat([91, 93, 95], 4)
    targets = cutoffs + np.tile([1, 2, 3, 4], 3)
    assert table["cutoff"].tolist() == y.index[cutoffs].tolist()
    assert table["ds"].tolist() == y.index[targets].tolist()
    for column, positions in (("y", targets), ("naive", cutoffs), ("seasonal_naive", targets - 12)):
        assert table[column].tolist() == y.iloc[positions].tolist()
    first = tsf.Forecaster(**QUICK).fit(y[:92])
    assert table["forecast"][:4].tolist() == first.predict(4)["forecast"].tolist()
    assert table["hi-80"][4:8].tolist() == first.update(y[:94]).predict(4, 80)["hi-80"].tolist()

    misses = (table["forecast"] - table["y"]).abs()
    scales = [y[: cutoff + 1].diff(12).abs().mean() for cutoff in cutoffs]
    expected = [misses.mean(), np.sqrt((misses**2).mean()), (misses / scales).mean()]
    np.testing.assert_allclose(result.scores().loc["forecast", ["mae", "rmse", "mase"]], expected)
    inside = (table["lo-80"] <= table["y"]) & (table["y"] <= table["hi-80"])
    assert result.coverage()[80] == inside.mean()


def test_refit_fits_before_each_window_and_the_forecaster_is_unchanged():
    y, forecaster = autoregression(80), tsf.Forecaster(**QUICK)
    table = forecaster.backtest(y, h=5, windows=2, refit=True).forecasts
    with pytest.raises(ValueError, match="not fitted"):
        forecaster.predict(1)
    assert table["forecast"][5:].tolist() == forecaster.fit(y[:75]).predict(5)["forecast"].tolist()


def test_the_linear_baseline_finds_a_planted_autoregression():
    y = autoregression(1000)
    table = backtest(y, windows=20).forecasts
    np.testing.assert_allclose(table["linear_ar"], 50 + 0.7 * (y[-21:-1] - 50), atol=0.3)


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("kind", ["evolved", "gaps", "driver"])
def test_the_future_never_changes_an_earlier_forecast(kind, refit):
    y, exog = driven(150, lag=1) if kind == "driver" else (pd.Series(logistic(150)), None)
    if kind == "gaps":
        y = monthly(150)
        y.iloc[[30, 136, 137, 141]] = np.nan
    options = {"h": 4, "windows": 3, "refit": refit, "level": 80}
    usual = backtest(y, exog=exog, **options).forecasts.drop(columns="y")
    for start, rows in ((138, 4), (142, 8)):
        later = np.arange(150) >= start
        drivers = None if exog is None else exog.add(100 * later, axis=0)
        changed = backtest(y - 1000 * later, exog=drivers, **options).forecasts.drop(columns="y")
        assert changed[:rows].equals(usual[:rows]) and not changed.equals(usual)


def test_known_drivers_reach_the_windows():
    y, exog = driven()
    scores = backtest(y, ["x"], exog=exog, h=5, windows=4).scores()
    assert scores.at["forecast", "mae"] < 0.2 < scores.at["naive", "mae"]
    assert scores.at["naive", "p_value"] < 0.05


def test_a_loss_to_naive_is_said_plainly():
    y = np.append(np.arange(60.0), np.full(5, 59.0))
    assert "does not beat: naive" in str(backtest(y, h=5, windows=1))


@pytest.mark.parametrize("y", [np.ones(30), np.arange(7.0), [1, 2, 3, 4, np.nan, 6, 7, 8]])
def test_degenerate_series_can_be_backtested(y):
    result = backtest(y)
    assert np.isfinite(result.scores()["mae"]).all() and "naive" in str(result)


def test_too_many_windows_are_refused():
    with pytest.raises(ValueError, match="5 windows of 12 steps need 62 values, not 40"):
        backtest(noise(40), h=12)


def test_diebold_mariano_is_a_paired_t_test_at_one_step():
    own, other = noise(40) ** 2, noise(40, 1) ** 2 + 0.3
    assert tsf.diebold_mariano(own, other) == pytest.approx(tuple(stats.ttest_rel(own, other)))


def test_diebold_mariano_with_overlap_follows_harvey_leybourne_and_newbold():
    n, h = 60, 3
    gaps = autoregression(n, mean=0.4)
    mean = gaps.mean()
    gamma = [
        sum((gaps[t] - mean) * (gaps[t - k] - mean) for t in range(k, n)) / n for k in range(h)
    ]
    plain = mean / np.sqrt((gamma[0] + 2 * sum(gamma[1:])) / n)
    statistic = plain * np.sqrt((n + 1 - 2 * h + h * (h - 1) / n) / n)
    expected = (statistic, 2 * stats.t.sf(abs(statistic), n - 1))
    assert tsf.diebold_mariano(gaps, np.zeros(n), h) == pytest.approx(expected)


def test_a_backtests_test_uses_each_windows_mean_loss():
    result = backtest(autoregression(100), h=2, windows=12)
    table = result.forecasts
    own, naive = (
        ((table[name] - table["y"]) ** 2).to_numpy().reshape(12, 2).mean(axis=1)
        for name in ("forecast", "naive")
    )
    assert result.diebold_mariano("naive", 2) == pytest.approx(tuple(stats.ttest_rel(own, naive)))


def test_diebold_mariano_without_evidence_or_with_bad_input():
    assert np.isnan(tsf.diebold_mariano([1, 2, 3], [1, 2, 3])).all()
    assert np.isnan(tsf.diebold_mariano([1], [2])).all()
    with pytest.raises(ValueError, match="in pairs"):
        tsf.diebold_mariano([1, 2, 3], [1])
    with pytest.raises(ValueError, match="overlap"):
        tsf.diebold_mariano([1, 2, 3], [3, 1, 1], 0)
