"""One series, written in the many ways that people and programs write it."""

import bz2
import gzip
import lzma
import zipfile
from datetime import datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from deap_tsforecast.data.reading import cells, read_frame, read_series

NAN = float("nan")
MONTHS = pd.date_range("2019-01-01", periods=24, freq="MS")
QUARTERS = pd.date_range("2019-01-01", periods=8, freq="QS")
WEEKS = pd.date_range("2019-12-02", periods=9, freq="7D")
DAYS = pd.date_range("2019-12-20", periods=24)
HOURS = pd.date_range("2019-12-31", periods=48, freq="h")
MINUTES = pd.date_range("2019-12-31 23:00", periods=8, freq="15min")


def values(times):
    return 1230.25 + 7 * np.arange(len(times))


def rows(line, times):
    """`line` formats the time `t`, the value `v`, and `w`: the value with a decimal comma."""
    return "".join(
        line.format(t=t, v=v, w=str(v).replace(".", ",")) + "\n"
        for t, v in zip(times, values(times), strict=True)
    )


@pytest.fixture
def write(tmp_path):
    def write_file(text):
        (tmp_path / "data.txt").write_text(text, "utf-8")
        return tmp_path / "data.txt"

    return write_file


def assert_is(y, times):
    assert list(y.items()) == list(zip(times, values(times), strict=True))


@pytest.mark.parametrize(
    ("top", "line", "times", "column"),
    [
        ("Date\tv\n", "{t:%b %d, %Y}\t{v:,}", DAYS, None),
        ("", "{t:%b %d, %Y};{v:,}", DAYS, None),
        ("Sales, by day\n", "{t:%F};{w}", DAYS, None),
        ("date,v,tags\n", "{t:%F},{v},a;b;c", DAYS, None),
        ("date,note,v\n", "{t:%F},it was 5 or 6 or 70000000000000000,{v}", DAYS, "v"),
        ("date | shop | v\n", "{t:%F} | No 1 | {v}", DAYS, None),
        ("| date | v |\n|---|---|\n", "| {t:%F} | {v} |", DAYS, "v"),
        ("date, v\n", "{t:%F %R}, {v}", HOURS, None),
        ("date,v\n", "{t:%F},\t{v}", DAYS, "v"),
        ("date v\n", "{t:%F} {w}", DAYS, "v"),
        ("date time v\n", "{t:%F %R} {v}", HOURS, None),
        ("date v\n", '"{t:%F %R}" {v}', HOURS, None),
        ("Date        Net sales\n----------  ---------\n", "{t:%F}    {v}", DAYS, "Net sales"),
        (
            "Station 7, at 25m\nSee the 2 notes, please\n yyyy mm v\n       mm\n",
            " {t:%Y %m} {v}*",
            MONTHS,
            "v",
        ),
        ('# a "note, 5\n# 2020-01-01,7\n#\ndate,v\n', "{t:%F},{v}", DAYS, "v"),
        ("# date,v\n", "{t:%F},{v}\n# checked, twice, 3 times", DAYS, "v"),
        ("#,date,v\n", "{t:%d},{t:%F},{v}", pd.date_range("2020", periods=5), "v"),
        ("#YY MM DD hh mm v\n#yr mo dy hr mn m/s\n", "{t:%Y %m %d %H %M} {v}", MINUTES, "v"),
        ("# notes\n", " {t:%Y} {t.month:2} {v}", MONTHS, None),
        ("", "{t:%Y;%m;%d};{w}", pd.date_range("2019-12-20", periods=50), None),
        ("", "{t:%Y%m%d},{v}", DAYS, None),
        ("Prices;;\n;;Index\n;;2015=100\n", "{t:%Y;%B};{v}", MONTHS, "Index"),
        ("date,v\n(day),1000t\n", "{t:%F},{v}", DAYS, "v"),
        ("Year,Period,v\n", "{t:%Y,M%m},{v}", MONTHS, None),
        ("Jahr;Monat;v\n", "{t:%Y;%m};{w}", MONTHS, None),
        ("month,v,year\n", "{t.month}.0,{v},{t.year}.0", MONTHS, None),
        ("year,quarter,v\n", "{t.year},{t.quarter},{v}", QUARTERS, None),
        ("year,period,v\n", "{t.year},Qtr {t.quarter},{v}", QUARTERS, None),
        ("year,week,v\n", "{t:%G,%V},{v}", WEEKS, None),
        ("YEAR,DOY,v\n", "{t:%Y,%j},{v}", DAYS, None),
        ("No,year,month,day,hour,v\n", "7,{t:%Y,%m,%d,%H},{v}", HOURS, "v"),
        ("year,month,day,min,v\n", "{t:%Y,%b,%d},3,{v}", DAYS, "v"),
        ("date,hour,v\n", "{t:%F},{t.hour},{v}", HOURS, None),
        ("date,hr,v\n", "{t:%F},7,{v}", DAYS, "v"),
        ("date,sunrise,v\n", "{t:%F},07:{t:%d},{v}", DAYS, None),
        ("% one note, then\n% note 2\n", "{t:%Y %m} {v}", MONTHS, None),
        ("Rok,Miesiac,v\n", "{t:%Y,%m},{v}", MONTHS, None),
        ("Date;Time;v\n", "{t:%d/%m/%Y;%H.%M.%S};{w}", HOURS, None),
        ("Date,Time,v\n", "{t:%F 00:00:00,%I:%M %p},{v}", HOURS, None),
    ],
)
def test_spellings_of_one_series(write, top, line, times, column):
    assert_is(read_series(write(top + rows(line, times)), column), times)


def test_long_runs_of_notes_and_empty_rows_do_not_hide_the_separator(write):
    notes = "The figures for 2020 are final; see page 3\n" * 60
    text = notes + "\ndate,v\n" + rows("{t:%F},{v}", DAYS) + ",\n" * 5000
    assert_is(read_series(write(text)), DAYS)


def test_a_repeated_header_is_left_out(write):
    lines = rows("{t:%F},{v}", DAYS).splitlines()
    assert_is(read_series(write("\n".join(["date,v", *lines[:9], "date,v", *lines[9:]]))), DAYS)


def test_a_year_is_carried_down_its_months(write):
    text = "Year,Month,v\n2019,Nov,1\n,Dec,2\n2020,Jan,3\n,Feb,4\n"
    assert list(read_series(write(text)).index) == list(MONTHS[10:14])


@pytest.mark.parametrize(
    "text",
    [
        "year    a    b\n2001  1.5  7.5\n2002       8.5\n2003 13.5\n2004 14.5  9.5  Provisional\n",
        "year a b\n2001 1.5 7.5\n2002  8.5\n2003 13.5 \n2004 14.5 9.5\n",
    ],
)
def test_a_blank_between_spaces_does_not_shift_its_row(write, text):
    frame = read_frame(write(text), "a", drivers=["b"])
    np.testing.assert_array_equal(
        frame[["y", "b"]].T, [[1.5, NAN, 13.5, 14.5], [7.5, 8.5, NAN, 9.5]]
    )


@pytest.mark.parametrize("separator", [",", "\t", "  "])
@pytest.mark.parametrize(
    ("times", "down", "across"),
    [
        (MONTHS, "{t:%Y}", "{t:%b}"),
        (MONTHS, "{t:%B}", "{t:%Y}"),
        (MONTHS, "{t:%Y}", "{t:%b}."),
        (MONTHS, "a", "{t:%Y%m}"),
        (QUARTERS, "{t:%Y}", "Q{t.quarter}"),
        (HOURS, "{t:%F}", "{t:%R}"),
        (HOURS, "{t:%F}", "H{t.hour}"),
        (DAYS, "a", "{t:%m/%d/%y}"),
        (MONTHS, "a", "{t:%YM%m}"),
    ],
)
def test_grids(write, separator, times, down, across):
    if across == "{t:%Y}":
        times = pd.date_range("2018", periods=36, freq="MS")
    grid = {}
    for t, v in zip(times, values(times), strict=True):
        grid.setdefault(down.format(t=t), {})[across.format(t=t)] = v
    table = pd.DataFrame(grid).T.rename_axis("Year" if down == "{t:%Y}" else "Row")
    text = table.assign(Total=9).to_csv().replace(",", separator)
    assert_is(read_series(write("A title\n" + text)), times)


@pytest.mark.parametrize("label", ["{}", "X{}", "{0} [YR{0}]"])
def test_a_column_for_each_year_is_a_panel(write, label):
    header = ",".join(map(label.format, [2000, 2001, 2002]))
    text = f"Updated,2018-01-25\n\nland,code,{header}\nA,1a,1,2,3\nB,2b,4,..,6\n"
    frame = read_frame(write(text), series="land")
    assert frame[["unique_id", "ds"]].to_numpy().tolist() == [
        [land, year] for land in "AB" for year in (2000, 2001, 2002)
    ]
    np.testing.assert_array_equal(frame["y"], [1, 2, 3, 4, NAN, 6])
    assert read_series(write(text), label.format(2002)).tolist() == [3, 6]
    with pytest.raises(ValueError, match="series option to one of 'land', 'code'"):
        read_frame(write(text))
    with pytest.raises(ValueError, match=r"line 5, column '.?2001.*'x'"):
        read_frame(write(text.replace("..", "x")), series="land")


@pytest.mark.parametrize("names", ["Jan,Feb,Mrz,Apr", "Nov,Dec,Jan,Feb", "Q3,Q4,Q1,Q2"])
def test_a_grid_that_is_not_a_calendar_year_is_refused(write, names):
    with pytest.raises(ValueError, match="not consecutive"):
        read_series(write(f"Year,{names}\n2019,1,2,3,4\n2020,5,6,7,8\n"))


def test_values_that_look_like_years_are_not_a_header(write):
    text = "a,b,c\n2001,2002,2003\n5,6,7\n"
    assert read_series(write(text), "b").tolist() == [2002, 6]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("<1|< 0.5|>90|3", [0.5, 0.25, 90, 3]),
        ("1.5*|2.5#|3.5 p|4.5 (r)", [1.5, 2.5, 3.5, 4.5]),
        ("1|***|:|-----|n.d.|\\N|2", [1, NAN, NAN, NAN, NAN, NAN, 2]),
        ("110.75-|(2)|3", [-110.75, -2, 3]),
        ("315.7|-99.99|317.5", [315.7, NAN, 317.5]),
        ("-4|-9999|12", [-4, NAN, 12]),
        ("-800|-999|700", [-800, -999, 700]),
    ],
)
def test_marked_values(write, cells, expected):
    text = "t;v\n" + "".join(f"{at};{cell}\n" for at, cell in enumerate(cells.split("|")))
    np.testing.assert_array_equal(read_series(write(text)), expected)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('t,v,change\n1,141.225,"0,24%"\n2,141.224,"0,25%"\n', 141225),
        ('t,v,change\n1,"141,225",0.24%\n2,"141,224",0.25%\n', 141225),
        ('t,v,note\n1,141.225,"1,2"\n2,141.224,a\n3,141.223,b\n', 141.225),
        ("month;v;w\n01.2020;1.250;0,5\n02.2020;1.260;1\n", 1250),
    ],
)
def test_the_other_numbers_show_the_decimal_mark(write, text, first):
    assert read_series(write(text), "v").iloc[0] == first


@pytest.mark.parametrize(
    ("text", "options", "message", "advised", "expected"),
    [
        (
            "t;v\n1;1,5\n2;2,5\n",
            {"decimal": "."},
            "decimal option to ','",
            {"decimal": ","},
            [1.5, 2.5],
        ),
        ("t v\n1 100\n2 200\n", {}, "'space' for several", {"separator": "space"}, [100, 200]),
        ("Net sales\n1 100\n2 200\n", {}, "';' for one", {"separator": ";"}, [1100, 2200]),
        ("date,v\n2020-01-01,4\n2020-01-01,5\n", {}, 'time option to ""', {"time": ""}, [4, 5]),
        ("shop,Jan,Feb,Mar\na,1,2,3\nb,4,5,6\n", {}, "column option", {"column": "Feb"}, [2, 5]),
    ],
)
def test_advice_works(write, text, options, message, advised, expected):
    with pytest.raises(ValueError, match=message):
        read_series(write(text), **options)
    assert read_series(write(text), **advised).tolist() == expected


def test_no_option_is_advised_for_a_damaged_number(write):
    with pytest.raises(ValueError, match=r"line 3.*'\?0.2' is not a number; correct it") as caught:
        read_series(write("t;v\n1;1.5\n2;?0.2\n3;2.5\n"))
    assert "option" not in str(caught.value)


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("US/Eastern", "2014-11-02"),
        ("Europe/Paris", "2021-10-31"),
        ("Australia/Sydney", "2022-04-03"),
    ],
)
@pytest.mark.parametrize("step", ["h", "15min"])
def test_the_hour_that_clocks_repeat_is_averaged(write, zone, day, step):
    local = pd.date_range(day, periods=30, freq=step, tz=zone).tz_localize(None)
    expected = pd.Series(values(local), local).groupby(level=0).mean()
    assert len(expected) < len(local)
    y = read_series(write("time,v\n" + rows("{t},{v}", local)))
    assert list(y.items()) == list(expected.items())
    for others in (local + pd.Timedelta(days=2), local.unique().repeat(2)):
        with pytest.raises(ValueError, match="repeats an earlier time"):
            read_series(write("time,v\n" + rows("{t},{v}", others)))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_compressed_files(tmp_path, monkeypatch, suffix):
    path, data = tmp_path / f"data.csv.{suffix}", rows("{t:%F},{v}", DAYS).encode()
    if suffix == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("folder/data.csv", data)
    else:
        packers = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": pa.Codec("zstd")}
        path.write_bytes(packers[suffix].compress(data))
    assert_is(read_series(path), DAYS)
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="limit"):
        patch.setattr(cells, "MAX_BYTES", len(data) - 1)
        read_series(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="cannot unpack"):
        read_series(path)


def workbook(path, lines):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(path / "data.xlsx")
    return path / "data.xlsx"


def test_workbook_with_date_and_time_columns(tmp_path):
    lines = [
        [datetime(t.year, t.month, t.day), time(t.hour), v]
        for t, v in zip(HOURS, values(HOURS), strict=True)
    ]
    assert_is(read_series(workbook(tmp_path, [["Date", "Time", "v"], *lines])), HOURS)


@pytest.mark.parametrize("at", [[0], [2], [3], [0, 1, 2, 3]])
def test_formulas_without_a_stored_value_are_named(tmp_path, at):
    lines = [[DAYS[row], "=1+1" if row in at else 5, row + 7] for row in range(4)]
    path = workbook(tmp_path, [["date", "v", "w"], *lines, ["Total", "=SUM(B2:B5)", "=SUM(C2:C5)"]])
    with pytest.raises(ValueError, match=f"line {at[0] + 2}, column 'v': a formula has no stored"):
        read_series(path, "v")
    with pytest.raises(ValueError, match="several columns"):
        read_series(path)
    assert read_series(path, "w").tolist() == [7, 8, 9, 10]


def test_stored_values_of_formulas_are_read(tmp_path):
    path = workbook(tmp_path, [["t", "v"], [1, "=1+1"], [2, '=""'], [3, 4]])
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved:
        for name in source.namelist():
            part = source.read(name).replace(b"<f>1+1</f>", b"<f>1+1</f><v>2</v>")
            saved.writestr(name, part.replace(b'r="B3"', b'r="B3" t="str"'))
    np.testing.assert_array_equal(read_series(tmp_path / "saved.xlsx"), [2, NAN, 4])


@pytest.mark.parametrize(
    ("kind", "times"),
    [
        (pa.timestamp("ns"), HOURS),
        (pa.timestamp("ms", "Europe/Paris"), HOURS.tz_localize("Europe/Paris")),
        (pa.date32(), DAYS),
    ],
)
@pytest.mark.parametrize("number", [pa.float64(), pa.decimal128(9, 3)])
def test_parquet_with_arrow_types(tmp_path, kind, times, number):
    numbers = pa.array([Decimal(v) for v in values(times)]).cast(number)
    table = pa.table({"when": pa.array(times).cast(kind), "v": numbers})
    table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(tmp_path / "data.parquet")
    y = read_series(tmp_path / "data.parquet")
    assert isinstance(y.index, pd.DatetimeIndex)
    assert_is(y, times)
