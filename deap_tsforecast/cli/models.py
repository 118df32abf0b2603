"""Either kind of forecaster, behind the same few calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import click
import pandas as pd

from ..forecasting.estimator import Estimator
from ..forecasting.fitted import Fitted
from ..forecasting.forecaster import Forecaster
from ..forecasting.panel.forecaster import PanelForecaster
from ..parallel import WorkerDiedError
from .dataset import Dataset

AnyForecaster = Forecaster | PanelForecaster


@contextmanager
def working() -> Iterator[None]:
    """Report a lost worker like any other failure."""
    try:
        yield
    except WorkerDiedError as error:
        raise click.ClickException(str(error)) from None


def unfitted(
    path: Path, reading: dict[str, Any], settings: dict[str, Any], progress: bool
) -> tuple[AnyForecaster, Dataset]:
    """The kind of forecaster that a file needs, and its data."""
    settings = settings | {"progress": progress}
    settings["horizon"] = settings.pop("train_horizon", None)
    drivers = dict.fromkeys([*settings.pop("drivers"), *settings["known_ahead"]])
    data = Dataset.read(path, reading, list(drivers))
    if "mode" in settings and not data.is_panel:
        raise click.UsageError("--mode is for several series; name their id column with --series")
    return (PanelForecaster if data.is_panel else Forecaster)(**settings), data


def load(path: Path) -> AnyForecaster:
    """A saved model of either kind."""
    return cast(AnyForecaster, Estimator.load(path))


def one_series(model: AnyForecaster, unique_id: str | None) -> Fitted:
    """The series that `--id` names, or the only one."""
    by_name = {str(key): own for key, own in model.series_.items() if key is not None}
    if unique_id is None and len(model.series_) == 1:
        return next(iter(model.series_.values()))
    if not by_name:
        raise click.UsageError("--id is for a model of several series")
    if unique_id not in by_name:
        listed = ", ".join(map(repr, list(by_name)[:10])) + ", ..." * (len(by_name) > 10)
        raise click.UsageError(f"set --id to one of the model's series: {listed}")
    return by_name[unique_id]


def pick(model: AnyForecaster, row: int | None) -> None:
    """Leave a model with the row of its front that `--pick` names, if any."""
    if row is not None and isinstance(model, PanelForecaster):
        raise click.UsageError("--pick is for a model of one series")
    if row is not None and isinstance(model, Forecaster):
        model.pick(row)


def _aligned(model: AnyForecaster, data: Dataset) -> Dataset:
    """With the model's kinds of id and time, which a fit from Python may have chosen."""
    frame = data.frame.copy()
    if isinstance(model, PanelForecaster):
        if not data.is_panel:
            raise ValueError("the model has several series; name their id column with --series")
        keys = {str(key): key for key in model.series_}
        frame["unique_id"] = [keys.get(name, name) for name in frame["unique_id"]]
    elif data.is_panel and frame.pop("unique_id").nunique() > 1:
        raise ValueError("the model is of one series, but the file has several")
    times = next(iter(model.series_.values())).future_times(1)
    if isinstance(times, pd.PeriodIndex) and frame["ds"].dtype.kind == "M":
        frame["ds"] = frame["ds"].dt.to_period(times.freq)
    return replace(data, frame=frame)


def _require_same_start(model: AnyForecaster, data: Dataset) -> None:
    """Numbered rows start at 0, so a file of only new values would overwrite the oldest ones."""
    for key, rows in data.frame.groupby("unique_id") if data.is_panel else [(None, data.frame)]:
        if key in model.series_:
            old, new = model.series_[key].observed.series().dropna(), rows.set_index("ds")["y"]
            if not old.equals(new.reindex(old.index)):
                raise ValueError(
                    "the file has no time column, so it must start with all the values that the "
                    "model already has"
                )


def update(model: AnyForecaster, path: Path, reading: dict[str, Any], other: bool) -> Dataset:
    """Give a model a file of newer or `other` data, with the drivers that it was fitted on."""
    drivers = list(next(iter(model.series_.values())).observed.columns)
    data = _aligned(model, Dataset.read(path, reading, drivers))
    if other:
        model.restart(**data.arguments())
        return data
    if "ds" not in data.names:
        _require_same_start(model, data)
    model.update(**data.arguments())
    return data


def future_drivers(model: AnyForecaster, path: Path, reading: dict[str, Any]) -> pd.DataFrame:
    """A file of known-ahead drivers, as `exog`."""
    if not model.settings.known_ahead:
        raise click.UsageError("--future is for a model that was fitted with --known-ahead")
    data = _aligned(model, Dataset.read(path, reading, model.settings.known_ahead, target=False))
    if "ds" not in data.names:
        raise ValueError(f"{path.name} needs a time column; name it with --time")
    return data.frame if data.is_panel else data.frame.set_index("ds")


def predict(
    model: AnyForecaster, horizon: int, levels: list[float], exog: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The forecasts, with their times in the column `ds`."""
    return _with_times(model.predict(horizon, levels, exog))


def explain(model: AnyForecaster, horizon: int, exog: pd.DataFrame | None = None) -> pd.DataFrame:
    """The forecasts' parts, in the same rows."""
    return _with_times(model.explain(horizon, exog))


def has_effects(model: AnyForecaster) -> bool:
    """Whether it is one series' model of effects, which is shown with its parts unasked."""
    return isinstance(model, Forecaster) and model.series_[None].effects is not None


def _with_times(frame: pd.DataFrame) -> pd.DataFrame:
    return frame if "ds" in frame else frame.rename_axis("ds").reset_index()
