"""Fitted forecasters as plain data. Reading runs no code from the file."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict
from typing import Any

from ..data import checks
from ..data.features import Feature
from ..evolution.averaging import ModelAverage, model_from_dict
from ..formula.model import Primitives
from .fitted import Fitted
from .intervals import Spread
from .observed import Observed
from .pooled import Pooled
from .pooling import Shared
from .preparation import Preparation, Prepared
from .skill import Skill

FORMAT_VERSION = 1


def _model(data: dict[str, Any], primitives: Primitives | None) -> Any:
    if data["kind"] not in ("prepared", "pooled"):
        return model_from_dict(data, primitives)
    inner: Any = model_from_dict(data["model"], primitives)
    if data["kind"] == "pooled":
        bounds = {
            Feature.from_dict(own): (float(low), float(high)) for own, low, high in data["bounds"]
        }
        return Pooled(checks.whole("period", data["period"]), inner, bounds)
    limits = data["bounds"] and tuple(map(float, data["bounds"]))
    return Prepared(inner, Preparation(**data["preparation"]), limits)


def to_content(series: Mapping[Hashable, Fitted], shared: Mapping[int, Shared]) -> dict[str, Any]:
    """Plain data in which a model that many series share stands once."""
    places: dict[int, int] = {}
    models: list[dict[str, Any]] = []

    def members(owner: Fitted | Shared) -> dict[str, Any]:
        for model in owner.model.models:
            if places.setdefault(id(model), len(models)) == len(models):
                models.append(model.to_dict())
        own = [places[id(model)] for model in owner.model.models]
        return {
            "models": own,
            "weights": owner.model.weights,
            "names": owner.names,
            "notes": owner.notes,
        }

    return {
        "series": [
            members(fitted)
            | {
                "id": key,
                "observed": fitted.observed.to_dict(),
                "spread": asdict(fitted.spread),
                "skill": fitted.skill and asdict(fitted.skill),
                "floor": fitted.floor,
            }
            for key, fitted in series.items()
        ],
        "shared": [
            members(own)
            | {
                "period": period,
                "own_share": own.own_share,
                "calibration": asdict(own.calibration),
                "errors": own.errors,
            }
            for period, own in shared.items()
        ],
        "models": models,
    }


def from_content(
    content: dict[str, Any], primitives: Primitives | None
) -> tuple[dict[Hashable, Fitted], dict[int, Shared]]:
    """What `to_content` was given."""
    models = [_model(data, primitives) for data in content["models"]]

    def members(data: dict[str, Any]) -> tuple[ModelAverage, tuple[str, ...]]:
        checks.whole(
            "the number of names", len(data["names"]), len(data["models"]), len(data["models"])
        )
        return ModelAverage([models[at] for at in data["models"]], data["weights"]), tuple(
            data["names"]
        )

    series: dict[Hashable, Fitted] = {
        tuple(data["id"]) if isinstance(data["id"], list) else data["id"]: Fitted(
            Observed.from_dict(data["observed"]), *members(data), Spread.from_dict(data["spread"]),
            data["skill"] and Skill(**data["skill"]), tuple(data["notes"]), float(data["floor"]),
        )
        for data in content["series"]
    }  # fmt: skip
    shared = {
        data["period"]: Shared(
            *members(data), checks.number("own_share", data["own_share"], 0, 1),
            Spread.from_dict(data["calibration"]), data["errors"], tuple(data["notes"]),
        )
        for data in content["shared"]
    }  # fmt: skip
    return series, shared
