"""A function's formula as a tape, found by running `Function.formula` on recording numbers."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from types import SimpleNamespace
from typing import Any

from kktlab.functions.base import Function
from kktlab.functions.piecewise import Max
from kktlab.functions.tape import UNARY, Step, Tape


@dataclass(frozen=True, eq=False)
class _Recorded:
    """The result of step number `index`."""

    steps: list[Step]
    index: int

    def then(self, operation: str, *others: Any, number: float = 0.0) -> _Recorded:
        operands = [self.index]
        for other in others:
            if not isinstance(other, _Recorded):
                other = _record(self.steps, ("constant", (), float(other)))
            operands.append(other.index)
        return _record(self.steps, (operation, tuple(operands), number))

    def __add__(self, other: Any) -> _Recorded:
        return self.then("add", other)

    def __mul__(self, other: Any) -> _Recorded:
        return self.then("multiply", other)

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, p: float) -> _Recorded:
        return self.then("power", number=float(p))

    def __neg__(self) -> _Recorded:
        return self * -1

    def __sub__(self, other: Any) -> _Recorded:
        return self.then("add", -other)

    def __rsub__(self, other: Any) -> _Recorded:
        return (-self).then("add", other)

    def __rtruediv__(self, other: Any) -> _Recorded:
        return (self**-1).then("multiply", other)

    def __truediv__(self, other: Any) -> _Recorded:
        return self.then("multiply", other**-1)

    def __abs__(self) -> _Recorded:
        """Its derivatives are unbounded over any interval that holds the kink."""
        return (self**2) ** 0.5


def _record(steps: list[Step], step: Step) -> _Recorded:
    steps.append(step)
    return _Recorded(steps, len(steps) - 1)


# What formulas use of sympy.
_NAMES = SimpleNamespace(
    **{name: partial(_Recorded.then, operation=name) for name in UNARY},
    sqrt=lambda u: u**0.5,
    Rational=lambda p, q=1: p / q,
    Add=lambda *terms: reduce(operator.add, terms),
    Mul=lambda *factors: reduce(operator.mul, factors),
    Abs=lambda u, evaluate=False: abs(u),
    Max=lambda *terms: reduce(lambda a, b: (a + b + abs(a - b)) * 0.5, terms),
)


@lru_cache(256)
def tape_for(function: Function, d: int) -> Tape | None:
    """Of `d` arguments. None if the function has no formula that a tape can hold."""
    steps: list[Step] = []
    u = [_record(steps, ("argument", (), float(column))) for column in range(d)]
    try:
        result = _NAMES.Max(*u) if isinstance(function, Max) else function.formula(_NAMES, *u)
    except (AttributeError, TypeError):  # a user's formula may use any part of sympy
        return None
    return tuple(steps[: result.index + 1]) if isinstance(result, _Recorded) else None
