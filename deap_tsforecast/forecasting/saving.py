"""Models and fitted forecasters as plain data. Reading runs no code from the data."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict
from typing import Any

from .._core import checks
from ..models.anomalies.events import Anomalies, anomalies_from
from ..models.average import ModelAverage
from ..models.cleaning import Cleaned
from ..models.effects.weights import SharedEffects
from ..models.intervals import Intervals
from ..models.model import Model, Primitives, read_model
from ..models.recipe import Recipe
from ..models.simulation import drivers_read
from ..models.skill import Skill
from ..models.widths import Widths
from ..series.features import MAX_LAG
from ..series.observed import Observed
from .alternatives import Alternative
from .fitted import Fitted
from .panel.shared import Group, Shared

FORMAT_VERSION = 2
MAX_NESTING = 8


def _check_nesting(data: Any, depth: int = 0) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"averages are nested more than {MAX_NESTING} deep")
    if isinstance(data, dict):
        for member in data.get("models", ()):
            _check_nesting(member, depth + 1)
        _check_nesting(data.get("model"), depth)


def model_from_dict(data: Any, primitives: Primitives | None = None) -> Model:
    """Rebuild any model from what its `to_dict` gave. Damaged data is a `ValueError`.

    :param data: The plain data.
    :param primitives: The functions of your own primitives, which are stored by name.
    :returns: The model.

    >>> import deap_tsforecast as tsf
    >>> print(tsf.model_from_dict(tsf.FormulaModel.linear({tsf.Lag(1): 0.5}).to_dict()))
    0.5*y[t-1]
    """
    try:
        _check_nesting(data)
        model = read_model(data, primitives)
    except KeyError as error:
        raise ValueError(f"the model's data has no {error}") from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"the model's data is damaged: {error}") from None
    for feature in model.inputs:
        checks.whole(f"the reach of {feature}", feature.reach, 1, 10 * MAX_LAG)
    return model


def _texts(data: Any) -> tuple[str, ...]:
    if not isinstance(data, list) or not all(isinstance(own, str) for own in data):
        raise ValueError("names and notes must be lists of text")
    return tuple(data)


def key_from(data: Any) -> Hashable:
    """A series' id, whose tuples JSON has made lists."""
    return tuple(map(key_from, data)) if isinstance(data, list) else data


def _skill(data: dict[str, Any] | None) -> Skill | None:
    if data is None:
        return None
    origins, steps = (checks.whole(name, data[name], 0) for name in ("origins", "steps"))
    return Skill(origins, steps, *(float(data[n]) for n in ("one_step", "all_steps", "p_value")))


def to_content(series: Mapping[Hashable, Fitted], shared: Mapping[Group, Shared]) -> dict[str, Any]:
    """Plain data in which a model that many series share stands once."""
    owners: list[Fitted | Shared] = [*series.values(), *shared.values()]
    models = {id(model): model for owner in owners for model in owner.model.models}
    others = [own for fitted in series.values() for own in fitted.alternatives]
    models |= {id(model): model for own in others for model in (own.model, own.trial)}
    places = {key: at for at, key in enumerate(models)}

    def members(owner: Fitted | Shared) -> dict[str, Any]:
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
                "anomalies": asdict(fitted.series.anomalies),
                "spread": asdict(fitted.intervals),
                "widths": fitted.widths.to_list(),
                "skill": fitted.skill and asdict(fitted.skill),
                "mixture": fitted.mixture and fitted.mixture.to_dict(),
                "alternatives": [
                    [own.name, places[id(own.model)], places[id(own.trial)], own.error]
                    for own in fitted.alternatives
                ],
            }
            for key, fitted in series.items()
        ],
        "shared": [
            members(own)
            | group._asdict()
            | {
                "own_share": own.own_share,
                "calibration": asdict(own.calibration),
                "errors": own.errors,
                "effects": own.effects and own.effects.to_dict(),
            }
            for group, own in shared.items()
        ],
        "models": [model.to_dict() for model in models.values()],
    }


def from_content(
    content: dict[str, Any], primitives: Primitives | None, recipe: Recipe
) -> tuple[dict[Hashable, Fitted], dict[Group, Shared]]:
    """What `to_content` was given. Format version 1 had no anomalies and no sparse groups."""
    models = [model_from_dict(data, primitives) for data in content["models"]]

    def model_at(place: Any) -> Model:
        return models[checks.whole("a member", place, 0, len(models) - 1)]

    def alternative(name: Any, model: Any, trial: Any, error: Any) -> Alternative:
        return Alternative(_texts([name])[0], model_at(model), model_at(trial), float(error))

    def members(data: dict[str, Any]) -> tuple[ModelAverage, tuple[str, ...]]:
        names = _texts(data["names"])
        own = [*map(model_at, data["models"])]
        checks.whole("the number of names", len(names), len(own), len(own))
        return ModelAverage(own, list(data["weights"]), feedback="own"), names

    def fitted(data: dict[str, Any]) -> Fitted:
        observed, (model, names) = Observed.from_dict(data["observed"]), members(data)
        mixture = model_from_dict(data["mixture"], primitives) if data.get("mixture") else None
        if mixture and any(own.model.kind != "network" for own in mixture.members()):
            raise ValueError("a mixture holds a model that is not a network")
        for name in sorted(drivers_read(model.inputs.union(mixture.inputs if mixture else ()))):
            checks.one_of("a model's driver", name, observed.drivers)
        checks.one_of("a model's horizon", model.horizon, [1])
        anomalies = Anomalies(reference=observed.length // 2)
        if "anomalies" in data:
            anomalies = anomalies_from(data["anomalies"], len(observed.values))
        series, intervals = (
            Cleaned(observed, anomalies, recipe),
            Intervals.from_dict(data["spread"]),
        )
        skill, notes = _skill(data["skill"]), _texts(data["notes"])
        others = tuple(alternative(*own) for own in data.get("alternatives", ()))
        widths = Widths.from_list(data.get("widths", ()))
        return Fitted(series, model, names, intervals, skill, notes, others, mixture, widths)

    def shared(data: dict[str, Any]) -> tuple[Group, Shared]:
        model, names = members(data)
        errors = {name: float(error) for name, error in data["errors"].items()}
        group = Group(checks.whole("period", data["period"]), bool(data.get("sparse")))
        share = checks.number("own_share", data["own_share"], 0, 1)
        calibration = Intervals.from_dict(data["calibration"])
        notes, effects = _texts(data["notes"]), data.get("effects")
        effects = effects and SharedEffects.from_dict(effects)
        found = Shared(model, names, share, calibration, errors, notes, effects)
        if errors and not {"naive", found.name} <= errors.keys():
            raise ValueError("a shared model lacks its held-out errors")
        return group, found

    checks.whole("the number of series", len(content["series"]))
    series = {key_from(data["id"]): fitted(data) for data in content["series"]}
    return series, dict(map(shared, content["shared"]))
