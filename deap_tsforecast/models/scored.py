"""The rows that gave a toolbox's individuals their fitness, and the models scored on them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from deap import base

from ..series.rows import Rows
from .model import Model


def holds_out(toolbox: base.Toolbox) -> bool:
    """Whether its models are scored on rows that they did not learn from, as networks are."""
    return hasattr(toolbox, "scored_rows")


def scored_rows(toolbox: base.Toolbox) -> Rows:
    """The rows on which fitness is measured."""
    return toolbox.scored_rows if holds_out(toolbox) else toolbox.table


def scored_model(toolbox: base.Toolbox, individual: Any) -> Model:
    """The model that an individual's fitness describes, before any refit."""
    return toolbox.scored_model(individual) if holds_out(toolbox) else toolbox.model(individual)


def common_rows(toolboxes: Sequence[base.Toolbox]) -> Rows:
    """The rows that every toolbox scores on."""
    each = [scored_rows(toolbox) for toolbox in toolboxes]
    if all(rows is each[0] for rows in each):
        return each[0]
    origins = reduce(np.intersect1d, [rows.origins for rows in each])
    first, *others = (rows.take(np.isin(rows.origins, origins)) for rows in each)
    if len(first) < 2 or not all(np.array_equal(first.target, rows.target) for rows in others):
        raise ValueError(
            "the toolboxes score on different series or periods; pass rows= to weigh members on"
        )
    return first
