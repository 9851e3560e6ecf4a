"""Advice for `A*x <= b` and `x.T*x + 1`, on which sympy raises before kktlab is called.

Only the message can be changed from outside, and only on sympy's own class. Every operation that
worked still does, and one that failed still raises a `TypeError`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import sympy

from kktlab.errors import InputError

_ADVICE = {
    ("__le__", "__ge__", "__lt__", "__gt__"): (
        "sympy cannot compare matrix expressions. In a kktlab.Problem, write A*x <= b as the "
        "difference A*x - b, which g holds <= 0 entry by entry, and x >= 0 as -x; or write "
        "sympy.Le(A*x, b, evaluate=False). sympy.Trace makes a 1 x 1 product such as x.T*x a "
        "number that can be compared."
    ),
    ("__add__", "__radd__", "__sub__", "__rsub__"): (
        "sympy cannot add a number to a matrix expression. Make a 1 x 1 product a number first, as "
        "in sympy.Trace(r.T*r) + penalty. To add c to every entry of x, write "
        "x + c*sympy.OneMatrix(*x.shape)."
    ),
}


class MatrixOperatorError(InputError, TypeError):
    """An operator was used on matrix expressions that sympy does not define it for."""


def _with_advice(operator: Callable[[Any, Any], Any], advice: str) -> Callable[[Any, Any], Any]:
    @wraps(operator)
    def advised(matrix: Any, other: Any) -> Any:
        try:
            return operator(matrix, other)
        except MatrixOperatorError:
            raise
        except TypeError as error:
            raise MatrixOperatorError(f"{error}. {advice}") from None

    return advised


for _names, _advice in _ADVICE.items():
    for _name in _names:
        setattr(sympy.MatrixExpr, _name, _with_advice(getattr(sympy.MatrixExpr, _name), _advice))
