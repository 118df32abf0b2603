"""What every fitted model offers, whatever its family."""

from typing import Any, Protocol, runtime_checkable

from .._core.arrays import Floats
from ..series.features import Feature
from ..series.rows import Rows


@runtime_checkable
class Model(Protocol):
    """A fitted forecasting model."""

    @property
    def inputs(self) -> frozenset[Feature]:
        """The features it reads."""

    def predict(self, rows: Rows) -> Floats:
        """One forecast for each row of a `LagTable`, or of any other `Rows`."""

    def to_dict(self) -> dict[str, Any]:
        """Plain data that JSON can hold, with the family under "kind"."""
