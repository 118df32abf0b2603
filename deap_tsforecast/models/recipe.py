"""The tuned numbers behind `Forecaster` and `PanelForecaster`."""

from dataclasses import dataclass, fields
from typing import Any

from .._core import checks


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Every tuned number of a fit, each with its reason. Change one with `Recipe(field=value)`.

    Each field is described beside its default, in this class's source, and
    `benchmarks/ablation.py` measures what is lost without each rule.

    >>> import deap_tsforecast as tsf
    >>> tsf.Forecaster(recipe=tsf.Recipe(anomaly_deviations=8))
    Forecaster(recipe=Recipe(anomaly_deviations=8))
    """

    # Outliers and breaks.
    anomaly_deviations: float = 5.0  # how far out one stands; noise almost never gets there
    anomaly_share: float = 0.01  # events commoner than this, and than two, are the series' own
    anomaly_doubt: float = 2.0  # the factor on that limit for the latest values
    anomaly_caution: float = 6.0  # widens the limit where few spans measure the deviation

    # The training, weighing and calibration parts.
    held_share: float = 0.17  # of the series, for each of the last two parts
    most_held: int = 500  # more origins only cost time
    fewest_to_choose: int = 12  # a shorter series cannot tell members apart

    # Baselines. Smoothing adds these shares of three trends, none of which is right alone.
    damped_share: float = 0.5
    drift_share: float = 0.35
    repeat_share: float = 0.1

    # Inputs.
    most_lags: int = 24
    values_per_lag: int = 6  # a short series gets fewer lags, or too few rows would be left
    searched_lags: int = 8  # later lags reach the search only if screening shows an effect
    driver_reach: int = 48  # drivers' lags are screened this far back, or two seasons
    curvature_evidence: float = 12.0  # the chi-squared that admits an input for its square or cube
    linear_rows: int = 20_000  # more rows no longer change a linear fit

    # Transforms.
    power_range: float = 2.0  # a power is tried only if the largest value is this times the least

    # The search.
    fewest_rows: int = 30  # on fewer, a search finds only luck
    most_rows: int = 4000  # more rows cost time and find the same formulas
    rows_to_probe_all: int = 250  # a shorter series probes two transforms, not all
    fewest_generations: int = 30
    most_generations: int = 150
    rows_per_generation: int = 4  # between those limits, more rows reward a longer search
    probe_share: float = 0.3  # of the generations, for the probe of each transform
    search_share: float = 0.6  # for the full runs
    refit_share: float = 0.4  # for carrying them on over the whole series
    cxpb: float = 0.7
    mutpb: float = 0.5
    improvepb: float = 0.03  # fitting constants is the costliest operator
    survivor_share: float = 0.25  # of a population, carried into the run that continues it
    polishing_rounds: int = 4  # of fitting a finalist's constants
    hall_size: int = 2  # lag sets that each run hands in; a third is rarely good
    hall_weighting: str = "equal"  # stacking fits one step ahead, and does worse on several
    node_cost: float = 0.125  # in parameters: a formula's shape was fitted too
    most_parameters: int = 40  # a network's many cells are smoothed by their prior
    probe_gain: float = 2.0  # the BIC by which a probe must beat the linear model
    bound_margin: float = 0.05  # of the training range, on each side

    # The search for one short formula, of the series as it is.
    formula_gain: float = 25.0  # the BIC by which a short series' probe must win to earn it
    smooth_error: float = 0.01  # or the linear model's NMSE is under this, and may hide a law
    formula_runs: int = 3  # several short runs escape a misleading formula better than a long one
    formula_share: float = 0.3  # of the generations
    formula_cxpb: float = 0.3
    formula_mutpb: float = 0.6  # its mutation fits constants, and finds more than crossover does
    trusted_rows: int = 150  # more rows do not pay for more terms, or noise would add lags
    lone_rows: int = 1000  # the same without an average, where the formula must be accurate too
    lone_share: float = 0.7  # of the generations, for that formula's last run
    formula_slack: float = 3.0  # within this times the evolved members' error, it joins them
    guard_steps: int = 12  # the length of the free runs that show where it needs a bound
    exact_error: float = 1e-11  # an NMSE under this is rounding, so nothing else is searched

    # Members for a given `horizon`.
    fewest_for_runs: int = 200  # training values; fewer cannot fit past errors or hold many runs
    wandering_error: float = 0.5  # a trending series whose linear NMSE is over this has no orbit
    arma_order: int = 2  # the most lags, and the most past errors, of an ARMA model
    run_lags: int = 4  # a simulated formula reads every lag up to this, of drivers too
    run_reach: int = 32  # and the powers of two up to this, for slow motions
    run_rows: int = 100_000  # the latest rows, among which its runs start
    first_terms: int = 4  # found one step ahead, since runs of a poor formula mislead
    most_terms: int = 11  # besides the constant
    short_run: int = 30  # the steps of the runs that it is grown on
    long_run: int = 200  # and of a second try; longer runs have too rough an error
    run_term_cost: float = 0.2  # a tenth of Akaike's charge, when held-out runs choose the size
    run_gain: float = 0.2  # in log squared error; the best of many tries gains less by luck
    most_held_runs: int = 2000  # a long horizon holds out as many values, up to this
    run_fit_steps: int = 10  # of Levenberg-Marquardt, for the final weights
    resting_share: float = 0.01  # an extreme that holds this share of the values is a saturation
    run_margin: float = 0.1  # of the range, on each side, for an analogue, or with no driver
    driven_margin: float = 1.0  # the same with drivers, which may rightly push a series further
    analogue_window: int = 30  # tried beside half and twice as many values
    analogue_neighbours: int = 40  # tried beside half as many, and one
    analogue_ridge: float = 1e-6  # tried beside less for short windows, and more for noise
    judged_runs: int = 16  # held-out runs, or blocks of short runs, that weigh the members
    judged_steps: int = 150  # the longest of them

    # The search for effects. Each mutation is a small forward selection, so few individuals do.
    direct_steps: int = 14  # with no `horizon`, the steps to fit for, or two seasons if more
    effect_population: int = 6
    effect_generations: int = 30
    effect_cxpb: float = 0.3
    effect_stagnation: int = 8  # generations with no gain, after which more rarely find any
    trial_share: float = 0.35  # of those, on the training part; the rest carry on over the whole
    proposals: int = 12  # terms that a mutation chooses among
    most_effects: int = 20  # evolved terms; more are hard to read
    effect_history: int = 60_000  # the latest values that are learned from: 3 half-hourly years
    effect_rows: int = 5000  # of those, to score terms on; the weights are then fitted on all
    effect_cost: float = 2.0  # times the logarithm of the rows, once correlated ones are discounted
    fewest_for_effects: float = 50.0  # on so few such rows the cost doubles, as luck finds more
    support: float = 3.0  # stretches of time that must agree on a term, or it fits one event
    recursion_margin: float = 1.0  # over the root of the origins: what recursion must gain by

    # The weights of effects.
    yearly_waves: int = 16  # harmonics, enough for a dip of a fortnight
    profile_cycles: int = 21  # over which a season is held still; fewer would absorb rare effects
    half_life: float = 6.0  # in years, because the effects of holidays drift
    effect_ridge: float = 0.1  # steadies the weights of holidays that were seen once or twice
    outlying: float = 1.5  # mean errors, beyond which a row counts for less
    log_preference: float = 1.03  # effects tend to multiply, even where a rough fit hides it
    pooled_effects: int = 100  # series of a panel that the prior on the weights is learned from
    static_ridge: float = 1.0  # in series: a category that few series have says little

    # The weights of the baseline under the effects.
    fewest_for_profiles: int = 400  # values; on fewer, smoothing is better than any weights
    baseline_cases: int = 4000
    reweightings: int = 3
    outlying_miss: float = 1.0  # as `outlying`
    ridges: tuple[float, ...] = (0.03, 0.3, 3, 30, 300, 3000)  # smooth series want little
    folds: int = 3  # stretches of time that choose among the ridges
    sharpness: float = 15.0  # a ridge with 7% more held-out error has 1/e of the weight
    caution: float = 0.002  # ten times the ridge is worth about 0.5% of held-out error
    smoothness: float = 400.0  # neighbouring steps ahead should have nearly the same weights
    pool_ridge: float = 30.0

    # Weighing. Smoothing's prior weight is 1, because it is hard to beat on short series.
    fitted_prior: float = 0.05  # for a linear or evolved member
    baseline_prior: float = 0.02  # for the other baselines
    trusted_length: float = 1000.0  # a series' evidence counts by its length over this, up to half
    decisive_gain: float = 2.0  # dividing smoothing's squared error by this is no luck
    least_weight: float = 0.03  # a lighter member is not worth reading

    # Intervals.
    trust_origins: float = 4.0  # the independent origins that outweigh an assumed growth or tail
    growth_limit: float = 1.5  # a step's scale is at most this times the errors seen there
    fewest_to_shape: int = 30  # origins in time; fewer share too much of their luck
    analogue_steps: int = 5000  # the forecasts that measure an analogue, each of which is costly
    error_span: int = 10  # horizons of origins, beside 1,000, that measure a model of effects
    width_cost: float = 15.0  # errors are correlated, so a feature of their size must gain much
    width_margin: float = 1.05  # the future holds changes that the past did not
    optimism: float = 1.5  # how much errors grow out of sample, for each weight a value

    # The mixture of networks that intervals and paths are drawn from.
    mixture_metric: str = "log_score"  # it notices a change of spread on fewer rows than CRPS does
    mixture_penalty: float = 0.01  # in nats a node; with less, networks read lags by luck
    mixture_share: float = 0.25  # of the generations; a longer search only fits the scored rows
    mixture_refit_share: float = 0.15  # for carrying the runs on over the whole series
    fewest_for_mixture: int = 60  # rows; on fewer, the outer states know too little of the tails
    deviation_windows: tuple[int, ...] = (5, 20)  # rolling deviations show calm and wild spells
    rows_per_window: int = 15  # a window is offered if the series holds so many of it
    mixture_origins: int = 60  # held-out origins at which it meets the plain intervals
    mixture_steps: int = 12
    mixture_draws: int = 100
    mixture_proof: float = 2.0  # the standard errors by which it may lose there
    mixture_trusted_rows: int = 500  # on fewer, a trend or season taken as known narrows its paths
    mixture_short_proof: float = 1.0  # so it must then win, by these standard errors

    # Panels.
    most_studied: int = 2000  # series of a group that the pooled search learns from
    pooled_cases: int = 250_000  # cases from all of them
    pooled_span: int = 4  # horizons that their origins spread over, or one shock would be learned
    trusted_series: int = 100  # formulas from so many outlast a bad last window, which all share
    trusted_share: float = 0.75  # so they keep at least this weight
    pooled_rows: int = 6000  # cases that one run sees
    fewest_pooled_cases: int = 100
    pooled_generations: int = 30
    pooled_checks: int = 200  # held-out origins, shared among the series
    pooled_clip: float = 1.5  # in median errors; makes the search's least squares robust
    pooled_tail: float = 0.005  # the share of each input's extremes that lies beyond its bounds
    pooled_ridge: float = 0.05  # shrinks the terms' final weights
    trial_series: int = 12  # series on which searches of their own are tried
    trial_effects: int = 40  # and on which effects are, which cost far less
    trial_proof: float = 2.5  # the standard errors by which those must win, for they cost far more
    sparse_zeros: float = 0.02  # with this share of zeros, a series' median is below its mean
    sparse_mean: float = 20.0  # as it is for whole numbers that average less than this

    def __post_init__(self) -> None:
        for own in fields(self):
            if own.type is int:
                checks.whole(own.name, getattr(self, own.name), 0)
            elif own.type is float:
                checks.number(own.name, getattr(self, own.name))
        checks.whole("folds", self.folds, 2)
        for name in ("effect_population", "effect_history", "pooled_effects", "reweightings"):
            checks.whole(name, getattr(self, name), 2)
        checks.whole("the number of ridges", len(self.ridges))
        ridges = tuple(checks.number("a ridge", own, 1e-9) for own in self.ridges)
        object.__setattr__(self, "ridges", ridges)
        object.__setattr__(self, "deviation_windows", tuple(self.deviation_windows))

    def changes(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        values = {own: getattr(self, own.name) for own in fields(self)}
        return {own.name: value for own, value in values.items() if value != own.default}

    def __repr__(self) -> str:
        return f"Recipe({', '.join(f'{name}={own!r}' for name, own in self.changes().items())})"


RECIPE = Recipe()
