"""Evolve formulas across many short quarterly series, and forecast one that they never saw.

The series are planted: each has its own size, length, season and slowly changing growth.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import deap_tsforecast as tsf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="fewer series and a smaller search")
parser.add_argument("--output", type=Path, default=Path("results"))
arguments = parser.parse_args()

rng = np.random.default_rng(0)


def shop(name):
    length = rng.integers(20, 48)
    growth = 0.01 + rng.normal(0, 0.005, length).cumsum()
    season = np.resize(rng.normal(0, 0.15, 4), length)
    y = rng.uniform(10, 1000) * np.exp(growth.cumsum() + season + rng.normal(0, 0.03, length))
    ds = pd.date_range(end="2024-10-01", periods=length, freq="QS")
    return pd.DataFrame({"unique_id": name, "ds": ds, "y": y})


frame = pd.concat([shop(f"shop {k}") for k in range(20 if arguments.quick else 200)])
search = {"mode": "pooled", "generations": 8, "runs": 2} if arguments.quick else {}
panel = tsf.PanelForecaster(**search).fit(frame)
print(panel.summary(), end="\n\n")
print(panel.backtest(frame, h=4, level=80), end="\n\n")
print(panel.predict(4, level=80, frame=shop("new shop")))

arguments.output.mkdir(parents=True, exist_ok=True)
panel.predict(4, level=80).to_csv(arguments.output / "shops.csv", index=False)
print(f"\nsaved {arguments.output / 'shops.csv'}")
