"""How the integers of a tree of trees are read. Every genotype decodes to a valid DAG."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from .._core import checks
from .quantities import PERCENTILES

MAX_INPUTS = 16
MAX_CELLS = 1_000_000
PRIOR_STRENGTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)

# An inner tree is `(integer, lower subtree, upper subtree)`, or `()`.
Inner = tuple[Any, ...]


class Gene(NamedTuple):
    """One variable of a `TreeOfTrees`: a child of the outer tree's root.

    :param value: Its integer. For an input, `value // 2` says which one it is, and an even value
        makes it a parent of the target. For the target, an even value means its change.
    :param states: Its inner tree of cuts, as `(percentage, lower tree, upper tree)` or `()`.
    :param links: An integer for each arc between this input and another.
    """

    value: int
    states: Inner
    links: tuple[int, ...] = ()


class Structure(NamedTuple):
    """A decoded network. Each field but the last two has one element a variable, target first.

    `choices` holds the target's form, then each input's position. Bit `j` of an element of
    `parents` is an arc from variable `j`.
    """

    choices: list[int]
    percentiles: list[tuple[int, ...]]
    parents: list[int]
    strength: float
    lag_set: frozenset[str]


@lru_cache(maxsize=8192)
def inner_size(tree: Inner) -> int:
    """The number of nodes of an inner tree."""
    return 1 + inner_size(tree[1]) + inner_size(tree[2]) if tree else 0


@lru_cache(maxsize=8192)
def percentiles_of(tree: Inner, most: int) -> tuple[int, ...]:
    """Where an inner tree cuts: each node splits its parent's part at a percentage of it."""
    cuts: list[int] = []
    waiting = [(tree, 0, PERCENTILES)]
    for node, low, high in waiting:
        if node and high - low > 1 and len(cuts) < most:
            cut = max(low + 1, low + (high - low) * (node[0] % 100) // 100)
            cuts.append(cut)
            waiting += (node[1], low, cut), (node[2], cut, high)
    return tuple(sorted(cuts))


@dataclass(frozen=True)
class Encoding:
    """The names of the inputs to choose from, and the limits on a network's size."""

    names: tuple[str, ...]
    max_inputs: int = 6
    max_states: int = 10
    max_cells: int = 10_000

    def __post_init__(self) -> None:
        checks.whole("the number of inputs", len(self.names))
        checks.whole("max_inputs", self.max_inputs, 1, MAX_INPUTS)
        checks.whole("max_states", self.max_states, 2, PERCENTILES)
        checks.whole("max_cells", self.max_cells, self.max_states**2, MAX_CELLS)

    def choice(self, gene: Gene) -> int:
        """The position of the input that a gene names."""
        return gene.value // 2 % len(self.names)

    def decode(self, value: int, genes: tuple[Gene, ...]) -> Structure:
        """The network of a root's integer and its children."""
        most = self.max_states - 1
        choices, percentiles = [genes[0].value], [percentiles_of(genes[0].states, most)]
        kept, parents, cells = [genes[0]], [0], [len(percentiles[0]) + 1]
        states = cells[0]
        for gene in genes[1 : self.max_inputs + 1]:
            choice = self.choice(gene)
            if choice in choices[1:]:
                continue
            cuts = percentiles_of(gene.states, most)
            size = len(cuts) + 1
            is_cause = gene.value % 2 == 0 and cells[0] * size <= self.max_cells
            if is_cause:
                parents[0] |= 1 << len(kept)
                cells[0] *= size
            parents.append(0 if is_cause else 1)
            cells.append(size if is_cause else size * states)
            kept.append(gene)
            choices.append(choice)
            percentiles.append(cuts)
        for own in range(1, len(kept)):
            for link in kept[own].links:
                # Arcs run from causes to effects, and else from left to right: no cycle can form.
                tail, head = sorted((own, 1 + link % (len(kept) - 1)))
                if parents[tail] & 1 > parents[head] & 1:
                    tail, head = head, tail
                grown = cells[head] * (len(percentiles[tail]) + 1)
                if tail != head and not parents[head] >> tail & 1 and grown <= self.max_cells:
                    parents[head] |= 1 << tail
                    cells[head] = grown
        strength = PRIOR_STRENGTHS[value % len(PRIOR_STRENGTHS)]
        lag_set = frozenset([self.names[choice] for choice in choices[1:]])
        return Structure(choices, percentiles, parents, strength, lag_set)
