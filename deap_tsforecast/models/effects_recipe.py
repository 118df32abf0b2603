"""The tuned numbers of a baseline with evolved effects."""

from dataclasses import dataclass, fields

from .._core import checks


@dataclass(frozen=True)
class EffectsRecipe:
    """Every tuned number of `fit_effects` and `VaryingIntervals`. The source gives the reasons.

    >>> import deap_tsforecast as tsf
    >>> tsf.EffectsRecipe(most_terms=5).most_terms
    5
    """

    # The search. Each mutation is itself a small forward selection, so few individuals suffice.
    population: int = 6
    generations: int = 30
    proposals: int = 12  # terms that a mutation chooses among
    most_terms: int = 20  # more are hard to read
    most_rows: int = 5000  # to score terms on; the weights are then fitted on all
    term_cost: float = 2.0  # times the logarithm of the rows, once correlated ones are discounted
    support: float = 3.0  # stretches of time that must agree on a term, or it fits one event

    # The weights of the effects.
    yearly_waves: int = 16  # harmonics, enough for a dip of a fortnight
    profile_cycles: int = 21  # over which a season is held still; fewer would absorb rare effects
    half_life: float = 6.0  # in years, because the effects of holidays drift
    effect_ridge: float = 0.1  # steadies the weights of holidays that were seen once or twice
    outlying: float = 1.5  # mean errors, beyond which a row counts for less
    log_preference: float = 1.1  # effects tend to multiply, even where a rough fit hides it

    # The weights of the baseline.
    most_cases: int = 4000
    reweightings: int = 3
    ridges: tuple[float, ...] = (0.03, 0.3, 3, 30, 300, 3000)  # smooth series want little
    folds: int = 3  # stretches of time that choose among the ridges
    sharpness: float = 15.0  # a ridge with 7% more held-out error has 1/e of the weight
    caution: float = 0.002  # ten times the ridge is worth about 0.5% of held-out error
    smoothness: float = 100.0  # neighbouring steps ahead should have nearly the same weights
    pool_ridge: float = 30.0

    # The intervals.
    error_span: int = 10  # horizons of recent origins that errors are measured on, beside 1,000
    width_cost: float = 15.0  # errors are correlated, so a feature of their size must gain much
    margin: float = 1.05  # the future holds changes that the past did not
    optimism: float = 1.5  # how much errors grow out of sample, for each weight a value

    def __post_init__(self) -> None:
        for own in fields(self):
            if own.type is int:
                checks.whole(
                    own.name, getattr(self, own.name), 1 + (own.name in ("folds", "population"))
                )
            elif own.type is float:
                checks.number(own.name, getattr(self, own.name), 1e-9)
        checks.whole("the number of ridges", len(self.ridges))
        ridges = tuple(checks.number("a ridge", own, 1e-9) for own in self.ridges)
        object.__setattr__(self, "ridges", ridges)


EFFECTS_RECIPE = EffectsRecipe()
