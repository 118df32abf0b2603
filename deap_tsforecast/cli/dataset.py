"""A user's file, as the forecasters take it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.reading import read_frame


@dataclass(frozen=True, eq=False)
class Dataset:
    """A frame from `read_frame`, and what the file calls `unique_id`, `ds` and `y`."""

    frame: pd.DataFrame
    names: dict[str, str]

    @classmethod
    def read(
        cls, path: Path, reading: dict[str, Any], drivers: Sequence[str], target: bool = True
    ) -> "Dataset":
        """Read a file. The drivers keep the spelling given here, whatever the file's is."""
        reading = reading if target else reading | {"column": ""}
        try:
            frame = read_frame(path, drivers=drivers, **reading)
        except ValueError as error:
            raise ValueError(f"{path.name}: {error}") from None
        names = {
            "unique_id": reading.get("series"),
            "ds": frame.attrs["time"],
            "y": frame.attrs["column"],
        }
        frame.columns = [*frame.columns[: frame.shape[1] - len(drivers)], *drivers]
        # A column without a header is called by its position, which would make a poor header.
        return cls(frame, {k: k if name.isdigit() else name for k, name in names.items() if name})

    @property
    def is_panel(self) -> bool:
        """Whether the file has an id column."""
        return "unique_id" in self.frame

    @property
    def _ids(self) -> pd.Series:
        return self.frame["unique_id"] if self.is_panel else pd.Series(0, self.frame.index)

    @property
    def _is_future(self) -> pd.Series:
        """The rows after each series' last value. An empty series stays, to be reported."""
        by_series = self.frame["y"].groupby(self._ids)
        return by_series.bfill().isna() & by_series.ffill().notna()

    def require_future(self, known_ahead: Sequence[str], horizon: int) -> None:
        """Refuse, before any fit, a driver that no series has for the whole horizon."""
        for name in known_ahead:
            most = (self.frame[name].notna() & self._is_future).groupby(self._ids).sum().max()
            if most < horizon:
                raise ValueError(
                    f"--horizon {horizon} needs that many future values of {name!r}, but the file "
                    f"has {most}; add them as last rows whose {self.names['y']!r} is empty"
                )

    def arguments(self) -> dict[str, Any]:
        """The data, as keywords of `fit`, `update` and `backtest`."""
        drivers = [name for name in self.frame if name not in ("unique_id", "ds", "y")]
        past = self.frame[~self._is_future]
        if self.is_panel:
            return {"frame": self.frame if drivers else past}
        exog = self.frame.set_index("ds")[drivers] if drivers else None
        return {"y": past.set_index("ds")["y"], "exog": exog}
