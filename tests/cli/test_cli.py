"""The command line, against the Python API and planted processes."""

import csv
import errno
import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numba
import numpy as np
import pandas as pd
import pytest

import deap_tsforecast as tsf
from deap_tsforecast.cli import compiling, main

SMALL = {"population": 10, "generations": 2, "runs": 1}
QUICK = [f"--{name}={value}" for name, value in SMALL.items()]
COMMAND = [sys.executable, "-m", "deap_tsforecast"]
MONTHS = pd.date_range("2015-01-01", periods=84, freq="MS", name="month")
SALES = pd.Series(
    50 + 9 * np.sin(np.arange(84) * np.pi / 6) + np.random.default_rng(0).normal(size=84),
    MONTHS,
    name="sales",
).round(2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SALES[:72].to_csv("sales.csv")


@pytest.fixture
def run(capsys):
    def run(line, *more, code=0):
        args = [*line.split(), *more]
        returned = main(args + QUICK * (args[0] in ("forecast", "backtest")))
        out, err = capsys.readouterr()
        assert returned == code, err
        lines = [own for own in err.splitlines() if "compiling" not in own]
        if code:
            assert not out and len(lines) == 1 and lines[0].startswith("error: ")
        return SimpleNamespace(
            out=out, err="\n".join(lines), table=lambda: pd.read_csv(io.StringIO(out))
        )

    return run


def panel(ids):
    parts = [
        pd.DataFrame({"unique_id": key, "ds": MONTHS[:48], "y": SALES[:48].to_numpy() * (at + 1)})
        for at, key in enumerate(ids)
    ]
    return pd.concat(parts, ignore_index=True)


def test_forecast_is_the_librarys(run):
    result = run("forecast sales.csv --horizon 3 --seed 4 --lags 1,12 --season-length 6")
    model = tsf.Forecaster(6, seed=4, lags=[1, 12], **SMALL).fit(SALES[:72])
    table = result.table()
    assert list(table) == ["month", "forecast", "lo-80", "hi-80", "lo-95", "hi-95"]
    assert list(table["month"]) == ["2021-01-01", "2021-02-01", "2021-03-01"]
    np.testing.assert_allclose(table.iloc[:, 1:], model.predict(3, [80, 95]), rtol=1e-12)
    assert result.err == model.summary()


def test_reader_options_and_output_file(run):
    rows = [f"{day:%d/%m/%Y}|1.{100 + at}|3" for at, day in enumerate(MONTHS[:9])]
    Path("odd.txt").write_text("\n".join(["día|año|other", *rows]), "cp1252")
    assert "--encoding" in run("forecast odd.txt --horizon 1", code=1).err
    line = "forecast odd.txt --horizon 1 --encoding cp1252 --separator | --dayfirst --decimal ,"
    assert "--column" in run(line, code=1).err
    result = run(line + " --column año --time día --level none -q -o out.csv")
    table = pd.read_csv("out.csv")
    assert (result.out, result.err, list(table)) == ("", "", ["día", "forecast"])
    assert table.iloc[0].tolist() == ["2015-10-01", pytest.approx(1109, abs=3)]


def test_a_row_of_the_front_can_be_picked(run):
    run("forecast sales.csv --horizon 1 --train-horizon 3 --no-average --save m.json")
    assert tsf.Forecaster.load("m.json").horizon == 3
    model = tsf.Forecaster.load("m.json")
    assert run("show m.json --format formula").out.strip() == model.formula()
    rows = run("show m.json --format front").out.splitlines()[1:]
    assert len(rows) == len(model.front()) and len(model.model_.models) == 1
    naive = next(row.split()[0] for row in rows if row.endswith("  y[t-1]"))
    picked = run(f"predict m.json --horizon 2 --pick {naive}").table()
    assert picked["forecast"].tolist() == pytest.approx([model.y_.iloc[-1]] * 2)


def test_saved_model_predicts_updates_and_shows(run):
    first = run("forecast sales.csv --horizon 4 --save m.json --plot f.png").table()
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    assert (run("predict m.json --horizon 4").table().to_numpy() == first.to_numpy()).all()
    model = tsf.Forecaster.load("m.json")
    assert run("show m.json --plot tree.svg").out.strip() == model.summary()
    for form in ("text", "latex", "sympy"):
        assert run(f"show m.json --format {form}").out == f"{getattr(model, f'to_{form}')()}\n"
    expected = model.update(SALES[72:]).predict(2)["forecast"]
    for newer in (SALES, SALES[72:]):
        newer.to_csv("newer.csv")
        table = run("predict m.json newer.csv --horizon 2 --save m2.json").table()
        np.testing.assert_allclose(table["forecast"], expected)
    assert len(tsf.Forecaster.load("m2.json").y_) == 84


def test_new_values_without_times_do_not_overwrite_old_ones(run):
    for name, part in {"old": SALES[:72], "new": SALES[72:], "all": SALES}.items():
        part.to_csv(f"{name}.csv", index=False)
    run("forecast old.csv --horizon 1 --save m.json")
    assert "no time column" in run("predict m.json new.csv --horizon 1", code=1).err
    assert run("predict m.json all.csv --horizon 1").table()["ds"].tolist() == [84]


def test_known_ahead_driver(run):
    price = np.random.default_rng(1).uniform(1, 5, 84).round(2)
    frame = pd.DataFrame({"sold": 100 - 10 * price + SALES / 100, "Price": price}, MONTHS)
    frame.assign(sold=frame["sold"][:78])[:81].to_csv("shop.csv")
    table = run("forecast shop.csv --horizon 3 --known-ahead price --save m.json").table()
    assert table["month"][0] == "2021-07-01"
    model = tsf.Forecaster(known_ahead=["Price"], **SMALL).fit(frame["sold"][:78], frame[["Price"]])
    expected = model.predict(6)["forecast"]
    assert np.corrcoef(expected, frame["sold"][78:])[0, 1] > 0.5
    np.testing.assert_allclose(table["forecast"], expected[:3])
    assert "has 3" in run("forecast shop.csv --horizon 4 --known-ahead price", code=1).err
    assert "'price'" in run("predict m.json --horizon 6", code=1).err
    frame["Price"][81:].to_csv("prices.csv")
    table = run("predict m.json --horizon 6 --future prices.csv").table()
    np.testing.assert_allclose(table["forecast"], expected)
    assert run("forecast shop.csv --horizon 1 --column sold").table()["month"][0] == "2021-07-01"


def test_backtest(run):
    result = run("backtest sales.csv --horizon 2 --windows 3 --plot b.pdf")
    table = result.table()
    assert table["y"].tolist() == SALES[66:72].tolist()
    assert table["naive"].tolist() == SALES.iloc[[65, 65, 67, 67, 69, 69]].tolist()
    assert "naive" in result.err and Path("b.pdf").read_bytes().startswith(b"%PDF")


def test_panel_keeps_ids_as_text(run):
    ids = ["-1", "=1+1", "@a", "b\x1b[2J", "c;=2", r"d$\x$"]
    panel(ids).rename(columns={"ds": "+date"}).to_csv("p.csv", index=False)
    result = run("forecast p.csv --horizon 1 --mode pooled --save m.json --plot p.svg")
    header, *rows = csv.reader(io.StringIO(result.out))
    assert header[:3] == ["unique_id", "'+date", "forecast"]
    assert [row[0] for row in rows] == ["-1", "'=1+1", "'@a", r"b\x1b[2J", "c;=2", r"d$\x$"]
    assert '"c;=2"' in result.out and "\x1b" not in result.out + result.err
    ratios = [float(row[2]) / SALES.iloc[48] for row in rows]
    np.testing.assert_allclose(ratios, range(1, 7), rtol=0.1)
    assert ElementTree.parse("p.svg").getroot().tag.endswith("svg")
    assert "--id" in run("show m.json --format text", code=2).err
    assert run("show m.json --id @a").out.strip() == tsf.PanelForecaster.load("m.json").summary(
        "@a"
    )


def test_model_fitted_in_python_takes_a_file(run):
    frame = panel([1, 2])
    known = frame[frame["ds"] < "2018"].assign(ds=lambda own: own["ds"].dt.to_period("M"))
    tsf.PanelForecaster(mode="pooled", **SMALL).fit(known).save("m.json")
    frame.to_csv("p.csv", index=False)
    table = run("predict m.json p.csv --horizon 1").table()
    assert table[["unique_id", "ds"]].to_numpy().tolist() == [[1, "2019-01"], [2, "2019-01"]]


def test_a_series_left_out_is_one_warning_line(run):
    frame = panel(["a", "b"])
    frame.loc[frame["unique_id"] == "b", "y"] = np.nan
    frame.to_csv("p.csv", index=False)
    result = run("forecast p.csv --horizon 1 -q")
    assert result.table()["unique_id"].tolist() == ["a"]
    assert result.err.startswith("warning: 1 series left out") and "\n" not in result.err


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("forecast absent.csv --horizon 1", 2, "does not exist"),
        ("forecast sales.csv", 2, "--horizon"),
        ("forecast sales.csv --horizon 0", 2, "--horizon"),
        ("forecast sales.csv --horizon 99999999", 1, "--horizon"),
        ("forecast sales.csv --horizon 1 --level 0.95", 1, "percent"),
        ("forecast sales.csv --horizon 1 --lags a", 2, "--lags"),
        ("forecast sales.csv --horizon 1 --mode pooled", 2, "--series"),
        ("forecast sales.csv --horizon 1 --driver x\x1b", 1, "--driver"),
        ("forecast sales.csv --horizon 1 --encoding none", 1, "encoding"),
        ("forecast sales.csv --horizon 1 --plot a.doc", 1, ".png"),
        ("forecast sales.csv --horizon 1 --save no/m.json", 1, "folder"),
        ("forecast sales.csv --horizon 1 --save a -o ./a", 1, "also --output"),
        ("forecast sales.csv --horizon 1 --save sales.csv", 1, "also an input"),
        ("forecast sales.csv --horizon 1 -o hard.csv", 1, "also an input"),
        ("backtest sales.csv --horizon 1 --plot soft.png", 1, "also an input"),
        ("backtest sales.csv --horizon 50", 1, "windows"),
        ("show sales.csv", 1, "not JSON"),
        ("forcast", 2, "forcast"),
    ],
)
def test_errors_are_one_line_and_come_before_the_fit(run, monkeypatch, line, code, cause):
    monkeypatch.setattr(tsf.Forecaster, "fit", lambda *_, **__: pytest.fail("it was fitted"))
    Path("hard.csv").hardlink_to("sales.csv")
    Path("soft.png").symlink_to("sales.csv")
    before = Path("sales.csv").read_bytes()
    error = run(line, code=code).err
    assert cause in error and "\x1b" not in error
    assert Path("sales.csv").read_bytes() == before


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    first, second = numba.njit(lambda: 1), numba.njit(lambda: 2)
    for lines in (1, 0):
        with compiling.announced():
            assert first() + second() == 3
        assert capsys.readouterr().err.count("compiling") == lines


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["forecast", "--help"], {"numpy", "pandas", "numba", "deap"}),
        (
            ["forecast", "sales.csv", "--horizon=2", *QUICK],
            {"matplotlib", "sympy", "pgmpy", "scipy.stats"},
        ),
    ],
)
def test_imports_stay_light(args, unwanted):
    script = f"import sys, deap_tsforecast.cli as c; assert not c.main({args}); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("option", ["-o old.csv", "--plot old.png"])
def test_a_failed_write_keeps_the_previous_file(run, monkeypatch, option):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = Path(option.split()[1])
    path.write_text("previous")
    monkeypatch.setattr(os, "fsync", full)
    error = run(f"forecast sales.csv --horizon 1 -q {option}", code=1).err
    assert error == f"error: '{path}': No space left on device"
    assert path.read_text() == "previous"
    assert sorted(Path().iterdir()) == [path, Path("sales.csv")]


def test_output_goes_through_links_pipes_and_open_files(run):
    line = "forecast sales.csv --horizon 1 -q"
    expected = run(line).out
    Path("link.csv").symlink_to("real.csv")
    run(line + " -o link.csv")
    assert Path("link.csv").is_symlink() and Path("real.csv").read_text() == expected
    reader, writer = os.pipe()
    run(line + f" -o /dev/fd/{writer}")
    os.close(writer)
    with os.fdopen(reader) as pipe:
        assert pipe.read() == expected
    with Path("real.csv").open("a") as log:
        run(line + f" -o /dev/fd/{log.fileno()}")
        log.write("after")
    assert Path("real.csv").read_text() == 2 * expected + "after"


def test_the_advice_for_uneven_times_works(run):
    seconds = np.random.default_rng(0).integers(20, 60, 40).cumsum()
    SALES[:40].set_axis(pd.to_datetime(seconds, unit="s")).to_csv("sensor.csv")
    assert '--time ""' in run("forecast sensor.csv --horizon 1", code=1).err
    assert run("forecast sensor.csv --horizon 1 --time", "").table()["ds"].tolist() == [40]


def test_closed_pipe_is_quiet(run):
    run("forecast sales.csv --horizon 1 --save m.json")
    reader, writer = os.pipe()
    os.close(reader)
    args = [*COMMAND, "predict", "m.json", "--horizon=2"]
    done = subprocess.run(args, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert [line for line in done.stderr.splitlines() if "compiling" not in line] == []


def test_run_passes_arguments_and_the_exit_code():
    Path("job.py").write_text(
        "import sys\nfrom scoop import futures\n"
        "if __name__ == '__main__':\n"
        "    print(sys.argv[1:], sum(futures.map(abs, [-1, -2])))\n    sys.exit(3)\n"
    )
    args = [*COMMAND, "run", "-n", "1", "job.py", "-n", "--help"]
    done = subprocess.run(args, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (3, "['-n', '--help'] 3\n")


def cafe():
    """Takings by day, with two weeks of planned weather and no takings."""
    days, rng = pd.date_range("2023-01-01", "2024-12-31", name="day"), np.random.default_rng(0)
    frame = pd.DataFrame({"heat": rng.uniform(5, 35, len(days)).round(1)}, days)
    frame["@sky"] = rng.choice(["rain", "none"], len(days))
    truth = 200 + 2 * frame["heat"] - 20 * (frame["@sky"] == "rain") + 30 * (days.day_of_week > 4)
    truth -= 100 * (days.strftime("%m-%d") == "12-25")
    frame["takings"] = (truth + rng.normal(size=len(days))).round(2)[:-14]
    return frame, truth


CAFE = "--horizon 14 --known-ahead heat --known-ahead @sky --holidays US --season-length 7,"


def test_a_calendar_is_forecast_explained_and_drawn(run):
    frame, truth = cafe()
    frame.to_csv("cafe.csv")
    result = run(f"forecast cafe.csv {CAFE} --explain --plot cafe.svg --save cafe.json")
    table = result.table()
    np.testing.assert_allclose(table["forecast"], truth[-14:], atol=4)
    np.testing.assert_allclose(table.iloc[:, 6:].sum(axis=1), table["forecast"])
    assert {*table.columns[6:]} == {"level", "week", "heat", "'@sky", "holidays"}
    assert "The parts of the forecast" in result.err and "█" in result.err
    assert all(word in Path("cafe.svg").read_text() for word in ("holidays", "rain", "heat"))
    assert run("show cafe.json --format importance").out.splitlines()[0].endswith("heat")
    assert run("predict cafe.json --horizon 14 --explain").out[2:] == result.out[3:]

    frame[-14:].assign(**{"@sky": "rain"})[["@sky", "heat"]].to_csv("wet.csv")
    frame[-30:].to_csv("latest.csv")
    wet = run("predict cafe.json latest.csv --horizon 14 --future wet.csv").table()
    dry = (frame["@sky"][-14:] == "none").to_numpy()
    np.testing.assert_allclose(wet["forecast"] - table["forecast"], -20 * dry, atol=1.5)


def test_a_panel_is_explained(run):
    panel("ab").assign(kind=np.repeat(["small", "large"], 48)).to_csv("two.csv", index=False)
    line = "forecast two.csv --horizon 12 --driver kind --explain --plot two.png --save two.json"
    table = run(line).table()
    np.testing.assert_allclose(table[["level", "year"]].sum(axis=1), table["forecast"], rtol=0.02)
    model = tsf.PanelForecaster.load("two.json")
    assert run("show two.json --format formula").out.strip() == model.formula()


def test_a_forecast_starts_from_another_history(run):
    run("forecast sales.csv --horizon 1 --save model.json")
    (2 * SALES[12:48]).to_csv("other.csv")
    table = run("predict model.json other.csv --other --horizon 3 --level none").table()
    expected = tsf.Forecaster.load("model.json").predict(3, y=2 * SALES[12:48])
    assert table["month"][0] == "2019-01-01"
    np.testing.assert_allclose(table["forecast"], expected["forecast"])
    assert "--other needs" in run("predict model.json --other --horizon 3", code=2).err
