"""Stage 1: split the series, and find the transforms that suit its training part."""

from typing import NamedTuple

import numpy as np

from ...models.screening import candidate_inputs
from ...models.transform import Transform
from ...series.features import DriverLag, Feature, Lag
from ...series.observed import Observed
from ..design import Design
from ..settings import Settings


class Problem(NamedTuple):
    """A series whose last `held` values calibrate, and whose `held` before those weigh members.

    `designs` are of the rest, the `training` part. Every stage may add to the `notes`.
    """

    observed: Observed
    training: Observed
    held: int
    designs: list[Design]
    notes: list[str]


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
    low, high = history.values.min(), history.values.max()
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


def prepare(observed: Observed, settings: Settings) -> Problem:
    """The parts of a series, and its designs. A series that is too small has none."""
    recipe, notes, count = settings.recipe, list[str](), observed.length
    exog_lags = settings.lags_by_driver(observed.drivers)
    if late := observed.late_drivers():
        observed = observed.without(late)
        notes.append(f"The drivers {late} are not used: they start too late in the series.")
    held = min(recipe.most_held, round(recipe.held_share * count))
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
    try:
        designs = _designs(training, inputs, settings)
        for design in designs:
            _ = design.linear_table
    except ValueError as error:
        if settings.lags is not None or exog_lags or not settings.simple_members:
            raise ValueError(f"the training part of the series is too small: {error}") from None
        designs, notes = [], [*notes, "No model was fitted: too few complete rows."]
    return Problem(observed, training, held, designs, notes)
