"""How functions, items and results are pickled for another process."""

import io
from typing import Any

from deap import base

from ..data import shipping


class _ToolboxPickler(shipping._Pickler):
    in_toolbox = False

    def reducer_override(self, value: Any) -> Any:
        self.in_toolbox = self.in_toolbox or isinstance(value, base.Toolbox)
        # A scorer pickled apart would get a primitive set of its own, and a toolbox whose
        # operators share none loses the packed population.
        if self.in_toolbox and isinstance(value, shipping.Shipped):
            return type(value), value.arguments
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    """`shipping.dumps`, keeping a toolbox and its scorer on one primitive set."""
    buffer = io.BytesIO()
    _ToolboxPickler(buffer).dump(value)
    return buffer.getvalue()
