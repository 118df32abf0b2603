"""Which values an ephemeral constant may take. A user's generator is judged by a sample."""

import math
from numbers import Real
from typing import Any, NamedTuple

from ..._core.draws import seeded
from ..sets import draw_constant

_DRAWS = 256


class Domain(NamedTuple):
    """A continuous generator's values lie from `low` to `high`; for any other these are NaN.

    `members` holds the numbers that a discrete one was seen to give, each in its own type.
    """

    numeric: bool
    low: float = math.nan
    high: float = math.nan
    members: dict[Any, Any] | None = None

    @property
    def continuous(self) -> bool:
        """Whether a value may be moved a little, and so be fitted."""
        return self.low <= self.high

    def admits(self, value: float) -> bool:
        """Whether the generator could have given `value`."""
        return self.low <= value <= self.high or value in (self.members or ())

    def restore(self, value: float) -> Any:
        """A value that was held as a float, in the type that the generator gave it."""
        if not self.members:
            return value
        whole = value % 1 == 0 and isinstance(next(iter(self.members)), int)
        return self.members.get(value, int(value) if whole else value)


def is_ours(ephemeral: Any) -> bool:
    """Whether this package's generator draws it. Its range is only where a constant starts."""
    return getattr(ephemeral.func, "func", None) is draw_constant


def domain_of(ephemeral: Any) -> Domain:
    """The values of an ephemeral class. Repeats and round numbers show a discrete generator."""
    if is_ours(ephemeral):
        return Domain(True, -math.inf, math.inf)
    with seeded(0):
        sample = [ephemeral().value for _ in range(_DRAWS)]
    if not all(isinstance(value, Real) for value in sample):
        return Domain(False)
    unrounded = (isinstance(value, float) and float(f"{value:.12g}") != value for value in sample)
    if len(set(sample)) == _DRAWS and any(unrounded):
        return Domain(True, min(sample), max(sample))
    return Domain(True, members={value: value for value in sample})
