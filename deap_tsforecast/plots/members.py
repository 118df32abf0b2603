"""Finding the model to draw inside an average or a forecaster."""

from typing import Any

from ..forecasting.forecaster import Forecaster
from ..forecasting.report import as_drawn
from ..models.model import Member, Model


def heaviest(source: Any, kind: type[Model]) -> Member:
    """The member of this kind that has the most weight."""
    model = source.model_ if isinstance(source, Forecaster) else source
    bare = model.members() if isinstance(model, Model) else ()
    members = [own._replace(model=as_drawn(own.model)) for own in bare]
    found = [member for member in members if isinstance(member.model, kind)]
    if not found:
        raise ValueError(
            f"this {type(source).__name__} holds no {kind.__name__}; "
            "an individual's is toolbox.model(individual)"
        )
    return max(found, key=lambda member: member.weight)


def caption(member: Member) -> str:
    """What a picture of the bare model would leave out."""
    share = f"weight {member.weight:.2f} in the average" if member.weight < 1 else ""
    return "; ".join(filter(None, (share, member.where and f"where {member.where}")))
