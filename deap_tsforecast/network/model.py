"""A fitted Bayesian network."""

import graphlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Floats, Ints
from ..models.mixture import Mixture
from ..models.model import Model, Primitives, read_model
from ..series.features import MAX_LAG, Feature
from ..series.rows import Rows
from . import counting, drawing, export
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


class Distribution(NamedTuple):
    """A predictive distribution, with one line a row and one column a state of the target.

    `values` is the forecast if the target is in that state, and `edges` the states' bounds.
    """

    probabilities: Floats
    values: Floats
    edges: Floats


def _layout(variables: Sequence[Variable]) -> tuple[Ints, Ints]:
    """Each variable's number of states, and its parents as bits."""
    sizes = [len(variable.cuts) + 1 for variable in variables]
    parents = [sum(1 << parent for parent in variable.parents) for variable in variables]
    return np.array(sizes, np.int64), np.array(parents, np.int64)


def _shapes(variables: Sequence[Variable]) -> list[tuple[int, ...]]:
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
        shapes = _shapes(self.variables)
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
        """Count the tables on `rows`, with a Dirichlet prior worth `strength` rows a line."""
        shapes, (sizes, parents) = _shapes(variables), _layout(variables)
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
        return *_layout(self.variables), np.concatenate(self.tables, axis=None, dtype=float)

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
        """The expected value in each row; NaN where an input is missing (see `infer`)."""
        return self._base(rows) + (self._posteriors(rows) * self.means).sum(axis=1)

    def distribution(self, rows: Rows) -> Distribution:
        """The whole predictive distribution of each row."""
        base = self._base(rows)[:, None]
        return Distribution(self._posteriors(rows), base + self.means, base + self._edges)

    def mixture(self, rows: Rows) -> Mixture:
        """That distribution over real values: a normal one for each state, of its mean and spread.

        :param rows: A `LagTable` or a `CaseTable`.
        """
        states = Mixture(self._posteriors(rows), self.means[None], np.sqrt(self.spreads)[None])
        return states.moved(self._base(rows)) if self.variables[0].quantity.relative else states

    def variance(self, rows: Rows) -> Floats:
        """The variance of each row's predictive distribution, within states and between them."""
        chances = self._posteriors(rows)
        expected = (chances * self.means).sum(axis=1, keepdims=True)
        return (chances * (self.spreads + (self.means - expected) ** 2)).sum(axis=1)

    def infer(self, evidence: Mapping[str, float]) -> Floats:
        """The chance of each of the target's states given some inputs, by name, through pgmpy.

        An input that is left out, or NaN, is summed over. `means` holds the states' values.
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
        """Write the network as XMLBIF, with names that are plain identifiers."""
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
        variables: list[dict[str, Any]] = [
            {
                "feature": None if quantity.feature is None else quantity.feature.to_dict(),
                "relative": quantity.relative,
                "cuts": list(cuts),
                "parents": list(parents),
                "table": table.ravel().tolist(),
            }
            for (quantity, cuts, parents), table in zip(self.variables, self.tables, strict=True)
        ]
        states = {"means": self.means.tolist(), "spreads": self.spreads.tolist()}
        ends = {"span": list(self.span), "horizon": self.horizon}
        if self.baseline is not None:
            variables[0]["baseline"] = self.baseline.to_dict()
        return {"kind": self.kind, "variables": variables, **states, **ends}

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None = None) -> Self:
        """Rebuild from `to_dict`, checking every shape and probability."""
        variables = tuple(_variable(item, primitives) for item in data["variables"])
        tables = []
        for item, shape in zip(data["variables"], _shapes(variables), strict=True):
            table = checks.numeric_series("a table", item["table"])
            if table.size != math.prod(shape):
                raise ValueError(f"a table has {table.size} cells, but its shape is {shape}")
            tables.append(table.reshape(shape))
        means, spreads, span = (
            checks.numeric_series(name, data[name]) for name in ("means", "spreads", "span")
        )
        horizon = checks.whole("horizon", data.get("horizon", 1), 1, MAX_LAG)
        return cls(variables, tuple(tables), means, spreads, tuple(span.tolist()), horizon)


def _variable(item: dict[str, Any], primitives: Primitives | None) -> Variable:
    feature = None if item["feature"] is None else Feature.from_dict(item["feature"])
    checks.one_of("relative", item["relative"], (False, True))
    cuts = tuple(checks.numeric_series("cuts", item["cuts"]).tolist())
    baseline = read_model(item["baseline"], primitives) if "baseline" in item else None
    quantity = Quantity(feature, bool(item["relative"]), baseline)
    return Variable(quantity, cuts, tuple(item["parents"]))
