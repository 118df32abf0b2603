"""A formula as a Python function of its primitive set's arguments, as `gp.compile` gives one."""

import math
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from ..series.features import Feature
from .engine import machine
from .engine.forest import Forest
from .engine.language import Language
from .expression import Call, Tokens, fold


def as_function(
    formula: Forest | Tokens, language: Language, features: Sequence[Feature]
) -> Callable[..., Any]:
    """A function of numbers or arrays, from a packed tree or, outside compiled sets, its tokens."""
    symbols = language.symbols
    signature = Signature(
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in language.arguments]
    )

    def function(*arguments: Any, **named: Any) -> Any:
        if named or len(arguments) != len(features):
            arguments = signature.bind(*arguments, **named).args
        one_row = all(isinstance(argument, float) for argument in arguments)
        columns = np.array(arguments if one_row else np.broadcast_arrays(*arguments), float)
        X = columns.reshape(len(features), math.prod(columns.shape[1:]))
        if symbols is not None and isinstance(formula, Forest):
            values = machine.outputs(symbols, formula, X)[0]
        else:
            inputs = dict(zip(features, columns.tolist() if one_row else X, strict=True))
            leaves = [inputs[t] if isinstance(t, Feature) else t for t in formula]
            with np.errstate(all="ignore"):
                values = np.full(X.shape[1], fold(leaves, lambda x: x, Call.__call__), float)
        return values.reshape(columns.shape[1:])[()]

    return function
