import math
import random
import re
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from forecast_helpers import QUICK, autoregression, driven, logistic, mae, monthly, noise

import deap_tsforecast as tsf
from deap_tsforecast.formula.expression import CALLS
from deap_tsforecast.models.transform import POWERS, TRENDS

Y = pd.Series(logistic(320), pd.date_range("2020-01-01", periods=320, freq="23min"))


def evolved(**settings):
    return tsf.Forecaster(**QUICK | {"lags": 3, "simple_members": False} | settings)


@pytest.fixture(scope="module", params=["formula", "network"])
def fitted(request):
    return evolved(family=request.param).fit(Y[:300])


def test_the_front_page_script(tmp_path):
    y = monthly(132)
    forecaster = tsf.Forecaster(season_length=12, seed=0).fit(y[:120])
    forecast = forecaster.predict(12, level=[80, 95])
    assert list(forecast) == ["forecast", "lo-80", "hi-80", "lo-95", "hi-95"]
    assert forecast.index.equals(y.index[120:])
    assert mae(forecast["forecast"], y[120:]) < mae(y[108:120], y[120:])
    assert forecaster.one_step(y).index.equals(y.index)
    forecaster.save(tmp_path / "model.json")
    assert tsf.Forecaster.load(tmp_path / "model.json").predict(12, [80, 95]).equals(forecast)


def test_both_families_keep_the_contract(fitted, tmp_path):
    forecast = fitted.predict(20, level=[80, 95])
    assert forecast.index.equals(Y.index[300:])
    ordered = forecast[["lo-95", "lo-80", "forecast", "hi-80", "hi-95"]].to_numpy()
    assert (np.diff(ordered) >= 0).all() and (ordered[:, -1] > ordered[:, 0]).all()
    assert np.allclose(fitted.predict(3)["forecast"], forecast["forecast"][:3])

    steps = fitted.one_step(Y)
    assert steps.iloc[300] == pytest.approx(forecast["forecast"].iloc[0], rel=1e-12)
    assert np.isnan(steps.iloc[0]) and steps[4:].notna().all()
    assert mae(steps[300:], Y[300:]) < mae(Y[299:-1], Y[300:]) / 2
    assert "This beats the naive forecast" in fitted.summary()
    assert fitted.importance().sum() == pytest.approx(1)
    assert fitted.logbooks_ and fitted.formula()

    fitted.save(tmp_path / "model.json")
    loaded = tsf.Forecaster.load(tmp_path / "model.json")
    assert loaded.predict(20, level=[80, 95]).equals(forecast)
    assert loaded.summary() == fitted.summary()
    assert loaded.update(Y[300:310]).predict(1).iloc[0, 0] == pytest.approx(steps.iloc[310])

    far = fitted.predict(400, level=95)
    assert np.isfinite(far).all(axis=None) and far["forecast"].between(-1, 2).all()
    assert fitted.sample_paths(5, 40).shape == (5, 40)


def test_one_step_sees_only_the_past_and_keeps_the_order_given(fitted):
    steps, changed = fitted.one_step(Y), Y.copy()
    changed.iloc[200:] -= 5
    assert fitted.one_step(changed)[:201].equals(steps[:201])
    shuffled = Y.sample(frac=1, random_state=0)
    assert fitted.one_step(shuffled).equals(steps[shuffled.index])
    assert fitted.one_step(Y.to_numpy()).equals(steps)


def test_one_step_keeps_the_season_on_any_stretch():
    y = monthly(150)
    forecaster = tsf.Forecaster(**QUICK).fit(y[29:])
    for part in (y, y[40:]):
        assert mae(forecaster.one_step(part)[-60:], y[-60:]) < mae(y[-61:-1], y[-60:]) / 2


def test_a_seed_decides_the_fit_whatever_the_workers_and_the_callers_state():
    random.seed(5)
    np.random.seed(5)
    state, numpy_state = random.getstate(), np.random.get_state()[1].copy()
    alone = evolved().fit(Y)
    alone.sample_paths(2, 5)
    assert random.getstate() == state and (np.random.get_state()[1] == numpy_state).all()
    random.seed(6)
    assert evolved(workers=2).fit(Y).predict(5, 80).equals(alone.predict(5, 80))
    assert evolved(seed=1).fit(Y).to_text() != alone.to_text()


@pytest.mark.parametrize("unit", [1e-90, 1000, 1e90])
@pytest.mark.parametrize("y", [Y, monthly()], ids=["evolved", "seasonal"])
def test_forecasts_follow_a_change_of_units(y, unit):
    usual, scaled = (tsf.Forecaster(**QUICK).fit(own).predict(4, 80) for own in (y, y * unit))
    np.testing.assert_allclose(scaled / unit, usual, rtol=1e-5)


def test_max_time_ends_a_search_that_would_not(fitted):
    start = time.monotonic()
    family = fitted.settings.family
    forecaster = evolved(family=family, generations=10**7, max_time=0.3).fit(Y)
    assert time.monotonic() - start < 20
    assert np.isfinite(forecaster.predict(3)).all(axis=None)


def test_no_time_at_all_still_gives_a_forecast():
    assert np.isfinite(tsf.Forecaster(max_time=0).fit(Y).predict(3)).all(axis=None)


def test_update_appends_revises_and_does_not_evolve():
    y = monthly(130)
    forecaster = tsf.Forecaster(**QUICK).fit(y[:120])
    model, steps = forecaster.model_, forecaster.one_step(y)
    forecaster.update(y.iloc[120]).update(y[121:124].tolist()).update(y[124:126] + 9)
    forecaster.update(y[:129])
    assert forecaster.model_ is model and forecaster.y_.tolist() == y[:129].tolist()
    assert forecaster.predict(1)["forecast"][y.index[129]] == pytest.approx(steps.iloc[129])


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ([1.0, np.inf], "infinite"),
        (["a"], "numeric"),
        ([], "empty"),
        (pd.Series([1.0, 2.0]), "would overwrite the start"),
        (pd.Series([1.0], [10**7]), "too far beyond"),
        (pd.Series([1.0], [-3]), "before the series starts"),
        (pd.Series([1.0], pd.DatetimeIndex(["2020"])), "do not fall on"),
    ],
)
def test_a_failed_update_loses_nothing(new, message):
    forecaster = tsf.Forecaster().fit(autoregression(11))
    before = forecaster.predict(3, 80)
    with pytest.raises(ValueError, match=message):
        forecaster.update(new)
    with pytest.raises(ValueError):
        forecaster.fit([])
    assert forecaster.predict(3, 80).equals(before)


def test_a_series_that_turns_negative_may_be_forecast_so():
    forecaster = tsf.Forecaster().fit(np.arange(40.0, 0, -1))
    assert forecaster.predict(5)["forecast"].min() == 0
    assert forecaster.one_step(np.arange(40.0, -5, -1)).iloc[-1] == pytest.approx(-4)
    assert forecaster.update([0, -1, -2]).predict(1).iloc[0, 0] == pytest.approx(-3)


@pytest.mark.parametrize("extra", [tsf.Rolling(30), tsf.Smoothed(0.5), tsf.Summary("level")])
def test_a_users_toolbox_with_its_own_primitive_and_feature(extra, tmp_path):
    def hump(x):
        return x / (1 + x * x)

    def factory(table):
        pset = tsf.safe_pset(table, ["add", "sub", "mul"])
        pset.addPrimitive(hump, 1)
        tsf.add_terminals(pset, [extra])
        toolbox = tsf.formula_toolbox(table, pset, scaling="linear")
        start = ["mul", "hump", "y1", extra.name]
        toolbox.register("population", lambda n: [toolbox.decode(start) for _ in range(n)])
        return toolbox

    forecaster = evolved(toolbox=factory, generations=0, runs=1).fit(Y[:300])
    assert extra in forecaster.model_.inputs and "hump" in forecaster.summary()
    forecast = forecaster.predict(3)["forecast"]
    extended = pd.concat([Y[:300], forecast])
    np.testing.assert_allclose(forecaster.one_step(extended)[-3:], forecast, rtol=1e-9)
    with pytest.raises(ValueError, match="cannot be written in the series' units"):
        forecaster.to_text()
    forecaster.save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="primitives="):
        tsf.Forecaster.load(tmp_path / "model.json")
    loaded = tsf.Forecaster.load(tmp_path / "model.json", primitives={"hump": hump})
    assert loaded.predict(3)["forecast"].equals(forecast)


@pytest.mark.parametrize(
    "factory",
    [
        lambda table: tsf.formula_toolbox(table, scaling="linear"),
        lambda table: tsf.formula_toolbox(table, preset="kim-zhang"),
        lambda table: tsf.network_toolbox(table, max_inputs=2),
    ],
)
def test_stock_toolboxes_serve_as_factories(factory):
    steps = tsf.Forecaster(toolbox=factory, **QUICK).fit(Y[:300]).one_step(Y)
    assert mae(steps[300:], Y[300:]) < mae(Y[299:-1], Y[300:])


@pytest.mark.filterwarnings("ignore::deap_tsforecast.FallbackWarning")
@pytest.mark.parametrize(
    "y",
    [
        monthly().to_numpy(),
        np.exp(0.05 * np.arange(100) + 0.02 * noise(100)),
        noise(150).cumsum().cumsum(),
        2.0 ** np.arange(40),
    ],
    ids=["seasonal", "growth", "twice summed", "doubling"],
)
def test_long_horizons_stay_finite(y):
    assert np.isfinite(tsf.Forecaster(**QUICK).fit(y).predict(1500, 95)).all(axis=None)


def test_an_exact_rule_is_followed_and_its_overflow_reported():
    fibonacci = [1, 1]
    while len(fibonacci) < 33:
        fibonacci.append(sum(fibonacci[-2:]))
    forecaster = tsf.Forecaster().fit(fibonacci[:30])
    np.testing.assert_allclose(forecaster.predict(3)["forecast"], fibonacci[30:], rtol=1e-6)
    with pytest.warns(tsf.FallbackWarning, match="ran away"):
        assert np.isfinite(forecaster.predict(2000)).all(axis=None)


def test_intervals_match_a_planted_autoregression():
    y = autoregression(1500)
    forecast = tsf.Forecaster(**QUICK).fit(y).predict(6, [80, 95])
    deviations = np.sqrt(np.cumsum(0.49 ** np.arange(6)))
    for level, z in ((80, 1.2816), (95, 1.96)):
        widths = forecast[f"hi-{level}"] - forecast[f"lo-{level}"]
        np.testing.assert_allclose(widths, 2 * z * deviations, rtol=0.25)
    result = tsf.Forecaster(**QUICK).backtest(y, h=2, windows=120, level=[80, 95])
    np.testing.assert_allclose(result.coverage(), [0.8, 0.95], atol=0.08)


def test_sample_paths_agree_with_the_intervals_and_carry_their_shocks():
    forecaster = tsf.Forecaster(**QUICK).fit(autoregression(600))
    paths, forecast = forecaster.sample_paths(4, 2000), forecaster.predict(4, 80)
    assert paths.index.equals(forecast.index)
    quantiles = paths.quantile([0.5, 0.1, 0.9], axis=1).T
    np.testing.assert_allclose(quantiles, forecast, atol=0.05)
    assert paths.iloc[0].corr(paths.iloc[1]) == pytest.approx(0.7 / math.hypot(1, 0.7), abs=0.15)
    assert paths.equals(forecaster.sample_paths(4, 2000))
    assert not paths.equals(forecaster.sample_paths(4, 2000, seed=1))


def test_the_summary_admits_that_a_random_walk_is_not_beaten():
    summary = tsf.Forecaster(**QUICK).fit(noise(300).cumsum()).summary()
    assert "does not beat the naive forecast" in summary


def from_text(text, inputs):
    """Evaluate exported text with NumPy alone."""
    columns = list(inputs)
    labels = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    code = re.sub(rf"(?<!\w)({labels})(?!\w)", lambda m: f"c[{columns.index(m[0])}]", text)
    names = {"min": np.minimum, "max": np.maximum, "c": inputs.to_numpy().T}
    names |= {name: getattr(np, name) for name in ("sqrt", "log", "exp", "tanh", "abs")}
    return eval(code.replace("^", "**"), names)


def from_latex(latex, inputs):
    """Read the LaTeX that formulas use back into arithmetic."""
    spelled = {}
    for at, label in enumerate(inputs):
        lagged = re.fullmatch(r"([xy])\[(.*)\]", label)
        base = lagged and (r"\text{x}" if lagged[1] == "x" else "y")
        own = f"{base}_{{{lagged[2]}}}" if lagged else r"\text{" + label.replace("_", r"\_") + "}"
        spelled[own] = f" c{at} "
    for old, new in spelled.items():
        latex = latex.replace(old, new)
    latex = re.sub(r" \\cdot 10\^\{(-?\d+)\}", r"e\1", latex)
    latex = re.sub(r"\\(tanh|log)\^\{(\d)\}", r" \1\2", latex)
    for old, new in (
        (r"\left|", " abs("), (r"\right|", ")"), (r"\left", ""), (r"\right", ""),
        (r"\frac", ""), ("}{", ")/("), ("e^", " exp"), (r"\cdot", "*"),
        ("\\", " "), ("^", "**"), ("{", "("), ("}", ")"),
    ):  # fmt: skip
        latex = latex.replace(old, new)
    code = re.sub(r"(\)|(?<![a-z])c?[\d.]+)\s+(?=[\w(])", r"\1*", latex)
    names = {f"c{at}": column for at, column in enumerate(inputs.to_numpy().T)}
    names |= {name: getattr(np, name) for name in ("sqrt", "log", "exp", "tanh", "abs")}
    return eval(code, names | {"min": np.minimum, "max": np.maximum})


def assert_exports_agree(forecaster, y, exog=None, latex=False):
    steps = forecaster.one_step(y, exog).to_numpy()
    known = np.isfinite(steps)
    assert known.mean() > 0.5
    inputs, labelled = forecaster.inputs(y, exog), forecaster.inputs(y, exog, labels=True)
    function = sympy.lambdify(sympy.symbols(list(inputs)), forecaster.to_sympy(), "numpy")
    exports = [function(*inputs.to_numpy().T), from_text(forecaster.to_text(), labelled)]
    exports += [from_latex(forecaster.to_latex(17), labelled)] if latex else []
    for values in exports:
        np.testing.assert_allclose(values[known], steps[known], rtol=1e-9)


@pytest.mark.parametrize("power", POWERS)
@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize("period", [1, 7])
def test_exports_reproduce_one_step_under_every_transform(power, trend, period):
    y, exog = driven(60)
    forecaster = tsf.Forecaster(known_ahead="x").fit(y[:10], exog).update(y, exog)
    base = forecaster.series_[None]
    add, mul, tanh = (CALLS[name] for name in ("add", "mul", "tanh"))
    inner = tsf.FormulaModel((add, mul, 0.3, tsf.Lag(2), tanh, tsf.DriverLag("x", 0)))
    # Two stretches give two seasonal patterns, which the export must keep apart.
    bounded = tsf.Bounded(inner, -1.0, 1.2), tsf.Bounded(inner, -1.0, 0.5, {1: 0.4})
    members = [
        tsf.Transformed(model, tsf.Transform.learn(own.history(), power, trend, period))
        for model, own in zip(bounded, (base.observed, base.observed.until(40)), strict=True)
    ]
    forecaster.series_[None] = replace(base, model=tsf.ModelAverage(members, [0.6, 0.4]))
    assert_exports_agree(forecaster, y, exog, latex=True)
    next_day = forecaster.one_step(y, exog).iloc[-1]
    forecaster.series_[None] = forecaster.series_[None].following(base.observed.until(59))
    assert forecaster.predict(1).iloc[0, 0] == pytest.approx(next_day, rel=1e-9)


@pytest.mark.parametrize("y", [Y, monthly(), monthly(11)], ids=["evolved", "seasonal", "short"])
def test_exports_reproduce_a_real_fit(y):
    assert_exports_agree(tsf.Forecaster(**QUICK).fit(y), y)


def test_a_network_has_no_formula_to_export():
    with pytest.raises(ValueError, match="a network has no formula"):
        evolved(family="network").fit(Y).to_text()
