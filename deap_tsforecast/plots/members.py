"""Finding the model to draw inside an average or a forecaster."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from ..evolution.averaging import ModelAverage
from ..forecasting.preparation import Prepared

_Model = TypeVar("_Model")


class Member(NamedTuple, Generic[_Model]):
    """A model and its weight. If it works on a transformed series z, `where` defines z."""

    model: _Model
    weight: float
    where: str

    def label(self, text: str) -> str:
        """The name of an input, in terms of the series that the model works on."""
        return re.sub(r"^y\[", "z[", text) if self.where else text

    @property
    def caption(self) -> str:
        """What a picture of the bare model would leave out."""
        share = f"weight {self.weight:.2f} in the average" if self.weight < 1 else ""
        return "; ".join(filter(None, (share, self.where)))


def members(source: Any, weight: float = 1.0) -> Iterator[Member[Any]]:
    """The bare models in a model, an average or a forecaster."""
    source = getattr(source, "model_", source)
    if isinstance(source, ModelAverage):
        for model, share in zip(source.models, source.weights.tolist(), strict=True):
            yield from members(model, weight * share)
    elif not isinstance(source, Prepared):
        yield Member(source, weight, "")
    elif "\nwhere " in (text := str(source)):
        yield Member(source.model, weight, text.rpartition("\n")[2])
    else:  # it prints in the series' own units, so draw it in them too
        yield Member(replace(source, bounds=None).flattened().simplified(), weight, "")


def heaviest(source: Any, kind: type[_Model]) -> Member[_Model]:
    """The member of this kind that has the most weight."""
    found = [member for member in members(source) if isinstance(member.model, kind)]
    if not found:
        raise ValueError(
            f"this {type(source).__name__} holds no {kind.__name__}; "
            "an individual's is toolbox.model(individual)"
        )
    return max(found, key=lambda member: member.weight)
