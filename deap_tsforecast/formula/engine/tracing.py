"""A primitive written for NumPy arrays, rewritten for single numbers so that numba can compile it.

The primitive is called once on stand-ins for its columns, which write down each elementwise
operation as a line of Python. Anything else that it tries to do with them spoils the trace.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

_CASTS = {"f": "np.float64", "b": "np.bool_", "i": "np.int64"}


class _Tape:
    """The names that a trace has defined: by their expression, and for the objects it reads."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.objects: dict[str, Any] = {"np": np}
        self.spoiled = False

    def name_of(self, value: Any) -> str:
        """The name of a column, a number or a ufunc."""
        if type(value) is _Column:
            return value.name
        if not isinstance(value, bool | int | float | np.number | np.bool_ | np.ufunc):
            self.refuse()
        known = (name for name, own in self.objects.items() if repr(own) == repr(value))
        name = next(known, f"k{len(self.objects)}")
        self.objects[name] = value
        return name

    def write(self, template: str, dtype: Any, *operands: Any) -> "_Column":
        """The column that `template` computes from some operands."""
        masks = {own.mask for own in operands if type(own) is _Column}
        if len(masks) > 1 or np.dtype(dtype) not in (np.float64, np.bool_, np.int64):
            self.refuse()
        text = template.format(*map(self.name_of, operands))
        line = f"{_CASTS[np.dtype(dtype).kind]}({text})"
        name = self.names.setdefault(line, f"v{len(self.names)}")
        return _Column(self, name, dtype, masks.pop() if masks else None)

    def refuse(self) -> NoReturn:
        # The primitive may catch the error, and go on by another way than it would with data.
        self.spoiled = True
        raise TypeError("not an elementwise operation")


def _sample(operand: Any) -> Any:
    return np.ones(1, operand.dtype) if type(operand) is _Column else operand


def _where(tape: _Tape, condition: Any, yes: Any, no: Any) -> "_Column":
    dtype = np.result_type(_sample(yes), _sample(no))
    return tape.write("{1} if {0} else {2}", dtype, condition, yes, no)


def _full_like(tape: _Tape, like: Any, fill_value: Any, dtype: Any = None) -> "_Column":
    return tape.write("{1}", dtype or like.dtype, like, fill_value)


def _clip(tape: _Tape, a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = a.copy() if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def _nan_to_num(
    tape: _Tape, x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> "_Column":
    most = np.finfo(float).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    finite = _where(tape, x == np.inf, high, _where(tape, x == -np.inf, low, x))
    return _where(tape, np.isnan(x), nan, finite)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.clip: _clip,
    np.nan_to_num: _nan_to_num,
    np.full_like: _full_like,
    np.ones_like: lambda tape, like, dtype=None: _full_like(tape, like, 1, dtype),
    np.zeros_like: lambda tape, like, dtype=None: _full_like(tape, like, 0, dtype),
    np.copy: lambda tape, a: a.copy(),
}


class _Column(NDArrayOperatorsMixin):
    """Stands in for an array, or for those of its elements that the column named `mask` picks."""

    def __init__(self, tape: _Tape, name: str, dtype: Any, mask: str | None = None) -> None:
        self.tape, self.name, self.dtype, self.mask = tape, name, np.dtype(dtype), mask

    # It passes `isinstance(x, np.ndarray)`, yet has no data that NumPy could read unseen.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ndarray

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        self.tape.refuse()

    __array__ = __bool__ = __float__ = __index__ = __len__ = __format__ = __getattr__ = _refuse

    def copy(self) -> "_Column":
        return self.astype(self.dtype)

    def astype(self, dtype: Any) -> "_Column":
        return self.tape.write("{}", dtype, self)

    def clip(self, *limits: Any) -> Any:
        return _clip(self.tape, self, *limits)

    def _assign(self, where: Any, value: Any) -> "_Column":
        self.name = _where(self.tape, where, value, self).astype(self.dtype).name
        return self

    def _mask(self, index: Any) -> str:
        if type(index) is not _Column or index.dtype != bool or index.mask or self.mask:
            self.tape.refuse()
        return index.name

    def __getitem__(self, index: Any) -> "_Column":
        if index is Ellipsis or (type(index) is tuple and not index):
            return self
        return _Column(self.tape, self.name, self.dtype, self._mask(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        mask = self._mask(index)
        if type(value) is _Column:
            if value.mask != mask:
                self.tape.refuse()
            value = _Column(self.tape, value.name, value.dtype)
        self._assign(index, value)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any
    ) -> "_Column":
        where = options.pop("where", True)
        if method != "__call__" or ufunc.signature or ufunc.nout > 1 or options:
            self.tape.refuse()
        template = "{}(" + ", ".join(["{}"] * len(operands)) + ")"
        result = self.tape.write(template, ufunc(*map(_sample, operands)).dtype, ufunc, *operands)
        if out is None and where is True:
            return result
        if out is None or type(out[0]) is not _Column:
            self.tape.refuse()
        return out[0]._assign(where, result)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        try:
            return _FUNCTIONS[function](self.tape, *args, **kwargs)
        except (KeyError, TypeError):
            self.tape.refuse()


def defined(source: str, objects: dict[str, Any]) -> Callable[..., Any]:
    """The `function` that this package's own `source` defines. It holds no text of a user's."""
    namespace = dict(objects)
    exec(source, namespace)
    return namespace["function"]


def traced(function: Callable[..., Any], kinds: Sequence[type]) -> Callable[..., Any]:
    """What `function` does to one row of columns of these `kinds`. It raises if that is unknown."""
    tape, names = _Tape(), [f"a{at}" for at in range(len(kinds))]
    result = function(*(_Column(tape, *own) for own in zip(names, kinds, strict=True)))
    if tape.spoiled or type(result) is not _Column or result.mask:
        tape.refuse()
    body = "".join(f"    {name} = {line}\n" for line, name in tape.names.items())
    source = f"def function({', '.join(names)}):\n{body}    return {result.name}"
    return defined(source, tape.objects)
