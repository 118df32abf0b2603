"""Formula individuals that need no `creator` call."""

from collections.abc import Iterable
from copy import deepcopy
from functools import cache
from typing import Any, ClassVar, Self

from deap import gp

from ..models.fitness import Fitness, FitnessErrorSize, FitnessMax, FitnessMin
from .sets import Input

_WITH_OBJECTIVES = "FormulaObjectives"


class Formula(gp.PrimitiveTree):
    """A `gp.PrimitiveTree` whose fitness is its penalised error, minimised.

    :param content: Its nodes in prefix order.
    """

    fitness_class: ClassVar[type[Fitness]] = FitnessMin

    def __init__(self, content: Iterable[Any]) -> None:
        super().__init__(content)
        self.fitness = self.fitness_class()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))  # IPython would list the nodes' addresses

    def __deepcopy__(self, memo: Any) -> Self:
        if len(self.__dict__) > 1:
            return super().__deepcopy__(memo)
        twin = type(self).__new__(type(self))
        twin.extend(self)
        twin.fitness = deepcopy(self.fitness, memo)
        return twin


class FormulaMax(Formula):
    """A formula with Kim & Zhang's fitness, 1 / (1 + penalised error), maximised.

    :param content: Its nodes in prefix order.
    """

    fitness_class = FitnessMax


class FormulaErrorSize(Formula):
    """A formula with two objectives to minimise: its error and its number of nodes.

    :param content: Its nodes in prefix order.
    """

    fitness_class = FitnessErrorSize


@cache
def with_objectives(count: int) -> type[Formula]:
    """The class of formulas with so many objectives to minimise."""
    name, home = f"{_WITH_OBJECTIVES}{count}", {"__module__": __name__}
    members = {"__qualname__": f"{name}.fitness_class", "weights": (-1.0,) * count}
    return type(
        name, (Formula,), home | {"fitness_class": type("Fitness", (Fitness,), home | members)}
    )


def __getattr__(name: str) -> type[Formula]:
    # Pickle looks a class up by its name, in a process that may not have made it yet.
    if name.startswith(_WITH_OBJECTIVES):
        return with_objectives(int(name.removeprefix(_WITH_OBJECTIVES)))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def with_nodes(individual: Any, nodes: list[Any]) -> tuple[Any]:
    """Give an individual other nodes, and return it unscored, as a mutation does."""
    list.__init__(individual, nodes)
    del individual.fitness.values
    return (individual,)


def argument_names(tree: Iterable[Any]) -> frozenset[str]:
    """The arguments that a tree reads. DEAP numbers its own, which tells them from `pi`."""
    return frozenset(
        node.value
        for node in tree
        if isinstance(node, Input)
        or (node.arity == 0 and node.conv_fct is str and node.name[-1].isdigit())
    )
