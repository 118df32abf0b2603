"""Novobilski & Kamangar's study of General Electric prices: Table 1, and Figures 1, 3 and 4.

The paper may have chosen its models on the 297 records that it reports as forecasts, so both
readings are run: "as scored" does that, and "held out" keeps those records from the search.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import deap_tsforecast as tsf

TRAINING, FORECAST = 693, 297
COLUMNS = ["train MAPE", "train WAPE", "test MAPE", "test WAPE"]
PAPER = {
    ("paper", "weighted"): [0.010479, 0.055562, 0.013947, 0.072237],
    ("paper", "single best"): [0.010353, 0.054122, 0.014399, 0.074125],
}


def errors(forecast, rows):
    train, test = slice(TRAINING), slice(TRAINING, None)
    metrics = (tsf.metrics.mape, tsf.metrics.worst_ape)
    return [
        metric(rows.target[part], forecast[part]) for part in (train, test) for metric in metrics
    ]


def measure(run, records, weighting):
    average = tsf.ModelAverage.from_halloffame(run.halloffame, run.toolbox, weighting)
    measured = {"network": run.model.to_dict(), "members": len(run.halloffame)}
    for name, model in {"weighted": average, "single best": run.model}.items():
        forecast = model.predict(records)
        measured[name] = errors(forecast, records)
        measured[f"{name} forecast"] = forecast[TRAINING:][:30]
    return measured


def study(records, seeds, ngen, workers):
    """The results of each protocol."""
    train, test = records.split(TRAINING)
    paper = partial(tsf.network_toolbox, preset="novobilski")
    champions = tsf.LagHallOfFame(admit="champion")
    protocols = {
        "as scored": (partial(paper, split=TRAINING), records, champions, "inverse_error"),
        "held out": (partial(paper, refit=True), train, champions, "inverse_error"),
        "held out, defaults": (tsf.network_toolbox, train, tsf.LagHallOfFame(10), "auto"),
    }
    return {
        name: tsf.run_experiment(
            {name: toolbox},
            {"GE": (searched, test)},
            seeds=seeds,
            population=50,
            ngen=ngen,
            halloffame=hall,
            measure=partial(measure, records=records, weighting=weighting),
            workers=workers,
        )
        for name, (toolbox, searched, hall, weighting) in protocols.items()
    }


def table_1(results, records):
    walk = errors(records.last, records)
    lines = PAPER | {("random walk", ""): walk}
    for protocol, result in results.items():
        for model in ("weighted", "single best"):
            lines[protocol, model] = np.median(result.runs[model].tolist(), axis=0)
    table = pd.DataFrame(lines, index=COLUMNS).T
    return table.assign(**{"test MAPE / walk": table["test MAPE"] / walk[2]})


def figure_1(model):
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.subplots()
    angles = np.pi / 2 + 2 * np.pi * np.arange(len(model.nodes)) / len(model.nodes)
    places = {node: (np.cos(a), np.sin(a)) for node, a in zip(model.nodes, angles, strict=True)}
    boxes = {}
    for node, variable in zip(model.nodes, model.variables, strict=True):
        box = {"boxstyle": "round,pad=0.5", "fc": "gold" if node == model.target else "white"}
        label = f"{node}\n{len(variable.cuts) + 1} states"
        boxes[node] = axes.text(*places[node], label, ha="center", va="center", bbox=box)
    for parent, child in model.arcs:
        ends = {"patchA": boxes[parent].get_bbox_patch(), "patchB": boxes[child].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": "black", "mutation_scale": 18, **ends}
        axes.annotate("", places[child], places[parent], arrowprops=arrow, zorder=4)
    axes.set(xlim=(-1.4, 1.4), ylim=(-1.3, 1.3), title="The best network; diff is a daily change")
    axes.axis("off")
    return figure


def figure_3(log):
    figure = Figure(figsize=(7, 5), layout="constrained")
    fitness, share = figure.subplots(2, sharex=True)
    fitness.plot(log["gen"], log["best"], label="BFIT")
    fitness.plot(log["gen"], log["mean"], label="AVGFIT")
    fitness.set(ylabel="MAPE (lower is fitter)", title="The search")
    share.plot(log["gen"], 100 * log["pbest"], color="C2", label="PBEST")
    found = log[log["discoveries"] > 0]
    share.plot(found["gen"], 100 * found["pbest"], "ko", label="a champion with new lags")
    share.set(xlabel="generation", ylabel="% with the champion's lags", ylim=(0, 105))
    fitness.legend()
    share.legend()
    return figure


def figure_4(run, records):
    days, first = np.arange(1, 31), slice(TRAINING, TRAINING + 30)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(days, records.target[first], "k.-", label="actual")
    axes.plot(days, records.last[first], ":", color="grey", label="random walk")
    axes.plot(days, run["weighted forecast"], label="weighted")
    axes.plot(days, run["single best forecast"], "--", label="single best")
    axes.set(xlabel="forecast day", ylabel="GE price index", title="The first 30 forecasts")
    axes.legend()
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="2 seeds of 10 generations")
    parser.add_argument("--output", type=Path, default=Path("results"))
    options = parser.parse_args()
    seeds, ngen = (2, 10) if options.quick else (20, 70)

    records = tsf.LagTable(tsf.datasets.ge(), lags=10).take(slice(-TRAINING - FORECAST, None))
    results = study(records, seeds, ngen, options.workers)
    table = table_1(results, records)
    print(f"Table 1. Ours are medians of {seeds} seeds.\n{table.round(6).to_string()}\n")
    walk = table.loc[("random walk", ""), "test MAPE"]
    for protocol, result in results.items():
        weighted, best = (np.array([*result.runs[m]])[:, 2] for m in ("weighted", "single best"))
        print(
            f"{protocol}: the weighted forecast beats the single best in {sum(weighted < best)} "
            f"of {seeds} seeds, and the random walk in {sum(weighted < walk)}"
        )

    options.output.mkdir(parents=True, exist_ok=True)
    table.to_csv(options.output / "ge_table1.csv", index_label=["protocol", "model"])
    run, logs = results["as scored"].runs.iloc[0], results["as scored"].logs
    figures = {
        1: figure_1(tsf.model_from_dict(run["network"])),
        3: figure_3(logs[logs["seed"] == run["seed"]]),
        4: figure_4(run, records),
    }
    for number, figure in figures.items():
        figure.savefig(options.output / f"ge_figure{number}.png", dpi=120)
    print(f'\nThe table, and figures of the first "as scored" seed, are in {options.output}')


if __name__ == "__main__":
    main()
