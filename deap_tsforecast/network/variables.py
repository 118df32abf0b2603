"""A fitted network's variables, and the tables that their arcs call for."""

import graphlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Ints
from ..models.model import Primitives, read_model
from ..series.features import Feature
from .encoding import MAX_CELLS, MAX_INPUTS
from .quantities import PERCENTILES, Quantity


class Variable(NamedTuple):
    """A node: what it measures, the points that cut it into states, and its parents' positions."""

    quantity: Quantity
    cuts: tuple[float, ...]
    parents: tuple[int, ...]

    @property
    def label(self) -> str:
        """Its readable name."""
        return self.quantity.label

    def state(self, values: ArrayLike) -> Ints:
        """The state of each value. The outer states have no bounds, so every value has one."""
        return np.searchsorted(self.cuts, np.asarray(values), "right")

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        feature, baseline = self.quantity.feature, self.quantity.baseline
        return {
            "feature": None if feature is None else feature.to_dict(),
            "relative": self.quantity.relative,
            "cuts": list(self.cuts),
            "parents": list(self.parents),
        } | ({} if baseline is None else {"baseline": baseline.to_dict()})

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None) -> "Variable":
        """Rebuild from `to_dict`."""
        feature = None if data["feature"] is None else Feature.from_dict(data["feature"])
        checks.one_of("relative", data["relative"], (False, True))
        cuts = tuple(checks.numeric_series("cuts", data["cuts"]).tolist())
        baseline = read_model(data["baseline"], primitives) if "baseline" in data else None
        quantity = Quantity(feature, bool(data["relative"]), baseline)
        return cls(quantity, cuts, tuple(data["parents"]))


def layout(variables: Sequence[Variable]) -> tuple[Ints, Ints]:
    """Each variable's number of states, and its parents as bits."""
    sizes = [len(variable.cuts) + 1 for variable in variables]
    parents = [sum(1 << parent for parent in variable.parents) for variable in variables]
    return np.array(sizes, np.int64), np.array(parents, np.int64)


def table_shapes(variables: Sequence[Variable]) -> list[tuple[int, ...]]:
    """The shape of each table. Refuses anything but a DAG within the size limits."""
    checks.whole("a network's number of inputs", len(variables) - 1, 1, MAX_INPUTS)
    features = [variable.quantity.feature for variable in variables]
    if features[0] is not None or len(set(features)) < len(features):
        raise ValueError("a network needs its target first, and then distinct inputs")
    shapes = []
    for own, variable in enumerate(variables):
        checks.whole("a variable's number of states", len(variable.cuts) + 1, 1, PERCENTILES)
        if not (np.isfinite(variable.cuts).all() and (np.diff(variable.cuts) > 0).all()):
            raise ValueError(f"the cuts of {variable.label} must be finite and increasing")
        for parent in variable.parents:
            checks.whole("a parent's position", parent, 0, len(variables) - 1)
        if list(variable.parents) != sorted(set(variable.parents)):
            raise ValueError(f"the parents of {variable.label} must be distinct and in order")
        shapes.append(tuple(len(variables[at].cuts) + 1 for at in (*variable.parents, own)))
        checks.whole("a table's number of cells", math.prod(shapes[-1]), 1, MAX_CELLS)
    try:
        graphlib.TopologicalSorter({at: v.parents for at, v in enumerate(variables)}).prepare()
    except graphlib.CycleError:
        raise ValueError("a network's arcs must not form a cycle") from None
    return shapes
