"""Individuals that are sets of terms, and their operators."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._core.draws import generator
from ..models.effects.scoring import EffectsScorer
from ..models.effects.terms import Term, checked_term, spelled
from ..models.fitness import FitnessMin
from ..series.dates import DatePart, Holiday, TimeOfDay
from ..series.drivers import Hinge
from ..series.features import DriverLag, Feature
from ..series.terminals import rounded

MOST_FACTORS = 3


class Terms(list[Term]):
    """An individual that is a list of terms, each a tuple of features to multiply.

    :param content: The terms.
    """

    def __init__(self, content: Iterable[Term] = ()) -> None:
        super().__init__(content)
        self.fitness = FitnessMin()

    def __deepcopy__(self, memo: Any) -> Self:
        twin = type(self)(self)
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    def __str__(self) -> str:
        return " + ".join(map(spelled, self))

    @property
    def lag_set(self) -> frozenset[str]:
        """The names of the features that it reads."""
        return frozenset(factor.name for term in self for factor in term)


class Terminals:
    """The factors that terms are made of. Each kind, and each driver, is drawn as often."""

    def __init__(self, features: Iterable[Feature]) -> None:
        kinds: dict[Any, list[Feature]] = {}
        for own in features:
            checked_term([own])
            key = (type(own), own.driver if isinstance(own, DriverLag) else None)
            kinds.setdefault(key, []).append(own)
        self.kinds = kinds
        self._lists = [
            own for key, own in kinds.items() for _ in range(3 if key[0] in (Hinge, Holiday) else 1)
        ]

    def __iter__(self) -> Any:
        return (own for kind in self.kinds.values() for own in kind)

    def draw(self) -> Feature:
        """A random one."""
        return generator().choice(generator().choice(self._lists))

    def near(self, factor: Feature) -> Feature:
        """A factor like this one: with an end of its range moved, or another of its kind."""
        random = generator()
        kind = self.kinds.get((type(factor), getattr(factor, "driver", None)), [factor])
        other: Any = random.choice(kind)
        if isinstance(factor, Hinge):
            if random.random() < 0.3 or other.knot == factor.knot:
                return replace(factor, window=other.window)
            way = other.knot - factor.knot
            knot = rounded(factor.knot + way * random.random() ** 2, abs(way))
            return replace(factor, knot=knot)
        if (
            isinstance(factor, DatePart | Holiday)
            and factor.first is not None
            and random.random() < 0.8
        ):
            sizes = (1, 5, 15, 30, 60, 120) if isinstance(factor, TimeOfDay) else (1, 1, 2, 3)
            end, move = (
                random.choice(["first", "last"]),
                random.choice(sizes) * random.choice((-1, 1)),
            )
            moved = getattr(factor, end) + move
            if isinstance(factor, DatePart):
                low, high = factor.limits
                moved = low + (moved - low) % (high - low + 1)
            with suppress(ValueError):  # day 0 of a month, or a range that ends before it starts
                return replace(factor, **{end: moved})
        return other

    def varied(self, term: Term) -> Term:
        """A term with one factor added, removed or changed."""
        random, factors = generator(), list(term)
        at, chance = random.randrange(len(factors)), random.random()
        if chance < 0.4 and len(factors) < MOST_FACTORS:
            factors.append(self.draw())
        elif chance < 0.5 and len(factors) > 1:
            del factors[at]
        else:
            factors[at] = self.near(factors[at]) if chance < 0.9 else self.draw()
        return checked_term(factors)


def _pruned(individual: Terms, scorer: EffectsScorer) -> Terms:
    """Drop the least useful term, until each pays for itself and there are few enough."""
    individual[:] = dict.fromkeys(individual)
    while individual:
        worth = scorer.worth(individual)
        if worth.min() > 0 and len(individual) <= scorer.recipe.most_effects:
            break
        del individual[int(worth.argmin())]
    return individual


def _grown(individual: Terms, candidates: Sequence[Term], scorer: EffectsScorer) -> Terms:
    if candidates:
        # A variant may only pay once the term that it replaces has gone, so it is always tried.
        individual.append(candidates[int(scorer.gains(individual, candidates).argmax())])
    return _pruned(individual, scorer)


def genTerms(terminals: Terminals, scorer: EffectsScorer) -> Terms:
    """Make an individual by forward selection among a random half of the terminals.

    :param terminals: The factors to choose from.
    :param scorer: What scores the terms.
    :returns: A new individual.
    """
    individual = Terms()
    candidates: list[Term] = [(own,) for own in terminals if generator().random() < 0.5]
    for size in range(scorer.recipe.most_effects // 2):
        if len(_grown(individual, candidates, scorer)) <= size:
            break
    return individual


def mutTerms(individual: Terms, terminals: Terminals, scorer: EffectsScorer) -> tuple[Terms]:
    """Add the best of a few new terms and variants of present ones, and drop what no longer pays.

    :param individual: The individual. It is changed in place.
    :param terminals: The factors to choose from.
    :param scorer: What scores the terms.
    :returns: A tuple of the individual.
    """
    random, candidates = generator(), []
    for _ in range(scorer.recipe.proposals if terminals.kinds else 0):
        present = individual and random.random() < 0.7
        candidates.append(
            terminals.varied(random.choice(individual) if present else (terminals.draw(),))
        )
    return (_grown(individual, candidates, scorer),)


def _with_knot(term: Term, hinge: Hinge, knot: float) -> Term:
    return checked_term(replace(own, knot=knot) if own == hinge else own for own in term)


def _shape(term: Term) -> frozenset[Feature]:
    return frozenset(replace(own, knot=0) if isinstance(own, Hinge) else own for own in term)


def mutKnots(individual: Terms, terminals: Terminals, scorer: EffectsScorer) -> tuple[Terms]:
    """Put one hinge at a better knot in place of several that mimic it together.

    :param individual: The individual. It is changed in place, and never for the worse.
    :param terminals: The factors, whose knots give each driver's range.
    :param scorer: What scores the terms.
    :returns: A tuple of the individual.
    """
    for term in list(individual):
        hinge = next((own for own in term if isinstance(own, Hinge)), None)
        if hinge is None or term not in individual:
            continue
        kind: Any = terminals.kinds.get((Hinge, hinge.driver), [hinge])
        if not (span := float(np.ptp([own.knot for own in kind]))):
            continue
        others = [own for own in individual if _shape(own) != _shape(term)]
        if len(others) == len(individual) - 1:
            continue
        knot = hinge.knot
        for step in (span / 16, span / 64, span / 256):
            knots = [rounded(knot + step * own, span / 4) for own in (0, -2, -1, 1, 2)]
            gains = scorer.gains(others, [_with_knot(term, hinge, own) for own in knots])
            knot = knots[int(gains.argmax())]
        moved = _pruned(Terms([*others, _with_knot(term, hinge, knot)]), scorer)
        individual[:] = min(individual, moved, key=scorer.score)
    return (individual,)


def cxTerms(first: Terms, second: Terms, scorer: EffectsScorer) -> tuple[Terms, Terms]:
    """Give each individual a random half of the other's terms, and drop what no longer pays.

    :param first: An individual. It is changed in place.
    :param second: The other. So is this.
    :param scorer: What scores the terms.
    :returns: The two individuals.
    """
    gifts = [[term for term in own if generator().random() < 0.5] for own in (second, first)]
    first += gifts[0]
    second += gifts[1]
    return _pruned(first, scorer), _pruned(second, scorer)


def evalTerms(individual: Terms, scorer: EffectsScorer) -> tuple[float]:
    """Score an individual by an information criterion, which is 0 with no terms.

    :param individual: The terms.
    :param scorer: What scores them.
    :returns: A tuple of the score, to minimise.
    """
    return (scorer.score(individual),)
