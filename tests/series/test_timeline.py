from datetime import date, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import deap_tsforecast as tsf
from deap_tsforecast.series.coercion import time_index
from deap_tsforecast.series.frequency import infer_timeline

pytestmark = pytest.mark.filterwarnings("error")

HOLIDAYS = ["2021-01-18", "2021-02-15", "2021-03-26"]
ZONES = [
    ZoneInfo("Europe/Berlin"),
    # pandas 2 cannot read the zone files of dateutil 4.
    tz.gettz("Europe/Berlin") if pd.__version__ >= "3" else "Europe/Berlin",
    tz.tzutc(),
    tz.tzoffset(None, -12600),
    timezone(timedelta(hours=5, minutes=30), "IST"),
]


def dates(freq, start="2021-01-04", n=66, **options):
    return pd.date_range(start, periods=n, freq=freq, **options)


def bare(index):
    """The same times, without the frequency that pandas remembers."""
    return pd.Index(index.tolist())


GRIDS = {
    "year starts": (dates("YS", "1950"), 1),
    "fiscal year ends": (dates("YE-JUN", "1950"), 1),
    "quarter starts": (dates("QS"), 4),
    "quarter ends": (dates("QE-NOV"), 4),
    "month starts": (dates("MS"), 12),
    "month ends": (dates("ME"), 12),
    "business month ends": (dates("BME"), 12),
    "mid-months": (dates("MS") + pd.Timedelta(days=14), 12),
    "months at noon": (dates("MS") + pd.Timedelta(hours=12), 12),
    "half months": (dates("SMS"), 24),
    "weeks": (dates("W-WED"), 52),
    "fortnights": (dates("14D"), 26),
    "days": (dates("D"), 7),
    "days in seconds": (dates("D", unit="s"), 7),
    "business days": (dates("B"), 5),
    "Sunday to Thursday": (dates(pd.offsets.CDay(weekmask="Sun Mon Tue Wed Thu")), 5),
    "six-day weeks": (dates(pd.offsets.CDay(weekmask="1111110")), 6),
    "hours": (dates("h"), 24),
    "minutes": (dates("min"), 60),
    "quarter hours": (dates("15min"), 96),
    "odd minutes": (dates("23min"), 1),
    "milliseconds": (dates("250ms"), 240),
    "monthly periods": (pd.period_range("2001-03", periods=66, freq="M"), 12),
    "two-month periods": (pd.period_range("2001-03", periods=66, freq="2M"), 6),
    "fiscal quarters": (pd.period_range("2001Q2", periods=66, freq="Q-MAR"), 4),
    "weekly periods": (pd.period_range("2001-03-05", periods=66, freq="W"), 52),
    "yearly periods": (pd.period_range("1700", periods=66, freq="Y"), 1),
    "years as integers": (pd.Index(range(1900, 1966)), 1),
    "integers in fives": (pd.Index(range(-20, 310, 5)), 1),
    "days with a skipped midnight": (
        dates("D", "2022-08-20").tz_localize("America/Santiago", nonexistent="shift_forward"),
        7,
    ),
    "days before a skipped midnight": (
        dates("D", "2022-07-11").tz_localize("America/Santiago", nonexistent="shift_forward"),
        7,
    ),
}
for number, zone in enumerate(ZONES):
    for name, freq, start, season in [
        ("hours over spring", "h", "2021-03-27", 24),
        ("hours before autumn", "h", "2021-10-28 12:00", 24),
        ("days over spring", "D", "2021-03-10", 7),
        ("days before autumn", "D", "2021-08-30", 7),
        ("months", "MS", "2021-01-01", 12),
    ]:
        GRIDS[f"{name} in zone {number}"] = (dates(freq, start, tz=zone), season)


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize("form", ["as made", "bare", "gaps"])
def test_the_future_and_the_season_follow_the_index(name, form):
    index, season = GRIDS[name]
    kept = np.delete(np.arange(60), [1, 7, 8, 30] if form == "gaps" else [])
    given = index[:60] if form == "as made" else bare(index[kept])
    timeline = infer_timeline(time_index(given))
    assert timeline.times(60, 66).tolist() == index[60:].tolist()
    assert timeline.steps(given).tolist() == kept.tolist()
    assert timeline.seasons()[0] == season


@pytest.mark.parametrize("name", GRIDS)
def test_a_saved_forecaster_continues_a_shuffled_index(name, tmp_path):
    index = GRIDS[name][0]
    y = pd.Series(np.arange(60.0), bare(index[:60])).iloc[-11:].sample(frac=1, random_state=0)
    if "Sunday" in name or "six-day" in name:
        y = y.sort_index().set_axis(index[49:60])  # too few weeks to show the closed days
    tsf.Forecaster().fit(y).save(tmp_path / "model.json")
    forecast = tsf.Forecaster.load(tmp_path / "model.json").predict(6)
    assert forecast.index.tolist() == index[60:].tolist()
    assert forecast["forecast"].iloc[0] > 55


def test_a_change_of_clocks_does_not_stretch_the_year():
    assert infer_timeline(dates("D", "2021-03-10", tz="Europe/Berlin")).seasons() == (7, 365.25)


def test_holidays_are_skipped_if_the_index_knows_them_and_missing_if_not():
    index = dates(pd.offsets.CDay(holidays=HOLIDAYS))
    assert infer_timeline(index[:55]).times(55, 66).tolist() == index[55:].tolist()
    timeline = infer_timeline(bare(index[:55]))
    assert timeline.times(0, 70).tolist() == dates("B", n=70).tolist()
    assert timeline.seasons()[0] == 5


@pytest.mark.parametrize(("freq", "season"), [("bh", 8), ("WOM-3FRI", 12)])
def test_rarer_calendars(freq, season):
    timeline = infer_timeline(bare(dates(freq)[:60]))
    assert timeline.times(60, 66).tolist() == dates(freq)[60:].tolist()
    assert timeline.seasons()[0] == season


def test_three_quarter_ends_are_not_every_91_days():
    index = pd.DatetimeIndex(["2019-12-31", "2020-03-31", "2020-06-30"])
    assert infer_timeline(index).times(3, 4)[0] == pd.Timestamp("2020-09-30")


@pytest.mark.parametrize("index", [dates("W-FRI"), dates("MS") + pd.Timedelta(days=14)])
def test_dates_that_wander_continue_on_their_usual_day(index):
    early = pd.to_timedelta(np.isin(np.arange(60), [0, 9, 31]).astype(int), "D")
    assert infer_timeline(index[:60] - early).times(60, 66).tolist() == index[60:].tolist()


@pytest.mark.parametrize(
    "index",
    [
        dates("D", n=900)[np.random.default_rng(0).integers(1, 20, 60).cumsum()],
        pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(0).random(60).cumsum(), "h"),
        dates("h").insert(5, pd.Timestamp("2021-01-04 04:30")),
        dates("MS").insert(1, pd.Timestamp("2021-02-11")),
        dates("W-WED").insert(1, pd.Timestamp("2021-01-08")),
        pd.Index([*range(0, 600, 10), 601]),
        pd.Index([*range(60), 10**12]),
    ],
)  # fmt: skip
def test_irregular_times_are_refused(index):
    with pytest.raises(ValueError, match="not evenly spaced"):
        tsf.Forecaster().fit(pd.Series(1.0, index))


def test_scattered_gaps_are_not_a_schedule():
    index = dates("h", n=600)
    kept = np.random.default_rng(1).random(600) < 0.65
    with pytest.warns(tsf.FallbackWarning, match=r"no value at \d+% of the times 2021-01-04"):
        forecaster = tsf.Forecaster().fit(pd.Series(1.0, index[kept]))
    assert set(forecaster.predict(48).index.diff()[1:]) == {pd.Timedelta(hours=1)}


@pytest.mark.parametrize(
    ("index", "following"),
    [
        (["2020-01", "2020-02", "2020-03"], pd.Timestamp("2020-04-01")),
        ([date(2020, 1, day) for day in (1, 2, 3)], pd.Timestamp("2020-01-04")),
        (pd.CategoricalIndex(dates("D", n=3)), pd.Timestamp("2021-01-07")),
        (
            ["2021-03-28T00:00+01:00", "2021-03-28T01:00+01:00", "2021-03-28T03:00+02:00"],
            pd.Timestamp("2021-03-28T04:00+02:00"),
        ),
        (pd.Index(dates("D", n=3), dtype="timestamp[s][pyarrow]"), pd.Timestamp("2021-01-07")),
        (pd.to_timedelta([0, 5, 10], "s"), pd.Timedelta(15, "s")),
        ([2001.0, 2002.0, 2003.0], 2004),
        (pd.Index([1, 2, 3], dtype=object), 4),
        (pd.Index([1, 2, 3], dtype="Int64"), 4),
        (pd.Index([250, 252, 254], dtype="uint8"), 256),
    ],
)
def test_other_spellings_of_time(index, following):
    assert tsf.Forecaster().fit(pd.Series([1, 2, 3], index)).predict(1).index[0] == following


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (["01/02/2020", "01/03/2020"], "ISO 8601"),
        (["a", "b"], "ISO 8601"),
        ([0.5, 1.5], "must be integers"),
        (pd.DatetimeIndex(["2020-01-01", None]), "a time is missing"),
        (pd.DatetimeIndex(["2020-01-01", "2020-01-01"]), "2020-01-01 00:00:00 twice"),
        (pd.DatetimeIndex(["2020-01-01"]), "one date"),
        (pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]), "PanelForecaster"),
    ],
)
def test_times_that_cannot_be_read(index, message):
    with pytest.raises(ValueError, match=message):
        tsf.Forecaster().fit(pd.Series(1.0, index))


def test_a_horizon_past_the_last_date_is_named():
    forecaster = tsf.Forecaster().fit(pd.Series(1.0, dates("YS", n=5, unit="ns")))
    with pytest.raises(ValueError, match="not a date that pandas can hold"):
        forecaster.predict(500)
