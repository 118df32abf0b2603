"""A population as the loop holds it: a list of individuals, or formulas packed into arrays.

Both forms draw the same random numbers, so a run does not depend on which one it uses.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from deap import base, gp

from .._core.arrays import Bits, Bools, Floats, Ints
from ..formula.constant_fitting import fit_forest
from ..formula.engine.forest import Forest
from ..formula.engine.language import Language, language_of
from ..formula.individual import argument_names
from ..formula.local_search import mutConstants
from ..formula.objectives import evalFormula, fitness_values
from ..formula.refinement import mutRefine, refine_forest
from ..formula.variation import cross_forest, cxSubtree, mutate_forest, mutFormula
from ..models.fitness import Score
from .batching import batch_map, registered
from .selection import overall, wvalues_of


def lag_set(individual: Any) -> frozenset[str]:
    """The names of the inputs that an individual of either family uses.

    :param individual: A formula or a `TreeOfTrees`.
    :returns: The names, such as "y1" for the first lag.
    """
    if isinstance(individual, gp.PrimitiveTree):
        return argument_names(individual)
    return individual.lag_set


def _mapped(
    toolbox: base.Toolbox, function: Callable[..., Any], *items: Sequence[Any]
) -> list[Any]:
    results = list(toolbox.map(function, *items))
    if len(results) != len(items[0]):
        raise ValueError(f"toolbox.map gave {len(results)} results for {len(items[0])} individuals")
    return results


def _is_serial(toolbox: base.Toolbox) -> bool:
    return registered(toolbox.map)[0] in (batch_map, map)


def _on_cases(evaluate: Callable[..., Any], individual: Any, cases: int) -> Any:
    return evaluate(individual, cases=cases)


def _scores(toolbox: base.Toolbox, individuals: list[Any], cases: Bits | None) -> list[Any]:
    if cases is None:
        return _mapped(toolbox, toolbox.evaluate, individuals)
    return _mapped(toolbox, partial(_on_cases, toolbox.evaluate), individuals, cases.tolist())


class Population(ABC):
    """`wvalues` has a row of weighted fitness for each individual; `stale` ones need scoring."""

    weights: Sequence[float]
    wvalues: Floats
    errors: Floats
    stale: Bools
    sizes: Ints

    def __len__(self) -> int:
        return len(self.stale)

    @property
    def overall(self) -> Floats:
        """What the individuals are ranked by: see `selection.overall`."""
        return overall(self.wvalues)

    def current(self) -> "Population":
        """These individuals, in a form that suits the toolbox as it stands now."""
        return self

    def rescored(self) -> tuple[Self, int]:
        """Copies that the toolbox has scored on all rows, and how many got another fitness."""
        everyone = np.arange(len(self))
        copies = self.take(everyone)
        copies.evaluate(everyone)
        same = (copies.wvalues == self.wvalues).all(axis=1)
        # A `creator` fitness keeps no error, so it has none that could differ.
        same &= (copies.errors == self.errors) | np.isnan(self.errors)
        return copies, int(np.count_nonzero(~same))

    @abstractmethod
    def individuals(self, positions: Ints | None = None) -> list[Any]:
        """DEAP individuals: all of them, or those at `positions`."""

    @abstractmethod
    def lag_sets(self) -> list[frozenset[str]]:
        """Each individual's `lag_set`."""

    @abstractmethod
    def take(self, positions: Ints) -> Self:
        """Copies of the individuals at `positions`."""

    @abstractmethod
    def join(self, other: "Population") -> "Population":
        """These individuals, then the other's."""

    @abstractmethod
    def mate(self, firsts: Ints) -> None:
        """Cross individuals `i` and `i + 1`, for each `i` of `firsts`."""

    @abstractmethod
    def mutate(self, positions: Ints) -> None:
        """Mutate some individuals."""

    @abstractmethod
    def improve(self, positions: Ints) -> None:
        """Apply `toolbox.improve`, keeping what it returns: a parallel `map` works on copies."""

    @abstractmethod
    def evaluate(self, positions: Ints, cases: Bits | None = None) -> None:
        """Score some individuals, on all rows or each on its own `cases`."""


class Listed(Population):
    """Any individuals, with every operator called through the toolbox."""

    def __init__(self, members: Iterable[Any], toolbox: base.Toolbox) -> None:
        self.members, self.toolbox = list(members), toolbox
        self.weights = self.members[0].fitness.weights

    @property
    def wvalues(self) -> Floats:  # type: ignore[override]
        return wvalues_of(self.members)

    @property
    def errors(self) -> Floats:  # type: ignore[override]
        return np.array([getattr(member.fitness, "error", math.nan) for member in self.members])

    @property
    def stale(self) -> Bools:  # type: ignore[override]
        return np.array([not member.fitness.valid for member in self.members])

    @property
    def sizes(self) -> Ints:  # type: ignore[override]
        return np.array([len(member) for member in self.members])

    def __len__(self) -> int:
        return len(self.members)

    def individuals(self, positions: Ints | None = None) -> list[Any]:
        return list(self.members) if positions is None else [self.members[at] for at in positions]

    def lag_sets(self) -> list[frozenset[str]]:
        return [lag_set(member) for member in self.members]

    def take(self, positions: Ints) -> Self:
        return type(self)(map(self.toolbox.clone, self.individuals(positions)), self.toolbox)

    def join(self, other: Population) -> Population:
        return Listed(self.members + other.individuals(), self.toolbox)

    def _put(self, positions: Iterable[int], changed: Iterable[Any]) -> None:
        for at, individual in zip(positions, changed, strict=True):
            del individual.fitness.values
            self.members[at] = individual

    def mate(self, firsts: Ints) -> None:
        for at in firsts.tolist():
            self._put((at, at + 1), self.toolbox.mate(*self.members[at : at + 2]))

    def mutate(self, positions: Ints) -> None:
        for at in positions.tolist():
            self._put((at,), self.toolbox.mutate(self.members[at]))

    def improve(self, positions: Ints) -> None:
        results = _mapped(self.toolbox, self.toolbox.improve, self.individuals(positions))
        improved = [individual for (individual,) in results]
        if not _is_serial(self.toolbox) and hasattr(self.toolbox, "pset"):
            # A worker's constants are of classes of its own, which equal none of ours.
            for tree in improved:
                list.__init__(tree, self.toolbox.decode(self.toolbox.encode(tree)))
        self._put(positions.tolist(), improved)

    def evaluate(self, positions: Ints, cases: Bits | None = None) -> None:
        individuals = self.individuals(positions)
        for member, score in zip(
            individuals, _scores(self.toolbox, individuals, cases), strict=True
        ):
            member.fitness.values = score


@dataclass(eq=False)
class Packed(Population):
    """Formulas under this package's own operators. Individuals are made only when asked for."""

    toolbox: base.Toolbox
    language: Language
    kind: type
    weights: Sequence[float]
    forest: Forest
    wvalues: Floats
    errors: Floats
    stale: Bools

    @property
    def sizes(self) -> Ints:  # type: ignore[override]
        return self.forest.sizes

    def current(self) -> Population:
        if _packable_language(self.toolbox) is self.language:
            return self
        return gather(self.individuals(), self.toolbox)

    def individuals(self, positions: Ints | None = None) -> list[Any]:
        part = self if positions is None else self.take(positions)
        made = [self.kind(nodes) for nodes in self.language.unpack(part.forest)]
        for individual, wvalues, error, stale in zip(
            made, part.wvalues.tolist(), part.errors.tolist(), part.stale.tolist(), strict=True
        ):
            if not stale:
                individual.fitness.wvalues = tuple(wvalues)
                if hasattr(individual.fitness, "error"):
                    individual.fitness.error = error
        return made

    def lag_sets(self) -> list[frozenset[str]]:
        return self.language.argument_names(self.forest)

    def _with(self, forest: Forest, wvalues: Floats, errors: Floats, stale: Bools) -> Self:
        shared = (self.toolbox, self.language, self.kind, self.weights)
        return type(self)(*shared, forest, wvalues, errors, stale)

    def take(self, positions: Ints) -> Self:
        arrays = (self.wvalues[positions], self.errors[positions], self.stale[positions])
        return self._with(self.forest.take(positions), *arrays)

    def join(self, other: Population) -> Population:
        if not (isinstance(other, Packed) and other.language is self.language):
            return Listed(self.individuals() + other.individuals(), self.toolbox)
        return self._with(
            self.forest.join(other.forest),
            np.concatenate((self.wvalues, other.wvalues)),
            np.concatenate((self.errors, other.errors)),
            np.concatenate((self.stale, other.stale)),
        )

    def mate(self, firsts: Ints) -> None:
        self.forest = cross_forest(self.forest, firsts, **self.toolbox.mate.keywords)
        self.stale[firsts] = self.stale[firsts + 1] = True

    def mutate(self, positions: Ints) -> None:
        behind, keywords = registered(self.toolbox.mutate)
        mutate: Any = refine_forest if behind is mutRefine else mutate_forest
        self.forest = mutate(self.forest, positions, **keywords)
        self.stale[positions] = True

    def improve(self, positions: Ints) -> None:
        if _is_serial(self.toolbox):
            fitted = fit_forest(self.forest.take(positions), **self.toolbox.improve.keywords)
        else:
            results = _mapped(self.toolbox, self.toolbox.improve, self.individuals(positions))
            fitted = self.language.pack([individual for (individual,) in results])
        sources = np.arange(len(self))
        sources[positions] = len(self) + np.arange(len(positions))
        self.forest = self.forest.join(fitted).take(sources)
        self.stale[positions] = True

    def evaluate(self, positions: Ints, cases: Bits | None = None) -> None:
        if _is_serial(self.toolbox):
            values, errors = fitness_values(
                self.forest.take(positions), None, self.weights,
                cases=cases, **self.toolbox.evaluate.keywords,
            )  # fmt: skip
        else:
            scores: list[Score] = _scores(self.toolbox, self.individuals(positions), cases)
            values = np.array(scores)
            errors = np.array([getattr(score, "error", math.nan) for score in scores])
        self.wvalues[positions] = values * self.weights
        self.errors[positions], self.stale[positions] = errors, False


def _packable_language(toolbox: base.Toolbox) -> Language | None:
    """The compiled language that the toolbox's operators share, if they are all this package's."""
    ours: dict[str, list[Any]] = {
        "mate": [cxSubtree],
        "mutate": [mutFormula, mutRefine],
        "evaluate": [evalFormula],
    }
    if hasattr(toolbox, "improve"):
        ours["improve"] = [mutConstants]
    psets = []
    for alias, functions in ours.items():
        behind, keywords = registered(getattr(toolbox, alias, None))
        if not any(behind is own for own in functions) or "cases" in keywords:
            return None
        psets.append(keywords["scorer"].pset if "scorer" in keywords else keywords.get("pset"))
    if registered(toolbox.clone)[0] is not copy.deepcopy or any(p is not psets[0] for p in psets):
        return None
    language = language_of(psets[0])
    return None if language.symbols is None else language


def gather(individuals: Sequence[Any], toolbox: base.Toolbox) -> Population:
    """Hold individuals in the fastest form that loses nothing and bypasses no operator."""
    listed = Listed(individuals, toolbox)
    language, kind = _packable_language(toolbox), type(listed.members[0])
    if language is None or any(
        type(member) is not kind or vars(member).keys() != {"fitness"} for member in listed.members
    ):
        return listed
    if not hasattr(kind(listed.members[0]), "fitness"):
        return listed
    forest = language.pack(listed.members)
    return Packed(
        toolbox, language, kind, listed.weights, forest, listed.wvalues, listed.errors, listed.stale
    )
