"""Fitness classes that need no `creator` call, and keep the raw error beside the fitness."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from deap import base

from .._core.arrays import Floats, Ints

MAX_OBJECTIVES = 16  # a fitness with more values has one for each case


class Score(tuple[float, ...]):
    """The tuple that `evaluate` returns. It carries the error before any size penalty."""

    error = math.nan

    @classmethod
    def of(cls, values: Sequence[float], error: float) -> Self:
        """Fitness values with their raw error."""
        score = cls(values)
        score.error = error
        return score


class Fitness(base.Fitness):
    """A DEAP fitness whose `error` is the raw error of the `Score` it was given."""

    error = math.nan

    def _set_values(self, values: Sequence[float]) -> None:
        self.setValues(values)
        self.error = getattr(values, "error", math.nan)

    def _delete_values(self) -> None:
        self.wvalues, self.error = (), math.nan

    values = property(base.Fitness.getValues, _set_values, _delete_values)

    def __deepcopy__(self, memo: Any) -> Self:
        twin = type(self).__new__(type(self))
        twin.wvalues, twin.error = self.wvalues, self.error
        return twin


class FitnessMin(Fitness):
    """Minimises the penalised error."""

    weights = (-1.0,)


class FitnessMax(Fitness):
    """Maximises 1 / (1 + penalised error), Kim & Zhang's equation 8."""

    weights = (1.0,)


class FitnessErrorSize(Fitness):
    """Minimises error and size as two objectives."""

    weights = (-1.0, -1.0)


def objectives(penalised: Floats, errors: Floats, sizes: Ints, weights: Sequence[float]) -> Floats:
    """Fitness values, one row an individual, that point the way a fitness's `weights` ask."""
    if len(weights) == 1:
        return (1 / (1 + penalised) if weights[0] > 0 else penalised)[:, None]
    if len(weights) > 2 or weights[1] > 0:
        raise ValueError(
            f"fitness weights must be (error,) or (error, size) with size minimised, not {weights}"
        )
    first = 1 / (1 + errors) if weights[0] > 0 else errors
    # A formula that cannot forecast must not reach the front for being small.
    return np.column_stack([first, np.where(np.isfinite(errors), sizes, 1e9)])
