"""Fitted forecasters as plain data. Reading runs no code from the file."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import asdict
from typing import Any

from .._core import checks
from ..evolution.averaging import ModelAverage, model_from_dict
from ..formula.model import FormulaModel, Primitives
from ..series.features import DriverLag, Feature
from ..series.observed import Observed
from ..series.summaries import DriverSurprise, Summary
from ..series.timeline import MAX_SEASON
from .fitted import Fitted
from .intervals import Spread
from .pooled import Pooled
from .pooling import Shared
from .preparation import Preparation, Prepared
from .skill import Skill

FORMAT_VERSION = 1


def _finite(name: str, value: Any) -> float:
    return checks.number(name, value, -1e300, 1e300)


def _positive(name: str, value: Any) -> float:
    return checks.number(name, value, 1e-300, 1e300)


def _interval(ends: Any) -> tuple[float, float]:
    low, high = (_finite("a bound", end) for end in ends)
    return low, checks.number("an upper bound", high, low)


def _texts(data: Any) -> tuple[str, ...]:
    if not isinstance(data, list) or not all(isinstance(own, str) for own in data):
        raise ValueError("names and notes must be lists of text")
    return tuple(data)


def key_from(data: Any) -> Hashable:
    """A series' id, whose tuples JSON has made lists."""
    return tuple(map(key_from, data)) if isinstance(data, list) else data


def _drivers_read(model: Any) -> set[str]:
    """The drivers that a model cannot run without."""
    inputs = model.bounds if isinstance(model, Pooled) else model.inputs
    scaled = model.preparation.drivers if isinstance(model, Prepared) else None
    return {own.driver for own in inputs if isinstance(own, DriverLag)}.union(scaled or ())


def _preparation(data: dict[str, Any]) -> Preparation:
    return Preparation(
        data["power"],
        data["trend"],
        _positive("unit", data["unit"]),
        tuple(_finite("a seasonal index", own) for own in data["season"]),
        _finite("slope", data["slope"]),
        _finite("centre", data["centre"]),
        _positive("scale", data["scale"]),
        {
            name: (_finite("a driver's centre", centre), _positive("a driver's scale", scale))
            for name, (centre, scale) in (data["drivers"] or {}).items()
        },
    )


def _model(data: dict[str, Any], primitives: Primitives | None) -> Any:
    wrapped = data["kind"] in ("prepared", "pooled")
    model: Any = model_from_dict(data["model"] if wrapped else data, primitives)
    inputs = model.inputs
    if data["kind"] == "pooled":
        bounds = {Feature.from_dict(own): _interval(ends) for own, *ends in data["bounds"]}
        if not bounds or not inputs <= bounds.keys():
            raise ValueError("a pooled model lacks the bounds of its inputs")
        period = checks.whole("period", data["period"], 1, MAX_SEASON)
        smoothing = FormulaModel.from_dict(data["smoothing"])
        if not all(isinstance(own, Summary) and own.period == period for own in smoothing.inputs):
            raise ValueError("a pooled model's smoothing reads something else than its summaries")
        model = Pooled(period, smoothing, model, bounds)
        inputs = bounds
    elif wrapped:
        preparation = _preparation(data["preparation"])
        for name in sorted(_drivers_read(model)):
            checks.one_of("a model's driver", name, preparation.drivers or ())
        limits = None if data["bounds"] is None else _interval(data["bounds"])
        model = Prepared(model, preparation, limits)
    for own in inputs:
        if isinstance(own, DriverSurprise):
            checks.whole("a driver's window", own.window, 1, 2 * MAX_SEASON)
    return model


def _spread(data: dict[str, Any]) -> Spread:
    spread = Spread.from_dict(data)
    if not ((spread.scales >= 0).all() and (spread.shape >= 0).all()):
        raise ValueError("an interval's width is negative or missing")
    checks.number("an interval's scale", spread.scales.max(), 0, 1e200**spread.power)
    return spread


def _skill(data: dict[str, Any] | None) -> Skill | None:
    if data is None:
        return None
    origins, steps = (checks.whole(name, data[name], 0) for name in ("origins", "steps"))
    return Skill(origins, steps, *(float(data[n]) for n in ("one_step", "all_steps", "p_value")))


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

    needs = {id(model): _drivers_read(model) for model in models}

    def members(data: dict[str, Any]) -> tuple[ModelAverage, tuple[str, ...]]:
        names = _texts(data["names"])
        own = [models[checks.whole("a member", at, 0, len(models) - 1)] for at in data["models"]]
        checks.whole("the number of names", len(names), len(own), len(own))
        return ModelAverage(own, list(data["weights"])), names

    def fitted(data: dict[str, Any]) -> Fitted:
        observed, (model, names) = Observed.from_dict(data["observed"]), members(data)
        for name in sorted(set[str]().union(*(needs[id(own)] for own in model.models))):
            checks.one_of("a model's driver", name, observed.drivers)
        checks.one_of("floor", data["floor"], (0.0, -math.inf))
        spread, skill, notes = _spread(data["spread"]), _skill(data["skill"]), _texts(data["notes"])
        return Fitted(observed, model, names, spread, skill, notes, float(data["floor"]))

    def shared(data: dict[str, Any]) -> Shared:
        model, names = members(data)
        errors = {name: float(error) for name, error in data["errors"].items()}
        if errors and not {"naive", names[-1]} <= errors.keys():
            raise ValueError("a shared model lacks its held-out errors")
        share = checks.number("own_share", data["own_share"], 0, 1)
        return Shared(
            model, names, share, _spread(data["calibration"]), errors, _texts(data["notes"])
        )

    checks.whole("the number of series", len(content["series"]))
    return (
        {key_from(data["id"]): fitted(data) for data in content["series"]},
        {checks.whole("period", data["period"]): shared(data) for data in content["shared"]},
    )
