"""Individuals as a table."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd
from deap import base

from .fitness import MAX_OBJECTIVES
from .html_tables import FormulaFrame, frame_html


def individuals_frame(
    individuals: Iterable[Any], toolbox: base.Toolbox | None = None
) -> pd.DataFrame:
    """List a hall of fame, a Pareto front or a population.

    :param individuals: Any DEAP individuals.
    :param toolbox: The toolbox that scored them, to show their models with the fitted weights.
    :returns: A row for each, in order: its `fitness` (or `objective 1`, `objective 2`, ...), its
        `error` before any penalty, its `size`, and its `model` or else the bare `individual`. A
        fitness with a value for each case is given as its mean.

    >>> import deap_tsforecast as tsf
    >>> toolbox = tsf.formula_toolbox(tsf.LagTable(tsf.datasets.laser()[:200], 3))
    >>> population, _ = tsf.eaElitist(toolbox.population(n=20), toolbox, 0.9, 0.1, 2)
    >>> list(tsf.individuals_frame(population, toolbox))
    ['fitness', 'error', 'size', 'model']
    """
    rows = []
    for individual in individuals:
        fitness = individual.fitness
        count = len(fitness.weights)
        values = fitness.values if fitness.valid else [math.nan] * count
        row: dict[str, Any] = {"fitness": sum(values) / count}
        if 1 < count <= MAX_OBJECTIVES:
            row = {f"objective {at}": value for at, value in enumerate(values, start=1)}
        if hasattr(fitness, "error"):
            row["error"] = fitness.error if fitness.valid else math.nan
        row["size"] = len(individual)
        if toolbox is None:
            row["individual"] = str(individual)
        else:
            row["model"] = str(toolbox.model(individual))
        rows.append(row)
    return FormulaFrame(rows)


def hall_html(hall: Any) -> str:
    """A hall of fame as a notebook shows it."""
    note = "individuals_frame(hall, toolbox) shows the models, with their fitted weights."
    return frame_html(individuals_frame(hall), type(hall).__name__, [note])
