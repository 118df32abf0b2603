"""Kim & Zhang's comparison of selection schemes on the laser series: Table 2 and Figures 5 to 15.

python examples/laser_study.py --workers 2
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import deap_tsforecast as tsf

# Each family from soft to hard.
SCHEMES = {
    "PS": partial(tsf.selProportional),
    "PS EXP": partial(tsf.selProportional, scaling="exponential"),
    "TS q=2": partial(tsf.selTournament, tournsize=2),
    "TS q=5": partial(tsf.selTournament, tournsize=5),
    "TS q=100": partial(tsf.selTournament, tournsize=100),
    "RS T=0.50": partial(tsf.selTruncation, threshold=0.5),
    "RS T=0.30": partial(tsf.selTruncation, threshold=0.3),
    "RS T=0.05": partial(tsf.selTruncation, threshold=0.05),
}
FAMILIES = {
    title: [name for name in SCHEMES if name.startswith(prefix)]
    for prefix, title in [("PS", "proportional"), ("TS", "tournament"), ("RS", "ranking")]
}
PAPER = pd.DataFrame(
    [
        (0.197, 0.045, 0.305, 0.084),
        (0.182, 0.039, 0.261, 0.053),
        (0.243, 0.083, 0.330, 0.087),
        (0.167, 0.048, 0.245, 0.064),
        (0.167, 0.063, 0.248, 0.074),
        (0.280, 0.069, 0.366, 0.076),
        (0.234, 0.114, 0.311, 0.105),
        (0.162, 0.065, 0.224, 0.062),
    ],
    index=list(SCHEMES),
    columns=["train", "train_sd", "test", "test_sd"],
)
PAPER_RUNS = 20


def make_toolbox(table, select):
    toolbox = tsf.formula_toolbox(table, preset="kim-zhang")
    toolbox.register("select", select.func, **select.keywords)
    return toolbox


def measure(run):
    return {"forecast": run.model.predict(run.test), "formula": str(run.model.simplified())}


def baselines(train, test):
    """Training and test NMSE of the last value, and of least squares on the same three lags."""

    def design(table):
        return np.column_stack([np.ones(len(table)), table.X])

    weights = np.linalg.lstsq(design(train), train.target)[0]
    forecasts = {"naive": lambda table: table.last, "linear": lambda table: design(table) @ weights}
    return {
        name: [tsf.metrics.nmse(table.target, forecast(table)) for table in (train, test)]
        for name, forecast in forecasts.items()
    }


def print_table(results, simple):
    train, test = (results.summary(column).loc["laser"] for column in ("train_error", "test_error"))
    sizes = results.runs.groupby("variant")["mean_size"].mean()

    def spread(means, sds):
        return [
            f"{mean:.3f} +- {sd:.3f}" if mean < 100 else f"{mean:.2g} +- {sd:.2g}"
            for mean, sd in zip(means, sds, strict=True)
        ]

    table = pd.DataFrame(
        {
            ("training", "paper"): spread(PAPER.train, PAPER.train_sd),
            ("training", "ours"): spread(train["mean"], train["sd"]),
            ("training", "median"): train["median"].map("{:.3f}".format),
            ("test", "paper"): spread(PAPER.test, PAPER.test_sd),
            ("test", "ours"): spread(test["mean"], test["sd"]),
            ("test", "median"): test["median"].map("{:.3f}".format),
            ("tree", "nodes"): sizes[list(SCHEMES)].map("{:.0f}".format),
        },
        index=list(SCHEMES),
    )
    for name, errors in simple.items():
        table.loc[name] = ["", f"{errors[0]:.3f}", "", "", f"{errors[1]:.3f}", "", ""]
    print(f"Table 2: NMSE, mean +- sd and median of {test['runs'].max()} runs")
    print(table.to_string())


def print_hard_against_soft(results):
    print("\nThe paper finds the hardest selection best in each family. Mann-Whitney tests, with")
    print("Holm's correction over all 28 pairs of schemes; medians are hardest against softest:")
    for column, label in [("train_error", "training"), ("test_error", "test")]:
        medians = results.summary(column).loc["laser", "median"]
        tests = results.compare(column).loc["laser"]
        for names in FAMILIES.values():
            soft, hard = names[0], names[-1]
            lower, p, corrected = tests.loc[(soft, hard), ["lower", "p", "p_holm"]]
            verdict = "not shown" if corrected >= 0.05 else "agree" if lower < 0.5 else "DISAGREE"
            print(
                f"  {label:8} {hard:9} {medians[hard]:.3f}  {soft:9} {medians[soft]:.3f}  "
                f"p = {p:.2g}, corrected {corrected:.2g}: {verdict}"
            )


def print_disagreements(results, simple):
    runs, test = results.runs, results.summary("test_error").loc["laser"]
    notes = []
    for column, label in [("train", "training"), ("test", "test")]:
        ours = results.summary(f"{column}_error").loc["laser"]
        margin = 2.093 * PAPER[f"{column}_sd"] / PAPER_RUNS**0.5  # Student's t, 95%
        apart = {
            "above": ours["median_low"] > PAPER[column] + margin,
            "below": ours["median_high"] < PAPER[column] - margin,
        }
        notes += [
            f"Our median {label} error is {side} the paper's mean, with 95% intervals that do "
            f"not meet, for {', '.join(PAPER.index[which])}."
            for side, which in apart.items()
            if which.any()
        ]
    notes += [
        f"In {family} selection the lowest median test error is {best}'s, not the hardest's."
        for family, names in FAMILIES.items()
        if (best := test["median"][names].idxmin()) != names[-1]
    ]
    if (best := test["median"].idxmin()) != PAPER.test.idxmin():
        notes.append(f"The lowest test error is {best}'s (median), not {PAPER.test.idxmin()}'s.")
    if wild := (runs.test_error > 1).sum():
        notes.append(
            f"{wild} of {len(runs)} formulas have a test NMSE above 1 (the worst is "
            f"{runs.test_error.max():.3g}). They inflate our means; the paper's show no such runs."
        )
    for name, (_, error) in simple.items():
        for average in ("median", "mean"):
            if losers := ", ".join(test.index[test[average] >= error]):
                notes.append(f"The {name} baseline beats the {average} test error of {losers}.")
    print("\nWhere we differ from the paper, or lose to a baseline:")
    print("\n".join(f"  - {note}" for note in notes or ["Nowhere that these runs can show."]))

    last = results.logs.groupby(["variant", "seed"]).tail(1)
    heritability = last.groupby("variant", sort=False)["heritability"].median()
    print("\nThe paper finds heritability low. Median realised heritability (equation 16):")
    print("  " + ", ".join(f"{name} {value:.3f}" for name, value in heritability.items()))


def chart(title, xlabel, ylabel):
    axes = Figure(figsize=(8, 4), layout="constrained").subplots()
    axes.set(title=title, xlabel=xlabel, ylabel=ylabel)
    axes.grid(alpha=0.3)
    axes.margins(x=0.01)
    return axes


def charts(results, champion, test, simple):
    """Figures 5 to 15, in order."""
    about = f"{champion.variant}, test NMSE {champion.test_error:.3f}"
    axes = chart(f"Figure 5: predicted values ({about})", "time", "intensity")
    axes.plot(test.index, test.target, color="0.6", linewidth=0.7, label="actual")
    axes.plot(test.index, champion.forecast, ".", markersize=3, label="predicted")
    yield axes
    axes = chart(f"Figure 6: prediction errors ({about})", "time", "actual - predicted")
    axes.plot(test.index, test.target - champion.forecast, linewidth=0.8)
    yield axes

    curves = results.logs.groupby(["variant", "gen"])[["error", "differential", "response"]].mean()
    measures = [
        ("error", "best training NMSE", "NMSE"),
        ("differential", "selection differential", "S(g)"),
        ("response", "response to selection", "R(g)"),
    ]
    number = 7
    for column, what, symbol in measures:
        for family, names in FAMILIES.items():
            title = f"Figure {number}: {what}, {family} selection"
            axes = chart(title, "generation", f"{symbol}, mean of the runs")
            for name in names:
                axes.plot(curves.loc[name, column], linewidth=0.8, label=name)
            if column == "error":
                axes.axhline(simple["linear"][0], color="0.4", linestyle="--", label="linear")
            # One scale for the three families.
            axes.set_ylim(min(0, 1.5 * curves[column].min()), 1.05 * curves[column].max())
            number += 1
            yield axes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--inheritance", action="store_true", help="use data inheritance")
    parser.add_argument("--quick", action="store_true", help="2 small runs of each scheme")
    parser.add_argument("--output", type=Path, default=Path("results"))
    arguments = parser.parse_args()
    folder = arguments.output / "laser_study"
    runs, population, ngen = (2, 50, 10) if arguments.quick else (PAPER_RUNS, 200, 500)

    train, test = tsf.LagTable(tsf.datasets.kim_zhang_laser(), 3).split(497)
    results = tsf.run_experiment(
        {name: partial(make_toolbox, select=select) for name, select in SCHEMES.items()},
        {"laser": (train, test)},
        seeds=runs,
        population=population,
        cxpb=0.9,
        mutpb=0.1,
        ngen=ngen,
        inheritance=tsf.DataInheritance() if arguments.inheritance else None,
        measure=measure,
        workers=arguments.workers,
        store=folder / "runs",
        progress=True,
    )
    if arguments.quick:
        print("A quick run: too small to compare with the paper.\n")
    if results.reused:
        print(f"{results.reused} unchanged runs were read from {folder / 'runs'}.\n")
    if not arguments.inheritance:
        print(
            "Formulas were scored on all rows; the paper used data inheritance (--inheritance).\n"
        )
    simple = baselines(train, test)
    print_table(results, simple)
    print_hard_against_soft(results)
    print_disagreements(results, simple)

    # Chosen on the training error, so that its test error is an honest one.
    champion = results.runs.loc[results.runs.train_error.idxmin()]
    for number, axes in enumerate(charts(results, champion, test, simple), 5):
        if axes.get_legend_handles_labels()[1]:
            axes.figure.legend(loc="outside lower center", ncols=4, frameon=False)
        axes.figure.savefig(folder / f"figure_{number:02}.png", dpi=50 if arguments.quick else 130)
    results.runs.drop(columns="forecast").to_csv(folder / "runs.csv", index=False)
    print(f"\nFigures 5 to 15, and every run's formula in runs.csv, are in {folder}")


if __name__ == "__main__":
    main()
