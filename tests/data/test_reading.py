import numpy as np
import pandas as pd
import pytest

from deap_tsforecast.data.reading import cells, read_frame, read_series

NAN = float("nan")
ROWS = "2020-01-01,1.5\n2020-01-02,2\n2020-01-03,-3.25\n"
DAYS = pd.date_range("2020-01-01", periods=3)


@pytest.fixture
def write(tmp_path):
    def write_file(text, encoding="utf-8", name="data.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write_file


def dated(times):
    return "date;v\n" + "".join(f"{time};{row}\n" for row, time in enumerate(times.split("|")))


@pytest.mark.parametrize(
    "text",
    [
        "date,sales\n" + ROWS,
        "\ufeffdate,sales\r\n" + ROWS.replace("\n", "\r\n"),
        "date\tsales\n" + ROWS.replace(",", "\t"),
        "sep=;\ndate;sales\n" + ROWS.replace(",", ";").replace(".", ","),
        "\n\nSales, by day\n\ndate, sales\n" + ROWS + "\nSource: us, 2020\n,,\n",
        "Exported,2024-05-01\nRows,3\n\ndate,sales\n" + ROWS + "Total,0.25\n",
        "date,sales\n,EUR\n" + ROWS + "Fonte,IBGE\n",
        "date,sales\n,-\n" + ROWS,
        "Price,sales\nTicker,ABC\ndate,\n" + ROWS,
        ",date,sales\n0,2020-01-01,1.5\n1,2020-01-02,2\n2,2020-01-03,-3.25\n",
        "sales,date\n($3.25),2020-01-03\n\n$2 ,2020-01-02\n$1.50,2020-01-01\n",
    ],
)
def test_layouts(write, text):
    y = read_series(write(text))
    assert (y.name, y.index.name) == ("sales", "date")
    assert list(y.items()) == list(zip(DAYS, [1.5, 2, -3.25], strict=True))


@pytest.mark.parametrize("top", ["", ",0\n", "date,101\n", "A title\n"])
def test_first_row_survives_odd_or_absent_headers(write, top):
    assert read_series(write(top + ROWS)).tolist() == [1.5, 2, -3.25]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("v\n1\n\n3\n\n", {}, [1, NAN, 3]),
        ("# t,v\n1,5\n2,7\n", {}, [5, 7]),
        ("v\n1 234\n2 345\n", {}, [1234, 2345]),
        ("1\nNA\n.\n4", {}, [1, NAN, NAN, 4]),
        ("v\n1,5\n2\n2,25\n", {"separator": ";"}, [1.5, 2, 2.25]),
        ("1;1,5\n2;2,5\n3;3,5\n", {}, [1.5, 2.5, 3.5]),
        ('t,v\n1,"1,234.5"\n2,"12,34,567"\n', {}, [1234.5, 1234567]),
        ("t;v\n1;1.234,5 €\n2;\u22122\u00a0000\n", {}, [1234.5, -2000]),
        ("t,v\n1,1.234\n2,+2.345\n", {}, [1.234, 2.345]),
        ("t;v\n1;1.234\n2;987\n", {"decimal": ","}, [1234, 987]),
        ("t;v;w\n1;1.234;0,5\n2;987;1\n", {"column": "V"}, [1234, 987]),
        ("t  v\n 1  1E3\n 2  0.1\n", {"separator": "space"}, [1000, 0.1]),
        ("id,v\nTotal,1\nTotal,2\n", {}, [1, 2]),
        ("day,v\nMon,1\nTue,2\n", {"time": ""}, [1, 2]),
    ],
)
def test_values(write, text, options, expected):
    np.testing.assert_array_equal(read_series(write(text), **options), expected)


@pytest.mark.parametrize(
    ("times", "first", "last"),
    [
        ("30/01/2020|31/01/2020|01/02/2020", "2020-01-30", "2020-02-01"),
        ("1/30/2020 1:00 PM|1/31/2020 2:30 AM", "2020-01-30 13:00", "2020-01-31 02:30"),
        ("01/11/2003|01/12/2003|01/01/2004", "2003-11-01", "2004-01-01"),
        ("11/01/2003|12/01/2003|01/01/2004", "2003-11-01", "2004-01-01"),
        ("31 January 2020|1 February 2020", "2020-01-31", "2020-02-01"),
        ("Jan 31, 2020|Feb 1, 2020", "2020-01-31", "2020-02-01"),
        ("Dec-68|Jan-69", "1968-12-01", "1969-01-01"),
        ("03/2011|04/2011", "2011-03-01", "2011-04-01"),
        ("2019.11|2019.12|2020.01|2020.02", "2019-11-01", "2020-02-01"),
        ("2019Q4|2020Q1", "2019-10-01", "2020-01-01"),
        ("2020-W01|2020-W02", "2019-12-30", "2020-01-06"),
        ("20200131|20200201", "2020-01-31", "2020-02-01"),
        ("43831|43832", "2020-01-01", "2020-01-02"),
        ("1577836800|1577840400", "2020-01-01 00:00Z", "2020-01-01 01:00Z"),
        ("1949.0|1949.083|1949.167", "1949-01-01", "1949-03-01"),
        ("2020-10-25T02:00+02:00|2020-10-25T02:00+01:00", "2020-10-25 00:00Z", "2020-10-25 01:00Z"),
        ("2020-03-06 00:00:00-05:00|2020-03-09 00:00:00-04:00", "2020-03-06", "2020-03-09"),
    ],
)
def test_date_spellings(write, times, first, last):
    index = read_series(write(dated(times))).index
    assert (index[0], index[-1]) == (pd.Timestamp(first), pd.Timestamp(last))


@pytest.mark.parametrize(
    ("times", "expected"),
    [("1700.5|1701.5", [1700, 1701]), ("2001|2000", [2000, 2001]), ("0|0.1|0.3|0.4", [0, 1, 3, 4])],
)
def test_integer_times(write, times, expected):
    index = read_series(write(dated(times))).index
    assert index.dtype == "int64"
    assert index.tolist() == expected


def test_time_over_several_columns(write):
    y = read_series(write("Year,Month,v\n2019,Dec,1\n2020,Jan,2\n"))
    assert y.index[0] == pd.Timestamp("2019-12-01")
    y = read_series(write("Date,Time,v\n2020-01-01,10:00,1\n2020-01-01,11:00,2\n"))
    assert y.index.hour.tolist() == [10, 11]
    y = read_series(write("date,hour,v\n2020-01-01,23,1\n2020-01-01,24,2\n"))
    assert y.index[-1] == pd.Timestamp("2020-01-02")


def test_spreadsheet_days_with_a_time_of_day(write):
    y = read_series(write("time,v\n43831.25,1\n43831.5,2\n"))
    assert y.index[0] == pd.Timestamp("2020-01-01 06:00")


@pytest.mark.parametrize(("dayfirst", "last"), [(True, "2020-03-01"), (False, "2020-01-03")])
def test_dayfirst_settles_dates(write, dayfirst, last):
    path = write(dated("01/01/2020|01/02/2020|01/03/2020"))
    assert read_series(path, dayfirst=dayfirst).index[-1] == pd.Timestamp(last)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("date,v\n", "no rows"),
        ("date,v\n2020-01-01,\n2020-01-02,\n", "no values"),
        ("t,a,b\n1,2,3\n2,3,4\n", "column option to one of 'a', 'b'"),
        ("t;v\n1;1.234\n2;987\n", "line 2.*'1.234'.*decimal option"),
        ("v\n1,5\n2,25\n", "separator option"),
        (dated("01/01/2020|01/02/2020|01/03/2020"), "line 3.*dayfirst"),
        (dated("01/11/2003|01/12/2003|01/13/2003|01/02/2004"), "dayfirst"),
        (dated("2020-01-01|2020-02-30|2020-03-01"), "line 3.*2020-02-30"),
        (dated("2020-01-01 10:00Z|2020-01-01 11:00"), "line 3.*offset"),
        (dated("2020-01-01|2020-01-01"), "line 3.*repeats.*time option"),
        ("t,shop,v\n1,a,1\n1,b,2\n2,a,3\n2,b,4\n", "line 3.*series option to one of 'shop'"),
        ("date,v\n2019-12-31,oops\n" + ROWS, "line 2.*oops"),
        ("date,v\noops,7\n" + ROWS, "line 2.*oops"),
        ("2019-12-31,oops\n" + ROWS, "line 1.*oops"),
        ("date,v\n" + ROWS + "some,words\n2020-01-05,1\n", "line 5.*some"),
        ("date,v\n" + ROWS + "2020-01-04,1x\n", "line 5.*1x"),
        ("date,v\n" + ROWS + "oops,4\n", "line 5.*oops"),
        ("date,v\n" + ROWS + "2020-0", "line 5.*2020-0"),
        ("date,v\n" + ROWS + "2020-01-04,1,234\n", "line 5.*beyond the header"),
        ("date,v\n" + ROWS + "2020-01-04,1e999\n", "line 5.*finite"),
        ('date,v\n2020-01-01,"1\n' + ROWS, "separator option"),
        ('t,v,n\n1,1,"a\nb"\n2,2,c\n3,x,d\n4,4,e\n', "line 5.*'x'"),
        ("v\n1\n2\n3\noops\n", "line 5.*oops"),
        ("v\ninf\n2\n3\n4\n", "line 2.*inf"),
        ("date,v\n" + ROWS + "\noops,4\n", "line 6.*oops"),
        ("v\nabout 1\n2\n3\n4\n", "line 2.*about"),
        ("unique_id,ds,y\na,1,1\nb,2,2\n", "several series"),
    ],
)
def test_ambiguous_or_damaged_files_are_refused(write, text, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_series(write(text))
    assert "\n" not in str(caught.value)


def test_encoding(write):
    path = write("date,preço\n" + ROWS, "latin-1")
    with pytest.raises(ValueError, match="encoding option"):
        read_series(path)
    assert read_series(path, encoding="latin-1").name == "preço"


def test_size_limit(write, monkeypatch):
    monkeypatch.setattr(cells, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="limit"):
        read_series(write(ROWS))


def test_panel_keeps_future_drivers(write):
    path = write("shop,week,sold,price\nNA,2,,9\n007,1,5,7\nNA,1,6,8\n")
    frame = read_frame(path, series="shop", drivers=["price"])
    assert list(frame) == ["unique_id", "ds", "y", "price"]
    assert frame["unique_id"].tolist() == ["007", "NA", "NA"]
    np.testing.assert_array_equal(frame.iloc[:, 1:], [[1, 5, 7], [1, 6, 8], [2, NAN, 9]])
    assert frame.attrs == {"column": "sold", "time": "week"}


def test_repeated_names_take_the_second_header_row(write):
    path = write("Price,Close,Close\nTicker,A,B\nDate,,\n2020-01-01,1,2\n2020-01-02,3,4\n")
    assert read_series(path, "Close B").tolist() == [2, 4]


def test_workbook(tmp_path):
    path = tmp_path / "data.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="About", index=False)
        table = pd.DataFrame({"date": DAYS, "v": [1.234, NAN, 2.345]})
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    y = read_series(path)
    assert list(y.index) == list(DAYS)
    np.testing.assert_array_equal(y, table["v"])
    with pd.ExcelWriter(path, mode="a") as book:
        table.assign(v=7).to_excel(book, sheet_name="More", index=False)
    with pytest.raises(ValueError, match="sheet option to one of 'Data', 'More'"):
        read_series(path)
    assert read_series(path, sheet="More").tolist() == [7, 7, 7]


def test_parquet(tmp_path):
    y = pd.Series([1.234, NAN, 2.0], DAYS.tz_localize("Europe/Paris").rename("when"), name="v")
    y.to_frame().to_parquet(tmp_path / "data.parquet")
    pd.testing.assert_series_equal(read_series(tmp_path / "data.parquet"), y, check_freq=False)


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet"])
def test_damaged_binary_files(write, name):
    with pytest.raises(ValueError, match="valid"):
        read_series(write(ROWS, name=name))
