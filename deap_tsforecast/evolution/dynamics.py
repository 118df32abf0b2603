"""What the logbook records of each generation, with the breeder's equations 13 to 16."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from deap import tools

from .population import Population

FIELDS = (
    "gen", "nevals", "best", "mean", "error", "size", "record", "stagnant", "differential",
    "response", "cumulative_differential", "cumulative_response", "heritability", "pbest",
    "discoveries", "adjusted",
)  # fmt: skip


def mean_fitness(population: Population) -> float:
    """The mean of the first objective, over the individuals for which it is finite."""
    scores = population.overall[:, 0]
    usable = scores[np.abs(scores) < 1e300]
    return float(usable.sum()) / len(usable) / population.weights[0] if len(usable) else math.nan


def breeding_mean(population: Population) -> float:
    """The mean fitness that the dynamics are measured on.

    One wild formula would swamp a mean error, so a minimised value counts as 1 / (1 + value), as
    in equation 8; a negative one counts as 1 - value.
    """
    if population.weights[0] > 0:
        return mean_fitness(population)
    values = population.overall[:, 0] / population.weights[0]
    bounded = np.where(values < 0, 1 - values, 1 / (1 + np.abs(values)))
    return float(np.nan_to_num(bounded, posinf=0).mean())


def describe(
    population: Population, champion: int, parents_mean: float, previous: Mapping[str, Any] | None
) -> dict[str, Any]:
    """A generation's record. The dynamics are those of the step that produced it."""
    mean = mean_fitness(population)
    adjusted = mean if population.weights[0] > 0 else breeding_mean(population)
    best = float(population.overall[champion, 0]) / population.weights[0]
    record = {
        "best": best,
        "mean": mean,
        "adjusted": adjusted,
        "error": float(population.errors[champion]),
        "size": float(population.sizes.sum()) / len(population),
    }
    differential = response = heritability = math.nan
    total_differential = total_response = 0.0
    record_best, stagnant = best, 0
    if previous is not None:
        differential, response = (
            parents_mean - previous["adjusted"],
            adjusted - previous["adjusted"],
        )
        total_differential = previous["cumulative_differential"]
        total_response = previous["cumulative_response"]
        if math.isfinite(differential + response):
            total_differential += differential
            total_response += response
        heritability = total_response / total_differential if total_differential else math.nan
        weight = population.weights[0]
        if math.isnan(best) or best * weight <= previous["record"] * weight:
            record_best, stagnant = previous["record"], previous["stagnant"] + 1
    return record | {
        "record": record_best,
        "stagnant": stagnant,
        "differential": differential,
        "response": response,
        "cumulative_differential": total_differential,
        "cumulative_response": total_response,
        "heritability": heritability,
    }


def dynamics(logbook: tools.Logbook) -> pd.DataFrame:
    """A logbook as a DataFrame.

    :param logbook: The log of a run, with a "gen" field.
    :returns: One row for each generation. A chapter's fields become `chapter_field`.
    """
    frame = pd.DataFrame(list(logbook))
    for name, chapter in logbook.chapters.items():
        fields = pd.DataFrame(list(chapter))
        # DEAP copies a record's own fields into each of its chapters.
        own = [key for key in fields if key not in frame or not fields[key].equals(frame[key])]
        frame = frame.join(fields[own].add_prefix(f"{name}_"))
    return frame.set_index("gen")
