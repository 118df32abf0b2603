"""The contract of a fitted model, and the one registry of kinds of model."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from textwrap import indent
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.features import Feature
from ..series.rows import History, Rows, steps_ahead
from ..series.summaries import PROJECTED
from . import simulation
from .equations import equations

if TYPE_CHECKING:
    from .transform import Transform

Primitives = Mapping[str, Callable[..., Any]]
Reader = Callable[[Feature], Any]

_KINDS: dict[str, type["Model"]] = {}


class Member(NamedTuple):
    """A bare formula or network, as it is shown to people, with its weight in the whole.

    If it works on a transformed series, that is called `symbol`, and `where` defines it.
    """

    model: "Model"
    weight: float = 1.0
    symbol: str = "y"
    where: str = ""

    def spelled(self, text: str) -> str:
        """A text about the model, with its own series' symbol in place of `y`."""
        return re.sub(r"(?<![\w'\"])y\[t", f"{self.symbol}[t", text)

    def __str__(self) -> str:
        if not self.where:
            return str(self.model)
        return f"{self.symbol}[t] = {self.spelled(str(self.model))}\nwhere {self.where}"


def listed(members: Iterable[Member]) -> str:
    """Members with their weights, the heaviest first."""
    ranked = sorted(members, key=lambda member: -member.weight)
    return "\n".join(f"  {own.weight:.3f}  {indent(str(own), ' ' * 9).lstrip()}" for own in ranked)


@runtime_checkable
class Model(Protocol):
    """A fitted forecasting model.

    A subclass writes `inputs`, `predict` and `to_dict`, and inherits the rest. One that sets
    `kind` and writes `from_dict` can be read back by `model_from_dict`.

    >>> import deap_tsforecast as tsf
    >>> fibonacci = tsf.FormulaModel.linear({tsf.Lag(1): 1, tsf.Lag(2): 1})
    >>> fibonacci.reach, fibonacci.simulate([1, 1], 4).tolist()
    (2, [2.0, 3.0, 5.0, 8.0])
    """

    kind: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if vars(cls).get("kind"):
            _KINDS[cls.kind] = cls

    @property
    @abstractmethod
    def inputs(self) -> frozenset[Feature]:
        """The features that it reads."""

    @property
    def reach(self) -> int:
        """How many of the latest values decide a forecast."""
        return max((feature.reach for feature in self.inputs), default=1)

    @property
    def parameters(self) -> int:
        """How many numbers were fitted to make it."""
        return len(self.inputs)

    @property
    def horizon(self) -> int:
        """How many steps after the latest value its forecast is for."""
        return 1

    @property
    def direct(self) -> bool:
        """Whether it forecasts any step ahead from the same values, with no feedback."""
        return bool(self.inputs) and all(isinstance(own, PROJECTED) for own in self.inputs)

    @abstractmethod
    def predict(self, rows: Rows) -> Floats:
        """Forecast the target of each row of a table.

        :param rows: A `LagTable` or a `CaseTable`.
        :returns: One forecast a row; NaN where an input is unknown.
        """

    def simulate(self, y: Any, h: int, exog: Any = None) -> Floats:
        """Forecast the `h` values after a series, by feeding the model its own output.

        :param y: The series so far: an array, a list or a Series.
        :param h: The number of steps.
        :param exog: Drivers, by time or with a row for each value of `y`. They may go on into
            the future, and stay at their latest value where they do not. One that the model
            reads at the target's time must go on for all `h` steps.
        :returns: An array of `h` forecasts.
        """
        return simulation.simulate(self, y, h, exog)

    def paths(
        self, history: History, origins: Ints, steps: int, known_ahead: Collection[str] = ()
    ) -> Floats:
        """`simulate` from many origins at once, each from what was known then.

        :param history: A table's `history`.
        :param origins: The position of the latest known value of each path.
        :param steps: The length of a path.
        :param known_ahead: The drivers whose values after the origin may be read.
        :returns: One row an origin, and one column a step.
        """
        if self.direct:
            rows = steps_ahead(history, origins, steps)
            return self.predict(rows).reshape(len(origins), steps)
        return simulation.free_runs(self, history, origins, steps, known_ahead)

    def sensitivities(self, rows: Rows, order: Ints) -> dict[Feature, float]:
        """How far the forecasts of `rows` move in all when each input is shuffled by `order`."""
        usual, moves = self.predict(rows), {}
        for feature in self.inputs:
            shuffled = rows.with_columns({feature: rows.column(feature)[order]})
            moves[feature] = float(np.nansum(np.abs(self.predict(shuffled) - usual)))
        return moves

    def members(self) -> Iterator[Member]:
        """The bare formulas and networks inside it, for printing and drawing."""
        yield Member(self)

    def untransformed(self, transform: "Transform") -> "Model | None":
        """This model of a transformed series, rewritten for the raw one; None if it cannot be."""
        return None

    def expression(self, read: Reader) -> Any:
        """Its forecast as arithmetic on the symbol that `read` gives for each input.

        `FormulaModel.of(model)` uses this to write any model as one formula.
        """
        raise ValueError(f"a {self.kind or type(self).__name__} has no formula")

    def to_latex(self, digits: int = 4) -> str:
        """A bare formula, or effects, as LaTeX. For others use `FormulaModel.of(model).to_latex()`.

        :param digits: The significant figures of each number.
        """
        raise ValueError(f"a {type(self).__name__} is not a bare formula; use FormulaModel.of")

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        """What a notebook shows: its members' equations, or else its text."""
        latex = equations(self.members())
        return {"text/plain": str(self)} | ({"text/latex": latex} if latex else {})

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, with its `kind` under "kind"."""

    @classmethod
    def from_dict(cls, data: dict[str, Any], primitives: Primitives | None = None) -> "Model":
        """Rebuild a model of this kind.

        :param data: What `to_dict` gave.
        :param primitives: The functions of your own primitives, by name.
        """
        raise ValueError(f"a {cls.__name__} cannot be read back: it has no from_dict")


def read_model(data: Any, primitives: Primitives | None) -> Model:
    """Rebuild a model of any registered kind."""
    if not isinstance(data, dict):
        raise ValueError(f"a model's data must be a dict, not {type(data).__name__}")
    checks.one_of("a model's kind", data["kind"], _KINDS)
    return _KINDS[data["kind"]].from_dict(data, primitives)
