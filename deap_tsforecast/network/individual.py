"""The individual of the network family (Novobilski & Kamangar's tree of trees)."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, ClassVar, Self

from ..models.fitness import Fitness, FitnessErrorSize, FitnessMax, FitnessMin
from .encoding import Encoding, Gene, Structure, inner_size

_SHARED = frozenset({"encoding", "_value", "_genes", "_structure", "_size"})


class TreeOfTrees:
    """An outer tree of variables and arcs, each of whose variables holds an inner tree of states.

    Nodes are tuples and are never edited, so a clone shares them safely; `rewrite` gives an
    individual new ones. Its fitness is its penalised error, minimised.

    :param value: The root's integer, which picks the strength of the prior.
    :param genes: The root's children: the target, then at least one input.
    :param encoding: The inputs and limits that it is read with: `toolbox.encoding`.
    """

    fitness_class: ClassVar[type[Fitness]] = FitnessMin

    def __init__(self, value: int, genes: Iterable[Gene], encoding: Encoding) -> None:
        self.encoding = encoding
        self.fitness = self.fitness_class()
        self.rewrite(value, genes)

    def rewrite(self, value: int, genes: Iterable[Gene]) -> None:
        """Replace the root's integer and its children. The fitness is left for the caller.

        :param value: The new integer.
        :param genes: The new children, the target first.
        """
        children = tuple(genes)
        if len(children) < 2:
            raise ValueError("a tree of trees needs a target and at least one input")
        self._value, self._genes = value, children
        self._structure: Structure | None = None
        self._size = 0

    @property
    def value(self) -> int:
        """The root's integer."""
        return self._value

    @property
    def genes(self) -> tuple[Gene, ...]:
        """The root's children."""
        return self._genes

    @property
    def structure(self) -> Structure:
        """The network that it decodes to."""
        if self._structure is None:
            self._structure = self.encoding.decode(self._value, self._genes)
        return self._structure

    @property
    def lag_set(self) -> frozenset[str]:
        """The names of the features that its network reads."""
        return self.structure.lag_set

    def __len__(self) -> int:
        """The number of nodes, in both tiers."""
        if not self._size:
            self._size = 1 + sum([1 + inner_size(g.states) + len(g.links) for g in self._genes])
        return self._size

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TreeOfTrees)
            and (self._value, self._genes) == (other._value, other._genes)
            and self.encoding == other.encoding
        )

    def __deepcopy__(self, memo: Any) -> Self:
        twin = type(self).__new__(type(self))
        state = twin.__dict__ = self.__dict__.copy()
        if len(state) == len(_SHARED) + 1 and isinstance(self.fitness, Fitness):
            twin.fitness = self.fitness.__deepcopy__(memo)
        else:
            state.update({name: deepcopy(state[name], memo) for name in state.keys() - _SHARED})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_structure": None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._value}, {[tuple(gene) for gene in self._genes]})"


class TreeOfTreesMax(TreeOfTrees):
    """A tree of trees whose fitness is 1 / (1 + penalised error), maximised.

    It takes the parameters of `TreeOfTrees`.
    """

    fitness_class = FitnessMax


class TreeOfTreesErrorSize(TreeOfTrees):
    """A tree of trees with two objectives to minimise: its error and its number of nodes.

    It takes the parameters of `TreeOfTrees`.
    """

    fitness_class = FitnessErrorSize
