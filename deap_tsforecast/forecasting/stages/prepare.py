"""Stage 1: split the series, and find the transforms that suit its training part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..._core.arrays import Floats
from ...models.model import Model
from ...models.screening import candidate_inputs
from ...models.transform import Transform
from ...models.weightings import log_errors
from ...series.features import DriverLag, Feature, Lag
from ...series.observed import Observed
from ..design import Design
from ..direct import Calendar
from ..horizon import MOST_MEASURED, run_loss
from ..settings import Settings


@dataclass(frozen=True, eq=False)
class Problem:
    """A series whose last `held` values calibrate, and whose `held` before those weigh members.

    `designs` are of the rest, the `training` part. Every stage may add to the `notes`.
    If `run_steps` is not 0, members are also trained on free runs, and weighed on runs that long.
    With a `calendar`, a model of effects is tried, which may also read the `driver_lags`.
    """

    observed: Observed
    training: Observed
    held: int
    designs: list[Design]
    notes: list[str]
    run_steps: int = 0
    calendar: Calendar | None = None
    driver_lags: Sequence[DriverLag] = ()
    _losses: dict[Model, float] = field(default_factory=dict, init=False)
    _by_step: dict[Model, Floats] = field(default_factory=dict, init=False)

    @cached_property
    def weighing(self) -> Observed:
        """The series up to the end of the part that weighs members."""
        return self.observed.until(self.observed.length - self.held)

    def run_loss(self, model: Model) -> float:
        """The error of a model's runs on the weighing part; lower is better."""
        if model not in self._losses:
            recipe = self.designs[0].recipe
            self._losses[model] = run_loss(model, self.weighing, self.held, self.run_steps, recipe)
        return self._losses[model]

    @cached_property
    def least_error(self) -> float:
        """A squared error that is only rounding."""
        return 1e-22 * float(np.nanvar(self.training.values)) + 1e-300

    def _errors_by_step(self, model: Model, horizon: int | None) -> Floats:
        """The log squared error of each step ahead on the weighing part; 0 if there is none."""
        observed, held = self.observed, self.held
        if model not in self._by_step:
            steps = min(held, horizon or min(24, max(6, observed.period)), MOST_MEASURED)
            origins = np.arange(-held, 0) + observed.length - held - 1
            paths = model.paths(observed.history(), origins, steps, observed.known_ahead)
            errors = log_errors(paths, self.weighing.actual(origins, steps), self.least_error)
            self._by_step[model] = errors if errors.size else np.zeros(1)
        return self._by_step[model]

    def held_out_error(self, model: Model, horizon: int | None, first: float = 0.5) -> float:
        """A log squared error on the weighing part. Without runs, step 1 has the `first` share."""
        if self.run_steps:
            return self.run_loss(model)
        by_step = self._errors_by_step(model, horizon)
        return float(first * by_step[0] + (1 - first) * by_step.mean())

    def favours_effects(self, effects: Model, rivals: Sequence[Model], settings: Settings) -> bool:
        """Whether effects beat every rival, the first of which is smoothing.

        A close call goes to them if they were expected. So does any but a rout on a short series,
        where smoothing would dilute a rival's drivers.
        """
        calendar, recipe = self.calendar, settings.recipe
        if calendar is None or calendar.certain:
            return calendar is not None
        # Recursion is at its best one step ahead, which says little about a horizon that is given.
        horizon, first = settings.horizon, 0 if settings.horizon else 0.5
        own, *errors = (self.held_out_error(one, horizon, first) for one in (effects, *rivals))
        luck = recipe.recursion_margin / math.sqrt(self.held)
        if calendar.short and errors[0] - min(errors) < math.log(recipe.decisive_gain) + 2 * luck:
            return own - errors[0] < math.log(recipe.decisive_gain) + luck
        return own - min(errors) < (luck if calendar.expected else -luck)


def _always_searched(inputs: list[Feature], count: int, settings: Settings) -> list[Feature]:
    """The latest lags of the series and its drivers, or all those that the user gave."""
    recent = max(2, min(settings.recipe.searched_lags, count // 25))

    def wanted(own: Feature) -> bool:
        if isinstance(own, Lag):
            return settings.lags is not None or own.lag <= recent
        return isinstance(own, DriverLag) and (settings.exog_lags is not None or own.lag <= 2)

    return [*filter(wanted, inputs)]


def _designs(training: Observed, inputs: list[Feature], settings: Settings) -> list[Design]:
    """A tested transform for each power, the first with none; and perhaps the plain level."""
    history, recipe = training.history(), settings.recipe
    always = _always_searched(inputs, training.length, settings)
    low, high = (extreme(training.pooled().values) for extreme in (np.min, np.max))
    powers = ("none", "sqrt", "log") if low >= 0 and high > recipe.power_range * low else ("none",)
    transforms = [Transform.tested(history, power, training.period) for power in powers]
    designs = [Design(training, own, inputs, recipe, always) for own in transforms]
    if transforms[0].trend != "none":
        # A wandering series seems to revert to its mean in any one sample. Only drivers or an
        # exact rule are reason to believe it.
        plain = Transform.learn(history, "none", "none", transforms[0].period)
        level = Design(training, plain, inputs, recipe, always)
        if training.drivers or level.linear.exact:
            designs.append(level)
    return designs


def _run_steps(designs: list[Design], held: int, settings: Settings) -> int:
    """Free runs suit a long series that neither wanders nor follows a calendar."""
    recipe, first = settings.recipe, designs[0] if designs else None
    if not (first and settings.horizon) or len(first.history.values) < recipe.fewest_for_runs:
        return 0
    trending = first.transform.trend != "none" and not first.observed.drivers
    if first.transform.season or (
        trending and first.linear.residuals.var() > recipe.wandering_error
    ):
        return 0
    return min(settings.horizon, held // 2, recipe.judged_steps)


def prepare(observed: Observed, settings: Settings) -> Problem:
    """The parts of a series, and its designs. A series that is too small has none."""
    recipe, notes, count = settings.recipe, list[str](), observed.length
    exog_lags = settings.lags_by_driver(observed.drivers)
    if late := observed.late_drivers():
        observed = observed.without(late)
        notes.append(f"The drivers {late} are not used: they start too late in the series.")
    most = max(recipe.most_held, min(settings.horizon or 0, recipe.most_held_runs))
    held = min(most, round(recipe.held_share * count))
    training = observed.until(count - 2 * held)
    short = count < recipe.fewest_to_choose
    if short or np.nanmin(training.values) == np.nanmax(training.values):
        why = (
            f"choosing needs {recipe.fewest_to_choose} values"
            if short
            else "the training part is constant"
        )
        if not settings.simple_members:
            raise ValueError(f"nothing can be evolved: {why}")
        return Problem(observed, observed, 0, [], [*notes, f"Only smoothing is used: {why}."])
    inputs = candidate_inputs(training, recipe, settings.lags, exog_lags)  # type: ignore[arg-type]
    calendar = Calendar.of([*training.earlier, training], settings)
    lags = [own for own in inputs if isinstance(own, DriverLag)]
    if calendar and calendar.certain:
        return Problem(observed, training, held, [], notes, 0, calendar, lags)
    try:
        designs = _designs(training, inputs, settings)
        for design in designs:
            _ = design.linear_table
    except ValueError as error:
        if settings.lags is not None or exog_lags or not settings.simple_members:
            raise ValueError(f"the training part of the series is too small: {error}") from None
        designs, notes = [], [*notes, "No model was fitted: too few complete rows."]
    seasonal = calendar and calendar.expected
    steps = 0 if seasonal else _run_steps(designs, held, settings)
    return Problem(observed, training, held, designs, notes, steps, calendar, lags)
