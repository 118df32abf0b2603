"""Draw every plot. The README's two pictures are forecast.png and formula.png."""

import argparse
import random
from pathlib import Path

import matplotlib.pyplot as plt

import deap_tsforecast as tsf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="short searches")
parser.add_argument("--output", type=Path, default=Path("results"))
options = parser.parse_args()
options.output.mkdir(parents=True, exist_ok=True)
generations, runs = (4, 2) if options.quick else (60, 5)


def save(ax, name, title=None):
    if title:
        ax.set_title(title)
    ax.figure.savefig(options.output / f"{name}.png", dpi=100)
    plt.close(ax.figure)
    print(options.output / f"{name}.png")


airline = tsf.datasets.airline().rename("passengers, thousands")
forecaster = tsf.Forecaster(**({"population": 10, "runs": 1} if options.quick else {}))
forecast = forecaster.fit(airline).predict(24, level=[80, 95])
save(tsf.plots.fan_chart(forecast, airline), "forecast", "Airline passengers, two years ahead")
result = forecaster.backtest(airline, h=12, windows=3, level=80)
save(tsf.plots.backtest(result, airline, baseline="seasonal_naive"), "backtest")

random.seed(1)
table = tsf.LagTable(tsf.datasets.laser()[:1000], lags=8)
pset = tsf.safe_pset(table, ("add", "sub", "mul", "aq"))
toolbox = tsf.formula_toolbox(table, pset, scaling="terms", max_size=17)
hall, front, logbooks = tsf.LagHallOfFame(10), tsf.SizeFront(), {}
for size in (2, 7):
    toolbox.register("select", tsf.selTournament, tournsize=size)
    for _ in range(runs):
        population, logbook = tsf.eaElitist(
            toolbox.population(n=100), toolbox, 0.8, 0.3, generations, halloffame=front
        )
        hall.update(population)
        logbooks.setdefault(f"tournament of {size}", []).append(logbook)

naive = tsf.metrics.nmse(table.target, table.last)
average = tsf.ModelAverage.from_halloffame(hall, toolbox)
save(tsf.plots.convergence(logbooks), "convergence")
save(tsf.plots.selection_dynamics(logbooks["tournament of 2"]), "selection")
save(tsf.plots.error_against_size([*front, *population], baseline=naive), "error_against_size")
save(tsf.plots.lag_importance(average), "importance")
save(tsf.plots.formula_tree(toolbox.model(hall[0])), "formula", "The laser's next intensity, y[t]")

toolbox, hall = tsf.network_toolbox(table), tsf.LagHallOfFame(1)
tsf.eaElitist(toolbox.population(n=50), toolbox, 0.8, 0.3, generations, halloffame=hall)
save(tsf.plots.network_graph(toolbox.model(hall[0])), "network")
