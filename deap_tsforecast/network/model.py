"""A fitted Bayesian network."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from ..models.mixture import Mixture
from ..models.model import Model, Primitives
from ..series.features import MAX_LAG, Feature
from ..series.rows import Rows
from . import counting, drawing, export
from .variables import Variable, layout, table_shapes


class Distribution(NamedTuple):
    """A predictive distribution, with one line a row and one column a state of the target.

    `values` is the forecast if the target is in that state, and `edges` the states' bounds.
    """

    probabilities: Floats
    values: Floats
    edges: Floats


@dataclass(frozen=True, eq=False, repr=False)
class NetworkModel(Model):
    """A discrete Bayesian network whose first variable is the target.

    `toolbox.model(individual)` makes one (Novobilski & Kamangar).

    :param variables: The nodes, with their cut points and parents.
    :param tables: Each node's probabilities: an axis for each parent, then one for itself.
    :param means: The mean of the target in each of its states.
    :param spreads: Its variance in each.
    :param span: Its least and greatest values.
    :param horizon: How many steps after the latest value its forecast is for.
    """

    variables: tuple[Variable, ...]
    tables: tuple[Floats, ...]
    means: Floats
    spreads: Floats
    span: tuple[float, float]
    horizon: int = 1

    kind = "network"

    def __post_init__(self) -> None:
        # The compiled code trusts these shapes.
        shapes = table_shapes(self.variables)
        if [table.shape for table in self.tables] != shapes:
            raise ValueError(f"the network's tables must have the shapes {shapes}")
        for table in self.tables:
            if not (0 < table.min() <= table.max() <= 1 + 1e-9) or (
                np.abs(table.sum(axis=-1) - 1).max() > 1e-9
            ):
                raise ValueError("a table must hold positive probabilities that sum to one")
        if not self.means.shape == self.spreads.shape == shapes[0][-1:]:
            raise ValueError("a network needs a mean and a spread for each state of its target")
        if not (np.isfinite([*self.means, *self.span]).all() and (self.spreads >= 0).all()):
            raise ValueError("a network's means and span must be finite, and no spread negative")
        if len(self.span) != 2 or (np.diff(self._edges) < 0).any():
            raise ValueError("a network's span must be two numbers around the target's cuts")

    @classmethod
    def learn(cls, variables: Sequence[Variable], rows: Rows, strength: float = 1.0) -> Self:
        """Count the tables on `rows`, with a Dirichlet prior.

        :param variables: The nodes, the target first.
        :param rows: The cases, with no missing value.
        :param strength: How many rows the prior is worth in each line of a table.
        """
        shapes, (sizes, parents) = table_shapes(variables), layout(variables)
        columns = [variable.quantity.read(rows) for variable in variables]
        if not len(rows) or not np.isfinite(columns).all():
            raise ValueError("a network must learn from rows with no missing value")
        states = np.array([*map(Variable.state, variables, columns)], np.uint8)
        strength = checks.number("strength", strength, 1e-9)
        flat = counting.learn(states, sizes, parents, strength, np.ones(len(rows)))
        parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
        outcomes, state = columns[0], states[0]
        counts = np.bincount(state, minlength=sizes[0])
        if not counts.all():
            raise ValueError("the target's cuts leave a state with no rows")
        means = np.bincount(state, outcomes) / counts
        spreads = np.bincount(state, (outcomes - means[state]) ** 2) / counts
        tables = tuple(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
        span = (float(outcomes.min()), float(outcomes.max()))
        return cls(tuple(variables), tables, means, spreads, span, int(rows.steps.min()))

    @cached_property
    def inputs(self) -> frozenset[Feature]:
        """The features it reads."""
        features = (variable.quantity.feature for variable in self.variables)
        own = frozenset(feature for feature in features if feature is not None)
        return own if self.baseline is None else own | self.baseline.inputs

    @property
    def baseline(self) -> Model | None:
        """The model whose errors it forecasts, if its target is `residual[t]`."""
        return self.variables[0].quantity.baseline

    @property
    def reach(self) -> int:
        """How many of the latest values decide a forecast."""
        return max(super().reach, 1 if self.baseline is None else self.baseline.reach)

    @property
    def target(self) -> str:
        """The target's name: `y[t]`, its change `diff[t]`, or a baseline's error `residual[t]`."""
        return self.variables[0].label

    @property
    def nodes(self) -> list[str]:
        """The variables' names, the target first."""
        return [variable.label for variable in self.variables]

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """Each arc, as the names of its parent and its child."""
        nodes = self.nodes
        return [(nodes[at], child.label) for child in self.variables for at in child.parents]

    @property
    def parameters(self) -> int:
        """The free probabilities in the tables that a forecast reads, and the states' means."""
        borrowed = 0 if self.baseline is None else self.baseline.parameters
        return (
            borrowed
            + len(self.means)
            + sum(
                table.size - table.size // table.shape[-1]
                for own, table in enumerate(self.tables)
                if own == 0 or 0 in self.variables[own].parents
            )
        )

    @property
    def _edges(self) -> Floats:
        return np.array([self.span[0], *self.variables[0].cuts, self.span[1]])

    @cached_property
    def _packed(self) -> tuple[Ints, Ints, Floats]:
        return *layout(self.variables), np.concatenate(self.tables, axis=None, dtype=float)

    def _posteriors(self, rows: Rows) -> Floats:
        states = np.zeros((len(self.variables), len(rows)), np.uint8)
        known = np.ones(len(rows), bool)
        for line, variable in zip(states[1:], self.variables[1:], strict=True):
            values = variable.quantity.read(rows)
            known &= ~np.isnan(values)
            line[:] = variable.state(values)
        chances = counting.posteriors(states, *self._packed, 0).T
        chances[~known] = np.nan
        return chances

    def _base(self, rows: Rows) -> Floats:
        return self.variables[0].quantity.base(rows)

    def predict(self, rows: Rows) -> Floats:
        """The expected value in each row; NaN where an input is missing (see `infer`).

        :param rows: A `LagTable` or a `CaseTable`.
        """
        return self._base(rows) + (self._posteriors(rows) * self.means).sum(axis=1)

    def distribution(self, rows: Rows) -> Distribution:
        """The chances of the target's states in each row.

        :param rows: A `LagTable` or a `CaseTable`.
        """
        base = self._base(rows)[:, None]
        return Distribution(self._posteriors(rows), base + self.means, base + self._edges)

    def mixture(self, rows: Rows) -> Mixture:
        """Each row's predictive distribution: a normal one for each state, weighted by its chance.

        :param rows: A `LagTable` or a `CaseTable`.
        """
        states = Mixture(self._posteriors(rows), self.means[None], np.sqrt(self.spreads)[None])
        return states.moved(self._base(rows)) if self.variables[0].quantity.relative else states

    def variance(self, rows: Rows) -> Floats:
        """The variance of each row's predictive distribution, within states and between them.

        :param rows: A `LagTable` or a `CaseTable`.
        """
        chances = self._posteriors(rows)
        expected = (chances * self.means).sum(axis=1, keepdims=True)
        return (chances * (self.spreads + (self.means - expected) ** 2)).sum(axis=1)

    def infer(self, evidence: Mapping[str, float]) -> Floats:
        """The chance of each of the target's states given some inputs, by name, through pgmpy.

        :param evidence: Values by the names in `nodes`. One left out, or NaN, is summed over.
        :returns: A chance for each state. `means` holds the states' values.
        """
        variables = dict(zip(self.nodes[1:], self.variables[1:], strict=True))
        for name in evidence:
            checks.one_of("an input's name", name, variables)
        states = {
            name: int(variables[name].state(value))
            for name, value in evidence.items()
            if not math.isnan(value)
        }
        return export.query(self._pgmpy, self.target, states)

    def to_pgmpy(self) -> Any:
        """A checked `DiscreteBayesianNetwork`, whose states are named by their intervals."""
        return export.to_pgmpy(self.nodes, self.variables, self.tables)

    @cached_property
    def _pgmpy(self) -> Any:
        return self.to_pgmpy()

    def to_xmlbif(self, path: str | PathLike[str]) -> None:
        """Write the network as XMLBIF, with names that are plain identifiers.

        :param path: The file.
        """
        export.write_xmlbif(self.variables, self.tables, path)

    def __str__(self) -> str:
        arcs = ", ".join(f"{parent} -> {child}" for parent, child in self.arcs)
        return f"network({'; '.join(filter(None, [arcs, self._definition]))})"

    @property
    def _definition(self) -> str:
        return "" if self.baseline is None else f"{self.target} = y[t] - ({self.baseline})"

    def to_svg(self) -> str:
        """Its graph as an SVG image, which is what a notebook shows."""
        return drawing.to_svg(self.variables, self._definition)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": str(self), "image/svg+xml": self.to_svg()}

    def __repr__(self) -> str:
        return f"<NetworkModel: {self}>"

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with each table as a flat list."""
        variables = [
            variable.to_dict() | {"table": table.ravel().tolist()}
            for variable, table in zip(self.variables, self.tables, strict=True)
        ]
        states = {"means": self.means.tolist(), "spreads": self.spreads.tolist()}
        ends = {"span": list(self.span), "horizon": self.horizon}
        return {"kind": self.kind, "variables": variables, **states, **ends}

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None = None) -> Self:
        """Rebuild from `to_dict`, checking every shape and probability."""
        variables = tuple(Variable.from_dict(item, primitives) for item in data["variables"])
        tables = []
        for item, shape in zip(data["variables"], table_shapes(variables), strict=True):
            table = checks.numeric_series("a table", item["table"])
            if table.size != math.prod(shape):
                raise ValueError(f"a table has {table.size} cells, but its shape is {shape}")
            tables.append(table.reshape(shape))
        means, spreads, span = (
            checks.numeric_series(name, data[name]) for name in ("means", "spreads", "span")
        )
        horizon = checks.whole("horizon", data.get("horizon", 1), 1, MAX_LAG)
        return cls(variables, tuple(tables), means, spreads, tuple(span.tolist()), horizon)
