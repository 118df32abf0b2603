import json
from dataclasses import asdict
from datetime import date, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from pandas.tseries.holiday import USFederalHolidayCalendar

import deap_tsforecast as tsf
from deap_tsforecast.series.coercion import time_index
from deap_tsforecast.series.frequency import infer_timeline
from deap_tsforecast.series.timeline import Timeline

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
    "three centuries in nanoseconds": (dates("5YS", "1700", unit="ns"), 1),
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


def in_each_month(*days):
    months = dates("MS")
    return pd.DatetimeIndex(sorted(m + pd.DateOffset(day=day) for m in months for day in days))[:66]


def in_utc(freq, zone, start="2021-03-01"):
    """Stamps that were made on a zone's clock, and then stored in UTC."""
    return dates(freq, start).tz_localize(zone).tz_convert("UTC")


def within(hours, freq="h", **options):
    index = dates(freq, "2021-03-22", 2000, **options)
    return index[index.hour.isin(hours)][:66]


LAST_FRIDAY = pd.offsets.LastWeekOfMonth(weekday=4)
FEDERAL = {"calendar": USFederalHolidayCalendar()}
# These take more than a few times to show.
SCHEDULES = {
    "the 1st and 16th": (in_each_month(1, 16), 24),
    "the 1st and 2nd": (in_each_month(1, 2), 24),
    "the 1st and 8th": (in_each_month(1, 8), 24),
    "the 10th and the last": (in_each_month(10, 31), 24),
    "the 1st, 11th and 21st": (in_each_month(1, 11, 21), 36),
    "the 1st, 8th, 15th and 22nd": (in_each_month(1, 8, 15, 22), 48),
    "the 30th, from February": (
        dates("MS", "2021-02").map(lambda m: m + pd.DateOffset(day=30)),
        12,
    ),
    "the day before the last": (dates("ME") - pd.Timedelta(days=1), 12),
    "last Fridays": (dates(LAST_FRIDAY), 12),
    "third Fridays": (dates("WOM-3FRI"), 12),
    "third Wednesdays of quarters": (dates("3WOM-3WED"), 4),
    "first and third Mondays": (dates("WOM-1MON").union(dates("WOM-3MON"))[:66], 24),
    "third business days": (dates("BMS").map(lambda day: day + pd.offsets.BDay(2)), 12),
    "paydays": (in_each_month(15, 31).map(pd.offsets.BDay().rollback), 24),
    "the 1st, or the Friday before": (in_each_month(1).map(pd.offsets.BDay().rollback), 12),
    "the 30th, or the Monday after": (in_each_month(30).map(pd.offsets.BDay().rollforward), 12),
    "first business days with holidays": (dates(pd.offsets.CBMonthBegin(**FEDERAL)), 12),
    "last business days with holidays": (dates(pd.offsets.CBMonthEnd(**FEDERAL)), 12),
    "New York's midnights in UTC": (in_utc("D", "America/New_York"), 7),
    "the same from date_range": (dates("D", "2021-03", tz="US/Eastern").tz_convert("UTC"), 7),
    "the same with no zone": (in_utc("D", "America/New_York").tz_localize(None), 7),
    "Los Angeles' evenings in UTC": (in_utc("D", "America/Los_Angeles", "2021-03-01 18:00"), 7),
    "Berlin's business days in UTC": (in_utc("B", "Europe/Berlin"), 5),
    "Sydney's weeks in UTC": (in_utc("W-MON", "Australia/Sydney", "2021-02-01"), 52),
    "London's months in UTC": (in_utc("MS", "Europe/London"), 12),
    "Chicago's last Fridays in UTC": (in_utc(LAST_FRIDAY, "America/Chicago"), 12),
    "UTC's business days in Berlin": (dates("B", "2021-03", tz="UTC").tz_convert("CET"), 5),
    "business hours": (dates("bh"), 8),
    "opening hours": (within(range(8, 20)), 12),
    "three readings a day": (within([7, 12, 20]), 3),
    "mornings of business days": (dates(pd.offsets.BusinessHour(start="9:30", end="12:30")), 3),
    "every six hours of the wall clock": (within([0, 6, 12, 18], tz="Europe/Berlin"), 4),
}
CUSTOM = [
    pd.offsets.CBMonthEnd(holidays=["2021-05-31", "2026-03-31"]),
    pd.offsets.CBMonthBegin(3, weekmask="Tue Wed"),
    pd.offsets.CBMonthEnd(calendar=np.busdaycalendar("1111110", ["2026-03-31"])),
    pd.offsets.CDay(2, holidays=HOLIDAYS),
    pd.offsets.CDay(holidays=HOLIDAYS),
    pd.offsets.BusinessHour(start=["08:00", "14:00"], end=["12:00", "17:00"]),
    pd.offsets.CustomBusinessHour(start="10:00", weekmask="Mon Sat", holidays=HOLIDAYS),
    pd.offsets.SemiMonthEnd(day_of_month=10),
    LAST_FRIDAY,
]
EVERY = GRIDS | SCHEDULES


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("form", ["as made", "bare", "gaps"])
def test_the_future_and_the_season_follow_the_index(name, form):
    index, season = EVERY[name]
    kept = np.delete(np.arange(60), [1, 7, 8, 30] if form == "gaps" else [])
    given = index[:60] if form == "as made" else bare(index[kept])
    timeline = infer_timeline(time_index(given))
    assert timeline.times(60, 66).tolist() == index[60:].tolist()
    assert timeline.steps(given).tolist() == kept.tolist()
    assert timeline.seasons()[0] == season
    saved = Timeline(**json.loads(json.dumps(asdict(timeline))))
    assert saved == timeline and saved.times(0, 66).tolist() == index.tolist()


@pytest.mark.parametrize("name", EVERY)
def test_a_time_has_one_calendar_step_wherever_its_series_starts(name):
    index = bare(EVERY[name][0])
    whole = infer_timeline(index)
    for start in (1, 2, 5):
        later = infer_timeline(index[start:])
        assert later.epoch == whole.epoch + start
        assert later.steps(index).tolist() == list(range(-start, 66 - start))


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "Europe/London"])
def test_a_winter_of_utc_stamps_keeps_step_with_the_summer(zone):
    index = bare(in_utc("D", zone))
    winter, both = infer_timeline(index[:10]), infer_timeline(index)
    assert winter.steps(index).tolist() == list(range(66))
    assert winter.epoch == both.epoch


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("freq", CUSTOM, ids=lambda freq: freq.freqstr)
def test_custom_frequencies_keep_their_rule(freq, tmp_path):
    index = dates(freq)
    tsf.Forecaster().fit(pd.Series(1.0, index[50:60])).save(tmp_path / "model.json")
    forecast = tsf.Forecaster.load(tmp_path / "model.json").predict(6)
    assert forecast.index.tolist() == index[60:].tolist()
    first = infer_timeline(index).epoch
    for start in (1, 7, 23):
        later = infer_timeline(index[start:])
        assert (later.epoch, later.steps(index)[0]) == (first + start, -start)


def test_unknown_holidays_leave_the_rule_standing():
    index = dates(pd.offsets.CBMonthEnd(holidays=["2021-12-31", "2024-03-29", "2022-08-31"]))
    timeline = infer_timeline(bare(index[:60]))
    assert timeline.steps(index).tolist() == list(range(66))
    assert timeline.times(60, 66).tolist() == dates("BME")[60:].tolist()


@pytest.mark.parametrize("freq", ["D", "B", "W-FRI", "MS"])
def test_readings_taken_at_about_the_same_time_of_day(freq):
    index = dates(freq, "2021-01-04 08:00")
    late = pd.to_timedelta(np.random.default_rng(0).integers(-90, 90, 60), "min")
    misses = infer_timeline(index[:60] + late).times(60, 66) - index[60:]
    assert abs(misses).max() < pd.Timedelta(minutes=30)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (("months", "2021-01-30T06:00:00", 1), ["2021-02-28 06:00", "2021-03-30 06:00"]),
        (("weeks", "2021-01-08T00:00:00", 1), ["2021-01-15", "2021-01-22"]),
        (("date", "2021-04-30T00:00:00", "CBME"), ["2021-05-31", "2021-06-30"]),
        (("date", "2021-01-15T00:00:00", "WOM-3FRI"), ["2021-02-19", "2021-03-19"]),
        (("date", "2021-01-08T16:00:00", "bh"), ["2021-01-11 09:00", "2021-01-11 10:00"]),
        (
            ("date", "2021-01-15T00:00:00", "C", None, "s", "Mon Fri", ["2021-01-18"]),
            ["2021-01-22", "2021-01-25"],
        ),
    ],
)
def test_timelines_saved_in_format_1(fields, expected):
    assert Timeline(*fields).times(1, 3).tolist() == pd.to_datetime(expected).tolist()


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


def test_three_quarter_ends_are_not_every_91_days():
    index = pd.DatetimeIndex(["2019-12-31", "2020-03-31", "2020-06-30"])
    assert infer_timeline(index).times(3, 4)[0] == pd.Timestamp("2020-09-30")


@pytest.mark.parametrize(
    "index", [dates("W-FRI"), dates("14D"), dates("MS") + pd.Timedelta(days=14)]
)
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
