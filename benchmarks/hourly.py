"""The 414 hourly series of M4, beside MSTL, LightGBM and Chronos-2.

    python benchmarks/hourly.py FOLDER [--methods ...] [--every 10] [--seeds 3]
        [--cache FOLDER] [--chronos-python PYTHON]

FOLDER holds m4_hourly.tsf; docs/calendars.md says where to get it. The score is the mean MASE
(season 24) on the last 48 values of each series.
"""

import time
from pathlib import Path

import calendars
import numpy as np
import pandas as pd
from calendars import LEVELS, PEERS, coverage, measured, parser_of
from harness import serve

HORIZON, SEASON = 48, 24


def load(folder, every):
    panel = {}
    for line in (Path(folder) / "m4_hourly.tsf").read_text("latin-1").splitlines():
        if line.strip() and line[0] not in "#@":
            name, start, values = line.split(":")
            values = np.array(values.split(","), float)
            start = pd.to_datetime(start, format="%Y-%m-%d %H-%M-%S")
            panel[name] = pd.Series(values, pd.date_range(start, periods=len(values), freq="h"))
    return dict(list(panel.items())[::every])


def naive(panel, seed):
    return [{"forecast": np.resize(y.to_numpy()[-SEASON:], HORIZON)} for y in panel.values()]


def ours(panel, seed, **settings):
    import deap_tsforecast as tsf

    frame = pd.concat(panel, names=["unique_id", "ds"]).rename("y").reset_index()
    forecaster = tsf.PanelForecaster(horizon=HORIZON, seed=seed, **settings).fit(frame)
    return [
        rows for _, rows in forecaster.predict(HORIZON, LEVELS).groupby("unique_id", sort=False)
    ]


def unevolved(panel, seed):
    return ours(panel, seed, generations=0)


def one_by_one(method):
    def forecasts(panel, seed):
        for y in panel.values():
            times = pd.date_range(y.index[0], periods=len(y) + HORIZON, freq="h")
            yield method(y, pd.DataFrame(index=times), HORIZON, None, seed)

    return forecasts


METHODS = {
    "naive": naive,
    **{name: one_by_one(calendars.METHODS[name]) for name in PEERS},
    "unevolved": unevolved,
    "ours": ours,
}


def run(method, folder, every, seed):
    """The MASE, the CPU seconds a series, and the coverages."""
    whole = load(folder, every)
    panel = {name: y[:-HORIZON] for name, y in whole.items()}
    list(METHODS[method](dict(list(panel.items())[:2]), seed))  # imports and loading are not timed
    started = time.process_time()
    forecasts = list(METHODS[method](panel, seed))
    seconds, scores = (time.process_time() - started) / len(panel), []
    for name, columns in zip(panel, forecasts, strict=True):
        actual, scale = whole[name].to_numpy()[-HORIZON:], panel[name].diff(SEASON).abs().mean()
        mase = np.abs(columns["forecast"] - actual).mean() / scale
        scores.append([mase, seconds, *coverage(columns, actual)])
    return np.mean(scores, axis=0).tolist()


def main():
    parser = parser_of(__doc__, METHODS)
    parser.add_argument("folder")
    parser.add_argument("--every", type=int, default=1, help="take every so many series")
    options, table = parser.parse_args(), {}
    for method in options.methods:
        seeds = range(1 if method in PEERS else options.seeds)
        runs = [
            measured(__file__, options, method, options.folder, options.every, s) for s in seeds
        ]
        table[method] = np.mean(runs, axis=0)
    print(pd.DataFrame(table, ["MASE", "CPU s", "80%", "95%"]).round(3).to_string())


if __name__ == "__main__":
    serve(run)
    main()
