"""Forecast a daily load that depends on the temperature, then backtest and save the model.

The load is planted: it carries over from day to day, dips at weekends, and rises on both cold and
hot days. No linear model can follow the last of these.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import deap_tsforecast as tsf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a smaller search")
parser.add_argument("--output", type=Path, default=Path("results"))
arguments = parser.parse_args()

rng = np.random.default_rng(0)
days = pd.date_range("2023-01-01", periods=507)
temperature = 14 - 9 * np.cos(2 * np.pi * np.arange(507) / 365) + rng.normal(0, 4, 507)
load = 200 + 6 * np.abs(temperature - 16) - 25 * (days.day_of_week >= 5) + rng.normal(0, 4, 507)
for day in range(1, 507):
    load[day] += 0.3 * (load[day - 1] - 230)
y, weather = pd.Series(load, days), pd.DataFrame({"temperature": temperature}, days)

search = {"generations": 20, "runs": 2} if arguments.quick else {}
forecaster = tsf.Forecaster(known_ahead=["temperature"], **search).fit(y[:500], weather[:500])
print(forecaster.summary(), end="\n\n")
forecast = forecaster.predict(7, level=80, exog=weather[500:])
print(forecast.assign(actual=y, naive=y.iloc[499]).round(1), end="\n\n")
print(forecaster.backtest(y, h=7, windows=10, level=80, exog=weather))

arguments.output.mkdir(parents=True, exist_ok=True)
forecaster.save(arguments.output / "load.json")
print(f"\nsaved {arguments.output / 'load.json'}")
