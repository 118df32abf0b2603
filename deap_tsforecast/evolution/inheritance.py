"""Incremental data inheritance (Zhang & Joung 1999): each program learns from its own cases."""

import math
from dataclasses import dataclass

import numpy as np

from .._core import checks
from .._core.arrays import Bits, Bools, Ints
from .._core.draws import uniforms


@dataclass(frozen=True)
class DataInheritance:
    """Score each individual on a share of the rows that grows from `start` to `end`.

    Rows are dealt into up to 64 strata, and an individual's cases are a bit for each. A child
    takes its cases from its parents' merged ones, topped up from the rest.

    :param start: The share of the rows in the first generation.
    :param end: The share in the last.
    :param champions: How many of each generation's best are scored again on all rows before they
        are compared or kept.
    """

    start: float = 0.05
    end: float = 0.3
    champions: int = 5

    def __post_init__(self) -> None:
        checks.number("end", self.end, checks.number("start", self.start, 1e-9, 1), 1)
        checks.whole("champions", self.champions)

    def inherit(
        self, cases: Bits, firsts: Ints, renewed: Bools, strata: int, progress: float
    ) -> Bits:
        """New cases for the `renewed`, where `i` and `i + 1` mated for each `i` of `firsts`."""
        merged = cases.copy()
        merged[firsts] = merged[firsts + 1] = cases[firsts] | cases[firsts + 1]
        wanted = math.ceil(strata * (self.start + (self.end - self.start) * min(1, progress)))
        bits = np.uint64(1) << np.arange(strata, dtype=np.uint64)
        inherited = (merged[renewed, None] & bits) > 0
        priority = uniforms(inherited.size).reshape(inherited.shape) - inherited
        merged[renewed] = bits[priority.argsort(axis=1)[:, :wanted]].sum(axis=1)
        return merged
