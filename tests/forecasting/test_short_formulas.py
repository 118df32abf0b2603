"""`Forecaster`'s short formulas: their text is the model, and the front offers others."""

import numpy as np
import pytest

import deap_tsforecast as tsf

NAMES = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh", "abs")}
NAMES |= {"min": np.minimum, "max": np.maximum}


def iterated(rule, count=400):
    y = [0.5, 0.1]
    for _ in range(count):
        y.append(rule(y[-1], y[-2]))
    return np.array(y)


def evaluated(text, y):
    """A printed formula's forecast of each of `y[10:]`."""
    times = np.arange(10, len(y))
    return eval(text.replace("^", "**"), NAMES | {"y": y, "t": times}) + 0 * times


HENON = iterated(lambda a, b: 1 - 1.3 * a * a + 0.25 * b)
NOISY = HENON + np.random.default_rng(0).normal(0, 0.02, len(HENON))


@pytest.fixture(scope="module")
def alone():
    return tsf.Forecaster(lags=3, average=False, runs=2, population=50).fit(NOISY[:300])


def test_an_exact_law_is_the_only_member_and_is_printed_as_written():
    forecaster = tsf.Forecaster(lags=4).fit(HENON[:300])
    assert forecaster.formula() == "1 - 1.3*y[t-1]^2 + 0.25*y[t-2]"
    np.testing.assert_allclose(forecaster.predict(10)["forecast"], HENON[300:310], atol=1e-9)
    assert "y[t-k]" in forecaster.summary() and len(forecaster.summary().splitlines()) < 15


def test_a_laws_own_jumps_are_not_taken_for_breaks():
    y = iterated(lambda a, b: 2.75 * a - a**3 - 0.2 * b, 1300)[200:]
    forecaster = tsf.Forecaster(lags=2).fit(y[:500])
    np.testing.assert_allclose(forecaster.one_step(y)[500:], y[500:], atol=1e-9)
    assert forecaster.update(y[500:-1]).predict(1).iloc[0, 0] == pytest.approx(y[-1])


def test_the_text_of_a_lone_formula_gives_its_forecasts(alone):
    assert len(alone.model_.models) == 1
    forecasts = alone.one_step(NOISY).to_numpy()
    np.testing.assert_allclose(evaluated(alone.formula(), NOISY), forecasts[10:], 1e-12, 1e-12)
    assert tsf.metrics.nmse(NOISY[300:], forecasts[300:]) < 0.01


def test_any_row_of_a_saved_front_can_be_picked(alone, tmp_path):
    alone.save(tmp_path / "model.json")
    loaded, front, widths = tsf.Forecaster.load(tmp_path / "model.json"), alone.front(), {}
    assert loaded.front().equals(front) and front["size"].is_monotonic_increasing
    for row, kind, _, error, text in front.itertuples():
        assert loaded.pick(row).formula() == text
        widths[error] = np.ptp(loaded.predict(1, 80).to_numpy())
        if kind == "formula":
            forecasts = loaded.one_step(NOISY[:300])[10:]
            np.testing.assert_allclose(evaluated(text, NOISY[:300]), forecasts, 1e-12, 1e-12)
    assert widths[max(widths)] > 5 * widths[min(widths)]
    naive = front.set_index("kind").loc["naive (baseline)", "held-out error"]
    assert naive == pytest.approx(np.abs(np.diff(NOISY[:300]))[-51:].mean())
    with pytest.raises(ValueError, match="row"):
        loaded.pick(len(front))


@pytest.mark.parametrize("average", [True, False])
def test_noise_gives_a_constant_and_a_walk_its_last_value(average):
    noise = np.random.default_rng(0).normal(size=600)
    assert float(tsf.Forecaster(average=average).fit(noise - 5).formula()) == pytest.approx(
        -5, 0.03
    )
    assert tsf.Forecaster(average=average).fit(noise.cumsum()).formula() == "y[t-1]"


def test_the_floor_at_zero_is_printed_where_it_acts():
    y = 50.0 - np.arange(40)
    forecaster = tsf.Forecaster().fit(y)
    assert forecaster.formula().startswith("max(")
    path = np.append(y, forecaster.predict(20)["forecast"])
    np.testing.assert_allclose(evaluated(forecaster.formula(), path), path[10:], atol=1e-6)


def test_wrapping_the_toolbox_factory_changes_nothing():
    options = {"lags": 3, "runs": 1, "population": 30, "generations": 20}
    wrapped = tsf.Forecaster(toolbox=lambda table: tsf.forecasting_toolbox(table), **options)
    usual = tsf.Forecaster(**options).fit(NOISY)
    assert wrapped.fit(NOISY).to_text() == usual.to_text() and "formula" in {*usual.front()["kind"]}
