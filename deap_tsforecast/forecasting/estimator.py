"""What `Forecaster` and `PanelForecaster` share: settings, running a fit, and saving."""

import pickle
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from tqdm import tqdm

from .._core.documents import FilePath, read_document, write_document
from .._core.pickling import dumps
from ..formula.model import Primitives
from ..parallel.pool import Pool
from .evolving import Searcher
from .fitted import Fitted
from .pooling import Shared
from .saving import FORMAT_VERSION, from_content, to_content
from .settings import Settings

_FORMAT = "deap_tsforecast model"


class Estimator:
    """Fitted series by key, and for a panel the models that they share."""

    def __init__(self, season_length: int | None = None, **settings: Any) -> None:
        self.settings = Settings(season_length=season_length, **settings)
        self._series: dict[Hashable, Fitted] = {}
        self._shared: dict[int, Shared] = {}

    def __repr__(self) -> str:
        usual = vars(Settings())
        changed = [f"{k}={v!r}" for k, v in vars(self.settings).items() if v != usual[k]]
        changed += [f"mode={self.mode!r}"] if hasattr(self, "mode") else []
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> bytes:
        return dumps(self.__dict__)  # a toolbox factory is often a lambda

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state))

    @property
    def series_(self) -> dict[Hashable, Fitted]:
        """Each series with its members."""
        if not self._series:
            raise ValueError(f"this {type(self).__name__} is not fitted; call fit first")
        return self._series

    @contextmanager
    def _searcher(self) -> Iterator[Searcher]:
        settings = self.settings
        deadline = np.inf if settings.max_time is None else time.time() + settings.max_time
        bar = tqdm(desc="searching", unit=" runs", leave=False) if settings.progress else None
        pool = Pool(settings.workers)  # its workers start with its first task
        try:
            yield Searcher(settings, pool, deadline, bar)
        finally:
            pool.close()
            if bar is not None:
                bar.close()

    def _extras(self) -> dict[str, Any]:
        """Further attributes to save."""
        return {}

    def _restore(self, extras: dict[str, Any]) -> None:
        """Take back what `_extras` gave."""

    def save(self, path: FilePath) -> None:
        """Write the models and their series as versioned JSON, atomically."""
        head = {
            "class": type(self).kind(),
            "settings": self.settings.to_dict(),
            "extras": self._extras(),
        }
        write_document(path, _FORMAT, FORMAT_VERSION, head | to_content(self.series_, self._shared))

    @classmethod
    def kind(cls) -> str:
        """The name of the public class that this is or derives from."""
        return cls.__mro__[cls.__mro__.index(Estimator) - 1].__name__

    @classmethod
    def load(cls, path: FilePath, primitives: Primitives | None = None) -> Self:
        """Read what `save` wrote. `primitives` gives the functions of any custom primitives."""
        content = read_document(path, _FORMAT, FORMAT_VERSION)
        wanted = Estimator.__subclasses__() if cls is Estimator else [cls]
        kind = next((own for own in wanted if own.kind() == content.get("class")), None)
        try:
            if kind is None:
                raise ValueError(
                    f"it holds a {str(content.get('class'))[:40]}, not a {wanted[0].kind()}"
                )
            loaded: Any = kind()
            local = {"toolbox": None, "workers": 1, "progress": False}
            loaded.settings = replace(loaded.settings, **content["settings"] | local)
            loaded._series, loaded._shared = from_content(content, primitives)
            loaded._restore(content["extras"])
        except ValueError as error:
            raise ValueError(f"cannot read {str(path)!r}: {error}") from None
        except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise ValueError(f"cannot read {str(path)!r}: it is damaged ({error!r})") from None
        return loaded
