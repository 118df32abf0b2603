"""Calendar and driver features, text drivers, and the finding of seasons."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import deap_tsforecast as tsf
from deap_tsforecast.series.observed import Observed

RNG = np.random.default_rng
INDEXES = {
    "clock changes": pd.date_range("2024-03-01", "2024-11-10", freq="h", tz="America/New_York"),
    "leap year": pd.date_range("1967-12-01", "1969-03-05"),
    "business days": pd.bdate_range("2023-01-02", periods=400),
    "periods": pd.period_range("2023-01-01", periods=400, freq="D"),
}


def column(feature, index, exog=None):
    y = pd.Series(np.arange(len(index), dtype=float), index)
    return tsf.LagTable(y, 1, exog=exog, features=[feature]).column(feature)


@pytest.mark.parametrize("name", INDEXES)
def test_date_parts_are_those_of_pandas(name):
    index = INDEXES[name]
    at = (index.to_timestamp() if name == "periods" else index)[1:]
    expected = {
        tsf.TimeOfDay(): 60 * at.hour,
        tsf.TimeOfDay(22 * 60, 60): at.hour.isin([22, 23, 0, 1]),
        tsf.Weekday(): at.day_of_week,
        tsf.Weekday(6, 0): at.day_of_week.isin([6, 0]),
        tsf.DayOfMonth(): at.day,
        tsf.DayOfMonth(-1): at.day == at.days_in_month,
        tsf.DayOfMonth(-2, 1): (at.day >= at.days_in_month - 1) | (at.day == 1),
        tsf.DayOfMonth(20, -2): (at.day >= 20) & (at.day < at.days_in_month),
        tsf.DayOfYear(61): (at.month == 3) & (at.day == 1),
        tsf.Holiday("US", "Independence Day", -1, 1): (at.month == 7) & at.day.isin([3, 4, 5]),
        tsf.Holiday("US", "New Year's Day", -1): (at.month == 12) & (at.day == 31),
    }
    for feature, values in expected.items():
        assert np.array_equal(column(feature, index), values), feature
        assert feature.name.isidentifier()


@pytest.mark.parametrize("steps", [30, 300])  # interpreted, and compiled
def test_a_simulation_knows_its_dates_through_a_clock_change(steps):
    index = pd.date_range("2024-03-09", periods=12 + steps, freq="h", tz="America/New_York")
    model = tsf.FormulaModel.linear({tsf.Lag(1): 1, tsf.TimeOfDay(): 1})
    again = tsf.model_from_dict(json.loads(json.dumps(model.to_dict())))
    path = again.simulate(pd.Series(0.0, index[:12]), steps)
    np.testing.assert_allclose(path, np.cumsum(60 * index[12:].hour))


def test_each_series_of_a_table_has_its_own_dates():
    starts = {"a": "2024-01-01", "b": "2024-01-04"}
    series = {n: pd.Series([1, 2, 3], pd.date_range(own, periods=3)) for n, own in starts.items()}
    assert tsf.CaseTable(series, [tsf.Weekday()]).X[:, 0].tolist() == [1, 2, 4, 5]


def test_a_new_process_reads_the_features_and_the_model():
    y = pd.Series(RNG(0).normal(size=400), pd.date_range("2024-01-01", periods=400))
    y["2024-09-02"] += 30
    data = json.dumps(tsf.fit_effects(y, 3, holidays="US", evolve=False).to_dict())
    code = "import json, deap_tsforecast as t; print(t.model_from_dict(json.loads(input())))"
    done = subprocess.run([sys.executable, "-c", code], input=data, capture_output=True, text=True)
    assert "Labor Day" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tsf.Holiday("Atlantis"), "no holidays for 'Atlantis'"),
        (lambda: tsf.Holiday("US-XX"), "no holidays for 'US-XX'"),
        (lambda: column(tsf.Holiday("US", "Xmas"), INDEXES["leap year"]), "no holiday 'Xmas'"),
        (lambda: column(tsf.Weekday(), pd.RangeIndex(9)), "holds dates"),
        (lambda: tsf.DayOfMonth(0), "no day 0"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_driver_features_and_past_cycles_are_those_of_pandas():
    x = pd.Series(RNG(0).normal(size=40), name="x")
    mean = x.rolling(4, min_periods=1).mean()
    np.testing.assert_allclose(column(tsf.SmoothedDriver("x", 0, 4), x.index, x), mean[1:])
    below = column(tsf.Hinge("x", 1, 4, 0.1, "below"), x.index, x)
    np.testing.assert_allclose(below, (0.1 - mean[:-1]).clip(lower=0), atol=1e-12)
    feature = tsf.PastCycles(5, 4, "median")
    expected = pd.concat([x.shift(5 * back) for back in (1, 2, 3, 4)], axis=1).median(axis=1)
    np.testing.assert_allclose(tsf.LagTable(x, 1, features=[feature]).X[:, 1], expected[5:])


def test_text_becomes_a_flag_for_each_category():
    exog = pd.DataFrame({"sky": ["sun", "rain", None, "sun", "rain"]})
    frame = tsf.LagTable([1, 2, 3, 4, 5], 1, exog=exog, exog_lags={"sky": [0]}).to_frame()
    assert frame["'sky=rain'[t]"].to_dict() == {1: 1, 3: 0, 4: 1}
    observed = Observed.of([1, 2, 3, 4, 5], exog, known_ahead=["sky"])
    assert observed.known_ahead == ("sky=rain", "sky=sun")
    later = observed.merged(None, pd.DataFrame({"sky": ["sun", "fog"]}, [5, 6]), pd.RangeIndex(2))
    assert [own[5:].tolist() for own in later.drivers.values()] == [[0, 0], [1, 0]]


def test_series_may_have_different_categories():
    exog = {"a": {"kind": pd.Categorical([1, 1, 1])}, "b": {"kind": pd.Categorical([2, 2, 1])}}
    table = tsf.CaseTable({"a": [1, 2, 3], "b": [1, 2, 3]}, [tsf.DriverLag("kind=2", 0)], 1, exog)
    assert table.X[:, 0].tolist() == [0, 0, 1, 0]


def test_a_stray_word_among_numbers_is_refused():
    with pytest.raises(ValueError, match="must be numeric"):
        tsf.LagTable([1, 2, 3, 4], 1, exog={"x": ["1", "2", "oops", "4"]})


HOURS = pd.date_range("2024-01-01", periods=24 * 70, freq="h")
OPEN = HOURS[(HOURS.hour >= 6) & (HOURS.hour <= 18)]
MINUTES = pd.date_range("2024-01-01", periods=1440 * 6, freq="min")
DAYS = pd.date_range("2020-01-01", periods=1500)


@pytest.mark.parametrize(
    ("index", "pattern", "expected"),
    [
        (HOURS, 0, {}),
        (HOURS, 3 * (HOURS.hour > 11), {"day": 24}),
        (HOURS, 3 * (HOURS.hour > 11) + 2 * (HOURS.day_of_week > 4), {"day": 24, "week": 168}),
        (OPEN, OPEN.hour + 2 * (OPEN.day_of_week > 4), {"day": 13, "week": 91}),
        (MINUTES, 9 * ((MINUTES.hour == 9) & (MINUTES.minute < 45)), {"day": 1440}),
        (DAYS, 3 * (DAYS.month > 6) + 2 * (DAYS.day_of_week > 4), {"week": 7, "year": 365.25}),
        (pd.RangeIndex(600), 3 * np.sin(np.arange(600) * 2 * np.pi / 17), {"season 17": 17}),
    ],
)
def test_planted_seasons_are_found(index, pattern, expected):
    y = pd.Series(RNG(0).normal(size=len(index)) + np.asarray(pattern), index)
    assert tsf.find_seasons(y) == expected


def test_a_random_walk_has_no_season_unless_one_is_given():
    y = pd.Series(RNG(0).normal(size=len(HOURS)).cumsum(), HOURS)
    assert tsf.find_seasons(y) == {}
    assert tsf.find_seasons(y, [168, 5]) == {"season 5": 5, "week": 168}
