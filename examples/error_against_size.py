"""Trade error against size with DEAP's NSGA-II, and print the front."""

import argparse
import random

from deap import algorithms, tools

import deap_tsforecast as tsf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a short search")
generations = 8 if parser.parse_args().quick else 60

train, test = tsf.LagTable(tsf.datasets.kim_zhang_laser(), lags=3).split(497)
toolbox = tsf.formula_toolbox(
    train, preset="koza", individual=tsf.FormulaErrorSize, scaling="terms", max_size=20
)
toolbox.register("select", tools.selNSGA2)

random.seed(1)
front = tsf.SizeFront()
algorithms.eaMuPlusLambda(
    toolbox.population(n=100), toolbox, mu=100, lambda_=200, cxpb=0.5, mutpb=0.5,
    ngen=generations, halloffame=front, verbose=False,
)  # fmt: skip

print("size  train NMSE  test NMSE  formula")
for individual in reversed(front):
    model = toolbox.model(individual)
    error = tsf.metrics.nmse(test.target, model.predict(test))
    print(f"{len(individual):4}{individual.fitness.error:12.3f}{error:11.3f}  {model.to_text(3)}")
naive = [tsf.metrics.nmse(table.target, table.last) for table in (train, test)]
print(f"{'':4}{naive[0]:12.3f}{naive[1]:11.3f}  naive")
