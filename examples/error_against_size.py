"""Trade one-step error, free-run error and size with NSGA-II, and print the front."""

import argparse
import random

from deap import tools

import deap_tsforecast as tsf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a short search")
generations = 4 if parser.parse_args().quick else 60

train, test = tsf.LagTable(tsf.datasets.kim_zhang_laser(), lags=3).split(497)
toolbox = tsf.formula_toolbox(train, objectives=["error", "error@10", "size"], max_size=15)

random.seed(1)
population, _ = tsf.eaElitist(toolbox.population(n=100), toolbox, 0.9, 0.2, generations)
(front,) = tools.sortNondominated(population, len(population), first_front_only=True)

print(f"{len(front)} formulas are on the front. Of each size, the best at each length of run:")
print("      training NMSE   test NMSE\nsize  1 step 10 steps     1 step  formula")
for size in sorted({*map(len, front)}):
    rivals = {own.fitness.values[:2]: own for own in front if len(own) == size}
    for one_step, free_run in sorted({min(rivals), min(rivals, key=lambda errors: errors[1])}):
        model = toolbox.model(rivals[one_step, free_run])
        error = tsf.metrics.nmse(test.target, model.predict(test))
        print(f"{size:4}{one_step:8.3f} {free_run:8.3g}{error:11.3f}  {model.to_text(3)}")
naive = [tsf.metrics.nmse(table.target, table.last) for table in (train, test)]
print(f"{'':4}{naive[0]:8.3f}{'':9}{naive[1]:11.3f}  naive")
